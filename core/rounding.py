"""Rounding of fractional counts, which arise from apportioned cases and averaged populations, for simulation."""

import numpy as np

from .arrays import Floats, Integers


def round_stochastically(counts: Floats, rng: np.random.Generator) -> Integers:
    """Round each count up with probability equal to its fractional part, so that it is unbiased."""
    return np.floor(counts + rng.random(counts.size)).astype(np.intp)


def round_cumulatively(counts: Floats) -> Integers:
    """Return the differences of the rounded cumulative sums, which add up to the rounded total."""
    return np.diff(np.cumsum(np.append(0, counts)).round()).astype(np.intp)


def round_to_nearest(counts: Floats) -> Integers:
    """Round each count separately, with ties to even. The total can drift, so use it only for large counts."""
    return counts.round().astype(np.intp)
