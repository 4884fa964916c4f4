"""Areas and centroids of polygons, by the shoelace formula."""

import numpy as np

from ..arrays import Floats
from .wkb import Rings


def _compute_ring_moments(rings: Rings) -> tuple[Floats, Floats, Floats]:
    """Each ring's area, which is negative for a hole, and the x and y of its centroid."""
    starts = rings.starts
    # Relative to the ring's first vertex, large coordinates keep their precision and the term between rings is 0.
    x, y = (values - np.repeat(values[starts], rings.vertex_counts) for values in (rings.x, rings.y))
    cross_products = x[:-1] * y[1:] - x[1:] * y[:-1]
    doubled_areas = np.add.reduceat(cross_products, starts)

    def compute_centroid(values: Floats, relative: Floats) -> Floats:
        offset = np.add.reduceat((relative[:-1] + relative[1:]) * cross_products, starts) / np.where(
            doubled_areas, 3 * doubled_areas, np.inf
        )
        # The signed areas of a self-intersecting ring can cancel, so the centroid is clipped to the bounding box.
        return values[starts] + offset.clip(
            np.minimum.reduceat(relative, starts), np.maximum.reduceat(relative, starts)
        )

    is_outer = np.diff(rings.part_of_ring, prepend=-1) > 0
    return (
        np.where(is_outer, 0.5, -0.5) * np.abs(doubled_areas),
        compute_centroid(rings.x, x),
        compute_centroid(rings.y, y),
    )


def compute_polygon_areas(rings: Rings, shape_count: int) -> Floats:
    return np.bincount(rings.shape_of_ring, _compute_ring_moments(rings)[0], shape_count).astype(float)


def compute_centroids(rings: Rings, shape_count: int, is_geographic: bool = False) -> tuple[Floats, Floats]:
    """Return (x, y), with NaN for an empty shape. If `is_geographic`, longitudes are unwrapped across 180°."""
    centroids = np.full((2, shape_count), np.nan)
    if not rings.vertex_counts.size:
        return centroids[0], centroids[1]
    ring_areas, *ring_centroids = _compute_ring_moments(rings)
    shape_of_ring = rings.shape_of_ring
    non_empty_shapes, first_rings = np.unique(shape_of_ring, return_index=True)
    shape_areas = np.bincount(shape_of_ring, ring_areas, shape_count)
    for centroid, values, is_longitude in zip(centroids, ring_centroids, (is_geographic, False)):
        centroid[non_empty_shapes] = values[first_rings]
        offsets = values - centroid[shape_of_ring]
        if is_longitude:
            offsets -= 360 * (offsets / 360).round()
        centroid[:] += np.bincount(shape_of_ring, ring_areas * offsets, shape_count) / np.where(
            shape_areas > 0, shape_areas, np.inf
        )
    return centroids[0], centroids[1]
