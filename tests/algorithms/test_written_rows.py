"""Primary keys are preserved, formulas are escaped, and an interrupted write releases its connection."""

import csv
import shutil
import threading
import zipfile

import pytest
from qgis.core import QgsVectorLayer

from message_assertions import raises_cancellation
from output_files import FIRST_PERIOD, format_table_uri
from toolbox import SAMPLE, LogRecorder, create_layer, create_table, read_column, run_tool

FORMULAS = ["=2+2", "@SUM(A1)", "+cmd|x", "-2+3", "-E1", "\t=1"]
NON_FORMULA_TEXTS = ["-5", "+1,5", "-1.5e-3", "-", "--", "85+", "0-4"]


def map_keys_to_names(source):
    return dict(zip(read_column(source, "fid"), read_column(source, "NAME"), strict=True))


@pytest.fixture
def counties(tmp_path):
    """The sample without its first row."""
    source = QgsVectorLayer(shutil.copy(SAMPLE, str(tmp_path / "counties.gpkg")))
    assert source.dataProvider().deleteFeatures([1])
    return source


@pytest.mark.parametrize("route", ["file", "table", "shapefile"])
def test_unique_fid_is_kept(route, counties, tmp_path):
    path = tmp_path / "out.gpkg"
    first_output = str(tmp_path / "counts.shp") if route == "shapefile" else "TEMPORARY_OUTPUT"
    counts = run_tool("expectedcounts", **FIRST_PERIOD | {"INPUT": counties}, OUTPUT=first_output)
    result = run_tool("smr", INPUT=counts, OUTPUT=format_table_uri(path, "out") if route == "table" else str(path))
    assert map_keys_to_names(result.get_layer()) == map_keys_to_names(counties)
    assert not counts.get_layer().customProperty("OnConvertFormatRegeneratePrimaryKey")


def test_published_layer_keeps_the_fid_too(counties, tmp_path):
    outputs = {name: str(tmp_path / f"{name}.gpkg") for name in ("OUTPUT", "PUBLIC")}
    result = run_tool("makemap", **FIRST_PERIOD | {"INPUT": counties}, SMOOTHING=0, **outputs)
    assert [map_keys_to_names(result.get_layer(name)) for name in outputs] == [map_keys_to_names(counties)] * 2


@pytest.mark.parametrize("keys", [[7, 7, 3, None, 9], [7.0, 7.0, 3.0, 3.5, 9.0], [7, -1, 3, 3, 9]])
def test_only_an_unusable_fid_is_replaced(keys, tmp_path):
    source = create_layer(fid=keys, NAME=list("abcde"), observed=[1] * 5, expected=[1.0] * 5)
    result = run_tool("smr", INPUT=source, OUTPUT=str(tmp_path / "out.gpkg"))
    assert map_keys_to_names(result.get_layer()) == {7: "a", 3: "c", 9: "e", 10: "b", 11: "d"}
    result.logged.assert_any(count=2)
    assert run_tool("smr", INPUT=source).get_layer().customProperty("OnConvertFormatRegeneratePrimaryKey")


def test_no_header_or_cell_of_a_csv_file_is_a_formula(tmp_path):
    texts = FORMULAS + NON_FORMULA_TEXTS
    fields = {"name": texts, **dict.fromkeys(["observed", "expected", *texts], [1] * len(texts))}
    run_tool("smr", INPUT=create_table(**fields), OUTPUT=str(tmp_path / "out.csv"))
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    expected = [f"'{text}" for text in FORMULAS] + NON_FORMULA_TEXTS
    assert header[3 : 3 + len(texts)] == [row[0] for row in rows] == expected


@pytest.mark.parametrize(("suffix", "markup"), [("ods", b"table:formula"), ("xlsx", b"<f>")])
def test_workbook_holds_no_formula(suffix, markup, tmp_path):
    fields = {"of:=1+1": ["of:=2+2"], "=1+1": ["=2+2"], "observed": [1], "expected": [1]}
    run_tool("smr", INPUT=create_table(**fields), OUTPUT=str(tmp_path / f"out.{suffix}"))
    with zipfile.ZipFile(tmp_path / f"out.{suffix}") as workbook:
        content = b"".join(map(workbook.read, workbook.namelist()))
    assert b"=2+2" in content
    assert markup not in content


@pytest.mark.parametrize("percent", [0, 60])
def test_cancelled_runs_do_not_exhaust_the_connections_of_their_input(percent, counties, tmp_path):
    # QGIS allows four connections to a file. The exceptions are kept, as QGIS keeps them.
    failures = []
    for _ in range(4):
        log = LogRecorder()
        log.progressChanged.connect(lambda reached, log=log: reached >= percent and log.cancel())
        with raises_cancellation() as failure:
            run_tool("expectedcounts", log, **FIRST_PERIOD | {"INPUT": counties}, OUTPUT=str(tmp_path / "out.gpkg"))
        failures.append(failure)
    # A blocked read would never return, so it runs on a thread that the test can abandon.
    source, row_counts = counties.dataProvider().featureSource(), []
    reader = threading.Thread(target=lambda: row_counts.append(len(list(source.getFeatures()))), daemon=True)
    reader.start()
    reader.join(30)
    assert row_counts == [99]
