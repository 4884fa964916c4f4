"""Expectation propagation (Minka 2001) at one value of the hyperparameters.

The cavity is the posterior of a predictor given all other observations. Each Gaussian site is updated until cavity
times site has the mean and variance of cavity times likelihood, the tilted distribution. Unlike the Laplace
approximation, this allows for the skewness of small counts.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from .conditional import ConditionalPosterior, ExpectedLogPrior, GaussianSites, LinearPredictor
from .errors import ModelFitError
from .observation_models import ObservationModel
from .priors import LatentPrior

_HERMITE_NODES, _HERMITE_WEIGHTS = np.polynomial.hermite_e.hermegauss(12)
_MOMENT_WEIGHTS = _HERMITE_WEIGHTS / _HERMITE_WEIGHTS.sum() * _HERMITE_NODES ** np.arange(3)[:, None]
_TOLERANCE = 0.03
"""In standard deviations."""
_MAX_ITERATIONS = 100
_DIFFERENCE_STEP = 1e-4


def build_convergence_error() -> ModelFitError:
    return ModelFitError(
        "The model did not converge. This happens with very few cases or extreme values. Check the fields, "
        "use fewer covariates, or merge small areas."
    )


@dataclass(frozen=True)
class LatentModel:
    observations: ObservationModel
    linear_predictor: LinearPredictor
    build_prior: Callable[[Floats], LatentPrior]
    initial_hyperparameters: Floats
    """As standard normal scores."""

    def build_initial_sites(self) -> GaussianSites:
        prior = self.build_prior(self.initial_hyperparameters)
        predictor = self.observations.initial_predictor
        score, information = self.observations.compute_derivatives(predictor, prior.shape)
        return GaussianSites(information, score + information * predictor)

    def compute_conditional(self, point: "IntegrationPoint") -> ConditionalPosterior:
        return self.linear_predictor.compute_posterior(point.prior, _integrate_noise(point.sites, point.prior))


@dataclass(frozen=True, kw_only=True)
class TiltedMoments:
    """The moments of cavity times likelihood, for each observation."""

    log_normaliser: Floats
    mean: Floats
    variance: Floats


@dataclass(frozen=True, kw_only=True)
class IntegrationPoint:
    """The converged approximation at one value of the hyperparameters."""

    hyperparameters: Floats
    log_posterior: float
    gradient: Floats
    model: LatentModel
    sites: GaussianSites
    cavity_mean: Floats
    cavity_variance: Floats
    tilted: TiltedMoments
    coefficients: Floats
    covariance: Floats

    @property
    def prior(self) -> LatentPrior:
        return self.model.build_prior(self.hyperparameters)


def _integrate_noise(sites: GaussianSites, prior: LatentPrior) -> GaussianSites:
    """Return `sites` with each observation's independent effect integrated out."""
    attenuation = 1 / (1 + prior.noise_variance * sites.precision)
    return GaussianSites(sites.precision * attenuation, sites.natural_mean * attenuation)


