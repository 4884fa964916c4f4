"""Invalid and edge-case inputs give a correct result, or an error that identifies the cause."""

import csv
import shutil
import sys
from unittest.mock import ANY

import pytest
from numpy.testing import assert_allclose
from qgis.core import (
    QgsProcessingFeatureSourceDefinition,
    QgsVectorLayer,
)

import reference
from message_assertions import Contains, raises_message
from toolbox import SAMPLE, LogRecorder, create_layer, create_table, get_legend_labels, read_column, run_tool, to_floats

NAMES = ["Ærø", "São Tomé", "東京", "Delta"]


def create_counts(observed=(2, 30, 4, 9), expected=(8.0, 9.0, 10.0, 11.0), create=create_layer, **other_fields):
    return create(name=NAMES[: len(observed)], observed=list(observed), expected=list(expected), **other_fields)


def create_cases(cases, population):
    return create_layer(name=NAMES[: len(cases)], cases=cases, population=population)


@pytest.mark.parametrize(
    ("tool", "source", "parameters", "expected_values"),
    [
        ("expectedcounts", create_cases([1, -2], [9, 9]), {}, {"areas": "São Tomé", "field": "{cases}"}),
        (
            "expectedcounts",
            create_cases([1, 2], [-9, -9]),
            {},
            {"areas": Contains("Ærø, São Tomé"), "field": "{population}"},
        ),
        ("expectedcounts", create_cases([0, 0], [9, 9]), {}, {"cases": "cases"}),
        ("expectedcounts", create_cases([1, 2], [0, 0]), {}, {"cases": "cases", "population": "population"}),
        (
            "expectedcounts",
            create_cases([1, 2], [9, 9]),
            {"CASES": "deaths"},
            {"field": "deaths", "fields": "name, cases, population"},
        ),
        (
            "expectedcounts",
            create_cases([1, 2], [9, 9]),
            {"CASES": "population"},
            {"first": "CASES", "second": "POPULATION"},
        ),
        ("expectedcounts", create_cases([1, 2], [9, 9]), {"STRATA": ["name"]}, {"parameter": "AREA_ID"}),
        ("expectedcounts", create_cases([], []), {}, {"layer": "areas"}),
        ("smr", create_cases([1, 2], [9, 9]), {}, {"field": "observed", "parameter": "OBSERVED"}),
        ("smr", create_counts(["2", "many", "4", "9"]), {}, {"name": "observed", "value": "many", "areas": "São Tomé"}),
        ("smr", SAMPLE, {"OBSERVED": "SID74", "EXPECTED": "BIR74"}, {"expected": "BIR74"}),
        ("smr", create_counts([None] * 4), {}, {"observed": "observed", "expected": "expected"}),
        ("smr", create_counts([1.0, float("inf"), 2.0, 3.0]), {}, {"maximum": 1e20, "areas": "São Tomé"}),
        ("globaleb", create_counts([0] * 4), {}, {"observed": "observed"}),
        ("overdispersion", create_counts([0] * 4), {}, {"observed": "observed"}),
        ("globaleb", create_counts([3], [2.0]), {}, {"min_count": 2, "count": 1}),
        ("overdispersion", create_counts([3], [2.0]), {}, {"min_count": 2, "count": 1}),
        ("globaleb", create_counts(x=[1] * 4), {"COVARIATES": ["x"]}, {"name": "x"}),
        ("globaleb", create_counts(), {"COVARIATES": ["name"]}, {"name": "name", "value": "Ærø"}),
        ("globaleb", create_counts(), {"COVARIATES": ["gone"]}, {"field": "gone", "parameter": "COVARIATES"}),
        ("exceedance", create_layer(rr=[1.0], rr_sd=[-1.0]), {}, {"rows": [0]}),
        ("dissolvesignificant", create_counts(), {}, {"layer": "areas"}),
        ("dissolvesignificant", create_table(exceed=[0.99]), {}, {"layer": "areas"}),
        ("dissolvesignificant", create_layer(exceed=[97.0]), {}, {"rows": [0]}),
        (
            "dissolvesignificant",
            create_layer(mine=[0.99]),
            {"FIELD": "mine"},
            {"parameter": "EVIDENCE", "field": "mine"},
        ),
        (
            "dissolvesignificant",
            create_layer(p_fdr=[0.99]),
            {"FIELD": "p_fdr", "EVIDENCE": 1},
            {"parameter": "EVIDENCE", "field": "p_fdr"},
        ),
        ("dissolvesignificant", create_layer(p_fdr=[0.01]), {}, {"layer": "areas"}),
    ],
)
def test_error_identifies_invalid_value(tool, source, parameters, expected_values, tmp_path):
    with raises_message(**expected_values):
        run_tool(tool, INPUT=source, OUTPUT=str(tmp_path / "out.gpkg"), **parameters)
    assert list(tmp_path.iterdir()) == []


