"""Greedy agglomeration of neighbouring areas into regions of a minimum size."""

import heapq
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Integers, Mask
from ..feedback import NULL_FEEDBACK, Feedback
from ..geometry.coordinates import Coordinates
from .graph import Graph

# Multiplies the cost of merging into a region that already has the minimum size, which limits oversized regions.
_LARGE_REGION_PENALTY = 3.0
_TOLERANCE_FACTOR = 1 - 1e-9


@dataclass(frozen=True, kw_only=True)
class MergeResult:
    region_of_area: Integers
    """Regions are numbered from 0, in order of first occurrence."""
    is_below_minimum: Mask
    is_unknown: Mask

    def sum_by_region(self, values: Floats) -> Floats:
        """NaN for a region in which any of `values` is NaN."""
        return np.bincount(self.region_of_area, values)


def merge_small_areas(
    sizes: Floats,
    min_size: float,
    graph: Graph,
    coordinates: Coordinates,
    *,
    group_labels: Integers | None = None,
    required_values: Sequence[Floats] = (),
    feedback: Feedback = NULL_FEEDBACK,
) -> MergeResult:
    """Repeatedly merge the smallest region with the neighbour that adds least to the sum of squares (Ward 1963).

    Only areas with equal `group_labels` are merged. An area with NaN in `sizes` or in `required_values` is not merged,
    because the NaN would propagate to its region's total.
    """
    sources, targets = graph.symmetrise().links
    sizes = np.where(np.isnan(np.array([sizes, *required_values])).any(axis=0), np.nan, sizes)
    is_usable = ~np.isnan(sizes) & coordinates.is_known
    is_allowed = (
        is_usable[sources]
        & is_usable[targets]
        & (True if group_labels is None else group_labels[sources] == group_labels[targets])
    )
    # Ties are broken by coordinates, so that the result does not depend on row order.
    order = np.lexsort(coordinates.points.T)
    rank = np.argsort(order)
    sorted_graph = Graph.from_links(sizes.size, rank[sources[is_allowed]], rank[targets[is_allowed]])
    roots = _merge_regions(
        sizes[order], min_size * _TOLERANCE_FACTOR, sorted_graph, coordinates.points[order], feedback
    )[rank]
    _, first_area, region = np.unique(roots, return_index=True, return_inverse=True)
    region_of_area = np.argsort(np.argsort(first_area))[region]
    totals = np.bincount(region_of_area, sizes)
    return MergeResult(
        region_of_area=region_of_area,
        is_below_minimum=totals < min_size * _TOLERANCE_FACTOR,
        is_unknown=np.isnan(totals),
    )


def _merge_regions(sizes: Floats, min_size: float, graph: Graph, points: Floats, feedback: Feedback) -> Integers:
    """Return the index of the root area of each area's region."""
    indices, offsets = graph.weights.indices.tolist(), graph.weights.indptr.tolist()
    neighbours = [set(indices[start:end]) for start, end in itertools.pairwise(offsets)]
    region_sizes, centroids, area_counts = sizes.tolist(), points.tolist(), [1] * sizes.size
    parents = np.arange(sizes.size)
    heap = sorted((size, area) for area, size in enumerate(region_sizes) if size < min_size)
    initial_heap_size = len(heap)

    def compute_cost(source: int, other: int) -> float:
        ward_cost = (
            math.dist(centroids[source], centroids[other]) ** 2
            * area_counts[other]
            / (area_counts[source] + area_counts[other])
        )
        return ward_cost if region_sizes[other] < min_size else ward_cost * _LARGE_REGION_PENALTY

    while heap:
        if not len(heap) % 1024:
            feedback.set_progress(1 - len(heap) / initial_heap_size)
        size, source = heapq.heappop(heap)
        if size != region_sizes[source] or not neighbours[source]:
            continue
        target = min((compute_cost(source, other), other) for other in neighbours[source])[1]
        area_counts[target] += area_counts[source]
        weight = area_counts[source] / area_counts[target]
        centroids[target] = [old + weight * (new - old) for old, new in zip(centroids[target], centroids[source])]
        region_sizes[target] += size
        for other in neighbours[source]:
            neighbours[other].remove(source)
            if other != target:
                neighbours[other].add(target)
                neighbours[target].add(other)
        neighbours[source].clear()
        parents[source] = target
        if region_sizes[target] < min_size:
            heapq.heappush(heap, (region_sizes[target], target))
    while (parents[parents] != parents).any():
        parents = parents[parents]
    return parents
