"""Scan statistics against SaTScan, FleXScan, brute force and simulation."""

import itertools
import os

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import reference
from diseasemap.core.feedback import NULL_FEEDBACK
from diseasemap.core.geometry.circles import Circles, Sites
from diseasemap.core.geometry.coordinates import Coordinates
from diseasemap.core.messages import Message
from diseasemap.core.neighbours import proximity
from diseasemap.core.neighbours.graph import Graph
from diseasemap.core.scan.cylinders import CylinderWindows
from diseasemap.core.scan.engine import compute_gumbel_p_value, compute_maxima
from diseasemap.core.scan.flexible import FlexibleWindows
from diseasemap.core.scan.likelihood import HIGH, LOW
from diseasemap.core.scan.models import build_bernoulli_data, build_permutation_data, build_poisson_data
from diseasemap.core.scan.scans import FlexibleSettings, ScanSettings, run_space_time_scan, run_spatial_scan
from message_assertions import raises_message
from synthetic_maps import generate_voronoi_graph


def read_planar(data):
    return Coordinates.from_planar(data.x, data.y)


def read_geographic(data):
    return Coordinates.from_geographic(data.lon.to_numpy(), data.lat.to_numpy())


def assert_matches_satscan(result, ids, name, unit=1):
    target = reference.read_json(f"scan_satscan_{name}.json")
    actual = {
        frozenset(ids[rows]): (cluster, radius, ids[rows[0]])
        for cluster, rows, radius in zip(result.clusters, result.member_indices, result.radii)
    }
    # The length of the list depends on the minimum of the simulated maxima.
    for rank, target_cluster in enumerate(item for item in target["clusters"] if item["p_99999"] < 0.995):
        cluster, radius, centre = actual[frozenset(target_cluster["members"])]
        assert result.clusters[rank].llr == pytest.approx(cluster.llr) == pytest.approx(target_cluster["llr"], abs=1e-6)
        assert cluster.observed == target_cluster["observed"]
        assert [cluster.expected, cluster.relative_risk] == pytest.approx(
            [target_cluster["expected_recomputed"], target_cluster["rr_recomputed"]], rel=1e-9
        )
        # Where two centres give the same members, the smaller circle is reported.
        if radius / unit > target_cluster["radius"] - 0.005 or centre == target_cluster["centre"]:
            assert radius / unit == pytest.approx(target_cluster["radius"], abs=0.005)
        p = target_cluster["p_99999"]
        assert cluster.p_value == pytest.approx(p, abs=4 * np.sqrt(p * (1 - p) / 999) + 0.002)
        assert compute_gumbel_p_value(cluster.llr, np.array(target["null_max_llr_999"])) == pytest.approx(
            target_cluster["p_gumbel_recomputed"], rel=1e-3
        )
    null = target["null_max_llr_99999"]
    assert result.maxima.mean() == pytest.approx(null["mean"], abs=4 * null["sd"] / np.sqrt(999))
    return target["clusters"]


@pytest.mark.parametrize(
    ("name", "file_name", "read_coordinates", "fraction"),
    [
        ("nc_sids", "scan_input_nc_sids.csv", read_planar, 0.5),
        ("nc_sids_10pct", "scan_input_nc_sids.csv", read_planar, 0.1),
        ("nc_sids_latlon", "scan_input_nc_sids.csv", read_geographic, 0.5),
        ("neast", "neast.csv", read_planar, 0.5),
    ],
)
def test_poisson_scan_matches_satscan(name, file_name, read_coordinates, fraction):
    data = reference.read_table(file_name)
    result = run_spatial_scan(data.cases, data.population, read_coordinates(data), ScanSettings(max_fraction=fraction))
    assert_matches_satscan(result, data.id.to_numpy(), name, 1000 if read_coordinates is read_geographic else 1)


def test_bernoulli_scan_matches_satscan():
    data = reference.read_table("humberside.csv")
    result = run_spatial_scan(data.cases, data.cases + data.controls, read_planar(data), ScanSettings(), bernoulli=True)
    assert_matches_satscan(result, data.id.to_numpy(), "humberside")


