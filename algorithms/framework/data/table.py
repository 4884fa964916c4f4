"""The interface through which tools read a layer or table. `readers` has the implementations."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ....core.arrays import MAX_MAGNITUDE, Floats, raise_for_rows, round_near_zero
from ....core.messages import DataError, label_rows
from ....core.tables.labels import Labels
from ....core.tables.numbers import Cells, Quantity
from ..definitions.columns import BY_NAME, CODE
from .provenance import Provenance

if TYPE_CHECKING:
    from qgis.core import (
        Qgis,
        QgsCoordinateReferenceSystem,
        QgsCoordinateTransformContext,
        QgsFeature,
        QgsFeatureRequest,
        QgsField,
        QgsFields,
        QgsGeometry,
        QgsRectangle,
    )

NAME_FIELD_PATTERN = re.compile(r"name|^nom|^nm_|_nm$|\dnm$|^county$|^district$|^area$", re.IGNORECASE)
EXPLICIT_CODE_FIELD_PATTERN = re.compile("fips|geoid|code", re.IGNORECASE)
"""Unlike 'id' and 'key', these names never mean a row number."""
CODE_FIELD_PATTERN = re.compile(EXPLICIT_CODE_FIELD_PATTERN.pattern + r"|key$|^cd_|_cd$|\dcd$|^id$", re.IGNORECASE)


class Table(ABC):
    """Rows are numbered from 0 and keep their order for the whole run. Fields are read on demand, and cached."""

    name: str
    fields: QgsFields
    provenance: Provenance
    wkb_type: Qgis.WkbType
    crs: QgsCoordinateReferenceSystem
    transform_context: QgsCoordinateTransformContext
    has_geometry: bool
    has_polygons: bool
    has_features = True
    """False if the rows were parsed from the file without QGIS, so that they match no feature ids."""

    @property
    @abstractmethod
    def row_count(self) -> int: ...

    @property
    @abstractmethod
    def extent(self) -> QgsRectangle: ...

    @abstractmethod
    def prefetch(self, *fields: str | None) -> None:
        """Have the next pass over the source read `fields` too."""

    @abstractmethod
    def read_values(self, field: str) -> list[Any]: ...

    @abstractmethod
    def read_labels(self, field: str) -> Labels: ...

    @abstractmethod
    def parse_cells(self, field: str, quantity: Quantity, population_field: str) -> Cells:
        """`read_cells` without its range check."""

    @abstractmethod
    def read_texts(self, rows: Iterable[int], fields: Sequence[str]) -> list[list[str]]:
        """Read a few rows without a pass over the whole source."""

    @abstractmethod
    def read_geometries(self, rows: Iterable[int]) -> list[QgsGeometry]: ...

    @abstractmethod
    def iterate_rows(self, request: QgsFeatureRequest | None = None) -> Iterator[tuple[int, QgsFeature]]:
        """Yield every feature with its row index, in any order. `request` may omit attributes or geometry."""

    @abstractmethod
    def label_rows(self, rows: Sequence[int]) -> list[str]:
        """A `RowLabeller`: each row's name and code, with a qualifier where those are not unique."""

    def get_features(self, request: QgsFeatureRequest | None = None) -> Iterator[QgsFeature]:
        """Stream the features without numbering them."""
        return (feature for _, feature in self.iterate_rows(request))

    def estimate_row_count(self) -> int:
        """Unlike `row_count`, this makes no pass over the source. It is negative if unknown."""
        return self.row_count

    def read_unique_texts(self, field: str) -> set[str]:
        """Return the distinct non-empty values of a text field. The table may have no rows."""
        return set(filter(None, self.read_labels(field).names))

    def read_sparse_texts(self, field: str) -> dict[int, str]:
        """Return the non-empty values of a mostly empty text field, by row."""
        return {row: text for row, text in enumerate(self.read_labels(field).at(range(self.row_count))) if text}

    def read_carried_field(self, field: str, rows: Sequence[int]) -> tuple[QgsField, list[Any]]:
        """Return a field's definition and its values in `rows`, for `RowLayer.carried_fields`."""
        values = self.read_values(field)
        return self.fields.field(field), [values[row] for row in rows]

    def read_cells(self, field: str, quantity: Quantity = Quantity.MEASURE, population_field: str = "") -> Cells:
        """In a text field, `population_field` disambiguates thousands separators."""
        with label_rows(self.label_rows):
            cells = self.parse_cells(field, quantity, population_field)
            raise_for_rows(
                np.abs(cells.values) > MAX_MAGNITUDE,
                "The field '{name}' exceeds {maximum:g} in {areas}. Correct the values, or empty the cells if they "
                "mean 'unknown'.",
                name=field,
                maximum=MAX_MAGNITUDE,
            )
        return Cells(round_near_zero(cells.values), cells.suppressed)

    def read_numbers(self, field: str, quantity: Quantity = Quantity.MEASURE) -> Floats:
        return self.read_cells(field, quantity).values

    def read_counts(self, field: str) -> Floats:
        return self.read_numbers(field, Quantity.CASES)

    def find_field(self, name: str) -> str | None:
        """Return the field called `name`, ignoring letter case and outer spaces."""
        names = self.fields.names()
        matching = (field for field in names if field.strip().casefold() == name.strip().casefold())
        return name if name in names else next(matching, None)

    def find_label_fields(self, *, allow_any_text: bool = True) -> list[str]:
        """Return the name field and the code field, or else the first text field that no tool wrote."""
        text_fields = [field.name() for field in self.fields if not field.isNumeric()]
        name_field = next(filter(NAME_FIELD_PATTERN.search, text_fields), "")
        other_fields = [name for name in self.fields.names() if name.casefold() != CODE.name]
        code_field = next(filter(CODE_FIELD_PATTERN.search, other_fields), "")
        matching = list(dict.fromkeys(filter(None, (name_field, code_field))))
        return matching or [name for name in text_fields if allow_any_text and name not in BY_NAME][:1]

    def raise_for_invalid_coordinates(self, rows: ArrayLike) -> None:
        with label_rows(self.label_rows):
            raise DataError(
                "'{layer}' has impossible coordinates in {areas}. Correct or delete those geometries.",
                np.unique(rows),
                layer=self.name,
            )
