"""Finds the table in a grid: its header under the titles, and its rows above the footnotes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..arrays import Integers, Mask
from ..messages import DataError
from .bands import age_band, period
from .body import FROM_TITLES, find_body, stratum_named
from .labels import Labels, joined
from .numbers import BLANK, MARKER, NUMBER, TEXT, content_of

if TYPE_CHECKING:
    from .grid import CellGrid

_SEARCHED_ROWS = 200


@dataclass(frozen=True)
class Sheet:
    name: str
    columns: dict[str, Labels]
    lines: Integers
    """Each row's number in the file."""
    notes: str
    """The titles and footnotes."""

    def take(self, rows: Mask) -> Sheet:
        columns = {heading: column.take(rows) for heading, column in self.columns.items()}
        return Sheet(self.name, columns, self.lines[rows], self.notes)


def is_numeric(column: Labels) -> bool:
    """Mostly numbers, or markers that stand for them. A stray typing error does not make a column text."""
    kinds = np.array([content_of(name) for name in column.names], np.intp)
    rows = np.bincount(kinds, np.bincount(column.codes, minlength=kinds.size), 4)
    return bool(rows[NUMBER] + rows[MARKER] > 2 * rows[TEXT])


def find_table(grid: CellGrid, header_line: int = 0) -> Sheet:
    """`header_line` overrules the search for the header, counting from 1."""
    kinds: NDArray[Any] = np.array(
        [np.array([content_of(name) for name in c.names], np.int8)[c.codes] for c in grid.columns]
    )
    if len(grid.columns) < 2 or len(grid) < 2 or header_line >= len(grid):
        raise _no_table(grid)
    numeric = _value_columns(kinds)
    header = header_line - 1 if header_line else _find_header(grid, kinds, numeric)
    headings = _headings(grid, header, numeric)
    is_data, context = find_body(grid, kinds, numeric, header)
    rows = np.flatnonzero(is_data)
    if not rows.size:
        raise _no_table(grid)
    columns: dict[str, Labels] = {}
    for place, (heading, column) in enumerate(zip(headings, grid.columns)):
        cells = column.take(rows)
        if not heading and any(cells.names) and not any(headings[place:]):
            raise DataError(
                "Line {line} of '{file}' has more cells than the header. If a name or number holds the separator, "
                "put it in quotation marks.",
                line=rows[cells.where(bool).argmax()] + 1,
                file=grid.name,
            )
        if any(cells.names) or heading:
            unique = heading if heading and heading not in columns else f"{heading} #{place + 1}".strip()
            columns.update(_unpacked(unique, cells))
    columns.update({heading: labels.take(rows) for heading, labels in context.items()})
    notes = "\n".join(
        " ".join(grid.row(row)).strip() for row in np.flatnonzero(~is_data & kinds.any(axis=0))[-500:].tolist()
    )
    return Sheet(grid.name, columns, rows + 1, notes)


def _no_table(grid: CellGrid) -> DataError:
    return DataError(
        "No table with a header and numbers was found in '{file}'. If it has one, give the header's line under the "
        "advanced parameters. Areas must run down the rows. If the values are dictionary codes, as SEER*Stat can "
        "write, export it again with "
        "labels and variable names.",
        file=grid.name,
    )


def _value_columns(kinds: Integers) -> Mask:
    """The columns that hold numbers in most of the rows that hold any."""
    sample = kinds[:, :5000]
    rows = sample[:, (sample == NUMBER).any(axis=0) & ((sample > BLANK).sum(axis=0) > 1)]
    return ((rows >= MARKER).sum(axis=1) > (rows == TEXT).sum(axis=1)) & (rows == NUMBER).any(axis=1)


def _find_header(grid: CellGrid, kinds: Integers, numeric: Mask) -> int:
    """The last row that heads the numeric columns before the first row of data."""
    header = None
    for row in range(min(len(grid), _SEARCHED_ROWS)):
        cells, found = grid.row(row), kinds[:, row]
        if np.count_nonzero(found) < 2 or cells[0].endswith(":"):
            continue
        # The first column's heading may be blank, and so may one under a heading that spans two rows.
        spans = np.count_nonzero(found[1:][numeric[1:]]) >= 0.7 * np.count_nonzero(numeric[1:])
        values = [cell for cell, is_value in zip(cells, numeric) if is_value and cell]
        if _names_columns(values, first=header is None or not _is_complete(grid.row(header), numeric)):
            header = row if spans or header is None else header
        elif header is not None and _is_complete(grid.row(header), numeric, share=0.4):
            return header
    raise _no_table(grid)


