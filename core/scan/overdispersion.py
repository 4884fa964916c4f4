"""Tests a scan's clusters against independent, unequal risks, by scanning effective counts with the same windows."""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from ..arrays import Floats
from ..feedback import Feedback
from ..glm.overdispersed_null import compute_bartlett_factor
from ..stats.inference import SIGNIFICANCE_LEVEL, compute_monte_carlo_p_value
from .engine import ScanCluster, ScanWindow, WindowFamily, WindowSearchResult, simulate_maxima
from .likelihood import HIGH, LOW
from .models import ScanData

_MAX_REFIT_COUNT, _MAX_RUN_LENGTH = 10, 3
# If no site's weight is lower, the null distribution of the maximum is that under equal risk.
_MIN_UNCHANGED_WEIGHT = 0.9


class DispersionModel(Protocol):
    """A fitted null model of unequal risks."""

    @property
    def coefficients_of_variation(self) -> tuple[float, float]:
        """Of the risk between sites, and between one site's periods."""

    @property
    def min_weight(self) -> float:
        """The lowest ratio of a site's effective expected count to its expected count."""

    @property
    def sample_size(self) -> int: ...

    def build_scan_data(self, side: int) -> ScanData:
        """Return the effective counts for windows on `side`."""

    def refit(self, window: ScanWindow) -> tuple[Self, float]:
        """Give `window` a separate mean. Return the new fit, and the log likelihood that its dispersion gains."""


@dataclass(frozen=True, kw_only=True)
class ScanOverdispersionResult:
    area_cv: float
    period_cv: float
    maxima: Floats
    statistics: list[float]
    """For each cluster, the log likelihood ratio that is compared with `maxima`."""
    p_values: list[float]


def run_overdispersion_test(
    search_result: WindowSearchResult,
    dispersion: DispersionModel,
    windows: WindowFamily,
    sides: tuple[int, ...],
    seed: int,
    feedback: Feedback,
) -> ScanOverdispersionResult:
    clusters, maxima = search_result.clusters, search_result.maxima
    statistics = [cluster.llr for cluster in clusters]
    if clusters and any(dispersion.coefficients_of_variation):
        data_by_side = {side: dispersion.build_scan_data(side) for side in sides}
        if dispersion.min_weight < _MIN_UNCHANGED_WEIGHT:
            data = data_by_side[sides[0]]
            fractions = data.null_model.expected.sum(axis=0) / data.null_model.likelihood.total_cases
            subtask = feedback.create_subtask(0, 0.8)
            maxima = simulate_maxima(data, windows.reweight(fractions), sides, maxima.size, seed, subtask)
        candidates = _match_windows(clusters, data_by_side, windows, maxima.min(), feedback.create_subtask(0.8, 0.9))
        subtask = feedback.create_subtask(0.9, 1)
        statistics, dispersion = _test_sequentially(candidates, data_by_side, dispersion, maxima, subtask)
    p_values = [
        max(cluster.p_value, compute_monte_carlo_p_value(statistic, maxima))
        for cluster, statistic in zip(clusters, statistics)
    ]
    area_cv, period_cv = dispersion.coefficients_of_variation
    return ScanOverdispersionResult(
        area_cv=area_cv, period_cv=period_cv, maxima=maxima, statistics=statistics, p_values=p_values
    )


@dataclass(frozen=True)
class _Candidate:
    window: ScanWindow
    side: int

    def compute_llr(self, data_by_side: dict[int, ScanData]) -> float:
        data = data_by_side[self.side]
        observed, expected = self.window.sum_cells(data.cases), self.window.sum_cells(data.expected)
        return float(data.likelihood.compute_llr(observed, expected, self.side))


