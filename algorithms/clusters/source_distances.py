"""Measures each area's distance from a suspected source of risk: points, lines or polygons."""

import numpy as np
from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCsException,
    QgsFeatureRequest,
    QgsGeometry,
    QgsPoint,
)

from ...core.arrays import Floats
from ...core.clusters.stone import compute_source_distances
from ...core.feedback import Feedback
from ...core.messages import DataError, ParameterLabel
from ..framework.data.table import Table
from ..framework.geometry import flatten_geometry
from ..framework.readers.geography import Geography

_SEGMENT_COUNT = 20_000


def read_source_geometries(table: Table, crs: QgsCoordinateReferenceSystem) -> list[QgsGeometry]:
    """Return the non-empty geometries of `table`, transformed to `crs`."""
    transform = QgsCoordinateTransform(table.crs, crs, table.transform_context)
    rows = table.iterate_rows(QgsFeatureRequest().setNoAttributes())
    geometries = [flatten_geometry(feature.geometry()) for _, feature in rows if not feature.geometry().isEmpty()]
    if not geometries:
        raise DataError("'{layer}' holds no shapes. Choose a layer that shows the source.", layer=table.name)
    try:
        for geometry in geometries:
            geometry.transform(transform)
    except QgsCsException:
        raise DataError("'{layer}' cannot be put on the areas' map. Check its CRS.", layer=table.name) from None
    return geometries


def measure_source_distances(
    geometries: list[QgsGeometry], geography: Geography, parameter_name: str, feedback: Feedback
) -> Floats:
    """Return the distance from each area's centre to the nearest geometry, or 0 inside a polygon."""
    segment_length = sum(geometry.length() for geometry in geometries) / _SEGMENT_COUNT
    vertices = []
    for geometry in geometries:
        feedback.check_cancelled()
        densified = geometry.densifyByDistance(segment_length) if geometry.length() > 0 else geometry
        vertices += [(vertex.x(), vertex.y()) for vertex in densified.vertices()]
    east, north = np.reshape(vertices, (-1, 2)).T
    is_in_range = not geography.crs.isGeographic() or ((np.abs(east) <= 360) & (np.abs(north) <= 90)).all()
    if not (vertices and is_in_range and (sources := geography.convert_points(east, north)).is_known.all()):
        raise DataError(
            "{parameter} cannot be put on the areas' map. Check its coordinates and its CRS.",
            parameter=ParameterLabel(parameter_name),
        )
    distances, (x, y) = compute_source_distances(geography.coordinates, sources), geography.centres
    for geometry in geometries:
        if geometry.type() == Qgis.GeometryType.Polygon:
            feedback.check_cancelled()
            box, engine = geometry.boundingBox(), QgsGeometry.createGeometryEngine(geometry.constGet())
            engine.prepareGeometry()
            is_in_box = (x >= box.xMinimum()) & (x <= box.xMaximum()) & (y >= box.yMinimum()) & (y <= box.yMaximum())
            distances[[row for row in np.flatnonzero(is_in_box) if engine.intersects(QgsPoint(x[row], y[row]))]] = 0
    return distances
