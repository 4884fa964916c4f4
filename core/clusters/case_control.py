"""Random-labelling tests of case-control clustering: Cuzick-Edwards, and the difference of K functions."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse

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
from ..stats.sampling import sample_hypergeometric
from .pairs import NeighbourRanks, build_distance_bands, estimate_distance_quantile
from .unequal_risks import UnequalRisks, fit_unequal_proportions, has_grouped_counts, normalise_maps

MAX_SITE_COUNT = 100_000
_MAX_POPULATION = 999_999_999
_DISTANCE_COUNT = 10
_DEFAULT_PAIR_FRACTION, _MAX_DEFAULT_PAIR_COUNT = 0.1, 3_000_000


@dataclass(frozen=True, kw_only=True)
class KFunctionResult:
    """Ripley's K divided by the study region's area, which is the fraction of pairs within each distance."""

    distances: Floats
    case_k: Floats
    control_k: Floats
    envelope: Floats
    """The pointwise 2.5% and 97.5% quantiles of `case_k - control_k` over the simulations."""
    overall: PermutationResult
    """The test of the sum of the standardised differences (Diggle & Chetwynd 1991)."""


@dataclass(frozen=True, kw_only=True)
class CaseControlPValues:
    overall: float
    cuzick_edwards: float
    k_functions: float
    by_k: list[float]


@dataclass(frozen=True, kw_only=True)
class CaseControlResult:
    case_count: int
    control_count: int
    cuzick_edwards: NearestNeighbourResult
    k_functions: KFunctionResult
    p_value: float
    """The combined p-value of both tests."""
    overdispersed: CaseControlPValues
    """At least the equal-risk p-values, and equal to them if `unequal_risks` is None."""
    unequal_risks: UnequalRisks | None

    @property
    def is_clustered(self) -> bool:
        return self.overdispersed.overall <= SIGNIFICANCE_LEVEL


def run_case_control_tests(
    coordinates: Coordinates,
    cases: Floats,
    controls: Floats,
    simulation_count: int,
    rng: np.random.Generator,
    *,
    neighbour_count: int = 10,
    max_distance: float = 0,
    overdispersion: bool = False,
    feedback: Feedback = NULL_FEEDBACK,
) -> CaseControlResult:
    """Inputs are finite. If `max_distance` is 0, the K functions' range is chosen from the coordinates."""
    sites, site_cases, population = _aggregate_counts(coordinates, cases, controls, rng)
    is_grouped = overdispersion and has_grouped_counts(cases + controls, population.astype(float))
    risks = fit_unequal_proportions(site_cases.astype(float), population.astype(float)) if is_grouped else None
    progress_split = 0.3 if risks else 1
    case_count, total_population, site_count = int(site_cases.sum()), int(population.sum()), len(sites)
    neighbour_count = min(neighbour_count, total_population - 2)
    pair_fraction = min(_DEFAULT_PAIR_FRACTION, _MAX_DEFAULT_PAIR_COUNT / math.comb(site_count, 2))
    max_distance = max_distance or estimate_distance_quantile(sites, pair_fraction)
    distances = max_distance * np.arange(1, _DISTANCE_COUNT + 1) / _DISTANCE_COUNT
    bands = build_distance_bands(sites, distances)
    rank_matrices = _build_rank_matrices(sites, population, neighbour_count, feedback)
    counter = _PairCounter(rank_matrices, bands, population.astype(float))

    def simulate_batch(map_count: int, stream: np.random.Generator) -> Floats:
        return counter.compute_statistics(sample_hypergeometric(population, case_count, map_count, stream))

    cost = sum(matrix.nnz + 4 * site_count for matrix in rank_matrices + bands) + 100 * site_count
    statistic_count = neighbour_count + 2 * _DISTANCE_COUNT
    batch_sizes = plan_batches(simulation_count, cost, statistic_count, 32 if site_count > 1000 else 256)
    simulated = simulate_in_parallel(simulate_batch, batch_sizes, rng, feedback.create_subtask(0, progress_split))
    table = np.vstack([counter.compute_statistics(site_cases[None]), *simulated])
    counts, case_k, control_k = np.split(table, [neighbour_count, neighbour_count + _DISTANCE_COUNT], axis=1)
    differences = case_k - control_k
    extreme_ranks, difference_sums = compute_extreme_ranks(counts), scale_columns(differences).sum(axis=1)
    p_values = overdispersed = _compute_p_values(counts, extreme_ranks, difference_sums)
    null_differences = differences[1:]
    if risks:
        max_k = min(neighbour_count, site_count - 1)
        site_rank_matrices = _build_rank_matrices(sites, np.ones_like(population), max_k, feedback)
        bootstrap, null_differences = _test_residuals(
            risks, site_rank_matrices, bands, counter, batch_sizes, rng, feedback.create_subtask(progress_split, 1)
        )
        overdispersed = CaseControlPValues(
            overall=max(p_values.overall, bootstrap.overall),
            cuzick_edwards=max(p_values.cuzick_edwards, bootstrap.cuzick_edwards),
            k_functions=max(p_values.k_functions, bootstrap.k_functions),
            by_k=[max(p_value, bootstrap.by_k[min(k, max_k - 1)]) for k, p_value in enumerate(p_values.by_k)],
        )
    expected = np.arange(1.0, neighbour_count + 1) * (case_count * (case_count - 1) / (total_population - 1))
    return CaseControlResult(
        case_count=case_count,
        control_count=total_population - case_count,
        cuzick_edwards=NearestNeighbourResult.from_table(counts, expected, extreme_ranks),
        k_functions=KFunctionResult(
            distances=distances,
            case_k=case_k[0],
            control_k=control_k[0],
            envelope=np.quantile(null_differences, [0.025, 0.975], axis=0),
            overall=PermutationResult.from_statistics(difference_sums),
        ),
        p_value=p_values.overall,
        overdispersed=overdispersed,
        unequal_risks=risks,
    )


