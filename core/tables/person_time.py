"""Converts a population to person-years for the periods of the cases. A period is a `Band` of fractional years."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from ..arrays import Floats
from ..feedback import Feedback
from ..messages import DataError, Message, format_list
from . import words
from .bands import Band, common_bands, covers, find_period, format_period
from .choices import PopulationUnit
from .labels import Labels
from .numbers import Quantity, read_cells

# Twelve months differ from one year by up to a leap day.
_YEAR_TOLERANCE = 0.005
_RATE_SAMPLE_SIZE = 500


class PeriodError(DataError):
    """The periods of the cases and of the population cannot be matched."""


@dataclass(frozen=True)
class TimeContext:
    """What is known about the time that the cases and the population cover, apart from their rows' labels."""

    case_periods: Sequence[Band] = ()
    population_periods: Sequence[Band] = ()
    unit: PopulationUnit = PopulationUnit.AUTOMATIC
    population_heading: str = ""
    is_same_table: bool = False
    has_case_dates: bool = False
    """`case_periods` come from the dates of single cases, not from the label of a pooled count."""
    find_unit: Callable[[float], PopulationUnit] = field(default=lambda duration: PopulationUnit.AUTOMATIC)
    """Looks for evidence of the unit, given the years of cases. Called only if the result depends on it."""
    partial_years: Mapping[int, str] = field(default_factory=dict)
    """The label of each year that the table marks as incomplete."""
    provisional_years: Mapping[Band, str] = field(default_factory=dict)
    """The label of each period that the table marks as provisional."""
    end: float = math.inf
    """The end of the last day that the cases cover."""
    is_yearly_average: bool = False
    """The cases are averaged over their period, not added up."""


@dataclass(frozen=True)
class PersonTime:
    weights: Floats
    """The multiplier of each of the population's periods, or of an undated population."""
    periods: Sequence[Band]
    """Those of the cases or, if they are undated, of the population."""
    is_person_time: bool
    are_cases_dated: bool = True

    @property
    def duration(self) -> float:
        return compute_duration(self.periods)

    @property
    def span(self) -> Band | None:
        return Band(self.periods[0].start, self.periods[-1].end) if self.periods else None


def compute_duration(periods: Sequence[Band]) -> float:
    """The length of the union of `periods`, in years."""
    years = sum(band.end - band.start for band in common_bands(periods, ()))
    return float(round(years)) if years > 0.5 and abs(years - round(years)) < _YEAR_TOLERANCE else years


def infer_unit(chosen: PopulationUnit, heading: str) -> PopulationUnit:
    """`chosen`, or if that is AUTOMATIC, the unit that the population's `heading` states."""
    name = words.heading_words(heading)
    stated_years = find_period(name)
    if chosen:
        return chosen
    if words.PERSON_YEARS_HEADING.search(name):
        return PopulationUnit.PERSON_YEARS
    if words.HEAD_COUNT_HEADING.search(name):
        return PopulationUnit.HEAD_COUNT
    if words.EVENTS_HEADING.search(name):
        return PopulationUnit.EVENTS
    is_one_year = stated_years and compute_duration([stated_years[0]]) == 1
    return PopulationUnit.HEAD_COUNT if is_one_year else PopulationUnit.AUTOMATIC


def infer_unit_from_rates(
    columns: Mapping[str, Labels], cases_heading: str, population_heading: str, duration: float
) -> PopulationUnit:
    """Compare a table's own yearly rates with cases / population. They agree if the population is person-years."""

    def read_sample(heading: str, quantity: Quantity) -> Floats:
        return read_cells(columns[heading].take(slice(_RATE_SAMPLE_SIZE)), quantity, heading).values

    for heading in filter(is_rate_heading, columns):
        with suppress(DataError):
            cases = read_sample(cases_heading, Quantity.CASES)
            implied = read_sample(heading, Quantity.MEASURE) * read_sample(population_heading, Quantity.POPULATION)
            is_usable = (cases > 0) & (implied > 0)
            if not is_usable.any():
                continue
            exponents = np.log10(np.median(implied[is_usable] / cases[is_usable]) * np.array([1, duration]))
            is_summed, is_head_count = np.abs(exponents - exponents.round()) < 0.02
            if is_summed != is_head_count:
                return PopulationUnit.PERSON_YEARS if is_summed else PopulationUnit.HEAD_COUNT
    return PopulationUnit.AUTOMATIC


def is_rate_heading(heading: str) -> bool:
    return bool(words.RATE_WORDS.search(words.heading_words(heading)))


