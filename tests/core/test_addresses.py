"""Households are down-weighted, and an outbreak at one address is tested against that address's history."""

import numpy as np
import pytest
from scipy import stats

from diseasemap.core.surfaces.addresses import analyse_addresses, analyse_case_days

HOUSEHOLD_SIZES = [0.75, 0.13, 0.07, 0.035, 0.015]


def simulate_cases(rng, size_probabilities=(1,), site_count=0):
    """Locations and days ago over 100 days. With `site_count`, the cases are at that many shared centroids."""
    sizes = 1 + rng.choice(len(size_probabilities), 2000, p=size_probabilities)
    x = rng.integers(site_count, size=2000) if site_count else rng.random(2000)
    days_ago = np.repeat(rng.integers(102, size=2000), sizes) - rng.integers(3, size=sizes.sum())
    in_period = (days_ago >= 0) & (days_ago < 100)
    return np.repeat(x, sizes)[in_period], days_ago[in_period]


def analyse_with_address(x, days_ago, recent_count, earlier_count=0):
    """The added address has the last rows, with its recent cases at the end."""
    added = np.append(10 + 6 * np.arange(earlier_count), np.arange(recent_count) % 5)
    x = np.append(x, np.full(added.size, -1.0))
    return analyse_addresses(x, 0 * x, np.append(days_ago, added), np.ones(x.size), 5)


@pytest.mark.parametrize("earlier_count", [0, 2, 8, 12])
def test_weight_and_evidence_are_monotone_in_the_cases_at_an_address(earlier_count):
    cases = simulate_cases(np.random.default_rng(1), HOUSEHOLD_SIZES)
    results = {count: analyse_with_address(*cases, count, earlier_count) for count in range(1, 25)}
    weights = [result.weights[-count:].sum() for count, result in results.items()]
    assert (np.diff(weights) > -1e-9).all()
    assert (np.diff([result.p_values[-1] for result in results.values()]) <= 0).all()
    assert weights[4:6] == pytest.approx([2 if earlier_count <= 10 else 5, 6])


@pytest.mark.parametrize("count", range(2, 12))
def test_six_cases_are_an_outbreak_and_five_are_a_household(count):
    result = analyse_with_address(*simulate_cases(np.random.default_rng(2), HOUSEHOLD_SIZES), count)
    assert (result.p_values[-1] <= 0.01) == (count >= 6)


def test_p_value_is_a_binomial_tail():
    x, days_ago = simulate_cases(np.random.default_rng(3))
    recent_fraction = ((days_ago < 5).sum() + 6) / (days_ago.size + 8)
    assert analyse_with_address(x, days_ago, 6, 2).p_values[-1] == pytest.approx(stats.binom.sf(5, 8, recent_fraction))


@pytest.mark.parametrize(
    ("size_probabilities", "site_count"),
    [(HOUSEHOLD_SIZES, 0), ([0.75, 0.1, 0.06, 0.04, 0.02, 0.02, 0.01], 0), ((1,), 100), (HOUSEHOLD_SIZES, 20)],
)
def test_households_and_centroids_raise_alerts_at_most_at_the_nominal_rate(size_probabilities, site_count):
    rng, alert_count = np.random.default_rng(4), 0
    for _ in range(100):
        cases = simulate_cases(rng, size_probabilities, site_count)
        alert_count += analyse_with_address(*cases, 0).p_values.min() <= 0.01
    assert alert_count <= stats.binom.ppf(0.95, 100, 0.01)


def test_long_window_counts_days_and_not_cases():
    x, days_ago = simulate_cases(np.random.default_rng(6), HOUSEHOLD_SIZES)
    x = np.append(x, [-1] * 10 + [-2] * 10)
    days_ago = np.concatenate([days_ago, np.arange(10) % 7, [0] * 5 + [12] * 5])
    result = analyse_case_days(x, 0 * x, days_ago, np.ones(x.size), 14)
    assert (result.p_values[[-11, -1]] <= 0.005).tolist() == [True, False]
    assert result.recent_cases[[-11, -1]].tolist() == [10, 10]


def test_earlier_outbreak_does_not_mask_the_next():
    x, days_ago = simulate_cases(np.random.default_rng(5), HOUSEHOLD_SIZES)
    x, days_ago = np.append(x, [7] * 6 + [8] * 9 + [9] * 30), np.append(days_ago, [20] * 6 + [40] * 9 + [60] * 30)
    assert analyse_with_address(x, days_ago, 6).p_values[-1] <= 0.01
