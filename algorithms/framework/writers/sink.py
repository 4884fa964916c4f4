"""Writes features to a staged file, to memory, or through memory to a database."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsDataSourceUri,
    QgsFeature,
    QgsFeatureSink,
    QgsFields,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingUtils,
)

from ..definitions.outputs import DestinationOutput
from ..storage.destination import Destination, redirect_output
from .context import WriteContext


class WrittenLayer(NamedTuple):
    source: str
    """The source or layer id that the run reports, valid after the commit."""
    staged_source: str
    """Where the same rows can be read before the commit."""


@dataclass(frozen=True)
class SinkWriter:
    context: WriteContext
    output: DestinationOutput
    fields: QgsFields
    wkb_type: Qgis.WkbType
    crs: QgsCoordinateReferenceSystem

    @property
    def _destination(self) -> Destination:
        return self.context.destinations[self.output.name]

    @property
    def _creates_tsv(self) -> bool:
        return self._destination.suffix == ".tsv" and not (self._destination.appends or self._destination.table)

    def write_features(self, features: Iterable[QgsFeature]) -> WrittenLayer:
        if self._destination.path:
            return self._write_file(self._destination.path, features)
        if self._destination.database_uri:
            return self._write_database(features)
        raw_value = self.context.raw_values.get(self.output.name)
        layer_id, _ = self._fill_sink(raw_value, self.context.processing_context, features, self._register_result)
        return WrittenLayer(layer_id, layer_id)

    def _write_file(self, path: Path, features: Iterable[QgsFeature]) -> WrittenLayer:
        destination = self._destination
        staged_path = destination.stage(self.context.transaction)
        target = str(staged_path)
        if destination.table:
            uri = QgsDataSourceUri()
            uri.setDatabase(staged_path.as_posix())
            uri.setDataSource("", destination.table, "")
            target = f"ogr:{uri.uri()}"
        elif self._creates_tsv:
            # QGIS would append .csv to the name.
            target = str(staged_path.with_suffix(".csv"))
        staged_source, row_count = self._fill_private_sink(target, features)
        if self._creates_tsv:
            staged_source = str(Path(target).replace(staged_path))
        elif destination.table:
            staged_source = f"{staged_path}|layername={destination.table}"
        elif destination.suffix == ".shp" and self.wkb_type == Qgis.WkbType.NoGeometry:
            # A shapefile with no shapes is only a .dbf file, so that is what must be reported and loaded.
            staged_source = str(Path(staged_source).with_suffix(".dbf"))
        if destination.suffix == ".gpkg" and not destination.appends:
            self._require_row_count(staged_path, row_count)
        source = self.context.transaction.resolve_staged_paths(staged_source)
        self._register_result(source)
        return WrittenLayer(source, staged_source)

    def _write_database(self, features: Iterable[QgsFeature]) -> WrittenLayer:
        context, source = self.context.processing_context, self._destination.database_uri
        layer_id, _ = self._fill_sink("memory:", context, features)
        layer = QgsProcessingUtils.mapLayerFromString(layer_id, context)

        def upload_rows() -> None:
            self._fill_private_sink(source, layer.getFeatures())
            context.temporaryLayerStore().removeMapLayer(layer_id)

        self.context.transaction.defer_write(upload_rows)
        self._register_result(source)
        return WrittenLayer(source, layer_id)

    def _fill_private_sink(self, target: str, features: Iterable[QgsFeature]) -> tuple[str, int]:
        """Write with the output's options, in a context that neither logs nor loads `target`."""
        definition = redirect_output(self.context.raw_values.get(self.output.name), target)
        definition.destinationProject = None
        context = QgsProcessingContext()
        context.copyThreadSafeSettings(self.context.processing_context)
        context.setFeedback(None)
        # An append evaluates its field mapping against these.
        context.expressionContext().setFields(self.fields)
        try:
            return self._fill_sink(definition, context, features)
        finally:
            context.temporaryLayerStore().removeAllMapLayers()

    def _fill_sink(
        self,
        target: Any,
        context: QgsProcessingContext,
        features: Iterable[QgsFeature],
        on_open: Callable[[str], None] | None = None,
    ) -> tuple[str, int]:
        """Return QGIS's identifier for the layer, and the number of rows written."""
        # Appended rows cannot keep a 'fid' that the table may hold already.
        flags = (
            QgsFeatureSink.SinkFlag.RegeneratePrimaryKey if self._destination.appends else QgsFeatureSink.SinkFlags()
        )
        parameters = {self.output.name: target}
        options = {"layerOptions": ["SEPARATOR=TAB"]} if self._creates_tsv else {}
        try:
            sink, identifier = self.context.algorithm.parameterAsSink(
                parameters, self.output.name, context, self.fields, self.wkb_type, self.crs, flags, **options
            )
        except QgsProcessingException as error:
            raise self._build_error(str(error)) from None
        if sink is None:
            raise QgsProcessingException(
                self.context.algorithm.invalidSinkError(self.context.raw_values, self.output.name)
            )
        row_count, fast_insert = 0, QgsFeatureSink.Flag.FastInsert
        try:
            if on_open:
                on_open(identifier)
            for feature in features:
                if not sink.addFeature(feature, fast_insert):
                    raise self._build_error(sink.lastError())
                row_count += 1
            if not sink.flushBuffer():
                raise self._build_error(sink.lastError())
        finally:
            # Only deleting the sink closes its file, and a traceback would keep it alive.
            del sink
        return identifier, row_count

    def _build_error(self, reason: str) -> Exception:
        destination = self._destination
        if destination.database_uri:
            # QGIS quotes the connection string, which may hold a password.
            reason = reason.replace(destination.database_uri, destination.location.table)
        return destination.build_write_error(self.context.transaction.resolve_staged_paths(reason))

    def _register_result(self, source: str) -> None:
        context, raw_value = self.context, self.context.raw_values.get(self.output.name)
        context.results[self.output.name] = source
        if isinstance(raw_value, QgsProcessingOutputLayerDefinition) and raw_value.destinationProject:
            name = raw_value.destinationName or context.algorithm.parameterDefinition(self.output.name).description()
            details = QgsProcessingContext.LayerDetails(
                name, raw_value.destinationProject, self.output.name, QgsProcessingUtils.LayerHint.Vector
            )
            context.processing_context.addLayerToLoadOnCompletion(source, details)

    def _require_row_count(self, staged_path: Path, row_count: int) -> None:
        """Verify `row_count`: if the disk is full at the final write, a GeoPackage silently drops every row."""
        from osgeo import gdal

        from ..storage.gdal_errors import raise_gdal_errors

        with suppress(RuntimeError), raise_gdal_errors():
            package = gdal.OpenEx(str(staged_path), gdal.OF_VECTOR)
            stored = package.GetLayer(self._destination.table or 0)
            is_complete = stored is not None and stored.GetFeatureCount() == row_count
            # Only this closes the file, which a traceback would keep open.
            del stored, package
            if is_complete:
                return
        raise self._build_error("")
