"""Builds an editable print layout from a `MapLayout`, and exports it as a PDF."""

import itertools
from collections.abc import Sequence

from qgis.core import (
    Qgis,
    QgsLayoutExporter,
    QgsLayoutItemLabel,
    QgsLayoutItemLegend,
    QgsLayoutItemMap,
    QgsLayoutItemScaleBar,
    QgsLayoutPoint,
    QgsLayoutSize,
    QgsLegendRenderer,
    QgsLegendStyle,
    QgsPrintLayout,
    QgsProject,
    QgsTextFormat,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QRectF, Qt
from qgis.PyQt.QtGui import QColor

from ..data.map_project import MapLayout
from ..map_view import build_map_view

# In millimetres, on A4.
_SHORT_EDGE, _LONG_EDGE, _MARGIN = 210, 297, 12
_HEADER_HEIGHT, _FOOTER_HEIGHT, _LEGEND_WIDTH, _LEGEND_HEIGHT, _LEGEND_COLUMN_WIDTH = 32, 24, 62, 32, 60
# The map's width over its height.
_WIDE_ASPECT_RATIO, _PORTRAIT_ASPECT_RATIO, _NARROW_ASPECT_RATIO = 1.9, 0.9, 0.65
_MAX_VECTOR_FEATURE_COUNT = 1000
_TEXT_COLOUR, _MUTED_COLOUR, _WARNING_COLOUR = "#1f2933", "#52606d", "#c0150c"


def build_print_layout(
    project: QgsProject, page: MapLayout, areas: QgsVectorLayer, outlines: QgsVectorLayer
) -> QgsPrintLayout:
    """The page orientation and the legend position follow the map's aspect ratio."""
    map_view = build_map_view(areas.crs(), areas.extent(), areas.getFeatures)
    extent = map_view.extent.buffered(0.02 * max(map_view.extent.width(), map_view.extent.height()) or 1)
    aspect_ratio = extent.width() / extent.height()
    is_portrait = aspect_ratio <= _PORTRAIT_ASPECT_RATIO
    width, height = (_SHORT_EDGE, _LONG_EDGE) if is_portrait else (_LONG_EDGE, _SHORT_EDGE)
    content_width, footer_top = width - 2 * _MARGIN, height - _FOOTER_HEIGHT
    is_legend_below = aspect_ratio > (_NARROW_ASPECT_RATIO if is_portrait else _WIDE_ASPECT_RATIO)
    frame = QRectF(_MARGIN, _HEADER_HEIGHT, content_width, footer_top - _HEADER_HEIGHT - 10)
    frame.adjust(0, 0, 0 if is_legend_below else -_LEGEND_WIDTH, -_LEGEND_HEIGHT if is_legend_below else 0)

    layout = QgsPrintLayout(project)
    layout.initializeDefaults()
    layout.setName(_find_unused_name(project, page.title))
    layout.pageCollection().page(0).setPageSize(QgsLayoutSize(width, height))
    map_item = QgsLayoutItemMap(layout)
    layout.addLayoutItem(map_item)
    map_item.attemptSetSceneRect(frame)
    map_item.setCrs(map_view.crs)
    # A locked layer set, so that making an internal layer visible never puts it on the page.
    map_item.setLayers([outlines, areas])
    map_item.setKeepLayerSet(True)
    map_item.zoomToExtent(extent)

    legend_layers = [areas, outlines] if outlines.featureCount() else [areas]
    legend = _add_legend(
        layout, map_item, legend_layers, content_width // _LEGEND_COLUMN_WIDTH if is_legend_below else 1
    )
    legend_position = (_MARGIN - 2, frame.bottom() + 9) if is_legend_below else (frame.right() + 2, _HEADER_HEIGHT)
    legend.attemptMove(QgsLayoutPoint(*legend_position))
    if map_view.has_uniform_scale:
        _add_scale_bar(layout, map_item).attemptMove(QgsLayoutPoint(_MARGIN - 1, frame.bottom()))
    _add_captions(layout, page, content_width, footer_top)
    if areas.featureCount() > _MAX_VECTOR_FEATURE_COUNT:
        layout.setCustomProperty("rasterize", True)
    return layout


def export_pdf(layout: QgsPrintLayout, path: str) -> bool:
    """Return whether the export succeeded."""
    settings = QgsLayoutExporter.PdfExportSettings()
    settings.rasterizeWholeImage = bool(layout.customProperty("rasterize"))
    settings.appendGeoreference = settings.exportMetadata = False
    settings.textRenderFormat = Qgis.TextRenderFormat.AlwaysText
    return QgsLayoutExporter(layout).exportToPdf(path, settings) == QgsLayoutExporter.ExportResult.Success


def _find_unused_name(project: QgsProject, title: str) -> str:
    names = itertools.chain([title], (f"{title} ({number})" for number in itertools.count(2)))
    return next(name for name in names if project.layoutManager().layoutByName(name) is None)


def _add_legend(
    layout: QgsPrintLayout, map_item: QgsLayoutItemMap, layers: Sequence[QgsVectorLayer], column_count: int
) -> QgsLayoutItemLegend:
    legend = QgsLayoutItemLegend(layout)
    legend.setLinkedMap(map_item)
    legend.setAutoUpdateModel(False)
    root_group = legend.model().rootGroup()
    root_group.clear()
    for layer in layers:
        QgsLegendRenderer.setNodeLegendStyle(root_group.addLayer(layer), QgsLegendStyle.Style.Hidden)
    legend.setBackgroundEnabled(False)
    legend.setSplitLayer(True)
    legend.setColumnCount(column_count)
    legend.setColumnSpace(5)
    legend.rstyle(QgsLegendStyle.Style.SymbolLabel).setTextFormat(_create_text_format(8.5, _TEXT_COLOUR))
    legend.rstyle(QgsLegendStyle.Style.Symbol).setMargin(QgsLegendStyle.Side.Top, 1)
    layout.addLayoutItem(legend)
    return legend


def _add_scale_bar(layout: QgsPrintLayout, map_item: QgsLayoutItemMap) -> QgsLayoutItemScaleBar:
    scale_bar = QgsLayoutItemScaleBar(layout)
    layout.addLayoutItem(scale_bar)
    scale_bar.setStyle("Line Ticks Up")
    scale_bar.setLinkedMap(map_item)
    scale_bar.setUnits(Qgis.DistanceUnit.Kilometers)
    scale_bar.setUnitLabel("km")
    scale_bar.setSegmentSizeMode(Qgis.ScaleBarSegmentSizeMode.FitWidth)
    scale_bar.setNumberOfSegments(1)
    scale_bar.setMinimumBarWidth(18)
    scale_bar.setMaximumBarWidth(50)
    scale_bar.setHeight(1.5)
    scale_bar.setLabelBarSpace(1)
    scale_bar.setTextFormat(_create_text_format(8, _MUTED_COLOUR))
    scale_bar.refresh()
    return scale_bar


def _add_captions(layout: QgsPrintLayout, page: MapLayout, width: float, footer_top: float) -> None:
    title_format = _create_text_format(19 if len(page.title) < width / 3.8 else 14, _TEXT_COLOUR, is_bold=True)
    _add_label(layout, page.title, QRectF(_MARGIN, 6, width, 15), title_format, Qt.AlignmentFlag.AlignBottom)
    _add_label(layout, page.subtitle, QRectF(_MARGIN, 22, width, 7), _create_text_format(11, _MUTED_COLOUR))
    footer = QRectF(_MARGIN, footer_top + 3, width, _FOOTER_HEIGHT - 7)
    _add_label(layout, page.footnote, footer, _create_text_format(7.5, _MUTED_COLOUR))
    if page.warning:
        warning_format = _create_text_format(10, _WARNING_COLOUR, is_bold=True)
        _add_label(layout, page.warning, QRectF(_MARGIN, 4, width, 6), warning_format)


def _add_label(
    layout: QgsPrintLayout,
    text: str,
    rectangle: QRectF,
    text_format: QgsTextFormat,
    vertical_alignment: Qt.AlignmentFlag = Qt.AlignmentFlag.AlignTop,
) -> None:
    label = QgsLayoutItemLabel(layout)
    # A label evaluates text between [% and %] as an expression.
    label.setText(text.replace("[%", "[% '[' %]%"))
    label.setTextFormat(text_format)
    label.setHAlign(Qt.AlignmentFlag.AlignLeft)
    label.setVAlign(vertical_alignment)
    layout.addLayoutItem(label)
    label.attemptSetSceneRect(rectangle)


def _create_text_format(point_size: float, colour: str, *, is_bold: bool = False) -> QgsTextFormat:
    text_format = QgsTextFormat()
    text_format.setForcedBold(is_bold)
    text_format.setSize(point_size)
    text_format.setColor(QColor(colour))
    return text_format
