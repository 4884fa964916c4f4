"""Rates, tests and smoothing under the binomial model."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, special, stats

from diseasemap.core.rates import binomial_pearson
from diseasemap.core.rates.overdispersion import run_overdispersion_tests
from diseasemap.core.rates.smr import compute_smr
from diseasemap.core.smoothing.global_eb import fit_global_eb
from diseasemap.core.smoothing.posterior import compute_density_curve, compute_exceedance
from diseasemap.core.stats.beta import compute_beta_quantiles
from diseasemap.core.stats.rising_factorial import compute_log_rising, compute_rising_derivatives
from message_assertions import raises_message

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning:diseasemap")


def simulate_map(rng, prevalence, area_count, mean_population, sd, null_sd=0.0, size_sd=0.8):
    """True proportions are beta, with about this `sd` on the log odds. `null_sd` is that of the expected ones."""
    trials = np.ceil(mean_population * rng.lognormal(-(size_sd**2) / 2, size_sd, area_count))
    null_proportions = special.expit(special.logit(prevalence) + null_sd * rng.normal(size=area_count))
    concentration = 1 / (sd**2 * prevalence * (1 - prevalence)) if sd else None
    proportions = (
        rng.beta(concentration * null_proportions, concentration * (1 - null_proportions)) if sd else null_proportions
    )
    return (
        rng.binomial(trials.astype(int), proportions).astype(float),
        trials * null_proportions,
        trials,
        proportions / null_proportions,
    )


def test_beta_quantiles_match_scipy():
    a, b = (grid.ravel() for grid in np.meshgrid(*[np.geomspace(0.05, 1e5, 60)] * 2))
    for level in (0.00005, 0.025, 0.5, 0.99995):
        assert_allclose(compute_beta_quantiles(a, b, level), special.betaincinv(a, b, level), rtol=1e-9)


@pytest.mark.parametrize("x", [1e-4, 0.7, 15.9, 16, 300, 1e12])
def test_rising_factorials_match_their_sums(x):
    counts = np.array([0.0, 1, 2, 17, 5000])
    steps = [np.arange(count) for count in counts]
    first_derivative, second_derivative = compute_rising_derivatives(np.array([x]), counts)
    assert_allclose(
        compute_log_rising(np.array([x]), counts), [np.log1p(j / x).sum() for j in steps], rtol=1e-12, atol=2e-12
    )
    assert_allclose(first_derivative, [(1 / (x + j)).sum() for j in steps], rtol=1e-11)
    assert_allclose(second_derivative, [(1 / (x + j) ** 2).sum() for j in steps], rtol=1e-10, atol=1e-15 / x)


def test_limits_and_tails_are_exact():
    observed, trials = np.array([0, 1, 10, 7, 300, 9990, 50_200]), np.array([10, 1, 10, 20, 1000, 10_000, 100_000])
    null = np.array([0.3, 0.5, 0.9, 0.35, 0.1, 0.9995, 0.5])
    result = compute_smr(observed, trials * null, 0.9, trials=trials)
    exact = [stats.binomtest(*pair).proportion_ci(0.9) for pair in zip(observed, trials)]
    assert_allclose(np.column_stack([result.low, result.high]) * null[:, None], exact, rtol=1e-8)
    assert_allclose(result.smr, observed / (trials * null))
    assert_allclose(result.p_high, stats.binom.sf(observed - 1, trials, null), rtol=1e-8)
    assert_allclose(result.p_low, stats.binom.cdf(observed, trials, null), rtol=1e-8)


def test_tails_for_large_populations():
    observed, trials = 9_000_000 + np.array([-5000, -100, 0, 1, 100, 5000]), np.full(6, 30_000_000)
    result = compute_smr(observed, 0.3 * trials, trials=trials)
    assert_allclose(result.p_high, stats.binom.sf(observed - 1, trials, 0.3), rtol=1e-5)


def test_fractional_counts_are_not_rounded():
    observed, trials = np.array([0.4, 2.5, 7.2]), np.array([0.9, 10.5, 7.6])
    result = compute_smr(observed, 0.4 * trials, trials=trials)
    assert_allclose(result.p_high, stats.beta.cdf(0.4, observed, trials - observed + 1))
    assert_allclose(result.p_low, stats.beta.sf(0.4, observed + 1, trials - observed))


@pytest.mark.parametrize("prevalence", [0.1, 0.5])
def test_exact_limits_cover_the_true_risk(prevalence):
    observed, expected, trials, risk = simulate_map(np.random.default_rng(1), prevalence, 20_000, 200, 0.3, 0.3)
    result = compute_smr(observed, expected, trials=trials)
    coverage = np.mean((result.low <= risk) & (risk <= result.high))
    print(f"coverage of SMR limits at {prevalence}: {coverage:.3f}")
    assert 0.95 <= coverage <= 0.98


@pytest.mark.parametrize("setting", [(30, 30, 0.25), (100, 30, 0.2), (300, 20, 0.15), (100, 200, 0.4, 0.3)], ids=str)
@pytest.mark.parametrize("prevalence", [0.1, 0.5])
@pytest.mark.slow
def test_default_intervals_cover_the_true_risk(prevalence, setting):
    rng, coverages = np.random.default_rng(2027), []
    for _ in range(200):
        observed, expected, trials, risk = simulate_map(rng, prevalence, *setting)
        results = [
            fit_global_eb(observed, expected, trials=trials, calibrated=is_calibrated)
            for is_calibrated in (True, False)
        ]
        coverages.append([np.mean((result.low <= risk) & (risk <= result.high)) for result in results])
    calibrated, classic = np.mean(coverages, axis=0)
    print(f"coverage at {prevalence} {setting}: {calibrated:.3f}, classic {classic:.3f}")
    assert 0.91 <= calibrated <= 0.98


def compute_log_likelihood(observed, trials, proportions, concentration):
    if np.isinf(concentration):
        return stats.binom.logpmf(observed, trials, proportions).sum()
    return stats.betabinom.logpmf(
        observed, trials, concentration * proportions, concentration * (1 - proportions)
    ).sum()


def compute_prior_parameters(result, trials):
    """Each area's prior proportion, and the beta's a + b."""
    with np.errstate(divide="ignore"):
        return result.prior_mean / result.max_rr, trials[0] / (1 / result.shrinkage[0] - 1)


def test_fit_with_a_covariate_matches_nelder_mead():
    rng = np.random.default_rng(8)
    _, expected, trials, _ = simulate_map(rng, 0.3, 150, 80, 0, null_sd=0.5)
    x, offset = rng.normal(5, 2, 150), special.logit(expected / trials)
    true_proportions = special.expit(offset + 0.2 * (x - 5))
    observed = rng.binomial(trials.astype(int), rng.beta(25 * true_proportions, 25 * (1 - true_proportions)))
    optimum = optimize.minimize(
        lambda b: -compute_log_likelihood(observed, trials, special.expit(offset + b[0] + b[1] * x), np.exp(b[2])),
        [0, 0, 2],
        method="Nelder-Mead",
        options={"xatol": 1e-8, "fatol": 1e-10, "maxfev": 5000},
    ).x
    result = fit_global_eb(observed, expected, {"x": x}, trials=trials, calibrated=False)
    assert_allclose(result.coefficients, optimum[:2], rtol=1e-5)
    proportions, concentration = special.expit(offset + optimum[0] + optimum[1] * x), np.exp(optimum[2])
    posterior = stats.beta(
        concentration * proportions + observed,
        concentration * (1 - proportions) + trials - observed,
        scale=result.max_rr,
    )
    assert_allclose([result.rr, result.sd], [posterior.mean(), posterior.std()], rtol=1e-5)
    assert_allclose([result.low, result.median, result.high], posterior.ppf([[0.025], [0.5], [0.975]]), rtol=1e-5)
    assert_allclose(result.shrinkage, concentration / (concentration + trials), rtol=1e-5)
    for threshold in (0.5, 1, 1.4, 50):
        actual = compute_exceedance(result.rr, result.sd, threshold, result.max_rr).probability
        assert_allclose(actual, posterior.sf(threshold), atol=1e-5)


@settings(max_examples=40)
@given(
    st.integers(0, 10**6),
    st.sampled_from([0.02, 0.5, 0.9]),
    st.integers(2, 60),
    st.sampled_from([3, 30, 3000]),
    st.sampled_from([0, 0.3, 2]),
    st.sampled_from([0, 0.7]),
)
@pytest.mark.slow
def test_fit_maximises_the_likelihood(seed, prevalence, area_count, mean_population, sd, null_sd):
    rng = np.random.default_rng(seed)
    observed, expected, trials, _ = simulate_map(rng, prevalence, area_count, mean_population, sd, null_sd, size_sd=1.8)
    if not 0 < observed.sum() < trials.sum():
        observed[0] = trials[0] - observed[0]
    result, offset = fit_global_eb(observed, expected, trials=trials), special.logit(expected / trials)
    actual = compute_log_likelihood(observed, trials, *compute_prior_parameters(result, trials))
    for concentration in np.geomspace(0.02, 1e5, 15):
        optimum = optimize.minimize_scalar(
            lambda b, concentration=concentration: (
                -compute_log_likelihood(observed, trials, special.expit(offset + b), concentration)
            ),
            bounds=(-8, 8),
        )
        assert actual >= -optimum.fun - 1e-6
    assert np.all((result.low <= result.median) & (result.median <= result.high) & (result.high <= result.max_rr))


@pytest.mark.parametrize("setting", [(0.1, 30, 30, 0.25), (0.5, 100, 20, 0.4), (0.3, 1200, 30, 0.3, 0.3)], ids=str)
@pytest.mark.slow
def test_calibrated_sd_matches_integration_on_a_dense_grid(setting):
    observed, expected, trials, _ = simulate_map(np.random.default_rng(3), *setting)
    result, overall_proportion = fit_global_eb(observed, expected, trials=trials), observed.sum() / trials.sum()
    half_width = 8 / np.sqrt(observed.sum() * (1 - overall_proportion))
    shifts = result.coefficients[0] + half_width * np.linspace(-1, 1, 31)[:, None]
    proportions, log_weights, errors = special.expit(special.logit(expected / trials) + shifts), [], []
    for sd in (np.arange(60) + 0.5) / 60 * (0.5 if setting[1] > 1000 else 1.5):
        concentration = 1 / (sd**2 * overall_proportion * (1 - overall_proportion))
        a, b = concentration * proportions, concentration * (1 - proportions)
        log_weights.append(stats.betabinom.logpmf(observed, trials, a, b).sum(axis=1) + stats.gamma.logpdf(sd, 1.5))
        mean, variance = stats.beta.stats(a + observed, b + trials - observed, scale=result.max_rr)
        errors.append(variance + (mean - result.rr) ** 2)
    assert_allclose(result.sd, np.sqrt(special.softmax(np.ravel(log_weights)) @ np.concatenate(errors)), rtol=0.03)


def test_rare_outcome_gives_the_poisson_results():
    observed, expected, population, _ = simulate_map(np.random.default_rng(4), 1e-5, 80, 1e6, 0.4)
    binomial, poisson = (
        fit_global_eb(observed, expected, trials=trials, calibrated=False) for trials in (population, None)
    )
    for name in ("rr", "sd", "low", "high", "shrinkage", "prior_shape"):
        assert_allclose(getattr(binomial, name), getattr(poisson, name), rtol=1e-3)
    binomial, poisson = (
        run_overdispersion_tests(observed, expected, 19, np.random.default_rng(1), trials=t) for t in (population, None)
    )
    for name in ("poisson", "dean", "dean_adjusted", "likelihood_ratio"):
        assert getattr(binomial, name).statistic == pytest.approx(getattr(poisson, name).statistic, rel=1e-3)


def test_swapping_cases_and_controls_complements_the_limits():
    observed, expected, trials, _ = simulate_map(np.random.default_rng(6), 0.2, 50, 40, 0.5, 0.4)
    case_fit, control_fit = (
        fit_global_eb(observed, expected, trials=trials),
        fit_global_eb(trials - observed, trials - expected, trials=trials),
    )
    assert_allclose(case_fit.low / case_fit.max_rr, 1 - control_fit.high / control_fit.max_rr, rtol=1e-6)


def test_no_overdispersion_gives_an_infinite_prior_shape():
    classic, calibrated = (
        fit_global_eb([10, 20, 30], [10, 20, 30], trials=[25, 50, 75], calibrated=c) for c in (False, True)
    )
    assert classic.prior_shape == np.inf
    assert_allclose([classic.rr, classic.low, classic.high, classic.shrinkage, calibrated.rr], 1)
    assert np.isnan(compute_exceedance(classic.rr, classic.sd, 1, classic.max_rr).probability).all()
    assert_allclose(compute_exceedance(calibrated.rr, calibrated.sd, 1, calibrated.max_rr).probability, 0.5, atol=0.05)


@pytest.mark.parametrize("calibrated", [True, False])
@pytest.mark.parametrize(
    ("observed", "trials"),
    [
        ([0, 8, 3, 5], [6, 8, 9, 10]),
        ([0, 20, 0, 30], [10, 20, 40, 30]),
        ([0, 1, 1, 0], [1] * 4),
        ([0.2, 0.9], [0.5, 1.5]),
    ],
)
def test_proportions_of_zero_and_one(observed, trials, calibrated):
    expected = 0.4 * np.array(trials)
    result = fit_global_eb(observed, expected, trials=trials, calibrated=calibrated)
    assert np.all((result.rr > 0) & (result.rr < 2.5) & (result.low >= 0) & (result.high <= 2.5))
    if calibrated:
        assert np.isfinite(compute_exceedance(result.rr, result.sd, 1, result.max_rr).probability).all()
        assert np.isfinite([compute_density_curve(*moments, max_rr=2.5) for moments in zip(result.rr, result.sd)]).all()
    tests = run_overdispersion_tests(observed, expected, 99, np.random.default_rng(1), trials=trials)
    assert np.isfinite([*tests.moment_gamma.simulated, tests.dean_adjusted.p_value]).all()


def test_excluded_areas_do_not_affect_the_fit():
    observed, expected, trials, _ = simulate_map(np.random.default_rng(5), 0.3, 40, 30, 0.4)
    padded = fit_global_eb([*observed, 3, 4, 1], [*expected, 2, 4, 0], trials=[*trials, np.nan, 4, 0])
    assert_allclose(padded.sd, [*fit_global_eb(observed, expected, trials=trials).sd, np.nan, np.nan, np.nan])
    assert [list(reason.rows) for reason in padded.exclusions] == [[42], [40], [41]]


@pytest.mark.parametrize(
    ("observed", "covariates", "expected_values"),
    [
        ([9] * 6, {}, {"rows": []}),
        ([1, 2, 3, 4, 5, 10], {}, {"rows": [5]}),
        ([2, 5, 3, 9, 9, 9], {"side": [0, 0, 0, 1, 1, 1]}, {"names": "side"}),
        ([0, 0, 0, 9, 9, 9], {"side": [0, 0, 0, 1, 1, 1]}, {"names": "side"}),
    ],
)
def test_unfittable_counts_raise(observed, covariates, expected_values):
    with raises_message(**expected_values):
        fit_global_eb(observed, [4] * 6, covariates, trials=[9] * 6)


def test_density_curve_is_the_scaled_beta_density():
    distribution = stats.beta(6, 3, scale=2)
    risks, density = compute_density_curve(distribution.mean(), distribution.std(), max_rr=2)
    assert_allclose(density, distribution.pdf(risks))


def test_statistics_match_closed_forms():
    observed, expected, trials, _ = simulate_map(np.random.default_rng(2), 0.4, 25, 50, 0.3)
    result = run_overdispersion_tests(observed, expected, 999, np.random.default_rng(1), trials=trials)
    assert result.poisson.statistic == pytest.approx(stats.chi2_contingency([observed, trials - observed])[0])
    p = observed.sum() / trials.sum()
    tarone = (((observed - trials * p) ** 2).sum() / (p * (1 - p)) - trials.sum()) / np.sqrt(2 * trials @ (trials - 1))
    assert result.dean.statistic == pytest.approx(tarone)
    prior = compute_prior_parameters(fit_global_eb(observed, expected, trials=trials), trials)
    log_ratio = compute_log_likelihood(observed, trials, *prior) - compute_log_likelihood(observed, trials, p, np.inf)
    assert result.likelihood_ratio.statistic == pytest.approx(2 * log_ratio)
    assert result.moment_gamma.simulated.mean() == pytest.approx(result.poisson.statistic, rel=0.05)
    reversed_result = run_overdispersion_tests(
        observed[::-1], expected[::-1], 999, np.random.default_rng(1), trials=trials[::-1]
    )
    assert_array_equal(reversed_result.poisson.simulated, result.poisson.simulated)


def test_simulated_statistic_equals_the_refitted_statistic(monkeypatch):
    rng = np.random.default_rng(9)
    _, expected, trials, _ = simulate_map(rng, 0.3, 12, 15, 0, null_sd=1.5)
    maps = rng.binomial(trials.astype(int), expected / trials, (20, 12)).astype(float)
    direct = [run_overdispersion_tests(cases, expected, 19, rng, trials=trials).poisson.statistic for cases in maps]
    monkeypatch.setattr(binomial_pearson, "sample_beta_binomial", lambda *_: maps.T)
    assert_allclose(
        binomial_pearson.simulate_binomial_pearson(expected / trials, trials, np.inf, 20, rng), direct, 1e-9
    )


@pytest.mark.slow
def test_type_one_error_rate_is_nominal():
    rng, rejections = np.random.default_rng(11), []
    for _ in range(600):
        observed, expected, trials, _ = simulate_map(rng, 0.4, 30, 20, 0, null_sd=0.5)
        rejections.append(run_overdispersion_tests(observed, expected, 99, rng, trials=trials).is_overdispersed)
    assert 0.03 <= np.mean(rejections) <= 0.07
