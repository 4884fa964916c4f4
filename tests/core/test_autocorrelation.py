"""Moran's I, local statistics and local EB, against spdep, enumeration and simulation."""

import itertools

import numpy as np
import pytest
from scipy.sparse import csgraph

from diseasemap.core.clusters.conditional_permutation import compute_conditional_p_values
from diseasemap.core.clusters.local_autocorrelation import compute_local_autocorrelation
from diseasemap.core.clusters.moran import (
    compute_correlogram,
    compute_moran_index,
    compute_permutation_p_value,
    run_moran_test,
)
from diseasemap.core.clusters.variable import standardise_risks, standardise_values
from diseasemap.core.feedback import NULL_FEEDBACK
from diseasemap.core.neighbours import proximity
from diseasemap.core.neighbours.graph import Graph
from diseasemap.core.smoothing.global_eb import fit_global_eb
from diseasemap.core.smoothing.local_eb import fit_local_eb
from diseasemap.core.smoothing.posterior import compute_exceedance
from synthetic_maps import build_path_graph, generate_voronoi_graph, sample_smooth_field


def test_island_handling_matches_spdep():
    graph = Graph.from_links(5, [0, 1, 2], [1, 2, 3]).symmetrise()
    assert run_moran_test(standardise_values([1, 2, 3, 4, 100], graph), 99, 1).index.i == pytest.approx(0.200, abs=5e-4)


def test_negative_between_area_variance_falls_back_to_poisson():
    expected = np.array([100, 1000, 10_000, 1000]) * 0.01
    variable = standardise_risks([1, 11, 100, 9], expected, build_path_graph(4))
    residuals = np.array([0, 1, 0, -1]) / np.sqrt(expected)
    np.testing.assert_allclose(variable.z, residuals / residuals.std(), atol=1e-12)
    assert len(variable.notes) == 1


def test_moments_and_p_value_match_all_permutations():
    graph = proximity.build_knn_graph(generate_voronoi_graph(7)[1], 2).standardise_rows()
    z = standardise_values([0, 1, 1, 2, 5, 3, 9], graph).z
    permutations = np.array(list(itertools.permutations(z)))
    null_statistics = np.einsum("ij,ij->i", permutations, permutations @ graph.weights.toarray()) / 7
    index = compute_moran_index(z, graph)
    assert [index.expected, index.variance] == pytest.approx([null_statistics.mean(), null_statistics.var()])
    exact = 2 * min((null_statistics >= index.i - 1e-9).mean(), (null_statistics <= index.i + 1e-9).mean())
    assert compute_permutation_p_value(z, graph, 49_999, 1) == pytest.approx(exact, abs=0.02)


def test_correlogram_uses_shortest_path_distances():
    graph, coordinates = generate_voronoi_graph(200)
    z = standardise_values(sample_smooth_field(coordinates, 2, np.random.default_rng(1)), graph).z
    steps = csgraph.shortest_path(graph.weights)
    expected = [
        compute_moran_index(z, Graph.from_links(200, *np.nonzero(steps == step)).standardise_rows()).i
        for step in range(1, 6)
    ]
    assert [index.i for index in compute_correlogram(z, graph)] == pytest.approx(expected)


