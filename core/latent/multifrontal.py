"""A sparse positive definite solver that also returns the inverse on the matrix's sparsity pattern.

Nodes are eliminated in dense frontal matrices (Duff & Reid 1983), and a backward pass gives the selected inverse
(Takahashi, Fagan & Chen 1973), which SciPy's solvers do not provide.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse.linalg import splu

from ..arrays import Floats, Integers, group_rows_by_label
from ..feedback import NULL_FEEDBACK, Feedback
from .errors import ModelFitError

_MAX_DENSE_NODE_COUNT = 200
_MAX_BUFFER_SIZE = 40_000_000
_ISOLATED_NODES_PER_FRONT = 64


def invert_cholesky_factor(matrix: Floats) -> Floats:
    """Return the inverse of the lower Cholesky factor. Only the upper triangle of `matrix` is read."""
    factor, status = lapack.dpotrf(matrix.T, lower=1)
    if status:
        raise np.linalg.LinAlgError(f"matrix is not positive definite: dpotrf returned {status}")
    return lapack.dtrtri(factor, lower=1, overwrite_c=1)[0]


@dataclass(frozen=True, kw_only=True)
class SolveResult:
    log_determinant: float
    solution: Floats
    inverse_diagonal: Floats
    inverse_off_diagonal: Floats


@dataclass(frozen=True)
class _Front:
    """A frontal matrix: the pivot nodes, then the border nodes, with the right-hand sides as extra columns."""

    pivot_count: int
    size: int
    flat_indices: Integers
    """The index of each of `entries` in the flattened frontal matrix."""
    entries: slice
    """In the buffer: the input entries, then each child's update. The backward pass overwrites them with results."""


class MultifrontalSolver:
    """Analyses the sparsity pattern once. `first` and `second` list each off-diagonal pair once."""

    def __init__(
        self, node_count: int, first: Integers, second: Integers, rhs_count: int, feedback: Feedback = NULL_FEEDBACK
    ) -> None:
        self._rhs_count = rhs_count
        supernodes = _find_supernodes(node_count, first, second)
        rank = np.argsort(np.concatenate(supernodes))
        ends = np.cumsum(list(map(len, supernodes)))
        # The entries are the diagonal, the pairs, and the right-hand sides, which are numbered after the last node.
        rhs_columns = node_count + np.arange(rhs_count)
        rows = np.concatenate([rank, np.minimum(rank[first], rank[second]), np.repeat(rank, rhs_count)])
        columns = np.concatenate([rank, np.maximum(rank[first], rank[second]), np.tile(rhs_columns, node_count)])
        self._buffer_indices, self._splits = np.empty(rows.size, np.intp), [node_count, node_count + first.size]
        self._fronts: list[_Front] = []
        self._updates = [slice(0)] * len(supernodes)
        children: list[list[tuple[int, Integers]]] = [[] for _ in supernodes]
        local_index, buffer_size = np.empty(node_count + rhs_count, np.intp), 0
        entries_by_front = group_rows_by_label(np.searchsorted(ends, rows, "right"))
        for front_index, (end, entries) in enumerate(zip(ends.tolist(), entries_by_front)):
            feedback.set_progress(end / node_count)
            nodes = np.unique(np.concatenate([columns[entries], *(border for _, border in children[front_index])]))
            local_index[nodes] = np.arange(nodes.size)
            flat_indices = [local_index[rows[entries]] * nodes.size + local_index[columns[entries]]]
            start = buffer_size
            self._buffer_indices[entries] = start + np.arange(entries.size)
            buffer_size += entries.size
            for child_index, border in children[front_index]:
                update = local_index[border, None] * nodes.size + local_index[np.append(border, rhs_columns)]
                flat_indices.append(update.ravel())
                self._updates[child_index] = slice(buffer_size, buffer_size + update.size)
                buffer_size += update.size
            pivot_count, size = len(supernodes[front_index]), nodes.size - rhs_count
            self._fronts.append(_Front(pivot_count, size, np.concatenate(flat_indices), slice(start, buffer_size)))
            if size > pivot_count:
                parent_index = np.searchsorted(ends, nodes[pivot_count], "right")
                children[parent_index].append((front_index, nodes[pivot_count:size]))
            if buffer_size > _MAX_BUFFER_SIZE:
                raise ModelFitError(
                    "The model, with {node_count:,} areas or cells and {link_count:,} links, exceeds the memory "
                    "limit. Use fewer neighbours, areas or covariates.",
                    node_count=node_count,
                    link_count=first.size,
                )
        self._buffer = np.empty(buffer_size)

    def solve(self, diagonal: Floats, off_diagonal: Floats, right_hand_sides: Floats) -> SolveResult:
        buffer, rhs_count = self._buffer, self._rhs_count
        buffer[self._buffer_indices] = np.concatenate([diagonal, off_diagonal, right_hand_sides.ravel()])
        inverse_pivots, stack = [], []
        for front, update in zip(self._fronts, self._updates):
            split, size = front.pivot_count, front.size
            matrix = np.bincount(front.flat_indices, buffer[front.entries], size * (size + rhs_count)).reshape(size, -1)
            factor = invert_cholesky_factor(matrix[:split, :split])
            whitened = factor @ matrix[:split, split:]
            buffer[update] = (matrix[split:, split:] - whitened[:, : size - split].T @ whitened).ravel()
            inverse_pivots.append(factor.diagonal())
            stack.append((factor.T @ factor, factor.T @ whitened))
        for front, update in zip(self._fronts[::-1], self._updates[::-1]):
            split, size, (inverse, multipliers) = front.pivot_count, front.size, stack.pop()
            border_size = size - split
            result = np.empty((size, size + rhs_count))
            result[split:, split:] = buffer[update].reshape(border_size, border_size + rhs_count)
            result[:split, split:] = -multipliers[:, :border_size] @ result[split:, split:]
            result[:split, size:] += multipliers[:, border_size:]
            result[:split, :split] = inverse - result[:split, split:size] @ multipliers[:, :border_size].T
            result[split:, :split] = result[:split, split:size].T
            result.take(front.flat_indices, out=buffer[front.entries], mode="clip")
        inverse_diagonal, inverse_off_diagonal, solution = np.split(buffer[self._buffer_indices], self._splits)
        return SolveResult(
            log_determinant=-2 * np.log(np.concatenate(inverse_pivots)).sum(),
            solution=solution.reshape(-1, rhs_count),
            inverse_diagonal=inverse_diagonal,
            inverse_off_diagonal=inverse_off_diagonal,
        )