def _match_windows(
    clusters: list[ScanCluster],
    data_by_side: dict[int, ScanData],
    windows: WindowFamily,
    min_llr: float,
    feedback: Feedback,
) -> list[_Candidate | None]:
    """For each cluster, select its own window or a matching window of the effective counts, by the higher LLR.

    Two windows match if their overlap has most of the excess cases of either. The equal-risk scan's window is biased
    towards sites with many cases, so it alone would understate the evidence.
    """
    matches: list[_Candidate | None] = [None] * len(clusters)
    for side, data in data_by_side.items():
        best_windows = windows.find_disjoint_windows(data, (side,), min_llr, feedback)
        best = [_Candidate(window, side) for window in best_windows]
        max_llr = best[0].compute_llr(data_by_side) * (1 + 1e-9) if best else 0.0
        excess, window_indices = side * (data.cases - data.expected), np.full(data.cases.shape, len(best))
        for index, candidate in enumerate(best):
            window_indices[candidate.window.periods, candidate.window.sites] = index
        best_excess = np.array([candidate.window.sum_cells(excess) for candidate in best])
        for index, cluster in enumerate(clusters):
            if (HIGH if cluster.is_high else LOW) != side:
                continue
            original, cells = _Candidate(cluster.window, side), (cluster.window.periods, cluster.window.sites)
            overlap_excess = np.bincount(window_indices[cells].ravel(), excess[cells].ravel(), len(best) + 1)[:-1]
            is_match = (overlap_excess > 0) & (2 * overlap_excess > np.minimum(best_excess, excess[cells].sum()))
            alternatives = [best[match] for match in np.flatnonzero(is_match)[:1]]
            # An LLR above the maximum means that the restricted scan does not allow the window's effective counts.
            if original.compute_llr(data_by_side) <= max_llr:
                alternatives.append(original)
            matches[index] = max(
                alternatives, key=lambda alternative: alternative.compute_llr(data_by_side), default=None
            )
    return matches


def _test_sequentially(
    candidates: list[_Candidate | None],
    data_by_side: dict[int, ScanData],
    dispersion: DispersionModel,
    maxima: Floats,
    feedback: Feedback,
) -> tuple[list[float], DispersionModel]:
    """Return each candidate's statistic, and the fit in which the significant ones have separate means.

    A cluster inflates the dispersion. So the strongest is tested by the profile likelihood ratio, which refits the
    dispersion under the alternative, and the next is tested against the new fit. Clusters can mask each other too, so
    a short run of them is also significant if the mean of its statistics is.
    """
    remaining = {index: candidate for index, candidate in enumerate(candidates) if candidate}
    statistics, accepted_fit = [0.0] * len(candidates), dispersion
    run_indices: list[int] = []
    run_statistics: list[float] = []
    for refit_count in range(_MAX_REFIT_COUNT):
        feedback.set_progress(refit_count / _MAX_REFIT_COUNT)
        if not remaining or len(run_statistics) == _MAX_RUN_LENGTH:
            break
        llrs = {index: candidate.compute_llr(data_by_side) for index, candidate in remaining.items()}
        best = max(llrs, key=llrs.__getitem__)
        window, factor = remaining[best].window, compute_bartlett_factor(dispersion.sample_size)
        dispersion, gain = dispersion.refit(window)
        run_statistics.append(max(llrs[best], float((llrs[best] + gain) * factor)))
        run_indices += [index for index, candidate in remaining.items() if candidate.window is window]
        remaining = {index: candidate for index, candidate in remaining.items() if candidate.window is not window}
        statistic = sum(run_statistics) / len(run_statistics)
        is_significant = compute_monte_carlo_p_value(statistic, maxima) <= SIGNIFICANCE_LEVEL
        updates = dict(llrs) if len(run_statistics) == 1 else {}
        if is_significant or len(run_statistics) == 1:
            updates |= dict.fromkeys(run_indices, statistic)
        for index, value in updates.items():
            statistics[index] = max(statistics[index], value)
        if is_significant:
            accepted_fit, run_indices, run_statistics = dispersion, [], []
        data_by_side = {side: dispersion.build_scan_data(side) for side in data_by_side}
    return statistics, accepted_fit
