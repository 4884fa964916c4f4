"""Standardisation, and tests on observed and expected counts."""

import os

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from diseasemap.core.rates.expected import compute_expected_counts
from diseasemap.core.rates.overdispersion import run_overdispersion_tests
from diseasemap.core.rates.smr import compute_smr
from diseasemap.core.stats.inference import compute_fdr_p_values, compute_monte_carlo_p_value
from diseasemap.core.stats.sampling import sample_negative_binomial
from message_assertions import raises_message

NULL = np.nan


@pytest.mark.parametrize(
    ("cases", "population", "rate", "smr"),
    [
        ([2, 0, 4], [100, 0, 100], 0.03, [2 / 3, NULL, 4 / 3]),
        ([2, NULL, 4], [100, 100, 100], 0.03, [2 / 3, NULL, 4 / 3]),
        ([2, NULL, 5], [100, 900, 200], 7 / 300, [6 / 7, NULL, 15 / 14]),
        ([1, 2, 3], [50, 0, 80], 4 / 130, [0.65, NULL, 1.21875]),
        ([1, 2, 3], [50, NULL, 80], 4 / 130, [0.65, NULL, 1.21875]),
    ],
)
def test_unusable_areas_are_excluded_from_both_totals(cases, population, rate, smr):
    result = compute_expected_counts(cases, population)
    assert result.overall_rate == pytest.approx(rate)
    assert [list(reason.rows) for reason in result.exclusions] == [[1]]
    assert_allclose(compute_smr(result.observed, result.expected).smr, smr)


def test_area_with_an_unknown_cell_still_gets_its_expected_count():
    result = compute_expected_counts([[1, 4], [NULL, 9], [3, 4]], [[100, 100], [100, 50], [100, 100]])
    assert_allclose(result.expected, [6, 4, 6])
    assert result.excluded_population_fraction == pytest.approx(150 / 550)


def test_stratum_rates_require_half_of_the_population():
    with raises_message(fraction=pytest.approx(0.1), parameter="CRUDE"):
        compute_expected_counts([[1, 4], [NULL, 9]], [[50, 50], [450, 450]])


def test_no_cases_in_a_tiny_area_is_not_high_risk():
    result = compute_smr([0], [0.02])
    assert (result.p_high[0], result.p_low[0], result.p_fdr[0]) == pytest.approx((1, np.exp(-0.02), 1))


def test_tails_at_extreme_counts():
    observed, expected = np.array([0, 1, 500, 10, 1_000_000, 3]), np.array([600, 1e-9, 10, 500, 1_001_000, 3])
    result = compute_smr(observed, expected)
    assert_allclose(result.p_high, stats.poisson.sf(observed - 1, expected), rtol=1e-10)
    assert_allclose(result.p_low, stats.poisson.cdf(observed, expected), rtol=1e-10)


def test_false_discovery_rate():
    assert_allclose(compute_fdr_p_values(np.array([0.04, 0.01, 0.9, 0.03, 0.03])), [0.05, 0.05, 0.9, 0.05, 0.05])


def test_monte_carlo_p_value_counts_ties_and_the_observation():
    assert compute_monte_carlo_p_value(0.1 + 0.2, np.array([0.3] * 39 + [0.0] * 960)) == 0.04


@pytest.mark.parametrize("shape", [np.inf, 0.3, 11.0, 1e7])
@pytest.mark.parametrize("mean", [0.02, 1.0, 17.0, 900.0, 1e5])
def test_sampler_matches_the_distribution(mean, shape):
    means = mean * np.array([1, 1.3])
    for area_mean, draws in zip(means, sample_negative_binomial(means, shape, 200_000, np.random.default_rng(7))):
        distribution = stats.poisson(area_mean) if np.isinf(shape) else stats.nbinom(shape, shape / (shape + area_mean))
        edges = np.unique(distribution.ppf([0.0005, 0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99, 0.999]))
        frequencies = np.bincount(np.searchsorted(edges, draws), minlength=edges.size + 1)
        assert stats.chisquare(frequencies, draws.size * np.diff([0, *distribution.cdf(edges), 1])).pvalue > 1e-4


@pytest.mark.slow
def test_type_one_error_rate_is_nominal():
    rng = np.random.default_rng(11)
    expected = 4 * rng.lognormal(0, 1, 40)
    rejections = [
        run_overdispersion_tests(rng.poisson(expected), expected, 199, rng).is_overdispersed for _ in range(600)
    ]
    assert 0.03 <= np.mean(rejections) <= 0.07


def test_single_outbreak_is_an_outlier():
    rng = np.random.default_rng(2)
    observed = rng.poisson(np.full(200, 20))
    observed[0] = 120
    assert run_overdispersion_tests(observed, np.full(200, 20), 999, rng).has_outliers


def test_simulation_depends_on_neither_threads_nor_row_order(monkeypatch):
    rng = np.random.default_rng(4)
    expected = rng.lognormal(1, 1, 2500)
    observed, order = rng.poisson(expected), rng.permutation(2500)
    runs = []
    for threads, rows in ((1, np.arange(2500)), (5, order)):
        monkeypatch.setattr(os, "cpu_count", lambda threads=threads: threads)
        runs.append(run_overdispersion_tests(observed[rows], expected[rows], 999, np.random.default_rng(1)))
    assert_array_equal(runs[0].poisson.simulated, runs[1].poisson.simulated)
