"""Kernel relative risk against brute force and simulated risks, and its protection of addresses."""

import numpy as np
import pytest
from scipy import ndimage

from diseasemap.core.geometry.lattice import Lattice
from diseasemap.core.messages import DataError
from diseasemap.core.surfaces.case_control_points import CaseControlPoints
from diseasemap.core.surfaces.kernel_risk import estimate_kernel_risk
from diseasemap.core.surfaces.kernel_significance import compute_kernel_significance


def build_square_region(side_count):
    return Lattice(0, 1000, 1000 / side_count, side_count, side_count), np.ones((side_count, side_count), bool)


def build_individuals(x, y, is_case):
    return CaseControlPoints.from_rows(x, y, is_case.astype(float), 1.0 - is_case, is_population=False)


def sample_locations(rng, count):
    """60% are concentrated around (300, 300), and the rest are uniform."""
    return np.where(rng.random(count) < 0.6, rng.normal(300, 70, (2, count)) % 1000, rng.uniform(0, 1000, (2, count)))


def test_risk_equals_the_ratio_of_edge_corrected_densities_by_brute_force():
    rng, (lattice, inside) = np.random.default_rng(1), build_square_region(30)
    x, y = lattice.centres
    inside = (x + y < 1500).reshape(inside.shape)
    cases, controls = (rng.poisson(mean) * inside.ravel() * 1.0 for mean in (1 + x / 200, 30 + 0 * x))
    weights = np.exp(-((x[:, None] - x) ** 2 + (y[:, None] - y) ** 2) / (2 * 120**2))[inside.ravel()]
    case_density, control_density = (weights @ counts / (weights @ inside.ravel()) for counts in (cases, controls))
    expected = case_density / case_density.sum() / (control_density / control_density.sum())
    points = CaseControlPoints.from_rows(x, y, cases, controls, is_population=False)
    surface = estimate_kernel_risk(points, lattice, inside, bandwidth=120)
    np.testing.assert_allclose(surface.risk[inside], expected, rtol=1e-5)


@pytest.mark.parametrize("adaptive", [False, True])
@pytest.mark.parametrize("bandwidth", [0, 1, 1e7])
def test_constant_risk_is_1_up_to_the_edges(adaptive, bandwidth):
    x, y = sample_locations(np.random.default_rng(2), 300)
    population = np.linspace(100, 900, 300)
    points = CaseControlPoints.from_rows(x, y, population / 50, population, is_population=True)
    surface = estimate_kernel_risk(points, *build_square_region(64), bandwidth=bandwidth, adaptive=adaptive)
    np.testing.assert_allclose(surface.risk[surface.is_shown], 1, rtol=1e-4)


def test_duplicate_locations_do_not_reduce_the_bandwidth():
    rng = np.random.default_rng(3)
    x, y, is_case = *sample_locations(rng, 500), rng.random(500) < 0.2
    rows = np.concatenate([np.arange(500), np.arange(500), np.zeros(2000, int)])
    duplicated = build_individuals(x[rows], y[rows], is_case[rows])
    assert duplicated.default_bandwidth == build_individuals(x, y, is_case).default_bandwidth


def test_individuals_merged_by_site_are_not_grouped_counts():
    x = np.repeat(np.arange(100.0), 3)
    merged = build_individuals(x, x, x < 50)
    assert not merged.is_grouped
    assert CaseControlPoints(merged.x, merged.y, merged.cases, merged.controls).is_grouped


def test_adaptive_smoothing_detects_a_small_cluster_in_a_dense_population():
    rng, (lattice, inside) = np.random.default_rng(4), build_square_region(100)
    x, y = sample_locations(rng, 8000)
    points = build_individuals(x, y, rng.random(8000) < np.where(np.hypot(x - 300, y - 300) < 40, 0.3, 0.1))
    fixed, adaptive = (estimate_kernel_risk(points, lattice, inside, adaptive=value) for value in (False, True))
    assert adaptive.risk[70, 30] > 1.2 * fixed.risk[70, 30]
    patch = compute_kernel_significance(points, adaptive, 99, rng).find_patches(0.05)[0]
    assert patch.is_high
    assert patch.cells[70, 30]
    assert patch.cells.mean() < 0.05


@pytest.mark.parametrize(("adaptive", "bandwidth"), [(False, 0), (True, 0), (False, 30)])
@pytest.mark.slow
def test_constant_risk_is_rejected_at_the_nominal_rate(adaptive, bandwidth):
    rng, rejection_count = np.random.default_rng(5), 0
    for _ in range(200):
        points = build_individuals(*sample_locations(rng, 600), rng.random(600) < 0.2)
        surface = estimate_kernel_risk(points, *build_square_region(32), bandwidth=bandwidth, adaptive=adaptive)
        rejection_count += bool(compute_kernel_significance(points, surface, 19, rng).find_patches(0.05))
    assert 1 <= rejection_count <= 18


@pytest.mark.parametrize("adaptive", [False, True])
@pytest.mark.parametrize("bandwidth", [0, 0.01, 15, 40])
@pytest.mark.parametrize("household_size", [1, 6])
@pytest.mark.parametrize("is_case", [True, False])
def test_one_household_causes_no_local_extremum_contour_or_hole(adaptive, bandwidth, household_size, is_case):
    rng, region = np.random.default_rng(6), build_square_region(100)
    x, y = rng.uniform(0, 1000, (2, 4000))
    has_same_status = np.append((x < 400) & (rng.random(4000) < 0.5), [True] * household_size)
    x, y = np.append(x, [755] * household_size), np.append(y, [495] * household_size)
    points = build_individuals(x, y, has_same_status == is_case)
    surface = estimate_kernel_risk(points, *region, bandwidth=bandwidth, adaptive=adaptive)
    risk = surface.risk if is_case else 1 / surface.risk
    window = np.s_[42:59, 67:84]
    assert not (risk == ndimage.maximum_filter(risk, 3))[window].any()
    patches = compute_kernel_significance(points, surface, 19, rng).find_patches(0.05)
    assert not any(patch.cells[window].any() for patch in patches if patch.is_high == is_case)
    if household_size == 1:
        relabelled = build_individuals(points.x, points.y, np.where(points.x == 755, not is_case, points.cases > 0))
        relabelled_surface = estimate_kernel_risk(relabelled, *region, bandwidth=surface.bandwidth, adaptive=adaptive)
        results = (
            compute_kernel_significance(*arguments, 19, np.random.default_rng(0))
            for arguments in ((points, surface), (relabelled, relabelled_surface))
        )
        assert np.not_equal(*(result.p_values[window] <= 0.05 for result in results)).mean() < 0.1


@pytest.mark.parametrize("bandwidth", [0, 1, 300])
def test_isolated_household_is_masked(bandwidth):
    rng = np.random.default_rng(7)
    x, y = np.hstack([rng.uniform(0, 400, (2, 500)), np.full((2, 8), 850)])
    points = build_individuals(x, y, np.arange(508) % 4 == 0)
    surface = estimate_kernel_risk(points, *build_square_region(100), bandwidth=bandwidth)
    assert not surface.is_shown[:40, 60:].any()


def test_too_few_case_households_raise_an_error():
    x = np.repeat(np.arange(100.0), 3)
    with pytest.raises(DataError) as error:
        build_individuals(x, x, x < 9)
    assert error.value.message.values == {"min_count": 10, "case_count": 9, "control_count": 91}
