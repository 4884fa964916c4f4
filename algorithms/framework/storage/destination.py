"""An output's destination, and its validation against the inputs and the other outputs."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsDataSourceUri,
    QgsProcessing,
    QgsProcessingContext,
    QgsProcessingOutputLayerDefinition,
    QgsProperty,
    QgsVectorFileWriter,
)

from ....core.messages import DataError
from . import sidecars
from .location import DATABASE_PROVIDERS, Location
from .sidecars import LayerKind
from .transaction import SQLITE_SUFFIXES, OutputTransaction, build_write_error


@dataclass(frozen=True)
class Destination:
    is_requested: bool
    path: Path | None = None
    table: str = ""
    """Set where the output is one table in a file that may hold others."""
    appends: bool = False
    database_uri: str = ""
    """Set, in place of `path`, where a database provider writes the output."""

    @classmethod
    def from_raw_value(cls, raw_value: Any, context: QgsProcessingContext, default_suffix: str) -> Destination:
        appends = isinstance(raw_value, QgsProcessingOutputLayerDefinition) and raw_value.useRemapping()
        if isinstance(raw_value, QgsProcessingOutputLayerDefinition):
            raw_value = raw_value.sink
        if isinstance(raw_value, QgsProperty):
            raw_value = raw_value.valueAsString(context.expressionContext())[0]
        text = str(raw_value) if raw_value else ""
        scheme, remainder = _split_scheme(text)
        if scheme == "ogr":
            uri = QgsDataSourceUri(remainder)
            path = Path(uri.database() or remainder)
            return cls(True, path, uri.table() or path.stem, appends)
        if scheme in DATABASE_PROVIDERS:
            return cls(True, appends=appends, database_uri=text)
        if text in ("", QgsProcessing.TEMPORARY_OUTPUT) or scheme == "memory":
            return cls(bool(text), appends=appends)
        return cls(True, _complete_suffix(Path(text), default_suffix), "", appends)

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower() if self.path else ""

    @property
    def is_non_spatial(self) -> bool:
        return self.suffix in sidecars.TABLE_SUFFIXES

    @property
    def location(self) -> Location:
        if self.database_uri:
            return Location.from_database_uri(*_split_scheme(self.database_uri))
        return Location(str(self.path or ""), self.table)

    def overlaps(self, other: Location) -> bool:
        """Whether writing here would change the data at `other`."""
        own_location = self.location
        if own_location.path and other.path:
            is_same_store = sidecars.has_common_files(Path(own_location.path), Path(other.path))
        else:
            is_same_store = bool(own_location.server) and own_location.server == other.server
        has_tables = own_location.server or Path(own_location.path).suffix.lower() in SQLITE_SUFFIXES
        is_other_table = (
            has_tables
            and own_location.table
            and other.table
            and own_location.table.casefold() != other.table.casefold()
        )
        return is_same_store and not is_other_table

    def check(self, inputs: Sequence[Location], others: Sequence[Destination]) -> None:
        name = self.path or self.location.table
        try:
            if any(map(self.overlaps, inputs)):
                raise DataError(
                    "'{input_path}' holds an input, which would be lost. Choose another output.", input_path=name
                )
            if any(self.overlaps(other.location) for other in others):
                raise DataError(
                    "Two outputs are set to '{shared_path}'. Give each a file of its own.", shared_path=name
                )
            if self.path:
                self._check_writable(self.path)
                run_locations = [*inputs, *(other.location for other in others)]
                self._check_style_file(self.path, [Path(location.path) for location in run_locations if location.path])
        except OSError as error:
            raise self.build_write_error(error.strerror or "") from None

    def _check_writable(self, path: Path) -> None:
        is_replaceable = not path.exists() or (path.is_file() and os.access(path, os.W_OK))
        if not (is_replaceable and path.parent.is_dir() and os.access(path.parent, os.W_OK)):
            raise self.build_write_error("")

    def _check_style_file(self, path: Path, run_paths: Sequence[Path]) -> None:
        kind = sidecars.get_layer_kind(path)
        if kind is LayerKind.OTHER or self.appends:
            return
        conflicting_paths = [
            other
            for other in run_paths
            if sidecars.get_layer_kind(other) is not LayerKind.OTHER and sidecars.has_common_style_files(path, other)
        ]
        if sidecars.read_style_kind(path) is kind:
            conflicting_paths += sidecars.find_style_owners(path)
        if conflicting_paths:
            raise DataError(
                "'{path}' would share the style file '{style}' with '{other}', and one of the two would open in the "
                "other's colours. Choose another name.",
                path=path,
                style=path.with_suffix(".qml").name,
                other=conflicting_paths[0].name,
            )

    def list_existing_files(self) -> list[Path]:
        return [path for path in (self.path, *sidecars.list_sidecars(self.path)) if path.exists()] if self.path else []

    def require_unlocked(self) -> None:
        """Renaming a file to itself changes nothing, and fails on Windows if a program has the file open."""
        if self.suffix in SQLITE_SUFFIXES and (self.table or self.appends):
            return
        try:
            for path in self.list_existing_files():
                path.replace(path)
        except OSError as error:
            raise self.build_write_error(error.strerror or "") from None

    def stage(self, transaction: OutputTransaction) -> Path:
        """Return the path to write to."""
        if self.path is None:
            raise ValueError("Only a destination with a path can be staged.")
        return transaction.stage(self.path, sidecars.list_sidecars(self.path), update=bool(self.table) or self.appends)

    def build_write_error(self, reason: str) -> DataError:
        if self.database_uri:
            return DataError("Cannot write the table '{table}'. {reason}", table=self.location.table, reason=reason)
        return build_write_error(self.path or "", reason)


def redirect_output(raw_value: Any, target: str) -> QgsProcessingOutputLayerDefinition:
    """Copy the parameter value `raw_value`, with its options, to the new `target`."""
    has_options = isinstance(raw_value, QgsProcessingOutputLayerDefinition)
    definition = QgsProcessingOutputLayerDefinition(raw_value if has_options else target)
    definition.sink = QgsProperty.fromValue(target)
    return definition


def _complete_suffix(path: Path, default_suffix: str) -> Path:
    """Return the path that QGIS's writers would create, such as rates.v2.gpkg for rates.v2."""
    if path.suffix.lower() == ".tsv" and QgsVectorFileWriter.driverForExtension(default_suffix):
        # SinkWriter renames the staged file.
        return path
    driver, default_driver = map(QgsVectorFileWriter.driverForExtension, (path.suffix[1:], default_suffix))
    if not path.suffix or (default_driver and not driver):
        return Path(f"{path}.{default_suffix}")
    if path.suffix.lower() == ".shp":
        return path.with_suffix(".shp")
    metadata = QgsVectorFileWriter.MetaData()
    if default_driver and QgsVectorFileWriter.driverMetadata(driver, metadata):
        extensions = metadata.ext.split()
        if extensions and not path.name.lower().endswith(tuple(extensions)):
            return Path(f"{path}.{extensions[0]}")
    return path


def _split_scheme(text: str) -> tuple[str, str]:
    scheme, separator, remainder = text.partition(":")
    return (scheme, remainder.removeprefix("//")) if separator else ("", text)
