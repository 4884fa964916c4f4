"""Parameter declarations. The type argument of each is the type of `arguments[parameter]`."""

from __future__ import annotations

import datetime
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any, ClassVar

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsProcessingAlgorithm,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterCrs,
    QgsProcessingParameterDateTime,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterEnum,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterField,
    QgsProcessingParameterFile,
    QgsProcessingParameterMultipleLayers,
    QgsProcessingParameterNumber,
    QgsProcessingParameterPoint,
    QgsProcessingParameterRasterLayer,
    QgsProcessingParameterString,
)

from ..text import translate


@dataclass(frozen=True, eq=False)
class Declaration:
    """`label` and `help` are English, and are translated when the dialog is built."""

    name: str
    label: str
    help: str

    def add_to(self, algorithm: QgsProcessingAlgorithm) -> None:
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Parameter[Value](Declaration):
    _: KW_ONLY
    optional: bool = False
    advanced: bool = False

    def create_definition(self, label: str) -> QgsProcessingParameterDefinition:
        raise NotImplementedError

    def add_to(self, algorithm: QgsProcessingAlgorithm) -> None:
        definition = self.create_definition(translate(self.label))
        definition.setHelp(translate(self.help))
        if self.optional:
            definition.setFlags(definition.flags() | Qgis.ProcessingParameterFlag.Optional)
        if self.advanced:
            definition.setFlags(definition.flags() | Qgis.ProcessingParameterFlag.Advanced)
        algorithm.addParameter(definition)


class ParameterSet[Settings]:
    """Parameters that resolve together, to `settings_type` built with the same keywords."""

    def __init__(self, settings_type: Callable[..., Settings], **parameters: Parameter[Any]) -> None:
        self.settings_type = settings_type
        self.parameters = parameters

    def override(self, **parameters: Parameter[Any]) -> ParameterSet[Settings]:
        """Return a copy in which `parameters` replace those with the same keywords."""
        return ParameterSet(self.settings_type, **self.parameters | parameters)


@dataclass(frozen=True, eq=False)
class SourceParameter(Parameter[Any]):
    """A layer or table, which resolves to a `Table`. For an optional one, use `arguments.get_optional_table`."""

    source_type: Qgis.ProcessingSourceType = Qgis.ProcessingSourceType.Vector

    def create_definition(self, label: str) -> QgsProcessingParameterDefinition:
        return QgsProcessingParameterFeatureSource(self.name, label, [self.source_type])


@dataclass(frozen=True, eq=False)
class BaseFieldParameter[Value](Parameter[Value]):
    source: SourceParameter
    default: str | None = None
    allows_multiple: ClassVar[bool] = False

    def create_definition(self, label: str) -> QgsProcessingParameterDefinition:
        # Every field type is offered, because a CSV's numbers are text.
        return QgsProcessingParameterField(
            self.name, label, self.default, self.source.name, allowMultiple=self.allows_multiple
        )


class FieldParameter(BaseFieldParameter[str]):
    """A field name as the layer spells it, or an empty string if it or its source is unset."""


class FieldListParameter(BaseFieldParameter[list[str]]):
    allows_multiple = True


@dataclass(frozen=True, eq=False)
class NumberParameter(Parameter[float]):
    """An integer parameter if `default` is an `int`. An optional one starts unset, and then resolves to 0."""

    default: float
    minimum: float
    maximum: float

    def create_definition(self, label: str) -> QgsProcessingParameterDefinition:
        number_types = Qgis.ProcessingNumberParameterType
        number_type = number_types.Integer if isinstance(self.default, int) else number_types.Double
        default = None if self.optional else self.default
        definition = QgsProcessingParameterNumber(
            self.name, label, number_type, default, self.optional, self.minimum, self.maximum
        )
        if number_type == number_types.Double:
            definition.setMetadata({"widget_wrapper": {"decimals": 0 if self.minimum >= 1 else 4}})
        return definition


@dataclass(frozen=True, eq=False)
class EnumParameter(Parameter[int]):
    """An index into `options`. Saved models store the index, so options are only ever appended."""

    options: tuple[str, ...]
    default: int = 0

    def create_definition(self, label: str) -> QgsProcessingParameterDefinition:
        options = [translate(option) for option in self.options]
        return QgsProcessingParameterEnum(self.name, label, options, defaultValue=self.default)


@dataclass(frozen=True, eq=False, kw_only=True)
class BooleanParameter(Parameter[bool]):
    default: bool = False
    advanced: bool = True

    def create_definition(self, label: str) -> QgsProcessingParameterDefinition:
        return QgsProcessingParameterBoolean(self.name, label, defaultValue=self.default)


@dataclass(frozen=True, eq=False, kw_only=True)
class StringParameter(Parameter[str]):
    optional: bool = True
    advanced: bool = True

    def create_definition(self, label: str) -> QgsProcessingParameterDefinition:
        return QgsProcessingParameterString(self.name, label)


@dataclass(frozen=True, eq=False)
class FileParameter(Parameter[Path | None]):
    file_filter: str
    _: KW_ONLY
    optional: bool = True

    def create_definition(self, label: str) -> QgsProcessingParameterDefinition:
        return QgsProcessingParameterFile(self.name, label, fileFilter=translate(self.file_filter))


@dataclass(frozen=True, eq=False, kw_only=True)
class DateParameter(Parameter[datetime.date | None]):
    optional: bool = True

    def create_definition(self, label: str) -> QgsProcessingParameterDefinition:
        data_type = Qgis.ProcessingDateTimeParameterDataType.Date
        return QgsProcessingParameterDateTime(self.name, label, data_type, optional=True)


@dataclass(frozen=True, eq=False, kw_only=True)
class CrsParameter(Parameter[QgsCoordinateReferenceSystem]):
    """Resolves to an invalid CRS if it is unset."""

    optional: bool = True
    advanced: bool = True

    def create_definition(self, label: str) -> QgsProcessingParameterDefinition:
        return QgsProcessingParameterCrs(self.name, label, optional=True)


@dataclass(frozen=True, eq=False, kw_only=True)
class PointParameter(Parameter[Any]):
    """A point clicked on the map, which resolves to a `MapPoint` or to None."""

    optional: bool = True

    def create_definition(self, label: str) -> QgsProcessingParameterDefinition:
        return QgsProcessingParameterPoint(self.name, label, optional=True)


@dataclass(frozen=True, eq=False, kw_only=True)
class RasterParameter(Parameter[Any]):
    """Resolves to a list of `RasterSource`, with at most one item unless `allows_multiple` is set."""

    allows_multiple: bool = False
    optional: bool = True

    def create_definition(self, label: str) -> QgsProcessingParameterDefinition:
        if self.allows_multiple:
            source_type = Qgis.ProcessingSourceType.Raster
            return QgsProcessingParameterMultipleLayers(self.name, label, source_type, optional=True)
        return QgsProcessingParameterRasterLayer(self.name, label, optional=True)
