"""Confidence limits that are consistent with selection at a false discovery rate."""

import numpy as np

from ..arrays import Floats, Mask
from .smr import compute_smr


def compute_selection_limits(
    observed: Floats, expected: Floats, is_selected: Mask, false_discovery_rate: float, trials: Floats | None = None
) -> tuple[Floats, Floats, float]:
    """The lower and upper limits of O / E, and their level 1 - q R / m, for R selected areas of m.

    These exclude 1 for exactly the areas that Benjamini-Hochberg selects at q (Benjamini & Yekutieli 2005). If the
    areas are only a subset of those tested, that can fail for a selected area; the level is then 1 - q.
    """
    area_count = np.count_nonzero(~np.isnan(observed) & (expected > 0))
    if not area_count:
        return np.full(observed.size, np.nan), np.full(observed.size, np.nan), 1 - false_discovery_rate
    for selected_fraction in (max(int(is_selected.sum()), 1) / area_count, 1):
        level = 1 - false_discovery_rate * selected_fraction
        result = compute_smr(observed, expected, level, trials=trials)
        if not (is_selected & (result.low <= 1) & (result.high >= 1)).any():
            break
    return result.low, result.high, level
