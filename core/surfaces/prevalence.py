"""Binomial model-based geostatistics (Diggle, Tawn & Moyeed 1998)."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from scipy.spatial import cKDTree

from ..arrays import Floats, Mask
from ..feedback import NULL_FEEDBACK, Feedback
from ..geometry.circles import Sites
from ..geometry.coordinates import Coordinates
from ..geometry.lattice import MAX_HOUSEHOLD_SIZE, MIN_LOCAL_POPULATION, Lattice
from ..latent.conditional import ConditionalPosterior, LinearPredictor
from ..latent.expectation_propagation import LatentModel
from ..latent.exponential_process import MAX_SITE_COUNT, ExponentialProcess
from ..latent.integration import fit_latent_model
from ..latent.matern import MaternField
from ..latent.mixture import GaussianMixture
from ..latent.observation_models import BinomialModel
from ..latent.priors import COEFFICIENT_PRECISION, LatentPrior, transform_to_exponential
from ..messages import DataError
from .binary_design import build_binary_design
from .surface import SurfaceResult

_MIN_SITE_COUNT = 8
_INTERPOLATION_NEIGHBOUR_COUNT = 6
_PRECISE_SD = 0.5
"""A posterior sd of the log odds below this counts as informative, even if it is not below the prior's."""


@dataclass(frozen=True)
class SurveyData:
    """A row for each survey. No value is NaN."""

    points: Floats
    tested: Floats
    positive: Floats
    covariates: Mapping[str, Floats] = field(default_factory=dict)

    def select(self, mask: Mask) -> Self:
        covariates = {name: values[mask] for name, values in self.covariates.items()}
        return type(self)(self.points[mask], self.tested[mask], self.positive[mask], covariates)

    @property
    def has_few_large_sites(self) -> bool:
        """Whether `ExponentialProcess` applies. Its surface has a cusp at each site, so none may be a household."""
        tested = Sites.from_coordinates(Coordinates(self.points)).sum_by_site(self.tested)
        return bool(
            tested.size <= MAX_SITE_COUNT
            and tested.min() >= MIN_LOCAL_POPULATION
            and np.median(tested) > MAX_HOUSEHOLD_SIZE
        )