def test_retrospective_scan_matches_satscan():
    rows, counties = reference.read_table("scan_input_nm_brain.csv"), reference.read_table("nm_brain_locations.csv")
    cases, expected = (
        rows.pivot_table(field, "year", "id")[counties.id].to_numpy(float) for field in ("cases", "expected")
    )
    result = run_space_time_scan(cases, expected, read_geographic(counties), ScanSettings(), max_duration=9)
    for actual, target in zip(
        result.clusters, assert_matches_satscan(result, counties.id.to_numpy(), "nm_brain", 1000)
    ):
        years = actual.window.periods
        assert (f"{1973 + years.start}/1/1", f"{1972 + years.stop}/12/31") == (target["start"], target["end"])


def test_prospective_permutation_scan_matches_satscan():
    rows, zip_codes = reference.read_table("nyc_fever_cases.csv"), reference.read_table("nyc_fever_locations.csv")
    cases = pd.crosstab(rows.date.str[-2:].astype(int), rows.id).reindex(
        range(1, 25), columns=zip_codes.id, fill_value=0
    )
    result = run_space_time_scan(
        cases.to_numpy(float),
        None,
        read_geographic(zip_codes),
        ScanSettings(max_radius=3000),
        max_duration=7,
        prospective=True,
    )
    for actual, target in zip(
        result.clusters, assert_matches_satscan(result, zip_codes.id.to_numpy(), "nyc_fever", 1000)
    ):
        assert f"2001/11/{actual.window.periods.start + 1}" == target["start"]


def test_maxima_match_satscan_on_its_replicates():
    data = reference.read_table("scan_input_nc_sids.csv")
    replicates = reference.read_table("scan_satscan_nc_sids_replicates.csv")
    scan_data = build_poisson_data(data.cases.to_numpy(float)[None], data.population.to_numpy(float)[None])
    windows = CylinderWindows(Circles(read_planar(data), scan_data.sizes, 667 / 2), [(0, 1)], Message(""))
    actual = compute_maxima(
        replicates[data.id].to_numpy().T[None].copy(), scan_data.null_model, windows, (HIGH,), NULL_FEEDBACK
    )
    assert_allclose(actual, replicates.max_llr, atol=1e-6, rtol=0)


@pytest.mark.parametrize("run", range(4))
def test_flexible_scan_matches_flexscan(run):
    data = reference.read_table("scan_input_nc_sids.csv")
    target = reference.read_json("scan_rflexscan_nc_sids.json")["runs"][run]
    links = reference.read_table("scan_adjacency_nc_sids.csv")
    graph = Graph.from_links(100, *(pd.Index(data.id).get_indexer(ids.astype(str)) for _, ids in links.items()))
    flexible_settings = FlexibleSettings(
        graph, target["K"], target["ralpha"] if target["stattype"] == "RESTRICTED" else None
    )
    result = run_spatial_scan(
        data.cases, data.population, read_planar(data), ScanSettings(), flexible=flexible_settings
    )
    for rank, target_cluster in enumerate(item for item in target["clusters"] if item["p"] < 0.99):
        assert set(data.id[result.member_indices[rank]]) == set(target_cluster["members"])
        assert result.clusters[rank].llr == pytest.approx(target_cluster["llr"], rel=1e-9)
        p = target_cluster["p"]
        assert result.clusters[rank].p_value == pytest.approx(p, abs=4 * np.sqrt(2 * p * (1 - p) / 999))


def compute_reference_llrs(counts, expected, total, population, sides):
    """Kulldorff's (1997) log likelihood ratio of one window, for each map."""
    if population is None:
        llrs = special.rel_entr(counts, expected) + special.rel_entr(total - counts, total - expected)
    else:

        def compute_log_likelihood(cases, trials):
            return special.rel_entr(cases, trials) + special.rel_entr(trials - cases, trials)

        inside = round(expected * population / total)
        llrs = (
            compute_log_likelihood(counts, inside)
            + compute_log_likelihood(total - counts, population - inside)
            - compute_log_likelihood(total, population)
        )
    is_high, is_low = (counts > expected + 1e-9) & (counts >= 2), counts < expected - 1e-9
    return np.where((is_high & (HIGH in sides)) | (is_low & (LOW in sides)), llrs, 0)


