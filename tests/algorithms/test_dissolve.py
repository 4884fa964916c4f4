"""Dissolve Significant Areas: its criteria, geometry and sums."""

import pytest
from qgis.core import QgsVectorLayer

import reference
from toolbox import SAMPLE, create_layer, get_legend_labels, run_tool


def format_square(x, y, side=1):
    return f"(({x} {y},{x + side} {y},{x + side} {y + side},{x} {y + side},{x} {y}))"


def format_multipolygons(*areas):
    return [f"MULTIPOLYGON({','.join(parts)})" if parts else "" for parts in areas]


def test_connected_areas_are_dissolved_and_summed():
    areas = create_layer(exceed=[0.99, 0.96, 0.01, 0.95, 0.97, None], observed=[1, 2, 4, 8, 16, 32], expected=[1.0] * 6)
    result = run_tool("dissolvesignificant", INPUT=areas, DIRECTION=2)
    assert result["direction"] == ["high", "high", "low"]
    assert (result["region"], result["n_areas"], result["observed"]) == ([1, 2, 3], [2, 1, 1], [3, 16, 4])
    assert [feature.geometry().length() for feature in result.get_layer().getFeatures()] == [6, 4, 4]
    assert (result.results["N_AREAS"], result.results["N_REGIONS"]) == (4, 3)


def test_corners_slivers_islands_and_invalid_or_empty_geometries():
    bow_tie = "((20 0,21 1,21 0,20 1,20 0))"
    geometries = format_multipolygons(
        [format_square(0, 0), format_square(9, 9)],
        [format_square(1, 1)],
        [format_square(2.0001, 1)],
        [format_square(3.1, 1)],
        [bow_tie],
        [],
    )
    result = run_tool("dissolvesignificant", INPUT=create_layer(geometries, exceed=[0.99] * 6))
    assert result["n_areas"] == [3, 1, 1, 1]
    assert [feature.geometry().area() for feature in result.get_layer().getFeatures()][:3] == pytest.approx([4, 1, 0.5])
    assert any(message.values["areas"].endswith("6") for message in result.logged.find(rows=[5]))


def test_invalid_polygons_of_new_york_dissolve_into_one_outline():
    path = str(reference.find_file("ny_leukemia.gpkg"))
    result = run_tool("dissolvesignificant", INPUT=path, EVIDENCE=1, FIELD="PROPCAS", DIRECTION=1)
    (outline,) = result.get_layer().getFeatures()
    assert (outline["n_areas"], outline.geometry().isGeosValid()) == (281, True)
    total_area = sum(tract.geometry().area() for tract in QgsVectorLayer(path).getFeatures())
    assert outline.geometry().area() == pytest.approx(total_area, rel=1e-3)


def test_each_criterion_on_north_carolina():
    ratios = run_tool("smr", INPUT=run_tool("expectedcounts", INPUT=SAMPLE, CASES="SID74", POPULATION="BIR74"))
    exceedance = run_tool("exceedance", INPUT=run_tool("globaleb", INPUT=ratios, INTERVALS=1))
    unadjusted_count = int((reference.read_table("nc_sids_smr.csv").gamma_p_ge < 0.05).sum())
    flagged = [
        run_tool("dissolvesignificant", INPUT=exceedance, EVIDENCE=criterion).results["N_AREAS"]
        for criterion in range(4)
    ]
    assert flagged == [6, 6, unadjusted_count, 3]
    default = run_tool("dissolvesignificant", INPUT=ratios)
    assert default.results["N_AREAS"] == 3
    default.logged.assert_any(unadjusted_count=unadjusted_count)


def test_directions_name_a_threshold_other_than_one():
    exceedance = run_tool("exceedance", INPUT=create_layer(rr=[3.0, 1.5], rr_sd=[0.1, 0.1]), THRESHOLD=2)
    result = run_tool("dissolvesignificant", INPUT=exceedance, DIRECTION=2)
    assert result["direction"] == ["above 2", "below 2"]
    assert get_legend_labels(result.get_layer()) == ["Risk above 2 (over 95% likely)", "Risk below 2 (over 95% likely)"]
    assert get_legend_labels(exceedance.get_layer()) == [
        "Very likely above 2 (over 95%)",
        "Very likely below 2 (over 95%)",
    ]


@pytest.mark.parametrize("criterion", [2, 3])
def test_custom_p_value_field_takes_its_direction_from_the_counts(criterion):
    areas = create_layer(custom_p=[0.01, 0.5, 0.01], observed=[9, 9, 1], expected=[4.0] * 3)
    result = run_tool("dissolvesignificant", INPUT=areas, FIELD="custom_p", EVIDENCE=criterion)
    assert result["observed"] == [9]


def test_curved_polygons_with_z_give_2d_multipolygons():
    circle = "CURVEPOLYGON Z (CIRCULARSTRING Z (0 0 5,2 0 5,0 0 5))"
    result = run_tool(
        "dissolvesignificant", INPUT=create_layer([circle], "CurvePolygonZ", p_high=[0.01]), FIELD="p_high"
    )
    (outline,) = result.get_layer().getFeatures()
    assert outline.geometry().asWkt().startswith("MultiPolygon (")
    assert outline.geometry().area() == pytest.approx(3.1416, rel=1e-3)


def test_empty_outline_layer_can_be_styled_again():
    outlines = run_tool("dissolvesignificant", INPUT=create_layer(exceed=[0.5, 0.5]))
    styled = run_tool("applystyle", INPUT=outlines).get_layer()
    assert styled.featureCount() == 0
    assert [rule.filterExpression() for rule in styled.renderer().rootRule().children()] == ["\"direction\" = 'high'"]
