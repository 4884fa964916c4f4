"""Prevalence Surface, Intensity Surface, Space-Time Surveillance and Cohort Risk, run through Processing."""

from unittest.mock import ANY

import numpy as np
import pytest
from osgeo import gdal
from qgis.core import QgsCoordinateReferenceSystem
from qgis.PyQt.QtCore import QDate

import reference
from diseasemap.algorithms.shared.reports.effects import ODDS
from message_assertions import Contains, raises_message
from toolbox import create_layer, create_points, read_column, run_tool

UTM = "EPSG:32632"
WEST, SOUTH = 500_000, 5_540_000


def write_raster(path, image, crs=UTM, cell_size=500, resampling="near"):
    """Write `image` over the tests' 10 km square, warp it to `crs`, and return the path."""
    with gdal.GetDriverByName("MEM").Create("", *image.shape[::-1], 1, gdal.GDT_Float32) as dataset:
        dataset.SetGeoTransform([WEST, cell_size, 0, SOUTH + 10_000, 0, -cell_size])
        dataset.SetProjection(UTM)
        dataset.GetRasterBand(1).SetNoDataValue(-99)
        dataset.GetRasterBand(1).WriteArray(image)
        gdal.Warp(str(path), dataset, dstSRS=crs, resampleAlg=resampling).Close()
    return str(path)


def create_utm_points(x, y, **fields):
    return create_points(WEST + np.asarray(x), SOUTH + np.asarray(y), UTM, **fields)


def create_rectangles(*bounds, **fields):
    shapes = [f"POLYGON(({a} {b},{c} {b},{c} {d},{a} {d},{a} {b}))" for a, b, c, d in np.add(bounds, [WEST, SOUTH] * 2)]
    layer = create_layer(shapes, **(fields or {"name": ["region"]}))
    layer.setCrs(QgsCoordinateReferenceSystem(UTM))
    return layer


def sample_at(result, x, y):
    return result.sample_bands(WEST + x, SOUTH + y)


@pytest.mark.slow
def test_loa_loa_in_a_geographic_crs_matches_the_reference():
    data, expected = reference.read_table("loaloa.csv"), reference.read_table("bayes_geostat_loaloa.csv")
    villages = create_points(data.longitude, data.latitude, "EPSG:4326", tested=data.no_exam, positive=data.no_inf)
    result = run_tool("prevalencesurface", INPUT=villages, SITES="TEMPORARY_OUTPUT")
    assert (np.abs(read_column(result.get_layer("SITES"), "prevalence") - expected["mean"]) / expected.sd).max() < 0.1
    bands = result.read_bands()
    is_shown = ~np.isnan(bands["prevalence"])
    assert 0.5 < is_shown.mean() < 1
    assert (bands["prevalence_low"] < bands["prevalence"])[is_shown].all()


@pytest.fixture(scope="module")
def surveys():
    """Prevalence rises with a covariate that is 0 in the west and 1 in the east. Some villages are surveyed twice."""
    rng = np.random.default_rng(1)
    x, y = np.tile(rng.uniform(200, 9800, (2, 40)), 2)[:, :60]
    return create_utm_points(x, y, tested=[80] * 60, positive=rng.binomial(80, np.where(x > 5000, 0.5, 0.1)))


@pytest.mark.parametrize("crs", [UTM, "EPSG:4326"])
def test_covariate_raster_in_any_crs_with_no_data(surveys, crs, tmp_path):
    image = np.tile(np.arange(100) >= 50, (100, 1)).astype(float)
    image[:20, :20] = -99
    result = run_tool(
        "prevalencesurface",
        INPUT=surveys,
        RASTERS=[write_raster(tmp_path / "wet.tif", image, crs, 100)],
        REGION=create_rectangles((0, 0, 10_000, 9000)),
    )
    assert [sample_at(result, x, 5000)["prevalence"] for x in (4500, 5500)] == pytest.approx([0.1, 0.5], abs=0.04)
    assert np.isnan(sample_at(result, 1000, 8700)["prevalence"])
    effect, *_ = result.logged.find(name="wet", measure=ODDS, interval=ANY)
    assert effect.values["low"] > 1
    result.logged.assert_any(reason="Outside the study region")


def test_raster_is_never_overwritten(surveys, tmp_path):
    path = write_raster(tmp_path / "wet.tif", np.eye(20))
    with raises_message(input_path=Contains(path)):
        run_tool("prevalencesurface", INPUT=surveys, RASTERS=[path], OUTPUT=path)


