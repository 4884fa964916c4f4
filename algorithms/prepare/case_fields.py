"""Resolves the optional field parameters of a list of cases: each is chosen, or detected by its name."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from ...core.cases import headings
from ...core.feedback import Feedback
from ...core.messages import DataError, Message, ParameterLabel, format_list
from ...core.tables.choices import items
from ...core.tables.labels import normalise_text
from ..framework.definitions.parameters import FieldParameter
from .case_parameters import AGE, AREA_ID, BIRTH_DATE, DATE, IGNORE, SEX, CaseListSettings, X, Y

MAX_LISTED_FIELDS = 40
_EXCLUSIVE_PAIRS = ((AGE, BIRTH_DATE), (AREA_ID, X), (AREA_ID, Y))


@dataclass(frozen=True)
class FieldCandidates:
    chosen: dict[FieldParameter, str]
    detected: dict[FieldParameter, list[str]]

    def __getitem__(self, parameter: FieldParameter) -> list[str]:
        return [self.chosen[parameter]] if parameter in self.chosen else self.detected.get(parameter, [])

    def select_field(self, parameter: FieldParameter, feedback: Feedback) -> str:
        return self.chosen.get(parameter) or select_detected_field(parameter, self[parameter], feedback)


def select_detected_field(parameter: FieldParameter, fields: Sequence[str], feedback: Feedback) -> str:
    """Log and return the only one of `fields`, or an empty string if there is none."""
    label = ParameterLabel(parameter.name)
    if len(fields) > 1:
        names = format_list([f"'{field}'" for field in fields])
        raise DataError("Choose a field for {parameter}. It could be any of: {fields}.", parameter=label, fields=names)
    if not fields:
        return ""
    feedback.log_info(Message("'{field}' is taken for {parameter}.", field=fields[0], parameter=label))
    return fields[0]


def get_chosen_fields(settings: CaseListSettings) -> dict[FieldParameter, str]:
    fields = {
        AREA_ID: settings.area_field,
        X: settings.x_field,
        Y: settings.y_field,
        AGE: settings.age_field,
        BIRTH_DATE: settings.birth_date_field,
        SEX: settings.sex_field,
        DATE: settings.date_field,
    }
    return {parameter: field for parameter, field in fields.items() if field}


def find_candidates(chosen: dict[FieldParameter, str], names: list[str], date_fields: list[str]) -> FieldCandidates:
    """`date_fields` are those of `names` that have a date type."""
    duplicate_pairs = [pair for pair in itertools.combinations(chosen, 2) if chosen[pair[0]] == chosen[pair[1]]]
    for first, second in (*_EXCLUSIVE_PAIRS, *duplicate_pairs):
        if first in chosen and second in chosen:
            raise DataError(
                "The fields for {first} and {second} cannot be used together. Clear one of them.",
                first=ParameterLabel(first.name),
                second=ParameterLabel(second.name),
            )
    available = [name for name in names if name not in chosen.values()]
    detected = {
        AREA_ID: headings.area_fields(available),
        X: headings.coordinate_fields(available, headings.X),
        Y: headings.coordinate_fields(available, headings.Y),
        AGE: [] if BIRTH_DATE in chosen else headings.age_fields(available),
        SEX: headings.sex_fields(available),
        DATE: headings.date_fields(available, date_fields),
    }
    if not (AGE in chosen or detected[AGE]):
        detected[BIRTH_DATE] = headings.birth_fields(available)
    return FieldCandidates(chosen, detected)


def remove_ignored_fields(fields: Sequence[str], settings: CaseListSettings) -> list[str]:
    ignored = items(settings.ignored_fields)
    return [field for field in fields if normalise_text(field) not in ignored]


def check_ignored_fields(case_fields: list[str], settings: CaseListSettings) -> None:
    """A mistyped name must not leave a detected field in use."""
    all_fields = [*case_fields, *(settings.boundaries.fields.names() if settings.boundaries else [])]
    for name in items(settings.ignored_fields):
        if name not in map(normalise_text, all_fields):
            raise DataError(
                "There is no field '{field}' to ignore. Under {parameter}, type any of: {fields}.",
                field=name,
                parameter=ParameterLabel(IGNORE.name),
                fields=format_list(all_fields, max_count=MAX_LISTED_FIELDS),
            )
        if name in map(normalise_text, get_chosen_fields(settings).values()):
            raise DataError(
                "'{field}' is both chosen and under {parameter}. Clear one of the two.",
                field=name,
                parameter=ParameterLabel(IGNORE.name),
            )
