"""Array type aliases and vectorised helpers that are shared across core."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .messages import DataError

type Floats = NDArray[np.float64]
type Integers = NDArray[np.intp]
type Mask = NDArray[np.bool_]

# Between these magnitudes, squares and products of inputs stay finite.
MIN_MAGNITUDE, MAX_MAGNITUDE = 1e-20, 1e20


def raise_for_rows(is_invalid: Mask, template: str, **values: Any) -> None:
    """Raise DataError with the rows in which `is_invalid` has a true value, if there are any."""
    if is_invalid.any():
        raise DataError(template, np.unique(np.nonzero(is_invalid)[0]), **values)


def round_near_zero(values: Floats) -> Floats:
    """Replace magnitudes below MIN_MAGNITUDE, which are rounding residue, with 0."""
    return np.where(np.abs(values) < MIN_MAGNITUDE, 0.0, values)


def expand_to_all_rows(values: Floats, is_known: Mask) -> Floats:
    """Scatter `values` to the rows where `is_known` is true. Other rows are NaN."""
    expanded = np.full(is_known.shape, np.nan)
    expanded[is_known] = values
    return expanded


def divide_or_nan(numerator: Floats, denominator: Floats) -> Floats:
    """`numerator / denominator`, or NaN where `denominator` is not positive."""
    return numerator / np.where(denominator > 0, denominator, np.nan)


def expand_ranges(starts: Integers, lengths: Integers) -> tuple[Integers, Integers]:
    """Concatenate range(start, start + length) for each pair. Return each element's range index and its value."""
    range_indices = np.repeat(np.arange(lengths.size), lengths)
    return range_indices, np.arange(range_indices.size) + (starts - np.cumsum(lengths) + lengths)[range_indices]


def split_into_batches(sizes: Integers, batch_size: int) -> list[slice]:
    """Split the items into consecutive slices whose `sizes` sum to about `batch_size`."""
    starts = np.flatnonzero(np.diff((np.cumsum(sizes) - sizes) // batch_size, prepend=-1)).tolist()
    return [slice(start, stop) for start, stop in zip(starts, [*starts[1:], sizes.size])]


def group_rows_by_label(labels: Integers) -> list[Integers]:
    """Return the row indices of each label from 0 to `labels.max()`."""
    return np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1]) if labels.size else []


def interpolate_columns(x: Floats | float, knots: Floats, values: Floats) -> Floats:
    """Interpolate or extrapolate each column linearly at `x`. Each column of `knots` is ascending."""
    upper_indices = np.count_nonzero(knots < x, axis=0).clip(1, len(knots) - 1)
    (x0, x1), (y0, y1) = (
        np.take_along_axis(array, np.array([upper_indices - 1, upper_indices]), 0) for array in (knots, values)
    )
    return y0 + (y1 - y0) * (x - x0) / np.maximum(x1 - x0, 1e-100)


def round_to_significant_digits(values: Floats, digit_count: int) -> Floats:
    """Round to `digit_count` significant digits, but keep all digits before the decimal point."""
    with np.errstate(divide="ignore", invalid="ignore"):
        scale = 10.0 ** (digit_count - 1 - np.floor(np.log10(np.abs(values)))).clip(0, 12)
    return (values * scale).round() / scale
