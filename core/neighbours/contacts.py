"""Finds edges of different areas that intersect or lie within a tolerance, without sharing a vertex.

The bounding box is bisected recursively, for all edges at once. A cell with the edges of only one area is pruned, and
in a cell with few edges every pair is tested.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Integers, Mask, expand_ranges, split_into_batches
from ..feedback import Feedback
from ..messages import DataError

_MAX_LEAF_SIZE = 12
_BATCH_SIZE = 100_000


@dataclass(frozen=True)
class Edges:
    """Line segments, with end points as complex numbers x + iy."""

    start: np.ndarray
    end: np.ndarray
    area_indices: Integers


@dataclass(frozen=True)
class _Cells:
    """Congruent boxes. `edges` concatenates the indices of the edges that intersect each box; `sizes` counts them."""

    centres: np.ndarray
    half_diagonal: complex
    """From a box's centre to its upper right corner."""
    edges: Integers
    sizes: Integers

    def select_cells(self, is_selected: Mask) -> _Cells:
        return _Cells(
            self.centres[is_selected],
            self.half_diagonal,
            self.edges[np.repeat(is_selected, self.sizes)],
            self.sizes[is_selected],
        )

    @property
    def starts(self) -> Integers:
        return np.cumsum(self.sizes) - self.sizes


def find_contacts(
    edges: Edges, tolerance: float, feedback: Feedback
) -> Iterator[tuple[Integers, Integers, np.ndarray]]:
    """Yield batches of (area, other area, point), where their edges cross or are within `tolerance` at the point."""
    if not edges.area_indices.size:
        return
    ends = np.append(edges.start, edges.end)
    low, high = complex(ends.real.min(), ends.imag.min()), complex(ends.real.max(), ends.imag.max())
    edge_indices = np.arange(edges.area_indices.size)
    stack = [(_Cells(np.array([(low + high) / 2]), (high - low) / 2, edge_indices, np.array([edge_indices.size])), 1.0)]
    # Many boundaries normally meet only at corners. Coincident ones are subdivided along their whole length.
    remaining_edge_count = 50 * edge_indices.size + 2 * _BATCH_SIZE
    while stack:
        feedback.set_progress(1 - sum(fraction for _, fraction in stack))
        cells, fraction = stack.pop()
        area_indices, starts = edges.area_indices[cells.edges], cells.starts
        cells = cells.select_cells(
            np.minimum.reduceat(area_indices, starts) < np.maximum.reduceat(area_indices, starts)
        )
        if abs(cells.half_diagonal) <= tolerance / 2:
            cells = _keep_one_edge_per_area(edges, cells)
            if (remaining_edge_count := remaining_edge_count - cells.edges.size) < 0:
                raise DataError(
                    "Many areas overlap, including {areas}. Correct their shapes, or choose neighbours by distance.",
                    np.unique(edges.area_indices[cells.edges]),
                )
            yield from _intersect_edge_pairs(edges, cells, tolerance)
            continue
        yield from _intersect_edge_pairs(edges, cells.select_cells(cells.sizes <= _MAX_LEAF_SIZE), tolerance)
        children = _bisect_cells(edges, cells.select_cells(cells.sizes > _MAX_LEAF_SIZE), tolerance)
        for batch in split_into_batches(children.sizes, _BATCH_SIZE):
            is_selected = np.zeros(children.sizes.size, bool)
            is_selected[batch] = True
            stack.append(
                (children.select_cells(is_selected), fraction * children.sizes[batch].sum() / children.edges.size)
            )


def _bisect_cells(edges: Edges, cells: _Cells, tolerance: float) -> _Cells:
    shift = (
        cells.half_diagonal.real / 2
        if cells.half_diagonal.real > cells.half_diagonal.imag
        else 1j * cells.half_diagonal.imag / 2
    )
    half_diagonal = cells.half_diagonal - shift
    half_width, half_height = half_diagonal.real + tolerance / 2, half_diagonal.imag + tolerance / 2
    cell = np.repeat(np.arange(cells.sizes.size), cells.sizes)
    start, end = edges.start[cells.edges], edges.end[cells.edges]
    midpoints, half_edges = (start + end) / 2 - cells.centres[cell], (end - start) / 2
    dx, dy = np.abs(half_edges.real), np.abs(half_edges.imag)
    members, sizes = [], []
    for offset in (midpoints + shift, midpoints - shift):
        intersects = (np.abs(offset.real) <= half_width + dx) & (np.abs(offset.imag) <= half_height + dy)
        intersects &= np.abs(_compute_cross_product(offset, half_edges)) <= half_width * dy + half_height * dx
        members.append(cells.edges[intersects])
        sizes.append(np.bincount(cell[intersects], minlength=cells.sizes.size))
    centres = np.append(cells.centres - shift, cells.centres + shift)
    children = _Cells(centres, half_diagonal, np.concatenate(members), np.concatenate(sizes))
    return children.select_cells(children.sizes > 1)


def _keep_one_edge_per_area(edges: Edges, cells: _Cells) -> _Cells:
    """In a cell smaller than the tolerance, all edges are in contact, so one for each area is sufficient."""
    cell = np.repeat(np.arange(cells.sizes.size), cells.sizes)
    first = np.unique(cell * (edges.area_indices.max() + 1) + edges.area_indices[cells.edges], return_index=True)[1]
    return _Cells(
        cells.centres, cells.half_diagonal, cells.edges[first], np.bincount(cell[first], minlength=cells.sizes.size)
    )


def _compute_cross_product(first: np.ndarray, second: np.ndarray) -> Floats:
    return first.real * second.imag - first.imag * second.real


def _intersect_edge_pairs(
    edges: Edges, cells: _Cells, tolerance: float
) -> Iterator[tuple[Integers, Integers, np.ndarray]]:
    next_indices = np.arange(1, cells.edges.size + 1)
    pair_counts = np.repeat(np.cumsum(cells.sizes), cells.sizes) - next_indices
    for batch in split_into_batches(pair_counts, _BATCH_SIZE):
        first, second = expand_ranges(next_indices[batch], pair_counts[batch])
        first, second = cells.edges[batch][first], cells.edges[second]
        is_different_area = edges.area_indices[first] != edges.area_indices[second]
        first, second = first[is_different_area], second[is_different_area]
        a, b, c, d = edges.start[first], edges.end[first], edges.start[second], edges.end[second]
        candidates = [
            (_is_near(point, start, end, tolerance), point)
            for start, end, point in ((c, d, a), (c, d, b), (a, b, c), (a, b, d))
        ]
        side_a, side_b = _compute_cross_product(d - c, a - c), _compute_cross_product(d - c, b - c)
        crosses = (side_a * side_b < 0) & (
            _compute_cross_product(b - a, c - a) * _compute_cross_product(b - a, d - a) < 0
        )
        candidates.append((crosses, a + (b - a) * side_a / np.where(crosses, side_a - side_b, 1)))
        for is_contact, points in candidates:
            yield edges.area_indices[first[is_contact]], edges.area_indices[second[is_contact]], points[is_contact]


def _is_near(point: np.ndarray, start: np.ndarray, end: np.ndarray, tolerance: float) -> Mask:
    fraction = ((point - start) / (end - start)).real.clip(0, 1)
    return np.abs(start + fraction * (end - start) - point) <= tolerance
