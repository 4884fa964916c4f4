"""Stages a `MapLayout` as a PDF, and adds a `MapProject`'s groups and layout to the project after the run."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from qgis.core import (
    QgsLayoutItemLabel,
    QgsPrintLayout,
    QgsProcessingContext,
    QgsProcessingUtils,
    QgsProject,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QCoreApplication

from ..data.map_project import LayerGroup, MapLayout, MapProject
from ..data.provenance import get_plugin_version
from ..definitions.outputs import DestinationOutput, FileOutput
from ..storage.main_thread import run_on_main_thread
from ..text import tr
from .context import WriteContext
from .layer_tree import move_into_group, set_load_handler
from .post_processor import VectorPostProcessor
from .print_layout import build_print_layout, export_pdf
from .renderer import build_renderer

# Saved projects hold these keys.
_VIEW_PROPERTY = "diseasemap/view_of"
_CAPTIONS_PROPERTY = "diseasemap/captions"
_GROUP_PROPERTY = "diseasemap/group"

type WrittenLayers = Mapping[DestinationOutput, VectorPostProcessor]


def write_pdf(page: MapLayout, output: FileOutput, layers: WrittenLayers, context: WriteContext) -> None:
    """Layouts need the main thread. The run waits for it, because a later error could no longer fail the run."""
    destination = context.resolve_file(output)
    staged_path = destination.stage(context.transaction)
    page = _append_credits(page, layers)
    areas, outlines = (
        layers[layer_output].build_styled_copy(context.processing_context)
        for layer_output in (page.areas, page.outlines)
    )
    for layer in (areas, outlines):
        layer.moveToThread(QCoreApplication.instance().thread())

    def export_layout() -> None:
        # A private project, since qgis_process has none and the user's must not change.
        project = QgsProject()
        project.setEllipsoid("EPSG:7030")
        if not export_pdf(build_print_layout(project, page, areas, outlines), str(staged_path)):
            raise destination.build_write_error("")

    if not run_on_main_thread(export_layout, context.qgis_feedback):
        context.feedback.check_cancelled()


def schedule_map_project(map_project: MapProject, layers: WrittenLayers, context: WriteContext) -> None:
    map_project = replace(map_project, layout=_append_credits(map_project.layout, layers))
    context.post_processors.insert(0, _StaleViewRemover(layers[map_project.main_output].source))
    context.post_processors.append(_MapProjectLoader(map_project, layers))


def _append_credits(page: MapLayout, layers: WrittenLayers) -> MapLayout:
    version = tr("Made with Disease Mapping for QGIS {version}.", version=get_plugin_version())
    return replace(page, footnote=" ".join([page.footnote, *layers[page.areas].provenance.credits, version]))


@dataclass(frozen=True)
class _StaleViewRemover:
    """An earlier run's views share the replaced file, so QGIS could take any of them for the output layer."""

    source: str

    def apply(self, context: QgsProcessingContext) -> None:
        project = context.project()
        if project and context.willLoadLayerOnCompletion(self.source):
            layers = project.mapLayers().values()
            project.removeMapLayers(
                [
                    layer.id()
                    for layer in layers
                    if layer.customProperty(_VIEW_PROPERTY) == layer.source() == self.source
                ]
            )


@dataclass(frozen=True)
class _MapProjectLoader:
    map_project: MapProject
    layers: WrittenLayers

    def apply(self, context: QgsProcessingContext) -> None:
        main_source = self.layers[self.map_project.main_output].source
        if not context.willLoadLayerOnCompletion(main_source):
            return
        target_project = context.layerToLoadOnCompletionDetails(main_source).project
        layer_ids = {}
        for output in (output for group in self.map_project.groups for output in group.layers):
            source, label = self.layers[output].source, self.layers[output].label
            if not context.willLoadLayerOnCompletion(source):
                context.addLayerToLoadOnCompletion(source, QgsProcessingContext.LayerDetails(label, target_project))
            # Replaces the layer's own handler, which would move an outline layer out of its group.
            set_load_handler(context, source, lambda project, layer: None)
            layer_ids[output.name] = QgsProcessingUtils.mapLayerFromString(source, context).id()
        set_load_handler(context, main_source, lambda project, layer: self._populate_project(project, layer_ids))

    def _populate_project(self, project: QgsProject, layer_ids: Mapping[str, str]) -> None:
        layers = {name: project.mapLayer(layer_id) for name, layer_id in layer_ids.items()}
        for group in self.map_project.groups:
            self._add_group(project, group, [layers[output.name] for output in group.layers])
        root = project.layerTreeRoot()
        for node in root.findGroups():
            if node.customProperty(_GROUP_PROPERTY) and not node.children():
                root.removeChildNode(node)

        page = self.map_project.layout
        layout = build_print_layout(project, page, layers[page.areas.name], layers[page.outlines.name])
        layout.setCustomProperty(_CAPTIONS_PROPERTY, [layer_ids[page.areas.name], page.title, page.footnote])
        for earlier_layout in project.layoutManager().printLayouts():
            _update_captions(earlier_layout, layout)
        project.layoutManager().addLayout(layout)

    def _add_group(self, project: QgsProject, group: LayerGroup, layers: list[QgsVectorLayer]) -> None:
        group_node = project.layerTreeRoot().insertGroup(0, group.name)
        group_node.setCustomProperty(_GROUP_PROPERTY, True)
        base_style = self.layers[group.layers[0]].style
        has_suppressed = bool(base_style and base_style.has_suppressed)
        for name, style in group.views.items():
            view = layers[0].clone()
            view.setName(name)
            view.setCustomProperty(_VIEW_PROPERTY, layers[0].source())
            view.setRenderer(build_renderer(replace(style, has_suppressed=has_suppressed), view))
            node = move_into_group(group_node, project.addMapLayer(view, False))
            node.setItemVisibilityChecked(False)
            node.setExpanded(False)
        for layer in layers:
            move_into_group(group_node, layer).setExpanded(True)
        group_node.setItemVisibilityChecked(group.is_visible)
        group_node.setExpanded(group.is_visible)


def _update_captions(earlier_layout: QgsPrintLayout, layout: QgsPrintLayout) -> None:
    """An earlier layout of a replaced file now shows the new map, so it must not keep the old title and footnote."""
    earlier_record, record = (
        print_layout.customProperty(_CAPTIONS_PROPERTY) for print_layout in (earlier_layout, layout)
    )
    if earlier_record and earlier_record[0] == record[0]:
        replacements = dict(zip(earlier_record[1:], record[1:]))
        # Displayed text to stored text, in which expression markers are escaped.
        stored_texts = {label.currentText(): label.text() for label in _list_labels(layout)}
        for label in _list_labels(earlier_layout):
            label.setText(stored_texts.get(replacements.get(label.currentText()), label.text()))
        earlier_layout.setCustomProperty(_CAPTIONS_PROPERTY, record)


def _list_labels(layout: QgsPrintLayout) -> list[QgsLayoutItemLabel]:
    return [item for item in layout.items() if isinstance(item, QgsLayoutItemLabel)]
