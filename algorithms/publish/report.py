"""The tool Disease Map Report."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from ...core.feedback import Feedback
from ...core.messages import DataError, ParameterLabel
from ..framework.data.area_data import ColumnValues
from ..framework.data.result import ToolResult
from ..framework.definitions import columns, groups
from ..framework.definitions.outputs import FileOutput
from ..framework.definitions.parameters import FieldParameter, SourceParameter
from ..framework.runner.arguments import Arguments
from ..framework.runner.tool import Tool
from ..shared.parameters import disclosure

if TYPE_CHECKING:
    from ..framework.data.table import Table
    from ..shared.disclosure.data import InternalAreaData


@dataclass(frozen=True, kw_only=True)
class MapReportInputs:
    data: InternalAreaData
    ledger: ColumnValues | None


class MapReportTool(Tool[MapReportInputs]):
    """Writes a page to pass on: the finding in plain words, the maps, the evidence and the method.

    It is one HTML file that works offline and prints well. It shows what the layer has, so the output of Exceedance
    Probability gives the fullest report, and that of Directly Standardised Rates a table of rates. Each interval is
    named, and matches the verdict beside it.

    Small counts are hidden as Protect Small Counts hides them, in the plots and their hover text too. Use the same
    rule for the report and for any layer that you publish. An internal version hides nothing, and says so on the page.
    """

    tool_id, title, toolbox_group = "report", "Disease Map Report", groups.PUBLISH
    keywords = "HTML, atlas, funnel plot, summary, share, print"

    areas = SourceParameter(
        "INPUT", "Areas with results", "Your own, unprotected output of any tool that has a row for each area."
    )
    observed_field = FieldParameter(
        "OBSERVED",
        "Observed cases",
        "The counts that the rule applies to.",
        areas,
        columns.OBSERVED.name,
        advanced=True,
    )
    page_title = disclosure.TITLE
    name_field = FieldParameter(
        "NAME_FIELD", "Area name", "If you choose none, it is found by its heading.", areas, optional=True
    )
    # The members of DISCLOSURE, with INTERNAL in its released position.
    rule = disclosure.RULE
    highest_hidden = disclosure.HIGHEST_HIDDEN
    hide_zero = disclosure.HIDE_ZERO
    is_strict = disclosure.STRICT
    is_internal = disclosure.INTERNAL
    neighbours_file = disclosure.NEIGHBOURS_FILE
    ledger = SourceParameter(
        "LEDGER_TABLE", "Case ledger", "The ledger from Expected Counts, to include.", optional=True, advanced=True
    )
    report = FileOutput("REPORT", "Disease map report", "The page.", optional=False)

    def read_inputs(self, arguments: Arguments, feedback: Feedback) -> MapReportInputs:
        from ..shared.disclosure.data import read_internal_data

        data = read_internal_data(arguments[self.areas], arguments[self.observed_field])
        if not data.values.keys() & {columns.EXPECTED, columns.DSR}:
            raise DataError("'{layer}' has no results to report. Run Expected Counts first.", layer=data.source.name)
        ledger_table = arguments.get_optional_table(self.ledger)
        return MapReportInputs(data=data, ledger=self._read_ledger(ledger_table) if ledger_table else None)

    def compute_result(self, inputs: MapReportInputs, arguments: Arguments, feedback: Feedback) -> ToolResult:
        from ..shared.disclosure.protection import protect_counts
        from ..shared.reports.map_report.page import build_map_report
        from ..shared.reports.title import build_default_title

        data, settings = inputs.data, arguments[disclosure.DISCLOSURE]
        page, summary = build_map_report(
            data if arguments[self.is_internal] else protect_counts(data, settings, feedback.create_subtask(0, 0.5)),
            arguments[self.page_title]
            or build_default_title(data.provenance, data.source, arguments[self.observed_field]),
            feedback.create_subtask(0.5, 1),
            ledger=inputs.ledger,
            name_field=arguments[self.name_field],
        )
        return ToolResult({self.report: page}, summary=[summary])

    def _read_ledger(self, table: Table) -> ColumnValues:
        item, cases, detail = (
            table.find_field(column.name) for column in (columns.ITEM, columns.CASES, columns.DETAIL)
        )
        if not (item and cases and detail):
            raise DataError(
                "'{layer}' is not a case ledger. For {parameter}, choose the one that Expected Counts wrote.",
                layer=table.name,
                parameter=ParameterLabel(self.ledger.name),
            )
        rows = range(table.row_count)
        return {
            columns.ITEM: table.read_labels(item).at(rows),
            columns.CASES: table.read_numbers(cases),
            columns.DETAIL: table.read_labels(detail).at(rows),
        }
