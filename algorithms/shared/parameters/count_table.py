"""The parameters of the tools that start from a layer or table of cases and population."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from qgis.core import Qgis

from ...framework.definitions import columns
from ...framework.definitions.outputs import LayerOutput
from ...framework.definitions.parameters import (
    BooleanParameter,
    EnumParameter,
    FieldListParameter,
    FieldParameter,
    NumberParameter,
    ParameterSet,
    SourceParameter,
)
from .common import PER

if TYPE_CHECKING:
    from ...framework.data.table import Table
    from ...framework.readers.feature_table import FeatureTable

TABLE = SourceParameter(
    "INPUT",
    "Layer or table of cases and population",
    "One row for each area, or for each area and stratum, in any order.",
)
CASES = FieldParameter("CASES", "Cases", "The number of cases, not a rate.", TABLE, "cases")
POPULATION = FieldParameter(
    "POPULATION",
    "Population at risk",
    "The people, births or person-years that the cases come from.",
    TABLE,
    "population",
)
AREA_ID = FieldParameter(
    "AREA_ID",
    "Area code",
    "Says which rows belong to the same area. Needed with strata or boundaries. A table's field 'area' is used if you "
    "choose none.",
    TABLE,
    optional=True,
)
STRATA = FieldListParameter(
    "STRATA",
    "Strata to adjust for",
    "Fields with groups, such as age band and sex. Where the area code is 'area', the fields 'sex' and 'age' are used "
    "if you choose none.",
    TABLE,
    optional=True,
)
BOUNDARIES = SourceParameter(
    "AREAS",
    "Boundaries",
    "For a table: the layer of areas to put its results on.",
    Qgis.ProcessingSourceType.VectorAnyGeometry,
    optional=True,
)
BOUNDARY_ID = FieldParameter(
    "AREAS_ID",
    "Area code in the boundaries",
    "The field that holds the table's codes. If you choose none, the field that matches them is used.",
    BOUNDARIES,
    optional=True,
)
YEARS = NumberParameter(
    "YEARS",
    "Years of cases",
    "For several years of cases over one year's population, where the table does not give the years: the population "
    "is multiplied by this.",
    default=1.0,
    minimum=0.001,
    maximum=200,
)
POPULATION_UNIT = EnumParameter(
    "POPULATION_UNIT",
    "The population is",
    "For cases of several years: whether each value counts the people at one time, or is added up over its years.",
    ("Decide from the data", "A head count, or one year's births", "Added up already: person-years, or all births"),
    advanced=True,
)
REPEATS = BooleanParameter(
    "REPEATS",
    "People can have many cases each",
    "For counts such as visits or prescriptions. Later tools then use the Poisson model. Without it, more cases than "
    "people in most areas stop the run.",
)
REFERENCE = SourceParameter(
    "REFERENCE",
    "Outside reference rates",
    "A table with a rate for each stratum, such as national rates. Without it, your areas' own pooled rates are used.",
    optional=True,
    advanced=True,
)
REFERENCE_RATE = FieldParameter(
    "REFERENCE_RATE",
    "Field with the reference rate",
    "The yearly rate. If you choose none, the one field with 'rate' in its name is used.",
    REFERENCE,
    optional=True,
    advanced=True,
)
REFERENCE_PER = NumberParameter(
    "REFERENCE_PER",
    "Reference rates are per",
    "100000 for rates per 100,000 people; 1 for rates per person.",
    default=100_000.0,
    minimum=1,
    maximum=1e9,
    advanced=True,
)
CRUDE = BooleanParameter("CRUDE", "Do not adjust for strata", "Uses one overall rate, even for a table by age and sex.")
LEDGER = LayerOutput(
    "LEDGER",
    "Case ledger",
    "A table that accounts for every case: read, kept, or left out under a reason. It is also in the log.",
    (columns.ITEM, columns.CASES, columns.DETAIL),
    Qgis.ProcessingSourceType.Vector,
    optional=True,
    create_by_default=False,
)


@dataclass(frozen=True, kw_only=True)
class CountTableSettings:
    table: FeatureTable
    cases_field: str
    population_field: str
    area_field: str
    strata_fields: list[str]
    boundaries: Table | None
    boundary_field: str
    years: float
    population_unit: int
    per: float
    repeats: bool


@dataclass(frozen=True, kw_only=True)
class ReferenceSettings:
    table: Table | None
    rate_field: str
    per: float
    is_crude: bool


COUNT_TABLE = ParameterSet(
    CountTableSettings,
    table=TABLE,
    cases_field=CASES,
    population_field=POPULATION,
    area_field=AREA_ID,
    strata_fields=STRATA,
    boundaries=BOUNDARIES,
    boundary_field=BOUNDARY_ID,
    years=YEARS,
    population_unit=POPULATION_UNIT,
    per=PER,
    repeats=REPEATS,
)
REFERENCE_RATES = ParameterSet(
    ReferenceSettings, table=REFERENCE, rate_field=REFERENCE_RATE, per=REFERENCE_PER, is_crude=CRUDE
)
