"""The significance of local coefficients, against closed forms and simulated maps with a known association."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.spatial.distance import cdist

from diseasemap.core.geometry.coordinates import Coordinates
from diseasemap.core.neighbours.proximity import build_knn_graph
from diseasemap.core.regression.spatial.error_covariance import simulate_errors
from diseasemap.core.regression.spatial.gwr import fit_gwr
from diseasemap.core.regression.spatial.gwr_significance import compute_gwr_significance
from diseasemap.core.regression.spatial.regression_data import build_regression_data
from message_assertions import raises_message

POINTS = np.indices((10, 10)).reshape(2, -1).T / 10


def simulate_field(correlation_range, rng, points=POINTS):
    """Gaussian covariance with variance 1; independent if `correlation_range` is 0."""
    if not correlation_range:
        return rng.normal(size=len(points))
    covariance = np.exp(-cdist(points, points, "sqeuclidean") / (2 * correlation_range**2))
    return np.linalg.cholesky(covariance + 1e-6 * np.eye(len(points))) @ rng.normal(size=len(points))


def fit_map(outcome, covariates, rng, points=POINTS, simulation_count=99, case_weights=None):
    coordinates = Coordinates(points)
    data = build_regression_data(outcome, covariates, build_knn_graph(Coordinates(POINTS), 4), case_weights)
    fit = fit_gwr(data, coordinates)
    return fit, compute_gwr_significance(data, coordinates, fit, simulation_count, rng)


@pytest.mark.slow
def test_maps_without_an_association_are_rejected_at_the_nominal_rate():
    rng, p_values, naive_rejections = np.random.default_rng(1), [], 0
    for covariate_range, error_range in [(0.2, 0.1), (0.2, 0.2), (0.2, 0.4), (0, 0.2), (0.2, 0)] * 6:
        covariates = {name: simulate_field(covariate_range, rng) for name in "ab"}
        fit, result = fit_map(simulate_field(error_range, rng) + 0.2 * rng.normal(size=100), covariates, rng)
        p_values += zip(result.p_values[:, 1:].min(axis=0), result.variation_p_values[1:])
        naive_rejections += ((np.abs(fit.estimates) / fit.standard_errors)[:, 1:].max(axis=0) > 3.5).sum()
    assert naive_rejections > 20
    assert ((np.array(p_values) <= 0.05).sum(axis=0) <= stats.binom.ppf(0.95, 60, 0.05)).all()


@pytest.mark.parametrize("slope", [2, 20])
def test_local_association_is_detected_only_in_its_region_and_for_its_covariate(slope):
    rng, east = np.random.default_rng(2), POINTS[:, 0]
    active, inactive = rng.normal(size=(2, 100))
    outcome = slope * active * (east >= 0.5) + 0.5 * simulate_field(0.2, rng) + 0.5 * rng.normal(size=100)
    _, result = fit_map(outcome, {"inactive": inactive, "active": active}, rng)
    is_significant = result.p_values <= 0.05
    assert is_significant[east >= 0.7, 2].mean() > 0.8
    assert not is_significant[east <= 0.2, 2].any()
    assert not is_significant[:, 1].any()
    assert result.variation_p_values[2] <= 0.05 < result.variation_p_values[1]


def test_constant_association_is_significant_but_does_not_vary():
    rng = np.random.default_rng(3)
    covariate, weights = rng.normal(size=100), rng.lognormal(0, 1, 100)
    outcome = 3 * covariate + simulate_field(0.2, rng) + 0.5 * rng.normal(size=100) / np.sqrt(weights)
    _, result = fit_map(outcome, {"x": covariate}, rng, case_weights=weights)
    assert (result.p_values[:, 1] <= 0.05).all()
    assert result.variation_p_values[1] > 0.05


@pytest.mark.slow
def test_simulated_errors_have_the_variogram_of_the_data_on_a_map_that_is_subsampled():
    rng = np.random.default_rng(4)
    points = rng.random((900, 2))
    outcome = simulate_field(0.06, rng, points) + 0.5 * rng.normal(size=900)
    data = build_regression_data(outcome, {"x": rng.normal(size=900)}, build_knn_graph(Coordinates(points), 4))
    errors = data.scale * simulate_errors(data, points, rng.normal(size=(900, 200)), rng)
    semivariances, distances = cdist(errors, errors, "sqeuclidean") / 400, cdist(points, points)
    for lag in (0.02, 0.06, 0.15):
        pairs = np.abs(distances - lag) < 0.005
        expected = np.square(np.subtract.outer(outcome, outcome))[pairs].mean() / 2
        assert_allclose(semivariances[pairs].mean(), expected, rtol=0.3)


@pytest.mark.parametrize("location_count", [1, 3, 50])
def test_coincident_points_give_valid_p_values(location_count):
    rng = np.random.default_rng(5)
    covariate, points = rng.normal(size=100), POINTS[np.arange(100) % location_count]
    _, result = fit_map(2 * covariate + rng.normal(size=100), {"x": covariate}, rng, points)
    assert (result.p_values[:, 1] == 0.01).all()


def test_too_many_simulations_raise_an_error():
    rng = np.random.default_rng(6)
    with raises_message(parameter="SIMULATIONS", value=999_999):
        fit_map(rng.normal(size=100), {"x": rng.normal(size=100)}, rng, simulation_count=999_999)