class PrevalenceModel:
    """The log odds are fixed effects plus a Gaussian field with P(sd > 3) = 0.01. The constructor fits the model."""

    def __init__(
        self, surveys: SurveyData, lattice: Lattice, *, nugget: bool = False, feedback: Feedback = NULL_FEEDBACK
    ) -> None:
        """`nugget` adds an independent effect for each survey, which predictions exclude."""
        self._surveys, self._lattice = surveys, lattice
        sites = Sites.from_coordinates(Coordinates(surveys.points))
        if len(sites.coordinates) < _MIN_SITE_COUNT:
            raise DataError(
                "A surface needs surveys at {min_site_count} or more locations, but the input has {site_count}. Check "
                "the layer, its selection and the study region.",
                min_site_count=_MIN_SITE_COUNT,
                site_count=len(sites.coordinates),
            )
        self._design, self._warnings = build_binary_design(surveys.positive, surveys.tested, surveys.covariates)
        self._process: ExponentialProcess | MaternField
        if surveys.has_few_large_sites:
            self._process, node_indices = ExponentialProcess(sites.coordinates.points), sites.site_of_row
        else:
            self._process, node_indices = MaternField(*lattice.shape), lattice.locate_cells(*surveys.points.T)
        coefficient_precisions = np.full(len(self._design.matrix), COEFFICIENT_PRECISION)

        def build_prior(hyperparameters: Floats) -> LatentPrior:
            precision = self._process.build_precision(*self._compute_field_parameters(hyperparameters))
            noise_variance = transform_to_exponential(hyperparameters[2], 1) ** 2 if nugget else 0
            return LatentPrior(coefficient_precisions, precision, noise_variance)

        model = LatentModel(
            BinomialModel(surveys.positive, surveys.tested, np.zeros(surveys.tested.size)),
            LinearPredictor(self._design.matrix.T, self._process.field, node_indices, feedback.create_subtask(0, 0.1)),
            build_prior,
            np.array([0.8, 1, 0] if nugget else [0.8, 1]),
        )
        self.posterior = fit_latent_model(model, feedback.create_subtask(0.1, 1), coarse=True)
        self.effects = self.posterior.estimate_effects(self._design)

    def _compute_field_parameters(self, hyperparameters: Floats) -> tuple[float, float]:
        """Return the field's sd, and its exponential scale in metres or its Matérn range in cells."""
        sd = transform_to_exponential(hyperparameters[0], 3)
        if isinstance(self._process, ExponentialProcess):
            return sd, self._process.compute_scale(hyperparameters[1])
        return sd, self._process.compute_range(hyperparameters[1])

    def predict(
        self, points: Floats, covariates: Mapping[str, Floats], feedback: Feedback = NULL_FEEDBACK
    ) -> GaussianMixture:
        """Return the log odds at `points`. Covariates not in `covariates` are interpolated, which adds variance."""
        missing_names = [name for name in self._design.names if name not in covariates]
        imputed_means, imputed_variances = _interpolate_covariates(self._surveys, missing_names, points)
        design = self._design.build_rows({**covariates, **dict(zip(missing_names, imputed_means))}, len(points))
        contrasts = self._design.to_original_units[[1 + self._design.names.index(name) for name in missing_names]]

        def predict_moments(hyperparameters: Floats, posterior: ConditionalPosterior) -> tuple[Floats, Floats]:
            if isinstance(self._process, ExponentialProcess):
                sd, scale = self._compute_field_parameters(hyperparameters)
                mean, variance = self._process.predict(posterior, sd, scale, points, design)
            else:
                mean, variance = posterior.predict(design, self._lattice.locate_cells(*points.T))
            return mean, variance + (contrasts @ posterior.coefficients) ** 2 @ imputed_variances

        return GaussianMixture.from_posterior(self.posterior, predict_moments, feedback)

    def predict_surface(self, covariates: Mapping[str, Floats], feedback: Feedback = NULL_FEEDBACK) -> SurfaceResult:
        """Each value of `covariates` is an image."""
        lattice, (x, y) = self._lattice, self._surveys.points.T
        cell_covariates = {name: image.ravel() for name, image in covariates.items()}
        mixture = self.predict(np.column_stack(lattice.centres), cell_covariates, feedback)
        sd, correlation_range = self._compute_field_parameters(self.posterior.mode)
        correlation_range *= 2.3 if isinstance(self._process, ExponentialProcess) else lattice.cell_size
        # The range is halved, because the large count of one survey would pass the threshold far beyond it.
        households = lattice.count_households(x, y, self._surveys.tested)
        is_supported = lattice.find_cells_in_range(households, max(correlation_range / 2, lattice.diagonal / 8))
        # Where the posterior sd is no smaller than the prior's, the estimate is only the overall mean.
        is_supported &= mixture.sds[0].reshape(lattice.shape) < max(sd, _PRECISE_SD)
        return SurfaceResult(
            predictor=mixture, is_supported=is_supported, correlation_range=correlation_range, warnings=self._warnings
        )


def _interpolate_covariates(surveys: SurveyData, names: list[str], points: Floats) -> tuple[Floats, Floats]:
    """Return each covariate's mean and variance over the nearest surveys, weighted by inverse squared distance."""
    if not names:
        return np.zeros((0, len(points))), np.zeros((0, len(points)))
    distances, indices = cKDTree(surveys.points).query(points, _INTERPOLATION_NEIGHBOUR_COUNT)
    weights = 1 / np.maximum(distances, 1e-6) ** 2
    weights /= weights.sum(axis=1, keepdims=True)
    values = np.array([surveys.covariates[name][indices] for name in names])
    means = (weights * values).sum(axis=2)
    return means, (weights * (values - means[..., None]) ** 2).sum(axis=2)
