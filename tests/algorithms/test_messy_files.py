"""Agencies' downloads give the same results as their clean versions."""

import re
from unittest.mock import ANY

import pandas as pd
import pytest
from numpy.testing import assert_allclose

from count_tables import read_ledger
from diseasemap.core.exclusion_reasons import CASES_UNKNOWN, SUPPRESSED
from diseasemap.core.tables.area_counts import NO_AREA
from message_assertions import Contains, raises_message
from toolbox import MESSY, SAMPLE, get_legend_labels, run_tool, to_floats

ANSWERS = pd.read_csv(MESSY / "answers.csv", dtype={"area": str})
# For each download that gives the same table as its clean version, the values of messages that the log must have.
EXPECTED_MESSAGES = {
    "01_wonder_tab": [{"series": Contains("'Deaths'")}, {"read": 512}],
    "02_wonder_suppressed": [
        {"reason": SUPPRESSED, "areas": Contains("2", "37005, 37011")},
        {"reason": CASES_UNKNOWN, "areas": "37015"},
    ],
    "03_wonder_hidden_rows": [{"note": Contains("Show Suppressed: False")}, {"names": "37005, 37011, 37015"}],
    "04_acs_wide": [{"bands": Contains("0-44, 45-64, 65-74, 75+")}],
    "05_seerstat_labels": [{"names": "'North Carolina'"}],
    "08_nomis_blocks": [],
    "09_ons_workbook": [{"reason": SUPPRESSED, "areas": Contains("37005, 37017")}],
    "10_eurostat": [{"labels": Contains("Y_GE85")}],
    "11_tabnet": [{"cases": 3, "read": 72, "reason": NO_AREA}, {"dash_value": 0}, {"check_digit": True}],
    "13_less_than_5": [{"reason": SUPPRESSED, "areas": Contains("37003, 37009, 37013")}],
    "14_age_labels": [{"bands": "0-4, 5-9, 10-44, 45-84, 85+"}],
    "15_excel_dates": [{"dates": Contains("4-Jan = 1-4")}],
    "16_leading_zeros": [],
    "17_bands_cross": [{"pairs": Contains("0-17")}, {"bands": Contains("0-44")}],
    "18_zero_population": [],
    "21_sentinel_population": [{"value": Contains("-666666666"), "places": Contains("37007, 45-64")}],
}


def import_files(data_set, **parameters):
    files = sorted(path for path in MESSY.glob(f"{data_set}.*") if not re.search("twin|rates|dic", path.name))
    return run_tool("importcounts", **dict(zip(("CASES_FILE", "POPULATION_FILE"), map(str, files))), **parameters)


def assert_answers(data_set, result, code="area"):
    answers = ANSWERS[ANSWERS.pair == data_set]
    rows = [result[code].index(area) for area in answers.area]
    ratios = run_tool("smr", INPUT=result)
    for field in ("observed", "expected", "smr"):
        assert_allclose(to_floats(ratios[field])[rows], answers[field], rtol=0, atol=1e-6)


@pytest.mark.parametrize("data_set", EXPECTED_MESSAGES)
def test_download_gives_the_same_table_as_its_clean_version(data_set):
    table = import_files(data_set, LEDGER="TEMPORARY_OUTPUT")
    expected = pd.read_csv(MESSY / f"{data_set}.twin.csv", dtype={"area": str, "age": str})
    keys = [key for key in ("area", "sex", "age") if key in expected]
    actual = pd.DataFrame({field: table[field] if field in keys else to_floats(table[field]) for field in expected})
    pd.testing.assert_frame_equal(
        *(t.sort_values(keys, ignore_index=True) for t in (actual, expected)), check_dtype=False
    )
    for expected_values in EXPECTED_MESSAGES[data_set]:
        table.logged.assert_any(**expected_values)
    read, *accounted = read_ledger(table).values()
    assert read == sum(accounted)
    assert_answers(data_set, run_tool("expectedcounts", INPUT=table))


def test_names_alone_are_joined_to_the_boundaries():
    table = import_files("07_oasis_names")
    assert set(table["year"]) == {"2018-2019"}
    assert_answers("07_oasis_names", run_tool("expectedcounts", INPUT=table, AREAS=SAMPLE), "FIPS")
    assert import_files("07_oasis_names", FIRST_YEAR=2019)["cases"][:2] == [14, 12]


@pytest.mark.parametrize(
    ("data_set", "expected_values"),
    [
        ("06_seerstat_coded", {"file": Contains("06_seerstat_coded")}),
        ("12_line_list", {"remedy": Contains("Count Cases in Areas")}),
        ("19_duplicate_row", {"row": "37003, 45-64"}),
    ],
)
def test_invalid_download_is_rejected(data_set, expected_values):
    with raises_message(**expected_values):
        import_files(data_set)


