"""Regression of area counts: by maximum likelihood, or as a latent Gaussian model if it has splines or area effects."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ..arrays import Floats, expand_to_all_rows
from ..feedback import NULL_FEEDBACK, Feedback
from ..glm.design import DesignMatrix
from ..glm.effects import CovariateEffects
from ..glm.likelihood import GlmResult
from ..glm.model_setup import build_complete_case_design, build_likelihood
from ..latent.area_model import AreaModelResult, build_observation_model, check_case_count, fit_area_model
from ..latent.marginals import compute_marginals
from ..latent.observation_models import NegativeBinomialModel, ObservationModel
from ..latent.splines import PENALISED_TERM_COUNT, PenalisedSpline
from ..messages import DataError, Message, ParameterLabel
from ..neighbours.graph import Graph
from ..stats.counts import Counts, select_usable_counts

_MIN_DISTINCT_VALUE_COUNT = 8
_CURVE_POINT_COUNT = 60


@dataclass(frozen=True, kw_only=True)
class CovariateCurve:
    """The fitted log risk at `values` of a covariate, relative to its mean over the areas."""

    name: str
    values: Floats
    log_risk: Floats
    standard_error: Floats

    def compute_ratios(self, confidence_level: float) -> Floats:
        """Return exp(`log_risk`) and its lower and upper pointwise Wald limits, as three rows."""
        margin = special.ndtri((1 + confidence_level) / 2) * self.standard_error
        return np.exp([self.log_risk, self.log_risk - margin, self.log_risk + margin])


@dataclass(frozen=True, kw_only=True)
class CountRegressionResult:
    effects: CovariateEffects
    fitted: Floats
    """The fitted cases, including any area effects."""
    residuals: Floats
    """Pearson residuals from the covariates alone, with a variance that includes any overdispersion."""
    information_criterion: float
    """The AIC, or `LatentPosterior.information_criterion`."""
    exclusions: tuple[Message, ...]
    dispersion: float = math.nan
    """Pearson's dispersion statistic of the Poisson or binomial model."""
    shape: float = math.inf
    curves: Sequence[CovariateCurve] = ()
    area_model: AreaModelResult | None = None
    warnings: tuple[Message, ...] = ()


def fit_count_regression(
    observed: ArrayLike,
    expected: ArrayLike,
    covariates: Mapping[str, ArrayLike],
    *,
    spline_names: Sequence[str] = (),
    graph: Graph | None = None,
    negative_binomial: bool = True,
    trials: ArrayLike | None = None,
    feedback: Feedback = NULL_FEEDBACK,
) -> CountRegressionResult:
    """Covariates in `spline_names` get P-splines, `graph` adds BYM2 area effects, and `trials` makes it binomial."""
    covariates = {name: _winsorise(values) if name in spline_names else values for name, values in covariates.items()}
    counts, design = build_complete_case_design(select_usable_counts(observed, expected, trials), covariates)
    likelihood = build_likelihood(counts, design)
    baseline = likelihood.fit_baseline()
    if graph is not None or spline_names:
        spline_values = {name: np.asarray(covariates[name], float)[counts.is_usable] for name in spline_names}
        result = _fit_latent_regression(counts, design, spline_values, graph, negative_binomial, feedback)
    elif negative_binomial and trials is None:
        result = _summarise_glm(counts, design, likelihood.fit_overdispersed(baseline), has_shape=True)
    else:
        result = _summarise_glm(counts, design, baseline, has_shape=False)
    if counts.trials is not None:
        # As in R, the intercept is the absolute log odds, not relative to the expected odds.
        estimates = result.effects.estimates.copy()
        estimates[0] += build_observation_model(counts).offset[counts.is_usable].mean()
        result = replace(result, effects=replace(result.effects, estimates=estimates))
    pearson = np.square(_compute_residuals(counts, baseline.mean, 0)).sum()
    return replace(result, dispersion=float(pearson / (baseline.mean.size - baseline.coefficients.size)))


