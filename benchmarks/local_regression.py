"""Measures how often geographically weighted regression flags an area, on simulated maps with a known association."""

from pathlib import Path

import numpy as np
from measurement import print_header, print_row
from scipy.spatial import Delaunay
from synthetic import sample_smooth_field

from diseasemap.core.geometry.coordinates import Coordinates
from diseasemap.core.neighbours.graph import Graph
from diseasemap.core.regression.spatial.gwr import fit_gwr
from diseasemap.core.regression.spatial.gwr_significance import compute_gwr_significance
from diseasemap.core.regression.spatial.regression_data import build_regression_data
from diseasemap.core.stats.inference import SIGNIFICANCE_LEVEL

AREA_COUNT = 200
# The errors, the slope of the first covariate in the eastern half, and whether most areas are in three cities.
SCENARIOS = (
    ("independent", 0, False),
    ("range 0.05", 0, False),
    ("range 0.15", 0, False),
    ("range 0.3", 0, False),
    ("range 0.15 + independent", 0, False),
    ("autoregressive", 0, True),
    ("independent", 1.5, False),
    ("range 0.15 + independent", 1.5, False),
)


def simulate_field(kind: str, points: np.ndarray, graph: Graph, rng: np.random.Generator) -> np.ndarray:
    """Variance about 1. A range is a fraction of the map's width."""
    if " + " in kind:
        return sum(simulate_field(part, points, graph, rng) for part in kind.split(" + ")) / np.sqrt(2)
    if kind.startswith("range"):
        return sample_smooth_field(points, float(kind.split()[1]), rng)
    noise = rng.normal(size=len(points))
    if kind == "independent":
        return noise
    return np.linalg.solve(np.eye(len(points)) - 0.9 * graph.standardise_rows().weights.toarray(), noise) / 2


def measure_error_rates(map_count: int, rng: np.random.Generator, output_directory: Path) -> None:
    """Each map has two covariates. The bandwidth is selected on each map."""
    print_header("Errors", "Slope in the east", "Covariates", "Marked: first", "second", "Varies: first", "second")
    for error_kind, slope, has_cities in SCENARIOS:
        points = rng.random((AREA_COUNT, 2))
        if has_cities:
            points[:135] = np.repeat(rng.uniform(0.2, 0.8, (3, 2)), 45, axis=0) + rng.normal(0, 0.04, (135, 2))
        triangles, coordinates = Delaunay(points).simplices, Coordinates(points)
        graph = Graph.from_links(AREA_COUNT, triangles.ravel(), np.roll(triangles, 1, 1).ravel()).symmetrise()
        for covariate_kind in ("independent", "range 0.15"):
            p_values = []
            for _ in range(map_count):
                first, second = (simulate_field(covariate_kind, points, graph, rng) for _ in range(2))
                outcome = slope * first * (points[:, 0] > 0.5) + simulate_field(error_kind, points, graph, rng)
                data = build_regression_data(outcome, {"first": first, "second": second}, graph)
                result = compute_gwr_significance(data, coordinates, fit_gwr(data, coordinates), 199, rng)
                p_values.append([*result.p_values[:, 1:].min(axis=0), *result.variation_p_values[1:]])
            print_row(
                error_kind,
                slope,
                covariate_kind,
                *(np.array(p_values) <= SIGNIFICANCE_LEVEL).mean(axis=0).round(2).tolist(),
            )
