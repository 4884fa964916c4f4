"""Times the six core tools, file to file, against QGIS's field calculator on the same layer."""

import multiprocessing
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from measurement import measure_cpu_seconds, print_header, print_row, read_memory_mb
from synthetic import write_map

from checkout import start_qgis

# Each tool, and the tool whose output it reads.
TOOL_SOURCES = (
    ("expectedcounts", "areas"),
    ("smr", "expectedcounts"),
    ("overdispersion", "expectedcounts"),
    ("globaleb", "expectedcounts"),
    ("exceedance", "globaleb"),
    ("dissolvesignificant", "exceedance"),
)
CALCULATOR_PARAMETERS = {"FIELD_NAME": "ratio", "FORMULA": "cases / population"}


def run_algorithm(algorithm: str, parameters: dict[str, Any]) -> None:
    start_qgis()
    import processing

    processing.run(algorithm, parameters)


def build_file_parameters(directory: Path, source: str, output: str) -> dict[str, str]:
    return {"INPUT": str(directory / f"{source}.gpkg"), "OUTPUT": str(directory / f"{output}.gpkg")}


def run_benchmark(area_count: int, rng: np.random.Generator, directory: Path) -> None:
    write_map(directory / "areas.gpkg", area_count, rng)
    print_header(f"Tool, {area_count:,} areas", "Seconds", "Calculator", "Ratio")
    for tool, source in TOOL_SOURCES:
        seconds = measure_cpu_seconds(
            partial(run_algorithm, f"diseasemap:{tool}", build_file_parameters(directory, source, tool)), repeat_count=2
        )
        calculation = {**build_file_parameters(directory, source, "calculated"), **CALCULATOR_PARAMETERS}
        peer_seconds = measure_cpu_seconds(
            partial(run_algorithm, "native:fieldcalculator", calculation), repeat_count=2
        )
        print_row(tool, seconds, peer_seconds, seconds / peer_seconds)


def measure_extra_memory(algorithm: str, parameters: dict[str, Any]) -> float:
    start_qgis()
    idle_mb = read_memory_mb("VmRSS")
    run_algorithm(algorithm, parameters)
    return read_memory_mb("VmHWM") - idle_mb


def measure_memory_in_subprocess(algorithm: str, parameters: dict[str, Any]) -> float:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(measure_extra_memory, (algorithm, parameters))
