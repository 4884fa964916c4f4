"""Renders maps as PNG images. The areas are rasterised once, by row number, and each map is a palette lookup."""

import base64
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from qgis.core import (
    QgsCoordinateTransformContext,
    QgsCsException,
    QgsDistanceArea,
    QgsFeatureRequest,
    QgsLayoutUtils,
    QgsPointXY,
)
from qgis.PyQt.QtCore import QBuffer, QIODevice, Qt
from qgis.PyQt.QtGui import QColor, QImage, QPainter, QTransform

from .....core.arrays import Integers, Mask
from .....core.feedback import Feedback
from ....framework.data.table import Table
from ....framework.map_view import build_map_view, build_transform

# In pixels.
_MAX_WIDTH, _MAX_HEIGHT, _MARGIN = 1800, 1500, 12
_MAX_BORDERED_AREA_COUNT = 4000
_PROGRESS_INTERVAL = 2048
# The first entries of every palette, and their indices.
_BASE_PALETTE = ("#ffffff", "#8c8c8c", "#787878", "#ffffff", "#000000")
_BACKGROUND, _BORDER, _PATTERN, _CASING, _OUTLINE = range(len(_BASE_PALETTE))


class MapImage:
    def __init__(self, areas: Table, feedback: Feedback) -> None:
        self._view = build_map_view(areas.crs, areas.extent, areas.get_features)
        extent = self._view.extent
        map_width, map_height = (max(side, 1e-9) for side in (extent.width(), extent.height()))
        scale = min(_MAX_WIDTH / map_width, _MAX_HEIGHT / map_height)
        self.width, self.height = round(map_width * scale) + 2 * _MARGIN, round(map_height * scale) + 2 * _MARGIN
        to_pixels = QTransform().translate(_MARGIN, _MARGIN).scale(scale, -scale)
        self._index_image = self._draw_areas(
            areas, to_pixels.translate(-extent.xMinimum(), -extent.yMaximum()), feedback
        )
        pixel_bytes = self._index_image.constBits().asstring(4 * self.width * self.height)
        # 0 is the background, and row r is r + 1.
        self._pixels = np.frombuffer(pixel_bytes, np.uint32).reshape(self.height, self.width) & 0xFFFFFF
        self._borders = _find_edges(self._pixels if areas.row_count <= _MAX_BORDERED_AREA_COUNT else self._pixels > 0)

    def _draw_areas(self, areas: Table, to_pixels: QTransform, feedback: Feedback) -> QImage:
        image = QImage(self.width, self.height, QImage.Format.Format_RGB32)
        image.fill(0xFF000000)
        painter, transform = QPainter(image), build_transform(areas.crs, self._view.crs)
        try:
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setTransform(to_pixels if areas.has_polygons else QTransform())
            for index, (row, feature) in enumerate(areas.iterate_rows(QgsFeatureRequest().setNoAttributes())):
                if not index % _PROGRESS_INTERVAL:
                    feedback.set_progress(index / areas.row_count)
                geometry, colour = feature.geometry(), QColor(row + 1)
                if geometry.isEmpty():
                    continue
                try:
                    geometry.transform(transform)
                except QgsCsException:
                    continue
                if areas.has_polygons:
                    painter.fillPath(geometry.constGet().asQPainterPath(), colour)
                else:
                    painter.setBrush(colour)
                    painter.drawEllipse(to_pixels.map(geometry.centroid().asPoint().toQPointF()), 10.0, 10.0)
        finally:
            painter.end()
        return image

    def render_classes(
        self, classes: Integers, colours: Sequence[str], patterns: Sequence[str], is_outlined: Mask
    ) -> str:
        """Return a data URL of the map. Each class has a colour, and the pattern 'dots', 'lines' or ''."""
        offset = len(_BASE_PALETTE)
        pixels = np.append(_BACKGROUND, classes + offset).astype(np.uint8)[self._pixels]
        y, x = np.ogrid[: self.height, : self.width]
        masks = {"dots": lambda: (y % 8 < 2) & ((x + 4 * (y // 8)) % 8 < 2), "lines": lambda: (x + y) % 10 == 0}
        for pattern, build_mask in masks.items():
            if indices := [index + offset for index in np.unique(classes).tolist() if patterns[index] == pattern]:
                pixels[np.isin(pixels, indices) & build_mask()] = _PATTERN
        pixels[self._borders] = _BORDER
        if is_outlined.any():
            outline = _find_edges(np.append(False, is_outlined)[self._pixels])
            if is_outlined.size <= _MAX_BORDERED_AREA_COUNT:
                outline = _dilate_mask(outline, 2 if is_outlined.size <= 500 else 1)
                pixels[_dilate_mask(outline, 1)] = _CASING
            pixels[outline] = _OUTLINE
        image = QImage(pixels.tobytes(), self.width, self.height, self.width, QImage.Format.Format_Indexed8).copy()
        image.setColorTable([QColor(colour).rgb() for colour in (*_BASE_PALETTE, *colours)])
        return _encode_data_url(image)

    def render_row_indices(self) -> str:
        """Return a data URL of the image from which the page's script finds the area under the pointer."""
        return _encode_data_url(self._index_image)

    def find_label_position(self, row: int) -> tuple[float, float] | None:
        """Return the area's pixel nearest its centroid, in per cent of the image, or None if it has no pixel."""
        y, x = np.nonzero(self._pixels[::3, ::3] == row + 1)
        if not y.size:
            return None
        nearest = np.argmin((y - y.mean()) ** 2 + (x - x.mean()) ** 2)
        return 300 * float(x[nearest]) / self.width, 300 * float(y[nearest]) / self.height

    def compute_scale_bar(self) -> tuple[float, float] | None:
        """Return a round number of kilometres, and its length in per cent of the image's width."""
        crs, extent = self._view.crs, self._view.extent
        if not (self._view.has_uniform_scale and extent.width()):
            return None
        calculator = QgsDistanceArea()
        calculator.setSourceCrs(crs, QgsCoordinateTransformContext())
        calculator.setEllipsoid(crs.ellipsoidAcronym() or "EPSG:7030")
        centre, step = extent.center(), extent.width() / 100
        try:
            width_km = calculator.measureLine(centre, QgsPointXY(centre.x() + step, centre.y())) / 10
        except QgsCsException:
            return None
        if not 0 < width_km < np.inf:
            return None
        length_km = QgsLayoutUtils.calculatePrettySize(width_km / 10, width_km / 4)
        return length_km, 100 * length_km / width_km * (1 - 2 * _MARGIN / self.width)


def _find_edges(pixels: NDArray[np.uint32] | Mask) -> Mask:
    edges = np.zeros(pixels.shape, bool)
    edges[1:] = pixels[1:] != pixels[:-1]
    edges[:, 1:] |= pixels[:, 1:] != pixels[:, :-1]
    return edges


def _dilate_mask(mask: Mask, radius: int) -> Mask:
    for _ in range(radius):
        mask = mask | np.roll(mask, 1, 0) | np.roll(mask, -1, 0) | np.roll(mask, 1, 1) | np.roll(mask, -1, 1)
    return mask


def _encode_data_url(image: QImage) -> str:
    buffer = QBuffer()
    buffer.open(QIODevice.OpenModeFlag.WriteOnly)
    image.save(buffer, "PNG")
    return "data:image/png;base64," + base64.b64encode(bytes(buffer.data())).decode()