def _compute_p_values(by_k: Floats, combined: Floats, k_functions: Floats, *extra: Floats) -> CaseControlPValues:
    """Row 0 of each statistic is observed and the rest are simulated. `extra` enters only the overall test."""
    return CaseControlPValues(
        overall=compute_column_p_value(compute_extreme_ranks(np.column_stack([combined, k_functions, *extra]))),
        cuzick_edwards=compute_column_p_value(combined),
        k_functions=compute_column_p_value(k_functions),
        by_k=[compute_column_p_value(column) for column in by_k.T],
    )


def _test_residuals(
    risks: UnequalRisks,
    rank_matrices: list[sparse.csr_matrix],
    bands: list[sparse.csr_matrix],
    counter: _PairCounter,
    batch_sizes: list[int],
    rng: np.random.Generator,
    feedback: Feedback,
) -> tuple[CaseControlPValues, Floats]:
    """Return the p-values under unequal risks, and the simulated differences in K.

    Pairs within a site measure dispersion and not clustering, so both statistics become sums of products of residuals
    over pairs of distinct sites: the nearest (`rank_matrices`), and those within each distance (`bands`).
    """

    def compute_statistics(residuals: Floats) -> Floats:
        normalised = np.ascontiguousarray(normalise_maps(residuals))
        sums = (_compute_quadratic_forms(matrices, normalised).cumsum(axis=0) for matrices in (rank_matrices, bands))
        case_k, control_k = counter.compute_k_functions(np.ascontiguousarray(risks.restore_counts(residuals)))
        return np.vstack([*sums, case_k - control_k, risks.compute_max_site_scores(residuals)]).T

    simulated = simulate_in_parallel(
        lambda size, stream: compute_statistics(risks.sample_residuals(size, stream)), batch_sizes, rng, feedback
    )
    table = np.vstack([compute_statistics(risks.observed_residuals), *simulated])
    offsets = len(rank_matrices) + _DISTANCE_COUNT * np.arange(3)
    by_k, by_distance, differences, site_scores = np.split(table, offsets, axis=1)
    distance_sums = scale_columns(by_distance).sum(axis=1)
    return _compute_p_values(by_k, compute_extreme_ranks(by_k), distance_sums, site_scores), differences[1:]


