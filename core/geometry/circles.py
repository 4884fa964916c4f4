"""Nested circular windows. A site's path lists the sites in its largest circle, in order of distance."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Floats, Integers
from .coordinates import Coordinates

_TOLERANCE_FACTOR = 1 + 1e-9
_MAX_CENTRES_PER_BATCH = 128
_WINDOWS_PER_BATCH = 600_000
_SAMPLE_SIZE = 40


@dataclass(frozen=True)
class Sites:
    """The unique locations of a table's rows, sorted by coordinates so that results do not depend on row order."""

    coordinates: Coordinates
    site_of_row: Integers

    @classmethod
    def from_coordinates(cls, coordinates: Coordinates) -> Sites:
        points, site_of_row = np.unique(coordinates.points + 0.0, axis=0, return_inverse=True)
        return cls(Coordinates(points), site_of_row.ravel())

    def sum_by_site(self, values: Floats) -> Floats:
        return np.bincount(self.site_of_row, values, len(self.coordinates)).astype(float)


@dataclass(frozen=True)
class Circles:
    """A circle ends before the first site that takes the sum of `sizes` over `max_size`, or is beyond `max_radius`."""

    coordinates: Coordinates
    sizes: Floats
    max_size: float
    max_radius: float = math.inf

    def compute_sort_keys(self, centres: Integers, others: Integers) -> Integers:
        """For each of `centres`, integers that sort `others` by distance, and ties by site index as SaTScan does.

        The site index replaces the low bits of the squared distance, so a plain sort replaces an argsort.
        """
        squared_distances = np.zeros((centres.size, others.size))
        for axis in self.coordinates.points.T:
            differences = axis[others] - axis[centres, None]
            squared_distances += np.square(differences, out=differences)
        keys = squared_distances.view(np.int64)
        keys &= ~self._index_mask
        keys |= others
        return keys

    @property
    def _index_mask(self) -> int:
        return (1 << len(self.coordinates).bit_length()) - 1

    def compute_paths(self, centres: Integers) -> Integers:
        """Return a row of site indices, padded with the site count, for each of a compact batch of `centres`."""
        points, size_limit = self.coordinates.points, self.max_size * _TOLERANCE_FACTOR
        centroid_distances = np.linalg.norm(points - points[centres].mean(axis=0), axis=1)
        order = np.argsort(centroid_distances)
        size_radius = np.append(centroid_distances[order], np.inf)[
            np.searchsorted(np.cumsum(self.sizes[order]), size_limit, "right")
        ]
        max_chord = self.coordinates.to_chord(self.max_radius) * _TOLERANCE_FACTOR
        # By the triangle inequality, no other site can be in a circle of these centres.
        candidates = np.flatnonzero(
            centroid_distances
            <= (min(size_radius, max_chord) + 2 * centroid_distances[centres].max()) * _TOLERANCE_FACTOR
        )
        keys = self.compute_sort_keys(centres, candidates)
        keys.sort(axis=1)
        sites = keys & self._index_mask
        is_inside = (np.cumsum(self.sizes.take(sites), axis=1) <= size_limit) & (
            (keys - sites).view(np.float64) <= max_chord**2
        )
        max_length = max(1, int(is_inside.any(axis=0).sum()))
        return np.where(is_inside[:, :max_length], sites[:, :max_length], len(points))

    @cached_property
    def mean_path_length(self) -> float:
        """The mean number of sites on a path, estimated from a systematic sample of centres."""
        site_count = len(self.coordinates)
        sample = np.arange(0, site_count, 1 + site_count // _SAMPLE_SIZE)
        return float(np.mean([(self.compute_paths(centre) < site_count).sum() for centre in sample[:, None]]))

    @cached_property
    def centre_batches(self) -> list[Integers]:
        """A partition of the sites into spatially compact batches of about _WINDOWS_PER_BATCH windows at most."""
        batch_size = int(np.clip(_WINDOWS_PER_BATCH / (1 + self.mean_path_length), 8, _MAX_CENTRES_PER_BATCH))
        points, stack, batches = self.coordinates.points, [np.arange(len(self.coordinates))], []
        while stack:
            batch = stack.pop()
            if batch.size <= batch_size:
                batches.append(batch)
                continue
            batch = batch[np.argsort(points[batch, np.ptp(points[batch], axis=0).argmax()], kind="stable")]
            stack += np.split(batch, [batch_size * (-(-batch.size // batch_size) // 2)])
        return batches
