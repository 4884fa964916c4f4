"""The choice between the Poisson and the binomial model, and how it passes from tool to tool."""

from unittest.mock import ANY

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from message_assertions import raises_message
from toolbox import create_table, run_tool, to_floats

OBSERVED, EXPECTED, AT_RISK = [10, 45, 20, 90, 33], [15.0, 30.0, 36.0, 60.0, 30.0], [50, 100, 120, 200, 90]
TOOLS = ["smr", "overdispersion", "globaleb"]
POISSON, BINOMIAL = 1, 2


def create_counts(**overrides):
    fields = {"observed": OBSERVED, "expected": EXPECTED, "at_risk": AT_RISK, **overrides}
    return create_table(**{name: values for name, values in fields.items() if values})


def compute_statistic(tool, source, **parameters):
    result = run_tool(tool, INPUT=source, **parameters)
    return result[{"smr": "p_high", "overdispersion": "statistic", "globaleb": "rr_sd"}[tool]]


@pytest.mark.parametrize("tool", TOOLS)
def test_common_outcome_selects_and_logs_binomial_model(tool):
    run_tool(tool, INPUT=create_counts()).logged.assert_any(share=pytest.approx(0.354, abs=5e-4), at_risk="at_risk")
    assert (
        compute_statistic(tool, create_counts())
        == compute_statistic(tool, create_counts(), MODEL=BINOMIAL)
        != compute_statistic(tool, create_counts(), MODEL=POISSON)
    )


@pytest.mark.parametrize("tool", TOOLS)
@pytest.mark.parametrize(
    ("overrides", "logged_values", "error_values"),
    [
        ({"at_risk": None}, None, {"parameter": "AT_RISK"}),
        ({"at_risk": [None] * 5}, None, {"parameter": "AT_RISK"}),
        ({"person_yrs": AT_RISK}, {"is_person_years": True}, {"at_risk": "at_risk", "is_person_years": True}),
        ({"at_risk": [50, 44, 120, 200, 90]}, *[{"at_risk": "at_risk", "rows": [1]}] * 2),
        ({"at_risk": [50, 100, 35, 200, 90]}, *[{"at_risk": "at_risk", "rows": [2]}] * 2),
    ],
)
def test_inapplicable_binomial_model_falls_back_or_raises(tool, overrides, logged_values, error_values):
    if logged_values:
        run_tool(tool, INPUT=create_counts(**overrides)).logged.assert_any(**logged_values)
    assert compute_statistic(tool, create_counts(**overrides)) == compute_statistic(
        tool, create_counts(), MODEL=POISSON
    )
    with raises_message(**error_values):
        run_tool(tool, INPUT=create_counts(**overrides), MODEL=BINOMIAL)


@pytest.mark.parametrize(("last_population", "is_binomial"), [(380, False), (379, True)])
def test_binomial_threshold_is_one_tenth(last_population, is_binomial):
    result = run_tool("smr", INPUT=create_counts(at_risk=[400] * 4 + [last_population]))
    assert bool(result.logged.find(share=ANY)) == is_binomial


def test_population_as_expected_field_is_rejected():
    with raises_message(field="at_risk"):
        run_tool("smr", INPUT=create_counts(), EXPECTED="at_risk")


def test_stale_population_is_ignored_and_dropped():
    source = create_counts(other=[14.0, 33.0, 30.0, 70.0, 41.0])
    first = run_tool("smr", INPUT=source, EXPECTED="other")
    first.logged.assert_any(at_risk="at_risk", expected="other")
    assert_allclose(first["p_low"], stats.poisson.cdf(OBSERVED, first["other"]))
    assert not {"at_risk", "rr_max", "rr_rate"} & set(run_tool("globaleb", INPUT=first).get_layer().fields().names())
    confirmed = run_tool("smr", INPUT=source, EXPECTED="other", MODEL=BINOMIAL)
    run_tool("globaleb", INPUT=confirmed).logged.assert_any(share=ANY)


def test_chosen_population_is_passed_to_next_tool():
    first = run_tool(
        "smr", INPUT=create_counts(at_risk=[5000] * 5, person_yrs=[5000] * 5, adults=AT_RISK), AT_RISK="adults"
    )
    assert compute_statistic("globaleb", first) == compute_statistic("globaleb", create_counts())


@pytest.mark.parametrize("field", ["person_yrs", "population"])
def test_person_years_are_detected_under_another_name(field):
    first = run_tool("smr", INPUT=create_counts(person_yrs=AT_RISK, population=AT_RISK), AT_RISK=field)
    first.logged.assert_any(is_person_years=True)
    run_tool("globaleb", INPUT=first).logged.assert_any(is_person_years=True)


@pytest.mark.parametrize("model", [POISSON, BINOMIAL])
def test_smoothed_rate_scales_expected_rate(model):
    result = run_tool("globaleb", INPUT=create_counts(), MODEL=model, PER=100)
    assert_allclose(result["rr_rate"], 100 * to_floats(result["rr"]) * EXPECTED / AT_RISK)


@pytest.mark.parametrize("suffix", ["gpkg", "shp", "csv"])
def test_exceedance_uses_count_model_of_smoother(suffix, tmp_path):
    smoothed = run_tool("globaleb", INPUT=create_counts(), OUTPUT=str(tmp_path / f"smoothed.{suffix}"))
    for limit, probability in (("rr_low", 0.975), ("rr_high", 0.025)):
        result = run_tool("exceedance", INPUT=smoothed, THRESHOLD=float(smoothed[limit][1]))
        assert result["exceed"][1] == pytest.approx(probability)
    result.logged.assert_any(is_binomial=True)
    assert run_tool("exceedance", INPUT=smoothed, THRESHOLD=4)["exceed"] == [0] * 5


def test_exceedance_ignores_stale_rr_max():
    poisson_result = run_tool("globaleb", INPUT=run_tool("globaleb", INPUT=create_counts()), MODEL=POISSON)
    with raises_message(parameter="MODEL", field="rr_max"):
        run_tool("exceedance", INPUT=poisson_result, MODEL=BINOMIAL)
    source = create_table(rr=[1.0], rr_sd=[0.1], rr_max=[2.0], other_rr=[1.5], other_sd=[0.5], large_rr=[3.0])
    other = run_tool("exceedance", INPUT=source, RR="other_rr", RR_SD="other_sd")
    other.logged.assert_any(rr_max="rr_max", rr="other_rr")
    assert_allclose(other["exceed"], stats.gamma.sf(1, 9, scale=1 / 6))
    assert_allclose(run_tool("exceedance", INPUT=source, MODEL=POISSON)["exceed"], stats.gamma.sf(100, 100))
    with raises_message(rr="large_rr", rr_max="rr_max", rows=[0]):
        run_tool("exceedance", INPUT=source, RR="large_rr", MODEL=BINOMIAL)


def test_no_extra_variation_against_outside_rates_by_stratum():
    reference_rates = np.array([0.2, 0.5, 0.2, 0.5])
    source = create_table(observed=[60, 120, 60, 120], expected=(180 * reference_rates).tolist(), at_risk=[180] * 4)
    run_tool("globaleb", INPUT=source).logged.assert_any(odds_ratio=pytest.approx(2, abs=0.005))