@pytest.mark.parametrize(
    ("fields", "settings", "expected_values"),
    [
        ({"positive": [51] + [5] * 9}, {}, {"positive": "positive", "tested": "tested", "rows": [0]}),
        ({"positive": [0] * 10}, {}, {"minimum": 10}),
        ({"positive": [0.3] * 10}, {}, {"positive": "positive", "parameter": "POSITIVE"}),
        ({}, {"CELL_SIZE": 1}, {"maximum": 262_144}),
        ({}, {"OUTPUT": "risk.asc"}, {"parameter": "OUTPUT", "path": Contains("risk.asc")}),
    ],
)
def test_invalid_surveys_raise_a_data_error(fields, settings, expected_values):
    sites = create_utm_points(
        np.arange(10) * 900, np.arange(10) % 3 * 900, **{"tested": [50] * 10, "positive": [5] * 10, **fields}
    )
    with raises_message(**expected_values):
        run_tool("prevalencesurface", INPUT=sites, **settings)


@pytest.fixture(scope="module")
def urban_rural_cases():
    """A dense town at ordinary risk in the south-west, and three times the risk in the north-east."""
    population, risk, rng = np.ones((20, 20)), np.ones((20, 20)), np.random.default_rng(1)
    population[14:17, 3:6], risk[:10, 10:] = 50, 3
    row, column = np.divmod(np.repeat(np.arange(400), rng.poisson(2 * population * risk).ravel()), 20)
    return population, create_utm_points(
        500 * (column + rng.random(row.size)), 500 * (19 - row + rng.random(row.size)), n=row
    )


@pytest.mark.parametrize("source", [UTM, "EPSG:4326", "areas"])
def test_dense_population_is_not_a_hot_spot(urban_rural_cases, source, tmp_path):
    population, cases = urban_rural_cases
    quarters = [(x, y, x + 5000, y + 5000) for x in (0, 5000) for y in (0, 5000)]
    parameters = (
        {"AREAS": create_rectangles(*quarters, population=[541, 100, 100, 100]), "CELL_SIZE": 500}
        if source == "areas"
        else {"POPULATION_RASTER": write_raster(tmp_path / "people.tif", population, source, resampling="sum")}
    )
    result = run_tool("intensitysurface", INPUT=cases, **parameters)
    town, hot_spot = sample_at(result, 2250, 2250), sample_at(result, 7750, 7750)
    assert (town["rr"], hot_spot["rr"]) == pytest.approx((841 / 1041, 3 * 841 / 1041), rel=0.2)
    assert town["exceed"] < 0.5 < 0.99 < hot_spot["exceed"]


def test_cases_far_from_the_population_raise_a_data_error(urban_rural_cases, tmp_path):
    population, cases = urban_rural_cases
    with raises_message(share=pytest.approx(0.57, abs=0.05)):
        run_tool(
            "intensitysurface",
            INPUT=cases,
            POPULATION_RASTER=write_raster(tmp_path / "p.tif", np.where(population > 1, 50, -99)),
        )


@pytest.mark.slow
def test_surveillance_alerts_on_the_outbreaks_day_only():
    rng = np.random.default_rng(1)
    x, y = np.append(rng.uniform(0, 10_000, (2, 3000)), rng.normal(3000, 600, (2, 45)), axis=1)
    days = np.datetime64("2024-01-01") + np.append(rng.integers(0, 100, 3000), rng.integers(97, 100, 45)).astype(
        "timedelta64[D]"
    )
    settings = {"INPUT": create_utm_points(x, y, date=days.astype(str)), "CELL_SIZE": 800, "ALERTS": "TEMPORARY_OUTPUT"}
    today, before = run_tool("surveillance", **settings), run_tool("surveillance", **settings, LAST_DATE="2024-04-05")
    assert (today.results["N_ALERTS"], before.results["N_ALERTS"]) == (1, 0)
    assert sample_at(today, 3000, 3000)["exceed_4"] > 0.9 > 0.2 > sample_at(today, 8000, 8000)["exceed_2"]
    (alert,) = today.get_layer("ALERTS").getFeatures()
    assert alert["end_date"] == QDate(2024, 4, 9)
    assert alert.geometry().contains(WEST + 3000, SOUTH + 3000)
    with raises_message(min_day_count=28):
        run_tool("surveillance", **settings, LAST_DATE="2024-01-20")


