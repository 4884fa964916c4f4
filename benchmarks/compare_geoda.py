"""Times neighbours and autocorrelation against GeoDa, PySAL and spdep, and merging against QGIS's Dissolve."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
from compare_qgis import build_file_parameters, run_algorithm
from measurement import measure_cpu_seconds, measure_peer_seconds, print_comparison, print_header
from osgeo import gdal, ogr
from synthetic import RATE, write_map

from diseasemap.core.clusters.local_autocorrelation import compute_local_autocorrelation
from diseasemap.core.clusters.moran import run_moran_test
from diseasemap.core.clusters.variable import standardise_values
from diseasemap.core.geometry.wkb import read_rings
from diseasemap.core.neighbours.contiguity import build_contiguity_graph
from diseasemap.core.neighbours.gal import format_gal
from diseasemap.core.smoothing.local_eb import fit_local_eb


def run_benchmark(area_count: int, rng: np.random.Generator, directory: Path) -> None:
    write_map(directory / "areas.gpkg", area_count, rng)
    gdal.VectorTranslate(str(directory / "areas.shp"), str(directory / "areas.gpkg"))
    with ogr.Open(str(directory / "areas.gpkg")) as file:
        rows = [
            (feature["cases"], RATE * feature["population"], bytes(feature.geometry().ExportToWkb(ogr.wkbNDR)))
            for feature in file.GetLayer()
        ]
    observed, expected = np.array([row[:2] for row in rows]).T
    rings = read_rings(row[2] for row in rows)
    graph = build_contiguity_graph(rings, area_count)
    pd.DataFrame({"O": observed, "E": expected}).to_csv(directory / "areas.csv", index=False)
    (directory / "areas.gal").write_text(format_gal(graph, "", "", [str(row + 1) for row in range(area_count)]))

    peer_times = measure_peer_seconds(os.environ.get("PEER_PYTHON", "python3"), "peers_geoda.py", directory)
    peer_times |= measure_peer_seconds("Rscript", "peers_spdep.R", directory)
    print_header(f"Neighbours, {area_count:,} areas", "Seconds", "Peer", "Times faster")
    for title, peer, function in (
        ("Queen contiguity (pygeoda)", "queen", lambda: build_contiguity_graph(rings, area_count)),
        ("Local EB (spdep)", "localeb", lambda: fit_local_eb(observed, expected, graph)),
        ("Moran's I (esda)", "moran", lambda: run_moran_test(standardise_values(observed / expected, graph), 999, 1)),
        (
            "LISA and Gi* (pygeoda)",
            "lisa",
            lambda: compute_local_autocorrelation(standardise_values(observed / expected, graph), 999, 1),
        ),
    ):
        print_comparison(title, measure_cpu_seconds(function), peer_times.get(peer))
    print_comparison("Merge Small Areas (QGIS's Dissolve)", *_time_merge_and_dissolve(directory))


def _time_merge_and_dissolve(directory: Path) -> tuple[float, float]:
    run_algorithm("diseasemap:expectedcounts", build_file_parameters(directory, "areas", "counts"))
    merge = {**build_file_parameters(directory, "counts", "merged"), "LOOKUP": str(directory / "lookup.gpkg")}
    seconds = measure_cpu_seconds(lambda: run_algorithm("diseasemap:mergeareas", merge), repeat_count=1)
    join = {"INPUT_2": merge["LOOKUP"], "FIELD": "code", "FIELD_2": "code", "FIELDS_TO_COPY": ["merged_id"]}
    run_algorithm("native:joinattributestable", {**build_file_parameters(directory, "counts", "grouped"), **join})
    dissolve = {**build_file_parameters(directory, "grouped", "dissolved"), "FIELD": ["merged_id"]}
    return seconds, measure_cpu_seconds(lambda: run_algorithm("native:dissolve", dissolve), repeat_count=1)
