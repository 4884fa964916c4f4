"""Distance-based mapping of cases against controls (Jeffery, Ozonoff & Pagano 2014), with Monte Carlo p-values."""

import math
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Mask, round_to_significant_digits
from ..clusters.unequal_risks import UnequalRisks, fit_unequal_proportions
from ..feedback import NULL_FEEDBACK, Feedback
from ..geometry.lattice import MIN_LOCAL_POPULATION, Lattice
from ..messages import DataError
from ..parallel import simulate_in_parallel
from ..rounding import round_to_nearest
from ..stats.inference import SIGNIFICANCE_LEVEL, compute_monte_carlo_p_values
from ..stats.permutation import plan_batches
from ..stats.sampling import sample_hypergeometric
from .case_control_points import CaseControlPoints
from .distance_windows import DistanceWindows

_MIN_TOTAL = 10
_MIN_GROUP_COUNT = 3
_POINTWISE_TAIL_PROBABILITY = 0.01
_SAMPLED_CELL_COUNT = 200
_VALUES_PER_BATCH = 2_000_000
# The precision of the output raster, so that its classes agree with its p-values.
_SIGNIFICANT_DIGITS = 3


@dataclass(frozen=True)
class DistanceMapSettings:
    circle_point_count: int = 40
    window_fraction: float = 0.1
    simulation_count: int = 999
    seed: int = 1
    overdispersion: bool = False
    """Use a null of unequal, independent risks. It requires aggregate counts, not a row for each person."""


@dataclass(frozen=True, kw_only=True)
class DistanceMapResult:
    """The arrays have a value for each cell."""

    score: Floats
    tested_score: Floats
    """The statistic of the p-values and `breaks`: `score`, or with `unequal_risks` the score of weighted counts."""
    p_high: Floats
    """Family-wise: the null probability that the maximum over all cells reaches `tested_score`."""
    p_low: Floats
    breaks: tuple[float, ...]
    """Critical values in descending order: family-wise high, pointwise high, pointwise low, family-wise low."""
    unequal_risks: UnequalRisks | None

    @property
    def is_hot(self) -> Mask:
        return self.p_high <= SIGNIFICANCE_LEVEL

    @property
    def is_cold(self) -> Mask:
        return self.p_low <= SIGNIFICANCE_LEVEL


def pool_for_privacy(points: CaseControlPoints) -> CaseControlPoints:
    """Pool `points` into groups of at least MIN_LOCAL_POPULATION. Raises if too few remain for a map."""
    case_count, control_count = points.cases.sum(), points.controls.sum()
    if min(case_count, control_count) < _MIN_TOTAL:
        raise DataError(
            "The map needs at least {min_count} cases and {min_count} controls, but there are {case_count:,} and "
            "{control_count:,}. With so few, it would disclose their addresses. Check that the fields hold counts, or "
            "combine more years.",
            min_count=_MIN_TOTAL,
            case_count=math.floor(case_count),
            control_count=math.floor(control_count),
        )
    groups = points.pool(MIN_LOCAL_POPULATION)
    if groups.x.size < _MIN_GROUP_COUNT:
        raise DataError(
            "Nearly all cases and controls are at {location_count} {location_count:location|locations}, but the map "
            "needs at least {min_count}. Check the layer's geometries, or use smaller areas.",
            location_count=groups.x.size,
            min_count=_MIN_GROUP_COUNT,
        )
    return groups


def find_populated_cells(points: CaseControlPoints, lattice: Lattice) -> Mask:
    """Return an image of the cells with enough of `points` nearby, at the bandwidth of Scott's rule."""
    bandwidth = math.sqrt((points.x.var() + points.y.var()) / 2) * points.x.size ** (-1 / 6)
    households = lattice.count_households(points.x, points.y, points.totals)
    return lattice.find_populated_cells(households, max(bandwidth, lattice.cell_size))


