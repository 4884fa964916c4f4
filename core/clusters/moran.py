"""Global Moran's I, its permutation test and its correlogram.

As in spdep, an area with no neighbour counts in the mean and the variance, but not in n.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse, special

from ..arrays import Floats
from ..feedback import NULL_FEEDBACK, Feedback
from ..messages import DataError
from ..neighbours.graph import MAX_LINK_COUNT, Graph
from ..parallel import simulate_in_parallel
from ..stats.inference import SIGNIFICANCE_LEVEL, compute_monte_carlo_p_value
from .variable import SpatialVariable

_MAX_COLUMN_COUNT = 25
_MAX_LAG_ORDER = 5


@dataclass(frozen=True, kw_only=True)
class MoranIndex:
    i: float
    expected: float
    variance: float
    """Under the randomisation assumption (Cliff & Ord 1981)."""

    @property
    def z(self) -> float:
        return (self.i - self.expected) / math.sqrt(self.variance) if self.variance > 1e-14 else math.nan

    @property
    def null_limits(self) -> tuple[float, float]:
        """The range of I on 95% of maps with no pattern, from the normal approximation."""
        margin = 1.96 * math.sqrt(max(self.variance, 0))
        return self.expected - margin, self.expected + margin

    @property
    def p_value(self) -> float:
        """Two-sided, from the normal approximation."""
        return float(2 * special.ndtr(-abs(self.z)))


@dataclass(frozen=True, kw_only=True)
class MoranResult:
    index: MoranIndex
    p_value: float
    """Two-sided, from permutations."""

    @property
    def is_significant(self) -> bool:
        return self.p_value <= SIGNIFICANCE_LEVEL

    @property
    def is_clustered(self) -> bool:
        return self.is_significant and self.index.i > self.index.expected


def run_moran_test(
    variable: SpatialVariable,
    simulation_count: int,
    seed: int,
    *,
    standardise: bool = True,
    feedback: Feedback = NULL_FEEDBACK,
) -> MoranResult:
    graph = variable.graph.standardise_rows() if standardise else variable.graph
    return MoranResult(
        index=compute_moran_index(variable.z, graph, count_islands=variable.counts is not None),
        p_value=compute_permutation_p_value(variable.z, graph, simulation_count, seed, feedback),
    )


def compute_moran_index(z: Floats, graph: Graph, *, count_islands: bool = False) -> MoranIndex:
    """I = (n / S0) z'Wz / z'z, for `z` with mean 0. spdep's Assunção-Reis index needs `count_islands`."""
    weights = graph.weights
    n = z.size if count_islands else int(np.count_nonzero(graph.neighbour_counts))
    symmetric = weights + weights.T
    s0, s1, s2 = weights.sum(), (symmetric.data**2).sum() / 2, ((symmetric @ np.ones(z.size)) ** 2).sum()
    kurtosis = z.size * (z**4).sum() / (z @ z) ** 2
    weight_term = n * (s1 * (n * n - 3 * n + 3) - n * s2 + 3 * s0**2)
    kurtosis_term = kurtosis * (s1 * (n * n - n) - 2 * n * s2 + 6 * s0**2)
    second_moment = (weight_term - kurtosis_term) / ((n - 1) * (n - 2) * (n - 3) * s0**2)
    return MoranIndex(
        i=float(n / s0 * (z @ (weights @ z)) / (z @ z)),
        expected=-1 / (n - 1),
        variance=float(second_moment - 1 / (n - 1) ** 2),
    )


def compute_permutation_p_value(
    z: Floats, graph: Graph, simulation_count: int, seed: int, feedback: Feedback = NULL_FEEDBACK
) -> float:
    """Return twice the smaller tail probability of Moran's I.

    Generating permutations dominates the cost, so a few permutations of `z` (columns) are composed with permutations
    of the areas (rows). Under the null hypothesis, the observed map is exchangeable with the table's other cells.
    """
    rng, column_count = np.random.default_rng(seed), min(_MAX_COLUMN_COUNT, math.isqrt(simulation_count))
    upper = sparse.triu(graph.weights + graph.weights.T, 1).tocsr()
    columns = np.column_stack([z, *(rng.permutation(z) for _ in range(column_count - 1))])
    row_count, batch_size = -(-(simulation_count + 1) // columns.shape[1]), 1 + 200_000 // (z.size + upper.nnz)

    def simulate_batch(start: int, stream: np.random.Generator) -> Floats:
        rows = range(start, min(start + batch_size, row_count))
        maps = (columns.take(stream.permutation(z.size), 0) if row else columns for row in rows)
        return np.concatenate([np.einsum("ij,ij->j", values, upper @ values) for values in maps])

    batches = simulate_in_parallel(simulate_batch, range(0, row_count, batch_size), rng, feedback)
    statistics = np.concatenate(list(batches)) / upper.sum()
    if np.ptp(statistics) < 1e-12:
        raise DataError(
            "Every arrangement of the {area_count:,} values gives the same Moran's I, so there is nothing to test. "
            "Check the fields and the neighbours.",
            area_count=z.size,
        )
    observed, simulated = statistics[0], statistics[1 : simulation_count + 1]
    return min(
        1.0,
        2 * min(compute_monte_carlo_p_value(observed, simulated), compute_monte_carlo_p_value(-observed, -simulated)),
    )


def compute_correlogram(z: Floats, graph: Graph, feedback: Feedback = NULL_FEEDBACK) -> list[MoranIndex]:
    """Return the row-standardised I at graph distances 1 to 5, while over a quarter of the areas have such a pair."""
    adjacency = graph.to_unweighted().weights.astype(bool)
    frontier, visited, indices = adjacency, adjacency + sparse.identity(z.size, bool, "csr"), []
    while np.count_nonzero(np.diff(frontier.indptr)) > max(3, z.size / 4):
        indices.append(compute_moran_index(z, Graph(frontier).to_unweighted().standardise_rows()))
        feedback.set_progress(len(indices) / _MAX_LAG_ORDER)
        if len(indices) == _MAX_LAG_ORDER or (frontier @ graph.neighbour_counts).sum() > 4 * MAX_LINK_COUNT:
            break
        frontier = (frontier @ adjacency) > visited
        visited = visited + frontier
    return indices
