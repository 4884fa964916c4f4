"""Selects the rows that an analysis can use, and counts the others by reason."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ....core.arrays import Floats, Mask
from ....core.feedback import Feedback
from ....core.messages import Message
from ...framework.text import tr


@dataclass(frozen=True, kw_only=True)
class RowSelection:
    is_usable: Mask
    excluded_counts: Mapping[Message, float]
    """By reason. A row counts under its first reason only."""
    is_weighted: bool
    """Whether `excluded_counts` are cases and not rows."""

    def log_exclusions(self, feedback: Feedback) -> list[str]:
        """Log one warning for each reason that applies, and return the lines for a report."""
        lines = [
            tr("Cases left out: {count:amount} ({reason}).", count=count, reason=reason)
            if self.is_weighted
            else tr("Rows left out: {count:,} ({reason}).", count=count, reason=reason)
            for reason, count in self.excluded_counts.items()
            if count
        ]
        for line in lines:
            feedback.log_warning(line)
        return lines


def select_usable_rows(exclusion_masks: Mapping[Message, Mask], weights: Floats | None = None) -> RowSelection:
    """`exclusion_masks` must not be empty. `weights` are each row's cases, to count in place of the rows."""
    is_usable = np.ones(next(iter(exclusion_masks.values())).size, bool)
    counts: dict[Message, float] = {}
    for reason, is_excluded in exclusion_masks.items():
        is_new = is_usable & is_excluded
        counts[reason] = int(is_new.sum()) if weights is None else float(np.nansum(weights[is_new]))
        is_usable &= ~is_excluded
    return RowSelection(is_usable=is_usable, excluded_counts=counts, is_weighted=weights is not None)
