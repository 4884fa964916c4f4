"""Numerical integration over the hyperparameters, on points around their mode (Rue, Martino & Chopin 2009)."""

import heapq
import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import special

from ..arrays import Floats
from ..feedback import NULL_FEEDBACK, Feedback
from ..glm.design import DesignMatrix
from ..glm.effects import CovariateEffects
from .conditional import GaussianSites
from .expectation_propagation import IntegrationPoint, LatentModel, build_convergence_error, run_expectation_propagation

_MAX_ITERATIONS = 60
_MAX_POINT_COUNT = 300
_TYPICAL_SWEEP_COUNT = 40
# Below this posterior sd (the prior's is 1), the model varies little over the posterior, so a coarser grid suffices.
_NARROW_POSTERIOR_SD = 0.08
_HEXAGONAL_OFFSETS = ((1, 0), (0, 1), (-1, 1), (-1, 0), (0, -1), (1, -1))

type _Evaluator = Callable[[Floats, GaussianSites], IntegrationPoint]
type _GridNode = tuple[int, int]


@dataclass(frozen=True, kw_only=True)
class LatentPosterior:
    """A weighted mixture over integration points, of which the first is the mode."""

    model: LatentModel
    points: list[IntegrationPoint]
    weights: Floats

    def __iter__(self) -> Iterator[tuple[float, IntegrationPoint]]:
        return zip(self.weights.tolist(), self.points)

    def compute_moments(
        self, get_moments: Callable[[IntegrationPoint], tuple[Floats, Floats]]
    ) -> tuple[Floats, Floats]:
        """Return the marginal mean and variance, from the conditional ones that `get_moments` returns."""
        means, variances = map(np.array, zip(*map(get_moments, self.points)))
        mean = self.weights @ means
        return mean, self.weights @ (variances + (means - mean) ** 2)

    def estimate_contrasts(self, contrasts: Floats) -> tuple[Floats, Floats]:
        """Return the mean and standard deviation of `contrasts @ coefficients`."""
        mean, variance = self.compute_moments(
            lambda point: (
                contrasts @ point.coefficients,
                np.einsum("ij,ij->i", contrasts @ point.covariance, contrasts),
            )
        )
        return mean, np.sqrt(variance)

    def estimate_effects(self, design: DesignMatrix) -> CovariateEffects:
        """The terms of `design` must be the model's first coefficients."""
        contrasts = design.to_original_units @ np.eye(len(design.matrix), self.points[0].coefficients.size)
        estimates, standard_errors = self.estimate_contrasts(contrasts)
        return CovariateEffects(
            names=design.names, estimates=estimates, standard_errors=standard_errors, increments=design.increments
        )

    @property
    def mode(self) -> Floats:
        return self.points[0].hyperparameters

    def compute_mean(self, transform: Callable[[Floats], float]) -> float:
        """Return the posterior mean of `transform(hyperparameters)`."""
        return float(self.weights @ [transform(point.hyperparameters) for point in self.points])

    @property
    def information_criterion(self) -> float:
        """Minus twice the sum of the log leave-one-out predictive densities. It is comparable with the AIC."""
        log_inverse_densities = special.logsumexp(
            [-point.tilted.log_normaliser for point in self.points], 0, self.weights[:, None]
        )
        return float(2 * (log_inverse_densities - self.model.observations.log_constant).sum())


def fit_latent_model(
    model: LatentModel, feedback: Feedback = NULL_FEEDBACK, *, coarse: bool = False
) -> LatentPosterior:
    """Integrate on a grid; or, with `coarse` or more than two hyperparameters, on two points for each axis."""
    sweep_counter = itertools.count()

    def report_sweep() -> None:
        feedback.set_progress(-math.expm1(-next(sweep_counter) / _TYPICAL_SWEEP_COUNT))

    def evaluate(hyperparameters: Floats, sites: GaussianSites) -> IntegrationPoint:
        return run_expectation_propagation(model, hyperparameters, sites, report_sweep)

    try:
        mode, covariance = _find_mode(evaluate, evaluate(model.initial_hyperparameters, model.build_initial_sites()))
        axes = np.linalg.cholesky(covariance)
        if coarse or mode.hyperparameters.size > 2:
            points, log_weights = _evaluate_axial_points(evaluate, mode, axes)
        else:
            spacing, max_log_drop = (1.75, 5) if axes[0, 0] < _NARROW_POSTERIOR_SD else (1.25, 7)
            points = _explore_grid(evaluate, mode, axes, spacing, max_log_drop)
            log_weights = np.array([point.log_posterior for point in points])
    except np.linalg.LinAlgError:
        raise build_convergence_error() from None
    return LatentPosterior(model=model, points=points, weights=special.softmax(log_weights))


