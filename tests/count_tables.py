"""Reads the case ledger and the subject of a tool's outputs."""

from toolbox import read_column

from diseasemap.algorithms.framework.data.provenance import Provenance  # isort: skip
from diseasemap.algorithms.shared.reports.title import format_subject  # isort: skip


def read_ledger(result):
    """Return the cases by item, starting with those read and those kept."""
    ledger = result.get_layer("LEDGER")
    items = read_column(ledger, "item")
    assert len(set(items)) == len(items)
    return dict(zip(items, read_column(ledger, "cases")))


def read_subject(layer):
    attributes = Provenance(layer.metadata().history()).get_subject()
    return format_subject(attributes, "Cases") if attributes else ""
