"""No output overwrites a dependency of an input, or another data set's style."""

import shutil
import zipfile
from unittest.mock import ANY

import pytest
from osgeo import gdal
from qgis.core import QgsField, QgsRasterLayer, QgsVectorLayer, QgsVectorLayerJoinInfo
from qgis.PyQt.QtCore import QMetaType

from diseasemap.algorithms.framework.storage.dependencies import list_dependencies
from diseasemap.algorithms.framework.storage.destination import Destination
from diseasemap.algorithms.framework.storage.location import Location
from message_assertions import raises_message
from output_files import FIRST_PERIOD, SECOND_PERIOD, format_table_uri, read_directory, sum_cases
from toolbox import SAMPLE, create_layer, run_tool

SURFACE = {"INPUT": SAMPLE, "CASES": "SID74", "CONTROLS": "BIR74", "CELL_SIZE": 20_000}


@pytest.fixture
def csv_path(tmp_path):
    path = tmp_path / "counts.csv"
    path.write_text("code,observed,expected\na,1,2\nb,3,2\n")
    return path


@pytest.fixture
def package_path(tmp_path, csv_path):
    """Its tables are named neither after the file nor in alphabetical order."""
    path = tmp_path / "data.gpkg"
    gdal.VectorTranslate(str(path), str(csv_path), layerName="first")
    gdal.VectorTranslate(str(path), str(csv_path), layerName="another", accessMode="update")
    return path


def assert_rejected(source, output, directory):
    before = read_directory(directory)
    with raises_message(input_path=ANY):
        run_tool("smr", INPUT=source, OUTPUT=str(output))
    assert read_directory(directory) == before


@pytest.mark.parametrize(
    ("option", "table"),
    [
        ("", "first"),
        ("|layerid=0", "first"),
        ("|layerid=1", "another"),
        ("|layername=another", "ANOTHER"),
        ("|subset=SELECT * FROM another", "another"),
    ],
)
def test_input_table_is_protected_for_every_uri_form(option, table, package_path, tmp_path):
    assert_rejected(QgsVectorLayer(f"{package_path}{option}"), format_table_uri(package_path, table), tmp_path)


def test_table_behind_a_view_is_protected(package_path, tmp_path):
    with gdal.OpenEx(str(package_path), gdal.OF_UPDATE) as package:
        package.ExecuteSQL("CREATE VIEW shown AS SELECT * FROM another")
        package.ExecuteSQL("INSERT INTO gpkg_contents (table_name, data_type) VALUES ('shown', 'attributes')")
    assert_rejected(f"{package_path}|layername=shown", format_table_uri(package_path, "another"), tmp_path)


def test_project_geopackage_accepts_tables_but_is_not_overwritten(package_path, csv_path, project):
    project_uri = f"geopackage:{package_path}?projectName=study"
    assert project.write(project_uri)
    with raises_message(project_path=ANY):
        run_tool("smr", INPUT=str(csv_path), OUTPUT=str(package_path))
    run_tool("smr", INPUT=str(csv_path), OUTPUT=format_table_uri(package_path, "result"))
    assert project.read(project_uri)


def test_another_table_of_the_input_file_can_be_replaced(package_path):
    assert run_tool("smr", INPUT=str(package_path), OUTPUT=format_table_uri(package_path, "another"))["smr"] == [
        0.5,
        1.5,
    ]