@pytest.fixture(scope="module")
def cohort():
    """With one household of eight, all infected, far to the east."""
    rng = np.random.default_rng(1)
    person, visit = np.divmod(np.arange(1200), 4)
    x, y = rng.uniform(0, 5000, (2, 300))
    x[:8], y[:8], wet = 10_000, 2500, rng.integers(0, 2, 1200)
    infected = np.where((rng.poisson(0.15 * 2.5**wet) > 0) | (person < 8), "Yes", "no")
    return x[person], y[person], {"person": person, "infected": infected, "wet": wet}, visit


@pytest.mark.slow
def test_dates_and_months_give_the_same_ratio_and_an_isolated_household_is_masked(cohort):
    x, y, fields, visit = cohort
    dates = (np.datetime64("2020-01-13") + (180 * visit).astype("timedelta64[D]")).astype(str)
    settings = {"COVARIATES": ["wet"], "CELL_SIZE": 400, "COEFFICIENTS": "TEMPORARY_OUTPUT"}
    by_date = run_tool("cohortrisk", INPUT=create_utm_points(x, y, **fields, end=dates), **settings)
    later = {name: values[visit > 0] for name, values in {**fields, "start": 6 * visit - 6, "end": 6 * visit}.items()}
    by_month = run_tool("cohortrisk", INPUT=create_utm_points(x[visit > 0], y[visit > 0], **later), **settings)
    ratios = [read_column(run.get_layer("COEFFICIENTS"), "risk_ratio")[1] for run in (by_date, by_month)]
    assert ratios[0] == pytest.approx(ratios[1]) == pytest.approx(2.5, rel=0.25)
    assert np.isnan(sample_at(by_date, x[0], y[0])["rr"])
    assert sample_at(by_date, 2500, 2500)["rr"] == pytest.approx(1, abs=0.25)


def test_periods_that_all_start_at_enrolment_raise_a_data_error(cohort):
    x, y, fields, visit = cohort
    with raises_message(start="start", rows=np.flatnonzero(visit > 0).tolist()):
        run_tool("cohortrisk", INPUT=create_utm_points(x, y, **fields, start=0 * visit, end=visit + 1))


def test_persistent_infection_counts_once(cohort):
    x, y, fields, visit = cohort
    was_infected = np.maximum.accumulate((fields["infected"] == "Yes").reshape(-1, 4), axis=1)
    at_risk = np.c_[np.ones(300, bool), ~was_infected[:, :-1]].ravel()
    fields = {**fields, "infected": 1 * was_infected.ravel(), "start": visit, "end": visit + 1}
    settings = {"COVARIATES": ["wet"], "CELL_SIZE": 1000, "COEFFICIENTS": "TEMPORARY_OUTPUT"}
    untrimmed, trimmed = (
        run_tool(
            "cohortrisk",
            INPUT=create_utm_points(x[rows], y[rows], **{k: v[rows] for k, v in fields.items()}),
            **settings,
        )
        for rows in (visit >= 0, at_risk)
    )
    assert (
        read_column(untrimmed.get_layer("COEFFICIENTS"), "risk_ratio")[1]
        == read_column(trimmed.get_layer("COEFFICIENTS"), "risk_ratio")[1]
    )
    untrimmed.logged.assert_any(count=(~at_risk).sum(), reason=Contains("Already infected"))


def test_one_follow_up_each_gives_no_person_effects():
    rng = np.random.default_rng(1)
    fields = {"person": np.arange(2000), "start": [0] * 2000, "end": rng.integers(3, 9, 2000)}
    follow_ups = create_utm_points(*rng.uniform(0, 10_000, (2, 2000)), infected=rng.binomial(1, 0.2, 2000), **fields)
    result = run_tool("cohortrisk", INPUT=follow_ups, CELL_SIZE=1000)
    assert result.results["PERSON_SD"] == 0
    assert np.nanmax(result.read_bands()["exceed"]) < 0.95


def simulate_cases(population, rate, cell_size):
    rng = np.random.default_rng(1)
    row, column = np.divmod(
        np.repeat(np.arange(population.size), rng.poisson(rate * population).ravel()), population.shape[1]
    )
    return create_utm_points(
        cell_size * (column + rng.random(row.size)), 10_000 - cell_size * (row + rng.random(row.size)), n=row
    )