def _find_supernodes(node_count: int, first: Integers, second: Integers) -> list[Integers]:
    """Return the pivot nodes of each front, in SuperLU's minimum-degree order.

    A node is merged with its parent in the elimination tree if that reduces the estimated time.
    """
    if node_count <= _MAX_DENSE_NODE_COUNT or first.size > node_count * node_count / 8:
        return [np.arange(node_count)]
    adjacency = sparse.csc_matrix((np.ones(first.size), (first, second)), (node_count, node_count))
    adjacency = adjacency + adjacency.T
    # Any positive definite matrix with this sparsity pattern gives the ordering and the fill-in.
    pattern = (sparse.diags(np.diff(adjacency.indptr) + 1.0) - adjacency).tocsc()
    factors = splu(pattern, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    lower = factors.L
    column_counts = np.diff(lower.indptr)
    is_diagonal = lower.indices == np.repeat(np.arange(node_count, dtype=np.int32), column_counts)
    parents = np.minimum.reduceat(np.where(is_diagonal, node_count, lower.indices), lower.indptr[:-1])
    sizes, border_sizes, roots = [1] * node_count, (column_counts - 1).tolist(), np.arange(node_count)
    for node, parent in enumerate(parents.tolist()):
        if parent < node_count:
            node_time = _estimate_microseconds(sizes[node], border_sizes[node])
            parent_time = _estimate_microseconds(sizes[parent], border_sizes[parent])
            if _estimate_microseconds(sizes[node] + sizes[parent], border_sizes[parent]) < node_time + parent_time:
                sizes[parent] += sizes[node]
                roots[node] = parent
    isolated = np.flatnonzero((parents == node_count) & (np.array(sizes) == 1))
    batch_ends = (np.arange(isolated.size) // _ISOLATED_NODES_PER_FRONT + 1) * _ISOLATED_NODES_PER_FRONT
    roots[isolated] = isolated[np.minimum(batch_ends, isolated.size) - 1]
    while (roots[roots] != roots).any():
        roots = roots[roots]
    return group_rows_by_label(np.unique(roots[factors.perm_c], return_inverse=True)[1])


def _estimate_microseconds(pivot_count: int, border_size: int) -> float:
    size = pivot_count + border_size
    return 40 + 8e-5 * pivot_count * size * (size + border_size) + 0.006 * (border_size**2 + size**2)
