"""The tool Distance-Based Map."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...core.feedback import Feedback
from ..framework.data.result import ToolResult
from ..framework.definitions import groups
from ..framework.definitions.outputs import NumberOutput, RasterOutput
from ..framework.runner.arguments import Arguments
from ..framework.runner.tool import Tool
from ..framework.text import tr
from ..shared.reports.unequal_risks import describe_allowance
from ..shared.styles import styles
from . import parameters

if TYPE_CHECKING:
    from .distance_inputs import DistanceMapInputs


class DistanceMapTool(Tool["DistanceMapInputs"]):
    """Maps where cases are commoner than the population explains, without regard to borders. It takes points for cases
    and controls, or areas with cases and population.

    The colours come from random maps with no clustering, whose areas differ in risk as much as yours do. Go by the dark
    colours: chance puts dark red on 1 map in 20, and dark blue as often. Pale patches are on most maps.

    The score shows where risk is high, not how high: Kernel Relative Risk gives that. A strong hot spot throws streaks
    across the map and makes the rest look low, so trust its centre and not its outline. Age is not allowed for.

    Neighbours are pooled into groups of at least 5, so that the map cannot point to one home. It is blank far from
    people. It takes up to 360,000 cells. Aggregation Check shows whether the hot spots would survive in coarser data.
    """

    tool_id, title, toolbox_group = "distancemap", "Distance-Based Map", groups.SURFACES
    keywords = "DBM, Jeffery, risk surface, heat map, hot spots, case-control, points, raster"

    fields = parameters.CASE_CONTROL_FIELDS
    region = parameters.REGION
    cell_size = parameters.CELL_SIZE
    settings = parameters.DISTANCE_MAP
    output = RasterOutput(
        "OUTPUT",
        "Distance-based map",
        "Bands: score, which is 0 where risk is average; p_high and p_low, the chance of so high or so low a score "
        "anywhere on a map with no clustering. Where areas differ in risk, the colours and p-values go by a fourth "
        "band, weighted_score, in which a few large areas cannot outweigh the rest.",
    )
    p_value = NumberOutput("P_VALUE", "p-value", "For the highest score on the map.")

    def read_inputs(self, arguments: Arguments, feedback: Feedback) -> DistanceMapInputs:
        from .distance_inputs import read_distance_map_inputs

        return read_distance_map_inputs(
            arguments[self.fields],
            arguments[self.settings],
            feedback,
            region=arguments.get_optional_table(self.region),
            cell_size=arguments[self.cell_size],
            side_count=200,
        )

    def compute_result(self, inputs: DistanceMapInputs, arguments: Arguments, feedback: Feedback) -> ToolResult:
        from ...core.surfaces.distance_map import compute_distance_map

        result = compute_distance_map(inputs.pooled_points, inputs.cell_centres, inputs.settings, feedback)
        tested_band = "weighted_score" if result.unequal_risks else "score"
        bands = {"score": result.score, "p_high": result.p_high, "p_low": result.p_low}
        bands[tested_band] = result.tested_score
        raster = inputs.build_raster(bands, styles.build_distance_score_style(), result.breaks, tested_band)

        p_value = result.p_high.min()
        if result.is_hot.any():
            summary = [tr("The highest risk, in dark red, is beyond what chance explains ({p:p_value}).", p=p_value)]
        else:
            summary = [tr("No part of the map is higher than chance explains ({p:p_value}).", p=p_value)]
        if result.is_cold.any():
            summary.append(tr("Dark blue marks where risk is clearly below the map's average."))
        summary += describe_allowance(result.unequal_risks)
        return ToolResult(
            {self.output: raster, self.p_value: p_value}, summary=summary, run_metadata=inputs.grid.run_metadata
        )
