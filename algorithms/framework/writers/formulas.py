"""Escapes cells and headers that a spreadsheet would evaluate as formulas."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from qgis.core import QgsFeature

# A sign starts a formula, unless the text is one number or only dashes.
_DELIMITED_FORMULA = re.compile(r"\s*(?:[=@]|[-+](?!(?:-*|[\d.,]+(?:[eE][-+]?\d+)?%?)\s*\Z))")
FORMULA_PATTERNS = {
    ".csv": _DELIMITED_FORMULA,
    ".tsv": _DELIMITED_FORMULA,
    # GDAL stores such text as a formula. In an .xlsx file it stores all text as text.
    ".ods": re.compile("of:="),
}


def escape_text(text: str, pattern: re.Pattern[str]) -> str:
    return f"'{text}" if pattern.match(text) else text


def escape_cells(features: Iterable[QgsFeature], pattern: re.Pattern[str]) -> Iterator[QgsFeature]:
    for feature in features:
        for index, value in enumerate(feature.attributes()):
            if isinstance(value, str) and pattern.match(value):
                feature.setAttribute(index, escape_text(value, pattern))
        yield feature
