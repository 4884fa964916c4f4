"""Times GeoDa and PySAL on the map in a directory, with one thread each. A missing package is skipped."""

import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from measurement import measure_cpu_seconds

directory = Path(sys.argv[1])
observed, expected = np.loadtxt(directory / "areas.csv", delimiter=",", skiprows=1).T
ratios = observed / expected

if find_spec("pygeoda"):
    import pygeoda

    shapes = pygeoda.open(str(directory / "areas.shp"))
    print("time queen", measure_cpu_seconds(lambda: pygeoda.queen_weights(shapes)))
    queen, values = pygeoda.queen_weights(shapes), ratios.tolist()
    options = {"permutations": 999, "permutation_method": "lookup-table", "cpu_threads": 1}
    print("time lisa", measure_cpu_seconds(lambda: pygeoda.local_moran(queen, values, **options)))

if find_spec("esda"):
    import esda
    import libpysal

    weights = libpysal.io.open(str(directory / "areas.gal")).read()
    print("time moran", measure_cpu_seconds(lambda: esda.Moran(ratios, weights, permutations=999), repeat_count=2))
