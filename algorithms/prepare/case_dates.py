"""Reads the dates of a list of cases, and infers the period that it covers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...core.arrays import Integers
from ...core.cases.tally import Loss, date_losses
from ...core.feedback import Feedback
from ...core.messages import DataError, Message, ParameterLabel, format_list
from ...core.tables.bands import Band, format_period, period, to_year_fraction
from ...core.tables.coverage import infer_periods
from ...core.tables.dates import NO_DATE, Dates, Order, as_number, read_dates, read_dates_in_any_order
from ...core.tables.person_time import compute_duration
from ..shared.parameters.common import DATE_ORDER
from .case_list import CaseList
from .case_parameters import DATE, FIRST_DATE, IGNORE, LAST_DATE, CaseListSettings

_DURATION_TOLERANCE = 0.1
_MIN_COMPLETENESS = 0.8
_RANGE_LABELS = {"first": ParameterLabel(FIRST_DATE.name), "last": ParameterLabel(LAST_DATE.name)}


@dataclass(frozen=True)
class CasePeriod:
    """A case needs a date only if a date range or its age depends on it. Otherwise dates only give the period."""

    bands: Sequence[Band] = ()
    """The time that the list covers, if it is known."""
    days: Integers | None = None
    """Each case's date, or NO_DATE."""
    required_dates: Dates | None = None
    losses: Sequence[Loss] = ()
    """The cases that `required_dates` exclude."""

    @property
    def whole_years(self) -> range:
        return range(math.ceil(self.bands[0].start), math.floor(self.bands[-1].end)) if self.bands else range(0)


def read_case_period(cases: CaseList, settings: CaseListSettings, feedback: Feedback) -> CasePeriod:
    first, last = settings.first_date, settings.last_date
    if first and last and first > last:
        raise DataError("{first} is after {last}. Correct one of them.", (), **_RANGE_LABELS)
    if not (first or last):
        has_population = settings.population_table or settings.boundaries
        return _infer_period(cases, Order(settings.date_order), feedback) if has_population else CasePeriod()
    dates, losses = read_required_dates(cases, settings, feedback)
    start, end = first and to_year_fraction(first), last and to_year_fraction(last, 1)
    _, outside_range = losses
    bands = [Band(start, end)] if start and end else _infer_contiguous_period(dates.days[~outside_range.cases])
    return CasePeriod([Band(start or band.start, end or band.end) for band in bands], dates.days, dates, losses)


def read_required_dates(cases: CaseList, settings: CaseListSettings, feedback: Feedback) -> tuple[Dates, list[Loss]]:
    """Return each case's date, and the cases that have none or are outside the date range."""
    if not (field := cases.candidates.select_field(DATE, feedback)):
        raise DataError(
            "Choose the {parameter}. A range of dates, or a date of birth, needs it.",
            parameter=ParameterLabel(DATE.name),
        )
    dates = read_dates(cases.columns[field], field, Order(settings.date_order), feedback)
    first, last = (as_number(day) if day else NO_DATE for day in (settings.first_date, settings.last_date))
    return dates, date_losses(dates.days, first, last)


def _infer_period(cases: CaseList, order: Order, feedback: Feedback) -> CasePeriod:
    """Every candidate field, in every possible order of day and month, must give about the same duration."""
    parsed: list[tuple[str, Integers]] = []
    for field in cases.candidates[DATE]:
        column = cases.columns[field]
        if labelled_periods := _parse_period_labels(column.names):
            return CasePeriod(labelled_periods)
        interpretations = read_dates_in_any_order(column, field, order)
        if not interpretations and any(column.names):
            feedback.log_warning(
                Message("'{field}' cannot be read as dates, so it does not give the period.", field=field)
            )
        parsed += [(field, days) for days in interpretations]
    if not parsed:
        return CasePeriod()
    # A date that many cases lack, such as that of death, does not date the list.
    min_count = _MIN_COMPLETENESS * max(np.count_nonzero(days) for _, days in parsed)
    parsed = [(field, days) for field, days in parsed if np.count_nonzero(days) >= min_count]
    periods = [_infer_contiguous_period(days) for _, days in parsed]
    durations = list(map(compute_duration, periods))
    if max(durations) > max((1 + _DURATION_TOLERANCE) * min(durations), 1):
        raise DataError(
            "The time that the list covers depends on how its dates are read: {periods}. Choose the {date} and the "
            "{order}, or set {first} and {last}.",
            (),
            periods=format_list([f"'{field}' {_format_periods(bands)}" for (field, _), bands in zip(parsed, periods)]),
            date=ParameterLabel(DATE.name),
            order=ParameterLabel(DATE_ORDER.name),
            **_RANGE_LABELS,
        )
    return CasePeriod(periods[0], parsed[0][1])


def _parse_period_labels(labels: list[str]) -> list[Band]:
    """Return the periods if all `labels` state their own duration, as 2016-2020 and 2019/20 do."""
    labels = list(filter(None, labels))
    if all(label.isdecimal() for label in labels) or not all(map(period, labels)):
        return []
    return sorted(set(filter(None, map(period, labels))))


def _infer_contiguous_period(days: Integers) -> list[Band]:
    """Return at most one period."""
    periods = infer_periods(days)
    if len(periods) > 1:
        raise DataError(
            "The list has cases in {periods}, and none in the years between. Correct any mistyped dates, or set "
            "{first} and {last} to the time that it covers. If it skips those years, name the date under {ignore}, "
            "and set 'Years of cases' in Expected Counts.",
            (),
            periods=_format_periods(periods),
            ignore=ParameterLabel(IGNORE.name),
            **_RANGE_LABELS,
        )
    return periods


def _format_periods(periods: list[Band]) -> str:
    return format_list([format_period(band) for band in periods])
