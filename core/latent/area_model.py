"""The latent model for area counts: fixed effects, splines and BYM2 area effects (Riebler et al. 2016)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from ..arrays import Floats
from ..feedback import NULL_FEEDBACK, Feedback
from ..messages import Message
from ..neighbours.graph import Graph
from ..stats.counts import Counts
from .conditional import LinearPredictor
from .errors import ModelFitError
from .expectation_propagation import LatentModel
from .icar import IcarTerm, build_area_field
from .integration import LatentPosterior, fit_latent_model
from .observation_models import BinomialModel, NegativeBinomialModel, ObservationModel, PoissonModel
from .priors import (
    COEFFICIENT_PRECISION,
    FieldStructure,
    LatentPrior,
    SparsePrecision,
    transform_to_exponential,
    transform_to_uniform,
)
from .splines import PENALISED_TERM_COUNT, PenalisedSpline

_MIN_CASE_COUNT = 10
_RELIABLE_CASE_COUNT = 50
_MAX_DESIGN_SIZE = 12_000_000


def check_case_count(case_count: float) -> tuple[Message, ...]:
    """Raise if `case_count` is too small for a Gaussian approximation of the posterior; else return any warnings."""
    if case_count < _MIN_CASE_COUNT:
        raise ModelFitError(
            "This model needs at least {minimum} cases in total, and as many non-cases, but the smaller total "
            "is {case_count:amount}. Combine more years.",
            minimum=_MIN_CASE_COUNT,
            case_count=case_count,
        )
    warning = Message(
        "With fewer than {reliable_case_count} cases in total, the limits are approximate and depend largely on the "
        "prior.",
        reliable_case_count=_RELIABLE_CASE_COUNT,
    )
    return (warning,) if case_count < _RELIABLE_CASE_COUNT else ()


def build_observation_model(counts: Counts, negative_binomial: bool = False) -> ObservationModel:
    """Return a model of all areas. Excluded areas have size 0, so they are predicted but do not affect the fit."""

    def fill_excluded(values: Floats, fill_value: float) -> Floats:
        filled = np.full(counts.is_usable.size, fill_value)
        filled[counts.is_usable] = values
        return filled

    cases = fill_excluded(counts.observed, 0.0)
    if counts.trials is None:
        family = NegativeBinomialModel if negative_binomial else PoissonModel
        return family(cases, fill_excluded(counts.expected, 0.0), np.zeros_like(cases))
    proportions = fill_excluded(counts.expected / counts.trials, counts.expected.sum() / counts.trials.sum())
    return BinomialModel(cases, fill_excluded(counts.trials, 0.0), special.logit(proportions))


@dataclass(frozen=True, kw_only=True)
class AreaModelResult:
    posterior: LatentPosterior
    sd: float
    """The posterior mean of the area effects' total standard deviation."""
    spatial_fraction: float
    """The posterior mean of the fraction of their variance that is spatially structured."""


def fit_area_model(
    observations: ObservationModel,
    design: Floats,
    splines: Sequence[PenalisedSpline],
    graph: Graph | None,
    feedback: Feedback = NULL_FEEDBACK,
) -> AreaModelResult:
    """Fit the model. `design` has a row for each area, and its last columns are the bases of `splines`.

    The priors are P(sd > 1) = 0.01 and a uniform spatial fraction. Under the negative binomial, the gamma variation
    replaces the unstructured effect.
    """
    area_count, term_count = design.shape
    if design.size > _MAX_DESIGN_SIZE:
        raise ModelFitError(
            "The model has {term_count:,} terms, but the maximum for {area_count:,} areas is {max_term_count:,}. "
            "Use fewer covariates, categories or curves.",
            term_count=term_count,
            area_count=area_count,
            max_term_count=_MAX_DESIGN_SIZE // area_count,
        )
    # Without a graph, the field is a single node that its prior fixes at zero.
    field = build_area_field(graph) if graph else FieldStructure.build_unconstrained(1, *np.zeros((2, 0), np.intp))
    node_indices = np.arange(area_count) % field.node_count
    linear_predictor = LinearPredictor(design, field, node_indices, feedback.create_subtask(0, 0.1))
    icar = IcarTerm.build_scaled(linear_predictor) if graph else None
    area_parameter_count = 2 if graph else 1
    fixed_precisions = np.full(term_count - PENALISED_TERM_COUNT * len(splines), COEFFICIENT_PRECISION)

    def compute_sd(hyperparameters: Floats) -> float:
        return transform_to_exponential(hyperparameters[0], 1)

    def compute_spatial_fraction(hyperparameters: Floats) -> float:
        return transform_to_uniform(hyperparameters[1]) if graph else 0.0

    def build_prior(hyperparameters: Floats) -> LatentPrior:
        spline_precisions = [
            (spline.scale / transform_to_exponential(normal_score, 1)) ** 2
            for spline, normal_score in zip(splines, hyperparameters[area_parameter_count:])
        ]
        precisions = np.append(fixed_precisions, np.repeat(spline_precisions, PENALISED_TERM_COUNT))
        variance, spatial_fraction = compute_sd(hyperparameters) ** 2, compute_spatial_fraction(hyperparameters)
        unstructured_variance = variance * max(1 - spatial_fraction, 1e-12)
        if icar:
            field_precision = icar.build_precision(variance * spatial_fraction)
        else:
            field_precision = SparsePrecision(np.full(1, 1e12), np.zeros(0), 0)
        if isinstance(observations, NegativeBinomialModel):
            return LatentPrior(precisions, field_precision, shape=1 / unstructured_variance)
        return LatentPrior(precisions, field_precision, noise_variance=unstructured_variance)

    initial_hyperparameters = np.append([0.6, 0.0][:area_parameter_count], np.full(len(splines), -0.5))
    model = LatentModel(observations, linear_predictor, build_prior, initial_hyperparameters)
    posterior = fit_latent_model(model, feedback.create_subtask(0.1, 1))
    return AreaModelResult(
        posterior=posterior,
        sd=posterior.compute_mean(compute_sd),
        spatial_fraction=posterior.compute_mean(compute_spatial_fraction) if field.first.size else 0.0,
    )
