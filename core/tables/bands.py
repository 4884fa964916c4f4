"""Age bands and periods of years: reading their labels, and fitting two sets together."""

from __future__ import annotations

import calendar
import datetime
import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from .words import letters

_OLDEST = 130
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
AGE_FILLER = re.compile(r"\b(ages?d?|years?|yrs?|y|yo|old|of|groups?|anos?|ans?|jahren?|jaar|de|than|von|from)\b")
_UNDER = r"(?:under|u|lt|less|below|younger|menor(?:es)?|menos|moins|unter)"
_ONWARDS = r"(?:and |or |e |ou |et |und |o |en )?(?:plus|p|over|older|up|above|more|mais|mas|mehr|alter|ouder)"
AGE_PATTERN = re.compile(
    rf"\b(?:(?P<low>\d+) (?:to |a |bis |and |thru |through |tot )?(?P<open_end>{_UNDER} )?(?P<high>\d+)"
    rf"|{_UNDER} (?P<under>\d+)|(?:le|up to|ate) (?P<at_most>\d+)|(?P<and_under>\d+) (?:and|or) (?:under|younger|less)"
    rf"|(?P<onwards>\d+) {_ONWARDS}|ge (?P<at_least>\d+)|(?:gt|over|above|more|older|mais|mas|plus) (?P<over>\d+)"
    r"|(?P<single>\d+))\b"
)
_PERIOD = re.compile(r"\b((?:19|20)\d\d)(?: (?:to |a )?((?:19|20)\d\d|\d\d))?\b")
_PARTIAL_YEAR = re.compile(r"\b(?:partial|part|incomplete|ytd|(?:year )?to date|so far|parcial|parciais)\b")
_PERIOD_FILLER = re.compile(r"\b(?:years?|y|fy|cy|mid|provisional|preliminary|and)\b")
_ISO_DATE_RANGE = re.compile(r"(\d{4}-\d\d-\d\d) ?(?:to|/|-|–) ?(\d{4}-\d\d-\d\d)")
_QUARTER_OR_HALF_RANGE = re.compile(r"\bq ([1-4]) (?:to )?q ([1-4])\b|\bh ([12])\b")
_SUBANNUAL_UNIT = re.compile(r"\b(?:q|quarters?|half|months?|w|wk|weeks?)\b")
_PROVISIONAL_YEAR = re.compile(r"(?i)provisional|preliminary|\*")
_MONTH_RANGE_FILLER = re.compile(r"to|through|thru|until|up|(?:19|20)\d\d")


class Band(NamedTuple):
    """From `start` up to, but not including, `end`."""

    start: float
    end: float

    @property
    def label(self) -> str:
        if math.isinf(self.end):
            return f"{self.start:g}+"
        return f"{self.start:g}" if self.end == self.start + 1 else f"{self.start:g}-{self.end - 1:g}"

    def holds(self, other: Band) -> bool:
        return self.start <= other.start and other.end <= self.end

    def overlaps(self, other: Band) -> bool:
        return self.start < other.end and other.start < self.end


def spell_out(label: str) -> str:
    """A label's words and numbers, with its signs as words."""
    for sign, word in (("<=", "le"), ("≤", "le"), (">=", "ge"), ("≥", "ge"), ("<", "lt"), (">", "gt"), ("+", "plus")):
        label = label.replace(sign, f" {word} ")
    return re.sub(r"(?<=[^\W\d])(?=\d)|(?<=\d)(?=[^\W\d])", " ", letters(re.sub(r"(?<=\d)\.0+$", "", label.strip())))


def band_from_date(label: str) -> Band | None:
    """Spreadsheets turn 1-4 into 4-Jan or 2024-01-04, and 10-14 into Oct-14 or 2014-10-01."""
    parts = letters(re.sub(r"[ T]00:00.*", "", label)).split()
    numbers = [_MONTHS.index(p[:3]) + 1 if p[:3] in _MONTHS else int(p) if p.isdecimal() else 0 for p in parts]
    has_month = any(part[:3] in _MONTHS for part in parts)
    year = 0
    if len(numbers) == 3 and (has_month or max(numbers) > 1900):
        year = numbers.pop(0 if numbers[0] > 1900 else -1)
    if len(numbers) != 2 or not all(numbers) or not (has_month or year):
        return None
    low, high = sorted(numbers)
    if (low, high) == (1, 10) and year % 100 in (14, 19):
        low, high = 10, year % 100
    return Band(low, high + 1) if low <= 12 and high <= 31 else None


