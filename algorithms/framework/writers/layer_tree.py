"""Changes to the project's layer tree, made after Processing has loaded a run's layers."""

from __future__ import annotations

from collections.abc import Callable
from typing import ClassVar

from qgis.core import (
    QgsLayerTreeGroup,
    QgsLayerTreeLayer,
    QgsMapLayer,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingLayerPostProcessorInterface,
    QgsProject,
)

type LoadHandler = Callable[[QgsProject, QgsMapLayer], None]


class _LayerLoadCallback(QgsProcessingLayerPostProcessorInterface):
    # QGIS owns only the C++ object, and the Python wrapper must outlive the call.
    _pending: ClassVar[list[_LayerLoadCallback]] = []

    def __init__(self, handler: LoadHandler) -> None:
        super().__init__()
        self._handler = handler
        self._pending.append(self)

    def postProcessLayer(
        self, layer: QgsMapLayer, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> None:
        self._pending.remove(self)
        if layer.project() and layer.project().layerTreeRoot().findLayer(layer):
            self._handler(layer.project(), layer)


def set_load_handler(context: QgsProcessingContext, source: str, handler: LoadHandler) -> None:
    """Call `handler` once the layer, and all other layers of its run, are in the project."""
    context.layerToLoadOnCompletionDetails(source).setPostProcessor(_LayerLoadCallback(handler))


def move_into_group(group: QgsLayerTreeGroup, layer: QgsMapLayer) -> QgsLayerTreeLayer:
    """Move `layer` to the top of `group`. The new node is added first: a layer with no node leaves the project."""
    old_node = layer.project().layerTreeRoot().findLayer(layer)
    new_node = group.insertLayer(0, layer)
    if old_node is not None:
        old_node.parent().removeChildNode(old_node)
    return new_node


def expand_legend(project: QgsProject, layer: QgsMapLayer) -> None:
    """QGIS collapses a long legend."""
    project.layerTreeRoot().findLayer(layer).setExpanded(True)


def move_to_top(project: QgsProject, layer: QgsMapLayer) -> None:
    """QGIS inserts a new layer above the selected one, which may be under the map."""
    if project.layerTreeRoot().findLayers()[0].layerId() != layer.id():
        move_into_group(project.layerTreeRoot(), layer)
