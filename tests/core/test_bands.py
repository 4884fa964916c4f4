import pytest

from diseasemap.core.tables.bands import age_band, age_bands, period


@pytest.mark.parametrize(
    ("band", "spellings"),
    [
        ("0", ["<1", "< 1 year", "00 years", "Under 1", "0", "Menor 1 ano", "Y_LT1"]),
        ("0-4", ["Under 5 years", "0 to 4", "00-04", "<=4", "4 and under", "age_0_4", "Less than 5", "Aged 0–4"]),
        ("1-4", ["01-04 years", "4-Jan", "Jan-04", "04-Jan-24", "2024/01/04", "2024-04-01 00:00:00", "1/4/2024"]),
        ("10-14", ["14-Oct", "Oct-14", "2014-10-01", "Y10-14", "10 a 14 anos", "10 bis unter 15 Jahre"]),
        ("18-19", ["18 and 19 years", "[18,20)"]),
        ("40-59", ["40.59"]),
        (
            "85+",
            [
                "85+ ",
                "85 years and over",
                "85plus",
                ">=85",
                "≥ 85",
                "Y_GE85",
                "85 anos e mais",
                "85 or older",
                "85-120",
            ],
        ),
    ],
)
def test_age_labels(band, spellings):
    assert {age_band(label).label for label in spellings} == {band}


@pytest.mark.parametrize("label", ["", "old", "44.5", "999", "2019", "37001", "Q1", "1-4 months"])
def test_not_age_labels(label):
    assert age_band(label) is None


@pytest.mark.parametrize(
    ("labels", "bands"),
    [
        (["0", "1", "5", "10", "15", "20"], ["0", "1-4", "5-9", "10-14", "15-19", "20+"]),
        (["0", "45", "65"], ["0-44", "45-64", "65+"]),
        (["0", "1", "2"], ["0", "1", "2"]),
        (["0-5", "5-10", "10+"], ["0-4", "5-9", "10+"]),
        (["0-64", ">65"], ["0-64", "65+"]),
        (["0-64", ">64"], ["0-64", "65+"]),
        (["0-65", "66+"], ["0-65", "66+"]),
    ],
)
def test_what_only_the_whole_set_shows(labels, bands):
    assert [band.label for band in age_bands(labels)] == bands


def test_periods():
    labels = ["2019", "2019.0", "2016-2020", "2016–20", "2019/20", "2021 to 2023"]
    assert [period(label).label for label in labels] == ["2019", "2019", "2016-2020", "2016-2020", "2019", "2021-2023"]
