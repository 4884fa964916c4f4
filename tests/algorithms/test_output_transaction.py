"""Destinations are replaced together, and only by complete outputs."""

import os
import sqlite3
import stat
import time
from contextlib import closing
from pathlib import Path
from unittest.mock import ANY

import pytest
from osgeo import gdal
from qgis.core import (
    QgsApplication,
    QgsProcessingException,
    QgsProcessingModelAlgorithm,
    QgsProcessingModelChildAlgorithm,
    QgsProcessingModelChildParameterSource,
    QgsProcessingOutputLayerDefinition,
    QgsProperty,
    QgsRemappingSinkDefinition,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QCoreApplication, QThread

from diseasemap.algorithms.framework.runner.feedback import CANCELLED
from diseasemap.algorithms.framework.storage import main_thread, transaction
from diseasemap.algorithms.framework.storage.transaction import OutputTransaction
from diseasemap.algorithms.framework.writers import map_project
from diseasemap.core.messages import DataError
from message_assertions import raises_cancellation, raises_message
from output_files import (
    FIRST_PERIOD,
    SECOND_PERIOD,
    TIMEOUT_MS,
    create_task,
    format_table_uri,
    read_directory,
    run_task,
    sum_cases,
)
from toolbox import SAMPLE, LogRecorder, create_layer, get_legend_labels, run_tool

GLOBAL_SMOOTHING = {"SMOOTHING": 0}


@pytest.fixture(autouse=True)
def shorten_lock_timeout(monkeypatch):
    monkeypatch.setattr(transaction, "LOCK_TIMEOUT_SECONDS", 0.1)


def execute_sql(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        return database.execute(statement).fetchall()


def fail_renames(monkeypatch, failing_calls):
    replace, calls = os.replace, []

    def replace_or_fail(source, target):
        calls.append(source)
        if len(calls) in failing_calls:
            raise OSError(5, "Input/output error")
        replace(source, target)

    monkeypatch.setattr(os, "replace", replace_or_fail)


def create_cancelling_log(percent):
    log = LogRecorder()
    log.progressChanged.connect(lambda reached: reached >= percent and log.cancel())
    return log


@pytest.mark.parametrize("failing_call", range(1, 7))
def test_failure_at_any_rename_restores_every_file(failing_call, tmp_path, monkeypatch):
    for name in ("a.txt", "a.index", "b.txt"):
        (tmp_path / name).write_text(f"old {name}")
    before = read_directory(tmp_path)
    with closing(OutputTransaction()) as outputs:
        for name in ("a.txt", "b.txt", "c.txt"):
            outputs.stage(tmp_path / name, [tmp_path / "a.index"]).write_text("new")
        outputs.prepare()
        fail_renames(monkeypatch, {failing_call})
        with raises_message(reason=ANY):
            outputs.commit()
    assert read_directory(tmp_path) == before


def test_failed_rollback_keeps_the_backup_and_names_it(tmp_path, monkeypatch):
    (tmp_path / "a.txt").write_text("old")
    with closing(OutputTransaction()) as outputs:
        outputs.stage(tmp_path / "a.txt").write_text("new")
        fail_renames(monkeypatch, {2, 3})
        with pytest.raises(DataError) as failure:
            outputs.commit()
    (backup,) = tmp_path.iterdir()
    assert str(backup) in failure.value.message.values["directories"]
    assert read_directory(backup) == {"a.txt": b"old"}


def test_locked_database_rolls_back_the_files_and_databases_before_it(tmp_path):
    paths = [tmp_path / "first.sqlite", tmp_path / "second.sqlite"]
    (tmp_path / "a.txt").write_text("old")
    with closing(OutputTransaction()) as outputs, closing(sqlite3.connect(paths[1])) as other_program:
        for path in paths:
            execute_sql(path, "CREATE TABLE old (value)")
            execute_sql(outputs.stage(path, update=True), "CREATE TABLE new (value)")
        outputs.stage(tmp_path / "a.txt").write_text("new")
        outputs.prepare()
        other_program.execute("BEGIN IMMEDIATE")
        with raises_message(reason=ANY):
            outputs.commit()
    assert [execute_sql(path, "SELECT name FROM sqlite_master") for path in paths] == [[("old",)]] * 2
    assert (tmp_path / "a.txt").read_text() == "old"


@pytest.mark.parametrize("existed", [True, False])
def test_edit_during_the_run_is_not_lost(existed, tmp_path):
    path = tmp_path / "data.sqlite"
    if existed:
        execute_sql(path, "CREATE TABLE old (value)")
    with closing(OutputTransaction()) as outputs:
        execute_sql(outputs.stage(path, update=True), "CREATE TABLE new (value)")
        execute_sql(path, "CREATE TABLE edited AS SELECT 7")
        with raises_message(path=ANY):
            outputs.commit()
    assert execute_sql(path, "SELECT * FROM edited") == [(7,)]


def test_free_space_probe_cannot_pad_an_output(tmp_path, monkeypatch):
    def deny_access(*arguments):
        raise PermissionError(13, "Access is denied")

    monkeypatch.setattr(os, "truncate", deny_access)
    run_tool("expectedcounts", **FIRST_PERIOD, OUTPUT=str(tmp_path / "out.csv"))
    assert not any(b"\0" in content for content in read_directory(tmp_path).values())


@pytest.mark.parametrize("suffix", ["gpkg", "shp", "geojson", "csv", "xlsx", "table"])
def test_cancelled_run_keeps_the_earlier_result(suffix, tmp_path):
    output = format_table_uri(tmp_path / "all.gpkg", "out") if suffix == "table" else str(tmp_path / f"out.{suffix}")
    run_tool("expectedcounts", **FIRST_PERIOD, OUTPUT=output)
    before = read_directory(tmp_path)
    with raises_cancellation():
        run_tool("expectedcounts", create_cancelling_log(80), **SECOND_PERIOD, OUTPUT=output)
    assert read_directory(tmp_path) == before


def test_one_table_is_replaced_and_the_others_keep_their_rows_and_styles(tmp_path):
    path = tmp_path / "all.gpkg"
    counts = run_tool("expectedcounts", **FIRST_PERIOD, OUTPUT=format_table_uri(path, "counts")).results["OUTPUT"]
    tables = {"OUTPUT": format_table_uri(path, "ratios"), "PROBABILITY_MAP": format_table_uri(path, "chances")}
    first = run_tool("smr", INPUT=counts, **tables)
    expected_legend = get_legend_labels(first.get_layer())
    run_tool("expectedcounts", **SECOND_PERIOD, OUTPUT=format_table_uri(path, "counts"))
    assert counts == f"{path}|layername=counts"
    assert [sum_cases(f"{path}|layername={name}") for name in ("counts", "ratios", "chances")] == [836, 667, 667]
    assert get_legend_labels(first.get_layer()) == expected_legend
    assert list(tmp_path.iterdir()) == [path]


def build_append_definition(target, source):
    remapping = QgsRemappingSinkDefinition()
    remapping.setDestinationFields(QgsVectorLayer(source).fields())
    remapping.addMappedField("observed", QgsProperty.fromField("observed"))
    definition = QgsProcessingOutputLayerDefinition(target)
    definition.setRemappingDefinition(remapping)
    return definition


@pytest.mark.parametrize("suffix", ["gpkg", "shp", "table"])
def test_append_adds_all_of_its_rows_or_none(suffix, tmp_path):
    target = format_table_uri(tmp_path / "all.gpkg", "out") if suffix == "table" else str(tmp_path / f"out.{suffix}")
    source = run_tool("expectedcounts", **FIRST_PERIOD, OUTPUT=target).results["OUTPUT"]
    parameters = SECOND_PERIOD | {"OUTPUT": build_append_definition(target, source)}
    with raises_cancellation():
        run_tool("expectedcounts", create_cancelling_log(80), **parameters)
    assert sum_cases(source) == 667
    assert sum_cases(run_tool("expectedcounts", **parameters).get_layer()) == 667 + 836


def test_database_provider_gets_rows_only_once_all_outputs_are_complete(tmp_path):
    path = tmp_path / "server.sqlite"
    gdal.VectorTranslate(str(path), SAMPLE, format="SQLite", datasetCreationOptions=["SPATIALITE=YES"])
    target = f"spatialite://dbname='{path}' table=\"counts\" (geom)"
    run_tool("expectedcounts", **FIRST_PERIOD, OUTPUT=target)
    with raises_cancellation():
        run_tool("expectedcounts", create_cancelling_log(80), **SECOND_PERIOD, OUTPUT=target)
    assert execute_sql(path, "SELECT sum(observed) FROM counts") == [(667,)]
    run_tool("expectedcounts", **SECOND_PERIOD, OUTPUT=target)
    assert execute_sql(path, "SELECT sum(observed) FROM counts") == [(836,)]


@pytest.mark.parametrize(
    ("name", "stale_names"),
    [
        ("out.gpkg", ["out.gpkg-wal", "out.gpkg-shm", "out.gpkg-journal"]),
        ("out.shp", ["out.qix", "out.sbn", "out.qpj", "out.DBF"]),
        ("out.csv", ["out.csvt"]),
        ("out.tif", ["out.tif.aux.xml", "out.tif.ovr"]),
    ],
)
def test_stale_sidecars_are_removed(name, stale_names, tmp_path):
    for stale_name in (name, *stale_names):
        (tmp_path / stale_name).write_text("stale")
    (tmp_path / name).chmod(0o640)
    if name == "out.tif":
        run_tool("kernelrisk", INPUT=SAMPLE, CASES="SID74", CONTROLS="BIR74", OUTPUT=str(tmp_path / name))
    else:
        run_tool("expectedcounts", **FIRST_PERIOD, OUTPUT=str(tmp_path / name))
    assert b"stale" not in read_directory(tmp_path).values()
    assert stat.S_IMODE((tmp_path / name).stat().st_mode) == 0o640


@pytest.fixture
def map_outputs(tmp_path):
    """Parameters for Make a Disease Map whose files all exist from an earlier run."""
    names = {"OUTPUT": "risk.gpkg", "OUTLINES": "outlines.shp", "PUBLIC": "public.geojson"}
    outputs = {key: str(tmp_path / name) for key, name in (names | {"REPORT": "r.html", "PDF": "map.pdf"}).items()}
    for path in outputs.values():
        Path(path).write_text("earlier")
    return FIRST_PERIOD | GLOBAL_SMOOTHING | outputs


@pytest.fixture
def failing_pdf(monkeypatch):
    export_pdf = map_project.export_pdf

    def export_over_directory(layout, path):
        Path(path).mkdir()
        return export_pdf(layout, path)

    monkeypatch.setattr(map_project, "export_pdf", export_over_directory)


def test_staged_paths_are_absent_from_results_files_and_log(map_outputs, tmp_path):
    result = run_tool("makemap", **map_outputs)
    assert {key: result.results[key] for key in ("OUTPUT", "OUTLINES", "PUBLIC", "REPORT", "PDF")}.items() <= (
        map_outputs.items()
    )
    assert not [name for name, content in read_directory(tmp_path).items() if content is None or b".dm-" in content]
    assert ".dm-" not in result.log


def test_cancelling_the_last_step_keeps_the_outputs_of_earlier_steps(map_outputs, tmp_path):
    before = read_directory(tmp_path)
    with raises_cancellation():
        run_tool("makemap", create_cancelling_log(97), **map_outputs)
    assert read_directory(tmp_path) == before


@pytest.mark.usefixtures("failing_pdf")
@pytest.mark.parametrize("runner", ["script", "task", "model"])
def test_unwritable_pdf_fails_the_run_and_keeps_every_earlier_output(runner, map_outputs, project, tmp_path):
    import processing

    before, algorithm, parameters = read_directory(tmp_path), "diseasemap:makemap", map_outputs
    if runner == "model":
        step = QgsProcessingModelChildAlgorithm(algorithm)
        for name, value in map_outputs.items():
            step.addParameterSources(name, [QgsProcessingModelChildParameterSource.fromStaticValue(value)])
        algorithm, parameters = QgsProcessingModelAlgorithm("model"), {}
        algorithm.addChildAlgorithm(step)
    if runner == "task":
        is_ok, message = run_task("makemap", parameters, project)
        assert not is_ok
    else:
        log = LogRecorder()
        with pytest.raises(QgsProcessingException) as failure:
            processing.run(algorithm, parameters, feedback=log)
        message = " ".join([str(failure.value), *log.lines])
    assert str(transaction.build_write_error(map_outputs["PDF"])).strip() in message
    assert read_directory(tmp_path) == before


def test_background_task_builds_its_layout_on_the_main_thread(map_outputs, project, tmp_path, monkeypatch):
    build_print_layout, threads = map_project.build_print_layout, []

    def record_thread(*arguments):
        threads.append(QThread.currentThread())
        return build_print_layout(*arguments)

    monkeypatch.setattr(map_project, "build_print_layout", record_thread)
    is_ok, log = run_task("makemap", map_outputs, project)
    assert is_ok, log
    assert threads == [QCoreApplication.instance().thread()]
    assert (tmp_path / "map.pdf").read_bytes().startswith(b"%PDF")


def test_task_that_waits_for_a_blocked_main_thread_can_be_cancelled(map_outputs, project, tmp_path, monkeypatch):
    before, log, wait = read_directory(tmp_path), LogRecorder(), main_thread.wait
    task, _context = create_task("makemap", map_outputs, project, log)
    monkeypatch.setattr(main_thread, "wait", lambda *arguments: (log.cancel(), wait(*arguments))[1])
    QgsApplication.taskManager().addTask(task)
    # No events are processed meanwhile, as when QGIS exits.
    deadline = time.monotonic() + TIMEOUT_MS / 1000
    while CANCELLED not in log.lines and time.monotonic() < deadline:
        time.sleep(0.02)
    assert CANCELLED in log.lines
    while QgsApplication.taskManager().countActiveTasks():
        QCoreApplication.processEvents()
    assert read_directory(tmp_path) == before


def test_replaced_table_is_read_with_its_new_columns_beside_an_open_layer(tmp_path):
    path = tmp_path / "all.gpkg"
    for table in ("counts", "b"):
        run_tool("expectedcounts", **FIRST_PERIOD, OUTPUT=format_table_uri(path, table))
    counts = QgsVectorLayer(f"{path}|layername=counts")
    assert sum_cases(counts) == sum_cases(f"{path}|layername=b")
    result = run_tool("smr", INPUT=create_layer(observed=[3], expected=[2.0]), OUTPUT=format_table_uri(path, "b"))
    assert result["smr"] == [1.5]


def test_special_file_is_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "out.csv")
    with raises_message(reason=ANY):
        run_tool("smr", INPUT=create_layer(observed=[1], expected=[1.0]), OUTPUT=str(tmp_path / "out.csv"))
    assert (tmp_path / "out.csv").is_fifo()
