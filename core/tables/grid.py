"""A file's cells as text, before anything is known about what they mean."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import charset_normalizer
import pandas as pd

from ..messages import DataError
from .labels import Labels
from .nul_bytes import remove_nul_bytes

MOST_BYTES = 1_000_000_000
MOST_COLUMNS = 5000
# In order of preference, because a comma also turns up inside names and numbers.
_SEPARATORS = "\t;|,"
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]
_SAMPLE_BYTES = 200_000
_CONTROL_BYTE = re.compile(rb"[\x01-\x08]")


@dataclass(frozen=True)
class CellGrid:
    name: str
    columns: list[Labels]

    @classmethod
    def from_rows(cls, name: str, rows: Sequence[Sequence[str]]) -> CellGrid:
        width = max(map(len, rows), default=0)
        return cls(
            name, [Labels.from_texts([row[c].strip() if c < len(row) else "" for row in rows]) for c in range(width)]
        )

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    def row(self, number: int) -> list[str]:
        return [column.names[column.codes[number]] for column in self.columns]


def as_utf8(name: str, data: bytes, encoding: str = "") -> bytes:
    readings = charset_normalizer.from_bytes(data, cp_isolation=[encoding] if encoding else _ENCODINGS, threshold=1)
    # Bytes that are valid Unicode are Unicode, however odd signs such as ≥ may look.
    decoded = min(readings, key=lambda reading: not reading.encoding.startswith("utf"), default=None)
    text = decoded.output() if decoded else b""
    # Text can hold stray NULs, but only a binary file has other control bytes too.
    if decoded is None or (b"\0" in text and _CONTROL_BYTE.search(text)):
        raise DataError("'{file}' cannot be read as text. Save it as CSV (UTF-8), XLSX or ODS.", file=name)
    return remove_nul_bytes(name, text)


def text_grid(name: str, data: bytes, encoding: str = "") -> CellGrid:
    return parse_grid(name, as_utf8(name, data, encoding))


def parse_grid(name: str, text: bytes) -> CellGrid:
    """The cells of delimited UTF-8 text. Blank lines stay, so that a row's number is its line's."""
    try:
        sample = text if len(text) < 10 * _SAMPLE_BYTES else text[:_SAMPLE_BYTES]
        separator, width = _separator_and_width(sample.decode(errors="ignore"))
        if width > MOST_COLUMNS:
            raise DataError("'{file}' has more than the limit of {most:,} columns.", file=name, most=MOST_COLUMNS)
        # One spare column shows up any row that is longer than the rest.
        # Its non-numeric cells stop pandas 3.1 from converting categories to numbers, which would turn 007 into 7.
        sentinel_row = separator.join(["text"] * (width + 1)).encode() + b"\n"
        table = pd.read_csv(
            io.BytesIO(sentinel_row + text),
            sep=separator,
            header=None,
            usecols=range(width + 1),
            dtype="category",
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=separator != "\t",
            low_memory=False,
            index_col=False,
        )
    except (csv.Error, pd.errors.ParserError) as error:
        raise DataError(
            "'{file}' is not a table of separated values, perhaps because of a stray quotation mark ({reason}).",
            file=name,
            reason=str(error).strip(),
        ) from None
    columns = [_labels(cells) for _, cells in table.iloc[1:].items()]
    return CellGrid(name, [column for column in columns if any(column.names)])


def _labels(cells: pd.Series) -> Labels:
    """Without outer spaces, and in order of first appearance."""
    codes, found = cells.factorize()
    texts = found.tolist()
    return Labels(codes, texts).merged([text.strip() for text in texts])


def _separator_and_width(sample: str) -> tuple[str, int]:
    """The separator that splits the most lines into the same number of cells, and the longest line's cells."""
    widths, agreeing = {}, {}
    for separator in _SEPARATORS + " ":
        lines = csv.reader(io.StringIO(sample, newline=""), delimiter=separator, skipinitialspace=separator != "\t")
        widths[separator] = Counter(len(line) for line in lines)
        agreeing[separator] = max((count for width, count in widths[separator].items() if width > 1), default=0)
    best = max(agreeing[separator] for separator in _SEPARATORS)
    chosen = next(s for s in _SEPARATORS if agreeing[s] >= 0.6 * best) if best > 1 else " "
    return chosen, max(widths[chosen], default=1)
