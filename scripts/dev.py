"""Map the sample, test, lint and package the plugin. Needs only Python: QGIS is fetched on first use."""

import argparse
import subprocess
import sys
from pathlib import Path

from checkout import ROOT
from environments import CONDA_PACKAGES, prepare_qgis_environment, prepare_tool_environment
from lint import run_linters
from plugin_zip import URL_KEYS, build_zip, parse_url
from qgis_runner import run_in_environment

INTERRUPTED_EXIT_CODE = 130
QUICK_SELECTION = ["-m", "not slow", "tests/core", "tests/algorithms/test_contract.py::test_public_names_are_stable"]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)

    def add_command(name: str, summary: str) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        command.add_argument(
            "--libraries", choices=CONDA_PACKAGES, default="newest", help="numpy, scipy and pandas (default: newest)"
        )
        return command

    add_command("map", "map the sample data to GeoPackages, a QGIS project, a PNG and a report").add_argument(
        "output_directory", nargs="?", type=Path, default=ROOT / "output", help="default: output, in the checkout"
    )
    add_command("test", "run the tests in real QGIS; other arguments go to pytest")
    add_command("test-quick", "run the quick core tests and each tool once")
    commands.add_parser("test-core", help="run the core tests without QGIS, with warnings as errors")
    commands.add_parser("lint", help="check style, formatting and types")
    package = commands.add_parser("zip", help="build the file for QGIS's 'Install from ZIP' in dist; needs no QGIS")
    for key in URL_KEYS:
        package.add_argument(f"--{key}", type=parse_url, metavar="URL", help="required by the QGIS plugin repository")
    run = add_command("run", "run any program in the QGIS environment")
    run.add_argument("program")
    run.add_argument("program_arguments", nargs=argparse.REMAINDER, metavar="...")

    arguments, unknown = parser.parse_known_args()
    if unknown and arguments.command not in ("test", "test-quick", "test-core"):
        parser.error(f"unrecognised arguments: {' '.join(unknown)}")
    arguments.pytest_arguments = unknown
    return arguments


def main() -> int:
    arguments = parse_arguments()
    if arguments.command == "zip":
        urls = {key: url for key in URL_KEYS if (url := getattr(arguments, key))}
        print(build_zip(ROOT / "dist", urls))
        if missing := [f"--{key}" for key in URL_KEYS if key not in urls]:
            print(f"To upload it to the QGIS plugin repository, also give {', '.join(missing)}.", file=sys.stderr)
        return 0
    if arguments.command == "lint":
        return run_linters(prepare_tool_environment())
    if arguments.command == "test-core":
        options = ["-W", "error", "-o", "testpaths=tests/core", *arguments.pytest_arguments]
        return subprocess.call([prepare_tool_environment(), "-m", "pytest", *options], cwd=ROOT)

    prefix = prepare_qgis_environment(arguments.libraries)
    if arguments.command == "map":
        return run_in_environment(prefix, ["python", ROOT / "scripts" / "map_sample.py", arguments.output_directory])
    if arguments.command in ("test", "test-quick"):
        selection = QUICK_SELECTION if arguments.command == "test-quick" else []
        return run_in_environment(prefix, ["pytest", *selection, *arguments.pytest_arguments], cwd=ROOT)
    return run_in_environment(prefix, [arguments.program, *arguments.program_arguments])


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED_EXIT_CODE)
