import numpy as np
import pytest
from numpy.testing import assert_array_equal

from diseasemap.core.messages import DataError
from diseasemap.core.tables.labels import Labels
from diseasemap.core.tables.numbers import Quantity, read_cells

CASES, POPULATION, MEASURE = Quantity


@pytest.mark.parametrize(
    ("quantity", "texts", "numbers"),
    [
        (MEASURE, ["2,5", "10,0"], [2.5, 10]),
        (MEASURE, ["1.234", "2"], [1.234, 2]),
        (MEASURE, ["1,234", "0,5"], [1.234, 0.5]),
        (MEASURE, ["1.234,5", "2.000"], [1234.5, 2000]),
        (MEASURE, ["1,234.5", "2,000"], [1234.5, 2000]),
        (MEASURE, ["1e-5", "1.5E+03", "−2", "12%", ".5"], [1e-5, 1500, -2, 12, 0.5]),
        (POPULATION, ["12.345", "678"], [12345, 678]),
        (POPULATION, ["12,345", "1,234,567", "1,23,456"], [12345, 1234567, 123456]),
        (POPULATION, ["12 345", "12\u00a0345", "1'234", " 7 "], [12345, 12345, 1234, 7]),
        (POPULATION, ["1 234,567", "12,345"], [1234.567, 12.345]),
        (POPULATION, ["1234.567", "12.345"], [1234.567, 12.345]),
        (POPULATION, ["122474 p", "58982 bep"], [122474, 58982]),
        (CASES, ["1,234", "12"], [1234, 12]),
        (CASES, ["1.234", "512"], [1234, 512]),
        (CASES, ["3.083", "0.125"], [3.083, 0.125]),
        (CASES, ["3.0", "0", "-"], [3, 0, np.nan]),
    ],
)
def test_numbers_as_people_write_them(quantity, texts, numbers):
    assert_array_equal(read_cells(Labels.from_texts(texts), quantity, "n").values, numbers)


def test_suppressed_missing_and_zero_stay_apart():
    hidden, missing = ["Suppressed", "<5", "< 5", "*", "1-4", "[c]"], ["", "NA", "Missing", ":", "Not Applicable"]
    cells = read_cells(Labels.from_texts([*hidden, *missing, "0"]), CASES, "n")
    assert_array_equal(cells.values, [np.nan] * 11 + [0])
    assert_array_equal(cells.suppressed, [True] * 6 + [False] * 6)


@pytest.mark.parametrize(
    ("quantity", "texts", "cause"),
    [
        (CASES, ["3", "twelve"], "'twelve'.*not a number"),
        (CASES, ["3", "12%"], "not a number"),
        (CASES, ["3", "1 2"], "not a number"),
        (CASES, ["2.5", "3,5"], "'3,5'"),
        (CASES, ["3", "1.125"], "decimal or a thousands mark"),
        (MEASURE, ["3", "1,125"], "decimal or a thousands mark"),
        (CASES, ["3", "-"], "zero and others for unknown"),
    ],
)
def test_doubtful_text_stops_at_its_row(quantity, texts, cause):
    with pytest.raises(DataError, match=cause) as stopped:
        read_cells(Labels.from_texts(texts), quantity, "n")
    assert list(stopped.value.message.rows) == [1]
