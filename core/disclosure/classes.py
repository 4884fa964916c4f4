"""The broad class of risk that a hidden area may still show."""

from collections.abc import Sequence

import numpy as np

from ..arrays import Floats, Integers
from .suppression import FEWEST_FITTING, SuppressionRule

WITHHELD = -1


def shown_classes(
    counts: Floats, risks: Floats, max_counts: Floats, breaks: Sequence[float], rule: SuppressionRule
) -> Integers:
    """For each hidden area, the class of its count, or WITHHELD.

    `risks` has a row for each area, with its smoothed risk at each small count. An area is answered for only if every
    possible answer, WITHHELD included, would leave three counts for all areas. So a refusal says nothing either
    (simulatable auditing: Kenthapadi, Mishra & Nissim 2005).
    """
    shown = np.full(counts.size, WITHHELD)
    width = rule.highest - rule.lowest
    own = rule.whole(counts) - rule.lowest
    tops = (np.floor(np.minimum(max_counts, rule.highest)) - rule.lowest).clip(0).astype(np.intp)
    possible = (tops == width) & ~np.isnan(risks).any(axis=1)
    # With this much room on both sides, the total rules out no count. Two open areas fill any gaps between sums.
    room_below, room_above, open_areas = int(own.sum()), int((tops - own).sum()), int(possible.sum())
    known: dict[bytes, tuple[list[int], dict[int, tuple[int, int]], int, int]] = {}
    for area, classes in zip(np.flatnonzero(possible).tolist(), np.digitize(risks[possible], breaks)):
        if (key := classes.tobytes()) not in known:
            answers = _answers(classes.tolist())
            spans = {a: (answers.index(a), answers[::-1].index(a)) for a in answers}
            known[key] = (
                answers,
                spans,
                max(below for below, _ in spans.values()),
                max(above for _, above in spans.values()),
            )
        answers, spans, most_lost_below, most_lost_above = known[key]
        if len(spans) > 1:
            if open_areas <= 2 or room_below - most_lost_below < width or room_above - most_lost_above < width:
                continue
            open_areas -= 1
        shown[area] = answers[own[area]]
        lost_below, lost_above = spans[answers[own[area]]]
        room_below, room_above = room_below - lost_below, room_above - lost_above
    return shown


def _answers(classes: list[int]) -> list[int]:
    """What would be shown at each count. Every answer is given for at least three."""
    answers = [c if classes.count(c) >= FEWEST_FITTING else WITHHELD for c in classes]
    while 0 < answers.count(WITHHELD) < min(FEWEST_FITTING, len(answers)):
        withheld = [count for count, answer in enumerate(answers) if answer == WITHHELD]
        others = [count for count, answer in enumerate(answers) if answer != WITHHELD]
        # The nearest count of a class that can spare one, or else the whole nearest class.
        nearest = min(
            others, key=lambda c: (answers.count(answers[c]) == FEWEST_FITTING, min(abs(c - w) for w in withheld))
        )
        answers[nearest] = WITHHELD
        answers = [a if answers.count(a) >= FEWEST_FITTING else WITHHELD for a in answers]
    return answers
