"""The tool Overdispersion Test."""

from qgis.core import Qgis

from ...core.feedback import Feedback
from ..framework.data.area_data import AreaData
from ..framework.data.result import RowLayer, ToolResult
from ..framework.definitions import columns, groups
from ..framework.definitions.outputs import BooleanOutput, FileOutput, LayerOutput, NumberOutput
from ..framework.runner.arguments import Arguments
from ..framework.runner.tool import Tool
from ..shared.parameters import common


class OverdispersionTool(Tool[AreaData]):
    """Answers the first question about any disease map: does risk really vary between areas, or could all
    the differences be chance?

    It compares your map with many simulated maps on which risk is the same everywhere, and gives a verdict
    in the log and the report. If the areas together have more or fewer cases than expected, it says that first.
    Run Expected Counts first.

    It does not say where risk is high, or whether high areas lie together. Finding no variation is not proof
    of equal risk: with few cases, a real difference can stay hidden.

    If risk varies, run Bayesian Smoothing (BYM2) next. In a model, use the output 'Risk varies' in a conditional
    branch.
    """

    tool_id, title, toolbox_group = "overdispersion", "Overdispersion Test", groups.RATES
    keywords = "heterogeneity, chi-square, Monte Carlo, negative binomial, beta-binomial, Dean, variation"

    count_fields = common.COUNT_FIELDS
    simulation_count = common.SIMULATIONS
    seed = common.SEED
    count_model = common.COUNT_MODEL
    output = LayerOutput(
        "OUTPUT",
        "Overdispersion tests",
        "A table with a row for each test, as in the report.",
        (columns.TEST, columns.STATISTIC, columns.P_VALUE, columns.MEANING),
        source_type=Qgis.ProcessingSourceType.Vector,
        optional=True,
        # If loaded, the table would become the active layer, and so the next dialog's default input.
        create_by_default=False,
    )
    report = FileOutput("REPORT", "Overdispersion report", "The verdict, and your map among the simulated ones.")
    chi_square = NumberOutput("CHI_SQUARE", "Chi-square statistic", "How far cases lie from those expected.")
    degrees_of_freedom = NumberOutput("DF", "Degrees of freedom", "The number of areas used, less one.")
    dispersion = NumberOutput("DISPERSION", "Dispersion", "The statistic over its degrees of freedom; chance gives 1.")
    p_poisson = NumberOutput(
        "P_POISSON",
        "p-value for equal risk",
        "Under the model in use, Poisson or binomial. A small value means that risk varies.",
    )
    p_negbin = NumberOutput(
        "P_NEGBIN",
        "p-value for varying risk",
        "For the negative binomial, as R's DCluster gives it, or for the beta-binomial under the binomial model. "
        "It is large on almost any map, and does not mean that risk is equal.",
    )
    is_overdispersed = BooleanOutput("OVERDISPERSED", "Risk varies", "True where P_POISSON is 0.05 or less.")

    def read_inputs(self, arguments: Arguments, feedback: Feedback) -> AreaData:
        from ..shared.inputs.counts import read_area_counts_with_model

        return read_area_counts_with_model(arguments[self.count_fields], arguments[self.count_model], feedback)

    def compute_result(self, areas: AreaData, arguments: Arguments, feedback: Feedback) -> ToolResult:
        import numpy as np

        from ...core.rates.overdispersion import run_overdispersion_tests
        from ..shared.analyses.count_model import get_trials
        from ..shared.reports.exclusions import log_exclusions
        from ..shared.reports.totals import describe_area_totals
        from .overdispersion_report import build_overdispersion_report, build_test_rows, describe_overdispersion

        seed = int(arguments[self.seed])
        result = run_overdispersion_tests(
            areas[columns.OBSERVED],
            areas[columns.EXPECTED],
            int(arguments[self.simulation_count]),
            np.random.default_rng(seed),
            feedback,
            trials=get_trials(areas),
        )
        findings = describe_overdispersion(result, describe_area_totals(areas))
        notes = log_exclusions(result.exclusions, feedback)
        report = None
        if arguments.is_requested(self.report):
            report = build_overdispersion_report(result, areas.source.name, findings, notes, seed)
        outputs = {
            self.output: RowLayer(dict(zip(self.output.columns, zip(*build_test_rows(result))))),
            self.report: report,
            self.chi_square: result.poisson.statistic,
            self.degrees_of_freedom: result.degrees_of_freedom,
            self.dispersion: result.dispersion,
            self.p_poisson: result.poisson.p_value,
            self.p_negbin: result.moment_gamma.p_value,
            self.is_overdispersed: result.is_overdispersed,
        }
        return ToolResult(outputs, summary=findings, run_metadata=areas.provenance.run_metadata)
