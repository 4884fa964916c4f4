"""How outputs are loaded into the project, from the toolbox and from models."""

import pytest
from qgis.core import (
    QgsApplication,
    QgsProcessingModelAlgorithm,
    QgsProcessingModelChildAlgorithm,
    QgsProcessingModelChildDependency,
    QgsProcessingModelChildParameterSource,
    QgsVectorLayer,
)

import reference
from diseasemap.provider import load_example_model
from toolbox import SAMPLE, LogRecorder, create_layer, get_legend_labels, read_column, run_tool

COUNTS = {"INPUT": SAMPLE, "CASES": "SID74", "POPULATION": "BIR74"}


def run_and_load(algorithm, **parameters):
    import processing

    return processing.runAndLoadResults(algorithm, parameters, feedback=LogRecorder())


def list_layers(project):
    return [node.layer() for node in project.layerTreeRoot().findLayers()]


def test_toolbox_outputs_are_loaded_with_names_and_styles(project):
    areas = create_layer(observed=[30, 9, 5, 2, 0, None], expected=[10.0, 4.0, 5.0, 8.0, 20.0, 1.0])
    run_and_load("diseasemap:smr", INPUT=areas, OUTPUT="TEMPORARY_OUTPUT", PROBABILITY_MAP="TEMPORARY_OUTPUT")
    (ratios,), (probabilities,) = map(project.mapLayersByName, ("Raw risk (SMR)", "Probability map"))
    assert get_legend_labels(ratios)[1:3] == ["2 or more: at least double", "0.91 to 1.1: about as expected"]
    assert [label.split(" (")[0] for label in get_legend_labels(probabilities)] == [
        "High, beyond chance",
        "High, may be chance",
        "Within chance",
        "Low, beyond chance",
        "Low, beyond chance",
        "No data",
    ]


def test_example_model_chains_six_tools_and_puts_outlines_on_top(project):
    model = load_example_model("riskmap")
    assert model.validate()[0]
    assert len({child.algorithmId() for child in model.childAlgorithms().values()}) == 6
    outputs = dict.fromkeys(["outlines", "smoothed_risk", "exceedance", "raw_smr"], "TEMPORARY_OUTPUT")
    run_and_load("diseasemap:riskmap", **COUNTS, **outputs, overdispersion_report="TEMPORARY_OUTPUT")
    layers = list_layers(project)
    assert [layer.name() for layer in layers] == ["Outlines", "Smoothed risk", "Exceedance", "Raw SMR"]
    assert get_legend_labels(layers[0]) == ["High risk: above 1 (over 95% likely)"] * 3
    mcmc_means = reference.read_table("bayes_bym2_nc_sids74.csv")["mean"]
    assert get_legend_labels(layers[1]).count("2 or more: at least double") == (mcmc_means >= 2).sum() == 2


def test_outlines_move_to_top_of_layer_tree(project):
    import processing
    from processing.gui.Postprocessing import handleAlgorithmResults
    from qgis.core import QgsProcessingContext, QgsProcessingOutputLayerDefinition

    project.layerTreeRoot().addGroup("Results")
    project.layerTreeRoot().insertLayer(0, project.addMapLayer(create_layer(exceed=[0.99]), False))
    context = QgsProcessingContext()
    context.setProject(project)
    algorithm = QgsApplication.processingRegistry().createAlgorithmById("diseasemap:dissolvesignificant")
    output = QgsProcessingOutputLayerDefinition("TEMPORARY_OUTPUT", project)
    parameters = {"INPUT": list_layers(project)[0], "OUTPUT": output}
    result = processing.run(algorithm, parameters, context=context, is_child_algorithm=True)
    context.layerToLoadOnCompletionDetails(result["OUTPUT"]).groupName = "Results"
    handleAlgorithmResults(algorithm, context)
    assert [layer.name() for layer in list_layers(project)] == ["Significant areas", "areas"]


def test_overwriting_a_loaded_file_shows_new_values(project, tmp_path):
    path = str(tmp_path / "out.gpkg")
    run_and_load("diseasemap:expectedcounts", **COUNTS, OUTPUT=path)
    assert sum(read_column(list_layers(project)[0], "observed")) == 667
    run_and_load("diseasemap:expectedcounts", INPUT=SAMPLE, CASES="SID79", POPULATION="BIR79", OUTPUT=path)
    assert {sum(read_column(layer, "observed")) for layer in list_layers(project)} == {836}


def test_sample_metadata_has_credit(tmp_path):
    assert "Cressie" in run_tool("loadsample").get_layer().metadata().rights()[0]
    run_tool("loadsample", OUTPUT=str(tmp_path / "sample.gpkg"))
    assert "Cressie" in QgsVectorLayer(str(tmp_path / "sample.gpkg")).metadata().rights()[0]


@pytest.mark.parametrize(("observed", "is_smoothed"), [([1, 40, 3, 12], True), ([10, 11, 9, 10], False)])
def test_overdispersion_output_controls_model_branch(observed, is_smoothed, project):
    import processing

    areas = project.addMapLayer(create_layer(observed=observed, expected=[10.0] * 4))
    model = QgsProcessingModelAlgorithm("conditional")
    steps = {"test": "diseasemap:overdispersion", "branch": "native:condition", "smooth": "diseasemap:globaleb"}
    for name, algorithm in steps.items():
        step = QgsProcessingModelChildAlgorithm(algorithm)
        step.setChildId(name)
        step.setDescription(name)
        if name == "branch":
            step.setConfiguration({"conditions": [{"name": "varies", "expression": "@test_OVERDISPERSED"}]})
            step.setDependencies([QgsProcessingModelChildDependency("test")])
        else:
            step.addParameterSources("INPUT", [QgsProcessingModelChildParameterSource.fromStaticValue(areas.id())])
        if name == "smooth":
            step.setDependencies([QgsProcessingModelChildDependency("branch", "varies")])
        model.addChildAlgorithm(step)
    assert ("smooth" in processing.run(model, {}, feedback=LogRecorder())["CHILD_RESULTS"]) == is_smoothed