def compute_distance_map(
    groups: CaseControlPoints,
    cell_centres: tuple[Floats, Floats],
    settings: DistanceMapSettings,
    feedback: Feedback = NULL_FEEDBACK,
) -> DistanceMapResult:
    """The windows are defined by `groups.totals`, so they are invariant under permutation of the case labels."""
    cell_count = cell_centres[0].size
    risks = fit_unequal_proportions(groups.cases, groups.totals) if settings.overdispersion else None
    nanoseconds = settings.circle_point_count * (cell_count + 20 * groups.x.size)
    max_batch_size = int(np.clip(_VALUES_PER_BATCH // cell_count, 8, 32))
    batch_sizes = plan_batches(settings.simulation_count, nanoseconds, _SAMPLED_CELL_COUNT, max_batch_size)

    def build_windows(reference: Floats, subtask: Feedback) -> DistanceWindows:
        return DistanceWindows.from_points(
            (groups.x, groups.y),
            reference,
            cell_centres,
            settings.circle_point_count,
            settings.window_fraction,
            subtask,
        )

    windows = build_windows(groups.totals, feedback.create_subtask(0, 0.1))
    score = tested_score = _round_scores(windows.compute_scores(groups.cases, groups.controls))
    if risks:
        # Without weights, the random effects of the largest groups would mask any cluster.
        weighted_totals = risks.weights * groups.totals
        windows = build_windows(weighted_totals, feedback.create_subtask(0.1, 0.2))
        tested_score = _round_scores(_score_residuals(windows, risks, weighted_totals, risks.observed_residuals)[:, 0])
    population = round_to_nearest(groups.totals)
    case_count = min(round(groups.cases.sum()), int(population.sum()) - 1)

    def simulate_batch(map_count: int, rng: np.random.Generator) -> Floats:
        """Return a column for each map: its maximum score, its minimum, then the scores of a sample of cells."""
        if risks:
            scores = _score_residuals(windows, risks, weighted_totals, risks.sample_residuals(map_count, rng))
        else:
            cases = sample_hypergeometric(population, case_count, map_count, rng)
            scores = windows.compute_scores(cases.T, (population - cases).T)
        stride = math.ceil(cell_count / _SAMPLED_CELL_COUNT)
        return np.vstack([scores.max(axis=0), scores.min(axis=0), scores[::stride]])

    rng = np.random.default_rng(settings.seed)
    batches = simulate_in_parallel(simulate_batch, batch_sizes, rng, feedback.create_subtask(0.2, 1))
    simulated = _round_scores(np.hstack(list(batches)))
    return DistanceMapResult(
        score=score,
        tested_score=tested_score,
        p_high=compute_monte_carlo_p_values(tested_score, simulated[0], tolerance=0),
        p_low=compute_monte_carlo_p_values(-tested_score, -simulated[1], tolerance=0),
        breaks=_compute_breaks(simulated[0], simulated[1], simulated[2:]),
        unequal_risks=risks,
    )


def _score_residuals(
    windows: DistanceWindows, risks: UnequalRisks, weighted_totals: Floats, residuals: Floats
) -> Floats:
    cases = risks.weighted_mean[:, None] + residuals
    return windows.compute_scores(cases, weighted_totals[:, None] - cases)


def _round_scores(scores: Floats) -> Floats:
    return round_to_significant_digits(scores.astype(float).round(7), _SIGNIFICANT_DIGITS)


def _compute_breaks(maxima: Floats, minima: Floats, cell_scores: Floats) -> tuple[float, ...]:
    """Return `DistanceMapResult.breaks` from the simulated scores."""
    rank = int(SIGNIFICANCE_LEVEL * (maxima.size + 1))
    family_high, family_low = float(np.sort(maxima)[-rank]), float(np.sort(minima)[rank - 1])
    low, high = np.quantile(cell_scores, [_POINTWISE_TAIL_PROBABILITY, 1 - _POINTWISE_TAIL_PROBABILITY]).tolist()
    limits = max(family_high, 0), max(min(high, family_high), 0), min(max(low, family_low), 0), min(family_low, 0)
    # The offsets keep a score that ties with a critical value in the less extreme class.
    return tuple(limit * 1.0001 + offset * 1e-8 for limit, offset in zip(limits, (2, 1, -1, -2)))
