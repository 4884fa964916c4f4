"""The core's results against reference values from R."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import reference
from diseasemap.core.rates.expected import compute_expected_counts
from diseasemap.core.rates.overdispersion import estimate_gamma_by_moments, run_overdispersion_tests
from diseasemap.core.rates.smr import compute_smr
from diseasemap.core.smoothing.global_eb import fit_global_eb
from diseasemap.core.smoothing.posterior import compute_exceedance

CLOSED_FORM, FITTED = 1e-10, 1e-6
for_each_data_set = pytest.mark.parametrize("name", reference.DATA_SETS)


@pytest.mark.parametrize("name", ["nc_sids", "nc_sids79", "ny_leukemia"])
def test_expected_counts(name):
    r = reference.read_table(f"{name}_smr.csv")
    result = compute_expected_counts(r.Y, r.P)
    assert_allclose(result.expected, r.E, rtol=CLOSED_FORM)
    assert_allclose(result.crude_rate, r.probmap_raw, rtol=CLOSED_FORM)


@for_each_data_set
def test_smr_limits_and_tails(name):
    r = reference.read_table(f"{name}_smr.csv")
    result = compute_smr(r.Y, r.E)
    actual = (result.smr, result.low, result.high, result.p_high, result.p_low)
    assert_allclose(actual, r[["SMR", "gamma_lower", "gamma_upper", "gamma_p_ge", "gamma_p_le"]].T, rtol=CLOSED_FORM)


def test_georgia_rows():
    r = reference.read_table("georgia_vlbw_rows.csv")
    rest_of_state = 4589 - r.cases.sum(), 252301 - r.births.sum()
    expected = compute_expected_counts([*r.cases, rest_of_state[0]], [*r.births, rest_of_state[1]]).expected[:6]
    result = compute_smr(r.cases, expected)
    assert_allclose(expected, r.printed_expCount, rtol=0, atol=5e-7)
    assert_allclose(100 * result.smr, r.printed_relRisk, rtol=0, atol=5e-6)
    assert_allclose(result.p_high, r.printed_pmap, rtol=0, atol=5e-9)
    assert_allclose([result.p_high, result.p_low], [r.p_ge, r.p_le], rtol=CLOSED_FORM)


@for_each_data_set
@pytest.mark.parametrize(("model", "prefix"), [("null", ""), ("cov", "cov_")])
def test_classic_smoothing_and_exceedance(name, model, prefix):
    r = reference.read_table(f"{name}_ebayes.csv")
    fit = reference.read_json(f"{name}_eb_parameters.json")[model]["eBayes"]
    result = fit_global_eb(r.Y, r.E, reference.read_covariates(name) if prefix else None, calibrated=False)
    assert result.prior_shape == pytest.approx(fit["alpha"], rel=FITTED)
    assert_allclose(result.coefficients, list(fit["beta"].values()), rtol=FITTED)
    for actual, column in ((result.rr, "RR"), (result.median, "RRmed"), (result.low, "q025"), (result.high, "q975")):
        assert_allclose(actual, r[prefix + column], rtol=FITTED)
    for threshold in (1, 1.5, 2):
        # R takes one minus the lower tail, which has no precision below 1e-15.
        actual = compute_exceedance(result.rr, result.sd, threshold).probability
        assert_allclose(actual, r[f"{prefix}tight_p_gt_{threshold}"], rtol=FITTED, atol=1e-15)


@for_each_data_set
def test_calibration_does_not_change_the_estimate(name):
    r = reference.read_table(f"{name}_ebayes.csv")
    assert_allclose(fit_global_eb(r.Y, r.E).rr, r.RR, rtol=FITTED)


@for_each_data_set
def test_overdispersion(name):
    data, r = reference.read_table(f"{name}_smr.csv"), reference.read_json(f"{name}_heterogeneity.json")
    result = run_overdispersion_tests(data.Y, data.E, r["R"], np.random.default_rng(1))
    assert result.poisson.statistic == pytest.approx(r["achisq_stat"]["T"], rel=CLOSED_FORM)
    assert result.degrees_of_freedom == r["achisq_stat"]["df"]
    for actual, reference_value in ((result.dean, "DeanB"), (result.dean_adjusted, "DeanB2")):
        assert actual.statistic == pytest.approx(r["null"][reference_value]["statistic"], rel=FITTED)
        assert actual.p_value == pytest.approx(r["null"][reference_value]["p"], rel=FITTED, abs=1e-300)
    assert result.likelihood_ratio.statistic == pytest.approx(r["null"]["lrt_tight"]["statistic"], rel=FITTED)
    assert result.likelihood_ratio.p_value == pytest.approx(r["null"]["lrt_tight"]["p_half_chisq1"], rel=FITTED, abs=0)
    for actual, model in ((result.poisson, "poisson"), (result.moment_gamma, "negbin")):
        reference_value = r["achisq_test"][model]
        tolerance = 4 * np.sqrt(2 / r["R"])
        assert abs(actual.p_value - reference_value["p"]) <= tolerance * np.sqrt(
            reference_value["p"] * (1 - reference_value["p"])
        )
        assert abs(actual.simulated.mean() - reference_value["null_mean"]) <= tolerance * reference_value["null_sd"]


@for_each_data_set
def test_moment_gamma(name):
    data = reference.read_table(f"{name}_smr.csv")
    r = reference.read_json(f"{name}_eb_parameters.json")["empbaysmooth_converged"]
    shape, mean = estimate_gamma_by_moments(data.Y.to_numpy(float), data.E.to_numpy())
    assert (shape, shape / mean) == pytest.approx((r["nu"], r["alpha"]), rel=FITTED)


def test_north_carolina_flags():
    r = reference.read_table("nc_sids_smr.csv")
    ratios = compute_smr(r.Y, r.E)
    assert (2 * np.minimum(ratios.p_high, ratios.p_low) < 0.05).sum() == 10
    assert (ratios.p_fdr < 0.05).sum() == 3
    for covariates, expected_count in ((None, 6), (reference.read_covariates("nc_sids"), 17)):
        risk = fit_global_eb(r.Y, r.E, covariates, calibrated=False)
        assert (compute_exceedance(risk.rr, risk.sd).probability > 0.95).sum() == expected_count
