"""The tools Spatial Scan and Space-Time Scan, against SaTScan and on synthetic outbreaks."""

import datetime
from pathlib import Path

import numpy as np
import pytest
from qgis.core import (
    QgsDateTimeRange,
    QgsExpression,
    QgsFeatureRequest,
    QgsVectorLayerTemporalContext,
)
from qgis.PyQt.QtCore import QDate, QDateTime, QTime

import reference
from message_assertions import raises_message
from toolbox import SAMPLE, create_layer, create_points, create_table, get_legend_labels, read_column, run_tool

BOTH_LAYERS = {"CLUSTERS": "TEMPORARY_OUTPUT"}


def read_cluster_rows(result, *fields):
    return list(zip(*(read_column(result.get_layer("CLUSTERS"), field) for field in fields)))


def test_tool_gives_satscans_clusters_in_degrees():
    data, expected_clusters = (
        reference.read_table("scan_input_nc_sids.csv"),
        reference.read_json("scan_satscan_nc_sids_latlon.json")["clusters"],
    )
    counties = create_points(
        data.lon, data.lat, "EPSG:4326", fips=data.id, observed=data.cases, at_risk=data.population
    )
    result = run_tool("scan", INPUT=counties, **BOTH_LAYERS)
    for (members, llr, kind), expected in zip(
        read_cluster_rows(result, "members", "llr", "clust_kind"), expected_clusters
    ):
        assert (set(members.split(", ")), llr) == (set(expected["members"]), pytest.approx(expected["llr"], abs=1e-6))
        assert set(data.id[np.array(result["cluster"]) == expected["cluster"]]) == set(expected["members"])
        assert kind == ("high" if expected["p"] <= 0.05 else "chance")
    assert {"Significant cluster: high", "Not significant: may be chance"} == set(
        get_legend_labels(result.get_layer("CLUSTERS"))
    )


def test_bernoulli_clusters_with_duplicate_locations_match_satscan():
    data = reference.read_table("scan_input_humberside_points.csv")
    result = run_tool(
        "scan",
        INPUT=create_points(data.x, data.y, status=np.where(data.case, "Case", "control")),
        OBSERVED="status",
        **BOTH_LAYERS,
    )
    assert read_cluster_rows(result, "llr", "observed")[0] == (pytest.approx(4.836516, abs=1e-6), 4)
    assert result.results["N_CLUSTERS"] == 0
    result.logged.assert_any(min_p=result.results["P_OVERDISP"])


def test_unknown_and_fractional_counts():
    result = run_tool(
        "scan", INPUT=create_layer(observed=[30.5, None, 28.2, 9, 11, 8.1, 10, 9], expected=[10] * 8), **BOTH_LAYERS
    )
    assert read_cluster_rows(result, "observed", "expected", "n_areas")[0] == pytest.approx((58.7, 105.8 * 2 / 7, 2))
    assert get_legend_labels(result.get_layer())[:4] == [
        "Significant cluster: high",
        "No data",
        "Significant cluster: high",
        "In no cluster",
    ]


@pytest.mark.parametrize(
    ("fields", "values"),
    [
        ({"observed": [0, 0, 0], "expected": [1, 1, 1]}, {"area_count": 3}),
        ({"observed": [0, 1, 0], "expected": [1, 1, 1]}, {"total": 1}),
        ({"observed": [5], "expected": [1]}, {"parameter": "MAX_PERCENT"}),
        ({"observed": [0, 1, 7]}, {"parameter": "EXPECTED"}),
    ],
)
def test_unscannable_input_raises(fields, values):
    with raises_message(**values):
        run_tool("scan", INPUT=create_layer(**fields))


def test_common_outcome_is_bernoulli_unless_it_was_adjusted():
    counts = {"observed": [80, 40, 45, 35], "at_risk": [100] * 4}
    run_tool("scan", INPUT=create_layer(**counts, expected=[50] * 4)).logged.assert_any(model="Bernoulli")
    run_tool("scan", INPUT=create_layer(**counts, expected=[70, 40, 45, 45])).logged.assert_any(model="Poisson")


def test_new_mexico_from_a_table_by_year():
    rows, locations = reference.read_table("scan_input_nm_brain.csv"), reference.read_table("nm_brain_locations.csv")
    cases = create_table(
        area=rows.id.tolist(), date=rows.year.tolist(), cases=rows.cases.tolist(), expected=rows.expected.tolist()
    )
    result = run_tool(
        "spacetimescan",
        INPUT=cases,
        AREAS=create_points(locations.lon, locations.lat, "EPSG:4326", name=locations.id),
        ADJUST_TREND=False,
        **BOTH_LAYERS,
    )
    first = read_cluster_rows(result, "llr", "start_date", "end_date", "n_points")[0]
    assert first == (pytest.approx(10.979758, abs=1e-6), QDate(1985, 1, 1), QDate(1989, 12, 31), 9)


