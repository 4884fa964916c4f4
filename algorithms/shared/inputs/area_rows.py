"""Relates the rows of a table of counts to areas: finds totals and repeated areas, and merges an area's rows."""

import itertools

import numpy as np
from qgis.core import QgsGeometry

from ....core.arrays import Floats, Mask
from ....core.feedback import Feedback
from ....core.messages import DataError, ParameterLabel
from ....core.tables.labels import Labels
from ....core.tables.totals import total_areas
from ...framework.data.table import Table
from ...framework.geometry import merge_geometries, repair_geometry
from ...framework.readers.derived_table import AreaCodeTable
from ..parameters.count_table import AREA_ID
from .counts import check_split_areas

_GEOMETRY_SAMPLE_SIZE = 1000


def find_total_rows(table: Table, area_field: str, measures: Floats) -> Mask:
    """Check that `table` has one row for each area, apart from totals. `measures` stacks cases and population."""
    is_total = np.zeros(measures.shape[1], bool)
    if table.has_geometry:
        _check_repeated_geometries(table)
        check_split_areas(table, *measures)
        return is_total
    fields = [area_field] if area_field else table.find_label_fields()
    labels = [table.read_labels(field) for field in fields]
    if labels and is_total.size > 3 and all(1 < len(column.names) <= len(column) / 2 for column in labels):
        raise DataError(
            "The values of '{field}' repeat, so the table seems to have several rows for each area. Choose the "
            "{parameter}, and the strata if it has any.",
            field=fields[-1],
            parameter=ParameterLabel(AREA_ID.name),
        )
    is_complete = ~np.isnan(measures[:, ~np.isnan(measures).all(axis=0)]).any(axis=1)
    for column in labels:
        is_total |= total_areas(column.at(np.arange(is_total.size)), np.nan_to_num(measures), is_complete)
    return is_total


def _check_repeated_geometries(table: Table) -> None:
    """Reject duplicate geometries, as in a long table joined to boundaries, where only the top row would be drawn."""
    rows = itertools.islice(table.iterate_rows(), _GEOMETRY_SAMPLE_SIZE) if table.has_polygons else ()
    hashes = [hash(geometry.asWkb()) for _, feature in rows if not (geometry := feature.geometry()).isEmpty()]
    if len(set(hashes)) < 0.9 * len(hashes):
        raise DataError(
            "Many rows of '{layer}' have the same shape, so it seems to have several rows for each area. Choose the "
            "{parameter}, and the strata if it has any.",
            layer=table.name,
            parameter=ParameterLabel(AREA_ID.name),
        )


def merge_area_rows(
    table: Table, area_field: str, row_codes: Labels, area_codes: list[str], feedback: Feedback
) -> AreaCodeTable:
    """Return one row for each of `area_codes`. An area's rows may repeat one geometry, or each hold a part of it."""
    first_row_by_code = dict(zip(row_codes.names, row_codes.first_rows().tolist()))
    geometries = None
    if table.has_geometry:
        parts: dict[str, dict[int, QgsGeometry]] = {code: {} for code in row_codes.names}
        for row, feature in table.iterate_rows():
            feedback.check_cancelled()
            if feature.hasGeometry():
                parts[row_codes.at([row])[0]].setdefault(hash(feature.geometry().asWkb()), feature.geometry())
        area_parts = (list(parts[code].values()) for code in area_codes)
        geometries = [
            merge_geometries(list(map(repair_geometry, polygons)) if len(polygons) > 1 else polygons)
            for polygons in area_parts
        ]
    return AreaCodeTable(table, area_field, [first_row_by_code[code] for code in area_codes], geometries)
