"""Expected Counts: table layouts, the join to boundaries, and suppressed cells."""

import pytest
from numpy.testing import assert_allclose
from qgis.core import QgsVectorLayer

import reference
from message_assertions import Contains, raises_message
from toolbox import SAMPLE, create_layer, create_table, get_legend_labels, run_tool, to_floats


def create_long_table(**overrides):
    columns = {
        "area": ["A", "B", "A", "B"],
        "age": ["old", "young", "young", "old"],
        "cases": [8, 1, 1, 2],
        "population": [100, 1000, 1000, 300],
    }
    return create_table(**{**columns, **overrides})


@pytest.mark.parametrize(
    ("strata", "column"), [(["race", "gender", "age"], "E_race_gender_age"), (["age"], "E_age"), ([], "E_crude")]
)
def test_pennsylvania_shuffled_and_without_its_empty_row(strata, column, tmp_path):
    rows = reference.read_table("penn_lung_strata.csv").query("population > 0").sample(frac=1, random_state=1)
    rows.to_csv(tmp_path / "strata.csv", index=False)
    result = run_tool(
        "expectedcounts",
        INPUT=str(tmp_path / "strata.csv"),
        AREA_ID="county",
        STRATA=strata,
        AREAS=str(reference.find_file("penn_lung.gpkg")),
    )
    expected = reference.read_table("penn_lung_expected.csv")
    assert (result["county"], result["observed"]) == (list(expected.id), list(expected.Y))
    assert_allclose(result["expected"], expected[column], rtol=1e-10)


def test_tidy_table_is_detected_by_default():
    result = run_tool("expectedcounts", INPUT=create_long_table())
    assert (result["area"], result["observed"], result["at_risk"]) == (["A", "B"], [9, 3], [1100, 1300])
    assert_allclose(result["expected"], [3.5, 8.5])
    assert result.results["REFERENCE_OVERALL"] == pytest.approx(500)
    result.logged.assert_any(strata="age")


def test_crude_disables_stratification():
    result = run_tool("expectedcounts", INPUT=create_long_table(), CRUDE=True)
    assert_allclose(result["expected"], [5.5, 6.5])
    result.logged.assert_any(name="age")


def test_labels_are_normalised_for_case_and_whitespace():
    result = run_tool(
        "expectedcounts", INPUT=create_long_table(area=["A", "B", "a ", "b"], age=["old", "Young", " young", "OLD"])
    )
    assert_allclose(result["expected"], [3.5, 8.5])


@pytest.mark.parametrize("create_source", [create_layer, create_table])
def test_fractional_field_named_area_is_not_a_code(create_source):
    result = run_tool(
        "expectedcounts",
        INPUT=create_source(AREA=[0.5, 0.5, 2.0], age=[30, 41, 52], cases=[1, 2, 3], population=[9] * 3),
    )
    assert result["observed"] == [1, 2, 3]


def test_unpopulated_area_is_kept_with_its_reason():
    result = run_tool(
        "smr",
        INPUT=run_tool("expectedcounts", INPUT=create_long_table(cases=[8, 0, 1, 0], population=[100, 0, 200, 0])),
    )
    assert (result["smr"], result["dm_note"]) == ([pytest.approx(1), None], [None, "Nobody at risk"])


def test_duplicate_rows_are_rejected():
    duplicates = create_table(area=["A", "B", "A"], age=["old"] * 3, cases=[1, 2, 1], population=[50, 60, 50])
    with raises_message(row="A, old"):
        run_tool("expectedcounts", INPUT=duplicates)


def test_join_logs_unmatched_rows_on_both_sides():
    boundaries = create_layer(name=["Autauga", "Baldwin", "Barbour"], code=["01001", "01003", "01005"])
    counts = create_table(area=[1003, 1001, 1009], cases=[4, 2, 15], population=[100, 100, 100])
    result = run_tool("expectedcounts", INPUT=counts, AREAS=boundaries)
    assert (result["code"], result["observed"]) == (["01001", "01003", "01005"], [2, 4, None])
    assert get_legend_labels(result.get_layer())[2] == "No data"
    result.logged.assert_any(cases=15, detail="1009 (15)")
    result.logged.assert_any(areas="Barbour (01005)")
    result.logged.assert_any(one="1003", other="01003")


