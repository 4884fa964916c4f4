"""What a file's titles and footnotes say about the time that it covers."""

import math
import re

from . import words
from .bands import Band, find_period, period, to_year_fraction
from .dates import NO_DATE, as_date, read_dates
from .labels import Labels
from .sheet import Sheet

_YEAR_FILTER = re.compile(
    r"^(?:Years?|Year/Month|Per[ií]odo?|Time period) *: *(.+(?:\n(?:[a-z]{3}\.?, )?\d{4}.*)*)", re.I | re.M
)
_WONDER_MONTH = re.compile(r"\b([A-Z][a-z]{2})\.?, (?=\d{4})")
_WONDER_DATASET = re.compile(r"^Dataset: .*?(\d{4})(?:-(\d{4})| through Last)", re.MULTILINE)
_LAST_DATE = re.compile(
    r"(?i)\b(?:occurring|reported|data|cases|deaths)\s+(?:through|up\s+to|until)\s+"
    r"([a-z]{3,9}\.?\s+\d{1,2},?\s+\d{4}|\d{1,2}\s+[a-z]{3,9}\s+\d{4}|\d{4}-\d\d-\d\d)"
)
_TITLE_LINE_COUNT = 3


def is_wonder_export(notes: str) -> bool:
    """CDC WONDER adds up the population over the years of a query."""
    return "Query Parameters:" in notes and "Group By:" in notes


def find_end(notes: str) -> float:
    """The end of the day in a footnote such as 'Deaths occurring through June 30, 2024', or infinity."""
    found = _LAST_DATE.search(notes)
    day = int(read_dates(Labels.from_texts([found[1]]), "").days[0]) if found else NO_DATE
    return to_year_fraction(as_date(day), 1) if day != NO_DATE else math.inf


def find_stated_periods(sheet: Sheet) -> list[Band]:
    """The years that a query's filter, WONDER's data set or a title gives for the whole table."""
    if found := _YEAR_FILTER.search(sheet.notes):
        # 'Jan., 2019' becomes the range 'Jan-Jan 2019', which `period` parses.
        labels = _WONDER_MONTH.sub(r"\1-\1 ", " ".join(found[1].split()))
        bands = [period(label) for label in re.split("[;,]", labels)]
        return sorted(set(filter(None, bands))) if all(bands) else []
    if is_wonder_export(sheet.notes):
        found = _WONDER_DATASET.search(sheet.notes)
        end = int(found[2]) + 1 if found and found[2] else find_end(sheet.notes)
        return [Band(int(found[1]), math.ceil(end))] if found and math.isfinite(end) else []
    ranges = set()
    for line in sheet.notes.splitlines()[:_TITLE_LINE_COUNT]:
        if line.startswith(next(iter(sheet.columns))) and list(sheet.columns)[-1] in line:
            break
        title = words.letters(line)
        names_cases = words.CASES_HEADING.search(title) and not words.YEARLY_AVERAGE_WORDS.search(title)
        # A single year in a title may be that of the download.
        if names_cases and (years := find_period(title)) and years[0].end > years[0].start + 1:
            ranges.add(years[0])
    return list(ranges) if len(ranges) == 1 else []
