"""Accounts for every case: those read are those kept, plus those left out under each reason."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats
from ..messages import RowLabeller, format_list

REMOVED_FROM_TABLE = "Removed from the table by a filter or an edit"
# A shapefile or a CSV file rounds fractional counts.
_RELATIVE_TOLERANCE = 1e-9


@dataclass(frozen=True)
class Entry:
    reason: str
    cases: float
    detail: str = ""


@dataclass(frozen=True)
class Ledger:
    read: float
    """Without the totals that repeat other rows."""
    left_out: tuple[Entry, ...] = ()
    added: float = 0.0
    """The part of `read` that is not from the original file, because an edit added it to the table."""
    unread_row_count: int = 0
    """The rows that 'Keep only rows with' excludes. They may hold rates or overlapping totals, so are not summed."""

    def less(self, reason: str, cases: Floats | Sequence[float], names: RowLabeller | None = None) -> Ledger:
        """With some more cases left out: a count for each area or group, which `names` can name."""
        counts = np.nan_to_num(np.asarray(cases, dtype=float))
        largest_first = [place for place in np.argsort(-counts, kind="stable").tolist() if counts[place] > 1e-9]
        if not largest_first:
            return self
        first = largest_first[:51]
        named = [f"{name} ({counts[place]:g})" for name, place in zip(names(first) if names else (), first) if name]
        entry = Entry(reason, float(counts.sum()), format_list(named, max_count=50))
        return replace(self, left_out=(*self.left_out, entry))


def merge_ledgers(source: Ledger, current: Ledger) -> Ledger:
    """One ledger from the original file to the result, with one entry for each reason.

    `source` produced a table and `current` read it. A difference between the cases that `source` kept and those that
    `current` read is the net effect of later filters and edits.
    """
    removed = source.read - sum(entry.cases for entry in source.left_out) - current.read
    if abs(removed) <= _RELATIVE_TOLERANCE * source.read:
        removed = 0.0
    entries: dict[str, Entry] = {}
    for entry in (*source.less(REMOVED_FROM_TABLE, [removed]).left_out, *current.left_out):
        previous = entries.get(entry.reason, Entry(entry.reason, 0.0))
        detail = ", ".join(filter(None, (previous.detail, entry.detail)))
        entries[entry.reason] = Entry(entry.reason, previous.cases + entry.cases, detail)
    added = max(-removed, 0.0)
    return Ledger(source.read + added, tuple(entries.values()), added, source.unread_row_count)
