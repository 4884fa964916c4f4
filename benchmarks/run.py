"""Time the plugin against comparable programs (peers) on new synthetic maps, as Markdown tables. Linux only.

Usage: python3 scripts/dev.py run python benchmarks/run.py [PART ...]

PEER_PYTHON names a Python that has pygeoda, esda, PyMC and nutpie, and SATSCAN the batch program of SaTScan.
A peer that is absent is skipped.
"""

import argparse
import os
import tempfile
from pathlib import Path

from checkout import register_package

PARTS = (
    "core",
    "neighbours",
    "spatialreg",
    "gwr",
    "scans",
    "bayes",
    "surfaces",
    "alerts",
    "kernel",
    "tools",
    "every",
    "csv",
    "points",
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=PARTS, help=f"any of {', '.join(PARTS)} (default: all)")
    parts = parser.parse_args().parts
    # Idle BLAS threads spin, and would be counted as work. This must be set before numpy loads.
    os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"
    register_package()
    import all_tools
    import compare_geoda
    import compare_nutpie
    import compare_qgis
    import compare_r
    import compare_satscan
    import compare_sparr
    import compare_spatialreg
    import count_cases
    import local_regression
    import long_table
    import model_surfaces
    import numpy as np

    runs = {
        "core": (compare_r.run_benchmark, (3000, 85_000)),
        "neighbours": (compare_geoda.run_benchmark, (3000, 85_000)),
        "spatialreg": (compare_spatialreg.run_benchmark, (3000, 85_000)),
        "gwr": (local_regression.measure_error_rates, (60,)),
        "scans": (compare_satscan.run_benchmark, (300, 3000, 10_000)),
        "bayes": (compare_nutpie.run_benchmark, (3000, 85_000)),
        "surfaces": (model_surfaces.time_surfaces, (100_000,)),
        "alerts": (model_surfaces.measure_alert_rates, (50,)),
        "kernel": (compare_sparr.run_benchmark, (1000, 100_000)),
        "tools": (compare_qgis.run_benchmark, (3000, 85_000)),
        "every": (all_tools.run_benchmark, (3000,)),
        "points": (count_cases.run_benchmark, (1_000_000,)),
        "csv": (long_table.run_benchmark, (3000, 85_000)),
    }
    for benchmark, sizes in (runs[part] for part in parts):
        for size in sizes:
            with tempfile.TemporaryDirectory() as directory:
                benchmark(size, np.random.default_rng(), Path(directory))


if __name__ == "__main__":
    main()