def generate_small_input(seed, periods):
    """On a grid, so that distances tie, and with sizes from far under one case to thousands."""
    rng = np.random.default_rng(seed)
    coordinates = Sites.from_coordinates(
        Coordinates(rng.integers(0, 7, (rng.integers(4, 40), 2)).astype(float))
    ).coordinates
    population = np.ceil(rng.lognormal(rng.uniform(0, 9), rng.uniform(0, 2), (periods, len(coordinates))))
    cases = rng.binomial(population.astype(int), rng.choice([0.01, 0.1, 0.5, 0.9])).astype(float)
    cases[0, :2], population[0, :2] = 1, population[0, :2] + 2
    if periods == 1:
        data = build_bernoulli_data(cases[0], population[0]) if seed % 2 else build_poisson_data(cases, population)
    else:
        data = (
            build_permutation_data(cases)
            if seed % 2
            else build_poisson_data(cases, population, by_period=seed % 4 == 0)
        )
    circles = Circles(coordinates, data.sizes, rng.uniform(0.1, 0.5) * data.sizes.sum(), rng.choice([2, 3.5, np.inf]))
    counts = np.moveaxis(np.concatenate([data.cases[None].astype(int), data.null_model.sample_maps(60, rng)]), 0, 2)
    return data, circles, counts, [(HIGH,), (LOW,), (HIGH, LOW)][seed % 3]


def sort_sites_by_distance(circles, centre):
    distances = circles.coordinates.compute_distances(centre, np.arange(len(circles.coordinates)))
    return [site for site in np.argsort(distances, kind="stable") if distances[site] <= circles.max_radius]


def assert_matches_brute_force(data, windows, counts, sides, all_windows):
    maxima = np.zeros(counts.shape[2])
    for sites, periods, is_allowed in all_windows:
        inside, expected = counts[periods, sites].sum(axis=(0, 1)), data.expected[periods, sites].sum()
        llrs = compute_reference_llrs(
            inside, expected, data.likelihood.total_cases, data.likelihood.total_trials, sides
        )
        maxima = np.maximum(maxima, llrs * is_allowed(sites, inside > expected))
    assert_allclose(
        compute_maxima(counts.copy(), data.null_model, windows, sides, NULL_FEEDBACK), maxima, rtol=1e-6, atol=1e-7
    )
    disjoint_windows = list(windows.find_disjoint_windows(data, sides, 1e-6, NULL_FEEDBACK))
    cells = np.zeros(data.cases.shape)
    for window in disjoint_windows:
        cells[window.periods, window.sites] += 1
    assert cells.max() == (maxima[0] > 1e-6)
    for first in disjoint_windows[:1]:
        sums = (values[first.periods, first.sites].sum() for values in (data.cases, data.expected))
        assert data.likelihood.compute_two_sided_llr(*sums) == pytest.approx(maxima[0], abs=1e-7)


