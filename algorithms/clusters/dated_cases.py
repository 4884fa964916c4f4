"""Reads dated cases into a matrix of periods by locations, and logs the cases that fit no cell."""

from __future__ import annotations

import datetime
from dataclasses import dataclass, replace

import numpy as np

from ...core.arrays import Floats, Integers, Mask
from ...core.feedback import Feedback
from ...core.geometry.circles import Sites
from ...core.geometry.coordinates import Coordinates
from ...core.geometry.point_in_polygon import locate_points
from ...core.messages import DataError, Message, ParameterLabel, format_list, label_rows
from ...core.rates.count_validation import FieldValues, validate_cases, validate_cases_and_population
from ...core.scan.periods import RowIntervals, ScanPeriods, TimeUnit
from ...core.scan.scans import ScanResult
from ...core.stats.counts import validate_counts
from ...core.tables.numbers import Quantity
from ...core.tables.selection import (
    list_searched_headings,
    select_cases,
)
from ...core.tables.subject import is_disease_heading
from ..framework.data.area_data import AreaData, ColumnValues
from ..framework.data.table import Table
from ..framework.definitions import columns
from ..framework.readers.geography import Geography
from ..shared.inputs.boundary_join import match_boundaries
from ..shared.inputs.counts import read_case_counts
from ..shared.inputs.dates import read_date_field
from ..shared.inputs.row_selection import select_usable_rows
from .scan_parameters import DatedCaseFields

_NO_INDEX = -1
# With more expected cases, a true count of zero has a probability under 1e-5.
_MAX_EXPECTED_FOR_ZERO = 12
_MAX_CELL_COUNT = 20_000_000


@dataclass(frozen=True, kw_only=True)
class PeriodSettings:
    date_order: int
    first_date: datetime.date | None
    last_date: datetime.date | None
    unit: int
    max_automatic_count: int


@dataclass(frozen=True, kw_only=True)
class DatedCases:
    cases: Floats
    """A row for each period, and a column for each location."""
    baseline: Floats | None
    periods: ScanPeriods
    reported_days: Floats
    """Each period's length, or 0 if it was not reported."""
    coordinates: Coordinates
    areas: AreaData
    """The rows of the output: the boundaries, or else the dated rows."""
    geography: Geography
    """The geography of `areas`."""
    location_of_row: Integers | None
    period_of_row: Integers | None
    """Both are set if `areas` are the dated rows."""

    def map_result_to_rows(self, result: ScanResult) -> ScanResult:
        """Return `result` with the rows of `areas` in place of locations."""
        locations = self.location_of_row
        if locations is None:
            return result
        return replace(
            result,
            member_indices=[np.flatnonzero(np.isin(locations, members)) for members in result.member_indices],
            is_usable=np.append(result.is_usable, False)[locations],
            exclusions=tuple(
                Message(reason.template, np.flatnonzero(np.isin(locations, reason.rows)))
                for reason in result.exclusions
            ),
        )


def read_dated_cases(
    fields: DatedCaseFields, period_settings: PeriodSettings, feedback: Feedback, *, reads_baseline: bool
) -> DatedCases:
    table, boundaries = fields.table, fields.boundaries
    counts = read_case_counts(table, fields.cases_field) if fields.cases_field else np.ones(table.row_count)
    intervals, periods = _read_periods(table, fields.date_field, period_settings, feedback)
    geography, coordinates, location_of_row = _read_locations(fields, feedback)
    shape = len(periods), len(coordinates)
    if shape[0] * shape[1] > _MAX_CELL_COUNT:
        raise DataError(
            "{period_count:,} periods at {location_count:,} places are too many. Choose a longer {parameter}, or "
            "count in areas.",
            period_count=shape[0],
            location_count=shape[1],
            parameter=ParameterLabel("UNIT"),
        )
    is_usable = _select_scanned_rows(fields, counts, intervals, periods, location_of_row, feedback)
    period_of_row = np.where(is_usable, periods.find_indices(intervals.starts), _NO_INDEX)

    def sum_by_cell(values: Floats) -> Floats:
        cells = period_of_row[is_usable] * shape[1] + location_of_row[is_usable]
        return np.bincount(cells, values[is_usable], shape[0] * shape[1]).reshape(shape)

    cases, row_counts = sum_by_cell(counts), sum_by_cell(np.ones(counts.size))
    has_row_baseline = bool(fields.expected_field or fields.population_field)
    if not fields.cases_field:
        if row_counts.min() == row_counts.max() or has_row_baseline:
            raise DataError(
                "This looks like a table by area and period. Choose its field for {parameter}.",
                parameter=ParameterLabel("CASES"),
            )
        feedback.log_info(Message("Each row is taken as one case."))
    # In a table by period, a period with no row at all was not reported.
    reported_days = periods.day_counts * (row_counts.any(axis=1) | (intervals.unit == TimeUnit.DAY))
    baseline = None
    if reads_baseline and boundaries and (field := fields.boundary_population_field):
        population = boundaries.read_numbers(field, Quantity.POPULATION)
        with label_rows(boundaries.label_rows):
            baseline = np.outer(reported_days, validate_counts(population, "areas_population"))
        if fields.cases_field:
            validate_cases(FieldValues(fields.cases_field, cases.T), FieldValues(field, baseline.T))
    elif reads_baseline and has_row_baseline:
        _check_zero_rows(row_counts, counts[is_usable], fields.cases_field)
        baseline = sum_by_cell(_read_row_baseline(fields, counts, intervals))
    if baseline is not None:
        baseline[:, ((cases > 0) & (baseline == 0)).any(axis=0)] = 0
    if boundaries:
        is_absent, lists_zeros = ~row_counts.any(axis=0), bool((counts == 0).any())
        cases[:, _find_unreported_areas(boundaries, cases, baseline, is_absent, lists_zeros, feedback)] = np.nan
    return DatedCases(
        cases=cases,
        baseline=baseline,
        periods=periods,
        reported_days=reported_days,
        coordinates=coordinates,
        areas=AreaData(
            source=geography.table,
            provenance=table.provenance.add_run_metadata({"unit": periods.unit.name.lower()}),
            computed_columns=_sum_over_periods(boundaries, cases, baseline) if boundaries else {},
        ),
        geography=geography,
        location_of_row=None if boundaries else location_of_row,
        period_of_row=None if boundaries else period_of_row,
    )


