"""The error of an empirical Bayes estimate, including the uncertainty of the fitted prior.

The squared error is averaged over the posterior of the hyperparameters: the coefficient of variation (CV) on a
grid, under an Exponential(1) hyperprior, and the mean by Laplace's method (Tierney & Kadane 1986). For proportions,
the SD of the log odds replaces the CV, under a Gamma(1.5, 1) hyperprior.
"""

import math
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from ..feedback import Feedback
from ..glm.likelihood import GlmLikelihood, GlmResult

_GAUSS_HERMITE_RULE = ((-math.sqrt(3), 1 / 6), (0.0, 2 / 3), (math.sqrt(3), 1 / 6))
_MIN_RELATIVE_WEIGHT = 1e-3
_GRID_HALF_WIDTH = 5
# At a fixed mean, a gamma's upper limit is highest near this shape. A larger sd would shrink the interval towards 0.
_MIN_SHAPE = 0.05
# With an exponential hyperprior, coverage for proportions is only 90 to 92% where overdispersion is barely detectable.
_PRIOR_SHAPE_FOR_PROPORTIONS = 1.5


@dataclass(frozen=True, kw_only=True)
class _GridPoint:
    coefficients: Floats
    covariance: Floats
    shape: float
    log_weight: float


def compute_calibrated_sd(model: GlmLikelihood, best_fit: GlmResult, rr: Floats, feedback: Feedback) -> Floats:
    """The square root of the posterior mean of (risk - `rr`)^2."""
    points, weights = _build_grid(model, best_fit, feedback)
    squared_error = np.zeros_like(rr)
    for index, (point, weight) in enumerate(zip(points, weights)):
        feedback.set_progress(0.5 + 0.5 * index / len(points))
        squared_error += weight * _compute_mean_squared_error(model, point, rr)
    plug_in_variance = model.compute_posterior_moments(
        model.compute_linear_predictor(best_fit.coefficients), best_fit.shape
    )[1]
    return np.sqrt(np.minimum(squared_error, np.maximum(compute_max_variance(rr, model.max_risk), plug_in_variance)))


def compute_max_variance(rr: Floats, max_rr: Floats | None) -> Floats:
    """The variance of the gamma with shape _MIN_SHAPE, or of the beta on (0, `max_rr`) with that smaller parameter."""
    if max_rr is None:
        return rr * rr / _MIN_SHAPE
    margin = max_rr - rr
    return rr * margin / (1 + _MIN_SHAPE * max_rr / np.minimum(rr, margin))


def _build_grid(model: GlmLikelihood, best_fit: GlmResult, feedback: Feedback) -> tuple[list[_GridPoint], Floats]:
    """Return points and weights on a grid around the CV of `best_fit`, extended until both ends are negligible."""
    variance = 1 / best_fit.shape
    sensitivity = model.compute_variance_inflation(best_fit)
    damped = sensitivity / (1 + variance * sensitivity)
    half_width = _GRID_HALF_WIDTH * math.sqrt(2 / (damped @ damped))
    low, high = math.sqrt(max(variance - half_width, 0)), min(math.sqrt(variance + half_width), math.sqrt(variance) + 4)
    # On a large map the posterior is close to normal, so few points are sufficient.
    point_count = 6 if model.observed.size > 20_000 else 8 if model.observed.size > 1000 else 32
    spacing = (high - low) / point_count
    first_index = int(low / spacing)
    grid: dict[int, _GridPoint] = {}
    pending_indices = list(range(first_index, first_index + point_count))
    start = best_fit.coefficients
    while pending_indices:
        for index in pending_indices:
            feedback.set_progress(0.5 * min(len(grid) / point_count, 1))
            grid[index] = _fit_grid_point(model, start, cv=(index + 0.5) * spacing)
            start = grid[index].coefficients
        min_log_weight = max(point.log_weight for point in grid.values()) + math.log(_MIN_RELATIVE_WEIGHT)
        ends = ((min(grid), min(grid) - 1), (max(grid), max(grid) + 1))
        pending_indices = [
            next_index for end, next_index in ends if grid[end].log_weight > min_log_weight and next_index >= 0
        ]
    points = [point for point in grid.values() if point.log_weight > min_log_weight]
    weights = np.exp([point.log_weight - min_log_weight for point in points])
    return points, weights / weights.sum()


def _fit_grid_point(model: GlmLikelihood, start: Floats, cv: float) -> _GridPoint:
    fit = model.fit_coefficients(start, cv**-2, tolerance=0.02)
    gradient, information = model.compute_score_and_information(fit)
    covariance = np.linalg.inv(information)
    # The last, small Newton step is taken on the quadratic, which saves a pass over the areas.
    step = covariance @ gradient
    log_marginal = fit.log_likelihood + gradient @ step / 2 - np.linalg.slogdet(information)[1] / 2
    log_prior = -cv if model.max_risk is None else (_PRIOR_SHAPE_FOR_PROPORTIONS - 1) * math.log(cv) - cv
    return _GridPoint(
        coefficients=fit.coefficients + step,
        covariance=covariance,
        shape=fit.shape,
        log_weight=log_marginal + log_prior,
    )


def _compute_mean_squared_error(model: GlmLikelihood, point: _GridPoint, rr: Floats) -> Floats:
    matrix = model.design.matrix if model.design.names else np.ones((1, 1))
    predictor_sd = np.sqrt(((point.covariance @ matrix) * matrix).sum(axis=0))
    predictor = point.coefficients @ matrix
    total = np.zeros_like(rr)
    for node, weight in _GAUSS_HERMITE_RULE:
        mean, variance = model.compute_posterior_moments(predictor + node * predictor_sd, point.shape)
        total += weight * (variance + (mean - rr) ** 2)
    return total