def test_missing_library_is_named(monkeypatch):
    monkeypatch.delitem(sys.modules, "diseasemap.core.rates.smr", raising=False)
    monkeypatch.setitem(sys.modules, "scipy", None)
    with raises_message(library="scipy"):
        run_tool("smr", INPUT=create_counts())


def test_smr_of_single_area_with_zero_cases():
    result = run_tool("smr", INPUT=create_counts([0], [2.0]))
    assert (result["smr"], result["smr_high"]) == ([0], [pytest.approx(3.688879 / 2)])


def test_decimal_commas_in_a_table_without_geometry():
    result = run_tool("smr", INPUT=create_counts(["5", "5"], ["2,5", "10,0"], create=create_table))
    assert result["smr"] == [2, 0.5]


def test_missing_values_propagate_with_first_reason():
    source = create_cases([2, None, 40, 9], [1000, 1000, 1000, 0])
    first = run_tool("expectedcounts", INPUT=source)
    result = run_tool("exceedance", INPUT=run_tool("globaleb", INPUT=first))
    assert result["name"] == NAMES
    assert result["dm_note"] == [None, "Cases unknown", None, "Cases but nobody at risk"]
    assert get_legend_labels(result.get_layer())[1::2] == ["No data"] * 2
    first.logged.assert_any(reason="Cases but nobody at risk", areas="Delta")
    first.logged.assert_any(fraction=pytest.approx(1 / 3))


def test_zero_variance_gives_no_significant_areas():
    smoothed = run_tool("globaleb", INPUT=create_counts([10] * 4, [10.0] * 4))
    outlines = run_tool("dissolvesignificant", INPUT=run_tool("exceedance", INPUT=smoothed), DIRECTION=2)
    assert smoothed["rr"] == pytest.approx([1] * 4)
    smoothed.logged.assert_any(overall_risk=pytest.approx(1))
    assert (outlines.results["N_AREAS"], outlines.get_layer().featureCount()) == (0, 0)
    assert run_tool("overdispersion", INPUT=create_counts([10] * 4, [10.0] * 4)).results["OVERDISPERSED"] is False


def test_rerun_replaces_columns_and_drops_dependent_columns():
    first = run_tool(
        "exceedance", INPUT=run_tool("globaleb", INPUT=create_counts(x=[1.0, 2.0, 4.0, None]), COVARIATES=["x"])
    )
    assert first["dm_note"][3] == "Covariate 'x' unknown"
    again, fresh = run_tool("globaleb", INPUT=first), run_tool("globaleb", INPUT=create_counts(x=[1.0, 2.0, 4.0, None]))
    assert [f.attributes() for f in again.get_layer().getFeatures()] == [
        f.attributes() for f in fresh.get_layer().getFeatures()
    ]
    again.logged.assert_any(names="rr_resid, exceed, exceed_at")


def test_column_in_other_letter_case_is_replaced(tmp_path):
    result = run_tool("smr", INPUT=create_counts(SMR=[7.0] * 4), OUTPUT=str(tmp_path / "out.gpkg"))
    assert result["smr"][0] == 0.25
    result.logged.assert_any(names="SMR")


def test_colliding_input_field_is_renamed(tmp_path):
    source = create_layer(
        cases=[1, 3], population=[10, 10], crude_rate_2019=[5.0, 5.0], fid=["a", "a"], geom=[1, 2], GEOM=[3, 4]
    )
    for name in ("out.shp", "out.gpkg"):
        result = run_tool("expectedcounts", INPUT=source, PER=10, OUTPUT=str(tmp_path / name))
        assert result["crude_rate"] == [1, 3]
        assert {5, "a", 2, 4} <= {v for v in list(result.get_layer().getFeatures())[1].attributes() if v}


@pytest.mark.parametrize("suffix", ["shp", "csv", "gpkg"])
def test_saved_output_is_valid_input(suffix, tmp_path):
    source = create_cases([2, None, 40, 9], [1000, 1000, 1000, 1125])
    saved = run_tool("expectedcounts", INPUT=source, OUTPUT=str(tmp_path / f"first.{suffix}"))
    result = run_tool("globaleb", INPUT=saved, OUTPUT=str(tmp_path / "second.gpkg"))
    assert result["name"] == NAMES
    assert_allclose(
        to_floats(result["rr"]), to_floats(run_tool("globaleb", INPUT=run_tool("expectedcounts", INPUT=source))["rr"])
    )


def test_csv_formulas_are_escaped(tmp_path):
    texts = ["=1+1", "@SUM(A1)", "-5", "+cmd|x", "-1.5e-3"]
    run_tool(
        "smr", INPUT=create_table(name=texts, observed=[1] * 5, expected=[1] * 5), OUTPUT=str(tmp_path / "out.csv")
    )
    with (tmp_path / "out.csv").open(encoding="utf-8-sig") as file:
        assert [row["name"] for row in csv.DictReader(file)] == ["'=1+1", "'@SUM(A1)", "-5", "'+cmd|x", "-1.5e-3"]


