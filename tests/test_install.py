"""Every way of installing gives a plugin that maps the sample in a fresh profile, through qgis_process."""

import configparser
import json
import shutil
import sys
import zipfile
from importlib.metadata import distributions
from pathlib import Path

import pytest
from qgis.core import QgsRenderContext, QgsVectorLayer

import reference
from checkout import PACKAGE, ROOT, start_qgis
from installation import get_plugins_directory, requires_supported_python, run_command, run_qgis_process
from plugin_zip import build_zip, list_shipped_files, read_plugin_version

OFFLINE = ["--no-deps", "--no-build-isolation", "--no-index", "--no-cache-dir"]
REPOSITORY_LIMIT_BYTES = 25_000_000


def run_pip(*arguments):
    run_command(sys.executable, "-m", "pip", *arguments, *OFFLINE)


def install_with_pip(source, plugins):
    run_pip("install", "--no-compile", "--target", plugins, source)
    assert [(distribution.name, distribution.version) for distribution in distributions(path=[str(plugins)])] == [
        (PACKAGE, read_plugin_version())
    ]


def copy_checkout(working_directory):
    """A copy includes uncommitted changes, and keeps setuptools' build directories out of the checkout."""
    ignored = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "dist", "node_modules", "output")
    return shutil.copytree(ROOT, working_directory / "any-name", ignore=ignored)


def install_zip(plugins, working_directory):
    shutil.unpack_archive(build_zip(working_directory), plugins)


def install_wheel(plugins, working_directory):
    run_pip("wheel", "--wheel-dir", working_directory, copy_checkout(working_directory))
    (wheel,) = working_directory.glob("*.whl")
    install_with_pip(wheel, plugins)


def install_git_url(plugins, working_directory):
    repository = copy_checkout(working_directory)
    git = ["git", "-C", repository, "-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    run_command(*git, "init")
    run_command(*git, "add", ".")
    run_command(*git, "commit", "--no-gpg-sign", "--message", "Test")
    install_with_pip(f"git+{repository.as_uri()}", plugins)


def list_files(directory):
    return {path.relative_to(directory) for path in directory.rglob("*") if path.is_file()}


@requires_supported_python
@pytest.mark.parametrize("install", [install_zip, install_wheel, install_git_url])
def test_installed_plugin_maps_the_sample(install, tmp_path):
    home = tmp_path / "qgis"
    plugins = get_plugins_directory(home)
    install(plugins, tmp_path)
    assert list_files(plugins / PACKAGE) == {path.relative_to(ROOT) for path in list_shipped_files()}

    run_qgis_process(home, "plugins", "enable", PACKAGE)
    process = run_qgis_process(
        home,
        *("run", "diseasemap:makemap", "--json", "--"),
        f"INPUT={plugins / PACKAGE / 'resources' / 'sample' / 'nc_sids.gpkg'}",
        *("CASES=SID74", "POPULATION=BIR74"),
        *(f"{output}={tmp_path / output}.gpkg" for output in ("OUTPUT", "OUTLINES", "PUBLIC")),
        f"REPORT={tmp_path / 'report.html'}",
        f"PDF={tmp_path / 'map.pdf'}",
    )
    results = json.loads(process.stdout)["results"]

    assert "Anson" in Path(results["REPORT"]).read_text(encoding="utf-8")
    assert Path(results["PDF"]).read_bytes().startswith(b"%PDF")

    start_qgis()
    risk = QgsVectorLayer(results["OUTPUT"])
    assert risk.featureCount() == 100
    (anson,) = risk.getFeatures("NAME = 'Anson'")
    # R's values for the county with the highest ratio.
    assert anson["observed"] == 15
    assert anson["expected"] == pytest.approx(3.17366848)
    assert anson["smr"] == pytest.approx(4.72639158)
    mcmc = reference.read_table("bayes_bym2_nc_sids74.csv").set_index("id").loc[anson["FIPS"]]
    assert anson["rr"] == pytest.approx(mcmc["mean"], abs=0.05 * mcmc["sd"])
    assert "rr" in risk.renderer().usedAttributes(QgsRenderContext())
    assert risk.fields().field("rr").alias()

    outlines = QgsVectorLayer(results["OUTLINES"])
    assert any(outline.geometry().contains(anson.geometry().centroid()) for outline in outlines.getFeatures())


def test_zip_meets_the_plugin_repositorys_rules(tmp_path):
    built = build_zip(tmp_path)
    with zipfile.ZipFile(built) as archive:
        paths = [Path(name) for name in archive.namelist()]
    assert built.stat().st_size < REPOSITORY_LIMIT_BYTES
    assert {path.parts[0] for path in paths} == {PACKAGE}
    top_level = {path.parts[1] for path in paths}
    assert top_level >= {"__init__.py", "metadata.txt", "LICENSE"}
    assert not top_level & {"tests", "scripts", "benchmarks"}
    assert not {path.suffix for path in paths} & {".pyc", ".sh", ".bat", ".so", ".dll", ".exe"}


def test_zip_command_adds_the_urls_to_the_metadata(tmp_path):
    urls = {key: f"https://example.org/disease%20mapping/{key}" for key in ("homepage", "repository", "tracker")}
    command = [sys.executable, copy_checkout(tmp_path) / "scripts" / "dev.py", "zip"]
    assert "--homepage, --repository, --tracker" in run_command(*command).stderr
    result = run_command(*command, *(f"--{key}={url}" for key, url in urls.items()))
    metadata = configparser.ConfigParser()
    metadata.read_string(zipfile.Path(result.stdout.strip(), f"{PACKAGE}/metadata.txt").read_text(encoding="utf-8"))
    assert urls.items() <= dict(metadata["general"]).items()
    assert result.stderr == ""


IMPORT_CORE_WITHOUT_QGIS = """
import importlib, pkgutil, sys

# None in sys.modules makes the import fail.
sys.modules.update(dict.fromkeys(["qgis", "processing", "PyQt5", "PyQt6", "osgeo"]))
import diseasemap.core

for module in pkgutil.walk_packages(diseasemap.core.__path__, "diseasemap.core."):
    print(importlib.import_module(module.name).__file__)
"""


def test_core_imports_without_qgis(tmp_path):
    install_zip(tmp_path, tmp_path)
    imported = run_command(sys.executable, "-E", "-c", IMPORT_CORE_WITHOUT_QGIS, cwd=tmp_path).stdout.splitlines()
    core = tmp_path / PACKAGE / "core"
    assert set(map(Path, imported)) == set(core.rglob("*.py")) - {core / "__init__.py"}
