"""Conditional permutation test: each area keeps its value, and its neighbours' are sampled from the other areas.

All areas share one table, in which each permutation lists distinct areas. An area with k neighbours uses the first k.
If it is among them itself, which is a collision, the permutation's last area replaces it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from ..arrays import Floats, Integers, group_rows_by_label
from ..feedback import Feedback
from ..neighbours.graph import Graph

_BATCH_CELL_COUNT = 2_000_000
_TOLERANCE = 1e-9
# Unequal weights need a sum for each area and permutation, so sampling is sequential (Besag & Clifford 1991). An area
# stops when both tails have _STOPPING_COUNT permutations, which gives its p-value a relative error of about 7%.
_FIRST_BATCH_SIZE, _STOPPING_COUNT = 1000, 200


@dataclass(frozen=True, kw_only=True)
class _DegreeSample:
    """The part of the table that is used by the `areas` with k neighbours."""

    areas: Integers
    values: Floats
    """Shape (k, permutation count)."""
    collision_areas: Integers
    collision_positions: Integers
    collision_permutations: Integers
    collision_changes: Floats
    """The replacement's value minus the colliding area's."""


def compute_conditional_p_values(
    z: Floats, graph: Graph, simulation_count: int, seed: int, feedback: Feedback
) -> tuple[Floats, Floats]:
    """Return the upper-tail and lower-tail p-values of each area's spatial lag. Ties count in both tails."""
    rng, is_weighted = np.random.default_rng(seed), graph.is_weighted
    graph = graph.standardise_rows() if is_weighted else graph
    lags = graph.weights @ z
    tail_counts, sample_sizes = np.zeros((2, z.size)), np.zeros(z.size)
    active_degrees, completed_count = graph.neighbour_counts.copy(), 0
    while completed_count < simulation_count and active_degrees.any():
        length = int(active_degrees.max()) + 1
        batch_size = min(simulation_count - completed_count, 1 + _BATCH_CELL_COUNT // length)
        if is_weighted:
            batch_size = min(batch_size, max(completed_count, _FIRST_BATCH_SIZE))
        simulated_lags, summed_count = np.zeros(batch_size), 0
        for sample in _split_by_degree(z, active_degrees, _sample_table(z.size, batch_size, length, rng)):
            feedback.set_progress(completed_count / simulation_count)
            if is_weighted:
                _count_weighted_tails(tail_counts, lags, graph, sample, feedback)
            else:
                simulated_lags += sample.values[summed_count:].sum(axis=0)
                summed_count = len(sample.values)
                _count_unweighted_tails(tail_counts, lags, simulated_lags, sample)
        completed_count += batch_size
        sample_sizes[active_degrees > 0] = completed_count
        if is_weighted:
            active_degrees[tail_counts.min(axis=0) >= _STOPPING_COUNT] = 0
    p_high, p_low = (tail_counts + 1) / (sample_sizes + 1)
    return p_high, p_low


def _sample_table(area_count: int, permutation_count: int, length: int, rng: np.random.Generator) -> Integers:
    """Return `length` distinct areas in each of `permutation_count` columns, by slicing permutations of all areas."""
    slice_count = area_count // length
    if slice_count > permutation_count:
        return rng.choice(area_count, (length, permutation_count), replace=False)
    permutations = rng.permuted(np.tile(np.arange(area_count), (-(-permutation_count // slice_count), 1)), axis=1)
    return np.ascontiguousarray(permutations[:, : slice_count * length].reshape(-1, length)[:permutation_count].T)


def _split_by_degree(z: Floats, degrees: Integers, table: Integers) -> Iterator[_DegreeSample]:
    values, table_degrees = z[table], degrees[table[:-1]]
    collisions = np.flatnonzero(table_degrees > np.arange(len(table_degrees))[:, None])
    groups = zip_longest(
        group_rows_by_label(degrees), group_rows_by_label(table_degrees.take(collisions)), fillvalue=collisions[:0]
    )
    for degree, (areas, collision_indices) in enumerate(groups):
        if degree and areas.size:
            positions, permutations = np.divmod(collisions[collision_indices], table.shape[1])
            yield _DegreeSample(
                areas=areas,
                values=values[:degree],
                collision_areas=table[positions, permutations],
                collision_positions=positions,
                collision_permutations=permutations,
                collision_changes=values[-1, permutations] - values[positions, permutations],
            )


def _count_unweighted_tails(tail_counts: Floats, lags: Floats, simulated_lags: Floats, sample: _DegreeSample) -> None:
    """Areas of equal degree share `simulated_lags`, so one sort serves all of them."""
    sorted_lags, observed = np.sort(simulated_lags), lags[sample.areas]
    tail_counts[0, sample.areas] += sorted_lags.size - np.searchsorted(sorted_lags, observed - _TOLERANCE)
    tail_counts[1, sample.areas] += np.searchsorted(sorted_lags, observed + _TOLERANCE, "right")
    excess = simulated_lags[sample.collision_permutations] - lags[sample.collision_areas]
    _correct_collisions(tail_counts, sample.collision_areas, excess, sample.collision_changes)


def _count_weighted_tails(
    tail_counts: Floats, lags: Floats, graph: Graph, sample: _DegreeSample, feedback: Feedback
) -> None:
    degree, permutation_count = sample.values.shape
    weights = graph.weights.data[graph.weights.indptr[sample.areas, None] + np.arange(degree)]
    collision_rows = np.searchsorted(sample.areas, sample.collision_areas)
    chunk_size = 1 + _BATCH_CELL_COUNT // permutation_count
    for start in range(0, sample.areas.size, chunk_size):
        feedback.check_cancelled()
        areas = sample.areas[start : start + chunk_size]
        excess = weights[start : start + chunk_size] @ sample.values - lags[areas, None]
        is_in_tails = excess >= -_TOLERANCE, excess <= _TOLERANCE
        tail_counts[:, areas] += [np.count_nonzero(is_in_tail, axis=1) for is_in_tail in is_in_tails]
        indices = np.flatnonzero(collision_rows // chunk_size == start // chunk_size)
        rows = collision_rows[indices]
        changes = weights[rows, sample.collision_positions[indices]] * sample.collision_changes[indices]
        collision_excess = excess[rows - start, sample.collision_permutations[indices]]
        _correct_collisions(tail_counts, sample.collision_areas[indices], collision_excess, changes)


def _correct_collisions(tail_counts: Floats, areas: Integers, excess: Floats, changes: Floats) -> None:
    """Update `tail_counts` where a collision changes the simulated lag's `excess` over the observed by `changes`."""
    for counts, sign in zip(tail_counts, (1, -1)):
        increments = (sign * (excess + changes) >= -_TOLERANCE).astype(float) - (sign * excess >= -_TOLERANCE)
        np.add.at(counts, areas[increments != 0], increments[increments != 0])
