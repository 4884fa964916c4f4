"""Message templates and their formatting."""

import math

import numpy as np
import pytest

from diseasemap.core.messages import (
    DataError,
    Message,
    MessageFormatter,
    ParameterLabel,
    create_row_labeller,
    label_rows,
)

GERMAN = MessageFormatter(decimal_point=",", group_separator=".")


@pytest.mark.parametrize(
    ("format_spec", "value", "expected"),
    [
        (",.1f", 12345.67, "12.345,7"),
        (",", np.int64(1200), "1.200"),
        ("", 2024, "2024"),
        ("", 0.5, "0,5"),
        ("amount", 1200.5, "1.200,5"),
        ("amount", 1000.0, "1.000"),
        ("amount", math.nan, "unknown"),
        ("percent", 0.998, "99,8%"),
        ("p_value", 1e-9, "p < 0,001"),
        ("", "St. Louis, 1.5", "St. Louis, 1.5"),
    ],
)
def test_numbers_use_the_locale_and_text_is_unchanged(format_spec, value, expected):
    assert GERMAN.format_message(Message(f"{{value:{format_spec}}}", value=value)) == expected


@pytest.mark.parametrize(("count", "expected"), [(0, "0 areas"), (1, "1 area"), (2, "2 areas")])
def test_plural_follows_the_count(count, expected):
    assert str(Message("{count} {count:area|areas}", count=count)) == expected


def test_catalogue_receives_the_count_that_selects_the_plural_form():
    forms = {1: "{count} obszar", 2: "{count} obszary", 5: "{count} obszarów"}
    polish = MessageFormatter(translate=lambda template, count: forms[count])
    texts = [polish.format_message(Message("{count} {count:area|areas}", count=count)) for count in forms]
    assert texts == ["1 obszar", "2 obszary", "5 obszarów"]


def test_parameters_and_fields_are_named_as_in_the_dialog():
    formatter = MessageFormatter(parameter_labels={"SEED": "Random seed"}, field_names={"observed": "{deaths}"})
    message = Message("{parameter} {observed}", parameter=ParameterLabel("SEED"))
    assert formatter.format_message(message) == "'Random seed' '{deaths}'"


def test_error_keeps_the_row_labeller_of_its_scope():
    with pytest.raises(DataError) as raised, label_rows(create_row_labeller(["Anson", "Bertie"])):
        raise DataError("{areas}", [1])
    assert str(raised.value) == "Bertie"
