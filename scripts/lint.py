"""Check the style and formatting of all code, and the plugin's types and import layers."""

import subprocess
import tempfile
from pathlib import Path

from checkout import PACKAGE, ROOT


def run_linters(python: Path) -> int:
    """Run every check, even after one fails, and return 1 if any did."""
    statuses = [
        subprocess.call([python, "-m", "ruff", "check"], cwd=ROOT),
        subprocess.call([python, "-m", "ruff", "format", "--check"], cwd=ROOT),
        *_check_package(python),
    ]
    return int(any(statuses))


def _check_package(python: Path) -> list[int]:
    # Both tools take a package's name from its directory, and a checkout can be called anything.
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, PACKAGE).symlink_to(ROOT, target_is_directory=True)
        settings = ROOT / "pyproject.toml"
        mypy = [python, "-m", "mypy", "--config-file", settings, "--cache-dir", ROOT / ".mypy_cache", "-p", PACKAGE]
        import_linter = [python.with_name("lint-imports"), settings, "--no-cache"]
        return [subprocess.call(command, cwd=directory) for command in (mypy, import_linter)]
