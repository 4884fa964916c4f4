"""The tool Local Clusters (LISA, Gi*)."""

import math
from dataclasses import replace

from ...core.feedback import Feedback
from ...core.messages import Message, ParameterLabel
from ..framework.data.result import AreaLayer, ToolResult
from ..framework.definitions import columns, groups
from ..framework.definitions.outputs import LayerOutput, NumberOutput
from ..framework.definitions.parameters import EnumParameter
from ..framework.runner.arguments import Arguments
from ..framework.text import tr
from ..shared.parameters import common
from ..shared.reports.exclusions import log_exclusions
from ..shared.styles import styles
from .autocorrelation import AutocorrelationInputs, AutocorrelationTool

_LISA, _GI_STAR = range(2)
_FDR, _UNADJUSTED = range(2)
_STATISTICS = (columns.LISA_I, columns.LISA_P, columns.GI_Z, columns.GI_P, columns.LOCAL_FDR)


class LocalClustersTool(AutocorrelationTool):
    """Finds the areas whose neighbours are higher, or lower, than chance would make them.

    Red areas are high among high neighbours, and blue ones low among low. They are the cores of clusters, which take in
    their neighbours too. Pale red and pale blue areas are unlike their neighbours. With Gi*, the classes are hot and
    cold spots.

    Every area is tested, so chance alone would mark one in twenty. The default allows for this, and so marks far fewer
    than GeoDa does. Finding none is a result.

    Give it observed and expected cases, not rates or a smoothed risk. Next, Dissolve Significant Areas can outline the
    clusters.
    """

    tool_id, title, toolbox_group = "hotspots", "Local Clusters (LISA, Gi*)", groups.CLUSTERS
    keywords = "hot spot, hotspot, cold spot, local Moran, Getis-Ord, Anselin, GeoDa, outlier, false discovery rate"

    statistic = EnumParameter(
        "STATISTIC",
        "Classes on the map",
        "Both statistics are written either way.",
        ("LISA: clusters and outliers", "Gi*: hot and cold spots"),
    )
    correction = EnumParameter(
        "CORRECTION",
        "Allow for testing many areas",
        "With the false discovery rate, about one marked area in twenty is a false alarm.",
        ("False discovery rate (recommended)", "No allowance (marks many areas by chance)"),
        advanced=True,
    )
    alpha = common.ALPHA
    simulation_count = replace(
        common.SIMULATIONS,
        help="How many random neighbourhoods to compare with each area's. A large map needs very many.",
        default=99_999,
        maximum=9_999_999,
    )
    seed = common.SEED
    output = LayerOutput("OUTPUT", "Local clusters", "The areas, by kind of cluster.", (*_STATISTICS, columns.HOTSPOT))
    flagged_count = NumberOutput("N_FLAGGED", "Areas marked", "In a cluster, or as an outlier.")

    def compute_result(self, inputs: AutocorrelationInputs, arguments: Arguments, feedback: Feedback) -> ToolResult:
        import numpy as np

        from ...core.clusters.local_autocorrelation import compute_local_autocorrelation

        variable = inputs.standardise_variable(feedback)
        simulation_count, alpha = int(arguments[self.simulation_count]), arguments[self.alpha]
        result = compute_local_autocorrelation(variable, simulation_count, int(arguments[self.seed]), feedback)
        is_gi_star, is_adjusted = arguments[self.statistic] == _GI_STAR, arguments[self.correction] == _FDR
        is_significant = (result.p_fdr if is_adjusted else result.p_value) <= alpha
        masks_by_kind = dict(
            zip(styles.SPOTS, result.classify_hot_spots(is_significant))
            if is_gi_star
            else zip(styles.QUADRANTS, result.classify_quadrants(is_significant))
        )
        kinds, is_island = np.full(is_significant.size, None, object), variable.graph.is_island
        kinds[variable.is_known] = np.where(is_island, styles.NO_NEIGHBOURS, styles.NOT_SIGNIFICANT).tolist()
        for kind, mask in masks_by_kind.items():
            kinds[mask] = kind
        statistics = (result.lisa, result.p_value, result.gi_star, result.p_value, result.p_fdr)
        areas = inputs.areas.add_columns(dict(zip(self.output.columns, (*statistics, kinds))), result.exclusions)

        log_exclusions(areas.exclusions, feedback)
        if is_adjusted:
            layer_name = tr("Local clusters (FDR {alpha:g})", alpha=alpha)
            _log_adjustment(int((result.p_value <= alpha).sum()), variable.z.size, simulation_count, alpha, feedback)
        else:
            layer_name = tr("Local clusters (unadjusted p; may be chance)")
            feedback.log_warning(
                Message("Unadjusted p-values mark areas even where there is no pattern. Do not publish this map.")
            )
        summary = [
            Message("{kind}: {areas}.", np.flatnonzero(mask), kind=kind)
            for kind, mask in masks_by_kind.items()
            if mask.any()
        ] or [Message("No single area stands out from the rest. The map as a whole may still have a pattern.")]
        style = styles.build_local_cluster_style(is_gi_star, bool(is_island.any()))
        outputs = {
            self.output: AreaLayer(areas, style, name=layer_name),
            self.flagged_count: sum(mask.sum() for mask in masks_by_kind.values()),
        }
        return ToolResult(outputs, summary=summary)


def _log_adjustment(
    unadjusted_count: int, area_count: int, simulation_count: int, alpha: float, feedback: Feedback
) -> None:
    feedback.log_info(
        Message("Unadjusted p-values, which chance often passes, would mark {count:,}.", count=unadjusted_count)
    )
    # The least two-sided p-value is 2 / (simulation_count + 1), and the FDR threshold at rank k is k alpha / n.
    min_count = math.ceil(2 * area_count / (simulation_count + 1) / alpha)
    if min_count > 2:
        feedback.log_info(
            Message(
                "With this many simulations, nothing can be marked unless {min_count:,} areas stand out at once. To "
                "find smaller clusters, raise {parameter} under the advanced parameters.",
                min_count=min_count,
                parameter=ParameterLabel(common.SIMULATIONS.name),
            )
        )
