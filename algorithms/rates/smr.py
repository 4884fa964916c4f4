"""The tool SMR + Probability Map."""

from ...core.feedback import Feedback
from ..framework.data.area_data import AreaData
from ..framework.data.result import AreaLayer, ToolResult
from ..framework.definitions import columns, groups
from ..framework.definitions.outputs import LayerOutput
from ..framework.runner.arguments import Arguments
from ..framework.runner.tool import Tool
from ..shared.parameters import common
from ..shared.styles import styles

_COLUMNS = (columns.SMR, columns.SMR_LOW, columns.SMR_HIGH, columns.P_HIGH, columns.P_LOW, columns.P_FDR)


class SmrTool(Tool[AreaData]):
    """Compares each area's cases with the number expected, and asks whether the gap could be chance.

    The SMR (standardised morbidity or mortality ratio) is observed over expected: 1 is the reference rate,
    2 is double. Run Expected Counts first.

    Do not publish the SMR map alone. Where few cases are expected, one case more or less swings it widely,
    so its strongest colours tend to fall on the smallest areas.

    On the probability map, only the dark colours are evidence. Even with equal risk everywhere, up to one
    area in twenty gets a pale colour by chance.

    For a common outcome, such as obesity, the limits and p-values come from the binomial model, and the log
    says so.

    Next, run the Overdispersion Test, then Bayesian Smoothing (BYM2) for a steadier map.
    """

    tool_id, title, toolbox_group = "smr", "SMR + Probability Map", groups.RATES
    keywords = (
        "SMR, SIR, standardised ratio, standardized ratio, Poisson, binomial, prevalence, p-value, false discovery rate"
    )

    count_fields = common.COUNT_FIELDS
    confidence = common.CONFIDENCE
    count_model = common.COUNT_MODEL
    output = LayerOutput("OUTPUT", "Raw risk (SMR)", "The areas, coloured by SMR.", _COLUMNS)
    probability_map = LayerOutput(
        "PROBABILITY_MAP", "Probability map", "The same areas and columns, coloured by p-value.", optional=True
    )

    def read_inputs(self, arguments: Arguments, feedback: Feedback) -> AreaData:
        from ..shared.inputs.counts import read_area_counts_with_model

        return read_area_counts_with_model(arguments[self.count_fields], arguments[self.count_model], feedback)

    def compute_result(self, areas: AreaData, arguments: Arguments, feedback: Feedback) -> ToolResult:
        from ..shared.analyses.smr import add_smr_columns
        from ..shared.reports.exclusions import log_exclusions
        from ..shared.reports.smr import describe_smr

        areas = add_smr_columns(areas, arguments[self.confidence])
        log_exclusions(areas.exclusions, feedback)
        outputs = {
            self.output: AreaLayer(areas, styles.build_risk_style(columns.SMR)),
            self.probability_map: AreaLayer(areas, styles.build_p_value_style()),
        }
        return ToolResult(outputs, summary=describe_smr(areas))
