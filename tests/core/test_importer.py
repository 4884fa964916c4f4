import csv
import io
import itertools
from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from diseasemap.core.messages import DataError
from diseasemap.core.tables.choices import Meaning
from diseasemap.core.tables.tidy import tidy_rows
from text_import import import_text


def read(cases, population=None, **choices):
    """The tidy rows, sorted, with None for unknown. The ledger must balance."""
    tidy = tidy_rows(import_text(cases, population, **choices).counts)
    values = ([None if np.isnan(value) else value for value in column] for column in (tidy.cases, tidy.population))
    return sorted(zip(*tidy.keys.values(), *values), key=lambda row: row[:-2])


def lines(text):
    return text.replace(" / ", "\n")


def saved(rows, separator=",", encoding="utf-8", line_end="\n"):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=line_end).writerows(rows)
    return text.getvalue().encode(encoding)


AGES = ["0-44", "45-64", "65+"]


@st.composite
def clean_rows(draw):
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    areas = draw(
        st.sampled_from([[f"{1001 + 2 * n:05d}" for n in range(9)], ["Évora", "São João", "Beja, South", "Faro"]])
    )
    keys = itertools.product(areas[: draw(st.integers(2, 9))], ["Female", "Male"], AGES)
    mean = draw(st.sampled_from([1, 40, 1500]))
    return sorted((*key, int(rng.poisson(mean)), int(rng.integers(2000, 90_000))) for key in keys)


def with_totals(rows, places):
    for place in places:
        sums = {}
        for row in rows:
            key = (*row[:place], ("Total", "Both sexes", "All ages")[place], *row[place + 1 : 3])
            sums[key] = sums.get(key, 0) + np.array(row[3:])
        rows = rows + [(*key, *values.tolist()) for key, values in sums.items()]
    return rows


@given(
    clean_rows(),
    st.sets(st.integers(0, 2)),
    st.randoms(use_true_random=False),
    st.sampled_from(",;\t|"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["", ",", ".", " "]),
    st.booleans(),
)
@pytest.mark.slow
def test_order_totals_and_the_way_of_saving_change_nothing(
    rows, totals, random, separator, encoding, end, mark, titled
):
    body = [(*row[:4], f"{row[4]:,}".replace(",", mark)) for row in with_totals(rows, totals)]
    random.shuffle(body)
    table = [("County", "Sex", "Age group", "Deaths", "Population"), *body]
    if titled:
        table = [("Deaths by county, 2020",), ("Extracted:", "2024"), (), *table, (), ("Source: registry, table 3",)]
    assert read(saved(table, separator, encoding, end)) == rows


@given(clean_rows(), st.sets(st.integers(0, 2)), st.booleans())
@pytest.mark.slow
def test_wide_for_long_changes_nothing(rows, totals, two_header_rows):
    long = with_totals(rows, totals)
    strata = list(dict.fromkeys(row[1:3] for row in long))
    header = [["Area", *map(" ".join, strata)]]
    if two_header_rows:
        header = [["", *(sex for sex, _ in strata)], ["Area", *(age for _, age in strata)]]

    def wide(value):
        cells = {row[:3]: row[value] for row in long}
        return saved(
            header + [[area, *(cells[(area, *s)] for s in strata)] for area in dict.fromkeys(r[0] for r in long)]
        )

    assert read(wide(3), wide(4)) == rows


@settings(max_examples=150)
@given(clean_rows(), st.sets(st.integers(0, 2)), st.integers())
@pytest.mark.slow
def test_the_ledger_balances_whatever_is_missing(rows, totals, seed):
    random = Random(seed)

    def spoilt(row):
        area, sex, age, cases, _ = row
        return random.choice(
            [row[:4]] * 12
            + [(area, sex, age, "<5"), (area, sex, "Unknown", cases), ("", sex, age, cases), ("99999", sex, age, cases)]
        )

    cases = list(dict.fromkeys(spoilt(row) for row in with_totals(rows, totals) if random.random() > 0.05))
    people = [("area", "sex", "age", "pop"), *((*row[:3], row[4]) for row in rows)]
    result = read(saved([("area", "sex", "age", "cases"), *cases]), saved(people))
    assert {row[0] for row in rows} <= {row[0] for row in result}


PIECES = [
    "area",
    "age",
    "cases",
    "pop",
    "Total",
    "0-4",
    "5+",
    "2019",
    "M",
    "1",
    "37001",
    "-",
    "<5",
    '"',
    "1,5",
    "é",
    "",
]
table_like = st.lists(st.lists(st.sampled_from(PIECES), max_size=5), max_size=7)


@settings(max_examples=400)
@given(
    st.binary() | table_like.map(lambda rows: "\n".join(map(",".join, rows)).encode()),
    st.sampled_from([b"", b"area,age,cases,pop\n"]),
)
@pytest.mark.slow
def test_arbitrary_bytes_give_a_table_or_a_message(data, header):
    try:
        outcome = read(header + data)
    except DataError as error:
        outcome = str(error)
    assert len(outcome) > 0


