"""Turns a style into a QGIS renderer."""

from qgis.core import (
    Qgis,
    QgsExpression,
    QgsFillSymbol,
    QgsLinePatternFillSymbolLayer,
    QgsLineSymbol,
    QgsMarkerSymbol,
    QgsPalLayerSettings,
    QgsPointPatternFillSymbolLayer,
    QgsRuleBasedRenderer,
    QgsSimpleFillSymbolLayer,
    QgsSimpleLineSymbolLayer,
    QgsSymbol,
    QgsTextFormat,
    QgsVectorLayer,
    QgsVectorLayerSimpleLabeling,
)
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QColor

from ..data.area_data import SUPPRESSED_CODE
from ..data.style import NO_DATA_COLOUR, SUPPRESSED_COLOUR, Style, StyleClass
from ..definitions import columns
from ..text import tr

# Above this feature count, borders would obscure the fill colours.
_MAX_BORDERED_FEATURES = 2000
# A pattern of markers prints best, but draws slowly.
_MAX_MARKER_PATTERN_FEATURES = 500


def apply_style(style: Style, layer: QgsVectorLayer) -> None:
    layer.setRenderer(build_renderer(style, layer))
    if style.label_expression:
        labels, text_format = QgsPalLayerSettings(), QgsTextFormat()
        text_format.setForcedBold(True)
        text_format.buffer().setEnabled(True)
        labels.setFormat(text_format)
        labels.fieldName, labels.isExpression = style.label_expression, True
        layer.setLabeling(QgsVectorLayerSimpleLabeling(labels))
        layer.setLabelsEnabled(True)
    if style.is_temporal:
        temporal_properties = layer.temporalProperties()
        temporal_properties.setMode(Qgis.VectorTemporalMode.FeatureDateTimeStartAndEndFromExpressions)
        temporal_properties.setStartExpression(f'to_datetime("{columns.START_DATE.name}")')
        temporal_properties.setEndExpression(f'to_datetime("{columns.END_DATE.name}") + make_interval(days:=1)')
        temporal_properties.setIsActive(True)


def build_renderer(style: Style, layer: QgsVectorLayer) -> QgsRuleBasedRenderer:
    root = QgsRuleBasedRenderer.Rule(None)

    def add_rule(symbol: QgsSymbol, rule: str, label: str) -> None:
        root.appendChild(QgsRuleBasedRenderer.Rule(symbol, filterExp=rule, label=label))

    for style_class in style.classes:
        add_rule(
            _create_outline_symbol(layer, style_class)
            if style.is_outline
            else _create_class_symbol(layer, style_class),
            style_class.expression,
            style_class.label,
        )
    if not style.is_outline and all(style_class.expression for style_class in style.classes):
        if style.has_suppressed:
            classified = " OR ".join(f"({style_class.expression})" for style_class in style.classes)
            suppressed = QgsExpression.createFieldEqualityExpression(columns.CODE.name, SUPPRESSED_CODE)
            add_rule(
                _create_fill_symbol(layer, SUPPRESSED_COLOUR),
                f"{suppressed} AND ({classified}) IS NULL",
                tr("Suppressed"),
            )
        add_rule(_create_hatched_symbol(layer), "ELSE", tr("No data"))
        if _has_predictions(style, layer):
            overlay = _create_hatched_symbol(layer)
            overlay.symbolLayer(0).setFillColor(QColor("transparent"))
            add_rule(overlay, f'"{columns.PREDICTED.name}" = 1', tr("Predicted: no count of its own"))
    return QgsRuleBasedRenderer(root)


def _has_predictions(style: Style, layer: QgsVectorLayer) -> bool:
    index = layer.fields().lookupField(columns.PREDICTED.name)
    is_smoothed_style = any(
        f'"{column.name}"' in style.classes[0].expression for column in (columns.RR, columns.EXCEED)
    )
    return is_smoothed_style and index >= 0 and layer.maximumValue(index) == 1


def _create_fill_symbol(layer: QgsVectorLayer, colour: str) -> QgsSymbol:
    if layer.geometryType() == Qgis.GeometryType.Polygon:
        border = "#808080" if layer.featureCount() <= _MAX_BORDERED_FEATURES else colour
        return QgsFillSymbol.createSimple({"color": colour, "outline_color": border, "outline_width": "0.1"})
    symbol = QgsSymbol.defaultSymbol(layer.geometryType())
    symbol.setColor(QColor(colour))
    return symbol


def _create_class_symbol(layer: QgsVectorLayer, style_class: StyleClass) -> QgsSymbol:
    symbol = _create_fill_symbol(layer, style_class.colour)
    if not style_class.is_dotted or layer.geometryType() != Qgis.GeometryType.Polygon:
        return symbol
    if layer.featureCount() > _MAX_MARKER_PATTERN_FEATURES:
        dots = QgsSimpleFillSymbolLayer(QColor("#808080"), Qt.BrushStyle.Dense7Pattern, strokeStyle=Qt.PenStyle.NoPen)
    else:
        dots = QgsPointPatternFillSymbolLayer()
        dots.setDistanceX(1.1)
        dots.setDistanceY(1.1)
        dots.setDisplacementX(0.55)
        dots.setSubSymbol(QgsMarkerSymbol.createSimple({"color": "#808080", "outline_style": "no", "size": "0.25"}))
    symbol.appendSymbolLayer(dots)
    return symbol


def _create_hatched_symbol(layer: QgsVectorLayer) -> QgsSymbol:
    symbol = _create_fill_symbol(layer, NO_DATA_COLOUR)
    if layer.geometryType() == Qgis.GeometryType.Polygon:
        hatching = QgsLinePatternFillSymbolLayer()
        hatching.setLineAngle(45)
        hatching.setDistance(1.2)
        hatching.setLineWidth(0.15)
        hatching.setColor(QColor("#737373"))
        symbol.appendSymbolLayer(hatching)
    return symbol


def _create_outline_symbol(layer: QgsVectorLayer, style_class: StyleClass) -> QgsSymbol:
    # A layer with many outlines has small ones, which a wide stroke would obscure.
    outline_count = layer.featureCount()
    width = 0.7 if outline_count <= 40 else 0.35 if outline_count <= 400 else 0.1
    width = min(width, 0.25) if style_class.is_faint else width
    casing = QgsSimpleLineSymbolLayer(QColor("white"), 1.6 * width)
    line = QgsSimpleLineSymbolLayer(QColor(style_class.colour), width)
    for stroke in (casing, line):
        stroke.setPenJoinStyle(Qt.PenJoinStyle.RoundJoin)
    if style_class.is_dashed:
        line.setPenStyle(Qt.PenStyle.DotLine)
    casing.setEnabled(not style_class.is_faint)
    is_line = layer.geometryType() == Qgis.GeometryType.Line
    return QgsLineSymbol([line]) if is_line else QgsFillSymbol([casing, line])
