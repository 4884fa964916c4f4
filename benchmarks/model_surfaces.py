"""Times the model-based surfaces at their documented sizes, and measures surveillance's alert rates."""

from pathlib import Path

import numpy as np
from measurement import measure_cpu_seconds, print_header, print_row, read_memory_mb
from scipy.special import expit
from synthetic import sample_smooth_field

from diseasemap.core.geometry.lattice import Lattice
from diseasemap.core.surfaces.intensity import fit_intensity_surface
from diseasemap.core.surfaces.prevalence import PrevalenceModel, SurveyData
from diseasemap.core.surfaces.surveillance import fit_anomaly_surface


def build_square_lattice(side: int) -> tuple[Lattice, np.ndarray]:
    lattice = Lattice(0, side, 1, side, side)
    return lattice, np.column_stack(lattice.centres)


def time_surfaces(case_count: int, rng: np.random.Generator, directory: Path) -> None:
    def fit_prevalence(site_count: int, side: int) -> None:
        points, tested = side * rng.random((site_count, 2)), rng.integers(25, 250, site_count)
        positive = rng.binomial(tested, expit(sample_smooth_field(points, side / 12, rng) - 2))
        model = PrevalenceModel(SurveyData(points, 1.0 * tested, 1.0 * positive), build_square_lattice(side)[0])
        predictor = model.predict_surface({}).predictor
        predictor.compute_mean(expit)
        predictor.compute_limits(0.95)

    def fit_intensity() -> None:
        lattice, centres = build_square_lattice(128)
        population = np.exp(sample_smooth_field(centres, 8, rng)).reshape(128, 128)
        risk = np.exp(0.4 * sample_smooth_field(centres, 12, rng)).reshape(128, 128)
        cases = 1.0 * rng.poisson(case_count * population * risk / population.sum())
        fit_intensity_surface(cases, population, lattice).predictor.compute_limits(0.95)

    print_header("Surface", "Seconds", "Peak MB so far")
    for title, function in (
        ("Prevalence, 197 sites, 200 × 200", lambda: fit_prevalence(197, 200)),
        ("Prevalence, 5,000 sites, 150 × 150", lambda: fit_prevalence(5000, 150)),
        (f"Intensity, {case_count:,} cases, 128 × 128", fit_intensity),
    ):
        print_row(title, measure_cpu_seconds(function, repeat_count=1), round(read_memory_mb("VmHWM")))


def simulate_surveillance_day(
    daily_mean: int, zone_factor: float, region_factor: float, address_cases: int, rng: np.random.Generator
) -> tuple[bool, bool]:
    """Whether there is a local alert (on the outbreak, if there is one), and whether there is a region-wide alarm.

    `daily_mean` counts households, of which a tenth have 2 to 5 cases. The zone is a quarter of the map across.
    `zone_factor` applies for 3 days, and `region_factor` for 5.
    """
    (lattice, cells), day_offsets = build_square_lattice(24), np.arange(400)
    time_factors = (1 + 0.3 * np.sin(2 * np.pi * day_offsets / 365.25)) * np.where(day_offsets % 7 > 4, 0.5, 1)
    population, is_in_zone = (
        np.exp(0.7 * sample_smooth_field(cells, 3, rng)),
        np.hypot(*(cells - rng.uniform(3, 21, 2)).T) < 3,
    )
    proportions = population * np.where(
        is_in_zone, 0.05 / population[is_in_zone].sum(), 0.95 / population[~is_in_zone].sum()
    )
    means = daily_mean * np.outer(time_factors * np.where(day_offsets < 5, region_factor, 1), proportions)
    counts = rng.poisson(means * np.where(np.outer(day_offsets < 3, is_in_zone), zone_factor, 1))
    days_ago, cell = np.repeat(np.nonzero(counts), counts[counts > 0], axis=1)
    cases = rng.choice([1.0, 2, 3, 4, 5], cell.size, p=[0.9, 0.06, 0.025, 0.01, 0.005])
    days_ago, cell = np.append(days_ago, 1), np.append(cell, is_in_zone.argmax())
    x, y = cells[cell].T + rng.uniform(-0.5, 0.5, (2, cell.size))
    result = fit_anomaly_surface(x, y, days_ago, np.append(cases, address_cases), 400, lattice, np.ones((24, 24), bool))
    has_outbreak = zone_factor > 1 or address_cases > 0
    has_alert = any(not has_outbreak or alert.cells.ravel()[is_in_zone].any() for alert in result.find_alerts(0.99))
    edges = np.datetime64("2024-01-01") + np.arange(401).astype("timedelta64[D]")
    return has_alert, result.find_region_alarm(edges, 0.99) is not None


def measure_alert_rates(quiet_day_count: int, rng: np.random.Generator, directory: Path) -> None:
    """Each day is simulated independently, with 400 days of history."""
    scenarios = {"quiet": (1, 1, 0), "zone × 4": (4, 1, 0), "region × 2": (1, 2, 0), "6 at one address": (1, 1, 6)}
    print_header("Scenario", "Households a day", "Days simulated", "With a local alert", "With a region-wide alarm")
    for name, scenario in scenarios.items():
        for daily_mean in (60, 20):
            day_count = quiet_day_count if name == "quiet" else quiet_day_count // 5
            outcomes = [simulate_surveillance_day(daily_mean, *scenario, rng) for _ in range(day_count)]
            print_row(name, daily_mean, day_count, *np.sum(outcomes, axis=0).tolist())