def test_only_the_selection_is_used(project):
    source = create_cases([2, 100, 4, 9], [100] * 4)
    project.addMapLayer(source)
    source.selectByIds([1, 3])
    result = run_tool("expectedcounts", INPUT=QgsProcessingFeatureSourceDefinition(source.id(), True))
    assert dict(zip(result["name"], result["expected"])) == {"Ærø": 3, "東京": 3}


def test_new_york_keeps_its_invalid_polygons_and_fractional_counts():
    path = str(reference.find_file("ny_leukemia.gpkg"))
    result = run_tool("globaleb", INPUT=run_tool("expectedcounts", INPUT=path, CASES="Cases", POPULATION="POP8"))
    assert_allclose(result["rr"], reference.read_table("ny_leukemia_ebayes.csv").RR, rtol=1e-6)
    shapes = [
        [f.geometry().asWkb() for f in layer.getFeatures()] for layer in (result.get_layer(), QgsVectorLayer(path))
    ]
    assert shapes[0] == shapes[1]


@pytest.mark.parametrize("name", ["counts", "counts.v2"])
def test_input_is_never_overwritten(name, tmp_path):
    path = tmp_path / f"{name}.gpkg"
    run_tool("expectedcounts", INPUT=SAMPLE, CASES="SID74", POPULATION="BIR74", OUTPUT=str(path))
    before = path.read_bytes()
    for output in (str(path), str(tmp_path / name), f"ogr:dbname='{path}' table=\"counts\" (geom)"):
        with raises_message(input_path=ANY):
            run_tool("smr", INPUT=str(path), OUTPUT=output)
    assert path.read_bytes() == before


def test_output_table_can_share_input_geopackage(tmp_path):
    path = tmp_path / "counts.gpkg"
    run_tool("expectedcounts", INPUT=SAMPLE, CASES="SID74", POPULATION="BIR74", OUTPUT=str(path))
    result = run_tool("smr", INPUT=str(path), OUTPUT=f"ogr:dbname='{path}' table=\"ratios\" (geom)")
    assert get_legend_labels(result.get_layer())[1] == "Under 0.5: less than half"
    assert len(read_column(QgsVectorLayer(f"{path}|layername=counts"), "expected")) == 100


def test_failed_second_output_discards_the_first(tmp_path):
    (tmp_path / "reports").mkdir()
    log = LogRecorder()
    log.progressChanged.connect(lambda _: shutil.rmtree(tmp_path / "reports", ignore_errors=True))
    with raises_message(path=tmp_path / "reports" / "r.html"):
        run_tool(
            "globaleb",
            log,
            INPUT=create_counts(),
            OUTPUT=str(tmp_path / "out.gpkg"),
            REPORT=str(tmp_path / "reports" / "r.html"),
        )
    assert list(tmp_path.iterdir()) == []


def test_two_outputs_may_not_share_a_file(tmp_path):
    with raises_message(shared_path=tmp_path / "a.gpkg"):
        run_tool(
            "smr", INPUT=create_counts(), OUTPUT=str(tmp_path / "a.gpkg"), PROBABILITY_MAP=str(tmp_path / "a.gpkg")
        )


def test_model_does_not_overwrite_its_input(tmp_path):
    path = shutil.copy(SAMPLE, str(tmp_path / "in.gpkg"))
    outputs = dict.fromkeys(["smoothed_risk", "exceedance", "raw_smr", "overdispersion_report"], "TEMPORARY_OUTPUT")
    with raises_message(input_path=ANY):
        run_tool("riskmap", INPUT=path, CASES="SID74", POPULATION="BIR74", outlines=path, **outputs)


def test_files_with_same_stem_do_not_share_style(tmp_path):
    ratios = run_tool("smr", INPUT=create_counts(), OUTPUT=str(tmp_path / "map.shp"))
    with raises_message(style="map.qml", other="map.shp"):
        run_tool("globaleb", INPUT=ratios, OUTPUT=str(tmp_path / "map.geojson"))
    run_tool("globaleb", INPUT=ratios, OUTPUT=str(tmp_path / "map.csv"))
    assert get_legend_labels(ratios.get_layer())[0] == "Under 0.5: less than half"


def test_other_count_fields_invalidate_earlier_results():
    earlier = run_tool("exceedance", INPUT=run_tool("globaleb", INPUT=create_counts(later=[40, 9, 10, 11])))
    outlines = run_tool("dissolvesignificant", INPUT=run_tool("smr", INPUT=earlier, OBSERVED="later"))
    assert (outlines["observed"], outlines["expected"]) == ([40], [8])
