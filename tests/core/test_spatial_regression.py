"""Spatial regression against spatialreg, mgwr, dense algebra and simulation."""

import sqlite3
from contextlib import closing
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from scipy.spatial import Delaunay
from scipy.spatial.distance import cdist

import reference
from diseasemap.core.clusters.variable import standardise_values
from diseasemap.core.geometry.coordinates import Coordinates
from diseasemap.core.messages import DataError, ParameterLabel
from diseasemap.core.neighbours.graph import Graph
from diseasemap.core.neighbours.proximity import build_knn_graph
from diseasemap.core.regression.spatial import spatial_filter
from diseasemap.core.regression.spatial.gwr import fit_gwr
from diseasemap.core.regression.spatial.jackknife import fit_jackknife_error_model
from diseasemap.core.regression.spatial.least_squares import compute_diagnostics, fit_least_squares
from diseasemap.core.regression.spatial.models import (
    fit_car_model,
    fit_error_model,
    fit_lag_model,
    fit_moving_average_model,
)
from diseasemap.core.regression.spatial.regression_data import build_regression_data

MODELS = {
    "lag": fit_lag_model,
    "durbin": partial(fit_lag_model, durbin=True),
    "error": fit_error_model,
    "durbin_error": partial(fit_error_model, durbin=True),
    "spautolm_SAR": fit_error_model,
    "spautolm_CAR": fit_car_model,
    "spautolm_SMA": fit_moving_average_model,
    "spautolm_SMA_style_W": fit_moving_average_model,
    "spautolm_SAR_weighted": fit_error_model,
}
NEW_YORK_ONLY_MODELS = ("spautolm_SMA", "spautolm_SAR_weighted")


def read_reference_data(data_set, standardise=True, weighted=False):
    """Return the regression data, spatialreg's results and the attribute table."""
    expected = reference.read_json(f"{data_set}_spatialreg.json")
    with closing(sqlite3.connect(reference.find_file(f"{data_set}.gpkg"))) as connection:
        (layer_name,) = connection.execute("select table_name from gpkg_contents").fetchone()
        table = pd.read_sql(f"select * from {layer_name}", connection)
    neighbours = reference.read_table(f"{data_set}_neighbours.csv")
    row_by_code = {code: row for row, code in enumerate(neighbours["id"])}
    links = [
        (row, row_by_code[code])
        for row, codes in enumerate(neighbours["queen"].fillna(""))
        for code in codes.split(";")
        if code
    ]
    outcome_name, *names = expected["formula"].replace("~", "+").split(" + ")
    covariates = {name: table[name].to_numpy() for name in names}
    weights = table["POP8"].to_numpy(float) if weighted else None
    graph = Graph.from_links(len(table), *np.transpose(links))
    data = build_regression_data(table[outcome_name].to_numpy(), covariates, graph, weights, standardise=standardise)
    return data, expected, table


def generate_delaunay_graph(area_count, rng):
    points = rng.random((area_count, 2))
    triangles = Delaunay(points).simplices
    graph = Graph.from_links(area_count, triangles.ravel(), np.roll(triangles, 1, 1).ravel())
    return Coordinates(points), graph.symmetrise()


def assert_coefficients(fit, expected):
    estimates = fit.coefficients.values()
    assert_allclose([estimate.value for estimate in estimates], list(expected["coef"].values()), 1e-5)
    assert_allclose([estimate.standard_error for estimate in estimates], list(expected["se"].values()), 1e-5)
    assert_allclose([fit.log_likelihood, fit.aic], [expected["loglik"], expected["aic"]], 1e-8)


def capture_error_message(function, *arguments):
    with pytest.raises(DataError) as error:
        function(*arguments)
    return error.value.message


@pytest.mark.parametrize("data_set", ["columbus", "ny_leukemia"])
def test_least_squares_and_its_diagnostics_match_r(data_set):
    data, expected, _ = read_reference_data(data_set)
    assert_coefficients(fit_least_squares(data), expected["ols"])
    result = compute_diagnostics(data)
    assert_allclose(result.r_squared, expected["ols"]["r2"])
    moran = result.moran
    assert_allclose(
        [moran.i, moran.expected, moran.variance, moran.p_value / 2], [*expected["residual_moran"].values()]
    )
    tests = result.error, result.lag, result.robust_error, result.robust_lag, result.joint
    assert_allclose(
        [(test.statistic, test.p_value) for test in tests], [[*test.values()] for test in expected["lm_tests"].values()]
    )


