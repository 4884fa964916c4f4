"""The table with one row for each test, as a layer and in a report, for the tools that run several tests."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from qgis.core import Qgis

from ..framework.data.report import ReportTable
from ..framework.data.result import RowLayer
from ..framework.definitions import columns
from ..framework.definitions.outputs import LayerOutput
from ..framework.text import format_number, tr, translate

if TYPE_CHECKING:
    from ...core.stats.permutation import NearestNeighbourResult

_COLUMNS = (columns.TEST, columns.STATISTIC, columns.P_VALUE, columns.MEANING)


class StatisticRow(NamedTuple):
    name: str
    statistic: float
    p_value: float
    meaning: str


def declare_statistic_output(label: str, *extra_columns: columns.Column) -> LayerOutput:
    source_type, all_columns = Qgis.ProcessingSourceType.Vector, (*_COLUMNS, *extra_columns)
    return LayerOutput(
        "OUTPUT", label, "A row for each test.", all_columns, source_type, optional=True, create_by_default=False
    )


def build_statistic_layer(
    output: LayerOutput, rows: Sequence[StatisticRow], p_overdispersed: Sequence[float] = ()
) -> RowLayer:
    """`p_overdispersed` is written if `output` declares its column, as NULL if it is empty."""
    return RowLayer(dict(zip(output.columns, (*zip(*rows), p_overdispersed or [math.nan] * len(rows)))))


def build_statistic_table(
    heading: str, rows: Sequence[StatisticRow], p_overdispersed: Sequence[float] = ()
) -> ReportTable:
    header = [translate(column.alias) for column in _COLUMNS]
    cells = [[row.name, format_statistic(row.statistic), format_statistic(row.p_value), row.meaning] for row in rows]
    if p_overdispersed:
        header[2:3] = tr("p-value against equal risk"), translate(columns.P_OVERDISP.alias)
        for row_cells, p_value in zip(cells, p_overdispersed):
            row_cells.insert(3, format_statistic(p_value))
    return ReportTable(heading, header, cells)


def build_rows_by_k(
    name: str, result: NearestNeighbourResult, describe_statistic: Callable[[int, float], str]
) -> list[StatisticRow]:
    """`describe_statistic` takes k and the statistic's null mean."""
    return [
        StatisticRow(tr("{name}, k = {k}", name=name, k=k), test.statistic, test.p_value, describe_statistic(k, mean))
        for k, (test, mean) in enumerate(zip(result.by_k, result.expected), 1)
    ]


def build_combined_row(name: str, result: NearestNeighbourResult) -> StatisticRow:
    return StatisticRow(
        tr("{name}, k = 1 to {max_k} combined", name=name, max_k=len(result.by_k)),
        result.combined.statistic,
        result.combined.p_value,
        tr("The statistic is the smallest p-value for any k. The p-value allows for trying them all."),
    )


def prepend_overall_row(rows: Sequence[StatisticRow], p_value: float, meaning: str) -> list[StatisticRow]:
    meaning += " " + tr("The statistic is the smallest of the tests' p-values.")
    return [StatisticRow(tr("All tests together"), min(row.p_value for row in rows), p_value, meaning), *rows]


def format_statistic(value: float) -> str:
    """Like the format `amount`, but never with an exponent."""
    if 0 < value < 1e-6:
        return "<\N{NO-BREAK SPACE}" + format_number(1e-6, "f")
    return format_number(value, "f" if 0 < abs(value) < 1e-4 else "amount")
