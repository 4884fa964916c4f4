"""Lists the files and tables that a layer depends on, directly or transitively."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from qgis.core import (
    Qgis,
    QgsMapLayer,
    QgsProject,
    QgsProviderRegistry,
    QgsVectorLayer,
    QgsVirtualLayerDefinition,
)
from qgis.PyQt.QtCore import QUrl

from .location import DATABASE_PROVIDERS, Location
from .transaction import SQLITE_SUFFIXES

_VIRTUAL_FILE_SYSTEM = re.compile(r"^(/vsi\w+/\{?)+")


def list_dependencies(layer: QgsMapLayer | None, project: QgsProject | None) -> list[Location]:
    """Return the locations of `layer` and of the layers that it joins, queries or references in expressions."""
    layers = [layer] if layer else []
    for current in layers:
        layers += [other for other in _iterate_linked_layers(current, project) if other and other not in layers]
    return [
        location
        for dependency in layers
        for location in list_source_locations(dependency.providerType(), dependency.source())
    ]


def _iterate_linked_layers(layer: QgsMapLayer, project: QgsProject | None) -> Iterator[QgsMapLayer | None]:
    if not isinstance(layer, QgsVectorLayer):
        return
    yield from (join.joinLayer() for join in layer.vectorJoins())
    # A virtual layer resolves its references in the current project, whichever project holds it.
    yield from (QgsProject.instance().mapLayer(dependency.layerId()) for dependency in layer.dependencies())
    fields = layer.fields()
    for index in range(fields.count()):
        if project and fields.fieldOrigin(index) == Qgis.FieldOrigin.Expression:
            expression = layer.expressionField(index)
            for other in project.mapLayers().values():
                if f"'{other.id()}'" in expression or f"'{other.name()}'" in expression:
                    yield other


def list_source_locations(provider: str, source: str, *, resolve_tables: bool = True) -> list[Location]:
    """Return the locations that `provider` opens for `source`. An empty `table` means the whole file.

    With `resolve_tables`, an SQLite file is opened to find out which of its tables is read.
    """
    if provider == "virtual":
        definition = QgsVirtualLayerDefinition.fromUrl(QUrl.fromEncoded(source.encode()))
        embedded = [source_layer for source_layer in definition.sourceLayers() if not source_layer.isReferenced()]
        return [
            location
            for source_layer in embedded
            for location in list_source_locations(source_layer.provider(), source_layer.source())
        ]
    if provider in DATABASE_PROVIDERS:
        return [Location.from_database_uri(provider, source)]
    parts = QgsProviderRegistry.instance().decodeUri(provider, source)
    if not parts.get("path"):
        return []
    path, table = _find_archive(parts["path"]), parts.get("layerName") or ""
    if path.suffix.lower() == ".vrt":
        return [Location(str(member_path)) for member_path in _list_vrt_files(path)]
    if os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises for an inaccessible path.
        return [Location(str(member_path)) for member_path in path.iterdir() if not table or member_path.stem == table]
    if provider == "ogr" and path.suffix.lower() in SQLITE_SUFFIXES:
        if not resolve_tables:
            return [Location(str(path))]
        table = Location.from_source(provider, source).table
        is_query = (parts.get("subset") or "").lstrip().lower().startswith(("select", "with"))
        return [Location(str(path), "" if is_query or _is_view(path, table) else table)]
    return [Location(str(path), table)]


def _find_archive(source: str) -> Path:
    """Return the archive in a GDAL virtual path, such as data.zip in /vsizip/data.zip/a.shp, or else `source`."""
    if not _VIRTUAL_FILE_SYSTEM.match(source):
        return Path(source)
    path = Path(_VIRTUAL_FILE_SYSTEM.sub("", source).replace("}", ""))
    return next(filter(os.path.isfile, [path, *path.parents]), path)


def _list_vrt_files(path: Path) -> list[Path]:
    from osgeo import gdal

    from .gdal_errors import raise_gdal_errors

    paths = [path.resolve()]
    for current in paths:
        if current.suffix.lower() == ".vrt":
            with suppress(RuntimeError), raise_gdal_errors():
                listed = [_find_archive(name).resolve() for name in gdal.OpenEx(str(current)).GetFileList() or ()]
                paths += [member_path for member_path in listed if member_path not in paths]
    return paths


def _is_view(path: Path, table: str) -> bool:
    from osgeo import gdal

    from .gdal_errors import raise_gdal_errors

    with suppress(RuntimeError), raise_gdal_errors():
        database = gdal.OpenEx(str(path), gdal.OF_VECTOR)
        views = database.ExecuteSQL("SELECT name FROM sqlite_master WHERE type = 'view'")
        names = [view.GetField(0).casefold() for view in views]
        database.ReleaseResultSet(views)
        return table.casefold() in names
    return False
