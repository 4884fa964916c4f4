"""The tool Exceedance Probability."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from ...core.feedback import Feedback
from ..framework.data.result import AreaLayer, ToolResult
from ..framework.definitions import columns, groups
from ..framework.definitions.outputs import LayerOutput
from ..framework.definitions.parameters import FieldParameter, SourceParameter
from ..framework.runner.arguments import Arguments
from ..framework.runner.tool import Tool
from ..framework.text import tr
from ..shared.parameters import common, smoothing
from ..shared.styles import styles

if TYPE_CHECKING:
    from .posterior_fields import PosteriorInputs


class ExceedanceTool(Tool["PosteriorInputs"]):
    """Shows how sure it is that each area's true risk lies above a threshold.

    Run a smoothing tool first. A probability of 0.97 at a threshold of 1 means: given the data, it is 97%
    likely that risk here is above the reference rate.

    The map shows certainty, not size. A large city can be very likely above 1 with a risk of only 1.05, so
    read it beside the smoothed map, or raise the threshold to a risk that would matter.

    Next, run Dissolve Significant Areas to outline the surest areas.
    """

    tool_id, title, toolbox_group = "exceedance", "Exceedance Probability", groups.SMOOTHING
    keywords = "posterior probability, threshold, certainty, Bayesian"

    table = SourceParameter(
        "INPUT", "Areas with smoothed risk", "The output of a smoothing tool, such as Global EB Smoothing."
    )
    rr = FieldParameter(
        "RR", "Smoothed relative risk", "The smoothed estimate, not the raw SMR.", table, columns.RR.name
    )
    rr_sd = FieldParameter(
        "RR_SD", "Its standard deviation", "Written by the same smoothing tool.", table, columns.RR_SD.name
    )
    threshold = smoothing.THRESHOLD
    model = replace(
        common.MODEL, help="Automatic follows the model that the smoothing tool used, and is nearly always right."
    )
    rr_max = FieldParameter(
        "RR_MAX",
        "Its highest possible value",
        "Written by the same smoothing tool, if it used the binomial model.",
        table,
        columns.RR_MAX.name,
        optional=True,
        advanced=True,
    )
    output = LayerOutput(
        "OUTPUT",
        "Exceedance probability",
        "The areas, coloured by the probability that risk is above the threshold.",
        (columns.EXCEED, columns.EXCEED_AT),
    )

    def read_inputs(self, arguments: Arguments, feedback: Feedback) -> PosteriorInputs:
        from .posterior_fields import read_posterior

        return read_posterior(
            arguments[self.table],
            feedback,
            rr_field=arguments[self.rr],
            sd_field=arguments[self.rr_sd],
            max_rr_field=arguments[self.rr_max],
            model=arguments[self.model],
        )

    def compute_result(self, inputs: PosteriorInputs, arguments: Arguments, feedback: Feedback) -> ToolResult:
        from ..shared.analyses.exceedance import add_exceedance_columns
        from ..shared.reports.exclusions import log_exclusions
        from ..shared.reports.smoothing import describe_exceedance

        threshold = arguments[self.threshold]
        areas = add_exceedance_columns(inputs.areas, threshold, inputs.quantiles)
        log_exclusions(areas.exclusions, feedback)
        name = tr("Probability that risk is above {threshold:g}", threshold=threshold)
        layer = AreaLayer(areas, styles.build_exceedance_style(threshold), name=name)
        return ToolResult({self.output: layer}, summary=[describe_exceedance(areas, threshold)])
