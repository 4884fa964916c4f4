"""Reads cases and controls, from counts or from binary labels such as yes and no."""

from dataclasses import dataclass

import numpy as np

from ....core import exclusion_reasons
from ....core.arrays import Floats, Mask
from ....core.feedback import Feedback
from ....core.messages import DataError, Message, format_list
from ....core.rates.count_validation import FieldValues, validate_cases_and_controls
from ....core.stats.counts import validate_counts
from ....core.tables.parse_errors import is_missing_marker
from ....core.tables.words import letters
from ...framework.data.table import Table

_YES = {"yes", "y", "true", "oui", "si", "sim", "ja"}
_NO = {"no", "n", "false", "non", "nao", "nein", "nee"}
_CASE = {"case", "cases", "positive", "pos", "cas", "caso", "fall"}
_CONTROL = {"control", "controls", "noncase", "notacase", "negative", "neg", "temoin", "controle", "kontrolle"}


@dataclass(frozen=True)
class CaseControlCounts:
    """A value for each row, NaN where it is unknown."""

    cases: Floats
    controls: Floats

    @property
    def exclusion_masks(self) -> dict[Message, Mask]:
        """For `select_usable_rows`."""
        return {
            Message(exclusion_reasons.CASES_UNKNOWN): np.isnan(self.cases),
            Message("Controls unknown"): np.isnan(self.controls),
        }


def read_case_control(table: Table, cases_field: str, controls_field: str, feedback: Feedback) -> CaseControlCounts:
    """For a tool that declares CASES and CONTROLS. With no field of controls, each row with no case is one control."""
    if cases_field == controls_field:
        raise DataError("{cases} is chosen for both cases and controls. If it tells them apart, leave controls empty.")
    if controls_field:
        controls = _read_person_counts(table, controls_field, "controls", _YES | _CONTROL, _NO | _CASE)
        return CaseControlCounts(read_cases(table, cases_field, FieldValues(controls_field, controls)), controls)
    cases = read_cases(table, cases_field)
    if not (cases == 0).any():
        raise DataError(
            "No row has 0, 'no' or 'control' in {cases}, so there are no controls. Mark cases with 1 and controls "
            "with 0, or choose the field that counts the controls."
        )
    if ((cases > 0) & (cases != 1)).any():
        feedback.log_warning(
            Message(
                "{cases} holds numbers other than 0 and 1. They are read as counts, and each 0 as one control. "
                "If they are codes, recode them. If the rows are areas, choose the field that counts the controls."
            )
        )
    return CaseControlCounts(cases, np.where(np.isnan(cases), np.nan, cases == 0))


def read_cases(table: Table, field: str, baseline: FieldValues | None = None) -> Floats:
    """`baseline`, the controls or the people tested, helps to detect a wrong `field`."""
    cases = _read_person_counts(table, field, "cases", _YES | _CASE, _NO | _CONTROL)
    # The words 'case' and 'control' mean the same under any field name.
    is_labelled = not table.fields.field(field).isNumeric() and table.read_labels(field).among(_CASE | _CONTROL).any()
    if not is_labelled:
        validate_cases_and_controls(FieldValues(field, cases), baseline)
    return cases


def read_cases_per_row(table: Table, field: str) -> Floats:
    """With no field, each row is one case."""
    return read_cases(table, field) if field else np.ones(table.row_count)


def _read_person_counts(
    table: Table, field: str, role: str, positive_labels: set[str], negative_labels: set[str]
) -> Floats:
    if not table.fields.field(field).isNumeric():
        labels = table.read_labels(field)
        tokens = ["".join(filter(str.isalpha, letters(name))) or name.strip() for name in labels.names]
        value_by_token = dict.fromkeys(positive_labels | {"1"}, 1.0) | dict.fromkeys(negative_labels | {"0"}, 0.0)
        # In a field of counts, a letter such as N is a suppression marker.
        has_counts = any(token.isdecimal() and token not in value_by_token for token in tokens)
        if (positive_labels | negative_labels) & set(tokens) and not has_counts:
            unrecognised = [
                name
                for name, token in zip(labels.names, tokens)
                if token.isalpha() and token not in value_by_token and not is_missing_marker(name)
            ]
            if unrecognised:
                raise DataError(
                    "'{name}' has values that mean neither yes nor no, such as {words}. Replace them with 1 or 0.",
                    name=field,
                    words=format_list([f"'{name}'" for name in unrecognised], max_count=3),
                )
            return np.array([value_by_token.get(token, np.nan) for token in tokens])[labels.codes]
    return validate_counts(table.read_counts(field), role)