def _build_rank_matrices(
    sites: Coordinates, population: Integers, neighbour_count: int, feedback: Feedback
) -> list[sparse.csr_matrix]:
    """For each k, entry (i, j) is the probability that a person at site j is the kth nearest to one at site i."""
    feedback.check_cancelled()
    ranks, matrices = NeighbourRanks.from_sites(sites, population, neighbour_count), []
    for k in range(neighbour_count):
        feedback.check_cancelled()
        matrices.append(ranks.build_matrix(k + 1) - ranks.build_matrix(k))
    return matrices


def _compute_quadratic_forms(matrices: list[sparse.csr_matrix], values: Floats) -> Floats:
    """Return v'Av, with a row for each matrix A and a column for each column v of `values`."""
    return np.array([np.einsum("ij,ij->j", values, matrix @ values) for matrix in matrices])


def _aggregate_counts(
    coordinates: Coordinates, cases: Floats, controls: Floats, rng: np.random.Generator
) -> tuple[Coordinates, Integers, Integers]:
    """Return the populated sites, their integer case counts and their populations."""
    sites = Sites.from_coordinates(coordinates)
    site_cases, site_controls = (round_stochastically(sites.sum_by_site(counts), rng) for counts in (cases, controls))
    population = site_cases + site_controls
    if min(site_cases.sum(), site_controls.sum()) < 2:
        raise DataError(
            "These tests need at least 2 cases and 2 controls with a location, and there are {case_count:,} and "
            "{control_count:,}. Check {cases}, the field of controls and the selection.",
            case_count=site_cases.sum(),
            control_count=site_controls.sum(),
        )
    is_populated = population > 0
    if is_populated.sum() < 2:
        raise DataError(
            "All cases and controls in {parameter} are at the same place, so distances cannot be compared. Check the "
            "layer's coordinates.",
            parameter=ParameterLabel("INPUT"),
        )
    if is_populated.sum() > MAX_SITE_COUNT or population.sum() > _MAX_POPULATION:
        raise DataError(
            "There are {site_count:,} locations and {population:,} people, but the maximum is {max_site_count:,} "
            "locations and {max_population:,} people. Select one region, or a random sample of the controls.",
            site_count=is_populated.sum(),
            population=population.sum(),
            max_site_count=MAX_SITE_COUNT,
            max_population=_MAX_POPULATION,
        )
    return sites.coordinates.select_rows(is_populated), site_cases[is_populated], population[is_populated]


class _PairCounter:
    def __init__(
        self, rank_matrices: list[sparse.csr_matrix], bands: list[sparse.csr_matrix], population: Floats
    ) -> None:
        self._rank_matrices, self._bands, self._population = rank_matrices, bands, population
        self._self_weights = np.array([matrix.diagonal() for matrix in rank_matrices])
        self._band_populations = np.array([band @ population + band.T @ population for band in bands])

    def compute_statistics(self, maps: Integers) -> Floats:
        """For each row of cases by site, return the Cuzick-Edwards counts, the cases' K and the controls' K."""
        cases = np.ascontiguousarray(maps.T, float)
        counts = (_compute_quadratic_forms(self._rank_matrices, cases) - self._self_weights @ cases).cumsum(axis=0)
        return np.vstack([counts, *self.compute_k_functions(cases)]).T

    def compute_k_functions(self, cases: Floats) -> tuple[Floats, Floats]:
        """Return K for cases and for controls. Both, like `cases`, have a column for each map."""
        population, band_populations = self._population, self._band_populations
        case_pairs = _compute_quadratic_forms(self._bands, cases)
        # By inclusion-exclusion, pairs of controls are all pairs less those that contain a case.
        control_pairs = (band_populations @ population / 2)[:, None] - band_populations @ cases + case_pairs
        return _compute_k(case_pairs, cases), _compute_k(control_pairs, population[:, None] - cases)


def _compute_k(band_pair_counts: Floats, counts: Floats) -> Floats:
    """Return the fraction of pairs within each distance, including the pairs within a site."""
    total = counts.sum(axis=0)
    ordered_pair_counts = 2 * band_pair_counts.cumsum(axis=0) + (counts * (counts - 1)).sum(axis=0)
    return ordered_pair_counts / np.maximum(total * (total - 1), 1)
