"""A vectorised point-in-polygon test, by the even-odd rule.

Points are indexed by horizontal strip, so a bounding box selects a few contiguous runs of them. Each polygon's edges
are indexed by horizontal slab, so a point is tested only against the edges at its own y.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Integers, Mask, expand_ranges, split_into_batches
from ..feedback import NULL_FEEDBACK, Feedback
from .wkb import Rings

OUTSIDE = -1
# Relative to the largest coordinate: a few micrometres, so that rounding leaves no gap along a shared boundary.
_RELATIVE_TOLERANCE = 1e-12
# Fits in the CPU cache.
_BATCH_SIZE = 1 << 15
_VERTICES_PER_BATCH = 1 << 18


@dataclass(frozen=True, kw_only=True)
class PointLocationResult:
    shape_indices: Integers
    """The index of each point's shape, or OUTSIDE."""
    is_ambiguous: Mask
    """True for a point in more than one shape."""


def locate_points(
    x: Floats, y: Floats, rings: Rings, ranks: Integers | None = None, feedback: Feedback = NULL_FEEDBACK
) -> PointLocationResult:
    """Find the shape that contains each point. The boundary counts as inside.

    `ranks` has a distinct priority for each shape, by default its index. Of several shapes, the lowest rank is chosen.
    """
    if ranks is None:
        ranks = np.arange(rings.shape_of_part.max(initial=0) + 1)
    min_ranks, max_ranks = np.full(x.size, ranks.size), np.full(x.size, -1)
    finite_rows = np.flatnonzero(np.isfinite(x) & np.isfinite(y))
    if finite_rows.size and rings.vertex_counts.size:
        strips = _Strips.from_points(x[finite_rows], y[finite_rows])
        rows, rank_of_part = finite_rows[strips.order], ranks[rings.shape_of_part]
        for points, parts, fraction in _find_containing_parts(strips, rings):
            feedback.set_progress(fraction)
            np.minimum.at(min_ranks, rows[points], rank_of_part[parts])
            np.maximum.at(max_ranks, rows[points], rank_of_part[parts])
    return PointLocationResult(
        shape_indices=np.append(np.argsort(ranks), OUTSIDE)[min_ranks], is_ambiguous=max_ranks > min_ranks
    )


def _find_containing_parts(strips: _Strips, rings: Rings) -> Iterator[tuple[Integers, Integers, float]]:
    """Yield batches of (point indices, indices of the parts that contain them, progress fraction)."""
    tolerance = _RELATIVE_TOLERANCE * max(
        np.abs(values[np.isfinite(values)]).max(initial=0) for values in (rings.x, rings.y)
    )
    is_edge = np.isfinite(rings.x) & np.isfinite(rings.y)
    is_edge[:-1] &= is_edge[1:]
    is_edge[np.cumsum(rings.vertex_counts) - 1] = False
    vertex_counts = np.bincount(rings.part_of_ring, rings.vertex_counts).astype(np.intp)
    ends = np.cumsum(vertex_counts)
    for part_batch in split_into_batches(vertex_counts, _VERTICES_PER_BATCH):
        vertices = slice(ends[part_batch.start] - vertex_counts[part_batch.start], ends[part_batch.stop - 1])
        slabs = _Slabs.from_vertices(
            rings.x[vertices], rings.y[vertices], is_edge[vertices], vertex_counts[part_batch], tolerance
        )
        part_of_run, starts, lengths = strips.find_runs(*slabs.boxes)
        for batch in split_into_batches(lengths, _BATCH_SIZE):
            run, points = expand_ranges(starts[batch], lengths[batch])
            parts = part_of_run[batch][run]
            is_inside = slabs.contains_points(parts, strips.x[points], strips.y[points])
            yield (
                points[is_inside],
                part_batch.start + parts[is_inside],
                (part_batch.start + part_of_run[batch.start]) / vertex_counts.size,
            )


@dataclass(frozen=True)
class _Strips:
    """Points sorted into horizontal strips with equal point counts, and by x within each strip."""

    order: Integers
    x: Floats
    y: Floats
    min_y: Floats
    sorted_x: Floats
    keys: Integers
    """Ascending: strip index * point count + index in `sorted_x`."""

    @classmethod
    def from_points(cls, x: Floats, y: Floats) -> _Strips:
        min_y = np.unique(np.sort(y)[:: 2 * int(np.sqrt(y.size))])
        x_order = np.argsort(x)
        keys = np.sort((np.searchsorted(min_y, y[x_order], "right") - 1) * x.size + np.arange(x.size))
        order = x_order[keys % x.size]
        return cls(order, x[order], y[order], min_y, x[x_order], keys)

    def find_runs(
        self, left: Floats, right: Floats, bottom: Floats, top: Floats
    ) -> tuple[Integers, Integers, Integers]:
        """Return the box index, start and length of each run of points that could lie in one of the bounding boxes."""
        first_strips = (np.searchsorted(self.min_y, bottom, "right") - 1).clip(0)
        box, strip = expand_ranges(first_strips, (np.searchsorted(self.min_y, top, "right") - first_strips).clip(0))
        starts, stops = (
            np.searchsorted(self.keys, strip * self.keys.size + x_indices[box])
            for x_indices in (np.searchsorted(self.sorted_x, left), np.searchsorted(self.sorted_x, right, "right"))
        )
        is_non_empty = stops > starts
        return box[is_non_empty], starts[is_non_empty], (stops - starts)[is_non_empty]


