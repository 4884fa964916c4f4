"""Declares the output that Import Health Table and Count Cases in Areas share."""

from qgis.core import Qgis

from ..framework.definitions.columns import AGE, AREA, CASES, PERSON_YEARS, POPULATION, SEX, YEAR
from ..framework.definitions.outputs import LayerOutput


def declare_tidy_output(help_text: str) -> LayerOutput:
    columns = (AREA, SEX, AGE, YEAR, CASES, POPULATION, PERSON_YEARS)
    return LayerOutput("OUTPUT", "Health table", help_text, columns, Qgis.ProcessingSourceType.Vector)
