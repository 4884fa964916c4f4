"""The tools that use neighbours, against spdep and GeoDa."""

import functools
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from qgis.core import QgsVectorLayer

import reference
from message_assertions import Contains, raises_message
from toolbox import (
    SAMPLE,
    create_layer,
    create_points,
    create_table,
    get_legend_labels,
    read_column,
    run_tool,
    to_floats,
)

CLOSED_FORM_TOLERANCE = 1e-10
ID_FIELDS = {
    "nc_sids": "FIPS",
    "ny_leukemia": "AREAKEY",
    "scotland_lip": "county.names",
    "penn_lung": "county",
    "columbus": "POLYID",
}
COUNT_DATA_SETS = pytest.mark.parametrize("name", reference.DATA_SETS)
ALL_DATA_SETS = pytest.mark.parametrize("name", [*reference.DATA_SETS, "columbus"])


def load_boundaries(name):
    return QgsVectorLayer(str(reference.find_file(f"{name.removesuffix('79')}.gpkg")))


@functools.cache
def load_data_set(name):
    counts = {} if name == "columbus" else reference.read_table(f"{name}_eb_moments.csv").astype({"Y": float})
    shapes = [feature.geometry().asWkt() for feature in load_boundaries(name).getFeatures()]
    fields = {"observed": counts["Y"].tolist(), "expected": counts["E"].tolist()} if len(counts) else {}
    return create_layer(shapes, x=reference.read_table(f"{name}_local.csv").x.tolist(), **fields)


def get_link_pairs(result):
    return {frozenset(pair) for pair in zip(result["from_area"], result["to_area"])}


@pytest.mark.parametrize("kind", ["queen", "rook"])
@pytest.mark.parametrize("name", ID_FIELDS)
def test_neighbours_match_spdep(name, kind):
    listed = reference.read_table(f"{name}_neighbours.csv").fillna("")
    expected = {frozenset((a, b)) for a, others in zip(listed.id, listed[kind]) for b in others.split(";") if b}
    actual = get_link_pairs(
        run_tool("showneighbours", INPUT=load_boundaries(name), AREA_ID=ID_FIELDS[name], NEIGHBOURS=int(kind == "rook"))
    )
    assert actual == expected


@pytest.mark.parametrize("style", ["W", "B"])
@ALL_DATA_SETS
def test_morans_i_matches_spdep(name, style):
    expected = reference.read_json(f"{name}_moran.json")[f"style_{style}"]
    actual = run_tool(
        "moran", INPUT=load_data_set(name), FIELD="x", WEIGHTS=int(style == "B"), SIMULATIONS=9999
    ).results
    test = expected["moran_test"]
    tail = test["p_greater_randomisation"]
    expected_values = [test["I"], test["z_randomisation"], 2 * min(tail, 1 - tail)]
    assert_allclose([actual["MORAN_I"], actual["Z"], actual["P_ANALYTIC"]], expected_values, rtol=CLOSED_FORM_TOLERANCE)
    simulated = [(actual["P_VALUE"], expected["moran_mc"]["p"])]
    if "EBImoran" in expected:
        actual = run_tool("moran", INPUT=load_data_set(name), WEIGHTS=int(style == "B"), SIMULATIONS=9999).results
        assert actual["MORAN_I"] == pytest.approx(expected["EBImoran"]["statistic"], rel=CLOSED_FORM_TOLERANCE)
        simulated.append((actual["P_VALUE"], expected["EBImoran"]["p"]))
    for two_sided, upper in simulated:
        assert two_sided / 2 == pytest.approx(min(upper, 1 - upper), abs=4 * np.sqrt(2 * upper * (1 - upper) / 9999))


