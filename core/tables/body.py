"""Below a header: which rows are data, and what the titles between blocks of them say."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

import numpy as np

from ..arrays import Integers, Mask
from ..messages import DataError
from . import words
from .bands import age_band, period
from .labels import Labels, normalise_text
from .numbers import BLANK, MARKER, NUMBER, TEXT, content_of

if TYPE_CHECKING:
    from .grid import CellGrid

FROM_TITLES = " (from the titles)"


def find_body(grid: CellGrid, contents: Integers, numeric: Mask, header: int) -> tuple[Mask, dict[str, Labels]]:
    """The rows of data, and the columns that the titles above each block amount to.

    `contents` says what each cell holds, with a row for each column. `numeric` marks the columns of numbers.
    """
    filled = (contents > BLANK).sum(axis=0, dtype=np.int16)
    is_data = (
        (contents[1:][numeric[1:]] >= MARKER).any(axis=0) & (filled > 1) & (filled > (contents == MARKER).sum(axis=0))
    )
    is_data[: header + 1] = False
    if is_data.any():
        # A footnote's commas can put a year under a column of numbers.
        ragged = (filled < np.median(filled[is_data][:5000])) | (contents[numeric] == TEXT).any(axis=0)
        is_data &= ~(ragged & grid.columns[0].where(words.is_note))
    is_header = _same_as(grid, header)
    is_data &= ~is_header
    starts = [header]
    for row in (header + 1 + np.flatnonzero((~is_data & (filled > 0))[header + 1 :])).tolist():
        first, *more = filter(None, grid.row(row))
        data_follows = is_data[row + 1 : row + 3].any()
        if is_header[row] or (data_follows and not more and stratum_named(first)):
            starts.append(row)
        elif _is_area_without_values(grid, row, is_data, header):
            is_data[row] = True
        elif (
            data_follows and (contents[numeric, row] == TEXT).all() and is_data[:row].any() and not words.is_note(first)
        ):
            raise DataError(
                "'{file}' holds a second table, with another header on line {line}. Save each table on its own.",
                file=grid.name,
                line=row + 1,
            )
    return is_data, _titles_as_columns(grid, starts, is_data, is_header) if len(starts) > 1 else {}


def _same_as(grid: CellGrid, row: int) -> Mask:
    same = np.ones(len(grid), bool)
    for column, text in zip(grid.columns, grid.row(row)):
        if np.count_nonzero(same) > 1:
            same &= column.among([normalise_text(text)])
    return same


def _is_area_without_values(grid: CellGrid, row: int, is_data: Mask, header: int) -> bool:
    """A row of the table whose numbers are missing or mistyped, as against a footnote right under it."""
    cells = grid.row(row)
    beside = row - 1 if row - 1 > header else row + 1
    if beside >= len(grid) or not is_data[beside] or any(map(words.is_note, filter(None, cells))):
        return False
    mine, theirs = next(pair for pair in zip(cells, grid.row(beside)) if pair[0])
    if content_of(theirs) == NUMBER:
        return content_of(mine) == NUMBER
    is_prose = mine.endswith(".") or len(mine.split()) > len(theirs.split()) + 2
    return bool(theirs) and not is_prose and not words.AREA_HEADING.fullmatch(words.letters(mine))


def stratum_named(title: str) -> tuple[str, str] | None:
    """The sex, year or age that a title such as 'Sex: Male' gives to the rows below it."""
    kind, _, label = (part.strip() for part in title.rpartition(":"))
    if words.sex_of(label) or (words.is_total(label) and re.search("person|sex|gender", normalise_text(title))):
        return words.SEX, label
    if period(label):
        return words.YEAR, label
    if age_band(label) and (words.AGE_HEADING.search(normalise_text(title)) or not (kind or label.isdecimal())):
        return words.AGE, label
    return None


def _titles_as_columns(grid: CellGrid, starts: list[int], is_data: Mask, is_header: Mask) -> dict[str, Labels]:
    """Blocks of rows are told apart by the strata in their titles or, failing that, by the titles themselves."""
    data_rows = np.flatnonzero(is_data)
    block_of_row = np.searchsorted(starts, np.arange(len(grid)), "right").clip(1) - 1
    titles = {}
    for block in np.unique(block_of_row[data_rows]).tolist():
        earlier = data_rows[data_rows < starts[block]]
        lines = range(earlier[-1] + 1 if earlier.size else 0, starts[block] + 1)
        texts = (" ".join(filter(None, grid.row(row))) for row in lines if not is_header[row])
        titles[block] = list(filter(None, texts))
    if len(titles) < 2:
        return {}
    strata = {block: dict(filter(None, map(stratum_named, lines))) for block, lines in titles.items()}
    labels = {
        kind: {block: strata[block].get(kind, "") for block in titles} for kind in (words.SEX, words.AGE, words.YEAR)
    }
    shared = set.intersection(*map(set, titles.values()))
    labels["table"] = {
        block: next((title for title in reversed(lines) if title not in shared), f"table {block + 1}")
        for block, lines in titles.items()
    }
    return {
        kind + FROM_TITLES: Labels(block_of_row, [named.get(block, "") for block in range(len(starts))]).tidied()
        for kind, named in labels.items()
        if len(set(named.values())) > 1
    }
