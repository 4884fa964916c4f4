"""A Matérn field of smoothness 1 on a lattice, as a Gaussian Markov random field (Lindgren, Rue & Lindström 2011)."""

import math

import numpy as np
from scipy import fft, sparse

from ..arrays import Floats
from .priors import FieldStructure, SparsePrecision, transform_to_exponential

# The prior's 5% quantile of the range is the larger of a number of cells and a fraction of the lattice's diagonal.
_SHORT_RANGE_CELLS = 4
_SHORT_RANGE_FRACTION = 0.02


class MaternField:
    """The precision is proportional to (kappa^2 + L)^2. The DCT diagonalises L, the lattice's Laplacian."""

    def __init__(self, row_count: int, column_count: int) -> None:
        laplacian = sparse.kronsum(_build_path_laplacian(column_count), _build_path_laplacian(row_count), "csr")
        squared = laplacian @ laplacian
        pairs = sparse.triu(abs(squared), 1).tocoo()
        self.field = FieldStructure.build_unconstrained(
            row_count * column_count, pairs.row.astype(np.intp), pairs.col.astype(np.intp)
        )
        self._diagonals = laplacian.diagonal(), squared.diagonal()
        self._off_diagonals = [np.asarray(matrix[pairs.row, pairs.col]).ravel() for matrix in (laplacian, squared)]
        self._eigenvalues = np.add.outer(
            *(2 - 2 * np.cos(np.pi * np.arange(count) / count) for count in (row_count, column_count))
        )
        self._short_range = max(_SHORT_RANGE_CELLS, _SHORT_RANGE_FRACTION * math.hypot(row_count, column_count))

    def compute_range(self, normal_score: float) -> float:
        """Return the distance in cells at which the correlation is about 0.1. The prior is Fuglstad et al. (2019)."""
        inverse_range = transform_to_exponential(-normal_score, 1 / self._short_range, 0.05)
        return 1 / max(inverse_range, 0.1 / sum(self._eigenvalues.shape))

    def build_precision(
        self, sd: float, correlation_range: float, constraint_weights: Floats | None = None
    ) -> SparsePrecision:
        """`sd**2` is the mean variance of the cells. With `constraint_weights`, their weighted sum is zero."""
        kappa_squared = 8 / correlation_range**2
        spectrum = (kappa_squared + self._eigenvalues) ** 2
        scale = np.mean(1 / spectrum) / sd**2
        log_determinant = np.log(scale * spectrum).sum()
        if constraint_weights is not None:
            log_determinant += math.log((fft.dctn(constraint_weights, norm="ortho") ** 2 / (scale * spectrum)).sum())
        diagonal, off_diagonal = (
            2 * kappa_squared * laplacian + squared for laplacian, squared in (self._diagonals, self._off_diagonals)
        )
        return SparsePrecision(
            scale * (kappa_squared * kappa_squared + diagonal), scale * off_diagonal, float(log_determinant)
        )


def _build_path_laplacian(cell_count: int) -> sparse.csr_matrix:
    differences = sparse.diags([-1.0, 1.0], [0, 1], (cell_count - 1, cell_count))
    return differences.T @ differences


def build_space_time_field(field: FieldStructure, step_count: int) -> FieldStructure:
    """Return `step_count` consecutive copies of `field`, each linked to the next."""
    offsets, nodes = field.node_count * np.arange(step_count)[:, None], np.arange(field.node_count)
    first = [offsets + field.first, offsets[:-1] + np.concatenate([nodes, field.first, field.second])]
    second = [offsets + field.second, offsets[1:] + np.concatenate([nodes, field.second, field.first])]
    return FieldStructure.build_unconstrained(
        step_count * field.node_count, np.concatenate(first, None), np.concatenate(second, None)
    )


def build_space_time_precision(
    spatial_precision: SparsePrecision, step_count: int, correlation: float
) -> SparsePrecision:
    """Return the Kronecker product of a stationary AR(1) precision and `spatial_precision`."""
    diagonal, off_diagonal = spatial_precision.diagonal, spatial_precision.off_diagonal
    step_weights = np.array([1, *[1 + correlation**2] * (step_count - 2), 1])[:, None] / (1 - correlation**2)
    between_steps = np.concatenate([diagonal, off_diagonal, off_diagonal]) * correlation / (correlation**2 - 1)
    return SparsePrecision(
        (step_weights * diagonal).ravel(),
        np.append(step_weights * off_diagonal, np.tile(between_steps, step_count - 1)),
        step_count * spatial_precision.log_determinant
        - diagonal.size * (step_count - 1) * math.log(1 - correlation**2),
    )
