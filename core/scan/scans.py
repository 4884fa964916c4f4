"""The spatial and space-time scans, on input rows that may share a location or have unknown values."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from .. import exclusion_reasons
from ..arrays import Floats, Integers, Mask, group_rows_by_label
from ..feedback import NULL_FEEDBACK, Feedback
from ..geometry.circles import Circles, Sites
from ..geometry.coordinates import Coordinates
from ..messages import DataError, Message, ParameterLabel
from ..neighbours.graph import Graph
from ..stats.counts import Counts, validate_counts
from .cylinders import CylinderWindows
from .dispersion import SpaceTimeDispersion, SpatialDispersion
from .engine import ScanCluster, WindowFamily, search_windows
from .flexible import FlexibleWindows
from .likelihood import HIGH
from .models import ScanData, SpaceTimeTable, build_bernoulli_data, build_poisson_data
from .overdispersion import DispersionModel, ScanOverdispersionResult, run_overdispersion_test

_SCALING_ITERATIONS = 4


@dataclass(frozen=True)
class ScanSettings:
    sides: tuple[int, ...] = (HIGH,)
    max_fraction: float = 0.5
    """The largest fraction of the expected cases that a window may contain."""
    max_radius: float = math.inf
    simulation_count: int = 999
    seed: int = 1
    overdispersion: bool = False
    """Whether to test each cluster against independent, unequal risks too."""


@dataclass(frozen=True)
class FlexibleSettings:
    graph: Graph
    max_site_count: int = 15
    restriction: float | None = None


@dataclass(frozen=True, kw_only=True)
class ScanResult:
    clusters: list[ScanCluster]
    member_indices: list[Integers]
    """Each cluster's input rows, starting with the centre's."""
    radii: list[float]
    max_site_cases: list[float]
    """The largest case count, over all periods, of any one site in each cluster."""
    maxima: Floats
    is_usable: Mask
    exclusions: tuple[Message, ...]
    overdispersion: ScanOverdispersionResult | None


def run_spatial_scan(
    observed: ArrayLike,
    baseline: ArrayLike,
    coordinates: Coordinates,
    settings: ScanSettings,
    *,
    bernoulli: bool = False,
    flexible: FlexibleSettings | None = None,
    feedback: Feedback = NULL_FEEDBACK,
) -> ScanResult:
    """`baseline` is expected cases or population, on any scale. With `bernoulli` it is cases plus controls."""
    counts = _select_usable_rows(
        validate_counts(observed, "observed"), validate_counts(baseline, "expected"), coordinates
    )
    sites = Sites.from_coordinates(coordinates.select_rows(counts.is_usable))
    cases, sizes = sites.sum_by_site(counts.observed), sites.sum_by_site(counts.expected)
    data = build_bernoulli_data(cases, sizes) if bernoulli else build_poisson_data(cases[None], sizes[None])
    circles = _build_circles(sites, data, settings)
    windows: WindowFamily
    if flexible:
        first, second = flexible.graph.select_subgraph(counts.is_usable).links
        graph = Graph.from_links(cases.size, sites.site_of_row[first], sites.site_of_row[second])
        windows = FlexibleWindows(circles, graph, flexible.max_site_count, flexible.restriction)
    else:
        remedy = Message(
            "Reduce {max_percent}, {max_radius} or {simulations}, or merge small areas first.",
            max_percent=ParameterLabel("MAX_PERCENT"),
            max_radius=ParameterLabel("MAX_RADIUS"),
            simulations=ParameterLabel("SIMULATIONS"),
        )
        windows = CylinderWindows(circles, [(0, 1)], remedy)
    fit_dispersion = partial(SpatialDispersion.fit, cases, data.expected[0], sizes if bernoulli else None)
    return _run_scan(counts, sites, data, windows, settings, fit_dispersion, feedback)


def run_space_time_scan(
    cases: Floats,
    baseline: Floats | None,
    coordinates: Coordinates,
    settings: ScanSettings,
    *,
    max_duration: int,
    prospective: bool = False,
    by_period: bool = False,
    feedback: Feedback = NULL_FEEDBACK,
) -> ScanResult:
    """`cases` and `baseline` are by period and location. Without a `baseline`, use the permutation model."""
    totals = cases.sum(axis=0)
    sizes = np.ones(totals.size) if baseline is None else baseline.sum(axis=0)
    counts = _select_usable_rows(totals, sizes, coordinates)
    sites = Sites.from_coordinates(coordinates.select_rows(counts.is_usable))

    def sum_by_site(values: Floats) -> Floats:
        return np.array([sites.sum_by_site(row[counts.is_usable]) for row in values])

    table = SpaceTimeTable(
        cases=sum_by_site(cases),
        baseline=None if baseline is None else sum_by_site(baseline),
        first_period=len(cases) - max_duration if prospective else 0,
        by_period=by_period,
    )
    data = table.build_scan_data()
    period_count, durations = len(data.cases), range(1, max_duration + 1)
    stops = np.arange(period_count if prospective else 1, period_count + 1, dtype=np.int16)
    spans = np.concatenate([np.column_stack([stops - duration, stops])[stops >= duration] for duration in durations])
    remedy = Message(
        "Choose a longer unit of time, reduce {max_periods} or {max_radius}, or count the cases in areas.",
        max_periods=ParameterLabel("MAX_PERIODS"),
        max_radius=ParameterLabel("MAX_RADIUS"),
    )
    windows = CylinderWindows(_build_circles(sites, data, settings), spans, remedy)
    result = _run_scan(counts, sites, data, windows, settings, partial(SpaceTimeDispersion.fit, table), feedback)
    clusters = [
        replace(cluster, window=cluster.window.shift_periods(table.first_period)) for cluster in result.clusters
    ]
    return replace(result, clusters=clusters)


def _run_scan(
    counts: Counts,
    sites: Sites,
    data: ScanData,
    windows: WindowFamily,
    settings: ScanSettings,
    fit_dispersion: Callable[[], DispersionModel],
    feedback: Feedback,
) -> ScanResult:
    sides, seed, progress_split = settings.sides, settings.seed, 0.5 if settings.overdispersion else 1
    subtask = feedback.create_subtask(0, progress_split)
    search_result = search_windows(data, windows, sides, settings.simulation_count, seed, subtask)
    clusters, overdispersion = search_result.clusters, None
    if settings.overdispersion:
        subtask = feedback.create_subtask(progress_split, 1)
        overdispersion = run_overdispersion_test(search_result, fit_dispersion(), windows, sides, seed, subtask)
        clusters = [replace(cluster, p_overdispersed=p) for cluster, p in zip(clusters, overdispersion.p_values)]
    rows, site_rows = np.flatnonzero(counts.is_usable), group_rows_by_label(sites.site_of_row)
    site_cases, cluster_sites = sites.sum_by_site(counts.observed), [cluster.window.sites for cluster in clusters]
    return ScanResult(
        clusters=clusters,
        member_indices=[rows[np.concatenate([site_rows[site] for site in members])] for members in cluster_sites],
        radii=[float(sites.coordinates.compute_distances(members[0], members).max()) for members in cluster_sites],
        max_site_cases=[float(site_cases[members].max()) for members in cluster_sites],
        maxima=search_result.maxima,
        is_usable=counts.is_usable,
        exclusions=counts.exclusions,
        overdispersion=overdispersion,
    )


def sum_outside_clusters(
    cases: Floats, baseline: Floats, result: ScanResult, max_p_value: float
) -> tuple[Floats, Floats]:
    """Return each period's cases and exposure outside the significant clusters, for the test of a region-wide rise."""
    is_outside = np.ones(cases.shape, bool)
    for cluster, rows in zip(result.clusters, result.member_indices):
        if cluster.final_p_value <= max_p_value:
            is_outside[cluster.window.periods, rows] = False
    is_outside, baseline = is_outside[:, result.is_usable], baseline[:, result.is_usable]
    cases, mean = cases[:, result.is_usable] * is_outside, baseline
    # The clusters' fraction of the exposure depends on their sites' time-constant risks, which iterative proportional
    # fitting estimates from the cells outside them.
    for axis in (0, 1) * _SCALING_ITERATIONS:
        mean = mean * (cases.sum(axis, keepdims=True) + 1e-9) / ((mean * is_outside).sum(axis, keepdims=True) + 1e-9)
    return cases.sum(axis=1), baseline.sum(axis=1) * (mean * is_outside).sum(axis=1) / mean.sum(axis=1).clip(1e-300)


