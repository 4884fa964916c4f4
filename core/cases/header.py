"""Finds a list of cases under a file's titles."""

from collections.abc import Sequence

import numpy as np

from ..tables.grid import CellGrid
from ..tables.labels import Labels
from ..tables.words import AREA_HEADING, CODE_HEADING, heading_words, is_note
from . import headings

MOST_TITLE_ROWS = 50


def says_where(fields: Sequence[str]) -> bool:
    has_coordinates = all(headings.coordinate_fields(fields, axis) for axis in (headings.X, headings.Y))
    return has_coordinates or bool(headings.area_fields(fields))


def header_row(grid: CellGrid) -> int | None:
    """The first row with the most cells that name a fact about a case. A title fills fewer cells than a header."""
    rows = [[cell for cell in grid.row(number) if cell] for number in range(min(len(grid), MOST_TITLE_ROWS))]
    widest = max(map(len, rows), default=0)
    possible = [number for number, cells in enumerate(rows) if len(cells) > widest / 2 and _could_head(cells)]
    return max(possible, key=lambda number: _facts_named(rows[number]), default=None)


def _could_head(cells: Sequence[str]) -> bool:
    """A case in 'Wake County' names a kind of area too."""
    areas = [heading_words(cell) for cell in headings.area_fields(cells)]
    is_plain = any(AREA_HEADING.fullmatch(area) or CODE_HEADING.search(area) for area in areas)
    return says_where(cells) and (is_plain or _facts_named(cells) > 1) and not any(map(str.isdecimal, cells))


def _facts_named(cells: Sequence[str]) -> int:
    found = [
        headings.area_fields(cells),
        headings.age_fields(cells),
        headings.sex_fields(cells),
        headings.birth_fields(cells),
        headings.date_fields(cells, []),
        *(headings.coordinate_fields(cells, axis) for axis in (headings.X, headings.Y)),
    ]
    return len({fields[0] for fields in found if fields})


def cases_under(grid: CellGrid, header: int) -> dict[str, Labels]:
    """The columns by heading, without blank rows and the notes after the last case."""
    filled = np.sum([column.where(bool) for column in grid.columns], axis=0)
    rows = np.flatnonzero(filled[header + 1 :]) + header + 1
    while rows.size and filled[rows[-1]] == 1 < filled[header] and is_note(next(filter(None, grid.row(int(rows[-1]))))):
        rows = rows[:-1]
    columns: dict[str, Labels] = {}
    for place, (name, column) in enumerate(zip(grid.row(header), grid.columns), start=1):
        columns[name if name and name not in columns else f"{name} ({place})"] = column.take(rows)
    return columns