@dataclass(frozen=True)
class _Slabs:
    """Each part divided into horizontal slabs, with the edges that intersect each slab."""

    boxes: tuple[Floats, Floats, Floats, Floats]
    slabs_per_unit: Floats
    first_slab: Integers
    starts: Integers
    edges: tuple[Floats, Floats, Floats, Floats]
    """(x0, y0, x1, y1) by slab, with y0 <= y1, so that both polygons at a shared edge round identically."""
    tolerance: float

    @classmethod
    def from_vertices(cls, x: Floats, y: Floats, is_edge: Mask, vertex_counts: Integers, tolerance: float) -> _Slabs:
        start = np.flatnonzero(is_edge)
        part = np.repeat(np.arange(vertex_counts.size), vertex_counts)[start]
        is_descending = y[start] > y[start + 1]
        low, high = start + is_descending, start + ~is_descending
        left, right, bottom, top = (
            np.nan_to_num(
                reducer.reduceat(
                    np.where(np.isfinite(values), values, np.nan), np.cumsum(vertex_counts) - vertex_counts
                )
            )
            + sign * tolerance
            for values in (x, y)
            for reducer, sign in ((np.fmin, -1), (np.fmax, 1))
        )
        # Slab height is the mean edge height, so each edge is in about two slabs.
        total_edge_heights = np.bincount(part, y[high] - y[low] + 2 * tolerance, vertex_counts.size)
        slabs_per_unit = vertex_counts / np.maximum(np.maximum(total_edge_heights, top - bottom), 1e-100)
        slab_counts = ((top - bottom) * slabs_per_unit).astype(np.intp) + 1
        first_slab = np.cumsum(slab_counts) - slab_counts
        low_slabs, high_slabs = (
            ((height - bottom[part]) * slabs_per_unit[part]).astype(np.intp)
            for height in (y[low] - tolerance, y[high] + tolerance)
        )
        edge, slab = expand_ranges(first_slab[part] + low_slabs, high_slabs - low_slabs + 1)
        edge = edge[np.argsort(slab, kind="stable")]
        low, high = low[edge], high[edge]
        starts = np.append(0, np.cumsum(np.bincount(slab, minlength=slab_counts.sum())))
        return cls(
            (left, right, bottom, top),
            slabs_per_unit,
            first_slab,
            starts,
            (x[low], y[low], x[high], y[high]),
            tolerance,
        )

    def contains_points(self, parts: Integers, x: Floats, y: Floats) -> Mask:
        """Whether point i lies inside or on the boundary of `parts[i]`."""
        bottom, top = self.boxes[2][parts], self.boxes[3][parts]
        candidates = np.flatnonzero((bottom <= y) & (y <= top))
        parts = parts[candidates]
        slab = self.first_slab[parts] + ((y - bottom)[candidates] * self.slabs_per_unit[parts]).astype(np.intp)
        starts, lengths = self.starts[slab], self.starts[slab + 1] - self.starts[slab]
        is_inside = np.zeros(x.size, bool)
        for batch in split_into_batches(lengths, _BATCH_SIZE):
            points = candidates[batch]
            point, edge = expand_ranges(starts[batch], lengths[batch])
            crosses, boundary_indices = self._intersect_rays(edge, x[points][point], y[points][point])
            is_inside[points] = np.bincount(point[crosses], minlength=points.size) % 2
            is_inside[points[point[boundary_indices]]] = True
        return is_inside

    def _intersect_rays(self, edge: Integers, x: Floats, y: Floats) -> tuple[Mask, Integers]:
        """Return whether each point's ray towards +x crosses its `edge`, and the indices of points on their edge."""
        x0, y0, x1, y1 = (ends[edge] for ends in self.edges)
        dx, dy = x1 - x0, y1 - y0
        cross_products = dx * (y - y0) - dy * (x - x0)
        collinear = np.flatnonzero(np.abs(cross_products) <= self.tolerance * (np.abs(dx) + dy))
        is_between = np.ones(collinear.size, bool)
        for value, start, end in (
            (x[collinear], x0[collinear], x1[collinear]),
            (y[collinear], y0[collinear], y1[collinear]),
        ):
            is_between &= (np.minimum(start, end) - self.tolerance <= value) & (
                value <= np.maximum(start, end) + self.tolerance
            )
        return (y0 <= y) & (y < y1) & (cross_products > 0), collinear[is_between]