def has_trend(cases: Floats, baseline: Floats) -> bool:
    """Return whether Pearson's chi-square test rejects a constant region-wide rate, at p < 0.001."""
    observed, expected = _sum_by_period(cases, baseline)
    observed, expected = observed[expected > 0], expected[expected > 0]
    return bool(special.chdtrc(expected.size - 1, ((observed - expected) ** 2 / expected).sum()) < 0.001)


def find_peak_period(cases: Floats, baseline: Floats) -> tuple[int, float, float]:
    """Return the index, cases and expected cases of the period with the highest Pearson residual."""
    observed, expected = _sum_by_period(cases, baseline)
    peak = int(((observed - expected) / expected.clip(1e-300) ** 0.5).argmax())
    return peak, observed[peak], expected[peak]


def _sum_by_period(cases: Floats, baseline: Floats) -> tuple[Floats, Floats]:
    """Return each period's cases, and those expected at the overall rate, over the locations with no NaN."""
    is_known = ~np.isnan((cases + baseline).sum(axis=0))
    observed, expected = (values[:, is_known].sum(axis=1) for values in (cases, baseline))
    return observed, expected * observed.sum() / expected.sum()


def _select_usable_rows(cases: Floats, baseline: Floats, coordinates: Coordinates) -> Counts:
    """A row with no population and no cases is kept, because SaTScan uses it as a centre."""
    counts = (
        Counts(observed=cases, expected=baseline, is_usable=np.ones(cases.size, bool), exclusions=())
        .exclude_areas(~coordinates.is_known, "No location")
        .exclude_areas(np.isnan(cases), exclusion_reasons.CASES_UNKNOWN)
        .exclude_areas(np.isnan(baseline), "Expected cases or population unknown")
        .exclude_areas((baseline == 0) & (cases > 0), "Cases, but none expected")
    )
    if not counts.observed.any():
        raise DataError(
            "There are no cases to scan in the {area_count:,} {area_count:area|areas} whose location, count and "
            "population are all known. Check the fields.",
            area_count=counts.observed.size,
        )
    return counts


def _build_circles(sites: Sites, data: ScanData, settings: ScanSettings) -> Circles:
    max_size = settings.max_fraction * data.sizes.sum()
    if not ((data.sizes > 0) & (data.sizes <= max_size * (1 + 1e-9))).any():
        raise DataError(
            "Every location alone holds more than the {value:percent} that {parameter} allows. Increase it, or check "
            "that the layer has several locations.",
            value=settings.max_fraction,
            parameter=ParameterLabel("MAX_PERCENT"),
        )
    return Circles(sites.coordinates, data.sizes, max_size, settings.max_radius)
