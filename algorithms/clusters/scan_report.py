"""The findings, table and figure of either scan."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...core.messages import format_list
from ...core.scan.scans import ScanResult
from ..framework.data.area_data import ColumnValues
from ..framework.data.charts import RED, Axis, Chart, Mark, Rectangles, Rule
from ..framework.data.report import Figure, Report, ReportTable
from ..framework.definitions import columns
from ..framework.text import format_number, tr
from ..shared.styles import styles

_MAX_ROW_COUNT = 30


@dataclass(frozen=True)
class ScanReporter:
    result: ScanResult
    cluster_columns: ColumnValues
    member_names: Sequence[Sequence[str]]

    @property
    def significant_indices(self) -> list[int]:
        kinds = self.cluster_columns[columns.CLUSTER_KIND]
        return [index for index, kind in enumerate(kinds) if kind in (styles.HIGH, styles.LOW)]

    def describe_findings(self, caveats: Sequence[str]) -> list[str]:
        uneven = self._describe_uneven_clusters()
        if self.significant_indices:
            return [*self._describe_significant_clusters(), *uneven, *caveats]
        min_p_value = min((cluster.final_p_value for cluster in self.result.clusters), default=1)
        if uneven:
            verdict = tr(
                "There is no cluster beyond the differences in risk that are found all over this map ({p:p_value}).",
                p=min_p_value,
            )
            return [verdict, *uneven]
        return [
            tr("There is no cluster beyond chance ({min_p:p_value} for the most likely).", min_p=min_p_value),
            tr("That is not proof of equal risk: with few cases, a real cluster can stay hidden."),
        ]

    def describe_overdispersion(self) -> list[str]:
        test = self.result.overdispersion
        if test is None:
            return [tr("The verdict assumes that all places have exactly the same risk, as in SaTScan.")]
        sentences = []
        if cv := round(test.area_cv, 2):
            sentences.append(
                tr("The verdict allows for risk that differs between places by about {cv:percent}.", cv=cv)
            )
        if cv := round(test.period_cv, 2):
            sentences.append(
                tr("The verdict allows for a place's risk to change between periods by about {cv:percent}.", cv=cv)
            )
        return sentences or [tr("Apart from any cluster, the counts differ no more than chance allows.")]

    def build_report(self, layer_name: str, findings: Sequence[str], notes: Sequence[str]) -> Report:
        caveat = tr(
            "A cluster's edge is uncertain, and its relative risk is overstated, because the scan chose it for being "
            "extreme. The p-values after the first err towards caution. A cluster does not show a cause."
        )
        rows = [self._format_cells(index) for index in range(min(len(self.result.clusters), _MAX_ROW_COUNT))]
        cells = [list(row.values()) for row in rows]
        return Report(
            title=tr("Is there a cluster?"),
            layer_name=layer_name,
            findings=findings,
            figures=[self._build_null_histogram()],
            tables=[ReportTable(tr("The most likely clusters"), list(rows[0]), cells)] if rows else [],
            notes=[*notes, caveat],
        )

    def _get_row(self, index: int) -> ColumnValues:
        return {column: values[index] for column, values in self.cluster_columns.items()}

    def _describe_members(self, index: int) -> str:
        row, names = self._get_row(index), format_list(self.member_names[index], 4)
        count = row.get(columns.N_AREAS) or row[columns.N_POINTS]
        if count == 1:
            return names or tr("one place")
        size = (
            tr("{count:,} {count:area|areas}", count=count)
            if columns.N_AREAS in row
            else tr("{count:,} {count:point|points}", count=count)
        )
        return f"{size} ({names})" if names else size

    def _describe_significant_clusters(self) -> list[str]:
        index, count = self.significant_indices[0], len(self.significant_indices)
        row = self._get_row(index)
        values = {
            "members": self._describe_members(index),
            "observed": row[columns.OBSERVED],
            "expected": round(row[columns.EXPECTED], 1) or row[columns.EXPECTED],
            "p": self.result.clusters[index].final_p_value,
        }
        sentences = [
            tr("There {count:is|are} {count:,} significant {count:cluster|clusters}.", count=count),
            tr(
                "Cluster {number} covers {members}, with {observed:amount} {observed:case|cases} where "
                "{expected:amount} were expected ({p:p_value}).",
                number=index + 1,
                **values,
            )
            if index
            else tr(
                "The most likely covers {members}, with {observed:amount} {observed:case|cases} where "
                "{expected:amount} were expected ({p:p_value}).",
                **values,
            ),
        ]
        if columns.START_DATE in row:
            sentences.append(
                tr("It runs from {start} to {end}.", start=row[columns.START_DATE], end=row[columns.END_DATE])
            )
        if columns.RECURRENCE in row:
            sentences.append(
                tr(
                    "Chance would give one as strong about every {days:,} {days:day|days}.",
                    days=row[columns.RECURRENCE],
                )
            )
        return sentences

    def _describe_uneven_clusters(self) -> list[str]:
        count = self.cluster_columns[columns.CLUSTER_KIND].count(styles.UNEVEN)
        if not count:
            return []
        return [
            tr(
                "{uneven_count:,} {uneven_count:group of places is|groups of places are} marked 'uneven'. Such a group "
                "would be significant if all places had exactly the same risk, as SaTScan assumes. But risk differs "
                "from place to place here, and that alone can give a group as strong. Its own risk may well differ "
                "from the average: smoothing shows by how much.",
                uneven_count=count,
            )
        ]

    def _format_cells(self, index: int) -> dict[str, str]:
        """Return one row of the report's table, by heading."""
        row = self._get_row(index)
        kind_labels = {
            styles.HIGH: tr("High"),
            styles.LOW: tr("Low"),
            styles.UNEVEN: tr("Uneven"),
            styles.CHANCE: tr("May be chance"),
        }
        cells = {
            tr("Cluster"): tr("{number}: {kind}", number=index + 1, kind=kind_labels[row[columns.CLUSTER_KIND]]),
            tr("Where"): self._describe_members(index),
        }
        if columns.START_DATE in row:
            cells[tr("When")] = f"{row[columns.START_DATE]} – {row[columns.END_DATE]}"
        risk, p_value = row[columns.RELATIVE_RISK], format_number(row[columns.P_VALUE], ".3g")
        cells |= {
            tr("Cases"): format_number(row[columns.OBSERVED]),
            tr("Expected"): format_number(row[columns.EXPECTED]),
            tr("Relative risk"): format_number(risk, ".2f") if math.isfinite(risk) else "",
        }
        if self.result.overdispersion is None:
            return cells | {tr("p-value"): p_value}
        return cells | {
            tr("p, if risks were equal"): p_value,
            tr("p, allowing for unequal risks"): format_number(row[columns.P_OVERDISP], ".3g"),
        }

    def _build_null_histogram(self) -> Figure:
        test = self.result.overdispersion
        maxima, llrs = (
            (test.maxima, test.statistics) if test else (self.result.maxima, self.cluster_columns[columns.LLR])
        )
        counts, edges = np.histogram(maxima, 30)
        tooltips = [tr("Random maps: {count:,}", count=count) for count in counts]
        marks: list[Mark] = [
            Rectangles(edges[:-1], edges[1:], 0, counts, name=tr("Random maps"), colour="#bbb", tooltips=tooltips),
            *(Rule(x=llr, name=tr("Your strongest cluster"), colour=RED, width=3) for llr in sorted(llrs)[-1:]),
        ]
        caption = tr(
            "Even a map without clusters has a most likely one. The bars show how strong it was on each random map. "
            "Yours is significant only if it lies beyond nearly all of them."
        )
        if test:
            caption += " " + tr("These strengths allow for unequal risks, so they can differ from the column llr.")
        y_axis = Axis(tr("Random maps"), minimum=0, is_integer=True)
        chart = Chart(Axis(tr("Strength (log likelihood ratio)")), y_axis, marks)
        return Figure(tr("Could it be chance?"), caption, chart)
