"""The report's findings, in words."""

import numpy as np

from .....core.messages import Message, format_list
from .....core.stats.inference import SIGNIFICANCE_LEVEL
from ....framework.definitions import columns
from ....framework.text import format_number, tr
from ..totals import describe_comparison
from .content import ReportContent
from .estimates import append_rate_unit

_MAX_NAMED_AREA_COUNT = 8


def describe_findings(content: ReportContent) -> list[str]:
    """Return sentences, the headline first."""
    data = content.data
    if np.isnan(data.values[columns.OBSERVED]).all():
        return [
            tr("There are too few cases for any area to be shown.", shown_count=0),
            tr("Add up more years, or use larger areas."),
        ]
    lines = describe_comparison(data.totals, hide_counts=bool(data.is_hidden.any()))
    lines += _describe_variation(content, totals_differ=bool(lines))
    if columns.DSR in data.values:
        rate = append_rate_unit(format_number(float(f"{data.overall_rate:.4g}")), data)
        lines.append(tr("Across the areas shown, the standardised rate averages {rate}.", rate=rate))
    if hidden_count := data.is_hidden.sum():
        lines.append(
            tr(
                "{hidden_count:,} of the {total:,} areas {hidden_count:is|are} hidden to protect privacy, and "
                "{hidden_count:is|are} not judged here.",
                hidden_count=hidden_count,
                total=data.is_hidden.size,
            )
        )
    return lines or [tr("This page shows the counts, without a test of them.")]


def _describe_variation(content: ReportContent, totals_differ: bool) -> list[str]:
    flagged = _describe_flagged_areas(content)
    if content.p_equal_risk is None:
        return flagged
    if content.p_equal_risk <= SIGNIFICANCE_LEVEL:
        if flagged:
            cause = tr("Across the map, risk differs by more than chance would give. The map does not say why.")
            return [*flagged, cause]
        if content.significance:
            return [tr("Risk differs between areas, but none of the areas shown is clearly high.")]
        return [tr("Risk differs between areas by more than chance would give.")]
    if totals_differ:
        uniform = tr("The areas differ from each other no more than chance would give, so this may hold for all.")
        return [uniform, *flagged]
    if flagged:
        warning = tr(
            "Read this with caution: a test of the whole map, which ignores where the areas lie, cannot rule out "
            "equal risk."
        )
        return [*flagged, warning]
    return [
        tr("The figures that can be published give no evidence that risk differs between areas.", risk_differs=False)
        if content.data.is_hidden.any()
        else tr("There is no evidence that risk differs between areas.", risk_differs=False),
        tr(
            "The differences in the raw map are of the size that chance alone gives. That is not proof of equal "
            "risk: with few cases, a real difference can stay hidden."
        ),
    ]


def _describe_flagged_areas(content: ReportContent) -> list[str]:
    rows, significance, estimates = content.flagged_rows.tolist(), content.significance, content.estimates
    if not (rows and significance):
        return []
    names = content.area_names.format_short(content.data.source, rows[: _MAX_NAMED_AREA_COUNT + 1])
    area_list: Message | str = names[0]
    if len(rows) > 1:
        listed_names = format_list(names, _MAX_NAMED_AREA_COUNT)
        area_list = Message("{count:,} {count:area|areas}: {names}", count=len(rows), names=listed_names)
    if significance.threshold == 1:
        headline = tr("Risk is very likely higher than expected in {flagged}.", flagged=area_list)
    else:
        headline = tr(
            "Risk is very likely over {threshold:g} times the expected in {flagged}.",
            threshold=significance.threshold,
            flagged=area_list,
        )
    headline = headline.replace("….", "…")
    if estimates is None:
        return [headline]
    risk, low, high = estimates.format_numbers(rows[0])
    if np.isnan(estimates.low[rows[0]]):
        return [headline, tr("In {area}, risk is about {risk} times what was expected.", area=names[0], risk=risk)]
    detail = tr(
        "In {area}, risk is about {risk} times what was expected ({interval} {low} to {high}).",
        area=names[0],
        risk=risk,
        interval=estimates.interval_name,
        low=low,
        high=high,
    )
    return [headline, detail]
