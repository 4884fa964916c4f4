"""Permutation tests of space-time interaction: Knox, Mantel, Jacquez and the space-time K function."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Integers
from ..feedback import NULL_FEEDBACK, Feedback
from ..geometry.circles import Sites
from ..geometry.coordinates import Coordinates
from ..messages import DataError, ParameterLabel
from ..parallel import simulate_in_parallel
from ..rounding import round_stochastically
from ..stats.inference import SIGNIFICANCE_LEVEL
from ..stats.permutation import (
    NearestNeighbourResult,
    PermutationResult,
    compute_column_p_value,
    compute_extreme_ranks,
    plan_batches,
    scale_columns,
)
from . import mantel
from .pairs import estimate_distance_quantile
from .space_time_counts import ClosePairCounter, JacquezCounter, SpaceTimeCases

MIN_CASE_COUNT, MAX_CASE_COUNT = 5, 100_000
# The K function's distances and time lags, as multiples of Knox's thresholds.
_THRESHOLD_MULTIPLES = np.arange(1, 7) / 3
# Default thresholds aim at an expected Knox statistic of 30, subject to a limit on the pairs that are close in space.
_TARGET_KNOX_MEAN, _MAX_DEFAULT_PAIR_COUNT = 30, 250_000


@dataclass(frozen=True, kw_only=True)
class KnoxResult:
    distance: float
    days: float
    close_pairs: PermutationResult
    expected: float


@dataclass(frozen=True, kw_only=True)
class SpaceTimeKResult:
    """Pair counts within each distance (rows) and time lag (columns). K(s, t) / (K(s) K(t)) = observed / expected."""

    distances: Floats
    time_lags: Floats
    observed: Floats
    expected: Floats
    residuals: Floats
    overall: PermutationResult
    """The test of the sum of the standardised residuals (Diggle et al. 1995)."""


@dataclass(frozen=True, kw_only=True)
class SpaceTimeInteractionResult:
    case_count: int
    knox: KnoxResult
    mantel: list[PermutationResult]
    """The correlations of the distances and of their reciprocals. Empty above `mantel.MAX_CASE_COUNT` cases."""
    jacquez: NearestNeighbourResult
    k_function: SpaceTimeKResult
    p_value: float
    """The combined p-value of all the tests."""

    @property
    def has_interaction(self) -> bool:
        return self.p_value <= SIGNIFICANCE_LEVEL


def run_space_time_tests(
    coordinates: Coordinates,
    times: Floats,
    counts: Floats,
    simulation_count: int,
    rng: np.random.Generator,
    *,
    distance: float = 0,
    days: float = 0,
    neighbour_count: int = 10,
    feedback: Feedback = NULL_FEEDBACK,
) -> SpaceTimeInteractionResult:
    """Inputs are finite, and `times` are in days. If Knox's `distance` or `days` is 0, it is chosen from the data."""
    cases = expand_cases(coordinates, times, counts, rng)
    case_count = cases.time_indices.size
    pair_count = math.comb(case_count, 2)
    time_fraction = float(np.clip(math.sqrt(_TARGET_KNOX_MEAN / pair_count), 0.01, 0.25))
    space_fraction = min(time_fraction, _MAX_DEFAULT_PAIR_COUNT / pair_count)
    distance = distance or estimate_distance_quantile(cases.sites.select_rows(cases.site_indices), space_fraction)
    days = days or estimate_distance_quantile(Coordinates(cases.times[cases.time_indices, None]), time_fraction)
    distances = distance * _THRESHOLD_MULTIPLES
    time_lags = np.unique(np.append(np.floor(days * _THRESHOLD_MULTIPLES), days))
    neighbour_count = min(neighbour_count, case_count - 2)
    pair_counter = ClosePairCounter(cases, distances, time_lags)
    feedback.check_cancelled()
    jacquez_counter = JacquezCounter(cases, neighbour_count)
    statistics: list[Callable[[Integers], Floats]] = [pair_counter, jacquez_counter]
    cost: float = 30 * case_count + pair_counter.cost + jacquez_counter.cost
    correlations = []
    if case_count <= mantel.MAX_CASE_COUNT:
        mantel_statistic = mantel.MantelStatistic(cases, feedback)
        statistics.append(mantel_statistic)
        cost, correlations = cost + mantel_statistic.cost, mantel_statistic.correlations.tolist()

    def compute_statistics(permutations: Integers) -> Floats:
        return np.hstack([statistic(permutations).reshape(len(permutations), -1) for statistic in statistics])

    def simulate_batch(batch_size: int, stream: np.random.Generator) -> Floats:
        return compute_statistics(stream.permuted(np.tile(cases.time_indices, (batch_size, 1)), axis=1))

    grid_size = distances.size * time_lags.size
    batch_sizes = plan_batches(simulation_count, cost, grid_size + neighbour_count, 32 if case_count > 1000 else 128)
    observed = compute_statistics(cases.time_indices[None])
    table = np.vstack([observed, *simulate_in_parallel(simulate_batch, batch_sizes, rng, feedback)])
    grids, jacquez_counts, mantel_sums = np.split(table, [grid_size, grid_size + neighbour_count], axis=1)

    expected = np.outer(pair_counter.spatial_pair_counts, pair_counter.temporal_pair_counts) / pair_count
    residuals = scale_columns(grids - expected.ravel())
    knox_index = np.searchsorted(_THRESHOLD_MULTIPLES, 1) * time_lags.size + np.searchsorted(time_lags, days)
    jacquez_ranks, residual_sums = compute_extreme_ranks(jacquez_counts), residuals.sum(axis=1)
    jacquez_expected = np.arange(1.0, neighbour_count + 1) ** 2 * case_count / (case_count - 1)
    combined = np.column_stack([grids[:, knox_index], mantel_sums, jacquez_ranks, residual_sums])
    return SpaceTimeInteractionResult(
        case_count=case_count,
        knox=KnoxResult(
            distance=distance,
            days=days,
            close_pairs=PermutationResult.from_statistics(grids[:, knox_index]),
            expected=expected.flat[knox_index],
        ),
        mantel=[
            PermutationResult(statistic=correlation, p_value=compute_column_p_value(sums))
            for correlation, sums in zip(correlations, mantel_sums.T)
        ],
        jacquez=NearestNeighbourResult.from_table(jacquez_counts, jacquez_expected, jacquez_ranks),
        k_function=SpaceTimeKResult(
            distances=distances,
            time_lags=time_lags,
            observed=grids[0].reshape(expected.shape),
            expected=expected,
            residuals=residuals[0].reshape(expected.shape),
            overall=PermutationResult.from_statistics(residual_sums),
        ),
        p_value=compute_column_p_value(compute_extreme_ranks(combined)),
    )


