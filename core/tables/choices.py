"""What a user can say to overrule the importer's guesses."""

from __future__ import annotations

import datetime
from dataclasses import dataclass, field
from enum import IntEnum

from .labels import normalise_text

NONE = "none"
CASES, POPULATION = "cases", "population"


class Meaning(IntEnum):
    AUTOMATIC = 0
    ZERO = 1
    UNKNOWN = 2


class PopulationUnit(IntEnum):
    """The first three are the choices of the parameter POPULATION_UNIT."""

    AUTOMATIC = 0
    HEAD_COUNT = 1
    PERSON_YEARS = 2
    EVENTS = 3
    """Births or tests: like person-years they add up over time, but a case is one of them."""


@dataclass(frozen=True)
class Choices:
    columns: dict[str, str] = field(default_factory=dict)
    """For area, cases, population, sex, age and year: headings separated by semicolons, or 'none'."""
    keep: str = ""
    """Values, or 'column = value', separated by semicolons."""
    add_up: str = ""
    first_year: int = 0
    last_year: int = 0
    absent: Meaning = Meaning.AUTOMATIC
    dash: Meaning = Meaning.AUTOMATIC
    population_unit: PopulationUnit = PopulationUnit.AUTOMATIC
    last_date: datetime.date | None = None

    def named(self, role: str) -> list[str]:
        return items(self.columns.get(role, ""))


def items(text: str) -> list[str]:
    return [normalise_text(item).strip("'\"") for item in text.split(";") if item.strip()]
