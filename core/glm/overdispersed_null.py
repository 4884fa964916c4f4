"""The null hypothesis of independent, unequal risks: negative binomial or beta-binomial counts."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from ..arrays import Floats, Mask
from ..stats.rising_factorial import compute_log_rising
from ..stats.sampling import sample_beta_binomial
from .beta_binomial import BetaBinomialLikelihood
from .design import build_design
from .likelihood import GlmLikelihood, GlmResult
from .negative_binomial import NegativeBinomialLikelihood

# Power transforms of risk that give the skewness of a Poisson count: 1/3 for lognormal risks, which have the heavier
# upper tail, and 2/3 for gamma risks, which have the heavier lower tail. The key is the side that is tested.
_EXPONENTS = {1: 1 / 3, -1: 2 / 3}
_OUTLIER_LEVEL = 0.01
_MAX_OUTLIER_COUNT = 8
_MIN_AREA_COUNT = 4
# A coefficient of variation above 1 is not background variation. Without this limit, a few outbreaks on an otherwise
# empty map would be explained by it.
MIN_SHAPE = 1.0


@dataclass(frozen=True)
class OverdispersedNull:
    """Each count has this `mean` and an independent gamma risk, or with `trials` an independent beta proportion."""

    mean: Floats
    concentration: float
    """The gamma's shape, or the beta's a + b. Infinite if all risks are equal."""
    trials: Floats | None = None

    @property
    def is_overdispersed(self) -> bool:
        return math.isfinite(self.concentration)

    @property
    def coefficient_of_variation(self) -> float:
        """The CV of the risks, at the overall proportion if there are `trials`."""
        if self.trials is None:
            return self.concentration**-0.5
        return math.sqrt((self.trials.sum() / self.mean.sum() - 1) / (self.concentration + 1))

    @property
    def weights(self) -> Floats:
        """Each count's Poisson or binomial variance divided by its variance under this null."""
        if self.trials is None:
            return 1 / (1 + self.mean / self.concentration)
        return 1 / (1 + np.maximum(self.trials - 1, 0) / (self.concentration + 1))

    def compute_effective_counts(self, counts: Floats, side: int = 1) -> Floats:
        """Transform `counts`, whose last axis is the areas, to be close to Poisson(weights * mean) under this null.

        With `trials` they are close to binomial, of weights * trials. Each is the posterior mean of a power of the
        risk, centred and scaled: its mean is exact, and its tail on `side` (1 upper, -1 lower) is no heavier than the
        reference's for gamma or lognormal risks. Values are fractional, and can be slightly negative.
        """
        if not self.is_overdispersed:
            return counts
        if self.trials is None:
            shape, exponent = np.array([self.concentration]), _EXPONENTS[side]
            log_ratio = _compute_log_moment_ratio(shape, counts, exponent) - exponent * np.log1p(self.mean / shape)
            return self.weights * self.mean + shape / exponent * np.expm1(log_ratio)
        proportions = self._get_proportions(self.trials)
        case_scores = self._compute_beta_scores(counts, self.trials, proportions, _EXPONENTS[side])
        control_scores = self._compute_beta_scores(
            self.trials - counts, self.trials, 1 - proportions, _EXPONENTS[-side]
        )
        return self.weights * self.mean + (1 - proportions) * case_scores - proportions * control_scores

    def sample_counts(self, map_count: int, rng: np.random.Generator) -> Floats:
        """Return a row of independent counts for each map. Totals are not fixed."""
        if self.trials is not None:
            proportions = self._get_proportions(self.trials)
            return sample_beta_binomial(proportions, self.trials.round(), self.concentration, map_count, rng).T
        size, shape = (map_count, self.mean.size), self.concentration
        rates = rng.gamma(shape, self.mean / shape, size) if self.is_overdispersed else self.mean
        return rng.poisson(rates, size).astype(float)

    def _get_proportions(self, trials: Floats) -> Floats:
        return (self.mean / np.maximum(trials, 1e-300)).clip(1e-15, 1 - 1e-15)

    def _compute_beta_scores(self, counts: Floats, trials: Floats, proportions: Floats, exponent: float) -> Floats:
        total = np.array([self.concentration])
        log_ratio = _compute_log_moment_ratio(total * proportions, counts, exponent)
        log_ratio -= _compute_log_moment_ratio(total, trials, exponent)
        return proportions * (total + exponent) / exponent * np.expm1(log_ratio)


def _compute_log_moment_ratio(shape: Floats, counts: Floats, exponent: float) -> Floats:
    """log(E[X^exponent] / E[Y^exponent]) for X ~ Gamma(shape + counts) and Y ~ Gamma(shape)."""
    power = np.array([exponent])
    posterior = compute_log_rising((shape + counts).ravel(), power).reshape(counts.shape)
    return posterior - compute_log_rising(shape, power) + exponent * np.log1p(counts / shape)