def test_unmatched_code_is_logged_with_its_cases():
    table = import_files("20_unmatched_code")
    table.logged.assert_any(codes="37008")
    table.logged.assert_any(doubt=ANY, names="37007")
    table.logged.assert_any(detail="37008 (15)")
    assert {cases for area, cases in zip(table["area"], table["cases"]) if area == "37007"} == {None}


@pytest.mark.parametrize("years", [1, 5])
def test_area_totals_with_external_rates(years):
    rates = str(MESSY / "22_totals_only.rates.csv")
    result = run_tool("expectedcounts", INPUT=import_files("22_totals_only"), REFERENCE=rates, YEARS=years)
    assert_answers("22_totals_only", result)
    assert result["person_yrs"] == result["at_risk"]


def test_area_totals_alone_cannot_give_rates_by_age():
    with raises_message(fraction=0):
        run_tool("expectedcounts", INPUT=import_files("22_totals_only"))


def test_suppressed_and_missing_counts_have_distinct_legend_classes():
    result = run_tool("expectedcounts", INPUT=import_files("02_wonder_suppressed"), AREAS=SAMPLE)
    labels = dict(zip(result["FIPS"], get_legend_labels(run_tool("smr", INPUT=result).get_layer())))
    assert [labels[code] for code in ("37005", "37015", "37007")] == [
        "Suppressed",
        "No data",
        "Under 0.5: less than half",
    ]


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("01_wonder_tab.txt", ("Deaths", "County Code", ["Ten-Year Age Groups"])),
        ("02_wonder_suppressed.csv", ("Deaths", "County Code", [])),
        ("05_seerstat_labels.txt", ("Count", "State-county", ["Sex", "Age recode with <1 year olds"])),
        ("13_less_than_5.csv", ("Cases", "FIPS", ["Age group"])),
    ],
)
def test_expected_counts_recognises_totals_and_suppressed_cells(name, fields, tmp_path):
    copy = tmp_path / "download.csv"
    copy.write_bytes((MESSY / name).read_bytes())
    chosen = dict(zip(("CASES", "AREA_ID", "STRATA"), fields))
    assert_answers(name[:-4], run_tool("expectedcounts", INPUT=str(copy), AREAS=SAMPLE, **chosen), "FIPS")


def test_open_document_workbook_with_a_sheet_for_each_measure(tmp_path):
    from osgeo import gdal

    workbook_path = str(tmp_path / "book.ods")
    for sheet, part, mode in (("Deaths", "cases", None), ("Residents", "pop", "update")):
        gdal.VectorTranslate(workbook_path, str(MESSY / f"14_age_labels.{part}.csv"), layerName=sheet, accessMode=mode)
    assert_answers(
        "14_age_labels", run_tool("expectedcounts", INPUT=run_tool("importcounts", CASES_FILE=workbook_path))
    )


def test_output_cannot_overwrite_the_input(tmp_path):
    copy = tmp_path / "download.csv"
    copy.write_bytes((MESSY / "13_less_than_5.csv").read_bytes())
    with raises_message(input_path=copy):
        run_tool("importcounts", CASES_FILE=str(copy), OUTPUT=str(copy))


@pytest.mark.parametrize("name", ["broken.xlsx", "absent.csv"])
def test_error_names_an_unreadable_file(name, tmp_path):
    (tmp_path / "broken.xlsx").write_bytes(b"PK\x03\x04 not a workbook")
    with raises_message(file=Contains(name)):
        run_tool("importcounts", CASES_FILE=str(tmp_path / name))


def test_error_names_a_non_numeric_cell_and_its_line(tmp_path):
    (tmp_path / "typed.csv").write_text("area,cases,population\n37001,5,1000\n37003,five,2000\n37005,1,500")
    with raises_message(name="cases", value="five", areas="37003 (line 3)"):
        run_tool("importcounts", CASES_FILE=str(tmp_path / "typed.csv"))


def test_expected_counts_rejects_a_download_with_omitted_rows():
    download = str(MESSY / "03_wonder_hidden_rows.cases.csv")
    with raises_message(note=Contains("Show Suppressed: False")):
        run_tool("expectedcounts", INPUT=download, CASES="Deaths", AREA_ID="County Code", AREAS=SAMPLE)


def test_unquoted_thousands_separator_is_rejected(tmp_path):
    (tmp_path / "typed.csv").write_text("name,cases,population\nAshe,5,12,345\nAvery,1,500\n")
    with raises_message(line=2):
        run_tool("expectedcounts", INPUT=str(tmp_path / "typed.csv"))
