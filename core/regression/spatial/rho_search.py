"""Maximises the profile likelihood of rho with few factorisations of I - rho W.

Both searches use the position -log(1 - rho / limit), in which the likelihood is smooth up to the limit of rho.
"""

import itertools
import math
from collections.abc import Callable

import numpy as np
from scipy import optimize

from ...messages import DataError, ParameterLabel
from .spatial_filter import SpatialFilter

type ScoreFunction = Callable[[float], float]

_MAX_POSITION = 12.0
_TOLERANCE, _INTERPOLATION_TOLERANCE = 1e-6, 1e-4


def _build_limit_error(limit: float) -> DataError:
    return DataError(
        "The fit did not converge: the dependence between neighbours reached this model's limit, {limit:.3g}. "
        "Change {model_parameter} or {neighbours_parameter}, or add a covariate for any trend across the map.",
        limit=limit,
        model_parameter=ParameterLabel("MODEL"),
        neighbours_parameter=ParameterLabel("NEIGHBOURS"),
    )


def _convert_to_rho(position: float, limit: float) -> float:
    return -limit * math.expm1(-position)


def find_maximum(score: ScoreFunction, spatial_filter: SpatialFilter, limit: float) -> float:
    """Solve score(rho) = tr(G). The trace is expensive, so tr(G) / rho is interpolated from its last three values."""
    positions, trace_ratios = [0.0], [float(spatial_filter.weights.multiply(spatial_filter.weights.T).sum())]

    def approximate_derivative(position: float) -> float:
        knots, rho = positions[-3:], _convert_to_rho(position, limit)
        lagrange_weights = [
            math.prod((position - other) / (knot - other) for other in knots if other != knot) for knot in knots
        ]
        return limit * (score(rho) - rho * np.dot(lagrange_weights, trace_ratios[-3:]))

    low, high = 0.0, _MAX_POSITION
    for iteration in range(60):
        end = min(high, low + 3)
        is_bracketed = iteration < 12 and approximate_derivative(low) >= 0 > approximate_derivative(end)
        position = optimize.brentq(approximate_derivative, low, end, xtol=1e-12) if is_bracketed else (low + end) / 2
        rho = _convert_to_rho(position, limit)
        if position > _MAX_POSITION - 0.5:
            break
        # Near a knot, the interpolation error is much smaller than the distance to that knot.
        tolerance = _INTERPOLATION_TOLERANCE if is_bracketed and iteration > 1 else _TOLERANCE
        if min(abs(position - knot) for knot in positions) < tolerance:
            return rho
        trace = spatial_filter.compute_trace(rho)
        positions.append(position)
        trace_ratios.append(trace / rho)
        low, high = (position, high) if limit * (score(rho) - trace) > 0 else (low, position)
    raise _build_limit_error(limit)


def find_first_maximum(score: ScoreFunction, limit: float) -> float:
    """Return the root of `score` nearest 0. A moving average's likelihood can be unbounded at `limit`."""
    rhos = (_convert_to_rho(position, limit) for position in (0, 0.25, 0.5, 0.8, 1.2, 1.7, 2.3, 3, 4, 5, 7))
    for start, end in itertools.pairwise(rhos):
        if limit * score(end) < 0:
            return optimize.brentq(score, start, end, xtol=1e-9 * abs(limit))
    raise _build_limit_error(limit)
