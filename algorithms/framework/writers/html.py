"""Renders a report as one HTML file that works offline."""

from ..data.charts import to_json_value
from ..data.report import HtmlPage, Report
from ..resources import RESOURCES
from ..text import get_formatter, tr

_TEMPLATE_DIRECTORY = RESOURCES / "reports"


def render_report(report: Report) -> str:
    variables = {
        "report": report,
        "notes_heading": tr("Method and notes"),
        "audience": tr("A working paper for the analyst. It may reveal small counts: do not publish it as it is."),
    }
    return render_page(
        HtmlPage(template="report.html", title=report.title, figures=report.figures, variables=variables)
    )


def render_page(page: HtmlPage) -> str:
    import jinja2

    environment = jinja2.Environment(loader=jinja2.FileSystemLoader(_TEMPLATE_DIRECTORY), autoescape=True)
    formatter = get_formatter()
    return environment.get_template(page.template).render(
        title=page.title,
        figures=page.figures,
        charts=[to_json_value(figure.chart) for figure in page.figures],
        separators={".": formatter.decimal_point, ",": formatter.group_separator},
        chart_script=(_TEMPLATE_DIRECTORY / "charts.js").read_text(encoding="utf-8"),
        chart_styles=(_TEMPLATE_DIRECTORY / "charts.css").read_text(encoding="utf-8"),
        **page.variables,
    )
