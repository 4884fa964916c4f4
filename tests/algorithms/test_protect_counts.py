"""Protect Small Counts: what it suppresses, and the layers and fields that it rejects."""

from pathlib import Path
from unittest.mock import ANY

import numpy as np
import pytest

import reference
from message_assertions import Contains, raises_message
from toolbox import MESSY, SAMPLE, create_layer, get_legend_labels, read_column, run_tool, to_floats

DATA = reference.read_table("nc_sids.csv")
CASES, BIRTHS = DATA.SID74.to_numpy(), DATA.BIR74.to_numpy()


def run_make_map(**fields):
    areas = create_layer(NAME=DATA.NAME.tolist(), cases=CASES.tolist(), population=BIRTHS.tolist(), **fields)
    return run_tool("makemap", INPUT=areas)


@pytest.fixture(scope="module")
def sample_map():
    return run_tool("makemap", INPUT=SAMPLE, CASES="SID74", POPULATION="BIR74")


@pytest.mark.slow
def test_only_listed_fields_are_kept_and_hidden_areas_have_no_results(sample_map, tmp_path):
    public = run_tool(
        "protectcounts", INPUT=sample_map, KEEP=["NAME", "FIPS", "BIR74", "NWBIR74"], OUTPUT=str(tmp_path / "p.gpkg")
    )
    assert public["suppressed"] == [int(1 <= count <= 9) for count in CASES]
    assert not {"SID74", "SID79"} & set(public.get_layer().fields().names())
    non_null_fields = {
        name
        for name in public.get_layer().fields().names()
        if any(value is not None for value, is_hidden in zip(public[name], public["suppressed"]) if is_hidden)
    }
    assert non_null_fields == {
        "fid",
        "NAME",
        "FIPS",
        "BIR74",
        "NWBIR74",
        "at_risk",
        "exceed_at",
        "rr_class",
        "suppressed",
        "dm_note",
        "dm_code",
    }


def test_global_eb_estimates_barely_change_in_public():
    internal = run_tool("makemap", INPUT=SAMPLE, CASES="SID74", POPULATION="BIR74", SMOOTHING=0)
    assert (
        np.nanmax(np.abs(to_floats(run_tool("protectcounts", INPUT=internal)["rr"]) / to_floats(internal["rr"]) - 1))
        < 0.06
    )


@pytest.mark.slow
def test_most_hidden_areas_keep_a_class_unless_strict(sample_map):
    default, strict = (
        get_legend_labels(run_tool("protectcounts", INPUT=sample_map, STRICT=is_strict).get_layer())
        for is_strict in (False, True)
    )
    assert default.count("Suppressed") < 20
    assert default[DATA.NAME.tolist().index("Northampton")] == "Count hidden; risk 1.25 or more"
    assert strict.count("Suppressed") == 64


@pytest.mark.parametrize(("rule", "lowest", "highest"), [(1, 0, 15), (2, 1, 10), (3, 1, 7), (4, 1, 4)])
def test_each_rule_suppresses_its_range(sample_map, rule, lowest, highest):
    assert run_tool("protectcounts", INPUT=sample_map, RULE=rule)["suppressed"] == [
        lowest <= count <= highest for count in CASES
    ]


