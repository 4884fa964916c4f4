"""The sensitivity of a distance-based map's hot spots to aggregating the points into zones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.stats import rankdata

from ..arrays import Floats, Mask
from ..feedback import NULL_FEEDBACK, Feedback
from ..geometry.lattice import MIN_LOCAL_POPULATION, round_up_length
from .case_control_points import CaseControlPoints
from .distance_map import DistanceMapResult, DistanceMapSettings, compute_distance_map, pool_for_privacy

MIN_ZONE_POPULATION = 2 * MIN_LOCAL_POPULATION
ROBUST_FRACTION, SENSITIVE_FRACTION = 0.75, 0.25
"""Thresholds for the fraction of aggregated maps on which a cell is hot."""
GRID_DIVISIONS = (15, 10, 6, 4)
"""The squares along the longer side at each level, as in Jeffery, Ozonoff & Pagano (2014)."""
_GRID_OFFSETS = ((0, 0), (0.5, 0), (0, 0.5), (0.5, 0.5))
_TOP_FRACTION = 0.05

type Zoning = tuple[Floats, Floats]
"""The x and y of the centre of each row's zone."""


@dataclass(frozen=True, kw_only=True)
class ZoneLevelResult:
    """The results for one zone size. All but `hot_frequency` have a value for each zoning."""

    zone_counts: Floats
    """After pooling the zones with less than MIN_ZONE_POPULATION."""
    roc_areas: Floats
    retained_fractions: Floats
    """The fraction of the exact map's hot cells that are still hot. NaN if it has none."""
    hot_frequency: Floats
    """For each cell, the fraction of the zonings in which it is hot."""


@dataclass(frozen=True, kw_only=True)
class AggregationResult:
    exact: DistanceMapResult
    levels: list[ZoneLevelResult]

    @property
    def hot_frequency(self) -> Floats:
        return np.mean([level.hot_frequency for level in self.levels], axis=0)

    @property
    def robustness_codes(self) -> Floats:
        """For a hot cell: 4 robust, 3 sensitive to the zoning, 2 lost. For others: 1 hot after aggregation, else 0."""
        frequency = self.hot_frequency
        base_codes = np.where(self.exact.is_hot, 2.0 + (frequency >= ROBUST_FRACTION), 0.0)
        return base_codes + (frequency >= SENSITIVE_FRACTION)

    @property
    def robust_fraction(self) -> float:
        """The fraction of the exact map's hot cells that are robust."""
        return _compute_fraction(self.hot_frequency >= ROBUST_FRACTION, self.exact.is_hot)

    @property
    def roc_area(self) -> float:
        return float(np.mean([level.roc_areas for level in self.levels]))


def compute_roc_area(score: Floats, truth: Mask) -> float:
    """Return the probability that a true cell has a higher `score` than a false one. A tie counts half."""
    true_count, false_count = int(truth.sum()), int((~truth).sum())
    if not true_count or not false_count:
        return 0.5
    return float((rankdata(score)[truth].mean() - (true_count + 1) / 2) / false_count)


def compute_square_sizes(cell_centres: tuple[Floats, Floats], min_size: float = 0) -> list[float]:
    """Return a side length for each of GRID_DIVISIONS. If `min_size` is 0, it is derived from the extent."""
    min_size = min_size or round_up_length(max(*map(np.ptp, cell_centres), 1e-6) / GRID_DIVISIONS[0])
    return [min_size * GRID_DIVISIONS[0] / division_count for division_count in GRID_DIVISIONS]


def build_shifted_grids(points: CaseControlPoints, size: float) -> list[Zoning]:
    """Return four grids of squares with side `size`, offset from each other by half a square."""

    def round_to_centres(values: Floats, offset: float) -> Floats:
        return size * (np.floor(values / size - offset) + offset + 0.5)

    return [(round_to_centres(points.x, east), round_to_centres(points.y, north)) for east, north in _GRID_OFFSETS]


def assess_aggregation(
    points: CaseControlPoints,
    levels: Sequence[Sequence[Zoning]],
    cell_centres: tuple[Floats, Floats],
    settings: DistanceMapSettings,
    feedback: Feedback = NULL_FEEDBACK,
) -> AggregationResult:
    """All `levels` must have the same number of zonings. With no hot cell, the ROC areas use the top 5% of cells."""
    map_count = 1 + sum(map(len, levels))
    subtasks = (feedback.create_subtask(index / map_count, (index + 1) / map_count) for index in range(map_count))
    exact = compute_distance_map(pool_for_privacy(points), cell_centres, settings, next(subtasks))
    truth = exact.is_hot
    if not truth.any():
        truth = exact.tested_score >= np.quantile(exact.tested_score, 1 - _TOP_FRACTION)

    def assess_level(zonings: Sequence[Zoning]) -> ZoneLevelResult:
        aggregated = [replace(points, x=x, y=y).pool(MIN_ZONE_POPULATION) for x, y in zonings]
        results = [compute_distance_map(zones, cell_centres, settings, next(subtasks)) for zones in aggregated]
        return ZoneLevelResult(
            zone_counts=np.array([zones.x.size for zones in aggregated], float),
            roc_areas=np.array([compute_roc_area(result.tested_score, truth) for result in results]),
            retained_fractions=np.array([_compute_fraction(result.is_hot, exact.is_hot) for result in results]),
            hot_frequency=np.mean([result.is_hot for result in results], axis=0),
        )

    return AggregationResult(exact=exact, levels=[assess_level(zonings) for zonings in levels])


def _compute_fraction(is_marked: Mask, subset: Mask) -> float:
    return float(is_marked[subset].mean()) if subset.any() else np.nan
