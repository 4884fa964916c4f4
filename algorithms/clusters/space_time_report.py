"""The findings, tables and figure of Space-Time Interaction Tests."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...core.clusters import mantel
from ...core.clusters.space_time import SpaceTimeInteractionResult
from ..framework.data.charts import Axis, Chart, Rectangles
from ..framework.data.report import Figure, Report
from ..framework.readers.geography import Geography
from ..framework.text import format_number, tr
from .statistic_table import (
    StatisticRow,
    build_combined_row,
    build_rows_by_k,
    build_statistic_table,
    prepend_overall_row,
)

# In standard deviations from the null mean.
_RESIDUAL_BREAKS = (-2, 2, 3)
_RESIDUAL_COLOURS = ("#abd0e6", "#f2f2f2", "#fdd0b1", "#f98e62")


def describe_skipped_mantel() -> str:
    return tr("Mantel's test is skipped: it is too slow for over {maximum:,} cases.", maximum=mantel.MAX_CASE_COUNT)


@dataclass(frozen=True)
class SpaceTimeReporter:
    result: SpaceTimeInteractionResult
    geography: Geography

    def describe_scope(self, automatic_count: int = 0) -> str:
        """`automatic_count` is how many of Knox's two limits were chosen from the data."""
        scope = tr(
            "{cases:,} cases are tested. For Knox's test, close means within {distance} and {days:amount} "
            "{days:day|days}.",
            cases=self.result.case_count,
            distance=self.geography.format_distance(self.result.knox.distance),
            days=self.result.knox.days,
        )
        if automatic_count:
            scope += " " + tr(
                "The {automatic_count:limit that you left empty was|limits that you left empty were} chosen from the "
                "data.",
                automatic_count=automatic_count,
            )
        return scope

    def describe_findings(self) -> list[str]:
        if self.result.has_interaction:
            return [
                tr(
                    "Cases that are close in space tend to be close in time ({p:p_value}, for all tests together).",
                    p=self.result.p_value,
                ),
                tr(
                    "Spread or local outbreaks can cause this. So can repeated records, or population or reporting "
                    "that grew faster in some places. Space-Time Scan may show where and when."
                ),
            ]
        return [
            tr(
                "No evidence that cases close in space are also close in time ({p:p_value}, for all tests together).",
                p=self.result.p_value,
            ),
            tr("Among so many tests, one small p-value can be chance. A small outbreak can also stay hidden."),
        ]

    def build_main_rows(self) -> list[StatisticRow]:
        knox, k_test = self.result.knox, self.result.k_function.overall
        knox_meaning = tr(
            "Pairs within {distance} and {days:amount} {days:day|days}. Chance gives {expected:amount}.",
            distance=self.geography.format_distance(knox.distance),
            days=knox.days,
            expected=knox.expected,
        )
        mantel_names = tr("Mantel, plain distances"), tr("Mantel, closeness")
        mantel_meanings = (
            tr("The correlation of km with days apart. It picks up slow drift across the map."),
            tr("The correlation of 1 / (km + 1) with 1 / (days + 1). It picks up local outbreaks."),
        )
        k_meaning = tr("The excess of close pairs, added up over several distances and delays.")
        rows = [
            StatisticRow("Knox", knox.close_pairs.statistic, knox.close_pairs.p_value, knox_meaning),
            *(
                StatisticRow(name, test.statistic, test.p_value, meaning)
                for name, test, meaning in zip(mantel_names, self.result.mantel, mantel_meanings)
            ),
            build_combined_row("Jacquez", self.result.jacquez),
            StatisticRow(tr("Space-time K function"), k_test.statistic, k_test.p_value, k_meaning),
        ]
        return prepend_overall_row(
            rows, self.result.p_value, tr("A small p-value means that place and time are linked.")
        )

    def build_neighbour_rows(self) -> list[StatisticRow]:
        return build_rows_by_k(
            "Jacquez",
            self.result.jacquez,
            lambda k, mean: tr(
                "How often a case is among another's {k} nearest in both space and time. Chance gives "
                "{expected:amount}.",
                k=k,
                expected=mean,
            ),
        )

    def build_report(self, simulation_count: int, warnings: Sequence[str]) -> Report:
        method = tr(
            "The dates were shuffled among the cases {simulation_count:,} times. P-values are one-sided. Neighbours "
            "at equal distances share a place. The K function has no edge correction, which the test does not need.",
            simulation_count=simulation_count,
        )
        return Report(
            title=tr("Are place and time linked?"),
            layer_name=self.geography.table.name,
            findings=self.describe_findings(),
            figures=[self._build_figure()],
            tables=[
                build_statistic_table(tr("The tests"), self.build_main_rows()),
                build_statistic_table(tr("By number of neighbours"), self.build_neighbour_rows()),
            ],
            notes=[self.describe_scope(), method, *warnings],
        )

    def _build_figure(self) -> Figure:
        k = self.result.k_function
        names = tr("Fewer than by chance"), tr("Within 2 standard deviations"), tr("2 to 3 more"), tr("Over 3 more")
        classes, marks = np.digitize(np.nan_to_num(k.residuals), _RESIDUAL_BREAKS), []
        for index, (name, colour) in enumerate(zip(names, _RESIDUAL_COLOURS)):
            x, y = np.nonzero(classes == index)
            cells = [{"observed": k.observed[cell], "expected": k.expected[cell]} for cell in zip(x, y)]
            labels = [tr("{observed:,.0f} / {expected:,.1f}", **cell) for cell in cells]
            tooltips = [
                tr("{observed:,.0f} {observed:pair|pairs} found, {expected:,.1f} by chance", **cell) for cell in cells
            ]
            marks.append(
                Rectangles(
                    x - 0.5, x + 0.5, y - 0.5, y + 0.5, name=name, colour=colour, labels=labels, tooltips=tooltips
                )
            )
        distances = [self.geography.format_distance(float(f"{distance:.4g}")) for distance in k.distances]
        chart = Chart(
            Axis(tr("Within this distance"), categories=distances),
            Axis(tr("Within this many days"), categories=[format_number(lag) for lag in k.time_lags]),
            marks,
        )
        caption = tr(
            "The space-time K function. Each cell gives the pairs of cases found, then the pairs that chance gives. "
            "Orange marks an excess. The cells share their pairs, so a few can be coloured by chance."
        )
        return Figure(tr("Over what distance and time?"), caption, chart)