@ALL_DATA_SETS
def test_local_statistics_match_spdep(name):
    expected = reference.read_table(f"{name}_local.csv")
    actual = run_tool("hotspots", INPUT=load_data_set(name), FIELD="x", CORRECTION=1)
    classes = np.array(actual["hotspot"])
    is_linked = classes != "No neighbours"
    assert (~is_linked).sum() == (3 if name == "scotland_lip" else 0)
    assert np.isnan(to_floats(actual["lisa_i"])[~is_linked]).all()
    assert_allclose(
        to_floats([actual["lisa_i"], actual["gi_z"]]).T[is_linked],
        expected[["Ii", "Gi_star_z"]][is_linked],
        rtol=CLOSED_FORM_TOLERANCE,
    )
    is_flagged = is_linked & (classes != "Not significant")
    assert is_flagged.any()
    assert classes[is_flagged].tolist() == expected.quadrant[is_flagged].tolist()
    if "Ii_ebi" in expected:
        assert_allclose(
            to_floats(run_tool("hotspots", INPUT=load_data_set(name))["lisa_i"])[is_linked],
            expected.Ii_ebi[is_linked],
            rtol=CLOSED_FORM_TOLERANCE,
        )


@COUNT_DATA_SETS
def test_local_eb_matches_geoda(name):
    expected, actual = reference.read_table(f"{name}_eb_moments.csv"), run_tool("localeb", INPUT=load_data_set(name))
    is_local = np.array([note is None for note in actual["dm_note"]])
    assert (~is_local).sum() == expected.EBlocal_geoda.isna().sum() + 3 * (name == "scotland_lip")
    rr = to_floats(actual["rr"])
    assert_allclose(
        rr[is_local], (expected.EBlocal_geoda * expected.P / expected.E)[is_local], rtol=CLOSED_FORM_TOLERANCE
    )
    assert_allclose(rr[~is_local], to_floats(run_tool("globaleb", INPUT=load_data_set(name))["rr"])[~is_local])


@pytest.fixture(scope="module")
def counties():
    return run_tool("expectedcounts", INPUT=SAMPLE, CASES="SID74", POPULATION="BIR74").get_layer()


def create_coded_points(coordinates, crs, **fields):
    return create_points(*zip(*coordinates), crs, code=list("abcdefgh")[: len(coordinates)], **fields)


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3857", "EPSG:32632", "EPSG:3035", "EPSG:27572", "EPSG:4807"])
def test_distance_is_in_metres_in_any_crs(crs):
    import processing

    degrees = create_coded_points([(10, 50), (10.01, 50), (11, 50)], "EPSG:4326")
    reprojected = processing.run("native:reprojectlayer", {"INPUT": degrees, "TARGET_CRS": crs, "OUTPUT": "memory:"})[
        "OUTPUT"
    ]
    result = run_tool("showneighbours", INPUT=reprojected, NEIGHBOURS=3, DISTANCE=800)
    assert get_link_pairs(result) == {frozenset("ab")}
    assert result["link_len"] == [pytest.approx(715, rel=0.005)]
    result.logged.assert_any(rows=[2], areas="c")


def test_feet_are_converted():
    result = run_tool(
        "showneighbours", INPUT=create_coded_points([(2e6, 7e5), (2e6 + 1000, 7e5)], "EPSG:2264"), NEIGHBOURS=3
    )
    assert result["link_len"] == [pytest.approx(304.8, rel=1e-4)]


def test_islands_and_groups_are_named_and_can_be_linked():
    shapes = [f"POLYGON(({x} 0,{x + 1} 0,{x + 1} 1,{x} 1,{x} 0))" for x in (0, 1, 2, 5, 6, 9)]
    areas = create_layer([*shapes, ""], name=list("abcdefg"))
    result = run_tool("showneighbours", INPUT=areas, GROUPS="TEMPORARY_OUTPUT")
    result.logged.assert_any(rows=[5, 6], areas=Contains("f, g"))
    result.logged.assert_any(groups=2, rows=[3, 4], areas=Contains("d, e"))
    assert read_column(result.get_layer("GROUPS"), "link_group") == [1, 1, 1, 2, 2, 3, 4]
    assert get_link_pairs(run_tool("showneighbours", INPUT=areas, LINK_ISLANDS=True)) - get_link_pairs(result) == set(
        map(frozenset, ["cd", "ef"])
    )


