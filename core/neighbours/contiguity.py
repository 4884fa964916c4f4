"""Queen and rook contiguity, tolerant of digitising errors.

Shared vertices determine the graph of a topologically clean map. Only unshared edges can border a sliver or a gap, so
only those are tested for contact.
"""

import math

import numpy as np
from scipy import sparse

from ..arrays import Integers, Mask
from ..feedback import NULL_FEEDBACK, Feedback
from ..geometry.centroids import compute_polygon_areas
from ..geometry.point_in_polygon import OUTSIDE, locate_points
from ..geometry.wkb import Rings
from .contacts import Edges, find_contacts
from .graph import Graph, validate_link_count

DEFAULT_RELATIVE_TOLERANCE = 0.001
"""A gap below this fraction of the square root of the median polygon area is treated as a digitising error."""
# Contacts that span at most this multiple of the tolerance are one corner, not a shared boundary.
_MAX_CORNER_EXTENT = 4
_ROUNDING_TOLERANCE = 1e-13


def build_contiguity_graph(
    rings: Rings,
    area_count: int,
    *,
    rook: bool = False,
    relative_tolerance: float = DEFAULT_RELATIVE_TOLERANCE,
    feedback: Feedback = NULL_FEEDBACK,
) -> Graph:
    """Queen neighbours share at least one point. Rook neighbours share more than one, as in spdep."""
    points = rings.x + 1j * rings.y
    is_finite = np.isfinite(points)
    if not is_finite.any():
        return Graph.from_links(area_count, (), ())
    area_of_vertex, vertex_ids = np.repeat(rings.shape_of_ring, rings.vertex_counts), _assign_vertex_ids(points)
    is_edge_start = is_finite & np.roll(is_finite, -1) & (vertex_ids != np.roll(vertex_ids, -1))
    is_edge_start[np.cumsum(rings.vertex_counts) - 1] = False
    starts = np.flatnonzero(is_edge_start)

    incidence = sparse.csr_matrix(
        (np.ones(starts.size, np.int32), (area_of_vertex[starts], vertex_ids[starts])),
        (area_count, vertex_ids.max() + 1),
    )
    incidence.data[:] = 1
    validate_link_count(float((np.bincount(incidence.indices) ** 2).max(initial=0)))
    adjacency = incidence @ incidence.T
    adjacency.data = (adjacency.data > rook).astype(float)
    adjacency.data[adjacency.indices == np.repeat(np.arange(area_count), np.diff(adjacency.indptr))] = 0
    adjacency.eliminate_zeros()
    adjacency.sort_indices()

    unshared_starts = starts[_find_unshared_edges(vertex_ids[starts], vertex_ids[starts + 1], area_of_vertex[starts])]
    tolerance = max(
        relative_tolerance * _compute_median_width(rings, area_count),
        _ROUNDING_TOLERANCE * np.abs(points[unshared_starts]).max(initial=0),
    )
    edges = Edges(points[unshared_starts], points[unshared_starts + 1], area_of_vertex[unshared_starts])
    graph = Graph(adjacency).add_links(*_find_contact_pairs(edges, area_count, tolerance, rook, feedback))
    return _link_enclaves(graph, rings)


def _compute_median_width(rings: Rings, area_count: int) -> float:
    polygon_areas = compute_polygon_areas(rings, area_count)
    return math.sqrt(np.median(polygon_areas[polygon_areas > 0])) if (polygon_areas > 0).any() else 0.0


def _assign_vertex_ids(points: np.ndarray) -> Integers:
    """Give equal points the same id. Sorting one integer hash is much faster than sorting by two coordinates."""
    x_bits, y_bits = ((values + 0.0).view(np.uint64) for values in (points.real, points.imag))
    hashes = (x_bits ^ (x_bits >> np.uint64(29))) * np.uint64(0x9E3779B97F4A7C15) + y_bits
    order = np.argsort(hashes)
    sorted_points = points[order]
    vertex_ids = np.empty(points.size, np.intp)
    vertex_ids[order] = np.cumsum(np.append(False, sorted_points[1:] != sorted_points[:-1]))
    return vertex_ids


def _find_unshared_edges(start: Integers, end: Integers, area_indices: Integers) -> Mask:
    key = np.minimum(start, end) * (start.max(initial=0) + end.max(initial=0) + 1) + np.maximum(start, end)
    order = np.argsort(key)
    duplicates = np.flatnonzero((np.diff(key[order]) == 0) & (np.diff(area_indices[order]) != 0))
    is_unshared = np.ones(key.size, bool)
    is_unshared[order[duplicates]] = is_unshared[order[duplicates + 1]] = False
    return is_unshared


def _find_contact_pairs(
    edges: Edges, area_count: int, tolerance: float, rook: bool, feedback: Feedback
) -> tuple[Integers, Integers]:
    batches = [
        _reduce_extents(
            np.minimum(first, second) * area_count + np.maximum(first, second),
            np.array([points.real, points.imag, -points.real, -points.imag]),
        )
        for first, second, points in find_contacts(edges, tolerance, feedback)
    ] or [(np.zeros(0, np.intp), np.zeros((4, 0)))]
    pairs, (right, top, left, bottom) = _reduce_extents(*(np.concatenate(part, axis=-1) for part in zip(*batches)))
    return np.divmod(
        pairs[np.hypot(right + left, top + bottom) > _MAX_CORNER_EXTENT * tolerance] if rook else pairs, area_count
    )


def _reduce_extents(pairs: Integers, extents: np.ndarray) -> tuple[Integers, np.ndarray]:
    """Return the unique `pairs`, and for each the maxima of (x, y, -x, -y) over its contacts."""
    order = np.argsort(pairs)
    starts = np.flatnonzero(np.diff(pairs[order], prepend=-1))
    return pairs[order[starts]], np.maximum.reduceat(extents[:, order], starts, axis=1)


def _link_enclaves(graph: Graph, rings: Rings) -> Graph:
    """Link disconnected areas to the area that contains them, such as a town drawn over a county without a hole."""
    non_empty_areas, first_ring = np.unique(rings.shape_of_ring, return_index=True)
    is_disconnected = graph.component_ranks[non_empty_areas] > 0
    if not is_disconnected.any():
        return graph
    inner, first_vertices = non_empty_areas[is_disconnected], rings.starts[first_ring[is_disconnected]]
    size_ranks = np.argsort(np.argsort(-compute_polygon_areas(rings, len(graph)), kind="stable"))
    x, y = ((values[first_vertices] + values[first_vertices + 1]) / 2 for values in (rings.x, rings.y))
    outer = locate_points(x, y, rings, size_ranks).shape_indices
    encloses = (outer != OUTSIDE) & (graph.component_labels[outer] != graph.component_labels[inner])
    return graph.add_links(inner[encloses], outer[encloses])
