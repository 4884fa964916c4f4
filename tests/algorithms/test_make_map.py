"""Make a Disease Map: its layers, groups, print layout and report."""

import json
import re
from pathlib import Path
from unittest.mock import ANY

import pytest
from numpy.testing import assert_allclose
from qgis.core import QgsLayoutItemLabel, QgsLayoutItemMap, QgsLayoutItemScaleBar

import reference
from message_assertions import Contains, raises_cancellation, raises_message
from toolbox import MESSY, SAMPLE, LogRecorder, create_layer, create_table, get_legend_labels, read_column, run_tool

COUNTS = {"INPUT": SAMPLE, "CASES": "SID74", "POPULATION": "BIR74"}
MARKUP_TEXT = '<b>&"=1+1 [% 6*7 %] {x}'


def run_and_load(**parameters):
    import processing

    return processing.runAndLoadResults(
        "diseasemap:makemap", {"OUTPUT": "TEMPORARY_OUTPUT", **parameters}, feedback=LogRecorder()
    )


def read_report(result):
    """Return the HTML without its scripts."""
    return Path(result.results["REPORT"]).read_text(encoding="utf-8").partition("<script>")[0]


def find_items(layout, item_type):
    return [item for item in layout.items() if isinstance(item, item_type)]


def test_global_eb_result_matches_reference():
    result = run_tool("makemap", **COUNTS, SMOOTHING=0, OUTLINES="TEMPORARY_OUTPUT")
    assert_allclose(result["rr"], reference.read_table("nc_sids_ebayes.csv").RR, rtol=1e-6)
    assert sum(read_column(result.get_layer("OUTLINES"), "n_areas")) == 5


def test_existing_expected_counts_are_used():
    areas = create_layer(o=[5, 40, 12], e=[10.0, 10.0, 10.0])
    assert run_tool("makemap", INPUT=areas, CASES="o", EXPECTED="e")["smr"] == [0.5, 4, 1.2]


@pytest.mark.parametrize(
    ("parameters", "expected_values"),
    [
        ({"CASES": "e"}, {"field": "e", "first": "CASES", "second": "EXPECTED"}),
        ({"CASES": "o", "MODEL": 2}, {"parameter": "POPULATION", "expected": "EXPECTED"}),
        ({"CASES": "negative"}, {"observed": "negative"}),
    ],
)
def test_errors_with_existing_expected_counts_name_the_dialogs_fields(parameters, expected_values):
    areas = create_layer(o=[5, 40, 12], negative=[5, -1, 12], e=[10.0, 20.0, 30.0])
    with raises_message(**expected_values):
        run_tool("makemap", INPUT=areas, EXPECTED="e", **parameters)


def test_outline_warning_shows_the_label_of_another_tools_parameter():
    areas = create_layer(observed=[5, 40, 12], expected=[10.0, 10.0, 10.0], hotspot=["Not significant"] * 3)
    result = run_tool("makemap", INPUT=areas, CASES="observed", EXPECTED="expected", OUTLINES="TEMPORARY_OUTPUT")
    (warning,) = result.messages.find(parameter="EVIDENCE")
    assert "EVIDENCE" not in warning.text


def test_overwritten_result_is_rejected_as_a_covariate():
    earlier = run_tool("makemap", **COUNTS, SMOOTHING=0)
    with_expected = {"INPUT": earlier, "CASES": "observed", "EXPECTED": "expected", "SMOOTHING": 0}
    with_population = {**COUNTS, "INPUT": earlier, "SMOOTHING": 0}
    for parameters, field in ((with_expected, "rr"), (with_population, "exceed"), (with_population, "at_risk")):
        with raises_message(parameter="COVARIATES", field=field):
            run_tool("makemap", **parameters, COVARIATES=[field])
    assert run_tool("makemap", **with_expected, COVARIATES=["at_risk"])["rr"] == pytest.approx(
        run_tool("makemap", **COUNTS, SMOOTHING=0, COVARIATES=["BIR74"])["rr"]
    )


def test_imported_table_requires_boundaries():
    table = run_tool("importcounts", CASES_FILE=str(MESSY / "01_wonder_tab.txt"))
    result = run_tool("makemap", INPUT=table, AREAS=SAMPLE, REPORT="TEMPORARY_OUTPUT")
    result.messages.select_shown_in(read_report(result)).assert_any(strata="age", source=ANY)
    with raises_message(parameter="AREAS", layer=table.get_layer().name()):
        run_tool("makemap", INPUT=table)


