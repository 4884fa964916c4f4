"""Parses well-known binary (WKB) in native byte order, as QGIS writes it, into arrays of points or polygon rings."""

import struct
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..arrays import Floats, Integers
from ..messages import DataError

_POLYGON, _MULTIPOINT, _COLLECTIONS = 3, 4, (6, 7)
_HEADER_BYTES, _COUNT_BYTES, _POINT_BYTES = 5, 4, 16


@dataclass(frozen=True)
class Rings:
    """Concatenated vertices of closed rings. A part is an exterior ring and its holes; a shape has 0 or more parts."""

    x: Floats
    y: Floats
    vertex_counts: Integers
    part_of_ring: Integers
    shape_of_part: Integers

    @property
    def shape_of_ring(self) -> Integers:
        return self.shape_of_part[self.part_of_ring]

    @property
    def starts(self) -> Integers:
        return np.cumsum(self.vertex_counts) - self.vertex_counts


def read_points(shapes: Sequence[bytes]) -> tuple[Floats, Floats]:
    """Return (x, y), with NaN for an empty shape. Z and M values are ignored."""
    lengths = np.fromiter(map(len, shapes), np.intp, len(shapes))
    is_non_empty = lengths >= _HEADER_BYTES + _POINT_BYTES
    starts = (np.cumsum(lengths) - lengths)[is_non_empty]
    windows = sliding_window_view(np.frombuffer(b"".join(shapes) + bytes(_POINT_BYTES), np.uint8), _POINT_BYTES)
    wkb_types, counts = windows[starts + 1].view(np.uint32)[:, :2].T
    is_multipoint = _get_flat_type(wkb_types.astype(np.intp)) == _MULTIPOINT
    if (counts[is_multipoint] > 1).any():
        raise DataError(
            "Some features hold several points. If each point is a case, run Multipart to Singleparts first."
        )
    points = np.full((2, len(shapes)), np.nan)
    points[:, is_non_empty] = (
        windows[starts + _HEADER_BYTES + is_multipoint * (_COUNT_BYTES + _HEADER_BYTES)].view(np.float64).T
    )
    return points[0], points[1]


def _get_flat_type(wkb_types: Integers) -> Integers:
    return wkb_types % 0x80000000 % 1000


def read_rings(shapes: Iterable[bytes]) -> Rings:
    """Parse 2D polygons and multipolygons with straight edges. Other geometry types give no rings."""
    rings: list[bytes] = []
    part_of_ring: list[int] = []
    shape_of_part: list[int] = []
    for shape, data in enumerate(shapes):
        offset = 0
        while offset < len(data):
            wkb_type, count = struct.unpack_from("=II", data, offset + 1)
            offset += _HEADER_BYTES + _COUNT_BYTES
            if wkb_type in _COLLECTIONS:
                continue
            if wkb_type != _POLYGON:
                break
            initial_ring_count = len(rings)
            for _ in range(count):
                start = offset + _COUNT_BYTES
                offset = start + _POINT_BYTES * struct.unpack_from("=I", data, offset)[0]
                if offset - start >= 3 * _POINT_BYTES:
                    ring = data[start:offset]
                    rings.append(ring if ring[:_POINT_BYTES] == ring[-_POINT_BYTES:] else ring + ring[:_POINT_BYTES])
                    part_of_ring.append(len(shape_of_part))
            if len(rings) > initial_ring_count:
                shape_of_part.append(shape)
    x, y = np.frombuffer(b"".join(rings), np.float64).reshape(-1, 2).T
    vertex_counts = np.fromiter(map(len, rings), np.intp, len(rings)) // _POINT_BYTES
    return Rings(x, y, vertex_counts, np.array(part_of_ring, np.intp), np.array(shape_of_part, np.intp))
