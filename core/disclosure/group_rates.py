"""Signs that expected counts come from the own rates of groups of areas, whose totals they would then publish."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..arrays import Floats, Integers, divide_or_nan
from ..tables.labels import Labels

_EXACT = 1e-7
_LONGEST_PREFIX = 6


def is_balanced(observed: Floats, expected: Floats) -> bool:
    """Whether the expected counts add up to the observed, as they do when they come from the map's own rates."""
    return _balance(observed, expected, np.zeros(observed.size, np.intp))


def come_from_groups(observed: Floats, expected: Floats, numbers: Sequence[Floats], texts: Sequence[Labels]) -> bool:
    """Whether they also add up within each of some groups that the other fields, or the order of rows, suggest."""
    return any(
        np.unique(groups[observed > 0]).size > 1
        and np.unique(groups).size <= observed.size / 2
        and _balance(observed, expected, groups)
        for groups in _groupings(observed, expected, numbers, texts)
    )


def _groupings(
    observed: Floats, expected: Floats, numbers: Sequence[Floats], texts: Sequence[Labels]
) -> Iterator[Integers]:
    for column in texts:
        yield column.codes
        # A county's code starts with its state's.
        for length in range(1, _LONGEST_PREFIX + 1):
            yield column.rename_categories([name[:length] for name in column.names]).codes
    for sizes in numbers:
        rates = np.nan_to_num(divide_or_nan(expected, sizes))
        order = np.argsort(rates)
        is_new = np.diff(rates[order], prepend=0) > 0.005 * np.abs(rates[order])
        yield np.cumsum(is_new)[np.argsort(order)]
    if not _is_rounded(expected):
        is_last = np.abs(np.nancumsum(observed - expected)) < _EXACT
        yield np.cumsum(is_last) - is_last


def _is_rounded(expected: Floats) -> bool:
    return bool(np.allclose(expected, expected.round(4), rtol=0, atol=1e-9, equal_nan=True))


def _balance(observed: Floats, expected: Floats, groups: Integers) -> bool:
    gaps = np.bincount(groups, np.nan_to_num(observed - expected))
    return bool((np.abs(gaps) <= (0.01 if _is_rounded(expected) else _EXACT) * np.sqrt(np.bincount(groups))).all())
