"""Times expected counts from a CSV file with 36 strata per area, against `read_csv` plus writing the result."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from compare_qgis import measure_memory_in_subprocess, run_algorithm
from measurement import measure_cpu_seconds, print_header, print_row
from synthetic import generate_counts


def run_benchmark(area_count: int, rng: np.random.Generator, directory: Path) -> None:
    cases, population = generate_counts(area_count, rng, stratum_count=36)
    ages = [*(f"{age}-{age + 4}" for age in range(0, 85, 5)), "85+"]
    keys = [[f"{37_000_000_000 + 7 * area}" for area in range(area_count)], ["Male", "Female"], ages]
    table = pd.MultiIndex.from_product(keys, names=["area", "sex", "age"]).to_frame(index=False)
    source, result, imported = (str(directory / name) for name in ("long.csv", "expected.gpkg", "imported.gpkg"))
    table.assign(cases=cases.ravel().astype(int), population=population.ravel().astype(int)).to_csv(source, index=False)

    print_header(
        f"CSV, {area_count:,} areas by 36 strata", "Seconds", "read_csv", "Writing", "Ratio", "Peak MB above idle QGIS"
    )
    read_seconds = measure_cpu_seconds(partial(pd.read_csv, source))
    for title, algorithm, parameters in (
        ("Expected Counts", "expectedcounts", {"INPUT": source, "OUTPUT": result}),
        ("Import Health Table", "importcounts", {"CASES_FILE": source, "OUTPUT": imported}),
        ("Expected Counts on the import", "expectedcounts", {"INPUT": imported, "OUTPUT": result}),
    ):
        run = (f"diseasemap:{algorithm}", parameters)
        seconds = measure_cpu_seconds(
            partial(run_algorithm, *run), repeat_count=1 if imported in parameters.values() else 3
        )
        copy = {"INPUT": parameters["OUTPUT"], "OUTPUT": str(directory / "copy.gpkg")}
        write_seconds = measure_cpu_seconds(partial(run_algorithm, "native:savefeatures", copy), repeat_count=1)
        print_row(
            title,
            seconds,
            read_seconds,
            write_seconds,
            seconds / (read_seconds + write_seconds),
            round(measure_memory_in_subprocess(*run)),
        )
