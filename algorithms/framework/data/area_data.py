"""One row for each area: the value that area tools read, that analyses extend and that writers store."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

from ....core.exclusion_reasons import SUPPRESSED
from ....core.messages import Message
from ..definitions.columns import CODE, NOTE, Column, find_dependent_columns
from .provenance import Provenance, RunMetadata

if TYPE_CHECKING:
    from .table import Table

type ColumnValues = Mapping[Column, Any]
"""An array or a sequence for each column, with NaN or None where a value is unknown."""


@dataclass(frozen=True, kw_only=True)
class AreaData:
    source: Table
    """Has one row for each area, and supplies the geometry and the user's own fields."""
    provenance: Provenance
    input_columns: ColumnValues = field(default_factory=dict)
    """Values read from `source`. They are not written again."""
    computed_columns: ColumnValues = field(default_factory=dict)
    """Written after the fields of `source`, in this order. They replace fields of the same name."""
    exclusions: Sequence[Message] = ()
    """The reason and the `rows` of each group of areas with no result. An area's first reason is written."""

    @classmethod
    def from_table(cls, source: Table, input_columns: ColumnValues | None = None) -> Self:
        return cls(source=source, provenance=source.provenance, input_columns=input_columns or {})

    def __getitem__(self, column: Column) -> Any:
        return self.computed_columns[column] if column in self.computed_columns else self.input_columns[column]

    def __contains__(self, column: Column) -> bool:
        return column in self.computed_columns or column in self.input_columns

    def get(self, column: Column) -> Any:
        return self[column] if column in self else None

    def add_columns(self, values: ColumnValues, exclusions: Sequence[Message] = ()) -> Self:
        """Return a copy with `values`, and without the columns that were derived from values that they replace."""
        stale = {*values, *find_dependent_columns(column for column in values if column in self)}
        inputs, computed = (
            {column: cells for column, cells in existing.items() if column not in stale}
            for existing in (self.input_columns, self.computed_columns)
        )
        all_exclusions = (*self.exclusions, *exclusions)
        return replace(self, input_columns=inputs, computed_columns={**computed, **values}, exclusions=all_exclusions)

    def add_run_metadata(self, run_metadata: RunMetadata) -> Self:
        return replace(self, provenance=self.provenance.add_run_metadata(run_metadata))


def get_reason_code(english_reason: str) -> str:
    """Return the untranslated value of `dm_code`: the reason's first clause in snake case."""
    return "_".join(re.findall("[a-z0-9]+", re.split("[,;:(]", re.sub(r"\{.*?\}", "", english_reason))[0].lower()))


def read_reason_codes(table: Table) -> dict[int, str]:
    """Return the `dm_code` of each row that has one. In format version 1 there is only the English `dm_note`."""
    if code_field := table.find_field(CODE.name):
        return table.read_sparse_texts(code_field)
    note_field = table.find_field(NOTE.name)
    notes = table.read_sparse_texts(note_field) if note_field else {}
    return {row: get_reason_code(note) for row, note in notes.items()}


SUPPRESSED_CODE = get_reason_code(SUPPRESSED)
