"""Cancellation, concurrent runs, exhausted disk space or memory, and plugin reloading."""

import json
import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from qgis.core import (
    QgsApplication,
    QgsProcessingAlgRunnerTask,
    QgsProcessingContext,
    QgsProcessingException,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QEventLoop

import toolbox
from checkout import ROOT
from diseasemap.algorithms.framework.runner.feedback import ProcessingFeedback
from diseasemap.algorithms.registry import TOOLS
from input_mutations import request_all_outputs
from message_assertions import raises_cancellation
from toolbox import LogRecorder, run_tool


def build_output_paths(directory, tool):
    directory.mkdir(exist_ok=True)
    suffixes = {declaration.name: getattr(declaration, "suffix", "gpkg") for declaration in tool.get_declarations()}
    return {name: str(directory / f"{name}.{suffixes[name]}") for name in request_all_outputs(tool)}


def run_in_subprocess(script, *arguments):
    paths = {"PYTHONPATH": os.pathsep.join([os.environ["PYTHONPATH"], str(ROOT / "tests")])}
    command = [sys.executable, "-c", script, *map(str, arguments)]
    process = subprocess.run(command, env=os.environ | paths, capture_output=True, text=True, check=False)
    assert process.returncode == 0, process.stderr
    assert "Traceback" not in process.stderr
    return json.loads(process.stdout)


@pytest.mark.parametrize("tool", TOOLS, ids=lambda tool: tool.tool_id)
def test_cancellation_during_computation_is_prompt_and_writes_no_files(tool, sample_parameters, tmp_path, monkeypatch):
    log, threads, late_reports = LogRecorder(), set(threading.enumerate()), []
    set_progress = ProcessingFeedback.set_progress

    def record_late_report(feedback, fraction):
        if log.isCanceled():
            late_reports.append(fraction)
        set_progress(feedback, fraction)

    monkeypatch.setattr(ProcessingFeedback, "set_progress", record_late_report)
    # Computing spans 20% to 60% of the progress bar.
    log.progressChanged.connect(lambda percent: percent >= 32 and log.cancel())
    with raises_cancellation():
        run_tool(tool.tool_id, log, **sample_parameters[tool.tool_id] | build_output_paths(tmp_path, tool))
    assert (late_reports, list(tmp_path.iterdir()), set(threading.enumerate()) - threads) == ([], [], set())


@pytest.mark.parametrize("tool_ids", [("scan", "scan"), ("bym", "hotspots"), ("makemap", "countregression")])
def test_concurrent_runs_match_sequential_runs(tool_ids, sample_parameters, project, tmp_path):
    loop, finished, running = QEventLoop(), [], []
    QgsApplication.taskManager().threadPool().setMaxThreadCount(2)
    for number, tool_id in enumerate(tool_ids):
        algorithm = QgsApplication.processingRegistry().algorithmById(f"diseasemap:{tool_id}")
        context, log, path = QgsProcessingContext(), LogRecorder(), str(tmp_path / f"{number}.gpkg")
        context.setProject(project)
        task = QgsProcessingAlgRunnerTask(algorithm, sample_parameters[tool_id] | {"OUTPUT": path}, context, log)
        task.executed.connect(lambda ok, _: (finished.append(ok), len(finished) == len(tool_ids) and loop.quit()))
        running.append((task, context, log, path))
    for task, *_ in running:
        QgsApplication.taskManager().addTask(task)
    loop.exec()
    assert all(finished), [log.lines for _, _, log, _ in running]
    for tool_id, (*_, path) in zip(tool_ids, running):
        concurrent, sequential = toolbox.ToolRun({"OUTPUT": path}, ""), run_tool(tool_id, **sample_parameters[tool_id])
        assert all(
            concurrent[name] == sequential[name] for name in sequential.get_layer().fields().names() if name != "fid"
        )


FULL_DISK_SCRIPT = """
import json, resource, sys
from pathlib import Path
from qgis.core import QgsProcessingException
import toolbox

sample_parameters, outcomes = toolbox.build_sample_parameters(), {}
for tool, output, suffix in json.loads(sys.argv[2]):
    for fraction in (None, 0, 0.3, 0.99):
        path = Path(sys.argv[1], f"{suffix} {fraction}", f"out.{suffix}")
        path.parent.mkdir()
        size_limit = resource.RLIM_INFINITY if fraction is None else int(fraction * full_size)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size_limit, resource.RLIM_INFINITY))
        try:
            text = toolbox.run_tool(tool, **sample_parameters[tool], **{output: str(path)}).log
        except QgsProcessingException as error:
            text = str(error)
        resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        if fraction is None:
            full_size = max(file.stat().st_size for file in path.parent.iterdir())
        else:
            outcomes[str(path)] = text
print(json.dumps(outcomes))
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no limit on a file's size")
def test_full_disk_raises_and_leaves_no_partial_file(tmp_path):
    outputs = [("smr", "OUTPUT", suffix) for suffix in ("gpkg", "shp", "geojson", "csv", "xlsx")]
    outputs += [("moran", "REPORT", "html"), ("intensitysurface", "OUTPUT", "tif"), ("makemap", "PDF", "pdf")]
    faults = {}
    for path, text in run_in_subprocess(FULL_DISK_SCRIPT, tmp_path, json.dumps(outputs)).items():
        remaining_files = [file.name for file in Path(path).parent.iterdir()]
        # The disk may have had space for a GeoPackage's rows, but not for its style.
        is_complete = (
            path.endswith(".gpkg") and remaining_files and len(list(QgsVectorLayer(path).getFeatures())) == 100
        )
        if not is_complete and (remaining_files or f"Cannot write '{path}'" not in text):
            faults[Path(path).parent.name] = text[-150:], remaining_files
    assert not faults


def test_memory_error_becomes_processing_exception(sample_parameters, tmp_path, monkeypatch):
    monkeypatch.setattr(ProcessingFeedback, "log_info", lambda feedback, message: bytearray(2**60))
    with pytest.raises(QgsProcessingException, match=r"^The computer ran out of memory"):
        run_tool("smr", **sample_parameters["smr"], OUTPUT=str(tmp_path / "out.gpkg"))
    assert list(tmp_path.iterdir()) == []


RELOAD_SCRIPT = """
import gc, json, sys
from unittest.mock import Mock
from qgis.core import QgsApplication
from qgis.PyQt.QtWidgets import QMainWindow
import checkout, toolbox

registry, window, menu, states = QgsApplication.processingRegistry(), QMainWindow(), [], []
registry.removeProvider("diseasemap")
iface = Mock(mainWindow=lambda: window)
iface.addPluginToMenu = lambda title, action: menu.append(action)
iface.removePluginMenu = lambda title, action: menu.remove(action)
for _ in range(2):
    # Unload the plugin's modules, as QGIS does.
    for name in [name for name in sys.modules if name.startswith("diseasemap")]:
        del sys.modules[name]
    gc.collect()
    checkout.register_package.__wrapped__()
    plugin = sys.modules["diseasemap"].classFactory(iface)
    plugin.initGui()
    result = toolbox.run_tool("makemap", INPUT=toolbox.SAMPLE, CASES="SID74", POPULATION="BIR74")
    loaded = len(registry.providerById("diseasemap").algorithms()), len(menu)
    plugin.unload()
    feature_count = len(toolbox.get_legend_labels(result.get_layer()))
    states.append([*loaded, registry.providerById("diseasemap") is None, len(menu), feature_count])
print(json.dumps(states))
"""


def test_plugin_reloads_and_its_layers_remain_valid_after_unload():
    first, second = run_in_subprocess(RELOAD_SCRIPT)
    tools, actions, *unloaded = first
    assert first == second
    assert (tools > len(TOOLS), actions > 0, unloaded) == (True, True, [True, 0, 100])
