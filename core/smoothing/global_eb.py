"""Global empirical Bayes smoothing with the Poisson-gamma model (Clayton & Kaldor 1987) or the beta-binomial."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats
from ..feedback import NULL_FEEDBACK, Feedback
from ..glm.model_setup import build_complete_case_design, build_likelihood
from ..stats.counts import select_usable_counts
from .calibration import compute_calibrated_sd
from .posterior import compute_posterior_limits
from .result import SmoothingResult, build_result_fields


@dataclass(frozen=True, kw_only=True)
class GlobalEbResult(SmoothingResult):
    prior_shape: float
    """The prior's weight, in cases. Infinite if there is no overdispersion."""
    coefficients: Floats
    """The intercept, then the log relative risk (binomial: log odds ratio) for one unit of each covariate."""


def fit_global_eb(
    observed: ArrayLike,
    expected: ArrayLike,
    covariates: Mapping[str, ArrayLike] | None = None,
    *,
    trials: ArrayLike | None = None,
    calibrated: bool = True,
    confidence_level: float = 0.95,
    feedback: Feedback = NULL_FEEDBACK,
) -> GlobalEbResult:
    """The posterior mean (a + O) / (a / mu + E), for risks that are gamma with shape a and mean mu = exp(x'b).

    a and b maximise the negative binomial likelihood. If `calibrated`, the intervals include their uncertainty;
    otherwise they treat a and b as known.

    With `trials`, the population at risk n, proportions are beta with mean p and concentration s, fitted in the same
    way, and the posterior mean is (s p + O) / (s + n) divided by E / n.
    """
    counts, design = build_complete_case_design(select_usable_counts(observed, expected, trials), covariates or {})
    model = build_likelihood(counts, design)
    fit = model.fit_overdispersed(model.fit_baseline())

    prior_mean, shrinkage = model.compute_risk(fit.coefficients), model.compute_shrinkage(fit)
    rr, variance = model.compute_posterior_moments(model.compute_linear_predictor(fit.coefficients), fit.shape)
    sd = compute_calibrated_sd(model, fit, rr, feedback) if calibrated else np.sqrt(variance)
    has_zero_variance = math.isinf(fit.shape) and not calibrated
    low, median, high = (
        (rr, rr, rr) if has_zero_variance else compute_posterior_limits(rr, sd, model.max_risk, confidence_level)
    )

    fields = build_result_fields(
        counts,
        model.max_risk,
        rr=rr,
        sd=sd,
        median=median,
        low=low,
        high=high,
        shrinkage=shrinkage,
        prior_mean=prior_mean,
    )
    coefficients = design.convert_to_original_units(fit.coefficients)
    return GlobalEbResult(**fields, prior_shape=model.compute_prior_cases(fit), coefficients=coefficients)
