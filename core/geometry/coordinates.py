"""Planar or spherical points, and the distances between them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import Floats, Integers, Mask, raise_for_rows

EARTH_RADIUS = 6_367_000.0
"""In metres. This is SaTScan's value, so that distances match."""


@dataclass(frozen=True)
class Coordinates:
    """A row of Cartesian coordinates for each point, or NaN if its location is unknown.

    Geographic points have three dimensions. Chord length is monotonic in great-circle distance, so one Euclidean
    nearest-neighbour search serves both cases.
    """

    points: Floats

    @classmethod
    def from_planar(cls, x: Floats, y: Floats) -> Coordinates:
        return cls(np.column_stack([x, y]).astype(float))

    @classmethod
    def from_geographic(cls, longitude: Floats, latitude: Floats) -> Coordinates:
        raise_for_rows(
            (np.abs(latitude) > 90) | (np.abs(longitude) > 360),
            "The layer's CRS is in degrees, but latitude exceeds 90 or longitude exceeds 360 in {areas}. Assign the "
            "right CRS.",
        )
        longitude_radians, latitude_radians = np.radians(longitude), np.radians(latitude)
        cosine = np.cos(latitude_radians)
        return cls(
            EARTH_RADIUS
            * np.column_stack(
                [cosine * np.cos(longitude_radians), cosine * np.sin(longitude_radians), np.sin(latitude_radians)]
            )
        )

    def __len__(self) -> int:
        return len(self.points)

    @property
    def is_geographic(self) -> bool:
        return self.points.shape[1] == 3

    @property
    def is_known(self) -> Mask:
        return np.isfinite(self.points).all(axis=1)

    def select_rows(self, rows: Mask | Integers) -> Coordinates:
        return Coordinates(self.points[rows])

    def to_chord(self, distance: Any) -> Any:
        if not self.is_geographic:
            return distance
        return 2 * EARTH_RADIUS * np.sin(np.minimum(distance / (2 * EARTH_RADIUS), np.pi / 2))

    def from_chord(self, chord: Any) -> Any:
        return 2 * EARTH_RADIUS * np.arcsin(np.minimum(chord / (2 * EARTH_RADIUS), 1)) if self.is_geographic else chord

    def compute_distances(self, first: Any, second: Any) -> Floats:
        """The distances between the rows `first` and the rows `second`, with broadcasting."""
        return self.from_chord(np.sqrt(sum((axis[first] - axis[second]) ** 2 for axis in self.points.T)))
