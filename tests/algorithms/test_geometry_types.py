"""The same areas give the same results under every geometry type that can hold them."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose
from osgeo import ogr, osr
from qgis.core import QgsGeometry

from toolbox import create_points, run_tool, to_floats

SIDE, CELL_METRES = 5, 1000
CELLS = [(x, y) for y in range(SIDE) for x in range(SIDE)]
CASES = [60 + x + y if x + y < 3 else 17 + (3 * x + y) % 7 for x, y in CELLS]
# Each template takes a square's ring, and the rings of its two triangles.
TEMPLATES = {
    "MultiSurface": "MULTISURFACE(({square}))",
    "MultiSurface of compound curves": "MULTISURFACE(CURVEPOLYGON(COMPOUNDCURVE({square})))",
    "CurvePolygon ZM": "CURVEPOLYGON({square})",
    "MultiPolygon Z": "MULTIPOLYGON(({square}))",
    "TIN Z": "TIN(({lower}),({upper}))",
    "PolyhedralSurface": "POLYHEDRALSURFACE(({lower}),({upper}))",
    "GeometryCollection": "GEOMETRYCOLLECTION(POINT(0 0),CURVEPOLYGON({square}))",
}


def format_ring(x, y, *corners):
    vertices = (f"{(x + dx) * CELL_METRES} {(y + dy) * CELL_METRES}" for dx, dy in (*corners, corners[0]))
    return f"({','.join(vertices)})"


def write_layer(path, wkts, type_name="", **fields):
    geometries = [ogr.CreateGeometryFromWkt(wkt) for wkt in wkts]
    for geometry in geometries:
        geometry.Set3D(type_name.endswith(("Z", "ZM")))
        geometry.SetMeasured(type_name.endswith("ZM"))
    crs = osr.SpatialReference()
    crs.ImportFromEPSG(3857)
    with ogr.GetDriverByName("GPKG").CreateDataSource(str(path)) as package:
        layer = package.CreateLayer("areas", crs, geometries[0].GetGeometryType())
        for name, values in fields.items():
            layer.CreateField(ogr.FieldDefn(name, ogr.OFTString if isinstance(values[0], str) else ogr.OFTReal))
        for row, geometry in enumerate(geometries):
            feature = ogr.Feature(layer.GetLayerDefn())
            feature.SetGeometry(geometry)
            for name, values in fields.items():
                feature[name] = values[row]
            layer.CreateFeature(feature)
    return str(path)


def write_grid(path, template, type_name=""):
    wkts = [
        template.format(
            square=format_ring(x, y, (0, 0), (1, 0), (1, 1), (0, 1)),
            lower=format_ring(x, y, (0, 0), (1, 0), (1, 1)),
            upper=format_ring(x, y, (0, 0), (1, 1), (0, 1)),
        )
        for x, y in CELLS
    ]
    codes = [f"A{row}" for row in range(len(CELLS))]
    return write_layer(path, wkts, type_name, code=codes, cases=CASES, population=[10_000] * len(CELLS))


def get_areas(result, output="OUTPUT"):
    return [feature.geometry().area() for feature in result.get_layer(output).getFeatures()]


def run_geometry_tools(path):
    """Return results from each tool that has its own geometry handling."""
    expected = run_tool("expectedcounts", INPUT=path)
    smoothed = run_tool("exceedance", INPUT=run_tool("localeb", INPUT=expected))
    x, y = (np.repeat([(cell[axis] + 0.3) * CELL_METRES for cell in CELLS], CASES) for axis in (0, 1))
    addresses = create_points(x, y, "EPSG:3857", person=np.arange(x.size))
    surface = run_tool("kernelrisk", INPUT=path, CONTROLS="population", REGION=path, CELL_SIZE=500, SIMULATIONS=19)
    by_code = run_tool("expectedcounts", INPUT=path, AREA_ID="code", AREAS=path, AREAS_ID="code")
    return {
        "neighbours": run_tool("showneighbours", INPUT=path, GROUPS="TEMPORARY_OUTPUT").get_layer().featureCount(),
        "smoothed": to_floats(smoothed["rr"]),
        "outlines": get_areas(run_tool("dissolvesignificant", INPUT=smoothed)),
        "merged": get_areas(run_tool("mergeareas", INPUT=expected, MINIMUM=80)),
        "clusters": get_areas(
            run_tool("scan", INPUT=expected, SIMULATIONS=99, CLUSTERS="TEMPORARY_OUTPUT"), "CLUSTERS"
        ),
        "counted": to_floats(run_tool("countcases", INPUT=addresses, AREAS=path, AREAS_ID="code")["cases"]),
        "surface": next(iter(surface.read_bands().values())),
        "on boundaries": get_areas(by_code),
    }


def read_report_images(path, report_path):
    run_tool(
        "report",
        INPUT=run_tool("exceedance", INPUT=run_tool("globaleb", INPUT=run_tool("expectedcounts", INPUT=path))),
        REPORT=str(report_path),
    )
    return re.findall(r"data:image/png[^\"')]+", report_path.read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def polygon_path(tmp_path_factory):
    return write_grid(tmp_path_factory.mktemp("polygons") / "areas.gpkg", "POLYGON({square})")


@pytest.fixture(scope="module")
def polygon_results(polygon_path):
    return run_geometry_tools(polygon_path)


def test_polygon_results_match_the_grid(polygon_results):
    assert polygon_results["neighbours"] == 2 * SIDE * (SIDE - 1) + 2 * (SIDE - 1) ** 2
    assert polygon_results["counted"].tolist() == CASES
    assert sum(polygon_results["merged"]) == (SIDE * CELL_METRES) ** 2
    assert min(polygon_results["outlines"]) > 0
    assert min(polygon_results["clusters"]) > 0


@pytest.mark.parametrize("type_name", TEMPLATES)
def test_results_do_not_depend_on_the_geometry_type(type_name, polygon_results, tmp_path):
    results = run_geometry_tools(write_grid(tmp_path / "areas.gpkg", TEMPLATES[type_name], type_name))
    for name, expected in polygon_results.items():
        assert_allclose(results[name], expected, atol=1e-6, err_msg=name)


@pytest.mark.parametrize("type_name", ["MultiSurface of compound curves", "TIN Z", "GeometryCollection"])
def test_report_images_do_not_depend_on_the_geometry_type(type_name, polygon_path, tmp_path):
    path = write_grid(tmp_path / "areas.gpkg", TEMPLATES[type_name], type_name)
    expected = read_report_images(polygon_path, tmp_path / "expected.html")
    assert expected
    assert read_report_images(path, tmp_path / "actual.html") == expected


def test_areas_that_share_an_arc_are_neighbours_and_merge_without_a_gap(tmp_path):
    wkts = [
        "CURVEPOLYGON(COMPOUNDCURVE(CIRCULARSTRING(0 -900,900 0,0 900),(0 900,0 -900)))",
        "CURVEPOLYGON(COMPOUNDCURVE(CIRCULARSTRING(0 900,900 0,0 -900),(0 -900,2000 -900,2000 900,0 900)))",
    ]
    path = write_layer(tmp_path / "arcs.gpkg", wkts, observed=[3, 4], expected=[3.5, 3.5])
    assert run_tool("showneighbours", INPUT=path, NEIGHBOURS=1).results["N_ISLANDS"] == 0
    (region,) = run_tool("mergeareas", INPUT=path, MINIMUM=5).get_layer().getFeatures()
    assert region.geometry().isGeosEqual(QgsGeometry.fromWkt("POLYGON((0 -900,2000 -900,2000 900,0 900,0 -900))"))


@pytest.mark.parametrize("type_name", ["MultiSurface", "CurvePolygon ZM", "TIN Z", "PolyhedralSurface"])
@pytest.mark.parametrize("suffix", ["gpkg", "shp"])
def test_table_by_stratum_keeps_its_shapes(type_name, suffix, tmp_path):
    path = write_grid(tmp_path / "areas.gpkg", TEMPLATES[type_name], type_name)
    with ogr.Open(path, update=True) as package:
        package.ExecuteSQL("ALTER TABLE areas ADD COLUMN sex TEXT")
        package.ExecuteSQL("UPDATE areas SET sex = 'F'")
    result = run_tool(
        "expectedcounts", INPUT=path, AREA_ID="code", STRATA=["sex"], OUTPUT=str(tmp_path / f"out.{suffix}")
    )
    assert_allclose(get_areas(result), [CELL_METRES**2] * len(CELLS))
