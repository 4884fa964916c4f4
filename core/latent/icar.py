"""The intrinsic conditional autoregression of Besag, York & Mollié (1991), scaled as in Riebler et al. (2016)."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..arrays import Floats
from ..neighbours.graph import Graph
from .conditional import LinearPredictor
from .errors import ModelFitError
from .priors import FieldStructure, SparsePrecision

_MAX_AREA_COUNT = 250_000
_MAX_LINK_COUNT = 2_000_000


def check_field_size(area_count: int, link_count: int = 0) -> None:
    if area_count > _MAX_AREA_COUNT:
        raise ModelFitError(
            "There are {area_count:,} areas, but the maximum for this model is {max_area_count:,}. Select one region.",
            area_count=area_count,
            max_area_count=_MAX_AREA_COUNT,
        )
    if link_count > _MAX_LINK_COUNT:
        raise ModelFitError(
            "There are {link_count:,} links between neighbours, but the maximum for this model is {max_link_count:,}. "
            "Use fewer neighbours, or select one region.",
            link_count=link_count,
            max_link_count=_MAX_LINK_COUNT,
        )


def build_area_field(graph: Graph) -> FieldStructure:
    """Symmetrise `graph` and ignore its weights. Each connected component sums to zero; islands are unconstrained."""
    graph = graph.symmetrise()
    check_field_size(len(graph), graph.weights.nnz)
    first, second = graph.links
    components = np.where(graph.is_island, -1, graph.component_labels)
    group_indices = np.unique(np.append(components, -1), return_inverse=True)[1][:-1] - 1
    is_upper = first < second
    return FieldStructure(
        len(graph), first[is_upper], second[is_upper], group_indices, (group_indices >= 0).astype(float)
    )


@dataclass(frozen=True)
class IcarTerm:
    """The structure matrix: the precision at variance 1."""

    diagonal: Floats
    off_diagonal: Floats
    rank: int

    @classmethod
    def build_unscaled(cls, field: FieldStructure) -> Self:
        """Return the graph Laplacian, with variance 1 for an island."""
        degrees = np.bincount(np.append(field.first, field.second), minlength=field.node_count)
        group_count = int(field.group_indices.max()) + 1
        return cls(np.maximum(degrees, 1.0), -np.ones(field.first.size), field.node_count - group_count)

    @classmethod
    def build_scaled(cls, linear_predictor: LinearPredictor) -> Self:
        """Scale each component to a geometric mean variance of 1, so that an sd is comparable between graphs."""
        field = linear_predictor.field
        unscaled, groups = cls.build_unscaled(field), field.group_indices + 1
        # Adding 1 at one node of each group gives a generalised inverse, and centring that gives the pseudoinverse.
        diagonal = unscaled.diagonal.copy()
        diagonal[np.unique(groups, return_index=True)[1]] += 1
        result = linear_predictor.solver.solve(
            diagonal, unscaled.off_diagonal, np.ones((field.node_count, linear_predictor.design.shape[1] + 2))
        )
        sizes = np.maximum(np.bincount(groups), 1)
        row_means = result.solution[:, 0] / sizes[groups]
        variances = result.inverse_diagonal - 2 * row_means + (np.bincount(groups, row_means) / sizes)[groups]
        scale = np.exp(np.bincount(groups, np.log(np.where(groups, variances, 1))) / sizes)[groups]
        return cls(unscaled.diagonal * scale, unscaled.off_diagonal * scale[field.first], unscaled.rank)

    def build_precision(self, variance: float) -> SparsePrecision:
        return SparsePrecision(self.diagonal / variance, self.off_diagonal / variance, -self.rank * math.log(variance))
