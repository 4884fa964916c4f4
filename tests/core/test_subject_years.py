"""The years in a default title."""

import pytest

from diseasemap.core.tables.bands import Band
from diseasemap.core.tables.subject import format_years


@pytest.mark.parametrize(
    ("periods", "expected"),
    [
        ([], ""),
        ([(2018, 2019), (2019, 2020), (2020, 2021)], "2018-2020"),
        ([(2018.5, 2019), (2019, 2019.25), (2019.5, 2019.75)], "2018-2019"),
        ([(2010, 2011), (2015, 2016)], "2010, 2015"),
        ([(2018, 2019), (2019, 2020), (2022, 2024)], "2018-2019, 2022-2023"),
    ],
)
def test_format_years_omits_years_that_no_period_covers(periods, expected):
    assert format_years([Band(*period) for period in periods]) == expected
