"""Counts that take the place of hidden ones in every fit whose results are published.

Estimates for visible areas, even rounded ones, can give away a model fitted to the true hidden counts, and the model
those counts. Stand-ins depend only on what is public, so nothing computed from them can tell more.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy import special

from ..arrays import Floats
from ..smoothing.result import SmoothingResult
from .suppression import SuppressionMask, SuppressionRule

_ROUNDS = 5
_GOLDEN_RATIO = (1 + math.sqrt(5)) / 2


def pool_suppressed_counts(observed: Floats, expected: Floats, hidden: SuppressionMask) -> Floats:
    """`observed`, with the total of the hidden counts distributed over them in proportion to `expected`."""
    counts, rows = np.where(hidden.all, 0.0, observed), hidden.all & (expected > 0)
    counts[rows] = observed[hidden.all].sum() * expected[rows] / expected[rows].sum()
    return counts


def impute_suppressed_counts(
    observed: Floats,
    expected: Floats,
    max_counts: Floats,
    hidden: SuppressionMask,
    rule: SuppressionRule,
    fit: Callable[[Floats], SmoothingResult],
) -> Floats:
    """`observed`, with hidden counts replaced by typical ones, given their total, the rule and their `max_counts`.

    It alternates between fitting and taking evenly spread quantiles of each hidden count's predictive distribution.
    """
    counts = pool_suppressed_counts(observed, expected, hidden)
    rows = np.flatnonzero(hidden.all & (expected > 0))
    if not rows.size:
        return counts
    rows = rows[np.argsort(expected[rows], kind="stable")]
    total = observed[hidden.all].sum()
    counts[rows] = np.minimum(counts[rows], max_counts[rows])
    if hidden.secondary.any():
        return counts
    values = np.arange(rule.lowest, rule.highest + 1, dtype=float)
    shares = (np.arange(1, rows.size + 1) * _GOLDEN_RATIO % 1)[:, None]
    for _ in range(_ROUNDS):
        risk = fit(counts)
        logs = _log_predictive(values, expected[rows] * risk.prior_mean[rows], risk.shrinkage[rows])
        reached = np.cumsum(_with_total(logs, values, total), axis=1)
        counts[rows] = np.minimum(values[(reached < shares).sum(axis=1).clip(max=values.size - 1)], max_counts[rows])
    return counts


def _log_predictive(values: Floats, means: Floats, shrinkage: Floats) -> Floats:
    """Up to a constant, the log negative binomial probabilities of the values, with variance mean / shrinkage."""
    spread = (1 - np.nan_to_num(shrinkage, nan=1)).clip(1e-6, 1 - 1e-9)[:, None]
    shapes = np.nan_to_num(means, nan=1)[:, None] * (1 - spread) / spread
    steps = np.log(spread * (shapes + values[:-1]) / (values[:-1] + 1))
    return np.column_stack([np.zeros(means.size), np.cumsum(steps, axis=1)])


def _with_total(logs: Floats, values: Floats, total: float) -> Floats:
    """The probabilities, tilted until the counts' means add up to the total. Without it, hidden hot spots vanish."""
    tilt = 0.0
    for _ in range(60):
        chances = special.softmax(logs + tilt * values, axis=1)
        means = chances @ values
        gap, variance = total - means.sum(), (chances @ values**2 - means**2).sum()
        if abs(gap) < max(0.1, 1e-3 * total):
            break
        tilt += float(np.clip(gap / max(variance, 1e-9), -0.5, 0.5))
    return chances