def _read_periods(
    table: Table, date_field: str, settings: PeriodSettings, feedback: Feedback
) -> tuple[RowIntervals, ScanPeriods]:
    dates = read_date_field(table, date_field, settings.date_order, feedback)
    intervals = RowIntervals.from_dates(dates.on_calendar, dates.is_vague)
    edges = intervals.build_edges(settings.first_date, settings.last_date)
    periods = ScanPeriods.from_edges(edges, intervals.unit, TimeUnit(settings.unit), settings.max_automatic_count)
    feedback.log_info(
        Message(
            "The study runs from {start} to {end}, in {period_count:,} periods (days in each: about {days:.0f}).",
            start=periods.edges[0].item(),
            end=periods.last_days[-1].item(),
            period_count=len(periods),
            days=np.median(periods.day_counts),
        )
    )
    return intervals, periods


def _read_locations(fields: DatedCaseFields, feedback: Feedback) -> tuple[Geography, Coordinates, Integers]:
    """Return the output layer's geography, the locations to scan, and each dated row's index among them."""
    table, boundaries = fields.table, fields.boundaries
    case_geography = Geography(table, feedback)
    if boundaries is None:
        if not table.has_geometry:
            raise DataError(
                "'{layer}' has no shapes. Choose your areas under {parameter}.",
                layer=table.name,
                parameter=ParameterLabel("AREAS"),
            )
        is_located, site_of_row = case_geography.coordinates.is_known, np.full(table.row_count, _NO_INDEX)
        sites = Sites.from_coordinates(case_geography.coordinates.select_rows(is_located))
        site_of_row[is_located] = sites.site_of_row
        return case_geography, sites.coordinates, site_of_row
    geography = Geography(boundaries, feedback)
    with label_rows(boundaries.label_rows):
        coordinates = geography.coordinates
    if fields.code_field:
        codes = table.read_labels(fields.code_field)
        match = match_boundaries(codes.names, boundaries, fields.boundary_code_field, feedback)
        if unmatched := [code for code in codes.names if code not in match.code_index_by_area]:
            feedback.log_warning(Message("No boundary has these codes: {codes}.", codes=format_list(unmatched)))
        boundary_rows = np.append(match.codes.first_rows(), _NO_INDEX)
        code_indices = [match.code_index_by_area.get(code, _NO_INDEX) for code in codes.names]
        return geography, coordinates, boundary_rows[code_indices][codes.codes]
    if not (table.has_geometry and boundaries.has_polygons):
        raise DataError("Choose the {parameter}, to match them to the boundaries.", parameter=ParameterLabel("AREA_ID"))
    ranks = np.argsort(np.lexsort(coordinates.points.T))
    located = locate_points(*case_geography.transform_centres(geography.crs), geography.rings, ranks, feedback)
    return geography, coordinates, located.shape_indices


