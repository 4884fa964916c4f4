"""Counts made with REPEATS use the Poisson model in every later tool."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from diseasemap.algorithms.framework.data.provenance import Provenance
from message_assertions import raises_message
from toolbox import create_layer, run_tool, to_floats

BINOMIAL = 2


def simulate_visits(seed):
    """Equal risk: 0.8 visits a person, so that no area has more visits than people."""
    rng = np.random.default_rng(seed)
    population = rng.integers(500, 3000, 60)
    visits = rng.poisson(0.8 * population)
    return create_layer(cases=visits.tolist(), population=population.tolist(), baseline=(0.8 * population).tolist())


def get_model(result):
    return Provenance(result.get_layer().metadata().history()).get_settings("smr")["model"]


def assert_poisson(result):
    assert_allclose(
        result["p_high"], stats.poisson.sf(to_floats(result["observed"]) - 1, result["expected"]), atol=1e-9
    )


@pytest.mark.parametrize("suffix", ["gpkg", "shp", "csv"])
def test_marker_survives_a_chain_of_saved_layers(suffix, tmp_path):
    counts = run_tool("expectedcounts", INPUT=simulate_visits(1), REPEATS=True, OUTPUT=str(tmp_path / f"a.{suffix}"))
    smoothed = run_tool("globaleb", INPUT=counts.results["OUTPUT"], OUTPUT=str(tmp_path / f"b.{suffix}"))
    assert "rr_max" not in smoothed.get_layer().fields().names()
    result = run_tool("smr", INPUT=smoothed.results["OUTPUT"])
    assert get_model(result) == "Poisson"
    result.logged.assert_any(has_repeated_events=True)


def test_layer_without_its_history_or_its_marker():
    counts = run_tool("expectedcounts", INPUT=simulate_visits(2), REPEATS=True).get_layer()
    assert_poisson(run_tool("smr", INPUT=run_tool("mergeareas", INPUT=counts, MINIMUM=3000)))
    metadata = counts.metadata()
    counts.setMetadata(type(metadata)())
    assert_poisson(run_tool("smr", INPUT=counts))
    counts.setMetadata(metadata)
    assert counts.dataProvider().deleteAttributes([counts.fields().indexOf("dm_repeats")])
    counts.updateFields()
    assert_poisson(run_tool("smr", INPUT=counts))


def test_running_again_without_repeats_clears_the_marker():
    counts = run_tool("expectedcounts", INPUT=run_tool("expectedcounts", INPUT=simulate_visits(3), REPEATS=True))
    assert get_model(run_tool("smr", INPUT=counts)) == "binomial"


@pytest.mark.parametrize(
    ("tool", "parameters", "expected_values"),
    [
        ("smr", {"MODEL": BINOMIAL}, {"has_repeated_events": True}),
        ("scan", {"MODEL": BINOMIAL}, {"has_repeated_events": True}),
        ("countregression", {"FAMILY": BINOMIAL, "COVARIATES": ["population"]}, {"parameter": "FAMILY"}),
    ],
)
def test_binomial_model_cannot_be_forced(tool, parameters, expected_values):
    counts = run_tool("expectedcounts", INPUT=simulate_visits(4), REPEATS=True)
    with raises_message(**expected_values):
        run_tool(tool, INPUT=counts, **parameters)


def test_make_map_with_precomputed_expected_cases():
    counts = run_tool("expectedcounts", INPUT=simulate_visits(5))
    assert_poisson(run_tool("makemap", INPUT=counts, EXPECTED="expected", REPEATS=True, SMOOTHING=0))


@pytest.mark.slow
def test_equal_risk_maps_are_rarely_outlined():
    maps = [
        run_tool("makemap", INPUT=simulate_visits(seed), REPEATS=True, OUTLINES="TEMPORARY_OUTPUT")
        for seed in range(12)
    ]
    assert_poisson(maps[0])
    # At a level of 5%, three or more of 12 has a probability of 0.02.
    assert sum(result.get_layer("OUTLINES").featureCount() > 0 for result in maps) <= 2
