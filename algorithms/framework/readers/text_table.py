"""A large CSV file parsed in one call, which is many times faster than row by row through QGIS."""

from __future__ import annotations

import csv
import itertools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from qgis.core import QgsField
from qgis.PyQt.QtCore import QMetaType

from ....core.messages import DataError
from ....core.tables.labels import Labels
from ....core.tables.nul_bytes import remove_nul_bytes
from ....core.tables.numbers import Cells, Quantity
from ..data.table import Table
from ..text import tr
from .derived_table import DelegatingTable
from .feature_table import FeatureTable
from .geopackage_table import select_geopackage_reader
from .input_source import TEXT_SUFFIXES, InputSource

if TYPE_CHECKING:
    from ....core.tables.grid import CellGrid

_MIN_FAST_PATH_BYTES = 1_000_000
# Settings of a delimited text layer that cannot change its cells, or whose effect shows in the header.
_COMPATIBLE_SETTINGS = {
    "type", "delimiter", "encoding", "decimalPoint", "trimFields", "detectTypes", "maxFields", "field", "geomType",
    "crs", "spatialIndex", "subsetIndex", "watchFile",
}  # fmt: skip


def get_text_path(table: FeatureTable) -> Path | None:
    path = Path(table.location.path)
    is_text = path.suffix.lower() in TEXT_SUFFIXES and not table.has_geometry
    return path if is_text and path.is_file() else None


def check_row_lengths(table: FeatureTable) -> None:
    """Reject rows longer than the header. QGIS truncates them, so an unquoted 12,345 would be read as 12."""
    path, width = get_text_path(table), table.fields.count()
    if path is None or not _is_standard_csv(table.input_source):
        return
    with path.open(encoding="utf-8", errors="replace", newline="") as file:
        lines = [line.replace("\0", "") for line in itertools.islice(file, 1000)]
    header, *rows = csv.reader(lines)
    for number, row in enumerate(rows if len(header) == width else (), start=2):
        if any(cell.strip().isdecimal() for cell in row[width:]):
            raise DataError(
                "Line {line} of '{file}' has more cells than the header. If a name or number holds the separator, "
                "put it in quotation marks. {hint}",
                line=number,
                file=path.name,
                hint=table.import_hint,
            )


def select_table_reader(table: FeatureTable) -> Table:
    """Return the fastest reader that gives the same values as `table`. It may have no features."""
    path = get_text_path(table)
    if not path:
        return select_geopackage_reader(table)
    source = table.input_source
    if (
        not (table.is_whole_file and source.encoding and _is_standard_csv(source))
        or path.stat().st_size < _MIN_FAST_PATH_BYTES
    ):
        return table
    # pandas is slow to import.
    from ....core.tables.grid import parse_grid

    data = (source.corrected_path or path).read_bytes()
    text = data.decode(source.encoding, errors="replace").removeprefix("\ufeff")
    grid = parse_grid(path.name, remove_nul_bytes(path.name, text.encode()))
    return TextTable(table, grid) if grid.row(0) == table.fields.names() else table


def _is_standard_csv(source: InputSource) -> bool:
    """Whether the layer has no setting that a CSV parser would ignore, such as skipped lines or another quote."""
    settings = source.text_settings
    has_one_delimiter = (
        settings.get("type") != "regexp" and len(settings.get("delimiter", "").replace("\\t", "\t")) <= 1
    )
    return has_one_delimiter and settings.keys() <= _COMPATIBLE_SETTINGS and "|option:" not in source.uri


class TextTable(DelegatingTable[FeatureTable]):
    has_features = False

    def __init__(self, parent: FeatureTable, grid: CellGrid) -> None:
        super().__init__(parent)
        # QGIS skips blank lines. The first line is the header.
        self._line_indices = np.flatnonzero(np.any([cells.where(bool) for cells in grid.columns], axis=0))[1:]
        self._columns = {name: cells.take(self._line_indices) for name, cells in zip(self.fields.names(), grid.columns)}

    @property
    def row_count(self) -> int:
        return self._line_indices.size

    def read_labels(self, field: str) -> Labels:
        return self._columns[field]

    def parse_cells(self, field: str, quantity: Quantity, population_field: str) -> Cells:
        return self.parent.parse_texts(field, self._columns[field], quantity, self._columns.get(population_field))

    def read_texts(self, rows: Iterable[int], fields: Sequence[str]) -> list[list[str]]:
        return [[self._columns[field].at([row])[0] for field in fields] for row in rows]

    def read_carried_field(self, field: str, rows: Sequence[int]) -> tuple[QgsField, list[Any]]:
        return QgsField(field, QMetaType.Type.QString), self._columns[field].at(rows)

    def label_rows(self, rows: Sequence[int]) -> list[str]:
        return [tr("line {number}", number=self._line_indices[row] + 1) for row in rows]
