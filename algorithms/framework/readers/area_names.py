"""Display names that identify an area even where several areas have the same name."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ....core.arrays import Integers
from ..data.table import CODE_FIELD_PATTERN, Table
from ..definitions.columns import BY_NAME
from ..text import tr

# In order of preference. Other fields are never candidates, because the selected fields can be published.
_QUALIFIER_PATTERNS = (
    re.compile(r"name|^nom|_nm$|\dnm$|^state$|stusps|abbr|^prov|^region$|^county$|^district$", re.IGNORECASE),
    re.compile(CODE_FIELD_PATTERN.pattern + "|_id$|^gid|^statefp|^countyfp", re.IGNORECASE),
)


@dataclass(frozen=True)
class AreaNames:
    """Holds no reference to its table, so that a table can cache it without a reference cycle."""

    fields: list[str]
    shared_name_rows: frozenset[int] = frozenset()
    """The rows whose value in `fields[0]` occurs more than once."""
    duplicate_rows: frozenset[int] = frozenset()
    """The rows that all of `fields` together do not identify. Their row number is displayed too."""

    def format_full(self, table: Table, rows: Sequence[int]) -> list[str]:
        """Such as 'Washington (37187)'."""
        return self._format(table, rows, lambda row: True)

    def format_short(self, table: Table, rows: Sequence[int]) -> list[str]:
        """The name alone where it is unique, else the full form."""
        return self._format(table, rows, self.shared_name_rows.__contains__)

    def _format(self, table: Table, rows: Sequence[int], is_qualified: Callable[[int], bool]) -> list[str]:
        names = []
        for row, values in zip(rows, table.read_texts(rows, self.fields)):
            parts = list(dict.fromkeys(filter(None, values)))
            if not parts or row in self.duplicate_rows:
                parts.append(tr("row {number}", number=row + 1))
            name, *qualifiers = parts
            names.append(f"{name} ({', '.join(qualifiers)})" if qualifiers and is_qualified(row) else name)
        return names


def build_area_names(
    table: Table, fields: Sequence[str], is_allowed: Callable[[str], bool] = lambda field: True
) -> AreaNames:
    """If `fields` do not identify the rows, add the allowed field that minimises the duplicates.

    Only polygon layers are examined: in a table or a point layer, one area normally has many rows.
    """
    selected = list(fields)
    if not (selected and table.has_polygons):
        return AreaNames(selected)
    table.prefetch(*selected)
    codes = [table.read_labels(field).codes for field in selected]
    duplicates = _find_duplicates(codes)
    if duplicates.size:
        candidates = [field for field in _list_qualifiers(table) if field not in selected and is_allowed(field)]
        table.prefetch(*candidates)
        remaining = {field: _find_duplicates([*codes, table.read_labels(field).codes]) for field in candidates}
        best = min(remaining, key=lambda field: remaining[field].size, default="")
        if best and remaining[best].size < duplicates.size:
            selected, duplicates = [*selected, best], remaining[best]
    return AreaNames(selected, frozenset(_find_duplicates(codes[:1]).tolist()), frozenset(duplicates.tolist()))


def _list_qualifiers(table: Table) -> list[str]:
    fields = [field for field in table.fields.names() if field not in BY_NAME]
    return list(dict.fromkeys(field for pattern in _QUALIFIER_PATTERNS for field in fields if pattern.search(field)))


def _find_duplicates(codes: Sequence[Integers]) -> Integers:
    """The rows whose combination of `codes` occurs more than once."""
    groups = np.zeros(codes[0].size, np.int64)
    for column in codes:
        groups = np.unique(groups * (int(column.max()) + 1) + column, return_inverse=True)[1].astype(np.int64)
    return np.flatnonzero(np.bincount(groups)[groups] > 1)
