"""Samplers of counts for Monte Carlo tests.

NumPy's samplers repeat their setup for every draw. For Poisson and negative binomial counts, each area instead has a
lookup table of 256 entries, allocated in proportion to its PMF and indexed by one random byte. The residual
probability is sampled by inversion.
"""

import math
from collections.abc import Callable
from functools import reduce

import numpy as np
from scipy import special

from ..arrays import Floats, Integers
from ..feedback import Feedback
from ..parallel import simulate_in_parallel
from .inference import validate_simulation_count

_TABLE_SIZE = 256
_RESIDUAL = -1
_DRAWS_PER_BLOCK = 64_000
_BLOCKS_PER_TASK = 16
_MAX_DRAW_COUNT = 10**10
_MAX_HYPERGEOMETRIC_POPULATION = 999_999_999
"""The limit of NumPy's multivariate_hypergeometric."""


def simulate_block_sums(
    simulate_block: Callable[[slice, np.random.Generator], Floats],
    area_count: int,
    simulation_count: int,
    rng: np.random.Generator,
    feedback: Feedback,
) -> Floats:
    """Sum `simulate_block` over slices of the areas, so that memory does not grow with `area_count`."""
    validate_simulation_count(simulation_count, _MAX_DRAW_COUNT / area_count)
    block_size = max(1, _DRAWS_PER_BLOCK // simulation_count)

    def run_task(task_start: int, task_rng: np.random.Generator) -> Floats:
        starts = range(task_start, min(task_start + block_size * _BLOCKS_PER_TASK, area_count), block_size)
        return reduce(np.add, (simulate_block(slice(start, start + block_size), task_rng) for start in starts))

    return reduce(
        np.add, simulate_in_parallel(run_task, range(0, area_count, block_size * _BLOCKS_PER_TASK), rng, feedback)
    )


def sample_beta_binomial(
    proportions: Floats, trials: Floats, concentration: float, draw_count: int, rng: np.random.Generator
) -> Floats:
    """Return a row of `draw_count` counts for each area. `concentration` is a + b; infinity gives binomial counts."""
    size, probabilities = (proportions.size, draw_count), proportions[:, None]
    if math.isfinite(concentration):
        probabilities = rng.beta(concentration * probabilities, concentration * (1 - probabilities), size)
    return rng.binomial(trials.astype(np.int64)[:, None], probabilities, size).astype(float)


def sample_negative_binomial(means: Floats, shape: float, draw_count: int, rng: np.random.Generator) -> Floats:
    """Return a row of `draw_count` counts for each of the ascending `means`. Infinite `shape` gives Poisson counts."""
    min_count, max_count = _compute_support(means[0], shape)[0], _compute_support(means[-1], shape)[1]
    if max_count - min_count > min(draw_count, 1000):
        rates = means[:, None]
        if math.isfinite(shape):
            rates = rng.gamma(shape, rates / shape, (means.size, draw_count))
        return rng.poisson(rates, (means.size, draw_count)).astype(float)
    values = np.arange(min_count, max_count + 1, dtype=float)
    return _sample_from_tables(values, _compute_pmf(values, means, shape), draw_count, rng)


def _compute_support(mean: float, shape: float) -> tuple[int, int]:
    """The (minimum, maximum) count, outside which the probability is below 1e-12."""
    sd = math.sqrt(mean + mean * mean / shape)
    return int(max(0, mean - 7.5 * sd)), int(mean + 7.5 * sd + 12 + 28 * mean / shape)


def _compute_pmf(values: Floats, means: Floats, shape: float) -> Floats:
    if math.isinf(shape):
        log_ratio, log_coefficients = np.log(means), -special.gammaln(values + 1)
    else:
        log_ratio = np.log(means / (means + shape))
        log_coefficients = -special.betaln(values + 1, shape) - np.log(values + shape)
    log_weights = log_ratio[:, None] * values + log_coefficients
    weights = np.exp(log_weights - log_weights.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


def _sample_from_tables(values: Floats, probabilities: Floats, draw_count: int, rng: np.random.Generator) -> Floats:
    area_count, value_count = probabilities.shape
    scaled_probabilities = _TABLE_SIZE * probabilities
    entry_counts = scaled_probabilities.astype(np.intp)
    repeats = np.column_stack([entry_counts, _TABLE_SIZE - entry_counts.sum(axis=1)])
    tables = np.repeat(np.tile(np.append(values, _RESIDUAL), area_count), repeats.ravel())
    random_bytes = rng.bit_generator.random_raw(-(-area_count * draw_count // 8)).view(np.uint8)[
        : area_count * draw_count
    ]
    counts = tables.take(random_bytes.reshape(area_count, draw_count) + _TABLE_SIZE * np.arange(area_count)[:, None])

    pending = np.flatnonzero(counts < 0)
    area_indices = pending // draw_count
    # Area i's residual CDF is offset to [i, i + 1], so one search serves all areas.
    residual_cdf = np.cumsum(scaled_probabilities - entry_counts, axis=1)
    residual_cdf = residual_cdf / np.maximum(residual_cdf[:, -1:], 1e-300) + np.arange(area_count)[:, None]
    value_indices = (
        np.searchsorted(residual_cdf.ravel(), area_indices + rng.random(area_indices.size), "right")
        - area_indices * value_count
    )
    counts.ravel()[pending] = values[np.minimum(value_indices, value_count - 1)]
    return counts


def sample_multinomial(expected: Floats, case_count: int, map_count: int, rng: np.random.Generator) -> Integers:
    """Return `map_count` rows, each of which allocates `case_count` cases in proportion to `expected`."""
    if case_count > expected.size:
        return rng.multinomial(case_count, expected / expected.sum(), map_count)
    cumulative = np.cumsum(expected)
    area_indices = np.searchsorted(cumulative / cumulative[-1], np.sort(rng.random((map_count, case_count))), "right")
    return count_by_cell(area_indices, expected.size)


def sample_hypergeometric(population: Integers, case_count: int, map_count: int, rng: np.random.Generator) -> Integers:
    """Return `map_count` rows, each of which draws `case_count` cases from `population` without replacement."""
    if population.sum() > _MAX_HYPERGEOMETRIC_POPULATION:
        return sample_multinomial(population.astype(float), case_count, map_count, rng)
    is_sparse = population.sum() < 10 * population.size
    return rng.multivariate_hypergeometric(
        population, case_count, map_count, method="count" if is_sparse else "marginals"
    )


def count_by_cell(cell_indices: Integers, cell_count: int) -> Integers:
    """A row-wise bincount: from a cell index for each case to a case count for each cell."""
    map_count = len(cell_indices)
    return np.bincount(
        (cell_indices + cell_count * np.arange(map_count)[:, None]).ravel(), minlength=map_count * cell_count
    ).reshape(map_count, cell_count)
