"""Finds the area of each case, from its point or from its area code."""

from collections.abc import Callable

import numpy as np
from qgis.core import QgsCoordinateReferenceSystem, QgsCoordinateTransform

from ...core.arrays import Floats
from ...core.cases.coordinates import range_like_degrees
from ...core.cases.headings import named_like_degrees
from ...core.cases.tally import NO_POPULATION, CaseLocations, Loss, places_by_code
from ...core.feedback import Feedback
from ...core.geometry.point_in_polygon import OUTSIDE, PointLocationResult, locate_points
from ...core.messages import DataError, Message, ParameterLabel, format_list
from ...core.tables.area_counts import StratifiedCounts
from ...core.tables.codes import UNMATCHED, mismatch_hint
from ...core.tables.labels import Labels
from ..framework.readers.geography import get_crs_name, transform_coordinates
from .case_fields import select_detected_field
from .case_list import CaseList
from .case_parameters import AREA_ID, BOUNDARIES, CRS, MOSTLY_OUTSIDE, CaseListSettings
from .case_population import AreaPolygons, CasePopulation

_SAMPLE_SIZE = 1000
_OUTSIDE_REMEDY = Message(
    "If the list really covers a larger region, tick {parameter}.", parameter=ParameterLabel(MOSTLY_OUTSIDE.name)
)


def locate_cases(
    cases: CaseList, population: CasePopulation, settings: CaseListSettings, feedback: Feedback
) -> CaseLocations:
    """The rows of any message are indices into `population.counts.areas`."""
    if cases.points and (polygons := population.polygons):
        crs = _resolve_crs(*cases.points, cases.coordinate_fields, polygons.table.crs, settings, feedback)
        return _locate_by_point(*cases.points, crs, polygons, population.counts, settings, feedback)
    return _locate_by_code(cases, population.counts.areas, settings, feedback)


def _locate_by_code(cases: CaseList, areas: list[str], settings: CaseListSettings, feedback: Feedback) -> CaseLocations:
    fields = cases.candidates[AREA_ID]
    if len(fields) > 1:
        # Of 'state', 'county' and 'zip', only one holds the population's kind of area.
        fields = [field for field in fields if _is_mostly_matched(cases.columns[field], areas)] or fields
    field = settings.area_field or select_detected_field(AREA_ID, fields, feedback)
    locations, example = places_by_code(cases.columns[field], areas)
    if example:
        feedback.log_info(example)
    is_unmatched = locations.losses[1].cases
    if is_unmatched.sum() > (locations.area != UNMATCHED).sum() and not settings.allows_mostly_outside:
        codes = cases.columns[field].take(is_unmatched).names
        raise DataError(
            "Most cases have a code in '{field}' that matches no area, such as {codes}. {hint} {remedy}",
            field=field,
            codes=format_list(codes, max_count=3),
            hint=mismatch_hint(codes, areas),
            remedy=_OUTSIDE_REMEDY,
        )
    return locations


def _is_mostly_matched(codes: Labels, areas: list[str]) -> bool:
    try:
        return bool((places_by_code(codes, areas)[0].area != UNMATCHED).mean() > 0.5)
    except DataError:
        return False


