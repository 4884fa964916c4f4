"""Every tool that takes cases rejects a rate or swapped fields, and names the field."""

import numpy as np
import pytest
from qgis.core import QgsVectorLayer

from message_assertions import raises_message
from toolbox import SAMPLE, create_layer, read_column, run_tool, to_floats

OBSERVED_TOOLS = [
    "smr", "overdispersion", "globaleb", "localeb", "bym", "moran", "hotspots", "clustertests", "besagnewell", "scan",
    "mergeareas", "countregression",
]  # fmt: skip
RATE_VALUES = {"name": "r", "multiplier": 1000}
SWAP_VALUES = {"name": "n", "population_name": "c"}


@pytest.fixture(scope="module")
def counties():
    """North Carolina, with uninformative field names: a rate `r`, and 12% prevalence `c` in a population `n`."""
    sample = QgsVectorLayer(SAMPLE)
    births, deaths = to_floats(read_column(sample, "BIR74")), to_floats(read_column(sample, "SID74"))
    fields = {
        "r": (1000 * deaths / births).round(2),
        "d": deaths,
        "c": np.random.default_rng(1).binomial(births.astype(int), 0.12),
        "n": births,
        "e": births * deaths.sum() / births.sum(),
        "z": np.arange(100) % 7,
    }
    labels = {"code": read_column(sample, "FIPS"), "band": ["0+"] * 100}
    return create_layer(**labels, **{name: values.tolist() for name, values in fields.items()})


@pytest.mark.parametrize("tool", ["expectedcounts", "makemap", "directrates"])
@pytest.mark.parametrize(
    ("cases", "population", "years", "expected_values"),
    [("n", "c", 1, SWAP_VALUES), ("n", "c", 10, SWAP_VALUES), ("r", "n", 1, RATE_VALUES)],
)
def test_population_tools_reject_wrong_cases_field(counties, tool, cases, population, years, expected_values):
    strata = {"AREA_ID": "code", "AGE": "band", "STANDARD": 0} if tool == "directrates" else {}
    with raises_message(**expected_values):
        run_tool(tool, INPUT=counties, CASES=cases, POPULATION=population, YEARS=years, **strata)


@pytest.mark.parametrize("tool", OBSERVED_TOOLS)
@pytest.mark.parametrize(
    ("observed", "expected", "expected_values"),
    [
        ("r", "e", {"name": "r", "size_name": "e"}),
        ("e", "d", {"name": "e", "expected_name": "d"}),
        ("n", "e", {"name": "n", "expected_name": "e"}),
    ],
)
def test_expected_count_tools_reject_wrong_cases_field(counties, tool, observed, expected, expected_values):
    covariates = {"COVARIATES": ["z"]} if tool == "countregression" else {}
    with raises_message(**expected_values):
        run_tool(tool, INPUT=counties, OBSERVED=observed, EXPECTED=expected, **covariates)


@pytest.mark.parametrize(
    ("tool", "parameter", "others"),
    [
        ("scan", "AT_RISK", {}),
        ("mergeareas", "AT_RISK", {"MEASURE": 1}),
        ("countregression", "POPULATION", {"COVARIATES": ["z"]}),
    ],
)
@pytest.mark.parametrize(
    ("observed", "population", "expected_values"), [("n", "c", SWAP_VALUES), ("r", "n", RATE_VALUES)]
)
def test_population_as_expected_cases_is_rejected(
    counties, tool, parameter, others, observed, population, expected_values
):
    with raises_message(**expected_values):
        run_tool(tool, INPUT=counties, OBSERVED=observed, **{parameter: population}, **others)


@pytest.mark.parametrize("tool", ["casecontroltests", "kernelrisk", "distancemap", "aggregationcheck"])
def test_case_control_tools_reject_wrong_cases_field(counties, tool):
    with raises_message(**RATE_VALUES):
        run_tool(tool, INPUT=counties, CASES="r", CONTROLS="n")


def test_prevalence_surface_rejects_wrong_cases_field(counties):
    with raises_message(**RATE_VALUES):
        run_tool("prevalencesurface", INPUT=counties, POSITIVE="r", TESTED="n")


@pytest.mark.parametrize("tool", ["spacetimescan", "spacetimetests", "surveillance"])
def test_dated_case_tools_reject_wrong_cases_field(tool):
    days = [f"2024-03-{day:02}" for day in range(1, 31)]
    source = create_layer([f"POINT({row % 7} {row % 5})" for row in range(30)], "Point", date=days, rate=[2.5] * 30)
    with raises_message(name="rate"):
        run_tool(tool, INPUT=source, CASES="rate")