def compute_person_time(context: TimeContext, feedback: Feedback) -> PersonTime:
    """The multipliers that make the population cover the same time as the cases.

    A population for one period stands for all of the cases' time. One for several periods must cover it. Cases of
    less than a year with an undated population keep head counts, which give an attack rate.
    """
    case_periods, population_periods = _truncate_periods(context), context.population_periods
    if not case_periods:
        if len(population_periods) > 1:
            raise PeriodError(
                "The population is given for several years ({years}), and the cases do not say which they cover. "
                "Give the first and last year.",
                years=_list_periods(population_periods),
            )
        return PersonTime(np.ones(1), population_periods, context.unit == PopulationUnit.PERSON_YEARS, False)

    duration = compute_duration(case_periods)
    is_averaged = context.is_yearly_average and len(case_periods) == 1 and duration > 1
    if is_averaged and len(population_periods) <= 1 and context.unit != PopulationUnit.PERSON_YEARS:
        return PersonTime(np.ones(1), case_periods, False)
    unit = _resolve_unit(context, duration)
    is_total = unit != PopulationUnit.HEAD_COUNT
    lengths = np.array([compute_duration([band]) for band in population_periods])
    if not population_periods:
        weights = np.array([1.0 if is_total else max(duration, 1.0)])
        if duration < 1 and not is_total:
            feedback.log_info(
                Message("The cases cover under a year and the population has no date, so rates are for that time.")
            )
    else:
        if lengths.size > 1 or (unit == PopulationUnit.PERSON_YEARS and lengths[0] > 1):
            _require_coverage(case_periods, population_periods)
        overlaps = [compute_duration(_intersect(case_periods, band)) for band in population_periods]
        weights = np.array(overlaps if lengths.size > 1 else [duration]) / (lengths if is_total else 1)

    if is_averaged:
        weights = weights / duration
    used = weights[weights > 0]
    is_scaled = bool((used != 1).any())
    is_pooled = used.size > 1 or (unit == PopulationUnit.PERSON_YEARS and context.unit == unit)
    is_person_time = is_scaled or is_pooled or (unit == PopulationUnit.PERSON_YEARS and duration != 1)
    result = PersonTime(weights, case_periods, is_person_time)
    if result.span and used.size > 1 and not is_scaled:
        span = format_period(result.span)
        feedback.log_info(Message("The years {span} are pooled, and the population is in person-years.", span=span))
    elif result.span and is_scaled:
        feedback.log_info(
            Message(
                "The cases cover {duration:.3g} years ({span}), and the population is converted to person-years for "
                "that time: {factors}.",
                duration=duration,
                span=format_period(result.span),
                factors=format_list(_describe_weights(population_periods, weights)),
            )
        )
    return result


def _truncate_periods(context: TimeContext) -> list[Band]:
    """The cases' periods, cut off at `context.end`."""
    periods = sorted(context.case_periods)
    for year, label in context.partial_years.items():
        if any(band.holds(Band(year, year + 1)) for band in periods) and not year < context.end <= year + 1:
            raise PeriodError(
                "'{label}' is only part of a year, and the table does not say where it ends. Leave that year out, or "
                "give 'Last date of the cases' in Import Health Table.",
                label=label,
            )
    if periods and context.end <= periods[-1].start:
        raise PeriodError(
            "The table has cases for {years}, which is after their last date. Correct 'Last date of the cases', or "
            "set the 'Last year'.",
            years=format_period(periods[-1]),
        )
    return _intersect(periods, Band(0, context.end))


def _resolve_unit(context: TimeContext, duration: float) -> PopulationUnit:
    periods = context.population_periods
    depends_on_unit = any(compute_duration([band]) > 1 for band in periods) if periods else duration > 1
    if context.unit == PopulationUnit.EVENTS:
        is_ambiguous = depends_on_unit and not (periods or context.is_same_table)
    elif context.unit or not depends_on_unit:
        return context.unit or PopulationUnit.HEAD_COUNT
    elif unit := context.find_unit(duration):
        return unit
    else:
        # Beside cases that are pooled in the same way, agencies publish the sum as often as the average.
        is_ambiguous = bool(periods) and not context.has_case_dates and set(periods) <= set(context.case_periods)
    if is_ambiguous:
        raise PeriodError(
            "The cases are for {years}, and {heading} could be for one year or added up over those years. Choose "
            "which under 'The population is', in the advanced parameters.",
            years=_list_periods(common_bands(context.case_periods, ())),
            heading=context.population_heading,
        )
    return context.unit or PopulationUnit.HEAD_COUNT


def _require_coverage(case_periods: Sequence[Band], population_periods: Sequence[Band]) -> None:
    if not all(covers(population_periods, band) for band in case_periods):
        raise PeriodError(
            "The cases are for {case_years}, but the population is for {population_years}. Choose a range of years "
            "or dates that both have, or give a population for one year.",
            case_years=_list_periods(case_periods),
            population_years=_list_periods(population_periods),
        )


def _intersect(periods: Sequence[Band], limits: Band) -> list[Band]:
    return [Band(max(b.start, limits.start), min(b.end, limits.end)) for b in periods if b.overlaps(limits)]


def _list_periods(periods: Sequence[Band]) -> str:
    return format_list([format_period(band) for band in periods], max_count=40)


def _describe_weights(periods: Sequence[Band], weights: Floats) -> list[str]:
    labels = [format_period(band) for band in periods] or [""]
    return [f"{label} × {weight:.3g}".strip() for label, weight in zip(labels, weights) if weight]
