"""Rows that share an area and a stratum: copies, different subjects, or parts to add up."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..arrays import Integers
from ..messages import DataError, Message
from .labels import Labels, crossed


def check_repeated(rows: Integers, keys: Sequence[Labels], columns: Mapping[str, Labels], source: str) -> Message:
    """Stop at copied rows. Otherwise say that the `rows` are added up."""
    same = crossed([column.take(rows) for column in columns.values()], rows.size)
    copies = rows[np.bincount(same.codes)[same.codes] > 1]
    if copies.size:
        raise DataError(
            "In '{source}', the row for {row} appears more than once, identical in every column ({count:,} such rows "
            "in all). Delete the copies. If they are the parts of one area, run Collect Geometries first. If each "
            "row is one case, use Count Cases in Areas.",
            source=source,
            row=", ".join(key.at(copies[:1])[0] for key in keys),
            count=copies.size,
        )
    return Message("{count:,} rows share their area and stratum with another, and are summed.", count=rows.size)
