"""The README's sample command writes a relocatable project and a PNG image."""

import subprocess
import sys

import pytest
from qgis.core import QgsProject, QgsRenderContext
from qgis.PyQt.QtGui import QImage

from checkout import ROOT, start_qgis


@pytest.fixture(scope="module")
def output_directory(tmp_path_factory):
    """The output of a second run over the first, then moved, so that absolute paths would break."""
    start_qgis()
    written = tmp_path_factory.mktemp("map") / "written"
    for _ in range(2):
        subprocess.run([sys.executable, ROOT / "scripts" / "map_sample.py", written], check=True)
    return written.rename(written.with_name("moved"))


def test_project_opens_on_the_outlines_over_the_risk_map(output_directory):
    project = QgsProject()
    assert project.read(str(output_directory / "risk_map.qgz"))
    assert all(layer.isValid() for layer in project.mapLayers().values())

    outlines, risk = project.layerTreeRoot().checkedLayers()
    assert "direction" in outlines.renderer().usedAttributes(QgsRenderContext())
    assert "rr" in risk.renderer().usedAttributes(QgsRenderContext())
    assert risk.featureCount() == 100

    assert not project.crs().isGeographic()
    view, areas = project.viewSettings().defaultViewExtent(), project.viewSettings().fullExtent()
    assert view.contains(areas)
    assert view.width() < 1.1 * areas.width()


def test_image_shows_each_visible_area_in_its_class_colour(output_directory):
    project = QgsProject()
    project.read(str(output_directory / "risk_map.qgz"))
    (layout,) = project.layoutManager().printLayouts()
    frame, image = layout.referenceMap(), QImage(str(output_directory / "risk_map.png"))
    to_page, _ = frame.layoutToMapCoordsTransform().inverted()
    pixels_per_mm = image.width() / layout.pageCollection().page(0).pageSize().width()

    risk = frame.layers()[-1]
    visible = list(risk.getFeatures("rr IS NOT NULL"))
    assert len(visible) == 36
    renderer, context = risk.renderer().clone(), QgsRenderContext()
    renderer.startRender(context, risk.fields())
    for area in visible:
        context.expressionContext().setFeature(area)
        centre = area.geometry().poleOfInaccessibility(100)[0].asPoint().toQPointF()
        pixel = image.pixelColor((to_page.map(centre) * pixels_per_mm).toPoint())
        assert pixel.name() == renderer.symbolsForFeature(area, context)[0].color().name()
    renderer.stopRender(context)
