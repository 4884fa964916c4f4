"""A dense Gaussian process with correlation exp(-distance / scale), for up to a few hundred sites."""

import functools
import math

import numpy as np
from scipy.spatial.distance import cdist

from ..arrays import Floats
from .conditional import ConditionalPosterior
from .multifrontal import invert_cholesky_factor
from .priors import FieldStructure, SparsePrecision, transform_to_exponential

MAX_SITE_COUNT = 500
_SHORT_SCALE_FRACTION = 0.01
_JITTER = 1e-8
_BLOCK_SIZE = 2000


class ExponentialProcess:
    def __init__(self, sites: Floats) -> None:
        self._sites, self._distances = sites, cdist(sites, sites)
        self.field = FieldStructure.build_unconstrained(len(sites), *np.triu_indices(len(sites), 1))
        self._get_inverse = functools.lru_cache(4)(self._invert_correlations)

    def compute_scale(self, normal_score: float) -> float:
        """Transform `normal_score` to a scale, with the prior P(scale < 0.01 * maximum distance) = 0.05."""
        max_distance = self._distances.max()
        inverse_scale = transform_to_exponential(-normal_score, 1 / (_SHORT_SCALE_FRACTION * max_distance), 0.05)
        return 1 / max(inverse_scale, 0.01 / max_distance)

    def _invert_correlations(self, scale: float) -> tuple[Floats, float]:
        """Return the inverse of the correlation matrix, and the log determinant of that inverse."""
        factor = invert_cholesky_factor(np.exp(self._distances / -scale) + _JITTER * np.eye(len(self._sites)))
        return factor.T @ factor, 2 * np.log(factor.diagonal()).sum()

    def build_precision(self, sd: float, scale: float) -> SparsePrecision:
        inverse, log_determinant = self._get_inverse(scale)
        return SparsePrecision(
            inverse.diagonal() / sd**2,
            inverse[self.field.first, self.field.second] / sd**2,
            log_determinant - 2 * self.field.node_count * math.log(sd),
        )

    def predict(
        self, posterior: ConditionalPosterior, sd: float, scale: float, points: Floats, design: Floats
    ) -> tuple[Floats, Floats]:
        """Return the kriging mean and variance of the linear predictor at `points`."""
        inverse, field = self._get_inverse(scale)[0], self.field
        covariance = np.diag(posterior.field_variance)
        covariance[field.first, field.second] = covariance[field.second, field.first] = posterior.field_covariance
        variance_reduction = sd**2 * inverse - inverse @ covariance @ inverse
        dual_weights = inverse @ np.column_stack([posterior.field_mean, posterior.field_loadings])
        blocks = []
        for start in range(0, len(points), _BLOCK_SIZE):
            rows = slice(start, start + _BLOCK_SIZE)
            correlations = np.exp(cdist(points[rows], self._sites) / -scale)
            kriged = correlations @ dual_weights
            variance = sd**2 - np.einsum("ij,ij->i", correlations @ variance_reduction, correlations)
            blocks.append(posterior.add_fixed_effects(design[rows], kriged[:, 0], variance, kriged[:, 1:]))
        mean, variance = np.concatenate(blocks, axis=1)
        return mean, variance
