"""Synthetic maps as arrays, for tests of the core."""

import numpy as np
from scipy.spatial import Voronoi

from diseasemap.core.geometry.coordinates import Coordinates
from diseasemap.core.geometry.wkb import Rings
from diseasemap.core.neighbours.graph import Graph


def build_rings(polygons):
    """`polygons` has one open ring for each area."""
    points = np.concatenate([[*polygon, polygon[0]] for polygon in polygons], dtype=float)
    indices = np.arange(len(polygons))
    return Rings(points[:, 0], points[:, 1], np.array([len(polygon) + 1 for polygon in polygons]), indices, indices)


def generate_voronoi_polygons(area_count, seed):
    """Voronoi polygons of mean area 1, and their seeds."""
    side = np.sqrt(area_count)
    points = side * np.random.default_rng(seed).random((area_count, 2))
    ticks = np.linspace(-1, side + 1, int(side) + 3)
    # A frame of extra points makes the outer polygons finite.
    frame = [(x, y) for x in (-1, side + 1) for y in ticks]
    frame += [(x, y) for y in (-1, side + 1) for x in ticks[1:-1]]
    diagram = Voronoi(np.vstack([points, frame]))
    polygons = [diagram.vertices[diagram.regions[region]] for region in diagram.point_region[:area_count]]
    return polygons, Coordinates(points)


def generate_voronoi_graph(area_count, seed=1):
    """The graph of adjacent Voronoi cells, and their seeds."""
    side = np.sqrt(area_count)
    points = side * np.random.default_rng(seed).random((area_count, 2))
    first, second = Voronoi(points).ridge_points.T
    is_short = np.hypot(*(points[first] - points[second]).T) < 3
    return Graph.from_links(area_count, first[is_short], second[is_short]).symmetrise(), Coordinates(points)


def build_path_graph(area_count):
    return Graph.from_links(area_count, range(area_count - 1), range(1, area_count)).symmetrise()


def sample_smooth_field(coordinates, correlation_range, rng):
    """An approximately Gaussian field with variance 1, as a sum of 60 cosines with random frequencies."""
    phases = coordinates.points @ rng.normal(size=(2, 60)) / correlation_range
    return np.cos(phases + rng.uniform(0, 2 * np.pi, 60)).sum(axis=1) / np.sqrt(30)


def get_edge_set(graph):
    return set(zip(*(endpoints.tolist() for endpoints in graph.links)))
