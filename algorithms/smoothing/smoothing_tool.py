"""The base class of the three smoothing tools, which differ only in their dialogs and numeric outputs."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

from ...core.feedback import Feedback
from ..framework.data.result import AreaLayer, ToolResult
from ..framework.definitions import columns
from ..framework.definitions.outputs import FileOutput, LayerOutput, NumberOutput
from ..framework.runner.arguments import Arguments
from ..framework.runner.tool import Tool
from ..shared.parameters import common, smoothing
from ..shared.parameters.neighbours import NEIGHBOURS
from ..shared.styles import styles

if TYPE_CHECKING:
    from ..shared.inputs.smoothing import SmoothingInputs


class SmoothingTool(Tool["SmoothingInputs"]):
    """A subclass's `tool_id` is its key in `SMOOTHERS`. If it declares THRESHOLD, exceedance is computed too."""

    output: LayerOutput
    report: FileOutput
    has_report: ClassVar[bool] = True

    def get_model_options(self, arguments: Arguments) -> dict[str, Any]:
        """Return the members of `SmoothingModel` that only this tool sets."""
        return {}

    def get_numeric_outputs(self, risk: Any) -> dict[NumberOutput, float]:
        """`risk` is the result of the smoother that was fitted."""
        return {}

    def read_inputs(self, arguments: Arguments, feedback: Feedback) -> SmoothingInputs:
        from ..shared.analyses.smoothers import SMOOTHERS, SmoothingModel
        from ..shared.inputs.counts import read_area_counts_with_model
        from ..shared.inputs.smoothing import SmoothingInputs, read_smoothing_model

        areas = read_area_counts_with_model(arguments[common.COUNT_FIELDS], arguments[common.COUNT_MODEL], feedback)
        smoother, options = SMOOTHERS[self.tool_id], self.get_model_options(arguments)
        model = read_smoothing_model(
            areas.source,
            SmoothingModel(smoother=smoother, confidence_level=arguments[common.CONFIDENCE], **options),
            feedback,
            covariate_fields=arguments[smoothing.COVARIATES] if smoother.accepts_covariates else (),
            neighbour_settings=arguments[NEIGHBOURS] if smoother.needs_graph else None,
        )
        return SmoothingInputs(areas, model)

    def compute_result(self, inputs: SmoothingInputs, arguments: Arguments, feedback: Feedback) -> ToolResult:
        from ..shared.analyses.smoothers import smooth_areas
        from ..shared.reports.smoothing import describe_exceedance, describe_smoothing, log_smoothing_warnings
        from ..shared.reports.totals import describe_area_totals
        from .smoothing_report import build_smoothing_report

        threshold = arguments.values.get(smoothing.THRESHOLD.name)
        result = smooth_areas(inputs.areas, inputs.model, feedback, rate_per=arguments[common.PER], threshold=threshold)
        notes = log_smoothing_warnings(result, feedback)
        findings = [*describe_area_totals(result.areas), *describe_smoothing(result)]
        outputs: dict[Any, Any] = {self.output: AreaLayer(result.areas, styles.build_risk_style(columns.RR))}
        if self.has_report and arguments.is_requested(self.report):
            outputs[self.report] = build_smoothing_report(result, findings, notes)
        exceedance = [describe_exceedance(result.areas, threshold)] if threshold else []
        return ToolResult(outputs | self.get_numeric_outputs(result.risk), summary=[*findings, *exceedance])
