"""Builds small layers and runs tools on them, as the toolbox does."""

from dataclasses import dataclass, field

import numpy as np
from osgeo import gdal
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsExpressionContextUtils,
    QgsFeature,
    QgsField,
    QgsGeometry,
    QgsProcessingFeedback,
    QgsRectangle,
    QgsRenderContext,
    QgsVariantUtils,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QMetaType

from checkout import ROOT, start_qgis
from message_assertions import MessageList, record_messages

start_qgis()
SAMPLE = str(ROOT / "resources" / "sample" / "nc_sids.gpkg")
MESSY = ROOT / "tests" / "data" / "messy"
_TYPES = {str: QMetaType.Type.QString, int: QMetaType.Type.LongLong, float: QMetaType.Type.Double}


class LogRecorder(QgsProcessingFeedback):
    def __init__(self):
        super().__init__()
        self.lines = []

    def pushInfo(self, text):
        self.lines.append(text)

    def pushWarning(self, text):
        self.lines.append(text)

    def reportError(self, text, fatal=False):
        self.lines.append(text)


@dataclass
class ToolRun:
    results: dict
    log: str = ""
    messages: MessageList = field(default_factory=MessageList)
    """Every message that was formatted, for the log, a report, a legend or a note."""

    @property
    def logged(self):
        return self.messages.select_shown_in(self.log)

    def get_layer(self, output="OUTPUT"):
        result = self.results[output]
        return QgsVectorLayer(result) if isinstance(result, str) else result

    def read_bands(self, output="OUTPUT"):
        """Return a raster's images by band name, with NaN for no data."""
        with gdal.Open(self.results[output]) as file:
            bands = [file.GetRasterBand(number + 1) for number in range(file.RasterCount)]
            return {band.GetDescription(): band.ReadAsMaskedArray().filled(np.nan) for band in bands}

    def sample_bands(self, x, y, output="OUTPUT"):
        """Return each band's values at points in the raster's CRS."""
        with gdal.Open(self.results[output]) as file:
            left, cell, _, top, _, _ = file.GetGeoTransform()
        rows, columns = (np.floor(steps / cell).astype(int) for steps in (top - np.asarray(y), np.asarray(x) - left))
        return {name: image[rows, columns] for name, image in self.read_bands(output).items()}

    def __getitem__(self, field):
        return read_column(self.get_layer(), field)


def run_tool(tool, feedback=None, **parameters):
    import processing

    log = feedback or LogRecorder()
    if isinstance(parameters.get("INPUT"), ToolRun):
        parameters["INPUT"] = parameters["INPUT"].get_layer()
    with record_messages() as messages:
        results = processing.run(f"diseasemap:{tool}", {"OUTPUT": "TEMPORARY_OUTPUT", **parameters}, feedback=log)
    return ToolRun(results, "\n".join(log.lines), messages)


def read_column(source, field):
    return [None if QgsVariantUtils.isNull(feature[field]) else feature[field] for feature in source.getFeatures()]


def to_floats(values):
    return np.array(values, dtype=float)


def create_layer(shapes=None, kind="MultiPolygon", **fields):
    """A row of touching squares, unless other `shapes` are given as WKT. The `kind` "None" makes a table."""
    layer = QgsVectorLayer(f"{kind}?crs=EPSG:3857", "areas", "memory")
    for name, values in fields.items():
        first = next((value for value in values if value is not None), 0.0)
        layer.dataProvider().addAttributes([QgsField(name, _TYPES[type(first)])])
    layer.updateFields()
    features = []
    for row, values in enumerate(zip(*fields.values())):
        feature = QgsFeature(layer.fields())
        feature.setAttributes(list(values))
        if kind != "None":
            square = QgsGeometry.fromRect(QgsRectangle(row, 0, row + 1, 1))
            feature.setGeometry(QgsGeometry.fromWkt(shapes[row]) if shapes else square)
        features.append(feature)
    assert layer.dataProvider().addFeatures(features)[0]
    return layer


def create_points(x, y, crs="", **fields):
    layer = create_layer(
        [f"POINT({point_x} {point_y})" for point_x, point_y in zip(x, y)],
        "Point",
        **{name: np.asarray(values).tolist() for name, values in fields.items()},
    )
    layer.setCrs(QgsCoordinateReferenceSystem(crs))
    return layer


def create_table(**fields):
    return create_layer(kind="None", **fields)