@pytest.mark.parametrize("periods", [1, 3])
@pytest.mark.slow
def test_cylinders_match_brute_force(periods):
    for seed in range(60 // periods):
        data, circles, counts, sides = generate_small_input(seed, periods)
        spans = list(itertools.combinations(range(periods + 1), 2))
        paths = [sort_sites_by_distance(circles, centre) for centre in range(len(circles.coordinates))]
        discs = [
            path[: k + 1]
            for path in paths
            for k in range(len(path))
            if data.sizes[path[: k + 1]].sum() <= circles.max_size
        ]
        all_windows = [(sites, slice(*span), lambda *_: 1) for sites in discs for span in spans]
        assert_matches_brute_force(data, CylinderWindows(circles, spans, Message("")), counts, sides, all_windows)


@pytest.mark.parametrize("restriction", [None, 0.3])
@pytest.mark.slow
def test_flexible_windows_match_brute_force(restriction):
    for seed in range(12):
        data, circles, counts, sides = generate_small_input(seed, 1)
        graph = proximity.build_knn_graph(circles.coordinates, 2)
        mean, population = data.expected.T, data.likelihood.total_trials
        fraction = data.likelihood.total_cases / (population or 1)
        distribution = stats.binom((mean / fraction).round(), fraction) if population else stats.poisson(mean)
        mid_p = distribution.sf(counts[0]) + distribution.pmf(counts[0]) / 2

        def is_allowed(sites, is_high, mid_p=mid_p):
            return (np.where(is_high, mid_p[sites], 1 - mid_p[sites]) < (restriction or 2)).all(axis=0)

        all_windows = []
        for centre, *others in (sort_sites_by_distance(circles, centre)[:5] for centre in range(len(graph))):
            for is_member in itertools.product([False, True], repeat=len(others)):
                sites = np.array([centre, *itertools.compress(others, is_member)])
                if (
                    data.sizes[sites].sum() <= circles.max_size
                    and not graph.select_subgraph(sites).component_labels.any()
                ):
                    all_windows.append((sites, slice(0, 1), is_allowed))
        assert_matches_brute_force(data, FlexibleWindows(circles, graph, 5, restriction), counts, sides, all_windows)


def scan_null_maps(kind):
    (graph, coordinates), rng = generate_voronoi_graph(12 if kind == "flexible" else 25), np.random.default_rng(1)
    for seed in range(600):
        settings = ScanSettings((HIGH, LOW) if kind == "both sides" else (HIGH,), simulation_count=39, seed=seed)
        population = np.ceil(40 * rng.lognormal(0, 1, len(coordinates)))
        if kind in ("permutation", "trend"):
            cases = rng.poisson(0.05 * np.outer([1, 3, 2, 5], population)).astype(float)
            baseline = None if kind == "permutation" else np.tile(population, (4, 1))
            yield run_space_time_scan(
                cases, baseline, coordinates, settings, max_duration=2, prospective=True, by_period=True
            )
        else:
            cases = rng.binomial(population.astype(int), 0.4) if kind == "bernoulli" else rng.poisson(0.1 * population)
            flexible_settings = FlexibleSettings(graph, 5) if kind == "flexible" else None
            yield run_spatial_scan(
                cases, population, coordinates, settings, bernoulli=kind == "bernoulli", flexible=flexible_settings
            )


@pytest.mark.parametrize("kind", ["both sides", "bernoulli", "flexible", "permutation", "trend"])
@pytest.mark.slow
def test_null_rejection_rate_is_nominal(kind):
    rejection_rate = np.mean(
        [any(cluster.p_value <= 0.05 for cluster in result.clusters) for result in scan_null_maps(kind)]
    )
    assert 0.03 <= rejection_rate <= 0.07


@pytest.mark.parametrize("flexible", [False, True])
@pytest.mark.slow
def test_maxima_are_independent_of_thread_count_and_row_order(flexible, monkeypatch):
    (graph, coordinates), rng = generate_voronoi_graph(300), np.random.default_rng(1)
    population = rng.lognormal(0, 1, 300)
    cases, results = rng.poisson(5 * population) / 1.3, []
    for threads, order in ((1, np.arange(300)), (5, rng.permutation(300))):
        monkeypatch.setattr(os, "cpu_count", lambda threads=threads: threads)
        flexible_settings = FlexibleSettings(graph.select_subgraph(order), 7) if flexible else None
        inputs = cases[order], population[order], coordinates.select_rows(order)
        results.append(run_spatial_scan(*inputs, ScanSettings(simulation_count=1500), flexible=flexible_settings))
    assert_allclose(results[0].maxima, results[1].maxima, rtol=1e-12)


def test_oversized_scan_raises():
    coordinates, cases = Coordinates(np.random.default_rng(1).random((5000, 2))), np.ones((300, 5000))
    with raises_message(site_count=5000, period_count=300):
        run_space_time_scan(cases, None, coordinates, ScanSettings(), max_duration=150)
