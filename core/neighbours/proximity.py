"""Neighbour graphs from the distances between points. A point with unknown coordinates has no neighbours."""

import numpy as np
from scipy.spatial import cKDTree

from ..arrays import Floats, Integers
from ..feedback import NULL_FEEDBACK, Feedback
from ..geometry.coordinates import Coordinates
from ..messages import DataError
from .graph import Graph, validate_link_count

# Distances within this factor are ties.
_TIE_FACTOR = 1 + 1e-9
_SAMPLE_SIZE = 500


def _build_tree(coordinates: Coordinates) -> tuple[cKDTree, Integers]:
    rows = np.flatnonzero(coordinates.is_known)
    if rows.size < 2:
        raise DataError("Neighbours need at least two features with a location. Check the layer and its selection.")
    tree = cKDTree(coordinates.points[rows])
    _validate_ball_counts(tree, tree.data, 0.0)
    return tree, rows


def _validate_ball_counts(tree: cKDTree, centres: Floats, radii: Floats | float) -> None:
    """Check the link count on a sample first, because a full count is slow if it is far over the limit."""
    for step in dict.fromkeys((len(centres) // _SAMPLE_SIZE + 1, 1)):
        sampled_radii = np.broadcast_to(radii, len(centres))[::step]
        validate_link_count(
            step
            * (tree.query_ball_point(centres[::step], sampled_radii, return_length=True) - 1).sum()
            / (1 + (step > 1))
        )


def build_knn_graph(coordinates: Coordinates, neighbour_count: int) -> Graph:
    """Link each point to its nearest neighbours, including all ties with the last, so that row order has no effect."""
    tree, rows = _build_tree(coordinates)
    if neighbour_count >= rows.size:
        raise DataError(
            "The number of nearest neighbours is {neighbour_count:,}, but there are only {area_count:,} areas. Choose "
            "fewer nearest neighbours.",
            area_count=rows.size,
            neighbour_count=neighbour_count,
        )
    validate_link_count(neighbour_count * rows.size)
    distances, indices = tree.query(tree.data, neighbour_count + 2)
    radii = distances[:, neighbour_count] * _TIE_FACTOR
    is_tied = distances[:, neighbour_count + 1] <= radii
    sources, targets = np.repeat(rows[~is_tied], neighbour_count + 1), indices[~is_tied, : neighbour_count + 1].ravel()
    if is_tied.any():
        _validate_ball_counts(tree, tree.data[is_tied], radii[is_tied])
        tied_targets = tree.query_ball_point(tree.data[is_tied], radii[is_tied])
        sources = np.append(sources, np.repeat(rows[is_tied], list(map(len, tied_targets))))
        targets = np.concatenate([targets, *tied_targets])
    return Graph.from_links(len(coordinates), sources, rows[targets])


def compute_min_threshold_distance(coordinates: Coordinates) -> float:
    """The smallest distance band in which every point has a neighbour, which is GeoDa's default."""
    tree = _build_tree(coordinates)[0]
    return float(coordinates.from_chord(tree.query(tree.data, 2)[0][:, 1].max()))


def build_distance_band_graph(coordinates: Coordinates, max_distance: float) -> Graph:
    tree, rows = _build_tree(coordinates)
    radius = coordinates.to_chord(max_distance) * _TIE_FACTOR
    _validate_ball_counts(tree, tree.data, radius)
    return Graph.from_links(len(coordinates), *rows[tree.query_pairs(radius, output_type="ndarray").T]).symmetrise()


def weight_by_inverse_distance(graph: Graph, coordinates: Coordinates, power: float) -> Graph:
    """Set each weight to (d_min / d)^`power`. d_min is the shortest positive link, and also replaces d = 0."""
    distances = coordinates.compute_distances(*graph.links)
    min_distance = distances[distances > 0].min() if (distances > 0).any() else 1.0
    return graph.replace_weights((min_distance / np.maximum(distances, min_distance)) ** power)


def connect_components(graph: Graph, coordinates: Coordinates, feedback: Feedback = NULL_FEEDBACK) -> Graph:
    """Link each component to the nearest point outside it, repeatedly, until the graph is connected."""
    tree, rows = _build_tree(coordinates)
    while True:
        labels = np.unique(graph.component_labels[rows], return_inverse=True)[1]
        if not labels.any():
            return graph
        distances, nearest = _find_nearest_other_label(tree.data, labels, feedback)
        order = np.lexsort((*tree.data.T, distances, labels))
        closest = order[np.flatnonzero(np.diff(labels[order], prepend=-1))]
        closest = closest[np.isfinite(distances[closest])]
        graph = graph.add_links(rows[closest], rows[nearest[closest]])


def _find_nearest_other_label(points: Floats, labels: Integers, feedback: Feedback) -> tuple[Floats, Integers]:
    """Return the distance to, and index of, each point's nearest point with another label.

    Two labels differ in at least one bit, so one search for each bit is sufficient. The largest component is skipped.
    """
    distances, nearest = np.full(labels.size, np.inf), np.zeros(labels.size, np.intp)
    is_queried = labels != np.bincount(labels).argmax()
    for bit in range(int(labels.max()).bit_length()):
        feedback.set_progress(1 - labels.max() / labels.size)
        is_set = (labels >> bit) & 1 == 1
        for is_in_half in (is_set, ~is_set):
            queries, candidates = np.flatnonzero(is_in_half & is_queried), np.flatnonzero(~is_in_half)
            query_distances, indices = cKDTree(points[candidates], balanced_tree=False).query(points[queries])
            is_closer = query_distances < distances[queries]
            distances[queries[is_closer]], nearest[queries[is_closer]] = (
                query_distances[is_closer],
                candidates[indices[is_closer]],
            )
    return distances, nearest
