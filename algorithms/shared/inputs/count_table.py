"""Reads cases and population from a layer or table with one row for each area, or for each area and stratum."""

import re
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np

from ....core.arrays import Integers
from ....core.feedback import Feedback
from ....core.messages import DataError, Message, ParameterLabel, format_list, label_rows
from ....core.rates.count_validation import FieldValues, validate_cases_and_population
from ....core.stats.counts import validate_counts
from ....core.tables import words
from ....core.tables.absences import settle_absent_periods
from ....core.tables.area_counts import StratifiedCounts, area_counts, one_row_each
from ....core.tables.choices import Meaning
from ....core.tables.codes import mismatch_hint
from ....core.tables.cube import Cube
from ....core.tables.labels import Labels
from ....core.tables.long_table import long_table_cubes
from ....core.tables.numbers import Cells, Quantity
from ....core.tables.omitted_zeros import resolve_omitted_zeros
from ....core.tables.person_time import PersonTime, TimeContext
from ....core.tables.subject import Subject
from ....core.tables.totals import without_outweighing
from ....core.tables.years import convert_to_person_time
from ...framework.data.area_data import SUPPRESSED_CODE, read_reason_codes
from ...framework.data.provenance import RunMetadata
from ...framework.data.table import Table
from ...framework.definitions import columns
from ...framework.readers.text_table import check_row_lengths, select_table_reader
from ..analyses.count_table import CountTable
from ..parameters.count_table import AREA_ID, CountTableSettings, ReferenceSettings
from . import table_period
from .area_rows import find_total_rows, merge_area_rows
from .boundary_join import match_boundaries
from .reference_tables import read_reference_rates

_FRACTION_PATTERN = re.compile(r"\s*\d*[.,]\d*[1-9]\d*\s*")


@dataclass(frozen=True)
class _JoinedCounts:
    """The members are those of `CountTable`, before validation and before YEARS is applied."""

    counts: StratifiedCounts
    source: Table
    area_by_row: Integers | None = None
    total_rows: Sequence[int] = ()


def read_counts_and_reference(
    settings: CountTableSettings, reference: ReferenceSettings, feedback: Feedback
) -> CountTable:
    table = read_count_table(settings, lambda strata: [] if reference.is_crude else strata, feedback)
    if reference.table is None:
        return table
    rates = read_reference_rates(reference.table, reference.rate_field, table.counts, feedback)
    return replace(table, reference_rates=rates / reference.per)


def read_count_table(
    settings: CountTableSettings, select_strata: Callable[[list[str]], list[str]], feedback: Feedback
) -> CountTable:
    """`select_strata` maps the chosen or detected fields of strata to those to keep. The others are summed over."""
    check_row_lengths(settings.table)
    descriptive_fields = table_period.list_descriptive_fields(settings)
    settings.table.prefetch(*descriptive_fields)
    table, area_field, strata = _detect_layout(settings, feedback)
    strata = select_strata(strata)
    _check_field_roles(settings, area_field, strata)

    measures = _read_measures(table, settings)
    codes = table.read_labels(area_field).tidied() if area_field else None
    descriptive_columns = table_period.read_label_columns(table, descriptive_fields)
    year_field = table_period.find_year_field(descriptive_columns)
    years = descriptive_columns[year_field].tidied() if year_field else None
    context = table_period.read_time_context(table, settings, years.names if years else [])
    if codes is None or (len(codes.names) == len(codes) and table.has_features and not (strata or settings.boundaries)):
        cases, population = (cells.values for cells in measures)
        is_total = find_total_rows(table, area_field, np.array([cases, population]))
        weights, time = table_period.compute_row_weights(context, years, feedback)
        cases, population = np.where(is_total, np.nan, [cases, population * weights])
        counts = one_row_each(cases, population, measures[0].suppressed)
        joined = _JoinedCounts(counts, table, total_rows=np.flatnonzero(is_total).tolist())
    else:
        keys = {words.AREA: codes, **{field: table.read_labels(field).tidied() for field in strata}}
        if years and year_field != area_field and (len(years.names) > 1 or settings.years == 1):
            keys.setdefault(year_field, years)
        cubes, time = _build_cubes(table, settings, keys, measures, context, feedback)
        if settings.boundaries:
            joined = _join_to_boundaries(cubes, strata, settings.boundaries, settings.boundary_field, feedback)
        else:
            counts = area_counts(cubes[0], cubes[1], strata, feedback)
            joined = _JoinedCounts(counts, merge_area_rows(table, area_field, codes, counts.areas, feedback))
    subject = table_period.find_subject(settings.cases_field, descriptive_columns, time)
    return _build_count_table(joined, time, subject, settings, feedback)


def _detect_layout(settings: CountTableSettings, feedback: Feedback) -> tuple[Table, str, list[str]]:
    """Return the reader, the field of area codes and the fields of strata: those chosen, or those of a tidy table."""
    table: Table = settings.table
    area_field, strata = settings.area_field, settings.strata_fields
    tidy_area_field = None if table.has_geometry else table.find_field(words.AREA)
    tidy_strata = list(filter(None, map(table.find_field, (words.SEX, words.AGE))))
    needs_codes = bool(strata or settings.boundaries)
    if needs_codes or (not table.has_geometry and (tidy_strata or table.find_field(words.YEAR))):
        area_field = area_field or tidy_area_field or ""
        if area_field:
            table.prefetch(area_field, *tidy_strata)
            table = select_table_reader(settings.table)
    if area_field and not settings.area_field:
        # A field called 'area' that holds fractions is a size.
        if any(map(_FRACTION_PATTERN.fullmatch, table.read_labels(area_field).names)):
            area_field = ""
        else:
            feedback.log_info(Message("The field '{field}' is taken as the area code.", field=area_field))
    if area_field == tidy_area_field and not strata:
        # With one row for each area, 'age' describes the area.
        codes = table.read_labels(area_field).tidied()
        strata = tidy_strata if len(codes.names) < len(codes) else []
    if needs_codes and not area_field:
        raise DataError(
            "With strata or boundaries, choose the {parameter} that says which area a row belongs to.",
            parameter=ParameterLabel(AREA_ID.name),
        )
    return table, area_field, strata


