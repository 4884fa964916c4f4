"""A layer's geometries as arrays: its rings, each feature's centre, and coordinates that give true distances."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCsException,
    QgsFeatureRequest,
    QgsGeometry,
    QgsLineString,
    QgsUnitTypes,
)

from ....core.arrays import Floats, Mask, round_near_zero
from ....core.feedback import Feedback
from ....core.geometry.centroids import compute_centroids
from ....core.geometry.coordinates import Coordinates
from ....core.geometry.wkb import Rings, read_points, read_rings
from ....core.messages import DataError, Message
from ..data.table import Table
from ..geometry import MAX_COORDINATE, flatten_geometry
from ..text import tr

_BATCH_SIZE = 20_000
_MAX_DISTORTION = 0.02


class Geography:
    """Lazily evaluated geometry arrays, in the row order of `table`."""

    def __init__(self, table: Table, feedback: Feedback) -> None:
        self.table, self._feedback = table, feedback
        self.crs = table.crs

    def _iterate_geometries(self, rows: list[int]) -> Iterator[QgsGeometry]:
        """Yield each geometry and append its row index to `rows`, because the iteration order can vary."""
        table = self.table
        if not table.has_geometry:
            raise DataError(
                "'{layer}' is a table with no shapes. Choose a layer of areas or points. Expected Counts can put a "
                "table on its boundaries.",
                layer=table.name,
            )
        for row, feature in table.iterate_rows(QgsFeatureRequest().setNoAttributes()):
            if not len(rows) % 256:
                self._feedback.check_cancelled()
            rows.append(row)
            yield feature.geometry()

    @cached_property
    def rings(self) -> Rings:
        rows: list[int] = []
        rings = read_rings(flatten_geometry(geometry).asWkb().data() for geometry in self._iterate_geometries(rows))
        rings = replace(rings, shape_of_part=np.array(rows, np.intp)[rings.shape_of_part])
        if (is_invalid := ~(np.maximum(np.abs(rings.x), np.abs(rings.y)) < MAX_COORDINATE)).any():
            self.table.raise_for_invalid_coordinates(np.repeat(rings.shape_of_ring, rings.vertex_counts)[is_invalid])
        return replace(rings, x=round_near_zero(rings.x), y=round_near_zero(rings.y))

    @cached_property
    def centres(self) -> tuple[Floats, Floats]:
        """The centroids' (x, y) in the layer's CRS, with NaN for a null geometry."""
        if self.table.has_polygons:
            return compute_centroids(self.rings, self.table.row_count, self.crs.isGeographic())
        rows: list[int] = []
        centroids = (
            geometry if geometry.wkbType() == Qgis.WkbType.Point else geometry.centroid()
            for geometry in self._iterate_geometries(rows)
        )
        x, y = read_points([centroid.asWkb().data() for centroid in centroids])
        if (is_invalid := np.maximum(np.abs(x), np.abs(y)) >= MAX_COORDINATE).any():
            self.table.raise_for_invalid_coordinates(np.array(rows)[is_invalid])
        return round_near_zero(x[np.argsort(rows)]), round_near_zero(y[np.argsort(rows)])

    def transform_centres(self, crs: QgsCoordinateReferenceSystem) -> tuple[Floats, Floats]:
        transform = QgsCoordinateTransform(self.crs, crs, self.table.transform_context)
        return transform_coordinates(transform, *self.centres, self._feedback)

    @cached_property
    def coordinates(self) -> Coordinates:
        """In metres, unless the layer has no CRS."""
        x, y = self.centres
        if self.crs.isGeographic():
            return self._convert_to_geographic(x, y)
        if not self.crs.isValid():
            self._feedback.log_warning(
                Message("'{layer}' has no CRS, so distances are in its own units.", layer=self.table.name)
            )
        if self._measure_distortion() > _MAX_DISTORTION:
            self._feedback.log_info(Message("The layer's CRS distorts distances, so they are measured on the globe."))
            return self._convert_to_geographic(x, y)
        return Coordinates.from_planar(x * self.metres_per_unit, y * self.metres_per_unit)

    def convert_points(self, x: Floats, y: Floats) -> Coordinates:
        """Convert `x` and `y` from the layer's CRS to the coordinate system of `coordinates`."""
        if self.coordinates.is_geographic:
            return self._convert_to_geographic(x, y)
        return Coordinates.from_planar(x * self.metres_per_unit, y * self.metres_per_unit)

    @property
    def metres_per_unit(self) -> float:
        return QgsUnitTypes.fromUnitToUnitFactor(self.crs.mapUnits(), Qgis.DistanceUnit.Meters)

    def _convert_to_geographic(self, x: Floats, y: Floats) -> Coordinates:
        geographic_crs = self.crs.toGeographicCrs()
        # The French NTF systems use grads as their angular unit.
        if 'UNIT["grad"' in geographic_crs.toWkt():
            geographic_crs = QgsCoordinateReferenceSystem("EPSG:4326")
        if geographic_crs == self.crs:
            return Coordinates.from_geographic(x, y)
        transform = QgsCoordinateTransform(self.crs, geographic_crs, self.table.transform_context)
        return Coordinates.from_geographic(*transform_coordinates(transform, x, y, self._feedback))

    def _measure_distortion(self) -> float:
        """Return the maximum relative scale error at the extreme centroids. In Web Mercator it can exceed 1."""
        x, y = self.centres
        if not self.crs.toGeographicCrs().isValid() or np.isnan(x + y).all():
            return 0.0
        extreme_rows = [arg_extreme(values) for values in (x, y) for arg_extreme in (np.nanargmin, np.nanargmax)]
        steps = self._convert_to_geographic(
            (x[extreme_rows] + [[0], [1], [0]]).ravel(), (y[extreme_rows] + [[0], [0], [1]]).ravel()
        )
        lengths = steps.compute_distances(np.arange(4, 12), np.arange(8) % 4)
        return float(np.nan_to_num(np.abs(lengths / self.metres_per_unit - 1)).max())

    def format_distance(self, distance: float) -> str:
        """Format a distance between `coordinates`, with its unit."""
        if not self.crs.isValid():
            return tr("{length:amount} map units", length=distance)
        if distance >= 10_000:
            return tr("{length:amount} km", length=round(distance / 1000, 1))
        return tr("{length:amount} m", length=round(distance, 2))


