"""A clear message where QGIS's Python is too old. That Python imports this module, so it keeps to 3.9's syntax."""

from __future__ import annotations

import sys
from typing import Any

from qgis.core import Qgis

# A test keeps this equal to pyproject.toml's.
MIN_PYTHON_VERSION = (3, 12)


def is_python_supported() -> bool:
    return sys.version_info >= MIN_PYTHON_VERSION


class UnsupportedPythonPlugin:
    """Replaces the plugin, because QGIS shows any exception at start-up as a traceback."""

    def __init__(self, iface: Any) -> None:
        self.iface = iface
        required, installed = (".".join(map(str, version[:2])) for version in (MIN_PYTHON_VERSION, sys.version_info))
        self.message = (
            f"Disease Mapping needs Python {required} or later, but this QGIS has Python "
            f"{installed}. On Windows or macOS, install QGIS 3.44 or later from qgis.org. On Linux, "
            "use a newer distribution or QGIS's Flatpak."
        )

    def initGui(self) -> None:
        self.iface.messageBar().pushMessage(self.message, Qgis.MessageLevel.Critical, 0)

    def initProcessing(self) -> None:
        """Called by qgis_process, which has no message bar."""
        sys.stderr.write(f"{self.message}\n")

    def unload(self) -> None:
        """Nothing was registered."""
