"""Equal-tailed credible limits that are consistent with a classification by exceedance probability.

P(risk > threshold) > level holds if and only if the posterior's 1 - level quantile is above the threshold. So a
classification at 95% corresponds to the 90% interval, not to the 95% one.
"""

import numpy as np
from scipy import special

from ..arrays import Floats, expand_to_all_rows
from .posterior import compute_posterior_limits
from .quantiles import interpolate_quantile

_MAX_SCORE = 8


def compute_credible_limits(
    rr: Floats, sd: Floats, max_rr: Floats | None, quantiles: Floats | None, level: float
) -> list[Floats]:
    """The posterior's 1 - `level` quantile, median and `level` quantile.

    The posterior is given by `quantiles` if not None. Otherwise it is the gamma, or with `max_rr` the scaled beta,
    with mean `rr` and standard deviation `sd`.
    """
    is_known = (rr > 0) & (sd > 0)
    if quantiles is not None:
        return [np.where(is_known, interpolate_quantile(quantiles, p), np.nan) for p in (1 - level, 0.5, level)]
    if max_rr is not None:
        is_known &= sd * sd < rr * (max_rr - rr)
        max_rr = max_rr[is_known]
    return [
        expand_to_all_rows(limits, is_known)
        for limits in compute_posterior_limits(rr[is_known], sd[is_known], max_rr, 2 * level - 1)
    ]


def align_lower_limit(low: Floats, median: Floats, exceedance: Floats, threshold: float, level: float) -> Floats:
    """Recompute `low` where it contradicts `exceedance`, as it can on a protected layer with rounded values.

    It is interpolated on the log scale between two known quantiles: `median`, and `threshold` at 1 - `exceedance`.
    It is NaN if `median` also contradicts `exceedance`.
    """
    rows = np.flatnonzero(((exceedance > level) != (low > threshold)) & ~np.isnan(low + exceedance))
    scores = special.ndtri(exceedance[rows]).clip(max=_MAX_SCORE)
    scores[(scores <= 0) | (median[rows] <= threshold)] = np.nan
    aligned = low.copy()
    aligned[rows] = threshold * (median[rows] / threshold) ** (1 - special.ndtri(level) / scores)
    return aligned