@pytest.mark.parametrize("link", ["join", "virtual field", "reference", "query", "embedded", "vrt", "text"])
def test_input_dependency_is_protected(link, csv_path, project, tmp_path):
    counts = project.addMapLayer(QgsVectorLayer(str(csv_path), "counts"))
    source = project.addMapLayer(create_layer(code=["a", "b"]))
    if link == "join":
        join = QgsVectorLayerJoinInfo()
        join.setJoinLayer(counts)
        join.setJoinFieldName("code")
        join.setTargetFieldName("code")
        join.setPrefix("")
        source.addJoin(join)
    elif link == "virtual field":
        for name in ("observed", "expected"):
            expression = f"attribute(get_feature('counts', 'code', code), '{name}')"
            source.addExpressionField(expression, QgsField(name, QMetaType.Type.Int))
    elif link == "vrt":
        for name, inner in (("outer", "inner.vrt"), ("inner", "counts.csv")):
            (tmp_path / f"{name}.vrt").write_text(
                f'<OGRVRTDataSource><OGRVRTLayer name="counts"><SrcDataSource relativeToVRT="1">{inner}'
                "</SrcDataSource></OGRVRTLayer></OGRVRTDataSource>"
            )
        source = str(tmp_path / "outer.vrt")
    elif link == "text":
        source = QgsVectorLayer(csv_path.as_uri(), "text", "delimitedtext")
    else:
        uris = {
            "reference": f"?layer_ref={counts.id()}:rows",
            "query": "?query=SELECT * FROM counts",
            "embedded": f"?layer=ogr:{csv_path}:rows:UTF-8",
        }
        source = QgsVectorLayer(uris[link], "virtual", "virtual")
    assert_rejected(source, csv_path, tmp_path)


@pytest.mark.parametrize("name", ["COUNTS.CSV", "counts.csv/../counts.csv", "link.csv", "hard.csv"])
def test_alias_of_input_path_is_detected(name, csv_path, tmp_path):
    (tmp_path / "link.csv").symlink_to(csv_path)
    (tmp_path / "hard.csv").hardlink_to(csv_path)
    assert_rejected(str(csv_path), tmp_path / name, tmp_path)


def test_shapefile_sidecar_cannot_overwrite_input_table(csv_path, tmp_path):
    gdal.VectorTranslate(str(tmp_path / "table.dbf"), str(csv_path), format="ESRI Shapefile")
    assert_rejected(str(tmp_path / "table.dbf"), tmp_path / "table.shp", tmp_path)
    assert_rejected(f"{tmp_path}|layername=table", tmp_path / "table.shp", tmp_path)


def test_implicit_suffix_cannot_overwrite_input(package_path, tmp_path):
    assert_rejected(shutil.copy(package_path, str(tmp_path / "a.v2.gpkg")), tmp_path / "a.v2", tmp_path)


def test_archive_is_protected(csv_path, tmp_path):
    with zipfile.ZipFile(tmp_path / "data.zip", "w") as archive:
        archive.write(csv_path, csv_path.name)
    with raises_message(input_path=ANY):
        run_tool("globaleb", INPUT=f"/vsizip/{tmp_path}/data.zip/counts.csv", REPORT=str(tmp_path / "data.zip"))


def test_raster_behind_a_vrt_is_a_dependency(tmp_path):
    path = run_tool("kernelrisk", **SURFACE, OUTPUT=str(tmp_path / "a.tif")).results["OUTPUT"]
    gdal.BuildVRT(str(tmp_path / "mosaic.vrt"), [path])
    assert Location(path) in list_dependencies(QgsRasterLayer(str(tmp_path / "mosaic.vrt")), None)


@pytest.mark.parametrize(("table", "is_input"), [('"public"."counts"', True), ('"other"."counts"', False)])
def test_table_on_a_server_is_compared_by_database_and_schema(table, is_input):
    source = Location.from_database_uri("postgres", "dbname='health' key='id' table=\"counts\" (geom)")
    assert Destination(True, database_uri=f"postgres://dbname='health' table={table}").overlaps(source) is is_input


def write_data_set(path, period=FIRST_PERIOD):
    if path.suffix == ".tif":
        return run_tool("kernelrisk", **SURFACE, OUTPUT=str(path))
    return run_tool("expectedcounts", **period, OUTPUT=str(path))


