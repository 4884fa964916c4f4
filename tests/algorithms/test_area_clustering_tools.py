"""The tools General Clustering Tests and Besag-Newell Clusters."""

import html
from unittest.mock import ANY

import pytest
from qgis.core import QgsCoordinateReferenceSystem

from message_assertions import raises_message
from toolbox import create_layer, create_table, get_legend_labels, run_tool

SIDE = 9
CELLS = [(x, y) for x in range(SIDE) for y in range(SIDE)]
IS_HOT = [abs(x - 2) <= 1 and abs(y - 2) <= 1 for x, y in CELLS]


def create_located_layer(shapes, kind="Point", crs="EPSG:4326", **fields):
    layer = create_layer(shapes, kind, **(fields or {"id": list(range(len(shapes)))}))
    layer.setCrs(QgsCoordinateReferenceSystem(crs))
    return layer


def create_grid(observed=None):
    """In degrees near the equator, 1.1 km apart."""
    observed = observed or [20.5 if is_hot else 4.0 for is_hot in IS_HOT]
    return create_located_layer(
        [f"POINT({x / 100} {y / 100})" for x, y in CELLS], observed=observed, expected=[4.0] * len(CELLS)
    )


def test_p_value_is_that_of_the_maximised_test_without_a_source(tmp_path):
    result = run_tool("clustertests", INPUT=create_grid(), SCALE=2500, REPORT=str(tmp_path / "report.html"))
    assert result.results["CLUSTERED"]
    assert result.results["P_VALUE"] == result.results["P_MEET"] == result["p_value"][0] == 0.001
    assert result["test"][1] in [message.text for message in result.messages.find(scale="2,500 m")]
    assert 1000 < result.results["BEST_SCALE"] < 6000
    assert result.messages.find(minimum="0.001")[0].text in html.unescape((tmp_path / "report.html").read_text())


@pytest.mark.parametrize(
    "build_source",
    [
        lambda: {"SOURCE_POINT": "0.02,0.02"},
        lambda: {"SOURCE_POINT": "2226.39,2226.39 [EPSG:3857]"},
        lambda: {"SOURCES": create_located_layer(["POINT(2226.39 2226.39)"], crs="EPSG:3857")},
        lambda: {"SOURCES": create_located_layer(["LINESTRING(0.01 0.02, 0.03 0.02)"], "LineString")},
        lambda: {
            "SOURCES": create_located_layer(
                ["POLYGON((0.005 0.005, 0.035 0.005, 0.035 0.035, 0.005 0.035, 0.005 0.005))"], "Polygon"
            )
        },
    ],
)
def test_source_can_be_a_point_or_a_layer_of_any_geometry_type(build_source, tmp_path):
    result = run_tool("clustertests", INPUT=create_grid(), REPORT=str(tmp_path / "report.html"), **build_source())
    assert result["statistic"][0] == pytest.approx(20.5 * 81 / (9 * 20.5 + 72 * 4))
    assert result.results["P_STONE"] == 0.001
    result.logged.assert_any(p=0.001, observed=ANY, expected=ANY)


def test_clustering_elsewhere_is_not_attributed_to_the_source():
    result = run_tool("clustertests", INPUT=create_grid(), SOURCE_POINT="0.08,0.08")
    assert result.results["P_MEET"] == 0.001
    assert not result.results["CLUSTERED"]


@pytest.mark.parametrize(
    ("point", "values"),
    [
        ("30,30", {"distance": ANY}),
        ("nan,nan", {"parameter": "SOURCE_POINT"}),
        ("500,900 [EPSG:4326]", {"parameter": "SOURCE_POINT"}),
    ],
)
def test_out_of_range_source_point_raises(point, values):
    with raises_message(**values):
        run_tool("clustertests", INPUT=create_grid(), SOURCE_POINT=point)


@pytest.mark.parametrize("method", [0, 1])
def test_only_significant_circles_are_drawn(method):
    observed = [None if cell == (8, 8) else 20.5 if is_hot else 4.0 for cell, is_hot in zip(CELLS, IS_HOT)]
    result = run_tool("besagnewell", INPUT=create_grid(observed), METHOD=method)
    labels = dict(zip(CELLS, get_legend_labels(result.get_layer())))
    assert labels[2, 2] == "In a significant circle, with excess cases"
    assert (labels[7, 7], labels[8, 8]) == ("Not significant", "No data")
    assert [kind == "Inside, excess" for kind in result["in_circle"]] == IS_HOT


def test_circle_significant_only_before_adjustment_is_not_marked():
    result = run_tool("besagnewell", INPUT=create_grid([10.0 if cell == (4, 4) else 4.0 for cell in CELLS]), K=10)
    assert min(filter(None, result["circle_p"])) < 0.05
    assert set(get_legend_labels(result.get_layer())) == {"Not significant"}


@pytest.mark.parametrize("tool", ["clustertests", "besagnewell"])
def test_invalid_input_raises(tool):
    with raises_message(observed="observed"):
        run_tool(tool, INPUT=create_grid([0.0] * len(CELLS)))
    with raises_message(layer="areas"):
        run_tool(tool, INPUT=create_table(observed=[1, 2, 3], expected=[2.0, 2.0, 2.0]))


def test_protect_small_counts_drops_the_circles():
    protected = run_tool("protectcounts", INPUT=run_tool("besagnewell", INPUT=create_grid())).get_layer()
    assert not [name for name in protected.fields().names() if "circle" in name]
