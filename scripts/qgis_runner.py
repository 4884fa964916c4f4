"""Run a program in a QGIS environment: headless, offline and with a temporary profile."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from environments import WINDOWS


def run_in_environment(prefix: Path, command: Sequence[str | Path], cwd: Path | None = None) -> int:
    """Run the command and return its exit status."""
    with tempfile.TemporaryDirectory(prefix="diseasemap-profile-") as profile:
        variables = {
            "QT_QPA_PLATFORM": "offscreen",
            "QGIS_CUSTOM_CONFIG_PATH": profile,
            "XDG_RUNTIME_DIR": profile,
            **os.environ,
            **_build_activation_variables(prefix),
        }
        program = shutil.which(str(command[0]), path=variables["PATH"])
        if program is None:
            sys.exit(f"There is no program called {command[0]}.")
        return subprocess.run([program, *command[1:]], env=variables, cwd=cwd, check=False).returncode


def _build_activation_variables(prefix: Path) -> dict[str, str]:
    """Return what conda's activation scripts would set for QGIS, so that no shell is needed."""
    if WINDOWS:
        native = prefix / "Library"
        programs = [prefix, native / "bin", prefix / "Scripts"]
        qgis_python = native / "python"
        qt_plugins = [native / "qtplugins", native / "plugins"]
    else:
        native = prefix
        programs = [prefix / "bin"]
        qgis_python = prefix / "share" / "qgis" / "python"
        qt_plugins = [prefix / "plugins"]
    return {
        "CONDA_PREFIX": str(prefix),
        "PATH": _join_paths(*programs, os.environ["PATH"]),
        # This directory is included so that benchmarks and one-off scripts can import checkout.py.
        "PYTHONPATH": _join_paths(qgis_python / "plugins", qgis_python, Path(__file__).resolve().parent),
        "PYTHONNOUSERSITE": "1",
        "QGIS_PREFIX_PATH": str(native),
        "QT_PLUGIN_PATH": _join_paths(*qt_plugins),
        "GDAL_DATA": str(native / "share" / "gdal"),
        "GDAL_DRIVER_PATH": str(native / "lib" / "gdalplugins"),
        "CPL_ZIP_ENCODING": "UTF-8",
        "PROJ_DATA": str(native / "share" / "proj"),
        # With the network on, a NAD27 layer such as the sample makes PROJ download a grid.
        "PROJ_NETWORK": "OFF",
    }


def _join_paths(*directories: str | Path) -> str:
    return os.pathsep.join(map(str, directories))
