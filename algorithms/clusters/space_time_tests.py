"""The tool Space-Time Interaction Tests."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from qgis.core import Qgis

from ...core import exclusion_reasons
from ...core.feedback import Feedback
from ...core.messages import Message
from ..framework.data.result import ToolResult
from ..framework.definitions import groups
from ..framework.definitions.outputs import BooleanOutput, FileOutput, NumberOutput
from ..framework.definitions.parameters import FieldParameter, NumberParameter, SourceParameter
from ..framework.runner.arguments import Arguments
from ..framework.runner.tool import Tool
from ..shared.parameters import common
from .statistic_table import build_statistic_layer, declare_statistic_output

if TYPE_CHECKING:
    from ...core.arrays import Floats, Mask
    from ...core.tables.dates import Dates
    from ..framework.readers.geography import Geography


@dataclass(frozen=True)
class SpaceTimeTestInputs:
    cases: Floats
    dates: Dates
    geography: Geography
    exclusion_masks: dict[Message, Mask]


class SpaceTimeTestsTool(Tool[SpaceTimeTestInputs]):
    """Tests whether cases that are close in space also tend to be close in time, as when a disease spreads or has
    short local outbreaks. It needs only the cases, each with a place and a date.

    It runs the tests of Knox, Mantel and Jacquez, and the space-time K function. Go by the verdict, which allows for
    running them all. Set what counts as close from what you know of the disease, before you see any result.

    If population or reporting grew faster in some places than in others, that alone can give a small p-value. This is
    population-shift bias, and a short period limits it. One person entered twice also looks like an outbreak.

    It does not say where or when: Space-Time Scan does. It takes up to 100,000 cases, and skips Mantel's test above
    6,000.
    """

    tool_id, title, toolbox_group = "spacetimetests", "Space-Time Interaction Tests", groups.CLUSTERS
    keywords = "Knox, Mantel, Jacquez, nearest neighbours, space-time K function, Diggle, contagion, outbreak"

    points = SourceParameter(
        "INPUT",
        "Dated cases",
        "A point for each case, or points or areas with a row for each date. An area counts as its centre.",
        Qgis.ProcessingSourceType.VectorAnyGeometry,
    )
    date = FieldParameter(
        "DATE", "Date", "When each case began. The time of day is ignored.", source=points, default="date"
    )
    cases = FieldParameter(
        "CASES",
        "Number of cases",
        "The cases at that place on that date. Left empty, each row is one case.",
        source=points,
        default="cases",
        optional=True,
    )
    distance = NumberParameter(
        "DISTANCE",
        "Close in space, in metres",
        "Knox's test counts pairs up to this far apart, and the K function goes twice as far. Left empty, it is "
        "chosen from the places, and the log gives it.",
        0.0,
        0,
        2e7,
        optional=True,
    )
    days = NumberParameter(
        "DAYS",
        "Close in time, in days",
        "The same for time: the incubation period, for example. Left empty or 0, it is chosen from the dates.",
        0,
        0,
        36_500,
        optional=True,
    )
    neighbour_count = NumberParameter(
        "K", "Most nearest neighbours", "Jacquez's test is run for 1 up to this many.", 10, 1, 20, advanced=True
    )
    date_order = common.DATE_ORDER
    simulation_count = common.SIMULATIONS
    seed = common.SEED
    output = declare_statistic_output("Space-time tests")
    report = FileOutput("REPORT", "Space-time report", "The verdict, the space-time K function and each test.")
    p_value = NumberOutput("P_VALUE", "p-value", "For all the tests together.")
    knox = NumberOutput("KNOX", "Knox statistic", "The pairs of cases that are close in both space and time.")
    knox_expected = NumberOutput("KNOX_EXPECTED", "Knox, expected", "The close pairs that chance gives.")
    p_knox = NumberOutput("P_KNOX", "Knox p-value", "From shuffling the dates.")
    mantel = NumberOutput("MANTEL", "Mantel's r", "Between 1 / (km + 1) and 1 / (days + 1). Empty if skipped.")
    p_mantel = NumberOutput("P_MANTEL", "Mantel p-value", "Empty if the test is skipped.")
    jacquez = NumberOutput("JACQUEZ", "Jacquez statistic", "Pairs among the K nearest in both space and time.")
    p_jacquez = NumberOutput("P_JACQUEZ", "Jacquez p-value", "For 1 to K neighbours together.")
    k_function = NumberOutput("K_FUNCTION", "Space-time K statistic", "The sum of the standardised residuals.")
    p_k_function = NumberOutput("P_K_FUNCTION", "Space-time K p-value", "For all distances and delays together.")
    has_interaction = BooleanOutput("INTERACTION", "Space and time interact", "True where P_VALUE is 0.05 or less.")

    def read_inputs(self, arguments: Arguments, feedback: Feedback) -> SpaceTimeTestInputs:
        import numpy as np

        from ..framework.readers.geography import Geography
        from ..shared.inputs.case_control import read_cases_per_row
        from ..shared.inputs.dates import read_date_field

        table = arguments[self.points]
        dates = read_date_field(table, arguments[self.date], arguments[self.date_order], feedback)
        cases, geography = read_cases_per_row(table, arguments[self.cases]), Geography(table, feedback)
        is_undated = np.isnat(dates.on_calendar)
        exclusion_masks = {
            Message(exclusion_reasons.CASES_UNKNOWN): np.isnan(cases),
            Message("No date"): is_undated,
            Message("No location"): ~geography.coordinates.is_known,
        }
        # Among exact dates, those imputed as the middle of a month or year would look like an outbreak.
        if not dates.is_vague[~is_undated].all():
            exclusion_masks[Message("No exact date")] = dates.is_vague
        return SpaceTimeTestInputs(cases, dates, geography, exclusion_masks)

    def compute_result(self, inputs: SpaceTimeTestInputs, arguments: Arguments, feedback: Feedback) -> ToolResult:
        import numpy as np

        from ...core.clusters.space_time import run_space_time_tests
        from .permutation_rows import select_permutation_rows
        from .space_time_report import SpaceTimeReporter, describe_skipped_mantel

        is_usable, warnings = select_permutation_rows(inputs.exclusion_masks, [inputs.cases], feedback)
        simulation_count = int(arguments[self.simulation_count])
        result = run_space_time_tests(
            inputs.geography.coordinates.select_rows(is_usable),
            inputs.dates.on_calendar[is_usable].astype(float),
            inputs.cases[is_usable],
            simulation_count,
            np.random.default_rng(int(arguments[self.seed])),
            distance=arguments[self.distance],
            days=arguments[self.days],
            neighbour_count=int(arguments[self.neighbour_count]),
            feedback=feedback,
        )
        mantel = result.mantel[1] if result.mantel else None
        if mantel is None:
            warnings.append(describe_skipped_mantel())
            feedback.log_warning(warnings[-1])
        reporter, needs_report = SpaceTimeReporter(result, inputs.geography), arguments.is_requested(self.report)
        rows = reporter.build_main_rows() + reporter.build_neighbour_rows()
        outputs = {
            self.output: build_statistic_layer(self.output, rows),
            self.report: reporter.build_report(simulation_count, warnings) if needs_report else None,
            self.p_value: result.p_value,
            self.knox: result.knox.close_pairs.statistic,
            self.knox_expected: result.knox.expected,
            self.p_knox: result.knox.close_pairs.p_value,
            self.mantel: mantel.statistic if mantel else None,
            self.p_mantel: mantel.p_value if mantel else None,
            self.jacquez: result.jacquez.by_k[-1].statistic,
            self.p_jacquez: result.jacquez.combined.p_value,
            self.k_function: result.k_function.overall.statistic,
            self.p_k_function: result.k_function.overall.p_value,
            self.has_interaction: result.has_interaction,
        }
        automatic_count = sum(not arguments[limit] for limit in (self.distance, self.days))
        return ToolResult(
            outputs,
            summary=[reporter.describe_scope(automatic_count), " ".join(reporter.describe_findings())],
            run_metadata={"close_distance": result.knox.distance, "close_days": result.knox.days},
        )
