"""Saves several named styles with one output, and loads a layer for each."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from qgis.core import (
    Qgis,
    QgsLayerDefinition,
    QgsLayerTreeGroup,
    QgsMapLayer,
    QgsProcessingContext,
    QgsProcessingUtils,
    QgsProject,
    QgsVectorLayer,
)

from ..data.style import Style
from ..storage.location import Location
from ..text import tr
from .context import WriteContext
from .layer_tree import expand_legend, set_load_handler
from .post_processor import VectorPostProcessor, save_database_style

_DEFINITION_SUFFIX = ".maps.qlr"
_STYLE_NAME_PROPERTY = "diseasemap/style_name"


@dataclass(frozen=True)
class NamedStyles:
    layer: VectorPostProcessor
    styles: Mapping[str, Style]
    label_style: Style | None
    """A GeoPackage also has a style named with the output's label. This is the map that the label describes."""

    def stage_styles(self, context: WriteContext) -> None:
        if not self.layer.saves_style:
            return
        with self.layer.open_staged_layer() as layer:
            if not layer.isSpatial():
                return
            capabilities = layer.dataProvider().styleStorageCapabilities()
        in_database = capabilities & Qgis.ProviderStyleStorageCapability.SaveToDatabase
        if error := self._save_in_database(context) if in_database else self._save_layer_definition(context):
            raise self.layer.destination.build_write_error(context.transaction.resolve_staged_paths(error))

    def apply(self, context: QgsProcessingContext) -> None:
        layer = QgsProcessingUtils.mapLayerFromString(self.layer.source, context, False)
        if not isinstance(layer, QgsVectorLayer) or not layer.isSpatial():
            return
        if layer.project():
            self._refresh_loaded_layers(layer)
        if context.willLoadLayerOnCompletion(self.layer.source):
            set_load_handler(context, self.layer.source, self._add_layers)

    def _set_style(self, layer: QgsVectorLayer, name: str) -> QgsVectorLayer:
        layer.setName(name)
        replace(self.layer, style=self.styles.get(name, self.label_style)).apply_styling(layer)
        return layer

    def _refresh_loaded_layers(self, output: QgsVectorLayer) -> None:
        """After an overwrite, the layers of an earlier run must not show one map under the name of another."""
        for layer in output.project().mapLayers().values():
            if (name := layer.customProperty(_STYLE_NAME_PROPERTY)) and layer.source() == output.source():
                name = name if name in self.styles else next(iter(self.styles))
                self._set_style(layer, name).setCustomProperty(_STYLE_NAME_PROPERTY, name)

    def _save_in_database(self, context: WriteContext) -> str:
        """Return QGIS's error text, or an empty string."""
        for index, name in enumerate([*self.styles, self.layer.label]):
            # One layer at a time: saving changes the journal mode, after which another open layer's queries fail.
            with self.layer.open_staged_layer() as layer:
                if error := save_database_style(self._set_style(layer, name), name, is_default=index == 0):
                    return error
        context.feedback.log_info(
            tr("The file holds every map. After opening it, right-click the layer and choose under Styles.")
        )
        return ""

    def _save_layer_definition(self, context: WriteContext) -> str:
        """For a format that has only one style. Return QGIS's error text, or an empty string."""
        if len(self.styles) == 1:
            return ""
        with ExitStack() as stack:
            group = QgsLayerTreeGroup()
            for index, name in enumerate(self.styles):
                layer = stack.enter_context(self.layer.open_staged_layer())
                group.addLayer(self._set_style(layer, name)).setItemVisibilityChecked(index == 0)
            # In the staging directory, so it is committed with the data and its relative path stays valid.
            path = Location.from_layer(layer).path + _DEFINITION_SUFFIX
            context.feedback.log_info(tr("To open every map later, drag '{file}' into QGIS.", file=Path(path).name))
            return QgsLayerDefinition.exportLayerDefinition(path, group.children(), Qgis.FilePathType.Relative)[1]

    def _add_layers(self, project: QgsProject, output: QgsMapLayer) -> None:
        """Insert a hidden layer below `output` for each further style."""
        expand_legend(project, output)
        node = project.layerTreeRoot().findLayer(output)
        group, (first_name, *other_names) = node.parent(), self.styles
        output.setCustomProperty(_STYLE_NAME_PROPERTY, first_name)
        for index, name in enumerate(other_names, group.children().index(node) + 1):
            layer = self._set_style(output.clone(), name)
            layer.setCustomProperty(_STYLE_NAME_PROPERTY, name)
            group.insertLayer(index, project.addMapLayer(layer, False)).setItemVisibilityChecked(False)
