"""The posterior of the errors' spatial covariance, and simulated errors from it.

The errors are a Matérn field plus independent noise. Distance is either uniform, or relative to the local spacing of
the areas (Paciorek & Schervish 2006), as it is where dependence follows the neighbour graph.
"""

import itertools
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from ...arrays import Floats, Integers
from ...feedback import NULL_FEEDBACK, Feedback
from .regression_data import RegressionData

_MAX_SAMPLE_SIZE = 400
_RANGE_COUNT = 7
_NOISE_FRACTIONS = np.array([1e-4, 0.001, 0.004, 0.015, 0.05, 0.12, 0.25, 0.4, 0.55, 0.7, 0.82, 0.92, 0.98])
_SLOPE_VARIANCES = np.array([1e-9, 0.03, 0.3, 3, 30, 300])
_SLOPE_LOG_PRIOR = np.log([0.75, 0.05, 0.05, 0.05, 0.05, 0.05])
_MAX_SLOPE_BASIS_SIZE = 48
_SPACING_NEIGHBOUR_COUNT = 8
_CONDITIONING_COUNT = 20
_BLOCK_SIZE = 500
_MIN_DISTANCE = 1e-9


@dataclass(frozen=True)
class MaternKernel:
    points: Floats
    ranges: Floats
    """The correlation range at each point."""
    is_smooth: bool
    """Smoothness 5/2 if true, else 1/2."""

    def compute_correlations(self, indices: Integers) -> Floats:
        """Return a correlation matrix for the last axis of `indices`."""
        first, second = indices[..., :, None], indices[..., None, :]
        squared_range = (self.ranges[first] ** 2 + self.ranges[second] ** 2) / 2
        distance = np.sqrt(sum((axis[first] - axis[second]) ** 2 for axis in self.points.T) / squared_range)
        # With this exponent the matrix is positive definite in the points' dimension.
        overlap = (self.ranges[first] * self.ranges[second] / squared_range) ** (self.points.shape[1] / 2)
        if self.is_smooth:
            distance *= np.sqrt(5)
            overlap *= 1 + distance + distance**2 / 3
        return overlap * np.exp(-distance)


def simulate_errors(
    data: RegressionData, points: Floats, noise: Floats, rng: np.random.Generator, feedback: Feedback = NULL_FEEDBACK
) -> Floats:
    """Return errors on the scale of `data.columns`, each column from its own posterior draw of the covariance.

    `noise` is the independent part before scaling: unit variance, a row for each area and a column for each draw.
    """
    kernels, sample, draw_count = _build_kernels(points), _sample_areas(points, rng), noise.shape[1]
    log_posterior, sums_of_squares = _compute_posterior(data, kernels, sample, feedback.create_subtask(0, 0.5))
    probabilities = np.exp(log_posterior - log_posterior.max()).ravel()
    draws = rng.choice(probabilities.size, draw_count, p=probabilities / probabilities.sum())
    kernel_indices, fraction_indices, _ = np.unravel_index(draws, log_posterior.shape)
    variances = sums_of_squares.ravel()[draws] / rng.chisquare(sample.size - len(data.terms), draw_count)
    noise_fractions = _NOISE_FRACTIONS[fraction_indices]

    errors = noise * np.sqrt(variances * noise_fractions)
    field_sds: Floats = np.asarray(np.sqrt(variances * (1 - noise_fractions)))
    order = rng.permutation(len(points))
    predecessors = _find_predecessors(points[order])
    for index in np.unique(kernel_indices).tolist():
        feedback.set_progress(0.5 + 0.5 * index / len(kernels))
        columns = np.flatnonzero(kernel_indices == index)
        fields = _simulate_fields(kernels[index], order, predecessors, columns.size, rng)
        errors[:, columns] += data.root_weights[:, None] * fields * field_sds[columns]
    return errors


def _compute_extent(points: Floats) -> float:
    """Return a robust estimate of the width of the map, which a remote island does not inflate."""
    return max(2.5 * float(np.median(np.linalg.norm(points - np.median(points, axis=0), axis=1))), _MIN_DISTANCE)


def _build_kernels(points: Floats) -> list[MaternKernel]:
    distinct = np.unique(points, axis=0)
    spacings = KDTree(distinct).query(points, [min(_SPACING_NEIGHBOUR_COUNT + 1, len(distinct))])[0][:, 0]
    spacings = spacings.clip(_MIN_DISTANCE)
    spacing = float(np.median(spacings))
    ranges = np.geomspace(spacing / 3, max(_compute_extent(points) / 2, spacing), _RANGE_COUNT)
    return [
        MaternKernel(points, correlation_range * relative_spacings, is_smooth)
        for relative_spacings, correlation_range, is_smooth in itertools.product(
            (np.ones(len(points)), spacings / spacing), ranges, (False, True)
        )
    ]


