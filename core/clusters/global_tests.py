"""Tango's and Whittemore's tests of global clustering, which are both sums over all pairs of sites."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import cKDTree

from ..arrays import Floats, Integers
from ..feedback import NULL_FEEDBACK, Feedback
from ..geometry.coordinates import Coordinates
from ..messages import DataError
from ..parallel import map_in_parallel
from ..stats.inference import validate_simulation_count
from ..stats.permutation import compute_column_p_value, compute_extreme_ranks, scale_columns
from .site_counts import SiteCounts
from .tango import (
    DecayFunction,
    TangoIndex,
    build_tango_index,
    compute_gaussian_decay,
    compute_maximised_p_value,
    select_scales,
)
from .unequal_risks import UnequalRisks, normalise_maps

MAX_SITE_COUNT = 25_000
_MAX_OPERATION_COUNT = 1000 * MAX_SITE_COUNT**2
_BLOCK_SIZE = 400


@dataclass(frozen=True, kw_only=True)
class GlobalOverdispersedResult:
    """P-values under unequal risks. Each is at least its counterpart in `GlobalClusteringResult`."""

    p_by_scale: list[float]
    p_maximised: float
    p_single: float
    p_whittemore: float
    best_scale: float


@dataclass(frozen=True, kw_only=True)
class GlobalClusteringResult:
    profile: list[TangoIndex]
    p_maximised: float
    single_index: TangoIndex
    mean_distance: float
    """Whittemore's statistic: the mean distance between two cases."""
    null_mean_distance: float
    p_whittemore: float
    overdispersed: GlobalOverdispersedResult
    """Equal to the equal-risk values if `SiteCounts.unequal_risks` is None."""

    @property
    def best_index(self) -> TangoIndex:
        return _select_best_index(self.profile)


