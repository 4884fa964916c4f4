"""Paths of the plugin's own files."""

from pathlib import Path

from qgis.PyQt.QtGui import QIcon

ROOT = Path(__file__).parents[2]
RESOURCES = ROOT / "resources"


def get_icon_path(name: str) -> str:
    return str(ROOT / "icons" / f"{name}.svg")


def load_icon(name: str) -> QIcon:
    return QIcon(get_icon_path(name))
