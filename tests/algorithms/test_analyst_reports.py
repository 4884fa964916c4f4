"""The HTML reports of the Overdispersion Test and of Global EB Smoothing."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

from toolbox import SAMPLE, create_table, run_tool


def build_report(tool, source, **parameters):
    """Return the HTML without its scripts, the messages in it, and the charts."""
    result = run_tool(tool, INPUT=source, REPORT="TEMPORARY_OUTPUT", **parameters)
    page = Path(result.results["REPORT"]).read_text("utf-8")
    plots = json.loads(re.search('id="charts">(.*?)</script>', page)[1])
    text = page.partition("<script>")[0]
    return text, result.messages.select_shown_in(text), plots


@pytest.fixture(scope="module")
def sample():
    return run_tool("expectedcounts", INPUT=SAMPLE, CASES="SID74", POPULATION="BIR74")


def test_overdispersion_plots_the_statistic_against_both_distributions(sample):
    text, messages, (plot,) = build_report("overdispersion", sample)
    messages.assert_any(dispersion=pytest.approx(225.572297 / 99))
    assert "default-src 'none'" in text
    poisson, negative_binomial = (mark["x"] for mark in plot["marks"][:2])
    assert max(poisson) < plot["marks"][2]["x"] == pytest.approx(225.572297)
    assert min(negative_binomial) < 225 < max(negative_binomial)


def test_smoothing_plots_every_area_and_two_posteriors(sample):
    _, _, (shrinkage, densities) = build_report("globaleb", sample)
    assert sorted(shrinkage["marks"][1]["y"]) == pytest.approx(
        sorted(run_tool("globaleb", INPUT=sample)["rr"]), abs=5e-4
    )
    assert [curve["name"].split()[0] for curve in densities["marks"] if curve["name"]] == ["Mecklenburg", "Tyrrell"]


def test_names_are_escaped():
    source = create_table(name=["<b>&</script>", "b", "c"], observed=[1, 30, None], expected=[9.0, 8.0, 1.0])
    source.setName("<i>{layer}")
    text, _, (shrinkage, _) = build_report("globaleb", source)
    assert "<i>" not in text
    assert "&lt;i&gt;{layer}" in text
    assert shrinkage["marks"][1]["tooltips"][0].startswith("<b>&</script>")


@pytest.mark.parametrize(
    ("tool", "parameters", "expected_values"),
    [
        ("overdispersion", {}, {"is_overdispersed": False}),
        ("globaleb", {"INTERVALS": 1}, {"overall_risk": pytest.approx(1)}),
    ],
)
def test_reports_on_a_map_with_no_variation(tool, parameters, expected_values):
    _, messages, _ = build_report(tool, create_table(observed=[10, 20, 30], expected=[10, 20, 30]), **parameters)
    messages.assert_any(**expected_values)


def test_large_map_is_subsampled_but_keeps_its_extremes():
    observed = np.random.default_rng(1).poisson(5, 10_000).tolist()
    observed[4321] = 500
    _, _, (shrinkage, _) = build_report("globaleb", create_table(observed=observed, expected=[5] * 10_000))
    assert len(shrinkage["marks"][1]["x"]) < 3500
    assert max(shrinkage["marks"][1]["x"]) == 100


def test_reports_name_binomial_model_and_respect_rr_max():
    source = create_table(
        observed=[4, 45, 70, 190], expected=[3.2, 80, 96, 160], at_risk=[4, 100, 120, 200], x=[1, 4, 2, 3]
    )
    text, _, (plot,) = build_report("overdispersion", source)
    assert "beta-binomial" in text
    assert not re.search("Poisson|negative binomial", text + json.dumps(plot))
    text, _, (_, densities) = build_report("globaleb", source, COVARIATES=["x"])
    assert "Beta-binomial" in text
    assert "log odds" in text
    assert 1.2 < max(densities["marks"][2]["x"]) <= 1.25
