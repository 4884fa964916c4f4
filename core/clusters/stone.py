"""Stone's (1988) test of raised risk around a source."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from ..arrays import Floats
from ..feedback import NULL_FEEDBACK, Feedback
from ..geometry.coordinates import Coordinates
from ..messages import DataError
from ..stats.inference import compute_monte_carlo_p_value
from .site_counts import MapBatches, SiteCounts
from .unequal_risks import compute_root_deviance

_CHUNK_SIZE = 100


@dataclass(frozen=True, kw_only=True)
class StoneResult:
    """`observed`, `expected` and `area_counts` are cumulative over the distinct `distances` from the source."""

    distances: Floats
    observed: Floats
    expected: Floats
    area_counts: Floats
    p_value: float
    p_overdispersed: float
    """At least `p_value`, and equal to it if `SiteCounts.unequal_risks` is None."""

    @property
    def ratios(self) -> Floats:
        return self.observed / self.expected

    @property
    def peak_index(self) -> int:
        return int(self.ratios.argmax())


def compute_source_distances(coordinates: Coordinates, sources: Coordinates) -> Floats:
    """Return each row's distance to the nearest source, or NaN if its coordinates are unknown."""
    distances, is_known = np.full(len(coordinates), np.nan), coordinates.is_known
    distances[is_known] = coordinates.from_chord(cKDTree(sources.points).query(coordinates.points[is_known])[0])
    return distances


def run_stone_test(
    counts: SiteCounts, distances: Floats, simulation_count: int, seed: int, feedback: Feedback = NULL_FEEDBACK
) -> StoneResult:
    """Test the maximum of cumulative observed / cumulative expected. Areas with equal `distances` enter together."""
    site_distances = np.empty(counts.expected.size)
    site_distances[counts.sites.site_of_row] = distances[counts.areas.is_usable]
    # Reprojection leaves a rounding error in the distance of a source that is on an area's centre.
    tolerance = 1e-9 * site_distances.max()
    site_distances[site_distances < tolerance] = 0
    order = np.argsort(site_distances, kind="stable")
    tie_ends = np.flatnonzero(np.diff(site_distances[order], append=np.inf) > tolerance)
    if tie_ends.size < 2:
        raise DataError(
            "All areas are equally near the source, at {distance:,.0f} metres, so none can be compared. Choose a "
            "smaller source.",
            distance=site_distances.min(),
        )
    if site_distances.min() > 2 * np.ptp(site_distances):
        raise DataError(
            "The source lies far outside the map, {distance:,.0f} metres from the nearest area. Check its coordinates "
            "(x before y) and its CRS.",
            distance=site_distances.min(),
        )

    def accumulate(values: Floats) -> Floats:
        return np.cumsum(values[order], axis=0, dtype=float)[tie_ends]

    observed, expected = accumulate(counts.observed), accumulate(counts.expected)
    # Simulated maps have the rounded total.
    null_expected = expected[:, None] * (counts.case_count / expected[-1])
    batches = counts.sample_null_maps(simulation_count, seed, feedback.create_subtask(0, 0.5))
    maxima = _compute_maxima(lambda maps: accumulate(maps) / null_expected, batches)
    p_value = p_overdispersed = compute_monte_carlo_p_value((observed / expected).max(), maxima)
    if risks := counts.unequal_risks:
        # The maximum ratio would be dominated by the nearest area's own risk, so the likelihood ratio replaces it.
        means = accumulate(risks.weighted_mean)[:, None]

        def compute_scores(residuals: Floats) -> Floats:
            return compute_root_deviance(accumulate(residuals), means)

        batches = counts.sample_residual_maps(risks, simulation_count, seed, feedback.create_subtask(0.5, 1))
        maxima = _compute_maxima(compute_scores, batches)
        p_overdispersed = max(
            p_value, compute_monte_carlo_p_value(compute_scores(risks.observed_residuals).max(), maxima)
        )
    return StoneResult(
        distances=site_distances[order][tie_ends],
        observed=observed,
        expected=expected,
        area_counts=accumulate(np.bincount(counts.sites.site_of_row).astype(float)),
        p_value=p_value,
        p_overdispersed=p_overdispersed,
    )


def _compute_maxima(compute_scores: Callable[[Floats], Floats], batches: MapBatches) -> Floats:
    """Return each map's maximum score. Chunks bound the memory of the float64 cumulative sums."""
    chunks = (
        maps[:, start : start + _CHUNK_SIZE] for maps, _ in batches for start in range(0, maps.shape[1], _CHUNK_SIZE)
    )
    return np.concatenate([compute_scores(chunk).max(axis=0) for chunk in chunks])
