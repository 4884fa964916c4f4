"""Absent years, strata and areas are zero only where that is credible."""

from unittest.mock import Mock

import numpy as np
import pytest

from diseasemap.core.feedback import Feedback
from diseasemap.core.tables.choices import Meaning
from diseasemap.core.tables.reporting_gaps import find_improbable_gaps
from text_import import create_csv, import_text

AREAS = [f"A{number}" for number in range(10)]
YEARS = range(2016, 2021)
POPULATION = create_csv("area,population", [(1000,)], AREAS)


def create_cases(count, extra_rows, header="area,year,cases", labels=YEARS):
    """`count` cases for each label in every area but the first."""
    return create_csv(header, [(label, count) for label in labels], AREAS[1:]) + extra_rows.replace(" ", "\n")


def get_observed(cases, population=POPULATION, **choices):
    counts = import_text(cases, population, **choices).counts
    return dict(zip(counts.areas, (None if np.isnan(count) else count for count in counts.observed)))


@pytest.mark.parametrize(
    ("count", "rows", "expected"),
    [
        pytest.param(20, "A0,2016,19 A0,2017,21", None, id="many expected"),
        pytest.param(20, "A0,2016,19 A0,2017,21 A0,2019,20 A0,2020,20", None, id="one year"),
        pytest.param(1, "A0,2016,1 A0,2017,0", None, id="zeros listed"),
        pytest.param(1, "A0,2019,1 A0,2020,1 OLD,2016,1 OLD,2017,1 OLD,2018,1", None, id="changed code"),
        pytest.param(1, "A0,2016,1 A0,2017,1", 2, id="few expected"),
        pytest.param(20, "A0,2016,1 A0,2019,1", 2, id="low risk"),
        pytest.param(1, "A0,2018,60", 60, id="outbreak"),
        pytest.param(1, "A0,2019,1 A0,2020,1 TYPO,2016,1", 2, id="mistyped code"),
    ],
)
def test_absent_years(count, rows, expected):
    # A count of 1 shows that small counts are not suppressed.
    cases = create_cases(count, rows).replace(f"A9,2020,{count}", "A9,2020,1")
    observed = get_observed(cases)
    assert (observed["A0"], observed["A1"]) == (expected, 5 * count)


def test_absent_years_are_named_and_can_be_overruled():
    cases, feedback = create_cases(4, "A0,2016,4 A0,2017,4"), Mock(Feedback)
    import_text(cases, POPULATION, feedback)
    assert any("A0 (2018, 2019, 2020)" in call.args[0].values.values() for call in feedback.log_warning.call_args_list)
    assert get_observed(cases, absent=Meaning.ZERO)["A0"] == get_observed(cases, last_year=2017)["A0"] == 8


def test_published_total_settles_absent_years():
    assert get_observed(create_cases(4, "A0,2016,4 A0,2017,4 A0,Total,8"))["A0"] == 8


def test_year_that_the_population_lacks_too_is_no_gap():
    cases = create_cases(4, "A0,2016,4 A0,2017,4")
    counts = import_text(cases, cases.replace("cases", "population").replace(",4", ",1000")).counts
    assert (counts.observed / counts.population[:, 0]).tolist() == [0.004] * 10


def test_absent_months():
    months = [f"2020-{month:02}-01" for month in range(1, 13)]
    rows = " ".join(f"A0,{month},4" for month in months[:6])
    assert get_observed(create_cases(4, rows, "area,date,cases", months))["A0"] is None


@pytest.mark.parametrize(("elderly_count", "expected"), [(1000, None), (10, 30)])
def test_absent_stratum_depends_on_its_own_population(elderly_count, expected):
    ages = ["0-64", "65+"]
    population = create_csv("area,age,population", [(age, 1000) for age in ages], AREAS)
    population = population.replace("A0,65+,1000", f"A0,65+,{elderly_count}")
    assert get_observed(create_cases(30, "A0,0-64,30", "area,age,cases", ages), population)["A0"] == expected


def test_large_absent_area_is_unknown_among_small_ones():
    population = "area,population\nA,1000\nB,1000\nC,10\nD,10\nE,1000\n"
    assert get_observed("area,cases\nA,20\nB,22\n", population) == {"A": 20, "B": 22, "C": 0, "D": 0, "E": None}


@pytest.mark.parametrize("column_count", [5, 20, 60])
def test_true_zeros_are_rarely_taken_for_gaps(column_count):
    rng = np.random.default_rng(1)
    sizes = rng.lognormal(0.5, 1.2, (20_000, 1))
    cases = rng.poisson(sizes * rng.gamma(16, 1 / 16, sizes.shape), (sizes.size, column_count)).astype(float)
    is_gap = find_improbable_gaps(cases, cases == 0, np.broadcast_to(sizes, cases.shape))
    assert is_gap.any(axis=1).mean() < 0.002
