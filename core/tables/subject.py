"""What a table is about: disease, sex and years. It titles public outputs, so it holds no counts or exact dates."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from ..messages import DataError, format_list
from . import words
from .bands import Band, period
from .headings import Series
from .labels import Labels

_GENERIC_MEASURES = words.any_of("(?:number|num|n|no)? ?(?:cases?|events|observed|numerator)(?: count)?")
_FLAG_VALUES = words.any_of(r"yes, no, y, n, true, false, \d, confirmed, probable, positive, cases?")
_MAX_TOPIC_LENGTH = 80
# CDC WONDER lists a query's filters in its footnotes, as in 'ICD-10 Codes: C34 (Malignant neoplasm of ...)'.
_CAUSE_FILTER = re.compile(r"^(?:[UM]CD - )?(?:ICD-10 [\w ]+|Cancer Sites|Drug/Alcohol Induced Causes): #?(.+)", re.M)
_SEX_FILTER = re.compile(r"^(?:Sex|Gender) *: *(\w+)$", re.MULTILINE)


@dataclass(frozen=True)
class Subject:
    """An attribute is empty where it is unknown. `sex` is also empty for both sexes."""

    topic: str = ""
    sex: str = ""
    years: str = ""


def find_topic(
    columns: Mapping[str, Labels], measure: Series | None = None, kept_values: Sequence[str] = (), notes: str = ""
) -> str:
    """The disease that a column or a footnote names, else the measure's name; then any other `kept_values`."""
    disease_headings = sorted(filter(is_disease_heading, columns), key=_is_code_heading)
    values = (_list_diseases(columns[heading]) for heading in disease_headings)
    diseases = next(
        (names for names in values if _is_one_disease(names) or (names and set(names) <= set(kept_values))), []
    )
    if not diseases and (cause := _CAUSE_FILTER.search(notes)):
        diseases = [cause[1]]
    if not diseases and measure and measure.says(words.CASES_HEADING) and not _GENERIC_MEASURES.fullmatch(measure.name):
        diseases = [measure.name]
    qualifiers = [value for value in kept_values if not (words.sex_of(value) or period(value) or words.is_total(value))]
    topic = ", ".join(filter(None, dict.fromkeys([*diseases, *qualifiers])))
    if len(topic) > _MAX_TOPIC_LENGTH:
        topic = topic[:_MAX_TOPIC_LENGTH].rpartition(" ")[0] + " …"
    return topic[:1].upper() + topic[1:]


def require_one_disease(diagnoses: Mapping[str, Labels], source: str) -> None:
    """Raise DataError if a list of cases mixes diagnoses. Beside a column of one disease, others are subtypes."""
    values = {heading: _list_diseases(column) for heading, column in diagnoses.items()}
    if any(map(_is_one_disease, values.values())):
        return
    for heading in sorted(values, key=_is_code_heading):
        if len(values[heading]) > 1:
            raise DataError(
                "The field '{name}' of '{source}' holds several things: {values}. Different diseases are never added "
                "up. Type the one that you want under 'Keep only rows with'. If they are kinds of one disease, name "
                "the field under 'Fields to ignore'.",
                name=heading,
                source=source,
                values=format_list([f"'{value}'" for value in values[heading]], max_count=20),
            )


def _list_diseases(column: Labels) -> list[str]:
    return [name for name in column.tidied().names if not words.is_unknown(name)]


def _is_one_disease(names: Sequence[str]) -> bool:
    return len(names) == 1 and not _FLAG_VALUES.fullmatch(words.letters(names[0]))


def find_sex(labels: Iterable[str], notes: str = "") -> str:
    """MALE or FEMALE if `labels`, or without labels a footnote, name only that sex."""
    named = [label for label in labels if not words.is_unknown(label)] or _SEX_FILTER.findall(notes)
    sexes = set(words.sexes_of(named))
    return (sexes.pop() or "") if len(sexes) == 1 else ""


def format_years(periods: Sequence[Band]) -> str:
    """The calendar years that sorted `periods` touch, as in '2016-2020', or '2010, 2015-2016' if there is a gap."""
    ranges: list[Band] = []
    for band in periods:
        start, end = band.start // 1, -(-band.end // 1)
        if ranges and start <= ranges[-1].end:
            start = ranges.pop().start
        ranges.append(Band(start, end))
    return ", ".join(band.label for band in ranges)


def is_disease_heading(heading: str) -> bool:
    name = words.heading_words(heading)
    return bool(words.DISEASE_HEADING.search(name)) and not words.DISEASE_ATTRIBUTE_HEADING.search(name)


def _is_code_heading(heading: str) -> bool:
    name = words.heading_words(heading)
    return bool(words.CODE_HEADING.search(name) or words.any_of("icd, cid").match(name)) and "list" not in name
