"""The log likelihood ratio (LLR) of a scan window, under the Poisson or Bernoulli model (Kulldorff 1997)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import Floats

HIGH, LOW = 1, -1
MIN_CASE_COUNT = 2
_TINY = 1e-300


@dataclass(frozen=True)
class ScanLikelihood:
    """Expected counts sum to `total_cases`. The model is Bernoulli if `total_trials` is set, and otherwise Poisson."""

    total_cases: float
    total_trials: float | None = None

    def compute_llr(self, observed: Any, expected: Any, side: int) -> Floats:
        """Return 0 unless `observed` is on that `side` of `expected` and, for HIGH, at least MIN_CASE_COUNT."""
        is_eligible = side * (observed - expected) > 1e-9 * expected
        if side == HIGH:
            is_eligible = is_eligible & (observed >= MIN_CASE_COUNT)
        return self.compute_two_sided_llr(observed, expected) * is_eligible

    def compute_two_sided_llr(self, observed: Any, expected: Any) -> Floats:
        llr = _compute_poisson_llr(observed, expected, self.total_cases)
        if self.total_trials is not None:
            # The Bernoulli LLR is the sum of the cases' and the controls' Poisson LLRs.
            trials = expected * (self.total_trials / self.total_cases)
            llr += _compute_poisson_llr(trials - observed, trials - expected, self.total_trials - self.total_cases)
        return llr

    def compute_max_residual(self, expected: Floats, side: int) -> Floats:
        """Return the largest possible value of side * (observed - expected)."""
        limit, complement = expected, self.total_cases - expected
        if side == HIGH:
            limit, complement = complement, limit
        if self.total_trials is None:
            return limit
        return np.minimum(limit, complement * (self.total_trials / self.total_cases - 1))


def _compute_poisson_llr(observed: Any, expected: Any, total: float) -> Floats:
    """c log(c / e) + (C - c) log((C - c) / (C - e)). An effective count that is slightly negative counts as 0."""
    inside, outside = (
        np.maximum(count, 0) * np.log(np.maximum(count / np.maximum(mean, 1e-100), _TINY))
        for count, mean in ((observed, expected), (total - observed, total - expected))
    )
    return inside + outside
