"""Checks the user's own fields before they are published beside protected values."""

from collections.abc import Sequence

import numpy as np

from ....core.disclosure.disclosive_fields import find_disclosure_reason, numbers_in, tells_of_cases
from ....core.messages import DataError, Message, ParameterLabel
from ....core.tables.labels import Labels
from ...framework.definitions import columns
from ...framework.readers.area_names import AreaNames, build_area_names
from .data import PublicAreaData

_MAX_SAMPLED_ROW_COUNT = 5000
_SENSITIVE_COLUMNS = (columns.RR, columns.P_HIGH, columns.EXCEED, columns.DSR)


def check_fields(public: PublicAreaData, fields: Sequence[str]) -> Message | None:
    """Return the reason why `fields` would disclose a hidden count, or None if they would not."""
    has_hidden = public.is_hidden.any()
    for name in fields:
        column = columns.BY_NAME.get(name.casefold())
        # A space-time cluster can have a small count although no area has.
        if column and (columns.CLUSTER in column.sources or (column.sources and has_hidden)):
            return Message("'{name}' was worked out from the hidden counts", name=name)
    if not has_hidden:
        return None
    rows = np.arange(0, public.is_hidden.size, 1 + public.is_hidden.size // _MAX_SAMPLED_ROW_COUNT)
    values = {column: cells[rows] for column, cells in public.unprotected.values.items()}
    observed, numbers_by_field = values[columns.OBSERVED], {}
    for name, texts in zip(fields, zip(*public.source.read_texts(rows, fields))):
        if public.source.fields.field(name).isNumeric():
            numbers_by_field[name] = [np.array([text or "nan" for text in texts], float)]
        elif tells_of_cases(labels := Labels.from_texts(texts)):
            return Message("'{name}' tells of numbers of cases in words", name=name)
        else:
            numbers_by_field[name] = numbers_in(labels, observed)
    sizes = [values[column] for column in (columns.AT_RISK, columns.EXPECTED) if column in values]
    sensitive = [values[column] for column in _SENSITIVE_COLUMNS if column in values]
    return find_disclosure_reason(numbers_by_field, observed, sizes, sensitive, public.is_hidden[rows], public.rule)


def build_public_names(public: PublicAreaData, name_field: str = "") -> AreaNames:
    """From `name_field`, or else the layer's name and code fields, and never from a field that discloses a count."""

    def is_safe(field: str) -> bool:
        return not check_fields(public, [field])

    if name_field and (reason := check_fields(public, [name_field])):
        raise DataError(
            "Nothing was written, because {reason}. Choose another field for {parameter}.",
            reason=reason,
            parameter=ParameterLabel("NAME_FIELD"),
        )
    fields = [name_field] if name_field else list(filter(is_safe, public.source.find_label_fields()))
    return build_area_names(public.source, fields, is_safe)
