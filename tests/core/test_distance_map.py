"""Distance-based mapping and its sensitivity to aggregation."""

import runpy
from dataclasses import replace

import numpy as np
import pytest

from checkout import ROOT
from diseasemap.core.surfaces.aggregation import assess_aggregation, build_shifted_grids, compute_roc_area
from diseasemap.core.surfaces.case_control_points import CaseControlPoints
from diseasemap.core.surfaces.distance_map import DistanceMapSettings, compute_distance_map, pool_for_privacy
from diseasemap.core.surfaces.distance_windows import DistanceWindows

CELL_CENTRES = tuple(values.ravel() for values in np.meshgrid(*[np.linspace(0, 1, 21)] * 2))
SETTINGS = DistanceMapSettings(circle_point_count=12, simulation_count=99)


def simulate_points(rng, point_count=1000, cluster_risk=0.15, radius=0.12):
    x, y = rng.random((2, point_count))
    is_case = rng.random(point_count) < np.where(np.hypot(x - 0.3, y - 0.7) < radius, cluster_risk, 0.15)
    return CaseControlPoints(x, y, is_case * 1.0, 1.0 - is_case)


@pytest.mark.parametrize("window_fraction", [0.01, 0.1, 0.5])
def test_scores_match_brute_force_with_tied_distances(window_fraction):
    rng = np.random.default_rng(1)
    x, y = rng.integers(0, 9, (2, 60)) / 8
    cases, reference = rng.poisson(2, 60), rng.integers(0, 30, 60)
    expected = np.zeros(CELL_CENTRES[0].size)
    for circle_point in 0.5 + 0.5j + np.sqrt(0.5) * np.exp(2j * np.pi * np.arange(8) / 8):
        for index, centre in enumerate(CELL_CENTRES[0] + 1j * CELL_CENTRES[1]):
            offsets = np.abs(np.abs(x + 1j * y - circle_point) - abs(centre - circle_point))
            order = np.argsort(offsets)
            half_width = offsets[order][np.cumsum(reference[order]) >= window_fraction * reference.sum()][0]
            inside = offsets <= half_width + 1e-11
            expected[index] += (cases[inside].sum() / cases.sum() - reference[inside].sum() / reference.sum()) / 8
    windows = DistanceWindows.from_points((x, y), reference, CELL_CENTRES, 8, window_fraction)
    assert windows.compute_scores(cases, reference) == pytest.approx(expected, abs=1e-6)


@pytest.mark.slow
def test_reduced_unit_disk_study_gives_the_reference_roc_areas():
    expected = [
        [0.998, 0.998, 0.991, 0.963, 0.928],
        [0.997, 0.994, 0.989, 0.953, 0.927],
        [0.968, 0.969, 0.959, 0.936, 0.905],
        [0.924, 0.928, 0.919, 0.898, 0.863],
    ]
    script = runpy.run_path(str(ROOT / "benchmarks" / "unit_disk.py"))
    roc_areas = script["simulate_roc_areas"](100)
    assert roc_areas.mean(axis=2) == pytest.approx(np.array(expected), abs=0.02)
    assert script["render_figure"](roc_areas).count("<circle") == 20


@pytest.mark.slow
def test_constant_risk_is_rejected_at_the_nominal_rate_and_breaks_agree_with_p_values():
    rng = np.random.default_rng(2)
    results = [
        compute_distance_map(pool_for_privacy(simulate_points(rng, 300)), CELL_CENTRES, replace(SETTINGS, seed=seed))
        for seed in range(200)
    ]
    assert 3 <= sum(result.is_hot.any() for result in results) <= 18
    assert 3 <= sum(result.is_cold.any() for result in results) <= 18
    assert np.mean([(result.score < result.breaks[1]) & (result.score > result.breaks[2]) for result in results]) > 0.97
    assert all(np.array_equal(result.is_hot, result.score >= result.breaks[0]) for result in results)
    assert all(np.array_equal(result.is_cold, result.score < result.breaks[3]) for result in results)


def test_pooling_preserves_totals_meets_the_minimum_size_and_ignores_row_order():
    points = simulate_points(np.random.default_rng(3))
    groups = points.pool(5)
    reversed_points = CaseControlPoints(points.x[::-1], points.y[::-1], points.cases[::-1], points.controls[::-1])
    assert (groups.cases.sum(), groups.controls.sum()) == (points.cases.sum(), points.controls.sum())
    assert 5 <= groups.totals.min() <= groups.totals.max() < 10
    assert np.array_equal(groups.cases, reversed_points.pool(5).cases)
    assert not np.isin(groups.x, points.x).any()


def test_pooling_does_not_merge_sites_of_the_minimum_size():
    areas = CaseControlPoints(np.arange(4.0), np.zeros(4), np.arange(4.0), np.array([5.0, 900, 20, 7]))
    assert sorted(areas.pool(5).x) == [0, 1, 2, 3]


def test_roc_area_is_the_fraction_of_concordant_pairs():
    assert compute_roc_area(np.array([1.0, 2, 2, 3]), np.array([False, True, False, True])) == 3.5 / 4


def test_hot_spot_is_retained_by_small_zones_and_lost_by_large_zones():
    points = simulate_points(np.random.default_rng(4), 4000, cluster_risk=0.8, radius=0.07)
    levels = [build_shifted_grids(points, size) for size in (0.001, 0.05, 0.5, 100)]
    result = assess_aggregation(points, levels, CELL_CENTRES, SETTINGS)
    roc_areas = [level.roc_areas.mean() for level in result.levels]
    assert min(roc_areas[:2]) > 0.98 > roc_areas[2] > roc_areas[3] == 0.5
    assert result.levels[0].zone_counts.max() <= 4000 / 10
    centre = np.hypot(CELL_CENTRES[0] - 0.3, CELL_CENTRES[1] - 0.7).argmin()
    assert [result.levels[index].hot_frequency[centre] for index in (0, 1, 3)] == [1, 1, 0]
    assert replace(result, levels=result.levels[:2]).robustness_codes[centre] == 4
    assert replace(result, levels=result.levels[1::2]).robustness_codes[centre] == 3
    assert replace(result, levels=result.levels[3:]).robustness_codes[centre] == 2
