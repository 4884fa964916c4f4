"""The case ledger of a run, joined to the one that an imported table stores in its history."""

from dataclasses import dataclass

from ....core.tables.ledger import Entry, Ledger, merge_ledgers
from ...framework.data.provenance import Provenance


@dataclass(frozen=True)
class LedgerResult:
    ledger: Ledger
    kept_cases: float
    """Summed from the output, so that it is an independent check of `ledger`."""


def merge_stored_ledger(provenance: Provenance, ledger: Ledger) -> Ledger:
    """Extend `ledger` back to the original file, if `provenance` stores the ledger of its import."""
    stored = provenance.get_stored_ledger()
    try:
        entries = [Entry(str(item["reason"]), float(item["cases"]), str(item["detail"])) for item in stored["left_out"]]
        source = Ledger(float(stored["read"]), tuple(entries), unread_row_count=int(stored["unread_row_count"]))
    except (KeyError, TypeError, ValueError):
        # There is no stored ledger, or the user has edited the history.
        return ledger
    return merge_ledgers(source, ledger)
