"""Write the two simulated samples, which lie in North Carolina's counties.

Usage: python3 scripts/dev.py run python scripts/simulate_samples.py
"""

import csv
import datetime
import math
import random
from collections.abc import Iterator

from qgis.core import QgsFeature, QgsVectorLayer

from checkout import ROOT, start_qgis

SAMPLE_DIRECTORY = ROOT / "resources" / "sample"
OUTBREAK_COUNTIES = ("Johnston", "Wayne", "Wilson")
rng = random.Random(1)


def sample_points(county: QgsFeature, count: int) -> list[tuple[int, int]]:
    points = county.geometry().randomPointsInPolygon(count, rng.randrange(1, 2**31)) if count else []
    return [(round(point.x()), round(point.y())) for point in points]


def simulate_cases(counties: list[QgsFeature]) -> Iterator[tuple[object, ...]]:
    """In proportion to the births through 2024, and 45 more in three counties in four weeks of May and June."""
    case_counties = rng.choices(counties, [county["BIR74"] for county in counties], k=1200)
    for county in counties:
        days = [rng.randrange(366) for case_county in case_counties if case_county is county]
        days += [rng.randrange(135, 163) for _ in range(15 * (county["NAME"] in OUTBREAK_COUNTIES))]
        for point, day in zip(sample_points(county, len(days)), days):
            yield *point, datetime.date(2024, 1, 1) + datetime.timedelta(day)


def simulate_surveys(counties: list[QgsFeature]) -> Iterator[tuple[object, ...]]:
    """Prevalence is about 5%, and rises around two points."""
    for county in counties:
        for x, y in sample_points(county, rng.choice([0, 1, 2, 3])):
            excess = sum(math.exp(-(math.dist((x, y), peak) ** 2) / 8e9) for peak in ((7.6e5, 3.85e6), (4.5e5, 3.97e6)))
            tested, prevalence = rng.randrange(30, 120), 1 / (1 + math.exp(3 - 2.8 * excess))
            yield x, y, tested, sum(rng.random() < prevalence for _ in range(tested))


if __name__ == "__main__":
    start_qgis()
    counties = list(QgsVectorLayer(str(SAMPLE_DIRECTORY / "nc_sids.gpkg")).getFeatures())
    samples = {"cases.csv": (simulate_cases, ["date"]), "surveys.csv": (simulate_surveys, ["tested", "positive"])}
    for file_name, (simulate, fields) in samples.items():
        with (SAMPLE_DIRECTORY / file_name).open("w", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows([["x", "y", *fields], *simulate(counties)])