def run_global_tests(
    counts: SiteCounts,
    simulation_count: int,
    seed: int,
    *,
    scale: float = 0,
    decay: DecayFunction = compute_gaussian_decay,
    scales: Sequence[float] = (),
    feedback: Feedback = NULL_FEEDBACK,
) -> GlobalClusteringResult:
    """`scales` are those of the maximised test, and `scale` that of the single index. Both default to automatic."""
    _check_size(counts.expected.size, simulation_count)
    profile_scales = list(scales) or select_scales(counts).tolist()
    scale = scale or profile_scales[len(profile_scales) // 2]
    all_scales = list(dict.fromkeys([*profile_scales, scale]))
    progress_split = 0.6 if counts.unequal_risks else 1
    null_feedback = feedback.create_subtask(0, progress_split)
    sums = [_sum_case_pairs(counts, counts.observed[:, None], all_scales, decay, null_feedback.create_subtask(0, 0.1))]
    for maps, subtask in counts.sample_null_maps(simulation_count, seed, null_feedback.create_subtask(0.1, 0.95)):
        sums.append(_sum_case_pairs(counts, maps, all_scales, decay, subtask))
    *index_values, mean_distances = np.hstack(sums)

    indices = {}
    for index_scale, values in zip(all_scales, index_values):
        null_feedback.set_progress(0.95)
        indices[index_scale] = build_tango_index(index_scale, values, counts, decay)
    profile = [indices[key] for key in profile_scales]
    mean_distances *= counts.case_count / (counts.case_count - 1)
    p_whittemore, p_maximised = compute_column_p_value(-mean_distances), compute_maximised_p_value(profile)

    p_by_scale = {key: index.p_value for key, index in indices.items()}
    final_p_maximised, final_p_whittemore, best_scale = p_maximised, p_whittemore, _select_best_index(profile).scale
    if risks := counts.unequal_risks:
        subtask = feedback.create_subtask(progress_split, 1)
        table = _simulate_residual_statistics(counts, risks, all_scales, decay, simulation_count, seed, subtask)
        *p_values, _, p_proximity = (compute_column_p_value(column) for column in table.T)
        p_by_scale = {key: max(p_by_scale[key], p_value) for key, p_value in zip(all_scales, p_values)}
        columns = [all_scales.index(key) for key in profile_scales]
        final_p_maximised = max(p_maximised, compute_column_p_value(compute_extreme_ranks(table[:, [*columns, -2]])))
        final_p_whittemore = max(p_whittemore, p_proximity)
        best_scale = profile_scales[int(table[0, columns].argmax())]
    return GlobalClusteringResult(
        profile=profile,
        p_maximised=p_maximised,
        single_index=indices[scale],
        mean_distance=float(mean_distances[0]),
        null_mean_distance=float(mean_distances[1:].mean()),
        p_whittemore=p_whittemore,
        overdispersed=GlobalOverdispersedResult(
            p_by_scale=[p_by_scale[key] for key in profile_scales],
            p_maximised=final_p_maximised,
            p_single=p_by_scale[scale],
            p_whittemore=final_p_whittemore,
            best_scale=best_scale,
        ),
    )


def _select_best_index(profile: list[TangoIndex]) -> TangoIndex:
    return max(profile, key=lambda index: index.negative_log_p[0])


def _check_size(site_count: int, simulation_count: int) -> None:
    if site_count > MAX_SITE_COUNT:
        raise DataError(
            "These tests take up to {max_count:,} areas, and there are {count:,}. Select one region, or run Merge "
            "Small Areas first.",
            max_count=MAX_SITE_COUNT,
            count=site_count,
        )
    validate_simulation_count(simulation_count, _MAX_OPERATION_COUNT / site_count**2)


def _sum_case_pairs(
    counts: SiteCounts, maps: NDArray[Any], scales: list[float], decay: DecayFunction, feedback: Feedback
) -> Floats:
    """Return a column for each map: Tango's index at each scale, then the mean distance over all pairs of cases."""
    total, null_proportions = float(maps[:, 0].sum()), counts.expected[:, None] / counts.expected.sum()

    def sum_block(rows: Integers, columns: Integers, distances: Floats) -> Floats:
        left, right = maps[rows] / total, maps[columns] / total
        sums = np.zeros((len(scales) + 1, maps.shape[1]))
        sums[-1] = np.einsum("ij,ij->j", left, distances @ right)
        left -= null_proportions[rows]
        right -= null_proportions[columns]
        min_distance = distances.min(keepdims=True)
        for index, scale in enumerate(scales):
            if decay(min_distance / scale).any():
                sums[index] = np.einsum("ij,ij->j", left, decay(distances / scale) @ right)
        return sums

    return _sum_blocks(counts.sites.coordinates, sum_block, feedback)


def _simulate_residual_statistics(
    counts: SiteCounts,
    risks: UnequalRisks,
    scales: list[float],
    decay: DecayFunction,
    simulation_count: int,
    seed: int,
    feedback: Feedback,
) -> Floats:
    """Return standardised statistics. Row 0 is observed, and each other row is a map of unequal risks.

    The columns are Tango's index at each scale, the maximum site score, and minus the mean distance.
    """

    def compute_statistics(residuals: NDArray[Any], subtask: Feedback) -> Floats:
        *indices, distances = _sum_residual_pairs(counts.sites.coordinates, risks, residuals, scales, decay, subtask)
        site_scores = [risks.compute_max_site_scores(chunk) for chunk in np.array_split(residuals, 20, axis=1)]
        return np.column_stack([*indices, np.concatenate(site_scores), -distances])

    observed = compute_statistics(risks.observed_residuals.astype(np.float32), feedback.create_subtask(0, 0.1))
    batches = counts.sample_residual_maps(risks, simulation_count, seed, feedback.create_subtask(0.1, 1))
    table = np.vstack([observed, *(compute_statistics(*batch) for batch in batches)])
    return scale_columns(table - table.mean(axis=0))


def _sum_residual_pairs(
    coordinates: Coordinates,
    risks: UnequalRisks,
    residuals: NDArray[Any],
    scales: list[float],
    decay: DecayFunction,
    feedback: Feedback,
) -> Floats:
    """Return a column for each map: Tango's index at each scale, then Whittemore's mean distance less a constant.

    The index omits the diagonal, which measures dispersion and not clustering.
    """
    normalised, total = normalise_maps(residuals), risks.weighted_mean.sum()
    means = risks.weighted_mean.astype(np.float32)

    def sum_block(rows: Integers, columns: Integers, distances: Floats) -> Floats:
        sums = np.zeros((len(scales) + 1, residuals.shape[1]))
        left, right, cast_distances = residuals[rows], residuals[columns], distances.astype(residuals.dtype)
        sums[-1] = np.einsum("ij,ij->j", left + means[rows, None], cast_distances @ right)
        sums[-1] += (cast_distances @ means[columns]) @ left
        sums[-1] /= total**2
        left, right, min_distance = normalised[rows], normalised[columns], distances.min(keepdims=True)
        for index, scale in enumerate(scales):
            if decay(min_distance / scale).any():
                weights = decay(cast_distances / np.float32(scale))
                if rows is columns:
                    np.fill_diagonal(weights, 0)
                sums[index] = np.einsum("ij,ij->j", left, weights @ right)
        return sums

    return _sum_blocks(coordinates, sum_block, feedback)


def _sum_blocks(
    coordinates: Coordinates, sum_block: Callable[[Integers, Integers, Floats], Floats], feedback: Feedback
) -> Floats:
    """Sum a symmetric function over all ordered pairs of sites, by calling `sum_block(rows, columns, distances)`."""
    # The k-d tree's order makes the blocks compact, so that at small scales most pairs of blocks have zero weight.
    order = cKDTree(coordinates.points).indices
    blocks = np.array_split(order, -(-order.size // _BLOCK_SIZE))

    def sum_block_pair(pair: tuple[Integers, Integers]) -> Floats:
        rows, columns = pair
        sums = sum_block(rows, columns, coordinates.compute_distances(rows[:, None], columns))
        return sums if rows is columns else 2 * sums

    return reduce(np.add, map_in_parallel(sum_block_pair, list(combinations_with_replacement(blocks, 2)), feedback))
