"""The files that make up a data set, and which data set a .qml or .qmd file belongs to."""

import os
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from enum import Enum, auto
from html import unescape
from pathlib import Path

from .transaction import SQLITE_SUFFIXES

TABLE_SUFFIXES = (".csv", ".tsv", ".psv", ".xlsx", ".ods")
_VECTOR_SUFFIXES = (".shp", ".geojson", ".geojsonl", ".json", ".fgb", ".gml", ".kml", ".tab", ".mif", ".gpx", ".dxf")
_RASTER_SUFFIXES = (".tif", ".tiff", ".asc", ".img", ".jp2", ".nc")
_OTHER_SUFFIXES = (*TABLE_SUFFIXES, *SQLITE_SUFFIXES, ".txt", ".xls", ".dbf", ".vrt", ".zip", ".kmz", ".parquet")
_STYLE_SUFFIXES = (".qml", ".qmd")

_SHAPEFILE_SUFFIXES = (
    ".shp",
    ".shx",
    ".dbf",
    ".prj",
    ".qpj",
    ".cpg",
    ".qix",
    ".sbn",
    ".sbx",
    ".idm",
    ".ind",
    ".shp.xml",
)
_SIDECAR_SUFFIXES = {
    ".shp": _SHAPEFILE_SUFFIXES,
    ".dbf": _SHAPEFILE_SUFFIXES,
    ".csv": (".csvt",),
    ".gml": (".xsd", ".gfs"),
    ".tab": (".dat", ".map", ".id", ".ind"),
    ".mif": (".mid",),
}
_APPENDED_SUFFIXES = ("-wal", "-shm", "-journal", ".aux.xml", ".ovr", ".msk", ".maps.qlr")
_IDENTIFIER = re.compile(rb"<identifier>([^<]+)</identifier>")


class LayerKind(Enum):
    VECTOR = auto()
    RASTER = auto()
    OTHER = auto()
    """A non-spatial table, a container that stores styles internally, or a file that is not a layer."""


def get_layer_kind(path: Path) -> LayerKind:
    if path.suffix.lower() in _VECTOR_SUFFIXES:
        return LayerKind.VECTOR
    return LayerKind.RASTER if path.suffix.lower() in _RASTER_SUFFIXES else LayerKind.OTHER


def _normalise_name(name: str) -> str:
    """Windows and macOS ignore letter case, and macOS also the Unicode form."""
    return unicodedata.normalize("NFC", name).casefold()


def _has_same_directory(first: Path, second: Path) -> bool:
    return _normalise_name(os.path.realpath(first.parent)) == _normalise_name(os.path.realpath(second.parent))


def list_sidecars(path: Path) -> list[Path]:
    """Return the paths that GDAL would read with `path`, existing or not, excluding style files."""
    suffixes = _SIDECAR_SUFFIXES.get(path.suffix.lower(), ())
    names = [path.stem + variant for suffix in suffixes for variant in (suffix, suffix.upper())]
    names += [path.name + appended_suffix for appended_suffix in _APPENDED_SUFFIXES]
    return [path.parent / name for name in names if name != path.name]


def has_common_files(first: Path, second: Path) -> bool:
    """Whether writing one data set would change a file of the other."""
    with suppress(OSError):
        if first.samefile(second):
            return True
    return any(
        _normalise_name(path.name) in (_normalise_name(member.name) for member in (other, *list_sidecars(other)))
        for path, other in ((first, second), (second, first))
    ) and _has_same_directory(first, second)


def has_common_style_files(first: Path, second: Path) -> bool:
    """QGIS gives counties.shp, counties.csv and counties.tif the same counties.qml and counties.qmd."""
    return _normalise_name(first.stem) == _normalise_name(second.stem) and _has_same_directory(first, second)


def is_identifier_of_sibling(identifier: str, path: Path) -> bool:
    """Whether metadata with this `identifier` was saved for another file that shares the style files of `path`."""
    other = path.parent / identifier
    return has_common_style_files(path, other) and not has_common_files(path, other) and other.exists()


def find_style_owners(path: Path, pending_paths: Sequence[Path] = ()) -> list[Path]:
    """Return the data sets that take precedence over `path` for its .qml and .qmd files, spatial ones first.

    `pending_paths` are outputs that may not exist yet.
    """
    siblings = [
        other
        for other in {*path.parent.glob("*"), *pending_paths}
        if other.suffix.lower() in (*_VECTOR_SUFFIXES, *_RASTER_SUFFIXES, *_OTHER_SUFFIXES)
        and has_common_style_files(path, other)
        and not has_common_files(path, other)
    ]
    siblings.sort(key=lambda other: (get_layer_kind(other).value, other))
    style, metadata = (_read_sidecar(path, suffix) for suffix in _STYLE_SUFFIXES)
    if not (style or metadata):
        # New style files would restyle a map. Of two pending tables, the first by name takes them.
        return [
            other
            for other in siblings
            if get_layer_kind(other) is not LayerKind.OTHER
            or (other in pending_paths and get_layer_kind(path) is LayerKind.OTHER and other.name < path.name)
        ]
    # QGIS leaves the identifier out of a default style. A style of another kind was not saved with this .qmd file.
    identifier = _IDENTIFIER.search(style) or _IDENTIFIER.search(metadata)
    name = unescape(identifier[1].decode(errors="replace")) if identifier else ""
    if name and (not style or read_style_kind(path) is get_layer_kind(Path(name))):
        if _normalise_name(name) == _normalise_name(path.name):
            return []
        if is_identifier_of_sibling(name, path):
            return siblings
    # Files that QGIS or an earlier version saved do not name their data set.
    kind = get_layer_kind(path)
    if path.exists() and read_style_kind(path) is kind:
        return [other for other in siblings if get_layer_kind(other) is kind]
    return siblings


def read_style_kind(path: Path) -> LayerKind:
    """The kind of layer that the .qml file beside `path` was saved from."""
    style = _read_sidecar(path, ".qml")
    if b"<rasterrenderer" in style:
        return LayerKind.RASTER
    return LayerKind.VECTOR if b"<renderer-v2" in style else LayerKind.OTHER


def _read_sidecar(path: Path, suffix: str) -> bytes:
    sidecar = path.with_suffix(suffix)
    return sidecar.read_bytes() if sidecar.is_file() else b""