def _sample_areas(points: Floats, rng: np.random.Generator) -> Integers:
    """The likelihood is cubic in the areas. Scattered groups of four inform both short and long ranges."""
    if len(points) <= _MAX_SAMPLE_SIZE:
        return np.arange(len(points))
    centres = rng.choice(len(points), _MAX_SAMPLE_SIZE // 4, replace=False)
    return np.union1d(centres, KDTree(points).query(points[centres], 4)[1])


def _build_slope_basis(covariates: Floats, points: Floats) -> Floats:
    """Return a basis for smoothly varying slopes, so that a real local association is not counted as error."""
    kernel = MaternKernel(points, np.full(len(points), _compute_extent(points) / 3), is_smooth=False)
    eigenvalues, eigenvectors = np.linalg.eigh(kernel.compute_correlations(np.arange(len(points))))
    largest = slice(-max(_MAX_SLOPE_BASIS_SIZE // covariates.shape[1], 4), None)
    surfaces = eigenvectors[:, largest] * np.sqrt(eigenvalues[largest].clip(0))
    return (covariates[:, :, None] * surfaces[:, None, :]).reshape(len(points), -1)


def _compute_posterior(
    data: RegressionData, kernels: list[MaternKernel], sample: Integers, feedback: Feedback
) -> tuple[Floats, Floats]:
    """Return the log posterior and the generalised sum of squares, by kernel, noise fraction and slope variance.

    The coefficients and the overall variance are integrated out, which gives the restricted likelihood.
    """
    design, outcome, root_weights = data.columns[sample, :-1], data.columns[sample, -1], data.root_weights[sample]
    # Orthonormal even if a rare category is missing from the sample.
    fixed = np.linalg.qr(design)[0]
    random = _build_slope_basis(design[:, 1:], kernels[0].points[sample])
    columns = np.column_stack([fixed, random, outcome - fixed @ (fixed.T @ outcome)])
    is_random = np.repeat([0, 1, 0], [fixed.shape[1], random.shape[1], 1])
    penalties = np.diag(is_random) / _SLOPE_VARIANCES[:, None, None]
    log_prior = _SLOPE_LOG_PRIOR - random.shape[1] / 2 * np.log(_SLOPE_VARIANCES)
    log_posterior, sums_of_squares = np.empty((2, len(kernels), _NOISE_FRACTIONS.size, _SLOPE_VARIANCES.size))
    for index, kernel in enumerate(kernels):
        feedback.set_progress(index / len(kernels))
        eigenvalues, eigenvectors = np.linalg.eigh(
            kernel.compute_correlations(sample) * np.outer(root_weights, root_weights)
        )
        variances = np.outer(1 - _NOISE_FRACTIONS, eigenvalues) + _NOISE_FRACTIONS[:, None]
        whitened = (eigenvectors.T @ columns) / np.sqrt(variances)[:, :, None]
        products = whitened.transpose(0, 2, 1) @ whitened
        pivots = np.diagonal(np.linalg.cholesky(products[:, None] + penalties), axis1=2, axis2=3)
        sums_of_squares[index] = pivots[..., -1] ** 2
        log_posterior[index] = (
            log_prior
            - np.log(variances).sum(axis=1)[:, None] / 2
            - np.log(pivots[..., :-1]).sum(axis=2)
            - (sample.size - fixed.shape[1]) * np.log(pivots[..., -1])
        )
    return log_posterior, sums_of_squares


def _find_predecessors(points: Floats) -> Integers:
    """Return each point's nearest earlier points. The first rows have too few, and are padded with later points."""
    count, blocks = min(_CONDITIONING_COUNT, len(points) - 1), []
    for start in range(0, len(points), _BLOCK_SIZE):
        rows = np.arange(start, min(start + _BLOCK_SIZE, len(points)))
        distances = cdist(points[rows], points[: rows[-1] + 1])
        distances[np.arange(rows[-1] + 1) >= rows[:, None]] = np.inf
        blocks.append(np.argpartition(distances, count - 1)[:, :count])
    return np.vstack(blocks)


def _simulate_fields(
    kernel: MaternKernel, order: Integers, predecessors: Integers, field_count: int, rng: np.random.Generator
) -> Floats:
    """Each area in `order` is drawn given its nearest predecessors (Vecchia 1988), in time linear in the areas."""
    fields = rng.standard_normal((order.size, field_count))
    identity = np.eye(predecessors.shape[1])
    for start in range(0, order.size, _BLOCK_SIZE):
        rows = np.arange(start, min(start + _BLOCK_SIZE, order.size))
        areas = order[np.column_stack([predecessors[rows], rows])]
        correlations, is_earlier = kernel.compute_correlations(areas), predecessors[rows] < rows[:, None]
        cross_correlations = correlations[:, :-1, -1] * is_earlier
        predecessor_correlations = np.where(
            is_earlier[:, :, None] & is_earlier[:, None, :], correlations[:, :-1, :-1], identity
        )
        weights = np.linalg.solve(predecessor_correlations + 1e-8 * identity, cross_correlations[:, :, None])[:, :, 0]
        sds = np.sqrt((1 - (weights * cross_correlations).sum(axis=1)).clip(0))
        for indices, row_weights, sd in zip(areas, weights, sds):
            fields[indices[-1]] = row_weights @ fields[indices[:-1]] + sd * fields[indices[-1]]
    return fields
