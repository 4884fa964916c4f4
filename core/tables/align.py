"""Brings cases and population, which may come from two files, onto the same areas, sexes and ages."""

from ..feedback import Feedback
from ..messages import DataError, Message, format_list
from .bands import Band, age_band, common_bands, covers, crossing
from .codes import UNMATCHED, match_areas, mismatch_hint
from .cube import Cube
from .labels import normalise_text
from .words import AGE, AREA, SEX, TOTAL, is_unknown

Pair = tuple[Cube, Cube]


def _on_same_labels(cases: Cube, population: Cube, axis: str, first: list[str]) -> Pair:
    labels = list(dict.fromkeys([*first, *population.axes[axis], *cases.axes[axis]]))
    return cases.only(axis, labels), population.only(axis, labels)


def align_areas(cases: Cube, population: Cube, feedback: Feedback) -> Pair:
    """The population's spelling is kept, unless the cases' has the leading zeros."""
    names, targets = cases.parts(AREA), population.parts(AREA)
    match = match_areas(names, targets)
    if not match.found and all(target.isdecimal() and len(target) > 6 for target in targets):
        match = match_areas(names, [target[:-1] for target in targets])
        if match.found:
            feedback.log_info(
                Message(
                    "The population's area codes have a check digit that the cases' lack. They are matched without it.",
                    check_digit=True,
                )
            )
    if not match.found:
        raise DataError(
            "None of the cases' areas ({codes}) is in the population. {hint} 'Area column' chooses other columns.",
            codes=format_list(names, max_count=5),
            hint=mismatch_hint(names or [""], targets or [""]),
        )
    spelling = dict(zip(targets, targets))
    matched = {name: targets[target] for name, target in zip(names, match.target.tolist()) if target != UNMATCHED}
    spelling.update(
        {target: name for name, target in matched.items() if name.startswith("0") and len(name) > len(target)}
    )
    width = max((len(name) for target, name in spelling.items() if name != target), default=0)
    spelling = {target: name.zfill(width) if name.isdecimal() else name for target, name in spelling.items()}
    if match.example:
        feedback.log_info(match.example)
    cases = cases.relabel(AREA, [spelling[matched[name]] if name in matched else name for name in cases.areas])
    return _on_same_labels(cases, population.relabel(AREA, [spelling.get(n, n) for n in population.areas]), AREA, [])


def unmatched_areas(cases: Cube, population: Cube) -> list[str]:
    has_people = population.present.reshape(len(cases.areas), -1).any(axis=1)
    return [
        name
        for name, listed in zip(cases.areas, has_people.tolist())
        if not (listed or name == TOTAL or is_unknown(name))
    ]


def align_strata(cases: Cube, population: Cube, feedback: Feedback) -> Pair:
    """Cases with no strata at all become totals beside the population's strata, for use with outside rates."""
    only_totals = not cases.groups(SEX) and not cases.groups(AGE)
    for axis in (SEX, AGE):
        mine, theirs = cases.groups(axis), population.groups(axis)
        if mine and theirs:
            cases, population = (_align_ages if axis == AGE else _align_labels)(cases, population, axis, feedback)
            continue
        if mine:
            feedback.log_info(
                Message(
                    "The population is not split by {axis}, so the cases are added up: {labels}. Check that both cover "
                    "the same people.",
                    axis=axis,
                    labels=format_list(mine),
                )
            )
        elif theirs and not only_totals:
            feedback.log_info(
                Message(
                    "The cases are not split by {axis}, so the population is added up: {labels}.",
                    axis=axis,
                    labels=format_list(theirs),
                )
            )
        cases = cases.collapse(axis) if axis in cases.axes else cases
        if theirs and only_totals:
            cases, population = _on_same_labels(cases.with_axis(axis, TOTAL), population, axis, [])
        elif axis in population.axes:
            population = population.collapse(axis)
    if only_totals and (population.groups(SEX) or population.groups(AGE)):
        feedback.log_info(
            Message(
                "The cases are known only as area totals. In Expected Counts, give outside reference rates, or tick "
                "'Do not adjust for strata'."
            )
        )
    return cases, population.arranged(list(cases.axes))


