"""The tool Bayesian Smoothing (BYM2)."""

import math
from dataclasses import replace
from typing import Any

from ..framework.definitions import columns, groups
from ..framework.definitions.outputs import FileOutput, LayerOutput, NumberOutput
from ..framework.runner.arguments import Arguments
from ..shared.parameters import common, smoothing
from ..shared.parameters.neighbours import NEIGHBOURS
from .smoothing_tool import SmoothingTool


class Bym2Tool(SmoothingTool):
    """Smooths risk as cancer atlases do, with the model of Besag, York and Mollié.

    Each area borrows from its neighbours and from the whole map, and the data decide how much from each. There is
    nothing to tune, and every run gives the same answer. Run Expected Counts first.

    The map shows the smoothed relative risk. The column exceed says how sure it is that risk is above the threshold, so
    Dissolve Significant Areas can follow at once.

    An area with unknown cases gets a prediction from its neighbours and covariates. It is hatched on the map, and is
    never outlined or published.

    Covariates predict risk; they do not adjust it away. The risk left after them is in the column rr_resid.
    """

    tool_id, title, toolbox_group = "bym", "Bayesian Smoothing (BYM2)", groups.SMOOTHING
    keywords = "Besag-York-Mollie, INLA, CAR, conditional autoregressive, full Bayes, cancer atlas, relative risk"

    count_fields = common.COUNT_FIELDS
    covariates = smoothing.COVARIATES
    neighbours = NEIGHBOURS
    threshold = replace(smoothing.THRESHOLD, advanced=True)
    confidence = common.CONFIDENCE
    count_model = common.COUNT_MODEL
    rate_per = common.PER
    fallback = smoothing.FALLBACK
    output = LayerOutput(
        "OUTPUT",
        "Bayesian smoothed risk",
        "The areas, coloured by smoothed relative risk.",
        (
            *(*smoothing.RISK_COLUMNS, columns.RR_RESID, columns.RR_MAX, columns.RR_RATE),
            *(columns.RR_QUANTILES, columns.PREDICTED, columns.EXCEED, columns.EXCEED_AT),
        ),
    )
    report = FileOutput("REPORT", "Smoothing report", "How far each area moved, and what the covariates do.")
    spatial_fraction = NumberOutput(
        "SPATIAL_SHARE", "Spatial share", "How much of the variation neighbours share, 0 to 1."
    )
    area_sd = NumberOutput("AREA_SD", "Variation", "The standard deviation of log risk, after any covariates.")

    def get_model_options(self, arguments: Arguments) -> dict[str, Any]:
        return {"allows_fallback": arguments[self.fallback]}

    def get_numeric_outputs(self, risk: Any) -> dict[NumberOutput, float]:
        from ...core.smoothing.result import Bym2Result

        if not isinstance(risk, Bym2Result):
            return {self.spatial_fraction: math.nan, self.area_sd: math.nan}
        return {self.spatial_fraction: risk.spatial_fraction, self.area_sd: risk.area_sd}
