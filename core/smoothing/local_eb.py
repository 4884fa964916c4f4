"""Local empirical Bayes smoothing (Marshall 1991). Estimates match GeoDa's; the intervals are an addition."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse, special

from ..arrays import Floats, Mask
from ..feedback import NULL_FEEDBACK, Feedback
from ..messages import DataError, Message
from ..neighbours.graph import Graph
from ..stats.counts import select_usable_counts
from ..stats.inference import SIGNIFICANCE_LEVEL
from .calibration import compute_max_variance
from .global_eb import fit_global_eb
from .posterior import compute_posterior_limits
from .result import LocalEbResult, build_result_fields


@dataclass(frozen=True, kw_only=True)
class _WindowSums:
    """Sums over each area's window, which is the area and its neighbours."""

    area_counts: Floats
    expected: Floats
    expected_squared: Floats
    mean: Floats
    sum_of_squares: Floats
    """sum(E (SMR - mean)^2)."""
    null_proportion: Floats
    """Under the binomial model, the proportion at a relative risk of 1. Otherwise 0."""

    def compute_unit_variance(self, risk: Floats | float) -> Floats:
        """The variance of a count at the relative risk `risk`, divided by its expected count."""
        return risk * np.maximum(1 - risk * self.null_proportion, 1e-9)


def fit_local_eb(
    observed: ArrayLike,
    expected: ArrayLike,
    graph: Graph,
    *,
    trials: ArrayLike | None = None,
    confidence_level: float = 0.95,
    feedback: Feedback = NULL_FEEDBACK,
) -> LocalEbResult:
    """m + w (SMR - m), with w = s / (s + m / E), for the window's pooled SMR m and between-area variance s."""
    counts = select_usable_counts(observed, expected, trials)
    counts.require_comparable()
    graph, cases, expected_cases = graph.select_subgraph(counts.is_usable), counts.observed, counts.expected
    if graph.is_island.all():
        raise DataError(
            "No area has a neighbour with known cases. Choose nearest neighbours or a longer distance, or use Global "
            "EB Smoothing."
        )
    smr = cases / expected_cases
    windows = _sum_windows(graph, cases, expected_cases, counts.trials)
    unit_variance = windows.compute_unit_variance(windows.mean)
    between_variance = np.maximum(windows.sum_of_squares - unit_variance * windows.area_counts, 0) / windows.expected
    own_weight = between_variance / np.maximum(between_variance + unit_variance / expected_cases, 1e-300)
    rr = windows.mean + own_weight * (smr - windows.mean)

    max_rr = None if counts.trials is None else counts.trials / expected_cases
    is_saturated = np.zeros(rr.size, bool) if max_rr is None else rr >= max_rr * (1 - 1e-9)
    reasons = {
        "No neighbour: smoothed towards the whole map": graph.is_island,
        "No case here or next door: smoothed towards the whole map": ~graph.is_island & (windows.mean == 0),
        "Everybody would be a case: smoothed towards the whole map": ~graph.is_island & is_saturated,
    }
    is_fallback = np.any(list(reasons.values()), axis=0)
    variance = _estimate_mean_squared_error(
        windows, expected_cases, rr, own_weight, between_variance, ~graph.is_island, cases.sum() / expected_cases.sum()
    )
    values = np.array([rr, np.sqrt(variance), 1 - own_weight, windows.mean])
    if is_fallback.any():
        global_result = fit_global_eb(cases, expected_cases, trials=counts.trials, feedback=feedback)
        values[:, is_fallback] = np.array(
            [global_result.rr, global_result.sd, global_result.shrinkage, global_result.prior_mean]
        )[:, is_fallback]
    rr, sd, shrinkage, prior_mean = values
    sd = np.where(is_fallback, sd, np.minimum(sd, np.sqrt(compute_max_variance(rr, max_rr))))
    low, median, high = compute_posterior_limits(rr, sd, max_rr, confidence_level)

    fields = build_result_fields(
        counts, max_rr, rr=rr, sd=sd, median=median, low=low, high=high, shrinkage=shrinkage, prior_mean=prior_mean
    )
    rows = np.flatnonzero(counts.is_usable)
    fallbacks = tuple(
        Message(reason, rows[is_affected]) for reason, is_affected in reasons.items() if is_affected.any()
    )
    return LocalEbResult(**fields, fallbacks=fallbacks)


