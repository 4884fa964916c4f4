"""Assembles the `ToolResult` of either scan."""

from collections.abc import Sequence
from typing import Any

from ...core.feedback import Feedback
from ...core.messages import Message, label_rows
from ..framework.data.result import OutputValue, ToolResult
from ..framework.text import tr
from ..shared.reports.exclusions import log_exclusions
from . import scan_parameters
from .scan_layers import ScanLayerBuilder
from .scan_report import ScanReporter


def build_scan_result(
    layers: ScanLayerBuilder,
    feedback: Feedback,
    *,
    method: Message,
    model: Message,
    region_findings: Sequence[str],
    caveats: Sequence[str] = (),
    needs_report: bool,
) -> ToolResult:
    """`region_findings` precede the findings on clusters, and `caveats` follow them if any cluster is significant."""
    result, table = layers.result, layers.areas.source
    with label_rows(table.label_rows):
        warnings = log_exclusions(result.exclusions, feedback)
    reporter = ScanReporter(result, layers.cluster_columns, layers.member_names)
    settings = tr(
        "{method}, with the {model} model and {simulation_count:,} simulations. A cluster holds at most "
        "{max_percent:g}% of the expected cases.",
        method=method,
        model=model,
        simulation_count=result.maxima.size,
        max_percent=layers.search.max_percent,
    )
    description = " ".join([settings, *reporter.describe_overdispersion()])
    findings = [*region_findings, *reporter.describe_findings(caveats)]
    outputs: dict[Any, OutputValue] = {
        scan_parameters.OUTPUT: layers.build_area_layer(),
        scan_parameters.CLUSTERS: layers.build_cluster_layer(feedback),
        scan_parameters.N_CLUSTERS: len(reporter.significant_indices),
        scan_parameters.P_VALUE: result.clusters[0].p_value if result.clusters else 1.0,
    }
    if needs_report:
        outputs[scan_parameters.REPORT] = reporter.build_report(table.name, findings, [description, *warnings])
    if result.overdispersion:
        outputs[scan_parameters.P_OVERDISP] = min(result.overdispersion.p_values, default=1.0)
    return ToolResult(outputs, summary=[description, " ".join(findings)])
