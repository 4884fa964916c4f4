"""Behaviour in a QGIS whose Python, libraries or model designer differ from the tested versions."""

import configparser
import shutil
import sys
import tomllib
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
import scipy
from qgis.core import QgsApplication, QgsProcessingException
from qgis.PyQt import sip
from qgis.PyQt.QtWidgets import QWidget

import diseasemap
from checkout import PACKAGE, ROOT
from diseasemap import python_version
from diseasemap.algorithms.framework.runner.libraries import MIN_LIBRARY_VERSIONS
from diseasemap.plugin import DiseaseMappingPlugin
from installation import get_plugins_directory, run_qgis_process
from plugin_zip import METADATA, build_zip
from toolbox import MESSY, create_table, run_tool


def test_minimum_versions_agree_in_all_declarations():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    python = ".".join(map(str, python_version.MIN_PYTHON_VERSION))
    versions = {name.replace("_", "-"): version for name, version in MIN_LIBRARY_VERSIONS.items()}
    assert project["requires-python"] == f">={python}"
    assert project["dependencies"] == [f"{name}>={version}" for name, version in versions.items()]
    metadata = configparser.ConfigParser()
    metadata.read(METADATA, encoding="utf-8")
    for name, version in {"python": python, **versions}.items():
        assert f"{name} {version}" in metadata["general"]["about"].lower()


def test_outdated_python_gives_one_message_in_the_desktop(monkeypatch):
    monkeypatch.setattr(python_version, "sys", SimpleNamespace(version_info=(3, 9, 5)))
    iface = Mock()
    plugin = diseasemap.classFactory(iface)
    plugin.initGui()
    plugin.unload()
    ((message, *_),) = [call.args for call in iface.messageBar().pushMessage.call_args_list]
    assert "Python 3.12 or later" in message
    assert "has Python 3.9." in message
    iface.addPluginToMenu.assert_not_called()


@pytest.mark.skipif(python_version.is_python_supported(), reason="needs a QGIS with an outdated Python")
def test_outdated_python_gives_one_message_in_qgis_process(tmp_path):
    shutil.unpack_archive(build_zip(tmp_path), get_plugins_directory(tmp_path))
    run_qgis_process(tmp_path, "plugins", "enable", PACKAGE)
    errors = run_qgis_process(tmp_path, "plugins", "list").stderr
    assert errors.count("Python 3.12 or later") == 1
    assert "Traceback" not in errors


def test_outdated_libraries_are_named_in_one_message(monkeypatch):
    monkeypatch.setattr(np, "__version__", "1.20.1")
    monkeypatch.setattr(scipy, "__version__", "1.5.1")
    with pytest.raises(
        QgsProcessingException, match=r"numpy 1\.26, scipy 1\.11.*numpy 1\.20\.1, scipy 1\.5\.1"
    ) as error:
        run_tool("smr", INPUT=create_table(observed=[1], expected=[1.0]))
    assert "Traceback" not in str(error.value)


def test_failure_in_a_library_imported_during_the_run_names_its_version(monkeypatch):
    def read_csv(*arguments, **options):
        monkeypatch.setattr(pd, "__version__", "1.3.3")
        raise TypeError("unexpected keyword argument")

    monkeypatch.setattr(pd, "read_csv", read_csv)
    with pytest.raises(QgsProcessingException, match=r"pandas 2\.1.*pandas 1\.3\.3") as error:
        run_tool("importcounts", CASES_FILE=str(MESSY / "01_wonder_tab.txt"))
    assert "Traceback" not in str(error.value)


def test_model_opens_in_a_designer_without_the_update_signal(monkeypatch):
    designer, provider = QWidget(), Mock()
    module = SimpleNamespace(ModelerDialog=SimpleNamespace(create=lambda model: designer))
    monkeypatch.setitem(sys.modules, "processing.modeler.ModelerDialog", module)
    monkeypatch.setattr(type(QgsApplication.processingRegistry()), "providerById", lambda *_: provider)
    DiseaseMappingPlugin(Mock()).open_model("riskmap")
    assert designer.isVisible()
    provider.refreshAlgorithms.assert_not_called()
    sip.delete(designer)
    provider.refreshAlgorithms.assert_called_once()
