"""The parameters, settings and outputs of the two scans."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from qgis.core import Qgis

from ..framework.definitions import columns
from ..framework.definitions.outputs import FileOutput, LayerOutput, NumberOutput
from ..framework.definitions.parameters import (
    EnumParameter,
    FieldParameter,
    NumberParameter,
    ParameterSet,
    SourceParameter,
    StringParameter,
)
from ..shared.parameters import common

if TYPE_CHECKING:
    from ...core.scan.scans import ScanSettings
    from ..framework.data.table import Table


@dataclass(frozen=True, kw_only=True)
class SearchSettings:
    direction: int
    max_percent: float
    max_radius: float
    overdispersion: bool
    alpha: float
    simulation_count: float
    seed: float

    def __post_init__(self) -> None:
        common.check_simulation_count(self.simulation_count, self.alpha)

    def to_scan_settings(self) -> ScanSettings:
        from ...core.scan.likelihood import HIGH, LOW
        from ...core.scan.scans import ScanSettings

        return ScanSettings(
            sides=((HIGH,), (LOW,), (HIGH, LOW))[self.direction],
            max_fraction=self.max_percent / 100,
            max_radius=self.max_radius or math.inf,
            simulation_count=int(self.simulation_count),
            seed=int(self.seed),
            overdispersion=self.overdispersion,
        )


SEARCH = ParameterSet(
    SearchSettings,
    direction=EnumParameter(
        "DIRECTION", "Look for", "Both sides are tested together.", ("High risk", "Low risk", "Both")
    ),
    max_percent=NumberParameter(
        "MAX_PERCENT",
        "Largest cluster, as % of the population",
        "Measured in expected cases. Choose it before you look at the result. At 50, a cluster can span half the map.",
        default=50.0,
        minimum=0.001,
        maximum=50,
    ),
    max_radius=NumberParameter(
        "MAX_RADIUS", "Largest radius, in metres", "Between centres.", 0.0, 0, 1e9, optional=True
    ),
    overdispersion=replace(
        common.OVERDISPERSION,
        help="Risk differs a little between any two areas, and with many cases that alone passes for a cluster. "
        "Untick this to test against exactly equal risk, as SaTScan does.",
    ),
    alpha=common.ALPHA,
    simulation_count=common.SIMULATIONS,
    seed=common.SEED,
)


@dataclass(frozen=True, kw_only=True)
class DatedCaseFields:
    table: Table
    date_field: str
    cases_field: str
    row_filter: str
    expected_field: str
    population_field: str
    boundaries: Table | None
    code_field: str
    boundary_code_field: str
    boundary_population_field: str


_DATED_ROWS = SourceParameter("INPUT", "Dated cases", "A row for each case, or for each area and period.")
_BOUNDARIES = SourceParameter(
    "AREAS",
    "Boundaries",
    "The areas, or their centres. Needed if the cases have no shapes. Points are counted in them.",
    Qgis.ProcessingSourceType.VectorAnyGeometry,
    optional=True,
)
DATED_CASE_FIELDS = ParameterSet(
    DatedCaseFields,
    table=_DATED_ROWS,
    date_field=FieldParameter(
        "DATE", "Date", "A day, a week such as 2024-W05, a month or a year.", _DATED_ROWS, "date"
    ),
    cases_field=FieldParameter(
        "CASES", "Cases", "If you choose none, each row is one case.", _DATED_ROWS, "cases", optional=True
    ),
    row_filter=StringParameter(
        "KEEP",
        "Keep only rows with",
        "For rows of several diseases: the one to scan, such as Measles, or Diagnosis = Measles.",
    ),
    expected_field=FieldParameter(
        "EXPECTED", "Expected cases", "For a table by area and period.", _DATED_ROWS, "expected", optional=True
    ),
    population_field=FieldParameter(
        "POPULATION", "Or population", "For a table by area and period.", _DATED_ROWS, "population", optional=True
    ),
    boundaries=_BOUNDARIES,
    code_field=FieldParameter(
        "AREA_ID", "Area code of the cases", "To match the boundaries.", _DATED_ROWS, "area", optional=True
    ),
    boundary_code_field=FieldParameter(
        "AREAS_ID",
        "Area code in the boundaries",
        "If you choose none, it is found.",
        _BOUNDARIES,
        optional=True,
        advanced=True,
    ),
    boundary_population_field=FieldParameter(
        "AREAS_POPULATION",
        "Population in the boundaries",
        "For a list of cases: each area's population or expected cases, the same at all times.",
        _BOUNDARIES,
        optional=True,
    ),
)

OUTPUT = LayerOutput(
    "OUTPUT",
    "Areas by cluster",
    "The areas or points, marked with their cluster.",
    (columns.CLUSTER, columns.CLUSTER_KIND, columns.CLUSTER_P, columns.CLUSTER_CASES),
)
CLUSTERS = LayerOutput(
    "CLUSTERS",
    "Clusters",
    "An outline for each, the most likely first. Only significant ones are bold and labelled.",
    (
        *(columns.CLUSTER, columns.CLUSTER_KIND, columns.N_AREAS, columns.N_POINTS, columns.MEMBERS, columns.RADIUS),
        *(columns.OBSERVED, columns.EXPECTED, columns.RELATIVE_RISK, columns.LLR, columns.P_VALUE, columns.P_GUMBEL),
        *(columns.P_OVERDISP, columns.MAX_CASES),
    ),
    Qgis.ProcessingSourceType.VectorPolygon,
    optional=True,
)
REPORT = FileOutput("REPORT", "Scan report", "The finding, the clusters, and how they compare with chance.")
N_CLUSTERS = NumberOutput("N_CLUSTERS", "Significant clusters", "0 if there is none.")
P_VALUE = NumberOutput("P_VALUE", "p-value", "That of the most likely cluster, against equal risk everywhere.")
P_OVERDISP = NumberOutput(
    "P_OVERDISP", "p-value allowing for unequal risks", "The least of any cluster. Empty if that allowance is off."
)
