"""A `Table` that reads features through QGIS."""

from __future__ import annotations

import re
import weakref
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from qgis.core import (
    Qgis,
    QgsExpression,
    QgsFeature,
    QgsFeatureIterator,
    QgsFeatureRequest,
    QgsGeometry,
    QgsLayerMetadata,
    QgsProcessingFeatureSource,
    QgsRectangle,
    QgsVariantUtils,
    QgsVectorLayer,
    QgsWkbTypes,
)
from qgis.PyQt.QtCore import QDate, QDateTime, QMetaType, Qt

from ....core.arrays import Floats
from ....core.messages import DataError, Message
from ....core.tables.labels import Labels
from ....core.tables.numbers import Cells, Quantity, read_cells, refuse_misread_thousands
from ..data.provenance import Provenance
from ..data.table import Table
from ..geometry import exceeds_coordinate_range
from ..storage.dependencies import list_dependencies
from ..storage.location import Location
from ..storage.sidecars import is_identifier_of_sibling
from .area_names import AreaNames, build_area_names
from .input_source import ReadContext, open_input_source

MAX_ROW_COUNT = 20_000_000
_PROGRESS_INTERVAL = 4096
_INTERN_INTERVAL = 2**18


class FeatureTable(Table):
    """Rows keep the order of the first pass. Later passes are matched to them by feature id."""

    def __init__(
        self,
        source: QgsProcessingFeatureSource,
        layer: QgsVectorLayer | None,
        read_context: ReadContext,
        *,
        is_whole_file: bool,
    ) -> None:
        self.input_source = open_input_source(read_context, source, layer, is_whole_file)
        self.feature_source = source = self.input_source.features
        self.is_whole_file = is_whole_file
        """False if a filter, a selection or an unsaved edit applies."""
        self.feedback = read_context.feedback
        self.name, self.fields = source.sourceName(), source.fields()
        self.wkb_type, self.crs = source.wkbType(), source.sourceCrs()
        self.transform_context = read_context.processing_context.transformContext()
        self.has_geometry = self.wkb_type != Qgis.WkbType.NoGeometry
        self.has_polygons = QgsWkbTypes.geometryType(self.wkb_type) == Qgis.GeometryType.Polygon
        self.location = Location.from_layer(layer)
        self.dependencies = list_dependencies(layer, read_context.processing_context.project())
        self.provenance = _read_provenance(layer, self.location.path)
        self.pending_fields: dict[str, None] = {}
        self._feature_ids: list[int] = []
        self._values: dict[str, list[Any]] = {}
        self._iterators: list[weakref.ref[QgsFeatureIterator]] = []

    @property
    def import_hint(self) -> Message | str:
        if self.location.path.lower().endswith((".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods")):
            return Message(
                "If the file has titles, footnotes or another layout, run Import Health Table on it first. For a list "
                "of cases, delete the lines above the headings."
            )
        return ""

    @property
    def feature_ids(self) -> list[int]:
        if not self._feature_ids:
            self._read_pending_fields()
        return self._feature_ids

    @property
    def row_count(self) -> int:
        return len(self.feature_ids)

    @property
    def extent(self) -> QgsRectangle:
        return self.feature_source.sourceExtent()

    @cached_property
    def _row_by_id(self) -> dict[int, int]:
        return dict(zip(self.feature_ids, range(self.row_count)))

    @cached_property
    def _area_names(self) -> AreaNames:
        return build_area_names(self, self.find_label_fields())

    def label_rows(self, rows: Sequence[int]) -> list[str]:
        return self._area_names.format_full(self, rows)

    # Iteration

    def get_features(self, request: QgsFeatureRequest | None = None) -> Iterator[QgsFeature]:
        # By default, one invalid polygon would end the run.
        flags = Qgis.ProcessingFeatureSourceFlag.SkipGeometryValidityChecks
        iterator = self.feature_source.getFeatures(request or QgsFeatureRequest(), flags)
        # A weak reference lets an abandoned iterator return its connection at once.
        self._iterators = [*(reference for reference in self._iterators if reference()), weakref.ref(iterator)]
        return iterator

    def close_iterators(self) -> None:
        """Release the connections: QGIS pools four for each file, and blocks when all are in use."""
        while self._iterators:
            if (iterator := self._iterators.pop()()) is not None:
                iterator.close()

    def iterate_rows(self, request: QgsFeatureRequest | None = None) -> Iterator[tuple[int, QgsFeature]]:
        row_by_id, count = self._row_by_id, 0
        for feature in self.get_features(request):
            row = row_by_id.get(feature.id())
            if row is None:
                count = -1
                break
            count += 1
            yield row, feature
        self.require_unchanged(count == len(row_by_id))

    def fetch_features(self, rows: Iterable[int], request: QgsFeatureRequest) -> list[QgsFeature]:
        ids = [self.feature_ids[row] for row in rows]
        if not ids:
            return []
        requested_ids, features = set(ids), {}
        # A message may label rows during another pass. Four such runs at once would deadlock on the connection pool.
        request.setRequestMayBeNested(True)
        # A filter set in the dialog replaces the filter by id, so other features may be returned too.
        for feature in self.get_features(request.setFilterFids(list(requested_ids))):
            if feature.id() in requested_ids:
                features[feature.id()] = feature
                if not len(features) % _PROGRESS_INTERVAL:
                    self.feedback.check_cancelled()
        self.require_unchanged(len(features) == len(requested_ids))
        return [features[feature_id] for feature_id in ids]

    # Validation

    def check_max_row_count(self, row_count: int) -> None:
        if row_count > MAX_ROW_COUNT:
            raise DataError(
                "'{layer}' has over {maximum:,} rows. Work on one region at a time.",
                layer=self.name,
                maximum=MAX_ROW_COUNT,
            )

    def require_rows(self, row_count: int) -> None:
        if not row_count:
            raise DataError("'{layer}' has no rows. Check its filter and 'Selected features only'.", layer=self.name)

    def require_unchanged(self, is_unchanged: bool) -> None:
        if not is_unchanged:
            raise DataError("'{layer}' changed while it was being read. Run the tool again.", layer=self.name)

    # Values

    def prefetch(self, *fields: str | None) -> None:
        self.pending_fields |= dict.fromkeys(field for field in fields if field and field not in self._values)

    def set_feature_ids(self, feature_ids: list[int]) -> None:
        """Set the row order to `feature_ids`, from a read that bypassed QGIS."""
        self.require_unchanged(self._feature_ids in ([], feature_ids))
        self._feature_ids = feature_ids

    def _read_pending_fields(self) -> None:
        fields, self.pending_fields = list(self.pending_fields), {}
        indices = [self.fields.indexOf(field) for field in fields]
        ids: list[int] = []
        columns: list[tuple[int, list[Any]]] = [(index, []) for index in indices]
        interned: dict[str, str] = {}
        feature_count = self.feature_source.featureCount()
        self.check_max_row_count(feature_count)
        for feature in self.get_features(create_attribute_request(indices)):
            if not len(ids) % _PROGRESS_INTERVAL:
                self.feedback.set_progress(len(ids) / max(feature_count, len(ids), 1))
            ids.append(feature.id())
            for index, values in columns:
                values.append(feature[index])
            if not len(ids) % _INTERN_INTERVAL:
                _intern_recent_texts(columns, interned)
        self.require_rows(len(ids))
        if self._feature_ids and ids != self._feature_ids:
            self.require_unchanged(set(ids) == set(self._feature_ids))
            order = sorted(range(len(ids)), key=lambda row: self._row_by_id[ids[row]])
            columns = [(index, [values[row] for row in order]) for index, values in columns]
        self._feature_ids = self._feature_ids or ids
        self._values.update(zip(fields, (values for _, values in columns)))

    def read_values(self, field: str) -> list[Any]:
        if field not in self._values:
            self.prefetch(field)
            self._read_pending_fields()
        return self._values[field]

    def read_geometries(self, rows: Iterable[int]) -> list[QgsGeometry]:
        rows = list(rows)
        geometries = [
            feature.geometry() for feature in self.fetch_features(rows, QgsFeatureRequest().setNoAttributes())
        ]
        if invalid_rows := [row for row, geometry in zip(rows, geometries) if exceeds_coordinate_range(geometry)]:
            self.raise_for_invalid_coordinates(invalid_rows)
        return geometries

    def read_texts(self, rows: Iterable[int], fields: Sequence[str]) -> list[list[str]]:
        indices = [self.fields.indexOf(field) for field in fields]
        features = self.fetch_features(rows, create_attribute_request(indices))
        return [[convert_to_text(feature[index]) for index in indices] for feature in features]

    def estimate_row_count(self) -> int:
        return self.feature_source.featureCount()

    def read_unique_texts(self, field: str) -> set[str]:
        values = self.feature_source.uniqueValues(self.fields.lookupField(field))
        return {value for value in values if isinstance(value, str) and value}

    def read_sparse_texts(self, field: str) -> dict[int, str]:
        index, row_by_id = self.fields.indexOf(field), self._row_by_id
        request = create_attribute_request([index]).setFilterExpression(f"{QgsExpression.quotedColumnRef(field)} <> ''")
        features = (feature for feature in self.get_features(request) if feature.id() in row_by_id)
        return {row_by_id[feature.id()]: convert_to_text(feature[index]) for feature in features}

    def read_labels(self, field: str) -> Labels:
        if self.fields.field(field).type() == QMetaType.Type.Bool and (raw_texts := self._read_raw_texts(field)):
            return raw_texts
        return Labels.from_texts(
            [value if type(value) is str else convert_to_text(value) for value in self.read_values(field)]
        )

    def parse_cells(self, field: str, quantity: Quantity, population_field: str) -> Cells:
        definition = self.fields.field(field)
        if definition.isNumeric() or definition.type() == QMetaType.Type.Bool:
            return self.parse_numbers(field, convert_to_floats(self.read_values(field)), quantity)
        population = self.read_labels(population_field) if population_field else None
        return self.parse_texts(field, self.read_labels(field), quantity, population)

    def parse_numbers(self, field: str, numbers: Floats, quantity: Quantity) -> Cells:
        if quantity is not Quantity.MEASURE and (numbers > np.floor(numbers)).any():
            if raw_texts := self._read_raw_texts(field):
                return self.parse_texts(field, raw_texts, quantity, None)
            refuse_misread_thousands(numbers, field)
        return Cells.from_values(numbers)

    def parse_texts(self, field: str, texts: Labels, quantity: Quantity, population: Labels | None) -> Cells:
        return read_cells(self.input_source.apply_decimal_mark(texts), quantity, field, beside=population)

    def _read_raw_texts(self, field: str) -> Labels | None:
        """Bypass delimited text type detection, which reads 12.345 people as a fraction and sex F as false."""
        uri = self.input_source.text_uri
        if not uri or self.fields.fieldOrigin(self.fields.indexOf(field)) != Qgis.FieldOrigin.Provider:
            return None
        untyped_uri = re.sub(r"(?<=[?&])(detectTypes|field|subset)=[^&]*&?", "", uri) + "&detectTypes=no"
        features = QgsVectorLayer(untyped_uri, "", "delimitedtext").getFeatures()
        texts = {feature.id(): convert_to_text(feature[field]) for feature in features}
        return Labels.from_texts([texts[feature_id] for feature_id in self.feature_ids])


