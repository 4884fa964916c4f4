"""Tango's, Whittemore's, Stone's and Besag and Newell's tests, against R, brute force and simulation."""

import os

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import reference
from diseasemap.core.clusters import global_tests, tango
from diseasemap.core.clusters.fixed_circles import (
    BesagNewellMethod,
    build_besag_newell,
    build_turnbull,
    run_circle_tests,
)
from diseasemap.core.clusters.global_tests import run_global_tests
from diseasemap.core.clusters.site_counts import aggregate_by_site
from diseasemap.core.clusters.stone import compute_source_distances, run_stone_test
from diseasemap.core.feedback import NULL_FEEDBACK
from diseasemap.core.geometry.circles import Circles
from diseasemap.core.geometry.coordinates import Coordinates
from diseasemap.core.messages import DataError
from message_assertions import raises_message

NY, REFERENCE = reference.read_table("scan_input_ny_leukemia.csv"), reference.read_json("scan_tests_ny_leukemia.json")
COORDINATES = Coordinates.from_planar(NY.x, NY.y)
for_both_count_fields = pytest.mark.parametrize("field", ["cases", "cases_floor"])


def aggregate_new_york(field):
    return aggregate_by_site(NY[field], NY.population / 2000, COORDINATES)


def is_within_monte_carlo_error(actual, target, simulation_count):
    return (
        abs(actual - target)
        <= 4 * np.sqrt(target * (1 - target) * (1 / simulation_count + 1e-4)) + 1 / simulation_count
    )


def sample_map(seed, area_count=60, mean=2.0):
    rng = np.random.default_rng(seed)
    expected = mean * rng.lognormal(-0.32, 0.8, area_count)
    return rng.poisson(expected).astype(float), expected, Coordinates(1000 * rng.random((area_count, 2)))


@for_both_count_fields
def test_tangos_index_matches_smerc(field):
    for target in REFERENCE[field]["tango"]:
        decay = (
            tango.compute_exponential_decay if target["weights"] == "exp(-d/kappa)" else tango.compute_gaussian_decay
        )
        actual = run_global_tests(
            aggregate_new_york(field), 999, 1, scales=[target["kappa_km"]], decay=decay
        ).single_index
        assert actual.values[0] == pytest.approx(target["index"], rel=1e-9)
        assert_allclose(actual.p_approximate, target["p_chisq"], rtol=1e-6)
        assert is_within_monte_carlo_error(actual.p_value, target["p_mc_9999"], 999)


def test_maximised_and_whittemore_tests_match_references():
    meet, whittemore = REFERENCE["cases_floor"]["meet_derived"], REFERENCE["cases_floor"]["whittemore"]
    actual = run_global_tests(aggregate_new_york("cases_floor"), 4999, 1, scales=meet["kappa_km"])
    assert_allclose([index.p_approximate for index in actual.profile], meet["profile_p"], rtol=1e-6)
    assert actual.best_index.scale == 5
    assert is_within_monte_carlo_error(actual.p_maximised, meet["adjusted_p"], 4999)
    assert actual.mean_distance == pytest.approx(whittemore["mean_distance_between_cases"], rel=1e-9)
    assert is_within_monte_carlo_error(actual.p_whittemore, whittemore["p_lower_mc_9999"], 4999)


@pytest.mark.parametrize("target", REFERENCE["cases_floor"]["stone"])
def test_stone_matches_dcluster(target):
    distances = compute_source_distances(COORDINATES, COORDINATES.select_rows((NY.id == target["source"]).to_numpy()))
    actual = run_stone_test(aggregate_new_york("cases_floor"), distances, 4999, 1)
    assert actual.ratios.max() == pytest.approx(target["statistic"], rel=1e-9)
    assert actual.area_counts[actual.peak_index] == target["n_areas_at_max"]
    assert is_within_monte_carlo_error(actual.p_value, target["p_mc_9999"], 4999)


class UnboundedBesagNewell(BesagNewellMethod):
    def build_circles(self, counts):
        return Circles(counts.sites.coordinates, counts.expected, counts.expected.sum())


