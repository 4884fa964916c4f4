"""Count Cases in Areas: a list of cases becomes the tidy table, and the ledger accounts for every case."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from osgeo import ogr
from qgis.core import QgsGeometry, QgsPointXY, QgsVectorLayer
from qgis.PyQt.QtCore import QDate

from count_tables import read_ledger
from diseasemap.core.geometry.point_in_polygon import OUTSIDE, locate_points
from diseasemap.core.geometry.wkb import read_rings
from message_assertions import Contains, raises_message
from toolbox import MESSY, SAMPLE, create_layer, create_table, read_column, run_tool, to_floats

CASES_PATH, POPULATION_PATH, EXPECTED_PATH = (
    str(MESSY / f"12_line_list.{part}.csv") for part in ("cases", "pop", "twin")
)


def count_cases(cases, **parameters):
    result = run_tool("countcases", INPUT=cases, LEDGER="TEMPORARY_OUTPUT", **parameters)
    read, kept, *excluded = read_ledger(result).values()
    assert read == kept + sum(excluded) == (QgsVectorLayer(cases) if isinstance(cases, str) else cases).featureCount()
    assert kept == np.nansum(to_floats(result["cases"]))
    return result


def read_exclusions(result):
    return dict(list(read_ledger(result).items())[2:])


def create_case_points(*coordinates, kind="Point"):
    return create_layer([f"{kind}({xy})" if xy else "" for xy in coordinates], kind, id=list(range(len(coordinates))))


def create_age_population(*bands):
    return create_table(area=["A"] * len(bands), age=list(bands), population=[100] * len(bands))


def write_workbook(path, rows):
    with ogr.GetDriverByName("XLSX").CreateDataSource(str(path)) as workbook:
        sheet = workbook.CreateLayer("List")
        # The driver writes no header row for fields with its own default names.
        for number in range(max(map(len, rows))):
            sheet.CreateField(ogr.FieldDefn(f"Field{number + 1}"))
        for cells in rows:
            row = ogr.Feature(sheet.GetLayerDefn())
            for index, cell in enumerate(cells):
                row.SetField(index, cell)
            sheet.CreateFeature(row)


def write_csv(frame, output_directory, **options):
    frame.to_csv(output_directory / "cases.csv", index=False, **options)
    return str(output_directory / "cases.csv")


@pytest.mark.parametrize("is_imported", [False, True])
def test_line_list_gives_the_expected_table(is_imported):
    population = (
        run_tool("importcounts", POPULATION_FILE=POPULATION_PATH).get_layer() if is_imported else POPULATION_PATH
    )
    result = count_cases(CASES_PATH, AREAS=SAMPLE, POPULATION_TABLE=population)
    for field, values in pd.read_csv(EXPECTED_PATH, dtype={"area": str}).items():
        assert result[field] == values.tolist()
    assert read_exclusions(result) == {"No location": 1, "Outside every area": 2, "Unknown age": 2}
    result.logged.assert_any(field="age_years", parameter="AGE")
    assert "X0" not in result.log
    answers = pd.read_csv(MESSY / "answers.csv").query("pair == '12_line_list'")
    assert_allclose(run_tool("expectedcounts", INPUT=result)["expected"], answers.expected, atol=1e-6)


def test_decimal_commas_and_projected_coordinates_give_the_same_counts(tmp_path):
    cases, expected = pd.read_csv(CASES_PATH), pd.read_csv(EXPECTED_PATH).cases.tolist()
    parameters = {"AREAS": SAMPLE, "POPULATION_TABLE": POPULATION_PATH}
    assert count_cases(write_csv(cases.round(3), tmp_path, sep=";", decimal=","), **parameters)["cases"] == expected
    cases["x"] = 6378137 * np.radians(cases.pop("longitude"))
    cases["y"] = 6378137 * np.arcsinh(np.tan(np.radians(cases.pop("latitude"))))
    with raises_message(parameter="CRS", crs="EPSG:32617"):
        count_cases(write_csv(cases, tmp_path), **parameters)
    assert count_cases(write_csv(cases, tmp_path), CRS="EPSG:3857", **parameters)["cases"] == expected


def test_point_that_cannot_be_projected_is_outside():
    areas = create_layer(["MultiPolygon(((0 0,1e6 0,1e6 1e6,0 1e6,0 0)))"], code=["A"])
    areas.setCrs(type(areas.crs())("EPSG:32617"))
    result = count_cases(
        create_table(lon=[-81.0, 9.0, -81.0, -81.0, -81.0], lat=[1.0, 0.0, 2.0, 95.0, 3.0]), AREAS=areas
    )
    assert result["cases"] == [3]


def test_error_for_points_outside_names_the_cause(tmp_path):
    with raises_message(swapped=True):
        count_cases(CASES_PATH, AREAS=SAMPLE, X_FIELD="latitude", Y_FIELD="longitude")
    with raises_message(negated="x"):
        count_cases(write_csv(pd.read_csv(CASES_PATH).eval("longitude = -longitude"), tmp_path), AREAS=SAMPLE)
    assert count_cases(
        create_case_points("0.5 0.5", "9 9", "8 8"), AREAS=create_layer(code=["A"]), MOSTLY_OUTSIDE=True
    )["cases"] == [1]


@pytest.mark.parametrize("order", [[0, 1, 2], [2, 1, 0]])
def test_point_on_a_border_counts_once_in_any_row_order(order):
    shapes = ["0 0,1 0,1 1,0 1,0 0", "1 0,2 0,2 1,1 1,1 0", "1.5 0,3 0,3 1,1.5 1,1.5 0"]
    areas = create_layer([f"MultiPolygon((({shapes[i]})))" for i in order], code=["ABC"[i] for i in order])
    result = count_cases(
        create_case_points("1 0.5", "1 1", "0 0", "1.75 0.5", "3 1", "2.5 1", "3.001 1", None), AREAS=areas
    )
    assert dict(zip(result["area"], result["cases"])) == {"A": 3, "B": 1, "C": 2}
    assert read_exclusions(result) == {"No location": 1, "Outside every area": 1}


@pytest.mark.parametrize(
    ("kind", "shape", "inside_count"),
    [
        ("MultiPolygon", "(((0 0,4 0,4 4,0 4,0 0),(1 1,3 1,3 3,1 3,1 1)))", 3),
        ("MultiPolygon", "(((0 0,4 4,4 0,0 4,0 0)))", 3),
        ("MultiPolygon", "(((0 0,3 0,3 3,0 3,0 0)),((1 1,4 1,4 4,1 4,1 1)))", 4),
        ("PolygonZ", "((0 0 1,4 0 1,4 4 1,0 4 1,0 0 1))", 4),
        ("CurvePolygon", "(CircularString(0 2,4 2,0 2))", 4),
    ],
)
def test_holes_parts_curves_and_invalid_polygons(kind, shape, inside_count):
    cases = create_case_points("2 2 7", "1 2 7", "0.5 2 7", "2 0.5 7", kind="MultiPointZ")
    assert count_cases(cases, AREAS=create_layer([kind + shape], kind, code=["A"]))["cases"] == [inside_count]


def test_agrees_with_qgis_on_random_points_and_every_vertex():
    rng = np.random.default_rng(1)
    shapes = [feature.geometry() for feature in QgsVectorLayer(SAMPLE).getFeatures()]
    rings, ranks = read_rings(shape.asWkb().data() for shape in shapes), rng.permutation(len(shapes))
    # Some points are level with a vertex, where a ray is easily miscounted.
    x = np.concatenate([rings.x, rng.uniform(-84.5, -75.4, 4000)])
    y = np.concatenate([rings.y, rng.uniform(33.8, 36.7, 2000), rng.choice(rings.y, 2000)])
    expected = np.full(x.size, OUTSIDE)
    points = [QgsGeometry.fromPointXY(QgsPointXY(*xy)) for xy in zip(x, y)]
    for shape in np.argsort(-ranks):
        expected[[shapes[shape].intersects(point) for point in points]] = shape
    assert locate_points(x, y, rings, ranks).shape_indices.tolist() == expected.tolist()


def test_count_is_unknown_for_an_area_without_a_boundary():
    population = create_table(area=["A", "B", "C", "E"], population=[10.125, 20.0, 0.0, 40.0])
    result = count_cases(
        create_case_points("0.5 0.5", "2.5 0.5", "3.5 0.5"),
        AREAS=create_layer(code=list("ABCD")),
        POPULATION_TABLE=population,
    )
    assert result["cases"] == [1, 0, 0, None]
    assert result["population"] == [10.125, 20, 0, 40]
    result.logged.assert_any(detail=Contains("D (1)"))


def test_takes_the_population_from_the_boundaries():
    result = count_cases(CASES_PATH, AREAS=SAMPLE, AREAS_POPULATION="BIR74")
    assert result["population"] == read_column(QgsVectorLayer(SAMPLE), "BIR74")
    assert result["cases"][result["area"].index("37001")] == 15
    assert count_cases(create_table(county=["37001", "37001"]), AREAS=SAMPLE)["cases"].count(0) == 99


def test_invalid_codes_sexes_and_ages_have_distinct_reasons():
    population = create_table(
        area=["01001"] * 2 + ["01003"] * 2, sex=["F"] * 4, age=["15-44", "45+"] * 2, population=[9] * 4
    )
    cases = create_table(
        state=["AL"] * 8,
        fips=["1001", "1001.0", "01001", "1001", "1001", "1001", "1002", None],
        gender=["female", "F", "M", "U", "f", "F", "F", "F"],
        age=[44, 45, 50, 50, 14, 999, 50, 50],
    )
    result = count_cases(cases, POPULATION_TABLE=population)
    assert result["cases"] == [1, 1, 0, 0]
    assert list(read_exclusions(result).values()) == [1] * 6
    result.logged.assert_any(detail="1002 (1)")


def test_unrecognised_sex_codes_are_rejected():
    population = create_table(area=["A", "A"], sex=["Male", "Female"], population=[9, 9])
    with raises_message(values=Contains("'H'")):
        count_cases(create_table(area=["A"] * 6, sexo=list("HMHMHM")), POPULATION_TABLE=population)


@pytest.mark.parametrize("heading", ["age_unit", "AgeType", "Age Units", "AGEUNIT", "AGE_U", "Age_Unit_Cd", "unit"])
@pytest.mark.parametrize("chosen", [{}, {"AGE": "age"}])
def test_ages_are_read_in_the_unit_that_another_field_gives(heading, chosen):
    units = ["Month(s)", "d", "years", None, "hours", "days", "unknown"]
    cases = create_table(area=["A"] * 7, age=[18, 20, 18, 88, 30, 999, 18], **{heading: units})
    result = count_cases(cases, POPULATION_TABLE=create_age_population("0-4", "5-64", "65+"), **chosen)
    assert result["cases"] == [3, 1, 1]
    assert sum(read_exclusions(result).values()) == 2


TITLES = [
    "",
    "Cases\n",
    "Cases by county\n\n",
    "Cases by county, 2024\n",
    "Cases by county, age and sex\nExtracted on 3 May 2024\n\n",
    "Notified cases,,,\n,,,\n",
]


@pytest.mark.parametrize("title", TITLES)
@pytest.mark.parametrize(("suffix", "separator"), [("csv", ","), ("csv", ";"), ("xlsx", ",")])
def test_title_rows_are_skipped(tmp_path, title, suffix, separator):
    lines = (
        "id,county,age,onset\n1,Wake County,3,2024-03-01\n2,Wake County,70,2024-03-02\n3,Nash County,71,2024-04-01\n"
    )
    path = tmp_path / f"cases.{suffix}"
    if suffix == "csv":
        path.write_text(title + lines.replace(",", separator) + ("\nSource: the registry\n" if title else ""))
    else:
        write_workbook(path, [line.split(",") for line in (title + lines).splitlines()])
    population = create_table(
        area=["Wake County"] * 2 + ["Nash County"] * 2, age=["0-64", "65+"] * 2, population=[9] * 4
    )
    result = run_tool("countcases", INPUT=str(path), POPULATION_TABLE=population, LEDGER="TEMPORARY_OUTPUT")
    assert result["cases"] == [1, 1, 0, 1]
    assert read_column(result.get_layer("LEDGER"), "cases") == [3, 3]


def test_case_is_never_parsed_as_a_header_or_a_footnote(tmp_path):
    path, population = tmp_path / "cases.csv", create_table(area=["Wake County", "Fuente de Oro"], population=[9, 9])
    path.write_text("where,who\nWake County,Ann\nWake County,Bo\n")
    with raises_message(fields="where, who"):
        run_tool("countcases", INPUT=str(path), POPULATION_TABLE=population)
    path = tmp_path / "titled.csv"
    path.write_text("Cases\ncounty,who\nWake County,Ann\nFuente de Oro,Bo\n")
    assert run_tool("countcases", INPUT=str(path), POPULATION_TABLE=population)["cases"] == [1, 1]


def test_coordinates_under_a_title(tmp_path):
    path = tmp_path / "cases.csv"
    path.write_text("Geocoded cases\nlon;lat\n-78,64;35,78\n-78,64;35,78\n-80,84;35,23\n")
    result = run_tool("countcases", INPUT=str(path), AREAS=SAMPLE, AREAS_POPULATION="BIR74")
    assert sorted(filter(None, result["cases"])) == [1, 2]


@pytest.mark.parametrize(
    ("age", "other_fields"),
    [
        ("age_years", {"age": [18], "age_unit": ["months"]}),
        ("mother_age", {"infant_age": [3], "infant_age_unit": ["days"]}),
        ("age", {"unit": ["ICU"]}),
    ],
)
def test_unit_of_another_field_is_not_applied(age, other_fields):
    cases = create_table(area=["A"], **{age: [18]}, **other_fields)
    assert count_cases(cases, AGE=age, POPULATION_TABLE=create_age_population("0-4", "5+"))["cases"] == [0, 1]


def test_column_of_f_is_female_although_qgis_parses_it_as_false(tmp_path):
    def create_delimited_layer(name, text):
        (tmp_path / name).write_text(text)
        return QgsVectorLayer(f"{(tmp_path / name).as_uri()}?type=csv&geomType=none", name, "delimitedtext")

    cases = create_delimited_layer("cases.csv", "area,sex\nA,F\nB,F\nB,F\n")
    for population in (
        create_table(area=["A", "B"], sex=["Female"] * 2, population=[9, 9]),
        create_delimited_layer("people.csv", "area,sex,population\nA,F,9\nB,F,9\n"),
    ):
        result = count_cases(cases, POPULATION_TABLE=population)
        assert (result["sex"], result["cases"]) == (["Female"] * 2, [1, 2])


def test_coded_age_units_are_rejected():
    with raises_message(name="age_type"):
        count_cases(
            create_table(area=["A"] * 2, age=[18, 18], age_type=[0, 1]),
            POPULATION_TABLE=create_age_population("0-4", "5+"),
        )


def test_population_is_aggregated_to_the_strata_of_the_list():
    population = create_age_population("0-4", "5-14", "15-64", "65+")
    result = count_cases(create_table(area=["A", "A"]), POPULATION_TABLE=population)
    assert (result["cases"], result["population"]) == ([2], [400])
    result.logged.assert_any(missing="AGE")
    result = count_cases(create_table(area=["A"] * 3, age=["0-14", "70-74", "65-69"]), POPULATION_TABLE=population)
    assert (result["age"], result["cases"], result["population"]) == (
        ["0-14", "15-64", "65+"],
        [1, 0, 2],
        [200, 100, 100],
    )


@pytest.mark.parametrize("first", ["2020-01-01", QDate(2020, 1, 1)])
def test_dates_of_birth_and_a_range(first):
    cases = create_table(
        area=["A"] * 5,
        dob=["1955-01-01", "1957-01-01", "1950-01-01", "1950-01-01", None],
        onset=["01/01/2020", "31/12/2021", "01/01/2022", "", "05/05/2020"],
    )
    result = count_cases(
        cases, POPULATION_TABLE=create_age_population("0-64", "65+"), FIRST_DATE=first, LAST_DATE="2021-12-31"
    )
    assert result["cases"] == [1, 1]
    assert list(read_exclusions(result).values()) == [1, 1, 1]
    assert result["person_yrs"] == [200, 200]


def test_reads_date_fields(tmp_path):
    (tmp_path / "cases.csvt").write_text("String,Date,DateTime")
    rows = {"area": "A", "dob": ["1955-06-01", "1955-06-02", None], "seen": "2020-06-01 23:30:00"}
    assert count_cases(write_csv(pd.DataFrame(rows), tmp_path), POPULATION_TABLE=create_age_population("0-64", "65+"))[
        "cases"
    ] == [1, 1]


def test_ambiguous_date_is_rejected_only_if_it_is_required():
    cases, population = create_table(area=["A"] * 3, date=["01/02/2020", "03/04/2022", ""]), create_age_population("0+")
    assert count_cases(cases, POPULATION_TABLE=population)["cases"] == [3]
    with raises_message(value="01/02/2020"):
        count_cases(cases, POPULATION_TABLE=population, FIRST_DATE="2020-02-01")
    assert count_cases(cases, POPULATION_TABLE=population, FIRST_DATE="2020-02-01", DATE_ORDER=2)["cases"] == [1]


def test_population_for_several_years_gives_person_years():
    population = create_table(area=["A"] * 3, year=[2019, 2020, 2021], population=[100, 200, 400])
    result = count_cases(create_table(area=["A", "A"], date=["2020-01-05", "2021-12-05"]), POPULATION_TABLE=population)
    assert result["person_yrs"] == [600]
    second_result = count_cases(create_table(area=["A"], date=["2020-01-05"]), POPULATION_TABLE=result.get_layer())
    assert second_result["person_yrs"] == [300]
    with raises_message(case_years="2020-2022"):
        count_cases(create_table(area=["A", "A"], date=["2020-01-05", "2022-12-05"]), POPULATION_TABLE=population)


def test_two_candidate_fields_are_rejected():
    with raises_message(parameter="AGE", fields="'age_at_onset', 'age_at_death'"):
        count_cases(
            create_table(area=["A"], age_at_onset=[60], age_at_death=[70]),
            POPULATION_TABLE=create_age_population("0-64", "65+"),
        )
