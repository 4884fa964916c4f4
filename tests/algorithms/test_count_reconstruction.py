"""Tries to reconstruct the hidden counts from the published outputs, all populations, the method and the total.

The search runs the real tools on other counts. A count is disclosed if no other value reproduces the outputs.
"""

import functools
import itertools
from pathlib import Path

import numpy as np
import pytest

import reference
from toolbox import create_layer, run_tool

pytestmark = pytest.mark.slow
SMALL_COUNTS = range(1, 10)


def run_make_map(cases, population, **settings):
    """With global EB unless SMOOTHING is given: the exhaustive searches need thousands of runs."""
    settings.setdefault("SMOOTHING", 0)
    areas = create_layer(
        name=[f"area {chr(0x4E00 + n)}" for n in range(len(cases))], cases=list(map(int, cases)), population=population
    )
    return run_tool("makemap", INPUT=areas, PUBLIC="TEMPORARY_OUTPUT", PUBLIC_OUTLINES="TEMPORARY_OUTPUT", **settings)


def read_rows(layer, fields=None):
    return [
        (*(repr(feature[field]) for field in fields or layer.fields().names()), feature.geometry().asWkt())
        for feature in layer.getFeatures()
    ]


def publish_protected(cases, population, **settings):
    """A row for each area, then the outlines, the legend and the metadata."""
    result = run_make_map(cases, population, **settings)
    public = result.get_layer("PUBLIC")
    legend = [rule.label() + rule.filterExpression() for rule in public.renderer().rootRule().children()]
    return [*read_rows(public), (read_rows(result.get_layer("PUBLIC_OUTLINES")), legend, public.metadata().history())]


def render_report(cases, population, **settings):
    result = run_tool("report", INPUT=run_make_map(cases, population, **settings), REPORT="TEMPORARY_OUTPUT")
    return Path(result.results["REPORT"]).read_text(encoding="utf-8")


def publish_without_counts(cases, population):
    return read_rows(run_make_map(cases, population).get_layer(), ["name", "expected", "smr"])


def publish_without_small_areas(cases, population):
    """Conventional suppression, without a refit."""
    rows = read_rows(run_make_map(cases, population).get_layer(), ["name", "observed", "rr"])
    return [() if count in SMALL_COUNTS else row for count, row in zip(cases, rows)]


def search_exhaustively(publish, cases, population):
    """Return every set of counts that gives the same publication. Only for maps with few hidden areas."""
    expected = publish(cases, population)
    hidden = np.flatnonzero(run_tool("protectcounts", INPUT=run_make_map(cases, population))["suppressed"])
    # The total determines the last hidden count, which is the largest.
    *free, last = hidden[np.argsort(cases[hidden], kind="stable")]
    solutions = []
    for values in itertools.product(SMALL_COUNTS, repeat=len(free)):
        candidate = cases.copy()
        candidate[free] = values
        candidate[last] += cases.sum() - candidate.sum()
        if candidate[last] > 0 and publish(candidate, population) == expected:
            solutions.append(candidate)
    return np.array(solutions)


