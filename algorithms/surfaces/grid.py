"""A georeferenced lattice, which converts values and masks on its cells to outputs."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from qgis.core import Qgis, QgsCoordinateReferenceSystem, QgsGeometry, QgsRectangle

from ...core.arrays import Floats, Mask
from ...core.geometry.lattice import Lattice
from ...core.messages import DataError
from ..framework.data.provenance import RunMetadata
from ..framework.data.result import Geometries, Raster
from ..framework.data.style import Style
from ..framework.geometry import merge_geometries


@dataclass(frozen=True, kw_only=True)
class SurfaceGrid:
    lattice: Lattice
    """In metres."""
    mask: Mask
    """An image of the cells that may be shown."""
    crs: QgsCoordinateReferenceSystem
    metres_per_unit: float

    @property
    def run_metadata(self) -> RunMetadata:
        return {"cell size": self.lattice.cell_size}

    def build_raster(self, bands: Mapping[str, Floats], mask: Mask, style: Style, styled_band: str) -> Raster:
        if not (mask.ravel() & np.isfinite(bands[styled_band]).ravel()).any():
            raise DataError(
                "There are too few people for any part of the surface to be shown. Use more data, or larger cells."
            )
        left, top, size = self.lattice.left, self.lattice.top, self.lattice.cell_size
        geotransform = [value / self.metres_per_unit for value in (left, size, 0, top, 0, -size)]
        return Raster(
            bands=bands, mask=mask, geotransform=geotransform, crs=self.crs, style=style, styled_band=styled_band
        )

    def polygonise_masks(self, masks: Iterable[Mask]) -> Geometries:
        """Return one multipolygon for each mask. They are built only when they are written."""
        return Geometries(map(self._polygonise_mask, masks), Qgis.WkbType.MultiPolygon, self.crs)

    def _polygonise_mask(self, mask: Mask) -> QgsGeometry:
        lattice = self.lattice
        x = (lattice.left + lattice.cell_size * np.arange(lattice.column_count + 1)) / self.metres_per_unit
        y = (lattice.top - lattice.cell_size * np.arange(lattice.row_count + 1)) / self.metres_per_unit
        # One rectangle for each run of cells in a row, because a union of single cells is slow.
        edges = np.argwhere(np.diff(mask, prepend=False, append=False))
        runs = zip(edges[::2], edges[1::2])
        rectangles = (QgsRectangle(x[start], y[row + 1], x[stop], y[row]) for (row, start), (_, stop) in runs)
        return merge_geometries(list(map(QgsGeometry.fromRect, rectangles)))
