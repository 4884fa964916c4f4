"""Cases and population by area and stratum, and the join of results by area to the rows of the output."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ....core.arrays import Floats, Integers, Mask
from ....core.exclusion_reasons import CASES_UNKNOWN, SUPPRESSED
from ....core.messages import Message, RowLabeller, create_row_labeller
from ....core.tables.area_counts import TOTAL_UNKNOWN, StratifiedCounts
from ....core.tables.codes import UNMATCHED
from ...framework.data.area_data import AreaData, ColumnValues
from ...framework.data.provenance import Provenance
from ...framework.data.table import Table
from ...framework.definitions import columns
from .count_model import create_repeats_column
from .ledger import LedgerResult, merge_stored_ledger


@dataclass(frozen=True, kw_only=True)
class CountTable:
    counts: StratifiedCounts
    source: Table
    """The rows of the output: the input's own, one for each area code, or the boundaries."""
    area_by_row: Integers | None = None
    """For boundaries, the index in `counts` of each row of `source`, or UNMATCHED."""
    total_rows: Sequence[int] = ()
    """The rows of `source` that are totals and not areas."""
    provenance: Provenance
    is_ledger_inherited: bool
    """Whether the cases are those that a ledger stored in `provenance` would account for."""
    is_person_time: bool
    has_repeated_events: bool
    per: float
    reference_rates: Floats | None = None
    """Per person, for each stratum."""

    @property
    def area_labeller(self) -> RowLabeller:
        """Labels indices into `counts`."""
        return create_row_labeller(self.counts.areas) if self.counts.areas else self.source.label_rows


@dataclass(frozen=True, kw_only=True)
class CountTableResult:
    areas: AreaData
    area_exclusions: Sequence[Message]
    """Indexed like the counts, so unlike `areas.exclusions` they include the areas that have no boundary."""
    area_labeller: RowLabeller
    boundary_exclusions: Sequence[Message]
    """The rows of `areas` that have no counts."""
    ledger: LedgerResult
    overall_rate: float
    summary: Sequence[Message]


def join_area_results(
    table: CountTable,
    values: ColumnValues,
    exclusions: Sequence[Message],
    *,
    has_result: Mask,
    overall_rate: float,
    summary: Sequence[Message],
) -> CountTableResult:
    """`values`, `exclusions` and `has_result` are indexed like `table.counts`."""
    values = dict(values)
    if table.has_repeated_events:
        values |= create_repeats_column(has_result.size)
    if table.is_person_time:
        values[columns.PERSON_YEARS] = values[columns.AT_RISK]
    row_exclusions = area_exclusions = _refine_exclusions(table, exclusions)
    boundary_exclusions = []
    if (area_by_row := table.area_by_row) is not None:
        # UNMATCHED is -1, which selects the appended NaN.
        values = {column: np.append(cells, np.nan)[area_by_row] for column, cells in values.items()}
        if (unmatched_rows := np.flatnonzero(area_by_row == UNMATCHED)).size:
            boundary_exclusions.append(Message("No row in the table", unmatched_rows))
        joined = (
            Message(exclusion.template, np.flatnonzero(np.isin(area_by_row, exclusion.rows)))
            for exclusion in area_exclusions
        )
        row_exclusions = [*boundary_exclusions, *(exclusion for exclusion in joined if len(exclusion.rows))]
    return CountTableResult(
        areas=AreaData(
            source=table.source, provenance=table.provenance, computed_columns=values, exclusions=row_exclusions
        ),
        area_exclusions=area_exclusions,
        area_labeller=table.area_labeller,
        boundary_exclusions=boundary_exclusions,
        ledger=_complete_ledger(table, has_result),
        overall_rate=overall_rate,
        summary=summary,
    )


def _refine_exclusions(table: CountTable, exclusions: Sequence[Message]) -> list[Message]:
    """Separate suppressed counts from missing ones, and give a total row no other reason."""
    has_suppressed_cell = table.counts.suppressed.any(axis=1)
    refined = [Message("A total, not an area", np.array(table.total_rows, np.intp))]
    for exclusion in exclusions:
        rows = np.setdiff1d(exclusion.rows, table.total_rows)
        is_suppressed = has_suppressed_cell[rows] & (exclusion.template == CASES_UNKNOWN)
        refined += [Message(SUPPRESSED, rows[is_suppressed]), Message(exclusion.template, rows[~is_suppressed])]
    return [exclusion for exclusion in refined if len(exclusion.rows)]


def _complete_ledger(table: CountTable, has_result: Mask) -> LedgerResult:
    counts, labeller = table.counts, table.area_labeller
    cases, is_known = counts.known_cases, ~np.isnan(counts.observed)
    is_mapped = np.ones(cases.size, bool)
    if table.area_by_row is not None:
        is_mapped = np.isin(np.arange(cases.size), table.area_by_row)
    ledger = (
        counts.ledger.less("No boundary has their area code", cases * ~is_mapped, labeller)
        .less(TOTAL_UNKNOWN, cases * (is_mapped & ~is_known), labeller)
        .less("In an area with no result", cases * (is_mapped & is_known & ~has_result), labeller)
    )
    if table.is_ledger_inherited:
        ledger = merge_stored_ledger(table.provenance, ledger)
    return LedgerResult(ledger, float(counts.observed[is_mapped & is_known & has_result].sum()))
