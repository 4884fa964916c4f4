"""Applies the conditions of 'Keep only rows with' to columns of text."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..arrays import Mask
from ..messages import DataError
from . import words
from .choices import items
from .labels import Labels, normalise_text
from .subject import require_one_disease

Conditions = dict[str, list[str]]
"""For each heading, the `plain` values to keep."""


def parse_conditions(keep: str, columns: Mapping[str, Labels]) -> Conditions:
    """A value without a heading applies to the first column that holds it. Values that none holds are omitted."""
    conditions: Conditions = {}
    for item in items(keep):
        name, _, value = (part.strip() for part in item.rpartition("="))
        for heading, column in columns.items():
            if name in ("", normalise_text(heading)) and value in map(normalise_text, column.names):
                conditions.setdefault(heading, []).append(value)
                break
    return conditions


def list_searched_headings(keep: str, headings: Sequence[str]) -> list[str]:
    """The columns that `parse_conditions` needs: all of them if a value has no heading."""
    names = {item.rpartition("=")[0].strip() for item in items(keep)}
    return [heading for heading in headings if names & {"", normalise_text(heading)}]


def require_matches(keep: str, *tables: Mapping[str, Labels]) -> None:
    """Raise DataError for a condition of `keep` that matches no row of any table."""
    for item in items(keep):
        if not any(parse_conditions(item, columns) for columns in tables):
            raise DataError("No row has '{value}'. Check its spelling under 'Keep only rows with'.", value=item)


def select_rows(conditions: Conditions, columns: Mapping[str, Labels], source: str) -> Mask:
    """The rows that hold one of the values in every column of `conditions`, which must not be empty."""
    rows = np.all([columns[heading].among(values) for heading, values in conditions.items()], axis=0)
    if not rows.any():
        values = "; ".join(value for values in conditions.values() for value in values)
        raise DataError("No row of '{file}' has all of: {values}.", file=source, values=values)
    return rows


def list_kept_values(keep: str, columns: Mapping[str, Labels]) -> list[str]:
    """The kept values as `columns` spell them, except those that select a measure or a unit."""
    return [
        name
        for heading, values in parse_conditions(keep, columns).items()
        if not words.MEASURE_HEADING.fullmatch(words.heading_words(heading))
        for name in columns[heading].tidied().names
        if normalise_text(name) in values
    ]


def select_cases(keep: str, columns: Mapping[str, Labels], diagnosis_headings: list[str], source: str) -> Mask | None:
    """The rows that `keep` selects, or None if it is empty. They must be of one disease, unless it names several."""
    require_matches(keep, columns)
    conditions = parse_conditions(keep, columns)
    rows = select_rows(conditions, columns, source) if conditions else None
    if not conditions.keys() & diagnosis_headings:
        diagnoses = {name: columns[name] if rows is None else columns[name].take(rows) for name in diagnosis_headings}
        require_one_disease(diagnoses, source)
    return rows
