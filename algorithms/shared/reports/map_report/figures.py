"""The report's maps and plots."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .....core.arrays import Floats, Integers, divide_or_nan
from .....core.disclosure.classes import WITHHELD
from ....framework.data.report import Figure
from ....framework.data.style import NO_DATA_COLOUR, SUPPRESSED_COLOUR, Style
from ....framework.definitions import columns
from ....framework.text import format_number, tr, translate
from ...inputs.result_columns import FloatColumns
from ...styles import styles
from ..plots import build_funnel_plot, build_ranked_plot, build_shrinkage_plot
from .content import ReportContent
from .estimates import append_rate_unit
from .map_image import MapImage

_MAX_NUMBERED_AREA_COUNT = 12


class _LegendEntry(NamedTuple):
    label: str
    colour: str
    pattern: str = ""
    """A CSS class in map_report.html."""


@dataclass(frozen=True)
class _Choropleth:
    heading: str
    caption: str
    style: Style
    classes: Integers


def render_maps(content: ReportContent, image: MapImage) -> list[dict[str, Any]]:
    """Return the template's variables for each map. The first has the broad classes, outlines and ranks."""
    choropleths = enumerate(_iterate_choropleths(content))
    maps = [_render_map(content, image, choropleth, is_main=index == 0) for index, choropleth in choropleths]
    positions = map(image.find_label_position, content.flagged_rows[:_MAX_NUMBERED_AREA_COUNT].tolist())
    maps[0]["ranks"] = [(rank, *position) for rank, position in enumerate(positions, 1) if position]
    return maps


def build_tooltips(content: ReportContent) -> list[str]:
    data, estimates, tooltips = content.data, content.estimates, []
    labels = {
        column: translate(column.alias) for column in (columns.OBSERVED, columns.EXPECTED) if column in data.values
    }
    for row, name in enumerate(content.label_rows(range(data.is_hidden.size))):
        lines = [name, tr("Hidden to protect privacy")] if data.is_hidden[row] else [name]
        for column, label in labels.items():
            if not np.isnan(value := data.values[column][row]):
                lines.append(f"{label}: {format_number(value)}")
        if estimates and not np.isnan(estimates.values[row]):
            lines.append(estimates.format_tooltip(row))
        tooltips.append("\n".join(lines))
    return tooltips


def build_plots(content: ReportContent) -> list[Figure]:
    values, trials, estimates, plots = content.data.values, content.data.trials, content.estimates, []
    if columns.EXPECTED in values and np.isfinite(smr := _get_smr(values)).any():
        expected = values[columns.EXPECTED]
        proportion = 0.0 if trials is None else float(np.nansum(expected) / trials[np.isfinite(expected)].sum())
        plots.append(build_funnel_plot(smr, expected, content.is_flagged, content.label_rows, proportion))
        if columns.RR in values and np.isfinite(values[columns.RR]).any():
            plots.append(build_shrinkage_plot(smr, values[columns.RR], expected, content.label_rows))
    if estimates and np.isfinite(estimates.values + estimates.low + estimates.high).any():
        plots.append(
            build_ranked_plot(
                (estimates.values, estimates.low, estimates.high),
                content.is_flagged,
                content.label_rows,
                reference=estimates.reference,
                title=estimates.label,
                interval_name=estimates.interval_name,
                format_tooltip=estimates.format_tooltip,
            )
        )
    return plots


def _get_smr(values: FloatColumns) -> Floats:
    return values.get(columns.SMR, divide_or_nan(values[columns.OBSERVED], values[columns.EXPECTED]))


def _iterate_choropleths(content: ReportContent) -> Iterator[_Choropleth]:
    values, risk_style = content.data.values, styles.build_risk_style(columns.RR)
    if columns.RR in values:
        caption = tr("The best estimate of each area's risk, where 1 is what was expected and 2 is double.")
        yield _Choropleth(tr("Smoothed risk"), caption, risk_style, risk_style.classify(values[columns.RR]))
    if columns.DSR in values:
        style = styles.build_rate_style(content.data.overall_rate)
        is_unreliable = values.get(columns.UNRELIABLE, 0) == 1
        classes = np.where(is_unreliable, len(style.classes) - 1, style.classify(values[columns.DSR]))
        heading = append_rate_unit(tr("Standardised rates"), content.data)
        yield _Choropleth(heading, tr("Each area's rate if it had the standard's ages."), style, classes)
    if columns.EXPECTED in values:
        caption = tr(
            "Observed over expected cases, before smoothing. In small areas the strong colours are mostly chance."
        )
        yield _Choropleth(tr("Raw risk (SMR)"), caption, risk_style, risk_style.classify(_get_smr(values)))
    if columns.EXCEED in values and content.significance:
        caption = tr("Certainty, not size: a large area can be very likely high with a risk that is barely raised.")
        style = styles.build_exceedance_style(content.significance.threshold)
        heading = tr("How sure is it that risk is raised?")
        yield _Choropleth(heading, caption, style, style.classify(values[columns.EXCEED]))


def _render_map(content: ReportContent, image: MapImage, choropleth: _Choropleth, *, is_main: bool) -> dict[str, Any]:
    data, classes, style_classes = content.data, choropleth.classes, list(choropleth.style.classes)
    if is_main:
        style_classes += reversed(styles.build_broad_classes())
        classes = np.where(data.broad_classes == WITHHELD, classes, len(style_classes) - 1 - data.broad_classes)
    entries = [
        _LegendEntry(style_class.label, style_class.colour, "dots" if style_class.is_dotted else "")
        for style_class in style_classes
    ]
    classes = np.where(classes >= 0, classes, np.where(data.is_suppressed, len(entries), len(entries) + 1))
    entries += [_LegendEntry(tr("Suppressed"), SUPPRESSED_COLOUR), _LegendEntry(tr("No data"), NO_DATA_COLOUR, "lines")]
    _, colours, patterns = zip(*entries)
    listed_indices = {*range(len(choropleth.style.classes)), *np.unique(classes).tolist()}
    legend = [entry for index, entry in enumerate(entries) if index in listed_indices]
    is_outlined = content.is_flagged & is_main
    if is_outlined.any():
        legend.append(_LegendEntry(tr("Stands out"), "#ffffff", "outline"))
    url = image.render_classes(classes, colours, patterns, is_outlined)
    return {"heading": choropleth.heading, "caption": choropleth.caption, "url": url, "legend": legend}
