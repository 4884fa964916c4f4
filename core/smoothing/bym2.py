"""Full Bayesian smoothing with the BYM2 model."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ..arrays import expand_to_all_rows
from ..feedback import NULL_FEEDBACK, Feedback
from ..glm.model_setup import build_complete_case_design, build_likelihood
from ..latent.area_model import build_observation_model, check_case_count, fit_area_model
from ..latent.marginals import compute_marginals
from ..messages import Message
from ..neighbours.graph import Graph
from ..stats.counts import select_usable_counts
from .quantiles import NORMAL_SCORES
from .result import Bym2Result

_MAX_EXTRAPOLATION = 1
"""How far a prediction's covariates may lie outside the fitted range, in standard deviations."""


def fit_bym2(
    observed: ArrayLike,
    expected: ArrayLike,
    graph: Graph,
    covariates: Mapping[str, ArrayLike] | None = None,
    *,
    trials: ArrayLike | None = None,
    confidence_level: float = 0.95,
    feedback: Feedback = NULL_FEEDBACK,
) -> Bym2Result:
    """Fit the BYM2 model. An area with a missing count gets a prediction.

    An area with no expected cases or a missing covariate stays in `graph`, but its results are NaN.
    """
    counts, fitted_design = build_complete_case_design(
        select_usable_counts(observed, expected, trials), covariates or {}
    )
    warnings = check_case_count(counts.minority_outcome_count)
    # Raises DataError if a covariate causes complete separation.
    build_likelihood(counts, fitted_design).fit_baseline()
    matrix = fitted_design.build_rows(covariates or {}, counts.is_usable.size)
    min_values, max_values = (
        fitted_design.matrix.min(axis=1) - _MAX_EXTRAPOLATION,
        fitted_design.matrix.max(axis=1) + _MAX_EXTRAPOLATION,
    )
    is_in_range = ((matrix >= min_values) & (matrix <= max_values)).all(axis=1)
    is_predicted = np.isnan(np.asarray(observed, float)) & (np.asarray(expected, float) > 0) & is_in_range
    observation_model, matrix = build_observation_model(counts), np.where(is_in_range[:, None], matrix, 0)
    fit = fit_area_model(observation_model, matrix, (), graph, feedback.create_subtask(0, 0.85))

    posterior, z = fit.posterior, special.ndtri((1 + confidence_level) / 2)
    risk = compute_marginals(posterior, np.append([-z, 0, z], NORMAL_SCORES), feedback.create_subtask(0.85, 1))
    # Under the binomial model, the relative risk is the proportion divided by the expected proportion.
    rr_scale = np.where(
        counts.is_usable | is_predicted, 1 / observation_model.compute_risk(np.zeros(len(matrix))), np.nan
    )
    low, median, high, *quantiles = risk.quantiles * rr_scale
    cavity_moments = posterior.compute_moments(lambda point: (point.cavity_mean, point.cavity_variance))
    posterior_moments = posterior.compute_moments(lambda point: (point.tilted.mean, point.tilted.variance))
    covariate_risk = observation_model.compute_risk(matrix @ posterior.estimate_contrasts(np.eye(matrix.shape[1]))[0])
    exclusions = (
        Message(exclusion.template, exclusion.rows[~is_predicted[exclusion.rows]], **exclusion.values)
        for exclusion in counts.exclusions
    )
    return Bym2Result(
        smr=expand_to_all_rows(counts.observed / counts.expected, counts.is_usable),
        rr=risk.mean * rr_scale,
        sd=risk.sd * rr_scale,
        median=median,
        low=low,
        high=high,
        shrinkage=np.where(np.isnan(rr_scale), np.nan, np.minimum(posterior_moments[1] / cavity_moments[1], 1)),
        prior_mean=observation_model.compute_risk(cavity_moments[0] + cavity_moments[1] / 2) * rr_scale,
        max_rr=None if trials is None else rr_scale,
        exclusions=tuple(exclusion for exclusion in exclusions if len(exclusion.rows)),
        quantiles=np.array(quantiles),
        is_predicted=is_predicted,
        covariate_adjusted_rr=np.where(np.isnan(rr_scale), np.nan, risk.mean / covariate_risk),
        effects=posterior.estimate_effects(fitted_design),
        area_sd=fit.sd,
        spatial_fraction=fit.spatial_fraction,
        warnings=warnings,
    )
