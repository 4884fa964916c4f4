import pytest

from diseasemap.core.messages import DataError
from diseasemap.core.tables.codes import UNMATCHED, match_areas


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("1001", "01001"),
        ("1001.0", "01001"),
        ("01001", "1001"),
        ("'01001", "01001"),
        ("0500000US01001", "01001"),
        (" e06000001 ", "E06000001"),
        ("NC: Alamance County (37001)", "37001"),
        ("370010 ALAMANCE", "370010"),
        ("Alamance County, NC", "Alamance"),
        ("NC: Alamance County (37001)", "Alamance"),
        ("SAO PAULO", "São Paulo"),
        ("Saint Mary's", "St. Marys"),
        ("De Kalb", "DeKalb"),
    ],
)
def test_spellings_of_one_area(name, target):
    assert list(match_areas([name], ["99999", target, "Elsewhere"]).target) == [1]


def test_the_exact_spelling_wins():
    assert list(match_areas(["01", "1"], ["1", "001", "01"]).target) == [2, 0]


@pytest.mark.parametrize(("name", "target"), [("123456", "1234567"), ("1001.5", "1001"), ("", ""), ("10", "1")])
def test_different_codes_stay_apart(name, target):
    assert list(match_areas([name], [target]).target) == [UNMATCHED]


@pytest.mark.parametrize(
    ("names", "targets"),
    [
        (["1"], ["01", "001"]),
        (["Washington County, NC", "Washington County, VA"], ["Washington"]),
        (["Orange"], ["Orange County, NC", "Orange County, VA"]),
    ],
)
def test_an_ambiguous_match_stops(names, targets):
    with pytest.raises(DataError, match="ambiguous"):
        match_areas(names, targets)
