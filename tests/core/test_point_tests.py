"""The case-control and space-time tests against R, brute force and simulation."""

import numpy as np
import pytest
from numpy.random import default_rng
from scipy.spatial.distance import cdist

import reference
from diseasemap.core.clusters import mantel, space_time_counts
from diseasemap.core.clusters.case_control import run_case_control_tests
from diseasemap.core.clusters.space_time import run_space_time_tests
from diseasemap.core.geometry.coordinates import Coordinates
from diseasemap.core.stats.permutation import compute_extreme_ranks
from message_assertions import raises_message


def assert_within_monte_carlo_error(p, target):
    assert abs(p - target) <= 4 * np.sqrt(2 * target * (1 - target) / 9999)


def compute_neighbour_weights(distances, k):
    others = distances + np.diag(np.full(len(distances), np.inf))
    kth_distances = np.sort(others, axis=1)[:, [k - 1]]
    is_nearer, is_tied = others < kth_distances, others == kth_distances
    return is_nearer + is_tied * (k - is_nearer.sum(axis=1, keepdims=True)) / is_tied.sum(axis=1, keepdims=True)


def test_cuzick_edwards_agrees_with_smacpod():
    data = reference.read_table("scan_input_humberside_points.csv")
    cases = data["case"].to_numpy(float)
    result = run_case_control_tests(Coordinates.from_planar(data.xj, data.yj), cases, 1 - cases, 9999, default_rng(1))
    for actual, target in zip(
        result.cuzick_edwards.by_k, reference.read_json("scan_cuzick_edwards_humberside.json")["jittered"]
    ):
        assert actual.statistic == target["T"]
        assert_within_monte_carlo_error(actual.p_value, target["p_mc_9999"])


@pytest.mark.parametrize("setting", range(3))
@pytest.mark.slow
def test_knox_and_mantel_agree_with_surveillance_and_vegan(setting, monkeypatch):
    if setting:
        # Mantel's test does not depend on the thresholds, so once is enough.
        monkeypatch.setattr(mantel, "MAX_CASE_COUNT", 0)
    data = reference.read_table("imdepi.csv").query("type == 'B'")
    targets = reference.read_json("scan_knox_mantel_imdepi.json")
    knox, coordinates = targets["knox"][setting], Coordinates.from_planar(data.x, data.y)
    thresholds = {"distance": 1000 * knox["km"], "days": knox["days"]}
    result = run_space_time_tests(
        coordinates, data.time.to_numpy(), np.ones(336), 9999, default_rng(setting), neighbour_count=1, **thresholds
    )
    assert result.knox.close_pairs.statistic == knox["close_both"]
    assert result.knox.expected == pytest.approx(knox["expected"], rel=1e-9)
    assert_within_monte_carlo_error(result.knox.close_pairs.p_value, knox["p_times_permuted_9999"])
    assert setting or len(result.mantel) == 2
    for actual, target in zip(result.mantel, targets["mantel"]):
        assert actual.statistic == pytest.approx(target["r"], rel=1e-9)
        assert_within_monte_carlo_error(actual.p_value, target["p_9999"])


@pytest.mark.parametrize("seed", range(8))
def test_case_control_statistics_match_brute_force_with_ties(seed):
    points = default_rng(seed).integers(6, size=(25, 2)).astype(float)
    cases, controls = default_rng(seed + 50).poisson(0.8, (2, 25))
    result = run_case_control_tests(
        Coordinates(points), 1.0 * cases, 1.0 * controls, 19, default_rng(1), max_distance=5
    )
    individuals = np.vstack([np.repeat(points, cases, axis=0), np.repeat(points, controls, axis=0)])
    distances, is_case = cdist(individuals, individuals), np.arange(len(individuals)) < cases.sum()
    for k, actual in enumerate(result.cuzick_edwards.by_k, 1):
        assert actual.statistic == pytest.approx(compute_neighbour_weights(distances, k)[is_case][:, is_case].sum())
    for group, actual in ((is_case, result.k_functions.case_k), (~is_case, result.k_functions.control_k)):
        pair_distances = distances[group][:, group][np.triu_indices(group.sum(), 1)]
        assert actual == pytest.approx([np.mean(pair_distances <= limit) for limit in result.k_functions.distances])


