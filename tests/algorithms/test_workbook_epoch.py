"""A workbook's dates are the same in the 1900 and the 1904 date system."""

import datetime
import zipfile
from unittest.mock import ANY

import pytest
from qgis.core import QgsProcessingFeatureSourceDefinition, QgsProject, QgsVectorLayer

from diseasemap.core.tables.workbook_epoch import has_1904_epoch
from message_assertions import raises_message
from toolbox import create_layer, run_tool

EPOCHS = {"0": datetime.date(1899, 12, 30), "1": datetime.date(1904, 1, 1), "true": datetime.date(1904, 1, 1)}
# An unformatted number, a built-in date format, a custom one, one that GDAL takes for a number, and a unit of days.
STYLES = (
    '<styleSheet><numFmts><numFmt numFmtId="164" formatCode="dd/mm/yyyy\\ hh:mm"/>'
    '<numFmt numFmtId="165" formatCode="0&quot; d&quot;;[Red]0"/></numFmts>'
    '<cellStyleXfs><xf numFmtId="14"/></cellStyleXfs><cellXfs><xf numFmtId="0"/><xf numFmtId="14"/>'
    '<xf numFmtId="164"/><xf numFmtId="31"/><xf numFmtId="165"/></cellXfs></styleSheet>'
)
DATE_STYLES, UNIT_STYLE = (1, 2, 3), 4
CASE_ROWS = [
    ["area", "date", "age"],
    ["A", datetime.date(2023, 12, 31), 30],
    ["A", datetime.date(2024, 1, 1), 40],
    ["B", datetime.date(2024, 2, 29), 50],
    ["B", datetime.date(2024, 12, 31), 60],
    ["B", datetime.date(2025, 1, 1), 70],
]


def write_workbook(path, rows, flag, date_style=1):
    def format_cell(reference, value):
        if isinstance(value, str):
            return f'<c r="{reference}" t="inlineStr"><is><t>{value}</t></is></c>'
        if isinstance(value, int):
            return f'<c r="{reference}" s="{UNIT_STYLE}"><v>{value}</v></c>'
        return f'<c r="{reference}" s="{date_style}"><f>Z1+1</f><v>{(value - EPOCHS[flag]).days}</v></c>'

    sheet = "".join(
        f'<row r="{number}">{"".join(format_cell(letter + str(number), v) for letter, v in zip("ABCD", row))}</row>'
        for number, row in enumerate(rows, 1)
    )
    content_type = "application/vnd.openxmlformats-officedocument.spreadsheetml.worksheet+xml"
    parts = {
        "[Content_Types].xml": f'<Types><Override ContentType="{content_type}"/></Types>',
        "xl/workbook.xml": f'<workbook><workbookPr date1904="{flag}"/>'
        '<sheets><sheet name="S" r:id="a"/></sheets></workbook>',
        "xl/_rels/workbook.xml.rels": "<Relationships>"
        '<Relationship Id="a" Type="/worksheet" Target="s.xml"/></Relationships>',
        "xl/styles.xml": STYLES,
        "xl/s.xml": f"<worksheet><sheetData>{sheet}</sheetData></worksheet>",
    }
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return str(path)


def count_cases_in_2024(source):
    areas = create_layer(code=["A", "B"])
    return run_tool(
        "countcases", INPUT=source, AREAS=areas, AREAS_ID="code", FIRST_DATE="2024-01-01", LAST_DATE="2024-12-31"
    )["cases"]


@pytest.mark.parametrize("flag", EPOCHS)
@pytest.mark.parametrize("date_style", DATE_STYLES)
@pytest.mark.parametrize("titles", [[], [["Notified cases"], ["Provisional"]]])
def test_case_list(tmp_path, flag, date_style, titles):
    assert count_cases_in_2024(write_workbook(tmp_path / "cases.xlsx", titles + CASE_ROWS, flag, date_style)) == [1, 2]


def test_filter_and_a_selection_are_kept(tmp_path):
    source = QgsVectorLayer(write_workbook(tmp_path / "cases.xlsx", CASE_ROWS, "1"))
    assert source.setSubsetString("age <> 50")
    assert count_cases_in_2024(source) == [1, 1]
    QgsProject.instance().addMapLayer(source)
    try:
        source.selectByExpression("age <> 40")
        assert count_cases_in_2024(QgsProcessingFeatureSourceDefinition(source.id(), True)) == [0, 1]
    finally:
        QgsProject.instance().removeMapLayer(source)


@pytest.mark.parametrize("flag", ["0", "1"])
def test_importer_shifts_dates_and_nothing_else(tmp_path, flag):
    date = datetime.date(2024, 1, 1)
    rows = [["area", "date", "cases", "population"], ["Adams", date, 5, 45_000], ["Berks", date, 7, 46_000]]
    result = run_tool(
        "importcounts", CASES_FILE=write_workbook(tmp_path / "table.xlsx", rows, flag), KEEP="date = 2024/01/01"
    )
    assert (result["cases"], result["population"]) == ([5, 7], [45_000, 46_000])


def test_corrupt_workbook_raises_data_error(tmp_path):
    path = tmp_path / "cases.xlsx"
    write_workbook(path, CASE_ROWS, "1")
    path.write_bytes(path.read_bytes().replace(b"workbookPr", b"workbookXX"))
    with raises_message(file="cases.xlsx", reason=ANY):
        has_1904_epoch(path)
