"""Each case's age, from a number, a band's label or a date of birth."""

import re
from dataclasses import dataclass

import numpy as np

from ..arrays import Integers
from ..messages import DataError, format_list
from ..tables.bands import Band, age_bands
from ..tables.dates import NO_DATE, YEAR, Dates
from ..tables.labels import Labels, normalise_text, paired
from ..tables.parse_errors import raise_if_unparsed
from ..tables.words import any_of, heading_words, is_unknown

OLDEST = 120
GROUP_HEADING = any_of(r"\w*(?:gr|grp|group|band|cat|category|class|code|range), faixa, grupo, \w*gruppe")
_OTHER_UNIT_HEADING = any_of("months?, mos?, mths?, weeks?, wks?, days?, meses, dias")
_NUMBER = re.compile(r"'?([-+]?(?:\d+(?:[.,]\d*)?|[.,]\d+)) ?([^\W\d]*)\.?(?: old)?")
_IN_A_YEAR = (
    (re.compile(r"|y|yo|yrs?|years?|a|a[nñ]os?|ans?|jahre?|jaar"), 1),
    (re.compile(r"m|mos?|mths?|months?|mes(?:es)?|mois"), 12),
    (re.compile(r"w|wks?|weeks?"), 365.25 / 7),
    (re.compile(r"d|days?|d[ií]as?|jours?"), 365.25),
    (re.compile(r"h|hrs?|hours?|horas?"), 365.25 * 24),
)


@dataclass(frozen=True)
class Ages:
    """Case i is of an age within `bands[codes[i]]`, which is None if it is unknown."""

    codes: Integers
    bands: list[Band | None]


def read_ages(column: Labels, field: str) -> Ages:
    """Completed years, so 44.5 is 44. Codes such as 999 and -1 are unknown."""
    years = [_years(name) for name in column.names]
    _refuse_other_meanings(column, years, field)
    labels = [name for name, age in zip(column.names, years) if age is None]
    labelled = dict(zip(labels, age_bands(labels)))
    bands = [labelled[name] if age is None else _year_of_life(age) for name, age in zip(column.names, years)]
    raise_if_unparsed(
        column,
        np.array([band is not None or _is_code(age) for band, age in zip(bands, years)], bool),
        "Many values of '{name}' cannot be read as ages, such as {values}. Give ages in years, or bands such as 45-64.",
        field,
    )
    return Ages(column.codes, bands)


def unreadable_units(units: Labels) -> list[str]:
    return [name for name in units.names if name and not is_unknown(name) and _years(f"1 {name}") is None]


def with_units(ages: Labels, units: Labels, field: str) -> Labels:
    """Ages such as '18 months', from a list that keeps the unit in a field of its own."""
    if unread := unreadable_units(units):
        raise DataError(
            "Cannot read the units of age in '{name}', such as {values}. Write them as years, months, weeks or days, "
            "or remove the field if all ages are in years.",
            name=field,
            values=format_list([f"'{name}'" for name in unread], max_count=3),
        )
    return paired(ages, units, _in_unit)


def _in_unit(age: str, unit: str) -> str:
    found = _NUMBER.fullmatch(normalise_text(age))
    if not unit or not found or found[2] or _is_code(_years(age)):
        return age
    return "" if is_unknown(unit) else f"{age} {unit}"


def _is_code(age: float | None) -> bool:
    return age is not None and (age < 0 or bool(re.fullmatch("99+[89]|888+", f"{age:g}")))


def _years(text: str) -> float | None:
    found = _NUMBER.fullmatch(normalise_text(text).replace("(s)", ""))
    if not found:
        return None
    return next((float(found[1].replace(",", ".")) / n for unit, n in _IN_A_YEAR if unit.fullmatch(found[2])), None)


def _year_of_life(age: float) -> Band | None:
    return Band(int(age), int(age) + 1) if 0 <= age <= OLDEST else None


def _refuse_other_meanings(column: Labels, years: list[float | None], field: str) -> None:
    """Months, or groups numbered 1, 2, 3, would pass for years."""
    heading = heading_words(field)
    numbers = [age for age in years if age is not None and 0 <= age < 90]
    is_numbered = GROUP_HEADING.search(heading) and any(age % 5 and age != 1 for age in numbers)
    if len(numbers) > len(column.names) / 2 and (is_numbered or _OTHER_UNIT_HEADING.search(heading)):
        raise DataError(
            "By its name, the numbers in '{name}' are not ages in years. Choose a field with years, or with bands "
            "such as 45-64. If they are years, rename the field.",
            name=field,
        )


def ages_at(dates: Dates, births: Dates) -> Ages:
    """Completed years. Someone born on 29 February is a year older on 1 March."""
    years = (dates.days - births.days) // YEAR
    same_year = dates.days // YEAR == births.days // YEAR
    years[(years < 0) & same_year & (dates.is_vague | births.is_vague)] = 0
    years[(years < 0) & births.lacks_century] += 100
    known = (dates.days != NO_DATE) & (births.days != NO_DATE) & (years >= 0) & (years <= OLDEST)
    return Ages(np.where(known, years, OLDEST + 1), [_year_of_life(age) for age in range(OLDEST + 2)])
