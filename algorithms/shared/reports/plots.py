"""Moran, shrinkage, funnel and caterpillar plots, with a point and a tooltip for each area."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from ....core.arrays import Floats, Integers, Mask, expand_to_all_rows
from ....core.messages import RowLabeller
from ....core.rates.smr import compute_funnel_limits
from ...framework.data.charts import BLUE, RED, Axis, Chart, Dash, Line, Mark, Points, Rule
from ...framework.data.report import Figure
from ...framework.text import tr

if TYPE_CHECKING:
    from ....core.clusters.variable import SpatialVariable

_MAX_POINT_COUNT = 3000
_MAX_INTERVAL_COUNT = 400
_EXTREME_COUNT = 100


def _sample_rows(order: Integers, extreme_keys: Sequence[Floats], max_count: int, caption: str) -> tuple[Integers, str]:
    """Subsample `order` to about `max_count` rows plus the largest of each of `extreme_keys`; update `caption`."""
    is_sampled = np.zeros(order.size, bool)
    is_sampled[:: math.ceil(order.size / max_count)] = True
    for values in extreme_keys:
        is_sampled[np.argsort(values[order])[-min(_EXTREME_COUNT, max_count // 10) :]] = True
    if not is_sampled.all():
        caption += " " + tr(
            "{count:,} areas are shown: the most extreme, and a spread of the rest.", count=is_sampled.sum()
        )
    return order[is_sampled], caption


def _sort_by_expected(expected: Floats, values: Floats) -> Integers:
    known_rows = np.flatnonzero(~np.isnan(values))
    return known_rows[np.argsort(-expected[known_rows], kind="stable")]


def _describe_areas(rows: Integers, expected: Floats, row_labeller: RowLabeller, details: Sequence[str]) -> list[str]:
    return [
        "\n".join([name, tr("{expected:amount} cases expected", expected=cases), detail])
        for name, cases, detail in zip(row_labeller(rows.tolist()), expected[rows], details)
    ]


def _build_reference_line(x: ArrayLike, y: ArrayLike, dash: Dash, name: str = "") -> Line:
    return Line(x, y, dash=dash, width=1.2, has_tooltips=False, name=name)


def _split_by_flag(rows: Integers, flagged: Mask) -> list[tuple[Integers, str]]:
    """The rows of each colour. Flagged rows come last, so that they are drawn on top."""
    return [(rows[~flagged[rows]], BLUE), (rows[flagged[rows]], RED)]


def build_moran_plot(variable: SpatialVariable, row_labeller: RowLabeller, quantity: str) -> Figure:
    z, lag = (expand_to_all_rows(values, variable.is_known) for values in (variable.z, variable.lag))
    caption = tr(
        "Each dot is an area, in standard deviations from the mean. If neighbours are alike, the dots lean from lower "
        "left to upper right. The solid line is their trend."
    )
    known_rows = np.flatnonzero(~np.isnan(z + lag))
    plotted_rows, caption = _sample_rows(known_rows, (np.abs(z), np.abs(lag)), _MAX_POINT_COUNT, caption)
    line_limits = [float(z[known_rows].min()), float(z[known_rows].max())]
    trend = np.linalg.lstsq(np.vander(z[known_rows], 2), lag[known_rows], rcond=None)[0]
    marks = [
        Rule(x=0, dash="dotted"),
        Rule(y=0, dash="dotted"),
        Points(z[plotted_rows], lag[plotted_rows], colour=BLUE, tooltips=row_labeller(plotted_rows.tolist())),
        _build_reference_line(line_limits, np.polyval(trend, line_limits), "solid"),
    ]
    return Figure(tr("Moran scatter plot"), caption, Chart(Axis(quantity), Axis(tr("Mean of the neighbours")), marks))


def build_shrinkage_plot(smr: Floats, rr: Floats, expected: Floats, row_labeller: RowLabeller) -> Figure:
    caption = tr(
        "Each circle is an area, sized by its expected cases. Large areas stay near the dotted line, where "
        "smoothing changes nothing. Small ones are pulled towards the average."
    )
    plotted_rows, caption = _sample_rows(
        _sort_by_expected(expected, rr + smr), (smr, rr, -rr), _MAX_POINT_COUNT, caption
    )
    details = [tr("Raw {raw:.2f}, smoothed {smoothed:.2f}", raw=smr[row], smoothed=rr[row]) for row in plotted_rows]
    circles = Points(
        smr[plotted_rows],
        rr[plotted_rows],
        colour=BLUE,
        radius=(2 + 13 * np.sqrt(expected[plotted_rows] / expected[plotted_rows].max())).round(1),
        opacity=0.55,
        tooltips=_describe_areas(plotted_rows, expected, row_labeller, details),
    )
    line_limits = [0, 1.1 * float(np.nanmax(rr))]
    chart = Chart(
        Axis(tr("Raw SMR")),
        Axis(tr("Smoothed relative risk")),
        [_build_reference_line(line_limits, line_limits, "dotted"), circles],
    )
    return Figure(tr("Raw against smoothed risk"), caption, chart)


def build_funnel_plot(smr: Floats, expected: Floats, flagged: Mask, row_labeller: RowLabeller, share: float) -> Figure:
    caption = tr(
        "Each dot is an area. By chance alone, few would lie outside the dashed lines and almost none outside the "
        "dotted ones. The funnel is wide on the left, because small areas swing widely. Red areas stand out."
    )
    plotted_rows, caption = _sample_rows(
        _sort_by_expected(expected, smr), (smr, expected, flagged * smr), _MAX_POINT_COUNT, caption
    )
    sizes = np.geomspace(0.8 * expected[plotted_rows].min(), 1.25 * expected[plotted_rows].max(), 80)
    marks: list[Mark] = [Rule(y=1)]
    levels: dict[Dash, tuple[float, str]] = {
        "dashed": (0.95, tr("95% of areas by chance")),
        "dotted": (0.998, tr("99.8% by chance")),
    }
    for dash, (confidence, name) in levels.items():
        low, high = compute_funnel_limits(sizes, confidence, share)
        marks += [_build_reference_line(sizes, low, dash), _build_reference_line(sizes, high, dash, name)]
    for rows, colour in _split_by_flag(plotted_rows, flagged):
        details = [tr("Raw ratio {ratio:.2f}", ratio=value) for value in smr[rows]]
        tooltips = _describe_areas(rows, expected, row_labeller, details)
        marks.append(Points(expected[rows], smr[rows], colour=colour, tooltips=tooltips))
    y_max = 1.15 * max(float(np.nanmax(smr)), 1.2)
    x_axis = Axis(tr("Expected cases"), is_log=True, minimum=sizes[0], maximum=sizes[-1])
    y_axis = Axis(tr("Observed / expected"), minimum=-0.03 * y_max, maximum=y_max)
    return Figure(tr("Could it be chance?"), caption, Chart(x_axis, y_axis, marks))


def build_ranked_plot(
    estimates: Sequence[Floats],
    flagged: Mask,
    row_labeller: RowLabeller,
    *,
    reference: float,
    title: str,
    interval_name: str,
    format_tooltip: Callable[[int], str],
) -> Figure:
    """`estimates` holds the values, and their lower and upper limits."""
    values, low, high = estimates
    caption = tr(
        "Areas from lowest to highest, each with its {interval}: the range in which its true value is likely to lie. "
        "Where ranges overlap widely, the order means little.",
        interval=interval_name,
    )
    known_rows = np.flatnonzero(~np.isnan(values + low + high))
    order = known_rows[np.argsort(values[known_rows], kind="stable")]
    rank = np.zeros(values.size, np.intp)
    rank[order] = np.arange(1, order.size + 1)
    plotted_rows, caption = _sample_rows(order, (values, -values), _MAX_INTERVAL_COUNT, caption)
    marks: list[Mark] = [Rule(y=reference)]
    for rows, colour in _split_by_flag(plotted_rows, flagged):
        tooltips = [f"{name}\n{format_tooltip(row)}" for name, row in zip(row_labeller(rows.tolist()), rows)]
        marks.append(
            Points(
                rank[rows],
                values[rows],
                low=low[rows],
                high=high[rows],
                colour=colour,
                radius=2.5,
                opacity=1,
                tooltips=tooltips,
            )
        )
    x_axis = Axis(tr("Rank"), is_integer=True)
    return Figure(tr("How sure is each area?"), caption, Chart(x_axis, Axis(title), marks))
