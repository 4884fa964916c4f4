"""Projects a layer and its study region to metres, and builds the grid of a surface over them."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
from qgis.core import QgsCoordinateReferenceSystem, QgsCoordinateTransform

from ...core.arrays import Floats, Mask
from ...core.feedback import Feedback
from ...core.geometry.lattice import Lattice
from ...core.geometry.point_in_polygon import OUTSIDE, locate_points
from ...core.geometry.wkb import Rings
from ...core.messages import DataError, Message, ParameterLabel
from ..framework.data.table import Table
from ..framework.readers.geography import Geography, get_crs_name, transform_coordinates
from ..shared.inputs.row_selection import select_usable_rows
from .grid import SurfaceGrid
from .parameters import REGION

_MAX_UTM_LONGITUDE_RANGE = 12


class ProjectedLayer:
    """`x` and `y` are the rows' centroids in metres. `crs` is the layer's own, unless that distorts distances."""

    def __init__(self, table: Table, region: Table | None, feedback: Feedback, areas: Table | None = None) -> None:
        self.geography = geography = Geography(table, feedback)
        self._region, self._areas, self._feedback = region, areas, feedback
        self.crs, self.metres_per_unit = geography.crs, geography.metres_per_unit
        coordinates = geography.coordinates
        if coordinates.is_geographic and coordinates.is_known.any():
            self.crs, self.metres_per_unit = _choose_local_crs(coordinates.points[coordinates.is_known]), 1.0
            feedback.log_info(
                Message("The surface is in {crs}, which keeps distances true here.", crs=get_crs_name(self.crs))
            )
        self.x, self.y = self.project_points(geography.crs, *geography.centres)

    @cached_property
    def region_rings(self) -> Rings | None:
        return self.project_rings(Geography(self._region, self._feedback)) if self._region else None

    @cached_property
    def area_rings(self) -> Rings:
        """The layer's own polygons, or else those of `areas`."""
        if self._areas and not self.geography.table.has_polygons:
            return self.project_rings(Geography(self._areas, self._feedback))
        return self.project_rings(self.geography)

    @property
    def boundary_rings(self) -> Rings | None:
        """The study region, or else any areas."""
        return self.region_rings or (self.area_rings if self._areas or self.geography.table.has_polygons else None)

    def project_points(self, crs: QgsCoordinateReferenceSystem, x: Floats, y: Floats) -> tuple[Floats, Floats]:
        transform = QgsCoordinateTransform(crs, self.crs, self.geography.table.transform_context)
        x, y = transform_coordinates(transform, x, y, self._feedback)
        return x * self.metres_per_unit, y * self.metres_per_unit

    def project_rings(self, geography: Geography) -> Rings:
        x, y = self.project_points(geography.crs, geography.rings.x, geography.rings.y)
        if not np.isfinite(x + y).any():
            raise DataError("'{layer}' has no polygons here. Check it and its CRS.", layer=geography.table.name)
        return replace(geography.rings, x=x, y=y)

    def find_covered_cells(self, is_selected: Mask, lattice: Lattice) -> Mask:
        """Return an image of the cells whose centres lie in the selected areas."""
        # The index OUTSIDE selects the appended value.
        return np.append(is_selected, False)[lattice.rasterise_polygons(self.area_rings)]

    def select_rows(self, exclusion_masks: Mapping[Message, Mask]) -> Mask:
        """Return the rows that lie in the study region and in none of `exclusion_masks`, and log the others."""
        has_location = np.isfinite(self.x + self.y)
        masks = {Message("No location"): ~has_location, **exclusion_masks}
        if self.region_rings:
            is_outside = has_location & (locate_points(self.x, self.y, self.region_rings).shape_indices == OUTSIDE)
            if is_outside.sum() == has_location.sum():
                raise DataError(
                    "Every row of '{layer}' lies outside {parameter}. Check the CRS of both layers.",
                    layer=self.geography.table.name,
                    parameter=ParameterLabel(REGION.name),
                )
            masks[Message("Outside the study region")] = is_outside
        selection = select_usable_rows(masks)
        selection.log_exclusions(self._feedback)
        if not selection.is_usable.any():
            raise DataError(
                "No row of '{layer}' has a location and all of its values. Check the fields.",
                layer=self.geography.table.name,
            )
        return selection.is_usable

    def build_grid(
        self, is_usable: Mask, cell_size: float, *, side_count: int, max_cell_count: int, min_cell_size: float = 0.0
    ) -> SurfaceGrid:
        """Cover `boundary_rings`, or else the usable rows.

        If `cell_size` is 0, there are about `side_count` cells on a side, of at least `min_cell_size`.
        """
        boundary = self.boundary_rings
        x, y = (boundary.x, boundary.y) if boundary else (self.x[is_usable], self.y[is_usable])
        is_finite = np.isfinite(x + y)
        build_lattice = partial(
            Lattice.from_points,
            x[is_finite],
            y[is_finite],
            default_side_count=side_count,
            max_cell_count=max_cell_count,
            are_addresses=not boundary,
        )
        lattice = build_lattice(cell_size)
        if not cell_size and lattice.cell_size < min_cell_size:
            lattice = build_lattice(min_cell_size)
        self._feedback.log_info(
            Message(
                "The surface has {column_count:,} by {row_count:,} cells of {size}.",
                column_count=lattice.column_count,
                row_count=lattice.row_count,
                size=self.geography.format_distance(lattice.cell_size),
            )
        )
        mask = lattice.rasterise_polygons(boundary) != OUTSIDE if boundary else np.ones(lattice.shape, bool)
        return SurfaceGrid(lattice=lattice, mask=mask, crs=self.crs, metres_per_unit=self.metres_per_unit)


def _choose_local_crs(points: Floats) -> QgsCoordinateReferenceSystem:
    """Return the UTM zone of the geocentric `points`, or for a wide extent, a centred equal-area projection."""
    x, y, z = points.mean(axis=0)
    longitude, latitude = np.degrees([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))])
    offsets = (np.degrees(np.arctan2(points[:, 1], points[:, 0])) - longitude + 180) % 360 - 180
    if np.ptp(offsets) < _MAX_UTM_LONGITUDE_RANGE and abs(latitude) < 80:
        epsg_code = (32601 if latitude >= 0 else 32701) + int(longitude + 180) // 6 % 60
        return QgsCoordinateReferenceSystem(f"EPSG:{epsg_code}")
    return QgsCoordinateReferenceSystem.fromProj(
        f"+proj=laea +lat_0={latitude:.0f} +lon_0={longitude:.0f} +datum=WGS84"
    )
