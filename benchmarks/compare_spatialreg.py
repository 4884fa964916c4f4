"""Times the lag model against spatialreg's. The plugin's time includes the impacts and their standard errors."""

from pathlib import Path

import numpy as np
import pandas as pd
from measurement import measure_cpu_seconds, measure_peer_seconds, print_comparison, print_header
from osgeo import ogr
from synthetic import write_map

from diseasemap.core.geometry.wkb import read_rings
from diseasemap.core.neighbours.contiguity import build_contiguity_graph
from diseasemap.core.neighbours.gal import format_gal
from diseasemap.core.regression.spatial.models import fit_lag_model
from diseasemap.core.regression.spatial.regression_data import build_regression_data


def run_benchmark(area_count: int, rng: np.random.Generator, directory: Path) -> None:
    write_map(directory / "areas.gpkg", area_count, rng)
    with ogr.Open(str(directory / "areas.gpkg")) as file:
        shapes = [bytes(feature.geometry().ExportToWkb(ogr.wkbNDR)) for feature in file.GetLayer()]
    graph = build_contiguity_graph(read_rings(shapes), area_count)
    a, b, noise = rng.normal(size=(3, area_count))
    y, weights = noise, graph.standardise_rows().weights
    for _ in range(40):
        y = 0.5 * (weights @ y) + 1 + a - 0.5 * b + noise
    pd.DataFrame({"y": y, "a": a, "b": b}).to_csv(directory / "areas.csv", index=False)
    (directory / "areas.gal").write_text(format_gal(graph, "", "", [str(row + 1) for row in range(area_count)]))

    peer_times = measure_peer_seconds("Rscript", "peers_spatialreg.R", directory)
    print_header(f"Regression, {area_count:,} areas", "Seconds", "Peer", "Times faster")
    print_comparison(
        "Lag model (spatialreg)",
        measure_cpu_seconds(lambda: fit_lag_model(build_regression_data(y, {"a": a, "b": b}, graph))),
        peer_times.get("lag"),
    )