@pytest.mark.parametrize(
    ("owner", "second"),
    [("shp", "tif"), ("tif", "shp"), ("shp", "csv"), ("csv", "shp"), ("shp", "sqlite"), ("csv", "xlsx")],
)
def test_style_files_of_sibling_are_not_overwritten(owner, second, tmp_path):
    write_data_set(tmp_path / f"x.{owner}")
    before = read_directory(tmp_path)
    for _ in range(2):
        logged = write_data_set(tmp_path / f"x.{second}", SECOND_PERIOD).logged
    assert before.items() <= read_directory(tmp_path).items()
    assert bool(logged.find(file=f"x.{second}", other=f"x.{owner}")) is (second in ("shp", "tif"))


@pytest.mark.parametrize("namesake", ["tif", "csv", "gpkg"])
def test_owner_still_updates_its_style_and_history(namesake, tmp_path):
    for name in ("x.shp", f"x.{namesake}"):
        write_data_set(tmp_path / name)
    assert sum_cases(write_data_set(tmp_path / "x.shp", SECOND_PERIOD).get_layer()) == 836
    assert "SID79" in (tmp_path / "x.qmd").read_text()


def test_table_keeps_its_history_beside_a_download_of_the_same_name(csv_path, tmp_path):
    download = str(tmp_path / "counts.xlsx")
    gdal.VectorTranslate(download, gdal.OpenEx(str(csv_path), open_options=["AUTODETECT_TYPE=YES"]))
    for _ in range(2):
        run_tool("smr", INPUT=download, OUTPUT=str(csv_path))
    histories = [
        run_tool("globaleb", INPUT=path).get_layer().metadata().history() for path in (str(csv_path), download)
    ]
    assert list(map(len, histories)) == [2, 1]


def test_style_saved_by_qgis_is_not_overwritten(tmp_path):
    gdal.VectorTranslate(str(tmp_path / "x.shp"), SAMPLE)
    QgsVectorLayer(str(tmp_path / "x.shp")).saveNamedStyle(str(tmp_path / "x.qml"))
    before = read_directory(tmp_path)
    for _ in range(2):
        write_data_set(tmp_path / "x.tif")
    assert before.items() <= read_directory(tmp_path).items()
    write_data_set(tmp_path / "x.shp")
    assert "SID74" in (tmp_path / "x.qml").read_text()


def test_output_with_conflicting_style_file_is_rejected(tmp_path):
    write_data_set(tmp_path / "x.shp")
    before = read_directory(tmp_path)
    with raises_message(style="x.qml", other="x.shp"):
        write_data_set(tmp_path / "x.geojson")
    assert read_directory(tmp_path) == before


def test_unstyled_layer_does_not_inherit_sibling_style(tmp_path):
    gdal.VectorTranslate(str(tmp_path / "x.shp"), SAMPLE)
    write_data_set(tmp_path / "x.geojson")
    assert not (tmp_path / "x.qml").exists()


@pytest.mark.parametrize(("name", "namesake"), [("out.csv", "out.xlsx"), ("out.shp", "out.geojson")])
def test_rerun_updates_its_history_beside_a_newer_file_of_the_same_kind(name, namesake, tmp_path):
    output = str(tmp_path / name)
    run_tool("expectedcounts", **FIRST_PERIOD, OUTPUT=output)
    gdal.VectorTranslate(str(tmp_path / namesake), output)
    run_tool("expectedcounts", **SECOND_PERIOD, OUTPUT=output)
    assert "SID79" in (tmp_path / "out.qmd").read_text(encoding="utf-8")


def test_rerun_keeps_a_style_that_the_user_saved_for_a_newer_map(tmp_path):
    output = str(tmp_path / "out.csv")
    run_tool("expectedcounts", **FIRST_PERIOD, OUTPUT=output)
    gdal.VectorTranslate(str(tmp_path / "out.shp"), SAMPLE)
    QgsVectorLayer(SAMPLE).saveNamedStyle(str(tmp_path / "out.qml"))
    user_style = (tmp_path / "out.qml").read_bytes()
    run_tool("expectedcounts", **SECOND_PERIOD, OUTPUT=output)
    assert (tmp_path / "out.qml").read_bytes() == user_style