def _sum_windows(graph: Graph, cases: Floats, expected_cases: Floats, trials: Floats | None) -> _WindowSums:
    membership = graph.to_unweighted().weights + sparse.identity(len(graph), format="csr")
    expected, observed = membership @ expected_cases, membership @ cases
    sum_of_squares = membership @ (cases**2 / expected_cases) - observed**2 / expected
    null_proportion = np.zeros(expected_cases.size) if trials is None else expected / (membership @ trials)
    return _WindowSums(
        area_counts=graph.neighbour_counts.astype(float) + 1,
        expected=expected,
        expected_squared=membership @ expected_cases**2,
        mean=observed / expected,
        sum_of_squares=sum_of_squares,
        null_proportion=null_proportion,
    )


def _estimate_mean_squared_error(
    windows: _WindowSums,
    expected: Floats,
    rr: Floats,
    own_weight: Floats,
    between_variance: Floats,
    has_neighbours: Mask,
    overall_rr: float,
) -> Floats:
    """`rr` is a weighted mean of the window's SMRs, so its error combines sampling variance and risk heterogeneity."""
    total_own_weight = own_weight + (1 - own_weight) * expected / windows.expected
    neighbour_factor = ((1 - own_weight) / windows.expected) ** 2
    sampling_factor = total_own_weight**2 / expected + neighbour_factor * (windows.expected - expected)
    heterogeneity_factor = (1 - total_own_weight) ** 2 + neighbour_factor * (windows.expected_squared - expected**2)
    # A window's own between-area variance is often 0, so the pooled estimate is a lower bound.
    excess = (windows.sum_of_squares - windows.compute_unit_variance(windows.mean) * (windows.area_counts - 1))[
        has_neighbours
    ]
    sensitivity = (windows.mean**2 * (windows.expected - windows.expected_squared / windows.expected))[has_neighbours]
    pooled_variance, standard_error = _estimate_variance_component(
        excess, sensitivity, windows.area_counts[has_neighbours]
    )
    unit_variance = np.maximum(windows.compute_unit_variance(windows.mean), windows.compute_unit_variance(rr))
    squared_error = (
        unit_variance * sampling_factor
        + np.maximum(between_variance, (pooled_variance + standard_error) * windows.mean**2) * heterogeneity_factor
    )
    # Far above `overall_rr`, a gamma interval covers it only if the distance is measured on the log scale.
    distance = np.maximum(overall_rr - rr, special.xlogy(rr, rr / overall_rr))
    noise_distance = distance * _estimate_noise_fraction(
        windows,
        np.maximum(unit_variance, windows.compute_unit_variance(overall_rr)) * sampling_factor,
        has_neighbours,
        overall_rr,
    )
    # The inflation is capped at the Bonferroni bound, so that a single true cluster is still detected.
    max_inflation = (special.ndtri(SIGNIFICANCE_LEVEL / 2 / rr.size) / special.ndtri(SIGNIFICANCE_LEVEL)) ** 2
    return (noise_distance**2).clip(squared_error, max_inflation * squared_error)


def _estimate_variance_component(excess: Floats, sensitivity: Floats, area_counts: Floats) -> tuple[float, float]:
    """Solve sum(`excess`) = variance * sum(`sensitivity`). Return the variance and its standard error.

    The standard error is inflated by `area_counts`, because windows overlap.
    """
    if not sensitivity.any():
        return 0.0, 0.0
    estimate = max(excess.sum() / sensitivity.sum(), 0)
    return estimate, math.sqrt(area_counts @ (excess - estimate * sensitivity) ** 2) / sensitivity.sum()


def _estimate_noise_fraction(windows: _WindowSums, variance: Floats, has_neighbours: Mask, overall_rr: float) -> Floats:
    """The fraction of each estimate's distance from `overall_rr` that is attributable to sampling variance.

    Marshall's estimator does not shrink the window's mean, so without this term a map of equal risks would have groups
    of areas with high exceedance probabilities.
    """
    precision = (windows.expected / windows.compute_unit_variance(overall_rr))[has_neighbours]
    signal_variance, standard_error = _estimate_variance_component(
        (windows.mean[has_neighbours] - overall_rr) ** 2 * precision - 1, precision, windows.area_counts[has_neighbours]
    )
    return variance / (variance + max(signal_variance - standard_error, 0))
