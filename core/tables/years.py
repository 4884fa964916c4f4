"""The time axes of cubes: selects a range of years, and weights the population to give person-years."""

import math
from dataclasses import replace

import numpy as np

from ..arrays import Integers
from ..feedback import Feedback
from ..messages import DataError, format_list
from . import words
from .bands import Band, period
from .choices import Choices, PopulationUnit
from .coverage import infer_periods, is_subannual, parse_subannual_labels
from .cube import Cube
from .dates import YEAR as YEAR_MULTIPLIER
from .person_time import PeriodError, PersonTime, TimeContext, compute_duration, compute_person_time
from .words import AGE, AREA, SEX, TOTAL, UNKNOWN, YEAR

# A provisional year with fewer cases than this share of every earlier year's may be incomplete.
_MIN_PROVISIONAL_SHARE = 0.8
_MIN_SHORTFALL_Z_SCORE = 3


def find_subannual_axis(cube: Cube, year_axis: str = YEAR) -> str:
    """The axis of quarters, months, weeks or days with the most labels, or an empty string."""
    axes = [axis for axis in cube.other_axes if axis not in (SEX, AGE, year_axis)]
    subannual = [axis for axis in axes if is_subannual(axis, cube.groups(axis))]
    return max(subannual, key=lambda axis: len(cube.axes[axis]), default="")


def within_years(cube: Cube, choices: Choices) -> Cube:
    """Only the periods inside the chosen range."""
    if not (choices.first_year or choices.last_year):
        return cube
    axis = YEAR if cube.groups(YEAR) else find_subannual_axis(cube)
    labels = cube.groups(axis)
    if axis == YEAR:
        periods = [period(label) for label in labels]
    else:
        years = parse_subannual_labels(axis, labels, None) // YEAR_MULTIPLIER
        periods = [Band(year, year + 1) if year else None for year in years.tolist()]
    if not any(periods):
        return cube
    chosen = Band(choices.first_year, (choices.last_year or 9999) + 1)
    kept = [label for label, band in zip(labels, periods) if band and chosen.holds(band)]
    if not kept or any(band and chosen.overlaps(band) and not chosen.holds(band) for band in periods):
        raise DataError(
            "The chosen years do not fit those in the file: {years}.", years=format_list(labels, max_count=40)
        )
    return cube if len(kept) == len(labels) else cube.only(axis, kept)


def get_periods(cube: Cube, year_axis: str = YEAR) -> list[Band]:
    """The period of each group on `year_axis`, in the axis's order."""
    periods = [period(label) for label in cube.groups(year_axis)]
    if not all(periods):
        raise DataError(
            "These are not all years: {labels}. Correct them, or set 'Year column' to none.",
            labels=format_list(cube.groups(year_axis)),
        )
    return list(filter(None, periods))


def compute_dates(cube: Cube, year_axis: str, subannual_axis: str) -> Integers:
    """The date (YYYYMMDD or NO_DATE) of each group on `subannual_axis`, with a row for each year or a single row."""
    years: list[int | None] = [int(band.start) for band in get_periods(cube, year_axis)]
    labels = cube.groups(subannual_axis)
    return np.array([parse_subannual_labels(subannual_axis, labels, year) for year in years or [None]])


def find_case_periods(cases: Cube, year_axis: str = YEAR) -> list[Band]:
    """The periods that the cube's dates or years cover."""
    if subannual_axis := find_subannual_axis(cases, year_axis):
        axes = [year_axis, subannual_axis] if cases.groups(year_axis) else [subannual_axis]
        matrix = cases.to_matrix(axes)
        # A row of zero shows that its time is covered, as a case does.
        record_counts = np.fmax(matrix.values, matrix.present).sum(axis=0)
        if periods := infer_periods(compute_dates(cases, year_axis, subannual_axis).ravel(), record_counts):
            return periods
    return get_periods(cases, year_axis)


