"""A long GeoPackage table read by column, which is many times faster than row by row through QGIS."""

from collections.abc import Sequence
from typing import Any

from qgis.core import Qgis, QgsField
from qgis.PyQt.QtCore import QMetaType

from ....core.tables.labels import Labels, joined
from ....core.tables.numbers import Cells, Quantity
from ..data.table import Table
from .derived_table import DelegatingTable
from .feature_table import MAX_ROW_COUNT, FeatureTable, convert_to_floats, convert_to_text, create_attribute_request

MIN_FAST_PATH_ROWS = 20_000
_SUPPORTED_TYPES = (QMetaType.Type.QString, QMetaType.Type.Int, QMetaType.Type.LongLong, QMetaType.Type.Double)


def select_geopackage_reader(table: FeatureTable) -> Table:
    """Return `table` itself unless its file holds exactly the rows that QGIS shows."""
    row_count = table.feature_source.featureCount()
    is_geopackage = table.location.path.lower().endswith(".gpkg") and not table.has_geometry
    if not (is_geopackage and table.is_whole_file and MIN_FAST_PATH_ROWS <= row_count <= MAX_ROW_COUNT):
        return table
    from osgeo import ogr

    dataset = ogr.Open(table.location.path)
    layer = dataset and dataset.GetLayerByName(table.location.table)
    if not (layer and layer.GetFIDColumn() and layer.GetFeatureCount() == row_count):
        return table
    # These subtypes give other values as arrays than through QGIS.
    has_narrow_type = any(field.GetSubType() in (ogr.OFSTInt16, ogr.OFSTFloat32) for field in layer.schema)
    return table if has_narrow_type else GeoPackageTable(table)


class GeoPackageTable(DelegatingTable[FeatureTable]):
    def __init__(self, parent: FeatureTable) -> None:
        super().__init__(parent)
        self._columns: dict[str, Labels] = {}

    def read_labels(self, field: str) -> Labels:
        if not self._is_stored(field):
            return self.parent.read_labels(field)
        column = self._get_column(field)
        return column.rename_categories([convert_to_text(value) for value in column.names])

    def parse_cells(self, field: str, quantity: Quantity, population_field: str) -> Cells:
        if not self._is_stored(field):
            return self.parent.parse_cells(field, quantity, population_field)
        if self.fields.field(field).isNumeric():
            column = self._get_column(field)
            return self.parent.parse_numbers(field, convert_to_floats(column.names)[column.codes], quantity)
        population = self.read_labels(population_field) if population_field else None
        return self.parent.parse_texts(field, self.read_labels(field), quantity, population)

    def read_carried_field(self, field: str, rows: Sequence[int]) -> tuple[QgsField, list[Any]]:
        index = self.fields.indexOf(field)
        features = self.parent.fetch_features(rows, create_attribute_request([index]))
        return self.fields.field(field), [feature[index] for feature in features]

    def _is_stored(self, field: str) -> bool:
        """Joined and virtual fields are not in the file, and the first field is the feature id."""
        index = self.fields.indexOf(field)
        is_provider_field = index > 0 and self.fields.fieldOrigin(index) == Qgis.FieldOrigin.Provider
        return is_provider_field and self.fields.field(index).type() in _SUPPORTED_TYPES

    def _get_column(self, field: str) -> Labels:
        """The categories of the result are the distinct values, of any type."""
        if field not in self._columns:
            pending = self.parent.pending_fields
            self.parent.pending_fields = {name: None for name in pending if not self._is_stored(name)}
            self._read_columns(
                [name for name in {**pending, field: None} if self._is_stored(name) and name not in self._columns]
            )
        return self._columns[field]

    def _read_columns(self, fields: list[str]) -> None:
        from osgeo import ogr

        dataset = ogr.Open(self.parent.location.path)
        layer = dataset.GetLayerByName(self.parent.location.table)
        layer.SetIgnoredFields([field.name for field in layer.schema if field.name not in fields])
        ids: list[int] = []
        feature_count = self.parent.feature_source.featureCount()
        chunks: dict[str, list[Labels]] = {field: [] for field in fields}
        with layer.GetArrowStreamAsNumPy() as batches:
            for batch in batches:
                self.parent.feedback.set_progress(len(ids) / max(feature_count, len(ids)))
                ids += batch[layer.GetFIDColumn()].tolist()
                for field in fields:
                    chunks[field].append(Labels.from_texts(batch[field].tolist()))
        self.parent.require_unchanged(len(ids) == feature_count)
        self.parent.set_feature_ids(ids)
        self._columns |= {field: _decode_bytes(joined(chunks[field])) for field in fields}


def _decode_bytes(column: Labels) -> Labels:
    values: list[Any] = column.names
    return column.rename_categories(
        [value.decode(errors="replace") if isinstance(value, bytes) else value for value in values]
    )
