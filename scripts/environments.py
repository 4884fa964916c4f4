"""Build the development environments in the user's cache directory, once for each package list."""

import hashlib
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

WINDOWS = sys.platform == "win32"

TEST_PACKAGES = ["pytest", "hypothesis"]
# conda-forge builds QGIS 3.40 only for Python 3.11, which is too old for the plugin.
# Unconstrained, the solver picks an old SQLite that GDAL cannot load.
_QGIS_PACKAGES = ["qgis=3.44", "python=3.12", "sqlite>=3.45", "pip", "setuptools>=77", *TEST_PACKAGES]
# The oldest supported libraries are those of Ubuntu 24.04.
CONDA_PACKAGES = {"newest": _QGIS_PACKAGES, "oldest": [*_QGIS_PACKAGES, "numpy=1.26", "scipy=1.11", "pandas=2.1"]}
NEWEST_LIBRARIES = ["numpy>=2.6", "scipy>=1.18", "pandas>=3.1"]
# PyPI has each release before conda-forge does, and QGIS for Windows takes its libraries from there.
PIP_PACKAGES = {"newest": NEWEST_LIBRARIES, "oldest": []}
# The linters are held to one series so that a new release cannot fail unchanged code.
LINTERS = ["ruff==0.17.*", "mypy==2.5.*", "import-linter==2.*"]
TOOL_PACKAGES = [*LINTERS, "charset-normalizer", "jinja2", *NEWEST_LIBRARIES, *TEST_PACKAGES]
INSTALLER = "py-rattler==0.30.*"

LOCK_TIMEOUT_SECONDS = 3600


def get_cache_directory() -> Path:
    """Return the directory of the environments and their downloads. Deleting it is always safe."""
    if override := os.environ.get("DISEASEMAP_CACHE"):
        return Path(override).resolve()
    if WINDOWS:
        return Path(os.environ["LOCALAPPDATA"], "diseasemap")
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "diseasemap")


def prepare_qgis_environment(libraries: str) -> Path:
    """Return the prefix of a conda environment with QGIS and the "newest" or the "oldest" `libraries`."""
    conda_packages, pip_packages = CONDA_PACKAGES[libraries], PIP_PACKAGES[libraries]

    def install(prefix: Path) -> None:
        with tempfile.TemporaryDirectory() as installer:
            python = _create_venv(Path(installer), [INSTALLER])
            script = Path(__file__).with_name("conda_install.py")
            downloads = get_cache_directory() / "downloads"
            subprocess.run([python, "-I", script, prefix, downloads, *conda_packages], check=True)
        if pip_packages:
            _run_pip_install(prefix / ("python.exe" if WINDOWS else "bin/python"), pip_packages)

    return _prepare_environment("qgis-3.44", [*conda_packages, *pip_packages], install)


def prepare_tool_environment() -> Path:
    """Return the interpreter of a virtual environment with the linters and the newest libraries, but no QGIS."""
    requirements = [sys.version, *TOOL_PACKAGES]
    return _get_venv_python(_prepare_environment("tools", requirements, partial(_create_venv, packages=TOOL_PACKAGES)))


def _prepare_environment(name: str, requirements: list[str], install: Callable[[Path], object]) -> Path:
    fingerprint = hashlib.sha256(" ".join(requirements).encode()).hexdigest()[:8]
    prefix = get_cache_directory() / f"{name}-{fingerprint}"
    # Written last, so that an interrupted installation is not treated as complete.
    marker = prefix / ".finished"
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with _acquire_lock(prefix.with_name(f"{prefix.name}.lock")):
        if not marker.exists():
            print(f"Installing {name} in {prefix} (first use only)", file=sys.stderr)
            shutil.rmtree(prefix, ignore_errors=True)
            try:
                install(prefix)
            except subprocess.CalledProcessError:
                sys.exit(f"{name} could not be installed: see above. Run the same command to try again.")
            marker.touch()
    return prefix


@contextmanager
def _acquire_lock(lock_file: Path) -> Iterator[None]:
    # SQLite has the standard library's only portable file lock that is released when its process exits.
    with closing(sqlite3.connect(lock_file, timeout=LOCK_TIMEOUT_SECONDS)) as connection:
        connection.execute("BEGIN EXCLUSIVE")
        yield


def _get_venv_python(prefix: Path) -> Path:
    return prefix / ("Scripts" if WINDOWS else "bin") / "python"


def _create_venv(prefix: Path, packages: list[str]) -> Path:
    subprocess.run([sys.executable, "-m", "venv", prefix], check=True)
    _run_pip_install(_get_venv_python(prefix), packages)
    return _get_venv_python(prefix)


def _run_pip_install(python: Path, packages: list[str]) -> None:
    subprocess.run([python, "-I", "-m", "pip", "install", "-qq", "--upgrade", *packages], check=True)
