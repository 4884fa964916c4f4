"""Direct, indirect and total impacts (LeSage & Pace 2009), with standard errors by the delta method."""

import math

import numpy as np
from scipy import sparse

from ...arrays import Floats
from .results import CovariateImpacts, ParameterEstimate
from .spatial_filter import FilterInverse


def format_lag_name(covariate: str) -> str:
    return f"{covariate} in neighbours"


def compute_multipliers(
    weights: sparse.csr_matrix, rho: float, inverse: FilterInverse | None, trace: float, square_trace: float
) -> Floats:
    """Return the factors that convert coefficients to impacts. `inverse` is None if the outcome is not lagged.

    The axes are: direct or total impact; the factor or its derivative in `rho`; the covariate or its spatial lag.
    """
    area_count = weights.shape[0]
    inputs = np.column_stack([np.ones(area_count), weights @ np.ones(area_count)])
    if inverse is None:
        return np.array([[[1, 0], [0, 0]], [inputs.mean(axis=0), [0, 0]]])
    direct = np.array([[area_count + rho * trace, trace], [trace + rho * square_trace, square_trace]]) / area_count
    responses = inverse(inputs)
    return np.array([direct, [responses.mean(axis=0), inverse(weights @ responses).mean(axis=0)]])


def compute_impacts(
    covariate: str, durbin: bool, terms: tuple[str, ...], values: Floats, covariance: Floats, multipliers: Floats
) -> CovariateImpacts:
    """`values` holds the coefficient of each of `terms`. `covariance` has an extra last row and column for rho."""
    indices = [terms.index(covariate)]
    if durbin:
        indices.append(terms.index(format_lag_name(covariate)))

    def estimate_impact(impact_multipliers: Floats) -> ParameterEstimate:
        factors, derivatives = impact_multipliers[:, : len(indices)]
        gradient = np.zeros(len(covariance))
        gradient[indices], gradient[-1] = factors, derivatives @ values[indices]
        variance = max(float(gradient @ covariance @ gradient), 0)
        return ParameterEstimate(float(factors @ values[indices]), math.sqrt(variance))

    direct, total = multipliers
    return CovariateImpacts(
        direct=estimate_impact(direct), indirect=estimate_impact(total - direct), total=estimate_impact(total)
    )