@pytest.mark.parametrize(
    ("data_set", "model"),
    [("ny_leukemia", model) for model in MODELS]
    + [("columbus", model) for model in MODELS if model not in NEW_YORK_ONLY_MODELS],
)
def test_models_match_spatialreg(data_set, model):
    is_binary = model.startswith("spautolm") and not model.endswith("_W")
    data, expected, _ = read_reference_data(data_set, not is_binary, model.endswith("weighted"))
    fit, expected = MODELS[model](data), expected[model]
    assert_coefficients(fit, expected)
    parameter = "rho" if "rho" in expected else "lambda"
    assert_allclose(fit.dependence.value, expected[parameter], 1e-5)
    # The error model uses errorsarlm's expected information, not spautolm's numerical Hessian.
    if "SAR" not in model:
        tolerance = 1e-2 if "spautolm" in model else 1e-5
        assert_allclose(fit.dependence.standard_error, expected[f"{parameter}_se"], tolerance)
    for kind, values in expected.get("impacts", {}).items():
        assert_allclose([getattr(fit.impacts[term], kind).value for term in values], [*values.values()], 1e-5)


def test_gwr_matches_mgwr():
    data, _, table = read_reference_data("columbus")
    fit = fit_gwr(data, Coordinates.from_planar(table["X"], table["Y"]))
    expected = reference.read_json("columbus_mgwr.json")
    assert fit.bandwidth == expected["bandwidth"]
    assert_allclose([fit.aicc, fit.effective_parameter_count], [expected["aicc"], expected["parameters"]], 1e-7)
    assert_allclose([fit.estimates, fit.standard_errors], [expected["estimates"], expected["errors"]], 1e-7)


@pytest.mark.parametrize("rho", [-0.7, 0.6])
@pytest.mark.parametrize("kind", ["lag", "error", "car", "moving average", "directed"])
def test_weighted_fits_with_islands_maximise_the_dense_likelihood(kind, rho):
    rng = np.random.default_rng(3)
    coordinates, graph = generate_delaunay_graph(90, rng)
    if kind == "directed":
        graph = build_knn_graph(coordinates, 4)
    else:
        graph = Graph.from_links(90, *(ends[np.minimum(*graph.links) > 1] for ends in graph.links))
    covariate, case_weights, identity = rng.normal(size=90), rng.lognormal(0, 0.5, 90), np.eye(90)
    errors = np.linalg.solve(identity - rho * graph.standardise_rows().weights.toarray(), rng.normal(size=90))
    outcome = errors + covariate
    data = build_regression_data(outcome, {"x": covariate}, graph, case_weights, standardise=kind != "car")
    models = {"lag": fit_lag_model, "car": fit_car_model, "moving average": fit_moving_average_model}
    fit = models.get(kind, fit_error_model)(data)
    weights, scales = data.graph.weights.toarray(), np.diag(case_weights**-0.5)
    design = np.column_stack([np.ones(90), covariate, graph.is_island][: len(fit.coefficients)])

    def compute_log_likelihood(parameters):
        *coefficients, dependence, log_variance = parameters
        if kind == "moving average":
            mixing = identity + dependence * weights
        else:
            mixing = np.linalg.inv(identity - dependence * weights)
        covariance = scales @ mixing @ scales if kind == "car" else mixing @ scales**2 @ mixing.T
        mean = mixing @ design @ coefficients if kind == "lag" else design @ coefficients
        return stats.multivariate_normal.logpdf(outcome, mean, np.exp(log_variance) * covariance)

    estimates = [*(estimate.value for estimate in fit.coefficients.values()), fit.dependence.value]
    best = optimize.minimize_scalar(lambda log_variance: -compute_log_likelihood([*estimates, log_variance]), (-1, 1))
    assert_allclose(fit.log_likelihood, -best.fun, 1e-9)
    assert np.abs(optimize.approx_fprime([*estimates, best.x], compute_log_likelihood, 1e-7)).max() < 1e-3


@pytest.mark.slow
def test_standard_errors_from_random_probes_match_the_exact_and_empirical_values(monkeypatch):
    rng = np.random.default_rng(1)
    graph = generate_delaunay_graph(300, rng)[1]
    mixing = np.linalg.inv(np.eye(300) - 0.5 * graph.standardise_rows().weights.toarray())
    covariate = rng.normal(size=300)
    samples = [
        build_regression_data(mixing @ (covariate + rng.normal(size=300)), {"x": covariate}, graph) for _ in range(100)
    ]
    exact = fit_lag_model(samples[0], durbin=True)
    monkeypatch.setattr(spatial_filter, "_MAX_EXACT_AREA_COUNT", 0)
    fits = [fit_lag_model(data, durbin=True) for data in samples]
    assert_allclose(fits[0].dependence.standard_error, exact.dependence.standard_error, 2e-3)
    for kind in ("direct", "indirect", "total"):
        impacts = [getattr(fit.impacts["x"], kind) for fit in fits]
        empirical_sd = np.std([impact.value for impact in impacts])
        assert_allclose(np.mean([impact.standard_error for impact in impacts]), empirical_sd, 0.2)