def fit_overdispersed_null(
    observed: Floats, expected: Floats, trials: Floats | None = None, is_excluded: Mask | None = None
) -> OverdispersedNull:
    """Fit by maximum likelihood, omitting the areas where `is_excluded` is true and gross outliers.

    Inputs are finite. `expected` may be 0; without `trials` it has any scale.
    """
    is_fitted = expected > 0 if is_excluded is None else (expected > 0) & ~is_excluded
    sample = AreaSample(observed, expected, trials, is_fitted, MIN_SHAPE).exclude_outliers()
    return replace(sample, min_shape=0.0).build_null()


def compute_bartlett_factor(sample_size: float) -> float:
    """The small-sample correction of a likelihood ratio for a shift in mean, where the variance is estimated.

    One test of normal data needs 1 - 2.5 / n. The maximum of many needs more: 3.5 held the level in simulations.
    """
    return max(0.0, 1 - 3.5 / sample_size)


@dataclass(frozen=True)
class AreaSample:
    """The areas from which the dispersion is estimated."""

    observed: Floats
    expected: Floats
    trials: Floats | None
    is_fitted: Mask
    min_shape: float = 0.0

    @cached_property
    def _model_and_fit(self) -> tuple[GlmLikelihood, GlmResult] | None:
        """None if there are too few areas, cases or controls to estimate a dispersion."""
        observed, expected = self.observed[self.is_fitted], self.expected[self.is_fitted]
        trials = None if self.trials is None else self.trials[self.is_fitted]
        if observed.size < 2 or observed.sum() <= 1 or (trials is not None and (trials - observed).sum() <= 1):
            return None
        design = build_design(observed.size)
        model = (
            NegativeBinomialLikelihood(observed, expected, design)
            if trials is None
            else BetaBinomialLikelihood(observed, expected, trials, design)
        )
        fit = model.fit_overdispersed(model.fit_baseline())
        return model, fit if fit.shape >= self.min_shape else model.fit_coefficients(fit.coefficients, self.min_shape)

    def build_null(self) -> OverdispersedNull:
        """Extend the fit to all areas, fitted or not."""
        if self._model_and_fit is None:
            return OverdispersedNull(self.expected * (self.observed.sum() / self.expected.sum()), math.inf, self.trials)
        model, fit = self._model_and_fit
        mean = self.expected * math.exp(fit.coefficients[0])
        if self.trials is None or not isinstance(model, BetaBinomialLikelihood):
            return OverdispersedNull(mean, fit.shape)
        mean = self.trials * mean / np.maximum(self.trials - self.expected + mean, 1e-300)
        return OverdispersedNull(mean, model.compute_prior_trials(fit.shape), self.trials)

    def compute_gain(self, previous: OverdispersedNull) -> float:
        """The increase in log likelihood from the dispersion of `previous` to this sample's own estimate."""
        if self._model_and_fit is None:
            return 0.0
        model, fit = self._model_and_fit
        shape = previous.concentration / (
            model.compute_prior_trials(1) if isinstance(model, BetaBinomialLikelihood) else 1
        )
        return max(0.0, fit.log_likelihood - model.fit_coefficients(fit.coefficients, shape).log_likelihood)

    def exclude_outliers(self) -> AreaSample:
        """Rosner's (1983) generalised ESD procedure on likelihood ratios, so that outliers do not mask each other."""
        sample = robust_sample = self
        for _ in range(min(_MAX_OUTLIER_COUNT, math.ceil(self.is_fitted.sum() / 10))):
            null, area_count = sample.build_null(), int(sample.is_fitted.sum())
            if not null.is_overdispersed or area_count <= _MIN_AREA_COUNT:
                break
            deviances = np.where(sample.is_fitted, _compute_deviances(null, self.observed), -1)
            index = deviances.argmax()
            sample = replace(sample, is_fitted=sample.is_fitted & (np.arange(deviances.size) != index))
            statistic = (deviances[index] + 2 * sample.compute_gain(null)) * compute_bartlett_factor(area_count)
            if sample._model_and_fit is None or statistic > special.chdtri(1, _OUTLIER_LEVEL / area_count):
                robust_sample = sample
        return robust_sample


def _compute_deviances(null: OverdispersedNull, observed: Floats) -> Floats:
    """The Poisson or binomial deviance of each effective count, on the side to which it departs."""
    counts = np.where(observed > null.mean, *(null.compute_effective_counts(observed, side) for side in (1, -1)))
    mean = null.weights * null.mean
    deviances = special.kl_div(counts.clip(0), mean.clip(1e-300))
    if null.trials is not None:
        trials = null.weights * null.trials
        deviances += special.kl_div((trials - counts).clip(0), (trials - mean).clip(1e-300))
    return 2 * deviances