@pytest.mark.parametrize("is_weighted", [False, True])
def test_conditional_p_values_match_full_enumeration(is_weighted):
    coordinates = generate_voronoi_graph(9)[1]
    graph = proximity.build_distance_band_graph(
        coordinates, 1.15 * proximity.compute_min_threshold_distance(coordinates)
    )
    graph = proximity.weight_by_inverse_distance(graph, coordinates, 1) if is_weighted else graph
    z, simulation_count = np.array([0.0, 0, 0, 0, 1, 1, 2, 3, 20]), 1000 if is_weighted else 40_000
    exact = []
    for area, row in enumerate(graph.weights):
        excess = np.array(list(itertools.permutations(np.delete(z, area), row.nnz))) @ row.data - row @ z
        exact.append([(excess >= -1e-9).mean(), (excess <= 1e-9).mean()])
    result = np.mean(
        [
            compute_conditional_p_values(z, graph, simulation_count, seed, NULL_FEEDBACK)
            for seed in range(40_000 // simulation_count)
        ],
        axis=0,
    )
    np.testing.assert_allclose(result.T, exact, atol=0.01)


def sample_expected_counts(coordinates, mean, is_autocorrelated, rng):
    """Expected counts of which the middle 95% span a factor of 350: independent, or spatially autocorrelated."""
    sizes = np.exp(
        1.5 * (sample_smooth_field(coordinates, 3, rng) if is_autocorrelated else rng.normal(size=len(coordinates)))
    )
    return sizes * mean / sizes.mean()


@pytest.mark.parametrize(("mean", "is_autocorrelated"), [(10, False), (10, True), (2, False)])
@pytest.mark.slow
def test_moran_null_rejection_rate_is_nominal(mean, is_autocorrelated):
    (graph, coordinates), rng, rejections = generate_voronoi_graph(100), np.random.default_rng(1), []
    for seed in range(1000):
        expected = sample_expected_counts(coordinates, mean, is_autocorrelated, rng)
        rejections.append(
            run_moran_test(standardise_risks(rng.poisson(expected), expected, graph), 999, seed).is_significant
        )
    print(f"Moran, {mean=}, {is_autocorrelated=}: {np.mean(rejections)}")
    assert 0.03 <= np.mean(rejections) <= 0.07


@pytest.mark.parametrize(("mean", "is_autocorrelated", "cv"), [(10, False, 0), (0.5, True, 0), (10, True, 0.3)])
@pytest.mark.slow
def test_local_autocorrelation_controls_familywise_error_under_null(mean, is_autocorrelated, cv):
    (graph, coordinates), rng, detections = generate_voronoi_graph(100), np.random.default_rng(1), []
    for seed in range(100):
        expected = sample_expected_counts(coordinates, mean, is_autocorrelated, rng)
        cases = rng.poisson(expected * rng.lognormal(0, cv, 100))
        detections.append(
            (compute_local_autocorrelation(standardise_risks(cases, expected, graph), 99_999, seed).p_fdr <= 0.05).any()
        )
    print(f"Local clusters, {mean=}, {is_autocorrelated=}, {cv=}: {np.mean(detections)}")
    assert np.mean(detections) <= 0.08


@pytest.mark.slow
def test_simulated_cluster_is_detected_among_85000_areas():
    (graph, coordinates), rng = generate_voronoi_graph(85_000), np.random.default_rng(1)
    expected = 10 * rng.lognormal(-0.32, 0.8, 85_000)
    is_in_cluster = np.isin(np.arange(85_000), np.argsort(np.hypot(*(coordinates.points - 140).T))[:100])
    cases = rng.poisson(expected * (1 + is_in_cluster))
    result = compute_local_autocorrelation(standardise_risks(cases, expected, graph), 99_999, 1)
    is_high = result.classify_quadrants(result.p_fdr <= 0.05)[0]
    risk = fit_local_eb(cases, expected, graph)
    is_exceeding = compute_exceedance(risk.rr, risk.sd).probability > 0.95
    print(
        "Inside and outside:",
        [(flags[is_in_cluster].sum(), flags[~is_in_cluster].sum()) for flags in (is_high, is_exceeding)],
    )
    assert is_high[is_in_cluster].sum() >= 50 > 5 * is_high[~is_in_cluster].sum()
    assert is_exceeding[is_in_cluster].sum() >= 40 > 2 * is_exceeding[~is_in_cluster].sum()


@pytest.mark.parametrize(
    ("area_count", "mean", "sd", "correlation_range"),
    [(50, 10, 0.3, 3), (500, 2, 0.3, 3), (500, 10, 0.5, 2), (500, 50, 0.3, 0.3)],
)
def test_local_eb_interval_coverage(area_count, mean, sd, correlation_range):
    (graph, coordinates), rng, coverages = generate_voronoi_graph(area_count), np.random.default_rng(1), []
    for _ in range(100):
        expected, true_risk = (
            mean * rng.lognormal(-0.32, 0.8, area_count),
            np.exp(sd * sample_smooth_field(coordinates, correlation_range, rng)),
        )
        risk = fit_local_eb(rng.poisson(expected * true_risk), expected, graph)
        coverages.append((risk.low < true_risk) & (true_risk < risk.high))
    print(f"Local EB coverage, {area_count=}, {mean=}, {sd=}: {np.mean(coverages):.3f}")
    assert np.mean(coverages) >= 0.9


def test_local_eb_binomial_intervals_cover_and_are_bounded():
    (graph, coordinates), rng = generate_voronoi_graph(1000), np.random.default_rng(1)
    trials, true_risk = rng.integers(2, 60, 1000), 1 / (1 + np.exp(-1.5 - sample_smooth_field(coordinates, 3, rng)))
    risk = fit_local_eb(rng.binomial(trials, true_risk), 0.75 * trials, graph, trials=trials)
    assert np.mean((0.75 * risk.low < true_risk) & (true_risk < 0.75 * risk.high)) >= 0.9
    assert 0 < risk.low.min() < risk.high.max() <= 1 / 0.75 + 1e-12


@pytest.mark.parametrize(("mean", "is_autocorrelated"), [(10, False), (0.5, True)])
@pytest.mark.slow
def test_local_eb_exceedance_controls_familywise_error_under_null(mean, is_autocorrelated):
    (graph, coordinates), rng, is_exceeding = generate_voronoi_graph(500), np.random.default_rng(1), []
    for _ in range(100):
        expected = sample_expected_counts(coordinates, mean, is_autocorrelated, rng)
        risk = fit_local_eb(rng.poisson(expected), expected, graph)
        is_exceeding.append((compute_exceedance(risk.rr, risk.sd).probability > 0.95).any())
    print(f"Local EB exceedance, {mean=}, {is_autocorrelated=}: {np.mean(is_exceeding)}")
    assert np.mean(is_exceeding) <= 0.08


@pytest.mark.slow
def test_global_eb_converges_for_extreme_size_ratios():
    coordinates, rng = generate_voronoi_graph(1000)[1], np.random.default_rng(2)
    for _ in range(300):
        expected = sample_expected_counts(coordinates, 10, True, rng) ** 1.4
        assert fit_global_eb(rng.poisson(expected), expected, calibrated=False).prior_shape > 20