@pytest.mark.parametrize("uses_table", [False, True])
@pytest.mark.parametrize("seed", range(6))
def test_space_time_statistics_match_brute_force_with_ties(seed, uses_table, monkeypatch):
    monkeypatch.setattr(space_time_counts.SpaceTimeCases, "is_table_preferred", lambda *_: uses_table)
    rng = default_rng(seed)
    points, days = 1000.0 * rng.integers(6, size=(35, 2)), rng.integers(30, size=35)
    counts = rng.poisson(1, 35)
    result = run_space_time_tests(
        Coordinates(points), 1.0 * days, 1.0 * counts, 19, default_rng(1), distance=3000, days=4
    )
    points, days = np.repeat(points, counts, axis=0), np.repeat(days, counts)
    space, time = cdist(points, points), np.abs(days - days[:, None])
    for k, actual in enumerate(result.jacquez.by_k, 1):
        assert actual.statistic == pytest.approx(
            (compute_neighbour_weights(space, k) * compute_neighbour_weights(time, k)).sum()
        )
    space, time = (matrix[np.triu_indices(days.size, 1)] for matrix in (space, time))
    is_close_in_space, is_close_in_time = (
        1 * (space <= result.k_function.distances[:, None]),
        1 * (time <= result.k_function.time_lags[:, None]),
    )
    assert (result.k_function.observed == is_close_in_space @ is_close_in_time.T).all()
    assert result.k_function.expected == pytest.approx(
        np.outer(is_close_in_space.sum(axis=1), is_close_in_time.mean(axis=1))
    )
    assert result.knox.close_pairs.statistic == ((space <= 3000) & (time <= 4)).sum()
    assert result.mantel[0].statistic == pytest.approx(np.corrcoef(space, time)[0, 1])


def test_extreme_ranks_are_lexicographic_in_sorted_p_values():
    ranks = compute_extreme_ranks(np.array([[9.0, 5], [1, 9], [2, 2], [2, 2]]))
    assert ranks[0] > ranks[1] > ranks[2] == ranks[3]


def sample_coordinates(rng, size):
    """A scale mixture of normals, rounded so that coordinates repeat."""
    return Coordinates((rng.normal(size=(size, 2)) * rng.choice([500, 3000], (size, 1))).round(-2))


def simulate_case_control_p_values(rng):
    cases = 1.0 * (rng.permutation(120) < 40)
    result = run_case_control_tests(sample_coordinates(rng, 120), cases, 1 - cases, 99, rng, neighbour_count=5)
    return [result.p_value, result.cuzick_edwards.combined.p_value, result.k_functions.overall.p_value]


def simulate_space_time_p_values(rng):
    result = run_space_time_tests(
        sample_coordinates(rng, 80), rng.normal(0, 60, 80).round(), np.ones(80), 99, rng, neighbour_count=5
    )
    components = [result.knox.close_pairs, *result.mantel, result.jacquez.combined, result.k_function.overall]
    return [result.p_value, *(component.p_value for component in components)]


@pytest.mark.parametrize("simulate_p_values", [simulate_case_control_p_values, simulate_space_time_p_values])
@pytest.mark.slow
def test_null_rejection_rate_is_nominal(simulate_p_values):
    rates = np.mean([np.array(simulate_p_values(default_rng(seed))) <= 0.05 for seed in range(700)], axis=0)
    assert ((rates >= 0.03) & (rates <= 0.07)).all(), rates


def test_simulated_outbreak_is_detected_for_any_row_order_and_thread_count(monkeypatch):
    points, days, is_case = (
        sample_coordinates(default_rng(1), 300).points,
        1.0 * default_rng(2).integers(365, size=300),
        1.0 * (np.arange(300) < 60),
    )
    points[:20], days[:20] = points[:20] / 20 + 2000, days[:20] // 50

    def run_both_tests(rows):
        coordinates = Coordinates(points[rows])
        return (
            run_case_control_tests(coordinates, is_case[rows], 1 - is_case[rows], 999, default_rng(1)),
            run_space_time_tests(coordinates, days[rows], np.ones(300), 999, default_rng(1)),
        )

    reference_results = run_both_tests(np.arange(300))
    assert max(result.p_value for result in reference_results) <= 0.002
    monkeypatch.setattr("os.cpu_count", lambda: 1)
    assert repr(run_both_tests(default_rng(3).permutation(300))) == repr(reference_results)


def test_oversized_input_raises():
    coordinates, is_case = Coordinates(default_rng(1).random((8000, 2))), np.arange(8000) % 2.0
    with raises_message(parameter="DISTANCE", distance=1):
        run_case_control_tests(coordinates, is_case, 1 - is_case, 999, default_rng(1), max_distance=1)
    with raises_message(parameter="SIMULATIONS", value=999_999):
        run_case_control_tests(coordinates, is_case, 1 - is_case, 999_999, default_rng(1), max_distance=0.01)
