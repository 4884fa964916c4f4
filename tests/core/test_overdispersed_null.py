"""The fit and the effective counts of the overdispersed null, against closed forms and simulations."""

import math

import numpy as np
import pytest
from scipy import stats

from diseasemap.core.glm.overdispersed_null import OverdispersedNull, fit_overdispersed_null


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize("mean", [0.05, 3.0, 400.0])
def test_effective_counts_have_poisson_moments(mean, side):
    counts = np.arange(5000.0)
    probabilities = stats.nbinom.pmf(counts, 16, 16 / (16 + mean))
    null = OverdispersedNull(np.array([mean]), 16.0)
    effective = null.compute_effective_counts(counts[:, None], side)[:, 0]
    expected = mean / (1 + mean / 16)
    assert probabilities @ effective == pytest.approx(expected, rel=1e-9)
    assert probabilities @ (effective - expected) ** 2 == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize(("trials", "proportion"), [(1, 0.3), (20, 0.5), (3000, 0.05), (500, 0.9)])
def test_effective_counts_have_binomial_moments(trials, proportion, side):
    counts = np.arange(trials + 1.0)
    probabilities = stats.betabinom.pmf(counts, trials, 300 * proportion, 300 * (1 - proportion))
    null = OverdispersedNull(np.array([trials * proportion]), 300.0, np.array([float(trials)]))
    effective = null.compute_effective_counts(counts[:, None], side)[:, 0]
    expected = trials * proportion / (1 + (trials - 1) / 301)
    assert probabilities @ effective == pytest.approx(expected, rel=1e-8)
    assert probabilities @ (effective - expected) ** 2 == pytest.approx(expected * (1 - proportion), rel=0.02)


@pytest.mark.parametrize("has_trials", [False, True])
def test_fit_recovers_the_variation_that_was_sampled(has_trials):
    rng = np.random.default_rng(1)
    population = rng.integers(200, 2000, 2000).astype(float)
    trials = population if has_trials else None
    true_null = OverdispersedNull(0.1 * population, 143.0 if has_trials else 16.0, trials)
    null = fit_overdispersed_null(true_null.sample_counts(1, rng)[0], 0.05 * population, trials)
    assert true_null.coefficient_of_variation == pytest.approx(0.25)
    assert null.coefficient_of_variation == pytest.approx(0.25, abs=0.015)
    assert null.mean == pytest.approx(true_null.mean, rel=0.02)


@pytest.mark.parametrize("outlier_count", [1, 3])
def test_outliers_do_not_inflate_the_dispersion(outlier_count):
    observed = np.full(40, 50.0)
    observed[:outlier_count] = 250
    null = fit_overdispersed_null(observed, np.ones(40))
    assert null.concentration == math.inf
    assert null.mean == pytest.approx(50)


def test_excluded_and_empty_areas_are_not_fitted():
    observed, expected = np.repeat([90.0, 30.0, 0.0], [10, 20, 2]), np.repeat([1.0, 0.0], [30, 2])
    assert fit_overdispersed_null(observed, expected).is_overdispersed
    null = fit_overdispersed_null(observed, expected, is_excluded=observed == 90)
    assert not null.is_overdispersed
    assert null.mean == pytest.approx(30 * expected)


@pytest.mark.parametrize("counts", [[60], [30, 30], [60, 1, 1, 1]])
def test_outbreaks_on_an_empty_map_are_outliers(counts):
    observed = np.append(counts, np.zeros(30 - len(counts)))
    assert not fit_overdispersed_null(observed, np.full(30, 2.0)).is_overdispersed
