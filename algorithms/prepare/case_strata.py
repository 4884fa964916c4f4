"""Assigns each case a sex and an age group, where both the list and the population have them."""

from dataclasses import replace

from ...core.cases.ages import Ages, ages_at, read_ages, with_units
from ...core.cases.strata import Groups, by_band, by_label, has_bands, regrouped, select_sex, widened_for
from ...core.feedback import Feedback
from ...core.messages import DataError, Message, ParameterLabel, format_list
from ...core.tables import words
from ...core.tables.area_counts import StratifiedCounts
from ...core.tables.dates import Order, read_dates
from .case_dates import CasePeriod, read_required_dates
from .case_list import CaseList
from .case_parameters import AGE, BIRTH_DATE, SEX, CaseListSettings


def assign_strata(
    cases: CaseList, population: StratifiedCounts, period: CasePeriod, settings: CaseListSettings, feedback: Feedback
) -> tuple[StratifiedCounts, dict[str, Groups], CasePeriod]:
    """Return `population` in the strata that the list can distinguish, each case's groups, and `period`.

    If ages come from dates of birth, the returned period excludes the cases that have no date.
    """
    groups = {}
    if cases.selected_sex and words.SEX in population.fields:
        population = select_sex(population, cases.selected_sex)
    for axis, parameters in ((words.SEX, [SEX]), (words.AGE, [AGE, BIRTH_DATE])):
        parameter = next((candidate for candidate in parameters if cases.candidates[candidate]), parameters[0])
        label = ParameterLabel(parameters[0].name)
        if axis not in population.fields:
            if cases.candidates[parameter]:
                feedback.log_info(
                    Message("The population is not split by {axis}, so the cases are not either.", axis=label)
                )
        elif not (field := cases.candidates.select_field(parameter, feedback)):
            population = regrouped(population, axis, None)
            feedback.log_warning(
                Message(
                    "The list has no field for {missing}, so the population's groups are added up, and the map will "
                    "not be adjusted for it. If there is such a field, choose it.",
                    missing=label,
                )
            )
        elif axis == words.AGE and has_bands(population):
            if parameter is AGE:
                ages = _read_age_field(cases, field, feedback)
            else:
                ages, period = _compute_ages_from_births(cases, field, period, settings, feedback)
            population = widened_for(ages, population, feedback)
            groups[axis] = by_band(ages, population)
        elif parameter is BIRTH_DATE:
            raise DataError(
                "The population's age groups are not bands of years, so the dates of birth in '{field}' cannot be "
                "matched to them. Write them as in 0-4 and 85+.",
                field=field,
            )
        else:
            groups[axis] = by_label(cases.columns[field], population, axis, field)
    return population, groups, period


def _read_age_field(cases: CaseList, field: str, feedback: Feedback) -> Ages:
    column, unit_fields = cases.columns[field], cases.age_unit_fields
    if len(unit_fields) > 1:
        raise DataError(
            "The unit of age could be in any of: {fields}. Keep only one of them.", fields=format_list(unit_fields)
        )
    if unit_fields:
        feedback.log_info(Message("Ages are read in the units that '{field}' gives.", field=unit_fields[0]))
        column = with_units(column, cases.columns[unit_fields[0]], unit_fields[0])
    return read_ages(column, field)


def _compute_ages_from_births(
    cases: CaseList, field: str, period: CasePeriod, settings: CaseListSettings, feedback: Feedback
) -> tuple[Ages, CasePeriod]:
    births = read_dates(cases.columns[field], field, Order(settings.date_order), feedback)
    if births.lacks_century.any():
        feedback.log_warning(
            Message("'{field}' has years of two digits, so everyone is taken to be under 100.", field=field)
        )
    if (dates := period.required_dates) is None:
        dates, losses = read_required_dates(cases, settings, feedback)
        period = replace(period, required_dates=dates, losses=losses)
    return ages_at(dates, births), period
