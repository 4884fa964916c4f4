"""Infers the period and the subject of a table of counts from its headings and its descriptive fields."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ....core.arrays import Floats
from ....core.feedback import Feedback
from ....core.messages import DataError, Message, ParameterLabel
from ....core.tables import words
from ....core.tables.bands import find_partial_years, find_provisional_years, find_unparsed_partial_years, period
from ....core.tables.choices import PopulationUnit
from ....core.tables.headings import series_in
from ....core.tables.labels import Labels
from ....core.tables.person_time import PersonTime, TimeContext, compute_person_time, is_rate_heading
from ....core.tables.strata import kind_of
from ....core.tables.subject import Subject, find_sex, find_topic, format_years, is_disease_heading
from ....core.tables.time_context import add_table_evidence, create_field_context, find_heading_periods
from ...framework.data.table import Table
from ...framework.definitions import columns
from ..parameters.count_table import YEARS, CountTableSettings

# YEARS may be a rounded form of the duration that the dates give.
_YEARS_TOLERANCE = 0.03


def read_label_columns(table: Table, fields: Sequence[str]) -> dict[str, Labels]:
    """Read `fields` in one pass."""
    table.prefetch(*fields)
    return {field: table.read_labels(field) for field in fields}


def list_descriptive_fields(settings: CountTableSettings) -> list[str]:
    """Return the fields that may give the disease, the sex or the years."""
    return [
        field.name()
        for field in settings.table.fields
        if field.name() not in (settings.cases_field, settings.population_field)
        and (
            words.PERIOD_HEADING.fullmatch(heading := words.heading_words(field.name()))
            or words.SEX_HEADING.fullmatch(heading)
            or (is_disease_heading(field.name()) and not field.isNumeric())
        )
    ]


def find_year_field(descriptive_columns: Mapping[str, Labels]) -> str:
    """Return the field that dates the counts, if any. A field such as 'year_built' describes the area instead."""
    for field, column in descriptive_columns.items():
        if not (words.PERIOD_HEADING.fullmatch(words.heading_words(field)) and any(column.names)):
            continue
        if kind_of(field, column.names) == words.YEAR:
            return field
        for label in find_unparsed_partial_years(column.names).values():
            raise DataError(
                "'{label}' in '{field}' is only part of a year. Leave that year out, or run Import Health Table on "
                "the file first and give 'Last date of the cases'.",
                label=label,
                field=field,
            )
    return ""


def read_time_context(table: Table, settings: CountTableSettings, year_labels: Sequence[str]) -> TimeContext:
    """`year_labels` are the distinct values of the field of years, if there is one."""
    cases_field, population_field = settings.cases_field, settings.population_field
    unit = PopulationUnit(settings.population_unit)
    if table.find_field(columns.PERSON_YEARS.name) and population_field.casefold() in ("population", "at_risk"):
        unit = PopulationUnit.PERSON_YEARS
    fields = [cases_field, population_field, *filter(is_rate_heading, table.fields.names())]
    context = create_field_context(population_field, unit)
    context = add_table_evidence(context, cases_field, population_field, lambda: read_label_columns(table, fields))
    if settings.years != 1 and context.unit != PopulationUnit.PERSON_YEARS:
        # YEARS overrides the headings and a single period.
        return replace(context, unit=context.unit or PopulationUnit.HEAD_COUNT, population_periods=())
    row_periods = sorted(set(filter(None, map(period, year_labels))))
    return replace(
        context,
        case_periods=row_periods or find_heading_periods(cases_field),
        population_periods=row_periods or context.population_periods,
        partial_years=find_partial_years([*year_labels, cases_field]),
        provisional_years=find_provisional_years(year_labels),
    )


def compute_row_weights(context: TimeContext, years: Labels | None, feedback: Feedback) -> tuple[Floats, PersonTime]:
    """Return the population's multipliers for a table with one row for each area, whose periods may differ."""
    time = compute_person_time(context, feedback)
    if years is None or time.weights.size == 1:
        return time.weights, time
    weight_by_period = dict(zip(context.population_periods, time.weights))
    is_scaled = bool((time.weights != 1).any())
    default = np.nan if is_scaled else 1.0
    weights = np.array([weight_by_period[band] if (band := period(name)) else default for name in years.names])
    is_person_time = is_scaled or context.unit == PopulationUnit.PERSON_YEARS
    return weights[years.codes], replace(time, is_person_time=is_person_time)


def get_years_multiplier(years: float, time: PersonTime, feedback: Feedback) -> float:
    """Return `years`, or 1 if the population is already in person-years for that duration."""
    if years == 1 or not time.is_person_time:
        return years
    if not math.isclose(years, time.duration, rel_tol=_YEARS_TOLERANCE):
        raise DataError(
            "{population} is in person-years already, but {parameter} is {value:amount}. Set it to 1.",
            parameter=ParameterLabel(YEARS.name),
            value=years,
        )
    feedback.log_info(
        Message("The population is in person-years for those years already, and is not multiplied again.")
    )
    return 1.0


def find_subject(cases_field: str, descriptive_columns: Mapping[str, Labels], time: PersonTime) -> Subject:
    sex_fields = [field for field in descriptive_columns if words.SEX_HEADING.fullmatch(words.heading_words(field))]
    return Subject(
        find_topic(descriptive_columns, series_in([cases_field])[0]),
        find_sex(descriptive_columns[sex_fields[0]].names if sex_fields else []),
        format_years(time.periods) if time.are_cases_dated else "",
    )