def test_new_york_fever_from_a_list_of_cases():
    rows, zips = reference.read_table("nyc_fever_cases.csv"), reference.read_table("nyc_fever_locations.csv")
    settings = {"ANALYSIS": 1, "MAX_RADIUS": 3000, "MAX_PERIODS": 7, **BOTH_LAYERS}
    locations = create_points(zips.lon, zips.lat, "EPSG:4326", code=zips.id)
    result = run_tool(
        "spacetimescan", INPUT=create_table(area=rows.id.tolist(), date=rows.date.tolist()), AREAS=locations, **settings
    )
    first = read_cluster_rows(result, "llr", "start_date", "recurrence")[0]
    assert first == (pytest.approx(3.845418, abs=1e-6), QDate(2001, 11, 22), pytest.approx(5, abs=1))


def generate_outbreak():
    """In a row of ten areas through ten weeks from Monday 1 January 2024: the second and third, in weeks 7 and 8."""
    rng = np.random.default_rng(1)
    area = np.append(np.arange(700) % 10, rng.integers(1, 3, 70))
    day = np.append(np.arange(700) // 10, rng.integers(42, 56, 70))
    return area, [datetime.date(2024, 1, 1) + datetime.timedelta(int(offset)) for offset in day]


AREAS = {"code": list("abcdefghij"), "people": [1000] * 10}
OUTBREAK = (2, 98, QDate(2024, 2, 12), QDate(2024, 2, 25))


def find_single_cluster(**parameters):
    result = run_tool("spacetimescan", **BOTH_LAYERS, **parameters)
    assert (result.results["N_CLUSTERS"], result.results["REGION_ALARM"]) == (1, False)
    return read_cluster_rows(result, "n_areas", "observed", "start_date", "end_date")[0]


@pytest.mark.parametrize(
    "date_format", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d %b %Y", "%Y%m%d", "%d.%m.%Y 10:30", "%G-W%V"]
)
def test_dates_in_common_formats(date_format):
    area, days = generate_outbreak()
    cases = create_table(
        area=[AREAS["code"][index].upper() for index in area], date=[day.strftime(date_format) for day in days]
    )
    assert find_single_cluster(INPUT=cases, AREAS=create_layer(**AREAS)) == OUTBREAK


def test_points_are_counted_in_boundaries_with_a_population():
    area, days = generate_outbreak()
    cases = create_points(area + 0.3, [0.5] * area.size, "EPSG:3857", date=list(map(str, days)))
    assert find_single_cluster(INPUT=cases, AREAS=create_layer(**AREAS), AREAS_POPULATION="people") == OUTBREAK
    result = run_tool("spacetimescan", INPUT=cases)
    assert result["clust_kind"].count("high") == 98


def test_months_are_weighted_by_their_length():
    months = np.arange("2023-01", "2024-01", dtype="datetime64[M]")
    days = np.diff(np.append(months, np.datetime64("2024-01")).astype("datetime64[D]")).astype(int)
    rows = create_table(
        area=AREAS["code"] * 12,
        date=np.repeat(months.astype(str), 10).tolist(),
        cases=np.repeat(500 * days, 10).tolist(),
        population=[1e6] * 120,
    )
    assert run_tool("spacetimescan", INPUT=rows, AREAS=create_layer(**AREAS)).results["P_VALUE"] == 1


def test_region_wide_rise_is_reported_separately():
    rows = create_table(
        area=AREAS["code"] * 4,
        date=np.repeat([2020, 2021, 2022, 2023], 10).tolist(),
        cases=[20] * 30 + [60] * 10,
        population=[1000] * 40,
    )
    result = run_tool("spacetimescan", INPUT=rows, AREAS=create_layer(**AREAS))
    assert (result.results["N_CLUSTERS"], result.results["REGION_ALARM"]) == (0, True)
    result.logged.assert_any(observed=600, start=datetime.date(2023, 1, 1), end=datetime.date(2023, 12, 31))
    unadjusted = run_tool(
        "spacetimescan", INPUT=rows, AREAS=create_layer(**AREAS), ADJUST_TREND=False, OVERDISPERSION=False
    )
    assert unadjusted.results["N_CLUSTERS"] > 0
    unadjusted.logged.assert_any(parameter="ADJUST_TREND")


@pytest.mark.parametrize(
    ("fields", "settings", "values"),
    [
        (
            {"date": ["01/02/2024", "03/04/2024", "05/06/2024", "01/02/2024"]},
            {},
            {"name": "date", "value": "01/02/2024"},
        ),
        ({"date": ["2024-01-01"] * 4}, {}, {"date": "date", "count": 1}),
        ({"date": [2020, 2021, 2022, 2023]}, {"UNIT": 3}, {"parameter": "UNIT"}),
        (
            {"date": [2020, 2020, 2021, 2021], "area": list("abab"), "population": [9] * 4},
            {},
            {"parameter": "CASES"},
        ),
        (
            {"date": [2020, 2020, 2021, 2021], "cases": [1, 2, 3, 4], "population": [9] * 4},
            {},
            {"field": "cases", "parameter": "AREAS_POPULATION"},
        ),
        ({"date": [2020, 2021, 2022, 2023]}, {"MODEL": 1}, {"parameter": "MODEL"}),
        ({"date": [2020, 2021, 2022, 2023]}, {"MAX_PERIODS": 4}, {"parameter": "MAX_PERIODS", "value": 4}),
        (
            {"date": [2020, 2021, 2022, 2023], "area": list("axyz")},
            {"AREAS_ID": "code"},
            {"undated": 0, "unlocated": 3},
        ),
    ],
)
def test_invalid_dated_cases_raise(fields, settings, values):
    with raises_message(**values):
        run_tool(
            "spacetimescan",
            INPUT=create_table(**{"area": list("abcd"), **fields}),
            AREAS=create_layer(**AREAS),
            **settings,
        )


def list_visible_clusters(clusters_layer, day):
    context, noon = QgsVectorLayerTemporalContext(), QDateTime(day, QTime(12, 0))
    context.setLayer(clusters_layer)
    rule = clusters_layer.temporalProperties().createFilterString(context, QgsDateTimeRange(noon, noon.addSecs(60)))
    return [feature["cluster"] for feature in clusters_layer.getFeatures(QgsFeatureRequest(QgsExpression(rule)))]


def test_saved_and_published_clusters_follow_the_temporal_controller(tmp_path):
    area, days = generate_outbreak()
    cases = create_table(area=[AREAS["code"][index] for index in area], date=list(map(str, days)))
    result = run_tool(
        "spacetimescan",
        INPUT=cases,
        AREAS=create_layer(**AREAS),
        CLUSTERS=str(tmp_path / "c.gpkg"),
        REPORT=str(tmp_path / "r.html"),
    )
    saved = result.get_layer("CLUSTERS")
    # QGIS switches time off as it opens any file, after it has read the style.
    saved.loadDefaultStyle()
    for layer in (
        saved,
        run_tool("applystyle", INPUT=saved).get_layer(),
        run_tool("protectcounts", INPUT=result.get_layer("CLUSTERS")).get_layer(),
    ):
        assert [1 in list_visible_clusters(layer, QDate(2024, 2, day)) for day in (11, 12, 25, 26)] == [
            False,
            True,
            True,
            False,
        ]
        assert layer.labelsEnabled()
    shown = result.messages.select_shown_in(Path(result.results["REPORT"]).read_text(encoding="utf-8"))
    shown.assert_any(start=datetime.date(2024, 2, 12), end=datetime.date(2024, 2, 25))


def test_published_clusters_hold_no_count_and_no_small_cluster():
    cases, expected = (
        [9, 5, 5, 5, 40, 8, 45, 5, 5, 5, 9, 9, *[10] * 20],
        [0.5, 8, 8, 8, 12, 2, 12, 8, 8, 8, 1, 1, *[12] * 20],
    )
    result = run_tool("scan", INPUT=create_layer(observed=cases, expected=expected), MAX_PERCENT=10, **BOTH_LAYERS)
    assert sorted(n for n, kind in read_cluster_rows(result, "observed", "clust_kind") if kind == "high") == [9, 18, 93]
    public = run_tool("protectcounts", INPUT=result.get_layer("CLUSTERS"))
    assert public.get_layer().fields().names() == ["cluster", "clust_kind", "n_areas"]
    assert public["n_areas"] == [3]
    areas = run_tool("protectcounts", INPUT=result)
    assert areas["cluster"] == [None] * 4 + [1] * 3 + [None] * 25
    assert set(areas["clust_kind"]) == {"high", "none"}
    assert not {"cluster_n", "cluster_p"} & set(areas.get_layer().fields().names())
    assert areas["observed"][5] is None


def test_clusters_of_individual_points_are_not_published():
    result = run_tool("scan", INPUT=create_points(range(40), [0] * 40, observed=[1] * 15 + [0] * 25), **BOTH_LAYERS)
    for output in ("CLUSTERS", "OUTPUT"):
        with raises_message(layer=result.get_layer(output).name()):
            run_tool("protectcounts", INPUT=result.get_layer(output))


@pytest.mark.parametrize("shape", [1, 2])
@pytest.mark.slow
def test_flexible_clusters_are_connected(shape):
    counts = run_tool("expectedcounts", INPUT=SAMPLE, CASES="SID74", POPULATION="BIR74")
    result = run_tool("scan", INPUT=counts, SHAPE=shape, OVERDISPERSION=False, **BOTH_LAYERS)
    first = next(result.get_layer("CLUSTERS").getFeatures())
    assert (first["clust_kind"], len(first.geometry().buffer(1, 2).asGeometryCollection())) == ("high", 1)


def create_constant_table(dates, codes=AREAS["code"], cases=200):
    return create_table(
        area=codes * len(dates), date=np.repeat(dates, len(codes)).tolist(), cases=[cases] * len(codes) * len(dates)
    )


WEEKS = (np.datetime64("2022-01-03") + np.arange(0, 728, 7).astype("timedelta64[D]")).astype(str)


@pytest.mark.parametrize(
    ("dates", "unit", "start", "end", "period_count"),
    [
        (WEEKS, 0, "2022-01-03", "2023-12-31", 104),
        (WEEKS, 3, "2022-01-03", "2023-12-31", 24),
        (["2020-01-01", "2020-04-01", "2020-07-01", "2020-10-01"], 0, "2020-01-01", "2020-12-31", 4),
        ([2000, 2005, 2010, 2015], 0, "2000-01-01", "2019-12-31", 4),
        (["2000-2004", "2005-2009", "2010-2014"], 0, "2000-01-01", "2014-12-31", 3),
        (["2005/06", "2006/07", "2007/08"], 0, "2005-01-01", "2007-12-31", 3),
        ([2000, 2001, 2002, 2004], 0, "2000-01-01", "2004-12-31", 5),
    ],
)
@pytest.mark.slow
def test_constant_counts_give_no_cluster_for_any_period_length(dates, unit, start, end, period_count):
    result = run_tool(
        "spacetimescan",
        INPUT=create_constant_table(dates),
        AREAS=create_layer(**AREAS),
        AREAS_POPULATION="people",
        UNIT=unit,
        SIMULATIONS=19,
    )
    start, end = map(datetime.date.fromisoformat, (start, end))
    result.logged.assert_any(start=start, end=end, period_count=period_count)
    assert result.results["P_VALUE"] == 1


def test_boundaries_that_the_table_does_not_cover_are_excluded():
    areas = create_layer(**AREAS, expected=[3.0] * 10)
    result = run_tool(
        "spacetimescan",
        INPUT=create_constant_table([2020, 2021], list("abcdef")),
        AREAS=areas,
        AREAS_POPULATION="people",
    )
    assert (result.results["P_VALUE"], result["clust_kind"][5:7], result["expected"][0]) == (
        1,
        ["none", None],
        pytest.approx(400),
    )


def test_outlying_date_is_named_in_the_error():
    area, days = generate_outbreak()
    cases = create_table(area=[AREAS["code"][index] for index in area], date=["2042-01-05", *map(str, days[1:])])
    with raises_message(dates="2042-01-05"):
        run_tool("spacetimescan", INPUT=cases, AREAS=create_layer(**AREAS))
    assert find_single_cluster(INPUT=cases, AREAS=create_layer(**AREAS), LAST_DATE="2024-03-10") == OUTBREAK
    months = create_table(
        area=AREAS["code"] * 9, date=[f"2020-0{1 + row // 10}-0{1 + (row == 55)}" for row in range(90)], cases=[5] * 90
    )
    with raises_message(dates="2020-06-02"):
        run_tool("spacetimescan", INPUT=months, AREAS=create_layer(**AREAS))


def test_cluster_counts_and_address_outlines_cannot_be_published():
    area, days = generate_outbreak()
    cases = create_table(area=[AREAS["code"][index] for index in area], date=list(map(str, days)))
    with raises_message(name="cluster_n"):
        run_tool(
            "protectcounts",
            INPUT=run_tool("spacetimescan", INPUT=cases, AREAS=create_layer(**AREAS)),
            KEEP=["cluster_n"],
        )
    parcels = create_layer([f"POLYGON(({x} 0,{x + 1} 0,{x} 1,{x} 0))" for x in area], date=list(map(str, days)))
    outlines = run_tool("spacetimescan", INPUT=parcels, **BOTH_LAYERS).get_layer("CLUSTERS")
    with raises_message(layer=outlines.name()):
        run_tool("protectcounts", INPUT=outlines)
