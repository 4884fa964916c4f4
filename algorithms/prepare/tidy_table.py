"""Builds the tidy table, with a row for each area and stratum, that Expected Counts reads with default settings."""

from dataclasses import asdict
from typing import Any

import numpy as np

from ...core.exclusion_reasons import CASES_UNKNOWN, POPULATION_UNKNOWN, SUPPRESSED
from ...core.feedback import Feedback
from ...core.messages import Message, create_row_labeller, label_rows
from ...core.tables.area_counts import StratifiedCounts
from ...core.tables.bands import format_period
from ...core.tables.importer import Imported
from ...core.tables.tidy import tidy_rows
from ..framework.data.result import RowLayer, ToolResult
from ..framework.definitions import columns
from ..framework.definitions.outputs import LayerOutput
from ..shared.analyses.ledger import LedgerResult
from ..shared.parameters.count_table import LEDGER
from ..shared.reports.ledger import build_ledger_columns, log_ledger
from ..shared.reports.title import format_subject


def build_tidy_result(imported: Imported, output: LayerOutput, source_name: str, feedback: Feedback) -> ToolResult:
    """Return the table and its ledger. `source_name` names the layer if the topic is unknown."""
    counts, time, subject = imported.counts, imported.time, asdict(imported.subject)
    tidy = tidy_rows(counts)
    values: dict[columns.Column, Any] = {columns.BY_NAME[key]: labels for key, labels in tidy.keys.items()}
    # A later tool would convert head counts that are labelled with several years or part of one. Without cases,
    # the table is a population, which Count Cases in Areas converts.
    if time.span and (time.is_person_time or time.duration == 1 or not counts.ledger.read):
        values[columns.YEAR] = [format_period(time.span)] * tidy.cases.size
    values |= {columns.CASES: tidy.cases, columns.POPULATION: tidy.population}
    if time.is_person_time:
        values[columns.PERSON_YEARS] = tidy.population

    ledger = LedgerResult(counts.ledger, float(counts.known_cases.sum()))
    _log_unknown_values(counts, feedback)
    log_ledger(ledger, feedback)
    summary = Message(
        "The table has {area_count:,} {area_count:area|areas} and {stratum_count:,} {stratum_count:stratum|strata}. "
        "Run Expected Counts on it next.",
        area_count=len(counts.areas),
        stratum_count=len(counts.strata),
    )
    outputs = {
        output: RowLayer(values, exclusions=tidy.exclusions, name=format_subject(subject, source_name)),
        LEDGER: RowLayer(build_ledger_columns(ledger)),
    }
    return ToolResult(outputs, summary=[summary], run_metadata={"subject": subject, "ledger": asdict(counts.ledger)})


def _log_unknown_values(counts: StratifiedCounts, feedback: Feedback) -> None:
    is_unknown, has_suppressed_cell = np.isnan(counts.observed), counts.suppressed.any(axis=1)
    masks = {
        Message(SUPPRESSED): is_unknown & has_suppressed_cell,
        Message(CASES_UNKNOWN): is_unknown & ~has_suppressed_cell,
        Message(POPULATION_UNKNOWN): np.isnan(counts.population).any(axis=1),
        Message("Some cells are hidden, and the published total is kept"): ~is_unknown & has_suppressed_cell,
    }
    with label_rows(create_row_labeller(counts.areas)):
        for reason, mask in masks.items():
            if mask.any():
                feedback.log_warning(Message("{reason}: {areas}.", np.flatnonzero(mask), reason=reason))
