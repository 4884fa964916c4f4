"""Converts an XLSX workbook from the 1904 date system to the 1900 one, which GDAL assumes.

The copy has its flag cleared, so it reads the same whether or not a later GDAL honours the flag.
"""

from __future__ import annotations

import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path

from ..messages import DataError

_EPOCH_OFFSET_DAYS = 1462
_MAX_UNCOMPRESSED_BYTES = 2_000_000_000
_WORKBOOK, _STYLES = "xl/workbook.xml", "xl/styles.xml"
# ECMA-376 part 1, 18.8.30. Those above 22 are East Asian.
_BUILT_IN_DATE_FORMATS = {14, 15, 16, 17, 22, 27, 28, 29, 30, 31, 36, 50, 51, 54, 57, 58}

_EPOCH_FLAG = re.compile(rb"""\sdate1904\s*=\s*["'](?:1|true)["']""")
_ATTRIBUTE = re.compile(rb"""(\w+)\s*=\s*(["'])(.*?)\2""", re.DOTALL)
_ATTRIBUTES = rb"""((?:\s+[\w:]+\s*=\s*(?:"[^"]*"|'[^']*'))*)\s*"""
_NUMBER_FORMAT = re.compile(rb"<(?:\w+:)?numFmt" + _ATTRIBUTES + rb"/?>")
_CELL_STYLES = re.compile(rb"<(?:\w+:)?cellXfs\b.*?</(?:\w+:)?cellXfs>", re.DOTALL)
_CELL_STYLE = re.compile(rb"<(?:\w+:)?xf" + _ATTRIBUTES + rb"/?>")
_FORMAT_LITERAL = re.compile(rb"""&quot;.*?&quot;|".*?"|\[.*?\]|[\\_*].|&\w+;""")
_FORMULA = rb"(?:<(?:\w+:)?f\b[^<]*(?:</(?:\w+:)?f>\s*)?)?"
_NUMERIC_CELL = re.compile(
    rb"(<(?:\w+:)?c" + _ATTRIBUTES + rb">\s*" + _FORMULA + rb"<(?:\w+:)?v>)(\d+(?:\.\d+)?(?:[eE][-+]?\d{1,2})?)(?=<)"
)


def has_1904_epoch(path: Path) -> bool:
    """False for any other kind of file. XLS needs no conversion, and ODS stores calendar dates."""
    if path.suffix.lower() not in (".xlsx", ".xlsm") or not zipfile.is_zipfile(path):
        return False
    with _open_archive(path) as archive:
        return _WORKBOOK in archive.namelist() and bool(_EPOCH_FLAG.search(archive.read(_WORKBOOK)))


def convert_to_1900_epoch(path: Path, output_path: Path) -> None:
    """Write a copy in which every cell with a date format keeps its calendar date."""
    with _open_archive(path) as archive, zipfile.ZipFile(output_path, "w") as output:
        date_styles = _find_date_styles(archive.read(_STYLES) if _STYLES in archive.namelist() else b"")

        def shift_date(cell: re.Match[bytes]) -> bytes:
            attributes, serial = _parse_attributes(cell[2]), Decimal(cell[3].decode())
            is_date = attributes.get(b"t", b"n") == b"n" and attributes.get(b"s", b"0") in date_styles
            # Zero is what a formula gives for an empty date, and readers take it for one.
            return cell[1] + str(serial + _EPOCH_OFFSET_DAYS).encode() if is_date and serial else cell[0]

        for name in dict.fromkeys(archive.namelist()):
            content = archive.read(name)
            if name == _WORKBOOK:
                content = _EPOCH_FLAG.sub(b"", content)
            elif name.endswith(".xml"):
                content = _NUMERIC_CELL.sub(shift_date, content)
            output.writestr(name, content)


@contextmanager
def _open_archive(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > _MAX_UNCOMPRESSED_BYTES:
                raise DataError("'{file}' holds over 2 GB of data. Save the sheet as CSV.", file=path.name)
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError) as error:
        raise DataError(
            "Cannot read the workbook '{file}' ({reason}). Save it again, or as CSV.", file=path.name, reason=error
        ) from None


def _parse_attributes(text: bytes) -> dict[bytes, bytes]:
    return {name: value for name, _, value in _ATTRIBUTE.findall(text)}


def _find_date_styles(styles: bytes) -> set[bytes]:
    """Return the indices of the cell styles that show a day or a year, as a cell's attribute `s` spells them."""
    is_date_format = {b"%d" % format_id: True for format_id in _BUILT_IN_DATE_FORMATS}
    for attributes in map(_parse_attributes, _NUMBER_FORMAT.findall(styles.partition(b"cellXfs")[0])):
        code = _FORMAT_LITERAL.sub(b"", attributes.get(b"formatCode", b"")).lower()
        is_date_format[attributes.get(b"numFmtId", b"")] = bool(re.search(rb"[dy]|mmm", code))
    cell_styles = map(_parse_attributes, _CELL_STYLE.findall(b"".join(_CELL_STYLES.findall(styles))))
    return {b"%d" % index for index, style in enumerate(cell_styles) if is_date_format.get(style.get(b"numFmtId", b""))}