def sort_by_name(source):
    import processing

    return processing.run("native:orderbyexpression", {"INPUT": source, "EXPRESSION": "NAME", "OUTPUT": "memory:"})[
        "OUTPUT"
    ]


def test_gal_file_gives_the_same_result_in_any_row_order(counties, tmp_path):
    gal = run_tool("showneighbours", INPUT=counties, NEIGHBOURS=2, K=4, GAL=str(tmp_path / "n.gal")).results["GAL"]
    assert Path(gal).read_text().splitlines()[0].endswith(" FIPS")
    direct = run_tool("moran", INPUT=counties, NEIGHBOURS=2, K=4).results["MORAN_I"]
    assert run_tool("moran", INPUT=sort_by_name(counties), NEIGHBOURS_FILE=gal).results["MORAN_I"] == pytest.approx(
        direct
    )
    # PySAL writes no field name.
    Path(gal).write_text("\n".join(["100", *Path(gal).read_text().splitlines()[1:]]), encoding="utf-16")
    assert run_tool("moran", INPUT=counties, NEIGHBOURS_FILE=gal).results["MORAN_I"] == pytest.approx(direct)


def test_gal_file_of_row_numbers_is_rejected_for_rows_in_another_order(counties, tmp_path):
    without_codes = create_layer([feature.geometry().asWkt() for feature in counties.getFeatures()], value=[0.0] * 100)
    gal = run_tool("showneighbours", INPUT=without_codes, GAL=str(tmp_path / "n.gal")).results["GAL"]
    assert run_tool("localeb", INPUT=counties, NEIGHBOURS_FILE=gal)["rr"] == run_tool("localeb", INPUT=counties)["rr"]
    reordered = create_layer(
        [feature.geometry().asWkt() for feature in sort_by_name(counties).getFeatures()], value=[0] * 100
    )
    with raises_message(file="n.gal"):
        run_tool("showneighbours", INPUT=reordered, NEIGHBOURS_FILE=gal)


def test_missing_value_has_its_own_class():
    result = run_tool("hotspots", INPUT=create_layer(value=[1, 2, None, 4, 5, 6]), FIELD="value")
    assert get_legend_labels(result.get_layer()) == ["Not significant"] * 2 + ["No data"] + ["Not significant"] * 3
    assert result["lisa_i"][1] == pytest.approx((2 - 3.6) * (1 - 3.6) / 3.44)


DISJOINT_SQUARES = [f"POLYGON(({x} 0,{x + 1} 0,{x + 1} 1,{x} 1,{x} 0))" for x in range(0, 12, 2)]


@pytest.mark.parametrize("tool", ["moran", "hotspots"])
@pytest.mark.parametrize(
    ("create_areas", "settings", "values"),
    [
        (lambda: create_layer(value=[0.1] * 6), {}, {"area_count": 6}),
        (lambda: create_layer(value=[None] * 6), {}, {"min_count": 4, "count": 0}),
        (lambda: create_layer(DISJOINT_SQUARES, value=list(range(6))), {}, {"min_count": 4, "count": 0}),
        (lambda: create_layer(value=list(range(6))), {"NEIGHBOURS": 2}, {"area_count": 6, "neighbour_count": 6}),
        (lambda: create_layer(value=list(range(6))), {"NEIGHBOURS": 3, "DISTANCE": 1e9}, {"area_count": 6}),
        (lambda: create_table(value=list(range(6))), {}, {"layer": "areas"}),
        (
            lambda: create_layer(observed=[3, 6, 9, 3, 6], expected=[1, 2, 3, 1, 2]),
            {"FIELD": None},
            {"area_count": 5},
        ),
        (lambda: create_layer(value=list(range(6))), {"FIELD": None}, {"field": "FIELD"}),
    ],
)
def test_untestable_input_raises(tool, create_areas, settings, values):
    with raises_message(**values):
        run_tool(tool, INPUT=create_areas(), **{"FIELD": "value", **settings})


