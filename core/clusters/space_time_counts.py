"""Counts of the pairs of cases that are close in both space and time, for many permutations of the times.

Each counter either enumerates pairs of cases or, if many cases share each site, uses a site-by-time table. Its `cost`
is the approximate time of one permutation in nanoseconds.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Integers, expand_ranges
from ..geometry.coordinates import Coordinates
from ..messages import DataError, ParameterLabel
from .pairs import MAX_PAIR_COUNT, TIE_FACTOR, NeighbourRanks, build_distance_bands

_MAX_CELL_COUNT = 2_000_000
_PAIR_CHUNK_SIZE = 4096


@dataclass(frozen=True, kw_only=True)
class SpaceTimeCases:
    """Individual cases, sorted by site. A permutation reorders `time_indices`."""

    sites: Coordinates
    times: Floats
    """The distinct times, ascending, in days from the first."""
    site_indices: Integers
    time_indices: Integers

    @property
    def site_case_counts(self) -> Integers:
        return np.bincount(self.site_indices)

    @property
    def cell_count(self) -> int:
        return len(self.sites) * self.times.size

    def build_tables(self, permutations: Integers) -> Iterator[Floats]:
        """Yield the site-by-time table of case counts for each row of time indices."""
        for time_indices in permutations:
            counts = np.bincount(self.site_indices * self.times.size + time_indices, minlength=self.cell_count)
            yield counts.reshape(-1, self.times.size).astype(float)

    def list_pairs(self, first: Integers, second: Integers) -> tuple[Integers, Integers, Integers]:
        """For each pair of cases at sites `first[i]` and `second[i]`, return i and the two case indices."""
        sizes = self.site_case_counts
        starts = np.cumsum(sizes) - sizes
        entries, first_cases = expand_ranges(starts[first], sizes[first])
        repeats, second_cases = expand_ranges(starts[second[entries]], sizes[second[entries]])
        return entries[repeats], first_cases[repeats], second_cases

    def is_table_preferred(self, pair_count: int, pairs_per_cell: float) -> bool:
        """`pairs_per_cell` is the break-even ratio. Raise DataError if both methods exceed their limits."""
        if self.cell_count <= _MAX_CELL_COUNT and pair_count > min(MAX_PAIR_COUNT, pairs_per_cell * self.cell_count):
            return True
        if pair_count > MAX_PAIR_COUNT:
            raise DataError(
                "{count:,.0f} pairs of cases are close together, but the maximum is {max_count:,}. Reduce {distance} "
                "or {neighbour_count}, or select a shorter period. Also check for cases that were all given one "
                "default address.",
                count=pair_count,
                max_count=MAX_PAIR_COUNT,
                distance=ParameterLabel("DISTANCE"),
                neighbour_count=ParameterLabel("K"),
            )
        return False


class ClosePairCounter:
    """Counts the pairs of cases within each combination of a distance and a time lag."""

    def __init__(self, cases: SpaceTimeCases, distances: Floats, time_lags: Floats) -> None:
        self._cases, self._time_lags = cases, time_lags * TIE_FACTOR
        self._bands = build_distance_bands(cases.sites, distances)
        site_counts, time_counts = cases.site_case_counts, np.bincount(cases.time_indices)
        self._starts = np.searchsorted(cases.times, cases.times - self._time_lags[:, None])
        self._stops = np.searchsorted(cases.times, cases.times + self._time_lags[:, None], "right")
        cumulative = np.append(0, np.cumsum(time_counts))
        window_counts = cumulative[self._stops] - cumulative[self._starts]
        self.temporal_pair_counts = (window_counts @ time_counts - cases.time_indices.size) / 2
        band_pair_counts = [site_counts @ (band @ site_counts) for band in self._bands]
        self.spatial_pair_counts = np.cumsum(band_pair_counts) + site_counts @ (site_counts - 1) / 2
        self._uses_table = cases.is_table_preferred(self.spatial_pair_counts[-1], 20)
        if self._uses_table:
            self.cost = 80 * cases.cell_count + 2 * sum(band.nnz for band in self._bands) * cases.times.size
            return
        self.cost = 4 * self.spatial_pair_counts[-1]
        self._pairs = [np.array(cases.list_pairs(*band.nonzero())[1:], np.int32) for band in self._bands]
        _, first, second = cases.list_pairs(np.arange(site_counts.size), np.arange(site_counts.size))
        self._pairs[0] = np.hstack([self._pairs[0], [first[first < second], second[first < second]]])

    def __call__(self, permutations: Integers) -> Floats:
        """Return the counts by permutation, distance and time lag."""
        if self._uses_table:
            tables = self._cases.build_tables(permutations)
            return np.array([self._count_in_table(table) for table in tables]).cumsum(axis=1)
        times, time_lags = self._cases.times, self._time_lags
        if not (times % 1).any() and times[-1] < 2**15:
            times, time_lags = times.astype(np.int16), time_lags.clip(max=times[-1]).astype(np.int16)
        days = np.ascontiguousarray(times[permutations.T])
        counts = np.zeros((len(self._pairs), time_lags.size, len(permutations)))
        for band_index, pairs in enumerate(self._pairs):
            for start in range(0, pairs.shape[1], _PAIR_CHUNK_SIZE):
                first, second = days.take(pairs[:, start : start + _PAIR_CHUNK_SIZE], axis=0)
                lags = np.ascontiguousarray(np.abs(first - second).T)
                counts[band_index] += (lags <= time_lags[:, None, None]).view(np.uint8).sum(axis=2, dtype=np.uint16)
        return counts.cumsum(axis=0).transpose(2, 0, 1)

    def _count_in_table(self, table: Floats) -> Floats:
        cumulative = np.pad(table.cumsum(axis=1), ((0, 0), (1, 0)))
        window_counts = np.array(
            [(cumulative[:, stops] - cumulative[:, starts]).ravel() for starts, stops in zip(self._starts, self._stops)]
        )
        counts = np.array([window_counts @ (band @ table).ravel() for band in self._bands])
        counts[0] += (window_counts @ table.ravel() - self._cases.time_indices.size) / 2
        return counts


class JacquezCounter:
    """Counts the ordered pairs of cases that are k nearest neighbours in both space and time (Jacquez 1996)."""

    def __init__(self, cases: SpaceTimeCases, neighbour_count: int) -> None:
        self._cases, self._k_values = cases, np.arange(1, neighbour_count + 1)
        site_counts, time_counts = cases.site_case_counts, np.bincount(cases.time_indices)
        self._space = space = NeighbourRanks.from_sites(cases.sites, site_counts, neighbour_count)
        self._time = time = NeighbourRanks.from_sites(Coordinates(cases.times[:, None]), time_counts, neighbour_count)
        pair_count = int(site_counts[space.first] @ site_counts[space.second])
        self._uses_table = cases.is_table_preferred(pair_count, neighbour_count)
        self.cost = 10 * (neighbour_count * cases.cell_count if self._uses_table else pair_count)
        if self._uses_table:
            self._matrices = [(space.build_matrix(k), time.build_matrix(k)) for k in range(1, neighbour_count + 1)]
            return
        entries, first, second = cases.list_pairs(space.first, space.second)
        self._entries, self._first, self._second = (values[first != second] for values in (entries, first, second))
        # The nearest neighbours of a time are a contiguous run of time indices.
        lengths = np.bincount(time.first)
        self._run_starts, self._run_lengths = np.cumsum(lengths) - lengths, lengths.astype(np.uint32)
        self._earliest_times = time.second[self._run_starts].astype(np.int32)

    def __call__(self, permutations: Integers) -> Floats:
        """Return the counts by permutation and k."""
        if self._uses_table:
            return np.array([self._count_in_table(table) for table in self._cases.build_tables(permutations)])
        return np.array([self._count_in_pairs(time_indices) for time_indices in permutations.astype(np.int32)])

    def _count_in_pairs(self, time_indices: Integers) -> Floats:
        offsets = time_indices.take(self._second) - self._earliest_times[time_indices].take(self._first)
        # A negative offset wraps to a large unsigned one, so one comparison checks both bounds.
        pairs = np.flatnonzero(offsets.view(np.uint32) < self._run_lengths[time_indices].take(self._first))
        time_entries, k = self._run_starts[time_indices[self._first[pairs]]] + offsets[pairs], self._k_values[:, None]
        weights = self._space.compute_weights(k, self._entries[pairs]) * self._time.compute_weights(k, time_entries)
        return weights.sum(axis=1)

    def _count_in_table(self, table: Floats) -> list[float]:
        transposed = np.ascontiguousarray(table.T)
        return [
            np.einsum("ij,ji", space @ table, time.T @ transposed) - space.diagonal() @ table @ time.diagonal()
            for space, time in self._matrices
        ]
