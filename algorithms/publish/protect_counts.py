"""The tool Protect Small Counts."""

from __future__ import annotations

from typing import TYPE_CHECKING

from qgis.core import Qgis

from ...core.feedback import Feedback
from ...core.messages import Message
from ..framework.data.area_data import AreaData
from ..framework.data.result import OutputValue, ToolResult
from ..framework.definitions import columns, groups
from ..framework.definitions.outputs import LayerOutput, NumberOutput
from ..framework.definitions.parameters import (
    BooleanParameter,
    Declaration,
    FieldListParameter,
    FieldParameter,
    SourceParameter,
)
from ..framework.runner.arguments import Arguments
from ..framework.runner.tool import Tool
from ..shared.parameters import disclosure

if TYPE_CHECKING:
    from ..shared.disclosure.data import InternalAreaData


class ProtectCountsTool(Tool["InternalAreaData | AreaData"]):
    """Makes a layer that is safe to publish, from which no small count can be read or worked out.

    Blanking a count is not enough: an SMR, a rate or a smoothed risk gives it back, and so can subtraction from the
    total. This tool hides all of those, and further areas where it must. It keeps only the shapes, the plugin's own
    columns and the fields that you list, and refuses a field that gives a count away.

    A hidden area still shows a broad class of smoothed risk, dotted, where at least three counts would fit it. The
    other areas' smoothed risks are worked out again without the hidden counts, so they differ from yours, most
    where an area has few cases and hidden neighbours.

    Publish this tool's outlines, not those of Dissolve Significant Areas. It cannot protect against your other
    publications: two versions of one map, or an overlapping table, may reveal together what neither does alone.
    """

    tool_id, title, toolbox_group = "protectcounts", "Protect Small Counts", groups.PUBLISH
    keywords = "suppress, suppression, disclosure, privacy, confidentiality, small numbers, censor"

    areas = SourceParameter(
        "INPUT", "Areas with results", "The output of any tool that has a row for each area, or a scan's clusters."
    )
    observed_field = FieldParameter(
        "OBSERVED", "Observed cases", "The counts that the rule applies to.", areas, columns.OBSERVED.name
    )
    carried_fields = FieldListParameter(
        "KEEP",
        "Fields to carry over",
        "Such as the area's name and code. All others are dropped.",
        areas,
        optional=True,
    )
    disclosure_settings = disclosure.DISCLOSURE
    include_names = BooleanParameter("KEEP_NAMES", "Also carry over the name and code", "Finds them by their headings.")
    output = LayerOutput(
        "OUTPUT",
        "Map for publication",
        "The areas, with hidden values blank.",
        (columns.SUPPRESSED, columns.RR_CLASS),
    )
    outlines = LayerOutput(
        "OUTLINES",
        "Outlines for publication",
        "Around the visible areas of high risk, as Dissolve Significant Areas draws them by default.",
        source_type=Qgis.ProcessingSourceType.VectorPolygon,
        optional=True,
        create_by_default=False,
    )
    hidden_count = NumberOutput("N_HIDDEN", "Areas hidden", "For small counts, and to prevent subtraction.")

    def read_inputs(self, arguments: Arguments, feedback: Feedback) -> InternalAreaData | AreaData:
        """For a layer of clusters, return only its `AreaData`."""
        from ..shared.disclosure.data import read_internal_data
        from ..shared.disclosure.public_clusters import is_cluster_layer

        rows = AreaData.from_table(arguments[self.areas])
        return rows if is_cluster_layer(rows) else read_internal_data(rows.source, arguments[self.observed_field])

    def compute_result(self, data: InternalAreaData | AreaData, arguments: Arguments, feedback: Feedback) -> ToolResult:
        from ..shared.disclosure.protection import protect_counts
        from ..shared.disclosure.public_layer import build_public_layer
        from ..shared.reports.outlines import build_public_outlines

        settings = arguments[self.disclosure_settings]
        if isinstance(data, AreaData):
            return self._protect_clusters(data, settings, feedback)
        public = protect_counts(data, settings, feedback.create_subtask(0, 0.8))
        fields, include_names = arguments[self.carried_fields], arguments[self.include_names]
        outputs: dict[Declaration, OutputValue] = {
            self.output: build_public_layer(public, feedback, requested_fields=fields, include_names=include_names),
            self.hidden_count: int(public.is_hidden.sum()),
        }
        if arguments.is_requested(self.outlines):
            outputs[self.outlines] = build_public_outlines(public, feedback.create_subtask(0.8, 1))
        return ToolResult(outputs, summary=[" ".join(public.describe_suppression())])

    def _protect_clusters(
        self, clusters: AreaData, settings: disclosure.DisclosureSettings, feedback: Feedback
    ) -> ToolResult:
        from ..shared.disclosure.public_clusters import build_public_cluster_layer

        layer = build_public_cluster_layer(clusters, settings.rule, feedback)
        count = len(layer.columns[columns.CLUSTER])
        summary = Message("Clusters shown: {count:,}. Their counts, risks and p-values are left out.", count=count)
        return ToolResult({self.output: layer, self.hidden_count: clusters.source.row_count - count}, summary=[summary])
