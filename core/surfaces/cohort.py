"""Infections between follow-up visits, with hazard exp(fixed effects + a person effect + a Matérn field)."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Integers, Mask
from ..feedback import NULL_FEEDBACK, Feedback
from ..geometry.lattice import Lattice
from ..glm.effects import CovariateEffects
from ..latent.conditional import LinearPredictor
from ..latent.expectation_propagation import LatentModel
from ..latent.integration import fit_latent_model
from ..latent.matern import MaternField
from ..latent.mixture import GaussianMixture
from ..latent.observation_models import CloglogModel
from ..latent.priors import (
    COEFFICIENT_PRECISION,
    FieldStructure,
    LatentPrior,
    SparsePrecision,
    transform_to_exponential,
)
from .binary_design import build_binary_design
from .surface import SurfaceResult

_MAX_PERSON_SD = 3.0
_MIN_REPEATED_RESIDENCE_COUNT = 20
_MIN_PERSISTENCE = 0.75
"""P(positive | positive at the previous visit) for a persistent state. It is below 1 to allow for false negatives."""


def get_previous_times(person_indices: Integers, times: Floats) -> Floats:
    """Return the time of the same person's previous visit, or NaN for a first visit."""
    order = np.lexsort((times, person_indices))
    previous_times = np.full(times.size, np.nan)
    previous_times[order[1:]] = np.where(np.diff(person_indices[order]) == 0, times[order[:-1]], np.nan)
    return previous_times


def find_overlapping_periods(person_indices: Integers, start: Floats, end: Floats) -> Mask:
    """Return the periods that start before the end of the same person's previous period."""
    return (start < get_previous_times(person_indices, end)) & ~np.isnan(end)


def find_persistent_infections(person_indices: Integers, times: Floats, infected: Floats) -> Mask:
    """Return the rows after each person's first positive, if `infected` records a persistent state and not events."""
    order = np.lexsort((times, person_indices))
    order = order[~np.isnan((times + infected)[order])]
    is_same_person, previous, current = np.diff(person_indices[order]) == 0, infected[order[:-1]], infected[order[1:]]
    after_positive, after_negative = (current[is_same_person & (previous == state)] for state in (1, 0))
    if (
        after_positive.size < 10
        or not after_negative.size
        or after_positive.mean() < max(_MIN_PERSISTENCE, after_negative.mean() + 0.4)
    ):
        return np.zeros(person_indices.size, bool)
    first_positive_times = np.full(person_indices.max() + 1, np.inf)
    np.fmin.at(first_positive_times, person_indices[infected == 1], times[infected == 1])
    return times > first_positive_times[person_indices]


@dataclass(frozen=True)
class FollowUpData:
    """A row for each period between two visits. No value is NaN."""

    infected: Floats
    duration: Floats
    person_indices: Integers
    x: Floats
    y: Floats
    covariates: Mapping[str, Floats]


@dataclass(frozen=True, kw_only=True)
class CohortResult:
    surface: SurfaceResult
    """The log hazard, relative to its mean over the residences."""
    effects: CovariateEffects
    person_sd: float


def fit_cohort_surface(follow_ups: FollowUpData, lattice: Lattice, feedback: Feedback = NULL_FEEDBACK) -> CohortResult:
    infected, duration, person_indices = follow_ups.infected, follow_ups.duration, follow_ups.person_indices
    trials = np.ones(infected.size)
    design, warnings = build_binary_design(infected, trials, follow_ups.covariates)
    # A residence is one person in one cell. Its node, after those of the cells, holds the field plus the person effect.
    keys = person_indices * lattice.size + lattice.locate_cells(follow_ups.x, follow_ups.y)
    residence_keys, residence_indices = np.unique(keys, return_inverse=True)
    residence_count, residence_cells = residence_keys.size, residence_keys % lattice.size
    residence_nodes = lattice.size + np.arange(residence_count)
    residents, matern = np.bincount(residence_cells, minlength=lattice.size).astype(float), MaternField(*lattice.shape)
    weights = np.append(residents, np.zeros(residence_count)) / residence_count
    field = FieldStructure(
        node_count=weights.size,
        first=np.append(matern.field.first, residence_cells),
        second=np.append(matern.field.second, residence_nodes),
        group_indices=np.zeros(weights.size, np.intp),
        constraint_weights=weights,
    )
    coefficient_precisions = np.full(len(design.matrix), COEFFICIENT_PRECISION)
    # Person effects are identifiable only from repeated visits. Without those, they would absorb any lack of fit.
    has_repeats = (np.bincount(residence_indices) > 1).sum() >= _MIN_REPEATED_RESIDENCE_COUNT
    max_person_sd = _MAX_PERSON_SD if has_repeats else 0.01

    def compute_person_sd(hyperparameters: Floats) -> float:
        return max_person_sd * math.tanh(transform_to_exponential(hyperparameters[2], 2) / _MAX_PERSON_SD)

    def build_prior(hyperparameters: Floats) -> LatentPrior:
        spatial = matern.build_precision(
            transform_to_exponential(hyperparameters[0], 2),
            matern.compute_range(hyperparameters[1]),
            weights[: lattice.size].reshape(lattice.shape),
        )
        person_precision = compute_person_sd(hyperparameters) ** -2
        precision = SparsePrecision(
            np.append(spatial.diagonal + person_precision * residents, np.full(residence_count, person_precision)),
            np.append(spatial.off_diagonal, np.full(residence_count, -person_precision)),
            spatial.log_determinant + residence_count * math.log(person_precision),
        )
        return LatentPrior(coefficient_precisions, precision)

    model = LatentModel(
        CloglogModel(infected, trials, np.log(duration / duration.mean())),
        LinearPredictor(design.matrix.T, field, residence_nodes[residence_indices], feedback.create_subtask(0, 0.1)),
        build_prior,
        np.array([0.3, 1, 0.3]),
    )
    posterior = fit_latent_model(model, feedback.create_subtask(0.1, 0.9))
    zero_design = np.zeros((lattice.size, coefficient_precisions.size))
    mixture = GaussianMixture.from_posterior(
        posterior,
        lambda _, conditional: conditional.predict(zero_design, slice(lattice.size)),
        feedback.create_subtask(0.9, 1),
    )
    effects = posterior.estimate_effects(design)
    effects.estimates[0] -= math.log(duration.mean())
    correlation_range = lattice.cell_size * matern.compute_range(posterior.mode[1])
    households = lattice.count_households(follow_ups.x, follow_ups.y, 1 / np.bincount(person_indices)[person_indices])
    # The range is capped so that the map does not extend far beyond the cohort.
    is_supported = lattice.find_cells_in_range(households, min(correlation_range, lattice.diagonal / 8))
    return CohortResult(
        surface=SurfaceResult(
            predictor=mixture, is_supported=is_supported, correlation_range=correlation_range, warnings=warnings
        ),
        effects=effects,
        person_sd=round(posterior.compute_mean(compute_person_sd), 2),
    )
