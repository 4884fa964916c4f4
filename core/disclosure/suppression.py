"""Which areas to hide, for a reader who knows every population, this method and the total.

Each choice here rests only on what that reader knows already, so that the choice itself tells nothing.
"""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Integers, Mask

FEWEST_FITTING = 3


@dataclass(frozen=True)
class SuppressionRule:
    """Counts from `lowest`, which is 0 or 1, to `highest` are small."""

    lowest: int
    highest: int

    def covers(self, counts: Floats) -> Mask:
        return ((counts > 0) | (self.lowest == 0)) & (counts < self.highest + 1)

    def whole(self, counts: Floats) -> Integers:
        """Small counts as whole numbers, for cases that were shared out in fractions."""
        return counts.round().clip(self.lowest, self.highest).astype(np.intp)


@dataclass(frozen=True)
class SuppressionMask:
    primary: Mask
    secondary: Mask
    """Hidden so that the small ones cannot be found by subtraction."""

    @property
    def all(self) -> Mask:
        return self.primary | self.secondary


def select_suppressed_areas(
    observed: Floats, size: Floats, rule: SuppressionRule, max_counts: Floats | None = None
) -> SuppressionMask:
    """Small counts, and further areas, least `size` first, until the hidden total fits many sets of counts.

    `max_counts` is the number of people, where nobody can be a case twice.
    """
    small, further = rule.covers(observed), np.zeros(observed.size, bool)
    count, total = int(small.sum()), observed[small].sum()
    room = min(
        total - count * rule.lowest,
        (count * rule.highest if max_counts is None else np.minimum(max_counts[small], rule.highest).sum()) - total,
    )
    if not count or (count > 1 and room >= min(FEWEST_FITTING - 1, rule.highest - rule.lowest)):
        return SuppressionMask(small, further)
    large = np.flatnonzero(observed >= rule.highest + 1)
    large = large[np.argsort(size[large], kind="stable")]
    # Enough once every small count could be the highest, with each further one still above the rule.
    enough = total + np.cumsum(observed[large] - (rule.highest + 1)) >= count * rule.highest
    if enough.any():
        further[large[: enough.argmax() + 1]] = True
        return SuppressionMask(small, further)
    return SuppressionMask(small, ~small & ~np.isnan(observed))
