"""Assembles the report. Everything on the page comes from one set of values, public or internal."""

from typing import Any

from .....core.feedback import Feedback
from ....framework.data.area_data import ColumnValues
from ....framework.data.report import HtmlPage
from ....framework.text import tr
from ...disclosure.data import PublicAreaData
from .content import ReportContent, build_content
from .estimates import ReportData
from .figures import build_plots, build_tooltips, render_maps
from .findings import describe_findings
from .map_image import MapImage
from .method import describe_method, list_references
from .tables import build_flagged_table, build_ledger_table, build_rates_table

_MAX_TOOLTIP_COUNT = 5000
# With more areas, a rank would cover the area that it marks, so it is offset.
_MAX_CENTRED_RANK_AREA_COUNT = 120


def build_map_report(
    data: ReportData, title: str, feedback: Feedback, *, ledger: ColumnValues | None = None, name_field: str = ""
) -> tuple[HtmlPage, str]:
    """Return the page and a line for the log. Unless `data` is `PublicAreaData`, the page is marked as internal."""
    content = build_content(data, name_field)
    findings, is_public = describe_findings(content), isinstance(data, PublicAreaData)
    variables = {
        "internal_banner": "" if is_public else tr("INTERNAL: shows small counts. Not for publication."),
        "findings": findings,
        **_build_map_variables(content, feedback),
        "flagged_table": build_flagged_table(content),
        "rates_table": build_rates_table(content),
        "ledger_table": ledger and build_ledger_table(ledger, data),
        "method_heading": tr("Method"),
        "method": describe_method(content),
        "references": [*list_references(content), *data.provenance.credits],
    }
    page = HtmlPage(template="map_report.html", title=title, figures=build_plots(content), variables=variables)
    return page, tr("The report says: “{findings}”", findings=" ".join(findings))


def _build_map_variables(content: ReportContent, feedback: Feedback) -> dict[str, Any]:
    source = content.data.source
    if not source.has_geometry or source.extent.isNull():
        return {"maps": []}
    image = MapImage(source, feedback)
    variables = {
        "maps": render_maps(content, image),
        "aspect_ratio": image.width / image.height,
        "offsets_ranks": source.row_count > _MAX_CENTRED_RANK_AREA_COUNT,
    }
    if scale_bar := image.compute_scale_bar():
        length_km, width_percent = scale_bar
        variables["scale_bar"] = {"label": tr("{length:g} km", length=length_km), "width": width_percent}
    if source.row_count <= _MAX_TOOLTIP_COUNT:
        variables["hover"] = {"image": image.render_row_indices(), "texts": build_tooltips(content)}
    return variables
