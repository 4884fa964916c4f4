"""The tool Global EB Smoothing."""

from typing import Any

from ..framework.definitions import columns, groups
from ..framework.definitions.outputs import FileOutput, LayerOutput, NumberOutput
from ..framework.definitions.parameters import EnumParameter
from ..framework.runner.arguments import Arguments
from ..shared.parameters import common, smoothing
from .smoothing_tool import SmoothingTool

_CALIBRATED = 0


class GlobalEbTool(SmoothingTool):
    """Gives each area a steadier estimate of its relative risk, by empirical Bayes (EB) smoothing.

    An area with few expected cases is pulled towards the average of all areas; one with many keeps close to
    its own SMR. Neighbours play no part. Run Expected Counts first.

    The map has the same classes as the SMR map: 1 is the reference rate, 2 is double. A strong colour that
    fades after smoothing rested on too few cases. If the whole map has one colour, the differences were
    within chance.

    Covariates predict risk; they do not adjust it away. An area like the high-risk ones is pulled towards a
    high value, so more areas may stand out. The risk left after the covariates is in the column rr_resid. To
    remove the effect of age or sex, use strata in Expected Counts.

    For a common outcome, such as obesity, the binomial model is used, and the log says so. Where the layer has
    a population at risk, the column rr_rate gives the smoothed risk as a rate.

    Next, run Exceedance Probability to see how sure each estimate is.
    """

    tool_id, title, toolbox_group = "globaleb", "Global EB Smoothing", groups.SMOOTHING
    keywords = (
        "empirical Bayes, shrinkage, Poisson-gamma, beta-binomial, relative risk, small numbers, stabilise, stabilize"
    )

    count_fields = common.COUNT_FIELDS
    covariates = smoothing.COVARIATES
    intervals = EnumParameter(
        "INTERVALS",
        "Intervals",
        "Calibrated intervals allow for the spread of risk being itself an estimate. Classic ones match R's "
        "SpatialEpi, and are far too narrow where cases are few. The smoothed risk is the same in both.",
        ("Calibrated (recommended)", "Classic (as in R; too narrow with few cases)"),
        advanced=True,
    )
    confidence = common.CONFIDENCE
    count_model = common.COUNT_MODEL
    rate_per = common.PER
    output = LayerOutput(
        "OUTPUT",
        "Smoothed risk",
        "The areas, coloured by smoothed relative risk.",
        (*smoothing.RISK_COLUMNS, columns.RR_RESID, columns.RR_MAX, columns.RR_RATE),
    )
    report = FileOutput("REPORT", "Smoothing report", "How far each area moved, and how sure two of them are.")
    prior_shape = NumberOutput(
        "PRIOR_SHAPE",
        "Prior shape",
        "The other areas count for this many cases in each estimate. Infinite where risk does not vary.",
    )

    def get_model_options(self, arguments: Arguments) -> dict[str, Any]:
        return {"is_calibrated": arguments[self.intervals] == _CALIBRATED}

    def get_numeric_outputs(self, risk: Any) -> dict[NumberOutput, float]:
        return {self.prior_shape: risk.prior_shape}
