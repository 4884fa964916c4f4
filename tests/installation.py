"""Runs an installed copy of the plugin through qgis_process, in a fresh profile."""

import os
import subprocess
from pathlib import Path

import pytest

from checkout import ROOT
from diseasemap.python_version import is_python_supported

requires_supported_python = pytest.mark.skipif(
    not is_python_supported(), reason="the plugin refuses to load in this Python"
)


def run_command(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result


def get_plugins_directory(home):
    return home / "profiles" / "default" / "python" / "plugins"


def run_qgis_process(home, *arguments):
    """Run outside the checkout, with nothing of it on Python's path, and with the plotting libraries blocked."""
    blocked_directory = home / "blocked"
    blocked_directory.mkdir(parents=True, exist_ok=True)
    for library in ("plotly", "matplotlib"):
        (blocked_directory / f"{library}.py").write_text(f"raise ModuleNotFoundError(name='{library}')")
    qgis_paths = [path for path in os.environ["PYTHONPATH"].split(os.pathsep) if Path(path) != ROOT / "scripts"]
    python_path = os.pathsep.join([str(blocked_directory), *qgis_paths])
    variables = {"QGIS_CUSTOM_CONFIG_PATH": str(home), "PYTHONPATH": python_path}
    return run_command("qgis_process", *arguments, env=os.environ | variables, cwd=home)