def get_crs_name(crs: QgsCoordinateReferenceSystem) -> str:
    return crs.authid() or crs.userFriendlyIdentifier()


def transform_coordinates(
    transform: QgsCoordinateTransform, x: Floats, y: Floats, feedback: Feedback
) -> tuple[Floats, Floats]:
    """Apply `transform` to `x` and `y`, with NaN for a point that fails."""
    source, target = transform.sourceCrs(), transform.destinationCrs()
    if not (source.isValid() and target.isValid()) or source == target:
        return x, y
    if not transform.isValid():
        raise DataError(
            "QGIS cannot convert {source_crs} to {target_crs}. Check both CRS.",
            source_crs=get_crs_name(source),
            target_crs=get_crs_name(target),
        )
    rows, transformed = np.flatnonzero(_is_valid_position(source, x, y)), np.full((2, x.size), np.nan)
    pending = np.array_split(rows, rows.size // _BATCH_SIZE + 1)
    while pending:
        feedback.check_cancelled()
        batch = pending.pop()
        # A line string transforms the whole batch in one QGIS call.
        line = QgsLineString(x[batch].tolist(), y[batch].tolist())
        try:
            line.transform(transform)
        except QgsCsException:
            pending += np.array_split(batch, 2) if batch.size > 1 else []
            continue
        transformed[:, batch] = np.frombuffer(line.asWkb().data(), np.float64, offset=9).reshape(-1, 2).T
    transformed[:, ~_is_valid_position(target, *transformed)] = np.nan
    return transformed[0], transformed[1]


def _is_valid_position(crs: QgsCoordinateReferenceSystem, x: Floats, y: Floats) -> Mask:
    return (np.abs(x) <= 360) & (np.abs(y) <= 90) if crs.isGeographic() else np.isfinite(x) & np.isfinite(y)
