"""Every route to a rate gives the true one, 100 per 100,000 person-years, with default settings."""

import numpy as np
import pytest

from count_tables import read_subject
from message_assertions import raises_message
from toolbox import create_layer, create_table, read_column, run_tool

YEARS = range(2016, 2021)
BOUNDARIES = {"code": ["A", "B"]}


def create_two_areas(fields, rows):
    """The same `rows` for areas A and B."""
    columns = zip(*((area, *row) for area in "AB" for row in rows))
    return create_table(**dict(zip(["area", *fields.split(",")], map(list, columns))))


def list_dates(first, last):
    """Evenly spaced dates, 100 in a year."""
    start = np.datetime64(first)
    offsets = np.arange(1.8, (np.datetime64(last) - start).astype(int) + 1, 3.6525).astype(int)
    return (start + offsets.astype("timedelta64[D]")).astype(str).tolist()


def create_case_list(first, last):
    return create_two_areas("onset", [(date,) for date in list_dates(first, last)])


def compute_rate(source, **parameters):
    return run_tool("expectedcounts", INPUT=source, **parameters).results["REFERENCE_OVERALL"]


@pytest.mark.parametrize(
    ("first", "last", "labels"),
    [
        ("2016-01-01", "2020-12-31", None),
        ("2016-01-01", "2020-12-31", ["2018"]),
        ("2016-01-01", "2020-12-31", ["2016-2020"]),
        ("2019-07-01", "2020-06-30", ["2018", "2019", "2020"]),
        ("2019-07-01", "2020-06-30", None),
        ("2019-01-01", "2020-06-30", ["2019", "2020"]),
        ("2020-01-01", "2020-06-30", ["2020"]),
    ],
)
def test_case_list(first, last, labels):
    population = create_two_areas("population", [(100_000,)])
    if labels:
        population = create_two_areas("year,population", [(label, 100_000) for label in labels])
    counted = run_tool("countcases", INPUT=create_case_list(first, last), POPULATION_TABLE=population)
    assert compute_rate(counted) == pytest.approx(100, rel=0.01)


def test_case_list_with_the_population_of_the_boundaries():
    boundaries = create_layer(**BOUNDARIES, POP2020=[100_000] * 2)
    counted = run_tool("countcases", INPUT=create_case_list("2016-01-01", "2020-12-31"), AREAS=boundaries)
    assert compute_rate(counted) == compute_rate(counted, YEARS=5) == pytest.approx(100)
    with raises_message(parameter="YEARS", value=3):
        compute_rate(counted, YEARS=3)


def test_short_list_with_an_undated_population_keeps_head_counts():
    population = create_two_areas("population", [(100_000,)])
    counted = run_tool("countcases", INPUT=create_case_list("2020-03-01", "2020-05-31"), POPULATION_TABLE=population)
    result = run_tool("expectedcounts", INPUT=counted)
    assert result["at_risk"] == [100_000] * 2
    assert "person_yrs" not in result.get_layer().fields().names()


@pytest.mark.parametrize("label", ["2018", "2016-2020"])
def test_period_of_a_population_does_not_date_the_cases(label):
    population = create_two_areas("year,population", [(label, 1000)])
    result = run_tool(
        "expectedcounts", INPUT=run_tool("countcases", INPUT=create_table(area=["A", "B"]), POPULATION_TABLE=population)
    )
    assert result["at_risk"] == [1000] * 2
    assert read_subject(result.get_layer()) == ""


def test_several_date_fields_must_agree_on_the_period():
    dates, population = list_dates("2016-01-01", "2020-12-31"), create_two_areas("population", [(100_000,)])
    cases = create_two_areas("onset,reported", [(date, date) for date in dates])
    assert compute_rate(run_tool("countcases", INPUT=cases, POPULATION_TABLE=population)) == pytest.approx(100)
    cases = create_two_areas("onset,reported", [(date, "2021-02-01") for date in dates])
    with raises_message(periods="'onset' 2016-2020, 'reported' 2021"):
        run_tool("countcases", INPUT=cases, POPULATION_TABLE=population)


def test_date_fields_that_cannot_change_a_yearly_rate_need_not_agree():
    population = create_two_areas("population", [(100_000,)])
    outbreak = create_two_areas(
        "onset,reported", [(date, "2020-06-03") for date in list_dates("2020-03-01", "2020-05-31")]
    )
    assert run_tool("countcases", INPUT=outbreak, POPULATION_TABLE=population)["population"] == [100_000] * 2
    rows = [(date, "2024-01-05" if date < "2016-06" else "") for date in list_dates("2016-01-01", "2020-12-31")]
    counted = run_tool("countcases", INPUT=create_two_areas("onset,death_date", rows), POPULATION_TABLE=population)
    assert counted["person_yrs"] == [500_000] * 2


