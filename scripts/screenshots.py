"""Take the manual's screenshots of dialogs and maps in the real QGIS window.

Usage: python3 scripts/dev.py run python scripts/screenshots.py
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
import traceback
from pathlib import Path
from typing import Any

from checkout import ROOT, register_package

IMAGE_DIRECTORY = ROOT / "docs" / "images"
# By default, QGIS fetches news and fonts as it starts.
OFFLINE_SETTINGS = r"""[fonts]
downloadMissingFonts=false
[app]
news-feed\items\httpsfeedqgisorg\disabled=true
"""


def save_screenshot(widget: Any, name: str) -> None:
    from qgis.core import QgsApplication

    deadline = time.monotonic() + 1.5
    while time.monotonic() < deadline:
        QgsApplication.processEvents()
    widget.grab().save(str(IMAGE_DIRECTORY / f"{name}.png"))


def run_tool(tool: str, image_name: str = "", **parameters: Any) -> Any:
    """Run a tool, after a screenshot of its dialog if `image_name` is set, and return its layer."""
    import processing
    from processing.tools.dataobjects import createContext
    from qgis.core import QgsProcessingUtils

    if image_name:
        dialog = processing.createAlgorithmDialog(f"diseasemap:{tool}", parameters)
        dialog.resize(900, 760 if "scan" in tool else 640)
        dialog.show()
        save_screenshot(dialog, image_name)
        dialog.close()
    results = processing.runAndLoadResults(f"diseasemap:{tool}", {"OUTPUT": "TEMPORARY_OUTPUT", **parameters})
    return QgsProcessingUtils.mapLayerFromString(results["OUTPUT"], createContext())


def capture_layers(iface: Any, layers: list[Any], image_name: str) -> None:
    from qgis.core import QgsProject

    for node in QgsProject.instance().layerTreeRoot().findLayers():
        node.setItemVisibilityChecked(node.layer() in layers)
        node.setExpanded(node.layer() in layers)
    iface.setActiveLayer(layers[-1])
    iface.mapCanvas().setDestinationCrs(layers[-1].crs())
    iface.zoomToActiveLayer()
    iface.messageBar().clearWidgets()
    save_screenshot(iface.mainWindow(), image_name)


def take_screenshots(iface: Any) -> None:
    from qgis.core import QgsProject
    from qgis.PyQt.QtCore import Qt
    from qgis.PyQt.QtWidgets import QDockWidget

    import diseasemap

    plugin = diseasemap.classFactory(iface)
    plugin.initGui()
    window = iface.mainWindow()
    window.resize(1150, 600)
    for dock in window.findChildren(QDockWidget):
        dock.setVisible(dock.objectName() == "Layers")
    window.resizeDocks([window.findChild(QDockWidget, "Layers")], [350], Qt.Orientation.Horizontal)

    counties = run_tool("loadsample")
    inputs = {"INPUT": counties, "CASES": "SID74", "POPULATION": "BIR74"}
    run_tool("makemap", "make_map", **inputs, TITLE="Sudden infant deaths, 1974-78")
    root = QgsProject.instance().layerTreeRoot()
    outlines, smoothed, _, raw = (node.layer() for node in root.children()[0].findLayers())
    capture_layers(iface, [outlines, smoothed], "smoothed_risk")
    capture_layers(iface, [raw], "raw_smr")
    for group in root.findGroups():
        root.removeChildNode(group)

    # The dialog shows the files' paths, so they are given without a directory.
    for example, name in (("04_acs_wide.cases.csv", "cases.csv"), ("04_acs_wide.pop.csv", "census.csv")):
        shutil.copy(ROOT / "tests" / "data" / "messy" / example, name)
    table = run_tool("importcounts", "import_table", CASES_FILE="cases.csv", POPULATION_FILE="census.csv")
    capture_layers(iface, [run_tool("directrates", INPUT=table, AREAS=counties, STANDARD=1)], "direct_rates")

    def keep_only_counties() -> None:
        QgsProject.instance().removeMapLayers(list(QgsProject.instance().mapLayers().keys() - {counties.id()}))

    def get_layer(name: str) -> Any:
        return QgsProject.instance().mapLayersByName(name)[-1]

    keep_only_counties()
    inputs = {"INPUT": run_tool("loadsample", DATA=1), "AREAS": counties, "AREAS_POPULATION": "BIR74"}
    areas = run_tool("spacetimescan", "space_time_scan", **inputs, CLUSTERS="TEMPORARY_OUTPUT")
    capture_layers(iface, [get_layer("Clusters"), areas], "cluster")
    keep_only_counties()
    surface = run_tool(
        "prevalencesurface", INPUT=run_tool("loadsample", DATA=2), REGION=counties, EXCEEDANCE="TEMPORARY_OUTPUT"
    )
    capture_layers(iface, [surface], "prevalence")
    capture_layers(iface, [get_layer("How sure it is")], "prevalence_certainty")


def run_in_qgis() -> None:
    from qgis.utils import iface

    register_package()
    try:
        take_screenshots(iface)
    except Exception:  # noqa: BLE001 - QGIS would show it in a window that nobody can close
        traceback.print_exc(file=sys.__stderr__)
        os._exit(1)
    os._exit(0)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as profile_directory:
        Path(profile_directory, "offline.ini").write_text(OFFLINE_SETTINGS)
        Path(profile_directory, "start.py").write_text("import screenshots; screenshots.run_in_qgis()")
        options = ["--profiles-path", profile_directory, "--globalsettingsfile", "offline.ini", "--code", "start.py"]
        # QGIS requires DISPLAY to be set, though it draws off screen.
        settings = {"DISPLAY": "none", **os.environ}
        command = ["qgis", "--nologo", "--noversioncheck", *options]
        sys.exit(subprocess.run(command, cwd=profile_directory, env=settings, check=False).returncode)