@pytest.mark.parametrize("is_file_output", [False, True])
def test_layers_are_loaded_in_groups_with_a_protected_layout(project, is_file_output, tmp_path):
    run_and_load(
        **COUNTS,
        SMOOTHING=0,
        TITLE="SIDS",
        **({"OUTPUT": str(tmp_path / "Smoothed risk.gpkg")} if is_file_output else {}),
    )
    internal, public = project.layerTreeRoot().children()
    assert (internal.name(), public.name()) == ("SIDS", "SIDS: for publication")
    assert [(node.name(), node.isVisible()) for node in internal.children()] == [
        ("Significant areas", True),
        ("Smoothed risk", True),
        ("How sure it is", False),
        ("Raw risk (SMR)", False),
    ]
    assert [get_legend_labels(node.layer())[0] for node in internal.children()[1:]] == [
        "0.8 to 0.91: a little lower",
        "Could be above or below 1",
        "Under 0.5: less than half",
    ]
    (layout,) = project.layoutManager().layouts()
    assert find_items(layout, QgsLayoutItemMap)[0].layers() == [node.layer() for node in public.children()]
    assert len(find_items(layout, QgsLayoutItemScaleBar)) == 1
    assert len(project.mapLayers()) == 6


def test_internal_version_is_marked_in_report_and_layout(project):
    results = run_and_load(**COUNTS, INTERNAL=True, REPORT="TEMPORARY_OUTPUT")
    text = Path(results["REPORT"]).read_text(encoding="utf-8")
    assert "INTERNAL" in text
    assert "Northampton (37131)</td><td>9<" in text
    (layout,) = project.layoutManager().layouts()
    assert any("INTERNAL" in label.text() for label in find_items(layout, QgsLayoutItemLabel))


def test_user_text_is_escaped(project, tmp_path):
    areas = create_layer(name=[MARKUP_TEXT, "b", "c", "d"], cases=[90, 10, 12, 11], population=[10_000] * 4)
    results = run_and_load(INPUT=areas, TITLE=MARKUP_TEXT, REPORT="TEMPORARY_OUTPUT", PDF=str(tmp_path / "map.pdf"))
    text = Path(results["REPORT"]).read_text(encoding="utf-8")
    assert '<b>&"=' not in text
    assert text.count("&lt;b&gt;&amp;&#34;=1+1 [% 6*7 %] {x}") >= 4
    (layout,) = project.layoutManager().layouts()
    assert MARKUP_TEXT in [label.currentText() for label in find_items(layout, QgsLayoutItemLabel)]
    assert (tmp_path / "map.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize(
    ("cases", "expected_values"),
    [
        ([20, 21, 19, 20], {"risk_differs": False}),
        ([90, 10, 12, 11], {"flagged": "a"}),
        ([1, 0, 0, 0], {"shown_count": 0}),
    ],
)
def test_report_starts_with_main_finding(cases, expected_values):
    areas = create_layer(name=list("abcd"), cases=cases, population=[10_000] * 4)
    result = run_tool("makemap", INPUT=areas, REPORT="TEMPORARY_OUTPUT")
    first_finding = re.search(r'class="findings"><p>(.*?)</p>', read_report(result))[1]
    result.messages.select_shown_in(first_finding).assert_any(**expected_values)


def test_public_ledger_omits_area_codes_and_small_counts():
    table = run_tool("importcounts", CASES_FILE=str(MESSY / "11_tabnet.twin.csv"))
    boundaries = create_layer(code=["3700101", "3700507", "3700705", "3700903", "3701109", "3701307", "3701505"])
    text = read_report(run_tool("makemap", INPUT=table, AREAS=boundaries, REPORT="TEMPORARY_OUTPUT"))
    assert re.findall(r"<td>(Cases \w+|No boundary).*?<td>(\w+)<", text) == [
        ("Cases read", "Hidden"),
        ("Cases kept", "Hidden"),
        ("No boundary", "Hidden"),
    ]
    assert "3700309" not in text


@pytest.mark.parametrize("tool", ["expectedcounts", "smr", "globaleb", "protectcounts", "directrates"])
def test_report_accepts_any_result_layer(tool):
    counts = {"INPUT": str(MESSY / "04_acs_wide.twin.csv"), "AREAS": SAMPLE}
    result = (
        run_tool(tool, **counts)
        if tool in ("expectedcounts", "directrates")
        else run_tool(tool, INPUT=run_tool("expectedcounts", **counts))
    )
    text = read_report(run_tool("report", INPUT=result, REPORT="TEMPORARY_OUTPUT"))
    assert "<img" in text
    assert 'class="chart"' in text


