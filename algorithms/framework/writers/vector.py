"""Writes vector layers and tables."""

import datetime
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from qgis.core import Qgis, QgsCoordinateReferenceSystem, QgsFeature, QgsFeatureRequest
from qgis.PyQt.QtCore import QDate

from ....core.feedback import Feedback
from ..data.area_data import SUPPRESSED_CODE, ColumnValues
from ..data.notes import build_note_columns, build_reason_columns
from ..data.result import AreaLayer, Geometries, RowLayer
from ..data.style import Style
from ..definitions import columns
from ..definitions.outputs import DestinationOutput
from ..text import translate
from .context import WriteContext
from .formulas import FORMULA_PATTERNS, escape_cells
from .named_styles import NamedStyles
from .post_processor import VectorPostProcessor, can_save_style
from .primary_key import KEY_FIELD, KeyTracker
from .schema import Schema, build_schema
from .sink import SinkWriter

_PROGRESS_INTERVAL = 64
_CONVERTERS: dict[type, Callable[[Any], Any]] = {int: int, datetime.date: QDate}


def write_area_layer(layer: AreaLayer, output: DestinationOutput, context: WriteContext) -> VectorPostProcessor:
    source, suffix = layer.areas.source, context.destinations[output.name].suffix
    is_full_copy = layer.source_fields is None
    values = dict(layer.areas.computed_columns)
    # Format version 1 has notes without codes.
    if values or (source.find_field(columns.NOTE.name) and not source.find_field(columns.CODE.name)):
        values |= build_note_columns(layer.areas, keep_source_notes=is_full_copy)
    elif is_full_copy:
        return _write_copy(layer, output, context)

    field_names = source.fields.names() if layer.source_fields is None else list(layer.source_fields)
    key = source.find_field(KEY_FIELD)
    if suffix == ".gpkg" and key and key not in field_names and source.fields.field(key).isNumeric():
        # A GeoPackage gets a 'fid' in any case, and new numbers would join each area to another.
        field_names.insert(0, key)
    schema = build_schema([source.fields.field(name) for name in field_names], list(values), suffix)
    kept_indices = [
        source.fields.indexOf(name) for i, name in enumerate(field_names) if i not in schema.dropped_indices
    ]
    new_columns = list(enumerate(_convert_columns(values), len(kept_indices)))
    request = QgsFeatureRequest() if is_full_copy else QgsFeatureRequest().setSubsetOfAttributes(kept_indices)

    def iterate_features() -> Iterator[QgsFeature]:
        dropped_indices = schema.dropped_indices[::-1]
        for row, feature in source.iterate_rows(request):
            if is_full_copy:
                # In place, which is faster than converting every attribute to Python and back.
                for index in dropped_indices:
                    feature.deleteAttribute(index)
            else:
                feature.setAttributes([feature[index] for index in kept_indices])
            feature.padAttributes(len(new_columns))
            for index, cells in new_columns:
                if (value := cells[row]) is not None:
                    feature.setAttribute(index, value)
            yield feature

    features = _report_progress(iterate_features(), source.row_count, context.feedback)
    layer = replace(layer, style=_mark_suppressed(layer.style, values))
    return _write_features(features, layer, schema, Geometries((), source.wkb_type, source.crs), output, context)


def _write_copy(layer: AreaLayer, output: DestinationOutput, context: WriteContext) -> VectorPostProcessor:
    """Stream the features unchanged, in one pass. Unlike numbering the rows, this accepts an empty layer."""
    source = layer.areas.source
    schema = build_schema(list(source.fields), [], context.destinations[output.name].suffix)
    if code_field := source.find_field(columns.CODE.name):
        layer = replace(
            layer, style=_mark_suppressed(layer.style, {columns.CODE: source.read_unique_texts(code_field)})
        )
    features = _report_progress(source.get_features(), max(source.estimate_row_count(), 1), context.feedback)
    return _write_features(features, layer, schema, Geometries((), source.wkb_type, source.crs), output, context)


