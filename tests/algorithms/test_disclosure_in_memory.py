"""Disclosure control gives the same protection to columns in memory, from Make a Disease Map, as to a layer."""

import re

import numpy as np
import pytest

from checkout import ROOT
from diseasemap.algorithms.framework.data.area_data import AreaData
from diseasemap.algorithms.framework.data.provenance import Provenance
from diseasemap.algorithms.framework.definitions import columns
from diseasemap.algorithms.shared.disclosure.data import build_internal_data
from message_assertions import raises_message
from toolbox import SAMPLE, create_layer, read_column, run_tool

CASES = np.array([3, 25, 40, 17, 18, 6, 33, 12, 5, 60, 21, 15])
POPULATION = np.array([1000, 5000, 9000, 1500, 4000, 800, 6000, 3000, 1200, 11000, 5000, 2500])
REGION = np.tile([0, 1, 2], 4)
REGIONAL_EXPECTED = POPULATION * (np.bincount(REGION, CASES) / np.bincount(REGION, POPULATION))[REGION]


def create_areas(**fields):
    return create_layer(**{"cases": CASES.tolist(), "population": POPULATION.tolist(), **fields})


def read_columns(layer):
    return {name: read_column(layer, name) for name in layer.fields().names()}


def publish_map(areas, **parameters):
    return run_tool("makemap", INPUT=areas, PUBLIC="TEMPORARY_OUTPUT", **parameters)


@pytest.mark.parametrize("smoothing", [0, 1, 2])
def test_public_layer_equals_that_of_protect_small_counts(smoothing):
    cases = [*map(str, CASES[:-2]), "Suppressed", None]
    result = publish_map(create_areas(name=list("abcdefghijkl"), cases=cases), SMOOTHING=smoothing)

    public = read_columns(result.get_layer("PUBLIC"))
    assert public == read_columns(run_tool("protectcounts", INPUT=result, KEEP_NAMES=True).get_layer())
    assert public["suppressed"] == [count < 10 for count in CASES]
    assert public["dm_code"][-2:] == ["cases_suppressed", "no_result"]
    assert public["rr"][-2:] == [None, None]


@pytest.mark.parametrize("output", ["PUBLIC", "PUBLIC_OUTLINES", "REPORT"])
@pytest.mark.parametrize("has_history", [False, True])
def test_ready_expected_counts_from_regional_rates_are_rejected(output, has_history):
    areas = create_areas(regional=REGIONAL_EXPECTED.tolist())
    if has_history:
        # Its entry describes other expected counts than the chosen ones, so it must not be trusted.
        areas = run_tool("expectedcounts", INPUT=areas).get_layer()
    with raises_message(field="expected"):
        run_tool("makemap", INPUT=areas, EXPECTED="regional", SMOOTHING=0, **{output: "TEMPORARY_OUTPUT"})


def test_disclosive_name_field_is_not_published():
    areas = create_areas(name=[f"Area {row}: {count} deaths" for row, count in enumerate(CASES)])
    assert "name" not in publish_map(areas, SMOOTHING=0).get_layer("PUBLIC").fields().names()


@pytest.mark.slow
def test_stale_columns_of_the_input_are_not_published():
    counts = run_tool("expectedcounts", INPUT=SAMPLE, CASES="SID79", POPULATION="BIR79")
    scanned = run_tool("scan", INPUT=run_tool("globaleb", INPUT=counts, COVARIATES=["NWBIR79"]), SIMULATIONS=99)
    parameters = {"CASES": "SID74", "POPULATION": "BIR74", "SMOOTHING": 0}

    rerun, fresh = (
        read_columns(publish_map(areas, **parameters).get_layer("PUBLIC")) for areas in (scanned.get_layer(), SAMPLE)
    )
    assert rerun == fresh


def test_run_metadata_without_history_entry_raises_value_error():
    areas = AreaData(source=None, provenance=Provenance(run_metadata={"strata split the areas": True}))
    with pytest.raises(ValueError, match="strata split the areas"):
        build_internal_data(areas)


def test_column_is_never_published_by_default():
    assert columns.Column("new", "New", "").disclosure is columns.Disclosure.NEVER


def test_only_the_disclosure_package_constructs_or_unwraps_public_data():
    pattern = re.compile(r"(?<!class )\bPublicAreaData\(|\.unprotected\b")
    paths = [path for path in (ROOT / "algorithms").rglob("*.py") if pattern.search(path.read_text(encoding="utf-8"))]
    assert {path.parent.name for path in paths} == {"disclosure"}
