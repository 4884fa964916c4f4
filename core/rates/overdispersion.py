"""Tests for extra-Poisson or extra-binomial variation between areas."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ..arrays import Floats
from ..feedback import NULL_FEEDBACK, Feedback
from ..glm.beta_binomial import BetaBinomialLikelihood
from ..glm.design import build_design
from ..glm.likelihood import GlmResult
from ..glm.model_setup import build_likelihood
from ..glm.negative_binomial import NegativeBinomialLikelihood
from ..messages import Message
from ..stats.counts import select_usable_counts
from ..stats.inference import SIGNIFICANCE_LEVEL, compute_monte_carlo_p_value
from ..stats.sampling import sample_negative_binomial, simulate_block_sums
from .binomial_pearson import estimate_beta_concentration, simulate_binomial_pearson

type _Simulator = Callable[[int, np.random.Generator, Feedback], Floats]


@dataclass(frozen=True, kw_only=True)
class StatisticResult:
    statistic: float
    p_value: float


@dataclass(frozen=True, kw_only=True)
class SimulationResult(StatisticResult):
    simulated: Floats


@dataclass(frozen=True, kw_only=True)
class OverdispersionResult:
    """If `is_binomial`, the `poisson` test is binomial and the two `gamma` tests are beta-binomial."""

    poisson: SimulationResult
    moment_gamma: SimulationResult
    likelihood_gamma: SimulationResult
    dean: StatisticResult
    dean_adjusted: StatisticResult
    likelihood_ratio: StatisticResult
    degrees_of_freedom: int
    exclusions: tuple[Message, ...]
    is_binomial: bool = False

    @property
    def dispersion(self) -> float:
        return self.poisson.statistic / self.degrees_of_freedom

    @property
    def is_overdispersed(self) -> bool:
        return self.poisson.p_value <= SIGNIFICANCE_LEVEL

    @property
    def has_outliers(self) -> bool:
        """Whether the test rejects even the maximum likelihood mixture, which global EB smoothing assumes."""
        return self.likelihood_gamma.p_value <= SIGNIFICANCE_LEVEL


@dataclass(frozen=True, kw_only=True)
class _ModelFits:
    """The fits and statistics of either the Poisson or the binomial model."""

    pearson: float
    simulators: list[_Simulator]
    """For equal risk, the mixture fitted by moments, and the mixture fitted by maximum likelihood."""
    score_statistics: Floats
    null_fit: GlmResult
    overdispersed_fit: GlmResult


def run_overdispersion_tests(
    observed: ArrayLike,
    expected: ArrayLike,
    simulation_count: int,
    rng: np.random.Generator,
    feedback: Feedback = NULL_FEEDBACK,
    *,
    trials: ArrayLike | None = None,
) -> OverdispersionResult:
    """Pearson's statistic against three simulated models, Dean's (1992) score tests and the likelihood ratio test.

    The likelihood ratio's null lies on the boundary, so its p-value is half the chi-square tail (Self & Liang 1987).
    `trials`, the population at risk, selects the binomial model.
    """
    counts = select_usable_counts(observed, expected, trials)
    counts.require_comparable()
    # Sorting makes the result independent of row order, and lets similar areas share a sampling table.
    is_binomial = counts.trials is not None
    columns = np.array([column for column in (counts.observed, counts.expected, counts.trials) if column is not None])
    columns = columns.take(np.lexsort(columns), axis=1)
    fits = _fit_binomial_models(*columns) if is_binomial else _fit_poisson_models(*columns)

    tests = []
    for index, simulate in enumerate(fits.simulators):
        simulated = simulate(simulation_count, rng, feedback.create_subtask(index / 3, (index + 1) / 3))
        tests.append(
            SimulationResult(
                statistic=fits.pearson,
                p_value=compute_monte_carlo_p_value(fits.pearson, simulated),
                simulated=simulated,
            )
        )
    dean, dean_adjusted = (
        StatisticResult(statistic=score, p_value=float(special.ndtr(-score)))
        for score in fits.score_statistics.tolist()
    )
    likelihood_ratio = _compare_fits(fits.null_fit, fits.overdispersed_fit)
    degrees_of_freedom = counts.observed.size - 1
    return OverdispersionResult(
        poisson=tests[0],
        moment_gamma=tests[1],
        likelihood_gamma=tests[2],
        dean=dean,
        dean_adjusted=dean_adjusted,
        likelihood_ratio=likelihood_ratio,
        degrees_of_freedom=degrees_of_freedom,
        exclusions=counts.exclusions,
        is_binomial=is_binomial,
    )


def run_likelihood_ratio_test(
    observed: ArrayLike, expected: ArrayLike, trials: ArrayLike | None = None
) -> StatisticResult:
    """The likelihood ratio test of equal risk, which needs no simulation and is valid with few cases."""
    counts = select_usable_counts(observed, expected, trials)
    counts.require_comparable()
    model = build_likelihood(counts, build_design(counts.observed.size))
    null_fit = model.fit_baseline()
    return _compare_fits(null_fit, model.fit_overdispersed(null_fit))


def _compare_fits(null_fit: GlmResult, overdispersed_fit: GlmResult) -> StatisticResult:
    statistic = float(2 * (overdispersed_fit.log_likelihood - null_fit.log_likelihood))
    return StatisticResult(
        statistic=statistic, p_value=float(special.chdtrc(1, statistic)) / 2 if statistic > 0 else 1.0
    )


def _fit_poisson_models(cases: Floats, expected: Floats) -> _ModelFits:
    model = NegativeBinomialLikelihood(cases, expected, build_design(cases.size))
    null_fit = model.fit_baseline()
    overdispersed_fit = model.fit_overdispersed(null_fit)
    moment_shape, moment_mean = estimate_gamma_by_moments(cases, expected)
    pearson = float(((cases - null_fit.mean) ** 2 / null_fit.mean).sum())
    models = [
        (null_fit.mean, math.inf),
        (moment_mean * expected, moment_shape),
        (overdispersed_fit.mean, overdispersed_fit.shape),
    ]

    excess = ((cases - null_fit.mean) ** 2 - cases).sum()
    sum_of_squares = null_fit.mean @ null_fit.mean
    scores = np.array([excess, excess + sum_of_squares / null_fit.mean.sum()]) / math.sqrt(2 * sum_of_squares)
    return _ModelFits(
        pearson=pearson,
        simulators=[partial(simulate_poisson_pearson, *parameters) for parameters in models],
        score_statistics=scores,
        null_fit=null_fit,
        overdispersed_fit=overdispersed_fit,
    )


def _fit_binomial_models(cases: Floats, expected: Floats, trials: Floats) -> _ModelFits:
    """The score test is Tarone's (1979), in Dean's form for proportions that differ between areas."""
    model = BetaBinomialLikelihood(cases, expected, trials, build_design(cases.size))
    null_fit = model.fit_baseline()
    overdispersed_fit = model.fit_overdispersed(null_fit)
    variances = null_fit.mean * (1 - null_fit.mean / trials)
    pearson = float(((cases - null_fit.mean) ** 2 / variances).sum())
    models = [
        (null_fit.mean / trials, trials, math.inf),
        (null_fit.mean / trials, trials, estimate_beta_concentration(pearson, variances, trials)),
        (overdispersed_fit.mean / trials, trials, model.compute_prior_trials(overdispersed_fit.shape)),
    ]

    excess, excess_variances = model.compute_overdispersion_scores(null_fit)
    bias_correction = np.maximum(trials - 1, 0) @ variances / variances.sum()
    scores = (excess.sum() + np.array([0, bias_correction])) / math.sqrt(2 * excess_variances.sum() or 1)
    return _ModelFits(
        pearson=pearson,
        simulators=[partial(simulate_binomial_pearson, *parameters) for parameters in models],
        score_statistics=scores,
        null_fit=null_fit,
        overdispersed_fit=overdispersed_fit,
    )


def simulate_poisson_pearson(
    means: Floats, shape: float, simulation_count: int, rng: np.random.Generator, feedback: Feedback = NULL_FEEDBACK
) -> Floats:
    """Simulate Pearson's statistic, with the ascending `means` m rescaled to each simulated map's total.

    It equals sum(m) sum(O^2 / m) / sum(O) - sum(O), so two running sums for each map are sufficient.
    """

    def simulate_block(block: slice, block_rng: np.random.Generator) -> Floats:
        counts = sample_negative_binomial(means[block], shape, simulation_count, block_rng)
        totals = np.ones(len(counts)) @ counts
        return np.array([totals, (1 / means[block]) @ np.square(counts, out=counts)])

    totals, weighted_squares = simulate_block_sums(simulate_block, means.size, simulation_count, rng, feedback)
    return np.maximum(means.sum() * weighted_squares / np.maximum(totals, 1) - totals, 0)


def estimate_gamma_by_moments(observed: Floats, expected: Floats) -> tuple[float, float]:
    """The (shape, mean) of the gamma distribution of risks, by Clayton and Kaldor's (1987) iterated moments."""
    poisson_estimate = math.inf, float(observed.sum() / expected.sum())
    risks = observed / expected
    mean, variance = risks.mean(), risks.var(ddof=1)
    for _ in range(1000):
        if variance * expected.max() < 1e-6 * mean:
            return poisson_estimate
        rate = mean / variance
        risks = (observed + mean * rate) / (expected + rate)
        previous_variance, mean = variance, risks.mean()
        variance = np.dot(1 + rate / expected, (risks - mean) ** 2) / (risks.size - 1)
        if abs(variance - previous_variance) < 1e-9 * variance:
            break
    return float(mean * mean / variance), float(mean)
