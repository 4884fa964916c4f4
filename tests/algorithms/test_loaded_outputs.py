"""A tool is run again over an output that is open, under Windows' rule that an open file cannot be replaced."""

import shutil
import sys
from pathlib import Path
from unittest.mock import ANY

import pytest
from qgis.core import (
    QgsLayoutItemLabel,
    QgsRasterLayer,
    QgsVectorLayer,
    QgsVectorLayerCache,
    QgsVectorLayerJoinInfo,
)
from qgis.gui import QgsAttributeTableModel

from diseasemap.algorithms.framework.runner.feedback import ProcessingFeedback
from diseasemap.algorithms.framework.storage import transaction
from diseasemap.algorithms.framework.storage.file_handles import pin_connection_pool
from message_assertions import raises_cancellation, raises_message
from output_files import (
    FIRST_PERIOD,
    SECOND_PERIOD,
    apply_windows_locking,
    format_table_uri,
    list_open_files,
    read_directory,
    run_task,
    sum_cases,
)
from toolbox import SAMPLE, LogRecorder, get_legend_labels, read_column, run_tool

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Open files are listed from /proc")


@pytest.fixture(autouse=True)
def windows(monkeypatch):
    apply_windows_locking(monkeypatch)
    monkeypatch.setattr(transaction, "LOCK_TIMEOUT_SECONDS", 0.2)


def run_and_load(tool, **parameters):
    import processing

    return processing.runAndLoadResults(f"diseasemap:{tool}", parameters, feedback=LogRecorder())


def load_counts(project, output):
    source = run_tool("expectedcounts", **FIRST_PERIOD, OUTPUT=str(output)).results["OUTPUT"]
    layer = project.addMapLayer(QgsVectorLayer(source, "My counts"))
    assert sum_cases(layer) == 667
    return layer


@pytest.mark.parametrize("suffix", ["gpkg", "shp", "geojson", "csv", "xlsx", "table"])
def test_every_loaded_layer_shows_the_new_result(suffix, project, tmp_path):
    output = format_table_uri(tmp_path / "all.gpkg", "out") if suffix == "table" else str(tmp_path / f"out.{suffix}")
    layer = load_counts(project, output)
    filtered = project.addMapLayer(layer.clone())
    filtered.setSubsetString("NAME = 'Anson'")
    is_ok, log = run_task("expectedcounts", SECOND_PERIOD | {"OUTPUT": output}, project)
    assert is_ok, log
    assert (sum_cases(layer), sum_cases(filtered), layer.name()) == (836, 4, "My counts")
    assert None not in read_directory(tmp_path).values()


def test_table_gains_columns_while_another_table_of_its_file_is_edited(project, tmp_path):
    counts, other = (load_counts(project, format_table_uri(tmp_path / "all.gpkg", name)) for name in ("counts", "b"))
    counts.startEditing()
    counts.deleteFeature(1)
    run_tool("smr", INPUT=counts, OUTPUT=format_table_uri(tmp_path / "all.gpkg", "b"))
    assert counts.commitChanges()
    assert len(read_column(other, "smr")) == counts.featureCount() == 99


def test_layers_that_join_or_embed_output_are_reloaded(project, tmp_path):
    path = tmp_path / "out.csv"
    layer, counties = load_counts(project, path), QgsVectorLayer(shutil.copy(SAMPLE, tmp_path), "counties")
    project.addMapLayer(counties)
    join = QgsVectorLayerJoinInfo()
    join.setJoinLayer(layer)
    join.setJoinFieldName("NAME")
    join.setTargetFieldName("NAME")
    join.setPrefix("")
    join.setUsingMemoryCache(True)
    counties.addJoin(join)
    dependants = [
        counties,
        project.addMapLayer(QgsVectorLayer(path.as_uri(), "text", "delimitedtext")),
        project.addMapLayer(QgsVectorLayer(f"?layer=ogr:{path}:rows:UTF-8", "embedding", "virtual")),
        project.addMapLayer(QgsVectorLayer(f"?layer_ref={layer.id()}:rows", "referring", "virtual")),
    ]
    assert list(map(sum_cases, dependants)) == [667] * 4
    run_tool("expectedcounts", **SECOND_PERIOD, OUTPUT=str(path))
    assert list(map(sum_cases, dependants)) == [836] * 4


