"""Reads a text file or a workbook as grids of cells, and finds the table in each."""

from pathlib import Path

from osgeo import gdal, ogr

from ...core.feedback import Feedback
from ...core.messages import DataError, format_list
from ...core.tables.grid import MOST_BYTES, CellGrid, text_grid
from ...core.tables.labels import normalise_text
from ...core.tables.sheet import Sheet, find_table, stacked
from ...core.tables.workbook_epoch import has_1904_epoch
from ..framework.readers.input_source import ReadContext, write_1900_workbook
from ..framework.storage.gdal_errors import raise_gdal_errors

WORKBOOK_DRIVERS = {".xlsx": "XLSX", ".xlsm": "XLSX", ".ods": "ODS", ".xls": "XLS"}
# Zip and OLE containers.
_WORKBOOK_SIGNATURES = (b"PK", b"\xd0\xcf")


def read_grids(context: ReadContext, path: Path, sheet_name: str = "", encoding: str = "") -> list[CellGrid]:
    """Return one grid for a text file. For a workbook, return the sheet `sheet_name`, or else every sheet."""
    try:
        if path.stat().st_size > MOST_BYTES:
            raise DataError("'{file}' is over the limit of 1 GB. Split it by region.", file=path.name)
        data = path.read_bytes()
    except OSError as error:
        raise DataError("Cannot read '{file}': {reason}.", file=path, reason=error.strerror) from None
    # Some agencies give text files a workbook's suffix.
    is_workbook = path.suffix.lower() in WORKBOOK_DRIVERS and data.startswith(_WORKBOOK_SIGNATURES)
    return _read_workbook(context, path, sheet_name) if is_workbook else [text_grid(path.name, data, encoding)]


def read_sheets(context: ReadContext, path: Path, sheet_name: str, header_line: int, encoding: str) -> list[Sheet]:
    sheets, last_error = [], DataError("'{file}' is empty.", file=path.name)
    for grid in read_grids(context, path, sheet_name, encoding):
        context.feedback.check_cancelled()
        try:
            sheets.append(find_table(grid, header_line))
        except DataError as error:
            # A cover sheet has no table.
            last_error = error
    if not sheets:
        raise last_error
    return stacked(sheets)


def _read_workbook(context: ReadContext, path: Path, sheet_name: str) -> list[CellGrid]:
    driver = WORKBOOK_DRIVERS[path.suffix.lower()]
    raw_text_options = {f"OGR_{driver}_HEADERS": "DISABLE", f"OGR_{driver}_FIELD_TYPES": "STRING"}
    readable_path = write_1900_workbook(context, path) if has_1904_epoch(path) else path
    try:
        with raise_gdal_errors(**raw_text_options):
            workbook = gdal.OpenEx(str(readable_path), gdal.OF_VECTOR, allowed_drivers=[driver])
            sheets = [workbook.GetLayer(index) for index in range(workbook.GetLayerCount())]
            selected = [
                sheet for sheet in sheets if normalise_text(sheet_name) in ("", normalise_text(sheet.GetName()))
            ]
            if not selected:
                names = format_list([sheet.GetName() for sheet in sheets], max_count=30)
                raise DataError(
                    "'{file}' has no sheet '{name}'. It has: {sheets}.", file=path.name, name=sheet_name, sheets=names
                )
            return [
                CellGrid.from_rows(f"{path.name}: {sheet.GetName()}", _read_rows(sheet, context.feedback))
                for sheet in selected
            ]
    except RuntimeError as error:
        raise DataError(
            "'{file}' cannot be opened as a workbook. Remove any password, or save it as CSV. ({reason})",
            file=path.name,
            reason=str(error),
        ) from None


def _read_rows(sheet: ogr.Layer, feedback: Feedback) -> list[list[str]]:
    rows = []
    for row in sheet:
        feedback.check_cancelled()
        rows.append([row.GetFieldAsString(index) for index in range(row.GetFieldCount())])
    return rows
