"""Tables that take their rows from another table."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from qgis.core import Qgis, QgsFeature, QgsFeatureRequest, QgsFields, QgsGeometry, QgsRectangle, QgsWkbTypes

from ....core.tables.labels import Labels
from ....core.tables.numbers import Cells, Quantity
from ..data.table import Table
from .feature_table import convert_to_floats, convert_to_text


class DelegatingTable[Parent: Table](Table):
    """Forwards everything to `parent`. Subclasses override what they can read faster."""

    def __init__(self, parent: Parent) -> None:
        self.parent = parent
        self.name, self.fields, self.provenance = parent.name, parent.fields, parent.provenance
        self.wkb_type, self.crs, self.transform_context = parent.wkb_type, parent.crs, parent.transform_context
        self.has_geometry, self.has_polygons = parent.has_geometry, parent.has_polygons

    @property
    def row_count(self) -> int:
        return self.parent.row_count

    @property
    def extent(self) -> QgsRectangle:
        return self.parent.extent

    def prefetch(self, *fields: str | None) -> None:
        self.parent.prefetch(*fields)

    def read_values(self, field: str) -> list[Any]:
        return self.parent.read_values(field)

    def read_labels(self, field: str) -> Labels:
        return self.parent.read_labels(field)

    def parse_cells(self, field: str, quantity: Quantity, population_field: str) -> Cells:
        return self.parent.parse_cells(field, quantity, population_field)

    def read_texts(self, rows: Iterable[int], fields: Sequence[str]) -> list[list[str]]:
        return self.parent.read_texts(rows, fields)

    def read_geometries(self, rows: Iterable[int]) -> list[QgsGeometry]:
        return self.parent.read_geometries(rows)

    def iterate_rows(self, request: QgsFeatureRequest | None = None) -> Iterator[tuple[int, QgsFeature]]:
        return self.parent.iterate_rows(request)

    def label_rows(self, rows: Sequence[int]) -> list[str]:
        return self.parent.label_rows(rows)


class AreaCodeTable(DelegatingTable[Table]):
    """One row for each area of a long table, with only the code field and, if given, a geometry."""

    def __init__(
        self, parent: Table, code_field: str, first_rows: Sequence[int], geometries: Sequence[QgsGeometry] | None
    ) -> None:
        super().__init__(parent)
        field, self._codes = parent.read_carried_field(code_field, first_rows)
        self.fields = QgsFields()
        self.fields.append(field)
        self._geometries = geometries or ()
        self.wkb_type = QgsWkbTypes.multiType(parent.wkb_type) if geometries else Qgis.WkbType.NoGeometry

    @property
    def row_count(self) -> int:
        return len(self._codes)

    def prefetch(self, *fields: str | None) -> None:
        pass

    def read_values(self, field: str) -> list[Any]:
        return self._codes

    def read_labels(self, field: str) -> Labels:
        return Labels.from_texts(self.label_rows(range(self.row_count)))

    def parse_cells(self, field: str, quantity: Quantity, population_field: str) -> Cells:
        return Cells.from_values(convert_to_floats(self._codes))

    def read_texts(self, rows: Iterable[int], fields: Sequence[str]) -> list[list[str]]:
        return [[code] * len(fields) for code in self.label_rows(list(rows))]

    def read_geometries(self, rows: Iterable[int]) -> list[QgsGeometry]:
        return [self._geometries[row] for row in rows]

    def iterate_rows(self, request: QgsFeatureRequest | None = None) -> Iterator[tuple[int, QgsFeature]]:
        for row, code in enumerate(self._codes):
            feature = QgsFeature(self.fields)
            feature.setAttributes([code])
            if self._geometries:
                feature.setGeometry(self._geometries[row])
            yield row, feature

    def label_rows(self, rows: Sequence[int]) -> list[str]:
        return [convert_to_text(self._codes[row]) for row in rows]
