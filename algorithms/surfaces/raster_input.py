"""Resamples a raster file to the grid of a surface."""

import numpy as np
from osgeo import gdal
from qgis.core import Qgis, QgsRasterLayer

from ...core.arrays import Floats
from ...core.geometry.lattice import Lattice
from ...core.messages import DataError
from ..framework.storage.gdal_errors import raise_gdal_errors
from ..framework.storage.location import RasterSource
from .projected_layer import ProjectedLayer


def read_raster(raster: RasterSource, layer: ProjectedLayer, lattice: Lattice, resampling: str) -> Floats:
    """Return the first band as an image, with NaN for no data. `resampling` is a GDAL method, such as "sum"."""
    width, height = lattice.cell_size * lattice.column_count, lattice.cell_size * lattice.row_count
    bounds = np.array([lattice.left, lattice.top - height, lattice.left + width, lattice.top]) / layer.metres_per_unit
    source, target = (crs.toWkt(Qgis.CrsWktVariant.PreferredGdal) for crs in (raster.crs, layer.crs))
    try:
        with raise_gdal_errors():
            first_band = gdal.Translate(
                "", raster.source, format="VRT", bandList=[1], unscale=True, outputType=gdal.GDT_Float64
            )
            warped = gdal.Warp(
                "",
                first_band,
                format="MEM",
                outputBounds=bounds.tolist(),
                width=lattice.column_count,
                height=lattice.row_count,
                resampleAlg=resampling,
                dstNodata=np.nan,
                **({"srcSRS": source, "dstSRS": target} if source and target else {}),
            )
            image = np.frombuffer(warped.ReadRaster(), np.float64).reshape(lattice.shape)
    except RuntimeError as error:
        raise DataError("Cannot read '{layer}'. {reason}", layer=raster.name, reason=str(error)) from None
    if not np.isfinite(image).any():
        raise DataError("'{layer}' has no values where the data are. Check its extent and its CRS.", layer=raster.name)
    return np.where(np.isfinite(image), image, np.nan)


def measure_pixel_size(raster: RasterSource, layer: ProjectedLayer) -> float:
    """Return the geometric mean of a pixel's sides in metres, at the median position of `layer`."""
    raster_layer = QgsRasterLayer(raster.source, raster.name, "gdal")
    width, height = raster_layer.rasterUnitsPerPixelX(), raster_layer.rasterUnitsPerPixelY()
    left, bottom = map(np.nanmedian, layer.geography.transform_centres(raster.crs))
    x, y = layer.project_points(raster.crs, left + np.array([0, width, 0]), bottom + np.array([0, 0, height]))
    return float(np.nan_to_num(np.sqrt(np.hypot(x[1:] - x[0], y[1:] - y[0]).prod())))
