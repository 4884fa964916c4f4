"""Contract tests for every registered tool, in English and under a pseudo-translation."""

import itertools
import json
from contextlib import nullcontext
from pathlib import Path

import pytest
from qgis.core import (
    QgsApplication,
    QgsProcessingAlgRunnerTask,
    QgsProcessingContext,
    QgsRasterLayer,
    QgsRuleBasedRenderer,
)
from qgis.PyQt.QtCore import QEventLoop
from qgis.PyQt.QtSvg import QSvgRenderer

import toolbox
from diseasemap.algorithms.framework.definitions import columns
from diseasemap.algorithms.framework.definitions.outputs import RasterOutput
from diseasemap.algorithms.framework.text import translate
from diseasemap.algorithms.registry import TOOLS
from message_assertions import raises_cancellation, raises_message
from plugin_zip import read_plugin_version
from pseudo_translation import install_pseudo_translation
from toolbox import LogRecorder, run_tool

for_each_tool = pytest.mark.parametrize("tool", [tool.tool_id for tool in TOOLS])
OUTPUTS = {
    tool.tool_id: declaration
    for tool in TOOLS
    for declaration in tool.get_declarations()
    if declaration.name == "OUTPUT"
}
RASTER_TOOLS = [tool for tool, output in OUTPUTS.items() if isinstance(output, RasterOutput)]
LAYER_TOOLS = [tool for tool in OUTPUTS if tool not in RASTER_TOOLS]
for_each_layer_tool = pytest.mark.parametrize("tool", LAYER_TOOLS)


@pytest.fixture(scope="module", autouse=True, params=["english", "pseudo"])
def language(request):
    with install_pseudo_translation() if request.param == "pseudo" else nullcontext():
        yield


@pytest.fixture(scope="module")
def sample_parameters(language):
    return toolbox.build_sample_parameters()


def get_algorithm(tool):
    # A new instance, so that its texts are in the current language.
    return QgsApplication.processingRegistry().createAlgorithmById(f"diseasemap:{tool}")


def list_rows(layer):
    return [(feature.attributes(), feature.geometry().asWkt()) for feature in layer.getFeatures()]


@for_each_tool
def test_tool_has_help_and_icon(tool):
    algorithm = get_algorithm(tool)
    assert len(algorithm.shortHelpString()) > 200
    assert all(parameter.help() for parameter in algorithm.parameterDefinitions())
    assert QSvgRenderer(algorithm.svgIconPath()).isValid()


@for_each_tool
def test_public_names_are_stable(tool, sample_parameters):
    public_names = json.loads(Path(__file__).with_name("public_names.json").read_text())[tool]
    algorithm = get_algorithm(tool)
    for name, default in public_names["parameters"].items():
        assert algorithm.parameterDefinition(name).defaultValue() == default
    for name, prefixes in public_names.get("choices", {}).items():
        options = algorithm.parameterDefinition(name).options()
        assert [option.removeprefix("«")[: len(prefix)] for option, prefix in zip(options, prefixes)] == prefixes
    result = run_tool(tool, **sample_parameters[tool])
    assert set(public_names.get("results", [])) <= set(result.results)
    assert tool not in LAYER_TOOLS or set(public_names["columns"]) <= set(result.get_layer().fields().names())


@for_each_layer_tool
def test_run_is_deterministic_and_logs_summary(tool, sample_parameters):
    first, second = run_tool(tool, **sample_parameters[tool]), run_tool(tool, **sample_parameters[tool])
    assert list_rows(first.get_layer()) == list_rows(second.get_layer()) != []
    assert first.log.splitlines()[-2].rstrip("»").endswith(".")


