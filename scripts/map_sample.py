"""Map the sample with Make a Disease Map: map_sample.py OUTPUT_DIRECTORY. `dev.py map` runs this inside QGIS."""

import sys
from pathlib import Path

from qgis.core import QgsLayoutExporter, QgsProject, QgsReferencedRectangle
from qgis.PyQt.QtCore import QCoreApplication, QEvent

from checkout import start_qgis

TITLE = "Sudden infant deaths in North Carolina, 1974–78"
FILE_NAMES = {
    "OUTPUT": "smoothed_risk.gpkg",
    "OUTLINES": "outlines.gpkg",
    "PUBLIC": "for_publication.gpkg",
    "PUBLIC_OUTLINES": "outlines_for_publication.gpkg",
    "REPORT": "report.html",
    "PDF": "risk_map.pdf",
}
MAP_MARGIN = 1.04
DOTS_PER_INCH = 130


def map_sample(output_directory: Path) -> None:
    # Imported before QGIS has started, it prints a warning.
    import processing

    output_directory.mkdir(parents=True, exist_ok=True)
    counties = processing.run("diseasemap:loadsample", {"OUTPUT": "TEMPORARY_OUTPUT"})["OUTPUT"]
    inputs = {"INPUT": counties, "CASES": "SID74", "POPULATION": "BIR74", "TITLE": TITLE}
    processing.runAndLoadResults(
        "diseasemap:makemap", inputs | {name: str(output_directory / file) for name, file in FILE_NAMES.items()}
    )

    project = QgsProject.instance()
    project.setTitle(TITLE)
    project.setCrs(counties.crs())
    project.viewSettings().setDefaultViewExtent(
        QgsReferencedRectangle(counties.extent().scaled(MAP_MARGIN), counties.crs())
    )
    image_path, project_file = output_directory / "risk_map.png", output_directory / "risk_map.qgz"
    # exportToImage would also try to georeference the PNG, and GDAL would print an error.
    image = QgsLayoutExporter(project.layoutManager().layouts()[0]).renderPageToImage(0, dpi=DOTS_PER_INCH)
    if not (image.save(str(image_path)) and project.write(str(project_file))):
        raise OSError(f"Could not write to {output_directory}. {project.error()}")
    # Closing the layers checkpoints SQLite's WAL files into the GeoPackages.
    project.clear()
    QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    print(f"Map:          {image_path}")
    print(f"Report:       {output_directory / FILE_NAMES['REPORT']}")
    print(f"QGIS project: {project_file}")
    print("The GeoPackages and the PDF are beside them.")


if __name__ == "__main__":
    start_qgis()
    map_sample(Path(sys.argv[1]).resolve())
