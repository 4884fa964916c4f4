"""Dates, ages, coordinates and the names of a list's fields."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from diseasemap.core.cases import headings
from diseasemap.core.cases.ages import ages_at, read_ages
from diseasemap.core.cases.coordinates import read_coordinates
from diseasemap.core.messages import DataError
from diseasemap.core.tables.dates import Order, read_dates
from diseasemap.core.tables.labels import Labels


def dates(*texts, order=Order.AUTOMATIC):
    return read_dates(Labels.from_texts(texts), "onset", order)


def labels(ages):
    return [ages.bands[code] and ages.bands[code].label for code in ages.codes]


@pytest.mark.parametrize(
    "text",
    [
        *("2021-03-14", "2021/3/14", "2021-03-14T23:59:00Z", "20210314", "20210314.0", "14032021", "3142021", "44269"),
        *("14/03/2021", "3/14/2021 1:05 PM", "14.03.21", "14-Mar-21", "14MAR2021", "14MAR2021:00:00:00"),
        *("March 14, 2021", "Sunday, 14th March 2021", "14 de marzo de 2021", "14. März 2021", "2021-Mar-14"),
    ],
)
def test_reads_the_usual_spellings(text):
    assert dates(text, "").days.tolist() == [20210314, 0]


def test_one_date_settles_the_order_for_all():
    assert dates("01/02/2021", "13/02/2021").days[0] == 20210201
    assert dates("01/02/2021", "02/13/2021").days[0] == 20210102
    assert dates("01/02/2021", order=Order.MONTH_FIRST).days[0] == 20210102
    assert dates("21/02/03", order=Order.YEAR_FIRST).days[0] == 20210203


@pytest.mark.parametrize(
    "texts", [("01/02/2021", "03/03/2021"), ("13/02/2021", "02/13/2021"), ("21/03/04", "21/11/30"), ("week 5",) * 3]
)
def test_doubtful_dates_name_a_value_and_the_remedy(texts):
    with pytest.raises(DataError, match=f"'{texts[0]}'.*Order of day and month"):
        dates(*texts)


def test_impossible_dates_and_codes_for_none_are_unknown():
    assert dates("2021-02-29", "1900-01-01", "9999-12-31", "NA", "2020-02-29").days.tolist() == [0, 0, 0, 0, 20200229]


def test_age_is_in_completed_years():
    on = dates("2021-03-13", "2021-03-14", "2021-02-28", "2021-03-01", "2021-01-01", "2021-01-01", "2021-06-01")
    born = dates("1956-03-14", "1956-03-14", "2000-02-29", "2000-02-29", "2021-01-02", "", "25/12/24")
    assert labels(ages_at(on, born)) == ["64", "65", "20", "21", None, None, "96"]


def test_reads_ages_as_numbers_and_labels():
    ages = {"44,5": "44", "4.5": "4", "0": "0", "18 months": "1", "3 days": "0", "45 yrs": "45", "<1": "0"}
    ages |= {"1-4": "1-4", "85+": "85+", "999": None, "-1": None, "": None, "Unknown": None}
    assert labels(read_ages(Labels.from_texts(list(ages)), "age")) == list(ages.values())


@pytest.mark.parametrize(("field", "texts"), [("age_group", "123"), ("age_months", "123"), ("age", ["4065", "4012"])])
def test_numbers_that_are_not_years_stop_the_run(field, texts):
    with pytest.raises(DataError, match=field):
        read_ages(Labels.from_texts(texts), field)


def test_a_lone_mark_in_a_coordinate_is_a_decimal_one():
    assert_array_equal(read_coordinates(["-79.391", "35,972", "", "NA"], "x"), [-79.391, 35.972, np.nan, np.nan])
    assert_array_equal(read_coordinates(["1,612,345", "612,345"], "x"), [1612345, 612345])
    with pytest.raises(DataError, match="4 W"):
        read_coordinates(["79.4 W"], "x")


def test_finds_fields_by_name():
    fields = ["case_id", "POINT_X", "long_covid", "Latitude", "smoker_y_n", "age", "AgeGroup", "date_of_birth", "onset"]
    assert headings.coordinate_fields(fields, headings.X) == ["POINT_X"]
    assert headings.coordinate_fields(fields, headings.Y) == ["Latitude"]
    assert headings.age_fields(fields) == ["age"]
    assert headings.birth_fields([*fields, "birth_weight"]) == ["date_of_birth"]
    assert headings.date_fields(fields, []) == ["onset"]
    assert headings.area_fields(fields) == []


def test_converts_dates_to_datetime64_with_nat_for_missing_values():
    expected = np.array(["2020-02-29", "NaT", "1969-12-31"], "datetime64[D]")
    assert_array_equal(dates("2020-02-29", "", "1969-12-31").on_calendar, expected)
