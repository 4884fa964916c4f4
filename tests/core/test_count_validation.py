"""Rates and swapped fields raise DataError, and counts do not, on simulated maps."""

import numpy as np
import pytest

from diseasemap.core.rates.count_validation import (
    FieldValues,
    validate_cases,
    validate_cases_and_controls,
    validate_cases_and_population,
    validate_observed_and_expected,
)
from message_assertions import raises_message


def simulate_map(seed, area_count=100, size_sd=1.0, risk=0.002, risk_cv=0.3):
    rng = np.random.default_rng(seed)
    population = np.ceil(10_000 * rng.lognormal(0, size_sd, area_count))
    cases = rng.poisson(population * risk * rng.gamma(risk_cv**-2, risk_cv**2, area_count)).astype(float)
    return cases, FieldValues("b", population)


@pytest.mark.parametrize("area_count", [5, 15, 100, 1000])
@pytest.mark.parametrize("size_sd", [0.1, 0.5, 1.5])
@pytest.mark.parametrize("risk", [0.00005, 0.002, 0.12])
def test_integer_and_apportioned_counts_pass(area_count, size_sd, risk):
    for seed in range(20):
        cases, population = simulate_map(seed, area_count, size_sd, risk)
        apportioned = cases + population.values * risk / 10
        for values in (cases, apportioned, apportioned.round(2)):
            assert validate_cases_and_population(FieldValues("a", values), population) is None


@pytest.mark.parametrize("name", ["a", "cases"])
@pytest.mark.parametrize(("multiplier", "decimals"), [(1, 12), (100, 4), (1000, 2), (100_000, 1), (100_000, 0)])
def test_crude_rate_raises_under_any_name(name, multiplier, decimals):
    cases, population = simulate_map(1, size_sd=0.2)
    rates = (multiplier * cases / population.values).round(decimals)
    with raises_message(name=name, multiplier=multiplier, size_name="b"):
        validate_cases(FieldValues(name, rates), population)


@pytest.mark.parametrize(("name", "decimals"), [("a", 0), ("a", 1), ("cases", 1)])
def test_adjusted_rate_raises(name, decimals):
    _, population = simulate_map(2)
    rates = np.random.default_rng(3).gamma(16, 4, 100).round(decimals)
    with raises_message(name=name, size_name="b"):
        validate_cases(FieldValues(name, rates), population)


@pytest.mark.parametrize(
    "name", ["deaths", "n", "obs", "infected", "casi", "aantal", "Sterbefälle", "muertes", "病例数"]
)
def test_counts_of_a_rural_disease_pass_under_a_count_name(name):
    _, population = simulate_map(2)
    assert validate_cases_and_population(FieldValues(name, np.tile([3.0, 5.0], 50)), population) is None


@pytest.mark.parametrize("name", ["Crude Rate", "cases_per100k", "AgeAdjRate", "% obese", "SMR", "taxa", "rr"])
def test_rate_name_raises(name):
    with raises_message(name=name):
        validate_cases(FieldValues(name, np.array([3.0, 4.0])))


@pytest.mark.parametrize("name", ["prostate", "incidence", "perinatal", "rate_numerator", "operations", "SID74"])
def test_other_names_pass(name):
    assert validate_cases(FieldValues(name, np.array([3.0, 4.0]))) is None


@pytest.mark.parametrize(
    "name", ["casi_per_2019", "deaths_per_5yr", "cases per 10 years", "cases_per1", "deaths_per_area", "prev_cases"]
)
def test_period_or_area_is_not_a_multiplier(name):
    assert validate_cases(FieldValues(name, np.array([3.0, 4.0]))) is None


@pytest.mark.parametrize("multiplier", ["100", "1,000", "10 000", "100,000 people", "1k", "1M", "1e5"])
def test_power_of_ten_is_a_multiplier(multiplier):
    with raises_message(name=f"cases per {multiplier}"):
        validate_cases(FieldValues(f"cases per {multiplier}", np.array([3.0, 4.0])))


@pytest.mark.parametrize("risk", [0.00002, 0.12, 0.6])
def test_swapped_cases_and_population(risk):
    cases, population = simulate_map(4, risk=risk, risk_cv=0.1)
    with raises_message(name="b", population_name="a"):
        validate_cases_and_population(population, FieldValues("a", cases))


def test_repeats_allow_more_cases_than_population_but_not_swapped_names():
    visits, population = simulate_map(5, risk=4)
    assert validate_cases_and_population(FieldValues("visits", visits), population, allows_repeated_events=True) is None
    with raises_message(name="pop2020", other_name="visits"):
        validate_cases_and_population(FieldValues("pop2020", population.values), FieldValues("visits", visits), True)


def test_few_areas_with_more_cases_than_population_are_named():
    cases, population = FieldValues("a", np.array([1.0, 9, 2])), FieldValues("b", np.array([5.0, 5, 5]))
    assert validate_cases_and_population(cases, population).rows.tolist() == [1]


def test_observed_and_expected():
    cases, population = simulate_map(6)
    observed, expected = FieldValues("a", cases), FieldValues("e", 0.002 * population.values)
    validate_observed_and_expected(observed, expected)
    with raises_message(name="e", expected_name="a"):
        validate_observed_and_expected(expected, observed)
    with raises_message(name="b", ratio=pytest.approx(500), expected_name="e"):
        validate_observed_and_expected(population, expected)


@pytest.mark.parametrize(
    ("cases_name", "controls_name"), [("controls", "cases"), ("non_cases", "deaths"), ("pop", "cases")]
)
def test_swapped_cases_and_controls(cases_name, controls_name):
    values = np.array([1.0, 0.0])
    validate_cases_and_controls(FieldValues(controls_name, values), FieldValues(cases_name, values))
    with raises_message(name=cases_name, other_name=controls_name):
        validate_cases_and_controls(FieldValues(cases_name, values), FieldValues(controls_name, values))
