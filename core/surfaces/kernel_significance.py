"""Family-wise p-values for a kernel risk surface, from the maximum score under permutation of the case labels."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import ndimage, sparse

from ..arrays import Floats, Integers, Mask
from ..clusters.unequal_risks import UnequalRisks, fit_unequal_proportions
from ..feedback import NULL_FEEDBACK, Feedback
from ..geometry.lattice import MIN_LOCAL_POPULATION
from ..geometry.point_in_polygon import OUTSIDE
from ..parallel import simulate_in_parallel
from ..rounding import round_stochastically
from ..stats.inference import compute_monte_carlo_p_values
from ..stats.permutation import plan_batches
from ..stats.sampling import sample_hypergeometric
from .case_control_points import CaseControlPoints
from .kernel_risk import KernelRiskResult
from .kernels import LEVEL_RATIO, AdaptiveKernel

_MAX_SIDE_BLOCK_COUNT = 256
_BLOCKS_PER_BANDWIDTH = 2.5
_VALUES_PER_BATCH = 200_000


@dataclass(frozen=True, kw_only=True)
class SignificantPatch:
    """The connected cells that have the value `label` in the image `labels`."""

    is_high: bool
    p_value: float
    p_equal_risk: float
    labels: Integers
    label: int

    @property
    def cells(self) -> Mask:
        return self.labels == self.label


@dataclass(frozen=True, kw_only=True)
class KernelSignificanceResult:
    p_values: Floats
    """For each cell, the null probability of an absolute score at least as large anywhere on the map."""
    p_equal_risk: Floats
    """The same under the null of equal risks. It never exceeds `p_values`."""
    is_high: Mask
    unequal_risks: UnequalRisks | None

    @property
    def p_value(self) -> float:
        return float(self.p_values.min())

    def find_patches(self, alpha: float) -> list[SignificantPatch]:
        """Return the connected components of the cells with p <= `alpha`, those with high risk first."""
        patches = []
        for is_high in (True, False):
            labels, count = ndimage.label((self.p_values <= alpha) & (self.is_high == is_high), np.ones((3, 3)))
            if not count:
                continue
            label_range = range(1, count + 1)
            minima = (ndimage.minimum(image, labels, label_range) for image in (self.p_values, self.p_equal_risk))
            patches += [
                SignificantPatch(
                    is_high=is_high, p_value=float(p_value), p_equal_risk=float(p_equal), labels=labels, label=label
                )
                for label, p_value, p_equal in zip(label_range, *minima)
            ]
        return patches


def compute_kernel_significance(
    points: CaseControlPoints,
    surface: KernelRiskResult,
    simulation_count: int,
    rng: np.random.Generator,
    feedback: Feedback = NULL_FEEDBACK,
    *,
    overdispersion: bool = False,
) -> KernelSignificanceResult:
    """Compute scores on square blocks of cells, smaller than the bandwidth, and interpolate them to the cells.

    With `overdispersion` and grouped `points`, each p-value is at least that under unequal, independent risks.
    """
    risks = fit_unequal_proportions(points.cases, points.totals) if overdispersion and points.is_grouped else None
    progress_split = 0.5 if risks else 1
    lattice, is_shown = surface.lattice, surface.is_shown
    bandwidth, side_count = surface.bandwidth / lattice.cell_size, max(lattice.shape)
    min_bandwidth = min(bandwidth * LEVEL_RATIO ** surface.bandwidth_levels[is_shown].min(), side_count / 8)
    block_size = max(int(min_bandwidth / _BLOCKS_PER_BANDWIDTH), math.ceil(side_count / _MAX_SIDE_BLOCK_COUNT))

    def sum_cells_by_block(image: Floats | Mask) -> Floats:
        row_sums = np.add.reduceat(image.astype(float), np.arange(0, lattice.row_count, block_size), axis=0)
        return np.add.reduceat(row_sums, np.arange(0, lattice.column_count, block_size), axis=1)

    def sum_points_by_block(counts: Floats) -> Floats:
        return sum_cells_by_block(lattice.sum_by_cell(points.x, points.y, counts))

    is_tested = sum_cells_by_block(is_shown) > 0
    levels = sum_cells_by_block(surface.bandwidth_levels) / sum_cells_by_block(np.ones(lattice.shape))
    kernel = AdaptiveKernel(bandwidth / block_size, levels.clip(levels[is_tested].min(), levels[is_tested].max()), 0.5)
    cases, controls = (
        round_stochastically(sum_points_by_block(counts).ravel(), rng).reshape(is_tested.shape)
        for counts in (points.cases, points.controls)
    )
    population, case_count = cases + controls, int(cases.sum())
    statistic = _DevianceStatistic(kernel, population, case_count, is_tested)
    occupied = np.flatnonzero(population)

    def sample_maxima(map_count: int, batch_rng: np.random.Generator) -> Floats:
        maps = np.zeros((map_count, population.size))
        maps[:, occupied] = sample_hypergeometric(population.ravel()[occupied], case_count, map_count, batch_rng)
        return np.abs(statistic.compute_scores(maps.reshape(map_count, *is_tested.shape))).max(axis=1)

    nanoseconds = is_tested.size * (200 + len(kernel) * sum(is_tested.shape) / 10)
    batch_sizes = plan_batches(simulation_count, nanoseconds, 1, 1 + _VALUES_PER_BATCH // is_tested.size)
    batches = simulate_in_parallel(sample_maxima, batch_sizes, rng, feedback.create_subtask(0, progress_split))
    null_maxima = np.concatenate(list(batches))

    observed = np.zeros(is_tested.shape)
    observed[is_tested] = statistic.compute_scores(cases[None])[0]
    # The minimum count also applies to households, so that no contour is drawn around a few addresses.
    has_few_cases, has_few_controls = (
        kernel.compute_sums(sum_points_by_block(points.cap_households(counts))) < MIN_LOCAL_POPULATION
        for counts in (points.cases, points.controls)
    )
    observed[np.where(observed > 0, has_few_cases, has_few_controls)] = 0
    is_high, positions = surface.risk > 1, (np.argwhere(is_shown).T + 0.5) / block_size - 0.5

    def compute_cell_p_values(block_scores: Floats, maxima: Floats) -> Floats:
        scores = ndimage.map_coordinates(block_scores, positions, order=1, mode="nearest")
        # The offset keeps ties that single-precision rounding would break.
        magnitudes = np.where(is_high[is_shown], scores, -scores).clip(0) - 1e-4
        p_values = np.ones(lattice.shape)
        p_values[is_shown] = compute_monte_carlo_p_values(magnitudes, maxima, tolerance=0)
        return p_values

    p_values = p_equal_risk = compute_cell_p_values(observed, null_maxima)
    if risks:
        cells = lattice.locate_cells(points.x, points.y)
        rows, columns = np.divmod(cells, lattice.column_count)
        (sites,) = np.nonzero(cells != OUTSIDE)
        block_indices = (rows // block_size * is_tested.shape[1] + columns // block_size)[sites]
        to_blocks = sparse.csr_matrix((np.ones(sites.size), (block_indices, sites)), (is_tested.size, cells.size))
        max_batch_size = 1 + _VALUES_PER_BATCH // max(is_tested.size, cells.size)
        batch_sizes = plan_batches(simulation_count, nanoseconds + 200 * cells.size, 1, max_batch_size)
        subtask = feedback.create_subtask(progress_split, 1)
        scores = _score_unequal_risks(risks, points.totals, to_blocks, kernel, is_tested, batch_sizes, rng, subtask)
        p_values = np.maximum(p_equal_risk, compute_cell_p_values(*scores))
    return KernelSignificanceResult(p_values=p_values, p_equal_risk=p_equal_risk, is_high=is_high, unequal_risks=risks)


def _score_unequal_risks(
    risks: UnequalRisks,
    population: Floats,
    to_blocks: sparse.csr_matrix,
    kernel: AdaptiveKernel,
    is_tested: Mask,
    batch_sizes: list[int],
    rng: np.random.Generator,
    feedback: Feedback,
) -> tuple[Floats, Floats]:
    """Return an image of the weighted counts' scores, and the maximum absolute score of each simulated map."""
    weighted_population = (to_blocks @ (risks.weights * population)).reshape(is_tested.shape)
    means = to_blocks @ risks.weighted_mean
    # The minimum count refers to unweighted counts, so it is scaled by the mean weight.
    min_count = MIN_LOCAL_POPULATION * risks.weighted_mean.sum() / risks.null.mean.sum()
    statistic = _DevianceStatistic(kernel, weighted_population, means.sum(), is_tested, min_count)

    def compute_residual_scores(residuals: Floats) -> Floats:
        return statistic.compute_scores((means + (to_blocks @ residuals).T).reshape(-1, *is_tested.shape))

    def sample_maxima(map_count: int, batch_rng: np.random.Generator) -> Floats:
        return np.abs(compute_residual_scores(risks.sample_residuals(map_count, batch_rng))).max(axis=1)

    observed = np.zeros(is_tested.shape)
    observed[is_tested] = compute_residual_scores(risks.observed_residuals)[0]
    return observed, np.concatenate(list(simulate_in_parallel(sample_maxima, batch_sizes, rng, feedback)))


