"""Times the scans against SaTScan and rflexscan: 999 replicates, one thread, no early stopping."""

import os
import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
from measurement import (
    measure_command_seconds,
    measure_cpu_seconds,
    measure_peer_seconds,
    print_comparison,
    print_header,
    read_memory_mb,
)

from diseasemap.core.geometry.coordinates import Coordinates
from diseasemap.core.neighbours.proximity import build_knn_graph
from diseasemap.core.scan.scans import FlexibleSettings, ScanResult, ScanSettings, run_space_time_scan, run_spatial_scan


def time_satscan(
    directory: Path, result: ScanResult, period_count: int, sections: Mapping[str, Mapping[str, Any]]
) -> float | None:
    """Return SaTScan's CPU seconds, after checking that its most likely cluster has the same LLR."""
    if "SATSCAN" not in os.environ:
        return None
    files = {
        "CaseFile": "cases",
        "PopulationFile": "population",
        "CoordinatesFile": "coordinates",
        "CoordinatesType": 0,
    }
    times = (
        {"PrecisionCaseTimes": 4, "StartDate": 1, "EndDate": period_count}
        if period_count > 1
        else {"PrecisionCaseTimes": 0}
    )
    settings = {
        "Input": files | times,
        "Output": {"ResultsFile": "result.txt"},
        "Inference": {"PValueReportType": 1},
        "Run Options": {"NumberParallelProcesses": 1, "ExecutionType": 1},
        "System": {"Version": "10.3.2"},
        **sections,
    }
    lines = (
        f"[{name}]\n" + "".join(f"{key}={value}\n" for key, value in values.items())
        for name, values in settings.items()
    )
    (directory / "run.prm").write_text("".join(lines))
    seconds = measure_command_seconds([os.environ["SATSCAN"], "run.prm"], directory)
    llr_match = re.search(r"(?:likelihood ratio|Test statistic)\.+: (\S+)", (directory / "result.txt").read_text())
    np.testing.assert_allclose(result.clusters[0].llr, float(llr_match[1]), atol=1e-5)
    return seconds


def generate_inputs(
    area_count: int, period_count: int, case_count: int, rng: np.random.Generator, directory: Path
) -> tuple[Any, ...]:
    """Return cases by period and area, population and coordinates. The last 3 periods have a small cluster."""
    coordinates = Coordinates((1000 * np.sqrt(area_count) * rng.random((area_count, 2))).round())
    population = np.ceil(5000 * rng.lognormal(-0.32, 0.8, area_count))
    risk = np.ones((period_count, area_count))
    risk[-3:, coordinates.compute_distances(0, np.arange(area_count)) < 2500] = 3
    cases = rng.poisson(case_count * risk * population / population.sum() / period_count).astype(float)
    period, area = np.nonzero(cases)
    np.savetxt(
        directory / "cases", np.column_stack([area, cases[period, area], period + 1])[:, : 2 + (period_count > 1)], "%d"
    )
    np.savetxt(
        directory / "population", np.column_stack([np.arange(area_count), np.ones(area_count), population]), "%d"
    )
    np.savetxt(directory / "coordinates", np.column_stack([np.arange(area_count), coordinates.points]), "%d")
    return cases, population, coordinates


def run_benchmark(area_count: int, rng: np.random.Generator, directory: Path) -> None:
    def time_scan(title: str, function: Any, period_count: int, sections: Mapping[str, Mapping[str, Any]]) -> None:
        results = []
        seconds = measure_cpu_seconds(lambda: results.append(function()), repeat_count=1)
        print_comparison(title, seconds, time_satscan(directory, results[0], period_count, sections))

    print_header(f"Scan, {area_count:,} areas", "Seconds", "Peer", "Times faster")
    with mock.patch("os.cpu_count", return_value=1):
        cases, population, coordinates = generate_inputs(area_count, 1, 10 * area_count, rng, directory)
        for percent in (50, 10) if area_count <= 3000 else (10,):
            function = partial(
                run_spatial_scan, cases[0], population, coordinates, ScanSettings(max_fraction=percent / 100)
            )
            time_scan(
                f"Circular, {percent}%", function, 1, {"Spatial Window": {"MaxSpatialSizeInPopulationAtRisk": percent}}
            )
        time_settings = {"TimeAggregationUnits": 4, "TimeAggregationLength": 1}
        if area_count <= 300:
            _time_flexible_scans(cases[0], population, coordinates, directory)
            cases, population, coordinates = generate_inputs(area_count, 24, 50 * area_count, rng, directory)
            function = partial(
                run_space_time_scan, cases, np.tile(population, (24, 1)), coordinates, ScanSettings(), max_duration=12
            )
            time_scan(
                "Retrospective Poisson, 24 periods", function, 24, {"Analysis": {"AnalysisType": 3, **time_settings}}
            )
        elif area_count <= 3000:
            cases, population, coordinates = generate_inputs(area_count, 90, 10 * area_count, rng, directory)
            function = partial(
                run_space_time_scan,
                cases,
                None,
                coordinates,
                ScanSettings(max_radius=5000),
                max_duration=14,
                prospective=True,
            )
            sections = {
                "Analysis": {"AnalysisType": 4, "ModelType": 2, **time_settings},
                "Spatial Window": {"UseDistanceFromCenterOption": "y", "MaxSpatialSizeInDistanceFromCenter": 5000},
                "Temporal Window": {"MaxTemporalSizeInterpretation": 1, "MaxTemporalSize": 14},
            }
            time_scan("Prospective permutation, 14 of 90 days", function, 90, sections)
    print(f"\nPeak memory so far: {read_memory_mb('VmHWM'):.0f} MB")


def _time_flexible_scans(cases: np.ndarray, population: np.ndarray, coordinates: Coordinates, directory: Path) -> None:
    graph, (x, y) = build_knn_graph(coordinates, 5).symmetrise(), coordinates.points.T
    expected = population * cases.sum() / population.sum()
    pd.DataFrame({"x": x, "y": y, "O": cases, "E": expected}).to_csv(directory / "areas.csv", index=False)
    pd.DataFrame(np.column_stack(graph.links) + 1, columns=["first", "second"]).to_csv(
        directory / "links.csv", index=False
    )
    peer_times = measure_peer_seconds("Rscript", "peers_flexscan.R", directory)
    for kind, restriction in (("original", None), ("restricted", 0.2)):
        function = partial(
            run_spatial_scan,
            cases,
            population,
            coordinates,
            ScanSettings(),
            flexible=FlexibleSettings(graph, 15, restriction),
        )
        print_comparison(
            f"Flexible, {kind}, K = 15", measure_cpu_seconds(function, repeat_count=1), peer_times.get(kind)
        )
