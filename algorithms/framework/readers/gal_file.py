"""Matches a GAL file's areas to a layer's rows."""

from pathlib import Path

import numpy as np

from ....core.messages import DataError, format_list
from ....core.neighbours.gal import GalFile, format_header_name, parse_gal
from ....core.neighbours.graph import Graph
from ....core.tables.codes import best_field
from ....core.tables.grid import as_utf8
from ..data.table import Table
from .geography import Geography

_MIN_TESTABLE_AREA_COUNT = 20


def read_gal_graph(path: Path, geography: Geography) -> Graph:
    try:
        gal = parse_gal(path.name, as_utf8(path.name, path.read_bytes()).decode())
    except OSError as error:
        raise DataError("Cannot read '{file}'. {reason}", file=path, reason=error.strerror or "") from None
    areas = geography.table
    matching_fields = (name for name in areas.fields.names() if format_header_name(name) == gal.id_field)
    field = areas.find_field(gal.id_field) or next(matching_fields, None)
    if not gal.has_row_numbers:
        return _match_by_field(gal, areas, field or _find_code_field(gal, areas))
    # Row numbers match any layer, and an export can reassign them.
    candidates = [_match_by_field(gal, areas, field)] if field else _list_numbered_matches(gal, areas)
    for graph in candidates:
        if not (areas.has_geometry and _has_random_links(graph, geography)):
            return graph
    raise DataError(
        "'{file}' identifies areas by row number, and its neighbours are not near each other in this layer, so the "
        "row order differs. Use the layer that it was created from, or create the file again with an area code.",
        file=path.name,
    )


def _match_by_field(gal: GalFile, areas: Table, field: str) -> Graph:
    return gal.align_by_code(areas.read_labels(field).at(np.arange(areas.row_count)))


def _list_numbered_matches(gal: GalFile, areas: Table) -> list[Graph]:
    """Return a graph aligned by each field whose values equal `gal.codes`, and one aligned by row number."""
    areas.prefetch(*areas.fields.names())
    fields = [name for name in areas.fields.names() if set(areas.read_labels(name).names) == set(gal.codes)]
    return [*(_match_by_field(gal, areas, field) for field in fields), gal.align_by_row_number(areas.row_count)]


def _find_code_field(gal: GalFile, areas: Table) -> str:
    areas.prefetch(*areas.fields.names())
    try:
        return best_field(gal.codes, {name: areas.read_labels(name) for name in areas.fields.names()})
    except DataError:
        raise DataError(
            "Cannot tell which field of '{layer}' holds the codes in '{file}', such as {codes}. Choose the file made "
            "for this layer, or end its first line with the field's name.",
            layer=areas.name,
            file=gal.name,
            codes=format_list(gal.codes, max_count=3),
        ) from None


def _has_random_links(graph: Graph, geography: Geography) -> bool:
    first, second = graph.links
    if len(graph) < _MIN_TESTABLE_AREA_COUNT or not 0 < first.size < len(graph) ** 2 / 4:
        return False
    permuted_indices = np.random.default_rng(0).permutation(second)
    linked_distance, random_distance = (
        np.nanmean(geography.coordinates.compute_distances(first, other)) for other in (second, permuted_indices)
    )
    return bool(linked_distance > 0.7 * random_distance)
