"""Times Count Cases in Areas, file to file, against QGIS's Count Points in Polygon on the same layers."""

import itertools
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from measurement import measure_cpu_seconds, print_header, print_row
from osgeo import gdal, ogr
from synthetic import write_map

from checkout import start_qgis

# Area count, maximum edge length in metres (0 leaves about 6 edges per area), and whether to stratify.
SCENARIOS = ((3000, 0, False), (85_000, 0, False), (3000, 4, False), (3000, 0, True))
AGE_BANDS = [*(f"{age}-{age + 4}" for age in range(0, 85, 5)), "85+"]


def run_without_geometry_check(algorithm: str, parameters: dict[str, Any]) -> None:
    import processing
    from qgis.core import Qgis, QgsProcessingContext

    # QGIS would otherwise spend time on checking the polygons, and stop at an invalid one.
    context = QgsProcessingContext()
    context.setInvalidGeometryCheck(Qgis.InvalidGeometryCheck.NoCheck)
    processing.run(algorithm, parameters, context=context)


def write_cases(path: Path, point_count: int, side: float, rng: np.random.Generator) -> None:
    """In random order, with a spatial index, which only QGIS's tool uses."""
    table = path.with_suffix(".csv")
    rows = zip(
        *(side * rng.random((2, point_count))).tolist(),
        rng.integers(0, 100, point_count),
        rng.choice(["M", "F"], point_count),
    )
    table.write_text("x,y,age,sex\n" + "".join(f"{x},{y},{age},{sex}\n" for x, y, age, sex in rows))
    options = ["X_POSSIBLE_NAMES=x", "Y_POSSIBLE_NAMES=y", "KEEP_GEOM_COLUMNS=NO"]
    table.with_suffix(".csvt").write_text("Real,Real,Integer,String")
    source = gdal.OpenEx(str(table), gdal.OF_VECTOR, open_options=options)
    gdal.VectorTranslate(str(path), source, dstSRS="EPSG:3857", reproject=False)


def densify_boundaries(path: Path, max_edge_length: float) -> None:
    """Add and displace vertices. The displacement depends only on position, so neighbours stay contiguous."""
    with ogr.Open(str(path), update=1) as file:
        layer = file.GetLayer()
        layer.StartTransaction()
        for feature in list(layer):
            shape = feature.GetGeometryRef()
            shape.Segmentize(max_edge_length)
            ring = np.array(shape.GetGeometryRef(0).GetPoints())
            ring += 10 * np.sin(ring[:, ::-1] / 12)
            outline = ",".join(f"{x} {y}" for x, y in ring.tolist())
            feature.SetGeometry(ogr.CreateGeometryFromWkt(f"POLYGON(({outline}))"))
            layer.SetFeature(feature)
        layer.CommitTransaction()


def write_population(path: Path, area_count: int) -> None:
    cells = itertools.product(range(area_count), ("Male", "Female"), AGE_BANDS)
    path.write_text("area,sex,age,population\n" + "".join(f"{area:07d},{sex},{age},500\n" for area, sex, age in cells))


def run_benchmark(point_count: int, rng: np.random.Generator, directory: Path) -> None:
    start_qgis()
    print_header(f"{point_count:,} points in", "Strata", "Seconds", "Count Points in Polygon", "Ratio")
    for index, (area_count, max_edge_length, has_strata) in enumerate(SCENARIOS):
        boundaries, cases = directory / f"boundaries{index}.gpkg", directory / f"cases{area_count}.gpkg"
        write_map(boundaries, area_count, rng)
        if max_edge_length:
            densify_boundaries(boundaries, max_edge_length)
        if not cases.exists():
            write_cases(cases, point_count, 1000 * np.sqrt(area_count), rng)
        output = {"OUTPUT": str(directory / "counted.gpkg")}
        parameters = {"INPUT": str(cases), "AREAS": str(boundaries), **output}
        if has_strata:
            write_population(directory / "population.csv", area_count)
            parameters["POPULATION_TABLE"] = str(directory / "population.csv")
        runs = (
            ("diseasemap:countcases", parameters),
            ("native:countpointsinpolygon", {"POINTS": str(cases), "POLYGONS": str(boundaries), **output}),
        )
        seconds, peer_seconds = (
            measure_cpu_seconds(partial(run_without_geometry_check, *run), repeat_count=1) for run in runs
        )
        detail = f", a vertex every {max_edge_length} m" if max_edge_length else ""
        print_row(
            f"{area_count:,} areas{detail}",
            2 * len(AGE_BANDS) if has_strata else 1,
            seconds,
            peer_seconds,
            seconds / peer_seconds,
        )
