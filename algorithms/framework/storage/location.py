"""The storage location of a data set: its file, table or database server."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsDataSourceUri,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingUtils,
    QgsProviderRegistry,
    QgsVectorLayer,
)

from .transaction import SQLITE_SUFFIXES

DATABASE_PROVIDERS = ("postgres", "postgis", "mssql", "oracle", "hana", "spatialite")


class Location(NamedTuple):
    path: str = ""
    table: str = ""
    server: str = ""
    """Identifies the database and schema of a table that is not in a file."""

    @classmethod
    def from_layer(cls, layer: QgsVectorLayer | None) -> Location:
        return cls.from_source(layer.providerType(), layer.source()) if layer else cls()

    @classmethod
    def from_source(cls, provider: str, source: str) -> Location:
        parts = QgsProviderRegistry.instance().decodeUri(provider, source)
        path, table = parts.get("path") or "", parts.get("layerName")
        if not table and provider == "ogr" and Path(path).suffix.lower() in SQLITE_SUFFIXES:
            table = _read_table_name(path, parts.get("layerId") or 0)
        # Any other file that is opened with no table's name has one table, usually named after the file.
        return cls(path, table or Path(path).stem)

    @classmethod
    def from_database_uri(cls, provider: str, source: str) -> Location:
        uri = QgsDataSourceUri(source)
        if provider == "spatialite":
            return cls(uri.database(), uri.table())
        return cls("", uri.table(), "/".join([uri.service() or uri.host(), uri.database(), uri.schema() or "public"]))


def _read_table_name(path: str, index: int) -> str:
    from osgeo import gdal

    from .gdal_errors import raise_gdal_errors

    with suppress(RuntimeError), raise_gdal_errors():
        database = gdal.OpenEx(path, gdal.OF_VECTOR)
        if index < database.GetLayerCount():
            return database.GetLayer(index).GetName()
    return ""


class RasterSource(NamedTuple):
    name: str
    source: str
    crs: QgsCoordinateReferenceSystem


def get_source_layer(
    algorithm: QgsProcessingAlgorithm, parameters: dict[str, Any], name: str, context: QgsProcessingContext
) -> QgsVectorLayer | None:
    """Return the layer underlying the feature source parameter `name`, ignoring any selection or filter."""
    raw_value = parameters.get(name)
    if isinstance(raw_value, QgsProcessingFeatureSourceDefinition):
        return QgsProcessingUtils.mapLayerFromString(
            raw_value.source.valueAsString(context.expressionContext())[0], context
        )
    return algorithm.parameterAsVectorLayer(parameters, name, context)
