"""The findings, table and figures of Global Autocorrelation."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...core.clusters.moran import MoranResult, compute_correlogram
from ...core.clusters.variable import SpatialVariable
from ...core.feedback import Feedback
from ..framework.data.area_data import ColumnValues
from ..framework.data.charts import LIGHT_GREY, RED, Axis, Chart, Line, Rectangles, Rule
from ..framework.data.report import Figure, Report, ReportTable
from ..framework.data.table import Table
from ..framework.definitions import columns
from ..framework.text import format_number, tr
from ..shared.reports.plots import build_moran_plot
from ..shared.reports.totals import describe_totals
from .statistic_table import format_statistic


@dataclass(frozen=True)
class MoranReporter:
    result: MoranResult
    variable: SpatialVariable
    field: str
    """Empty if observed and expected cases were tested."""

    @property
    def _index_name(self) -> str:
        return tr("Moran's I") if self.field else tr("Assunção-Reis index")

    def describe_findings(self) -> list[str]:
        result = self.result
        statistics = tr("{index} = {i:.3f}, {p:p_value}", index=self._index_name, i=result.index.i, p=result.p_value)
        if result.is_clustered:
            return [
                tr("Neighbouring areas are more alike than chance would make them ({values}).", values=statistics),
                tr("Local Clusters may show where."),
            ]
        if result.is_significant:
            return [tr("Neighbouring areas differ more than chance would make them ({values}).", values=statistics)]
        return [
            tr("There is no evidence that neighbouring areas are alike ({values}).", values=statistics),
            tr("One small cluster can still hide in a test of the whole map."),
        ]

    def build_columns(self) -> ColumnValues:
        name, index = self._index_name, self.result.index
        return {
            columns.TEST: [tr("{index}, by permutations", index=name), tr("{index}, analytic", index=name)],
            columns.STATISTIC: [index.i, index.i],
            columns.P_VALUE: [self.result.p_value, index.p_value],
        }

    def build_report(self, table: Table, neighbour_rule: str, warnings: Sequence[str], feedback: Feedback) -> Report:
        variable, index, counts = self.variable, self.result.index, self.variable.counts
        axis_title = self.field or tr("Risk, allowing for the area's size")
        rows = [
            (self._index_name, format_number(index.i, ".4f")),
            (tr("Expected by chance"), format_number(index.expected, ".4f")),
            (tr("z-score, under randomisation"), format_number(index.z, ".2f")),
            (tr("Analytic p-value"), format_statistic(index.p_value)),
            (tr("Permutation p-value"), format_statistic(self.result.p_value)),
        ]
        method = tr(
            "{area_count:,} areas. Neighbours: {rule}. Both p-values are two-sided. Islands ({island_count:,}) count "
            "in the mean and the variance, as in R's spdep.",
            area_count=variable.z.size,
            rule=neighbour_rule,
            island_count=np.count_nonzero(variable.graph.is_island),
        )
        total_findings = describe_totals(counts.observed, counts.expected, counts.trials) if counts else []
        return Report(
            title=tr("Are neighbours alike?"),
            layer_name=table.name,
            findings=total_findings + self.describe_findings(),
            figures=[build_moran_plot(variable, table.label_rows, axis_title), *self._build_correlogram(feedback)],
            tables=[ReportTable(tr("The test"), (tr("Measure"), tr("Value")), rows)],
            notes=[method, *warnings],
        )

    def _build_correlogram(self, feedback: Feedback) -> list[Figure]:
        indices = compute_correlogram(self.variable.z, self.variable.graph, feedback)
        if not indices:
            return []
        lags, (low, high) = np.arange(1, len(indices) + 1), np.transpose([index.null_limits for index in indices])
        marks = [
            Rectangles(lags - 0.15, lags + 0.15, low, high, name=tr("95% of maps by chance"), colour=LIGHT_GREY),
            Rule(y=0),
            Line(lags, [index.i for index in indices], name=self._index_name, colour=RED, has_markers=True),
        ]
        caption = tr(
            "Step 1 compares each area with its neighbours, step 2 with their neighbours, and so on, all weighted "
            "equally. The pattern reaches as far as the red line stays above the grey bars."
        )
        chart = Chart(Axis(tr("Steps between areas"), is_integer=True), Axis(self._index_name), marks)
        return [Figure(tr("How far does it reach?"), caption, chart)]