def write_row_layer(layer: RowLayer, output: DestinationOutput, context: WriteContext) -> VectorPostProcessor:
    if layer.exclusions is not None:
        row_count = len(next(iter(layer.columns.values())))
        layer = replace(layer, columns={**layer.columns, **build_reason_columns(layer.exclusions, row_count)})
    carried_fields = [field for field, _ in layer.carried_fields]
    schema = build_schema(carried_fields, list(layer.columns), context.destinations[output.name].suffix)
    carried = [cells for index, (_, cells) in enumerate(layer.carried_fields) if index not in schema.dropped_indices]
    cells_by_field = [*map(_convert_to_python, carried), *_convert_columns(layer.columns)]
    geometries = layer.geometries or Geometries((), Qgis.WkbType.NoGeometry, QgsCoordinateReferenceSystem())

    def iterate_features() -> Iterator[QgsFeature]:
        geometry_iterator = iter(geometries.items)
        for attributes in zip(*cells_by_field):
            feature = QgsFeature(schema.fields)
            feature.setAttributes(list(attributes))
            if layer.geometries:
                feature.setGeometry(next(geometry_iterator))
            yield feature

    features = _report_progress(iterate_features(), len(cells_by_field[0]), context.feedback)
    layer = replace(layer, style=_mark_suppressed(layer.style, layer.columns))
    return _write_features(features, layer, schema, geometries, output, context)


def _write_features(
    features: Iterable[QgsFeature],
    layer: AreaLayer | RowLayer,
    schema: Schema,
    geometries: Geometries,
    output: DestinationOutput,
    context: WriteContext,
) -> VectorPostProcessor:
    destination = context.destinations[output.name]
    for change in schema.changes:
        context.feedback.log_info(change)
    if pattern := FORMULA_PATTERNS.get(destination.suffix):
        features = escape_cells(features, pattern)
    keys = KeyTracker(schema.fields)
    needs_unique_keys = destination.suffix == ".gpkg" and not destination.appends
    if needs_unique_keys:
        features = keys.renumber_duplicates(features)
    elif destination.path is None:
        features = keys.count_duplicates(features)
    written = SinkWriter(context, output, schema.fields, geometries.wkb_type, geometries.crs).write_features(features)
    keys.report_duplicates(context, written.source, is_renumbered=needs_unique_keys)

    provenance = layer.areas.provenance if isinstance(layer, AreaLayer) else layer.provenance
    post_processor = VectorPostProcessor(
        source=written.source,
        staged_source=written.staged_source,
        destination=destination,
        provenance=context.build_provenance(provenance),
        style=next(iter(layer.named_styles.values()), layer.style),
        saves_style=not destination.appends and can_save_style(destination, context),
        label=translate(output.label),
        layer_name=layer.name,
        style_name=layer.style_name,
        aliases=schema.aliases,
    )
    post_processor.stage_style(context)
    context.post_processors.append(post_processor)
    if layer.named_styles:
        named_styles = NamedStyles(post_processor, layer.named_styles, layer.style)
        named_styles.stage_styles(context)
        context.post_processors.append(named_styles)
    return post_processor


def _mark_suppressed(style: Style | None, values: ColumnValues) -> Style | None:
    """The legend has a class for suppressed areas only if there are some."""
    return replace(style, has_suppressed=True) if style and SUPPRESSED_CODE in values.get(columns.CODE, ()) else style


def _convert_columns(values: ColumnValues) -> list[list[Any]]:
    """An integer column arrives as floats if some of its values are unknown."""
    return [
        [None if value is None else convert(value) for value in _convert_to_python(cells)]
        if (convert := _CONVERTERS.get(column.value_type))
        else _convert_to_python(cells)
        for column, cells in values.items()
    ]


def _convert_to_python(cells: Any) -> list[Any]:
    """Return built-in types, with None for NaN and infinity. QGIS drops a row that holds a numpy value."""
    if not isinstance(cells, np.ndarray):
        return [None if isinstance(value, float) and not math.isfinite(value) else value for value in cells]
    converted = cells.tolist()
    if cells.dtype.kind == "f":
        for row in np.flatnonzero(~np.isfinite(cells)).tolist():
            converted[row] = None
    return converted


def _report_progress(features: Iterable[QgsFeature], row_count: int, feedback: Feedback) -> Iterator[QgsFeature]:
    for index, feature in enumerate(features):
        if not index % _PROGRESS_INTERVAL:
            feedback.set_progress(index / row_count)
        yield feature
