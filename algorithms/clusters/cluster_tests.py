"""The tool General Clustering Tests."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from qgis.core import Qgis, QgsGeometry

from ...core.feedback import Feedback
from ...core.messages import DataError, ParameterLabel
from ..framework.data.area_data import AreaData
from ..framework.data.result import ToolResult
from ..framework.definitions import columns, groups
from ..framework.definitions.outputs import BooleanOutput, FileOutput, NumberOutput
from ..framework.definitions.parameters import EnumParameter, NumberParameter, PointParameter, SourceParameter
from ..framework.runner.arguments import Arguments
from ..framework.runner.tool import Tool
from ..shared.parameters import common
from ..shared.reports.exclusions import log_exclusions
from ..shared.reports.unequal_risks import describe_allowance
from .statistic_table import build_statistic_layer, declare_statistic_output

if TYPE_CHECKING:
    from ...core.arrays import Floats
    from ...core.geometry.coordinates import Coordinates
    from ..framework.readers.geography import Geography


@dataclass(frozen=True)
class ClusterTestInputs:
    areas: AreaData
    geography: Geography
    coordinates: Coordinates
    source_distances: Floats | None


class ClusterTestsTool(Tool[ClusterTestInputs]):
    """Tests whether cases cluster anywhere on the map, or around a suspected source, more than chance would make them.

    With no source, the verdict rests on Tango's maximised test, which tries several scales and allows for having done
    so. It does not say where: Spatial Scan does. Areas that merely differ in risk are not clustering, and the verdict
    allows for them. One area far outside the others' range still counts.

    With a source, such as a factory or a road, the verdict rests on Stone's test of raised risk around it. Choose the
    source before you look at the map of cases. If you pick one because cases lie near it, the p-value means nothing.

    The other tests are for comparison: do not pick the smallest p-value. Run Expected Counts first. It takes up to
    25,000 areas, and measures from their centres.
    """

    tool_id, title, toolbox_group = "clustertests", "General Clustering Tests", groups.CLUSTERS
    keywords = "Tango, MEET, excess events, Whittemore, Stone, focused test, point source, global clustering"

    count_fields = common.COUNT_FIELDS
    source_point = PointParameter(
        "SOURCE_POINT", "Suspected source, as a point", "Click it on the map, for Stone's test."
    )
    source_layer = SourceParameter(
        "SOURCES",
        "Suspected sources, as a layer",
        "Points, lines or polygons, in place of a clicked point. Each area is measured to the nearest one.",
        Qgis.ProcessingSourceType.VectorAnyGeometry,
        optional=True,
    )
    scale = NumberParameter(
        "SCALE",
        "Scale of Tango's index (metres)",
        "About how wide you expect clusters to be. Unset, a middling scale is used. The verdict does not depend on it.",
        default=0.0,
        minimum=0,
        maximum=2e7,
        advanced=True,
        optional=True,
    )
    decay = EnumParameter(
        "DECAY",
        "Weights in Tango's tests",
        "How the weight of two areas falls with the distance d between them.",
        ("Bell: exp(-4 (d / scale)²)", "Exponential: exp(-d / scale)"),
        advanced=True,
    )
    overdispersion = common.OVERDISPERSION
    simulation_count = common.SIMULATIONS
    seed = common.SEED
    output = declare_statistic_output("Clustering tests", columns.P_OVERDISP)
    report = FileOutput("REPORT", "Clustering report", "The verdict, and the evidence by scale and by distance.")
    p_value = NumberOutput(
        "P_VALUE",
        "p-value of the verdict",
        "Stone's test with a source, and otherwise Tango's maximised test. It alone allows for unequal risks.",
    )
    is_clustered = BooleanOutput("CLUSTERED", "Cases cluster", "True where P_VALUE is 0.05 or less.")
    p_meet = NumberOutput("P_MEET", "p-value of Tango's maximised test", "Over several scales, against equal risk.")
    p_tango = NumberOutput("P_TANGO", "p-value of Tango's index", "At one scale, against equal risk.")
    p_whittemore = NumberOutput("P_WHITTEMORE", "p-value of Whittemore's test", "Against equal risk.")
    p_stone = NumberOutput("P_STONE", "p-value of Stone's test", "Only with a source. Against equal risk.")
    best_scale = NumberOutput("BEST_SCALE", "Scale of the strongest clustering", "In metres.")

    def read_inputs(self, arguments: Arguments, feedback: Feedback) -> ClusterTestInputs:
        from ..framework.readers.geography import Geography
        from ..shared.inputs.counts import read_area_counts
        from .source_distances import measure_source_distances, read_source_geometries

        areas = read_area_counts(arguments[self.count_fields])
        geography = Geography(areas.source, feedback)
        coordinates = geography.coordinates
        point, layer = arguments[self.source_point], arguments.get_optional_table(self.source_layer)
        if point and layer:
            raise DataError(
                "Both {point} and {layer} are set. Clear one of them.",
                point=ParameterLabel(self.source_point.name),
                layer=ParameterLabel(self.source_layer.name),
            )
        geometries = read_source_geometries(layer, geography.crs) if layer else []
        if point:
            geometries = [QgsGeometry.fromPointXY(point.transform_to(areas.source))]
        parameter_name = (self.source_point if point else self.source_layer).name
        distances = measure_source_distances(geometries, geography, parameter_name, feedback) if geometries else None
        return ClusterTestInputs(areas, geography, coordinates, distances)

    def compute_result(self, inputs: ClusterTestInputs, arguments: Arguments, feedback: Feedback) -> ToolResult:
        from ...core.clusters.global_tests import run_global_tests
        from ...core.clusters.site_counts import aggregate_by_site
        from ...core.clusters.stone import run_stone_test
        from ...core.clusters.tango import compute_exponential_decay, compute_gaussian_decay
        from ..shared.reports.totals import describe_totals
        from .cluster_tests_report import ClusterTestReporter

        areas, overdispersion = inputs.areas, arguments[self.overdispersion]
        counts = aggregate_by_site(
            areas[columns.OBSERVED], areas[columns.EXPECTED], inputs.coordinates, overdispersion=overdispersion
        )
        simulation_count, seed = int(arguments[self.simulation_count]), int(arguments[self.seed])
        result = run_global_tests(
            counts,
            simulation_count,
            seed,
            scale=arguments[self.scale],
            decay=(compute_gaussian_decay, compute_exponential_decay)[arguments[self.decay]],
            feedback=feedback.create_subtask(0, 0.9),
        )
        stone = None
        if (distances := inputs.source_distances) is not None:
            stone = run_stone_test(counts, distances, simulation_count, seed, feedback.create_subtask(0.9, 1))
        reporter = ClusterTestReporter(
            result=result,
            stone=stone,
            geography=inputs.geography,
            total_findings=describe_totals(counts.areas.observed, counts.areas.expected),
            allows_overdispersion=overdispersion,
        )
        allowance = describe_allowance(counts.unequal_risks)
        notes = allowance + log_exclusions(counts.areas.exclusions, feedback)
        report = None
        if arguments.is_requested(self.report):
            report = reporter.build_report(counts.areas.observed.size, simulation_count, seed, notes)
        outputs = {
            self.output: build_statistic_layer(self.output, reporter.build_rows(), reporter.p_overdispersed),
            self.report: report,
            self.p_value: reporter.final_p_value,
            self.is_clustered: reporter.is_significant,
            self.p_meet: result.p_maximised,
            self.p_tango: result.single_index.p_value,
            self.p_whittemore: result.p_whittemore,
            self.best_scale: result.overdispersed.best_scale,
        }
        if stone:
            outputs[self.p_stone] = stone.p_value
        return ToolResult(outputs, summary=reporter.describe_findings() + allowance)
