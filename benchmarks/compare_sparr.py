"""Times kernel relative risk against sparr, on 512 by 512 cells. Its contours are asymptotic, not simulated."""

from pathlib import Path

import numpy as np
import pandas as pd
from compare_qgis import run_algorithm
from measurement import (
    measure_cpu_seconds,
    measure_peer_seconds,
    print_comparison,
    print_header,
    print_row,
    read_memory_mb,
)
from osgeo import gdal

from diseasemap.core.geometry.lattice import Lattice
from diseasemap.core.surfaces.case_control_points import CaseControlPoints
from diseasemap.core.surfaces.kernel_risk import KernelRiskResult, estimate_kernel_risk
from diseasemap.core.surfaces.kernel_significance import compute_kernel_significance

SIDE, CELLS_PER_SIDE, BANDWIDTH = 51_200, 512, 2500


def run_benchmark(point_count: int, rng: np.random.Generator, directory: Path) -> None:
    clustered = rng.uniform(0.2, 0.8, (8, 2))[rng.integers(8, size=point_count)] + rng.normal(0, 0.04, (point_count, 2))
    x, y = SIDE * np.where(rng.random((point_count, 1)) < 0.6, clustered % 1, rng.random((point_count, 2))).T
    cases = (rng.random(point_count) < 0.1 + 0.2 * x / SIDE).astype(float)
    pd.DataFrame({"x": x, "y": y, "cases": cases}).to_csv(directory / "points.csv", index=False)
    lattice = Lattice(0, SIDE, SIDE / CELLS_PER_SIDE, CELLS_PER_SIDE, CELLS_PER_SIDE)

    def estimate_surface(adaptive: bool = False) -> tuple[CaseControlPoints, KernelRiskResult]:
        case_control = CaseControlPoints.from_rows(x, y, cases, 1 - cases, is_population=False)
        is_inside = np.ones(lattice.shape, bool)
        return case_control, estimate_kernel_risk(
            case_control, lattice, is_inside, bandwidth=BANDWIDTH, adaptive=adaptive
        )

    peer_times = measure_peer_seconds("Rscript", "peers_sparr.R", directory)
    print_header(f"Kernel risk, {point_count:,} points", "Seconds", "sparr", "Times faster")
    for title, peer, function in (
        ("Fixed bandwidth", "fixed", estimate_surface),
        ("With contours", "contours", lambda: compute_kernel_significance(*estimate_surface(), 999, rng)),
    ):
        print_comparison(title, measure_cpu_seconds(function), peer_times.get(peer))
    print_row("Adaptive bandwidth", measure_cpu_seconds(lambda: estimate_surface(adaptive=True)), "", "")
    _time_tool(directory)


def _time_tool(directory: Path) -> None:
    options = ["X_POSSIBLE_NAMES=x", "Y_POSSIBLE_NAMES=y", "AUTODETECT_TYPE=YES"]
    table = gdal.OpenEx(str(directory / "points.csv"), gdal.OF_VECTOR, open_options=options)
    gdal.VectorTranslate(str(directory / "points.gpkg"), table, dstSRS="EPSG:27700", reproject=False)
    files = {"INPUT": "points.gpkg", "OUTPUT": "risk.tif", "CONTOURS": "contours.gpkg"}
    # The tool adds a margin of 5% on each side.
    settings = {name: str(directory / file) for name, file in files.items()} | {
        "CELL_SIZE": 1.1 * SIDE / CELLS_PER_SIDE
    }
    seconds = measure_cpu_seconds(
        lambda: run_algorithm("diseasemap:kernelrisk", {**settings, "SMOOTHING": 1}), repeat_count=1
    )
    print_row(f"The tool, adaptive, file to file (peak {read_memory_mb('VmHWM'):.0f} MB)", seconds, "", "")
