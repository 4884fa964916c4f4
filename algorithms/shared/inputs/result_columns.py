"""Reads a result column of `AreaData`: from its arrays if it has the column, or else from its source table."""

from collections.abc import Sequence

import numpy as np

from ....core.arrays import Floats, round_near_zero
from ....core.tables.labels import Labels
from ....core.tables.numbers import Quantity
from ...framework.data.area_data import AreaData
from ...framework.definitions import columns
from ...framework.definitions.columns import Column

type FloatColumns = dict[Column, Floats]


def has_columns(areas: AreaData, *required: Column) -> bool:
    return all(column in areas or _find_source_field(areas, column) for column in required)


def prefetch_columns(areas: AreaData, requested: Sequence[Column]) -> None:
    areas.source.prefetch(*(_find_source_field(areas, column) for column in requested if column not in areas))


def read_float_columns(areas: AreaData, requested: Sequence[Column]) -> FloatColumns:
    """Return those of `requested` that `areas` has, in that order."""
    prefetch_columns(areas, requested)
    return {column: read_floats(areas, column) for column in requested if has_columns(areas, column)}


def read_floats(areas: AreaData, column: Column) -> Floats:
    if column in areas:
        values = np.asarray(areas[column], float)
        # Normalised to equal the values after a round trip through a file.
        return round_near_zero(np.where(np.isinf(values), np.nan, values))
    quantity = Quantity.CASES if column is columns.OBSERVED else Quantity.MEASURE
    return areas.source.read_numbers(_require_source_field(areas, column), quantity)


def read_labels(areas: AreaData, column: Column) -> Labels:
    if column in areas:
        return Labels.from_texts(["" if value is None else str(value) for value in areas[column]])
    return areas.source.read_labels(_require_source_field(areas, column))


def _find_source_field(areas: AreaData, column: Column) -> str | None:
    """Return the source field of `column`, or None if it is absent or a computed column has made it stale."""
    replaced = (computed for computed in areas.computed_columns if areas.source.find_field(computed.name))
    return None if column in columns.find_dependent_columns(replaced) else areas.source.find_field(column.name)


def _require_source_field(areas: AreaData, column: Column) -> str:
    if field := _find_source_field(areas, column):
        return field
    raise KeyError(column.name)
