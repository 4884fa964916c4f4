"""Spatial Regression, run through Processing."""

from pathlib import Path
from unittest.mock import ANY

import numpy as np
import pytest
from numpy.testing import assert_allclose
from qgis.core import QgsLayerDefinition, QgsRenderContext, QgsVectorLayer

import reference
from diseasemap.algorithms.regression.spatial_report import ECOLOGICAL_BIAS_NOTE
from message_assertions import raises_message
from toolbox import SAMPLE, LogRecorder, create_layer, get_legend_labels, read_column, run_tool, to_floats

COLUMBUS = {"INPUT": str(reference.DATA_DIRECTORY / "columbus.gpkg"), "FIELD": "CRIME", "COVARIATES": ["INC", "HOVAL"]}
OPTIONAL_OUTPUTS = {"COEFFICIENTS": "TEMPORARY_OUTPUT", "REPORT": "TEMPORARY_OUTPUT"}
MODELS = ("error", "ols", "lag", "error", "durbin", "durbin_error", "spautolm_CAR", "spautolm_SMA_style_W")


@pytest.mark.parametrize(("model", "name"), list(enumerate(MODELS)))
def test_each_choice_matches_its_model_in_spatialreg(model, name):
    result = run_tool("spatialregression", **COLUMBUS, **OPTIONAL_OUTPUTS, MODEL=model)
    expected, table = reference.read_json("columbus_spatialreg.json")[name], result.get_layer("COEFFICIENTS")
    estimates = dict(zip(read_column(table, "term"), read_column(table, "estimate")))
    assert_allclose([estimates["INC"], result.results["AIC"]], [expected["coef"]["INC"], expected["aic"]], 1e-5)
    for kind, values in expected.get("impacts", {}).items():
        assert_allclose(estimates[f"INC: {kind} impact"], values["INC"], 1e-5)
    assert_allclose(to_floats(result["fitted"]) + result["residual"], result["CRIME"])
    assert str(ECOLOGICAL_BIAS_NOTE) in Path(result.results["REPORT"]).read_text(encoding="utf-8")
    assert bool(result.logged.find(misspecified_model=ANY)) == (name == "ols")


def test_local_coefficients_are_grey_where_not_significant():
    result = run_tool("spatialregression", **COLUMBUS, **OPTIONAL_OUTPUTS, MODEL=8)
    is_grey = [label.startswith("Not significant") for label in get_legend_labels(result.get_layer())]
    assert is_grey == [p > 0.05 for p in result["p1_inc"]]
    assert 0 < sum(is_grey) < 49
    assert run_tool("spatialregression", **COLUMBUS, MODEL=8, BANDWIDTH=40).results["BANDWIDTH_USED"] == 40


def load_local_maps(output, covariates=("INC", "HOVAL")):
    import processing

    parameters = COLUMBUS | {"COVARIATES": list(covariates), "MODEL": 8, "SIMULATIONS": 99, "OUTPUT": str(output)}
    processing.runAndLoadResults("diseasemap:spatialregression", parameters, feedback=LogRecorder())


def get_mapped_column(layer):
    return min(layer.renderer().usedAttributes(QgsRenderContext()))


def describe_layers(project):
    nodes = project.layerTreeRoot().findLayers()
    return [(node.name(), get_mapped_column(node.layer()), node.layer().featureCount()) for node in nodes]


LOCAL_MAPS = [("Local coefficient of INC", "b1_inc", 49), ("Local coefficient of HOVAL", "b2_hoval", 49)]


@pytest.mark.parametrize("name", [None, "local.gpkg"])
def test_each_covariate_is_loaded_as_its_own_map(name, project, tmp_path):
    load_local_maps(tmp_path / name if name else "TEMPORARY_OUTPUT")
    assert describe_layers(project) == LOCAL_MAPS
    assert [node.isVisible() for node in project.layerTreeRoot().findLayers()] == [True, False]


@pytest.mark.slow
def test_overwritten_layers_keep_a_name_that_matches_their_map(project, tmp_path):
    load_local_maps(tmp_path / "local.gpkg")
    load_local_maps(tmp_path / "local.gpkg", ("HOVAL", "INC"))
    expected = {("Local coefficient of HOVAL", "b1_hoval", 49), ("Local coefficient of INC", "b2_inc", 49)}
    assert set(describe_layers(project)) == expected


def test_geopackage_holds_a_style_for_each_covariate(tmp_path):
    path = str(tmp_path / "local.gpkg")
    run_tool("spatialregression", **COLUMBUS, MODEL=8, SIMULATIONS=99, OUTPUT=path)
    options = QgsVectorLayer.LayerOptions()
    # As the application does when a user adds a layer.
    options.loadAllStoredStyles = True
    saved = QgsVectorLayer(path, "local", "ogr", options)
    assert get_mapped_column(saved) == "b1_inc"
    for name, mapped_column, _ in [*LOCAL_MAPS, ("Regression residuals", "residual", 49)]:
        saved.styleManager().setCurrentStyle(name)
        assert (saved.styleManager().currentStyle(), get_mapped_column(saved)) == (name, mapped_column)


def test_shapefile_has_a_layer_definition_that_moves_with_it(project, tmp_path):
    (tmp_path / "first").mkdir()
    result = run_tool(
        "spatialregression", **COLUMBUS, MODEL=8, SIMULATIONS=99, OUTPUT=str(tmp_path / "first" / "local.shp")
    )
    assert "local.shp.maps.qlr" in result.log
    moved = (tmp_path / "first").rename(tmp_path / "second")
    path = str(moved / "local.shp.maps.qlr")
    assert QgsLayerDefinition.loadLayerDefinition(path, project, project.layerTreeRoot())[0]
    assert describe_layers(project) == LOCAL_MAPS


@pytest.mark.parametrize("model", range(9))
def test_categories_missing_values_islands_and_case_weights(model):
    corners = [(i % 8, i // 8) for i in range(47)] + [(20, 20)]
    areas = create_layer(
        [f"POLYGON(({x} {y},{x + 1} {y},{x + 1} {y + 1},{x} {y + 1},{x} {y}))" for x, y in corners],
        death_rate=[None, *(np.random.default_rng(1).normal(20, 2, 47) + np.arange(47) / 20).tolist()],
        kind_of_area=["town" if i * i % 7 < 2 else "country" for i in range(48)],
        people=[100 + i for i in range(48)],
    )
    fields = {"FIELD": "death_rate", "COVARIATES": ["kind_of_area"], "CASE_WEIGHTS": "people"}
    result = run_tool("spatialregression", INPUT=areas, **fields, **OPTIONAL_OUTPUTS, MODEL=model)
    assert [value is None for value in result["residual"]] == [True] + [False] * 47
    assert (result["dm_note"][0], result["dm_code"][0]) == ("Outcome unknown", "outcome_unknown")
    result.logged.assert_any(rate_field="death_rate")


def test_count_outcome_logs_a_warning():
    result = run_tool("spatialregression", INPUT=SAMPLE, FIELD="SID74", COVARIATES=["BIR74"])
    result.logged.assert_any(count_field="SID74")


def test_failed_fit_writes_no_file(tmp_path):
    with raises_message(parameter="NEIGHBOURS", areas=ANY):
        run_tool("spatialregression", **COLUMBUS, MODEL=6, NEIGHBOURS=2, OUTPUT=str(tmp_path / "out.gpkg"))
    assert list(tmp_path.iterdir()) == []