@pytest.mark.slow
def test_cancellation_leaves_no_files(tmp_path):
    log = LogRecorder()
    log.progressChanged.connect(lambda percent: percent > 86 and log.cancel())
    outputs = {name: str(tmp_path / f"{name}.gpkg") for name in ("OUTPUT", "OUTLINES", "PUBLIC")}
    with raises_cancellation():
        run_tool("makemap", log, **COUNTS, **outputs, REPORT=str(tmp_path / "report.html"))
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("tool", "output"), [("makemap", "OUTLINES"), ("makemap", "PUBLIC"), ("expectedcounts", "OUTPUT")]
)
def test_apply_map_style_restores_style_after_native_tool(tool, output):
    import processing

    styled = run_tool(tool, **{**COUNTS, output: "TEMPORARY_OUTPUT"}).get_layer(output)
    reprojected = processing.run(
        "native:reprojectlayer", {"INPUT": styled, "TARGET_CRS": "EPSG:3857", "OUTPUT": "memory:"}
    )
    restored = run_tool("applystyle", INPUT=reprojected["OUTPUT"]).get_layer()
    assert all(map(str.startswith, get_legend_labels(styled), get_legend_labels(restored)))
    assert restored.fields().field("observed").alias() == "Observed cases"


@pytest.mark.slow
def test_validation_error_preserves_existing_outputs(tmp_path):
    files = {"OUTPUT": tmp_path / "map.gpkg", "REPORT": tmp_path / "map.html"}
    parameters = {
        "INPUT": SAMPLE,
        "CASES": "SID74",
        "POPULATION": "BIR74",
        **{k: str(path) for k, path in files.items()},
    }
    result = run_tool("makemap", PUBLIC="TEMPORARY_OUTPUT", **parameters)
    (warning,) = {
        message.text for message in result.logged.find(areas=Contains("Northampton")) if "label" not in message.values
    }
    assert result.log.count(warning) == 1
    with raises_message(parameter="PUBLIC", suffix=".csv"):
        run_tool("makemap", PUBLIC=str(tmp_path / "public.csv"), PDF=str(tmp_path / "map.pdf"), **parameters)
    assert all(path.exists() for path in files.values())


def test_covariate_must_be_a_field_of_the_boundaries():
    table = create_table(area=["a", "b", "c"], cases=[20, 30, 40], population=[1000] * 3, poverty=[0.1, 0.2, 0.4])
    with raises_message(parameter="COVARIATES", field="poverty"):
        run_tool("makemap", INPUT=table, AREAS=create_layer(code=["a", "b", "c"]), COVARIATES=["poverty"])


@pytest.mark.slow
def test_step_history_matches_the_separate_tools():
    """Make a Disease Map writes its steps' entries itself, so they could diverge from the tools' declarations."""

    def read_runs(result, output="OUTPUT"):
        history = result.get_layer(output).metadata().history()
        runs = [(title, json.loads(settings)) for title, _, settings in (entry.partition("): ") for entry in history)]
        return [(title, settings | {"INPUT": None}) for title, settings in runs]

    areas = create_layer(cases=[3, 25, 40, 17, 18, 6], population=[100] * 6)
    ratios = run_tool("smr", INPUT=run_tool("expectedcounts", INPUT=areas))
    chains = [
        run_tool("exceedance", INPUT=run_tool("globaleb", INPUT=ratios)),
        run_tool("exceedance", INPUT=run_tool("localeb", INPUT=ratios, LINK_ISLANDS=True)),
        run_tool("bym", INPUT=ratios, LINK_ISLANDS=True, FALLBACK=True),
    ]
    final_steps = {
        "OUTPUT": ("applystyle", {"STYLE": 1}),
        "OUTLINES": ("dissolvesignificant", {}),
        "PUBLIC": ("protectcounts", {"KEEP_NAMES": True}),
    }
    for index, chain in enumerate(chains):
        result = run_tool("makemap", INPUT=areas, SMOOTHING=index, **dict.fromkeys(final_steps, "TEMPORARY_OUTPUT"))
        for output, (tool, parameters) in final_steps.items():
            assert read_runs(result, output)[:-1] == read_runs(run_tool(tool, INPUT=chain, **parameters))
