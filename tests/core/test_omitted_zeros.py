"""One table of cases and population keeps its person-time when it omits the rows with zero cases."""

import itertools

import numpy as np
import pytest

from diseasemap.core.tables.choices import Meaning
from text_import import create_csv, import_text

YEARS = range(2016, 2021)
HEADER = "area,year,cases,population"
OTHER_AREAS = create_csv(HEADER, [(year, 1, 1000) for year in YEARS], "BCDEFGHIJ")


def compute_person_years(rows, **choices):
    counts = import_text(OTHER_AREAS + rows.replace(" ", "\n"), **choices).counts
    return counts.population[counts.areas.index("A")].sum()


@pytest.mark.parametrize(
    ("rows", "choices", "expected"),
    [
        pytest.param("A,2017,1,100 A,2020,1,200", {}, 3 * 100 + 2 * 200, id="nearest year"),
        pytest.param("A,2016,1,100", {"first_year": 2019}, 200, id="no row in the chosen years"),
        pytest.param("A,2016,1,100 A,2017,0,100", {}, 200, id="zeros listed"),
        pytest.param("A,2016,1,100 A,2017,0,100", {"absent": Meaning.ZERO}, 500, id="zero chosen"),
        pytest.param("A,2016,20,20000 A,2017,20,20000", {}, 40_000, id="many expected"),
        pytest.param("A,2016,1,100 A,2017,1,100 Z,2018,1,101 Z,2019,1,102 Z,2020,1,102", {}, 200, id="changed code"),
        pytest.param("A,2016,1,100 A.,2020,1,200", {}, 3 * 100 + 2 * 200, id="two spellings"),
        pytest.param("A,2016,1,100 A.,2016,1,200", {}, 500, id="two areas with similar names"),
        pytest.param("A,2016,1,100 A,Total,1,555", {}, 555, id="published total"),
    ],
)
def test_person_years_of_absent_years(rows, choices, expected):
    assert compute_person_years(rows, **choices) == expected


def test_areas_surveyed_in_different_years_keep_their_population():
    rows = "".join(f"A{area},{2016 + area % 5},{1 + area % 9},100\n" for area in range(45))
    assert import_text(f"{HEADER}\n{rows}").counts.population[:, 0].tolist() == [100] * 45


@pytest.mark.parametrize(("meaning", "expected"), [(Meaning.AUTOMATIC, np.nan), (Meaning.ZERO, 2000)])
def test_stratum_that_is_absent_in_every_year_has_an_unknown_population(meaning, expected):
    rows = [(year, age, count, 1000) for year in (2019, 2020) for age, count in (("0-64", 1), ("65+", 2))]
    text = create_csv("area,year,age,cases,population", rows, "ABCDE")
    text += "".join(f"{area},2019,65+,1,1000\n" for area in "XYZ")
    counts = import_text(text, absent=meaning).counts
    np.testing.assert_array_equal(counts.population.sum(axis=1), [4000] * 5 + [expected] * 3)
    assert counts.observed.tolist() == [6] * 5 + [1] * 3


def test_counts_above_a_floor_do_not_imply_zeros():
    text = create_csv(HEADER, [(year, 5, 1000) for year in YEARS], "BC") + "A,2016,5,100\n"
    assert import_text(text).counts.population[:, 0].tolist() == [5000, 5000, 100]


@pytest.mark.parametrize(
    ("heading", "labels"), [("sex", ["Male"]), ("sex", ["Male", "Female"]), ("month", range(1, 13))]
)
def test_matches_the_table_that_lists_its_zeros(heading, labels):
    rng = np.random.default_rng(1)
    rows = [
        (f"A{area}", year, label, rng.poisson(0.3) + (year == 2016 + area % 5 and index < 2), 1000 + area)
        for area, year, (index, label) in itertools.product(range(60), YEARS, enumerate(labels))
    ]
    person_years = []
    for min_count in (0, 1):
        lines = [",".join(map(str, row)) for row in rows if row[3] >= min_count]
        counts = import_text("\n".join([f"area,year,{heading},cases,population", *lines])).counts
        person_years.append(dict(zip(counts.areas, counts.population.sum(axis=1))))
    assert person_years[1] == pytest.approx(person_years[0])