def test_open_attribute_table_is_reloaded(project, tmp_path):
    cache = QgsVectorLayerCache(load_counts(project, tmp_path / "out.gpkg"), 1000)
    model = QgsAttributeTableModel(cache)
    model.loadLayer()
    run_tool("expectedcounts", **SECOND_PERIOD, OUTPUT=str(tmp_path / "out.gpkg"))
    assert sum(model.feature(model.index(row, 0))["observed"] for row in range(model.rowCount())) == 836


def test_loaded_raster_is_replaced(project, tmp_path):
    path, parameters = str(tmp_path / "out.tif"), {"INPUT": SAMPLE, "CASES": "SID74", "CONTROLS": "BIR74"}
    run_tool("kernelrisk", **parameters, CELL_SIZE=20_000, OUTPUT=path)
    layer = project.addMapLayer(QgsRasterLayer(path, "surface"))
    layer.dataProvider().bandStatistics(1)
    is_ok, log = run_task("kernelrisk", parameters | {"CELL_SIZE": 10_000, "OUTPUT": path}, project)
    assert is_ok, log
    assert layer.width() == QgsRasterLayer(path).width() > 60
    assert layer.renderer().type() == "singlebandpseudocolor"
    assert None not in read_directory(tmp_path).values()


def test_make_map_rerun_keeps_one_set_of_styled_layers(project, tmp_path):
    names = ("OUTPUT", "OUTLINES", "PUBLIC", "PUBLIC_OUTLINES")
    outputs = {name: str(tmp_path / f"{name}.gpkg") for name in names} | {
        "SMOOTHING": 0,
        "PDF": str(tmp_path / "map.pdf"),
    }

    def list_legends():
        layers = [node.layer() for node in project.layerTreeRoot().findLayers()]
        return [(layer.name(), get_legend_labels(layer)) for layer in layers], len(project.layerTreeRoot().findGroups())

    run_and_load("makemap", **SECOND_PERIOD, **outputs)
    expected = list_legends()
    run_and_load("makemap", **FIRST_PERIOD, **outputs, TITLE="First [% 1 %]")
    assert list_legends() != expected
    for layout in project.layoutManager().printLayouts():
        assert "First [% 1 %]" in [
            item.currentText() for item in layout.items() if isinstance(item, QgsLayoutItemLabel)
        ]
    run_and_load("makemap", **SECOND_PERIOD, **outputs)
    assert list_legends() == expected


def test_layer_in_edit_mode_fails_validation(project, tmp_path, monkeypatch):
    load_counts(project, tmp_path / "out.gpkg").startEditing()
    monkeypatch.delattr(ProcessingFeedback, "set_progress")
    with raises_message(layers="'My counts'"):
        run_tool("expectedcounts", **SECOND_PERIOD, OUTPUT=str(tmp_path / "out.gpkg"))


def test_locked_file_fails_validation(tmp_path, monkeypatch):
    monkeypatch.delattr(ProcessingFeedback, "set_progress")
    with (tmp_path / "out.csv").open("w"), raises_message(path=tmp_path / "out.csv", reason=ANY):
        run_tool("expectedcounts", **FIRST_PERIOD, OUTPUT=str(tmp_path / "out.csv"))


def test_loaded_layer_survives_a_failed_replacement_and_is_named(project, tmp_path):
    layer = load_counts(project, tmp_path / "out.shp")
    before, expected_legend = read_directory(tmp_path), get_legend_labels(layer)
    with (tmp_path / "out.qml").open(), raises_message(layers="'My counts'", problem=ANY):
        run_tool("expectedcounts", **SECOND_PERIOD, OUTPUT=str(tmp_path / "out.shp"))
    assert (read_directory(tmp_path), sum_cases(layer), get_legend_labels(layer)) == (before, 667, expected_legend)


@pytest.mark.parametrize("suffix", ["gpkg", "shp", "csv"])
def test_failed_run_leaves_no_file_open(suffix, tmp_path):
    source = run_tool("expectedcounts", **FIRST_PERIOD, OUTPUT=str(tmp_path / f"in.{suffix}")).results["OUTPUT"]
    layer, log = QgsVectorLayer(source), LogRecorder()
    log.progressChanged.connect(lambda percent: percent >= 80 and log.cancel())
    with raises_cancellation():
        run_tool("smr", log, INPUT=layer, OUTPUT=str(tmp_path / f"out.{suffix}"))
    with pin_connection_pool(layer):
        layer.setDataSource("", "", "ogr")
    assert not [path for path in list_open_files() if Path(path).is_relative_to(tmp_path)]
