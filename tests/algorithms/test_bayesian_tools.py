"""Bayesian Smoothing (BYM2) and Count Regression."""

from unittest.mock import ANY

import numpy as np
import pytest
from numpy.testing import assert_allclose

import reference
from message_assertions import raises_message
from toolbox import SAMPLE, create_layer, create_table, read_column, run_tool, to_floats


@pytest.fixture(scope="module")
def counties():
    return run_tool("expectedcounts", INPUT=SAMPLE, CASES="SID74", POPULATION="BIR74").get_layer()


@pytest.mark.parametrize("suffix", ["gpkg", "shp", "csv"])
def test_exceedance_agrees_with_mcmc_at_a_new_threshold_from_any_file(counties, suffix, tmp_path):
    reference_values = reference.read_table("bayes_bym2_nc_sids74.csv")
    smoothed = run_tool("bym", INPUT=counties, OUTPUT=str(tmp_path / f"risk.{suffix}"))
    assert_allclose(to_floats(smoothed["exceed"]), reference_values.p_gt_1, atol=0.01)
    assert_allclose(
        run_tool("exceedance", INPUT=smoothed, THRESHOLD=1.5)["exceed"], reference_values.p_gt_1_5, atol=0.01
    )


def test_stored_quantiles_are_dropped_when_stale_and_rejected_when_truncated(counties):
    assert "rr_quant" not in run_tool("globaleb", INPUT=run_tool("bym", INPUT=counties)).get_layer().fields().names()
    with raises_message(rows=[0]):
        run_tool("exceedance", INPUT=create_table(rr=[1.0], rr_sd=[0.1], rr_quant=["0.5 0.6"]))


def test_prediction_is_marked_and_never_outlined_or_published():
    cases = [90, 95, None, 100, 92, 60, 40, 25, 20, 5, 4, 22, 18]
    smoothed = run_tool("bym", INPUT=create_layer(observed=cases, expected=[30] * 13))
    assert (smoothed["predicted"][1:4], smoothed["exceed"][2] > 0.95) == ([0, 1, 0], True)
    assert "Predicted: no count of its own" in [
        item.label() for item in smoothed.get_layer().renderer().legendSymbolItems()
    ]
    assert run_tool("dissolvesignificant", INPUT=smoothed)["n_areas"][0] == 2
    assert [value is None for value in run_tool("protectcounts", INPUT=smoothed)["rr"][1:4]] == [False, True, False]


@pytest.mark.slow
def test_make_map_matches_bym2_tool(counties, tmp_path):
    composed = run_tool(
        "makemap",
        INPUT=SAMPLE,
        CASES="SID74",
        POPULATION="BIR74",
        SMOOTHING=2,
        COVARIATES=["NWBIR74"],
        REPORT=str(tmp_path / "r.html"),
    )
    direct = run_tool("bym", INPUT=counties, COVARIATES=["NWBIR74"])
    assert composed["rr"] == direct["rr"]
    assert_allclose(composed["exceed"], direct["exceed"], atol=1e-4)
    assert "Riebler et al. 2016" in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_coefficient_table_matches_glm():
    data, reference_values = (
        reference.read_table("nc_sids.csv"),
        reference.read_json("nc_sids_glm.json")["cov"]["poisson"],
    )
    table = create_table(
        observed=data.SID74.tolist(), births=data.BIR74.tolist(), nwprop=(data.NWBIR74 / data.BIR74).tolist()
    )
    result = run_tool(
        "countregression",
        INPUT=table,
        POPULATION="births",
        COVARIATES=["nwprop"],
        FAMILY=1,
        COEFFICIENTS="TEMPORARY_OUTPUT",
    )
    coefficients = result.get_layer("COEFFICIENTS")
    assert dict(zip(read_column(coefficients, "term"), read_column(coefficients, "estimate"))) == pytest.approx(
        reference_values["coef"], rel=1e-6
    )
    assert read_column(coefficients, "std_error") == pytest.approx(list(reference_values["se"].values()), rel=1e-6)
    result.logged.assert_any(step=0.1)
    result.logged.assert_any(name="nwprop", ratio=pytest.approx(1.21, abs=0.005))
    assert result.logged.find(name="nwprop")[0].values["low"] > 1
    result.logged.assert_any(dispersion=pytest.approx(1.4, abs=0.05))


def test_most_frequent_category_is_the_baseline():
    table = create_table(
        observed=[10, 10, 10, 30, 30, 5, 7],
        expected=[10] * 7,
        setting=["Rural", "rural ", "Rural", "Town", "Town", "City", "NA"],
    )
    result = run_tool("countregression", INPUT=table, COVARIATES=["setting"], COEFFICIENTS="TEMPORARY_OUTPUT")
    coefficients = result.get_layer("COEFFICIENTS")
    assert dict(zip(read_column(coefficients, "term"), read_column(coefficients, "risk_ratio"))) == pytest.approx(
        {"(Intercept)": 1, "setting: City": 0.5, "setting: Town": 3}
    )
    assert result["fitted"][-1] is None


def test_autocorrelated_residuals_warn_without_area_effects(counties):
    non_spatial, default = (run_tool("countregression", INPUT=counties, SPATIAL=spatial) for spatial in (False, True))
    non_spatial.logged.assert_any(residual_p=ANY)
    assert not default.logged.find(residual_p=ANY)
    assert not default.logged.find(dispersion=ANY)
    assert default.results["CRITERION"] < non_spatial.results["CRITERION"]
    assert np.sum(default["fitted"]) == pytest.approx(667, rel=0.03)


@pytest.mark.parametrize("labels", [["0-9", "10-19", "20+"], ["<10", "10 to 19", "Unknown"], ["E", "E", "W"]])
def test_ranges_and_letters_are_categories(labels):
    table = create_table(observed=[10, 12, 30] * 4, expected=[10] * 12, group=labels * 4)
    result = run_tool("countregression", INPUT=table, COVARIATES=["group"], COEFFICIENTS="TEMPORARY_OUTPUT")
    assert result.get_layer("COEFFICIENTS").featureCount() == len(set(labels))
    assert None not in result["fitted"]


def test_binary_covariate_has_unit_increment_and_category_without_cases_is_rejected():
    table = create_table(
        observed=[40] + [20] * 18 + [0], expected=[20] * 20, plant=[1] + [0] * 19, land=["a", "b"] * 9 + ["a", "remote"]
    )
    result = run_tool("countregression", INPUT=table, COVARIATES=["plant"], FAMILY=1)
    result.logged.assert_any(step=1)
    result.logged.assert_any(name="plant", ratio=pytest.approx(2.11, abs=0.005))
    with raises_message(name="land: remote"):
        run_tool("countregression", INPUT=table, COVARIATES=["land"])