def search_by_transfers(publish, cases, population, max_iterations):
    """Return sets of counts with the same publication, by transferring cases within many pairs of areas at once."""
    rng, expected, solutions = np.random.default_rng(1), publish(cases, population), [cases]
    small = np.flatnonzero(np.isin(cases, SMALL_COUNTS))
    for iteration in range(max_iterations):
        # Propose a new value for each area with under 3 feasible values. Other areas absorb the difference.
        feasible_values = [set(values) for values in np.array(solutions).T]
        unresolved = [area for area in rng.permutation(small) if len(feasible_values[area]) < 3][: small.size // 2]
        if not unresolved:
            break
        start = solutions[-1]
        proposals = [rng.choice(sorted(set(SMALL_COUNTS) - feasible_values[area])) for area in unresolved]
        other_areas = rng.permutation(np.setdiff1d(small, unresolved))
        if iteration % 2:
            candidate = start.copy()
            candidate[unresolved[0]] = proposals[0]
            for area in other_areas:
                candidate[area] = min(
                    feasible_values[area], key=lambda v: abs(candidate.sum() - candidate[area] + v - cases.sum())
                )
            if candidate.sum() == cases.sum() and publish(candidate, population) == expected:
                solutions.append(candidate)
            continue
        recipients, transfers = other_areas[: len(unresolved)], start[unresolved] - proposals
        transfers *= np.isin(start[recipients] + transfers, SMALL_COUNTS)
        for _ in range(2):
            candidate = start.copy()
            candidate[unresolved] -= transfers
            candidate[recipients] += transfers
            actual = publish(candidate, population)
            if actual == expected:
                solutions.append(candidate)
                break
            is_unchanged = np.array([actual_row == expected_row for actual_row, expected_row in zip(actual, expected)])
            transfers *= is_unchanged[unresolved] & is_unchanged[recipients]
    return np.array(solutions)


def count_feasible_values(solutions, cases):
    return [len(set(values)) for values, count in zip(solutions.T, cases) if count in SMALL_COUNTS]


@pytest.fixture(scope="module")
def north_carolina():
    data = reference.read_table("nc_sids.csv")
    return data.SID74.to_numpy(), data.BIR74.tolist()


def test_no_small_count_of_north_carolina_is_disclosed(north_carolina):
    cases, population = north_carolina
    solutions = search_by_transfers(publish_protected, cases, population, max_iterations=300)
    feasible_counts = count_feasible_values(solutions, cases)
    assert len(feasible_counts) == 64
    assert min(feasible_counts) >= 3
    assert len({render_report(counts, population) for counts in solutions[:: len(solutions) // 4]}) == 1


def test_all_are_disclosed_if_only_the_count_is_removed(north_carolina):
    cases, population = north_carolina
    assert (
        count_feasible_values(search_by_transfers(publish_without_counts, cases, population, max_iterations=10), cases)
        == [1] * 64
    )


def generate_small_map(seed, small):
    rng = np.random.default_rng(seed)
    population = np.append(rng.integers(800, 4000, len(small)), rng.integers(6000, 30_000, 6))
    large = 10 + rng.poisson(population[len(small) :] * 0.002 * rng.gamma(3, 1 / 3, 6))
    return np.append(small, large), population.tolist()


@pytest.mark.parametrize(
    ("seed", "small"), list(enumerate([[4], [9], [1], [1, 1], [9, 9], [1, 2], [3, 7], [1, 3], [2, 5, 8]])), ids=str
)
def test_none_is_disclosed_on_a_map_with_few_hidden_areas(seed, small):
    cases, population = generate_small_map(seed, small)
    solutions = search_exhaustively(publish_protected, cases, population)
    assert min(count_feasible_values(solutions, cases)) >= 3
    assert render_report(solutions[0], population) == render_report(solutions[-1], population)


def test_fitted_prior_discloses_counts_without_a_refit():
    cases, population = generate_small_map(6, [3, 7])
    assert count_feasible_values(search_exhaustively(publish_without_small_areas, cases, population), cases) == [1, 1]


@pytest.mark.parametrize(("seed", "smoothing"), [(1, 0), (2, 0), (1, 1), (1, 2)])
def test_none_is_disclosed_on_random_maps_with_broad_classes(seed, smoothing):
    rng = np.random.default_rng(seed)
    population = (2000 * rng.lognormal(0, 0.8, 24)).round().tolist()
    cases = rng.poisson(np.multiply(population, 0.002) * rng.gamma(5, 0.2, 24))
    assert any(run_tool("protectcounts", INPUT=run_make_map(cases, population, SMOOTHING=smoothing))["rr_class"])
    publish = functools.partial(publish_protected, SMOOTHING=smoothing)
    solutions = search_by_transfers(publish, cases, population, max_iterations=300)
    assert min(count_feasible_values(solutions, cases)) >= 3
    assert render_report(solutions[0], population, SMOOTHING=smoothing) == render_report(
        solutions[-1], population, SMOOTHING=smoothing
    )
