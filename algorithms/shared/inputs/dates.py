"""Reads a field of dates."""

from ....core.feedback import Feedback
from ....core.tables.dates import Dates, Order, first_years, read_dates
from ...framework.data.table import Table


def read_date_field(table: Table, field: str, date_order: int, feedback: Feedback) -> Dates:
    """`date_order` is the value of DATE_ORDER."""
    return read_dates(first_years(table.read_labels(field), feedback), field, Order(date_order), feedback)
