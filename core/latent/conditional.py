"""The Gaussian posterior of the coefficients and the field, given the hyperparameters and Gaussian sites."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..arrays import Floats, Integers
from ..feedback import NULL_FEEDBACK, Feedback
from .multifrontal import MultifrontalSolver, invert_cholesky_factor
from .priors import FieldStructure, LatentPrior

# Keeps the precision positive definite for a group with no data. The sum-to-zero constraint cancels its effect.
_JITTER = 1e-9


@dataclass(frozen=True)
class GaussianSites:
    """Approximates each observation's likelihood by exp(natural_mean * x - precision * x^2 / 2) in its predictor x."""

    precision: Floats
    natural_mean: Floats


@dataclass(frozen=True, kw_only=True)
class ConditionalPosterior:
    coefficients: Floats
    covariance: Floats
    field_mean: Floats
    field_variance: Floats
    field_covariance: Floats
    """For each pair of the field's structure. This and `field_variance` are conditional on the coefficients."""
    field_loadings: Floats
    """By node and coefficient, minus the derivative of the node's conditional mean."""
    mean: Floats
    variance: Floats
    """`mean` and `variance` are of each observation's predictor, excluding its independent noise."""
    log_evidence: float

    def predict(self, design: Floats, node_indices: Integers | slice) -> tuple[Floats, Floats]:
        """Return the mean and variance of `design @ coefficients + field[node_indices]`."""
        return self.add_fixed_effects(
            design, self.field_mean[node_indices], self.field_variance[node_indices], self.field_loadings[node_indices]
        )

    def add_fixed_effects(
        self, design: Floats, mean: Floats, variance: Floats, loadings: Floats
    ) -> tuple[Floats, Floats]:
        """Return the mean and variance of `design @ coefficients` plus field values with the given moments."""
        residual_design = design - loadings
        coefficient_variance = np.einsum("ij,ij->i", residual_design @ self.covariance, residual_design)
        return design @ self.coefficients + mean, variance + coefficient_variance


class LinearPredictor:
    """The predictor `design @ coefficients + field[node_indices]`, with a solver planned for the field's structure."""

    def __init__(
        self, design: Floats, field: FieldStructure, node_indices: Integers, feedback: Feedback = NULL_FEEDBACK
    ) -> None:
        self.design, self.field, self.node_indices = design, field, node_indices
        self.solver = MultifrontalSolver(field.node_count, field.first, field.second, design.shape[1] + 2, feedback)
        row_count = node_indices.size
        self._sum_by_node = sparse.csr_matrix(
            (np.ones(row_count), (node_indices, np.arange(row_count))), (field.node_count, row_count)
        )
        (constrained,) = np.nonzero(field.group_indices >= 0)
        self._constraints = sparse.csr_matrix(
            (field.constraint_weights[constrained], (field.group_indices[constrained], constrained)),
            (field.group_indices.max() + 1, field.node_count),
        )

    def compute_posterior(self, prior: LatentPrior, sites: GaussianSites) -> ConditionalPosterior:
        """`sites` must already have the independent noise integrated out."""
        design, field, precision = self.design, self.field, prior.field_precision
        weighted_design = sites.precision[:, None] * design
        diagonal = precision.diagonal * (1 + _JITTER * field.constraint_weights) + self._sum_by_node @ sites.precision
        right_hand_sides = np.column_stack(
            [field.constraint_weights, self._sum_by_node @ sites.natural_mean, self._sum_by_node @ weighted_design]
        )
        result = self.solver.solve(diagonal, precision.off_diagonal, right_hand_sides)

        # Conditioning by kriging imposes the sum-to-zero constraints (Rue & Held 2005, 2.3.3).
        group_sums = np.vstack([self._constraints @ result.solution, np.ones(right_hand_sides.shape[1])])
        constraint_covariance = result.solution[:, 0]
        kriging_weights = constraint_covariance / group_sums[field.group_indices, 0]
        constrained = result.solution[:, 1:] - kriging_weights[:, None] * group_sums[field.group_indices, 1:]
        field_variance = result.inverse_diagonal - kriging_weights * constraint_covariance
        field_covariance = (
            result.inverse_off_diagonal - kriging_weights[field.first] * constraint_covariance[field.second]
        )

        # The coefficients' precision is the Schur complement of the field.
        loadings = constrained[:, 1:]
        residual_design = design - loadings[self.node_indices]
        factor = invert_cholesky_factor(weighted_design.T @ residual_design + np.diag(prior.coefficient_precisions))
        covariance = factor.T @ factor
        coefficients = covariance @ (sites.natural_mean @ residual_design)
        field_mean = constrained[:, 0] - loadings @ coefficients
        mean = design @ coefficients + field_mean[self.node_indices]
        log_determinant = result.log_determinant + np.log(group_sums[:, 0]).sum() - 2 * np.log(factor.diagonal()).sum()
        return ConditionalPosterior(
            coefficients=coefficients,
            covariance=covariance,
            field_mean=field_mean,
            field_variance=field_variance,
            field_covariance=field_covariance,
            field_loadings=loadings,
            mean=mean,
            variance=field_variance[self.node_indices] + np.square(residual_design @ factor.T).sum(axis=1),
            log_evidence=float(sites.natural_mean @ mean + prior.log_determinant - log_determinant) / 2,
        )


class ExpectedLogPrior:
    """E[log prior] under a fixed posterior. By Fisher's identity, its gradient is that of the log evidence."""

    def __init__(self, field: FieldStructure, posterior: ConditionalPosterior) -> None:
        factors = np.column_stack(
            [posterior.field_mean, posterior.field_loadings @ np.linalg.cholesky(posterior.covariance)]
        )
        self._coefficient_moments = posterior.coefficients**2 + posterior.covariance.diagonal()
        self._node_moments = posterior.field_variance + np.square(factors).sum(axis=1)
        self._pair_moments = posterior.field_covariance + sum(
            factor[field.first] * factor[field.second] for factor in factors.T
        )

    def __call__(self, prior: LatentPrior) -> float:
        precision = prior.field_precision
        field_term = precision.diagonal @ self._node_moments + 2 * precision.off_diagonal @ self._pair_moments
        return float(prior.log_determinant - field_term - prior.coefficient_precisions @ self._coefficient_moments) / 2
