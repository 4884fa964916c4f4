"""Binomial and beta-binomial regression with an offset, by maximum likelihood (Crowder 1978).

An area's proportion is Beta(a, b) = Beta(s p, s q), where q = 1 - p and logit p = logit(expected / trials) + predictor.
The shape is s times the overall p q, so 1 / sqrt(shape) approximates the sd of the log odds, and for a rare outcome it
is the negative binomial's shape. An infinite shape is the binomial model.
"""

import math

import numpy as np

from ..arrays import Floats
from ..stats.rising_factorial import compute_log_rising, compute_rising_derivatives
from .design import DesignMatrix
from .likelihood import GlmLikelihood, GlmResult

# If every area has only cases or only non-cases, the likelihood increases as s tends to 0, where the prior is improper.
_MIN_PRIOR_TRIALS = 0.01


class BetaBinomialLikelihood(GlmLikelihood):
    max_risk: Floats

    def __init__(self, observed: Floats, expected: Floats, trials: Floats, design: DesignMatrix) -> None:
        super().__init__(observed, expected, design)
        self.trials = trials
        self.max_risk = trials / expected
        self._non_cases = trials - observed
        self._inverse_odds = (trials - expected) / expected
        self._distinct_trials, self._frequencies = np.unique(trials, return_counts=True)
        overall_proportion = float(observed.sum() / trials.sum())
        self._shape_per_trial = overall_proportion * (1 - overall_proportion)
        self._min_shape = _MIN_PRIOR_TRIALS * self._shape_per_trial
        # Without strata the expected odds are constant, and broadcasting one value halves the time.
        if np.ptp(self._inverse_odds) < 1e-13 * self._inverse_odds[0]:
            self._inverse_odds = self._inverse_odds[:1]
        self._derivative_cache: tuple[GlmResult, tuple[Floats, ...]] | None = None

    def compute_prior_trials(self, shape: float) -> float:
        """Return s, the prior's equivalent number of trials."""
        return shape / self._shape_per_trial

    def compute_prior_cases(self, fit: GlmResult) -> float:
        return self.compute_prior_trials(fit.shape) * float((fit.mean / self.trials).mean())

    def _compute_proportions(self, predictor: Floats) -> tuple[Floats, Floats]:
        """Return p and q, without the cancellation in 1 - p."""
        inverse_odds = self._inverse_odds * np.exp(-predictor.clip(-150, 150))
        p = 1 / (1 + inverse_odds)
        return p, inverse_odds * p

    def evaluate(self, coefficients: Floats, shape: float) -> GlmResult:
        p, q = self._compute_proportions(self.compute_linear_predictor(coefficients))
        log_likelihood = float((self.observed * np.log(p) + self._non_cases * np.log(q)).sum())
        if math.isfinite(shape):
            s = np.array([self.compute_prior_trials(shape)])
            log_likelihood += (
                compute_log_rising(s * p, self.observed) + compute_log_rising(s * q, self._non_cases)
            ).sum()
            log_likelihood -= float(self._frequencies @ compute_log_rising(s, self._distinct_trials))
        return GlmResult(coefficients=coefficients, shape=shape, mean=self.trials * p, log_likelihood=log_likelihood)

    def compute_risk(self, coefficients: Floats) -> Floats:
        return self._compute_proportions(self.compute_linear_predictor(coefficients))[0] * self.max_risk

    def compute_shrinkage(self, fit: GlmResult) -> Floats:
        return 1 / (1 + self.trials / self.compute_prior_trials(fit.shape))

    def compute_posterior_moments(self, predictor: Floats, shape: float) -> tuple[Floats, Floats]:
        p, q = self._compute_proportions(predictor)
        if math.isinf(shape):
            return p * self.max_risk, np.zeros_like(self.max_risk)
        s = self.compute_prior_trials(shape)
        posterior_trials = s + self.trials
        scale = self.max_risk / posterior_trials
        mean = (s * p + self.observed) * scale
        return mean, mean * (s * q + self._non_cases) * scale / (posterior_trials + 1)

    def compute_variance_inflation(self, fit: GlmResult) -> Floats:
        # A single trial has no overdispersion, but callers need a positive value to bound their search.
        return np.maximum(self.trials - 1, 1e-3) * self._shape_per_trial

    def compute_overdispersion_scores(self, baseline: GlmResult) -> tuple[Floats, Floats]:
        """Return each area's score for the intraclass correlation, and n (n - 1), its mean per unit of correlation."""
        p, q = self._compute_proportions(self.compute_linear_predictor(baseline.coefficients))
        residuals = self.observed - baseline.mean
        scores = residuals * (residuals - (q - p)) / (p * q) - self.trials
        return np.where(self.trials > 1, scores, 0), self.trials * np.maximum(self.trials - 1, 0)

    def compute_score_and_information(self, fit: GlmResult) -> tuple[Floats, Floats]:
        matrix = self.design.matrix
        if math.isinf(fit.shape):
            p, q = self._compute_proportions(self.compute_linear_predictor(fit.coefficients))
            return matrix @ (self.observed * q - self._non_cases * p), (matrix * (fit.mean * q)) @ matrix.T
        p, q, score_a, score_b, information_a, information_b = self._compute_beta_derivatives(fit)
        jacobian = self.compute_prior_trials(fit.shape) * p * q
        scores, weights = jacobian * (score_a - score_b), jacobian * jacobian * (information_a + information_b)
        information = (matrix * (weights - (q - p) * scores)) @ matrix.T
        # Far from the maximum, the information can be indefinite. Its first term alone gives an ascent direction.
        if np.linalg.eigvalsh(information)[0] <= 0:
            information = (matrix * weights) @ matrix.T
        return matrix @ scores, information

    def _compute_beta_derivatives(self, fit: GlmResult) -> tuple[Floats, ...]:
        """Return p, q, and the scores and informations of a and b. Cached, because each Newton step calls it twice."""
        if self._derivative_cache is None or self._derivative_cache[0] is not fit:
            s = self.compute_prior_trials(fit.shape)
            p, q = self._compute_proportions(self.compute_linear_predictor(fit.coefficients))
            score_a, information_a = compute_rising_derivatives(s * p, self.observed)
            score_b, information_b = compute_rising_derivatives(s * q, self._non_cases)
            self._derivative_cache = fit, (p, q, score_a, score_b, information_a, information_b)
        return self._derivative_cache[1]

    def _compute_shape_derivatives(self, fit: GlmResult) -> tuple[float, float, Floats]:
        p, q, score_a, score_b, information_a, information_b = self._compute_beta_derivatives(fit)
        s = self.compute_prior_trials(fit.shape)
        score_s, information_s = compute_rising_derivatives(np.array([s]), self._distinct_trials)
        score = s * ((p * score_a + q * score_b).sum() - self._frequencies @ score_s)
        information = s**2 * ((p * p * information_a + q * q * information_b).sum() - self._frequencies @ information_s)
        cross_information = s * p * q * (s * (p * information_a - q * information_b) - (score_a - score_b))
        return float(score), float(information - score), self.design.matrix @ cross_information

    def fit_baseline(self) -> GlmResult:
        start = np.zeros(len(self.design.matrix))
        expected_odds = self.expected.sum() / (self.trials - self.expected).sum()
        start[0] = math.log(self.observed.sum() / self._non_cases.sum() / expected_odds)
        return self.fit_coefficients(start, math.inf)

    def _estimate_initial_variances(self, baseline: GlmResult) -> list[float]:
        scores, pair_counts = self.compute_overdispersion_scores(baseline)
        correlations = (
            (scores / self.trials).sum() / (pair_counts / self.trials).sum(),
            scores.sum() / pair_counts.sum(),
        )
        return [float(value / (1 - min(value, 0.9)) / self._shape_per_trial) for value in correlations]

    def fit_overdispersed(self, baseline: GlmResult) -> GlmResult:
        return super().fit_overdispersed(baseline) if self.trials.max() > 1 else baseline
