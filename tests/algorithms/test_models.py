"""The bundled Processing models, on the data of the manual's tutorials."""

from pathlib import Path
from unittest.mock import ANY

import pytest
from qgis.core import Qgis, QgsApplication, QgsProcessingException
from qgis.PyQt.QtCore import QDate

from diseasemap.provider import MODEL_IDS, load_example_model
from toolbox import MESSY, SAMPLE, create_layer, get_legend_labels, read_column, run_tool


def run_model(model_id, **inputs):
    outputs = (
        QgsApplication.processingRegistry().algorithmById(f"diseasemap:{model_id}").destinationParameterDefinitions()
    )
    return run_tool(model_id, **{output.name(): "TEMPORARY_OUTPUT" for output in outputs}, **inputs)


@pytest.mark.parametrize("model_id", MODEL_IDS)
def test_model_is_valid(model_id):
    assert load_example_model(model_id).validate() == (True, [])


def test_download_model_builds_public_map():
    files = {"CASES_FILE": str(MESSY / "04_acs_wide.cases.csv"), "POPULATION_FILE": str(MESSY / "04_acs_wide.pop.csv")}
    result = run_model("downloadtomap", **files, AREAS=SAMPLE)
    internal, public = (result.get_layer(name) for name in ("your_own_map", "map_for_publication"))
    assert sum(value is not None for value in read_column(internal, "rr")) == 6
    assert read_column(public, "observed") == read_column(internal, "observed")
    report = Path(result.results["report"]).read_text(encoding="utf-8")
    result.messages.select_shown_in(report).assert_any(strata="sex, age", source=ANY)


@pytest.mark.slow
def test_suspected_cluster_model_finds_simulated_outbreak():
    result = run_model("suspectedcluster", INPUT=run_tool("loadsample", DATA=1), AREAS=SAMPLE, POPULATION="BIR74")
    first = next(result.get_layer("clusters_in_time").getFeatures())
    assert set(first["members"].split(", ")) >= {"Johnston", "Wayne", "Wilson"}
    assert (first["n_areas"], first["clust_kind"]) == (5, "high")
    assert abs(first["start_date"].daysTo(QDate(2024, 5, 15))) < 7
    assert "Significant cluster: high" in get_legend_labels(result.get_layer("areas_by_cluster"))


def test_prevalence_model_flags_high_sites():
    result = run_model("prevalencemap", INPUT=run_tool("loadsample", DATA=2), REGION=SAMPLE)
    sites = result.get_layer("sites_very_likely_above")
    assert min(read_column(sites, "prevalence")) > 0.2
    assert "30% to 40%" in get_legend_labels(sites)
    assert result.read_bands("how_sure_it_is").keys() == result.read_bands("prevalence").keys()


def test_download_model_offers_every_parameter_of_the_importer():
    """The importer's errors ask for these by label."""
    model = load_example_model("downloadtomap")
    step = model.childAlgorithm("import")

    for parameter in step.algorithm().parameterDefinitions():
        if not parameter.isDestination():
            assert step.parameterSources()[parameter.name()][0].parameterName() == parameter.name()
            assert model.parameterDefinition(parameter.name()).description() == parameter.description()


@pytest.mark.slow
def test_download_model_forwards_importer_options_and_custom_rule(tmp_path):
    path = tmp_path / "download.csv"
    rows = [f"{37001 + 2 * index},{disease},{12 + index},5000" for disease in ("Asthma", "Gout") for index in range(6)]
    path.write_text("\n".join(["FIPS,Disease,Cases,Population", *rows]))
    inputs = {"CASES_FILE": str(path), "AREAS": SAMPLE}

    with pytest.raises(QgsProcessingException):
        run_model("downloadtomap", **inputs)
    result = run_model("downloadtomap", **inputs, KEEP="Asthma", AREAS_ID="FIPS", RULE=4, HIGHEST_HIDDEN=14)
    assert sorted(filter(None, read_column(result.get_layer("map_for_publication"), "observed"))) == [15, 16, 17]


@pytest.mark.parametrize("cases", [[3, 25, 40, 17, 18, 6], [3, 0, 4, 0, 1, 0]], ids=["BYM2", "fallback"])
def test_risk_map_model_matches_make_map(cases):
    islands = [f"POLYGON(({x} 0,{x + 1} 0,{x + 1} 1,{x} 1,{x} 0))" for x in range(0, 18, 3)]
    areas = create_layer(islands, cases=cases, population=[5000] * 6)

    assert (
        read_column(run_model("riskmap", INPUT=areas).get_layer("smoothed_risk"), "rr")
        == run_tool("makemap", INPUT=areas)["rr"]
    )


def test_no_tool_or_model_offers_tables_as_boundaries():
    tools = QgsApplication.processingRegistry().providerById("diseasemap").algorithms()
    boundaries = {
        tool.name(): parameter
        for tool in tools
        for parameter in tool.parameterDefinitions()
        if parameter.name() == "AREAS"
    }

    assert {"makemap", "downloadtomap", "expectedcounts"} <= boundaries.keys()
    assert [
        name for name, parameter in boundaries.items() if Qgis.ProcessingSourceType.Vector in parameter.dataTypes()
    ] == []
