"""Writes a raster as a styled GeoTIFF."""

from dataclasses import dataclass

import numpy as np
from osgeo import gdal
from qgis.core import (
    Qgis,
    QgsColorRampShader,
    QgsMapLayer,
    QgsProcessingUtils,
    QgsRasterLayer,
    QgsRasterShader,
    QgsSingleBandPseudoColorRenderer,
)
from qgis.PyQt.QtGui import QColor

from ....core.arrays import round_to_significant_digits
from ....core.feedback import Feedback
from ....core.messages import DataError, ParameterLabel
from ..data.result import Raster
from ..data.style import Style
from ..definitions.outputs import FileOutput
from ..storage.gdal_errors import raise_gdal_errors
from .context import WriteContext
from .post_processor import LayerPostProcessor, can_save_style

_NO_DATA = -9999.0
# With more digits, a smooth surface could be inverted to the cases in each cell.
_SIGNIFICANT_DIGITS = 3


def write_raster(raster: Raster, output: FileOutput, context: WriteContext) -> None:
    destination = context.resolve_file(output)
    path = context.results[output.name]
    if destination.suffix not in (".tif", ".tiff"):
        raise DataError(
            "{parameter} is '{path}', but must be a GeoTIFF. End its name in .tif.",
            parameter=ParameterLabel(output.name),
            path=path,
        )
    staged_path = str(destination.stage(context.transaction))
    try:
        _write_geotiff(raster, staged_path, context.feedback)
    except RuntimeError as error:
        raise destination.build_write_error(context.transaction.resolve_staged_paths(str(error))) from None
    post_processor = RasterPostProcessor(
        source=path,
        staged_source=staged_path,
        destination=destination,
        provenance=context.build_provenance(),
        style=raster.style,
        saves_style=can_save_style(destination, context),
        band_number=list(raster.bands).index(raster.styled_band) + 1,
    )
    post_processor.stage_style(context)
    context.post_processors.append(post_processor)


def _write_geotiff(raster: Raster, path: str, feedback: Feedback) -> None:
    height, width = raster.mask.shape
    with raise_gdal_errors():
        dataset = gdal.GetDriverByName("MEM").Create("", width, height, len(raster.bands), gdal.GDT_Float32)
        dataset.SetGeoTransform(raster.geotransform)
        dataset.SetProjection(raster.crs.toWkt(Qgis.CrsWktVariant.PreferredGdal))
        for number, (name, values) in enumerate(raster.bands.items(), 1):
            feedback.set_progress(number / len(raster.bands))
            image, band = (
                round_to_significant_digits(values.reshape(height, width), _SIGNIFICANT_DIGITS),
                dataset.GetRasterBand(number),
            )
            band.SetDescription(name)
            band.SetNoDataValue(_NO_DATA)
            pixels = np.where(raster.mask & np.isfinite(image), image.clip(-1e38, 1e38), _NO_DATA).astype(np.float32)
            band.WriteRaster(0, 0, width, height, pixels.tobytes())
        gdal.GetDriverByName("GTiff").CreateCopy(path, dataset, options=["COMPRESS=DEFLATE"])


@dataclass(frozen=True, kw_only=True)
class RasterPostProcessor(LayerPostProcessor):
    layer_hint = QgsProcessingUtils.LayerHint.Raster
    style: Style
    band_number: int

    def stage_style(self, context: WriteContext) -> None:
        options = QgsRasterLayer.LayerOptions(loadDefaultStyle=False)
        options.skipCrsValidation = True
        layer = QgsRasterLayer(self.staged_source, "", "gdal", options)
        if not layer.isValid():
            raise self.destination.build_write_error("")
        if self.saves_style:
            self.apply_styling(layer)
            categories = QgsMapLayer.StyleCategory.AllStyleCategories
            for error, is_saved in (layer.saveDefaultMetadata(), layer.saveDefaultStyle(categories)):
                if not is_saved:
                    raise self.destination.build_write_error(context.transaction.resolve_staged_paths(error))

    def apply_styling(self, layer: QgsRasterLayer) -> None:
        # QGIS assigns a value that equals a break to the class below, and `Style` to the class above.
        upper_bounds = [np.inf, *(value - 1e-6 * abs(value) for value in self.style.breaks)]
        items = [
            QgsColorRampShader.ColorRampItem(bound, QColor(style_class.colour), style_class.label)
            for bound, style_class in zip(upper_bounds, self.style.classes)
        ]
        ramp = QgsColorRampShader(upper_bounds[-1], upper_bounds[1], None, Qgis.ShaderInterpolationMethod.Discrete)
        ramp.setColorRampItemList(items[::-1])
        shader = QgsRasterShader()
        shader.setRasterShaderFunction(ramp)
        renderer = QgsSingleBandPseudoColorRenderer(layer.dataProvider(), self.band_number, shader)
        renderer.setClassificationMin(upper_bounds[-1])
        renderer.setClassificationMax(upper_bounds[1])
        layer.setRenderer(renderer)
        super().apply_styling(layer)
