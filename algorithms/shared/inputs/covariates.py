"""Reads covariates. A categorical field is dummy-coded, with its most frequent level as the reference."""

import re

import numpy as np

from ....core.arrays import Floats
from ....core.feedback import Feedback
from ....core.glm.categories import build_indicators
from ....core.messages import DataError, Message
from ....core.tables.labels import normalise_text
from ...framework.data.table import Table

_WORD_OR_RANGE = re.compile(r"[^\W\deE_]|(?<![\d.])[eE]|\d ?[-–+]|[<>≤≥]")


def read_covariates(
    table: Table, fields: list[str], feedback: Feedback, categories: list[str] | None = None
) -> dict[str, Floats]:
    """Return the values by term, NaN if missing. A text field is categorical even if it is not in `categories`."""
    categories = categories or []
    terms: dict[str, Floats] = {}
    for field in dict.fromkeys([*fields, *categories]):
        if field not in categories and not _is_categorical(table, field):
            terms[field] = table.read_numbers(field)
            if np.isnan(terms[field]).all():
                raise DataError("The covariate '{name}' has no values. Remove it.", name=field)
            continue
        labels = table.read_labels(field).tidied()
        columns, baseline = build_indicators(field, labels, ~labels.where(_is_missing))
        feedback.log_info(
            Message(
                "'{field}' is a category. Each value is compared with '{baseline}'.", field=field, baseline=baseline
            )
        )
        terms |= columns
    return terms


def _is_missing(text: str) -> bool:
    return not any(map(str.isalnum, text)) or normalise_text(text) in ("na", "n/a", "#n/a", "null", "nan")


def _is_categorical(table: Table, field: str) -> bool:
    if table.fields.field(field).isNumeric():
        return False
    labels = table.read_labels(field)
    is_known = ~labels.where(_is_missing)
    return bool(labels.where(_WORD_OR_RANGE.search)[is_known].sum() > is_known.sum() / 2)
