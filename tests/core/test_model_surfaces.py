"""The Matérn field and the model-based surfaces, against dense algebra, MCMC and simulation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, logit

import reference
from diseasemap.core.geometry.coordinates import Coordinates
from diseasemap.core.geometry.lattice import Lattice
from diseasemap.core.latent.matern import MaternField, build_space_time_field, build_space_time_precision
from diseasemap.core.surfaces.cohort import FollowUpData, fit_cohort_surface
from diseasemap.core.surfaces.intensity import fit_intensity_surface
from diseasemap.core.surfaces.prevalence import PrevalenceModel, SurveyData
from diseasemap.core.surfaces.surveillance import fit_anomaly_surface
from synthetic_maps import sample_smooth_field


def build_square_lattice(side_count):
    lattice = Lattice(0, side_count, 1, side_count, side_count)
    return lattice, np.column_stack(lattice.centres)


def evaluate_field(points, correlation_range, seed):
    """One `seed` gives the same field for any `points`."""
    return sample_smooth_field(Coordinates(points), correlation_range, np.random.default_rng(seed))


def compute_coverage(surface, truth):
    low, high = surface.predictor.compute_limits(0.95)
    return ((low < truth) & (truth < high))[surface.is_supported.ravel()].mean()


def build_dense_matrix(field, precision):
    matrix = np.diag(precision.diagonal)
    matrix[field.first, field.second] = matrix[field.second, field.first] = precision.off_diagonal
    return matrix


def test_matern_field_has_the_specified_variance_range_and_log_determinant():
    matern, weights = MaternField(30, 41), np.random.default_rng(1).random((30, 41))
    precision = matern.build_precision(0.7, 6)
    covariance, centre = np.linalg.inv(build_dense_matrix(matern.field, precision)), 15 * 41 + 20
    assert covariance.diagonal().mean() == pytest.approx(0.49)
    assert covariance[centre, centre + 6] / covariance[centre, centre] == pytest.approx(0.13, abs=0.02)
    assert precision.log_determinant == pytest.approx(-np.linalg.slogdet(covariance)[1])
    constraint_term = matern.build_precision(0.7, 6, weights).log_determinant - precision.log_determinant
    assert constraint_term == pytest.approx(np.log(weights.ravel() @ covariance @ weights.ravel()))


def test_space_time_field_is_a_first_order_autoregression():
    matern = MaternField(4, 5)
    spatial = matern.build_precision(1, 3)
    space_time = build_space_time_precision(spatial, 4, 0.8)
    matrix = build_dense_matrix(build_space_time_field(matern.field, 4), space_time)
    lags = np.abs(np.subtract.outer(range(4), range(4)))
    assert_allclose(np.linalg.inv(matrix), np.kron(0.8**lags, np.linalg.inv(build_dense_matrix(matern.field, spatial))))
    assert space_time.log_determinant == pytest.approx(np.linalg.slogdet(matrix)[1])


@pytest.mark.parametrize("case", ["", "_grid", "_cov"])
def test_loa_loa_prevalence_matches_mcmc(case):
    data, mcmc = reference.read_table("loaloa.csv"), reference.read_table(f"bayes_geostat_loaloa{case}.csv")
    covariates = {name: data[name].to_numpy(float) for name in ("elevation", "max9901") if case == "_cov"}
    sites, targets = (table[["x_utm33n", "y_utm33n"]].to_numpy() for table in (data, mcmc if case == "_grid" else data))
    surveys = SurveyData(sites, data.no_exam.to_numpy(float), data.no_inf.to_numpy(float), covariates)
    predictor = PrevalenceModel(surveys, build_square_lattice(4)[0]).predict(targets, covariates)
    assert (np.abs(predictor.compute_mean(expit) - mcmc["mean"]) / mcmc.sd).max() < 0.1
    assert_allclose(predictor.compute_exceedance(logit(0.2)), mcmc.p_gt_0_2, atol=0.03)


@pytest.mark.slow
def test_prevalence_intervals_have_nominal_coverage_with_an_interpolated_covariate():
    (lattice, centres), rng, coverages = build_square_lattice(32), np.random.default_rng(1), []
    for seed in range(4):
        sites, tested = 32 * rng.random((600, 2)), rng.integers(1, 60, 600)
        truth, site_log_odds = (
            -1 + 0.7 * evaluate_field(points, 4, seed) + 0.5 * evaluate_field(points, 2, 9)
            for points in (centres, sites)
        )
        positive = rng.binomial(tested, expit(site_log_odds))
        surveys = SurveyData(sites, 1.0 * tested, 1.0 * positive, {"x": evaluate_field(sites, 2, 9)})
        coverages.append(compute_coverage(PrevalenceModel(surveys, lattice).predict_surface({}), truth))
    assert np.mean(coverages) >= 0.9


@pytest.mark.parametrize(("case_count", "sd"), [(200, 0.6), (5000, 0.3), (1000, 0)])
@pytest.mark.slow
def test_intensity_intervals_have_nominal_coverage(case_count, sd):
    (lattice, centres), rng, coverages, flagged_fractions = build_square_lattice(24), np.random.default_rng(1), [], []
    for seed in range(12):
        population, risk = np.exp(evaluate_field(centres, 2, 100 + seed)), np.exp(sd * evaluate_field(centres, 3, seed))
        risk /= np.average(risk, weights=population)
        counts = rng.poisson(case_count * risk * population / population.sum())
        surface = fit_intensity_surface(1.0 * counts.reshape(24, 24), population.reshape(24, 24), lattice)
        coverages.append(compute_coverage(surface, np.log(risk)))
        flagged_fractions.append((surface.predictor.compute_exceedance(0) > 0.95).mean())
    print(f"intensity, {case_count} cases, sd {sd}: {np.mean(coverages):.3f}")
    assert np.mean(coverages) >= 0.9
    assert (np.mean(flagged_fractions) > 0.02) == (sd > 0)


def simulate_surveillance(baseline, anomalies, lattice, rng):
    """Fit 400 days with a season, a trend and weekend effects. The latest days are multiplied by `anomalies`."""
    days = np.arange(400)
    means = np.outer((1 + 0.3 * np.cos(days / 58.13)) * (1 - days / 2000) * np.where(days % 7 > 4, 0.5, 1), baseline)
    means[: len(anomalies)] *= anomalies
    counts = rng.poisson(means)
    days_ago, cells = np.repeat(np.nonzero(counts), counts[counts > 0], axis=1)
    x, y = np.array(lattice.centres)[:, cells] + rng.uniform(-0.5, 0.5, (2, cells.size))
    return fit_anomaly_surface(x, y, days_ago, np.ones(cells.size), 400, lattice, np.ones(lattice.shape, bool))


@pytest.mark.slow
def test_surveillance_detects_a_fourfold_outbreak_in_three_days_with_few_false_alerts():
    (lattice, centres), rng = build_square_lattice(12), np.random.default_rng(1)
    population, zone = np.exp(0.7 * evaluate_field(centres, 1.5, 2)), np.hypot(*(centres - 4).T) < 2
    baseline = 4 * population / population[zone].sum()

    def simulate_alerts(anomalies):
        return simulate_surveillance(baseline, anomalies, lattice, rng).find_alerts(0.99)

    outbreaks = [simulate_alerts(np.tile(1 + 3 * zone, (3, 1))) for _ in range(15)]
    assert np.mean([any(alert.cells.ravel()[zone].any() for alert in alerts) for alerts in outbreaks]) >= 0.9
    assert np.mean([bool(simulate_alerts(np.ones((1, 144)))) for _ in range(25)]) <= 0.05


@pytest.mark.slow
def test_surveillance_intervals_have_nominal_coverage():
    (lattice, centres), rng, coverages = build_square_lattice(12), np.random.default_rng(1), []
    for seed in range(10):
        daily_fields = np.array([evaluate_field(centres, 2, 50 + 9 * seed + day) for day in range(6)])
        log_anomalies = 0.6 * evaluate_field(centres, 2, seed) + 0.3 * daily_fields
        result = simulate_surveillance(np.full(144, 0.5), np.exp(log_anomalies), lattice, rng)
        coverages.append(compute_coverage(result, log_anomalies[0]))
    print(f"surveillance: {np.mean(coverages):.3f}")
    assert np.mean(coverages) >= 0.9


@pytest.mark.slow
def test_cohort_coefficients_and_surface_are_recovered():
    (lattice, centres), rng, z_scores, coverages = build_square_lattice(16), np.random.default_rng(1), [], []
    person_indices = np.repeat(np.arange(400), 4)
    for seed in range(20):
        addresses, months = 16 * rng.random((400, 2)), rng.uniform(3, 9, 1600)
        covariates = {"rain": rng.normal(size=1600), "sewer": 1.0 * rng.integers(0, 2, 400)[person_indices]}
        field = 0.6 * evaluate_field(addresses, 3, seed)
        random_effects = (field + 0.6 * rng.normal(size=400))[person_indices]
        rate = np.exp(-3.5 + 0.4 * covariates["rain"] + 0.6 * covariates["sewer"] + random_effects)
        infected = 1.0 * (rng.poisson(rate * months) > 0)
        follow_ups = FollowUpData(infected, months, person_indices, *addresses[person_indices].T, covariates)
        result = fit_cohort_surface(follow_ups, lattice)
        z_scores.append((result.effects.estimates - [-3.5 + field.mean(), 0.4, 0.6]) / result.effects.standard_errors)
        coverages.append(compute_coverage(result.surface, 0.6 * evaluate_field(centres, 3, seed) - field.mean()))
    print(f"cohort: coefficients {np.mean(np.abs(z_scores) < 1.96):.3f}, surface {np.mean(coverages):.3f}")
    assert np.mean(np.abs(z_scores) < 1.96) >= 0.9
    assert np.abs(np.mean(z_scores, axis=0)).max() < 0.6
    assert np.mean(coverages) >= 0.9