def _check_field_roles(settings: CountTableSettings, area_field: str, strata: list[str]) -> None:
    measure_fields = {settings.cases_field, settings.population_field}
    for field in ({area_field, *strata} & measure_fields) | ({area_field} & set(strata)):
        raise DataError(
            "'{field}' is chosen for two purposes. Strata are groups, such as age band or sex.", field=field
        )
    if words.AREA in strata:
        raise DataError("A field of strata cannot be called '{field}'. Rename it.", field=words.AREA)


def _read_measures(table: Table, settings: CountTableSettings) -> tuple[Cells, Cells]:
    """Return cases and population. An empty count is suppressed if an earlier tool marked it so."""
    with label_rows(table.label_rows):
        cases = table.read_cells(settings.cases_field, Quantity.CASES, settings.population_field)
        population = table.read_cells(settings.population_field, Quantity.POPULATION)
        validate_counts(cases.values, "cases")
        validate_counts(population.values, "population")
    if (is_unknown := np.isnan(cases.values)).any():
        is_marked = np.zeros_like(is_unknown)
        is_marked[[row for row, code in read_reason_codes(table).items() if code == SUPPRESSED_CODE]] = True
        cases = replace(cases, suppressed=cases.suppressed | (is_marked & is_unknown))
    return cases, population


def _build_cubes(
    table: Table,
    settings: CountTableSettings,
    keys: dict[str, Labels],
    measures: tuple[Cells, Cells],
    context: TimeContext,
    feedback: Feedback,
) -> tuple[list[Cube], PersonTime]:
    """Return the cases and the person-time of a long table, with an axis for each of `keys`."""
    # A GeoPackage's 'fid' differs even between duplicate rows.
    fields = [name for name in table.fields.names() if name.casefold() != "fid"]
    measure_fields = (settings.cases_field, settings.population_field)
    (cases, population), year_axis = long_table_cubes(
        keys, measures, lambda: table_period.read_label_columns(table, fields), measure_fields, table.name, feedback
    )
    cases, population = resolve_omitted_zeros(cases, population, Meaning.AUTOMATIC, feedback, year_axis)
    cases = settle_absent_periods(cases, population, feedback, year_axis)
    population, time = convert_to_person_time(cases, population, context, feedback, year_axis)
    feedback.check_cancelled()
    return [cases, population], time


def _join_to_boundaries(
    cubes: list[Cube], strata: list[str], boundaries: Table, boundary_field: str, feedback: Feedback
) -> _JoinedCounts:
    match = match_boundaries(cubes[0].parts(words.AREA), boundaries, boundary_field, feedback)
    cubes = without_outweighing(cubes, lambda code: code not in match.code_index_by_area, feedback)
    cases, population = (cube.relabel(words.AREA, match.unify_spellings(cube.areas)) for cube in cubes)
    counts = area_counts(cases, population, strata, feedback)
    if unmatched := [code for code in counts.areas if code not in match.code_index_by_area]:
        feedback.log_warning(
            Message(
                "No boundary has the code of {count:,} of the table's areas, so they are not on the map, though they "
                "count in its rates: {codes}. {hint}",
                count=len(unmatched),
                codes=format_list(unmatched),
                hint=mismatch_hint(unmatched, match.codes.names),
            )
        )
    return _JoinedCounts(counts, boundaries, match.find_area_indices(counts.areas))


def _build_count_table(
    joined: _JoinedCounts, time: PersonTime, subject: Subject, settings: CountTableSettings, feedback: Feedback
) -> CountTable:
    """Validate the counts, record how they were read, and apply YEARS."""
    counts, provenance = joined.counts, settings.table.provenance
    if provenance.get_stored_ledger():
        # The import has recorded the years of the cases. Its column 'year' may be only that of the population.
        subject = replace(subject, years="")
    run_metadata: RunMetadata = {"subject": asdict(subject), "adjusted for": list(counts.fields)}
    if counts.strata_split_areas:
        run_metadata["strata split the areas"] = True
    table = CountTable(
        **vars(joined),
        provenance=provenance.add_run_metadata(run_metadata),
        is_ledger_inherited=settings.cases_field == settings.table.find_field(columns.CASES.name),
        is_person_time=time.is_person_time,
        has_repeated_events=settings.repeats,
        per=settings.per,
    )
    cases = FieldValues(settings.cases_field, counts.cases)
    head_counts = FieldValues(settings.population_field, counts.population / time.weights.max())
    with label_rows(table.area_labeller):
        if warning := validate_cases_and_population(cases, head_counts, settings.repeats):
            feedback.log_warning(warning)
    if counts.fields:
        feedback.log_info(Message("Adjusting for the strata in: {strata}.", strata=", ".join(counts.fields)))
    years = table_period.get_years_multiplier(settings.years, time, feedback)
    if years == 1:
        return table
    all_areas = counts.all_areas and (counts.all_areas[0], counts.all_areas[1] * years)
    counts = replace(counts, population=counts.population * years, all_areas=all_areas)
    return replace(table, counts=counts, is_person_time=True)