PEOPLE = "area,population / A,100 / B,200"
PLAIN = [("A", 1, 100), ("B", 2, 200)]


@pytest.mark.parametrize(
    ("cases", "population", "choices", "result"),
    [
        ("area,cause,n / A,flu,1 / A,TB,7 / B,flu,2 / B,TB,9", PEOPLE, {"keep": "FLU"}, PLAIN),
        ("area,flu,TB / A,1,7 / B,2,9", PEOPLE, {"columns": {"cases": "flu"}}, PLAIN),
        ("area,measure,value / A,Deaths,1 / A,Population,100 / B,Deaths,2 / B,Population,200", None, {}, PLAIN),
        (
            "area,month,cases,pop / A,Jan,1,100 / A,Feb,0,100 / B,Jan,1,200 / B,Feb,1,200",
            None,
            {"add_up": "month"},
            PLAIN,
        ),
        (
            "area,race,cases,pop / A,x,1,60 / A,y,0,40 / A,All,1,100 / B,x,1,100 / B,y,1,100 / B,All,2,200",
            None,
            {},
            PLAIN,
        ),
        (",area,cases,pop,rate / 0,A,1,100,1.0 / 1,B,2,200,1.0", None, {}, PLAIN),
        (
            "name,deaths / Ashe,1 / Avery County,2",
            "fips,name,pop / A1,Ashe,100 / B1,Avery,200",
            {},
            [("Ashe", 1, 100), ("Avery", 2, 200)],
        ),
        ("area,year,cases / A,2019,1 / A,2020,3 / B,2020,2", PEOPLE, {}, [("A", 4, 200), ("B", 2, 400)]),
        ("area,2019,2020 / A,5,1 / B,6,2", "area,2019,2020 / A,9,100 / B,9,200", {"first_year": 2020}, PLAIN),
        ("area;cases;pop / ;-;- / A;1.236;17.773 / B;2;200", None, {}, [("A", 1236, 17773), ("B", 2, 200)]),
        ("fips,cases,pop / 3.7001E+04,1,100 / ３７００３,2,200", None, {}, [("37001", 1, 100), ("37003", 2, 200)]),
        (
            "area,age,cases,pop / A,0-64,1,90 / A,65+,2,10 / Total,,3,100",
            None,
            {},
            [("A", "0-64", 1, 90), ("A", "65+", 2, 10)],
        ),
        ("date,area,cases,pop / 2020-01-01,A,1,100 / 2020-02-01,A,0,100 / 2020-01-01,B,2,200", None, {}, PLAIN),
        (
            "area,race,cases / A,White,1 / A,Hispanic,1 / A,All,1 / B,White,2 / B,Hispanic,2 / B,All,2",
            PEOPLE,
            {},
            PLAIN,
        ),
        ("area,cases,Population (thousands) / A,1,0.1 / B,2,0.2", None, {}, PLAIN),
        ("area,Value,Count,Denominator / A,1.0,1,100 / B,1.0,2,200", None, {}, PLAIN),
        ("area,area type,cases,pop / Z,Country,90,9000 / A,Town,1,100 / B,Town,2,200", None, {}, PLAIN),
        ("area,cases / Everywhere,9 / A,1 / B,2", PEOPLE, {}, PLAIN),
        ("area,cases,pop / A,1,100 / B,999,200 / Note: 999 = suppressed", None, {}, [("A", 1, 100), ("B", None, 200)]),
        (
            "area,age,cases,pop / A,≤18,1,10 / A,18-65,2,20 / A,≥65,3,30",
            None,
            {},
            [("A", "0-17", 1, 10), ("A", "18-64", 2, 20), ("A", "65+", 3, 30)],
        ),
        (
            "area,sexo,cases / A,H,1 / A,M,2",
            "area,sex,pop / A,M,10 / A,F,20",
            {},
            [("A", "Female", 2, 20), ("A", "Male", 1, 10)],
        ),
        (
            "area,sex,cases,pop / A,M,1,10 / A,F,2,20 / A,Kaikki,3,30 / B,M,0,10 / B,F,2,20 / B,Kaikki,2,30",
            None,
            {},
            [("A", "Female", 2, 20), ("A", "Male", 1, 10), ("B", "Female", 2, 20), ("B", "Male", 0, 10)],
        ),
        ("area,cases,pop / Ohio,10,30003 / A,1,10001 / B,2,20002", None, {}, [("A", 1, 10001), ("B", 2, 20002)]),
        ("area,cases / A,1 / B,- / Note: - means zero", PEOPLE, {}, [("A", 1, 100), ("B", 0, 200)]),
        ("date,area,cases,pop / 2020-07-01,A,1,50 / 2021-07-01,A,0,50 / 2020-07-01,B,2,200", None, {}, PLAIN),
        ("area,cases / A,1", PEOPLE, {}, [("A", 1, 100), ("B", 0, 200)]),
        ("area,cases / A,1", PEOPLE, {"absent": Meaning.UNKNOWN}, [("A", 1, 100), ("B", None, 200)]),
        ("area,cases / A,50", PEOPLE, {}, [("A", 50, 100), ("B", None, 200)]),
        ("area,cases / A,1 / B,", PEOPLE, {}, [("A", 1, 100), ("B", None, 200)]),
        ("area,cases / A,1 / B,-", PEOPLE, {"dash": Meaning.ZERO}, [("A", 1, 100), ("B", 0, 200)]),
        ("state,county,cases,pop / 1,1,1,100 / 2,1,2,200", None, {}, [("01001", 1, 100), ("02001", 2, 200)]),
        (
            "area,age,cases,pop / A,0-64,1,90 / ,65+,2,10 / B,0-64,3,80 / ,65+,4,20",
            None,
            {},
            [("A", "0-64", 1, 90), ("A", "65+", 2, 10), ("B", "0-64", 3, 80), ("B", "65+", 4, 20)],
        ),
        (
            "area,age,cases,pop / A,0-64,*,90 / A,65+,12,10 / A,All ages,15,100",
            None,
            {},
            [("A", "0-64", None, 90), ("A", "65+", 12, 10), ("A", "Total", 15, 100)],
        ),
        (
            "area,sex,cases / A,F,1 / B,F,2",
            "area,sex,pop / A,Male,7 / A,Female,100 / B,Male,7 / B,Female,200",
            {},
            [("A", "Female", 1, 100), ("B", "Female", 2, 200)],
        ),
        (
            "code,cases,pop / E12000001,3,3001 / E06000001,1,1000 / E06000002,2,2001 / E12000002,9,9003 / "
            "E06000003,4,4001 / E06000004,5,5002",
            None,
            {},
            [("E06000001", 1, 1000), ("E06000002", 2, 2001), ("E06000003", 4, 4001), ("E06000004", 5, 5002)],
        ),
    ],
)
def test_layouts(cases, population, choices, result):
    assert read(lines(cases), population and lines(population), **choices) == result


