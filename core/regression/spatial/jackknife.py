"""The spatial error model with block jackknife intervals, which are robust to a misspecified covariance.

If the errors are a long-range pattern plus local noise, the model-based intervals are too narrow. Deleting one region
at a time estimates the variance without that model (after Bester, Conley & Hansen 2011).
"""

from dataclasses import replace
from typing import cast

import numpy as np

from ...arrays import Floats, Integers
from ...feedback import NULL_FEEDBACK, Feedback
from ...geometry.coordinates import Coordinates
from ...messages import Message
from ...stats.inference import SIGNIFICANCE_LEVEL
from .models import fit_error_model
from .regression_data import RegressionData
from .results import GlobalRegressionResult, ParameterEstimate, build_estimates

_BISECTION_DEPTH = 3


def fit_jackknife_error_model(
    data: RegressionData, coordinates: Coordinates, feedback: Feedback = NULL_FEEDBACK
) -> GlobalRegressionResult:
    """Each coefficient's variance is the larger of the model-based and the jackknife variance."""
    fit = fit_error_model(data, feedback)
    rho, innovations = cast(ParameterEstimate, fit.dependence).value, cast(Floats, fit.innovations)
    design = data.design.matrix.T
    area_count, term_count = design.shape
    basis, triangle = np.linalg.qr(data.root_weights[:, None] * (design - rho * (data.graph.weights @ design)))
    regions = _split_regions(coordinates.select_rows(data.is_included).points, np.arange(area_count), _BISECTION_DEPTH)
    # Deleting a region can make a category's coefficient unidentifiable. The pseudoinverse then leaves it unchanged.
    basis_shifts = [
        np.linalg.pinv(np.eye(term_count) - basis[rows].T @ basis[rows], 1e-9, hermitian=True)
        @ (innovations[rows] @ basis[rows])
        for rows in regions
    ]
    shifts = data.to_original_units @ np.linalg.solve(triangle, np.transpose(basis_shifts))
    jackknife_variances = (shifts**2).sum(axis=1) * (len(regions) - 1) / len(regions)
    values, standard_errors = np.array([(term.value, term.standard_error) for term in fit.coefficients.values()]).T
    variances = np.maximum(standard_errors**2 * area_count / (area_count - term_count), jackknife_variances)
    coefficients = build_estimates(data.terms, values, variances, max(len(regions) - 1, 1))
    warnings = [
        Message(
            "The error model's standard interval would show a link with '{term}', but the cautious one does not. The "
            "link may depend on one part of the map, or on a few unusual areas.",
            term=term,
        )
        for term in data.covariates
        if fit.coefficients[term].p_value <= SIGNIFICANCE_LEVEL < coefficients[term].p_value
    ]
    return replace(fit, coefficients=coefficients, warnings=(*fit.warnings, *warnings))


def _split_regions(points: Floats, rows: Integers, depth: int) -> list[Integers]:
    """Bisect `rows` recursively, at the median of the coordinate with the largest variance."""
    if not depth:
        return [rows]
    values = points[rows, np.argmax(points[rows].std(axis=0).round(6))]
    median = np.median(values)
    is_lower = values < median if median > values.min() else values <= median
    halves = (half for half in (rows[is_lower], rows[~is_lower]) if half.size)
    return [region for half in halves for region in _split_regions(points, half, depth - 1)]
