"""The parameters and outputs that several surface tools share."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from qgis.core import Qgis

from ..framework.definitions import columns
from ..framework.definitions.outputs import RasterOutput
from ..framework.definitions.parameters import FieldParameter, NumberParameter, ParameterSet, SourceParameter
from ..shared.parameters import common, smoothing

if TYPE_CHECKING:
    from ...core.surfaces.distance_map import DistanceMapSettings
    from ..framework.data.table import Table

REGION = SourceParameter(
    "REGION",
    "Study region",
    "Polygons. The surface is clipped to them, and data outside are left out.",
    Qgis.ProcessingSourceType.VectorPolygon,
    optional=True,
)
CELL_SIZE = NumberParameter(
    "CELL_SIZE", "Cell size, in metres", "If not set, it suits the map's size.", 0.0, 0, 1e9, optional=True
)
THRESHOLD = replace(smoothing.THRESHOLD, advanced=True)
RISK = RasterOutput(
    "OUTPUT", "Risk surface", "Bands: rr, rr_low, rr_high, and exceed, the probability above the threshold."
)
EXCEEDANCE = RasterOutput(
    "EXCEEDANCE", "How sure it is", "The same bands, coloured by the probability above the threshold.", optional=True
)
CONTROLS = FieldParameter(
    "CONTROLS",
    "Controls or population",
    "The people at the place who are not cases. The whole population will do: if the disease is common, it only makes "
    "the test more cautious. Left empty, each row with no case is one control.",
    source=common.CASES_AND_CONTROLS,
    default="controls",
    optional=True,
)
_CIRCLE_POINTS = NumberParameter(
    "CIRCLE_POINTS",
    "Circle points",
    "Distances are measured from this many points around the map. More give fewer streaks, and take longer.",
    default=40,
    minimum=4,
    maximum=100,
    advanced=True,
)
_P0 = NumberParameter(
    "P0",
    "Smoothing (p0)",
    "The share of all people in each band of distances. More gives a smoother map; less can find smaller hot spots.",
    default=0.1,
    minimum=0.01,
    maximum=0.5,
    advanced=True,
)


@dataclass(frozen=True, kw_only=True)
class CaseControlFields:
    table: Table
    cases_field: str
    controls_field: str


def declare_case_count_field(source: SourceParameter) -> FieldParameter:
    help_text = "If you choose none, each is one case."
    return FieldParameter("CASES", "Cases at each point", help_text, source, columns.CASES.name, optional=True)


def _build_distance_map_settings(
    *, window_fraction: float, overdispersion: bool, circle_point_count: float, simulation_count: float, seed: float
) -> DistanceMapSettings:
    from ...core.surfaces.distance_map import DistanceMapSettings

    return DistanceMapSettings(
        circle_point_count=int(circle_point_count),
        window_fraction=window_fraction,
        overdispersion=overdispersion,
        simulation_count=int(simulation_count),
        seed=int(seed),
    )


CASE_CONTROL_FIELDS = ParameterSet(
    CaseControlFields, table=common.CASES_AND_CONTROLS, cases_field=common.CASE_STATUS, controls_field=CONTROLS
)
DISTANCE_MAP = ParameterSet(
    _build_distance_map_settings,
    circle_point_count=_CIRCLE_POINTS,
    window_fraction=_P0,
    overdispersion=common.OVERDISPERSION,
    simulation_count=common.SIMULATIONS,
    seed=common.SEED,
)
