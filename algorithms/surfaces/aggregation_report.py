"""The findings and the report of Aggregation Check."""

from collections.abc import Sequence

import numpy as np

from ...core.surfaces.aggregation import MIN_ZONE_POPULATION, AggregationResult
from ..framework.data.charts import BLUE, RED, Axis, Chart, Line, Points
from ..framework.data.report import Figure, Report, ReportTable
from ..framework.text import format_number, tr
from ..shared.reports.unequal_risks import describe_allowance

# Values of `AggregationResult.robustness_codes`.
_CREATED, _LOST, _SENSITIVE = 1, 2, 3


def describe_aggregation(result: AggregationResult) -> list[str]:
    is_hot, codes, p_value = result.exact.is_hot, result.robustness_codes, result.exact.p_high.min()
    if is_hot.any():
        lines = [
            tr("Before aggregation, the map has a hot spot beyond chance ({p:p_value}).", p=p_value),
            tr(
                "Of the hot area, {robust:.0%} survives aggregation, {sensitive:.0%} depends on the zones and "
                "{lost:.0%} is lost.",
                robust=result.robust_fraction,
                sensitive=(codes[is_hot] == _SENSITIVE).mean(),
                lost=(codes[is_hot] == _LOST).mean(),
            ),
        ]
    else:
        lines = [
            tr("Before aggregation, the map has no hot spot beyond chance ({p:p_value}).", p=p_value, hot_count=0),
            tr("The ROC area is therefore for its highest 5%, which may be noise."),
        ]
    lines.append(tr("The mean ROC area is {roc_area:.2f}, where 1 is full agreement.", roc_area=result.roc_area))
    if (created_share := (codes == _CREATED).mean()) >= 0.001:
        lines.append(tr("{share:.1%} of the map is hot only after aggregation.", share=created_share))
    return lines


def build_aggregation_report(
    result: AggregationResult, level_names: Sequence[str], layer_name: str, data_description: str
) -> Report:
    method = tr(
        "Each map is a Distance-Based Map, and a hot spot is its dark red. A place survives if it is hot on at least "
        "three quarters of the aggregated maps, and is lost if on under a quarter. It is created by the zones if it is "
        "hot on a quarter or more of them, but not before. Zones with under {minimum} people joined their neighbours.",
        minimum=MIN_ZONE_POPULATION,
    )
    return Report(
        title=tr("Do the hot spots survive aggregation?"),
        layer_name=layer_name,
        findings=describe_aggregation(result),
        figures=[_build_roc_figure(result, level_names)] if len(level_names) > 1 else [],
        tables=[_build_level_table(result, level_names)],
        notes=[data_description, method, *describe_allowance(result.exact.unequal_risks)],
    )


def _build_level_table(result: AggregationResult, level_names: Sequence[str]) -> ReportTable:
    header = (tr("Zones"), tr("Number"), tr("Mean ROC area"), tr("Lowest ROC area"), tr("Hot area kept"))
    rows = [
        (
            name,
            format_number(level.zone_counts.mean(), ",.0f"),
            format_number(level.roc_areas.mean(), ".3f"),
            format_number(level.roc_areas.min(), ".3f"),
            format_number(level.retained_fractions.mean(), ".0%") if result.exact.is_hot.any() else tr("No hot spot"),
        )
        for name, level in zip(level_names, result.levels)
    ]
    return ReportTable(tr("By size of zone"), header, rows)


def _build_roc_figure(result: AggregationResult, level_names: Sequence[str]) -> Figure:
    roc_areas = np.array([level.roc_areas for level in result.levels])
    positions = np.arange(len(roc_areas))
    points = Points(
        np.repeat(positions, roc_areas.shape[1]),
        roc_areas.ravel(),
        name=tr("One position of the squares"),
        colour=BLUE,
        radius=4.5,
        tooltips=[format_number(value, ".3f") for value in roc_areas.flat],
    )
    means = Line(positions, roc_areas.mean(axis=1), name=tr("Mean"), colour=RED)
    caption = tr(
        "Where the line falls, the squares are too large to place the hot spots. Where the dots spread, the result "
        "depends on where the borders happen to run."
    )
    y_axis = Axis(tr("ROC area"), minimum=min(0.5, roc_areas.min()) - 0.02, maximum=1.02)
    chart = Chart(Axis("", categories=level_names), y_axis, [points, means])
    return Figure(tr("How well do the maps agree?"), caption, chart)