DISCLOSIVE_FIELDS = {
    "a copy": CASES * 1.0,
    "a rounded rate": (1000 * CASES / BIRTHS).round(1),
    "survivors": BIRTHS - CASES,
    "a part": np.random.default_rng(1).binomial(CASES, 0.5),
    "another period": DATA.SID79.to_numpy(),
    "a rate over other people": CASES / (BIRTHS * np.random.default_rng(2).uniform(5, 25, 100)),
    "a flag": (CASES == 1) * 1,
    "a marker": np.where(CASES < 5, "under", "over"),
    "a comment": np.array(["3 deaths, all in one family", *[f"note {chr(65 + n)}" for n in range(99)]]),
    "a rank": (CASES / BIRTHS).argsort().argsort(),
    "a logarithm": np.log1p(CASES),
    "a label": np.array([f"County {n}: {count} deaths" for n, count in enumerate(CASES)]),
    "a band": np.select([CASES < 2, CASES < 4, CASES < 7, CASES < 10], ["one", "few", "some", "more"], "many"),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", DISCLOSIVE_FIELDS)
def test_disclosive_field_is_rejected(name):
    with raises_message(name="extra"):
        run_tool("protectcounts", INPUT=run_make_map(extra=DISCLOSIVE_FIELDS[name].tolist()), KEEP=["NAME", "extra"])


def test_jointly_disclosive_fields_are_rejected():
    noise = np.random.default_rng(1).integers(100, 900, 100)
    with raises_message(names=Contains("'a'", "'b'")):
        run_tool("protectcounts", INPUT=run_make_map(a=noise.tolist(), b=(noise + CASES).tolist()), KEEP=["a", "b"])


def test_original_count_field_is_rejected(sample_map):
    with raises_message(name="SID74"):
        run_tool("protectcounts", INPUT=sample_map, KEEP=["SID74"])


def test_outlines_exclude_hidden_areas(sample_map):
    public = run_tool("protectcounts", INPUT=sample_map, OUTLINES="TEMPORARY_OUTPUT").get_layer("OUTLINES")
    assert sorted(read_column(public, "observed")) == [15, 18, 46]
    with raises_message(field="n_areas"):
        run_tool("protectcounts", INPUT=run_tool("dissolvesignificant", INPUT=sample_map))


@pytest.mark.parametrize("settings", [{"INTERVALS": 1}, {"COVARIATES": ["NWBIR74"], "CONFIDENCE": 0.8}], ids=str)
def test_refit_uses_the_recorded_settings(settings, tmp_path):
    counts = run_tool("expectedcounts", INPUT=SAMPLE, CASES="SID74", POPULATION="BIR74")
    internal = run_tool("globaleb", INPUT=counts, OUTPUT=str(tmp_path / "internal.gpkg"), **settings)
    public = run_tool("protectcounts", INPUT=internal.results["OUTPUT"], RULE=4, HIGHEST_HIDDEN=3)
    assert np.nanmedian(np.abs(to_floats(public["rr_high"]) / to_floats(internal["rr_high"]) - 1)) < 0.02


def test_irreproducible_smoothing_is_rejected():
    external = create_layer(observed=[3, 5, 20, 30], expected=[9.0] * 4, rr=[0.5, 0.7, 1.9, 2.8])
    with raises_message(field="rr"):
        run_tool("protectcounts", INPUT=external)


@pytest.mark.slow
def test_binomial_and_fractional_counts_are_suppressed():
    rng = np.random.default_rng(2)
    population = rng.integers(5, 200, 60)
    common = run_tool(
        "makemap",
        INPUT=create_layer(
            cases=rng.binomial(population, rng.beta(6, 14, 60)).tolist(), population=population.tolist()
        ),
    )
    new_york = run_tool("makemap", INPUT=str(reference.find_file("ny_leukemia.gpkg")), CASES="Cases", POPULATION="POP8")
    for result in (common, new_york):
        public = run_tool("protectcounts", INPUT=result)
        assert public["suppressed"] == [0 < count < 10 for count in result["observed"]]


def test_direct_rates_and_raw_counts_are_suppressed():
    rates = run_tool("directrates", INPUT=str(MESSY / "11_tabnet.twin.csv"))
    public = run_tool("protectcounts", INPUT=rates, KEEP=["area"])
    assert [rate is None for rate in public["dsr"]] == [1 <= count <= 9 for count in rates["observed"]]
    counts_only = run_tool("protectcounts", INPUT=SAMPLE, OBSERVED="SID74")
    assert (
        counts_only.get_layer().fields().names(),
        get_legend_labels(counts_only.get_layer()).count("Suppressed"),
    ) == (
        ["observed", "suppressed", "dm_note", "dm_code"],
        64,
    )


def test_hidden_hot_spots_are_not_drawn_as_average():
    population = [100] * 5 + [10_000] * 14
    result = run_tool("makemap", INPUT=create_layer(cases=[6, 9, 8, 7, 9] + [38, 42] * 7, population=population))
    public = run_tool("protectcounts", INPUT=result)
    assert set(public["rr_class"][:5]) <= {None, "1.25 or more"}
    public.logged.assert_any(rows=[0, 1, 2, 3, 4], areas=ANY)


@pytest.mark.slow
def test_protection_is_idempotent(sample_map):
    once = run_tool("protectcounts", INPUT=sample_map)
    twice = run_tool("protectcounts", INPUT=once)
    assert [twice[name] for name in ("suppressed", "rr_class", "rr")] == [
        once[name] for name in ("suppressed", "rr_class", "rr")
    ]


def test_user_field_named_suppressed_does_not_disable_suppression():
    page = run_tool("report", INPUT=run_make_map(Suppressed=[0] * 100), REPORT="TEMPORARY_OUTPUT").results["REPORT"]
    assert Path(page).read_text(encoding="utf-8").count("Hidden to protect privacy") == 64


def test_results_are_not_published_under_another_fields_rule():
    with raises_message(parameter="OBSERVED", observed="total"):
        run_tool("protectcounts", INPUT=run_make_map(total=(CASES + 50).tolist()), OBSERVED="total")


def test_rates_by_region_are_not_published():
    areas = create_layer(
        code=list("abcdef"), region=list("NNNSSS"), cases=[3, 20, 30, 6, 40, 50], population=[5000] * 6
    )
    with raises_message(field="expected"):
        run_tool("makemap", INPUT=areas, AREA_ID="code", STRATA=["region"], PUBLIC="TEMPORARY_OUTPUT")


REGIONAL_CASES = np.array([3, 25, 40, 17, 18, 6, 33, 12, 5, 60, 21, 15])
REGIONAL_POPULATION = np.array([1000, 5000, 9000, 1500, 4000, 800, 6000, 3000, 1200, 11000, 5000, 2500])
REGION = np.repeat([0, 1, 2], 4)


@pytest.mark.parametrize("indicator", ["order", "population", "region", "code"])
def test_external_expected_counts_are_checked_for_regional_rates(indicator):
    rates = np.bincount(REGION, REGIONAL_CASES) / np.bincount(REGION, REGIONAL_POPULATION)
    expected = REGIONAL_POPULATION * rates[REGION]
    rows = np.arange(12) if indicator == "order" else np.arange(12).reshape(3, 4).T.ravel()
    indicators = {
        "population": REGIONAL_POPULATION,
        "region": REGION,
        "code": np.array([f"3{r}0{i}" for i, r in enumerate(REGION)]),
    }
    fields = (
        {indicator: indicators[indicator], "expected": expected.round(2)}
        if indicator in indicators
        else {"expected": expected}
    )
    areas = create_layer(
        observed=REGIONAL_CASES[rows].tolist(), **{name: values[rows].tolist() for name, values in fields.items()}
    )
    with raises_message(field="expected"):
        run_tool("protectcounts", INPUT=areas)


def test_expected_counts_from_one_rate_are_published_with_a_warning():
    expected = REGIONAL_POPULATION * REGIONAL_CASES.sum() / REGIONAL_POPULATION.sum()
    fields = {"observed": REGIONAL_CASES, "expected": expected, "population": REGIONAL_POPULATION, "region": REGION}
    result = run_tool("protectcounts", INPUT=create_layer(**{name: values.tolist() for name, values in fields.items()}))
    assert result["observed"].count(None) == 3
    result.logged.assert_any(field="expected")


def test_protected_layer_keeps_its_rule():
    counts = run_tool("expectedcounts", INPUT=create_layer(cases=[3, 8, 9, 6, 5, 12, 40, 60], population=[1000] * 8))
    protected = run_tool("protectcounts", INPUT=counts, RULE=1)
    run_tool("protectcounts", INPUT=protected).logged.assert_any(lowest=0, highest=15)
    with raises_message(parameter="RULE"):
        run_tool("protectcounts", INPUT=run_tool("protectcounts", INPUT=counts, RULE=3))
