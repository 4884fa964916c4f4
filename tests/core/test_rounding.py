"""Rounding of fractional counts to integers."""

import numpy as np
from numpy.testing import assert_allclose

from diseasemap.core.rounding import round_cumulatively, round_stochastically, round_to_nearest


def test_stochastic_rounding_is_unbiased():
    counts = np.array([0, 0.1, 2.5, 7])
    rounded = round_stochastically(np.tile(counts, 10_000), np.random.default_rng(1)).reshape(-1, 4)
    assert_allclose(rounded.mean(axis=0), counts, atol=0.02)
    assert (np.abs(rounded - counts) < 1).all()


def test_cumulative_rounding_preserves_the_total():
    assert round_cumulatively(np.full(5, 0.4)).tolist() == [0, 1, 0, 1, 0]


def test_nearest_rounding_breaks_ties_to_even():
    assert round_to_nearest(np.array([0.4, 0.5, 1.5, 2.6])).tolist() == [0, 0, 2, 3]
