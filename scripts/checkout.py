"""Use the plugin straight from this checkout, without installing it. For tests, benchmarks and scripts."""

from __future__ import annotations

import atexit
import functools
import importlib.util
import sys
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from qgis.core import QgsApplication

PACKAGE = "diseasemap"
ROOT = Path(__file__).resolve().parents[1]


@functools.cache
def register_package() -> None:
    """Make the checkout importable as `diseasemap`, whatever its directory is called."""
    spec = importlib.util.spec_from_file_location(PACKAGE, ROOT / "__init__.py")
    package = importlib.util.module_from_spec(spec)
    sys.modules[PACKAGE] = package
    spec.loader.exec_module(package)


@functools.cache
def start_qgis() -> QgsApplication:
    """Start QGIS with Processing and the plugin's provider. Later calls return the same application."""
    from qgis.core import QgsApplication, QgsCoordinateTransform

    application = QgsApplication([], True)
    # There is no matching exitQgis(): after it, any layer or layout that Python still holds crashes the exit.
    application.initQgis()
    # Otherwise QGIS's cached transforms are freed after PROJ has been unloaded.
    atexit.register(QgsCoordinateTransform.invalidateCache)

    register_package()
    from processing.core.Processing import Processing

    from diseasemap.provider import DiseaseMappingProvider

    Processing.initialize()
    provider = DiseaseMappingProvider()
    application.processingRegistry().addProvider(provider)
    # Once Python collects the provider, QGIS can no longer create its algorithms.
    application.diseasemap_provider = provider
    return application
