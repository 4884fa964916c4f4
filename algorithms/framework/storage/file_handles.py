"""Closes the file handles that QGIS would otherwise keep in its connection pool."""

from collections.abc import Iterator
from contextlib import contextmanager

from qgis.core import QgsMapLayer, QgsVectorLayer, QgsVectorLayerFeatureSource
from qgis.PyQt import sip


@contextmanager
def pin_connection_pool(layer: QgsMapLayer) -> Iterator[None]:
    """Hold a pool reference, so that a provider deleted in this context closes its idle connections immediately.

    If it held the pool's last reference, QGIS would leave that to the event loop.
    """
    source = QgsVectorLayerFeatureSource(layer) if layer.providerType() == "ogr" and layer.isValid() else None
    try:
        yield
    finally:
        if source is not None:
            sip.delete(source)


@contextmanager
def open_vector_file(source: str, name: str = "") -> Iterator[QgsVectorLayer]:
    """Yield an unstyled layer. On exit, delete it and close the file's pooled connections."""
    options = QgsVectorLayer.LayerOptions(loadDefaultStyle=False)
    options.skipCrsValidation = True
    layer = QgsVectorLayer(source, name, "ogr", options)
    try:
        yield layer
    finally:
        with pin_connection_pool(layer):
            sip.delete(layer)
