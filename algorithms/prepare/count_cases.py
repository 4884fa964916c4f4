"""The tool Count Cases in Areas."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...core.feedback import Feedback
from ..framework.data.result import ToolResult
from ..framework.definitions import groups
from ..framework.runner.arguments import Arguments
from ..framework.runner.tool import Tool
from ..shared.parameters.count_table import LEDGER
from .case_parameters import CASE_LIST
from .tidy_output import declare_tidy_output

if TYPE_CHECKING:
    from .case_aggregation import CountCasesInputs


class CountCasesTool(Tool["CountCasesInputs"]):
    """Turns a list with one row for each case into counts by area, sex and age band, ready for Expected Counts.

    The cases may be points, or a table with coordinates or area codes. They are counted in the population's own
    groups. A point on a border counts once.

    For a list with several diseases, type the one that you want under 'Keep only rows with'. The population
    becomes person-years for the time that the dates cover.

    Fields that you leave empty are found by their names; 'Fields to ignore' switches a guess off. Read the log: it says
    which were taken, and accounts for every case that is left out, such as those with no location or an unknown age.

    For a table that already has counts, use Import Health Table. Next, run Expected Counts with your boundaries.
    """

    tool_id, title, toolbox_group = "countcases", "Count Cases in Areas", groups.PREPARE
    keywords = "line list, points in polygon, aggregate, geocoded, individual records, registry, date of birth"

    case_list = CASE_LIST
    output = declare_tidy_output("A row for each of the population's areas and strata.")
    ledger = LEDGER

    def read_inputs(self, arguments: Arguments, feedback: Feedback) -> CountCasesInputs:
        from .case_aggregation import read_cases_and_strata

        return read_cases_and_strata(arguments[self.case_list], arguments.read_context)

    def compute_result(self, inputs: CountCasesInputs, arguments: Arguments, feedback: Feedback) -> ToolResult:
        from .case_aggregation import aggregate_cases
        from .tidy_table import build_tidy_result

        settings = arguments[self.case_list]
        imported = aggregate_cases(inputs, settings, feedback)
        return build_tidy_result(imported, self.output, settings.table.name, feedback)
