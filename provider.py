"""The Processing provider, which registers the tools and the bundled models."""

from __future__ import annotations

from functools import partial
from typing import Any

from qgis.core import (
    QgsApplication,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingModelAlgorithm,
    QgsProcessingProvider,
)
from qgis.PyQt.QtGui import QIcon

from .algorithms.framework.definitions.groups import EXAMPLES
from .algorithms.framework.resources import RESOURCES, get_icon_path, load_icon
from .algorithms.framework.runner.libraries import require_libraries
from .algorithms.framework.storage.dependencies import list_dependencies
from .algorithms.framework.storage.destination import Destination
from .algorithms.framework.storage.loaded_layers import check_replaceable
from .algorithms.framework.storage.location import Location, get_source_layer
from .algorithms.framework.text import format_message, tr, translate
from .algorithms.registry import TOOLS
from .core.messages import DataError

MODEL_IDS = ("downloadtomap", "suspectedcluster", "prevalencemap", "riskmap")


def _get_model_path(model_id: str) -> str:
    return str(RESOURCES / "models" / f"{model_id}.model3")


def load_example_model(model_id: str) -> QgsProcessingModelAlgorithm:
    """Return an editable copy. It has no source path, so saving it cannot overwrite the bundled file."""
    model = QgsProcessingModelAlgorithm()
    model.fromFile(_get_model_path(model_id))
    return model


class _ExampleModel(QgsProcessingModelAlgorithm):
    """A bundled model with a stable id and group id. By default, a model uses its display texts for both."""

    def __init__(self, model_id: str) -> None:
        super().__init__()
        self._model_id = model_id
        self.fromFile(_get_model_path(model_id))

    def createInstance(self) -> _ExampleModel:
        return _ExampleModel(self._model_id)

    def checkParameterValues(self, parameters: dict[str, Any], context: QgsProcessingContext) -> tuple[bool, str]:
        """Validate the outputs against all of the model's inputs, because a step validates only against its own."""
        parameter_types = {parameter.name(): parameter.type() for parameter in self.parameterDefinitions()}
        layers = [
            get_source_layer(self, parameters, name, context)
            for name in parameter_types
            if parameter_types[name] == "source"
        ]
        layers += [
            self.parameterAsRasterLayer(parameters, name, context)
            for name in parameter_types
            if parameter_types[name] == "raster"
        ]
        sources = [location for layer in layers for location in list_dependencies(layer, context.project())]
        sources += [
            Location(self.parameterAsFile(parameters, name, context))
            for name in parameter_types
            if parameter_types[name] == "file"
        ]
        checked: list[Destination] = []
        for output in self.destinationParameterDefinitions():
            destination = Destination.from_raw_value(
                parameters.get(output.name()), context, output.defaultFileExtension()
            )
            try:
                destination.check(sources, checked)
                check_replaceable(destination, context)
            except DataError as error:
                return False, format_message(error.message)
            checked.append(destination)
        return super().checkParameterValues(parameters, context)

    def processAlgorithm(
        self, parameters: dict[str, Any], context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> dict[str, Any]:
        with require_libraries():
            from .algorithms.framework.runner.model_transaction import ModelTransaction

        transaction = ModelTransaction(context, feedback or QgsProcessingFeedback())
        self._results = transaction.run_steps(partial(super().processAlgorithm, parameters, context, feedback))
        self._post_processors = transaction.post_processors
        return self._results

    def postProcessAlgorithm(self, context: QgsProcessingContext, feedback: QgsProcessingFeedback) -> dict[str, Any]:
        for post_processor in self._post_processors:
            post_processor.apply(context)
        return self._results

    def name(self) -> str:
        return self._model_id

    def group(self) -> str:
        return translate(EXAMPLES.title)

    def groupId(self) -> str:
        return EXAMPLES.group_id

    def icon(self) -> QIcon:
        return load_icon("model")


class DiseaseMappingProvider(QgsProcessingProvider):
    def id(self) -> str:
        return "diseasemap"

    def name(self) -> str:
        return tr("Disease Mapping")

    def icon(self) -> QIcon:
        return load_icon("plugin")

    def svgIconPath(self) -> str:
        return get_icon_path("plugin")

    def load(self) -> bool:
        QgsApplication.processingRegistry().providerAdded.connect(self._handle_provider_added)
        return True

    def unload(self) -> None:
        # When QGIS exits, the registry is destroyed before the provider.
        if registry := QgsApplication.processingRegistry():
            registry.providerAdded.disconnect(self._handle_provider_added)

    def _handle_provider_added(self, provider_id: str) -> None:
        # A model finds its steps through the registry, so loading waits until this provider is in it.
        if provider_id == self.id():
            self.refreshAlgorithms()

    def loadAlgorithms(self) -> None:
        for tool in TOOLS:
            self.addAlgorithm(tool())
        for model_id in MODEL_IDS:
            self.addAlgorithm(_ExampleModel(model_id))
