"""Runs the importer on text."""

from diseasemap.core.feedback import NULL_FEEDBACK
from diseasemap.core.tables.choices import Choices
from diseasemap.core.tables.grid import text_grid
from diseasemap.core.tables.importer import import_counts
from diseasemap.core.tables.sheet import find_table


def create_csv(header, rows, areas=("A", "B")):
    """The same `rows` for each area."""
    return "".join(f"{line}\n" for line in [header, *(",".join(map(str, (a, *row))) for a in areas for row in rows)])


def import_text(cases, population=None, feedback=NULL_FEEDBACK, **choices):
    """Each file is text or bytes. The ledger must balance."""
    files = [text.encode() if isinstance(text, str) else text for text in (cases, population)]
    sheets = [[find_table(text_grid("file", data))] if data is not None else [] for data in files]
    imported = import_counts(*sheets, Choices(**choices), feedback)
    ledger = imported.counts.ledger
    accounted = imported.counts.known_cases.sum() + sum(entry.cases for entry in ledger.left_out)
    assert abs(ledger.read - accounted) <= 1e-9 * ledger.read
    return imported
