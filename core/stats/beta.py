"""Vectorised CDF and quantiles of the beta distribution."""

import numpy as np
from scipy import special

from ..arrays import Floats

_MAX_ITERATIONS = 3
# In standard deviations. Halley's method cubes the error, so a step below this needs no further iteration.
_STEP_TOLERANCE = 5e-4
_MIN_NORMAL_PARAMETER = 300_000


def compute_beta_cdf(a: Floats, b: Floats, x: Floats) -> Floats:
    """P(Beta(a, b) <= x).

    Old SciPy versions have errors of up to 0.01 near the median if `a` and `b` are in the millions. There, a
    skewness-corrected normal approximation of the log odds is used, which is accurate to 1e-6.
    """
    cdf = special.betainc(a, b, x)
    large_rows = np.flatnonzero(np.minimum(a, b) > _MIN_NORMAL_PARAMETER)
    a, b = a[large_rows], b[large_rows]
    sd = np.sqrt(1 / a + 1 / b)
    z = (special.logit(x[large_rows]) - np.log((a - 0.5) / (b - 0.5))) / sd
    is_central = np.abs(z) < 2.5
    z, skew = z[is_central], ((b**-2 - a**-2) / sd**3)[is_central]
    cdf[large_rows[is_central]] = special.ndtr(z - skew * (z * z - 1) / 6)
    return cdf


def compute_beta_quantiles(a: Floats, b: Floats, probability: float) -> Floats:
    """The `probability` quantile of each Beta(a, b): 0 where `a` is 0, and 1 where `b` is 0.

    `special.betaincinv` would dominate the run time of a map. Halley's method on the log odds agrees with it to 1e-9
    and usually converges in one iteration. Elements that do not converge fall back to SciPy.
    """
    quantiles = np.where(a == 0, 0.0, np.where(b == 0, 1.0, np.nan))
    rows = np.flatnonzero((a >= 1) & (b >= 1))
    log_odds = _approximate_log_odds(a[rows], b[rows], probability)
    for _ in range(_MAX_ITERATIONS):
        active_a, active_b = a[rows], b[rows]
        with np.errstate(all="ignore"):
            step = _compute_halley_step(active_a, active_b, log_odds, probability)
        log_odds -= step
        has_converged = np.abs(step) < _STEP_TOLERANCE * np.sqrt(1 / active_a + 1 / active_b)
        quantiles[rows[has_converged]] = special.expit(log_odds[has_converged])
        rows, log_odds = rows[~has_converged], log_odds[~has_converged]
    is_remaining = np.isnan(quantiles)
    quantiles[is_remaining] = special.betaincinv(a[is_remaining], b[is_remaining], probability)
    return quantiles


def _approximate_log_odds(a: Floats, b: Floats, probability: float) -> Floats:
    """The initial value, by Abramowitz and Stegun's formula 26.5.22."""
    z = -special.ndtri(probability)
    lambda_ = (z * z - 3) / 6
    inverse_a, inverse_b = 1 / (2 * a - 1), 1 / (2 * b - 1)
    h = 2 / (inverse_a + inverse_b)
    w = z * np.sqrt(h + lambda_) / h - (inverse_b - inverse_a) * (lambda_ + 5 / 6 - 2 / (3 * h))
    return np.log(a / b) - 2 * w


def _compute_halley_step(a: Floats, b: Floats, log_odds: Floats, probability: float) -> Floats:
    x = special.expit(log_odds)
    density = np.exp((a + b) * np.log(x) - b * log_odds - special.betaln(a, b))
    newton_step = (compute_beta_cdf(a, b, x) - probability) / density
    return newton_step / np.maximum(1 - newton_step * (a - (a + b) * x) / 2, 0.5).clip(max=2)
