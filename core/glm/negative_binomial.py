"""Poisson and negative binomial regression with an offset, by maximum likelihood.

A count has mean m = expected * exp(x'b) and variance m + m^2 / shape. An infinite shape is the Poisson model.
"""

import math

import numpy as np
from scipy import special

from ..arrays import Floats
from .design import DesignMatrix
from .likelihood import GlmLikelihood, GlmResult


class NegativeBinomialLikelihood(GlmLikelihood):
    def __init__(self, observed: Floats, expected: Floats, design: DesignMatrix) -> None:
        super().__init__(observed, expected, design)
        # Terms that depend only on the observed count are evaluated once for each distinct count.
        self._distinct_counts, self._frequencies = np.unique(observed, return_counts=True)

    def evaluate(self, coefficients: Floats, shape: float) -> GlmResult:
        mean = self.expected * self.compute_risk(coefficients)
        linear_term = float(self._sufficient_statistics @ coefficients)
        if math.isinf(shape):
            log_likelihood = linear_term - mean.sum()
        else:
            is_positive = self._distinct_counts > 0
            counts = self._distinct_counts[is_positive]
            # The beta function keeps gammaln(count + shape) - gammaln(shape) accurate at large shapes.
            log_rising = special.gammaln(counts) - special.betaln(counts, shape) - counts * math.log(shape)
            mean_term = (self.observed + shape) @ np.log1p(mean / shape)
            log_likelihood = linear_term + self._frequencies[is_positive] @ log_rising - mean_term
        return GlmResult(coefficients=coefficients, shape=shape, mean=mean, log_likelihood=log_likelihood)

    def compute_risk(self, coefficients: Floats) -> Floats:
        return np.exp(self.compute_linear_predictor(coefficients))

    def compute_prior_cases(self, fit: GlmResult) -> float:
        return fit.shape

    def compute_shrinkage(self, fit: GlmResult) -> Floats:
        return 1 / (1 + fit.mean / fit.shape)

    def compute_posterior_moments(self, predictor: Floats, shape: float) -> tuple[Floats, Floats]:
        if math.isinf(shape):
            return np.exp(predictor) * np.ones_like(self.expected), np.zeros_like(self.expected)
        scale = 1 / (shape * np.exp(-predictor) + self.expected)
        mean = (shape + self.observed) * scale
        return mean, mean * scale

    def compute_variance_inflation(self, fit: GlmResult) -> Floats:
        return fit.mean

    def compute_score_and_information(self, fit: GlmResult) -> tuple[Floats, Floats]:
        shrinkage, matrix = self.compute_shrinkage(fit), self.design.matrix
        weights = fit.mean * (1 + self.observed / fit.shape) * shrinkage * shrinkage
        return matrix @ ((self.observed - fit.mean) * shrinkage), (matrix * weights) @ matrix.T

    def fit_baseline(self) -> GlmResult:
        start = np.zeros(len(self.design.matrix))
        start[0] = math.log(self.observed.sum() / self.expected.sum())
        return self.fit_coefficients(start, math.inf) if self.design.names else self.evaluate(start, math.inf)

    def _estimate_initial_variances(self, baseline: GlmResult) -> list[float]:
        mean = baseline.mean
        excess = (self.observed - mean) ** 2 - self.observed
        return [float((excess / mean).sum() / mean.sum()), float(excess.sum() / (mean @ mean))]

    def _compute_shape_derivatives(self, fit: GlmResult) -> tuple[float, float, Floats]:
        shape, mean = fit.shape, fit.mean
        reciprocal = 1 / (shape + mean)
        residuals, data_weights = (self.observed - mean) * reciprocal, mean * reciprocal
        digamma = self._frequencies @ (special.digamma(self._distinct_counts + shape) - special.digamma(shape))
        trigamma = self._frequencies @ (special.zeta(2, self._distinct_counts + shape) - special.zeta(2, shape))
        score = shape * (digamma - np.log1p(mean / shape).sum() - residuals.sum())
        curvature = shape**2 * (trigamma + residuals @ reciprocal) + shape * data_weights.sum() + score
        return score, -curvature, -shape * (self.design.matrix @ (residuals * data_weights))
