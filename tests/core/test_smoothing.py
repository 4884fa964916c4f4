"""Empirical Bayes smoothing."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

from diseasemap.core.smoothing.global_eb import fit_global_eb
from diseasemap.core.smoothing.posterior import compute_density_curve, compute_exceedance
from diseasemap.core.stats.gamma import compute_gamma_quantiles
from message_assertions import raises_message


def simulate_map(rng, area_count, mean_expected, cv, size_sd=0.8):
    expected = mean_expected * rng.lognormal(-(size_sd**2) / 2, size_sd, area_count)
    risk = rng.gamma(cv**-2, cv**2, area_count)
    return rng.poisson(expected * risk).astype(float), expected, risk


@pytest.mark.parametrize(
    "setting", [(30, 3, 0.25), (100, 3, 0.2), (500, 2, 0.15), (100, 6, 0.4), (159, 14, 0.25), (56, 9, 0.75)], ids=str
)
@pytest.mark.slow
def test_default_intervals_cover_the_true_risk(setting):
    rng, coverages = np.random.default_rng(2027), []
    for _ in range(400):
        observed, expected, risk = simulate_map(rng, *setting)
        result = fit_global_eb(observed, expected)
        coverages.append(np.mean((result.low <= risk) & (risk <= result.high)))
    print(f"coverage {setting}: {np.mean(coverages):.3f}")
    assert 0.91 <= np.mean(coverages) <= 0.98


@pytest.mark.parametrize(
    "setting", [(30, 3, 0.25), (100, 6, 0.4), (1500, 2, 0.05), (1500, 5, 0.3), (60, 4, 2.5)], ids=str
)
@pytest.mark.slow
def test_calibrated_sd_matches_integration_on_a_dense_grid(setting):
    observed, expected, _ = simulate_map(np.random.default_rng(3), *setting)
    result = fit_global_eb(observed, expected)
    cvs = (np.arange(150) + 0.5) / 150 * (0.5 if setting[0] > 1000 else 1.5 + 2 * setting[2])
    means = result.prior_mean[0] * np.exp(
        np.linspace(-6, 6, 41) * np.sqrt(1 / observed.sum() + setting[2] ** 2 / setting[0])
    )
    log_weights, errors = [], []
    for cv in cvs:
        shape, rate = cv**-2, cv**-2 / means[:, None]
        log_weights.append(stats.nbinom.logpmf(observed, shape, rate / (rate + expected)).sum(axis=1) - cv)
        mean = (shape + observed) / (rate + expected)
        errors.append(mean / (rate + expected) + (mean - result.rr) ** 2)
    weights = special.softmax(np.ravel(log_weights))
    assert_allclose(result.sd, np.sqrt(weights @ np.concatenate(errors)), rtol=0.03)


def compute_log_likelihood(observed, means, shape):
    if np.isinf(shape):
        return stats.poisson.logpmf(observed, means).sum()
    return stats.nbinom.logpmf(observed, shape, shape / (shape + means)).sum()


def assert_best_fit(observed, expected):
    result = fit_global_eb(observed, expected, calibrated=False)
    actual = compute_log_likelihood(observed, result.prior_mean * expected, result.prior_shape)
    for shape in np.geomspace(0.02, 1e4, 25):
        optimum = optimize.minimize_scalar(
            lambda b, shape=shape: -compute_log_likelihood(observed, np.exp(b) * expected, shape),
            bounds=(-8, 8),
        )
        assert actual >= -optimum.fun - 1e-6
    return result


@given(st.integers(0, 10**6), st.integers(2, 60), st.sampled_from([0.3, 3, 300]), st.sampled_from([0.01, 0.3, 2]))
@pytest.mark.slow
def test_fit_maximises_the_likelihood(seed, area_count, mean_expected, cv):
    observed, expected, _ = simulate_map(np.random.default_rng(seed), area_count, mean_expected, cv, size_sd=1.8)
    observed[0] += not observed.any()
    assert_best_fit(observed, expected)
    calibrated = fit_global_eb(observed, expected)
    assert np.all((calibrated.low <= calibrated.median) & (calibrated.median < calibrated.high))
    assert np.all(np.isfinite(calibrated.high))


def test_one_large_area_does_not_mask_overdispersion():
    observed, expected, _ = simulate_map(np.random.default_rng(1), 100, 5, 0.6)
    result = assert_best_fit(np.append(observed, 50_000), np.append(expected, 50_000))
    assert result.prior_shape < 10


@pytest.mark.parametrize("counts", [[10, 20, 30], [10, 10, 10, 10]])
def test_no_overdispersion_gives_an_infinite_prior_shape(counts):
    classic, calibrated = fit_global_eb(counts, counts, calibrated=False), fit_global_eb(counts, counts)
    assert classic.prior_shape == np.inf
    assert_allclose([classic.rr, classic.low, classic.high, classic.shrinkage, calibrated.rr], 1)
    assert np.isnan(compute_exceedance(classic.rr, classic.sd).probability).all()
    assert_allclose(compute_exceedance(calibrated.rr, calibrated.sd).probability, 0.5, atol=0.05)


def test_smoothed_rates_lie_between_raw_and_overall():
    cases, population = np.array([2, 0, 1, 0]), np.array([5, 6, 6, 14])
    rates = fit_global_eb(cases, population * 3 / 31).rr * 3 / 31
    assert np.all((rates - cases / population) * (rates - 3 / 31) <= 1e-12)


def test_excluded_areas_do_not_affect_the_fit():
    observed, expected, risk = simulate_map(np.random.default_rng(5), 40, 8, 0.4)
    complete = fit_global_eb(observed, expected, {"x": risk})
    padded = fit_global_eb([*observed, np.nan, 3, 3], [*expected, 2, 0, 2], {"x": [*risk, 1, 1, np.nan]})
    assert_allclose(padded.sd, [*complete.sd, np.nan, np.nan, np.nan])
    assert [list(reason.rows) for reason in padded.exclusions] == [[40], [41], [42]]


@pytest.mark.parametrize(
    ("covariates", "expected_values"),
    [
        ({"flat": [0.1] * 6}, {"name": "flat", "value": pytest.approx(0.1)}),
        ({"a": [1, 2, 3, 4, 5, 7], "b": [3, 5, 7, 9, 11, 15]}, {"name": "b", "other_names": "'a'"}),
        ({"side": [0, 0, 0, 1, 1, 1]}, {"names": "side"}),
        ({"empty": [np.nan] * 6}, {"name": "empty"}),
    ],
)
def test_inestimable_covariates_raise(covariates, expected_values):
    with raises_message(**expected_values):
        fit_global_eb([0, 0, 0, 5, 9, 2], [3] * 6, covariates)


def test_interpolated_quantiles_match_scipy():
    shapes = np.append(np.geomspace(0.01, 1e6, 20_000), 0)
    levels = [0.00005, 0.025, 0.5, 0.99995]
    for level, actual in zip(levels, compute_gamma_quantiles(shapes, levels)):
        assert_allclose(actual, np.append(special.gammaincinv(shapes[:-1], level), 0), rtol=1e-10)


def test_density_curve_is_the_gamma_density():
    risks, density = compute_density_curve(1.5, 0.5)
    assert_allclose(density, stats.gamma.pdf(risks, 9, scale=1 / 6))


def test_intervals_do_not_collapse_on_a_sparse_map_with_one_outbreak():
    result = fit_global_eb([30, 1, 1, 1] + [0] * 96, 0.33 * np.random.default_rng(1).lognormal(-0.5, 1, 100))
    assert np.all((result.low <= result.rr) & (2 * result.rr <= result.high) | (result.smr > 10))