@pytest.mark.parametrize("edge", ["coast", "coarse pixels", "partial cover", "cut areas"])
def test_boundaries_create_no_hot_spots(edge, tmp_path):
    population, path, region = np.full((100, 100), 2.0), tmp_path / "people.tif", (0, 0, 10_000, 10_000)
    if edge == "coast":
        population[:, 82:], population[45:55, 80:82], region = 0, 200, (0, 0, 8200, 10_000)
    image = np.where((population > 0) & ((np.arange(100) < 92) | (edge != "partial cover")), population, -99)
    parameters = {"POPULATION_RASTER": write_raster(path, image, cell_size=100), "CELL_SIZE": 500}
    if edge == "coarse pixels":
        parameters, region = (
            {"POPULATION_RASTER": write_raster(path, np.full((10, 10), 200.0), cell_size=1000)},
            (1400, 1400, 8400, 8400),
        )
    if edge == "cut areas":
        areas = [(x, y, x + 2000, y + 2000) for x in range(0, 10_000, 2000) for y in range(0, 10_000, 2000)]
        parameters, region = (
            {"AREAS": create_rectangles(*areas, population=[800] * 25), "CELL_SIZE": 500},
            (1400, 1400, 8600, 8600),
        )
    bands = run_tool(
        "intensitysurface", INPUT=simulate_cases(population, 0.15, 100), REGION=create_rectangles(region), **parameters
    ).read_bands()
    assert 0.85 < np.nanmin(bands["rr"]) < np.nanmax(bands["rr"]) < 1.15
    assert np.nanmax(bands["exceed"]) < 0.95


def create_dated_cases(days, x, y):
    return create_utm_points(
        x, y, date=(np.datetime64("2024-01-01") + np.asarray(days).astype("timedelta64[D]")).astype(str)
    )


@pytest.mark.slow
def test_gaps_in_reporting_neither_raise_nor_hide_an_alert():
    rng = np.random.default_rng(1)
    days, locations = rng.integers(0, 100, 3000), rng.uniform(0, 10_000, (2, 3000))
    is_reported = (days < 70) | (days >= 91)
    gap = run_tool(
        "surveillance", INPUT=create_dated_cases(days[is_reported], *locations[:, is_reported]), CELL_SIZE=1000
    )
    assert gap.results["N_ALERTS"] == 0
    (warning,) = gap.logged.find(day_count=ANY)
    assert 20 <= warning.values["day_count"] < 30
    outbreak = create_dated_cases(
        np.append(days, rng.integers(95, 100, 50)), *np.c_[locations, rng.normal(3000, 600, (2, 50))]
    )
    assert run_tool("surveillance", INPUT=outbreak, CELL_SIZE=1000, FIRST_DATE="2023-10-01").results["N_ALERTS"] == 1
    no_reports = run_tool("surveillance", INPUT=outbreak, CELL_SIZE=1000, LAST_DATE="2024-04-14")
    assert no_reports.results["N_ALERTS"] == 0
    no_reports.logged.assert_any(reported_count=0)


def run_with_address(background_count, address_count):
    rng = np.random.default_rng(1)
    locations = np.c_[rng.uniform(0, 10_000, (2, background_count)), np.full((2, address_count), 3333)]
    days = np.append(rng.integers(0, 100, background_count), 98 + np.arange(address_count) % 2)
    return run_tool(
        "surveillance", INPUT=create_dated_cases(days, *locations), CELL_SIZE=800, ALERTS="TEMPORARY_OUTPUT"
    )


def test_one_household_raises_no_alert():
    result = run_with_address(400, 5)
    assert result.results["N_ALERTS"] == 0
    assert sample_at(result, 3333, 3333)["exceed_2"] < 0.5


@pytest.mark.parametrize(("background_count", "address_count"), [(400, 6), (400, 10), (400, 40), (4000, 6)])
@pytest.mark.slow
def test_care_home_outbreak_is_one_local_alert(background_count, address_count):
    result = run_with_address(background_count, address_count)
    assert (result.results["N_ALERTS"], result.results["REGION_ALARM"]) == (1, False)
    (alert,) = result.get_layer("ALERTS").getFeatures()
    assert alert.geometry().contains(WEST + 3333, SOUTH + 3333)
    result.logged.assert_any(address_cases=address_count)


@pytest.mark.parametrize(("last_day", "alert_count"), [(99, 1), (94, 0)])
def test_one_case_a_day_at_an_address_is_an_alert_while_it_lasts(last_day, alert_count):
    rng = np.random.default_rng(1)
    locations = np.c_[rng.uniform(0, 10_000, (2, 1000)), np.full((2, 10), 3333)]
    days = np.append(rng.integers(0, 100, 1000), last_day - np.arange(10))
    result = run_tool("surveillance", INPUT=create_dated_cases(days, *locations), CELL_SIZE=800)
    assert result.results["N_ALERTS"] == len(result.logged.find(address_cases=10, day_count=14)) == alert_count


