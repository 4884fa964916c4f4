"""Count Cases in Areas: the row filter, ignored fields, and zero counts that are treated as unknown."""

from unittest.mock import ANY

import numpy as np
import pytest

from count_tables import read_ledger, read_subject
from message_assertions import Contains, raises_message
from toolbox import create_layer, create_points, create_table, run_tool

CASES = {
    "area": list("AAABBB"),
    "diagnosis": ["Measles", "measles ", "Mumps", "Measles", "Rubella", "Mumps"],
    "icd_code": ["B05.0", "B05.9", "B26.9", "B05.9", "B06.9", "B26.9"],
    "sex": list("FMFFMM"),
    "age": [1, 70, 1, 70, 1, 70],
}
POPULATION = {
    "area": list("AAAABBBB"),
    "sex": list("FFMMFFMM"),
    "age": ["0-64", "65+"] * 4,
    "population": [100] * 8,
}


def count_cases(cases=CASES, population=POPULATION, **parameters):
    tables = {"INPUT": create_table(**cases), "POPULATION_TABLE": create_table(**population)}
    return run_tool("countcases", **tables, LEDGER="TEMPORARY_OUTPUT", **parameters)


def test_several_diagnoses_are_rejected():
    with raises_message(name="diagnosis", values="'Measles', 'Mumps', 'Rubella'"):
        count_cases()


@pytest.mark.parametrize(
    ("keep", "case_count", "population", "subject"),
    [
        ("MEASLES", 3, 800, "Measles"),
        ("Diagnosis = Measles; Diagnosis = Mumps", 5, 800, "Measles, Mumps"),
        ("Measles; sex = F", 2, 400, "Measles, female"),
    ],
)
def test_keep_selects_rows(keep, case_count, population, subject):
    result = count_cases(KEEP=keep)
    assert (sum(result["cases"]), sum(result["population"])) == (case_count, population)
    expected = {"Cases read": 6, "Cases kept": case_count, "Not among the rows to keep": 6 - case_count}
    assert read_ledger(result) == expected
    assert read_subject(result.get_layer()) == subject


def test_keep_applies_to_points():
    cases = create_points([0.5, 1.5, 1.5], [0.5] * 3, "EPSG:3857", disease=["Mumps", "Measles", "Measles"])
    assert run_tool("countcases", INPUT=cases, AREAS=create_layer(code=["A", "B"]), KEEP="Measles")["cases"] == [0, 2]


@pytest.mark.parametrize(
    ("parameters", "expected_values"),
    [
        ({"KEEP": "Measels"}, {"value": "measels"}),
        ({"KEEP": "Rubella; sex = F"}, {"file": "areas", "values": ANY}),
        ({"KEEP": "sex = F"}, {"name": "diagnosis", "values": Contains("Measles", "Mumps")}),
        ({"IGNORE": "diagnosis"}, {"name": "icd_code", "values": Contains("B05", "B26")}),
        ({"IGNORE": "gender"}, {"field": "gender", "parameter": "IGNORE"}),
        ({"IGNORE": "sex", "SEX": "sex"}, {"field": "sex", "parameter": "IGNORE"}),
    ],
)
def test_invalid_filters_and_ignored_fields_are_rejected(parameters, expected_values):
    with raises_message(**expected_values):
        count_cases(**parameters)


def test_subtypes_and_attributes_of_one_disease_are_accepted():
    cases = CASES | {"diagnosis": ["Measles"] * 6, "underlying_conditions": list("abcdef")}
    assert sum(count_cases(cases)["cases"]) == 6


@pytest.mark.parametrize(("ignored", "strata"), [("Sex", ["age"]), ("age", ["sex"]), ("sex; age", [])])
def test_ignored_strata_are_not_detected(ignored, strata):
    result = count_cases(IGNORE=f"diagnosis; icd_code; {ignored}")
    assert [name for name in result.get_layer().fields().names() if name in ("sex", "age")] == strata
    assert (sum(result["cases"]), sum(result["population"])) == (6, 800)


def test_ignored_coordinates_and_population_are_not_detected():
    cases, boundaries = create_table(county=["B"], x=[0.5], y=[0.5]), create_layer(code=["A", "B"], pop=[10, 20])
    result = run_tool("countcases", INPUT=cases, AREAS=boundaries, IGNORE="x; y; pop")
    assert (result["cases"], result["population"]) == ([0, 1], [None, None])


def count_by_year(counts_by_area, **parameters):
    """Twenty areas of equal size have 10 cases in each of five years, except for `counts_by_area`."""
    areas = [f"A{number}" for number in range(20)]
    counts = dict.fromkeys(areas, [10] * 5) | counts_by_area
    rows = [(area, year) for area in counts for year in np.repeat(range(2016, 2021), counts[area]).tolist()]
    cases = dict(zip(("area", "year"), map(list, zip(*rows))))
    return count_cases(cases, {"area": areas, "population": [1000] * 20}, **parameters)


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ({"A0": [10, 10, 0, 0, 0]}, None),
        ({"A0": [0, 0, 0, 0, 10], "OLD": [10, 10, 10, 10, 0]}, None),
        ({"A0": [0] * 5, "OLD": [10] * 5}, None),
        ({"A0": [0] * 5}, None),
        ({"A0": [1, 0, 0, 1, 0]}, 2),
        ({"A0": [0] * 5, "A1": [300] * 5}, 0),
    ],
)
def test_count_is_unknown_for_an_area_missing_from_the_list(counts, expected):
    result = count_by_year(counts)
    assert (result["cases"][0], result["cases"][-1]) == (expected, 50)
    read, *accounted = read_ledger(result).values()
    assert read == sum(accounted)
    assert count_by_year(counts, ABSENT=1)["cases"][0] == sum(counts["A0"])
