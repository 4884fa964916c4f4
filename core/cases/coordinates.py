"""Coordinates that arrive in a table's fields."""

import math
from collections.abc import Sequence

import numpy as np

from ..arrays import Floats
from ..messages import DataError
from ..tables.labels import Labels
from ..tables.numbers import Quantity, is_marker, read_cells


def read_coordinates(texts: Sequence[str], field: str) -> Floats:
    """NaN where there is none. A lone dot or comma is a decimal mark, even in -79.391."""
    try:
        values = np.fromiter(map(_decimal, texts), float, len(texts))
    except ValueError:
        try:
            values = read_cells(Labels.from_texts(texts), Quantity.MEASURE, field).values
        except DataError as error:
            raise DataError(
                "'{name}' holds '{value}', which cannot be read as a coordinate. Write coordinates as plain numbers, "
                "such as -79.3916, and leave unknown ones empty.",
                name=field,
                value=error.message.values["value"],
            ) from None
    return np.where(np.isfinite(values), values, np.nan)


def _decimal(text: str) -> float:
    try:
        return float(text.replace(",", ".").replace("−", "-"))
    except ValueError:
        if is_marker(text):
            return math.nan
        raise


def range_like_degrees(x: Floats, y: Floats) -> bool:
    """Nearly all of them, since a list has its slips of the pen."""
    known = np.isfinite(x) & np.isfinite(y) & ((x != 0) | (y != 0))
    return bool(np.count_nonzero(known & (np.abs(x) <= 180) & (np.abs(y) <= 180)) >= 0.9 * known.sum())
