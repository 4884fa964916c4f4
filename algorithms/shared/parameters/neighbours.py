"""The parameters that define the neighbour graph, shared by all tools."""

from dataclasses import dataclass, replace
from pathlib import Path

from ...framework.definitions.parameters import (
    BooleanParameter,
    EnumParameter,
    FileParameter,
    NumberParameter,
    ParameterSet,
)

QUEEN, ROOK, NEAREST, BAND, INVERSE = range(5)

RULE = EnumParameter(
    "NEIGHBOURS",
    "Neighbours",
    "Points have no borders, so for them queen and rook mean the nearest. Distances run between centres.",
    (
        "Queen: share a border or a corner",
        "Rook: share a border",
        "Nearest: a fixed number",
        "Distance band: all within a distance",
        "Inverse distance: as the band, but nearer ones count more",
    ),
)
K = NumberParameter(
    "K", "With nearest neighbours: how many", "Any that are just as near as the last count too.", 6, 1, 1_000_000
)
DISTANCE = NumberParameter(
    "DISTANCE",
    "With a band or inverse distance: metres",
    "If not set, the shortest that gives every area a neighbour.",
    default=0.0,
    minimum=0,
    maximum=1e9,
    optional=True,
)
LINK_ISLANDS = BooleanParameter(
    "LINK_ISLANDS", "Link islands to the nearest area", "Also links separate groups of areas, until the map is one."
)
POWER = NumberParameter(
    "POWER", "Power of the inverse distance", "With 2, twice as far counts a quarter.", 1.0, 0.1, 6, advanced=True
)
GAP = NumberParameter(
    "GAP",
    "Gap to bridge, as % of a typical area's width",
    "Borders this close count as touching. At 1%, areas that are truly apart begin to be linked.",
    default=0.1,
    minimum=0,
    maximum=10,
    advanced=True,
)
FILE = FileParameter(
    "NEIGHBOURS_FILE",
    "Neighbours from a GAL file",
    "A file from GeoDa or Show Neighbours. It takes the place of the choice under 'Neighbours'.",
    "GAL (*.gal *.GAL);;All files (*.*)",
    advanced=True,
)


@dataclass(frozen=True, kw_only=True)
class NeighbourSettings:
    rule: int
    k: float
    distance: float
    link_islands: bool
    power: float
    gap_percent: float
    gal_path: Path | None


NEIGHBOURS = ParameterSet(
    NeighbourSettings,
    rule=RULE,
    k=K,
    distance=DISTANCE,
    link_islands=LINK_ISLANDS,
    power=POWER,
    gap_percent=GAP,
    gal_path=FILE,
)
ADVANCED_NEIGHBOURS = NEIGHBOURS.override(
    **{keyword: replace(parameter, advanced=True) for keyword, parameter in NEIGHBOURS.parameters.items()}
)
