"""The default p-values under overdispersion, and the finding on an excess that all areas share."""

import html
import re
from unittest.mock import ANY

import numpy as np
import pytest

from toolbox import create_layer, create_points, read_column, run_tool

X, Y = 1000.0 * np.mgrid[:8, :8].reshape(2, -1)
COUNT_TOOLS = ["casecontroltests", "kernelrisk", "distancemap", "aggregationcheck"]


def build_checkerboard(cluster_risk=1):
    """Risks of 0.7 and 1.3 in alternate areas, with a cluster in one corner."""
    risks = np.where((X + Y) % 2000, 0.7, 1.3) * np.where((X < 3000) & (Y < 3000), cluster_risk, 1)
    cases = (400 * risks).round()
    return create_points(X, Y, "EPSG:27700", observed=cases, expected=400 + 0 * X, cases=cases, controls=80_000 - cases)


def run_coarse(tool, source, **parameters):
    coarse_grid = {"CELL_SIZE": 500} if tool in COUNT_TOOLS[1:] else {}
    return run_tool(tool, INPUT=source, SIMULATIONS=99, **coarse_grid, **parameters)


@pytest.mark.parametrize("tool", ["clustertests", "besagnewell", *COUNT_TOOLS])
@pytest.mark.slow
def test_verdict_separates_a_cluster_from_uneven_risk(tool):
    assert run_coarse(tool, build_checkerboard()).results["P_VALUE"] > 0.05
    assert run_coarse(tool, build_checkerboard(3)).results["P_VALUE"] <= 0.05


@pytest.mark.parametrize("tool", ["clustertests", "casecontroltests"])
def test_tables_keep_the_classic_p_values(tool):
    overdispersed, classic = (
        run_coarse(tool, build_checkerboard(), OVERDISPERSION=is_enabled) for is_enabled in (True, False)
    )
    assert overdispersed["p_value"] == classic["p_value"]
    assert (overdispersed.results["CLUSTERED"], classic.results["CLUSTERED"]) == (False, True)
    assert overdispersed["p_overdisp"][0] == overdispersed.results["P_VALUE"]
    assert set(classic["p_overdisp"]) == {None}
    overdispersed.logged.assert_any(p_equal_risk=classic.results["P_VALUE"])


def test_circles_are_marked_by_the_overdispersed_p_value():
    overdispersed, classic = (
        run_coarse("besagnewell", build_checkerboard(), K=500, OVERDISPERSION=is_enabled)
        for is_enabled in (True, False)
    )
    assert overdispersed["circle_adj"] == classic["circle_adj"]
    assert min(overdispersed["p_overdisp"]) == overdispersed.results["P_VALUE"]
    assert set(overdispersed["in_circle"]) == {"Not significant"} != set(classic["in_circle"])


def test_stones_test_allows_for_overdispersion():
    result = run_coarse("clustertests", build_checkerboard(), SOURCE_POINT="2000,2000")
    assert result.results["P_STONE"] <= 0.05 < result.results["P_VALUE"]


def test_surfaces_keep_their_values_and_lose_false_outlines():
    overdispersed, classic = (
        run_coarse(
            "kernelrisk", build_checkerboard(), BANDWIDTH=500, CONTOURS="TEMPORARY_OUTPUT", OVERDISPERSION=is_enabled
        )
        for is_enabled in (True, False)
    )
    np.testing.assert_array_equal(overdispersed.read_bands()["relative_risk"], classic.read_bands()["relative_risk"])
    assert (
        read_column(overdispersed.get_layer("CONTOURS"), "region")
        == []
        != read_column(classic.get_layer("CONTOURS"), "region")
    )
    overdispersed, classic = (
        run_coarse("distancemap", build_checkerboard(), OVERDISPERSION=is_enabled) for is_enabled in (True, False)
    )
    np.testing.assert_array_equal(overdispersed.read_bands()["score"], classic.read_bands()["score"])
    assert list(overdispersed.read_bands()) == [*classic.read_bands(), "weighted_score"]


@pytest.mark.parametrize("tool", COUNT_TOOLS)
def test_row_per_person_gets_the_classic_result(tool):
    rng = np.random.default_rng(1)
    x, y = np.repeat(7000 * rng.random((2, 150)), 3, axis=1)
    households = create_points(x, y, "EPSG:27700", cases=np.repeat(rng.random(150) < 0.3, 3) * 1)
    overdispersed, classic = (run_coarse(tool, households, OVERDISPERSION=is_enabled) for is_enabled in (True, False))
    assert overdispersed.results["P_VALUE"] == classic.results["P_VALUE"]
    assert not overdispersed.logged.find(variation=ANY)


@pytest.mark.parametrize("tool", ["clustertests", "besagnewell", "moran", "hotspots"])
def test_shared_excess_is_reported_first(tool, tmp_path):
    tracts, report = create_layer(observed=[20, 16, 18, 16], expected=[10.0, 9.4, 10.0, 10.0]), tmp_path / "report.html"
    result = run_tool(tool, INPUT=tracts, SOURCE_POINT="0.5,0.5", REPORT=str(report))
    totals = result.logged.find(observed="70", expected="39.4")[0].text
    # The neighbour summary is logged while the input is read, and is not a finding.
    neighbour_lines = [message.text for message in result.logged.find(rule=ANY, mean=ANY)]
    assert next(line for line in result.log.splitlines() if line not in neighbour_lines) == totals
    if tool in ("clustertests", "moran"):
        text = html.unescape(report.read_text(encoding="utf-8"))
        verdict = result.logged.find(p=result.results["P_VALUE"])[0].text
        assert text.index(totals) < text.index(verdict)


def test_source_on_an_areas_centre_prints_no_rounding_error():
    observed = np.where((X == 2000) & (Y == 2000), 60, 10)
    areas = create_points(X, Y, "EPSG:27700", observed=observed, expected=10 + 0 * X)
    result = run_coarse("clustertests", areas, SOURCE_POINT="2000.000000001,2000")
    (verdict,) = result.logged.find(observed=60)
    assert "distance" not in verdict.values
    assert not re.search(r"\de-\d", result.log.split("Results")[0])