@pytest.mark.parametrize(
    ("cases", "population", "choices", "cause"),
    [
        ("area,cause,n / A,flu,1 / A,TB,7 / B,flu,2 / B,TB,9", PEOPLE, {}, "'cause'.*'TB'.*never added up"),
        ("area,type,cases / A,1,1 / A,2,7 / B,1,2 / B,2,9", PEOPLE, {}, "'type'.*never added up"),
        ("area,flu,TB / A,1,7 / B,2,9", PEOPLE, {}, "several columns.*'flu', 'TB'"),
        ("Flu / area,n / A,1 / B,2 /  / TB / area,n / A,7 / B,9", PEOPLE, {}, "'Flu', 'TB'"),
        ("area,cases,beds / A,1,7 / B,2,9", None, {}, "seems to hold the population"),
        ("area,cases / A,1 / B,2", "area,2019,2020 / A,9,100 / B,9,200", {}, "first and last year"),
        ("area,cases / A,1 / B,-", PEOPLE, {}, "A dash means"),
        ("area,cases / A,1 / B,two", PEOPLE, {}, "'two' in B \\(line 3\\)"),
        ("area,cases / A,1 / B,-2", PEOPLE, {}, "negative in B"),
        ("area,cases,pop / A,1,100 / B,2,1,200", None, {}, "Line 3.*more cells"),
        ("area,sex,cases / A,1,1 / A,2,2", "area,sex,pop / A,M,9 / A,F,9", {}, "sex cannot be matched"),
        ("area,age,cases / A,0-17,1 / A,18+,2", "area,age,pop / A,0-19,9 / A,20+,9", {}, "cannot be brought together"),
        ("area,cases / A,1", PEOPLE, {"columns": {"cases": "deaths"}}, "no column 'deaths'"),
        ("geoid,cases,pop / 3.7001E+10,1,100 / 3.7001E+10,2,200", None, {}, "last digits are lost"),
        ("area,age,cases,pop / A,0-24,1,10 / A,18-64,2,20 / A,65+,3,30", None, {}, "overlaps"),
        ("area,Hospitalized,Number tested,pop / A,1,5,100 / B,2,6,200", None, {}, "several columns"),
        ("area,Incidence / A,402.6 / B,377.1", PEOPLE, {}, "seems to hold rates"),
        ("area,year,Cumulative cases / A,2019,1 / A,2020,3", PEOPLE, {}, "cumulative"),
        ("area,cases,pop / Ashe,3,30 / 0-44,1,10 / 45+,2,20", None, {}, "mixes areas with groups"),
        ("county,cases,pop / Lee,1,100 / Lee,2,200", None, {}, "nothing tells apart"),
        ("state,county,cases / NC,Ashe,1 / SC,Lee,2", "county,pop / Ashe,100 / Lee,200", {}, "several states"),
        ("area,cases / X,1", PEOPLE, {}, "None of the cases' areas"),
    ],
)
def test_it_asks_rather_than_guesses(cases, population, choices, cause):
    with pytest.raises(DataError, match=cause):
        read(lines(cases), population and lines(population), **choices)
