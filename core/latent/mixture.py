"""The posterior of the linear predictor at unobserved locations: a Gaussian mixture over the hyperparameters."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from ..arrays import Floats
from ..feedback import NULL_FEEDBACK, Feedback
from .conditional import ConditionalPosterior
from .integration import LatentPosterior

_HERMITE_NODES, _HERMITE_WEIGHTS = np.polynomial.hermite_e.hermegauss(15)


@dataclass(frozen=True, kw_only=True)
class GaussianMixture:
    """`means` and `sds` have a row for each integration point and a column for each location."""

    weights: Floats
    means: Floats
    sds: Floats

    @classmethod
    def from_posterior(
        cls,
        posterior: LatentPosterior,
        predict: Callable[[Floats, ConditionalPosterior], tuple[Floats, Floats]],
        feedback: Feedback = NULL_FEEDBACK,
    ) -> Self:
        """`predict` maps the hyperparameters and their conditional posterior to means and variances."""
        moments = []
        for index, point in enumerate(posterior.points):
            feedback.set_progress(index / len(posterior.points))
            moments.append(predict(point.hyperparameters, posterior.model.compute_conditional(point)))
        means, variances = np.swapaxes(moments, 0, 1)
        return cls(weights=posterior.weights, means=means, sds=np.sqrt(np.maximum(variances, 1e-18)))

    def compute_mean(self, transform: Callable[[Floats], Floats]) -> Floats:
        """Return the mean of `transform(predictor)`, by Gauss-Hermite quadrature."""
        terms = (
            weight * transform(self.means + node * self.sds) for node, weight in zip(_HERMITE_NODES, _HERMITE_WEIGHTS)
        )
        return self.weights @ sum(terms, np.zeros(self.means.shape)) / _HERMITE_WEIGHTS.sum()

    def compute_exceedance(self, threshold: Floats | float) -> Floats:
        """Return P(predictor > `threshold`)."""
        return self.weights @ special.ndtr((self.means - threshold) / self.sds)

    def compute_quantile(self, probability: float) -> Floats:
        """Bisect between the lowest and the highest quantile of the components."""
        component_quantiles = self.means + special.ndtri(probability) * self.sds
        low, high = component_quantiles.min(axis=0), component_quantiles.max(axis=0)
        for _ in range(10):
            middle = (low + high) / 2
            is_above = self.compute_exceedance(middle) > 1 - probability
            low, high = np.where(is_above, middle, low), np.where(is_above, high, middle)
        return (low + high) / 2

    def compute_limits(self, confidence_level: float) -> Floats:
        """Return the lower and upper equal-tailed credible limits, as two rows."""
        return np.array([self.compute_quantile((1 + sign * confidence_level) / 2) for sign in (-1, 1)])
