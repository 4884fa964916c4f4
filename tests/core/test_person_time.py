"""In every table here the true rate is 100 per 100,000 person-years: 100 cases a year among 100,000 people."""

import datetime

import numpy as np
import pytest

from diseasemap.core.messages import DataError
from diseasemap.core.tables.bands import Band, format_period, period
from diseasemap.core.tables.choices import PopulationUnit
from diseasemap.core.tables.coverage import infer_periods
from diseasemap.core.tables.person_time import compute_duration
from text_import import create_csv, import_text

YEARS = range(2016, 2021)
YEARLY = create_csv("area,year,cases", [(year, 100) for year in YEARS])
POOLED = create_csv("area,period,cases", [("2016-2020", 500)])
UNDATED = create_csv("area,population", [(100_000,)])
WONDER_NOTES = '"---"\n"Dataset: Mortality, 1999-2020"\n"Query Parameters:"\n{}"Group By: County"\n'
WONDER_FILTER = '"Year/Month: 2016; 2017; 2018; 2019; 2020"\n'
PROVISIONAL = create_csv(
    "area,Year,Year Code,Deaths,Population",
    [("2023 (provisional)", 2023, 100, 100_000), ("2024 (provisional and partial)", 2024, 100 * 91 / 366, 100_000)],
)
MONTHS = [(2020 + month // 12, month % 12 + 1) for month in range(18)]


def create_population(*labels, value=100_000, heading="population"):
    return create_csv(f"area,year,{heading}", [(label, value) for label in labels])


def compute_rate(imported):
    return 1e5 * imported.counts.observed.sum() / imported.counts.population.sum()


@pytest.mark.parametrize(
    ("cases", "population", "choices"),
    [
        (YEARLY, UNDATED, {}),
        (YEARLY, create_population(2018), {}),
        (YEARLY, create_population("2016-2020"), {}),
        (YEARLY, create_population("2011-2015", "2016-2020"), {}),
        (YEARLY, create_population("2016-2020"), {"first_year": 2019}),
        (YEARLY, create_population("2016-2020", value=500_000, heading="person_years"), {}),
        (YEARLY, create_population("2016-2020", value=500_000, heading="person_years"), {"first_year": 2019}),
        (YEARLY, create_population(*range(2010, 2024)), {}),
        (POOLED, UNDATED, {}),
        (POOLED, create_population(*YEARS), {}),
        (POOLED, create_population("2016-2020", heading="mid-year population"), {}),
        (POOLED, create_population("2016-2020"), {"population_unit": PopulationUnit.HEAD_COUNT}),
        (POOLED, create_population("2016-2020", value=500_000), {"population_unit": PopulationUnit.PERSON_YEARS}),
        (create_csv("area,cases", [(500,)]), UNDATED, {"first_year": 2016, "last_year": 2020}),
        ("Deaths by county, 2016-2020\n" + create_csv("area,deaths", [(500,)]), UNDATED, {}),
        ("Annual deaths, 2016-2020\n" + create_csv("area,deaths", [(100,)]), UNDATED, {}),
        (create_csv("area,annual deaths 2016-2020", [(100,)]), UNDATED, {}),
        (create_csv("area,deaths 2016-2020,population", [(500, 100_000)]), None, {}),
        (create_csv("area,deaths 2019/20,population", [(100, 100_000)]), None, {}),
        (create_csv("area,year,cases", [("2018-19", 100), ("2019-20", 100), ("2020-21", 100)]), UNDATED, {}),
        (create_csv("area,period,cases,population,rate", [("2016-2020", 500, 100_000, 100)]), None, {}),
        (create_csv("area,period,cases,population,rate", [("2016-2020", 500, 500_000, 100)]), None, {}),
        (create_csv("area,period,cases,population 2018", [("2016-2020", 500, 100_000)]), None, {}),
        (create_csv("area,period,cases,births", [("2016-2020", 500, 500_000)]), None, {}),
        (create_csv("area,Deaths,Population", [(500, 500_000)]) + WONDER_NOTES.format(WONDER_FILTER), None, {}),
        (create_csv("area,Deaths,Population", [(500, 500_000)]) + WONDER_NOTES.format(WONDER_FILTER), UNDATED, {}),
        (create_csv("area,Deaths", [(2200,)]) + WONDER_NOTES.format(""), UNDATED, {}),
        (PROVISIONAL + '"1. Deaths occurring through March 31, 2024 as of April 7, 2024."\n', None, {}),
        (PROVISIONAL, None, {"last_date": datetime.date(2024, 3, 31)}),
        (PROVISIONAL, None, {"last_year": 2023}),
        (create_csv("area,year,cases,pop", [(2023, 100, 100_000), ("2024 (Jan-Jun)", 50, 100_000)]), None, {}),
        (create_csv("area,year,cases", [("Jul 2019 - Jun 2020", 100)]), create_population(2019, 2020), {}),
        (create_csv("area,year,month,cases,pop", [(*month, 10, 120_000) for month in MONTHS]), None, {}),
        (create_csv("area,date,cases,pop", [(f"{y}-{m:02}-01", 10, 119_992 + m) for y, m in MONTHS]), None, {}),
        (create_csv("area,date,cases", [(f"{y}-{m:02}-01", 100 / 12) for y, m in MONTHS]), UNDATED, {}),
        (
            create_csv("area,date,cases", [(f"{y}-{m:02}-01", 100 / 12) for y, m in MONTHS]),
            UNDATED,
            {"last_year": 2020},
        ),
        (create_csv("area,date,cases", [(f"{m}/1/{y}", 100 / 12) for y, m in MONTHS]), UNDATED, {}),
        (create_csv("area,quarter,cases", [(f"{y} Q{m // 3}", 25) for y, m in MONTHS[2::3]]), UNDATED, {}),
        (create_csv("area,year,week,cases,pop", [(2021, week, 1, 52_143) for week in range(1, 27)]), None, {}),
        (create_csv("area,year,month,cases,births", [(y, m, m, 1000 * m) for y, m in MONTHS]), None, {}),
    ],
)
def test_recovers_the_true_rate(cases, population, choices):
    # The tolerance allows for months of unequal length with equal counts.
    assert compute_rate(import_text(cases, population, **choices)) == pytest.approx(100, rel=0.01)


def test_months_in_a_wonder_filter():
    notes = WONDER_NOTES.format('"Year/Month: 2018; Jan., 2019; Feb., 2019;"\n"Mar., 2019"\n')
    imported = import_text(create_csv("area,Deaths", [(125,)]) + notes, UNDATED)
    assert compute_rate(imported) == pytest.approx(100, rel=0.01)
    assert imported.subject.years == "2018-2019"


def create_table_with_last_year(label, case_count):
    return create_csv("area,year,cases,pop", [(2023, 100, 100_000), (label, case_count, 100_000)])


@pytest.mark.parametrize(
    ("label", "case_count"), [("2024 Q1-Q2", 50), ("2024 H1", 50), ("2024 Q1 to Q3", 75), ("2024 (provisional)", 100)]
)
def test_last_year_of_known_length(label, case_count):
    assert compute_rate(import_text(create_table_with_last_year(label, case_count))) == pytest.approx(100, rel=0.01)


@pytest.mark.parametrize("label", ["2024 (provisional)", "2024*", "2024 Q1", "2024 (to 31 March)", "2024 weeks 1-13"])
def test_last_year_of_unknown_length_needs_its_last_date(label):
    text = create_table_with_last_year(label, 25)
    with pytest.raises(DataError, match=r"part of a year.*'Last date of the cases'"):
        import_text(text)
    for choices in ({"last_date": datetime.date(2024, 3, 31)}, {"last_year": 2023}):
        assert compute_rate(import_text(text, **choices)) == pytest.approx(100, rel=0.01)


def test_each_year_of_the_population_is_weighted_by_its_overlap():
    cases = create_csv("area,period,cases", [("2019-10-01 to 2020-06-30", 10)])
    imported = import_text(cases, create_csv("area,year,population", [(2018, 1), (2019, 365), (2020, 3660)]))
    assert imported.counts.population[0, 0] == pytest.approx(92 + 10 * 182)


@pytest.mark.parametrize(
    ("cases", "population", "cause"),
    [
        (create_csv("area,period,cases,population", [("2016-2020", 500, 100_000)]), None, "'The population is'"),
        (POOLED, create_population("2016-2020"), "'The population is'"),
        (POOLED, create_csv("area,births", [(1000,)]), "'The population is'"),
        (PROVISIONAL, None, "partial.*'Last date of the cases'"),
        (create_csv("area,year,cases", [(f"{year}-{year + 1}", 100) for year in YEARS]), UNDATED, "one season"),
        (YEARLY, create_population(2016, 2017), "population is for 2016, 2017"),
    ],
)
def test_stops_where_the_time_is_ambiguous(cases, population, cause):
    with pytest.raises(DataError, match=cause):
        import_text(cases, population)


@pytest.mark.parametrize("label", ["2019", "2016-2020", "2019-07-01 to 2020-06-30", "2020-02-29 to 2020-12-31"])
def test_format_period_inverts_period(label):
    assert format_period(period(label)) == label


def sample_days(first, last, count, seed=1):
    start, end = np.datetime64(first), np.datetime64(last)
    offsets = np.random.default_rng(seed).integers(0, (end - start).astype(int) + 1, count)
    return np.array([int(f"{day:%Y%m%d}") for day in (start + offsets.astype("timedelta64[D]")).tolist()])


@pytest.mark.parametrize(
    ("first", "last", "count"),
    [
        ("2016-01-01", "2020-12-31", 20),
        ("2016-01-01", "2020-12-31", 2000),
        ("2019-07-01", "2020-06-30", 30),
        ("2017-04-01", "2020-03-31", 300),
        ("2023-01-01", "2024-06-30", 300),
        ("2024-03-10", "2024-04-20", 500),
    ],
)
def test_infers_the_duration_of_uniform_dates(first, last, count):
    expected = compute_duration([period(f"{first} to {last}")])
    durations = [compute_duration(infer_periods(sample_days(first, last, count, seed))) for seed in range(40)]
    assert durations.count(expected) >= 38


@pytest.mark.parametrize(("first", "last", "year_offset"), [("07-01", "10-31", 0), ("11-01", "03-31", 1)])
def test_off_seasons_count_as_covered(first, last, year_offset):
    days = np.concatenate([sample_days(f"{year}-{first}", f"{year + year_offset}-{last}", 200) for year in YEARS])
    assert compute_duration(infer_periods(days)) == 5


def test_few_outlying_dates_do_not_lengthen_the_period():
    days = np.append(sample_days("2020-01-01", "2020-12-31", 300), [20020304, 20191105, 20191220, 0])
    assert infer_periods(days) == [Band(2020, 2021)]
