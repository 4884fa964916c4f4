"""Disease Mapping for QGIS. This file imports nothing, so that `diseasemap.core` works without QGIS."""

from __future__ import annotations

from typing import Any


def classFactory(iface: Any) -> Any:
    from .python_version import UnsupportedPythonPlugin, is_python_supported

    if not is_python_supported():
        return UnsupportedPythonPlugin(iface)

    from .plugin import DiseaseMappingPlugin

    return DiseaseMappingPlugin(iface)
