"""Reads a file of cases whose header QGIS has missed, because there are title rows above it."""

import itertools
import re
from contextlib import suppress
from pathlib import Path

from ...core.cases.header import MOST_TITLE_ROWS, cases_under, header_row, says_where
from ...core.messages import DataError, Message
from ...core.tables.grid import text_grid
from ...core.tables.labels import Labels
from ..framework.readers.feature_table import FeatureTable
from ..framework.readers.input_source import ReadContext
from ..framework.readers.text_table import get_text_path
from .table_files import WORKBOOK_DRIVERS, read_grids

_GENERATED_NAME_PATTERN = re.compile(r"field_?\d+", re.IGNORECASE)


def read_columns_below_titles(table: FeatureTable, context: ReadContext) -> dict[str, Labels]:
    """Return the file's columns by heading, or an empty dictionary if the fields of `table` are correct."""
    path, names = Path(table.location.path), table.fields.names()
    is_text = get_text_path(table) is not None
    if table.has_geometry or not (path.is_file() and (is_text or path.suffix.lower() in WORKBOOK_DRIVERS)):
        return {}
    has_plausible_names = says_where(names) and not any(map(_GENERATED_NAME_PATTERN.fullmatch, names))
    if has_plausible_names and not (is_text and _has_title_rows(path)):
        return {}
    grids = read_grids(context, path)
    # QGIS opens the first sheet unless one is named.
    grid = next((grid for grid in grids if grid.name == f"{path.name}: {table.location.table}"), grids[0])
    header = header_row(grid)
    if header is None or set(filter(None, grid.row(header))) <= set(names):
        return {}
    if not table.is_whole_file:
        raise DataError(
            "The headings of '{layer}' are not on its first line. Clear its filter, selection and unsaved edits, or "
            "delete the lines above the headings.",
            layer=table.name,
        )
    context.feedback.log_info(
        Message("The headings are taken from row {row} of '{file}'.", row=header + 1, file=grid.name)
    )
    columns = cases_under(grid, header)
    if not any(map(len, columns.values())):
        raise DataError("'{layer}' has no rows under its headings.", layer=table.name)
    return columns


def _has_title_rows(path: Path) -> bool:
    with path.open("rb") as file, suppress(DataError):
        return bool(header_row(text_grid(path.name, b"".join(itertools.islice(file, 2 * MOST_TITLE_ROWS)))))
    return False
