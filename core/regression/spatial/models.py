"""Spatial lag and error models, fitted by maximum likelihood, with standard errors as in R's spatialreg."""

import itertools
import math
from dataclasses import replace

import numpy as np

from ...arrays import Floats, expand_to_all_rows, raise_for_rows
from ...feedback import NULL_FEEDBACK, Feedback
from ...messages import DataError, Message, ParameterLabel
from .dependence import (
    AutoregressiveErrors,
    ConditionalErrors,
    LaggedOutcome,
    MovingAverageErrors,
    SpatialDependence,
    compute_residual_weights,
)
from .impacts import compute_impacts, compute_multipliers, format_lag_name
from .regression_data import RegressionData
from .results import GlobalRegressionResult, ParameterEstimate, build_estimates
from .spatial_filter import SpatialFilter

ISLAND_TERM, WEIGHT_SUM_TERM = "Has no neighbours", "Total weight of neighbours"
_MAX_RELIABLE_RHO_FRACTION = 0.99


def fit_lag_model(
    data: RegressionData, feedback: Feedback = NULL_FEEDBACK, *, durbin: bool = False
) -> GlobalRegressionResult:
    """`durbin` adds the spatial lag of each covariate."""
    return _fit_model(LaggedOutcome, _add_lag_terms(data, durbin), feedback, tuple(data.covariates), durbin)


def fit_error_model(
    data: RegressionData, feedback: Feedback = NULL_FEEDBACK, *, durbin: bool = False
) -> GlobalRegressionResult:
    """`durbin` adds the spatial lag of each covariate."""
    if not durbin:
        return _fit_model(AutoregressiveErrors, data, feedback)
    return _fit_model(AutoregressiveErrors, _add_lag_terms(data, durbin), feedback, tuple(data.covariates), durbin)


def fit_car_model(data: RegressionData, feedback: Feedback = NULL_FEEDBACK) -> GlobalRegressionResult:
    weights = data.graph.weights
    asymmetry = expand_to_all_rows(abs(weights - weights.T) @ np.ones(len(data.graph)), data.is_included)
    raise_for_rows(
        asymmetry > 1e-9 * weights.max(),
        "CAR errors need symmetric weights, but those of {areas} are not the same in both directions. Set {parameter} "
        "to queen, rook or a distance band, or choose the error model.",
        parameter=ParameterLabel("NEIGHBOURS"),
    )
    return _fit_model(ConditionalErrors, data, feedback)


def fit_moving_average_model(data: RegressionData, feedback: Feedback = NULL_FEEDBACK) -> GlobalRegressionResult:
    return _fit_model(MovingAverageErrors, data, feedback)


def _add_lag_terms(data: RegressionData, durbin: bool) -> RegressionData:
    """Also add the lag of the intercept, without which an island would count as having neighbours with value 0."""
    weights, is_island = data.graph.weights, data.graph.is_island
    terms = {format_lag_name(name): weights @ values for name, values in data.covariates.items() if durbin}
    row_sums = weights @ np.ones(is_island.size)
    if durbin and np.ptp(row_sums[~is_island]) > 1e-9:
        terms[WEIGHT_SUM_TERM] = row_sums
    elif is_island.any():
        terms[ISLAND_TERM] = is_island.astype(float)
    return replace(data, covariates={**data.covariates, **terms}) if terms else data


def _fit_model(
    model_type: type[SpatialDependence],
    data: RegressionData,
    feedback: Feedback,
    impact_names: tuple[str, ...] = (),
    durbin: bool = False,
) -> GlobalRegressionResult:
    """`impact_names` lists the covariates for which to compute impacts."""
    weights, area_count, step_counter = data.graph.weights, data.outcome.size, itertools.count()
    spatial_filter = SpatialFilter(weights, lambda: feedback.set_progress(1 - 8 / (8 + next(step_counter))))
    model = model_type(data, spatial_filter)
    rho, limit = model.estimate_rho()
    products, inverse = model.compute_cross_products(rho)[0], spatial_filter.factorise(rho)
    residual_weights = compute_residual_weights(products)
    coefficients = -residual_weights[:-1]
    variance = float(residual_weights @ products @ residual_weights) / area_count
    log_determinant = float(inverse.log_determinant)
    trace, square_trace = spatial_filter.compute_traces(rho, limit, log_determinant)

    information = np.zeros_like(products)
    information[:-1, :-1] = products[:-1, :-1] / variance
    if isinstance(model, AutoregressiveErrors):
        asymmetry = spatial_filter.compute_asymmetry(inverse, data.root_weights)
        information[-1, -1] = 2 * square_trace + asymmetry - 2 * trace**2 / area_count
    else:
        step = 1e-4 * abs(limit - rho)
        curvature = (model.compute_score(rho + step) - model.compute_score(rho - step)) / step / 2
        information[-1, -1] = model.determinant_power * square_trace - curvature
    fitted = data.scale * coefficients @ data.design.matrix
    if model_type is LaggedOutcome:
        expected_lag = data.root_weights * (weights @ inverse(fitted / data.scale))
        information[-1, :-1] = information[:-1, -1] = expected_lag @ data.columns[:, :-1] / variance
        information[-1, -1] += expected_lag @ expected_lag / variance
        fitted = fitted + rho * (weights @ data.outcome)

    covariance = _invert_information(information, data)
    values, filtered, impacts = data.to_original_units @ coefficients, model.filter_columns(rho), None
    if impact_names:
        lag_inverse = inverse if model_type is LaggedOutcome else None
        multipliers = compute_multipliers(weights, rho, lag_inverse, trace, square_trace)
        impacts = {
            name: compute_impacts(name, durbin, data.terms, values, covariance, multipliers) for name in impact_names
        }
    limit_warning = Message(
        "The dependence between neighbours is near the limit of what this model allows, so its intervals are "
        "approximate. A trend across the map, or a missing covariate, can cause this."
    )
    return GlobalRegressionResult(
        coefficients=build_estimates(data.terms, values, np.diag(covariance), math.inf),
        fitted=fitted,
        innovations=None if filtered is None else filtered @ residual_weights,
        log_likelihood=data.compute_log_likelihood(area_count * variance) + model.determinant_power * log_determinant,
        dependence=ParameterEstimate(rho * math.copysign(1, model.determinant_power), math.sqrt(covariance[-1, -1])),
        impacts=impacts,
        warnings=(limit_warning,) if rho / limit > _MAX_RELIABLE_RHO_FRACTION else (),
    )


def _invert_information(information: Floats, data: RegressionData) -> Floats:
    """Return the covariance of the coefficients, in their original units, and rho."""
    diagonal = np.diag(information)
    is_valid = np.isfinite(information).all() and (diagonal > 0).all()
    if not is_valid or np.linalg.eigvalsh(information / np.sqrt(np.outer(diagonal, diagonal)))[0] < 1e-14:
        raise DataError(
            "The fit did not converge: the data cannot separate the effects of this model's terms. Remove a "
            "covariate, or change {parameter}.",
            parameter=ParameterLabel("MODEL"),
        )
    transform = np.eye(len(information))
    transform[:-1, :-1] = data.to_original_units
    return transform @ np.linalg.inv(information) @ transform.T
