"""The columns that say why an area has no value: `dm_note` in the user's language, and `dm_code` untranslated."""

from collections.abc import Sequence

import numpy as np

from ....core.messages import Message
from ..definitions import columns
from ..text import format_message
from .area_data import AreaData, ColumnValues, get_reason_code, read_reason_codes


def build_reason_columns(exclusions: Sequence[Message], row_count: int) -> ColumnValues:
    """Each row gets its first reason, or None."""
    notes, codes = np.full((2, row_count), None, dtype=object)
    for reason in reversed(exclusions):
        notes[reason.rows], codes[reason.rows] = format_message(reason), get_reason_code(reason.template)
    return {columns.NOTE: notes.tolist(), columns.CODE: codes.tolist()}


def build_note_columns(areas: AreaData, *, keep_source_notes: bool) -> ColumnValues:
    notes, codes = build_reason_columns(areas.exclusions, areas.source.row_count).values()
    note_field = areas.source.find_field(columns.NOTE.name)
    if keep_source_notes and note_field:
        # An earlier tool's note gives the root cause, so it is kept while the value that it explains is missing.
        source_notes = areas.source.read_sparse_texts(note_field)
        source_codes = read_reason_codes(areas.source)
        for row in _select_incomplete_rows(areas, list(source_notes)):
            notes[row], codes[row] = source_notes[row], source_codes.get(row)
    return {columns.NOTE: notes, columns.CODE: codes}


def _select_incomplete_rows(areas: AreaData, rows: list[int]) -> list[int]:
    """Return the `rows` that lack a value in a column that is carried over from the source."""
    computed = areas.computed_columns
    if not computed:
        return rows
    replaced = {*computed, *columns.find_dependent_columns(computed), columns.NOTE, columns.CODE}
    fields = [areas.source.find_field(name) for name, column in columns.BY_NAME.items() if column not in replaced]
    texts = areas.source.read_texts(rows, list(filter(None, fields)))
    return [row for row, values in zip(rows, texts) if not all(values)]
