"""Reads the relevant fields and the points of a list of cases in one pass, and applies the row filter."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from qgis.core import Qgis, QgsFeatureRequest, QgsWkbTypes
from qgis.PyQt.QtCore import QDate, QDateTime, QMetaType

from ...core.arrays import Floats, Integers
from ...core.cases import headings
from ...core.cases.ages import unreadable_units
from ...core.cases.coordinates import read_coordinates
from ...core.feedback import Feedback
from ...core.geometry.wkb import read_points
from ...core.messages import DataError, Message, ParameterLabel, format_list
from ...core.tables import selection
from ...core.tables.labels import Labels
from ...core.tables.subject import find_sex, find_topic, is_disease_heading
from ..framework.readers.feature_table import FeatureTable, convert_to_text
from ..framework.readers.input_source import ReadContext
from . import case_fields
from .case_fields import FieldCandidates
from .case_header import read_columns_below_titles
from .case_parameters import AGE, AREA_ID, BIRTH_DATE, BOUNDARIES, DATE, SEX, CaseListSettings, X, Y

_BATCH_SIZE = 4096
_DATE_TYPES = (QMetaType.Type.QDate, QMetaType.Type.QDateTime)
type _Points = tuple[Floats, Floats] | None


@dataclass(frozen=True)
class CaseList:
    candidates: FieldCandidates
    columns: dict[str, Labels]
    points: _Points
    """None if the cases are located by their area codes."""
    coordinate_fields: list[str]
    age_unit_fields: list[str]
    topic: str = ""
    selected_sex: str = ""
    """The sex that the row filter selects, if any."""
    unselected_count: int = 0
    """The number of rows that the row filter removed."""


def read_case_list(settings: CaseListSettings, context: ReadContext) -> CaseList:
    table, feedback, chosen = settings.table, context.feedback, case_fields.get_chosen_fields(settings)
    # A chosen field shows that QGIS has found the header.
    file_columns = {} if chosen else read_columns_below_titles(table, context)
    names = list(file_columns) or table.fields.names()
    case_fields.check_ignored_fields(names, settings)
    names = case_fields.remove_ignored_fields(names, settings)
    date_fields = [field.name() for field in table.fields if field.isDateOrTime()]
    candidates = case_fields.find_candidates(chosen, names, date_fields)
    uses_geometry, coordinate_fields = _select_location_source(candidates, names, settings, feedback)
    for name in headings.count_fields(names):
        feedback.log_warning(
            Message(
                "Each row counts as one case, whatever '{field}' says. For counts, use Import Health Table.", field=name
            )
        )

    fields = [candidates[role][0] for role in (AGE, BIRTH_DATE, SEX) if len(candidates[role]) == 1] + candidates[DATE]
    if not (uses_geometry or coordinate_fields):
        fields += candidates[AREA_ID]
    diagnosis_fields = [name for name in names if name not in (*fields, *date_fields) and is_disease_heading(name)]
    searchable = [name for name in names if name not in coordinate_fields]
    # A filter value without a heading is looked for among the diagnoses first.
    filter_fields = diagnosis_fields + selection.list_searched_headings(settings.row_filter, searchable)
    age_field = next(iter(candidates[AGE]), "")
    unit_fields = headings.age_unit_fields(age_field, names) if age_field else []
    possible_unit_fields = headings.bare_unit_fields(age_field, names) if age_field and not unit_fields else []
    if file_columns:
        columns, points = file_columns, _parse_file_points(file_columns, coordinate_fields)
    else:
        fields = list(dict.fromkeys(fields + filter_fields + unit_fields + possible_unit_fields))
        columns, points = _read_features(table, fields, coordinate_fields, uses_geometry, feedback)
    unit_fields += [field for field in possible_unit_fields if not unreadable_units(columns[field])]
    cases = CaseList(candidates, columns, points, coordinate_fields, unit_fields)
    return _filter_cases(cases, settings, filter_fields, diagnosis_fields)


def _select_location_source(
    candidates: FieldCandidates, names: list[str], settings: CaseListSettings, feedback: Feedback
) -> tuple[bool, list[str]]:
    """Return whether to use the geometries, and the coordinate fields to use. With neither, area codes are used."""
    has_chosen_coordinates, has_coordinates = settings.x_field or settings.y_field, candidates[X] and candidates[Y]
    if has_chosen_coordinates and not has_coordinates:
        raise DataError("Choose a field for both {x} and {y}.", x=ParameterLabel(X.name), y=ParameterLabel(Y.name))
    has_points = QgsWkbTypes.geometryType(settings.table.wkb_type) == Qgis.GeometryType.Point
    if not (candidates[AREA_ID] or has_points or has_coordinates):
        raise DataError(
            "Cannot tell where the cases of '{layer}' are. Choose the field with their area codes, or those with "
            "their coordinates under the advanced parameters. The fields are: {fields}.",
            layer=settings.table.name,
            fields=format_list(names, max_count=case_fields.MAX_LISTED_FIELDS),
        )
    if not settings.boundaries and (has_chosen_coordinates or not candidates[AREA_ID]):
        raise DataError("Choose the {parameter} to count the points in.", parameter=ParameterLabel(BOUNDARIES.name))
    if settings.area_field or not settings.boundaries:
        return False, []
    if has_points and not has_chosen_coordinates:
        return True, []
    return False, [candidates.select_field(role, feedback) for role in (X, Y)] if has_coordinates else []


def _filter_cases(
    cases: CaseList, settings: CaseListSettings, filter_fields: list[str], diagnosis_fields: list[str]
) -> CaseList:
    searched = {field: cases.columns[field] for field in filter_fields}
    is_selected = selection.select_cases(settings.row_filter, searched, diagnosis_fields, settings.table.name)
    if is_selected is not None:
        cases = replace(
            cases,
            columns={field: column.take(is_selected) for field, column in cases.columns.items()},
            points=cases.points and (cases.points[0][is_selected], cases.points[1][is_selected]),
            unselected_count=int(np.count_nonzero(~is_selected)),
        )
    diagnoses = {field: cases.columns[field] for field in diagnosis_fields}
    conditions = selection.parse_conditions(settings.row_filter, searched)
    topic = find_topic(diagnoses, kept_values=selection.list_kept_values(settings.row_filter, searched))
    sexes = (value for field, values in conditions.items() if headings.sex_fields([field]) for value in values)
    return replace(cases, topic=topic, selected_sex=find_sex(sexes))


def _parse_file_points(columns: dict[str, Labels], coordinate_fields: Sequence[str]) -> _Points:
    if not coordinate_fields:
        return None
    x, y = (read_coordinates(columns[field].names, field)[columns[field].codes] for field in coordinate_fields)
    return x, y


def _read_features(
    table: FeatureTable, fields: list[str], coordinate_fields: list[str], uses_geometry: bool, feedback: Feedback
) -> tuple[dict[str, Labels], _Points]:
    """Read in batches, so that memory holds arrays and not a Python object for each case."""
    indices = {field: table.fields.indexOf(field) for field in (*fields, *coordinate_fields)}
    request = QgsFeatureRequest().setSubsetOfAttributes(list(indices.values()))
    if not uses_geometry:
        request.setFlags(request.flags() | Qgis.FeatureRequestFlag.NoGeometry)
    features, feature_count, row_count = table.get_features(request), table.feature_source.featureCount(), 0
    code_by_value: dict[str, dict[Any, int]] = {field: defaultdict(itertools.count().__next__) for field in fields}
    codes: dict[str, list[Integers]] = {field: [] for field in fields}
    points: list[Sequence[Floats]] = []
    date_fields = [field for field in fields if table.fields.field(field).type() in _DATE_TYPES]
    for batch in itertools.batched(features, _BATCH_SIZE):
        feedback.set_progress(row_count / max(feature_count, row_count, 1))
        row_count += len(batch)
        table.check_max_row_count(max(row_count, feature_count))
        values = {field: [feature[index] for feature in batch] for field, index in indices.items()}
        values |= {field: _convert_to_julian_days(values[field]) for field in date_fields}
        for field in fields:
            codes[field].append(np.fromiter(map(code_by_value[field].__getitem__, values[field]), np.intp, len(batch)))
        if uses_geometry:
            points.append(read_points([feature.geometry().asWkb().data() for feature in batch]))
        elif coordinate_fields:
            points.append([read_coordinates(list(map(convert_to_text, values[f])), f) for f in coordinate_fields])
    table.require_rows(row_count)
    columns = {f: _build_labels(table, f, list(code_by_value[f]), np.concatenate(codes[f])) for f in fields}
    if not points:
        return columns, None
    x, y = (np.concatenate(axis) for axis in zip(*points))
    return columns, (x, y)


def _build_labels(table: FeatureTable, field: str, distinct_values: list[Any], codes: Integers) -> Labels:
    field_type = table.fields.field(field).type()
    # QGIS may have parsed letters as booleans. Only a file returns its rows in the same order twice.
    if field_type == QMetaType.Type.Bool and table.location.path:
        return table.read_labels(field)
    is_date = field_type in _DATE_TYPES
    values = [QDate.fromJulianDay(value) if is_date and type(value) is int else value for value in distinct_values]
    return Labels(codes, distinct_values).rename_categories([convert_to_text(value).strip() for value in values])


def _convert_to_julian_days(values: Sequence[Any]) -> list[Any]:
    """Qt's dates are slow to hash, and times of day would make every value distinct."""
    days = (value.date() if type(value) is QDateTime else value for value in values)
    return [day.toJulianDay() if type(day) is QDate else day for day in days]
