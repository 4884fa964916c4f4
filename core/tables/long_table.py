"""A long table whose area code, strata and counts the user has pointed out."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from ..feedback import Feedback
from ..messages import DataError, Message, format_list
from . import words
from .absences import says_rows_are_hidden
from .coverage import is_subannual
from .cube import Cube, Layout
from .keys import merge_area_spellings
from .labels import Labels
from .numbers import Cells
from .repeats import check_repeated
from .strata import kind_of
from .totals import standardise

_MAX_GROUP_COUNT = 300


def long_table_cubes(
    keys: Mapping[str, Labels],
    measures: Sequence[Cells],
    whole_rows: Callable[[], Mapping[str, Labels]],
    counted: Sequence[str],
    source: str,
    feedback: Feedback,
) -> tuple[list[Cube], str]:
    """Standardised cubes of the measures, and the name of their axis of years, if any.

    `whole_rows` reads every column. It is called only if rows share their keys, to see what else sets them apart.
    """
    keys = merge_area_spellings(keys, feedback)
    layout = Layout(keys)
    has_values = np.any([~np.isnan(cells.values) | cells.suppressed for cells in measures], axis=0)
    uncoded = keys[words.AREA].where(lambda name: not name) & has_values
    if np.count_nonzero(uncoded) > max(3, 0.3 * uncoded.size):
        raise DataError(
            "Many rows of '{source}' have no area code. If each area is named only on its first row, as in a pivot "
            "table, run Import Health Table on the file first.",
            source=source,
        )
    if (keys[words.AREA].where(lambda name: not name or words.is_note(name)) & ~has_values).any() and (
        note := says_rows_are_hidden("\n".join(t for c in whole_rows().values() for t in c.names))
    ):
        raise DataError(
            "'{source}' says '{note}', so its absent rows are not zeros. Run Import Health Table on the file first.",
            source=source,
            note=note,
        )
    if has_values[layout.repeated_rows()].any():
        columns = whole_rows()
        for field, column in columns.items():
            if field not in counted and _is_further_key(field, column.tidied(), layout):
                keys[field] = column.tidied()
                layout = Layout(keys)
                feedback.log_info(Message("Rows that differ only in '{name}' are summed.", name=field))
        repeated = layout.repeated_rows()
        if (repeated := repeated[has_values[repeated]]).size:
            feedback.log_info(check_repeated(repeated, list(keys.values()), columns, source))
    kinds = {field: kind_of(field, labels.names) for field, labels in list(keys.items())[1:]}
    cubes = standardise([layout.cube(cells) for cells in measures], kinds, feedback)
    return cubes, next((axis for axis, kind in kinds.items() if kind == words.YEAR), "")


def _is_further_key(field: str, column: Labels, layout: Layout) -> bool:
    """A column that is not a stratum still has totals that must not be added to their parts."""
    name = words.heading_words(field)
    if words.REMARK_HEADING.search(name) or not layout.differ_in(column):
        return False
    if is_subannual(field, column.names[:_MAX_GROUP_COUNT]):
        return True
    if len(column.names) > _MAX_GROUP_COUNT:
        return False
    if words.SUBJECT_HEADING.search(name) and not words.NOT_A_COUNT_HEADING.search(name):
        raise DataError(
            "The field '{name}' holds several things: {values}. Different diseases or measures must not be added "
            "up. Filter the table to one, or pick one in Import Health Table.",
            name=field,
            values=format_list(column.names),
        )
    return bool(
        kind_of(field, column.names) or words.GROUP_HEADING.search(name) or any(map(words.is_total, column.names))
    )
