"""The tool Case-Control Clustering Tests."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from ...core.feedback import Feedback
from ...core.messages import Message
from ..framework.data.result import ToolResult
from ..framework.definitions import columns, groups
from ..framework.definitions.outputs import BooleanOutput, FileOutput, NumberOutput
from ..framework.definitions.parameters import FieldParameter, NumberParameter
from ..framework.runner.arguments import Arguments
from ..framework.runner.tool import Tool
from ..shared.parameters import common
from ..shared.reports.unequal_risks import describe_allowance
from .statistic_table import build_statistic_layer, declare_statistic_output

if TYPE_CHECKING:
    from ...core.geometry.coordinates import Coordinates
    from ..framework.readers.geography import Geography
    from ..shared.inputs.case_control import CaseControlCounts


@dataclass(frozen=True)
class CaseControlTestInputs:
    counts: CaseControlCounts
    geography: Geography
    coordinates: Coordinates


class CaseControlTestsTool(Tool[CaseControlTestInputs]):
    """Tests whether cases lie closer together than controls do. Controls are people without the disease, who show
    where the population lives.

    Cuzick and Edwards's test counts the cases among each case's nearest neighbours. Ripley's K compares how many pairs
    of cases, and of controls, lie within each distance. Go by the verdict, which allows for trying both at many scales.

    With counts at places, the verdict also allows for places that merely differ in risk, which is not clustering.

    Controls must come from the same population as the cases, and must not be matched to them by address. One person
    entered twice looks like a cluster, so remove repeated records first.

    It does not say where the cases gather: Spatial Scan does. It takes up to 100,000 places.
    """

    tool_id, title, toolbox_group = "casecontroltests", "Case-Control Clustering Tests", groups.CLUSTERS
    keywords = "Cuzick-Edwards, nearest neighbours, Ripley's K function, Diggle-Chetwynd, random labelling, points"

    points = common.CASES_AND_CONTROLS
    cases = common.CASE_STATUS
    controls = FieldParameter(
        "CONTROLS",
        "Controls",
        "The number of controls at the place. Left empty, each row with no case is one control.",
        source=points,
        default="controls",
        optional=True,
    )
    neighbour_count = NumberParameter(
        "K", "Most nearest neighbours", "Cuzick-Edwards is run for 1 up to this many.", 10, 1, 20, advanced=True
    )
    max_distance = NumberParameter(
        "DISTANCE",
        "Longest distance, in metres",
        "Ripley's K is compared in ten steps up to this. Left empty, it takes in a tenth of all pairs of places, or "
        "fewer on a large layer.",
        0.0,
        0,
        2e7,
        advanced=True,
        optional=True,
    )
    overdispersion = common.OVERDISPERSION
    simulation_count = common.SIMULATIONS
    seed = common.SEED
    output = declare_statistic_output("Case-control tests", columns.P_OVERDISP)
    report = FileOutput("REPORT", "Case-control report", "The verdict, the K functions and each test.")
    p_value = NumberOutput("P_VALUE", "p-value", "For both tests together. It alone allows for unequal risks.")
    cuzick_edwards = NumberOutput(
        "CUZICK_EDWARDS", "Cuzick-Edwards statistic", "Cases among the cases' K nearest neighbours."
    )
    p_cuzick_edwards = NumberOutput("P_CUZICK_EDWARDS", "Cuzick-Edwards p-value", "For 1 to K neighbours together.")
    diggle_chetwynd = NumberOutput(
        "DIGGLE_CHETWYND", "Diggle-Chetwynd statistic", "The sum of the standardised differences in K."
    )
    p_diggle_chetwynd = NumberOutput("P_DIGGLE_CHETWYND", "Diggle-Chetwynd p-value", "For all distances together.")
    is_clustered = BooleanOutput("CLUSTERED", "Cases cluster", "True where P_VALUE is 0.05 or less.")

    def read_inputs(self, arguments: Arguments, feedback: Feedback) -> CaseControlTestInputs:
        from ..framework.readers.geography import Geography
        from ..shared.inputs.case_control import read_case_control

        table = arguments[self.points]
        counts = read_case_control(table, arguments[self.cases], arguments[self.controls], feedback)
        geography = Geography(table, feedback)
        return CaseControlTestInputs(counts, geography, geography.coordinates)

    def compute_result(self, inputs: CaseControlTestInputs, arguments: Arguments, feedback: Feedback) -> ToolResult:
        import numpy as np

        from ...core.clusters.case_control import run_case_control_tests
        from .case_control_report import CaseControlReporter
        from .permutation_rows import select_permutation_rows

        counts, simulation_count = inputs.counts, int(arguments[self.simulation_count])
        exclusion_masks = {**counts.exclusion_masks, Message("No location"): ~inputs.coordinates.is_known}
        is_usable, warnings = select_permutation_rows(exclusion_masks, (counts.cases, counts.controls), feedback)
        result = run_case_control_tests(
            inputs.coordinates.select_rows(is_usable),
            counts.cases[is_usable],
            counts.controls[is_usable],
            simulation_count,
            np.random.default_rng(int(arguments[self.seed])),
            neighbour_count=int(arguments[self.neighbour_count]),
            max_distance=arguments[self.max_distance],
            overdispersion=arguments[self.overdispersion],
            feedback=feedback,
        )
        reporter = CaseControlReporter(result, inputs.geography)
        rows = reporter.build_main_rows() + reporter.build_neighbour_rows()
        p_overdispersed = reporter.main_p_values + result.overdispersed.by_k if arguments[self.overdispersion] else []
        needs_report = arguments.is_requested(self.report)
        outputs = {
            self.output: build_statistic_layer(self.output, rows, p_overdispersed),
            self.report: reporter.build_report(simulation_count, warnings) if needs_report else None,
            self.p_value: result.overdispersed.overall,
            self.cuzick_edwards: result.cuzick_edwards.by_k[-1].statistic,
            self.p_cuzick_edwards: result.cuzick_edwards.combined.p_value,
            self.diggle_chetwynd: result.k_functions.overall.statistic,
            self.p_diggle_chetwynd: result.k_functions.overall.p_value,
            self.is_clustered: result.is_clustered,
        }
        findings = " ".join(reporter.describe_findings() + describe_allowance(result.unequal_risks))
        return ToolResult(
            outputs,
            summary=[reporter.describe_scope(), findings],
            run_metadata={"longest_distance": float(result.k_functions.distances[-1])},
        )