def test_list_that_skips_years_requires_a_date_range():
    cases = create_two_areas("onset", [(date,) for date in list_dates("2016-01-01", "2020-12-31") if date[3] in "60"])
    parameters = {"INPUT": cases, "POPULATION_TABLE": create_two_areas("population", [(100_000,)])}
    with raises_message(periods="2016, 2020"):
        run_tool("countcases", **parameters)
    assert (
        run_tool("countcases", **parameters, FIRST_DATE="2016-01-01", LAST_DATE="2020-12-31")["population"] == [5e5] * 2
    )
    assert compute_rate(run_tool("countcases", **parameters, IGNORE="onset"), YEARS=2) == pytest.approx(100, rel=0.01)


MONTHS = [(2020 + month // 12, month % 12 + 1) for month in range(18)]


@pytest.mark.parametrize(
    ("fields", "rows", "parameters"),
    [
        ("year,cases,population", [(year, 100, 100_000) for year in YEARS], {}),
        ("year,cases,population", [(year, 100, 100_000) for year in YEARS], {"YEARS": 5, "STRATA": ["year"]}),
        ("year,cases,population", [("2016-2020", 500, 100_000)], {"YEARS": 5}),
        ("year,cases,population", [("2016-2020", 500, 100_000)], {"POPULATION_UNIT": 1}),
        ("year,cases,population", [("2016-2020", 500, 500_000)], {"POPULATION_UNIT": 2}),
        ("year,cases,population,rate", [("2016-2020", 500, 100_000, 100.0)], {}),
        ("year,cases,population,rate", [("2016-2020", 500, 500_000, 100.0)], {}),
        ("year,cases,population", [("2023", 100, 100_000), ("2024 (Jan-Jun)", 50, 100_000)], {}),
        ("deaths_2016_2020,population", [(500, 100_000)], {"CASES": "deaths_2016_2020"}),
        ("year,month,cases,population", [(*month, 10, 120_000) for month in MONTHS], {}),
        ("year,month,cases,population", [(*month, 10, 120_000) for month in MONTHS[:6]], {}),
        ("date,cases,population", [(f"{y}-{m:02}-01", 10, 120_000) for y, m in MONTHS], {"AREA_ID": "area"}),
        ("date,cases,population", [(f"{m}/1/{y}", 10, 120_000) for y, m in MONTHS], {"AREA_ID": "area"}),
        ("birth_month,cases,population", [(m, m, 1000 * m) for m in range(1, 13)], {"STRATA": ["birth_month"]}),
        ("year,month,cases,births", [(y, m, m, 1000 * m) for y, m in MONTHS], {"POPULATION": "births"}),
    ],
)
@pytest.mark.parametrize("has_boundaries", [False, True])
def test_long_table(fields, rows, parameters, has_boundaries):
    boundaries = {"AREAS": create_layer(**BOUNDARIES)} if has_boundaries else {}
    assert compute_rate(create_two_areas(fields, rows), **parameters, **boundaries) == pytest.approx(100, rel=0.01)


def test_areas_with_different_periods():
    areas = create_layer(period=["2016-2020", "2019-2020"], cases=[500, 200], population=[100_000] * 2)
    assert run_tool("expectedcounts", INPUT=areas, POPULATION_UNIT=1)["person_yrs"] == [500_000, 200_000]


@pytest.mark.parametrize(("label", "value_name"), [("2016-2020", "years"), ("2024 (provisional and partial)", "label")])
def test_ambiguous_long_table_is_rejected(label, value_name):
    with raises_message(**{value_name: label}):
        compute_rate(create_two_areas("year,cases,population", [(label, 500, 100_000)]))


@pytest.mark.parametrize("label", ["2024 (provisional)", "2024 Q1"])
def test_last_year_of_unknown_duration_is_rejected(label):
    with raises_message(label=label):
        compute_rate(create_two_areas("year,cases,population", [("2023", 100, 100_000), (label, 25, 100_000)]))


def test_direct_rates_and_make_map_share_the_person_time_and_the_subject():
    rows = [("Stroke", "F", age, "2016-2020", 500, 100_000) for age in ("0-64", "65+")]
    source = create_two_areas("cause,sex,age,year,cases,population", rows)
    parameters = {"INPUT": source, "AREAS": create_layer(**BOUNDARIES), "POPULATION_UNIT": 1}
    rates, mapped = run_tool("directrates", **parameters), run_tool("makemap", **parameters, SMOOTHING=0)
    assert rates.results["OVERALL"] == pytest.approx(100)
    for result in (rates, mapped):
        assert read_column(result.get_layer(), "at_risk") == [1e6] * 2
        assert read_subject(result.get_layer()) == "Stroke, female, 2016–2020"


def test_long_table_that_omits_its_zero_years():
    source = create_table(area=[*"AAAAA", "B"], year=[*YEARS, 2018], cases=[1] * 6, population=[1000] * 5 + [200])
    assert run_tool("expectedcounts", INPUT=source)["crude_rate"] == pytest.approx([100, 100])


def test_long_table_that_drops_a_leading_zero_in_some_years():
    source = create_table(
        area=["02"] * 5 + ["01", "1"], year=[*YEARS, 2016, 2019], cases=[1] * 7, population=[1000] * 5 + [400] * 2
    )
    assert run_tool("expectedcounts", INPUT=source)["crude_rate"] == pytest.approx([100, 100])
