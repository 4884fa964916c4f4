"""Randomly mutates the parameters that run a tool on the sample, guided by the tool's own declarations."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsField,
    QgsFields,
    QgsGeometry,
    QgsMemoryProviderUtils,
    QgsVectorLayer,
    QgsWkbTypes,
)
from qgis.PyQt.QtCore import QMetaType
from qgis.PyQt.QtGui import QTransform

from diseasemap.algorithms.framework.definitions.outputs import DestinationOutput
from diseasemap.algorithms.framework.definitions.parameters import (
    BaseFieldParameter,
    BooleanParameter,
    EnumParameter,
    FileParameter,
    NumberParameter,
    PointParameter,
    SourceParameter,
    StringParameter,
)

NUMBERS = [None, None, 0, 0, 1, -1, 0.5, 1e-9, 1e-19, 1e-300, 1e6, 1e11, 1e19, 1e300, -1e300, math.inf, math.nan]
FACTORS = [1e-300, 1e-18, 1e-6, 0.01, -1, 1000, 1e7, 1e15, 1e300]
TEXTS = [None, "", " ", "0", "<5", "1e999", "²", "{x}", "<b>'\"%s\\", "東京", "0001-01-01", "9999-12-31", "2024-02-30"]
NAMES = ["a b", "{x}", 'it\'s "so"', "人口", "1", "fid", "select", "<i>", "a.b%", "x" * 300, "note", "rr"]
CRS_IDS = ["", "EPSG:4326", "EPSG:3857", "EPSG:2264", "EPSG:3031", "EPSG:4807", "EPSG:4978", "IAU_2015:49900"]
WKT_TEXTS = {
    "Point": ["", "POINT EMPTY", "POINT(0 0)", "POINT(180 90)", "POINT(1e300 -1e300)", "POINT(1e9 1e9)"],
    "Polygon": [
        "",
        "POLYGON EMPTY",
        "POLYGON((0 0,1 1,1 0,0 1,0 0))",
        "POLYGON((0 0,1 1,2 2,0 0))",
        "POLYGON((0 0,0 0,0 0,0 0))",
        "POLYGON((0 0,1 1))",
        "POLYGON((0 0,1 0,nan nan,0 1,0 0))",
        "POLYGON((0 0,1 0,1 1,0 0),(5 5,9 5,9 9,5 5))",
        "POLYGON((-180 -90,180 -90,180 90,-180 90,-180 -90))",
        "POLYGON((0 0,1e300 0,0 1e300,0 0))",
    ],
}


@dataclass
class MutableLayer:
    """A layer as mutable lists. Each mutation returns a description of its change."""

    fields: list
    rows: list
    geometries: list
    wkb_type: object
    crs: QgsCoordinateReferenceSystem
    used_indices: list
    renamed: dict

    @classmethod
    def from_source(cls, value, chosen_fields):
        source = QgsVectorLayer(value) if isinstance(value, str) else value
        features, names = list(source.getFeatures()), source.fields().names()
        used_indices = [index for index, name in enumerate(names) if name in chosen_fields] or list(range(len(names)))
        rows, geometries = [feature.attributes() for feature in features], [feature.geometry() for feature in features]
        return cls(
            [QgsField(field) for field in source.fields()],
            rows,
            geometries,
            source.wkbType(),
            source.crs(),
            used_indices,
            {},
        )

    def build_layer(self):
        fields = QgsFields()
        for field in self.fields:
            fields.append(field)
        layer = QgsMemoryProviderUtils.createMemoryLayer("mutated", fields, self.wkb_type, self.crs)
        layer.setCrs(self.crs)
        for row, geometry in zip(self.rows, self.geometries):
            feature = QgsFeature(fields)
            feature.setAttributes(row)
            feature.setGeometry(geometry)
            assert layer.dataProvider().addFeature(feature), layer.dataProvider().lastError()
        return layer

    def _sample_rows(self, random):
        count = len(self.rows)
        return random.sample(range(count), max(0, min(count, random.choice([1, 1, count // 2, count - 1, count]))))

    def truncate_rows(self, random):
        count = random.choice([0, 1, 1, 2, 2, 3, 4, 6, 12, 30])
        del self.rows[count:], self.geometries[count:]
        return count

    def duplicate_rows(self, random):
        rows = self._sample_rows(random)
        for row in rows:
            self.rows[row], self.geometries[row] = list(self.rows[0]), QgsGeometry(self.geometries[0])
        return len(rows)

    def replace_values(self, random):
        index = random.choice(self.used_indices if random.random() < 0.8 else range(len(self.fields)))
        field, rows = self.fields[index], self._sample_rows(random)
        is_text = not field.isNumeric() or random.random() < 0.1
        value = random.choice(TEXTS if is_text else NUMBERS)
        self.fields[index] = QgsField(field.name(), QMetaType.Type.QString if is_text else QMetaType.Type.Double)
        for row in rows:
            self.rows[row][index] = value
        return field.name(), value, len(rows)

    def scale_values(self, random):
        factor = random.choice(FACTORS)
        indices = [
            index
            for index in random.choice([self.used_indices, [random.choice(self.used_indices)]])
            if self.fields[index].isNumeric()
        ]
        for index in indices:
            self.fields[index] = QgsField(self.fields[index].name(), QMetaType.Type.Double)
            for row in self.rows:
                row[index] = row[index] * factor if isinstance(row[index], (int, float)) else None
        return [self.fields[index].name() for index in indices], factor

    def rename_field(self, random):
        field, name = self.fields[random.choice(self.used_indices)], random.choice(NAMES)
        if name not in [other.name() for other in self.fields] and field.name() not in self.renamed.values():
            self.renamed[field.name()] = name
            field.setName(name)
        return self.renamed

    def replace_crs(self, random):
        self.crs = QgsCoordinateReferenceSystem(name := random.choice(CRS_IDS))
        return name

    def replace_geometries(self, random):
        text = random.choice(
            WKT_TEXTS.get(QgsWkbTypes.geometryDisplayString(QgsWkbTypes.geometryType(self.wkb_type)), [""])
        )
        rows = self._sample_rows(random)
        for row in rows:
            self.geometries[row] = QgsGeometry.fromWkt(text)
        return text, len(rows)

    def scale_geometries(self, random):
        factors = random.choice([(0, 0), (1, 0), (1e-9, 1e-9), (1e-200, 1e-200), (1e6, 1), (1e12, 1e12)])
        for geometry in self.geometries:
            geometry.transform(QTransform.fromScale(*factors))
        return factors

    def change_geometry_type(self, random):
        name, change = random.choice(
            [
                ("NoGeometry", lambda geometry: QgsGeometry()),
                ("Point", QgsGeometry.centroid),
                ("MultiPointZ", lambda geometry: geometry),
                ("MultiLineString", lambda geometry: geometry),
                ("MultiSurfaceZM", lambda geometry: geometry.centroid().buffer(0.3, 2)),
            ]
        )
        self.wkb_type = getattr(QgsWkbTypes.Type, name)
        changed = (change(geometry).coerceToType(self.wkb_type) for geometry in self.geometries)
        self.geometries = [
            next((part for part in parts if part.wkbType() == self.wkb_type), QgsGeometry()) for parts in changed
        ]
        return name


MUTATIONS = [
    *[MutableLayer.replace_values] * 5,
    *[MutableLayer.truncate_rows, MutableLayer.scale_values, MutableLayer.replace_geometries] * 2,
    *[
        MutableLayer.duplicate_rows,
        MutableLayer.rename_field,
        MutableLayer.replace_crs,
        MutableLayer.scale_geometries,
        MutableLayer.change_geometry_type,
    ],
]


def request_all_outputs(tool):
    return {
        declaration.name: "TEMPORARY_OUTPUT"
        for declaration in tool.get_declarations()
        if isinstance(declaration, DestinationOutput)
    }


def _generate_settings(tool, layers, random):
    """Yield random choices, and occasionally an extreme number or a wrong field."""
    for declaration in tool.get_declarations():
        draw = random.random()
        if declaration.name == "SIMULATIONS":
            yield declaration.name, random.choice([int(declaration.minimum), 99])
        elif isinstance(declaration, EnumParameter) and draw < 0.4:
            yield declaration.name, random.randrange(len(declaration.options))
        elif isinstance(declaration, BooleanParameter) and draw < 0.25:
            yield declaration.name, not declaration.default
        elif isinstance(declaration, NumberParameter) and draw < 0.12:
            yield (
                declaration.name,
                type(declaration.default)(
                    random.choice(
                        [declaration.minimum, declaration.maximum, min(declaration.minimum + 1, declaration.maximum)]
                    )
                ),
            )
        elif isinstance(declaration, StringParameter) and draw < 0.1:
            yield declaration.name, random.choice(TEXTS)
        elif isinstance(declaration, PointParameter) and draw < 0.4:
            yield (
                declaration.name,
                random.choice(["-80,35", "0,0", "1e300,0", "-80,35 [EPSG:4326]", "500,500 [EPSG:3857]"]),
            )
        elif (
            isinstance(declaration, BaseFieldParameter)
            and declaration.source.name in layers
            and draw < (0.12 if declaration.optional else 0.03)
        ):
            yield declaration.name, random.choice(layers[declaration.source.name].fields).name()


def _mutate_file(path, directory, random):
    lines = Path(path).read_text(encoding="utf-8").splitlines(keepends=True)[: random.choice([0, 1, 2, 5, *[None] * 9])]
    value, fraction = random.choice([*TEXTS, *NUMBERS]), random.choice([0.02, 0.3, 1])
    mutated_path = directory / Path(path).name
    text = re.sub(r"\b\d+\b", lambda match: str(value) if random.random() < fraction else match[0], "".join(lines))
    mutated_path.write_text(text, encoding="utf-8")
    return str(mutated_path), (len(lines), value, fraction)


def mutate_parameters(tool, baseline, directory, random):
    """Return the parameters, and a list of their differences from `baseline`."""
    declared = list(tool.get_declarations())
    fields = [
        baseline.get(declaration.name, declaration.default)
        for declaration in declared
        if isinstance(declaration, BaseFieldParameter)
    ]
    chosen_fields = {name for value in fields for name in (value if isinstance(value, list) else [value])}
    sources = [declaration.name for declaration in declared if isinstance(declaration, SourceParameter)]
    # Occasionally an optional layer is given too: a copy of another.
    copies = {
        name: baseline[random.choice([source for source in sources if source in baseline])]
        for name in sources
        if random.random() < 0.1
    }
    layers = {
        name: MutableLayer.from_source(value, chosen_fields)
        for name, value in (copies | baseline).items()
        if name in sources
    }
    settings = dict(_generate_settings(tool, layers, random))
    parameters, changes = baseline | request_all_outputs(tool) | settings, [list(layers), settings]
    for _ in range(random.choice([0, 1, 1, 1, 1, 2, 2, 3]) if layers else 0):
        name, mutate = random.choice(list(layers)), random.choice(MUTATIONS)
        changes.append((name, mutate.__name__, mutate(layers[name], random)))
    for declaration in declared:
        if isinstance(declaration, FileParameter) and declaration.name in baseline:
            parameters[declaration.name], change = _mutate_file(baseline[declaration.name], directory, random)
            changes.append(change)
        elif isinstance(declaration, BaseFieldParameter) and declaration.source.name in layers:
            renamed, value = (
                layers[declaration.source.name].renamed,
                parameters.get(declaration.name, declaration.default),
            )
            if isinstance(value, list) or value in renamed:
                parameters[declaration.name] = (
                    [renamed.get(name, name) for name in value] if isinstance(value, list) else renamed[value]
                )
    return parameters | {name: mutable_layer.build_layer() for name, mutable_layer in layers.items()}, changes
