"""Weighted least squares, and tests for spatial dependence in its residuals."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse, special

from ...arrays import Floats
from ...clusters.moran import MoranIndex, compute_moran_index
from ...neighbours.graph import Graph
from .regression_data import RegressionData
from .results import GlobalRegressionResult, build_estimates


@dataclass(frozen=True)
class LagrangeMultiplierResult:
    statistic: float
    """Chi-squared under the null. NaN if the lag and error alternatives are indistinguishable."""
    degrees_of_freedom: int = 1

    @property
    def p_value(self) -> float:
        return float(special.chdtrc(self.degrees_of_freedom, self.statistic))


@dataclass(frozen=True, kw_only=True)
class DiagnosticsResult:
    r_squared: float
    moran: MoranIndex
    error: LagrangeMultiplierResult
    lag: LagrangeMultiplierResult
    robust_error: LagrangeMultiplierResult
    robust_lag: LagrangeMultiplierResult
    joint: LagrangeMultiplierResult


def fit_least_squares(data: RegressionData) -> GlobalRegressionResult:
    design, outcome, transform = data.columns[:, :-1], data.columns[:, -1], data.to_original_units
    basis, triangle = np.linalg.qr(design)
    coefficients = np.linalg.solve(triangle, basis.T @ outcome)
    residuals, degrees_of_freedom = outcome - design @ coefficients, outcome.size - coefficients.size
    sum_of_squares = float(residuals @ residuals)
    variances = ((transform @ np.linalg.inv(triangle)) ** 2).sum(axis=1) * sum_of_squares / degrees_of_freedom
    return GlobalRegressionResult(
        coefficients=build_estimates(data.terms, transform @ coefficients, variances, degrees_of_freedom),
        fitted=data.scale * coefficients @ data.design.matrix,
        innovations=residuals,
        log_likelihood=data.compute_log_likelihood(sum_of_squares),
    )


def compute_diagnostics(data: RegressionData) -> DiagnosticsResult:
    """Return R squared, Moran's I, and the Lagrange multiplier tests of Anselin, Bera, Florax & Yoon (1996)."""
    basis, outcome, root_weights = np.linalg.qr(data.columns[:, :-1])[0], data.columns[:, -1], data.root_weights
    fitted = basis @ (basis.T @ outcome)
    residuals = outcome - fitted
    variance = residuals @ residuals / outcome.size
    weights = sparse.diags(root_weights) @ data.graph.weights @ sparse.diags(1 / root_weights)
    trace = weights.multiply(weights + weights.T).sum()
    lagged = weights @ fitted
    extra_information = ((lagged - basis @ (basis.T @ lagged)) ** 2).sum() / variance
    lag_information = extra_information + trace
    if not extra_information > 1e-9 * trace:
        extra_information = math.nan
    error_score, lag_score = (residuals @ (weights @ values) / variance for values in (residuals, outcome))
    robust_lag = (lag_score - error_score) ** 2 / extra_information
    adjusted_error_score = error_score - trace * lag_score / lag_information
    total_sum_of_squares = ((outcome - root_weights * (root_weights @ outcome) / outcome.size) ** 2).sum()
    return DiagnosticsResult(
        r_squared=float(1 - residuals @ residuals / total_sum_of_squares),
        moran=_compute_residual_moran(residuals, basis, data.graph),
        error=LagrangeMultiplierResult(error_score**2 / trace),
        lag=LagrangeMultiplierResult(lag_score**2 / lag_information),
        robust_error=LagrangeMultiplierResult(adjusted_error_score**2 * lag_information / (trace * extra_information)),
        robust_lag=LagrangeMultiplierResult(robust_lag),
        joint=LagrangeMultiplierResult(robust_lag + error_score**2 / trace, 2),
    )


def _compute_residual_moran(residuals: Floats, basis: Floats, graph: Graph) -> MoranIndex:
    """Use the moments for residuals (Cliff & Ord 1981), which are correlated even if the errors are independent."""
    weights = (graph.weights + graph.weights.T) / 2
    lagged = weights @ basis
    projected, degrees_of_freedom = basis.T @ lagged, residuals.size - basis.shape[1]
    scale = np.count_nonzero(graph.neighbour_counts) / weights.sum()
    expected = -scale * np.trace(projected) / degrees_of_freedom
    square_trace = (weights.data**2).sum() - 2 * (lagged**2).sum() + (projected**2).sum()
    second_moment = (
        scale**2 * (2 * square_trace + np.trace(projected) ** 2) / (degrees_of_freedom * (degrees_of_freedom + 2))
    )
    return MoranIndex(
        i=compute_moran_index(residuals, graph).i, expected=float(expected), variance=float(second_moment - expected**2)
    )


def has_residual_autocorrelation(innovations: Floats | None, graph: Graph) -> bool:
    """An approximate test: the moments of Moran's I ignore the fitted parameters."""
    if innovations is None:
        return False
    return bool(compute_moran_index(innovations - innovations.mean(), graph).z > special.ndtri(0.975))
