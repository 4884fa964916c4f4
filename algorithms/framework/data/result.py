"""What a tool returns. The runner writes it, so a tool touches no file."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any

from ....core.messages import Message
from .area_data import AreaData, ColumnValues
from .map_project import MapLayout, MapProject
from .provenance import Provenance, RunMetadata
from .report import HtmlPage, Report
from .style import Style

if TYPE_CHECKING:
    import numpy as np
    from qgis.core import Qgis, QgsCoordinateReferenceSystem, QgsField, QgsGeometry

    from ....core.arrays import Floats, Mask


@dataclass(frozen=True, kw_only=True)
class BaseLayer:
    name: str = ""
    """Replaces the output's label as the layer's name."""
    style_name: str = ""
    """Replaces the output's label as the name of the style in a GeoPackage."""
    named_styles: Mapping[str, Style] = field(default_factory=dict)
    """Several maps of the same rows, each loaded as a layer and saved with the file. The first is the default."""


@dataclass(frozen=True)
class AreaLayer(BaseLayer):
    """Every feature of `areas.source`, with the computed columns and the reasons for missing values."""

    areas: AreaData
    style: Style | None = None
    _: KW_ONLY
    source_fields: Sequence[str] | None = None
    """If set, the only fields of `areas.source` that are written. Its notes are then not carried over either."""


@dataclass(frozen=True)
class Geometries:
    items: Iterable[QgsGeometry]
    wkb_type: Qgis.WkbType
    crs: QgsCoordinateReferenceSystem


@dataclass(frozen=True)
class RowLayer(BaseLayer):
    """A new table, or a new layer if it has `geometries`."""

    columns: ColumnValues
    style: Style | None = None
    _: KW_ONLY
    geometries: Geometries | None = None
    carried_fields: Sequence[tuple[QgsField, Sequence[Any]]] = ()
    """The user's own fields, written before `columns`."""
    provenance: Provenance | None = None
    """By default, that of the first input."""
    exclusions: Sequence[Message] | None = None
    """If set, the columns `dm_note` and `dm_code` are added, as for `AreaData.exclusions`."""


@dataclass(frozen=True, kw_only=True)
class Raster:
    """A GeoTIFF with named bands. Cells outside `mask`, and NaN values, have no data."""

    bands: Mapping[str, Floats]
    mask: Mask
    """Has the image's shape. Each band can be reshaped to it."""
    geotransform: Sequence[float]
    """GDAL's six coefficients, in the units of `crs`."""
    crs: QgsCoordinateReferenceSystem
    style: Style
    styled_band: str


@dataclass(frozen=True)
class TextFile:
    text: str


type OutputValue = (
    AreaLayer | RowLayer | Raster | Report | HtmlPage | MapLayout | TextFile | float | bool | np.generic | None
)


@dataclass(frozen=True)
class ToolResult:
    outputs: Mapping[Any, OutputValue]
    """By output declaration. A value for an optional output that was not requested is ignored, unless a
    `MapLayout` or `map_project` shows it."""
    _: KW_ONLY
    summary: Sequence[Message | str] = ()
    """Logged last, one line each."""
    run_metadata: RunMetadata = field(default_factory=RunMetadata)
    """Recorded in every layer's history, as are those of any `AreaLayer`."""
    map_project: MapProject | None = None
