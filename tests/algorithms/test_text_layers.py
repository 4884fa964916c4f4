"""A CSV layer gives the same values whether QGIS or the column reader for large files parses it."""

from contextlib import nullcontext
from pathlib import Path

import pytest
from qgis.core import QgsProcessingException, QgsProcessingUtils, QgsVectorLayer

from diseasemap.algorithms.framework.readers import text_table
from message_assertions import raises_message
from toolbox import create_layer, run_tool

HEADER = "area,sex,note,cases,population"
ROWS = ["Łódź,F,x,1,100", "Łódź,M,x,2,200", "Gdańsk,F,x,3,300", "Gdańsk,M,x,4,400"]
TEXT = "\n".join([HEADER, *ROWS, ""])
OBSERVED = {"Łódź": 3, "Gdańsk": 7}


@pytest.fixture(autouse=True, params=["small file", "large file"])
def size_threshold(request, monkeypatch):
    if request.param == "large file":
        monkeypatch.setattr(text_table, "_MIN_FAST_PATH_BYTES", 0)


def open_layer(tmp_path, text, settings=None, encoding="utf-8"):
    """`settings` selects the delimited text provider. Without them, GDAL opens the file."""
    path = tmp_path / "table #1.csv"
    path.write_bytes(text.encode(encoding))
    if settings is None:
        return QgsVectorLayer(str(path), "table")
    return QgsVectorLayer(f"{path.as_uri()}?type=csv&geomType=none&{settings}", "table", "delimitedtext")


def get_observed(source):
    result = run_tool("expectedcounts", INPUT=source)
    return dict(zip(result["area"], result["observed"]))


def test_encoding_of_a_gdal_layer(tmp_path):
    source = open_layer(tmp_path, TEXT, encoding="cp1250")
    source.setProviderEncoding("windows-1250")
    assert get_observed(source) == OBSERVED


@pytest.mark.parametrize(
    ("text", "settings", "encoding"),
    [
        (TEXT, "encoding=windows-1250", "cp1250"),
        (TEXT, "encoding=ISO-8859-2", "iso8859-2"),
        (TEXT, "encoding=UTF-16", "utf-16"),
        (TEXT, "", "utf-8-sig"),
        (TEXT.replace(",", ";"), "delimiter=;", "utf-8"),
        (TEXT.replace(",", ":"), "delimiter=:", "utf-8"),
        (TEXT.replace("F,", "F;"), "delimiter=,;", "utf-8"),
        (f"{HEADER}\nOld,F,x,9,900\n{TEXT}", "skipLines=2", "utf-8"),
        (TEXT.replace(",x,", ",'a,b',"), "quote='", "utf-8"),
        (TEXT.replace(",x,", ',"a\\",b",'), "escape=%5C", "utf-8"),
        (TEXT.replace(",x,", ",x,,"), "skipEmptyFields=Yes", "utf-8"),
    ],
)
def test_settings_of_a_delimited_text_layer(tmp_path, text, settings, encoding):
    assert get_observed(open_layer(tmp_path, text, settings, encoding)) == OBSERVED


@pytest.mark.parametrize("types", ["yes", "no"])
def test_decimal_commas_are_not_thousands_marks(tmp_path, types):
    text = "area;sex;cases;population\nA;F;1,250;100\nA;M;2,125;200\nB;F;3,500;300\nB;M;4,375;400\n"
    source = open_layer(tmp_path, text, f"delimiter=;&decimalPoint=,&detectTypes={types}")
    assert get_observed(source) == {"A": 3.375, "B": 7.875}


@pytest.mark.parametrize("settings", [None, ""])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        (",x,2", ",a\0b,2"),
        (",x,2", ',"a\0",2'),
        ("\nGdańsk,F", "\n\0Gdańsk,F"),
        (",3,", ",3\0\0,"),
        ("400\n", "400\n\0\0"),
    ],
)
def test_nul_bytes_do_not_truncate_rows(tmp_path, settings, old, new):
    assert get_observed(open_layer(tmp_path, TEXT.replace(old, new), settings)) == OBSERVED


def test_importer_and_count_cases_keep_a_row_with_a_nul(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("area,cases,population\nAdams,1,100\nBerks\0,2\0,200\nClark,3,300\n")
    assert run_tool("importcounts", CASES_FILE=str(path))["cases"] == [1, 2, 3]
    path.write_text("id,note,area\n1,a\0b,A\n2,,A\n\0003,,B\n")
    assert run_tool("countcases", INPUT=str(path), AREAS=create_layer(code=["A", "B"]), AREAS_ID="code")["cases"] == [
        2,
        1,
    ]


def test_zeroed_sector_is_reported_as_corruption(tmp_path):
    with raises_message(line=3):
        get_observed(open_layer(tmp_path, TEXT.replace(ROWS[1], "\0" * 4096)))


def test_filter_on_file_with_nul_bytes_is_rejected(tmp_path):
    source = open_layer(tmp_path, TEXT.replace(",x,2", ",a\0b,2"))
    assert source.setSubsetString("cases <> '4'")
    with raises_message(file="table #1.csv"):
        get_observed(source)


def test_blank_lines_are_not_an_area(tmp_path):
    text = f"{TEXT}\nWarszawa,F,x,15,12345\nWarszawa,M,x,6,600\n\n\n"
    assert get_observed(open_layer(tmp_path, text)) == {**OBSERVED, "Warszawa": 21}


@pytest.mark.parametrize("settings", [None, ""])
def test_invalid_utf8_is_read_as_windows_1252(tmp_path, settings):
    text = TEXT.replace("Łódź", "Münster").replace("Gdańsk", "Mönster").replace("note", "año")
    assert get_observed(open_layer(tmp_path, text, settings, "cp1252")) == {"Münster": 3, "Mönster": 7}


def test_invalid_utf8_under_a_filter_gives_a_warning(tmp_path):
    source = open_layer(tmp_path, TEXT, encoding="cp1250")
    assert source.setSubsetString("note = 'x'")
    run_tool("expectedcounts", INPUT=source).logged.assert_any(file="table #1.csv")


@pytest.mark.parametrize("settings", [None, ""])
@pytest.mark.parametrize("cases", ["2", "-2"])
def test_corrected_copy_is_deleted(tmp_path, settings, cases):
    source = open_layer(tmp_path, TEXT.replace(",x,2", f",a\0b,{cases}"), settings)
    with pytest.raises(QgsProcessingException) if cases == "-2" else nullcontext():
        get_observed(source)
    assert not list(Path(QgsProcessingUtils.tempFolder()).rglob("table #1.csv"))


def test_tsv_output_has_its_name_and_tabs(tmp_path):
    output_path = tmp_path / "counts.tsv"
    source = open_layer(tmp_path, TEXT.replace("Łódź", "=1+1"))
    result = run_tool("expectedcounts", INPUT=source, OUTPUT=str(output_path))
    assert result.results["OUTPUT"] == str(output_path)
    assert "\tobserved\t" in output_path.read_text(encoding="utf-8")
    assert set(result["area"]) == {"'=1+1", "Gdańsk"}
    assert not list(tmp_path.glob("counts*.csv"))