@pytest.mark.parametrize(
    ("codes", "expected_values"),
    [(["1234567", "7654321"], {"mine": 6, "theirs": 7}), (["123456", "123456"], {"duplicates": "123456"})],
)
def test_invalid_join_is_rejected(codes, expected_values):
    counts = create_table(area=["123456"], cases=[4], population=[100])
    with raises_message(**expected_values):
        run_tool("expectedcounts", INPUT=counts, AREAS=create_layer(code=codes), AREAS_ID="code")


def test_long_layer_gives_one_geometry_for_each_area():
    left, right = "MULTIPOLYGON(((0 0,1 0,1 1,0 1,0 0)))", "MULTIPOLYGON(((1 0,3 0,3 1,1 1,1 0)))"
    long_layer = create_layer(
        [left, right] * 2, id=[1, 2] * 2, age=["a", "a", "b", "b"], cases=[1, 2, 3, 4], population=[50] * 4
    )
    result = run_tool("expectedcounts", INPUT=long_layer, AREA_ID="id", STRATA=["age"])
    assert (result["id"], result["observed"]) == ([1, 2], [4, 6])
    assert [feature.geometry().area() for feature in result.get_layer().getFeatures()] == [1, 2]
    with raises_message(layer="areas", parameter="AREA_ID"):
        run_tool("expectedcounts", INPUT=long_layer)


def test_suppressed_and_missing_counts_have_distinct_classes():
    counts = create_layer(cases=["2", "<5", "", "4"], population=["1,000"] * 4)
    result = run_tool("smr", INPUT=run_tool("expectedcounts", INPUT=counts))
    assert_allclose(to_floats(result["expected"]), 3)
    assert result["dm_note"] == [None, "Cases suppressed", "Cases unknown", None]
    assert get_legend_labels(result.get_layer())[1:3] == ["Suppressed", "No data"]


@pytest.mark.parametrize("empty_population", [0, None])
def test_cases_in_an_unpopulated_stratum_do_not_inflate_every_smr(empty_population):
    counts = create_table(
        area=list("AABB"), age=["old", "other"] * 2, cases=[30, 6, 10, 2], population=[100, empty_population] * 2
    )
    result = run_tool("expectedcounts", INPUT=counts)
    assert (result["observed"], result["expected"]) == ([30, 10], [20, 20])
    result.logged.assert_any(cases=8, read=48)


def test_row_numbers_are_never_detected_as_codes():
    counts = create_table(area=[1, 2, 3, 4], cases=[1, 2, 3, 4], population=[100] * 4)
    with raises_message(examples=Contains("1, 2, 3")):
        run_tool("expectedcounts", INPUT=counts, AREAS=create_layer(OBJECTID=[1, 2, 4], name=list("abc")))


def test_dots_as_thousands_separators_in_a_delimited_text_layer(tmp_path):
    (tmp_path / "t.csv").write_text("name;cases;population\na;12;12.345\nb;1;950\nc;20;24.000\n")
    delimited_layer = QgsVectorLayer(f"{(tmp_path / 't.csv').as_uri()}?delimiter=;&geomType=none", "t", "delimitedtext")
    assert run_tool("expectedcounts", INPUT=delimited_layer)["at_risk"] == [12345, 950, 24000]
    with raises_message(name="population", fraction=12.345):
        run_tool("expectedcounts", INPUT=create_table(cases=[12, 1, 20], population=[12.345, 950.0, 24.0]))


@pytest.mark.parametrize(
    ("area_id", "expected_values"), [(None, {"areas": Contains("Currituck")}), ("FIPS", {"row": Contains("37")})]
)
def test_parts_of_an_area_are_not_counted_twice(area_id, expected_values):
    import processing

    parts = processing.run("native:multiparttosingleparts", {"INPUT": SAMPLE, "OUTPUT": "memory:"})["OUTPUT"]
    with raises_message(**expected_values):
        run_tool("expectedcounts", INPUT=parts, CASES="SID74", POPULATION="BIR74", AREA_ID=area_id)


@pytest.mark.parametrize("empty_row", [",,,", "   ", "Source: registry,,,"])
def test_empty_row_does_not_make_the_largest_area_a_total(empty_row, tmp_path):
    rows = ["Lodz,F,1,1000", "Lodz,M,2,2000", empty_row, "Lima,F,3,3000", "Lima,M,4,4000", "Adams,F,15,12345"]
    (tmp_path / "t.csv").write_text("\n".join(["area,sex,cases,population", *rows, "Adams,M,6,600"]))
    assert run_tool("expectedcounts", INPUT=str(tmp_path / "t.csv"))["observed"] == [3, 7, 21]