def _winsorise(values: ArrayLike) -> Floats:
    """Clip 1% of the values, and at least 2, at each end. A spline is poorly constrained at an isolated outlier."""
    numbers = np.asarray(values, float)
    finite = np.sort(numbers[np.isfinite(numbers)])
    tail_count = max(2, finite.size // 100)
    return numbers.clip(finite[tail_count], finite[-1 - tail_count]) if finite.size > 2 * tail_count else numbers


def _compute_residuals(counts: Counts, mean: Floats, risk_variance: float) -> Floats:
    variance = mean if counts.trials is None else mean * (1 - mean / counts.trials).clip(1e-12)
    return (counts.observed - mean) / np.sqrt(variance + risk_variance * variance**2)


def _summarise_glm(counts: Counts, design: DesignMatrix, fit: GlmResult, *, has_shape: bool) -> CountRegressionResult:
    """`has_shape` counts the shape as a parameter in the AIC, even if its estimate is infinite."""
    usable_counts = replace(counts, is_usable=np.ones(fit.mean.size, bool))
    observations = build_observation_model(usable_counts, math.isfinite(fit.shape))
    predictor = fit.coefficients @ design.matrix
    # The expected information, as in R.
    weights = replace(observations, cases=fit.mean).compute_derivatives(predictor, fit.shape)[1]
    transform = design.to_original_units
    covariance = transform @ np.linalg.solve((design.matrix * weights) @ design.matrix.T, transform.T)
    log_likelihood = (observations.compute_log_density(predictor, fit.shape) + observations.log_constant).sum()
    return CountRegressionResult(
        effects=CovariateEffects(
            names=design.names,
            estimates=transform @ fit.coefficients,
            standard_errors=np.sqrt(covariance.diagonal()),
            increments=design.increments,
        ),
        fitted=expand_to_all_rows(fit.mean, counts.is_usable),
        residuals=expand_to_all_rows(_compute_residuals(counts, fit.mean, 1 / fit.shape), counts.is_usable),
        information_criterion=float(2 * (fit.coefficients.size + has_shape - log_likelihood)),
        exclusions=counts.exclusions,
        shape=fit.shape,
    )


def _build_spline(name: str, values: Floats) -> PenalisedSpline:
    if (count := np.unique(values).size) < _MIN_DISTINCT_VALUE_COUNT:
        raise DataError(
            "'{name}' in {parameter} has too few different values for a curve: {count}, and the minimum is "
            "{min_count}. Use it as a covariate or category.",
            name=name,
            parameter=ParameterLabel("SMOOTH"),
            count=count,
            min_count=_MIN_DISTINCT_VALUE_COUNT,
        )
    return PenalisedSpline.from_values(values)


def _fit_latent_regression(
    counts: Counts,
    design: DesignMatrix,
    spline_values: Mapping[str, Floats],
    graph: Graph | None,
    negative_binomial: bool,
    feedback: Feedback,
) -> CountRegressionResult:
    warnings, is_usable = check_case_count(counts.minority_outcome_count), counts.is_usable
    splines = [_build_spline(name, values) for name, values in spline_values.items()]
    bases = [spline.evaluate_basis(values) for spline, values in zip(splines, spline_values.values())]
    matrix = np.zeros((is_usable.size, len(design.matrix) + PENALISED_TERM_COUNT * len(splines)))
    matrix[is_usable] = np.hstack([design.matrix.T, *bases])
    observations = build_observation_model(counts, negative_binomial)
    area_model = fit_area_model(observations, matrix, splines, graph, feedback.create_subtask(0, 0.9))

    posterior, identity = area_model.posterior, np.eye(matrix.shape[1])
    curves = []
    for spline_index, (name, values) in enumerate(spline_values.items()):
        grid, index = np.linspace(values.min(), values.max(), _CURVE_POINT_COUNT), design.names.index(name)
        start = len(design.matrix) + PENALISED_TERM_COUNT * spline_index
        linear = np.outer((grid - design.centres[index]) / design.scales[index], identity[1 + index])
        penalised = splines[spline_index].evaluate_basis(grid) @ identity[start : start + PENALISED_TERM_COUNT]
        log_risk, standard_error = posterior.estimate_contrasts(linear + penalised)
        curves.append(CovariateCurve(name=name, values=grid, log_risk=log_risk, standard_error=standard_error))
    fitted = compute_marginals(posterior, np.zeros(0), feedback.create_subtask(0.9, 1)).mean * observations.size
    if isinstance(observations, NegativeBinomialModel):
        # Its independent effects are gamma variates outside the predictor, so multiply by their posterior mean.
        shape = posterior.points[0].prior.shape
        fitted *= (observations.cases + shape) / (fitted + shape)
    covariate_means = _compute_calibrated_means(observations, matrix @ posterior.estimate_contrasts(identity)[0])
    residuals = _compute_residuals(counts, covariate_means[is_usable], math.expm1(area_model.sd**2))
    return CountRegressionResult(
        effects=posterior.estimate_effects(design),
        fitted=expand_to_all_rows(fitted[is_usable], is_usable),
        residuals=expand_to_all_rows(residuals, is_usable),
        information_criterion=posterior.information_criterion,
        exclusions=counts.exclusions,
        curves=curves,
        area_model=area_model,
        warnings=warnings,
    )


def _compute_calibrated_means(observations: ObservationModel, predictor: Floats) -> Floats:
    """Return the mean counts, after shifting `predictor` so that they sum to the observed total."""
    for _ in range(20):
        means = observations.size * observations.compute_risk(predictor)
        predictor = predictor + math.log(observations.cases.sum() / means.sum())
    return means
