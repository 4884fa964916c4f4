"""Helpers for tests of output files, background tasks and file locking."""

import os
from pathlib import Path

from qgis.core import QgsApplication, QgsProcessingAlgRunnerTask, QgsProcessingContext, QgsVectorLayer
from qgis.PyQt.QtCore import QEventLoop, QTimer

from toolbox import SAMPLE, LogRecorder, read_column

# The sample has 667 cases in its first period and 836 in its second.
FIRST_PERIOD = {"INPUT": SAMPLE, "CASES": "SID74", "POPULATION": "BIR74"}
SECOND_PERIOD = {"INPUT": SAMPLE, "CASES": "SID79", "POPULATION": "BIR79"}
TIMEOUT_MS = 120_000


def read_directory(directory):
    """Every file's content by name. A subdirectory, such as a staging directory, maps to None."""
    return {path.name: path.read_bytes() if path.is_file() else None for path in directory.iterdir()}


def format_table_uri(path, table):
    return f"ogr:dbname='{path}' table=\"{table}\" (geom)"


def sum_cases(source):
    layer = source if isinstance(source, QgsVectorLayer) else QgsVectorLayer(str(source))
    return sum(map(float, read_column(layer, "observed")))


def create_task(tool, parameters, project, log):
    context = QgsProcessingContext()
    context.setProject(project)
    context.setFeedback(log)
    algorithm = QgsApplication.processingRegistry().algorithmById(f"diseasemap:{tool}")
    return QgsProcessingAlgRunnerTask(algorithm, parameters, context, log), context


def run_task(tool, parameters, project):
    """Run in the background, as the toolbox does. Return whether it succeeded, and the log."""
    log, loop, outcomes = LogRecorder(), QEventLoop(), []
    task, _context = create_task(tool, parameters, project, log)
    task.executed.connect(lambda is_ok, _: (outcomes.append(is_ok), loop.quit()))
    QTimer.singleShot(TIMEOUT_MS, loop.quit)
    QgsApplication.taskManager().addTask(task)
    loop.exec()
    return outcomes[0], "\n".join(log.lines)


def list_open_files():
    return {os.path.realpath(descriptor) for descriptor in Path("/proc/self/fd").iterdir()}


def apply_windows_locking(monkeypatch):
    """As on Windows, a file that this process has open can be neither renamed, replaced nor deleted."""

    def guard(operation):
        def run_unless_open(*paths, dir_fd=None):
            directory = f"/proc/self/fd/{dir_fd}" if dir_fd else ""
            if list_open_files() & {os.path.realpath(Path(directory, path)) for path in paths}:
                raise PermissionError(13, "The file is being used by another process")
            return operation(*paths, **({"dir_fd": dir_fd} if dir_fd else {}))

        return run_unless_open

    for name in ("replace", "rename", "unlink"):
        monkeypatch.setattr(os, name, guard(getattr(os, name)))
