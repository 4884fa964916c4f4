"""Kulldorff's cylindrical windows: a circle of sites over a span of periods. One period gives the spatial scan."""

import copy
import functools
import itertools
from collections.abc import Iterator
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats, Integers
from ..feedback import Feedback
from ..geometry.circles import Circles
from ..messages import Message
from ..parallel import map_in_parallel
from .engine import ScanWindow
from .maxima import RunningMaxima
from .models import ScanData
from .window_sums import SiteResiduals, scan_paths

_MAX_CACHED_PATH_SIZE = 30_000_000
_KEY_CHUNK_SIZE = 2_000_000


class CylinderWindows:
    """Implements `engine.WindowFamily`."""

    def __init__(self, circles: Circles, spans: ArrayLike, remedy: Message) -> None:
        """Each row of `spans` is a half-open range of period indices."""
        self._circles, self._spans, self.remedy = circles, np.asarray(spans), remedy
        self._site_count = len(circles.coordinates)
        # Rounding fractional cases for simulation can add up to 2 cases to any window.
        self.max_expected_fraction = float((circles.max_size + 2) / circles.sizes.sum())
        cache_size = None if self._site_count * circles.mean_path_length < _MAX_CACHED_PATH_SIZE else 0
        self._get_paths = functools.lru_cache(cache_size)(
            lambda group_index: circles.compute_paths(circles.centre_batches[group_index]).astype(np.int32)
        )

    def reweight(self, fractions: Floats) -> Self:
        windows, padded = copy.copy(self), np.append(fractions, 0)
        group_paths = map(self._get_paths, range(len(self._circles.centre_batches)))
        windows.max_expected_fraction = max(float(padded.take(paths).sum(axis=1).max()) for paths in group_paths)
        return windows

    def estimate_seconds(self, map_count: int) -> float:
        path_length = self._circles.mean_path_length
        return 3e-10 * len(self._spans) * (self._site_count + 50) * (path_length + 10) * (map_count + 150)

    def update_maxima(self, counts: np.ndarray, expected: Floats, maxima: RunningMaxima, feedback: Feedback) -> None:
        for period in range(1, len(counts)):
            counts[period] += counts[period - 1]
        group_count, side_count = len(self._circles.centre_batches), len(maxima.sides)

        @functools.lru_cache(2)
        def compute_residuals(span_index: int, side: int) -> SiteResiduals:
            start, stop = self._spans[span_index]
            span_counts = counts[stop - 1] - counts[start - 1] if start else counts[stop - 1]
            return SiteResiduals.from_counts(span_counts, expected[start:stop].sum(axis=0), side)

        def scan_group(task_index: int, side: int) -> None:
            span_index, group_index = divmod(task_index, group_count)
            scan_paths(compute_residuals(span_index, side), self._get_paths(group_index), maxima)

        for index, side in enumerate(maxima.sides):
            # Filling the cache here keeps the threads from all computing the first span.
            compute_residuals.cache_clear()
            compute_residuals(0, side)
            subtask = feedback.create_subtask(index / side_count, (index + 1) / side_count)
            list(
                map_in_parallel(
                    functools.partial(scan_group, side=side), range(len(self._spans) * group_count), subtask
                )
            )

    def find_disjoint_windows(
        self, data: ScanData, sides: tuple[int, ...], min_llr: float, feedback: Feedback
    ) -> Iterator[ScanWindow]:
        """As in SaTScan, only each centre's best window is a candidate, and the smaller window wins a tie."""
        llrs, lengths, span_indices, radius_keys = self._find_best_windows(data, sides, feedback.create_subtask(0, 0.8))
        all_sites, (starts, stops) = np.arange(self._site_count), self._spans[span_indices].T
        candidates = np.lexsort((radius_keys, lengths, -llrs.round(9)))[: np.count_nonzero(llrs > min_llr)]
        while candidates.size:
            centre, candidates = candidates[0], candidates[1:]
            keys = self._circles.compute_sort_keys(np.array([centre]), all_sites)[0]
            members = np.flatnonzero(keys <= radius_keys[centre])
            yield ScanWindow(members[np.argsort(keys[members])], slice(starts[centre], stops[centre]))
            disjoint = []
            for chunk in np.array_split(candidates, 1 + candidates.size * members.size // _KEY_CHUNK_SIZE):
                feedback.set_progress(0.9)
                is_disjoint_in_time = (stops[chunk] <= starts[centre]) | (starts[chunk] >= stops[centre])
                is_disjoint_in_space = self._circles.compute_sort_keys(chunk, members).min(axis=1) > radius_keys[chunk]
                disjoint.append(chunk[is_disjoint_in_time | is_disjoint_in_space])
            candidates = np.concatenate(disjoint)

    def _find_best_windows(
        self, data: ScanData, sides: tuple[int, ...], feedback: Feedback
    ) -> tuple[Floats, Integers, Integers, Integers]:
        """For each centre, return its best window's LLR, site count, span index and furthest site's distance key."""
        cumulative = [np.pad(values, ((1, 0), (0, 1))).cumsum(axis=0) for values in (data.cases, data.expected)]
        best_llrs, groups = np.zeros(self._site_count), self._circles.centre_batches
        lengths, span_indices, radius_keys = np.zeros((3, self._site_count), np.int64)
        for group_index, centres in enumerate(groups):
            paths, furthest_sites = self._get_paths(group_index).astype(np.intp), centres.copy()
            for (span_index, (start, stop)), side in itertools.product(enumerate(self._spans), sides):
                feedback.set_progress((group_index + span_index / len(self._spans)) / len(groups))
                observed, expected = (np.cumsum((sums[stop] - sums[start]).take(paths), axis=1) for sums in cumulative)
                llrs = data.likelihood.compute_llr(observed, expected, side)
                rows = np.flatnonzero(llrs.max(axis=1) > best_llrs[centres] + 1e-10)
                steps, improved = llrs[rows].argmax(axis=1), centres[rows]
                best_llrs[improved], furthest_sites[rows] = llrs[rows, steps], paths[rows, steps]
                lengths[improved], span_indices[improved] = steps + 1, span_index
            radius_keys[centres] = self._circles.compute_sort_keys(centres, furthest_sites).diagonal()
        return best_llrs, lengths, span_indices, radius_keys
