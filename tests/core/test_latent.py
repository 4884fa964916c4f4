"""Latent Gaussian models and count regression, against dense algebra, MCMC, R and simulation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

import reference
from diseasemap.core.latent.area_model import fit_area_model
from diseasemap.core.latent.conditional import GaussianSites, LinearPredictor
from diseasemap.core.latent.expectation_propagation import run_expectation_propagation
from diseasemap.core.latent.icar import IcarTerm, build_area_field
from diseasemap.core.latent.multifrontal import MultifrontalSolver
from diseasemap.core.latent.observation_models import BinomialModel, NegativeBinomialModel, PoissonModel
from diseasemap.core.latent.priors import LatentPrior
from diseasemap.core.latent.splines import PENALISED_TERM_COUNT, PenalisedSpline
from diseasemap.core.messages import DataError
from diseasemap.core.neighbours.graph import Graph
from diseasemap.core.neighbours.proximity import build_distance_band_graph
from diseasemap.core.regression.count_regression import fit_count_regression
from diseasemap.core.smoothing.bym2 import fit_bym2
from synthetic_maps import build_path_graph, generate_voronoi_graph, sample_smooth_field


def read_graph(data_set, area_count):
    links = reference.read_table(f"bayes_adjacency_{data_set}.csv")
    return Graph.from_links(area_count, links.i, links.j)


@pytest.mark.parametrize("max_distance", [0.5, 1, 2.5])
def test_multifrontal_solver_matches_the_dense_inverse(max_distance):
    rng = np.random.default_rng(1)
    field = build_area_field(build_distance_band_graph(generate_voronoi_graph(700)[1], max_distance))
    matrix, off_diagonal = np.zeros((700, 700)), rng.normal(size=field.first.size)
    matrix[field.first, field.second] = matrix[field.second, field.first] = off_diagonal
    matrix += np.diag(np.abs(matrix).sum(axis=1) + rng.random(700))
    right_hand_sides, inverse = rng.normal(size=(700, 3)), np.linalg.inv(matrix)
    solver = MultifrontalSolver(700, field.second, field.first, 3)
    result = solver.solve(matrix.diagonal(), off_diagonal, right_hand_sides)
    assert result.log_determinant == pytest.approx(np.linalg.slogdet(matrix)[1])
    assert_allclose(result.solution, inverse @ right_hand_sides, atol=1e-10)
    assert_allclose(result.inverse_diagonal, inverse.diagonal())
    assert_allclose(result.inverse_off_diagonal, inverse[field.first, field.second], atol=1e-12)


@pytest.mark.parametrize(
    ("case", "data_set"),
    [
        ("scotland_lip", "scotland_lip"),
        ("scotland_lip_aff", "scotland_lip"),
        ("nc_sids74", "nc_sids"),
        ("nc_sids74_sparse", "nc_sids"),
    ],
)
def test_bym2_matches_long_mcmc_runs(case, data_set):
    mcmc = reference.read_table(f"bayes_bym2_{case}.csv")
    parameters = reference.read_json(f"bayes_bym2_{case}.json")["parameters"]
    covariates = reference.read_covariates(data_set) if case.endswith("aff") else {}
    result = fit_bym2(mcmc.y, mcmc.expected, read_graph(data_set, len(mcmc)), covariates)
    assert (np.abs(result.rr - mcmc["mean"]) / mcmc.sd).max() < 0.02
    for quantile, expected in ((result.low, mcmc.q025), (result.median, mcmc.q50), (result.high, mcmc.q975)):
        assert (np.abs(quantile - expected) / mcmc.sd).max() < 0.08
    exceedance = [result.compute_exceedance(1), result.compute_exceedance(1.5)]
    assert_allclose(exceedance, [mcmc.p_gt_1, mcmc.p_gt_1_5], atol=0.01)
    estimates = [result.area_sd, result.spatial_fraction, *result.effects.estimates]
    for name, estimate in zip(["sigma", "phi", "intercept", *covariates], estimates):
        assert estimate == pytest.approx(parameters[name]["mean"], abs=0.03 * parameters[name]["sd"])


def test_splines_and_the_icar_field_match_mgcv():
    mgcv = reference.read_table("bayes_star_ny_leukemia.csv")
    penalties = reference.read_json("bayes_star_ny_leukemia.json")["precision_on_unscaled_penalty"]
    data, names = reference.read_table("ny_leukemia.csv"), ("PEXPOSURE", "PCTAGE65P")
    bases = [
        np.column_stack([values - values.mean(), PenalisedSpline.from_values(values).evaluate_basis(values)])
        for values in (data[name].to_numpy() for name in names)
    ]
    design = np.column_stack([np.ones(281), data.PCTOWNHOME, *bases])
    spline_precisions = ([1e-10] + [penalties[f"s({name})"]] * PENALISED_TERM_COUNT for name in names)
    field = build_area_field(read_graph("ny_leukemia", 281))
    prior = LatentPrior(
        np.concatenate([[1e-10] * 2, *spline_precisions]),
        IcarTerm.build_unscaled(field).build_precision(1 / penalties["s(f)"]),
    )
    observations = PoissonModel(mgcv.y.to_numpy(float), mgcv.expected.to_numpy(), np.zeros(281))
    linear_predictor, predictor = LinearPredictor(design, field, np.arange(281)), observations.initial_predictor
    # Newton's method converges to the mode of the penalised likelihood.
    for _ in range(15):
        score, information = observations.compute_derivatives(predictor, prior.shape)
        mode = linear_predictor.compute_posterior(prior, GaussianSites(information, score + information * predictor))
        predictor = mode.mean
    assert_allclose(
        [mode.mean, np.sqrt(mode.variance), mode.field_mean], mgcv[["log_rr", "log_rr_se", "f_spatial"]].T, atol=1e-6
    )
    for name, basis, start in zip(names, bases, (2, 3 + PENALISED_TERM_COUNT)):
        terms = slice(start, start + 1 + PENALISED_TERM_COUNT)
        standard_errors = np.sqrt(((basis @ mode.covariance[terms, terms]) * basis).sum(axis=1))
        expected = mgcv[[f"f_{name.lower()}", f"f_{name.lower()}_se"]].T
        assert_allclose([basis @ mode.coefficients[terms], standard_errors], expected, atol=1e-6)


@pytest.mark.parametrize("family", [PoissonModel, NegativeBinomialModel, BinomialModel])
def test_gradient_matches_finite_differences_of_the_log_posterior(family):
    (graph, coordinates), rng = generate_voronoi_graph(60), np.random.default_rng(1)
    covariate = rng.random(60)
    cases = rng.binomial(30, special.expit(sample_smooth_field(coordinates, 2, rng))).astype(float)
    spline = PenalisedSpline.from_values(covariate)
    design = np.column_stack([np.ones(60), covariate, spline.evaluate_basis(covariate)])
    mode = fit_area_model(family(cases, np.full(60, 30.0), np.zeros(60)), design, [spline], graph).posterior.points[0]

    def evaluate_precisely(hyperparameters):
        point = mode
        for _ in range(6):
            point = run_expectation_propagation(mode.model, hyperparameters, point.sites, lambda: None)
        return point

    centre = mode.hyperparameters + 0.3
    expected = [
        (evaluate_precisely(centre + step).log_posterior - evaluate_precisely(centre - step).log_posterior) / 0.02
        for step in 0.01 * np.eye(3)
    ]
    assert_allclose(evaluate_precisely(centre).gradient, expected, atol=0.003)


@pytest.mark.parametrize("binomial", [False, True])
@pytest.mark.slow
def test_bym2_intervals_have_nominal_coverage_with_missing_counts_and_islands(binomial):
    (graph, coordinates), rng = generate_voronoi_graph(1500), np.random.default_rng(1)
    truth = special.expit(-1 + 0.4 * sample_smooth_field(coordinates, 4, rng) + 0.15 * rng.normal(size=1500))
    population = np.ceil(30 * rng.lognormal(0, 0.8, 1500))
    cases = rng.binomial(population.astype(int), truth) if binomial else rng.poisson(population * truth)
    is_missing = (rng.random(1500) < 0.2) | (coordinates.points[:, 0] < 2)
    graph_with_islands = build_distance_band_graph(coordinates, 1.2)
    for counts, neighbours in ((cases, graph_with_islands), (np.where(is_missing, np.nan, cases), graph)):
        result = fit_bym2(counts, 0.3 * population, neighbours, trials=population if binomial else None)
        is_covered = (0.3 * result.low < truth) & (truth < 0.3 * result.high)
        assert 0.92 < is_covered[~is_missing].mean() < 0.99
        assert is_covered[is_missing].mean() > 0.9
    assert (result.is_predicted == is_missing).all()


def test_bym2_gives_risk_1_for_constant_counts_with_or_without_neighbours():
    for graph in (build_path_graph(300), Graph.from_links(300, (), ())):
        result = fit_bym2(np.full(300, 50), np.full(300, 50), graph)
        assert_allclose(result.rr, 1, atol=0.002)
        assert_allclose(result.compute_exceedance(1), 0.5, atol=0.02)


@pytest.mark.parametrize("seed", range(12))
def test_bym2_converges_for_extreme_counts(seed):
    rng = np.random.default_rng(seed)
    area_count = int(rng.choice([3, 10, 80]))
    expected = rng.lognormal(rng.uniform(1, 10), rng.uniform(0, 3), area_count)
    cases = rng.poisson(expected * rng.lognormal(0, rng.choice([0, 1, 3]), area_count)) + 4
    result = fit_bym2(cases, expected, build_path_graph(area_count))
    assert ((result.low > 0) & (result.low < result.median) & (result.median < result.high)).all()
    assert_allclose(result.rr[cases > 1e4], result.smr[cases > 1e4], rtol=0.05)


@pytest.mark.parametrize("fit_model", [fit_bym2, fit_count_regression])
@pytest.mark.parametrize(
    ("cases", "covariates", "expected_values"),
    [
        pytest.param([0] * 6, {}, {}, id="no cases"),
        pytest.param([0, 1, 2, 0, 3, 1], {}, {"minimum": 10, "case_count": 7}, id="few cases"),
        pytest.param(
            [9] * 6,
            {"a": [1, 2, 3, 4, 5, 7], "b": [2, 4, 6, 8, 10, 14]},
            {"name": "b", "other_names": "'a'"},
            id="collinearity",
        ),
        pytest.param([0, 0, 0, 9, 12, 8], {"a": [0, 0, 0, 1, 1, 1]}, {"names": "a"}, id="separation"),
    ],
)
def test_unidentifiable_models_raise_an_error(fit_model, cases, covariates, expected_values):
    with pytest.raises(DataError) as error:
        fit_model(cases, [1] * 6, graph=build_path_graph(6), covariates=covariates)
    assert error.value.message.values == expected_values


@pytest.mark.parametrize("data_set", reference.DATA_SETS)
@pytest.mark.parametrize(("family", "negative_binomial"), [("poisson", False), ("nb_tight", True)])
def test_poisson_and_negative_binomial_regression_match_r(data_set, family, negative_binomial):
    data = reference.read_table(f"{data_set}_smr.csv")
    expected = reference.read_json(f"{data_set}_glm.json")["cov"][family]
    covariates = reference.read_covariates(data_set)
    result = fit_count_regression(data.Y, data.E, covariates, negative_binomial=negative_binomial)
    assert_allclose(result.effects.estimates, list(expected["coef"].values()), rtol=1e-6)
    assert_allclose(result.effects.standard_errors, list(expected["se"].values()), rtol=1e-6)
    if expected["loglik"]:
        aic = 2 * (len(expected["coef"]) + negative_binomial - expected["loglik"])
        assert result.information_criterion == pytest.approx(aic, rel=1e-6)


def test_logistic_regression_matches_r():
    data, expected = reference.read_table("nc_sids.csv"), reference.read_json("nc_sids_binomial_glm.json")
    covariates = reference.read_covariates("nc_sids")
    result = fit_count_regression(data.SID74, 0.002 * data.BIR74, covariates, trials=data.BIR74)
    assert_allclose(
        [*result.effects.estimates, *result.effects.standard_errors, result.information_criterion],
        [*expected["coef"], *expected["se"], expected["aic"]],
        rtol=1e-6,
    )


@pytest.mark.slow
def test_area_effects_restore_coverage_when_residuals_are_autocorrelated():
    (graph, coordinates), rng, is_covered = generate_voronoi_graph(120), np.random.default_rng(1), []
    for _ in range(150):
        exposure = 0.8 * sample_smooth_field(coordinates, 2, rng) + 0.6 * rng.normal(size=120)
        expected = 20 * rng.lognormal(-0.32, 0.8, 120)
        log_risk = 0.2 * exposure + 0.3 * sample_smooth_field(coordinates, 2, rng) + 0.1 * rng.normal(size=120)
        cases = rng.poisson(expected * np.exp(log_risk))
        results = (fit_count_regression(cases, expected, {"x": exposure}, graph=option) for option in (graph, None))
        ratios = (result.effects.compute_ratios(0.95)[:, 1] for result in results)
        is_covered.append([low < np.exp(0.2) < high for _, low, high in ratios])
    with_area_effects, without_area_effects = np.mean(is_covered, axis=0)
    print(f"coverage {with_area_effects:.3f}, without area effects {without_area_effects:.3f}")
    assert with_area_effects >= 0.9 > without_area_effects


@pytest.mark.slow
def test_spline_recovers_a_sine_and_lowers_the_information_criterion():
    (graph, coordinates), rng = generate_voronoi_graph(600), np.random.default_rng(1)
    covariate, expected = rng.uniform(0, 6, 600), 20 * rng.lognormal(-0.32, 0.8, 600)
    cases = rng.poisson(expected * np.exp(0.4 * np.sin(covariate) + 0.2 * sample_smooth_field(coordinates, 4, rng)))
    linear, spline = (
        fit_count_regression(cases, expected, {"x": covariate}, spline_names=names, graph=graph)
        for names in ([], ["x"])
    )
    (curve,) = spline.curves
    errors = np.abs(curve.log_risk - 0.4 * (np.sin(curve.values) - np.sin(covariate).mean()))
    assert errors.max() < 0.08
    assert (errors < 1.96 * curve.standard_error).mean() > 0.85
    assert spline.information_criterion < linear.information_criterion - 100


def test_bayesian_criterion_matches_the_aic_for_a_linear_effect():
    rng = np.random.default_rng(1)
    covariate, expected = rng.normal(size=400), rng.uniform(5, 20, 400)
    cases = rng.poisson(expected * np.exp(0.3 * covariate) * rng.gamma(8, 1 / 8, 400))
    glm, bayesian = (
        fit_count_regression(cases, expected, {"x": covariate}, spline_names=names) for names in ([], ["x"])
    )
    assert bayesian.information_criterion == pytest.approx(glm.information_criterion, abs=4)


@pytest.mark.parametrize("seed", [2, 49, 113, 125])
def test_covariate_outlier_does_not_give_an_extreme_fitted_value(seed):
    rng = np.random.default_rng(seed)
    cases, covariate = rng.poisson(np.full(100, 0.6)), rng.lognormal(0, 1.5, 100)
    assert fit_count_regression(cases, np.full(100, 0.6), {"x": covariate}, spline_names=["x"]).fitted.max() < 3 * 0.6


@pytest.mark.parametrize("negative_binomial", [False, True])
def test_fitted_counts_include_the_independent_effects(negative_binomial):
    cases = np.random.default_rng(1).poisson(500 * np.random.default_rng(2).lognormal(0, 0.4, 60))
    graph = build_path_graph(60)
    result = fit_count_regression(cases, np.full(60, 500), {}, graph=graph, negative_binomial=negative_binomial)
    assert_allclose(result.fitted, cases, rtol=0.06)