def _estimate_information(evaluate: _Evaluator, point: IntegrationPoint, steps: Floats) -> Floats:
    """Return minus the Hessian, by finite differences along the columns of `steps`, with eigenvalues of at least 1."""
    differences = [point.gradient - evaluate(point.hyperparameters + step, point.sites).gradient for step in steps.T]
    matrix = np.linalg.solve(steps.T, np.array(differences))
    eigenvalues, eigenvectors = np.linalg.eigh((matrix + matrix.T) / 2)
    return (eigenvectors * np.maximum(np.abs(eigenvalues), 1)) @ eigenvectors.T


def _find_mode(evaluate: _Evaluator, point: IntegrationPoint) -> tuple[IntegrationPoint, Floats]:
    """Return the mode, found by BFGS from `point`, and the covariance of the Laplace approximation there."""
    information = _estimate_information(evaluate, point, 0.1 * np.eye(point.hyperparameters.size))
    for _ in range(_MAX_ITERATIONS):
        step = np.linalg.solve(information, point.gradient)
        if step @ point.gradient < 0.02:
            half_sd_steps = np.linalg.cholesky(np.linalg.inv(information)) / 2
            return point, np.linalg.inv(_estimate_information(evaluate, point, half_sd_steps))
        step /= max(1, np.abs(step).max())
        trial = evaluate(point.hyperparameters + step, point.sites)
        for _ in range(5):
            # The gradients are more accurate than the values, so either may accept the step.
            if trial.log_posterior > point.log_posterior - 0.05 or (trial.gradient + point.gradient) @ step > 0:
                break
            step /= 3
            trial = evaluate(point.hyperparameters + step, point.sites)
        actual, predicted, point = point.gradient - trial.gradient, information @ step, trial
        if (curvature := actual @ step) > 0:
            information += np.outer(actual, actual) / curvature - np.outer(predicted, predicted) / (step @ predicted)
    raise build_convergence_error()


def _evaluate_axial_points(
    evaluate: _Evaluator, mode: IntegrationPoint, axes: Floats
) -> tuple[list[IntegrationPoint], Floats]:
    """Return `mode` and two points on each axis, with log weights that reproduce a Gaussian's mean and variance."""
    radius = math.sqrt(mode.hyperparameters.size + 1)
    points = [evaluate(mode.hyperparameters + sign * radius * axis, mode.sites) for axis in axes.T for sign in (1, -1)]
    log_density_residuals = np.array([point.log_posterior - mode.log_posterior + radius**2 / 2 for point in points])
    return [mode, *points], np.append(0, np.minimum(log_density_residuals, 1.5) - math.log(2))


def _explore_grid(
    evaluate: _Evaluator, mode: IntegrationPoint, axes: Floats, spacing: float, max_log_drop: float
) -> list[IntegrationPoint]:
    """Search a hexagonal grid, or a line, best first.

    A node is evaluated if its log posterior, extrapolated from a neighbour, is within `max_log_drop` of the maximum.
    """
    dimension = mode.hyperparameters.size
    basis = spacing * axes @ np.array([[1, 0.5], [0, math.sqrt(0.75)]])[:dimension]
    offsets = _HEXAGONAL_OFFSETS if dimension == 2 else _HEXAGONAL_OFFSETS[::3]
    node, point = (0, 0), mode
    visited: dict[_GridNode, IntegrationPoint] = {}
    queue: list[tuple[float, _GridNode, _GridNode]] = []
    while len(visited) < _MAX_POINT_COUNT:
        visited[node] = point
        for offset in offsets:
            predicted = point.log_posterior + point.gradient @ basis @ offset - 0.4 * spacing**2
            heapq.heappush(queue, (-predicted, (node[0] + offset[0], node[1] + offset[1]), node))
        while queue[0][1] in visited:
            heapq.heappop(queue)
        if -queue[0][0] < max(other.log_posterior for other in visited.values()) - max_log_drop:
            return list(visited.values())
        _, node, source = heapq.heappop(queue)
        previous = visited.get((2 * source[0] - node[0], 2 * source[1] - node[1]))
        sites = _extrapolate_sites(previous, visited[source]) if previous else visited[source].sites
        point = evaluate(mode.hyperparameters + basis @ node, sites)
    raise build_convergence_error()


def _extrapolate_sites(previous: IntegrationPoint, current: IntegrationPoint) -> GaussianSites:
    """Return initial sites for the next point on the line through two points, which typically saves one sweep."""
    old, new = previous.sites, current.sites
    precision = new.precision * (new.precision / np.maximum(old.precision, 1e-300)).clip(0.5, 2)
    correction = (precision - 2 * new.precision + old.precision) * current.tilted.mean
    return GaussianSites(precision, 2 * new.natural_mean - old.natural_mean + correction)
