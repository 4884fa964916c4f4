"""Resolves and validates the raw value of each kind of parameter."""

from __future__ import annotations

import datetime
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsProcessingAlgorithm,
    QgsProcessingException,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingParameters,
    QgsRasterLayer,
)
from qgis.PyQt.QtCore import QDate, Qt

from ....core.messages import DataError, ParameterLabel, format_list
from ..definitions import parameters
from ..storage.location import RasterSource, get_source_layer
from .feature_table import FeatureTable
from .input_source import ReadContext
from .point import MapPoint


@dataclass(frozen=True)
class ParameterReader:
    algorithm: QgsProcessingAlgorithm
    raw_values: dict[str, Any]
    read_context: ReadContext

    def read_value(self, parameter: parameters.Parameter[Any], resolved: Mapping[str, Any]) -> Any:
        """`resolved` holds the values read so far, by name. It includes the source of any field parameter."""
        key = (self.raw_values, parameter.name, self.read_context.processing_context)
        match parameter:
            case parameters.SourceParameter():
                return self._open_table(parameter)
            case parameters.BaseFieldParameter():
                return _match_fields(
                    parameter, self.algorithm.parameterAsStrings(*key), resolved[parameter.source.name]
                )
            case parameters.NumberParameter():
                return _check_range(parameter, self.algorithm.parameterAsDouble(*key))
            case parameters.EnumParameter():
                return self.algorithm.parameterAsEnum(*key)
            case parameters.BooleanParameter():
                return self.algorithm.parameterAsBoolean(*key)
            case parameters.StringParameter():
                return self.algorithm.parameterAsString(*key).strip()
            case parameters.FileParameter():
                return Path(path) if (path := self.algorithm.parameterAsFile(*key)) else None
            case _:
                readers = {
                    parameters.DateParameter: self._read_date,
                    parameters.CrsParameter: self._read_crs,
                    parameters.PointParameter: self._read_point,
                    parameters.RasterParameter: self._read_rasters,
                }
                return readers[type(parameter)](parameter.name)

    def _open_table(self, parameter: parameters.SourceParameter) -> FeatureTable | None:
        raw_value, context = self.raw_values.get(parameter.name), self.read_context.processing_context
        if parameter.optional and not raw_value:
            return None
        source = self.algorithm.parameterAsSource(self.raw_values, parameter.name, context)
        if source is None:
            raise QgsProcessingException(self.algorithm.invalidSourceError(self.raw_values, parameter.name))
        layer = get_source_layer(self.algorithm, self.raw_values, parameter.name, context)
        is_subset = isinstance(raw_value, QgsProcessingFeatureSourceDefinition) and (
            raw_value.selectedFeaturesOnly or raw_value.featureLimit >= 0 or raw_value.filterExpression
        )
        is_whole_file = bool(layer and not (is_subset or layer.subsetString() or layer.isModified()))
        return FeatureTable(source, layer, self.read_context, is_whole_file=is_whole_file)

    def _read_date(self, name: str) -> datetime.date | None:
        raw_value, context = self.raw_values.get(name), self.read_context.processing_context
        if not isinstance(raw_value, str) or not raw_value.strip():
            date = QgsProcessingParameters.parameterAsDate(
                self.algorithm.parameterDefinition(name), self.raw_values, context
            )
            return date.toPyDate() if date.isValid() else None
        # QGIS would treat text that it cannot parse as unset.
        date = QDate.fromString(raw_value.strip()[:10], Qt.DateFormat.ISODate)
        if not date.isValid():
            raise DataError(
                "Write {parameter} as in 2024-03-31, not '{value}'.", parameter=ParameterLabel(name), value=raw_value
            )
        return date.toPyDate()

    def _read_crs(self, name: str) -> QgsCoordinateReferenceSystem:
        raw_value = self.raw_values.get(name)
        crs = self.algorithm.parameterAsCrs(self.raw_values, name, self.read_context.processing_context)
        if isinstance(raw_value, str) and raw_value and not crs.isValid():
            raise DataError(
                "{parameter} is '{value}', which is not a valid CRS. Enter one such as EPSG:4326.",
                parameter=ParameterLabel(name),
                value=raw_value,
            )
        return crs

    def _read_point(self, name: str) -> MapPoint | None:
        raw_value, key = self.raw_values.get(name), (self.raw_values, name, self.read_context.processing_context)
        is_text = isinstance(raw_value, str)
        if raw_value is None or (is_text and not raw_value.strip()):
            return None
        point = self.algorithm.parameterAsPoint(*key)
        # For a point with no CRS, QGIS would return the project's.
        has_crs = re.search(r"\[.+\]", raw_value) if is_text else hasattr(raw_value, "crs")
        return MapPoint(
            parameter_name=name,
            name=raw_value.strip() if is_text else point.toString(),
            point=point,
            crs=self.algorithm.parameterAsPointCrs(*key) if has_crs else None,
        )

    def _read_rasters(self, name: str) -> list[RasterSource]:
        if not self.raw_values.get(name):
            return []
        layers = self.algorithm.parameterAsLayerList(self.raw_values, name, self.read_context.processing_context)
        if not layers or not all(
            isinstance(layer, QgsRasterLayer) and layer.providerType() == "gdal" for layer in layers
        ):
            raise DataError(
                "{parameter} must be a raster file. Save it as a GeoTIFF first.", parameter=ParameterLabel(name)
            )
        return [RasterSource(layer.name(), layer.source(), layer.crs()) for layer in layers]


def _check_range(parameter: parameters.NumberParameter, value: float) -> float:
    # QGIS does not check the range of a value that a model computes.
    if math.isnan(value) or not parameter.minimum <= value <= parameter.maximum:
        raise DataError(
            "{parameter} must lie between {minimum:g} and {maximum:g}, but is {value:g}.",
            parameter=ParameterLabel(parameter.name),
            minimum=parameter.minimum,
            maximum=parameter.maximum,
            value=value,
        )
    return value


def _match_fields(
    parameter: parameters.BaseFieldParameter[Any], names: list[str], table: FeatureTable | None
) -> str | list[str]:
    """Return the fields as `table` spells them. An optional parameter's absent default counts as unset."""
    if table is None:
        return [] if parameter.allows_multiple else ""
    fields = []
    for name in filter(None, names):
        if field := table.find_field(name):
            fields.append(field)
        elif not (parameter.optional and name == parameter.default):
            raise DataError(
                "'{layer}' has no field '{field}'. For {parameter}, choose one of: {fields}. {hint}",
                layer=table.name,
                field=name,
                parameter=ParameterLabel(parameter.name),
                fields=format_list(table.fields.names(), max_count=40),
                hint=table.import_hint,
            )
    table.prefetch(*fields)
    if parameter.allows_multiple:
        return list(dict.fromkeys(fields))
    if not (fields or parameter.optional):
        raise DataError("Choose a field for {parameter}.", parameter=ParameterLabel(parameter.name))
    return fields[0] if fields else ""
