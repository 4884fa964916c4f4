"""Family-wise p-values for local coefficients, by a bootstrap with spatially correlated errors.

A local coefficient is linear in the outcome, and exact for a constant slope. So its error, under both "no association"
and "a constant association", is the same regression applied to simulated errors. Each coefficient is divided by its
standard deviation, and compared with the largest such ratio on each simulated map (Westfall & Young 1993).
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from ...arrays import Floats, Integers
from ...feedback import NULL_FEEDBACK, Feedback
from ...geometry.coordinates import Coordinates
from ...stats.inference import SIGNIFICANCE_LEVEL, compute_monte_carlo_p_value, validate_simulation_count
from .error_covariance import simulate_errors
from .gwr import GwrResult, compute_kernel_weights
from .regression_data import RegressionData

_VARIANCE_NEIGHBOUR_COUNT = 30
_BLOCK_SIZE = 64
# The fitted slopes are smoother than the true ones, so the bias that they imply is too small.
_BIAS_FACTOR = 2
_MAX_SIMULATED_VALUES = 2e7


@dataclass(frozen=True, kw_only=True)
class GwrSignificanceResult:
    p_values: Floats
    """By area and term, against a local coefficient of 0. Adjusted for all areas."""
    variation_p_values: Floats
    """By term, against one coefficient for the whole map."""


def compute_gwr_significance(
    data: RegressionData,
    coordinates: Coordinates,
    fit: GwrResult,
    simulation_count: int,
    rng: np.random.Generator,
    feedback: Feedback = NULL_FEEDBACK,
) -> GwrSignificanceResult:
    coordinates, design = coordinates.select_rows(data.is_included), data.columns[:, :-1]
    validate_simulation_count(
        simulation_count, _MAX_SIMULATED_VALUES / max(len(coordinates), _BLOCK_SIZE * len(data.terms))
    )
    errors = _simulate_null_errors(data, coordinates, fit, simulation_count, rng, feedback.create_subtask(0, 0.6))
    global_slopes = data.to_original_units @ np.linalg.lstsq(design, data.columns[:, -1], rcond=None)[0]
    global_errors = data.to_original_units @ np.linalg.lstsq(design, errors, rcond=None)[0]
    # The last axis: the coefficient itself, then its difference from the global one.
    null_sds = np.empty((*fit.estimates.shape, 2))
    maxima = np.zeros((len(data.terms), 2, simulation_count))
    for rows, scaled_slopes in _fit_in_blocks(
        data, coordinates, fit.bandwidth, errors, feedback.create_subtask(0.6, 0.95)
    ):
        slopes = data.to_original_units @ scaled_slopes
        for index, magnitudes in enumerate((np.abs(slopes), np.abs(slopes - global_errors))):
            null_sds[rows, :, index] = np.sqrt(np.square(magnitudes).mean(axis=2)).clip(1e-300)
            maxima[:, index] = np.maximum(maxima[:, index], (magnitudes / null_sds[rows, :, index, None]).max(axis=0))

    variations = np.abs(fit.estimates - global_slopes)
    variation_scores = (variations / null_sds[..., 1]).max(axis=0)
    is_varying = np.array(list(map(compute_monte_carlo_p_value, variation_scores, maxima[:, 1]))) <= SIGNIFICANCE_LEVEL
    bias = _estimate_bias(data, coordinates, fit, is_varying * variation_scores, feedback.create_subtask(0.95, 1))
    ratios = (np.abs(fit.estimates) - bias) / null_sds[..., 0]
    variation_ratios = ((variations - bias) / null_sds[..., 1]).max(axis=0)
    return GwrSignificanceResult(
        p_values=np.array([list(map(compute_monte_carlo_p_value, row, maxima[:, 0])) for row in ratios]),
        variation_p_values=np.array(list(map(compute_monte_carlo_p_value, variation_ratios, maxima[:, 1]))),
    )


def _estimate_bias(
    data: RegressionData, coordinates: Coordinates, fit: GwrResult, variation_scores: Floats, feedback: Feedback
) -> Floats:
    """Return, by area and term, the bias from variation in other covariates' slopes within the kernel.

    `variation_scores` ranks the terms by their evidence of variation, and is 0 where there is none. A term is
    corrected only for those that rank above it.
    """
    bias = np.zeros_like(fit.estimates)
    if not variation_scores[1:].any():
        return bias
    slopes = np.linalg.solve(data.to_original_units, fit.estimates.T).T
    contributions = (data.columns[:, :-1] * (slopes - slopes.mean(axis=0)))[:, 1:]
    ranks_above = variation_scores[1:] > variation_scores[:, None]
    for rows, shifts in _fit_in_blocks(data, coordinates, fit.bandwidth, contributions, feedback):
        bias[rows] = _BIAS_FACTOR * (np.abs(data.to_original_units @ shifts) * ranks_above).sum(axis=2)
    return bias


def _simulate_null_errors(
    data: RegressionData,
    coordinates: Coordinates,
    fit: GwrResult,
    simulation_count: int,
    rng: np.random.Generator,
    feedback: Feedback,
) -> Floats:
    design, area_count = data.columns[:, :-1], len(coordinates)
    neighbours = KDTree(coordinates.points).query(coordinates.points, min(_VARIANCE_NEIGHBOUR_COUNT, area_count))[1]
    # Resampled residuals keep the data's outliers, which a normal distribution would not have.
    residuals = fit.residuals / np.sqrt(np.square(fit.residuals).mean())
    noise = rng.choice(np.append(residuals, -residuals), (area_count, simulation_count))
    errors = simulate_errors(data, coordinates.points, noise, rng, feedback.create_subtask(0, 0.8))
    # Where the residuals are larger than the stationary model implies, the errors are scaled up to match.
    subset, expected_squares = errors[:, :100], np.empty(area_count)
    for rows, slopes in _fit_in_blocks(data, coordinates, fit.bandwidth, subset, feedback.create_subtask(0.8, 1)):
        expected_squares[rows] = np.square(subset[rows] - np.einsum("at,ats->as", design[rows], slopes)).mean(axis=1)
    variance_ratios = np.square(fit.residuals)[neighbours].sum(axis=1) / expected_squares[neighbours].sum(axis=1)
    return errors * np.sqrt(np.maximum(variance_ratios, 1))[:, None]


def _fit_in_blocks(
    data: RegressionData, coordinates: Coordinates, bandwidth: int, outcomes: Floats, feedback: Feedback
) -> Iterator[tuple[Integers, Floats]]:
    """Yield the indices of a block of areas, and their local coefficients by area, term and column of `outcomes`."""
    design = data.columns[:, :-1]
    # In tree order a block is compact, so its kernels cover few areas.
    order = KDTree(coordinates.points).indices
    for start in range(0, order.size, _BLOCK_SIZE):
        feedback.set_progress(start / order.size)
        rows = order[start : start + _BLOCK_SIZE]
        kernel = compute_kernel_weights(coordinates, rows, bandwidth)
        support = kernel.any(axis=0)
        weighted = kernel[:, None, support] * design[support].T
        operators = np.linalg.inv(weighted @ design[support]) @ weighted
        yield rows, (operators.reshape(-1, support.sum()) @ outcomes[support]).reshape(rows.size, design.shape[1], -1)
