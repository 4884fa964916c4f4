"""The report's tables: the flagged areas, the rates and the case ledger."""

from collections.abc import Mapping, Sequence

import numpy as np

from ....framework.data.area_data import ColumnValues
from ....framework.data.report import ReportTable
from ....framework.definitions import columns
from ....framework.text import format_number, tr, translate
from ...disclosure.data import PublicAreaData
from ...parameters.outlines import EXCEEDANCE
from .content import ReportContent
from .estimates import ReportData, append_rate_unit, select_stored_estimates

_MAX_FLAGGED_ROW_COUNT = 100
_MAX_RATE_ROW_COUNT = 5000


def build_flagged_table(content: ReportContent) -> ReportTable | None:
    rows = content.flagged_rows[:_MAX_FLAGGED_ROW_COUNT].tolist()
    if not rows:
        return None
    values, estimates, flagged_count = content.data.values, content.estimates, content.flagged_rows.size
    cells = {tr("Rank"): list(map(format_number, range(1, len(rows) + 1))), tr("Area"): content.label_rows(rows)}
    for column in (columns.OBSERVED, columns.EXPECTED, columns.SMR):
        if column in values and not (estimates and estimates.column is column):
            cells[translate(column.alias)] = list(map(format_number, values[column][rows]))
    if estimates:
        cells[estimates.heading] = list(map(estimates.format_with_interval, rows))
    if content.significance and content.significance.criterion == EXCEEDANCE:
        cells[tr("How sure")] = [
            format_number(probability, ".1%") if probability < 0.999 else ">" + format_number(0.999, ".1%")
            for probability in values[columns.EXCEED][rows]
        ]
    heading = tr("Areas that stand out")
    if flagged_count > len(rows):
        heading = tr("The highest {shown} of the {count:,} areas that stand out", shown=len(rows), count=flagged_count)
    return _build_table(heading, cells)


def build_rates_table(content: ReportContent) -> ReportTable | None:
    """It is sorted by name, because an order by rate would bound the hidden rates."""
    data, values = content.data, content.data.values
    rates = select_stored_estimates(data, [columns.DSR])
    if rates is None:
        return None
    all_rows = np.flatnonzero(data.is_suppressed | ~np.isnan(values[columns.OBSERVED])).tolist()
    if not all_rows:
        return None
    names, rows = zip(*sorted(zip(content.label_rows(all_rows), all_rows))[:_MAX_RATE_ROW_COUNT])
    cells = {tr("Area"): list(names)}
    population_column = columns.PERSON_YEARS if columns.PERSON_YEARS in values else columns.AT_RISK
    for column, heading, format_value in (
        (columns.OBSERVED, translate(columns.OBSERVED.alias), format_number),
        (columns.AT_RISK, translate(population_column.alias), format_number),
        (columns.CRUDE_RATE, append_rate_unit(translate(columns.CRUDE_RATE.alias), data), rates.format_rate),
    ):
        if column in values:
            cells[heading] = ["" if np.isnan(value) else format_value(value) for value in values[column][list(rows)]]
    cells[rates.heading] = ["" if np.isnan(rates.values[row]) else rates.format_with_interval(row) for row in rows]
    is_unreliable = values.get(columns.UNRELIABLE, np.zeros(rates.values.size)) == 1
    notes = np.select(
        [data.is_suppressed & np.isnan(rates.values), np.isnan(rates.values), is_unreliable],
        [tr("Suppressed"), tr("No result"), tr("Unreliable")],
        "",
    )
    if any(row_notes := notes[list(rows)].tolist()):
        cells[tr("Note")] = row_notes
    heading = tr("Rates by area")
    if len(all_rows) > len(rows):
        heading = tr("Rates of the first {shown:,} of {count:,} areas, by name", shown=len(rows), count=len(all_rows))
    return _build_table(heading, cells)


def build_ledger_table(ledger: ColumnValues, data: ReportData) -> ReportTable:
    """A public ledger has no details, and hides a small count together with the totals that would disclose it."""
    counts = np.array(ledger[columns.CASES], float)
    texts = list(map(format_number, counts))
    cells = {columns.ITEM: ledger[columns.ITEM], columns.CASES: texts}
    if isinstance(data, PublicAreaData):
        is_hidden = data.rule.covers(counts) & (counts > 0)
        # Rows 0 and 1 are the cases read and kept. With every area hidden, their total alone may determine the counts.
        is_hidden[:2] |= is_hidden.any() or np.isnan(data.values[columns.OBSERVED]).all()
        cells[columns.CASES] = np.where(is_hidden, tr("Hidden"), texts).tolist()
    else:
        cells[columns.DETAIL] = [detail or "" for detail in ledger[columns.DETAIL]]
    return _build_table(tr("Case ledger"), {translate(column.alias): texts for column, texts in cells.items()})


def _build_table(heading: str, cells_by_header: Mapping[str, Sequence[str]]) -> ReportTable:
    return ReportTable(heading, list(cells_by_header), list(zip(*cells_by_header.values())))