def _align_labels(cases: Cube, population: Cube, axis: str, feedback: Feedback) -> Pair:
    theirs = {normalise_text(label): label for label in population.groups(axis)}
    mine = {label: theirs.get(normalise_text(label), label) for label in cases.groups(axis)}
    shared = [label for label in theirs.values() if label in mine.values()]
    if (
        not shared
        or (len(shared) < len(mine) and (axis == AGE or len(shared) < len(theirs)))
        or any(label.isdecimal() for label in set(mine.values()) ^ set(theirs.values()))
    ):
        raise DataError(
            "The two files' labels for {axis} cannot be matched. The cases have {mine}, and the population has "
            "{theirs}. Write them alike, in words such as Male or 0-4.",
            axis=axis,
            mine=format_list(list(mine), max_count=25),
            theirs=format_list(list(theirs.values()), max_count=25),
        )
    cases = cases.relabel(axis, [mine.get(label, label) for label in cases.axes[axis]])
    return _on_same_labels(cases, _at_risk(population, axis, shared, feedback), axis, [])


def _at_risk(population: Cube, axis: str, labels: list[str], feedback: Feedback) -> Cube:
    if unused := [label for label in population.groups(axis) if label not in labels]:
        feedback.log_info(
            Message(
                "The cases have no rows for {labels}, so those people are not counted as at risk.",
                labels=format_list(unused),
            )
        )
        return population.only(axis, [label for label in population.axes[axis] if label in labels])
    return population


def _align_ages(cases: Cube, population: Cube, axis: str, feedback: Feedback) -> Pair:
    mine, theirs = ([age_band(label) for label in cube.groups(axis)] for cube in (cases, population))
    if not (all(mine) and all(theirs)):
        return _align_labels(cases, population, axis, feedback)
    ours, their = list(filter(None, mine)), list(filter(None, theirs))
    bands = common_bands(ours, their)
    # A file that lists only the rows with cases may lack whole bands.
    lists_zeros = cases.present.all() or (cases.present & (cases.values == 0)).any()
    span = Band(min(ours).start, max(ours).end)
    for band in bands:
        both = any(map(band.holds, ours)) and any(map(band.holds, their))
        if both and not (covers(their, band) and (covers(ours, band) or not lists_zeros or span.holds(band))):
            raise _bands_differ(ours, their)
    crossed = crossing(ours, their)
    if crossed and len(bands) == 1:
        raise _bands_differ(ours, their)
    if crossed:
        feedback.log_info(
            Message(
                "The two files' age bands cross ({pairs}), so they are merged into wider ones, which adjust less well "
                "for age.",
                pairs=format_list([f"{a.label} / {b.label}" for a, b in crossed]),
            )
        )
    if set(ours) != set(their):
        feedback.log_info(
            Message(
                "The age bands are matched as: {bands}.",
                bands=format_list([band.label for band in bands], max_count=25),
            )
        )

    def merged(cube: Cube) -> Cube:
        found = (age_band(label) for label in cube.axes[axis])
        return cube.relabel(
            axis,
            [
                next(b.label for b in bands if b.holds(own)) if own else label
                for own, label in zip(found, cube.axes[axis])
            ],
        )

    at_risk = [band.label for band in bands if band.overlaps(span) or not lists_zeros]
    population = _at_risk(merged(population), axis, at_risk, feedback)
    cases = merged(cases)
    used = {*cases.axes[axis], *population.axes[axis]}
    return _on_same_labels(cases, population, axis, [band.label for band in bands if band.label in used])


def _bands_differ(cases: list[Band], population: list[Band]) -> DataError:
    return DataError(
        "The two files' age bands cannot be brought together. The cases have {mine}, and the population has "
        "{theirs}. Download one of them again with the other's bands.",
        mine=format_list([band.label for band in cases], max_count=25),
        theirs=format_list([band.label for band in population], max_count=25),
    )
