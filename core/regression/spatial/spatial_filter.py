"""The matrix I - rho W: its determinant, its inverse and the valid range of rho, by sparse factorisation."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from ...arrays import Floats, Integers
from ...messages import DataError, ParameterLabel

MAX_LINK_COUNT = 1_600_000
_MAX_EXACT_AREA_COUNT = 1000
_PROBE_COUNT = 12


@dataclass(frozen=True)
class FilterInverse:
    """Multiplies by (I - rho W)^-1, for one rho. `factors` is the LU factorisation with the areas in `order`."""

    factors: linalg.SuperLU
    order: Integers

    def __call__(self, values: Floats, transposed: bool = False) -> Floats:
        solution = np.empty_like(values)
        solution[self.order] = self.factors.solve(values[self.order], "T" if transposed else "N")
        return solution

    @property
    def log_determinant(self) -> Any:
        """The log determinant of I - rho W, not of its inverse. It is complex if rho is."""
        return np.log(self.factors.U.diagonal()).sum()


class SpatialFilter:
    """G denotes W (I - rho W)^-1. `on_step` is called before each expensive operation, and may raise to cancel."""

    def __init__(self, weights: sparse.csr_matrix, on_step: Callable[[], None]) -> None:
        if weights.nnz > MAX_LINK_COUNT:
            raise DataError(
                "{parameter} gives {link_count:,} links, but the maximum for this model is {max_link_count:,}. Choose "
                "fewer neighbours or a shorter distance, or select one region.",
                parameter=ParameterLabel("NEIGHBOURS"),
                link_count=weights.nnz,
                max_link_count=MAX_LINK_COUNT,
            )
        self.weights, self._on_step = weights, on_step
        self._order: Integers | None = None
        self._ordered_weights = weights.tocsc()

    def factorise(self, rho: complex) -> FilterInverse:
        """A valid `rho` needs no pivoting, so the ordering of the first non-zero `rho` is reused for all later ones."""
        self._on_step()
        area_count = self.weights.shape[0]
        factors = linalg.splu(
            sparse.identity(area_count, format="csc") - rho * self._ordered_weights,
            permc_spec="MMD_AT_PLUS_A" if self._order is None else "NATURAL",
            diag_pivot_thresh=0,
            relax=1,
            panel_size=1,
            options={"SymmetricMode": True},
        )
        if self._order is not None:
            return FilterInverse(factors, self._order)
        if rho:
            self._order = np.argsort(factors.perm_c)
            self._ordered_weights = self.weights[self._order][:, self._order].tocsc()
        return FilterInverse(factors, np.arange(area_count))

    def compute_trace(self, rho: float) -> float:
        """Return tr(G), which is minus the derivative of the log determinant, by complex-step differentiation."""
        return float(-self.factorise(rho + 1e-20j).log_determinant.imag / 1e-20)

    def compute_traces(self, rho: float, limit: float, log_determinant: float) -> tuple[float, float]:
        """Return tr(G) and tr(G G), from the first and second derivatives of the log determinant."""
        step = 5e-4 * abs(limit - rho)
        perturbed = self.factorise(rho + 1j * step).log_determinant
        return float(-perturbed.imag / step), float(2 * (perturbed.real - log_determinant) / step**2)

    def compute_asymmetry(self, inverse: FilterInverse, scales: Floats) -> float:
        """Return tr(G'G) - tr(G G), with G's rows multiplied by `scales` and its columns divided by them.

        It equals half the sum of squares of G - G'. It is small, so for many areas seeded random probes estimate it.
        """
        area_count, scales = scales.size, scales[:, None]
        if area_count <= _MAX_EXACT_AREA_COUNT:
            probes = np.eye(area_count)
        else:
            probes = np.random.default_rng(0).choice([-1.0, 1.0], (area_count, _PROBE_COUNT)) / np.sqrt(_PROBE_COUNT)
        product = scales * (self.weights @ inverse(probes / scales))
        self._on_step()
        transposed_product = inverse(self.weights.T @ (probes * scales), transposed=True) / scales
        return float(((product - transposed_product) ** 2).sum() / 2)

    def compute_rho_limit(self, upper: bool) -> float:
        """Return 1 over the largest or smallest eigenvalue of W; for directed links, a conservative bound."""
        weights, area_count = self.weights, self.weights.shape[0]
        row_sums = weights @ np.ones(area_count)
        if upper and np.allclose(row_sums[row_sums > 0], 1):
            return 1.0
        if ((weights > 0) != (weights.T > 0)).nnz:
            # Power iteration tightens an upper bound on the spectral radius.
            vector = np.ones(area_count)
            for _ in range(100):
                vector = (vector + self._multiply(weights, vector) / row_sums.max()) / 2
            return (1 if upper else -1) / float((weights @ vector / vector).max())
        # Row-standardised symmetric weights are similar to this symmetric matrix.
        symmetric = weights.multiply(weights.T).sqrt()
        operator = linalg.LinearOperator(weights.shape, lambda vector: self._multiply(symmetric, vector), dtype=float)
        start = np.random.default_rng(0).random(area_count)
        return 1 / float(linalg.eigsh(operator, 1, which="LA" if upper else "SA", v0=start, tol=1e-7)[0][0])

    def _multiply(self, matrix: sparse.csr_matrix, vector: Floats) -> Floats:
        self._on_step()
        return matrix @ vector
