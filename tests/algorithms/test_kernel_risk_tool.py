"""Kernel Relative Risk against sparr, and on edge cases."""

import numpy as np
import pytest

import reference
from message_assertions import raises_message
from toolbox import SAMPLE, create_layer, create_points, get_legend_labels, read_column, run_tool


def read_reference_points(name):
    data = reference.read_table(f"{name}.csv")
    return create_points(data.x, data.y, "EPSG:27700", cases=data.case)


def run_kernel_risk(**parameters):
    return run_tool("kernelrisk", **{"SIMULATIONS": 19, "CONTOURS": "TEMPORARY_OUTPUT", **parameters})


def simulate_points(crs="EPSG:27700", scale=1000.0, size=600):
    rng = np.random.default_rng(1)
    x, y = rng.random((2, size))
    return create_points(
        scale * x, scale * y, crs, cases=np.where(rng.random(size) < 0.1 + 0.7 * (x > 0.6), "case", "control")
    )


@pytest.mark.parametrize(("name", "cell_size"), [("chorley", 45), ("pbc", 200)])
@pytest.mark.slow
def test_matches_sparr_where_the_kernel_is_not_widened(name, cell_size):
    settings, sparr = (
        reference.read_json("bayes_kernel_risk.json")[name],
        reference.read_table(f"bayes_kernel_risk_{name}.csv"),
    )
    data, bandwidth = reference.read_table(f"{name}.csv"), settings["bandwidth_m"]
    region = str(reference.find_file(f"{name}_window.gpkg"))
    result = run_kernel_risk(INPUT=read_reference_points(name), REGION=region, BANDWIDTH=bandwidth, CELL_SIZE=cell_size)
    cases = data[data.case == 1].drop_duplicates(["x", "y"])
    distances = np.hypot(sparr.x.values[:, None] - cases.x.values, sparr.y.values[:, None] - cases.y.values)
    sparr = sparr[np.exp(-0.5 * (distances / bandwidth) ** 2).sum(axis=1) > 5.1]
    errors = np.log(result.sample_bands(sparr.x, sparr.y)["relative_risk"]) - sparr.sparr_log_rr
    assert errors.count() > 50
    assert errors.abs().max() < 0.02
    assert abs(errors.median()) < 0.005


@pytest.mark.parametrize("name", ["chorley", "pbc"])
def test_automatic_bandwidth_is_near_sparrs_despite_duplicates(name):
    expected = reference.read_json("bayes_kernel_risk.json")[name]["oversmoothing_bandwidth_geometric_m"]
    assert run_kernel_risk(INPUT=read_reference_points(name)).results["BANDWIDTH_USED"] == pytest.approx(
        expected, rel=0.15
    )


@pytest.mark.parametrize(("crs", "scale"), [("EPSG:27700", 1000), ("EPSG:4326", 0.1), ("EPSG:2263", 1000), ("", 1)])
def test_high_and_low_contours_in_any_crs(crs, scale):
    result = run_kernel_risk(INPUT=simulate_points(crs, scale))
    contours = result.get_layer("CONTOURS")
    assert (get_legend_labels(contours)[0], get_legend_labels(contours)[-1]) == (
        "High risk, beyond chance",
        "Low risk, beyond chance",
    )
    for feature in contours.getFeatures():
        interior_point = feature.geometry().pointOnSurface().asPoint()
        bands = result.sample_bands(interior_point.x(), interior_point.y())
        assert (bands["relative_risk"] > 1) == (feature["direction"] == "high")
        assert bands["p_value"] < 0.051


def test_chorley_has_no_contour():
    result = run_kernel_risk(INPUT=read_reference_points("chorley"), SIMULATIONS=199)
    assert read_column(result.get_layer("CONTOURS"), "region") == []
    result.logged.assert_any(patch_count=0)


def test_controls_of_areas_are_the_population_or_the_non_cases():
    areas = create_layer(cases=[600] * 10 + [200] * 9 + [None], people=[1000] * 20)
    settings = {"INPUT": areas, "CONTROLS": "people", "BANDWIDTH": 0.5}
    result = run_kernel_risk(**settings)
    result.logged.assert_any(is_population=True)
    result.logged.assert_any(count=1, reason="Cases unknown")
    risks = result.sample_bands([2.5, 19.5], [0.5, 0.5])["relative_risk"]
    np.testing.assert_allclose(risks, [600 / (7800 / 19), np.nan], rtol=0.005)
    run_kernel_risk(**settings, CONTROLS_ARE=1).logged.assert_any(is_population=False)


def test_points_outside_the_region_are_counted_and_excluded():
    region = create_layer(["POLYGON((0 0,500 0,500 1000,0 1000,0 0))"], "Polygon", name=["west"])
    points = simulate_points()
    region.setCrs(points.crs())
    result = run_kernel_risk(INPUT=points, REGION=region)
    result.logged.assert_any(reason="Outside the study region")
    assert result.results["P_VALUE"] > 0.05


def test_cases_with_no_controls_nearby_have_a_finite_risk():
    x, y = np.random.default_rng(2).uniform(0, 1000, (2, 600))
    result = run_kernel_risk(INPUT=create_points(x, y, "EPSG:27700", cases=(x > 600) * 1), BANDWIDTH=0.1)
    assert 1 < result.sample_bands(900, 500)["relative_risk"] < 1000
    result.logged.assert_any(raised_bandwidth=result.results["BANDWIDTH_USED"])


@pytest.mark.parametrize(
    ("settings", "expected_values"),
    [
        ({"CELL_SIZE": 1}, {"cell_size": 1}),
        ({"CASES": "BIR74", "CONTROLS": "SID74", "CONTROLS_ARE": 2}, {"controls": "SID74", "rows": list(range(100))}),
        ({"ALPHA": 0.001}, {"parameter": "SIMULATIONS", "alpha": 0.001}),
    ],
)
def test_invalid_settings_raise_a_data_error(settings, expected_values):
    with raises_message(**expected_values):
        run_kernel_risk(**{"INPUT": SAMPLE, "CASES": "SID74", "CONTROLS": "BIR74", **settings})