def create_attribute_request(indices: list[int]) -> QgsFeatureRequest:
    return QgsFeatureRequest().setFlags(Qgis.FeatureRequestFlag.NoGeometry).setSubsetOfAttributes(indices)


def convert_to_floats(values: Sequence[Any]) -> Floats:
    return np.array([value if isinstance(value, (float, int)) else np.nan for value in values], dtype=float)


def convert_to_text(value: Any) -> str:
    if isinstance(value, float):
        return "" if np.isnan(value) else str(int(value)) if value.is_integer() else repr(value)
    if isinstance(value, (str, int)):
        return str(value)
    if QgsVariantUtils.isNull(value):
        return ""
    return value.toString(Qt.DateFormat.ISODate) if isinstance(value, (QDate, QDateTime)) else str(value)


def _read_provenance(layer: QgsVectorLayer | None, path: str) -> Provenance:
    if layer is None:
        return Provenance()
    metadata: QgsLayerMetadata = layer.metadata()
    # A shapefile's history is in a sidecar file that QGIS does not load by itself.
    if not metadata.history() and path and (sidecar := Path(path).with_suffix(".qmd")).is_file():
        loader = QgsVectorLayer("None", "", "memory")
        loader.loadNamedMetadata(str(sidecar))
        metadata = loader.metadata()
    # Files with the same stem share that sidecar, but it describes only one of them.
    if path and metadata.identifier() and is_identifier_of_sibling(metadata.identifier(), Path(path)):
        return Provenance()
    return Provenance(tuple(metadata.history()), tuple(metadata.rights()))


def _intern_recent_texts(columns: list[tuple[int, list[Any]]], interned: dict[str, str]) -> None:
    """Intern the last _INTERN_INTERVAL strings of each column, so that repeated labels share one object."""
    for _, values in columns:
        if type(values[-1]) is str:
            recent = values[-_INTERN_INTERVAL:]
            values[-_INTERN_INTERVAL:] = [
                interned.setdefault(text, text) if type(text) is str else text for text in recent
            ]