@pytest.mark.parametrize("rule", range(5))
@pytest.mark.parametrize("tool", ["localeb", "hotspots"])
def test_points_with_repeated_locations_get_a_result(tool, rule):
    coordinates = [(0, 0), (0, 0), (0, 0), (10, 0), (20, 5), (30, 0), (40, 5), (40, 5)]
    areas = create_coded_points(
        coordinates, "EPSG:3857", observed=[0, 3, 1, 9, 4, 2, 0, 7], expected=[1.0, 2, 1, 5, 4, 3, 2, 6]
    )
    assert "No data" not in get_legend_labels(run_tool(tool, INPUT=areas, NEIGHBOURS=rule, K=2).get_layer())


@pytest.mark.parametrize("statistic", [0, 1])
def test_dissolve_outlines_local_clusters_and_the_style_is_restored(statistic):
    clusters = run_tool("hotspots", INPUT=load_data_set("columbus"), FIELD="x", STATISTIC=statistic)
    outlines = run_tool("dissolvesignificant", INPUT=clusters, DIRECTION=2)
    for direction, names in (("high", ("High-High", "Hot spot")), ("low", ("Low-Low", "Cold spot"))):
        outlined = sum(n for n, side in zip(outlines["n_areas"], outlines["direction"]) if side == direction)
        assert outlined == sum(kind in names for kind in clusters["hotspot"]) > 0
    assert get_legend_labels(run_tool("applystyle", INPUT=clusters).get_layer()) == get_legend_labels(
        clusters.get_layer()
    )


def test_local_statistics_cannot_be_carried_into_a_publication(counties):
    with raises_message(name="gi_z"):
        run_tool("protectcounts", INPUT=run_tool("hotspots", INPUT=counties), KEEP=["gi_z"])


def test_make_map_smooths_locally(counties, tmp_path):
    settings = {"NEIGHBOURS": 2, "K": 5}
    result = run_tool(
        "makemap",
        INPUT=SAMPLE,
        CASES="SID74",
        POPULATION="BIR74",
        SMOOTHING=1,
        REPORT=str(tmp_path / "r.html"),
        **settings,
    )
    assert result["rr"] == run_tool("localeb", INPUT=counties, **settings)["rr"]
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "Marshall 1991" in page
    shown = result.messages.select_shown_in(page)
    shown.assert_any(rule=shown.find(k=5)[0].text)
    assert "Clayton" not in page


def test_protection_requires_the_gal_file_of_the_smoothing(counties, tmp_path):
    gal = run_tool("showneighbours", INPUT=counties, GAL=str(tmp_path / "n.gal")).results["GAL"]
    smoothed = run_tool("localeb", INPUT=counties, NEIGHBOURS_FILE=gal)
    with raises_message(file="n.gal", parameter="NEIGHBOURS_FILE"):
        run_tool("protectcounts", INPUT=smoothed)
    from_contiguity = run_tool("protectcounts", INPUT=run_tool("localeb", INPUT=counties))
    assert run_tool("protectcounts", INPUT=smoothed, NEIGHBOURS_FILE=gal)["rr"] == from_contiguity["rr"]


