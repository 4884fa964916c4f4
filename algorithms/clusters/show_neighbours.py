"""The tool Show Neighbours."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from qgis.core import Qgis, QgsGeometry, QgsLineString

from ...core.feedback import Feedback
from ...core.messages import DataError, ParameterLabel
from ..framework.data.area_data import AreaData
from ..framework.data.result import AreaLayer, Geometries, RowLayer, TextFile, ToolResult
from ..framework.definitions import columns, groups
from ..framework.definitions.outputs import FileOutput, LayerOutput, NumberOutput
from ..framework.definitions.parameters import FieldParameter, SourceParameter
from ..framework.runner.arguments import Arguments
from ..framework.runner.tool import Tool
from ..shared.parameters.neighbours import NEIGHBOURS
from ..shared.styles import styles

if TYPE_CHECKING:
    from ..framework.data.table import Table
    from ..framework.readers.geography import Geography
    from ..shared.inputs.neighbours import Neighbours

_MAX_DRAWN_LINK_COUNT = 2_000_000


@dataclass(frozen=True)
class ShowNeighboursInputs:
    geography: Geography
    neighbours: Neighbours
    code_field: str
    """Empty if `codes` are row numbers."""
    codes: list[str]


class ShowNeighboursTool(Tool[ShowNeighboursInputs]):
    """Draws a line between each area and its neighbours, so that you can check them before smoothing or testing.

    Every tool that uses neighbours has the same settings, and finds the same ones. Slivers and small gaps between
    borders are bridged. Look for islands, for links across a sea, and for areas with very many links.

    To change links by hand, save them as a GAL file, edit it in GeoDa or a text editor, and choose it under the
    advanced parameters of any tool. A GAL file holds the links, but no weights.
    """

    tool_id, title, toolbox_group = "showneighbours", "Show Neighbours", groups.CLUSTERS
    keywords = "neighbors, spatial weights, contiguity, adjacency, queen, rook, GAL, GeoDa, islands, connectivity"

    areas = SourceParameter(
        "INPUT", "Areas or points", "Any layer with shapes.", Qgis.ProcessingSourceType.VectorAnyGeometry
    )
    code_field = FieldParameter(
        "AREA_ID",
        "Area code",
        "Names the ends of each link, and the areas in the GAL file. If you choose none, it is found by its heading, "
        "or the rows are numbered.",
        areas,
        optional=True,
    )
    neighbours = NEIGHBOURS
    output = LayerOutput(
        "OUTPUT",
        "Neighbour links",
        "A line for each pair of neighbours.",
        (columns.FROM_AREA, columns.TO_AREA, columns.LINK_LENGTH, columns.LINK_WEIGHT, columns.MUTUAL),
        Qgis.ProcessingSourceType.VectorLine,
        optional=True,
    )
    components = LayerOutput(
        "GROUPS",
        "Islands and groups",
        "The areas, with islands and separate groups marked.",
        (columns.N_LINKS, columns.LINK_GROUP),
        optional=True,
        create_by_default=False,
    )
    gal_file = FileOutput("GAL", "GAL file", "The neighbours, for GeoDa, R or PySAL.", "gal", create_by_default=False)
    island_count = NumberOutput("N_ISLANDS", "Islands", "Areas with no neighbour.")
    component_count = NumberOutput(
        "N_GROUPS", "Connected groups", "Islands included. 1 if links connect the whole map."
    )

    def read_inputs(self, arguments: Arguments, feedback: Feedback) -> ShowNeighboursInputs:
        from ..framework.readers.geography import Geography
        from ..shared.inputs.neighbours import read_neighbours

        geography = Geography(arguments[self.areas], feedback)
        code_field, codes = _read_codes(geography.table, arguments[self.code_field])
        neighbours = read_neighbours(geography, arguments[self.neighbours], feedback)
        return ShowNeighboursInputs(geography, neighbours, code_field, codes)

    def compute_result(self, inputs: ShowNeighboursInputs, arguments: Arguments, feedback: Feedback) -> ToolResult:
        from ...core.neighbours.gal import format_gal

        table, graph, gal_file = inputs.geography.table, inputs.neighbours.graph, None
        if arguments.is_requested(self.gal_file):
            gal_file = TextFile(format_gal(graph, table.name, inputs.code_field, inputs.codes))
        values = {columns.N_LINKS: graph.neighbour_counts, columns.LINK_GROUP: graph.component_ranks + 1}
        outputs = {
            self.output: self._build_link_layer(inputs) if arguments.is_requested(self.output) else None,
            self.components: AreaLayer(
                AreaData.from_table(table).add_columns(values), styles.build_connectivity_style()
            ),
            self.gal_file: gal_file,
            self.island_count: graph.is_island.sum(),
            self.component_count: graph.component_labels.max() + 1,
        }
        return ToolResult(outputs, run_metadata={"neighbours": inputs.neighbours.description})

    def _build_link_layer(self, inputs: ShowNeighboursInputs) -> RowLayer:
        import numpy as np

        geography, graph = inputs.geography, inputs.neighbours.graph
        (sources, targets), is_mutual, is_located = graph.links, graph.is_mutual, geography.coordinates.is_known
        is_drawn = ((sources < targets) | ~is_mutual) & is_located[sources] & is_located[targets]
        if is_drawn.sum() > _MAX_DRAWN_LINK_COUNT:
            raise DataError(
                "There are {count:,} links, and at most {maximum:,} can be drawn. Choose fewer neighbours, or skip "
                "{parameter}.",
                count=is_drawn.sum(),
                maximum=_MAX_DRAWN_LINK_COUNT,
                parameter=ParameterLabel(self.output.name),
            )
        endpoints, codes = np.column_stack([sources[is_drawn], targets[is_drawn]]), np.array(inputs.codes, object)
        values = {
            columns.FROM_AREA: codes[endpoints[:, 0]],
            columns.TO_AREA: codes[endpoints[:, 1]],
            columns.LINK_LENGTH: geography.coordinates.compute_distances(*endpoints.T),
            columns.LINK_WEIGHT: graph.weights.data[is_drawn],
            columns.MUTUAL: is_mutual[is_drawn],
        }
        x_pairs, y_pairs = (axis[endpoints] for axis in geography.centres)
        lines = (QgsGeometry(QgsLineString(x.tolist(), y.tolist())) for x, y in zip(x_pairs, y_pairs))
        geometries = Geometries(lines, Qgis.WkbType.LineString, geography.crs)
        return RowLayer(values, styles.build_link_style(), geometries=geometries)


def _read_codes(table: Table, chosen_field: str) -> tuple[str, list[str]]:
    """Return the chosen or detected code field and its values, or else an empty name and row numbers."""
    from ...core.neighbours.gal import is_valid_code

    for field in [chosen_field] if chosen_field else table.find_label_fields()[::-1]:
        labels = table.read_labels(field)
        if chosen_field or (len(labels.names) == len(labels) and all(map(is_valid_code, labels.names))):
            return field, labels.at(range(len(labels)))
    return "", [str(row + 1) for row in range(table.row_count)]