def _locate_by_point(
    x: Floats,
    y: Floats,
    crs: QgsCoordinateReferenceSystem,
    polygons: AreaPolygons,
    counts: StratifiedCounts,
    settings: CaseListSettings,
    feedback: Feedback,
) -> CaseLocations:
    table, rings, codes, area_by_row = polygons.table, polygons.rings, polygons.codes, polygons.area_by_row
    if not table.crs.isValid():
        feedback.log_warning(Message("The boundaries have no CRS, so they are taken to be in that of the cases."))
    if not rings.vertex_counts.size:
        raise DataError(
            "'{layer}' has no polygons. Choose a layer of areas for {parameter}.",
            layer=table.name,
            parameter=ParameterLabel(BOUNDARIES.name),
        )
    transform = QgsCoordinateTransform(crs, table.crs, table.transform_context)
    # Ties go to the lowest code, so that the order of rows does not matter. Unpopulated areas rank last.
    is_unpopulated = (area_by_row == UNMATCHED) | (counts.population == 0).all(axis=1)[area_by_row]
    ranks = np.argsort(np.lexsort((np.array(codes.names)[codes.codes], is_unpopulated)))

    def find_polygons(x: Floats, y: Floats) -> PointLocationResult:
        return locate_points(*transform_coordinates(transform, x, y, feedback), rings, ranks, feedback)

    located, has_point = find_polygons(x, y), np.isfinite(x) & np.isfinite(y)
    is_outside = has_point & (located.shape_indices == OUTSIDE)
    if is_outside.sum() > has_point.sum() / 2 and not settings.allows_mostly_outside:
        raise DataError(
            "{outside:,} of {total:,} {total:point lies|points lie} outside every area. {cause} {remedy}",
            outside=is_outside.sum(),
            total=has_point.sum(),
            cause=_diagnose_outside_points(x[is_outside], y[is_outside], find_polygons, crs),
            remedy=_OUTSIDE_REMEDY,
        )
    if located.is_ambiguous.any():
        feedback.log_warning(
            Message(
                "Points on a border or in overlapping areas: {count:,}. Each counts once, in the area whose code "
                "comes first.",
                count=located.is_ambiguous.sum(),
            )
        )
    has_polygon = np.isin(np.arange(len(counts.areas)), area_by_row[rings.shape_of_part])
    if not has_polygon.all():
        feedback.log_warning(
            Message("There is no boundary to count cases in for {areas}.", np.flatnonzero(~has_polygon))
        )
    area_by_case = area_by_row[located.shape_indices]
    losses = (
        Loss("No location", ~has_point),
        Loss("Outside every area", is_outside),
        Loss(NO_POPULATION, area_by_case == UNMATCHED, Labels(codes.codes[located.shape_indices], codes.names)),
    )
    return CaseLocations(area_by_case, losses, has_polygon)


def _resolve_crs(
    x: Floats,
    y: Floats,
    coordinate_fields: list[str],
    boundary_crs: QgsCoordinateReferenceSystem,
    settings: CaseListSettings,
    feedback: Feedback,
) -> QgsCoordinateReferenceSystem:
    crs, layer_crs = settings.crs, settings.table.crs
    if not coordinate_fields and layer_crs.isValid():
        if crs.isValid() and crs != layer_crs:
            feedback.log_warning(
                Message(
                    "The points are read in the chosen CRS, not in their layer's {crs}.", crs=get_crs_name(layer_crs)
                )
            )
        return crs if crs.isValid() else layer_crs
    if crs.isValid() or not boundary_crs.isValid():
        return crs
    if not (named_like_degrees(coordinate_fields) or range_like_degrees(x, y)):
        raise DataError(
            "The coordinates are not degrees. Choose the {parameter} under the advanced parameters. The boundaries "
            "are in {crs}.",
            parameter=ParameterLabel(CRS.name),
            crs=get_crs_name(boundary_crs),
        )
    feedback.log_info(Message("The coordinates are taken as longitude and latitude in WGS 84."))
    return QgsCoordinateReferenceSystem("EPSG:4326")


def _diagnose_outside_points(
    x: Floats,
    y: Floats,
    find_polygons: Callable[[Floats, Floats], PointLocationResult],
    crs: QgsCoordinateReferenceSystem,
) -> Message:
    x, y = (values[:: x.size // _SAMPLE_SIZE + 1] for values in (x, y))
    if ((x == 0) & (y == 0)).mean() > 0.5:
        return Message("Most are at 0, 0, where geocoders put the addresses that they cannot find.")
    for cause, corrected in (
        (Message("X and Y seem to be swapped: X is the longitude or easting.", swapped=True), (y, x)),
        (Message("X seems to have the wrong sign: longitudes in the west are negative.", negated="x"), (-x, y)),
        (Message("Y seems to have the wrong sign: latitudes in the south are negative.", negated="y"), (x, -y)),
    ):
        if (find_polygons(*corrected).shape_indices != OUTSIDE).mean() > 0.5:
            return cause
    return Message(
        "They were read in {crs}. Check the {parameter}, and that of the boundaries.",
        crs=get_crs_name(crs),
        parameter=ParameterLabel(CRS.name),
    )