@for_both_count_fields
def test_besag_newell_matches_smerc(field):
    counts = aggregate_new_york(field)
    for target in REFERENCE[field]["besag_newell"]:
        unbounded = run_circle_tests(counts, UnboundedBesagNewell(target["k"]), 19, 1)
        assert_array_equal(counts.expand_to_areas(unbounded.circles.site_counts), target["n_areas"])
        assert_allclose(counts.expand_to_areas(unbounded.circles.expected), target["expected"], rtol=1e-9)
        assert_allclose(counts.expand_to_areas(unbounded.p_unadjusted), target["p"], rtol=1e-9)
        actual = run_circle_tests(counts, build_besag_newell(counts, target["k"]), 19, 1)
        assert_allclose(
            actual.p_unadjusted, np.where(unbounded.circles.expected <= target["k"], unbounded.p_unadjusted, np.nan)
        )
        assert_array_equal(actual.p_adjusted, unbounded.p_adjusted)


def compute_ratios_by_brute_force(counts, cases, method):
    points, ratios = counts.sites.coordinates.points, []
    for centre in points:
        observed = expected = 0
        for site in np.argsort(np.square(points - centre).sum(axis=1), kind="stable"):
            fraction = (
                1 if isinstance(method, BesagNewellMethod) else min(1, (method.size - expected) / counts.expected[site])
            )
            observed, expected = observed + fraction * cases[site], expected + fraction * counts.expected[site]
            if isinstance(method, BesagNewellMethod) and observed >= method.size:
                observed = method.size * (1 + 1e-8 * (observed - method.size))
                break
        ratios.append(observed / expected)
    return np.array(ratios)


@pytest.mark.parametrize("build_method", [build_besag_newell, build_turnbull])
@pytest.mark.parametrize("seed", range(3))
def test_circles_match_brute_force_with_ties_and_duplicate_coordinates(build_method, seed):
    observed, expected, coordinates = sample_map(seed, 30)
    observed[0] += 9.4
    counts = aggregate_by_site(observed, expected, Coordinates((coordinates.points / 200).round()))
    method = build_method(counts)
    maps = next(counts.sample_null_maps(39, 1, NULL_FEEDBACK))[0].astype(float)
    maxima = np.array([compute_ratios_by_brute_force(counts, cases, method).max() for cases in maps.T])
    ratios = compute_ratios_by_brute_force(counts, counts.observed, method)
    target = [(1 + np.sum(maxima >= ratio - 1e-9)) / 40 if ratio > 1 else 1 for ratio in ratios]
    actual, points = run_circle_tests(counts, method, 39, 1), counts.sites.coordinates.points
    assert_allclose(actual.p_adjusted, target)
    ranks = np.square(points[:, None] - points).sum(axis=2).argsort(kind="stable").argsort()
    assert_allclose(
        actual.p_covering, np.where(ranks < actual.circles.site_counts[:, None], np.c_[target], 1).min(axis=0)
    )


def test_block_sums_match_dense_matrix_for_geographic_coordinates(monkeypatch):
    monkeypatch.setattr(global_tests, "_BLOCK_SIZE", 7)
    observed, expected, planar = sample_map(1)
    coordinates, rows = Coordinates.from_geographic(*planar.points.T / 20), np.arange(60)
    actual = run_global_tests(aggregate_by_site(observed, expected, coordinates), 19, 1)
    distances, total = coordinates.compute_distances(rows[:, None], rows), observed.sum()
    excess = observed / total - expected / expected.sum()
    for index in actual.profile:
        assert_allclose(index.values[0], excess @ np.exp(-4 * (distances / index.scale) ** 2) @ excess, rtol=1e-10)
    assert_allclose(actual.mean_distance, observed @ distances @ observed / total / (total - 1))


def test_stone_groups_equidistant_areas():
    coordinates = Coordinates.from_planar(np.array([1, -1, 5, 9]), np.zeros(4))
    actual = run_stone_test(aggregate_by_site([6, 0, 1, 1], [2] * 4, coordinates), np.array([1.0, 1, 5, 9]), 9999, 1)
    assert actual.ratios.max() == 1.5
    assert is_within_monte_carlo_error(actual.p_value, stats.binom.sf(5, 8, 0.5), 9999)


def compute_p_values(observed, expected, coordinates, simulation_count=39, seed=1):
    counts = aggregate_by_site(observed, expected, coordinates)
    result = run_global_tests(counts, simulation_count, seed)
    stone = run_stone_test(
        counts, compute_source_distances(coordinates, Coordinates(np.array([[500.0, 500]]))), simulation_count, seed
    )
    circles = [
        run_circle_tests(counts, build_method(counts), simulation_count, seed)
        for build_method in (build_besag_newell, build_turnbull)
    ]
    min_p_values = [circle_result.p_adjusted.min() for circle_result in circles]
    return [result.p_maximised, result.single_index.p_value, result.p_whittemore, stone.p_value, *min_p_values]


