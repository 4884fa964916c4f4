"""Measures the level and power of the clustering tests on maps whose areas differ in risk.

python3 scripts/dev.py run python benchmarks/unequal_risks.py [NULL_MAP_COUNT [CLUSTERED_MAP_COUNT]]
"""

import sys
from dataclasses import dataclass

import numpy as np

from checkout import register_package

TEST_NAMES = ("Tango", "Stone", "Besag-Newell", "Turnbull", "Case-control", "Kernel", "Distance map")
_SIDE, _CLUSTER_CENTRE, _CLUSTER_RADIUS = 1000, 300, 170
_POPULATION_PER_CASE = 500


@dataclass(frozen=True)
class Scenario:
    mean_expected: float
    coefficient_of_variation: float
    cluster_risk: float = 1
    area_count: int = 100
    is_lognormal: bool = False


def sample_map(scenario: Scenario, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the points, observed counts and expected counts. The cluster covers 9% of the square."""
    size, variance = scenario.area_count, scenario.coefficient_of_variation**2
    points, expected = _SIDE * rng.random((size, 2)), scenario.mean_expected * rng.lognormal(-0.32, 0.8, size)
    risks = np.where(np.hypot(*(points - _CLUSTER_CENTRE).T) < _CLUSTER_RADIUS, scenario.cluster_risk, 1.0)
    if scenario.is_lognormal:
        risks *= rng.lognormal(0, np.sqrt(np.log1p(variance)), size)
    elif variance:
        risks *= rng.gamma(1 / variance, variance, size)
    return points, rng.poisson(expected * risks).astype(float), expected


def compute_final_p_values(
    points: np.ndarray,
    observed: np.ndarray,
    expected: np.ndarray,
    simulation_count: int,
    seed: int,
    *,
    overdispersion: bool,
) -> list[float]:
    """Return the final p-value for each of TEST_NAMES. Stone's source is the cluster's centre."""
    from diseasemap.core.clusters.case_control import run_case_control_tests
    from diseasemap.core.clusters.fixed_circles import build_besag_newell, build_turnbull, run_circle_tests
    from diseasemap.core.clusters.global_tests import run_global_tests
    from diseasemap.core.clusters.site_counts import aggregate_by_site
    from diseasemap.core.clusters.stone import run_stone_test
    from diseasemap.core.geometry.coordinates import Coordinates
    from diseasemap.core.geometry.lattice import Lattice
    from diseasemap.core.surfaces.case_control_points import CaseControlPoints
    from diseasemap.core.surfaces.distance_map import DistanceMapSettings, compute_distance_map
    from diseasemap.core.surfaces.kernel_risk import estimate_kernel_risk
    from diseasemap.core.surfaces.kernel_significance import compute_kernel_significance

    coordinates, rng, options = Coordinates(points), np.random.default_rng(seed), {"overdispersion": overdispersion}
    counts = aggregate_by_site(observed, expected, coordinates, **options)
    controls = np.ceil(_POPULATION_PER_CASE * expected) - observed
    case_control = CaseControlPoints.from_rows(*points.T, observed, controls, is_population=False, are_areas=True)
    lattice, is_inside = Lattice(0, _SIDE, _SIDE / 16, 16, 16), np.ones((16, 16), bool)
    surface = estimate_kernel_risk(case_control, lattice, is_inside, covered=is_inside)
    settings = DistanceMapSettings(circle_point_count=8, simulation_count=simulation_count, seed=seed, **options)
    circles = [
        run_circle_tests(counts, method(counts), simulation_count, seed)
        for method in (build_besag_newell, build_turnbull)
    ]
    return [
        run_global_tests(counts, simulation_count, seed).overdispersed.p_maximised,
        run_stone_test(counts, np.hypot(*(points - _CLUSTER_CENTRE).T), simulation_count, seed).p_overdispersed,
        *(result.p_overdispersed.min() for result in circles),
        run_case_control_tests(
            coordinates, observed, controls, simulation_count, rng, neighbour_count=5, **options
        ).overdispersed.overall,
        compute_kernel_significance(case_control, surface, simulation_count, rng, **options).p_value,
        compute_distance_map(CaseControlPoints(*points.T, observed, controls), lattice.centres, settings).p_high.min(),
    ]


def measure_rejection_rates(
    scenario: Scenario, map_count: int, simulation_count: int, *, overdispersion: bool
) -> np.ndarray:
    """Return the fraction of maps on which each of TEST_NAMES has p <= 0.05."""
    rng = np.random.default_rng(13)
    p_values = [
        compute_final_p_values(
            *sample_map(scenario, rng), simulation_count, 1000 + index, overdispersion=overdispersion
        )
        for index in range(map_count)
    ]
    return (np.array(p_values) <= 0.05).mean(axis=0)


def main(null_map_count: str = "200", clustered_map_count: str = "50") -> None:
    from measurement import print_header, print_row

    register_package()
    print_header("Mean expected", "CV of risk", "Cluster's risk", "Allowance", *TEST_NAMES)
    runs = [(Scenario(mean, cv), True) for mean in (3, 50) for cv in (0, 0.1, 0.25)] + [(Scenario(50, 0.25), False)]
    runs += [(Scenario(5, 0, 2), False), (Scenario(5, 0, 2), True), (Scenario(20, 0.25, 2), True)]
    for scenario, overdispersion in runs:
        map_count, simulation_count = (null_map_count, 39) if scenario.cluster_risk == 1 else (clustered_map_count, 199)
        rates = measure_rejection_rates(scenario, int(map_count), simulation_count, overdispersion=overdispersion)
        labels = scenario.mean_expected, scenario.coefficient_of_variation, scenario.cluster_risk
        print_row(*labels, "on" if overdispersion else "off", *(f"{rate:.0%}" for rate in rates))


if __name__ == "__main__":
    main(*sys.argv[1:])
