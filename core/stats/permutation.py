"""Permutation tests of several statistics, and their combination into one p-value.

A `table` has a column for each statistic. Row 0 is the observed data and each other row is a permutation. Every
operation is symmetric in the rows, so the p-values are exact.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..arrays import Floats, Integers
from .inference import compute_monte_carlo_p_value, validate_simulation_count

_MAX_RUN_NANOSECONDS, _MAX_BATCH_NANOSECONDS = 3e11, 4e8
_MAX_TABLE_SIZE = 15_000_000


@dataclass(frozen=True, kw_only=True)
class PermutationResult:
    statistic: float
    p_value: float

    @classmethod
    def from_statistics(cls, statistics: Floats) -> Self:
        """Test `statistics[0]` against the upper tail of `statistics[1:]`."""
        return cls(statistic=float(statistics[0]), p_value=compute_column_p_value(statistics))


@dataclass(frozen=True, kw_only=True)
class NearestNeighbourResult:
    """Tests of a count among the k nearest neighbours, for k = 1, 2, ..."""

    by_k: list[PermutationResult]
    expected: Floats
    combined: PermutationResult
    """The test over all k. Its statistic is the minimum p-value of `by_k`."""

    @classmethod
    def from_table(cls, table: Floats, expected: Floats, extreme_ranks: Floats) -> Self:
        by_k = [PermutationResult.from_statistics(column) for column in table.T]
        min_p_value = min(result.p_value for result in by_k)
        combined = PermutationResult(statistic=min_p_value, p_value=compute_column_p_value(extreme_ranks))
        return cls(by_k=by_k, expected=expected, combined=combined)


def compute_column_p_value(statistics: Floats) -> float:
    """Return the upper-tail Monte Carlo p-value of `statistics[0]` against `statistics[1:]`."""
    return compute_monte_carlo_p_value(statistics[0], statistics[1:])


def plan_batches(
    simulation_count: int, nanoseconds_per_simulation: float, statistic_count: int, max_batch_size: int
) -> list[int]:
    """Return batch sizes that sum to `simulation_count`. Raise DataError if the run exceeds the time or size limit."""
    max_count = min(_MAX_RUN_NANOSECONDS / nanoseconds_per_simulation, _MAX_TABLE_SIZE / statistic_count)
    validate_simulation_count(simulation_count, max_count)
    batch_size = int(np.clip(_MAX_BATCH_NANOSECONDS / nanoseconds_per_simulation, 1, max_batch_size))
    return [min(batch_size, simulation_count - start) for start in range(0, simulation_count, batch_size)]


def scale_columns(residuals: Floats) -> Floats:
    """Divide each column by its standard deviation. A column that is constant up to rounding error becomes 0."""
    sds = residuals.std(axis=0)
    return residuals / np.where(sds > 1e-12 * np.maximum(1, np.abs(residuals[0])), sds, np.inf)


def compute_extreme_ranks(table: Floats) -> Floats:
    """Rank the rows lexicographically by their sorted p-values (Myllymäki et al. 2017). Higher is more extreme."""
    ranks = np.sort(np.column_stack([_count_at_least(column) for column in table.T]), axis=1)
    order = np.lexsort(ranks.T[::-1])
    extreme_ranks = np.empty(len(table))
    extreme_ranks[order] = -np.cumsum(np.append(True, np.diff(ranks[order], axis=0).any(axis=1)))
    return extreme_ranks


def _count_at_least(column: Floats) -> Integers:
    """For each value, count the values that are greater or equal, with a relative tolerance of 1e-9."""
    return column.size - np.searchsorted(np.sort(column), column - 1e-9 * np.maximum(1, np.abs(column)))