@pytest.mark.parametrize("suffix", ["gpkg", "shp", "geojson", "csv"])
@for_each_layer_tool
def test_saved_file_has_all_rows_and_style(tool, suffix, sample_parameters, tmp_path):
    in_memory = run_tool(tool, **sample_parameters[tool]).get_layer()
    saved = run_tool(tool, **sample_parameters[tool], OUTPUT=str(tmp_path / f"résultat.{suffix}")).get_layer()
    assert saved.featureCount() == in_memory.featureCount()
    for field in in_memory.fields():
        if field.name() in columns.BY_NAME:
            assert saved.fields().field(field.name()).alias() == translate(columns.BY_NAME[field.name()].alias)
    if saved.isSpatial():
        assert isinstance(saved.renderer(), QgsRuleBasedRenderer)
        assert toolbox.get_legend_labels(saved) == toolbox.get_legend_labels(in_memory)
        assert translate("No data") not in toolbox.get_legend_labels(saved)


class CancellingLog(LogRecorder):
    def __init__(self):
        super().__init__()
        self.progressChanged.connect(lambda percent: percent >= 60 and self.cancel())


@pytest.mark.parametrize(
    ("tool", "suffix"), [*itertools.product(LAYER_TOOLS, ["gpkg", "shp"]), *itertools.product(RASTER_TOOLS, ["tif"])]
)
def test_cancelled_run_writes_no_files(tool, suffix, sample_parameters, tmp_path):
    with raises_cancellation():
        run_tool(tool, CancellingLog(), **sample_parameters[tool], OUTPUT=str(tmp_path / f"out.{suffix}"))
    assert list(tmp_path.iterdir()) == []


@for_each_layer_tool
def test_unwritable_output_is_named(tool, sample_parameters, tmp_path):
    (tmp_path / "file").touch()
    with raises_message(path=tmp_path / "file" / "out.gpkg"):
        run_tool(tool, **sample_parameters[tool], OUTPUT=str(tmp_path / "file" / "out.gpkg"))


@for_each_layer_tool
def test_runs_as_a_background_task(tool, sample_parameters, project, tmp_path):
    context, log, loop, outcome = QgsProcessingContext(), LogRecorder(), QEventLoop(), []
    context.setProject(project)
    parameters = {**sample_parameters[tool], "OUTPUT": str(tmp_path / "out.gpkg")}
    task = QgsProcessingAlgRunnerTask(get_algorithm(tool), parameters, context, log)
    task.executed.connect(lambda ok, results: (outcome.extend([ok, results]), loop.quit()))
    QgsApplication.taskManager().addTask(task)
    loop.exec()
    assert outcome[0], log.lines
    assert (
        toolbox.ToolRun(outcome[1], "").get_layer().featureCount()
        == run_tool(tool, **sample_parameters[tool]).get_layer().featureCount()
    )


@for_each_layer_tool
def test_saved_layer_records_provenance(tool, sample_parameters, tmp_path):
    history = (
        run_tool(tool, **sample_parameters[tool], OUTPUT=str(tmp_path / "out.gpkg")).get_layer().metadata().history()
    )
    assert f"(diseasemap:{tool}, version {read_plugin_version()})" in history[-1]
    algorithm = get_algorithm(tool)
    settings = {
        parameter.name(): parameter.defaultValue() for parameter in algorithm.parameterDefinitions()
    } | sample_parameters[tool]
    numbers = {name: value for name, value in settings.items() if isinstance(value, (int, float))}
    assert numbers.items() <= json.loads(history[-1].partition("): ")[2]).items()


@pytest.mark.parametrize("tool", RASTER_TOOLS)
def test_raster_is_deterministic_and_has_style_and_band_names(tool, sample_parameters, tmp_path):
    first, second = (
        run_tool(tool, **sample_parameters[tool], OUTPUT=str(tmp_path / name)) for name in ("résultat.tif", "b.tif")
    )
    public_names = json.loads(Path(__file__).with_name("public_names.json").read_text())[tool]["bands"]
    assert list(first.read_bands())[: len(public_names)] == public_names
    assert Path(first.results["OUTPUT"]).read_bytes() == Path(second.results["OUTPUT"]).read_bytes()
    saved = QgsRasterLayer(first.results["OUTPUT"])
    assert saved.crs().isValid()
    assert saved.renderer().type() == "singlebandpseudocolor"
    saved.loadDefaultMetadata()
    assert f"(diseasemap:{tool}, version" in saved.metadata().history()[-1]
