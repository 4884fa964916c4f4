"""A bundled model replaces the files of all its steps, or none."""

import sys

import pytest
from qgis.core import QgsProcessingException, QgsVectorLayer

from diseasemap.algorithms.framework.runner.model_transaction import ModelTransaction
from diseasemap.core.messages import DataError
from output_files import (
    FIRST_PERIOD,
    SECOND_PERIOD,
    apply_windows_locking,
    format_table_uri,
    read_directory,
    run_task,
    sum_cases,
)
from toolbox import LogRecorder, run_tool


@pytest.fixture(params=["gpkg", "shp", "table"])
def outputs(request, tmp_path, monkeypatch):
    if sys.platform == "linux":
        apply_windows_locking(monkeypatch)
    names = ("raw_smr", "smoothed_risk", "exceedance", "outlines")
    if request.param == "table":
        layers = {name: format_table_uri(tmp_path / "all.gpkg", name) for name in names}
    else:
        layers = {name: str(tmp_path / f"{name}.{request.param}") for name in names}
    return layers | {"overdispersion_report": str(tmp_path / "report.html")}


@pytest.mark.parametrize("is_cancelled", [False, True])
def test_interrupted_model_keeps_every_earlier_file(is_cancelled, outputs, tmp_path, monkeypatch):
    run_tool("riskmap", **FIRST_PERIOD, **outputs)
    earlier_files, add_step = read_directory(tmp_path), ModelTransaction.add_step

    def interrupt_last_step(transaction, step):
        is_last_step = step.algorithm.tool_id == "dissolvesignificant"
        if is_last_step and not is_cancelled:
            raise DataError("Simulated failure.")
        results = add_step(transaction, step)
        if is_last_step:
            log.cancel()
        return results

    log = LogRecorder()
    monkeypatch.setattr(ModelTransaction, "add_step", interrupt_last_step)
    with pytest.raises(QgsProcessingException):
        run_tool("riskmap", log, **SECOND_PERIOD, **outputs)
    assert read_directory(tmp_path) == earlier_files


def test_background_run_replaces_loaded_outputs(outputs, project, tmp_path):
    results = run_tool("riskmap", **FIRST_PERIOD, **outputs).results
    assert ".dm-" not in str(results)
    layers = [project.addMapLayer(QgsVectorLayer(results[name])) for name in ("raw_smr", "exceedance")]
    is_ok, log = run_task("riskmap", SECOND_PERIOD | outputs, project)
    assert is_ok, log
    assert list(map(sum_cases, layers)) == [836, 836]
    assert None not in read_directory(tmp_path).values()


def test_history_passes_through_staged_files(outputs):
    temporary_outputs = dict.fromkeys(outputs, "TEMPORARY_OUTPUT")
    expected_history = (
        run_tool("riskmap", **FIRST_PERIOD, **temporary_outputs).get_layer("exceedance").metadata().history()
    )
    layer = run_tool("riskmap", **FIRST_PERIOD, **outputs).get_layer("exceedance")
    layer.loadDefaultMetadata()
    assert len(layer.metadata().history()) == len(expected_history) == 4


def test_later_table_does_not_overwrite_staged_style_file(tmp_path):
    paths = {"raw_smr": str(tmp_path / "risk.shp"), "outlines": str(tmp_path / "risk.csv")}
    temporary_outputs = dict.fromkeys(["smoothed_risk", "exceedance", "overdispersion_report"], "TEMPORARY_OUTPUT")
    run_tool("riskmap", **FIRST_PERIOD, **paths, **temporary_outputs)
    assert "<identifier>risk.shp</identifier>" in (tmp_path / "risk.qmd").read_text(encoding="utf-8")
