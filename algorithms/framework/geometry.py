"""Converts geometries to linear 2D types, and repairs and merges polygons."""

from collections.abc import Sequence

from qgis.core import Qgis, QgsGeometry, QgsRectangle, QgsWkbTypes

MAX_COORDINATE = 1e12
"""An upper bound on the absolute value of a valid coordinate, in any CRS unit."""
_SIMPLE_TYPES = {Qgis.WkbType.Point, Qgis.WkbType.LineString, Qgis.WkbType.Polygon, Qgis.WkbType.MultiPolygon}
_FACE_TYPES = {Qgis.WkbType.Triangle, Qgis.WkbType.TIN, Qgis.WkbType.PolyhedralSurface}


def exceeds_coordinate_range(geometry: QgsGeometry) -> bool:
    valid_extent = QgsRectangle(-MAX_COORDINATE, -MAX_COORDINATE, MAX_COORDINATE, MAX_COORDINATE)
    return not (geometry.isEmpty() or valid_extent.contains(geometry.boundingBox()))


def flatten_geometry(geometry: QgsGeometry) -> QgsGeometry:
    """Return the geometry as points, line strings or polygons, without Z or M values."""
    if geometry.isNull() or geometry.wkbType() in _SIMPLE_TYPES:
        return geometry
    # Unlike convertToStraightSegment, this also converts a curved type that happens to have no arcs.
    shape = geometry.constGet().segmentize()
    shape.dropZValue()
    shape.dropMValue()
    geometry = QgsGeometry(shape)
    return _dissolve_faces(geometry) if geometry.wkbType() in _FACE_TYPES else geometry


def _dissolve_faces(surface: QgsGeometry) -> QgsGeometry:
    # QGIS's own conversion to a multipolygon returns an empty one.
    from osgeo import ogr

    faces = QgsGeometry()
    faces.fromWkb(bytes(ogr.ForceToMultiPolygon(ogr.CreateGeometryFromWkb(surface.asWkb().data())).ExportToIsoWkb()))
    # Faces share edges, and those of a solid overlap, so the multipolygon is invalid.
    return faces.makeValid(Qgis.MakeValidMethod.Structure)


def extract_polygons(geometry: QgsGeometry) -> QgsGeometry:
    """Return the flattened polygons of any geometry as one multipolygon, which is null if there are none."""
    if geometry.type() == Qgis.GeometryType.Unknown and not geometry.isEmpty():
        members = map(extract_polygons, geometry.asGeometryCollection())
        polygons = [polygon for member in members if not member.isEmpty() for polygon in member.asGeometryCollection()]
        return QgsGeometry.collectGeometry(polygons)
    if geometry.type() != Qgis.GeometryType.Polygon:
        return QgsGeometry()
    polygons = QgsGeometry(flatten_geometry(geometry))
    polygons.convertToMultiType()
    return polygons


def repair_geometry(geometry: QgsGeometry) -> QgsGeometry:
    """Return `geometry` flattened and, if it is invalid, made valid."""
    geometry = flatten_geometry(geometry)
    if geometry.isEmpty() or geometry.isGeosValid():
        return geometry
    return geometry.makeValid(Qgis.MakeValidMethod.Structure)


def merge_geometries(geometries: Sequence[QgsGeometry]) -> QgsGeometry:
    """Return the union of `geometries`, which must be valid, as one multipart geometry."""
    union = QgsGeometry(geometries[0]) if len(geometries) == 1 else QgsGeometry.unaryUnion(geometries)
    if union.isEmpty():
        return QgsGeometry()
    if QgsWkbTypes.flatType(union.wkbType()) in _FACE_TYPES:
        union = flatten_geometry(union)
    union.convertToMultiType()
    return union
