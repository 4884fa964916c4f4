"""The tools Case-Control Clustering Tests and Space-Time Interaction Tests."""

from pathlib import Path
from unittest.mock import ANY

import numpy as np
import pytest
from qgis.core import QgsCoordinateReferenceSystem

from diseasemap.core.clusters import mantel
from diseasemap.core.exclusion_reasons import CASES_UNKNOWN
from message_assertions import raises_message
from toolbox import create_layer, run_tool

IS_CASE = [1] * 8 + [0] * 22
DATES = [f"2024-03-{day:02}" for day in range(1, 31)]


def create_street(shapes=None, **fields):
    """Thirty points along the equator, 111 m apart."""
    layer = create_layer(shapes or [f"POINT({index / 1000} 0)" for index in range(30)], "Point", **fields)
    layer.setCrs(QgsCoordinateReferenceSystem("EPSG:4326"))
    return layer


@pytest.mark.parametrize(
    "labels", [("0", "1"), ("No", " YES"), ("control", "Case"), ("false", "true"), ("Témoin", "cas")]
)
def test_labels_and_counts_give_the_same_statistics(labels):
    from_counts = run_tool(
        "casecontroltests", INPUT=create_street(cases=IS_CASE, controls=[1 - is_case for is_case in IS_CASE])
    )
    from_labels = run_tool("casecontroltests", INPUT=create_street(cases=[labels[is_case] for is_case in IS_CASE]))
    assert from_labels["statistic"] == from_counts["statistic"]
    assert from_labels.results["CLUSTERED"]
    assert from_labels["p_value"][0] == from_labels.results["P_VALUE"]


def test_unknown_rows_are_not_controls(tmp_path):
    shapes = [f"POINT({index / 1000} 0)" for index in range(29)] + [""]
    cases = ["yes"] * 8 + ["-1", "unknown", None] + ["no"] * 19
    result = run_tool("casecontroltests", INPUT=create_street(shapes, cases=cases), REPORT=str(tmp_path / "r.html"))
    result.logged.assert_any(cases=8, controls=18)
    report = Path(result.results["REPORT"]).read_text(encoding="utf-8")
    result.messages.select_shown_in(report).assert_any(reason=CASES_UNKNOWN, count=3)


def test_knox_measures_metres_on_a_layer_in_degrees():
    result = run_tool("spacetimetests", INPUT=create_street(date=DATES), DISTANCE=250, DAYS=5)
    assert result.results["KNOX"] == 29 + 28
    assert result.results["INTERACTION"]
    assert not result.logged.find(automatic_count=ANY)


def test_areas_with_counts_unknown_values_and_automatic_limits():
    areas = create_layer(date=["", "2024-03", *DATES[2:]], cases=[2.0, 2.0, None] + [2.5] * 27)
    logged = run_tool("spacetimetests", INPUT=areas).logged
    reasons = [message.values["reason"] for message in logged.find(reason=ANY, count=1)]
    assert reasons == [CASES_UNKNOWN, "No date", "No exact date"]
    logged.assert_any(fractional_count=27)
    logged.assert_any(automatic_count=2)


def test_only_mantel_is_skipped_on_a_large_layer(monkeypatch):
    monkeypatch.setattr(mantel, "MAX_CASE_COUNT", 20)
    result = run_tool("spacetimetests", INPUT=create_street(date=DATES))
    assert result.results["P_MANTEL"] is None
    assert result.results["INTERACTION"]
    result.logged.assert_any(maximum=20)


@pytest.mark.parametrize(
    ("tool", "fields", "values"),
    [
        ("casecontroltests", {"cases": [0] * 30}, {"case_count": 0, "control_count": 30}),
        ("casecontroltests", {"cases": [1, 2] * 15}, {"cases": "cases"}),
        ("casecontroltests", {"cases": [-1, *IS_CASE[1:]]}, {"rows": [0]}),
        ("casecontroltests", {"cases": ["lung", "larynx"] * 15}, {"name": "cases"}),
        ("casecontroltests", {"cases": IS_CASE, "controls": [np.nan] * 30}, {"case_count": 0, "control_count": 0}),
        ("casecontroltests", {"cases": IS_CASE, "shapes": ["POINT(1 1)"] * 30}, {"parameter": "INPUT"}),
        ("spacetimetests", {"date": DATES, "cases": [0] * 30}, {"count": 0}),
        ("spacetimetests", {"date": DATES, "shapes": [""] * 30}, {"count": 0}),
        ("spacetimetests", {"date": DATES[:1] * 30}, {"date": "date"}),
        ("spacetimetests", {"date": DATES, "shapes": ["POINT(1 1)"] * 30}, {"parameter": "INPUT"}),
        ("spacetimetests", {"date": ["01/02/2024", "03/04/2024"] * 15}, {"name": "date", "value": ANY}),
    ],
)
def test_invalid_input_raises(tool, fields, values):
    with raises_message(**values):
        run_tool(tool, INPUT=create_street(**fields))


def test_unrecognised_status_label_is_named_in_the_error():
    with raises_message(name="cases", words="'Case, probable'"):
        run_tool("casecontroltests", INPUT=create_layer(cases=["case", "control", "Case, probable", "unknown"] * 5))
