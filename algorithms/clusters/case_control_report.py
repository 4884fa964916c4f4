"""The findings, tables and figures of Case-Control Clustering Tests."""

from collections.abc import Sequence
from dataclasses import dataclass

from ...core.clusters.case_control import CaseControlResult
from ...core.stats.inference import SIGNIFICANCE_LEVEL
from ..framework.data.charts import BLUE, LIGHT_GREY, RED, Axis, Chart, Line, Ribbon, Rule
from ..framework.data.report import Figure, Report
from ..framework.readers.geography import Geography
from ..framework.text import tr
from ..shared.reports.unequal_risks import describe_allowance, describe_uneven_risk
from .statistic_table import (
    StatisticRow,
    build_combined_row,
    build_rows_by_k,
    build_statistic_table,
    prepend_overall_row,
)

_TEST_NAME = "Cuzick-Edwards"


@dataclass(frozen=True)
class CaseControlReporter:
    result: CaseControlResult
    geography: Geography

    @property
    def main_p_values(self) -> list[float]:
        """The overdispersed p-value of each of `build_main_rows`."""
        p_values = self.result.overdispersed
        return [p_values.overall, p_values.cuzick_edwards, p_values.k_functions]

    def describe_scope(self) -> str:
        return tr(
            "{cases:,} cases and {controls:,} controls are compared, up to a distance of {distance}.",
            cases=self.result.case_count,
            controls=self.result.control_count,
            distance=self.geography.format_distance(self.result.k_functions.distances[-1]),
        )

    def describe_findings(self) -> list[str]:
        p_value = self.result.overdispersed.overall
        if self.result.is_clustered:
            return [
                tr("Cases lie closer together than controls do ({p:p_value}, for all tests together).", p=p_value),
                tr("Check that nobody is entered twice. Spatial Scan may show where the cases gather."),
            ]
        return [
            tr(
                "No evidence that cases lie closer together than controls do ({p:p_value}, for all tests together).",
                p=p_value,
            ),
            *describe_uneven_risk(self.result.p_value, p_value, SIGNIFICANCE_LEVEL),
            tr("Among so many tests, one small p-value can be chance. A small cluster can also stay hidden."),
        ]

    def build_main_rows(self) -> list[StatisticRow]:
        k_test = self.result.k_functions.overall
        meaning = tr("A small p-value means that close pairs are commoner among cases than among controls.")
        rows = [
            build_combined_row(_TEST_NAME, self.result.cuzick_edwards),
            StatisticRow(tr("Diggle-Chetwynd difference in Ripley's K"), k_test.statistic, k_test.p_value, meaning),
        ]
        return prepend_overall_row(rows, self.result.p_value, tr("A small p-value means that cases cluster."))

    def build_neighbour_rows(self) -> list[StatisticRow]:
        return build_rows_by_k(
            _TEST_NAME,
            self.result.cuzick_edwards,
            lambda k, mean: tr(
                "Cases among each case's {k} nearest, added up. Chance gives {expected:amount}.", k=k, expected=mean
            ),
        )

    def build_report(self, simulation_count: int, warnings: Sequence[str]) -> Report:
        method = tr(
            "The labels 'case' and 'control' were dealt at random {simulation_count:,} times. P-values are one-sided. "
            "Neighbours at equal distances share a place. K is given as a share of the study region's area, without "
            "an edge correction: edges affect cases and controls alike, so the test holds.",
            simulation_count=simulation_count,
        )
        risks = self.result.unequal_risks
        main_p_values, p_values_by_k = (self.main_p_values, self.result.overdispersed.by_k) if risks else ([], [])
        return Report(
            title=tr("Do cases cluster?"),
            layer_name=self.geography.table.name,
            findings=self.describe_findings(),
            figures=self._build_figures(),
            tables=[
                build_statistic_table(tr("The tests"), self.build_main_rows(), main_p_values),
                build_statistic_table(tr("By number of neighbours"), self.build_neighbour_rows(), p_values_by_k),
            ],
            notes=[self.describe_scope(), method, *describe_allowance(risks), *warnings],
        )

    def _build_figures(self) -> list[Figure]:
        k = self.result.k_functions
        x_axis = Axis(tr("Distance (m)") if self.geography.crs.isValid() else tr("Distance"))
        low, high = (100 * limit for limit in k.envelope)
        difference_marks = [
            Ribbon(k.distances, low, high, name=tr("95% of maps by chance"), colour=LIGHT_GREY, opacity=0.8),
            Rule(y=0),
            Line(k.distances, 100 * (k.case_k - k.control_k), name=tr("Cases less controls"), colour=RED),
        ]
        k_marks = [
            Line(k.distances, 100 * k.control_k, name=tr("Controls"), colour=BLUE),
            Line(k.distances, 100 * k.case_k, name=tr("Cases"), colour=RED),
        ]
        return [
            Figure(
                tr("At what distance?"),
                tr(
                    "Where the red line is above the grey band, cases have more close pairs than chance gives. The "
                    "band holds for one distance at a time, so the line can leave it somewhere by chance."
                ),
                Chart(x_axis, Axis(tr("Difference in K (% of pairs)")), difference_marks),
            ),
            Figure(
                tr("Ripley's K"),
                tr("The share of pairs that lie within each distance. Without clustering, the lines run together."),
                Chart(x_axis, Axis(tr("K (% of pairs)"), minimum=0), k_marks),
            ),
        ]
