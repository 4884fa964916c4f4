"""Synthetic maps of any size: Voronoi areas, lognormal populations and gamma risks."""

from pathlib import Path

import numpy as np
import pandas as pd
from osgeo import gdal, ogr, osr
from scipy.spatial import Voronoi

RATE = 0.002


def generate_counts(area_count: int, rng: np.random.Generator, stratum_count: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """Cases and population, a row for each area. About 10 cases are expected in each; risk has a CV of 0.3."""
    proportions = rng.dirichlet(np.full(stratum_count, 20), area_count)
    population = np.ceil(proportions * (10 / RATE) * rng.lognormal(-0.32, 0.8, (area_count, 1)))
    risk = rng.gamma(0.3**-2, 0.3**2, (area_count, 1))
    return rng.poisson(population * RATE * risk).astype(float), population


def sample_smooth_field(points: np.ndarray, correlation_range: float, rng: np.random.Generator) -> np.ndarray:
    """An approximately Gaussian field with variance 1, as a sum of 60 cosines with random frequencies."""
    phases = points @ rng.normal(size=(2, 60)) / correlation_range + rng.uniform(0, 2 * np.pi, 60)
    return np.cos(phases).sum(axis=1) / np.sqrt(30)


def densify_ring(ring: np.ndarray, segment_count: int) -> np.ndarray:
    """Split each edge into `segment_count` curved segments. Adjacent rings get identical vertices."""
    chains = []
    for start, end in zip(ring, np.roll(ring, -1, axis=0)):
        is_forward = tuple(start) < tuple(end)
        low, high = (start, end) if is_forward else (end, start)
        fractions = np.linspace(0, 1, segment_count + 1)[1:-1, None]
        offsets = 0.03 * np.sin(np.pi * fractions) ** 2 * np.sin(17 * fractions + low[0])
        vertices = low + fractions * (high - low) + offsets * (high - low)[::-1] * [-1, 1]
        chains += [start[None], vertices if is_forward else vertices[::-1]]
    return np.concatenate(chains)


def write_points(path: Path, point_count: int, rng: np.random.Generator) -> None:
    """Use the extent of a map of as many areas. Each point is a dated case or control, a survey and a follow-up."""
    coordinates = 1000 * np.sqrt(point_count) * rng.random((point_count, 2))
    risk = 0.2 * np.exp(0.3 * sample_smooth_field(coordinates, 100 * np.sqrt(point_count), rng))
    table = pd.DataFrame(coordinates.round(1), columns=["x", "y"]).assign(
        date=np.datetime64("2024-01-01") + rng.integers(0, 365, point_count).astype("timedelta64[D]"),
        infected=rng.binomial(1, risk),
        tested=50,
        positive=rng.binomial(50, risk),
        person=np.arange(point_count),
        start=0,
        end=rng.integers(3, 9, point_count),
    )
    table.to_csv(path.with_suffix(".csv"), index=False)
    options = ["X_POSSIBLE_NAMES=x", "Y_POSSIBLE_NAMES=y", "AUTODETECT_TYPE=YES"]
    source = gdal.OpenEx(str(path.with_suffix(".csv")), gdal.OF_VECTOR, open_options=options)
    gdal.VectorTranslate(str(path), source, dstSRS="EPSG:3857", reproject=False).Close()


def write_strata(path: Path, area_count: int, rng: np.random.Generator) -> None:
    cases, population = generate_counts(area_count, rng, stratum_count=4)
    codes, ages = (
        np.repeat([f"{area:07d}" for area in range(area_count)], 4),
        ["0-24", "25-44", "45-64", "65+"] * area_count,
    )
    table = {
        "area": codes,
        "age": ages,
        "cases": cases.ravel().astype(int),
        "population": population.ravel().astype(int),
    }
    pd.DataFrame(table).to_csv(path, index=False)


def write_map(path: Path, area_count: int, rng: np.random.Generator, segment_count: int = 1) -> None:
    """Each edge of a polygon has `segment_count` segments."""
    side = 1000 * np.sqrt(area_count)
    seeds = side * rng.random((area_count, 2))
    # Mirror images beyond each side close the outer cells along it.
    mirrored = [
        np.where(np.arange(2) == axis, 2 * edge - seeds, seeds)[np.abs(seeds[:, axis] - edge) < 6000]
        for axis in (0, 1)
        for edge in (0, side)
    ]
    diagram = Voronoi(np.vstack([seeds, *mirrored]))
    corners = diagram.vertices
    cases, population = generate_counts(area_count, rng)

    crs = osr.SpatialReference()
    crs.ImportFromEPSG(3857)
    with ogr.GetDriverByName("GPKG").CreateDataSource(str(path)) as file:
        layer = file.CreateLayer("areas", crs, ogr.wkbPolygon)
        for name, kind in (("code", ogr.OFTString), ("cases", ogr.OFTInteger), ("population", ogr.OFTInteger)):
            layer.CreateField(ogr.FieldDefn(name, kind))
        for name in ("exposure", "measure"):
            layer.CreateField(ogr.FieldDefn(name, ogr.OFTReal))
        exposure = rng.normal(size=area_count)
        measure = exposure + sample_smooth_field(seeds, 3000, rng) + rng.normal(size=area_count)
        layer.StartTransaction()
        for area in range(area_count):
            ring = diagram.regions[diagram.point_region[area]]
            vertices = (densify_ring(corners[ring], segment_count) if segment_count > 1 else corners[ring]).tolist()
            outline = ",".join(f"{x} {y}" for x, y in [*vertices, vertices[0]])
            feature = ogr.Feature(layer.GetLayerDefn())
            feature.SetGeometry(ogr.CreateGeometryFromWkt(f"POLYGON(({outline}))"))
            values = (f"{area:07d}", int(cases[area, 0]), int(population[area, 0]), exposure[area], measure[area])
            for index, value in enumerate(values):
                feature.SetField(index, value)
            layer.CreateFeature(feature)
        layer.CommitTransaction()
