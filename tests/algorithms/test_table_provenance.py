"""An imported table carries its subject and its ledger to the tools that read it."""

import pytest
from qgis.core import (
    QgsProcessingContext,
    QgsProcessingModelAlgorithm,
    QgsProcessingModelChildAlgorithm,
    QgsProcessingModelChildParameterSource,
    QgsProcessingOutputLayerDefinition,
    QgsProject,
    QgsVectorLayer,
)

from count_tables import read_ledger, read_subject
from message_assertions import record_messages
from toolbox import MESSY, SAMPLE, LogRecorder, read_column, run_tool

CASES = """area,disease,sex,year,cases,population
37001,Lung cancer,Female,2019,30,1000
37001,Lung cancer,Female,2020,40,1000
37003,Lung cancer,Female,2019,50,2000
37003,Lung cancer,Female,2020,60,2000
37008,Lung cancer,Female,2020,13,2000
Unknown,Lung cancer,Female,2020,7777,
37001,Asthma,Female,2020,5,1000
"""
EXPECTED_LEDGER = {"Cases read": 7970, "Cases kept": 180, "No area given": 7777, "No boundary has their area code": 13}


@pytest.fixture
def import_parameters(tmp_path):
    (tmp_path / "download.csv").write_text(CASES)
    return {"CASES_FILE": str(tmp_path / "download.csv"), "KEEP": "lung cancer"}


def compute_ledger(source):
    return read_ledger(run_tool("expectedcounts", INPUT=source, AREAS=SAMPLE, LEDGER="TEMPORARY_OUTPUT"))


def get_history(result):
    return result.get_layer().metadata().history()


@pytest.mark.parametrize("file_name", [None, "table.gpkg", "table.shp", "table.csv"])
def test_ledger_and_subject_survive_saving(import_parameters, tmp_path, file_name):
    destination = str(tmp_path / file_name) if file_name else "TEMPORARY_OUTPUT"
    source = run_tool("importcounts", OUTPUT=destination, **import_parameters).results["OUTPUT"]
    assert compute_ledger(source) == EXPECTED_LEDGER
    result = run_tool("smr", INPUT=run_tool("expectedcounts", INPUT=source))
    assert read_subject(result.get_layer()) == "Lung cancer, female, 2019–2020"


def test_ledger_counts_the_rows_that_keep_excludes(import_parameters):
    source = run_tool("importcounts", **import_parameters)
    result = run_tool("expectedcounts", INPUT=source, LEDGER="TEMPORARY_OUTPUT")
    result.messages.select_shown_in(read_column(result.get_layer("LEDGER"), "detail")[0]).assert_any(count=1)


def test_ledger_survives_a_model(import_parameters):
    import processing

    model = QgsProcessingModelAlgorithm()
    steps = {"importcounts": import_parameters, "expectedcounts": {"AREAS": SAMPLE}}
    for tool, parameters in steps.items():
        step = QgsProcessingModelChildAlgorithm(f"diseasemap:{tool}")
        step.setChildId(tool)
        for name, value in parameters.items():
            step.addParameterSources(name, [QgsProcessingModelChildParameterSource.fromStaticValue(value)])
        model.addChildAlgorithm(step)
    step.addParameterSources(
        "INPUT", [QgsProcessingModelChildParameterSource.fromChildOutput("importcounts", "OUTPUT")]
    )
    model.setChildAlgorithm(step)
    log = LogRecorder()
    with record_messages() as messages:
        processing.run(model, {}, feedback=log)
    messages.select_shown_in(log.lines).assert_any(read=7970, kept=180)


def test_ledger_accounts_for_a_filter(import_parameters):
    source = run_tool("importcounts", **import_parameters).get_layer()
    source.setSubsetString("area <> '37001'")
    removed = {"Cases kept": 110, "Removed from the table by a filter or an edit": 70}
    assert compute_ledger(source) == EXPECTED_LEDGER | removed


def test_ledger_accounts_for_cases_added_by_an_edit(import_parameters):
    source = run_tool("importcounts", **import_parameters).get_layer()
    source.dataProvider().changeAttributeValues({1: {source.fields().indexOf("cases"): 75}})
    assert compute_ledger(source) == EXPECTED_LEDGER | {"Cases read": 7975, "Cases kept": 185}
    run_tool("expectedcounts", INPUT=source).logged.assert_any(added=5)


@pytest.mark.parametrize("edit", [('"left_out"', '"x"'), ('"read": ', '"read": x')])
def test_edited_history_is_ignored_and_not_inherited(import_parameters, edit):
    source = run_tool("importcounts", **import_parameters).get_layer()
    metadata = source.metadata()
    metadata.setHistory([line.replace(*edit) for line in metadata.history()])
    source.setMetadata(metadata)
    assert compute_ledger(source)["Cases read"] == 193
    assert "7777" not in "".join(get_history(run_tool("expectedcounts", INPUT=source)))


def test_derived_layers_do_not_inherit_the_ledger(import_parameters):
    imported = run_tool("importcounts", **import_parameters)
    assert "7777" in "".join(get_history(imported))
    assert "7777" not in "".join(get_history(run_tool("expectedcounts", INPUT=imported)))


@pytest.mark.parametrize(
    ("file_name", "expected_name"),
    [
        ("13_less_than_5.csv", "13_less_than_5"),
        ("07_oasis_names.csv", "07_oasis_names, 2018–2019"),
        ("02_wonder_suppressed.csv", "Deaths, 2016–2020"),
    ],
)
def test_imported_layer_is_named_after_its_subject_or_its_file(file_name, expected_name):
    import processing

    project, context = QgsProject(), QgsProcessingContext()
    context.setProject(project)
    output = QgsProcessingOutputLayerDefinition("TEMPORARY_OUTPUT", project)
    parameters = {"CASES_FILE": str(MESSY / file_name), "OUTPUT": output}
    processing.run("diseasemap:importcounts", parameters, lambda *_: None, LogRecorder(), context)
    assert [details.name for details in context.layersToLoadOnCompletion().values()] == [expected_name]


def test_subject_is_empty_if_unknown():
    assert read_subject(QgsVectorLayer(SAMPLE)) == ""
    assert read_subject(run_tool("expectedcounts", INPUT=SAMPLE, CASES="SID74", POPULATION="BIR74").get_layer()) == ""