def test_merged_regions_keep_every_case_and_are_valid_input_to_other_tools(counties):
    merged = run_tool("mergeareas", INPUT=counties, SUMS=["NWBIR74"], LOOKUP="TEMPORARY_OUTPUT")
    lookup = merged.get_layer("LOOKUP")
    region = np.array(read_column(lookup, "merged_id")) - 1
    assert min(merged["expected"]) >= 20
    for field in ("observed", "expected", "at_risk", "NWBIR74"):
        assert_allclose(merged[field], np.bincount(region, read_column(counties, field)))
    sizes = [[feature.geometry().area() for feature in layer.getFeatures()] for layer in (merged.get_layer(), counties)]
    assert_allclose(sizes[0], np.bincount(region, sizes[1]))
    exceedance = run_tool("exceedance", INPUT=run_tool("localeb", INPUT=merged))
    assert None not in exceedance["exceed"]
    assert run_tool("protectcounts", INPUT=exceedance, KEEP=["area"])["area"] == merged["area"]


def test_merging_by_population_respects_groups_and_logs_unmerged_areas():
    areas = create_layer(name=list("abcde"), state=["X", "x ", "Y", "Y", "Z"], people=[60, 60, 60, 60, 60])
    merged = run_tool("mergeareas", INPUT=areas, AT_RISK="people", MEASURE=2, MINIMUM=100, WITHIN="state")
    assert (merged["area"], merged["state"], merged["too_small"]) == (["a, b", "c, d", "e"], ["X", "Y", "Z"], [0, 0, 1])
    merged.logged.assert_any(areas="e")


def test_gal_file_on_a_field_that_was_renumbered_is_rejected(counties, tmp_path):
    shapes = [feature.geometry().asWkt() for feature in counties.getFeatures()]
    gal = run_tool(
        "showneighbours", INPUT=create_layer(shapes, id=list(range(1, 101))), GAL=str(tmp_path / "n.gal")
    ).results["GAL"]
    order = np.random.default_rng(1).permutation(100)
    with raises_message(file="n.gal"):
        run_tool(
            "showneighbours",
            INPUT=create_layer([shapes[row] for row in order], id=list(range(1, 101))),
            NEIGHBOURS_FILE=gal,
        )
    with_stable_ids = create_layer([shapes[row] for row in order], poly_id=(order + 1).tolist())
    result = run_tool("showneighbours", INPUT=with_stable_ids, AREA_ID="poly_id", NEIGHBOURS_FILE=gal)
    assert get_link_pairs(result) == get_link_pairs(
        run_tool("showneighbours", INPUT=with_stable_ids, AREA_ID="poly_id")
    )


def test_cluster_of_a_common_outcome_is_found():
    x, y = np.divmod(np.arange(400), 20)
    is_in_cluster = (x < 6) & (y < 6)
    cases = np.random.default_rng(1).binomial(50, np.where(is_in_cluster, 0.95, 0.8))
    areas = create_layer(
        [f"POINT({a} {b})" for a, b in zip(x, y)], "Point", cases=cases.tolist(), population=[50] * 400
    )
    high = np.array(run_tool("hotspots", INPUT=run_tool("expectedcounts", INPUT=areas))["hotspot"]) == "High-High"
    assert high[is_in_cluster].sum() > 25 > 5 * high[~is_in_cluster].sum()


def test_local_smoothing_is_protected_after_a_shapefile_or_one_of_qgiss_tools(counties, tmp_path):
    direct = run_tool("protectcounts", INPUT=run_tool("localeb", INPUT=counties, NEIGHBOURS=1))["rr"]
    saved = run_tool("localeb", INPUT=counties, NEIGHBOURS=1, OUTPUT=str(tmp_path / "risk.shp")).results["OUTPUT"]
    assert run_tool("protectcounts", INPUT=saved)["rr"] == direct
    assert (
        run_tool("protectcounts", INPUT=sort_by_name(run_tool("localeb", INPUT=counties).get_layer())).results[
            "N_HIDDEN"
        ]
        == 64
    )


def test_regions_are_not_named_after_results():
    smoothed = run_tool("localeb", INPUT=create_layer(observed=[0, 0, 0, 9, 30], expected=[2.0, 3, 4, 10, 20]))
    assert "area" not in run_tool("mergeareas", INPUT=smoothed).get_layer().fields().names()
