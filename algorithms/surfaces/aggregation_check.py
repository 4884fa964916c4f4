"""The tool Aggregation Check."""

from __future__ import annotations

from typing import TYPE_CHECKING

from qgis.core import Qgis

from ...core.feedback import Feedback
from ..framework.data.result import OutputValue, ToolResult
from ..framework.definitions import groups
from ..framework.definitions.outputs import FileOutput, NumberOutput, RasterOutput
from ..framework.definitions.parameters import Declaration, NumberParameter, SourceParameter
from ..framework.runner.arguments import Arguments
from ..framework.runner.tool import Tool
from ..framework.text import tr
from ..shared.styles import styles
from . import parameters

if TYPE_CHECKING:
    from .distance_inputs import DistanceMapInputs


class AggregationCheckTool(Tool["DistanceMapInputs"]):
    """Shows whether hot spots survive when people are counted by zone. The size and position of zones can hide a hot
    spot or move it: this is the modifiable areal unit problem.

    It makes a Distance-Based Map from your points. It makes it again with everybody moved to the centre of a square,
    for four sizes of square in four positions each, or to the centre of your own areas.

    The map shows which hot spots survive, which are lost, and which only the zones create. The report gives each map's
    ROC area: 1 if it ranks the hot spots above everywhere else, and 0.5 if it does no better than guessing.

    Zones with under 10 people join their neighbours, and no zone's counts are written. It takes up to 90,000 cells.
    """

    tool_id, title, toolbox_group = "aggregationcheck", "Aggregation Check", groups.SURFACES
    keywords = "MAUP, modifiable areal unit problem, scale, zoning, grid, sensitivity, ROC, AUC"

    fields = parameters.CASE_CONTROL_FIELDS
    zones = SourceParameter(
        "AREAS",
        "Your own areas",
        "Polygons, such as districts, to check in place of the squares. People outside them are left out.",
        Qgis.ProcessingSourceType.VectorPolygon,
        optional=True,
    )
    square_size = NumberParameter(
        "SQUARE_SIZE",
        "Smallest square, in metres",
        "The others are 1.5, 2.5 and 3.75 times as wide. If not set, about 15 fit across the map.",
        0.0,
        0,
        1e7,
        optional=True,
    )
    region = parameters.REGION
    cell_size = parameters.CELL_SIZE
    settings = parameters.DISTANCE_MAP
    output = RasterOutput(
        "OUTPUT",
        "Hot spots after aggregation",
        "Bands: verdict (4 survives, 3 depends on the zones, 2 lost, 1 created by the zones, 0 none); survival, the "
        "share of aggregated maps on which a cell is hot; and that share for each size of square, smallest first.",
    )
    report = FileOutput("REPORT", "Aggregation report", "How well the maps agree at each size.")
    p_value = NumberOutput("P_VALUE", "p-value", "For the highest score before aggregation.")
    roc_area = NumberOutput("ROC_AREA", "ROC area", "The mean over the aggregated maps.")
    robust_fraction = NumberOutput("SURVIVING", "Share surviving", "Of the hot spots' area. Empty if there are none.")

    def read_inputs(self, arguments: Arguments, feedback: Feedback) -> DistanceMapInputs:
        from .distance_inputs import read_distance_map_inputs

        return read_distance_map_inputs(
            arguments[self.fields],
            arguments[self.settings],
            feedback,
            region=arguments.get_optional_table(self.region),
            cell_size=arguments[self.cell_size],
            side_count=100,
            zones=arguments.get_optional_table(self.zones),
        )

    def compute_result(self, inputs: DistanceMapInputs, arguments: Arguments, feedback: Feedback) -> ToolResult:
        from ...core.surfaces.aggregation import assess_aggregation, build_shifted_grids, compute_square_sizes
        from .aggregation_report import build_aggregation_report

        run_metadata, cell_centres = inputs.grid.run_metadata, inputs.cell_centres
        if inputs.zone_centroids:
            level_names, levels = [arguments[self.zones].name], [[inputs.zone_centroids]]
        else:
            sizes = compute_square_sizes(cell_centres, arguments[self.square_size])
            run_metadata["smallest square"] = sizes[0]
            level_names = [tr("Squares of {size}", size=inputs.geography.format_distance(size)) for size in sizes]
            levels = [build_shifted_grids(inputs.points, size) for size in sizes]
        result = assess_aggregation(inputs.points, levels, cell_centres, inputs.settings, feedback)

        bands = {"verdict": result.robustness_codes, "survival": result.hot_frequency}
        if len(levels) > 1:
            bands |= {f"survival_{number}": level.hot_frequency for number, level in enumerate(result.levels, 1)}
        report = build_aggregation_report(result, level_names, inputs.geography.table.name, inputs.describe_counts())
        outputs: dict[Declaration, OutputValue] = {
            self.output: inputs.build_raster(bands, styles.build_aggregation_style(), (3.5, 2.5, 1.5, 0.5), "verdict"),
            self.report: report,
            self.p_value: result.exact.p_high.min(),
            self.roc_area: result.roc_area,
            self.robust_fraction: result.robust_fraction if result.exact.is_hot.any() else None,
        }
        return ToolResult(outputs, summary=[" ".join(report.findings)], run_metadata=run_metadata)
