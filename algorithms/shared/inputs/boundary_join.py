"""Joins a table's area codes to a layer of boundaries."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ....core.arrays import Integers
from ....core.feedback import Feedback
from ....core.messages import DataError, Message, format_list
from ....core.tables.codes import UNMATCHED, best_field, match_areas, mismatch_hint
from ....core.tables.labels import Labels
from ...framework.data.table import EXPLICIT_CODE_FIELD_PATTERN, Table


@dataclass(frozen=True)
class BoundaryMatch:
    codes: Labels
    """The code of each boundary."""
    code_index_by_area: dict[str, int]
    """The index into `codes.names` of each area that has a boundary."""

    def unify_spellings(self, area_codes: Sequence[str]) -> list[str]:
        """Replace every spelling of a boundary's code with the first."""
        indices, first_spellings = self.code_index_by_area, dict[int, str]()
        return [first_spellings.setdefault(indices[code], code) if code in indices else code for code in area_codes]

    def find_area_indices(self, area_codes: Sequence[str]) -> Integers:
        """Return each boundary's index into `area_codes`, or UNMATCHED."""
        # The extra element absorbs the areas that have no boundary.
        area_by_code = np.full(len(self.codes.names) + 1, UNMATCHED)
        area_by_code[[self.code_index_by_area.get(code, -1) for code in area_codes]] = np.arange(len(area_codes))
        return area_by_code[self.codes.codes]


def match_boundaries(area_codes: list[str], boundaries: Table, field: str, feedback: Feedback) -> BoundaryMatch:
    """If `field` is empty, use the field of `boundaries` that matches `area_codes` best."""
    if not field:
        field = best_field(area_codes, _read_candidate_fields(boundaries))
        feedback.log_info(Message("The table's areas are matched to the boundaries' field '{field}'.", field=field))
    codes = boundaries.read_labels(field)
    match = match_areas(area_codes, codes.names)
    if not match.found:
        raise DataError(
            "None of the table's area codes ({codes}) matches the boundaries' field '{field}'. {hint}",
            codes=format_list(area_codes, max_count=5),
            field=field,
            hint=mismatch_hint(area_codes, codes.names),
        )
    if match.example:
        feedback.log_info(match.example)
    code_indices = {area: index for area, index in zip(area_codes, match.target.tolist()) if index != UNMATCHED}
    boundary_counts = np.bincount(codes.codes)
    if duplicates := [codes.names[index] for index in code_indices.values() if boundary_counts[index] > 1]:
        raise DataError(
            "Several boundaries share a code in '{field}': {duplicates}. Their cases would count more than once. "
            "Choose a field that is unique, or dissolve the boundaries on this one first.",
            field=field,
            duplicates=format_list(duplicates),
        )
    return BoundaryMatch(codes, code_indices)


def _read_candidate_fields(boundaries: Table) -> dict[str, Labels]:
    """Omit a numeric 'area', which is a size, and small integers, which may be row numbers that match any code."""
    names = [
        field.name() for field in boundaries.fields if not (field.isNumeric() and field.name().casefold() == "area")
    ]
    boundaries.prefetch(*names)
    fields = {name: boundaries.read_labels(name) for name in names}
    max_row_number = 5 * max(boundaries.row_count, 200)
    return {
        name: labels
        for name, labels in fields.items()
        if not all(text.isdecimal() and int(text) < max_row_number for text in filter(None, labels.names))
        or EXPLICIT_CODE_FIELD_PATTERN.search(name)
    }
