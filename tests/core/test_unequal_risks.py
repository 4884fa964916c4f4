"""The level and power of the clustering tests against independent, unequal risks."""

import runpy

import numpy as np
import pytest
from numpy.testing import assert_allclose

from checkout import ROOT
from diseasemap.core.clusters import global_tests
from diseasemap.core.clusters.fixed_circles import BesagNewellMethod
from diseasemap.core.clusters.site_counts import aggregate_by_site
from diseasemap.core.clusters.tango import compute_gaussian_decay
from diseasemap.core.clusters.unequal_risks import UnequalRisks, has_grouped_counts
from diseasemap.core.feedback import NULL_FEEDBACK
from diseasemap.core.geometry.coordinates import Coordinates
from diseasemap.core.glm.overdispersed_null import OverdispersedNull
from diseasemap.core.stats.inference import compute_monte_carlo_p_value, compute_monte_carlo_p_values

BENCHMARK = runpy.run_path(str(ROOT / "benchmarks" / "unequal_risks.py"))
Scenario, sample_map = BENCHMARK["Scenario"], BENCHMARK["sample_map"]
compute_final_p_values = BENCHMARK["compute_final_p_values"]
measure_rejection_rates = BENCHMARK["measure_rejection_rates"]


@pytest.mark.slow
def test_unequal_risks_are_not_clustering():
    rates = measure_rejection_rates(Scenario(50, 0.25, area_count=40), 80, 19, overdispersion=True)
    # 9 of 80 is the 99th percentile of a binomial count at 5%.
    assert rates.max() <= 9 / 80
    assert rates.mean() <= 0.07
    assert np.median(measure_rejection_rates(Scenario(50, 0.25), 10, 19, overdispersion=False)) >= 0.8


@pytest.mark.slow
def test_cluster_among_unequal_risks_is_found():
    assert measure_rejection_rates(Scenario(20, 0.15, 2.5), 8, 199, overdispersion=True).min() >= 7 / 8


def test_one_area_at_five_times_the_risk_is_found():
    points, observed, expected = sample_map(Scenario(20, 0.15), np.random.default_rng(1))
    points[0], observed[0], expected[0] = 300, 100, 20
    assert max(compute_final_p_values(points, observed, expected, 199, 1, overdispersion=True)) <= 0.05


def test_outbreak_with_no_cases_elsewhere_is_found():
    points, observed = 1000 * np.random.default_rng(1).random((30, 2)), 60 * np.eye(30)[0]
    points[0] = 300
    assert max(compute_final_p_values(points, observed, np.full(30, 2.0), 199, 1, overdispersion=True)) <= 0.05


def test_p_values_are_unchanged_without_overdispersion():
    points, _, expected = sample_map(Scenario(20, 0), np.random.default_rng(2))
    adjusted, unadjusted = (
        compute_final_p_values(points, expected.round(), expected, 19, 1, overdispersion=flag) for flag in (1, 0)
    )
    assert adjusted == unadjusted


@pytest.mark.parametrize("trials", [None, np.full(200, 400.0)])
def test_simulated_residuals_have_the_closed_form_variance(trials):
    mean = np.linspace(2, 200, 200) if trials is None else np.full(200, 100.0)
    risks = UnequalRisks(OverdispersedNull(mean=mean, concentration=20.0, trials=trials), mean)
    counts = risks.restore_counts(risks.sample_residuals(2000, np.random.default_rng(3)))
    expected = mean + mean**2 / 20 if trials is None else 75 * (1 + 399 / 21)
    assert np.mean(counts.var(axis=1) / expected) == pytest.approx(1, abs=0.02)
    assert_allclose(counts.mean(axis=1) / mean, 1, atol=0.06)


def test_residual_pair_sums_match_dense_matrices(monkeypatch):
    monkeypatch.setattr(global_tests, "_BLOCK_SIZE", 7)
    points, observed, expected = sample_map(Scenario(50, 0.25, area_count=30), np.random.default_rng(4))
    counts = aggregate_by_site(observed, expected, Coordinates(points), overdispersion=True)
    risks, coordinates = counts.unequal_risks, counts.sites.coordinates
    residuals, means = risks.observed_residuals[:, 0], risks.weighted_mean
    distances = np.linalg.norm(coordinates.points[:, None] - coordinates.points, axis=2)
    index = residuals @ (np.exp(-4 * (distances / 400) ** 2) - np.eye(30)) @ residuals / (residuals @ residuals)
    mean_distance = (
        (means + residuals) @ distances @ (means + residuals) - means @ distances @ means
    ) / means.sum() ** 2
    sums = global_tests._sum_residual_pairs(
        coordinates, risks, risks.observed_residuals, [400], compute_gaussian_decay, NULL_FEEDBACK
    )
    assert_allclose(sums[:, 0], [index, mean_distance], rtol=1e-4)


def test_residuals_are_summed_over_the_circle_that_reaches_k():
    paths, counts = np.array([[0, 1, 2], [2, 3, 3]]), np.array([[4.0], [6], [1], [0]])
    residuals, means = np.array([[1.0], [2], [4], [0]]), np.array([10.0, 20, 40, 0])
    sums, mean_sums = BesagNewellMethod(10).sum_residuals(paths, means, counts, residuals, means)
    # The second circle never reaches 10 cases.
    assert (sums[:, 0].tolist(), mean_sums[0, 0]) == ([3, 0], 30)


@pytest.mark.parametrize(
    ("row_populations", "site_populations", "expected"),
    [([1] * 60, [1] * 60, False), ([1] * 60, [6] * 10, False), ([1] * 60, [30, 30], True), ([6] * 10, [6] * 10, True)],
)
def test_individuals_are_distinguished_from_grouped_counts(row_populations, site_populations, expected):
    assert has_grouped_counts(np.array(row_populations), np.array(site_populations)) is expected


def test_vectorised_p_values_count_ties():
    simulated, statistics = np.array([3.0, 1, 2, 2]), np.array([0, 2, 2 + 1e-12, 2.5, 9])
    assert compute_monte_carlo_p_values(statistics, simulated).tolist() == [1, 0.8, 0.8, 0.4, 0.2]
    assert compute_monte_carlo_p_value(statistics[2], simulated) == 0.8
