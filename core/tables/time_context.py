"""Collects what a table's headings, labels and notes say about time, for `compute_person_time`."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from . import words
from .bands import (
    Band,
    common_bands,
    find_partial_years,
    find_period,
    find_provisional_years,
    spell_out,
    to_year_fraction,
)
from .choices import Choices, PopulationUnit
from .cube import Cube
from .footnotes import find_end, find_stated_periods, is_wonder_export
from .headings import Series
from .labels import Labels
from .person_time import TimeContext, infer_unit, infer_unit_from_rates
from .sheet import Sheet
from .words import YEAR
from .years import find_case_periods, get_periods, within_years

_MAX_YEAR_LABELS = 300
_SURVEY_AVERAGE_WORDS = words.any_of("american community survey, acs, 5 year estimates?, average population")


def find_heading_periods(heading: str) -> list[Band]:
    """The period in a heading such as 'deaths_2016_2020'."""
    found = find_period(spell_out(heading))
    return [found[0]] if found else []


def create_field_context(population_field: str, chosen_unit: PopulationUnit) -> TimeContext:
    """For a population that one field holds."""
    return TimeContext(
        population_periods=find_heading_periods(population_field),
        unit=infer_unit(chosen_unit, population_field),
        population_heading=f"'{population_field}'",
    )


def add_table_evidence(
    context: TimeContext, cases_heading: str, population_heading: str, read_columns: Callable[[], Mapping[str, Labels]]
) -> TimeContext:
    """For cases and a population on the same rows, whose rates can show the population's unit."""

    def find_unit(duration: float) -> PopulationUnit:
        if words.heading_words(population_heading).startswith("denom"):
            return PopulationUnit.PERSON_YEARS
        return context.find_unit(duration) or infer_unit_from_rates(
            read_columns(), cases_heading, population_heading, duration
        )

    if words.YEARLY_AVERAGE_WORDS.search(words.heading_words(cases_heading)):
        context = replace(context, is_yearly_average=True)
    return replace(context, is_same_table=True, find_unit=find_unit)


def create_time_context(sheet: Sheet, series: Series, choices: Choices) -> TimeContext:
    """For the population in `series` of an imported sheet."""
    unit, periods = PopulationUnit.AUTOMATIC, []
    if is_wonder_export(sheet.notes):
        unit, periods = PopulationUnit.PERSON_YEARS, _merge_adjacent(find_stated_periods(sheet))
    elif _SURVEY_AVERAGE_WORDS.search(words.letters(sheet.notes)):
        unit = PopulationUnit.HEAD_COUNT
    return TimeContext(
        population_periods=periods if len(periods) == 1 else [],
        unit=infer_unit(choices.population_unit, next(iter(series.columns))),
        population_heading=str(series),
        find_unit=lambda duration: unit,
    )


def add_case_context(
    context: TimeContext, sheet: Sheet, series: Series, cases: Cube, population: Cube, choices: Choices
) -> TimeContext:
    """Add what the sheet of cases says. Its own labels of years come first, then `choices`, then its notes."""
    periods: list[Band] = []
    if not find_case_periods(cases):
        if choices.first_year and choices.last_year:
            periods = [Band(choices.first_year, choices.last_year + 1)]
        elif (choices.first_year or choices.last_year) and len(get_periods(population)) > 1:
            periods = get_periods(within_years(population, choices))
        else:
            periods = find_stated_periods(sheet)
        if context.is_same_table and not population.groups(YEAR):
            # What dates the whole table dates its population too.
            periods = _merge_adjacent(periods)
            context = replace(context, population_periods=periods if len(periods) == 1 else [])
    year_labels = [
        label
        for heading, column in sheet.columns.items()
        if words.YEAR_HEADING.search(words.heading_words(heading)) and len(column.names) <= _MAX_YEAR_LABELS
        for label in column.names
    ]
    return replace(
        context,
        case_periods=periods,
        partial_years=find_partial_years([*year_labels, *series.columns]),
        provisional_years=find_provisional_years([*year_labels, *series.columns]),
        end=to_year_fraction(choices.last_date, 1) if choices.last_date else find_end(sheet.notes),
        is_yearly_average=series.says(words.YEARLY_AVERAGE_WORDS),
    )


def _merge_adjacent(periods: list[Band]) -> list[Band]:
    merged: list[Band] = []
    for band in common_bands(periods, ()):
        merged.append(Band(merged.pop().start, band.end) if merged and merged[-1].end == band.start else band)
    return merged