class _DevianceStatistic:
    """The signed root of the binomial deviance in each kernel. Unlike a z-score, it is stable for small counts."""

    def __init__(
        self,
        kernel: AdaptiveKernel,
        population: Floats | Integers,
        case_count: float,
        is_tested: Mask,
        min_count: float = MIN_LOCAL_POPULATION,
    ) -> None:
        self._kernel, self._is_tested, self._min_count = kernel, is_tested, min_count
        self._proportion = np.clip(case_count / population.sum(), 1e-15, 1 - 1e-15)
        self._population, squared_weight_sums = (
            kernel.compute_sums(population.astype(float), power)[is_tested].astype(float) for power in (1, 2)
        )
        # With weights below 1, a weighted sum has a smaller variance than a count with the same mean.
        self._inverse_dispersion = self._population / np.maximum(squared_weight_sums, 1e-30)

    def compute_scores(self, maps: Floats | Integers) -> Floats:
        """Return a row for each image of cases in `maps`, with a column for each tested block."""
        case_sums = self._kernel.compute_sums(np.asarray(maps, float))[:, self._is_tested].astype(float)
        control_sums = self._population - case_sums
        # Counts are raised to `min_count`, so that no contour, or hole in one, is drawn around one person.
        cases, controls = np.maximum(case_sums, self._min_count), np.maximum(control_sums, self._min_count)
        expected = (cases + controls) * self._proportion
        deviance = cases * np.log(cases / expected) + controls * np.log(controls / (cases + controls - expected))
        root = np.sqrt(2 * self._inverse_dispersion * deviance.clip(0))
        return np.where(
            cases > expected, root * (case_sums >= self._min_count), -root * (control_sums >= self._min_count)
        )
