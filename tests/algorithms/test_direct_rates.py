"""Directly Standardised Rates, against R and closed forms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import reference
from diseasemap.core.rates import standard_populations
from message_assertions import Contains, raises_message
from toolbox import create_layer, create_table, get_legend_labels, run_tool, to_floats


def create_two_areas(ages=("0-64", "65+"), cases=(10, 40, 1, 2)):
    return create_table(area=list("AABB"), age=list(ages) * 2, cases=list(cases), population=[8000, 1000, 500, 500])


@pytest.mark.parametrize(("strata", "prefix"), [(["age"], "age"), (["race", "gender", "age"], "all16")])
def test_pennsylvania(strata, prefix):
    source = str(reference.find_file("penn_lung_strata.csv"))
    result = run_tool("directrates", INPUT=source, AREA_ID="county", STRATA=strata, PER=1)
    expected = reference.read_table("penn_lung_direct.csv")
    # R gives no value for Cameron County's empty stratum.
    is_known = expected[f"{prefix}_adj"].notna()
    assert result["county"] == list(expected.id)
    for field, suffix in (("dsr", "adj"), ("dsr_low", "lci"), ("dsr_high", "uci")):
        assert_allclose(to_floats(result[field])[is_known], expected[f"{prefix}_{suffix}"][is_known], rtol=1e-10)


def test_bundled_standards_equal_the_published_values():
    published = reference.read_table("standard_populations.csv")
    for name, standard in zip(
        ("US2000", "WHO2000_2025", "ESP2013", "Segi1960"), standard_populations.STANDARD_POPULATIONS
    ):
        rows = published[published.standard == name]
        assert {band.label: count for band, count in standard.items()} == dict(zip(rows.age_group, rows.population))


@pytest.mark.parametrize(("standard", "fraction_over_65"), [(3, 0.195), (4, 0.07)])
def test_standard_bands_are_merged_to_match_the_data(standard, fraction_over_65):
    result = run_tool("directrates", INPUT=create_two_areas(), STANDARD=standard, AREAS=create_layer(code=list("ABC")))
    assert result["dsr"][0] == pytest.approx(125 * (1 - fraction_over_65) + 4000 * fraction_over_65)
    assert result["unreliable"] == [0, 1, None]
    assert get_legend_labels(result.get_layer())[1:] == ["Unreliable: too few cases or people", "No data"]


def test_bands_finer_than_the_standard_are_merged_too():
    result = run_tool("directrates", INPUT=create_two_areas(("85-89", "90+")), STANDARD=4)
    assert result["dsr"] == pytest.approx(result["crude_rate"])
    result.logged.assert_any(coverage=pytest.approx(0.005))


def test_custom_standard():
    standard = create_table(band=["Under 65", "65 to 74", "75 and over", "Total"], weight=[2, 1, 1, 4])
    result = run_tool("directrates", INPUT=create_two_areas(), STANDARD=5, STANDARD_TABLE=standard, PER=1000)
    assert result["dsr"] == pytest.approx([(1.25 + 40) / 2, (2 + 4) / 2])


@pytest.mark.parametrize(
    ("ages", "expected_values"),
    [
        (("0-17", "18+"), {"bands": "0-17, 18+"}),
        (("young", "old"), {"labels": Contains("young", "old")}),
        (("1", "2"), {"labels": "1, 2"}),
    ],
)
def test_incompatible_age_bands_are_rejected(ages, expected_values):
    with raises_message(**expected_values):
        run_tool("directrates", INPUT=create_two_areas(ages), STANDARD=1)


@pytest.mark.parametrize("method", [0, 1, 2])
def test_with_equal_weights_every_method_gives_exact_poisson_limits(method):
    counts = create_table(area=list("AABB"), age=["0-64", "65+"] * 2, cases=[3, 9, 0, 0], population=[100] * 4)
    result = run_tool("directrates", INPUT=counts, LIMITS=method, PER=200)
    assert (result["dsr_low"][0], result["dsr_high"][0]) == pytest.approx(stats.gamma.ppf([0.025, 0.975], [12, 13]))
    assert (result["dsr"][1], result["dsr_high"][1]) == pytest.approx((0, -np.log(0.025)))


def test_tiwari_and_dobson_follow_their_formulas():
    weights, cases = np.array([0.93 / 8000, 0.07 / 1000]), np.array([10, 40])
    rate, variance = weights @ cases, weights**2 @ cases
    tiwari, dobson = (
        run_tool("directrates", INPUT=create_two_areas(), STANDARD=4, LIMITS=method, PER=1) for method in (1, 2)
    )
    mean, adjusted_variance = rate + weights.mean(), variance + (weights**2).mean()
    assert tiwari["dsr_high"][0] == pytest.approx(
        adjusted_variance / (2 * mean) * stats.chi2.ppf(0.975, 2 * mean**2 / adjusted_variance)
    )
    assert dobson["dsr_low"][0] == pytest.approx(rate + np.sqrt(variance / 50) * (stats.chi2.ppf(0.025, 100) / 2 - 50))


def test_suppressed_cell_gives_no_rate():
    result = run_tool("directrates", INPUT=create_two_areas(cases=("10", "40", "<5", "12")), STANDARD=1)
    assert (result["dsr"][1], result["dm_note"][1]) == (None, "Cases suppressed")
