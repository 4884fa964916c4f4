"""The case ledger as log lines and as the columns of a table."""

from ....core.feedback import Feedback
from ....core.messages import Message, label_rows
from ....core.tables.ledger import Ledger
from ...framework.data.area_data import ColumnValues
from ...framework.definitions import columns
from ...framework.text import tr, translate
from ..analyses.count_table import CountTableResult
from ..analyses.ledger import LedgerResult
from .exclusions import log_exclusions


def build_ledger_columns(result: LedgerResult) -> ColumnValues:
    """Rows 0 and 1 are the cases read and kept. Each later row is a reason for exclusion."""
    ledger = result.ledger
    remarks = " ".join(filter(None, (_describe_unread_rows(ledger), _describe_added_cases(ledger))))
    rows = [(tr("Cases read"), ledger.read, remarks), (tr("Cases kept"), result.kept_cases, "")]
    rows += [(translate(entry.reason), entry.cases, entry.detail) for entry in ledger.left_out]
    return dict(zip((columns.ITEM, columns.CASES, columns.DETAIL), map(list, zip(*rows))))


def log_ledger(result: LedgerResult, feedback: Feedback) -> None:
    ledger = result.ledger
    if line := _describe_unread_rows(ledger):
        feedback.log_info(line)
    if line := _describe_added_cases(ledger):
        feedback.log_warning(line)
    feedback.log_info(
        Message(
            "Case ledger: {read:amount} {read:case|cases} read, {kept:amount} kept.",
            read=ledger.read,
            kept=result.kept_cases,
        )
    )
    for entry in ledger.left_out:
        values = {"cases": entry.cases, "read": ledger.read, "reason": Message(entry.reason), "detail": entry.detail}
        feedback.log_warning(
            tr("{cases:amount} of {read:amount} {read:case|cases} left out. {reason}: {detail}.", **values)
            if entry.detail
            else tr("{cases:amount} of {read:amount} {read:case|cases} left out. {reason}.", **values)
        )


def log_count_table_result(result: CountTableResult, feedback: Feedback) -> None:
    """Log the areas that have no result, and then the ledger."""
    with label_rows(result.area_labeller):
        log_exclusions(result.area_exclusions, feedback)
    with label_rows(result.areas.source.label_rows):
        log_exclusions(result.boundary_exclusions, feedback)
    log_ledger(result.ledger, feedback)


def _describe_unread_rows(ledger: Ledger) -> str:
    count = ledger.unread_row_count
    return tr("Rows that 'Keep only rows with' excludes, which are not read: {count:,}.", count=count) if count else ""


def _describe_added_cases(ledger: Ledger) -> str:
    if not ledger.added:
        return ""
    return tr("{added:amount} of the cases read {added:was|were} added to the table by an edit.", added=ledger.added)
