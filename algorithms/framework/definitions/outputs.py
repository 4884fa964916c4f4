"""Output declarations. A tool returns a value for each in its `ToolResult`."""

from dataclasses import KW_ONLY, dataclass

from qgis.core import (
    Qgis,
    QgsProcessingAlgorithm,
    QgsProcessingDestinationParameter,
    QgsProcessingOutputBoolean,
    QgsProcessingOutputNumber,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterRasterDestination,
)

from ..text import translate
from .columns import Column
from .parameters import Declaration


@dataclass(frozen=True, eq=False, kw_only=True)
class DestinationOutput(Declaration):
    """An output for which the user chooses a destination."""

    optional: bool = False
    create_by_default: bool = True

    def create_definition(self, label: str) -> QgsProcessingDestinationParameter:
        raise NotImplementedError

    def add_to(self, algorithm: QgsProcessingAlgorithm) -> None:
        definition = self.create_definition(translate(self.label))
        definition.setHelp(translate(self.help))
        algorithm.addParameter(definition)


@dataclass(frozen=True, eq=False)
class LayerOutput(DestinationOutput):
    columns: tuple[Column, ...] = ()
    """The columns that the tool can add, for the manual."""
    source_type: Qgis.ProcessingSourceType = Qgis.ProcessingSourceType.VectorAnyGeometry

    def create_definition(self, label: str) -> QgsProcessingDestinationParameter:
        return QgsProcessingParameterFeatureSink(
            self.name, label, self.source_type, optional=self.optional, createByDefault=self.create_by_default
        )


@dataclass(frozen=True, eq=False)
class FileOutput(DestinationOutput):
    suffix: str = "html"
    _: KW_ONLY
    optional: bool = True

    def create_definition(self, label: str) -> QgsProcessingDestinationParameter:
        file_filter = f"{self.suffix.upper()} (*.{self.suffix})"
        return QgsProcessingParameterFileDestination(
            self.name, label, file_filter, None, self.optional, self.create_by_default
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class RasterOutput(FileOutput):
    suffix: str = "tif"
    optional: bool = False

    def create_definition(self, label: str) -> QgsProcessingDestinationParameter:
        return QgsProcessingParameterRasterDestination(self.name, label, None, self.optional, self.create_by_default)


class NumberOutput(Declaration):
    def add_to(self, algorithm: QgsProcessingAlgorithm) -> None:
        algorithm.addOutput(QgsProcessingOutputNumber(self.name, translate(self.label)))


class BooleanOutput(Declaration):
    def add_to(self, algorithm: QgsProcessingAlgorithm) -> None:
        algorithm.addOutput(QgsProcessingOutputBoolean(self.name, translate(self.label)))