@pytest.mark.slow
def test_null_rejection_rate_is_nominal():
    results = np.array([compute_p_values(*sample_map(seed, 30), 19, 5000 + seed) for seed in range(600)])
    assert_allclose((results <= 0.05).mean(axis=0), 0.05, atol=0.02)


@pytest.mark.slow
def test_besag_newell_is_not_conservative_with_equal_areas():
    grid, rng, results = Coordinates(np.mgrid[:8, :8].reshape(2, -1).T * 1.0), np.random.default_rng(1), []
    for seed in range(1000):
        counts = aggregate_by_site(rng.poisson(2, 64), np.full(64, 2.0), grid)
        results.append(run_circle_tests(counts, build_besag_newell(counts), 99, seed).p_adjusted.min() <= 0.05)
    assert 0.03 <= np.mean(results) <= 0.07


@pytest.mark.slow
def test_sample_moments_keep_nominal_level(monkeypatch):
    monkeypatch.setattr(tango, "MAX_EXACT_MOMENT_SITE_COUNT", 0)
    results = [
        run_global_tests(aggregate_by_site(*sample_map(seed, 30)), 39, 5000 + seed).p_maximised for seed in range(1000)
    ]
    assert 0.03 <= np.mean(np.array(results) <= 0.05) <= 0.07


def test_simulated_cluster_is_detected_and_located():
    observed, expected, coordinates = sample_map(1, 1200)
    centre_distances = np.linalg.norm(coordinates.points - 500, axis=1)
    observed[centre_distances < 80] += np.round(6 * expected[centre_distances < 80])
    assert max(compute_p_values(observed, expected, coordinates, 99)) == 0.01
    counts = aggregate_by_site(observed, expected, coordinates)
    for build_method in (build_besag_newell, build_turnbull):
        result, points = run_circle_tests(counts, build_method(counts), 99, 1), counts.sites.coordinates.points
        assert counts.expand_to_areas(result.is_significant_member(0.05))[centre_distances < 60].all()
        for centre in np.flatnonzero(result.is_significant_centre(0.05)):
            circle = np.linalg.norm(points - points[centre], axis=1).argsort()[: result.circles.site_counts[centre]]
            assert np.linalg.norm(points[circle] - 500, axis=1).min() < 80


def test_results_are_independent_of_thread_count_and_row_order(monkeypatch):
    observed, expected, coordinates = sample_map(2, 500)
    reference_p_values, order = (
        compute_p_values(observed, expected, coordinates),
        np.random.default_rng(1).permutation(500),
    )
    monkeypatch.setattr(os, "cpu_count", lambda: 1)
    assert compute_p_values(observed[order], expected[order], coordinates.select_rows(order)) == reference_p_values


def test_unknown_counts_and_coordinates_are_excluded():
    observed, expected, coordinates = sample_map(3)
    reference_p_values = compute_p_values(observed[2:], expected[2:], coordinates.select_rows(np.arange(2, 60)))
    observed[0] = coordinates.points[1] = np.nan
    assert compute_p_values(observed, expected, coordinates) == reference_p_values


def test_invalid_or_oversized_input_raises():
    observed, expected, coordinates = sample_map(4)
    with pytest.raises(DataError) as error:
        aggregate_by_site(0 * observed, expected, coordinates)
    assert "{observed}" in error.value.message.template
    with raises_message(total=1):
        aggregate_by_site(np.eye(60)[0], expected, coordinates)
    with raises_message(site_count=1):
        aggregate_by_site(observed, expected, Coordinates(0 * coordinates.points))
    for build_method, parameter in ((build_besag_newell, "K"), (build_turnbull, "SIZE")):
        with raises_message(parameter=parameter, value=5000, case_count=observed.sum()):
            build_method(aggregate_by_site(observed, expected, coordinates), 5000)
    large_counts = aggregate_by_site(*sample_map(1, 25_001))
    with raises_message(max_count=25_000, count=25_001):
        run_global_tests(large_counts, 999, 1)
    with raises_message(max_length=1599):
        run_circle_tests(large_counts, build_besag_newell(large_counts, 20_000), 999, 1)
    with raises_message(parameter="SIMULATIONS", value=999_999):
        run_global_tests(aggregate_by_site(*sample_map(1, 3000)), 999_999, 1)
