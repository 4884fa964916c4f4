"""A few unreadable values go to the ledger. Many mean that the field is not understood."""

import numpy as np

from ..arrays import Mask
from ..messages import DataError, format_list
from .labels import Labels
from .numbers import is_marker
from .words import is_unknown

_MOST_UNREADABLE = 0.1
_SLIPS = 2


def raise_if_unparsed(column: Labels, is_read: Mask, template: str, field: str) -> None:
    """`is_read` is for each of the column's names. Those that say 'unknown' in some way are not held against it."""
    rows = np.bincount(column.codes, minlength=len(column.names))
    unread = [name for name in np.flatnonzero(~is_read).tolist() if not is_missing_marker(column.names[name])]
    lost, read = int(rows[unread].sum()), int(rows[is_read].sum())
    if lost > max(_MOST_UNREADABLE * (lost + read), min(_SLIPS, read)):
        unread.sort(key=lambda name: -rows[name])
        raise DataError(
            template, name=field, values=format_list([f"'{column.names[name]}'" for name in unread], max_count=3)
        )


def is_missing_marker(text: str) -> bool:
    return is_unknown(text) or is_marker(text)
