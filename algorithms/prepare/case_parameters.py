"""The parameters of Count Cases in Areas, and the settings that its supporting modules receive."""

from __future__ import annotations

import datetime
from dataclasses import dataclass
from typing import TYPE_CHECKING

from qgis.core import Qgis, QgsCoordinateReferenceSystem

from ..framework.definitions.parameters import (
    BooleanParameter,
    CrsParameter,
    DateParameter,
    EnumParameter,
    FieldParameter,
    ParameterSet,
    SourceParameter,
    StringParameter,
)
from ..shared.parameters.common import DATE_ORDER
from ..shared.parameters.count_table import POPULATION_UNIT

if TYPE_CHECKING:
    from ..framework.readers.feature_table import FeatureTable

CASES = SourceParameter("INPUT", "List of cases", "A point layer or a table, with one row for each case.")
BOUNDARIES = SourceParameter(
    "AREAS",
    "Boundaries",
    "The areas to count in. Needed for points and coordinates.",
    Qgis.ProcessingSourceType.VectorPolygon,
    optional=True,
)
BOUNDARY_ID = FieldParameter(
    "AREAS_ID",
    "Area code in the boundaries",
    "If you choose none, the field that matches the population's codes is used.",
    BOUNDARIES,
    optional=True,
)
POPULATION_TABLE = SourceParameter(
    "POPULATION_TABLE",
    "Table of population",
    "By area, and perhaps by sex and age: the output of Import Health Table, or any clean table.",
    optional=True,
)
BOUNDARY_POPULATION = FieldParameter(
    "AREAS_POPULATION",
    "Or population in the boundaries",
    "In place of a table: the field with each area's whole population.",
    BOUNDARIES,
    optional=True,
)
ROW_FILTER = StringParameter(
    "KEEP",
    "Keep only rows with",
    "For a list with several diseases: the one to map, such as Measles, or Diagnosis = Measles. Separate several "
    "conditions with semicolons.",
    advanced=False,
)
AREA_ID = FieldParameter(
    "AREA_ID", "Area code of each case", "To count by code, and not by location.", CASES, optional=True
)
AGE = FieldParameter(
    "AGE", "Age", "In years, or as bands such as 45-64. Blanks and 999 are unknown ages.", CASES, optional=True
)
BIRTH_DATE = FieldParameter(
    "BIRTH_DATE", "Or date of birth", "Gives the age in completed years on the case's date.", CASES, optional=True
)
SEX = FieldParameter("SEX", "Sex", "In words or letters, such as Female or F.", CASES, optional=True)
DATE = FieldParameter("DATE", "Date of the case", "A date field, or text in any usual spelling.", CASES, optional=True)
FIRST_DATE = DateParameter(
    "FIRST_DATE", "First date", "The first day to include. Leave both dates unset to count all cases."
)
LAST_DATE = DateParameter("LAST_DATE", "Last date", "The last day to include.")
IGNORE = StringParameter(
    "IGNORE",
    "Fields to ignore",
    "Fields of the list or the boundaries that must not be found by their names, separated by semicolons: an age, a "
    "sex, a date, a location or a population, or a diagnosis whose values are to be counted together.",
)
X = FieldParameter("X_FIELD", "X or longitude", "For a table with coordinates.", CASES, optional=True, advanced=True)
Y = FieldParameter("Y_FIELD", "Y or latitude", "For a table with coordinates.", CASES, optional=True, advanced=True)
CRS = CrsParameter(
    "CRS",
    "CRS of the coordinates",
    "If you choose none, a layer's own is used, or WGS 84 for coordinates that look like degrees.",
)
POPULATION = FieldParameter(
    "POPULATION",
    "Population in its table",
    "The field with the number of people. If there is none of this name, it is found by its heading.",
    POPULATION_TABLE,
    "population",
    optional=True,
    advanced=True,
)
POPULATION_ID = FieldParameter(
    "POPULATION_ID",
    "Area code in the population",
    "If you choose none, it is found by its heading.",
    POPULATION_TABLE,
    optional=True,
    advanced=True,
)
ABSENT = EnumParameter(
    "ABSENT",
    "An area or year with no case means",
    "By default, an area's count is unknown if the list has none of the many cases expected there in some years.",
    ("Decide from the list", "Zero"),
    advanced=True,
)
MOSTLY_OUTSIDE = BooleanParameter(
    "MOSTLY_OUTSIDE",
    "Most cases may lie outside the areas",
    "For a list that covers a larger region. Without it, the run stops if most cases fall in no area.",
)


@dataclass(frozen=True, kw_only=True)
class CaseListSettings:
    table: FeatureTable
    boundaries: FeatureTable | None
    boundary_field: str
    population_table: FeatureTable | None
    boundary_population_field: str
    row_filter: str
    area_field: str
    age_field: str
    birth_date_field: str
    sex_field: str
    date_field: str
    first_date: datetime.date | None
    last_date: datetime.date | None
    ignored_fields: str
    x_field: str
    y_field: str
    crs: QgsCoordinateReferenceSystem
    date_order: int
    population_field: str
    population_area_field: str
    population_unit: int
    absent_meaning: int
    allows_mostly_outside: bool


CASE_LIST = ParameterSet(
    CaseListSettings,
    table=CASES,
    boundaries=BOUNDARIES,
    boundary_field=BOUNDARY_ID,
    population_table=POPULATION_TABLE,
    boundary_population_field=BOUNDARY_POPULATION,
    row_filter=ROW_FILTER,
    area_field=AREA_ID,
    age_field=AGE,
    birth_date_field=BIRTH_DATE,
    sex_field=SEX,
    date_field=DATE,
    first_date=FIRST_DATE,
    last_date=LAST_DATE,
    ignored_fields=IGNORE,
    x_field=X,
    y_field=Y,
    crs=CRS,
    date_order=DATE_ORDER,
    population_field=POPULATION,
    population_area_field=POPULATION_ID,
    population_unit=POPULATION_UNIT,
    absent_meaning=ABSENT,
    allows_mostly_outside=MOSTLY_OUTSIDE,
)