def _compute_tilted_moments(
    observations: ObservationModel, shape: float, cavity_mean: Floats, cavity_variance: Floats, mode: Floats
) -> TiltedMoments:
    """Refine `mode` by Newton's method, then apply Gauss-Hermite quadrature around it."""
    for _ in range(_MAX_ITERATIONS):
        score, information = observations.compute_derivatives(mode, shape)
        sd = 1 / np.sqrt(1 / cavity_variance + information)
        step = (score + (cavity_mean - mode) / cavity_variance) * sd**2
        mode = mode + step.clip(-1, 1)
        if np.abs(step / sd).max() < 0.3:
            break
    nodes = mode + sd * _HERMITE_NODES[:, None]
    log_integrand = (
        observations.compute_log_density(nodes, shape)
        - (nodes - cavity_mean) ** 2 / (2 * cavity_variance)
        + _HERMITE_NODES[:, None] ** 2 / 2
    )
    log_scale = log_integrand[_HERMITE_NODES.size // 2]
    mass, first_moment, second_moment = _MOMENT_WEIGHTS @ np.exp(np.minimum(log_integrand - log_scale, 100))
    first_moment /= mass
    return TiltedMoments(
        log_normaliser=log_scale + np.log(mass * sd / np.sqrt(cavity_variance)),
        mean=mode + sd * first_moment,
        variance=sd**2 * (second_moment / mass - first_moment**2),
    )


def run_expectation_propagation(
    model: LatentModel, hyperparameters: Floats, sites: GaussianSites, on_sweep: Callable[[], None]
) -> IntegrationPoint:
    """Update all `sites` in parallel, with damping, until they converge. `on_sweep` is called before each sweep."""
    prior, previous_error, step_size = model.build_prior(hyperparameters), np.inf, 1.0
    for _ in range(_MAX_ITERATIONS):
        on_sweep()
        marginal_sites = _integrate_noise(sites, prior)
        posterior = model.linear_predictor.compute_posterior(prior, marginal_sites)
        cavity_fraction = np.maximum(1 - marginal_sites.precision * posterior.variance, 1e-12)
        cavity_mean = (posterior.mean - posterior.variance * marginal_sites.natural_mean) / cavity_fraction
        cavity_variance = posterior.variance / cavity_fraction + prior.noise_variance
        mean = (cavity_mean + cavity_variance * sites.natural_mean) / (1 + cavity_variance * sites.precision)
        tilted = _compute_tilted_moments(model.observations, prior.shape, cavity_mean, cavity_variance, mean)

        residuals = tilted.mean - mean
        # Small residuals of one sign accumulate in the coefficients.
        coefficient_shift = posterior.covariance @ ((residuals / cavity_variance) @ model.linear_predictor.design)
        error = max(
            np.abs(residuals / np.sqrt(tilted.variance)).max(),
            2 * np.abs(coefficient_shift / np.sqrt(posterior.covariance.diagonal())).max(),
        )
        if not np.isfinite(error):
            break
        if error > previous_error:
            step_size = max(step_size / 2, 0.2)
        previous_error = error
        precision = np.maximum(1 / tilted.variance - 1 / cavity_variance, 0)
        natural_mean = tilted.mean * precision + (tilted.mean - cavity_mean) / cavity_variance
        sites = GaussianSites(
            sites.precision + step_size * (precision - sites.precision),
            sites.natural_mean + step_size * (natural_mean - sites.natural_mean),
        )
        if error < _TOLERANCE:
            log_site_normalisers = (
                np.log(cavity_fraction)
                + cavity_mean * marginal_sites.natural_mean
                + posterior.mean * (marginal_sites.natural_mean - marginal_sites.precision * cavity_mean)
            ) / 2
            correction = (tilted.log_normaliser - log_site_normalisers).sum()
            gradient = _differentiate_evidence(model, hyperparameters, posterior, cavity_mean, cavity_variance, tilted)
            return IntegrationPoint(
                hyperparameters=hyperparameters,
                log_posterior=posterior.log_evidence + float(correction - hyperparameters @ hyperparameters / 2),
                gradient=gradient - hyperparameters,
                model=model,
                sites=sites,
                cavity_mean=cavity_mean,
                cavity_variance=cavity_variance,
                tilted=tilted,
                coefficients=posterior.coefficients,
                covariance=posterior.covariance,
            )
    raise build_convergence_error()


def _differentiate_evidence(
    model: LatentModel,
    hyperparameters: Floats,
    posterior: ConditionalPosterior,
    cavity_mean: Floats,
    cavity_variance: Floats,
    tilted: TiltedMoments,
) -> Floats:
    """Return the gradient of the log evidence. At convergence, the sites' derivatives drop out (Seeger 2005)."""
    expected_log_prior = ExpectedLogPrior(model.linear_predictor.field, posterior)
    excess_variance = (tilted.mean - cavity_mean) ** 2 + tilted.variance - cavity_variance
    noise_score = (excess_variance / cavity_variance**2).sum() / 2
    gradient = []
    for step in _DIFFERENCE_STEP * np.eye(hyperparameters.size):
        upper, lower = model.build_prior(hyperparameters + step), model.build_prior(hyperparameters - step)
        difference = expected_log_prior(upper) - expected_log_prior(lower)
        difference += noise_score * (upper.noise_variance - lower.noise_variance)
        if upper.shape != lower.shape:
            upper_tilted, lower_tilted = (
                _compute_tilted_moments(model.observations, prior.shape, cavity_mean, cavity_variance, tilted.mean)
                for prior in (upper, lower)
            )
            difference += (upper_tilted.log_normaliser - lower_tilted.log_normaliser).sum()
        gradient.append(difference / (2 * _DIFFERENCE_STEP))
    return np.array(gradient)
