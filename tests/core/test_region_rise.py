"""The region-wide test, on seeded series with a known baseline."""

import numpy as np
import pytest

from diseasemap.core.scan.region_rise import find_region_rise

WEEKDAY_FACTORS = np.array([1.4, 1.1, 1, 1, 1, 0.9, 0.6])


def build_edges(period_count, days_per_period):
    return np.datetime64("2021-01-04") + np.arange(period_count + 1) * np.timedelta64(days_per_period, "D")


def build_season(period_count, days_per_period, phase=0.0):
    return np.exp(0.5 * np.cos(2 * np.pi * np.arange(period_count) * days_per_period / 365.25 + phase))


def test_recent_doubling_is_compared_with_its_season_and_weekdays():
    baseline = 20 * build_season(400, 1) * WEEKDAY_FACTORS[np.arange(400) % 7]
    counts = np.random.default_rng(1).poisson(baseline * np.repeat([1, 2], [395, 5])).astype(float)
    rise = find_region_rise(counts, build_edges(400, 1), max_duration=28, prospective=True)
    assert rise.periods == slice(395, 400)
    assert rise.observed == counts[395:].sum()
    assert rise.expected == pytest.approx(baseline[395:].sum(), rel=0.1)
    assert rise.p_value < 1e-6


def test_past_rise_is_found_only_retrospectively():
    counts = np.full(52, 30.0)
    counts[20:24] = 60
    rise = find_region_rise(counts, build_edges(52, 7), max_duration=26, prospective=False)
    assert (rise.periods, rise.observed) == (slice(20, 24), 240)
    assert rise.expected == pytest.approx(120, rel=0.03)
    assert rise.p_value < 0.001
    recent = find_region_rise(counts, build_edges(52, 7), max_duration=8, prospective=True)
    assert recent is None or recent.p_value > 0.5


def test_exposure_explains_a_rise_and_unreported_periods_are_ignored():
    exposure = np.repeat([1.0, 0.0, 1.0, 2.0], [10, 10, 16, 4])
    rise = find_region_rise(50 * exposure, build_edges(40, 7), exposure, max_duration=20, prospective=False)
    assert rise is None or rise.p_value == 1


@pytest.mark.parametrize("counts", [[0.0] * 10, [5.0, 50.0]])
def test_series_without_a_baseline_has_no_result(counts):
    assert find_region_rise(np.array(counts), build_edges(len(counts), 7), max_duration=1, prospective=True) is None


@pytest.mark.slow
def test_overdispersed_season_is_no_alarm():
    rng = np.random.default_rng(2)
    alarm_count = 0
    for index in range(20):
        counts = rng.poisson(200 * build_season(52, 7, rng.uniform(0, 7)) * rng.gamma(25, 1 / 25, 52)).astype(float)
        rise = find_region_rise(counts, build_edges(52, 7), max_duration=26, prospective=index % 2 == 0)
        alarm_count += rise is not None and rise.p_value <= 0.05
    assert alarm_count <= 2
