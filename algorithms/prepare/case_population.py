"""Reads the areas that cases are counted in, and their population: from a table, from the boundaries, or unknown."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...core.arrays import Floats, Integers, raise_for_rows
from ...core.cases.headings import population_fields
from ...core.feedback import Feedback
from ...core.geometry.wkb import Rings
from ...core.messages import DataError, Message, ParameterLabel, format_list, label_rows
from ...core.tables import words
from ...core.tables.area_counts import StratifiedCounts, one_row_each
from ...core.tables.bands import Band
from ...core.tables.choices import POPULATION, Choices, PopulationUnit
from ...core.tables.codes import UNMATCHED, code_key
from ...core.tables.importer import Imported, import_counts
from ...core.tables.labels import Labels
from ...core.tables.numbers import Quantity
from ...core.tables.person_time import PeriodError, PersonTime, compute_person_time
from ...core.tables.sheet import Sheet
from ...core.tables.time_context import create_field_context
from ..framework.data.table import Table
from ..framework.definitions import columns
from ..framework.readers.geography import Geography
from ..framework.readers.text_table import select_table_reader
from ..shared.inputs.boundary_join import match_boundaries
from .case_fields import remove_ignored_fields, select_detected_field
from .case_list import CaseList
from .case_parameters import AREA_ID, BOUNDARY_ID, BOUNDARY_POPULATION, POPULATION_TABLE, CaseListSettings


@dataclass(frozen=True)
class AreaPolygons:
    table: Table
    rings: Rings
    codes: Labels
    area_by_row: Integers
    """Each row's index among the population's areas, or UNMATCHED."""


@dataclass(frozen=True)
class CasePopulation:
    counts: StratifiedCounts
    time: PersonTime
    polygons: AreaPolygons | None = None
    """Only if the cases are located by their points."""


def read_population(
    cases: CaseList, periods: Sequence[Band], settings: CaseListSettings, feedback: Feedback
) -> CasePopulation:
    """The population is converted to person-years for `periods` where they require it."""
    boundaries = settings.boundaries
    if settings.population_table:
        if settings.boundary_population_field:
            raise DataError(
                "Give either {first} or {second}, not both.",
                first=ParameterLabel(POPULATION_TABLE.name),
                second=ParameterLabel(BOUNDARY_POPULATION.name),
            )
        imported = _import_population(select_table_reader(settings.population_table), periods, settings, feedback)
        polygons = None
        if boundaries and cases.points:
            polygons = _match_polygons(imported.counts.areas, boundaries, settings.boundary_field, feedback)
        return CasePopulation(imported.counts, imported.time, polygons)
    if boundaries:
        return _read_boundary_population(boundaries, cases, periods, settings, feedback)
    codes = cases.columns[cases.candidates.select_field(AREA_ID, feedback)]
    areas = sorted(code for code in codes.merged(list(map(code_key, codes.names))).names if not words.is_unknown(code))
    if not areas:
        raise DataError(
            "No case has an area code. Check the field for {parameter}.", parameter=ParameterLabel(AREA_ID.name)
        )
    feedback.log_warning(Message("With no population or boundaries, the table lacks the areas that have no case."))
    return CasePopulation(_create_counts(areas, np.full(len(areas), np.nan)), PersonTime(np.ones(1), periods, False))


def _create_counts(areas: list[str], population: Floats) -> StratifiedCounts:
    """Return one stratum, with no cases."""
    return replace(one_row_each(np.zeros(len(areas)), population, np.zeros(len(areas), bool)), areas=areas)


def _import_population(
    table: Table, periods: Sequence[Band], settings: CaseListSettings, feedback: Feedback
) -> Imported:
    field = settings.population_field
    # The cases and notes of an imported table are not this list's, and its person-years repeat its population.
    person_years_field = table.find_field(columns.PERSON_YEARS.name) if field else None
    unused = {person_years_field, *(table.find_field(c.name) for c in (columns.CASES, columns.NOTE, columns.CODE))}
    names = [name for name in table.fields.names() if name == field or name not in unused]
    table.prefetch(*names)
    texts = {name: _read_as_text(table, name, is_population=name == field) for name in names}
    sheet = Sheet(table.name, texts, np.arange(len(texts[names[0]])) + 2, "")
    is_person_time = person_years_field and any(table.read_labels(person_years_field).names)
    unit = PopulationUnit.PERSON_YEARS if is_person_time else PopulationUnit(settings.population_unit)
    choices = Choices({POPULATION: field, words.AREA: settings.population_area_field}, population_unit=unit)
    try:
        return import_counts([], [sheet], choices, feedback, periods)
    except PeriodError:
        raise
    except DataError as error:
        raise DataError(
            "The table of population cannot be used as it is. Choose its fields under the advanced parameters, or run "
            "Import Health Table on it first, which says: {cause}",
            cause=error.message,
        ) from None


def _read_as_text(table: Table, field: str, *, is_population: bool) -> Labels:
    is_population = is_population or bool(words.POPULATION_HEADING.fullmatch(words.heading_words(field)))
    if is_population and table.fields.field(field).isNumeric():
        # With three decimals, a population of 12.345 would be parsed as thousands.
        values = Labels.from_texts(np.nan_to_num(table.read_numbers(field, Quantity.POPULATION), nan=np.inf).tolist())
        texts = ["" if np.isinf(value) else f"{value:.{10 if value % 1 else 0}f}" for value in map(float, values.names)]
        return Labels(values.codes, texts)
    labels = table.read_labels(field)
    return labels.merged([text.strip() for text in labels.names])


def _match_polygons(areas: list[str], boundaries: Table, field: str, feedback: Feedback) -> AreaPolygons:
    match = match_boundaries(areas, boundaries, field, feedback)
    for first, second in zip(match.unify_spellings(areas), areas):
        if first != second:
            raise DataError(
                "The population has one area as both '{first}' and '{second}'. Write its code in one way.",
                first=first,
                second=second,
            )
    return AreaPolygons(boundaries, Geography(boundaries, feedback).rings, match.codes, match.find_area_indices(areas))


def _read_boundary_population(
    table: Table, cases: CaseList, periods: Sequence[Band], settings: CaseListSettings, feedback: Feedback
) -> CasePopulation:
    detected = population_fields(remove_ignored_fields(table.fields.names(), settings))
    field = settings.boundary_population_field or select_detected_field(BOUNDARY_POPULATION, detected, feedback)
    table.prefetch(field)
    codes = _read_boundary_codes(table, cases, settings, feedback)
    has_code, label = codes.where(str.strip), ParameterLabel(BOUNDARY_ID.name)
    if duplicates := [code for code, count in zip(codes.names, np.bincount(codes.codes)) if count > 1 and code.strip()]:
        raise DataError(
            "Several boundaries share a code: {duplicates}. Choose a field that is unique for {parameter}, or "
            "dissolve the boundaries first.",
            duplicates=format_list(duplicates),
            parameter=label,
        )
    if not has_code.any():
        raise DataError("The boundaries have no codes in the field chosen for {parameter}.", parameter=label)
    if field:
        population = table.read_numbers(field, Quantity.POPULATION)
        with label_rows(table.label_rows):
            raise_for_rows(population < 0, "'{field}' is negative in {areas}. Correct the values.", field=field)
        context = create_field_context(field, PopulationUnit(settings.population_unit))
        time = compute_person_time(replace(context, case_periods=periods, has_case_dates=True), feedback)
    else:
        feedback.log_warning(
            Message("No population was given, so the table has only cases. Expected Counts needs both.")
        )
        population, time = np.full(has_code.size, np.nan), PersonTime(np.ones(1), periods, False)
    counts = _create_counts(codes.at(np.flatnonzero(has_code)), population[has_code] * time.weights)
    if cases.points is None:
        return CasePopulation(counts, time)
    area_by_row = np.where(has_code, np.cumsum(has_code) - 1, UNMATCHED)
    return CasePopulation(counts, time, AreaPolygons(table, Geography(table, feedback).rings, codes, area_by_row))


def _read_boundary_codes(table: Table, cases: CaseList, settings: CaseListSettings, feedback: Feedback) -> Labels:
    if settings.boundary_field:
        return table.read_labels(settings.boundary_field)
    if cases.points is None:
        codes = cases.columns[cases.candidates.select_field(AREA_ID, feedback)].tidied()
        return match_boundaries(list(filter(None, codes.names)), table, "", feedback).codes
    # In reverse, so that the code field comes before the name field.
    fields = remove_ignored_fields(table.find_label_fields()[::-1], settings)
    table.prefetch(*fields)
    unique_fields = [field for field in fields if len(table.read_labels(field).names) == table.row_count]
    if not unique_fields:
        raise DataError("Choose a field for {parameter}.", parameter=ParameterLabel(BOUNDARY_ID.name))
    return table.read_labels(select_detected_field(BOUNDARY_ID, unique_fields[:1], feedback))
