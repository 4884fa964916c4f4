"""The scans' level and power against independent, unequal risks, on seeded maps with a known truth."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import reference
from diseasemap.core.feedback import NULL_FEEDBACK
from diseasemap.core.geometry.circles import Circles
from diseasemap.core.geometry.coordinates import Coordinates
from diseasemap.core.messages import Message
from diseasemap.core.neighbours import proximity
from diseasemap.core.scan import models
from diseasemap.core.scan.cylinders import CylinderWindows
from diseasemap.core.scan.engine import compute_maxima
from diseasemap.core.scan.likelihood import HIGH, LOW
from diseasemap.core.scan.scans import (
    FlexibleSettings,
    ScanSettings,
    run_space_time_scan,
    run_spatial_scan,
    sum_outside_clusters,
)

AREA_COUNT = 40
COORDINATES = Coordinates(np.random.default_rng(0).random((AREA_COUNT, 2)))
AREAS_BY_DISTANCE = np.argsort(COORDINATES.compute_distances(0, np.arange(AREA_COUNT)))
MAP_COUNT = 40
# At a level of 5%, more rejections have a probability of 1.4%.
MAX_REJECTION_COUNT = 5


def list_significant_members(result):
    return [rows for cluster, rows in zip(result.clusters, result.member_indices) if cluster.p_overdispersed <= 0.05]


def sample_risks(rng, size=AREA_COUNT):
    """Lognormal, with a coefficient of variation of 0.25."""
    return rng.lognormal(-0.03, 0.246, size)


def scan_null_map(kind, seed):
    rng = np.random.default_rng(seed)
    settings = ScanSettings((LOW,) if kind == "low" else (HIGH,), simulation_count=19, seed=seed, overdispersion=True)
    expected = np.ceil(100 * rng.lognormal(-0.32, 0.8, AREA_COUNT))
    if kind in ("site effects", "permutation"):
        mean = np.outer([1, 2, 1.5, 1], expected * sample_risks(rng))
        cases = rng.poisson(mean if kind == "site effects" else mean * sample_risks(rng, mean.shape)).astype(float)
        baseline = np.tile(expected, (4, 1)) if kind == "site effects" else None
        return run_space_time_scan(
            cases, baseline, COORDINATES, settings, max_duration=2, prospective=True, by_period=True
        )
    if kind == "bernoulli":
        cases = rng.binomial(4 * expected.astype(int), 0.25 * sample_risks(rng))
        return run_spatial_scan(cases, 4 * expected, COORDINATES, settings, bernoulli=True)
    risks = rng.gamma(16, 1 / 16, AREA_COUNT) if kind == "low" else sample_risks(rng)
    flexible_settings = (
        FlexibleSettings(proximity.build_knn_graph(COORDINATES, 3), 4, 0.2) if kind == "restricted" else None
    )
    return run_spatial_scan(rng.poisson(expected * risks), expected, COORDINATES, settings, flexible=flexible_settings)


@pytest.mark.parametrize("kind", ["high", "low", "bernoulli", "restricted", "site effects", "permutation"])
@pytest.mark.slow
def test_unequal_risks_are_not_a_cluster(kind):
    min_p_values = np.array(
        [
            np.min(
                [(cluster.p_value, cluster.p_overdispersed) for cluster in scan_null_map(kind, seed).clusters], axis=0
            )
            for seed in range(MAP_COUNT)
        ]
    )
    unadjusted_count, adjusted_count = (min_p_values <= 0.05).sum(axis=0)
    assert unadjusted_count >= 0.9 * MAP_COUNT
    assert adjusted_count <= MAX_REJECTION_COUNT


@pytest.mark.parametrize(("area_count", "risk", "mean"), [(1, 5, 15), (1, 5, 500), (6, 2, 50)])
def test_true_clusters_are_found_among_unequal_risks(area_count, risk, mean):
    detection_count = 0
    for seed in range(20):
        rng, inside = np.random.default_rng(seed), AREAS_BY_DISTANCE[:area_count]
        risks = sample_risks(rng)
        risks[inside] = risk
        settings = ScanSettings(simulation_count=99, seed=seed, overdispersion=True)
        result = run_spatial_scan(rng.poisson(mean * risks), np.ones(AREA_COUNT), COORDINATES, settings)
        detection_count += any(0 in rows for rows in list_significant_members(result))
    assert detection_count >= 18


@pytest.mark.parametrize(("background_count", "area_count"), [(0, 1), (0, 3), (50, 1), (50, 4)])
def test_extreme_areas_do_not_mask_themselves(background_count, area_count):
    cases, extreme_areas = np.full(AREA_COUNT, float(background_count)), AREAS_BY_DISTANCE[::10][:area_count]
    cases[extreme_areas] = 5 * (background_count or 4)
    result = run_spatial_scan(
        cases, np.ones(AREA_COUNT), COORDINATES, ScanSettings(max_fraction=0.03, overdispersion=True)
    )
    assert {rows[0] for rows in list_significant_members(result)} == set(extreme_areas)


@pytest.mark.parametrize("area_count", [3, 4, 5, 7])
def test_one_extreme_area_among_few_is_found_and_unequal_risks_are_not(area_count):
    rng, coordinates = np.random.default_rng(0), Coordinates(COORDINATES.points[:area_count])

    def has_cluster(risks):
        settings = ScanSettings(simulation_count=39, overdispersion=True)
        result = run_spatial_scan(rng.poisson(20 * risks), np.ones(area_count), coordinates, settings)
        return any(cluster.p_overdispersed <= 0.05 for cluster in result.clusters)

    assert all(has_cluster(np.append(5, np.ones(area_count - 1))) for _ in range(5))
    assert sum(has_cluster(sample_risks(rng, area_count)) for _ in range(MAP_COUNT)) <= MAX_REJECTION_COUNT


def test_both_of_satscans_clusters_in_north_carolina_stay_significant():
    data = reference.read_table("scan_input_nc_sids.csv")
    result = run_spatial_scan(
        data.cases, data.population, Coordinates.from_planar(data.x, data.y), ScanSettings(overdispersion=True)
    )
    assert [cluster.observed for cluster in result.clusters if cluster.p_overdispersed <= 0.05] == [371, 15]


def test_reweighted_windows_give_exact_maxima():
    rng = np.random.default_rng(1)
    sizes = np.where(COORDINATES.points[:, 0] < 0.2, 100.0, 1.0)
    circles = Circles(COORDINATES, sizes, sizes.sum() / 2)
    data = models.build_poisson_data(np.full((1, AREA_COUNT), 20.0), np.ones((1, AREA_COUNT)))
    windows = CylinderWindows(circles, [(0, 1)], Message("")).reweight(np.full(AREA_COUNT, 1 / AREA_COUNT))
    counts, paths = data.null_model.sample_maps(200, rng), circles.compute_paths(np.arange(AREA_COUNT))
    observed = np.pad(counts[:, 0], ((0, 0), (0, 1)))[:, paths].cumsum(axis=2)
    llrs = data.likelihood.compute_llr(observed, 20.0 * (paths < AREA_COUNT).cumsum(axis=1), HIGH)
    assert windows.max_expected_fraction > 0.75
    maxima = compute_maxima(np.moveaxis(counts, 0, 2).copy(), data.null_model, windows, (HIGH,), NULL_FEEDBACK)
    assert_allclose(maxima, llrs.max(axis=(1, 2)), rtol=1e-9)


@pytest.mark.parametrize("has_baseline", [True, False])
def test_local_outbreak_is_detected_and_excluded_from_regional_series(has_baseline):
    cases = np.outer([1, 2, 3, 2, 1, 1], np.round(20 * sample_risks(np.random.default_rng(1))))
    baseline, expected_rates = np.ones(cases.shape), cases.sum(axis=1)
    cases[-1, AREAS_BY_DISTANCE[:3]] *= 5
    settings = ScanSettings(overdispersion=True)
    result = run_space_time_scan(
        cases, baseline if has_baseline else None, COORDINATES, settings, max_duration=3, by_period=True
    )
    assert [set(rows) for rows in list_significant_members(result)] == [set(AREAS_BY_DISTANCE[:3])]
    counts, exposure = sum_outside_clusters(cases, baseline, result, 0.05)
    assert_allclose(AREA_COUNT * counts / exposure, expected_rates, rtol=1e-3)
