"""The circular scan's inner loop: cumulative integer sums along many paths, on many simulated maps at once.

The sums are compared with `RunningMaxima.thresholds` once for each block of steps. The few that reach their threshold
are recomputed exactly over that block.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..arrays import Floats
from .maxima import RunningMaxima

_MAX_BLOCK_LENGTH = 64


@dataclass(frozen=True, kw_only=True)
class SiteResiduals:
    """Arrays have a row for each site, and a final row of zeros for the padding of paths."""

    table: np.ndarray
    """side * (count - rounded), with a column for each map."""
    rounded: Floats
    """`expected`, rounded to integers."""
    expected: Floats
    side: int

    @classmethod
    def from_counts(cls, counts: np.ndarray, expected: Floats, side: int) -> Self:
        rounded = expected.round()
        table = np.zeros((len(counts) + 1, counts.shape[1]), np.int32)
        np.subtract(counts, rounded.astype(np.int32)[:, None], out=table[:-1])
        table *= side
        # A map's positive and negative residuals bound any partial sum. If it fits, int16 is twice as fast.
        absolute_sums = sum(np.abs(rows).sum(axis=0) for rows in np.array_split(table, 1 + table.size // 2**20))
        max_sum = (absolute_sums + np.abs(table.sum(axis=0))).max() / 2 + np.abs(rounded - expected).sum() + 1
        table = table.astype(np.int16) if max_sum < np.iinfo(np.int16).max else table
        return cls(table=table, rounded=np.append(rounded, 0), expected=np.append(expected, 0), side=side)


def _compute_block_edges(step_count: int) -> list[int]:
    """Each block is at most a quarter as long as the path before it, so a window's size varies little within it."""
    edges = [0]
    while edges[-1] < step_count:
        edges.append(min(step_count, edges[-1] + min(_MAX_BLOCK_LENGTH, max(1, edges[-1] // 4))))
    return edges


def scan_paths(residuals: SiteResiduals, paths: np.ndarray, maxima: RunningMaxima) -> None:
    """Update `maxima` with every prefix of every row of `paths`."""
    table, side, map_count = residuals.table, residuals.side, residuals.table.shape[1]
    expected, rounded = (np.cumsum(values.take(paths), axis=1) for values in (residuals.expected, residuals.rounded))
    edges = _compute_block_edges(paths.shape[1])
    block_levels = maxima.find_size_levels(expected[:, edges[:-1]].T)
    block_errors = np.ceil(np.maximum.reduceat(side * (rounded - expected), edges[:-1], axis=1)).T.astype(table.dtype)
    step_sites = np.ascontiguousarray(paths.T, np.intp)
    running_sums, buffer, max_sums = np.zeros((3, len(paths), map_count), table.dtype)
    thresholds, is_candidate = np.empty(running_sums.shape, np.int16), np.empty(running_sums.shape, bool)
    for start, stop, levels, rounding_errors in zip(edges, edges[1:], block_levels, block_errors):
        for step in range(start, stop):
            # With the default mode "raise", numpy would copy through a temporary buffer.
            running_sums += table.take(step_sites[step], 0, buffer, "clip")
            if step == start:
                max_sums[:] = running_sums
            else:
                np.maximum(max_sums, running_sums, out=max_sums)
        max_sums += rounding_errors[:, None]
        maxima.thresholds[side].take(levels, 0, thresholds, "clip")
        cells = np.flatnonzero(np.greater_equal(max_sums, thresholds, out=is_candidate))
        if cells.size:
            rows, maps = np.divmod(cells, map_count)
            sums = np.cumsum(table.take(step_sites[start:stop].T[rows] * map_count + maps[:, None]), axis=1)
            sums += (running_sums.take(cells) - sums[:, -1])[:, None]
            maxima.update(maps, rounded[rows, start:stop] + side * sums, expected[rows, start:stop], side)
