"""The tool Global Autocorrelation."""

from qgis.core import Qgis

from ...core.feedback import Feedback
from ..framework.data.result import RowLayer, ToolResult
from ..framework.definitions import columns, groups
from ..framework.definitions.outputs import BooleanOutput, FileOutput, LayerOutput, NumberOutput
from ..framework.definitions.parameters import EnumParameter
from ..framework.runner.arguments import Arguments
from ..shared.parameters import common
from ..shared.reports.exclusions import log_exclusions
from .autocorrelation import AutocorrelationInputs, AutocorrelationTool

_ROW_STANDARDISED = 0


class MoranTool(AutocorrelationTool):
    """Tests whether neighbouring areas are more alike than chance would make them, by Moran's I.

    It gives one answer for the whole map. I near 0 means no pattern, and towards 1, that high lies beside high and low
    beside low. It does not say where: Local Clusters does.

    With observed and expected cases it uses the index of Assunção and Reis, which allows for small areas' rates
    swinging more. Do not test a smoothed map, because smoothing makes neighbours alike.

    If neighbours are alike, a smoothing that uses them will suit the map.
    """

    tool_id, title, toolbox_group = "moran", "Global Autocorrelation", groups.CLUSTERS
    keywords = "Moran's I, Assuncao-Reis, empirical Bayes index, spatial autocorrelation, correlogram, GeoDa"

    weights = EnumParameter(
        "WEIGHTS",
        "Weights",
        "Row-standardised weights give each area the same say, however many neighbours it has.",
        ("Row-standardised", "As they are (binary, or inverse distance)"),
        advanced=True,
    )
    simulation_count = common.SIMULATIONS
    seed = common.SEED
    output = LayerOutput(
        "OUTPUT",
        "Moran's I table",
        "The index, with each of its two p-values.",
        (columns.TEST, columns.STATISTIC, columns.P_VALUE),
        Qgis.ProcessingSourceType.Vector,
        optional=True,
        create_by_default=False,
    )
    report = FileOutput("REPORT", "Autocorrelation report", "The finding, the Moran scatter plot and a correlogram.")
    moran_i = NumberOutput("MORAN_I", "Moran's I", "With observed and expected cases, the Assunção-Reis index.")
    z_score = NumberOutput("Z", "z-score", "How many standard deviations I lies above what chance gives.")
    p_value = NumberOutput("P_VALUE", "p-value", "Two-sided, from permutations.")
    p_analytic = NumberOutput("P_ANALYTIC", "Analytic p-value", "Two-sided, from the z-score.")
    is_clustered = BooleanOutput("CLUSTERED", "Neighbours are alike", "True if I is high, with a p-value up to 0.05.")

    def compute_result(self, inputs: AutocorrelationInputs, arguments: Arguments, feedback: Feedback) -> ToolResult:
        from ...core.clusters.moran import run_moran_test
        from .moran_report import MoranReporter

        variable = inputs.standardise_variable(feedback)
        result = run_moran_test(
            variable,
            int(arguments[self.simulation_count]),
            int(arguments[self.seed]),
            standardise=arguments[self.weights] == _ROW_STANDARDISED,
            feedback=feedback.create_subtask(0, 0.8),
        )
        reporter = MoranReporter(result, variable, arguments[self.field])
        warnings, report = log_exclusions(variable.exclusions, feedback), None
        if arguments.is_requested(self.report):
            neighbour_rule = inputs.neighbours.description
            report = reporter.build_report(
                inputs.areas.source, neighbour_rule, warnings, feedback.create_subtask(0.8, 1)
            )
        outputs = {
            self.output: RowLayer(reporter.build_columns()),
            self.report: report,
            self.moran_i: result.index.i,
            self.z_score: result.index.z,
            self.p_value: result.p_value,
            self.p_analytic: result.index.p_value,
            self.is_clustered: result.is_clustered,
        }
        return ToolResult(
            outputs, summary=[" ".join(reporter.describe_findings())], run_metadata=inputs.areas.provenance.run_metadata
        )
