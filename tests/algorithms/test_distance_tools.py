"""Distance-Based Map and Aggregation Check, run through Processing."""

import numpy as np
import pytest
from osgeo import gdal
from qgis.core import QgsCoordinateReferenceSystem, QgsPointXY, QgsVectorLayer

import reference
from message_assertions import raises_message
from toolbox import create_layer, create_points, run_tool

CRS = "EPSG:32618"
ORIGIN_X, ORIGIN_Y = 500_000, 4_000_000
FAST_SETTINGS = {"SIMULATIONS": 99, "CIRCLE_POINTS": 12}
parametrize_tools = pytest.mark.parametrize("tool", ["distancemap", "aggregationcheck"])


def simulate_population(hot_spot_risk=0.8, size=1500):
    rng = np.random.default_rng(1)
    x, y = 10_000 * rng.random((2, size))
    cases = rng.random(size) < np.where(np.hypot(x - 3000, y - 7000) < 1200, hot_spot_risk, 0.15)
    return x + ORIGIN_X, y + ORIGIN_Y, cases.astype(int)


def create_case_points(x, y, cases):
    return create_points(x, y, CRS, cases=cases)


def create_squares(side, corners, **fields):
    rings = (((x, y), (x + side, y), (x + side, y + side), (x, y + side), (x, y)) for x, y in corners)
    shapes = [f"POLYGON(({', '.join(f'{ORIGIN_X + x} {ORIGIN_Y + y}' for x, y in ring)}))" for ring in rings]
    layer = create_layer(shapes, "Polygon", **(fields or {"id": list(range(len(shapes)))}))
    layer.setCrs(QgsCoordinateReferenceSystem(CRS))
    return layer


def find_peak(result):
    score = result.read_bands()["score"]
    row, column = np.unravel_index(np.nanargmax(score), score.shape)
    with gdal.Open(result.results["OUTPUT"]) as file:
        return gdal.ApplyGeoTransform(file.GetGeoTransform(), column + 0.5, row + 0.5)


@pytest.mark.slow
def test_new_york_leukaemia_peaks_in_broome_county():
    tracts = QgsVectorLayer(str(reference.find_file("ny_leukemia.gpkg")))
    peak = QgsPointXY(*find_peak(run_tool("distancemap", INPUT=tracts, CASES="Cases", CONTROLS="POP8", SIMULATIONS=99)))
    assert [tract["AREAKEY"][:5] for tract in tracts.getFeatures() if tract.geometry().contains(peak)] == ["36007"]


def test_planted_hot_spot_is_found_in_any_crs_and_with_duplicate_locations():
    import processing

    x, y, cases = simulate_population()
    rounded = create_case_points(x.round(-3), y.round(-3), cases)
    geographic = processing.run(
        "native:reprojectlayer", {"INPUT": rounded, "TARGET_CRS": "EPSG:4326", "OUTPUT": "memory:"}
    )
    for source in (create_case_points(x, y, cases), rounded, geographic["OUTPUT"]):
        result = run_tool("distancemap", INPUT=source, **FAST_SETTINGS)
        assert result.results["P_VALUE"] == 0.01
        assert find_peak(result) == pytest.approx((ORIGIN_X + 3000, ORIGIN_Y + 7000), abs=900)


@parametrize_tools
@pytest.mark.slow
def test_map_is_the_same_whichever_of_two_neighbours_is_the_case(tool):
    x, y, cases = simulate_population()
    x, y = np.append(x, ORIGIN_X + np.array([5000, 5040])), np.append(y, ORIGIN_Y + np.array([5000, 5030]))
    first, second = (
        run_tool(tool, INPUT=create_case_points(x, y, [*cases, *pair]), **FAST_SETTINGS).read_bands()
        for pair in ((0, 1), (1, 0))
    )
    assert all(np.array_equal(first[name], second[name], equal_nan=True) for name in first)


@parametrize_tools
def test_single_case_with_no_controls_nearby_is_not_shown(tool):
    x, y, cases = simulate_population()
    result = run_tool(
        tool, INPUT=create_case_points([*x, ORIGIN_X + 20_000], [*y, ORIGIN_Y + 5000], [*cases, 1]), **FAST_SETTINGS
    )
    assert np.isnan([*result.sample_bands(ORIGIN_X + 20_000, ORIGIN_Y + 5000).values()]).all()
    assert np.isfinite([*result.sample_bands(ORIGIN_X + 5000, ORIGIN_Y + 5000).values()]).all()


