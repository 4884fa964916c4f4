"""Reads the observed and expected cases that most tools start from."""

from dataclasses import replace

import numpy as np

from ....core.arrays import Floats
from ....core.feedback import Feedback
from ....core.messages import DataError, Message
from ....core.rates.count_validation import (
    FieldValues,
    validate_cases,
    validate_cases_and_population,
    validate_observed_and_expected,
)
from ....core.stats.counts import validate_counts
from ....core.stats.model_choice import BINOMIAL, select_count_model
from ....core.tables.numbers import Quantity
from ...framework.data.area_data import AreaData
from ...framework.data.table import Table
from ...framework.definitions import columns
from ..analyses.count_model import choose_count_model, create_repeats_column
from ..parameters.common import CountFields, CountModelSettings


def read_area_counts(fields: CountFields) -> AreaData:
    """Return areas with OBSERVED and EXPECTED."""
    table = fields.table
    observed, expected = table.read_counts(fields.observed_field), table.read_numbers(fields.expected_field)
    check_split_areas(table, observed, expected)
    validate_observed_and_expected(
        FieldValues(fields.observed_field, observed), FieldValues(fields.expected_field, expected)
    )
    values = {columns.OBSERVED: observed, columns.EXPECTED: expected}
    field_names = {columns.OBSERVED: fields.observed_field, columns.EXPECTED: fields.expected_field}
    # Counts from other fields are written under the standard names, or later tools would use an earlier run's.
    renamed = {column: values[column] for column in values if field_names[column] != table.find_field(column.name)}
    return AreaData(source=table, provenance=table.provenance, input_columns=values, computed_columns=renamed)


def read_area_counts_with_model(
    fields: CountFields, settings: CountModelSettings, feedback: Feedback, *, repeats: bool = False
) -> AreaData:
    """Also read AT_RISK, if a field is chosen, and choose the count model, as `choose_count_model` does."""
    areas, table, field = read_area_counts(fields), fields.table, settings.at_risk_field
    repeats = repeats or has_repeated_events(table)
    is_expected_renamed = columns.EXPECTED in areas.computed_columns
    computed = dict(areas.computed_columns)
    if field:
        at_risk = table.read_numbers(field, Quantity.POPULATION)
        if is_expected_renamed and np.array_equal(at_risk, areas[columns.EXPECTED], equal_nan=True):
            raise DataError(
                "The field '{field}' equals the population at risk, so it looks like a population. Run Expected "
                "Counts first, and choose its field 'expected'.",
                field=fields.expected_field,
            )
        validate_cases(FieldValues(fields.observed_field, areas[columns.OBSERVED]), FieldValues(field, at_risk))
        is_person_time = _is_person_time(table, field, at_risk)
        is_default_field = field == table.find_field(columns.AT_RISK.name)
        # The default population field belongs to expected counts other than the selected ones.
        is_stale = is_default_field and is_expected_renamed and bool(table.find_field(columns.EXPECTED.name))
        if is_stale and settings.model != BINOMIAL:
            _warn_of_stale_population(
                areas, at_risk, settings.model, feedback, is_person_time=is_person_time, repeats=repeats
            )
        else:
            population = {columns.AT_RISK: at_risk} | ({columns.PERSON_YEARS: at_risk} if is_person_time else {})
            areas = replace(areas, input_columns={**areas.input_columns, **population})
            if is_stale or not is_default_field:
                computed |= population
    if repeats:
        marker = create_repeats_column(table.row_count)
        areas = replace(areas, input_columns={**areas.input_columns, **marker})
        if computed or not table.find_field(columns.REPEATS.name):
            computed |= marker
    return choose_count_model(replace(areas, computed_columns=computed), settings.model, feedback)


def _warn_of_stale_population(
    areas: AreaData, at_risk: Floats, model: int, feedback: Feedback, *, is_person_time: bool, repeats: bool
) -> None:
    observed, expected = areas[columns.OBSERVED], areas[columns.EXPECTED]
    if (
        select_count_model(
            model, observed, expected, at_risk, is_person_years=is_person_time, allows_repeated_events=repeats
        ).trials
        is not None
    ):
        feedback.log_warning(
            Message(
                "Cases look common, but the Poisson model is used, because {at_risk} was made for other expected "
                "counts than {expected}. If it is their population too, choose the binomial model under the advanced "
                "parameters."
            )
        )


def read_case_counts(table: Table, field: str, role: str = "cases") -> Floats:
    """Read cases that have no denominator. `role` is the lower-case name of the field's parameter."""
    cases = validate_counts(table.read_counts(field), role)
    validate_cases(FieldValues(field, cases))
    return cases


def read_cases_and_population(
    areas: Table, cases_field: str, population_field: str, feedback: Feedback
) -> tuple[Floats, Floats]:
    """For a tool that takes one row for each area, and a population in place of expected cases."""
    cases = FieldValues(cases_field, areas.read_counts(cases_field))
    population = FieldValues(population_field, areas.read_numbers(population_field, Quantity.POPULATION))
    is_person_time = _is_person_time(areas, population_field, population.values)
    if warning := validate_cases_and_population(cases, population, is_person_time or has_repeated_events(areas)):
        feedback.log_warning(warning)
    return cases.values, population.values


def has_repeated_events(table: Table) -> bool:
    """Whether REPEATS was set in the run that produced `table`."""
    # Format version 1 records it only in the history.
    settings = table.provenance.get_expected_counts_settings()
    return bool(table.find_field(columns.REPEATS.name) or settings.get("REPEATS"))


def _is_person_time(areas: Table, field: str, at_risk: Floats) -> bool:
    marker = areas.find_field(columns.PERSON_YEARS.name)
    if marker is None:
        return False
    if field in (marker, areas.find_field(columns.AT_RISK.name)):
        return True
    return bool(np.allclose(at_risk, areas.read_numbers(marker, Quantity.POPULATION), equal_nan=True))


def check_split_areas(areas: Table, cases: Floats, denominator: Floats) -> None:
    """Reject consecutive duplicate rows: Multipart to Singleparts copies an area's counts to each of its parts."""
    text_fields = [
        field.name()
        for field in areas.fields
        if not field.isNumeric() and field.name() not in (columns.NOTE.name, columns.CODE.name)
    ]
    matching_rows = np.flatnonzero(
        (cases[1:] == cases[:-1]) & (denominator[1:] == denominator[:-1]) & (denominator[1:] > 0)
    )[:500]
    if not (areas.has_polygons and text_fields):
        return
    duplicate_rows = [
        row
        for row, row_texts, next_row_texts in zip(
            matching_rows, *(areas.read_texts(rows, text_fields) for rows in (matching_rows, matching_rows + 1))
        )
        if row_texts == next_row_texts
    ]
    if duplicate_rows and any(len(areas.read_labels(field).names) > max(10, len(cases) / 3) for field in text_fields):
        raise DataError(
            "The same area is duplicated in several rows, so its cases would be counted more than once: {areas}. "
            "Run Collect Geometries on the area code first.",
            duplicate_rows,
        )
