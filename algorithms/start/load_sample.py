"""The tool Load Sample Data."""

from collections.abc import Mapping

from qgis.core import QgsVectorLayer

from ...core.feedback import Feedback
from ...core.messages import Message
from ..framework.data.provenance import Provenance
from ..framework.data.result import Geometries, RowLayer, ToolResult
from ..framework.definitions import groups
from ..framework.definitions.outputs import LayerOutput
from ..framework.definitions.parameters import EnumParameter
from ..framework.resources import RESOURCES
from ..framework.runner.arguments import Arguments
from ..framework.runner.tool import Tool
from ..framework.text import format_message, tr
from ..shared.styles import styles

_SAMPLE_DIRECTORY = RESOURCES / "sample"
_COUNTIES = 0
_COUNTY_CREDIT = Message(
    "North Carolina SIDS data: Cressie (1991), Cressie & Read (1985) and Cressie & Chan (1989), "
    "as distributed in the R package spData (CC0)."
)
_COUNTY_ALIASES = {
    "FIPS": Message("County code"),
    "NAME": Message("County name"),
    "SID74": Message("Deaths 1974-78"),
    "BIR74": Message("Births 1974-78"),
    "NWBIR74": Message("Non-white births 1974-78"),
    "SID79": Message("Deaths 1979-84"),
    "BIR79": Message("Births 1979-84"),
    "NWBIR79": Message("Non-white births 1979-84"),
}
# By option of DATA.
_POINT_FILES = {1: "cases.csv", 2: "surveys.csv"}
_LAYER_NAMES = (Message("North Carolina SIDS"), Message("Invented cases"), Message("Invented surveys"))
_NEXT_STEPS = (
    Message("Next, run Make a Disease Map with SID74 as the cases and BIR74 as the population at risk."),
    Message("Next, run Space-Time Scan with the counties as boundaries."),
    Message("Next, run Prevalence Surface with the counties as the study region."),
)


class LoadSampleTool(Tool[RowLayer]):
    """Loads a layer to practise on.

    The first is real: sudden infant deaths (SIDS) and births in North Carolina's 100 counties. Run Make a Disease Map
    next, with 'Deaths 1974-78' (SID74) as the cases and 'Births 1974-78' (BIR74) as the population at risk. The data
    are from Cressie (1991), Cressie & Read (1985) and Cressie & Chan (1989), as distributed in the R package spData
    (CC0).

    The list of cases and the surveys are invented, and lie in the same counties.
    """

    tool_id, title, toolbox_group = "loadsample", "Load Sample Data", groups.EXAMPLES
    keywords = "example, demo, tutorial, SIDS, North Carolina"

    data_set = EnumParameter(
        "DATA",
        "Data set",
        "The tutorials say which they need.",
        ("North Carolina's counties", "An invented list of dated cases", "Invented village surveys"),
    )
    output = LayerOutput("OUTPUT", "Sample", "The counties, or the points.")

    def read_inputs(self, arguments: Arguments, feedback: Feedback) -> RowLayer:
        data_set = arguments[self.data_set]
        name = format_message(_LAYER_NAMES[data_set])
        counties = QgsVectorLayer(str(_SAMPLE_DIRECTORY / "nc_sids.gpkg"))
        if data_set == _COUNTIES:
            feedback.log_info(_COUNTY_CREDIT)
            aliases = {field: f"{format_message(alias)} ({field})" for field, alias in _COUNTY_ALIASES.items()}
            return _copy_layer(counties, aliases, name, tr("Counties"), _COUNTY_CREDIT.template)
        uri = (_SAMPLE_DIRECTORY / _POINT_FILES[data_set]).as_uri()
        points = QgsVectorLayer(f"{uri}?xField=x&yField=y&crs={counties.crs().authid()}", "", "delimitedtext")
        # The first two fields are the coordinates.
        return _copy_layer(points, dict.fromkeys(points.fields().names()[2:], ""), name, name, tr("Invented data."))

    def compute_result(self, layer: RowLayer, arguments: Arguments, feedback: Feedback) -> ToolResult:
        return ToolResult({self.output: layer}, summary=[_NEXT_STEPS[arguments[self.data_set]]])


def _copy_layer(
    layer: QgsVectorLayer, aliases: Mapping[str, str], name: str, legend_label: str, credit: str
) -> RowLayer:
    """Copy the geometries, and the fields that are keys of `aliases`."""
    features, carried_fields = list(layer.getFeatures()), []
    for field_name, alias in aliases.items():
        field = layer.fields().field(field_name)
        field.setAlias(alias)
        carried_fields.append((field, [feature[field_name] for feature in features]))
    return RowLayer(
        {},
        styles.build_single_class_style(legend_label),
        name=name,
        geometries=Geometries([feature.geometry() for feature in features], layer.wkbType(), layer.crs()),
        carried_fields=carried_fields,
        provenance=Provenance(credits=[credit]),
    )