def get_legend_labels(layer):
    """Return the legend label of each feature."""
    renderer, context = layer.renderer().clone(), QgsRenderContext()
    context.expressionContext().appendScopes(QgsExpressionContextUtils.globalProjectLayerScopes(layer))
    labels = {item.ruleKey(): item.label() for item in renderer.legendSymbolItems()}
    renderer.startRender(context, layer.fields())
    feature_labels = []
    for feature in layer.getFeatures():
        context.expressionContext().setFeature(feature)
        (key,) = renderer.legendKeysForFeature(feature, context) & labels.keys()
        feature_labels.append(labels[key])
    renderer.stopRender(context)
    return feature_labels


def build_sample_parameters():
    """For each tool, parameters that run it on the sample."""
    counts = {"INPUT": SAMPLE, "CASES": "SID74", "POPULATION": "BIR74"}
    expected = run_tool("expectedcounts", **counts).get_layer()
    smoothed = run_tool("globaleb", INPUT=expected).get_layer()
    counties = create_layer(FIPS=["37001", "37003", "37005"])
    exceedance = run_tool("exceedance", INPUT=smoothed).get_layer()
    row = np.arange(200)
    days = (np.datetime64("2024-01-01") + (row % 45).astype("timedelta64[D]")).astype(str)
    follow_ups = {
        "person": row,
        "infected": 1 * (row % 3 == 0),
        "tested": 1 + 0 * row,
        "start": 0 * row,
        "end": 1 + row % 2,
    }
    cohort = create_points(row * 37 % 997, row * 61 % 991, "EPSG:3857", date=days, **follow_ups)
    region = create_layer(["POLYGON((-1 -1,999 -1,999 999,-1 999,-1 -1))"], population=[9000])
    return {
        "makemap": counts,
        "protectcounts": {"INPUT": exceedance, "KEEP": ["NAME"]},
        "report": {"INPUT": exceedance, "REPORT": "TEMPORARY_OUTPUT"},
        "applystyle": {"INPUT": exceedance},
        "loadsample": {},
        "importcounts": {"CASES_FILE": str(MESSY / "01_wonder_tab.txt")},
        "countcases": {
            "INPUT": str(MESSY / "12_line_list.cases.csv"),
            "AREAS": SAMPLE,
            "POPULATION_TABLE": str(MESSY / "12_line_list.pop.csv"),
        },
        "expectedcounts": counts,
        "directrates": {"INPUT": str(MESSY / "04_acs_wide.twin.csv"), "AREAS": counties, "STANDARD": 1},
        "smr": {"INPUT": expected},
        "overdispersion": {"INPUT": expected},
        "globaleb": {"INPUT": expected},
        "localeb": {"INPUT": expected},
        "showneighbours": {"INPUT": SAMPLE},
        "moran": {"INPUT": expected},
        "hotspots": {"INPUT": expected},
        "casecontroltests": {"INPUT": SAMPLE, "CASES": "SID74", "CONTROLS": "BIR74"},
        "distancemap": {"INPUT": SAMPLE, "CASES": "SID74", "CONTROLS": "BIR74", "SIMULATIONS": 99},
        "aggregationcheck": {"INPUT": SAMPLE, "CASES": "SID74", "CONTROLS": "BIR74", "SIMULATIONS": 19},
        "spacetimetests": {"INPUT": create_layer(date=[f"2024-03-{day:02}" for day in range(1, 31)])},
        "clustertests": {"INPUT": expected},
        "besagnewell": {"INPUT": expected},
        "mergeareas": {"INPUT": expected},
        "scan": {"INPUT": expected},
        "spacetimescan": {
            "INPUT": create_layer(
                [f"POINT({case % 7} {case % 5})" for case in range(60)],
                "Point",
                date=[f"2024-01-{1 + case % 11:02}" for case in range(60)],
            )
        },
        "kernelrisk": {"INPUT": SAMPLE, "CASES": "SID74", "CONTROLS": "BIR74"},
        "bym": {"INPUT": expected},
        "countregression": {"INPUT": expected, "COVARIATES": ["NWBIR74"]},
        "prevalencesurface": {"INPUT": cohort, "TESTED": "tested", "POSITIVE": "infected", "CELL_SIZE": 100},
        "intensitysurface": {"INPUT": cohort, "AREAS": region, "CELL_SIZE": 100},
        "surveillance": {"INPUT": cohort, "CELL_SIZE": 200},
        "cohortrisk": {"INPUT": cohort, "CELL_SIZE": 100},
        "spatialregression": {"INPUT": expected, "FIELD": "crude_rate", "COVARIATES": ["NWBIR74"]},
        "exceedance": {"INPUT": smoothed},
        "dissolvesignificant": {"INPUT": exceedance},
    }
