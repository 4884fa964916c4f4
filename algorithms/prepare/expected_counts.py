"""The tool Expected Counts."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...core.feedback import Feedback
from ..framework.data.result import AreaLayer, OutputValue, RowLayer, ToolResult
from ..framework.definitions import columns, groups
from ..framework.definitions.outputs import LayerOutput, NumberOutput
from ..framework.runner.arguments import Arguments
from ..framework.runner.tool import Tool
from ..shared.parameters.count_table import COUNT_TABLE, LEDGER, REFERENCE_RATES
from ..shared.styles import styles

if TYPE_CHECKING:
    from ..shared.analyses.count_table import CountTable


class ExpectedCountsTool(Tool["CountTable"]):
    """Works out how many cases each area would have if its risk were the same as everywhere else. The other
    tools compare the real count with this number, so start here.

    For a layer with one row for each area, choose only the cases and the population.

    To adjust for age, sex or other groups (indirect standardisation), use a table with a row for each area and
    group. Choose its area code and its strata, and the boundaries to map it on. Without this, an area with
    many old people can look risky for that reason alone.

    To compare with another place, such as the nation, give its rates under the advanced parameters. The cases may
    then be known only as area totals.

    An empty or suppressed count is unknown, never zero: the area stays on the map without a result. For a file
    straight from an agency, run Import Health Table first.

    The map shows where counts are large enough for a raw rate to be steady; it does not show risk. Next, run
    SMR + Probability Map or Global EB Smoothing.
    """

    tool_id, title, toolbox_group = "expectedcounts", "Expected Counts", groups.PREPARE
    keywords = "indirect standardisation, indirect standardization, age adjustment, strata, crude rate"

    count_table = COUNT_TABLE
    reference = REFERENCE_RATES
    output = LayerOutput(
        "OUTPUT",
        "Expected counts",
        "A row for each area, coloured by expected cases.",
        (
            columns.OBSERVED,
            columns.AT_RISK,
            columns.EXPECTED,
            columns.CRUDE_RATE,
            columns.PERSON_YEARS,
            columns.REPEATS,
        ),
    )
    ledger = LEDGER
    overall_rate = NumberOutput("REFERENCE_OVERALL", "Overall reference rate", "For as many people as 'Rate per' says.")

    def read_inputs(self, arguments: Arguments, feedback: Feedback) -> CountTable:
        from ..shared.inputs.count_table import read_counts_and_reference

        return read_counts_and_reference(arguments[self.count_table], arguments[self.reference], feedback)

    def compute_result(self, table: CountTable, arguments: Arguments, feedback: Feedback) -> ToolResult:
        from ..shared.analyses.expected_counts import compute_expected_columns
        from ..shared.reports.ledger import build_ledger_columns, log_count_table_result

        result = compute_expected_columns(table, feedback)
        log_count_table_result(result, feedback)
        outputs: dict[object, OutputValue] = {
            self.output: AreaLayer(result.areas, styles.build_expected_cases_style()),
            self.ledger: RowLayer(build_ledger_columns(result.ledger)),
            self.overall_rate: result.overall_rate,
        }
        return ToolResult(outputs, summary=result.summary)
