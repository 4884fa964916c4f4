"""End to end, from a downloaded table to a map, report and PDF: installed from the ZIP and run in qgis_process."""

import json
import shutil

import pandas as pd
import pytest

import reference
from checkout import PACKAGE
from installation import get_plugins_directory, requires_supported_python, run_qgis_process
from plugin_zip import build_zip
from toolbox import MESSY, SAMPLE, ToolRun, get_legend_labels

pytestmark = requires_supported_python


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("qgis")
    shutil.unpack_archive(build_zip(home), get_plugins_directory(home))
    run_qgis_process(home, "plugins", "enable", PACKAGE)
    return home


def run_tool(home, tool, **parameters):
    arguments = [f"{name}={value}" for name, value in parameters.items()]
    return json.loads(run_qgis_process(home, "run", f"{PACKAGE}:{tool}", "--json", "--", *arguments).stdout)["results"]


def run_workflow(home, cases_file, boundaries, output_directory):
    """Only files are given, so every other choice is a default. Returns the map and the report's text."""
    table = run_tool(home, "importcounts", CASES_FILE=cases_file, OUTPUT=output_directory / "table.gpkg")["OUTPUT"]
    outputs = {"OUTPUT": "map.gpkg", "PUBLIC": "public.gpkg", "REPORT": "report.html", "PDF": "map.pdf"}
    paths = {name: output_directory / file_name for name, file_name in outputs.items()}
    result = ToolRun(run_tool(home, "makemap", INPUT=table, AREAS=boundaries, **paths), "")

    assert len(get_legend_labels(result.get_layer("PUBLIC"))) == len(get_legend_labels(result.get_layer())) > 0
    pdf = paths["PDF"].read_bytes()
    assert pdf.startswith(b"%PDF")
    assert pdf.rstrip().endswith(b"%%EOF")
    report = paths["REPORT"].read_text(encoding="utf-8")
    assert "BYM2" in report
    assert report.count('<div class="chart"') == 3
    return result, report


def test_pennsylvania_strata_become_a_map(home, tmp_path):
    cases_file, boundaries = reference.find_file("penn_lung_strata.csv"), reference.find_file("penn_lung.gpkg")
    result, report = run_workflow(home, cases_file, boundaries, tmp_path)
    expected = reference.read_table("penn_lung_expected.csv").set_index("id").loc[result["county"]]
    assert result["observed"] == expected["Y"].tolist()
    # The importer sums over race, so the strata are sex and age. The reference table has no column for those.
    strata = pd.read_csv(cases_file)
    totals = strata.groupby(["gender", "age"])[["cases", "population"]].transform("sum")
    expected_cases = (strata["population"] * totals["cases"] / totals["population"]).groupby(strata["county"]).sum()
    assert result["expected"] == pytest.approx(expected_cases[result["county"]].tolist())
    assert None not in result["rr"]
    assert result["exceed"][result["county"].index("philadelphia")] > 0.99
    assert "10,279" in report


def test_wonder_download_becomes_a_map(home, tmp_path):
    result, _ = run_workflow(home, MESSY / "01_wonder_tab.txt", SAMPLE, tmp_path)
    answers = pd.read_csv(MESSY / "answers.csv", dtype={"area": str}).query("pair == '01_wonder_tab'").set_index("area")
    mapped = pd.DataFrame({name: result[name] for name in ("observed", "expected", "rr")}, result["FIPS"]).dropna()
    assert sorted(mapped.index) == sorted(answers.index)
    for name in ("observed", "expected"):
        assert mapped.loc[answers.index, name].tolist() == pytest.approx(answers[name].tolist())
