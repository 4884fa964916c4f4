"""The tool Spatial Scan."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from qgis.core import Qgis

from ...core.feedback import Feedback
from ...core.messages import Message
from ..framework.data.result import ToolResult
from ..framework.definitions import groups
from ..framework.definitions.parameters import EnumParameter, FieldParameter, NumberParameter, SourceParameter
from ..framework.runner.arguments import Arguments
from ..framework.runner.tool import Tool
from ..shared.parameters import common
from ..shared.parameters.neighbours import ADVANCED_NEIGHBOURS
from . import scan_parameters

if TYPE_CHECKING:
    from ...core.geometry.coordinates import Coordinates
    from ..framework.readers.geography import Geography
    from ..shared.inputs.neighbours import Neighbours
    from .scan_counts import ScanCounts

_CIRCULAR, _FLEXIBLE, _RESTRICTED = range(3)
_AREAS = SourceParameter(
    "INPUT", "Areas or points", "Usually the output of Expected Counts.", Qgis.ProcessingSourceType.VectorAnyGeometry
)


@dataclass(frozen=True)
class SpatialScanInputs:
    counts: ScanCounts
    geography: Geography
    coordinates: Coordinates
    neighbours: Neighbours | None
    """None for a circular scan."""


class SpatialScanTool(Tool[SpatialScanInputs]):
    """Answers "is there a cluster, and where?" with the scan statistic of SaTScan and FleXScan.

    It tries circles of every size around every area, and keeps those whose cases stand out most. The p-value allows
    for all that searching, so it can be trusted even though the cluster was found by looking.

    Run Expected Counts first, with age and sex as strata, or the scan may find where old people live. For cases and
    controls at points, choose those two fields and clear the expected cases.

    Risk differs a little between any two areas, and the verdict allows for that. A group that is significant only if
    all areas had exactly the same risk is marked 'uneven', and is not counted as a cluster.

    Risk is raised in a cluster as a whole, not in each of its areas, and its edge is uncertain. Grey clusters may well
    be chance. The flexible shape can follow a river or a road; its restricted form takes in only areas that are high
    themselves.

    To test around a suspected source, use General Clustering Tests. To publish either layer, run Protect Small Counts.
    """

    tool_id, title, toolbox_group = "scan", "Spatial Scan", groups.CLUSTERS
    keywords = (
        "SaTScan, Kulldorff, FleXScan, Tango, cluster detection, hot spot, Bernoulli, case-control, cancer cluster"
    )

    count_fields = common.COUNT_FIELDS.override(
        table=_AREAS,
        observed_field=replace(common.OBSERVED, source=_AREAS),
        expected_field=replace(
            common.EXPECTED,
            source=_AREAS,
            optional=True,
            help="They are scaled to add up to the observed cases, as in SaTScan.",
        ),
    )
    controls = FieldParameter(
        "CONTROLS",
        "Or controls",
        "How many people at each place are not cases. Not needed if each row is one person, marked as a case or not.",
        _AREAS,
        optional=True,
    )
    shape = EnumParameter(
        "SHAPE",
        "Shape",
        "Flexible clusters are any connected set among an area's nearest, and so stay small.",
        ("Circular", "Flexible", "Flexible, restricted to areas that stand out themselves"),
    )
    search = scan_parameters.SEARCH
    count_model = common.COUNT_MODEL.override(
        model=replace(
            common.MODEL,
            help="Automatic takes the Bernoulli model for controls, and for a common outcome that was not adjusted.",
            options=(*common.MODEL.options[:2], "Bernoulli (cases and controls, or common outcomes)"),
        ),
        at_risk_field=replace(
            common.AT_RISK, source=_AREAS, help="Needed for the Bernoulli model, or in place of the expected cases."
        ),
    )
    max_areas = NumberParameter(
        "MAX_AREAS",
        "Most areas in a flexible cluster",
        "Each one more about doubles the time.",
        15,
        2,
        20,
        advanced=True,
    )
    restriction = NumberParameter(
        "RESTRICTION",
        "Restricted shape: an area's own p-value",
        "An area can join only if its mid-p-value is under this.",
        default=0.2,
        minimum=0.001,
        maximum=0.5,
        advanced=True,
    )
    neighbours = ADVANCED_NEIGHBOURS
    output = scan_parameters.OUTPUT
    clusters = scan_parameters.CLUSTERS
    report = scan_parameters.REPORT
    cluster_count = scan_parameters.N_CLUSTERS
    p_value = scan_parameters.P_VALUE
    p_overdispersed = scan_parameters.P_OVERDISP

    def read_inputs(self, arguments: Arguments, feedback: Feedback) -> SpatialScanInputs:
        from ..framework.readers.geography import Geography
        from ..shared.inputs.neighbours import read_neighbours
        from .scan_counts import read_scan_counts

        fields = arguments[self.count_fields]
        counts = read_scan_counts(fields, arguments[self.controls], arguments[self.count_model], feedback)
        geography, neighbours = Geography(fields.table, feedback), None
        if arguments[self.shape] != _CIRCULAR:
            neighbours = read_neighbours(geography, arguments[self.neighbours], feedback)
        return SpatialScanInputs(counts, geography, geography.coordinates, neighbours)

    def compute_result(self, inputs: SpatialScanInputs, arguments: Arguments, feedback: Feedback) -> ToolResult:
        from ...core.scan.scans import FlexibleSettings, run_spatial_scan
        from .scan_layers import ScanLayerBuilder
        from .scan_outputs import build_scan_result

        counts, search = inputs.counts, arguments[self.search]
        areas = counts.areas.add_run_metadata({"model": "Bernoulli" if counts.is_bernoulli else "Poisson"})
        method, flexible = Message("Circular scan (Kulldorff 1997)"), None
        if inputs.neighbours:
            areas = areas.add_run_metadata({"neighbours": inputs.neighbours.description})
            max_count = int(arguments[self.max_areas])
            restriction = arguments[self.restriction] if arguments[self.shape] == _RESTRICTED else None
            flexible = FlexibleSettings(
                graph=inputs.neighbours.graph, max_site_count=max_count, restriction=restriction
            )
            method = Message("Flexible scan (Tango & Takahashi 2005) of up to {max_count} areas", max_count=max_count)
        result = run_spatial_scan(
            counts.cases,
            counts.baseline,
            inputs.coordinates,
            search.to_scan_settings(),
            bernoulli=counts.is_bernoulli,
            flexible=flexible,
            feedback=feedback,
        )
        rows_are_people = counts.is_bernoulli and not (counts.baseline > 1).any()
        return build_scan_result(
            ScanLayerBuilder(result, areas, inputs.geography, search, rows_are_people),
            feedback,
            method=method,
            model=Message("Bernoulli") if counts.is_bernoulli else Message("Poisson"),
            region_findings=counts.total_findings,
            needs_report=arguments.is_requested(self.report),
        )
