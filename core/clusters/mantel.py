"""Mantel's (1967) correlation between the spatial and the temporal distances of pairs of cases."""

import math

import numpy as np

from ..arrays import Floats, Integers
from ..feedback import Feedback
from .space_time_counts import SpaceTimeCases

MAX_CASE_COUNT = 6000
_METRES_PER_KILOMETRE = 1000
# Above this case count permutations do not tie, so float32 ranks them accurately, at twice the speed.
_MAX_FLOAT64_CASE_COUNT = 500


def _stack_with_reciprocals(distances: Floats) -> Floats:
    """Mantel's reciprocal transform keeps the many distant pairs from dominating the few close ones."""
    return np.array([distances, 1 / (distances + 1)])


class MantelStatistic:
    """Two correlations: of the untransformed distances, and of 1 / (km + 1) with 1 / (days + 1)."""

    def __init__(self, cases: SpaceTimeCases, feedback: Feedback) -> None:
        case_count, days, site_indices = cases.time_indices.size, cases.times[cases.time_indices], cases.site_indices
        pair_count = math.comb(case_count, 2)
        self.cost = 1.2 * pair_count
        self._times = cases.times.astype(np.float32 if case_count > _MAX_FLOAT64_CASE_COUNT else float)
        self._space_diagonals = []
        sums = np.zeros((5, 2))
        # Pairs are enumerated by diagonal of the distance matrix, so that every slice is contiguous.
        for offset in range(1, case_count):
            feedback.check_cancelled()
            distances = cases.sites.compute_distances(site_indices[offset:], site_indices[:-offset])
            space = _stack_with_reciprocals(distances / _METRES_PER_KILOMETRE)
            time = _stack_with_reciprocals(np.abs(days[offset:] - days[:-offset]))
            sums += [values.sum(axis=1) for values in (space, time, space**2, time**2, space * time)]
            self._space_diagonals.append(space.astype(self._times.dtype))
        space, time, space_squared, time_squared, product = sums / pair_count
        variances = (space_squared - space**2) * (time_squared - time**2)
        self.correlations = (product - space * time) / np.sqrt(np.where(variances > 0, variances, np.inf))

    def __call__(self, permutations: Integers) -> Floats:
        """For each row of time indices, return the two sums of products, which are monotonic in the correlations."""
        days = np.ascontiguousarray(self._times[permutations.T])
        sums = np.zeros((2, len(permutations)))
        for offset, (distances, reciprocals) in enumerate(self._space_diagonals, 1):
            lags = days[offset:] - days[:-offset]
            sums[0] += distances @ np.abs(lags, out=lags)
            lags += 1
            sums[1] += reciprocals @ np.divide(1, lags, out=lags)
        return sums.T
