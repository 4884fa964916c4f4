"""The tool Apply Map Style."""

from __future__ import annotations

from typing import TYPE_CHECKING

from qgis.core import Qgis

from ...core.feedback import Feedback
from ...core.messages import DataError, Message, ParameterLabel
from ..framework.data.area_data import AreaData
from ..framework.data.result import AreaLayer, ToolResult
from ..framework.data.style import Style
from ..framework.definitions import columns, groups
from ..framework.definitions.outputs import LayerOutput
from ..framework.definitions.parameters import EnumParameter, SourceParameter
from ..framework.runner.arguments import Arguments
from ..framework.runner.tool import Tool
from ..framework.text import tr, translate
from ..shared.styles import styles

if TYPE_CHECKING:
    from ..framework.data.table import Table

# The options of STYLE.
AUTOMATIC, SMOOTHED, RAW, PROBABILITY, EXCEEDANCE, EXPECTED, RATES, OUTLINES, HOTSPOTS, SCAN, CIRCLES, PREVALENCE = (
    range(12)
)
# In the order in which the automatic option tries the styles.
_REQUIRED_COLUMNS = {
    OUTLINES: (columns.DIRECTION,),
    PREVALENCE: (columns.PREVALENCE_LOW, columns.PREVALENCE),
    CIRCLES: (columns.IN_CIRCLE,),
    SCAN: (columns.CLUSTER_KIND,),
    HOTSPOTS: (columns.HOTSPOT,),
    EXCEEDANCE: (columns.EXCEED,),
    SMOOTHED: (columns.RR,),
    RATES: (columns.DSR, columns.UNRELIABLE),
    RAW: (columns.SMR,),
    PROBABILITY: (columns.P_FDR, columns.P_HIGH, columns.P_LOW, columns.SMR),
    EXPECTED: (columns.EXPECTED,),
}


class ApplyStyleTool(Tool["Table"]):
    """Gives a layer its disease map style, legend and field aliases again.

    QGIS's own tools, such as Reproject or Clip, keep the columns but drop the style. Put this after them, by hand or
    as the last step of a model. It also shows one layer's columns as another kind of map.

    The values are copied as they are. After a clip or a filter, they still describe the whole original map.
    """

    tool_id, title, toolbox_group = "applystyle", "Apply Map Style", groups.PUBLISH
    keywords = "symbology, colours, colors, legend, restore"

    areas = SourceParameter(
        "INPUT",
        "Layer with results",
        "Any layer with this plugin's columns.",
        Qgis.ProcessingSourceType.VectorAnyGeometry,
    )
    style = EnumParameter(
        "STYLE",
        "Style",
        "Automatic takes the style of the last step that the layer has columns from.",
        (
            "Automatic",
            "Smoothed risk",
            "Raw risk (SMR)",
            "Probability map",
            "Exceedance probability",
            "Expected counts",
            "Standardised rates",
            "Outlines",
            "Local clusters",
            "Scan clusters",
            "Besag-Newell clusters",
            "Prevalence",
        ),
    )
    output = LayerOutput("OUTPUT", "Styled map", "A copy of the layer, with the style.")

    def read_inputs(self, arguments: Arguments, feedback: Feedback) -> Table:
        return arguments[self.areas]

    def compute_result(self, table: Table, arguments: Arguments, feedback: Feedback) -> ToolResult:
        option = arguments[self.style] or _detect_style(table)
        if missing := [column.name for column in _REQUIRED_COLUMNS[option] if not table.find_field(column.name)]:
            raise DataError(
                "'{layer}' has no field '{name}', which this style draws. Choose another option for {parameter}.",
                layer=table.name,
                name=missing[0],
                parameter=ParameterLabel(self.style.name),
            )
        name = translate(self.style.options[option])
        if arguments[self.style] == AUTOMATIC:
            feedback.log_info(Message("The layer is styled as: {style}.", style=name))
        return ToolResult({self.output: AreaLayer(AreaData.from_table(table), _build_style(table, option), name=name)})


def _detect_style(table: Table) -> int:
    if table.find_field(columns.RR_CLASS.name):
        return SMOOTHED
    for option, required in _REQUIRED_COLUMNS.items():
        if all(table.find_field(column.name) for column in required):
            return option
    raise DataError("'{layer}' has none of this plugin's result columns. Run a tool on it first.", layer=table.name)


def _build_style(table: Table, option: int) -> Style:
    from ...core.clusters.significance import get_common_threshold
    from ..shared.inputs.result_columns import has_columns, read_float_columns, read_floats

    areas = AreaData.from_table(table)
    if option == OUTLINES:
        directions = sorted(table.read_unique_texts(columns.DIRECTION.name)) or ["high"]
        known_labels = {"high": tr("High risk"), "low": tr("Low risk")}
        labels = {
            direction: known_labels.get(direction) or tr("Risk {direction}", direction=direction)
            for direction in directions
        }
        upper_direction = next((direction for direction in directions if direction.startswith(("high", "above"))), "")
        return styles.build_outline_style(labels, upper_direction)
    if option == SCAN:
        if has_columns(areas, columns.N_AREAS) or has_columns(areas, columns.N_POINTS):
            is_temporal, is_public = has_columns(areas, columns.END_DATE), not has_columns(areas, columns.LLR)
            return styles.build_scan_cluster_style(is_temporal, is_public)
        return styles.build_scan_area_style(is_public=has_columns(areas, columns.SUPPRESSED))
    if option == HOTSPOTS:
        classes = table.read_unique_texts(columns.HOTSPOT.name)
        return styles.build_local_cluster_style(not classes.isdisjoint(styles.SPOTS), styles.NO_NEIGHBOURS in classes)
    if option == EXCEEDANCE:
        has_threshold = has_columns(areas, columns.EXCEED_AT)
        threshold = get_common_threshold(read_floats(areas, columns.EXCEED_AT)) if has_threshold else 1
        return styles.build_exceedance_style(threshold)
    if option == RATES:
        # Only this style needs scipy, whose import takes longer than the run.
        from ...core.rates.direct import compute_mean_rate

        values = read_float_columns(areas, (columns.DSR, columns.AT_RISK))
        return styles.build_rate_style(compute_mean_rate(values[columns.DSR], values.get(columns.AT_RISK)))
    is_protected = has_columns(areas, columns.RR_CLASS)
    return {
        SMOOTHED: styles.build_protected_risk_style() if is_protected else styles.build_risk_style(columns.RR),
        RAW: styles.build_risk_style(columns.SMR),
        PROBABILITY: styles.build_p_value_style(),
        EXPECTED: styles.build_expected_cases_style(),
        CIRCLES: styles.build_circle_style(),
        PREVALENCE: styles.build_prevalence_style(),
    }[option]