def _select_scanned_rows(
    fields: DatedCaseFields,
    counts: Floats,
    intervals: RowIntervals,
    periods: ScanPeriods,
    location_of_row: Integers,
    feedback: Feedback,
) -> Mask:
    no_date, no_location = Message("No date"), Message("No location")
    exclusion_masks = {
        Message("Not among the rows to keep"): ~_apply_row_filter(fields),
        no_date: np.isnat(intervals.starts),
        Message("Outside the dates"): (intervals.starts < periods.edges[0]) | (intervals.starts >= periods.edges[-1]),
        no_location: location_of_row == _NO_INDEX,
    }
    selection = select_usable_rows(exclusion_masks, counts)
    undated, unlocated = selection.excluded_counts[no_date], selection.excluded_counts[no_location]
    kept = np.nansum(counts[selection.is_usable])
    if undated + unlocated > kept:
        raise DataError(
            "Most cases cannot be scanned: {undated:amount} with no date, and {unlocated:amount} with no place on the "
            "map. Check the date, the area codes and the CRS.",
            undated=undated,
            unlocated=unlocated,
        )
    if selection.log_exclusions(feedback):
        feedback.log_warning(Message("Cases scanned: {kept:amount}.", kept=kept))
    return selection.is_usable


def _apply_row_filter(fields: DatedCaseFields) -> Mask:
    """Return the rows that KEEP selects, which must be of one disease unless it names several."""
    table, row_filter = fields.table, fields.row_filter
    value_fields = (fields.date_field, fields.cases_field, fields.expected_field, fields.population_field)
    candidates = [field for field in table.fields.names() if field not in value_fields]
    diagnosis_fields = [field for field in candidates if field != fields.code_field and is_disease_heading(field)]
    searched_fields = diagnosis_fields + list_searched_headings(row_filter, candidates)
    labels = {field: table.read_labels(field) for field in searched_fields}
    is_selected = select_cases(row_filter, labels, diagnosis_fields, table.name)
    return np.ones(table.row_count, bool) if is_selected is None else is_selected


def _read_row_baseline(fields: DatedCaseFields, counts: Floats, intervals: RowIntervals) -> Floats:
    """Return each row's expected cases, or else its person-days."""
    table, cases = fields.table, FieldValues(fields.cases_field, counts)
    if fields.expected_field:
        expected = validate_counts(table.read_numbers(fields.expected_field), "expected")
        validate_cases(cases, FieldValues(fields.expected_field, expected))
        return expected
    population = validate_counts(table.read_numbers(fields.population_field, Quantity.POPULATION), "population")
    validate_cases_and_population(cases, FieldValues(fields.population_field, population), allows_repeated_events=True)
    return population * intervals.day_counts


def _check_zero_rows(row_counts: Floats, counts: Floats, cases_field: str) -> None:
    """A table that lists only the rows with cases would lose the population of all the others."""
    listed = row_counts[row_counts.any(axis=1)][:, row_counts.any(axis=0)]
    if listed.size and (listed.min(axis=0) < listed.max(axis=0) / 8).any() and not (counts == 0).any():
        raise DataError(
            "Rows with 0 in '{field}' seem to be missing, and with them their population. Give a row for every area "
            "and period, or choose {parameter} instead.",
            field=cases_field,
            parameter=ParameterLabel("AREAS_POPULATION"),
        )


def _find_unreported_areas(
    boundaries: Table, cases: Floats, baseline: Floats | None, is_absent: Mask, lists_zeros: bool, feedback: Feedback
) -> Mask:
    """Among the boundaries with no dated row, return those whose count is missing and not zero."""
    if baseline is None:
        return is_absent & lists_zeros
    expected = baseline.sum(axis=0) * np.nansum(cases) / np.nansum(baseline)
    is_unreported = is_absent & (lists_zeros | (expected == 0) | (expected > _MAX_EXPECTED_FOR_ZERO))
    if (zero_rows := np.flatnonzero(is_absent & ~is_unreported)).size:
        with label_rows(boundaries.label_rows):
            feedback.log_warning(
                Message(
                    "Taken to have had no case: {areas}. If your data do not cover them, leave them out.", zero_rows
                )
            )
    return is_unreported


def _sum_over_periods(boundaries: Table, cases: Floats, baseline: Floats | None) -> ColumnValues:
    """An existing field of expected cases is always replaced, because it was computed for other counts."""
    observed = cases.sum(axis=0)
    sizes = observed * np.nan if baseline is None else baseline.sum(axis=0)
    is_known = ~np.isnan(observed + sizes)
    totals = {columns.OBSERVED: observed}
    if is_known.any() or boundaries.find_field(columns.EXPECTED.name):
        totals[columns.EXPECTED] = sizes * observed[is_known].sum() / (sizes[is_known].sum() or 1)
    return totals
