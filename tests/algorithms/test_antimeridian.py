"""Report images and print layouts of layers that cross 180°."""

import base64
import itertools
import re
from pathlib import Path

import numpy as np
import pytest
from qgis.core import QgsCoordinateReferenceSystem, QgsLayoutExporter, QgsLayoutItemMap, QgsLayoutItemScaleBar
from qgis.PyQt.QtGui import QImage

from toolbox import create_layer

KILOMETRES_PER_DEGREE = 111.2


def build_grid(west, east, south, north, crs, is_split):
    """Return 5 by 4 cells, with longitudes from -180 to 180. A cell across 180° has two parts if `is_split`."""
    import processing

    shapes = []
    for (left, right), (bottom, top) in itertools.product(
        itertools.pairwise(np.linspace(west, east, 6)), itertools.pairwise(np.linspace(south, north, 5))
    ):
        spans = [(left, 180), (180.0000001, right)] if is_split and left < 180 < right else [(left, right)]
        spans = [[x - 360 * (x > 180) for x in span] for span in spans]
        rings = (f"(({a} {bottom},{b} {bottom},{b} {top},{a} {top},{a} {bottom}))" for a, b in spans)
        shapes.append(f"MULTIPOLYGON({','.join(rings)})")
    areas = create_layer(shapes, cases=[30] * 20, population=[10_000] * 20)
    areas.setCrs(QgsCoordinateReferenceSystem("EPSG:4326"))
    return processing.run("native:reprojectlayer", {"INPUT": areas, "TARGET_CRS": crs, "OUTPUT": "memory:"})["OUTPUT"]


@pytest.mark.parametrize(
    ("bounds", "crs", "is_split"),
    [
        pytest.param((172, 230, 52, 71), "EPSG:4269", True, id="Alaska"),
        pytest.param((177, 181.7, -19, -16), "EPSG:4326", False, id="Fiji, unsplit rings"),
        pytest.param((177, 181.7, -19, -16), "EPSG:3857", True, id="Fiji, Web Mercator"),
        pytest.param((166, 184, -47, -34), "EPSG:4167", True, id="New Zealand"),
        pytest.param((-5, 8, 42, 51), "EPSG:4326", True, id="France, across 0°"),
    ],
)
def test_map_fills_page_and_scale_bar_is_accurate(project, bounds, crs, is_split):
    import processing

    project.setEllipsoid("EPSG:7030")
    parameters = {"INPUT": build_grid(*bounds, crs, is_split), "SMOOTHING": 0}
    outputs = {"OUTPUT": "TEMPORARY_OUTPUT", "REPORT": "TEMPORARY_OUTPUT"}
    results = processing.runAndLoadResults("diseasemap:makemap", parameters | outputs)
    true_height = (bounds[3] - bounds[2]) * KILOMETRES_PER_DEGREE

    page = Path(results["REPORT"]).read_text(encoding="utf-8")
    image = QImage.fromData(base64.b64decode(re.search(r'<img src="data:image/png;base64,(.*?)"', page)[1]))
    percent, kilometres = map(float, re.search(r'class="scale" style="width: ([\d.]+)%">([\d.]+) km', page).groups())
    assert image.height() > 1000
    assert measure_height(image) * kilometres / (image.width() * percent / 100) == pytest.approx(true_height, rel=0.02)

    (layout,) = project.layoutManager().layouts()
    (map_item,), (scale_bar,) = (
        [item for item in layout.items() if isinstance(item, item_type)]
        for item_type in (QgsLayoutItemMap, QgsLayoutItemScaleBar)
    )
    frame = map_item.sceneBoundingRect()
    image = QgsLayoutExporter(layout).renderRegionToImage(frame, dpi=100)
    height_mm = measure_height(image) * frame.height() / image.height()
    assert height_mm > 100
    assert height_mm * map_item.scale() / 1e6 == pytest.approx(true_height, rel=0.02)
    assert scale_bar.linkedMap() is map_item
    assert map_item.crs().toProj().startswith("+proj=laea")


def measure_height(image):
    """Return the number of pixels in the middle column that are not white."""
    return sum(image.pixelColor(image.width() // 2, y).name() != "#ffffff" for y in range(image.height()))
