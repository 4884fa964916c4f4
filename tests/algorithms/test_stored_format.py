"""Layers and models saved in format version 1 load correctly, and are valid input to the current tools."""

import json
import shutil
from collections import Counter
from pathlib import Path

import processing
import pytest
from qgis.core import QgsProcessingModelAlgorithm, QgsVectorLayer

import reference
from diseasemap.algorithms.publish.apply_style import SMOOTHED
from toolbox import MESSY, SAMPLE, ToolRun, get_legend_labels, read_column, run_tool

FORMAT_1 = reference.DATA_DIRECTORY / "format_1"
LEGEND_COUNTS = json.loads((FORMAT_1 / "legends.json").read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def open_layer(tmp_path_factory):
    # QGIS changes a GeoPackage's journal mode as it opens it.
    path = shutil.copy(FORMAT_1 / "layers.gpkg", tmp_path_factory.mktemp("format_1"))
    return lambda name: QgsVectorLayer(f"{path}|layername={name}", name)


def run_model(name, **inputs):
    model = QgsProcessingModelAlgorithm()
    assert model.fromFile(str(FORMAT_1 / f"{name}.model3"))
    assert model.validate() == (True, [])
    outputs = {output.name(): "TEMPORARY_OUTPUT" for output in model.destinationParameterDefinitions()}
    return ToolRun(processing.run(model, inputs | outputs), "")


@pytest.mark.parametrize("name", LEGEND_COUNTS)
def test_version_1_layer_loads_style_and_history(name, open_layer):
    layer = open_layer(name)
    assert Counter(get_legend_labels(layer)) == LEGEND_COUNTS[name]
    assert "(diseasemap:" in layer.metadata().history()[-1]


@pytest.mark.parametrize(("name", "parameters"), [("smoothed", {"STYLE": SMOOTHED}), ("public", {}), ("scan", {})])
def test_layer_can_be_styled_again(name, parameters, open_layer):
    assert (
        Counter(get_legend_labels(run_tool("applystyle", INPUT=open_layer(name), **parameters).get_layer()))
        == LEGEND_COUNTS[name]
    )


def test_layer_is_protected_as_before(open_layer):
    protected, stored = run_tool("protectcounts", INPUT=open_layer("smoothed")), open_layer("public")
    assert protected["observed"] == read_column(stored, "observed")
    assert protected["rr"] == pytest.approx(read_column(stored, "rr"))


@pytest.mark.parametrize("name", ["smoothed", "public"])
def test_layer_and_ledger_make_a_report(name, open_layer):
    result = run_tool("report", INPUT=open_layer(name), LEDGER_TABLE=open_layer("ledger"), REPORT="TEMPORARY_OUTPUT")
    report = Path(result.results["REPORT"]).read_text(encoding="utf-8")
    assert "<td>Anson (37007)</td>" in report
    assert "<td>667</td>" in report


def test_imported_table_gives_expected_counts(open_layer):
    result = run_tool("expectedcounts", INPUT=open_layer("imported"), AREAS=SAMPLE)
    assert result["expected"][result["FIPS"].index("37001")] == pytest.approx(69.767248)


def test_risk_map_model_runs():
    smoothed = run_model("riskmap", INPUT=SAMPLE, CASES="SID74", POPULATION="BIR74").get_layer("smoothed_risk")
    # SpatialEpi's eBayes.
    assert read_column(smoothed, "rr")[read_column(smoothed, "NAME").index("Anson")] == pytest.approx(2.31324891)


def test_download_model_runs():
    result = run_model("downloadtomap", CASES_FILE=str(MESSY / "01_wonder_tab.txt"), AREAS=SAMPLE)
    assert sum(filter(None, read_column(result.get_layer("your_own_map"), "observed"))) == 512
