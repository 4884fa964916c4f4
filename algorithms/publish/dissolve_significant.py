"""The tool Dissolve Significant Areas."""

from qgis.core import Qgis

from ...core.feedback import Feedback
from ...core.messages import DataError
from ..framework.data.area_data import AreaData
from ..framework.data.result import ToolResult
from ..framework.definitions import columns, groups
from ..framework.definitions.outputs import LayerOutput, NumberOutput
from ..framework.runner.arguments import Arguments
from ..framework.runner.tool import Tool
from ..shared.parameters import outlines


class DissolveSignificantTool(Tool[AreaData]):
    """Draws an outline around each run of touching areas whose risk is convincingly high, or low, to lay over
    the risk map.

    Run Exceedance Probability, SMR + Probability Map or Local Clusters first. Finding no such area is a result: the
    layer is then empty.

    With probabilities, each area is judged on its own, so an outline is not a test for a cluster. An area without an
    outline may still have a raised risk and too few cases to show it.

    Unadjusted p-values outline up to one area in twenty by chance alone. Use them to compare with a textbook,
    not to publish.
    """

    tool_id, title, toolbox_group = "dissolvesignificant", "Dissolve Significant Areas", groups.PUBLISH
    keywords = "outline, hot spot, significant, highlight, boundary"

    areas = outlines.AREAS_WITH_PROBABILITIES
    outline_settings = outlines.OUTLINES
    output = LayerOutput(
        "OUTPUT",
        "Significant areas",
        "An outline for each run of touching areas. Cases are summed where the input has them.",
        (columns.REGION, columns.DIRECTION, columns.N_AREAS, columns.OBSERVED, columns.EXPECTED),
        Qgis.ProcessingSourceType.VectorPolygon,
    )
    area_count = NumberOutput("N_AREAS", "Areas outlined", "How many areas met the rule.")
    region_count = NumberOutput("N_REGIONS", "Outlines", "How many separate outlines they form.")

    def read_inputs(self, arguments: Arguments, feedback: Feedback) -> AreaData:
        table = arguments[self.areas]
        if not table.has_polygons:
            raise DataError(
                "'{layer}' has no polygons to outline. In Expected Counts, put the table on its boundaries.",
                layer=table.name,
            )
        return AreaData.from_table(table)

    def compute_result(self, areas: AreaData, arguments: Arguments, feedback: Feedback) -> ToolResult:
        from ..shared.reports.outlines import dissolve_significant_areas

        layer, summary = dissolve_significant_areas(areas, arguments[self.outline_settings], feedback)
        sizes = layer.columns[columns.N_AREAS]
        return ToolResult(
            {self.output: layer, self.area_count: sum(sizes), self.region_count: len(sizes)}, summary=summary
        )
