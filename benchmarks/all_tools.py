"""Times every tool through the toolbox, a model and qgis_process, at a base size and at 10 times that size."""

import multiprocessing
import os
import shutil
import signal
import subprocess
import time
import traceback
from pathlib import Path
from typing import Any

import numpy as np
from compare_qgis import run_algorithm
from measurement import measure_command_seconds, print_header, print_row, read_memory_mb
from synthetic import write_map, write_points, write_strata

from checkout import ROOT, register_package, start_qgis
from plugin_zip import build_zip

_SEGMENTS_PER_EDGE = 15
_SAMPLING_INTERVAL = 0.005


def build_tool_parameters(directory: Path) -> dict[str, dict[str, Any]]:
    """Each tool follows the tools whose outputs it reads. Scans have a maximum radius of 10 km."""
    areas, points, counts, risk = (
        str(directory / f"{name}.gpkg") for name in ("areas", "points", "expectedcounts", "bym")
    )
    report, case_control = {"REPORT": str(directory / "report.html")}, {"INPUT": points, "CASES": "infected"}
    in_areas = {"INPUT": points, "AREAS": areas, "AREAS_POPULATION": "population"}
    return {
        "importcounts": {"CASES_FILE": str(directory / "strata.csv")},
        "countcases": in_areas,
        "expectedcounts": {"INPUT": areas},
        "directrates": {"INPUT": str(directory / "importcounts.gpkg"), "AREAS": areas},
        **{tool: {"INPUT": counts} for tool in ("mergeareas", "smr", "overdispersion", "globaleb", "localeb", "bym")},
        "exceedance": {"INPUT": risk, "THRESHOLD": 1.5},
        **{tool: {"INPUT": counts} for tool in ("showneighbours", "hotspots", "besagnewell")},
        **{tool: {"INPUT": counts, **report} for tool in ("moran", "clustertests")},
        "scan": {"INPUT": counts, "MAX_RADIUS": 10_000},
        "spacetimescan": {**in_areas, "MAX_RADIUS": 10_000, "ANALYSIS": 1, "UNIT": 2, "MAX_PERIODS": 4},
        "casecontroltests": case_control,
        "spacetimetests": {"INPUT": points},
        "countregression": {"INPUT": counts, "COVARIATES": "exposure"},
        "spatialregression": {"INPUT": areas, "FIELD": "measure", "COVARIATES": "exposure"},
        **dict.fromkeys(("distancemap", "kernelrisk", "aggregationcheck"), case_control),
        **{tool: {"INPUT": points} for tool in ("prevalencesurface", "surveillance", "cohortrisk")},
        "intensitysurface": {"INPUT": points, "AREAS": areas},
        **{tool: {"INPUT": risk} for tool in ("dissolvesignificant", "protectcounts", "applystyle")},
        "report": {"INPUT": risk, **report},
        "makemap": {"INPUT": areas, **report},
        "loadsample": {},
    }


def add_output_parameter(tool: str, parameters: dict[str, Any], directory: Path) -> dict[str, Any]:
    output = start_qgis().processingRegistry().algorithmById(f"diseasemap:{tool}").parameterDefinition("OUTPUT")
    return parameters | ({"OUTPUT": str(directory / f"{tool}.{output.defaultFileExtension()}")} if output else {})


def time_toolbox_run(tool: str, parameters: dict[str, Any]) -> tuple[float, float, float]:
    """Return total seconds, seconds in `core` and peak MB. Call it in a new process, so that imports are timed."""
    from qgis.core import QgsProcessingException

    start_qgis()
    idle_mb, core_seconds = read_memory_mb("VmRSS"), 0.0
    start = sample_time = time.process_time()

    def sample_stack(signal_number: int, frame: Any) -> None:
        nonlocal core_seconds, sample_time
        files = (caller.f_code.co_filename for caller, _ in traceback.walk_stack(frame))
        innermost = next((name for name in files if name.startswith(str(ROOT))), "")
        previous_time, sample_time = sample_time, time.process_time()
        if innermost.startswith(str(ROOT / "core")):
            core_seconds += sample_time - previous_time

    signal.signal(signal.SIGALRM, sample_stack)
    signal.setitimer(signal.ITIMER_REAL, _SAMPLING_INTERVAL, _SAMPLING_INTERVAL)
    try:
        run_algorithm(f"diseasemap:{tool}", parameters)
    except QgsProcessingException as error:
        print(f"{tool}: {error}")
        return np.nan, np.nan, np.nan
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    return time.process_time() - start, core_seconds, read_memory_mb("VmHWM") - idle_mb


def time_model_run(tool: str, parameters: dict[str, Any]) -> float:
    from qgis.core import QgsProcessingModelAlgorithm, QgsProcessingModelChildAlgorithm
    from qgis.core import QgsProcessingModelChildParameterSource as Source

    model, step = QgsProcessingModelAlgorithm(), QgsProcessingModelChildAlgorithm(f"diseasemap:{tool}")
    for name, value in parameters.items():
        step.addParameterSources(name, [Source.fromStaticValue(value)])
    model.addChildAlgorithm(step)
    start = time.process_time()
    run_algorithm(model, {})
    return time.process_time() - start


def time_qgis_process_run(tool: str, parameters: dict[str, Any]) -> float:
    return measure_command_seconds(
        ["qgis_process", "run", f"diseasemap:{tool}", "--", *(f"{name}={value}" for name, value in parameters.items())]
    )


def install_for_qgis_process(directory: Path) -> None:
    os.environ["QGIS_CUSTOM_CONFIG_PATH"] = str(directory / "settings")
    shutil.unpack_archive(build_zip(directory), directory / "settings" / "profiles" / "default" / "python" / "plugins")
    subprocess.run(["qgis_process", "plugins", "enable", "diseasemap"], check=False, capture_output=True)


def run_benchmark(base_size: int, rng: np.random.Generator, directory: Path) -> None:
    start_qgis()
    install_for_qgis_process(directory)
    directories = {size: directory / str(size) for size in (base_size, 10 * base_size)}
    for size, size_directory in directories.items():
        size_directory.mkdir()
        write_map(size_directory / "areas.gpkg", size, rng, _SEGMENTS_PER_EDGE)
        write_points(size_directory / "points.gpkg", size, rng)
        write_strata(size_directory / "strata.csv", size, rng)
    print_header(
        "Tool",
        f"Toolbox, {base_size:,}",
        "Model",
        "qgis_process",
        f"Toolbox, {10 * base_size:,}",
        "Of it, core",
        "MB",
        "Growth",
    )
    for tool in build_tool_parameters(directory):
        small, large = (
            add_output_parameter(tool, build_tool_parameters(size_directory)[tool], size_directory)
            for size_directory in directories.values()
        )
        with multiprocessing.get_context("spawn").Pool(1, register_package, maxtasksperchild=1) as pool:
            small_seconds, _, _ = pool.apply(time_toolbox_run, (tool, small))
            seconds, core_seconds, memory_mb = pool.apply(time_toolbox_run, (tool, large))
        small_times = small_seconds, time_model_run(tool, small), time_qgis_process_run(tool, small)
        print_row(tool, *small_times, seconds, core_seconds, memory_mb, seconds / small_seconds)
