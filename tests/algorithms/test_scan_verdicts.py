"""By default, the scans report neither overdispersion nor a region-wide season as a cluster."""

import html
from datetime import date
from pathlib import Path
from unittest.mock import ANY

import numpy as np
import pytest

from message_assertions import Contains, raises_message
from toolbox import create_layer, create_points, create_table, get_legend_labels, read_column, run_tool

BOTH_LAYERS = {"CLUSTERS": "TEMPORARY_OUTPUT"}
CODES = list("abcdefghij")


def build_uneven_areas(**fields):
    rng = np.random.default_rng(2)
    observed = rng.poisson(200 * rng.gamma(16, 1 / 16, 60))
    return create_layer(observed=observed.tolist(), expected=[float(observed.mean())] * 60, **fields)


def test_unequal_risks_are_uneven_and_keep_satscans_columns(tmp_path):
    result = run_tool("scan", INPUT=build_uneven_areas(), REPORT=str(tmp_path / "r.html"), **BOTH_LAYERS)
    classic = run_tool("scan", INPUT=build_uneven_areas(), OVERDISPERSION=False, **BOTH_LAYERS)
    clusters, classic_clusters = result.get_layer("CLUSTERS"), classic.get_layer("CLUSTERS")
    for field in ("cluster", "llr", "p_value"):
        assert read_column(clusters, field) == read_column(classic_clusters, field)
    assert result["clust_kind"] == [{"high": "uneven"}.get(kind, kind) for kind in classic["clust_kind"]]
    assert result.results["N_CLUSTERS"] == 0 < classic.results["N_CLUSTERS"]
    assert result.results["P_OVERDISP"] == min(read_column(clusters, "p_overdisp")) > 0.05
    assert set(read_column(classic_clusters, "p_overdisp")) == {None}
    assert "No cluster: risk is uneven everywhere" in set(get_legend_labels(clusters)) & set(
        get_legend_labels(result.get_layer())
    )
    uneven_count = read_column(clusters, "clust_kind").count("uneven")
    for text in (result.log, Path(result.results["REPORT"]).read_text(encoding="utf-8")):
        result.messages.select_shown_in(html.unescape(text)).assert_any(uneven_count=uneven_count)


def test_uneven_groups_are_not_published():
    result = run_tool("scan", INPUT=build_uneven_areas(), **BOTH_LAYERS)
    assert "uneven" in result["clust_kind"]
    assert run_tool("protectcounts", INPUT=result.get_layer("CLUSTERS")).get_layer().featureCount() == 0
    areas = run_tool("protectcounts", INPUT=result)
    assert (set(areas["clust_kind"]), set(areas["cluster"])) == ({"none"}, {None})


def test_clusters_saved_without_p_overdisp_are_styled_and_published():
    result = run_tool(
        "scan", INPUT=create_layer(observed=[20] * 9 + [100] * 2, expected=[380 / 11] * 11), **BOTH_LAYERS
    )
    clusters = result.get_layer("CLUSTERS")
    assert clusters.dataProvider().deleteAttributes([clusters.fields().lookupField("p_overdisp")])
    clusters.updateFields()
    assert get_legend_labels(run_tool("applystyle", INPUT=clusters).get_layer())[0] == "Significant cluster: high"
    assert run_tool("protectcounts", INPUT=clusters)["n_areas"] == [2]


def test_raised_total_is_reported_before_the_verdict():
    result = run_tool("scan", INPUT=create_layer(observed=[18, 17, 18, 17], expected=[10] * 4))
    (totals,), (verdict,) = result.logged.find(observed="70", expected="40"), result.logged.find(min_p=ANY)
    assert result.log.index(totals.text) < result.log.index(verdict.text)


def run_weekly_scan(weekly_means, **parameters):
    weeks = np.datetime64("2022-01-03") + np.arange(weekly_means.size) * np.timedelta64(7, "D")
    rows = create_table(
        area=CODES * weeks.size,
        date=np.repeat(weeks.astype(str), 10).tolist(),
        cases=np.random.default_rng(2).poisson(np.repeat(weekly_means, 10)).tolist(),
    )
    areas = create_layer(code=CODES, people=[1000] * 10)
    results = run_tool("spacetimescan", INPUT=rows, AREAS=areas, SIMULATIONS=99, MAX_PERIODS=8, **parameters).results
    return results["N_CLUSTERS"], results["REGION_ALARM"]


@pytest.mark.parametrize("model", [{"AREAS_POPULATION": "people"}, {}])
@pytest.mark.slow
def test_shared_seasonality_is_not_significant_but_recent_doubling_is(model):
    season = 5 * np.exp(0.5 * np.sin(2 * np.pi * np.arange(104) / 52))
    assert run_weekly_scan(season, **model) == (0, False)
    assert run_weekly_scan(season * np.repeat([1, 2], [102, 2]), ANALYSIS=1, **model) == (0, True)


def test_peak_in_a_short_series_is_reported_with_its_counts():
    weeks = np.datetime64("2022-01-03") + np.arange(6) * np.timedelta64(7, "D")
    cases = np.repeat([7, 5, 8, 6, 8, 14], 10).tolist()
    rows = create_table(area=CODES * 6, date=np.repeat(weeks.astype(str), 10).tolist(), cases=cases)
    areas = create_layer(code=CODES, people=[1000] * 10)
    result = run_tool("spacetimescan", INPUT=rows, AREAS=areas, AREAS_POPULATION="people", SIMULATIONS=99)
    result.logged.assert_any(start=date(2022, 2, 7), end=date(2022, 2, 13), observed=140, expected=80)


def build_two_diseases():
    """Measles is steady in ten areas, and mumps breaks out in the first."""
    area = np.append(np.arange(300) % 10, np.zeros(40, int))
    days = np.datetime64("2024-01-01") + np.append(np.arange(300) // 15, np.full(40, 12)).astype("timedelta64[D]")
    diagnoses = ["Measles"] * 300 + ["Mumps"] * 40
    return create_points(
        area + 0.3, [0.5] * area.size, "EPSG:3857", date=days.astype(str).tolist(), diagnosis=diagnoses
    )


def test_several_diseases_are_not_added_up():
    inputs = {"INPUT": build_two_diseases(), "AREAS": create_layer(code=CODES, people=[1000] * 10), "SIMULATIONS": 99}
    with raises_message(values=Contains("Measles", "Mumps")):
        run_tool("spacetimescan", **inputs)
    result = run_tool("spacetimescan", KEEP="Measles", **inputs)
    assert (result["observed"], result.results["N_CLUSTERS"]) == ([30] * 10, 0)


def test_model_selects_the_disease_for_both_scans():
    areas = create_layer(code=CODES, people=[1000] * 10)
    inputs = {"INPUT": build_two_diseases(), "AREAS": areas, "POPULATION": "people", "KEEP": "Measles"}
    result = run_tool(
        "suspectedcluster", areas_by_cluster="TEMPORARY_OUTPUT", clusters_in_time="TEMPORARY_OUTPUT", **inputs
    )
    assert read_column(result.get_layer("areas_by_cluster"), "observed") == [30] * 10
    assert "high" not in read_column(result.get_layer("clusters_in_time"), "clust_kind")