def convert_to_person_time(
    cases: Cube, population: Cube, context: TimeContext, feedback: Feedback, year_axis: str = YEAR
) -> tuple[Cube, PersonTime]:
    """Weight the population so that its sum over the time axes matches the time that `cases` cover."""
    _require_complete_last_year(cases, context, year_axis)
    case_periods = find_case_periods(cases, year_axis) or context.case_periods
    own_periods = get_periods(population, year_axis)
    if subannual_axis := find_subannual_axis(population, year_axis):
        if not _is_head_count(population, subannual_axis, context):
            return population, PersonTime(np.ones(1), case_periods, context.unit == PopulationUnit.PERSON_YEARS)
        population = _weight_to_mean(population, subannual_axis)
        context = replace(context, unit=PopulationUnit.HEAD_COUNT)
    context = replace(context, case_periods=case_periods, population_periods=own_periods or context.population_periods)
    result = compute_person_time(context, feedback)
    if len(own_periods) <= 1:
        return replace(population, values=population.values * result.weights.sum()), result
    weights = {label: weight for label, weight in zip(population.groups(year_axis), result.weights) if weight}
    if len(weights) < len(own_periods) or set(weights.values()) != {1}:
        # The published total is for other weights. Cubes of one table keep their shared axes.
        labels = population.axes[year_axis] if context.is_same_table else list(weights)
        population = population.only(year_axis, list(weights)).only(year_axis, labels)
        shape = [-1 if axis == year_axis else 1 for axis in population.axes]
        multipliers = np.reshape([weights.get(label, 0) for label in labels], shape)
        population = replace(population, values=population.values * multipliers)
    return population, result


def _require_complete_last_year(cases: Cube, context: TimeContext, year_axis: str) -> None:
    """Raise PeriodError if the last year is provisional, has no stated end, and has far fewer cases than the others."""
    if not context.provisional_years or math.isfinite(context.end) or find_subannual_axis(cases, year_axis):
        return
    periods = get_periods(cases, year_axis)
    if len(periods) < 2 or max(periods) not in context.provisional_years or compute_duration([max(periods)]) != 1:
        return
    totals = np.nansum(cases.only(AREA, cases.parts(AREA)).to_matrix([year_axis]).values, axis=0)
    yearly_totals = totals / [compute_duration([band]) for band in periods]
    index = periods.index(max(periods))
    last, lowest = yearly_totals[index], np.delete(yearly_totals, index).min()
    if last < _MIN_PROVISIONAL_SHARE * lowest and lowest - last > _MIN_SHORTFALL_Z_SCORE * math.sqrt(lowest + last):
        raise PeriodError(
            "'{label}' has {count:,.0f} cases and each earlier year at least {lowest:,.0f}, so it may be only part of "
            "a year. Leave it out, or give 'Last date of the cases' in Import Health Table: 31 December if complete.",
            label=context.provisional_years[max(periods)],
            count=last,
            lowest=lowest,
        )


def _is_head_count(population: Cube, axis: str, context: TimeContext) -> bool:
    """Whether the same people stand beside each label of `axis`, as against births or person-time that add up."""
    if context.unit in (PopulationUnit.HEAD_COUNT, PopulationUnit.PERSON_YEARS):
        return context.unit == PopulationUnit.HEAD_COUNT
    if population.is_constant_along(axis):
        return True
    if context.unit == PopulationUnit.EVENTS:
        return False
    if words.RESIDENTS_HEADING.search(words.heading_words(context.population_heading)):
        return True
    raise DataError(
        "{heading} changes with '{name}', so it could be the same people each time, or new ones. Choose which under "
        "'The population is', in the advanced parameters.",
        heading=context.population_heading,
        name=axis,
    )


def _weight_to_mean(population: Cube, axis: str) -> Cube:
    """Divide by the number of rows along `axis`, so that their sum is their mean."""
    population = population.only(axis, population.parts(axis)).only(axis, population.axes[axis])
    row_counts = population.present.sum(population.number(axis), keepdims=True)
    return replace(population, values=population.values / np.maximum(row_counts, 1))


def pool_years(cases: Cube, population: Cube) -> tuple[Cube, Cube]:
    """Add up both cubes over their years."""
    if YEAR in population.axes:
        population = _with_gaps_marked(population, cases).collapse(YEAR)
    return cases.collapse(YEAR) if YEAR in cases.axes else cases, population


def _with_gaps_marked(population: Cube, cases: Cube) -> Cube:
    """A year that the population lacks is a gap, not a zero, unless the cases lack the very same rows."""
    if cases.axes == population.axes and np.array_equal(cases.present, population.present):
        return population
    is_year = population.along(YEAR, lambda label: label not in (TOTAL, UNKNOWN))
    has_other_years = (population.present & is_year).any(population.number(YEAR), keepdims=True)
    return population.unknown_where(is_year & has_other_years & ~population.present)