def age_band(label: str) -> Band | None:
    if found := band_from_date(label):
        return found
    if interval := re.fullmatch(r"\[(\d+), ?(\d+|inf)\)", label.strip().lower()):
        return Band(*map(float, interval.groups())) if float(interval[1]) < float(interval[2]) else None
    match = AGE_PATTERN.fullmatch(" ".join(AGE_FILLER.sub(" ", spell_out(label)).split()))
    if not match:
        return None
    n = {name: int(value) for name, value in match.groupdict().items() if value and value.isdecimal()}
    if "low" in n:
        band = Band(n["low"], n["high"] + (not match["open_end"]))
    elif "single" in n:
        band = Band(n["single"], n["single"] + 1)
    else:
        ((kind, age),) = n.items()
        ends = {"under": age, "at_most": age + 1, "and_under": age + 1}
        band = Band(0, ends[kind]) if kind in ends else Band(age + (kind == "over"), math.inf)
    if not band.start < min(band.end, _OLDEST):
        return None
    # 85-120 is a way of writing 85+.
    return Band(band.start, math.inf) if band.end > 110 and band.end - band.start > 5 else band


def age_bands(labels: Sequence[str]) -> list[Band | None]:
    """Each label's band, with what only the whole set can show."""
    bands = [age_band(label) for label in labels]
    known = sorted({band for band in bands if band})
    starts = [band.start for band in known]
    ranges = [band for band in known if 1 < band.end - band.start < math.inf]
    is_dense = len(known) < 3 or starts[-1] - starts[0] < 4 * (len(known) - 2)
    if all(band.end == band.start + 1 for band in known) and not is_dense and not any(s % 5 for s in starts if s != 1):
        # 0, 5, 10 ... name the start of each band.
        ends = dict(zip(starts, [*starts[1:], math.inf]))
        return [band and Band(band.start, ends[band.start]) for band in bands]
    # In 0-5, 5-10 or 18-65, 65+ the upper age belongs to the next band.
    shares_edge = [band for band in ranges if band.end - 1 in starts and band.end not in starts]
    shares_edge = [b for b in shares_edge if any(other.start == b.end - 1 and other.end > b.end for other in known)]
    bands = [band and Band(band.start, band.end - (band in shares_edge)) for band in bands]
    ends_found = {band.end for band in bands if band}
    # After 45-64, 'over 65' means 65+.
    return [
        Band(band.start - 1, band.end)
        if band and math.isinf(band.end) and band.start - 1 in ends_found and band.start - 1 not in starts
        else band
        for band in bands
    ]


def find_period(words: str) -> tuple[Band, str] | None:
    """The years named in some words, and the words that are left."""
    match = _PERIOD.search(words)
    if not match:
        return None
    first, rest = int(match[1]), words[: match.start()] + words[match.end() :]
    last = int(match[2] if len(match[2]) == 4 else match[1][:2] + match[2]) if match[2] else first
    if not first <= last < first + 30:
        # The second number was something else, such as an age.
        return Band(first, first + 1), words[: match.start()] + words[match.end(1) :]
    # 2019/20 and 2019-20 are one financial year.
    return Band(first, last if last == first + 1 and len(match[2]) == 2 else last + 1), rest


def period(label: str) -> Band | None:
    """2019, 2016-2020, 2016-20, or a range of months or dates in fractional years. 2019/20 is one year."""
    if dates := _ISO_DATE_RANGE.fullmatch(label.strip()):
        with suppress(ValueError):
            first, last = map(datetime.date.fromisoformat, dates.groups())
            return Band(to_year_fraction(first), to_year_fraction(last, 1)) if first <= last else None
    text = _PERIOD_FILLER.sub(" ", _PARTIAL_YEAR.sub(" ", spell_out(label)))
    found = find_period(text)
    if not found or found[1].strip():
        return _parse_month_range(_QUARTER_OR_HALF_RANGE.sub(_format_months, text).split()) if found else None
    band = found[0]
    return Band(band.start, band.start + 1) if "/" in label and band.end == band.start + 2 else band


def _format_months(match: re.Match[str]) -> str:
    """'jan jun' for 'q 1 q 2' or 'h 1'."""
    first, last, length = (match[3], match[3], 6) if match[3] else (match[1], match[2], 3)
    return f"{_MONTHS[length * (int(first) - 1)]} {_MONTHS[length * int(last) - 1]}"


