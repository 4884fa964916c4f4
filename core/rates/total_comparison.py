"""Tests a map's total observed count against its total expected count.

Tests that compare areas with each other condition on the total, so they cannot detect an excess that all areas share.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..stats.inference import SIGNIFICANCE_LEVEL
from .smr import compute_smr


@dataclass(frozen=True, kw_only=True)
class TotalComparisonResult:
    observed: float
    expected: float
    low: float
    high: float
    """`low` and `high` are the exact 95% limits of `ratio`. They exclude 1 if and only if `is_significant`."""
    p_value: float

    @property
    def ratio(self) -> float:
        return self.observed / self.expected

    @property
    def is_significant(self) -> bool:
        return self.p_value < SIGNIFICANCE_LEVEL


def compare_totals(
    observed: ArrayLike, expected: ArrayLike, trials: ArrayLike | None = None
) -> TotalComparisonResult | None:
    """The exact two-sided test, over the areas with a known count and `expected` > 0. None if there is no such area.

    With `trials` the total is binomial at the pooled proportion, which is conservative where the areas' expected
    proportions differ (Hoeffding 1956).
    """
    cases, expected_cases = np.asarray(observed, dtype=float), np.asarray(expected, dtype=float)
    population = np.full(cases.shape, np.inf) if trials is None else np.asarray(trials, dtype=float)
    is_usable = ~np.isnan(cases) & (expected_cases > 0) & (expected_cases < population)
    if not is_usable.any():
        return None
    observed_total, expected_total = float(cases[is_usable].sum()), float(expected_cases[is_usable].sum())
    trial_total = None if trials is None else [population[is_usable].sum()]
    result = compute_smr([observed_total], [expected_total], 1 - SIGNIFICANCE_LEVEL, trials=trial_total)
    return TotalComparisonResult(
        observed=observed_total,
        expected=expected_total,
        low=float(result.low[0]),
        high=float(result.high[0]),
        # With one test, the adjusted p-value is the two-sided p-value.
        p_value=float(result.p_fdr[0]),
    )
