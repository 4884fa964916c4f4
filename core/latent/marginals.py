"""The marginal posterior of each observation's risk: likelihood times cavity, mixed over the hyperparameters."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from ..arrays import Floats, interpolate_columns
from ..feedback import NULL_FEEDBACK, Feedback
from .integration import LatentPosterior

# The sinh transform concentrates the grid near the mean, and extends it to 11 standard deviations.
_UNIFORM_GRID = np.linspace(-2.4, 2.4, 45)[:, None]
_STANDARD_GRID, _JACOBIAN = 2 * np.sinh(_UNIFORM_GRID), np.cosh(_UNIFORM_GRID)
_BLOCK_SIZE = 1000


@dataclass(frozen=True, kw_only=True)
class MarginalsResult:
    mean: Floats
    sd: Floats
    quantiles: Floats
    """A row for each normal score."""


def compute_marginals(
    posterior: LatentPosterior, normal_scores: Floats, feedback: Feedback = NULL_FEEDBACK
) -> MarginalsResult:
    """Return the moments of each risk, and its quantiles at the probabilities `ndtr(normal_scores)`."""
    centre, variance = posterior.compute_moments(lambda point: (point.tilted.mean, point.tilted.variance))
    shapes = [point.prior.shape for point in posterior.points]
    blocks = []
    for start in range(0, centre.size, _BLOCK_SIZE):
        feedback.set_progress(start / centre.size)
        rows = slice(start, start + _BLOCK_SIZE)
        observations = posterior.model.observations.take(rows)
        grid = centre[rows] + np.sqrt(variance[rows]) * _STANDARD_GRID
        log_likelihoods = {shape: observations.compute_log_density(grid, shape) for shape in set(shapes)}
        density = np.zeros(grid.shape)
        for (weight, point), shape in zip(posterior, shapes):
            cavity_variance = point.cavity_variance[rows]
            log_density = np.square(grid - point.cavity_mean[rows]) * (-0.5 / cavity_variance)
            log_density += log_likelihoods[shape] - point.tilted.log_normaliser[rows]
            density += np.exp(log_density, out=log_density) * (weight / np.sqrt(cavity_variance))
        density *= _JACOBIAN
        density /= density.sum(axis=0)
        # The trapezoid rule with the Euler-Maclaurin correction.
        cdf = np.cumsum(density, axis=0) - density / 2 - np.gradient(density, axis=0) / 12
        grid_scores = np.maximum.accumulate(special.ndtri(cdf.clip(1e-15, 1 - 1e-15)))
        risks = observations.compute_risk(grid)
        mean = (density * risks).sum(axis=0)
        sd = np.sqrt((density * (risks - mean) ** 2).sum(axis=0))
        quantiles = [
            observations.compute_risk(interpolate_columns(score, grid_scores, grid)) for score in normal_scores
        ]
        blocks.append([mean, sd, *quantiles])
    mean, sd, *quantiles = np.concatenate(blocks, axis=1)
    return MarginalsResult(mean=mean, sd=sd, quantiles=np.array(quantiles))