def _parse_month_range(tokens: list[str]) -> Band | None:
    """'2024 jan jun', '2024 to june' or 'jul 2019 jun 2020'."""
    names = [token for token in tokens if not _MONTH_RANGE_FILLER.fullmatch(token)]
    months, years = find_months(" ".join(names)), [int(token) for token in tokens if token.isdecimal()]
    has_implicit_start = len(months) == 1 and len(years) == 1 and len(tokens) > 2
    if len(months) != len(names) or not (len(months) == 2 or has_implicit_start):
        return None
    first = datetime.date(years[0], 1 if has_implicit_start else months[0], 1)
    last = datetime.date(years[-1], months[-1], calendar.monthrange(years[-1], months[-1])[1])
    return Band(to_year_fraction(first), to_year_fraction(last, 1)) if first < last else None


def find_months(text: str) -> list[int]:
    """The numbers of the English months among the lower-case words of `text`."""
    return [_MONTHS.index(word[:3]) + 1 for word in text.split() if word[:3] in _MONTHS]


def find_partial_years(labels: Sequence[str]) -> dict[int, str]:
    """The years that labels such as '2024 (provisional and partial)' mark as incomplete, each with its label."""
    marked = {label: spell_out(label) for label in labels if not label.isdecimal()}
    marked = {label: text for label, text in marked.items() if _PARTIAL_YEAR.search(text) and not find_months(text)}
    years = {int(found[0].end) - 1: label for label, text in marked.items() if (found := find_period(text))}
    return years | find_unparsed_partial_years(labels)


def find_unparsed_partial_years(labels: Sequence[str]) -> dict[int, str]:
    """The year after the last whole one, if its only label is one such as '2024 Q1', which `period` cannot parse."""
    year = max((int(label) + 1 for label in labels if label.isdecimal() and period(label)), default=0)
    matches = [label for label in labels if year and str(year) in label]
    if len(matches) != 1 or period(matches[0]):
        return {}
    text = spell_out(matches[0])
    return {year: matches[0]} if find_months(text) or _SUBANNUAL_UNIT.search(text) else {}


def find_provisional_years(labels: Sequence[str]) -> dict[Band, str]:
    """The periods of labels such as '2024 (provisional)' or '2024*', which may or may not be complete."""
    return {band: label for label in labels if _PROVISIONAL_YEAR.search(label) and (band := period(label))}


def to_year_fraction(date: datetime.date, day_offset: int = 0) -> float:
    """The start of the day `day_offset` days after `date`: 2020.0 for 1 January 2020."""
    date += datetime.timedelta(day_offset)
    return date.year + (date.timetuple().tm_yday - 1) / (365 + calendar.isleap(date.year))


def format_period(band: Band) -> str:
    """The inverse of `period`: calendar years, or else the first and last date."""
    if band.start % 1 == band.end % 1 == 0:
        return band.label

    def format_day(time: float, day_offset: int) -> str:
        days = round(time % 1 * (365 + calendar.isleap(int(time)))) + day_offset
        return (datetime.date(int(time), 1, 1) + datetime.timedelta(days)).isoformat()

    return f"{format_day(band.start, 0)} to {format_day(band.end, -1)}"


def finest_partition(bands: Iterable[Band]) -> list[Band]:
    """Bands that do not overlap, covering as much as can be in as many pieces as can be. The rest are subtotals."""
    best: list[tuple[tuple[float, int], list[Band]]] = [((0, 0), [])]
    for band in sorted(set(bands), key=lambda band: band.end):
        (covered, pieces), chain = max(entry for entry in best if not entry[1] or entry[1][-1].end <= band.start)
        best.append(((covered + min(band.end, 9999) - band.start, pieces + 1), [*chain, band]))
    return max(best)[1]


def common_bands(first: Sequence[Band], second: Sequence[Band]) -> list[Band]:
    """The finest bands into which both sets nest."""
    merged: list[Band] = []
    for band in sorted({*first, *second}):
        if merged and merged[-1].overlaps(band):
            merged[-1] = Band(merged[-1].start, max(merged[-1].end, band.end))
        else:
            merged.append(band)
    return merged


def crossing(first: Sequence[Band], second: Sequence[Band]) -> list[tuple[Band, Band]]:
    """The pairs that overlap without either holding the other."""
    return [(a, b) for a in first for b in second if a.overlaps(b) and not a.holds(b) and not b.holds(a)]


def covers(parts: Iterable[Band], whole: Band) -> bool:
    """Whether bands that do not overlap leave no gap in `whole`."""
    reached = whole.start
    for part in sorted(part for part in parts if part.overlaps(whole)):
        if part.start > reached:
            return False
        reached = part.end
    return reached >= whole.end