@pytest.mark.parametrize("error_model", ["autoregressive", "exponential with nugget"])
@pytest.mark.slow
def test_jackknife_intervals_have_nominal_coverage_when_residuals_are_autocorrelated(error_model):
    rng = np.random.default_rng(2)
    coordinates, graph = generate_delaunay_graph(150, rng)
    if error_model == "autoregressive":
        mixing = np.linalg.inv(np.eye(150) - 0.8 * graph.standardise_rows().weights.toarray())
    else:
        mixing = np.linalg.cholesky(np.exp(-cdist(coordinates.points, coordinates.points) / 0.2) + 0.5 * np.eye(150))
    is_covered = []
    for _ in range(200):
        covariate, errors = (mixing @ rng.normal(size=(150, 2))).T
        data = build_regression_data(covariate + errors, {"x": covariate}, graph)
        fits = fit_jackknife_error_model(data, coordinates), fit_least_squares(data)
        is_covered.append([low < 1 < high for low, high in (fit.coefficients["x"].limits for fit in fits)])
    jackknife_coverage, least_squares_coverage = np.mean(is_covered, axis=0)
    assert jackknife_coverage >= 0.9 > least_squares_coverage


def test_areas_with_missing_values_are_excluded_and_row_order_is_ignored():
    rng = np.random.default_rng(4)
    coordinates, graph = generate_delaunay_graph(80, rng)
    covariate, outcome = rng.normal(size=(2, 80))
    outcome[3] = covariate[5] = np.nan
    data = build_regression_data(outcome, {"x": covariate}, graph)
    assert [reason.rows.tolist() for reason in data.exclusions] == [[3], [5]]
    rows = rng.permutation(np.flatnonzero(np.isfinite(covariate + outcome)))
    permuted = build_regression_data(outcome[rows], {"x": covariate[rows]}, graph.select_subgraph(rows))
    expected = fit_jackknife_error_model(permuted, coordinates.select_rows(rows)).coefficients["x"].limits
    assert_allclose(fit_jackknife_error_model(data, coordinates).coefficients["x"].limits, expected)


def test_invalid_data_raise_errors_with_the_offending_values():
    rng = np.random.default_rng(5)
    graph = generate_delaunay_graph(60, rng)[1]
    covariate, outcome = rng.normal(size=(2, 60))
    covariates = {"x": covariate}
    capture = partial(capture_error_message, build_regression_data)
    assert capture(np.ones(60), covariates, graph).values == {"value": 1, "parameter": ParameterLabel("FIELD")}
    assert capture(outcome, covariates | {"twice": 2 * covariate}, graph).values["name"] == "twice"
    assert capture(3 * covariate + 1, covariates, graph).values == {"parameter": ParameterLabel("COVARIATES")}
    mostly_missing = np.where(np.arange(60) < 5, outcome, np.nan)
    assert capture(mostly_missing, covariates, graph).values == {"min_area_count": 11, "area_count": 5}
    assert capture(outcome, covariates, graph, covariate).rows.tolist() == np.flatnonzero(covariate < 0).tolist()
    no_links = Graph.from_links(60, [], [])
    expected = capture_error_message(standardise_values, outcome, no_links)
    assert capture(outcome, covariates, no_links).template == expected.template


def test_models_that_cannot_be_fitted_raise_errors_that_name_the_parameter():
    rng = np.random.default_rng(5)
    coordinates, graph = generate_delaunay_graph(60, rng)
    covariate, outcome = rng.normal(size=(2, 60))
    directed = build_knn_graph(coordinates, 6)

    asymmetric = build_regression_data(outcome, {"x": covariate}, directed, standardise=False)
    message = capture_error_message(fit_car_model, asymmetric)
    assert message.values == {"parameter": ParameterLabel("NEIGHBOURS")}
    assert message.rows.tolist() == np.unique((directed.weights != directed.weights.T).nonzero()).tolist()

    trend = build_regression_data(coordinates.points[:, 0], {"x": covariate}, directed)
    assert capture_error_message(fit_moving_average_model, trend).values["limit"] == pytest.approx(-1)

    rare_category = build_regression_data(outcome, {"x": (np.arange(60) == 0) * 1.0}, graph)
    message = capture_error_message(fit_gwr, rare_category, coordinates, 15)
    assert message.values == {"bandwidth": 15, "parameter": ParameterLabel("BANDWIDTH")}
