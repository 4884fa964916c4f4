"""The neighbour graph, as a sparse matrix of spatial weights."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from ..arrays import Floats, Integers, Mask
from ..messages import DataError

MAX_LINK_COUNT = 5_000_000


def validate_link_count(link_count: float) -> None:
    if link_count > MAX_LINK_COUNT:
        raise DataError(
            "These settings give over {maximum:,} links between neighbours. Choose a shorter distance or fewer nearest "
            "neighbours. If many rows share one location, count them into one row first.",
            maximum=MAX_LINK_COUNT,
        )


@dataclass(frozen=True)
class Graph:
    weights: sparse.csr_matrix
    """Row i holds the weights of area i's neighbours. The diagonal is 0. The matrix need not be symmetric."""

    @classmethod
    def from_links(cls, area_count: int, sources: Any, targets: Any) -> Graph:
        """Link `sources[i]` to `targets[i]`, one way, with weight 1. Duplicates and self-links are dropped."""
        sources, targets = np.asarray(sources, np.intp), np.asarray(targets, np.intp)
        is_distinct = sources != targets
        weights = sparse.csr_matrix(
            (np.ones(is_distinct.sum()), (sources[is_distinct], targets[is_distinct])), shape=(area_count, area_count)
        )
        weights.data[:] = 1
        return cls(weights)

    def __len__(self) -> int:
        return self.weights.shape[0]

    @cached_property
    def neighbour_counts(self) -> Integers:
        return np.diff(self.weights.indptr).astype(np.intp)

    @property
    def is_island(self) -> Mask:
        return self.neighbour_counts == 0

    @cached_property
    def component_labels(self) -> Integers:
        """Each area's connected component, numbered in order of first occurrence."""
        return csgraph.connected_components(self.weights, directed=False)[1].astype(np.intp)

    @cached_property
    def component_ranks(self) -> Integers:
        """Each area's connected component, numbered by descending area count."""
        return np.argsort(np.argsort(-np.bincount(self.component_labels), kind="stable"))[self.component_labels]

    @property
    def links(self) -> tuple[Integers, Integers]:
        return np.repeat(np.arange(len(self), dtype=np.intp), self.neighbour_counts), self.weights.indices.astype(
            np.intp
        )

    @property
    def is_mutual(self) -> Mask:
        """For each of `links`, whether the reverse link exists."""
        sources, targets = self.links
        return np.isin(targets * len(self) + sources, sources * len(self) + targets)

    @property
    def is_weighted(self) -> bool:
        return bool((self.weights.data != 1).any())

    def replace_weights(self, values: Floats) -> Graph:
        """`values` has a weight for each of `links`."""
        return Graph(sparse.csr_matrix((values, self.weights.indices, self.weights.indptr), self.weights.shape))

    def to_unweighted(self) -> Graph:
        return self.replace_weights(np.ones(self.weights.nnz))

    def standardise_rows(self) -> Graph:
        return self.replace_weights(
            self.weights.data / np.repeat(self.weights @ np.ones(len(self)), self.neighbour_counts)
        )

    def symmetrise(self) -> Graph:
        return Graph(self.weights.maximum(self.weights.T).tocsr())

    def add_links(self, sources: Integers, targets: Integers) -> Graph:
        """Add links of weight 1 in both directions."""
        return Graph(self.weights.maximum(Graph.from_links(len(self), sources, targets).symmetrise().weights).tocsr())

    def select_subgraph(self, rows: Mask | Integers) -> Graph:
        is_complete = rows.dtype == bool and rows.all()
        return self if is_complete else Graph(self.weights[rows][:, rows])
