"""The CRS and extent in which a layer is drawn on a page."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCoordinateTransformContext,
    QgsCsException,
    QgsFeature,
    QgsFeatureRequest,
    QgsLineString,
    QgsRectangle,
    QgsUnitTypes,
)

from ...core.arrays import Floats
from ...core.geometry.longitudes import find_longitude_range, unwrap_interval

_WGS84 = "EPSG:4326"
# In grads, so that it covers both angular units and longitudes that run from 0.
_VALID_ANGLES = QgsRectangle(-400, -100, 400, 100)
# Wider layers are measured part by part: their bounding box may span 180°, and fits loosely once projected.
_MAX_SIMPLE_WIDTH_DEGREES = 20
# Beyond this, an azimuthal projection distorts distances too much for a scale bar.
_MAX_AZIMUTHAL_WIDTH_DEGREES = 180
# Half of the equator. A projected layer wider than this may be split at its projection's antimeridian.
_MIN_SPLIT_WIDTH_METRES = 2e7

type FeatureReader = Callable[[QgsFeatureRequest], Iterable[QgsFeature]]


@dataclass(frozen=True)
class MapView:
    crs: QgsCoordinateReferenceSystem
    extent: QgsRectangle
    has_uniform_scale: bool = True


def build_map_view(crs: QgsCoordinateReferenceSystem, extent: QgsRectangle, read_features: FeatureReader) -> MapView:
    """Return an equal-area view centred on the features, for a layer in degrees or one that is split at 180°.

    Any other layer keeps its `crs` and `extent`, as does one whose coordinates are invalid in `crs`.
    """
    native_view = MapView(crs, extent, crs.isValid())
    width_metres = extent.width() * QgsUnitTypes.fromUnitToUnitFactor(crs.mapUnits(), Qgis.DistanceUnit.Meters)
    if not crs.isValid() or not (crs.isGeographic() or width_metres > _MIN_SPLIT_WIDTH_METRES):
        return native_view
    unscaled_view = MapView(crs, extent, has_uniform_scale=False)
    if crs.isGeographic() and not _VALID_ANGLES.contains(extent):
        return unscaled_view
    try:
        boxes = _read_boxes(crs, extent, read_features)
        if not np.isfinite(boxes).all():
            return unscaled_view
        west, east = find_longitude_range(boxes[:, 0], boxes[:, 2])
        if east - west > _MAX_AZIMUTHAL_WIDTH_DEGREES and not crs.isGeographic():
            return unscaled_view
        view = _build_centred_view(boxes, west, east)
    except QgsCsException:
        return unscaled_view
    return view if view.extent.isFinite() else unscaled_view


def _read_boxes(crs: QgsCoordinateReferenceSystem, extent: QgsRectangle, read_features: FeatureReader) -> Floats:
    """Rows of (west, south, east, north) in WGS 84 that cover the layer. `east` exceeds 180 for a box across 180°."""
    transform = build_transform(crs, QgsCoordinateReferenceSystem(_WGS84))
    if crs.isGeographic() and extent.width() <= _MAX_SIMPLE_WIDTH_DEGREES:
        box = transform.transformBoundingBox(extent, Qgis.TransformDirection.Forward, True)
        east = box.xMaximum() + 360 * (box.xMaximum() < box.xMinimum())
        return np.array([[box.xMinimum(), box.yMinimum(), east, box.yMaximum()]])
    boxes = []
    for feature in read_features(QgsFeatureRequest().setNoAttributes()):
        geometry = feature.geometry()
        geometry.transform(transform)
        for part in geometry.constParts():
            if part.isEmpty():
                continue
            box = part.boundingBox()
            west, east = box.xMinimum(), box.xMaximum()
            if east - west > 180:
                west, east = unwrap_interval(np.array([vertex.x() for vertex in part.vertices()]))
            boxes.append((west, box.yMinimum(), east, box.yMaximum()))
    return np.array(boxes or [(0, 0, 0, 0)], float)


def _build_centred_view(boxes: Floats, west: float, east: float) -> MapView:
    longitude, latitude = (west + east) / 2, (boxes[:, 1].min() + boxes[:, 3].max()) / 2
    is_azimuthal = east - west <= _MAX_AZIMUTHAL_WIDTH_DEGREES
    projection = f"laea +lat_0={latitude:.3f}" if is_azimuthal else "eqearth"
    crs = QgsCoordinateReferenceSystem.fromProj(
        f"+proj={projection} +lon_0={(longitude + 180) % 360 - 180:.3f} +ellps=WGS84"
    )
    transform = build_transform(QgsCoordinateReferenceSystem(_WGS84), crs)
    # A box's extremes lie at its corners, or where it is nearest to the central meridian or the equator.
    shift = 360 * ((longitude - (boxes[:, 0] + boxes[:, 2]) / 2) / 360).round()
    wests, easts = boxes[:, 0] + shift, boxes[:, 2] + shift
    x = np.repeat([wests, np.clip(longitude, wests, easts), easts], 3, axis=0).ravel()
    y = np.tile([boxes[:, 1], np.clip(0, boxes[:, 1], boxes[:, 3]), boxes[:, 3]], (3, 1)).ravel()
    points = QgsLineString(x.tolist(), y.clip(-90, 90).tolist())
    points.transform(transform)
    return MapView(crs, points.boundingBox(), is_azimuthal)


def build_transform(
    source: QgsCoordinateReferenceSystem, destination: QgsCoordinateReferenceSystem
) -> QgsCoordinateTransform:
    transform = QgsCoordinateTransform(source, destination, QgsCoordinateTransformContext())
    # A datum shift is invisible on a page, so a missing grid must not raise a warning.
    transform.setBallparkTransformsAreAppropriate(True)
    return transform
