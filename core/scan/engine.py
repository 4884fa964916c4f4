"""Finds the windows of highest log likelihood ratio (LLR) in any window family, and tests them by Monte Carlo."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from ..arrays import Floats, Integers
from ..feedback import Feedback
from ..messages import DataError, Message
from ..parallel import simulate_in_parallel
from ..stats.inference import compute_monte_carlo_p_value
from .maxima import RunningMaxima
from .models import ScanData, ScanNullModel

MAX_SECONDS = 3600
_MAX_CELL_COUNT = 2_000_000
_BATCH_CELL_COUNT, _MAX_BATCH_SIZE = 40_000_000, 1000
_TOLERANCE = 1e-9


@dataclass(frozen=True)
class ScanWindow:
    sites: Integers
    """Site indices, starting with the centre."""
    periods: slice

    def sum_cells(self, values: Floats) -> float:
        return float(values[self.periods, self.sites].sum())

    def shift_periods(self, offset: int) -> Self:
        return type(self)(self.sites, slice(self.periods.start + offset, self.periods.stop + offset))


class WindowFamily(Protocol):
    max_expected_fraction: float
    """An upper bound on any window's fraction of the expected cases."""
    remedy: Message
    """Tells the user how to reduce a scan that is too large."""

    def reweight(self, fractions: Floats) -> Self:
        """Return the same windows, for data in which the sites have these `fractions` of the expected cases."""

    def estimate_seconds(self, map_count: int) -> float:
        """Estimate the CPU time of scanning a batch of `map_count` maps on one side."""

    def update_maxima(self, counts: np.ndarray, expected: Floats, maxima: RunningMaxima, feedback: Feedback) -> None:
        """Update `maxima` with every window. `counts` is by period, site and map, and may be overwritten."""

    def find_disjoint_windows(
        self, data: ScanData, sides: tuple[int, ...], min_llr: float, feedback: Feedback
    ) -> Iterator[ScanWindow]:
        """Yield the windows above `min_llr` in descending order of LLR, skipping those that overlap an earlier one."""


@dataclass(frozen=True, kw_only=True)
class ScanCluster:
    window: ScanWindow
    observed: float
    expected: float
    relative_risk: float
    """The risk inside the window divided by the risk outside it."""
    llr: float
    p_value: float
    p_gumbel: float
    p_overdispersed: float = math.nan
    """Under independent, unequal risks, and at least `p_value`. NaN if that was not tested."""

    @property
    def final_p_value(self) -> float:
        return self.p_value if math.isnan(self.p_overdispersed) else self.p_overdispersed

    @property
    def is_high(self) -> bool:
        return self.observed > self.expected


@dataclass(frozen=True, kw_only=True)
class WindowSearchResult:
    clusters: list[ScanCluster]
    """The disjoint windows whose LLR exceeds the minimum of `maxima`."""
    maxima: Floats
    """The maximum LLR of each simulated map."""


def search_windows(
    data: ScanData, windows: WindowFamily, sides: tuple[int, ...], simulation_count: int, seed: int, feedback: Feedback
) -> WindowSearchResult:
    maxima = simulate_maxima(data, windows, sides, simulation_count, seed, feedback.create_subtask(0, 0.9))
    min_llr = maxima.min() * (1 + _TOLERANCE) + _TOLERANCE
    best_windows = windows.find_disjoint_windows(data, sides, min_llr, feedback.create_subtask(0.9, 1))
    return WindowSearchResult(clusters=[_test_window(window, data, maxima) for window in best_windows], maxima=maxima)


def simulate_maxima(
    data: ScanData, windows: WindowFamily, sides: tuple[int, ...], simulation_count: int, seed: int, feedback: Feedback
) -> Floats:
    max_batch_size = min(_MAX_BATCH_SIZE, 1 + _BATCH_CELL_COUNT // data.cases.size)
    batches = np.array_split(np.arange(simulation_count), -(-simulation_count // max_batch_size))
    scan_seconds = len(batches) * len(sides) * windows.estimate_seconds(batches[0].size)
    sampling_seconds = 5e-8 * data.null_model.variates_per_map * simulation_count
    if scan_seconds + sampling_seconds > MAX_SECONDS or data.cases.size > _MAX_CELL_COUNT:
        raise DataError(
            "This scan, of {site_count:,} locations and {period_count:,} {period_count:period|periods}, is too large "
            "to finish within about an hour. {remedy}",
            site_count=data.cases.shape[1],
            period_count=len(data.cases),
            remedy=windows.remedy,
        )
    rng, maxima = np.random.default_rng(seed), []
    for index, batch in enumerate(batches):
        subtask = feedback.create_subtask(index / len(batches), (index + 1) / len(batches))
        counts = _sample_counts(data.null_model, batch.size, rng, subtask.create_subtask(0, 0.1))
        maxima.append(compute_maxima(counts, data.null_model, windows, sides, subtask.create_subtask(0.1, 1)))
        del counts  # Otherwise two batches would be in memory at once.
    return np.concatenate(maxima)


def compute_maxima(
    counts: np.ndarray, null_model: ScanNullModel, windows: WindowFamily, sides: tuple[int, ...], feedback: Feedback
) -> Floats:
    """Return each map's maximum LLR. `counts` is by period, site and map, and may be overwritten."""
    likelihood = null_model.likelihood
    maxima = RunningMaxima(likelihood, sides, counts.shape[2], windows.max_expected_fraction * likelihood.total_cases)
    windows.update_maxima(counts, null_model.expected, maxima, feedback)
    return maxima.llrs


def _sample_counts(model: ScanNullModel, map_count: int, rng: np.random.Generator, feedback: Feedback) -> np.ndarray:
    dtype = np.int16 if model.likelihood.total_cases < 2**15 else np.int32
    counts = np.empty((*model.expected.shape, map_count), dtype)
    task_size = 1 + 1_000_000 // max(model.variates_per_map, 4000)

    def fill_maps(start: int, stream: np.random.Generator) -> None:
        maps = model.sample_maps(min(task_size, map_count - start), stream)
        counts[..., start : start + task_size] = np.moveaxis(maps, 0, 2)

    list(simulate_in_parallel(fill_maps, range(0, map_count, task_size), rng, feedback))
    return counts


def _test_window(window: ScanWindow, data: ScanData, maxima: Floats) -> ScanCluster:
    observed, expected = window.sum_cells(data.cases), window.sum_cells(data.expected)
    total, llr = data.likelihood.total_cases, float(data.likelihood.compute_two_sided_llr(observed, expected))
    has_cases_outside = observed < total * (1 - _TOLERANCE)
    return ScanCluster(
        window=window,
        observed=observed,
        expected=expected,
        relative_risk=observed / expected * (total - expected) / (total - observed) if has_cases_outside else math.inf,
        llr=llr,
        p_value=compute_monte_carlo_p_value(llr, maxima),
        p_gumbel=compute_gumbel_p_value(llr, maxima),
    )


def compute_gumbel_p_value(llr: float, maxima: Floats) -> float:
    """Use the Gumbel distribution with the mean and variance of `maxima` (Abrams, Kleinman & Kulldorff 2010)."""
    scale = maxima.std() * math.sqrt(6) / math.pi
    if scale < _TOLERANCE:
        return math.nan
    return -math.expm1(-math.exp(min((maxima.mean() - llr) / scale - np.euler_gamma, 50)))
