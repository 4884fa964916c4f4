"""Which fields of a list of cases could hold what, by their names."""

import re
from collections.abc import Sequence

from ..tables import words
from ..tables.words import any_of, heading_words
from .ages import GROUP_HEADING

DEGREES = any_of("lon, long, lng, lat, longitude?, latitude?, longitudine, latitudine, laengengrad, breitengrad")
X = any_of("x, xcoord, coordx, lon, long, lng, longitude?, longitudine, laengengrad, easting, east, rechtswert")
Y = any_of("y, ycoord, coordy, lat, latitude?, latitudine, breitengrad, northing, north, hochwert")
BIRTH = any_of(
    r"dob, yob, birth, birth(?:date|day|dt|year), dateofbirth, born, \w*nasc\w*, nacimiento, naissance, geb\w*"
)
_DATE = any_of(r"\w*date, dt\w*, fecha, data, \w*datum, onset, diagnosed, reported, notified")
_NOT_A_DATE = any_of("age, place, county, country, state, weight, source, by, type, status")
# Words that may stand beside X or Y in a coordinate's name, unlike those in 'long_covid' and 'smoker_y_n'.
_BESIDE_A_COORDINATE = any_of(
    r"coord\w*, point, pt, gps, geo\w*, wgs, utm, dd, deg\w*, decimal, m, ft, \d+, home, res\w*, addr\w*, case, patient"
)
_UNIT_OF = re.compile(
    r"(?:unit of|unidade?(?: d[ae])?) (.+)|(.*?) ?(?:u|in|unt|unit[se]?|uom|type|measure|einheit)(?: ?code| ?cd)?"
)
_IN_YEARS = any_of("years?, yrs?, y, anos")
_COUNT = any_of("cases, deaths, counts?, n, freq, frequency, (?:n|num|number of) cases, case count")


def _saying(fields: Sequence[str], vocabulary: words.Vocabulary, *but_not: words.Vocabulary) -> list[str]:
    names = {field: heading_words(field) for field in fields}
    return [f for f, name in names.items() if vocabulary.search(name) and not any(v.search(name) for v in but_not)]


def coordinate_fields(fields: Sequence[str], axis: words.Vocabulary) -> list[str]:
    rest = {field: _BESIDE_A_COORDINATE.sub("", axis.sub("", heading_words(field))) for field in _saying(fields, axis)}
    return [field for field, others in rest.items() if not others.strip()]


def named_like_degrees(fields: Sequence[str]) -> bool:
    return len(_saying(fields, DEGREES)) == len(fields) > 0


def area_fields(fields: Sequence[str]) -> list[str]:
    return _saying(fields, words.AREA_HEADING) or _saying(fields, words.CODE_HEADING, any_of("id"))


def age_fields(fields: Sequence[str]) -> list[str]:
    """An exact age says all that its group does."""
    found = [field for field in _saying(fields, words.AGE_HEADING) if not _unit_of(field)]
    return _saying(found, words.AGE_HEADING, GROUP_HEADING) or found


def _unit_of(field: str) -> str:
    """'infant age' for 'infant_age_unit', and nothing for a field that is not the unit of an age."""
    found = _UNIT_OF.fullmatch(heading_words(field))
    stem = (found[1] or found[2]) if found else ""
    return stem if words.AGE_HEADING.search(stem) else ""


def age_unit_fields(age: str, fields: Sequence[str]) -> list[str]:
    """Those named after this age, or else after no other field."""
    own, names = heading_words(age), set(map(heading_words, fields))
    if _IN_YEARS.search(own):
        return []
    units = {field: stem for field in fields if field != age and (stem := _unit_of(field))}
    return [f for f, stem in units.items() if stem == own] or [f for f, stem in units.items() if stem not in names]


def bare_unit_fields(age: str, fields: Sequence[str]) -> list[str]:
    """Only their values can tell units of age from hospital units."""
    is_open = not _IN_YEARS.search(heading_words(age))
    return [field for field in fields if is_open and heading_words(field) in ("unit", "units")]


def sex_fields(fields: Sequence[str]) -> list[str]:
    return _saying(fields, words.SEX_HEADING)


def birth_fields(fields: Sequence[str]) -> list[str]:
    return _saying(fields, BIRTH, _NOT_A_DATE)


def date_fields(fields: Sequence[str], typed_as_dates: Sequence[str]) -> list[str]:
    """A year will do where there is no date."""
    others = [field for field in fields if field not in _saying(fields, BIRTH)]
    named = _saying(others, _DATE, _NOT_A_DATE)
    found = [field for field in others if field in named or field in typed_as_dates]
    return found or _saying(others, any_of("year, yr, ano, anno, annee, jahr, jaar"), _NOT_A_DATE, words.AGE_HEADING)


def population_fields(fields: Sequence[str]) -> list[str]:
    """Only plain names such as POP2020, since 'pop_65' and 'pop_density' are not everyone."""
    plain = any_of(r"(?:tot(?:al)? ?)?(?:pop|population|poblacion|populacao)(?: tot(?:al)?)?(?: (?:19|20)\d\d)?")
    return [field for field in fields if plain.fullmatch(heading_words(field))]


def count_fields(fields: Sequence[str]) -> list[str]:
    return [field for field in fields if _COUNT.fullmatch(heading_words(field))]