@pytest.mark.parametrize("rise_days", [5, 12])
def test_region_wide_rise_is_an_alert_of_its_own(rise_days):
    rng = np.random.default_rng(1)
    days = np.repeat(np.arange(200), np.where(np.arange(200) < 200 - rise_days, rng.poisson(10, 200), 20))
    cases = create_dated_cases(days, *rng.uniform(0, 10_000, (2, days.size)))
    result = run_tool("surveillance", INPUT=cases, CELL_SIZE=1000, ALERTS="TEMPORARY_OUTPUT")
    alerts = list(result.get_layer("ALERTS").getFeatures())
    assert (result.results["REGION_ALARM"], result.results["N_ALERTS"]) == (True, len(alerts))
    assert (alerts[-1]["alert_kind"], alerts[-1]["observed"]) == ("region", 20 * rise_days)
    assert alerts[-1]["expected"] == pytest.approx(10 * rise_days, rel=0.2)
    assert alerts[-1]["start_date"] == QDate(2024, 1, 1).addDays(200 - rise_days)
    result.logged.assert_any(observed=20 * rise_days, start=ANY, end=ANY)


@pytest.mark.parametrize(
    ("days", "rate"), [(slice(55, 83), 0.6), (slice(62, 84), 4), (slice(45), 1), (np.arange(90) % 7 < 5, 0)]
)
def test_uneven_reporting_leaves_the_baseline_unbiased(days, rate):
    rng, rates = np.random.default_rng(2), np.full(90, 20.0)
    rates[days] = rate
    day = np.repeat(np.arange(90), rng.poisson(rates))
    cases = create_dated_cases(day, *rng.uniform(0, 10_000, (2, day.size)))
    result = run_tool("surveillance", INPUT=cases, CELL_SIZE=1000, FIRST_DATE="2024-01-01")
    result.logged.assert_any(expected=pytest.approx(rates[: day.max() + 1][-5:].sum(), rel=0.25))
    assert result.results["N_ALERTS"] == 0


def test_hot_spot_with_an_unpopulated_cell_is_found_and_a_clipped_area_has_no_data(tmp_path):
    population, risk = np.full((20, 20), 100.0), np.ones((20, 20))
    risk[9:12, 9:12] = 5
    cases = simulate_cases(population * risk, 0.02, 500)
    population[10, 10] = 0
    path = write_raster(tmp_path / "people.tif", population)
    result = run_tool(
        "intensitysurface", INPUT=cases, POPULATION_RASTER=path, REGION=create_rectangles((0, 0, 10_000, 10_000))
    )
    assert sample_at(result, 4750, 4750)["exceed"] > 0.99
    areas = create_rectangles(*[(x, 0, x + 1000, 10_000) for x in range(0, 10_000, 1000)], population=[4000] * 10)
    clipped = run_tool(
        "intensitysurface", INPUT=cases, AREAS=areas, REGION=create_rectangles((0, 0, 9700, 10_000)), CELL_SIZE=500
    )
    assert np.isnan(sample_at(clipped, 9300, 5500)["rr"])
    assert np.isfinite(sample_at(clipped, 8700, 5500)["rr"])


def test_raster_covariates_and_a_site_file_work_in_one_run(surveys, tmp_path):
    wet = write_raster(tmp_path / "wet.tif", np.eye(20))
    result = run_tool(
        "prevalencesurface", INPUT=surveys, RASTERS=[wet], CELL_SIZE=500, SITES=str(tmp_path / "sites.gpkg")
    )
    assert result.get_layer("SITES").featureCount() == 60
    assert sample_at(result, 8000, 8000)["prevalence"] == pytest.approx(0.5, abs=0.1)


def test_missing_time_or_person_excludes_only_its_row(cohort):
    x, y, fields, visit = cohort
    end, person = (visit + 1).astype(object), fields["person"].astype(str).astype(object)
    end[41], person[[81, 85]] = None, None
    rows = create_utm_points(x, y, **{**fields, "person": person}, start=visit, end=end)
    run_tool("cohortrisk", INPUT=rows, CELL_SIZE=1500).logged.assert_any(follow_up_count=1197)