def expand_cases(coordinates: Coordinates, times: Floats, counts: Floats, rng: np.random.Generator) -> SpaceTimeCases:
    """Repeat each row by its rounded count, in an order that is independent of the order of the rows."""
    order = np.lexsort((counts, times, *coordinates.points.T[::-1]))
    integer_counts = round_stochastically(counts[order], rng)
    if not MIN_CASE_COUNT <= integer_counts.sum() <= MAX_CASE_COUNT:
        raise DataError(
            "These tests take {min_count} to {max_count:,} cases with a place and a date, and there are {count:,}. "
            "Check the fields and the selection, or choose another period.",
            min_count=MIN_CASE_COUNT,
            max_count=MAX_CASE_COUNT,
            count=integer_counts.sum(),
        )
    rows = np.repeat(order, integer_counts)
    sites = Sites.from_coordinates(coordinates.select_rows(rows))
    distinct_times, time_indices = np.unique(times[rows], return_inverse=True)
    if len(sites.coordinates) < 2:
        raise DataError(
            "All the cases in {parameter} are at one place, so place and time cannot be compared. Check the layer.",
            parameter=ParameterLabel("INPUT"),
        )
    if distinct_times.size < 2:
        raise DataError("All the cases have one date in {date}, so place and time cannot be compared. Check the field.")
    return SpaceTimeCases(
        sites=sites.coordinates,
        times=distinct_times - distinct_times[0],
        site_indices=sites.site_of_row,
        time_indices=time_indices,
    )
