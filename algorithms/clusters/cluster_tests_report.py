"""The findings, table and figures of General Clustering Tests."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...core.clusters.global_tests import GlobalClusteringResult
from ...core.clusters.stone import StoneResult
from ...core.stats.inference import SIGNIFICANCE_LEVEL
from ..framework.data.charts import BLUE, ORANGE, RED, Axis, Chart, Line, Rule
from ..framework.data.report import Figure, Report
from ..framework.readers.geography import Geography
from ..framework.text import tr
from ..shared.reports.unequal_risks import describe_uneven_risk
from .statistic_table import StatisticRow, build_statistic_table, format_statistic

_MAX_POINT_COUNT = 400


@dataclass(frozen=True, kw_only=True)
class ClusterTestReporter:
    result: GlobalClusteringResult
    stone: StoneResult | None
    geography: Geography
    total_findings: list[str]
    """The result of `describe_totals`."""
    allows_overdispersion: bool

    @property
    def final_p_value(self) -> float:
        return self.stone.p_overdispersed if self.stone else self.result.overdispersed.p_maximised

    @property
    def p_overdispersed(self) -> list[float]:
        """One for each of `build_rows`, or none unless `allows_overdispersion` is set."""
        if not self.allows_overdispersion:
            return []
        tests = self.result.overdispersed
        p_values = [tests.p_maximised, tests.p_single, tests.p_whittemore]
        return [self.stone.p_overdispersed, *p_values] if self.stone else p_values

    @property
    def is_significant(self) -> bool:
        return self.final_p_value <= SIGNIFICANCE_LEVEL

    def describe_findings(self) -> list[str]:
        verdict, advice = self._describe_stone_test(self.stone) if self.stone else self._describe_tango_test()
        p_equal_risk = self.stone.p_value if self.stone else self.result.p_maximised
        caveats = describe_uneven_risk(p_equal_risk, self.final_p_value, SIGNIFICANCE_LEVEL)
        return [*self.total_findings, verdict, *caveats, advice]

    def _describe_tango_test(self) -> tuple[str, str]:
        if not self.is_significant:
            return (
                tr(
                    "There is no evidence that cases cluster within the map (Tango's maximised test, {p:p_value}).",
                    p=self.final_p_value,
                ),
                tr("One small cluster can still hide in a test of the whole map: Spatial Scan looks for those."),
            )
        return (
            tr(
                "Cases cluster more than chance would make them (Tango's maximised test, {p:p_value}), most clearly "
                "at a scale of about {scale}.",
                p=self.final_p_value,
                scale=self.geography.format_distance(self.result.overdispersed.best_scale),
            ),
            tr("One area of extreme risk can cause this too. Spatial Scan shows where cases gather.")
            if self.allows_overdispersion
            else tr("Areas that merely differ in risk can cause this too, because the allowance for them is off."),
        )

    def _describe_stone_test(self, stone: StoneResult) -> tuple[str, str]:
        if self.is_significant:
            return (
                self._describe_peak(stone),
                tr("This holds only if you chose the source before seeing the cases, and it does not show a cause."),
            )
        return (
            tr(
                "There is no evidence that risk is higher near the source than in the rest of the map (Stone's test, "
                "{p:p_value}).",
                p=self.final_p_value,
            ),
            tr("The test compares these areas with each other, so it cannot see what they all share. Add distant ones.")
            if self.total_findings
            else tr("With few cases near it, or large areas, a real excess can stay hidden."),
        )

    def _describe_peak(self, stone: StoneResult) -> str:
        peak = stone.peak_index
        values = {"p": self.final_p_value, "observed": stone.observed[peak], "expected": stone.expected[peak]}
        if stone.area_counts[peak] == 1:
            return tr(
                "Risk is raised around the source (Stone's test, {p:p_value}): there are {observed:amount} cases in "
                "the nearest area, where the whole map's risk would give {expected:amount}.",
                **values,
            )
        if stone.distances[peak] == 0:
            return tr(
                "Risk is raised around the source (Stone's test, {p:p_value}): there are {observed:amount} cases in "
                "the areas centred on it, where the whole map's risk would give {expected:amount}.",
                **values,
            )
        return tr(
            "Risk is raised around the source (Stone's test, {p:p_value}): there are {observed:amount} cases in the "
            "areas centred within {distance}, where the whole map's risk would give {expected:amount}.",
            distance=self.geography.format_distance(stone.distances[peak]),
            **values,
        )

    def build_rows(self) -> list[StatisticRow]:
        """The test that gives `final_p_value` comes first."""
        result, format_distance = self.result, self.geography.format_distance
        rows = [
            StatisticRow(
                tr("Tango's maximised test (MEET)"),
                result.best_index.p_approximate,
                result.p_maximised,
                tr("A small p-value means clustering at some scale. The statistic is the best scale's own p-value."),
            ),
            StatisticRow(
                tr("Tango's index at {scale}", scale=format_distance(result.single_index.scale)),
                float(result.single_index.values[0]),
                result.single_index.p_value,
                tr("A small p-value means clustering at this scale."),
            ),
            StatisticRow(
                tr("Whittemore's test"),
                result.mean_distance,
                result.p_whittemore,
                tr(
                    "The mean distance between cases is {observed}; chance gives {expected}. It can miss clusters "
                    "near the map's edge.",
                    observed=format_distance(result.mean_distance),
                    expected=format_distance(result.null_mean_distance),
                ),
            ),
        ]
        if stone := self.stone:
            meaning = tr("A small p-value means raised risk near the source. The statistic is the highest ratio.")
            rows.insert(0, StatisticRow(tr("Stone's test"), float(stone.ratios.max()), stone.p_value, meaning))
        return [rows[0]._replace(meaning=tr("The verdict rests on this one.") + " " + rows[0].meaning), *rows[1:]]

    def build_report(self, area_count: int, simulation_count: int, seed: int, notes: Sequence[str]) -> Report:
        method = tr(
            "{area_count:,} areas, against {simulation_count:,} maps on which the same number of cases falls in "
            "proportion to those expected (random seed {seed}).",
            area_count=area_count,
            simulation_count=simulation_count,
            seed=seed,
        )
        stone_figures = [self._build_distance_figure(self.stone)] if self.stone else []
        return Report(
            title=tr("Is risk raised around the source?") if self.stone else tr("Do cases cluster?"),
            layer_name=self.geography.table.name,
            findings=self.describe_findings(),
            figures=[*stone_figures, self._build_scale_figure()],
            tables=[build_statistic_table(tr("The tests"), self.build_rows(), self.p_overdispersed)],
            notes=[method, *notes],
        )

    def _build_scale_figure(self) -> Figure:
        profile = self.result.profile
        caption = tr(
            "Tango's index over the whole map, at each scale. Lower is stronger. Simulated p-values stop at "
            "{minimum}; the approximate ones only rank the scales. One scale can dip under the dashed line by "
            "chance: the maximised test allows for that.",
            minimum=format_statistic(1 / profile[0].values.size),
        )
        x, p_values = np.arange(len(profile)), [index.p_value for index in profile]
        marks = [
            Rule(y=SIGNIFICANCE_LEVEL, name=tr("p = {alpha:g}", alpha=SIGNIFICANCE_LEVEL), dash="dashed"),
            Line(
                x,
                [index.p_approximate or np.nan for index in profile],
                name=tr("Approximate, against equal risk"),
                colour=ORANGE,
                dash="dotted",
                has_markers=True,
            ),
            Line(x, p_values, name=tr("Against equal risk"), colour=RED, has_markers=True),
        ]
        if self.allows_overdispersion:
            p_overdispersed = self.result.overdispersed.p_by_scale
            marks.append(Line(x, p_overdispersed, name=tr("Allowing for unequal risks"), colour=BLUE, has_markers=True))
        x_axis = Axis(tr("Scale"), categories=[self.geography.format_distance(index.scale) for index in profile])
        return Figure(tr("At what scale?"), caption, Chart(x_axis, Axis(tr("p-value"), is_log=True), marks))

    def _build_distance_figure(self, stone: StoneResult) -> Figure:
        sampled = np.geomspace(1, stone.distances.size, _MAX_POINT_COUNT).round().astype(int) - 1
        indices, has_crs = np.unique([*sampled, stone.peak_index]), self.geography.crs.isValid()
        distances = stone.distances[indices] / (1000 if has_crs else 1)
        line = Line(
            distances, stone.ratios[indices], name=tr("All areas within the distance"), colour=RED, is_stepped=True
        )
        caption = tr(
            "Stone's statistic is the line's highest point. The left end rests on few cases, so it swings by chance. "
            "The line always ends at 1, because the whole map is the reference."
        )
        chart = Chart(
            Axis(tr("Distance from the source (km)") if has_crs else tr("Distance from the source"), minimum=0),
            Axis(tr("Observed / expected cases"), minimum=0),
            [Rule(y=1, name=tr("As expected"), dash="dashed"), line],
        )
        return Figure(tr("Risk by distance from the source"), caption, chart)
