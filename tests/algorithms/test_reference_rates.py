"""Expected Counts with totals, external reference rates and several years."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from count_tables import read_ledger
from message_assertions import Contains, raises_message
from toolbox import create_layer, create_table, run_tool, to_floats

RATES = {"age": ["young", "old"], "rate": [0.001, 0.05]}


def create_one_area(cases=(4, 5)):
    return create_table(area=["A", "A"], age=["old", "young"], cases=list(cases), population=[100, 1000])


def test_rates_are_matched_by_label():
    result = run_tool("expectedcounts", INPUT=create_one_area(), REFERENCE=create_table(**RATES), REFERENCE_PER=1)
    assert run_tool("smr", INPUT=result, MODEL=1)["smr"] == pytest.approx([1.5])
    assert "person_yrs" not in result.get_layer().fields().names()


def test_years_multiply_one_years_population():
    result = run_tool(
        "expectedcounts", INPUT=create_one_area(), REFERENCE=create_table(**RATES), REFERENCE_PER=1, YEARS=3
    )
    assert (result["expected"], result["person_yrs"]) == (pytest.approx([18]), [3300])


def test_person_years_are_not_multiplied_again():
    years = create_table(area=list("AABB"), year=[2019, 2020] * 2, cases=[1, 2, 3, 4], population=[100] * 4)
    assert run_tool("expectedcounts", INPUT=years, YEARS=2)["person_yrs"] == [200, 200]
    with raises_message(parameter="YEARS", value=5):
        run_tool("expectedcounts", INPUT=years, YEARS=5)


def test_narrow_bands_take_the_rate_of_the_enclosing_band():
    counts = create_table(
        area=["A"] * 3, sex=["F"] * 3, age=["0-44", "45-64", "65+"], cases=[1, 2, 3], population=[1000] * 3
    )
    rates = create_table(
        Gender=["Female", "Female", "Male"], AgeGroup=["<65", "65 and over", "<65"], Rate=[100, 500, 9]
    )
    assert run_tool("expectedcounts", INPUT=counts, REFERENCE=rates)["expected"] == pytest.approx([7])


def test_single_external_rate_for_a_layer():
    result = run_tool(
        "expectedcounts", INPUT=create_layer(cases=[0, 0], population=[1000, 3000]), REFERENCE=create_table(rate=[100])
    )
    assert result["expected"] == pytest.approx([1, 3])


@pytest.mark.parametrize(
    ("rates", "expected_values"),
    [
        ({"age": ["young"], "rate": [100]}, {"missing": "old"}),
        ({"age": ["young", "old", "old"], "rate": [1, 2, 3]}, {"stratum": "old"}),
        ({**RATES, "sex": ["M", "F"]}, {"axis": "sex"}),
        (RATES, {"total": 45, "predicted": pytest.approx(6e-5)}),
    ],
)
def test_incompatible_rates_are_rejected(rates, expected_values):
    with raises_message(**expected_values):
        run_tool("expectedcounts", INPUT=create_one_area((40, 5)), REFERENCE=create_table(**rates))


def test_published_totals_replace_suppressed_cells():
    counts = create_table(
        area=["A"] * 3 + ["B"] * 3 + ["All counties"] * 3,
        age=["0-64", "65+", "All ages"] * 3,
        cases=["<10", "20", "24", "Suppressed", "30", "36", "10", "50", "60"],
        population=[900, 100, 1000, 100, 400, 500, 1000, 500, 1500],
    )
    result = run_tool("expectedcounts", INPUT=counts)
    assert (result["observed"], result["expected"]) == ([24, 36], pytest.approx([19, 41]))


def test_total_row_of_an_unstratified_table_is_excluded():
    counts = create_table(county=["Ashe", "Avery", "TOTAL"], cases=[1, 3, 4], population=[100, 100, 200])
    result = run_tool("expectedcounts", INPUT=counts)
    assert (result["observed"], result["dm_note"][2]) == ([1, 3, None], "A total, not an area")


def test_area_that_equals_the_sum_of_two_others_is_kept():
    result = run_tool(
        "expectedcounts", INPUT=create_table(name=list("abc"), cases=[10, 20, 30], population=[1000, 2000, 3000])
    )
    assert result["observed"] == [10, 20, 30]


def test_different_diseases_are_not_summed():
    counts = create_table(area=list("AABB"), disease=["flu", "mumps"] * 2, cases=[1, 2, 3, 4], population=[100] * 4)
    with raises_message(name="disease", values=Contains("flu", "mumps")):
        run_tool("expectedcounts", INPUT=counts, AREA_ID="area")


def test_ledger_accounts_for_every_case():
    counts = create_table(
        area=["A", "A", "A", "B", "B", "Z", "Z", "", "E"],
        age=["0-64", "65+", "Not stated", "0-64", "65+", "0-64", "65+", "65+", "65+"],
        cases=[1, 2, 4, 8, None, 16, 0, 32, 64],
        population=[5000, 5000, None, 100, 100, 500, 500, None, 0],
    )
    result = run_tool("expectedcounts", INPUT=counts, AREAS=create_layer(code=list("ABE")), LEDGER="TEMPORARY_OUTPUT")
    assert read_ledger(result) == {
        "Cases read": 127,
        "Cases kept": 3,
        "No area given": 32,
        "No population in their stratum": 4,
        "No boundary has their area code": 16,
        "In an area whose total is unknown": 8,
        "In an area with no result": 64,
    }


@pytest.mark.slow
def test_large_csv_file_gives_the_same_result_as_a_layer(tmp_path):
    rng = np.random.default_rng(1)
    rows = pd.MultiIndex.from_product(
        [[f"{area:05d}" for area in range(2000)], ["M", "F"], [f"{age}-{age + 4}" for age in range(0, 90, 5)]],
        names=["area", "sex", "age"],
    ).to_frame(index=False)
    rows = rows.assign(cases=rng.poisson(1, len(rows)), population=rng.integers(50, 999, len(rows)))
    rows.to_csv(tmp_path / "large.csv", index=False)
    from_file = run_tool("expectedcounts", INPUT=str(tmp_path / "large.csv"))
    from_layer = run_tool(
        "expectedcounts", INPUT=create_table(**{name: values.tolist() for name, values in rows.items()})
    )
    assert from_file["area"] == from_layer["area"]
    assert_allclose(to_floats(from_file["expected"]), to_floats(from_layer["expected"]))


def test_area_totals_repeated_by_a_join_count_once():
    joined = create_table(
        area=list("AAABBBCCC"), age=["a", "b", "c"] * 3, cases=[9] * 3 + [7] * 3 + [8] * 3, population=[100] * 9
    )
    result = run_tool("expectedcounts", INPUT=joined, REFERENCE=create_table(age=list("abc"), rate=[1000, 2000, 3000]))
    assert (result["observed"], result["expected"]) == ([9, 7, 8], pytest.approx([6] * 3))


def test_direct_rates_on_boundaries_leave_the_flag_empty_where_there_is_no_rate(tmp_path):
    counts = create_table(area=list("AABB"), age=["0-64", "65+"] * 2, cases=[1, 2, None, 4], population=[100] * 4)
    for output in ("TEMPORARY_OUTPUT", str(tmp_path / "rates.gpkg")):
        result = run_tool(
            "directrates", INPUT=counts, AREAS=create_layer(code=list("ABC")), AREAS_ID="code", OUTPUT=output
        )
        assert result["unreliable"] == [1, None, None]