def _is_complete(headings: Sequence[str], numeric: Mask, share: float = 1.0) -> bool:
    wanted = [heading for heading, is_value in zip(headings[1:], numeric[1:]) if is_value]
    return sum(map(bool, wanted)) >= share * len(wanted)


def _names_columns(values: Sequence[str], first: bool) -> bool:
    """Whether the cells above numeric columns are headings. Years and ages can be; other numbers are data."""
    numbers = [cell for cell in values if content_of(cell) == NUMBER]
    texts = [cell for cell in values if content_of(cell) == TEXT]
    if not numbers:
        return bool(texts) or (first and all(age_band(cell) or period(cell) or cell.isalpha() for cell in values))
    if not all(cell.isdecimal() for cell in numbers):
        return False
    steps = set(np.diff(sorted({int(cell) for cell in numbers})).tolist())
    if all(map(period, numbers)):
        return first or (bool(steps) and max(steps) <= 10 and len(numbers) > len(texts))
    return first and len(numbers) >= 5 and steps <= {1, 4, 5} and numbers == sorted(numbers, key=int)


def _headings(grid: CellGrid, header: int, numeric: Mask) -> list[str]:
    """The header's cells, joined with those of the rows above for as long as that is needed to tell columns apart."""
    headings = [" ".join(cell.split()) for cell in grid.row(header)]
    for row in range(header - 1, max(header - 4, -1), -1):
        named = [heading for heading, is_value in zip(headings, numeric) if is_value]
        above = grid.row(row)
        if (len(set(named)) == len(named) and all(named[1:]) and headings[0]) or not any(above[1:]):
            break
        spanning = ""
        for place, cell in enumerate(_moved_to_first_column(above, grid.row(header), numeric)):
            # A merged cell has its text in its first column only.
            spanning = cell or (spanning if headings[place] and numeric[place] else "")
            if numeric[place] or not headings[place]:
                headings[place] = " ".join(f"{spanning} {headings[place]}".split())
            else:
                spanning = ""
    return headings


def _moved_to_first_column(above: list[str], below: list[str], numeric: Mask) -> list[str]:
    """Where the lower headings repeat in runs, a heading centred over a run belongs to all of it."""
    runs: list[list[int]] = [[]]
    for place in np.flatnonzero(numeric)[int(numeric[0]) :].tolist():
        if below[place] in (below[earlier] for earlier in runs[-1]):
            runs.append([])
        runs[-1].append(place)
    titles = [[above[place] for place in run if above[place]] for run in runs]
    if len(runs) < 2 or any(len(found) != 1 for found in titles):
        return above
    moved = {place: found[0] for run, found in zip(runs, titles) for place in run}
    return [moved.get(place, cell) for place, cell in enumerate(above)]


def _unpacked(heading: str, cells: Labels) -> dict[str, Labels]:
    """Some offices pack several keys into the first column, with commas between them."""
    parts = heading.split(",")
    if len(parts) < 3 or any(name.count(",") != len(parts) - 1 for name in cells.names):
        return {heading: cells}
    split = [name.split(",") for name in cells.names]
    return {
        part.partition("\\")[0]: cells.rename_categories([keys[place].strip() for keys in split])
        for place, part in enumerate(parts)
    }


def stacked(sheets: Sequence[Sheet]) -> list[Sheet]:
    """Sheets that repeat one table for each sex or year, which their names give, become one."""
    named = [stratum_named(sheet.name.rpartition(": ")[2]) for sheet in sheets]
    alike = [(sheet, stratum) for sheet, stratum in zip(sheets, named) if stratum]
    if len(alike) < 2 or len({(stratum[0], *sheet.columns) for sheet, stratum in alike}) > 1:
        return list(sheets)
    first, (kind, _) = alike[0]
    columns = {heading: joined([sheet.columns[heading] for sheet, _ in alike]).tidied() for heading in first.columns}
    columns[kind + FROM_TITLES] = joined([Labels.constant(sheet.lines.size, label) for sheet, (_, label) in alike])
    lines = np.concatenate([sheet.lines for sheet, _ in alike])
    whole = Sheet(first.name.rpartition(": ")[0], columns, lines, first.notes)
    return [whole, *(sheet for sheet, stratum in zip(sheets, named) if not stratum)]