@parametrize_tools
def test_region_clips_the_map_and_the_rows(tool):
    x, y, cases = simulate_population()
    result = run_tool(
        tool,
        INPUT=create_case_points(x, y, cases),
        REGION=create_squares(5000, [(0, 0), (0, 5000), (5000, 5000)]),
        **FAST_SETTINGS,
    )
    result.logged.assert_any(
        count=np.sum((x > ORIGIN_X + 5000) & (y < ORIGIN_Y + 5000)), reason="Outside the study region"
    )
    assert np.isnan([*result.sample_bands(ORIGIN_X + 5500, ORIGIN_Y + 4500).values()]).all()


def test_area_with_unknown_cases_or_zero_population_has_no_data():
    corners = [(1000 * n, 0) for n in range(5)]
    areas = create_squares(1000, corners, cases=[9, None, 0, 7, 30], controls=[900, 900, 0, 900, 900])
    score = run_tool("distancemap", INPUT=areas, **FAST_SETTINGS).sample_bands(
        ORIGIN_X + 500 + 1000 * np.arange(5), ORIGIN_Y + 500
    )["score"]
    assert np.isnan(score).tolist() == [False, True, True, False, False]
    assert np.nanargmax(score) == 4


@parametrize_tools
def test_invalid_input_raises_a_data_error(tool):
    x, y, cases = simulate_population(size=200)
    for changes, expected_values in (
        ({"CELL_SIZE": 1}, {"cell_size": 1}),
        ({"CELL_SIZE": 1e6}, {"cell_size": 1e6}),
        ({"INPUT": create_case_points(x, y, np.arange(200) // 197)}, {"case_count": 3, "control_count": 197}),
        ({"INPUT": create_case_points(x, y, np.zeros(200))}, {"case_count": 0}),
        ({"INPUT": create_case_points(x, y, np.ones(200))}, {"cases": "cases"}),
        ({"INPUT": create_case_points(0 * x + ORIGIN_X, 0 * y + ORIGIN_Y, cases)}, {"location_count": 1}),
        ({"INPUT": create_squares(1, [(0, 0), (1, 0)], cases=[0, 20])}, {"parameter": "CONTROLS"}),
        ({"REGION": create_squares(10, [(-500, -500)])}, {"parameter": "REGION"}),
        ({"SIMULATIONS": 999_999}, {"parameter": "SIMULATIONS", "value": 999_999}),
    ):
        with raises_message(**expected_values):
            run_tool(tool, **{"INPUT": create_case_points(x, y, cases), **changes})


@pytest.mark.slow
def test_large_hot_spot_is_robust_and_uniform_risk_has_none(tmp_path):
    report = tmp_path / "report.html"
    result = run_tool(
        "aggregationcheck", INPUT=create_case_points(*simulate_population()), REPORT=str(report), **FAST_SETTINGS
    )
    assert result.sample_bands([ORIGIN_X + 3000, ORIGIN_X + 8000], [ORIGIN_Y + 7000, ORIGIN_Y + 2000])[
        "verdict"
    ].tolist() == [4, 0]
    assert result.results["ROC_AREA"] > 0.95
    reported = result.messages.select_shown_in(report.read_text(encoding="utf-8"))
    reported.assert_any(robust=result.results["SURVIVING"])
    uniform = run_tool(
        "aggregationcheck", INPUT=create_case_points(*simulate_population(hot_spot_risk=0.15)), **FAST_SETTINGS
    )
    assert uniform.results["SURVIVING"] is None
    uniform.logged.assert_any(hot_count=0)


def test_custom_zones_replace_the_squares():
    points = create_case_points(*simulate_population())
    zones = create_squares(1000, [(1000 * a, 1000 * b) for a in range(9) for b in range(10)])
    result = run_tool("aggregationcheck", INPUT=points, AREAS=zones, **FAST_SETTINGS)
    assert list(result.read_bands()) == ["verdict", "survival"]
    assert result.results["SURVIVING"] > 0.7
    result.logged.assert_any(reason="Outside your own areas")
    with raises_message(layer="areas", zone_count=1):
        run_tool("aggregationcheck", INPUT=points, AREAS=create_squares(10_000, [(0, 0)]))
