"""The running maximum log likelihood ratio (LLR) of each simulated map, without a logarithm for every window.

A window can exceed a map's maximum only if its residual reaches an integer threshold, which is tabulated by the
window's expected count and the current maximum. Every approximation lowers the threshold, so the maxima are exact.
"""

import math
import threading

import numpy as np

from ..arrays import Floats, Integers
from .likelihood import HIGH, MIN_CASE_COUNT, ScanLikelihood

# The table's axes: a linear grid of sqrt(LLR), and a geometric grid of expected counts. Both are rounded down.
_ROOT_LLR_STEP, _LLR_LEVEL_COUNT = 0.02, 300
_MIN_SIZE, _LOG_SIZE_STEP = 0.02, 0.04
_MAX_THRESHOLD = np.iinfo(np.int16).max


class RunningMaxima:
    def __init__(self, likelihood: ScanLikelihood, sides: tuple[int, ...], map_count: int, max_expected: float) -> None:
        """`max_expected` is an upper bound on any window's expected count."""
        self.likelihood, self.sides = likelihood, sides
        self.llrs = np.zeros(map_count)
        max_size = max(min(max_expected * (1 + 1e-6), likelihood.total_cases), 2 * _MIN_SIZE)
        size_count = int(math.log(max_size / _MIN_SIZE) / _LOG_SIZE_STEP) + 2
        self._sizes = np.append(0, np.geomspace(_MIN_SIZE, max_size, size_count))
        self._tables = {side: self._build_threshold_table(side) for side in sides}
        self._llr_levels = np.zeros(map_count, np.intp)
        self.thresholds = {side: table.take(self._llr_levels, 1) for side, table in self._tables.items()}
        """For each side, an array by size level and map."""
        self._lock = threading.Lock()

    def find_size_levels(self, expected: Floats) -> Integers:
        """Return the rows of `thresholds` that are valid for windows with at least these `expected` counts."""
        return np.searchsorted(self._sizes, expected, "right") - 1

    def update(self, maps: Integers, observed: Floats, expected: Floats, side: int) -> None:
        """`observed` and `expected` have a row of windows for each index in `maps`. Thread-safe."""
        llrs = self.likelihood.compute_llr(observed, expected, side).max(axis=1)
        with self._lock:
            np.maximum.at(self.llrs, maps, llrs)
            levels = np.minimum(np.sqrt(self.llrs) / _ROOT_LLR_STEP, _LLR_LEVEL_COUNT - 1).astype(np.intp)
            (changed,) = np.nonzero(levels != self._llr_levels)
            for table_side, thresholds in self.thresholds.items():
                thresholds[:, changed] = self._tables[table_side][:, levels[changed]]
            self._llr_levels = levels

    def _build_threshold_table(self, side: int) -> np.ndarray:
        """Return a lower bound on the residual that attains each LLR level (columns) at each size level (rows)."""
        targets, sizes = (np.arange(_LLR_LEVEL_COUNT) * _ROOT_LLR_STEP) ** 2, self._sizes[:, None]
        limits = self.likelihood.compute_max_residual(sizes, side)
        residuals = np.minimum(np.sqrt(2 * sizes * targets[-1]) + targets[-1], limits) * np.linspace(0, 1, 49)
        llrs = self.likelihood.compute_two_sided_llr(sizes + side * residuals, sizes)
        # The LLR is convex in the residual, so linear interpolation can only understate the residual.
        table = np.array([np.interp(targets, *curve) for curve in zip(llrs, residuals)])
        is_unattainable = np.pad(targets > llrs[:, -1:], ((1, 1), (0, 0)), "edge")
        table[is_unattainable[:-2] & is_unattainable[1:-1] & is_unattainable[2:]] = _MAX_THRESHOLD
        if side == HIGH:
            is_small = np.append(self._sizes[1:], np.inf) < 1
            table[is_small] = np.where(table[is_small] < _MAX_THRESHOLD, table[is_small], 0).clip(MIN_CASE_COUNT)
        # The suffix minimum makes each row valid for larger windows too.
        table = np.minimum.accumulate(table[::-1])[::-1]
        return np.ceil(table - 1e-6).clip(1, _MAX_THRESHOLD).astype(np.int16)
