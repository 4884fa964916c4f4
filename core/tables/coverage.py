"""Infers the period that a set of dated records covers.

The first and last dates understate it, by chance or because the disease is seasonal. So the period is the roundest
one that the dates are consistent with: calendar years, other whole years, whole months, or else days.
"""

import re
from collections.abc import Sequence

import numpy as np

from ..arrays import Floats, Integers
from . import words
from .bands import Band, find_months, to_year_fraction
from .dates import NO_DATE, YEAR, as_date, read_dates_in_any_order, to_datetime64
from .labels import Labels

_SIGNIFICANCE_LEVEL = 0.01
# The time without records at the two ends may be this many times the longest gap between records: an off-season.
_MAX_GAP_RATIO = 1.5
_MAX_OUTLIER_SHARE = 0.02
_MIN_EXPECTED_IN_EMPTY_YEARS = 7
# Such a column divides people into groups, whose populations add up.
_PERSONAL_TIME_HEADING = words.any_of(r"age, ages, birth, born, gestation\w*, pregnan\w+, since, duration")
_ANY_YEAR = 2001
_QUARTER = re.compile(r"(?:q|t|quarter|trimestre) ?([1-4])|([1-4]) ?(?:q|t)")


def infer_periods(days: Integers, record_counts: Floats | None = None) -> list[Band]:
    """The periods that `days` (YYYYMMDD) cover: several if some years between them cannot be empty by chance."""
    days, index = np.unique(days, return_inverse=True)
    counts = np.bincount(index, record_counts).astype(float)
    is_dated = (days != NO_DATE) & (counts > 0)
    if not is_dated.any():
        return []
    days, counts = _remove_outlying_years(days[is_dated], counts[is_dated])
    years = days // YEAR
    expected_in_gap = (np.diff(years) - 1) * counts.sum() / np.unique(years).size
    starts = np.flatnonzero(expected_in_gap >= _MIN_EXPECTED_IN_EMPTY_YEARS) + 1
    return [_infer_period(run, n.sum()) for run, n in zip(np.split(days, starts), np.split(counts, starts))]


def _remove_outlying_years(days: Integers, counts: Floats) -> tuple[Integers, Floats]:
    """A few mistyped dates, or late reports from the year before, must not lengthen the period."""
    _, year_index = np.unique(days // YEAR, return_inverse=True)
    totals = np.bincount(year_index, counts)
    is_sparse = totals < 0.1 * np.average(totals, weights=totals)
    is_outlier = np.zeros(totals.size, bool)
    for step in (1, -1):
        is_tail = np.cumsum(totals[::step]) <= _MAX_OUTLIER_SHARE * totals.sum()
        is_outlier |= np.logical_and.accumulate(is_sparse[::step] & is_tail)[::step]
    return days[~is_outlier[year_index]], counts[~is_outlier[year_index]]


def _infer_period(days: Integers, record_count: float) -> Band:
    calendar_years = Band(int(days[0]) // YEAR, int(days[-1]) // YEAR + 1)
    if days.size == 1:
        return calendar_years
    dates = to_datetime64(days)
    gaps = np.diff(dates).astype(int)
    span = int(gaps.sum())
    first_month, last_month = dates[[0, -1]].astype("datetime64[M]").astype(int).tolist()
    padding = -(last_month + 1 - first_month) % 12
    # Each candidate is a range of months since 1970.
    candidates = [
        (first_month // 12 * 12, last_month // 12 * 12 + 12),
        (first_month - padding // 2, last_month + 1 + padding - padding // 2),
    ]
    if gaps.min() <= 31:
        candidates.append((first_month, last_month + 1))
    for candidate in candidates:
        if days[-1] - days[0] < YEAR and candidate[1] - candidate[0] > 12:
            continue
        start, end = np.array(candidate, "datetime64[M]").astype("datetime64[D]").tolist()
        length = (end - start).days
        share = span / length
        # The distribution function of the range of `record_count` uniform variables.
        p_value = share ** (record_count - 1) * (record_count - (record_count - 1) * share)
        if p_value > _SIGNIFICANCE_LEVEL or length - span <= _MAX_GAP_RATIO * gaps.max():
            return Band(to_year_fraction(start), to_year_fraction(end))
    return Band(to_year_fraction(as_date(days[0])), to_year_fraction(as_date(days[-1]), int(np.median(gaps))))


def is_subannual(heading: str, labels: Sequence[str]) -> bool:
    """Whether a column divides the years into quarters, months, weeks or days."""
    name = words.heading_words(heading)
    if _PERSONAL_TIME_HEADING.search(name):
        return False
    if words.SUBANNUAL_HEADING.search(name):
        return True
    if not words.TIME_HEADING.search(name):
        return False
    parts = [label for label in labels if not words.is_total(label)]
    return bool(parts) and bool(parse_subannual_labels(heading, parts, _ANY_YEAR).any())


def parse_subannual_labels(heading: str, labels: Sequence[str], year: int | None) -> Integers:
    """A day (YYYYMMDD) within each label's time, or NO_DATE. `year` completes labels such as 'March' or 'Q1'."""
    name = words.heading_words(heading)
    texts = [_to_date_text(name, re.sub(r"\(.*?\)", "", label).strip(), year) for label in labels]
    readings = read_dates_in_any_order(Labels.from_texts(texts), heading)
    # Labels such as 1/2/2020 and 1/3/2020 are months that start on the same day.
    return min(readings, key=lambda days: np.unique(days % 100).size, default=np.full(len(labels), NO_DATE))


def _to_date_text(heading_name: str, label: str, default_year: int | None) -> str:
    text = words.heading_words(label)
    found_year = re.search(r"\b(?:19|20)\d\d\b", text)
    year = found_year[0] if found_year else default_year
    rest = (text.replace(found_year[0], "") if found_year else text).strip()
    number = re.fullmatch(r"(?:(w|wk|week|m|month) )?(\d{1,2})", rest)
    unit = f"{heading_name} {number[1]}" if number else ""
    if (quarter := _QUARTER.fullmatch(rest)) or (number and re.search("quarter|trimestre", unit)):
        index = int(quarter[1] or quarter[2]) if quarter else int(rest.split()[-1])
        return f"{year}-{3 * index - 2}-01" if year else ""
    if number and re.search(r"\b(w|wk|week|woche)\b", unit):
        # Week 1 can start in December, and not every year has a week 53.
        return f"{year}-W{min(max(int(number[2]), 2), 52)}" if year and not found_year else f"{year}-W{number[2]}"
    if number and (found_year or re.search(r"\b(m|month|mes|mois|monat)\b", unit)):
        return f"{year}-{number[2]}" if year else ""
    if not found_year and (rest.isalpha() and find_months(rest)):
        return f"{rest} {year}" if year else ""
    return "" if number else label
