"""Grids the cases and the population of Intensity Surface, from a population raster or from areas."""

from dataclasses import dataclass, replace

import numpy as np

from ...core.arrays import Floats, Mask
from ...core.feedback import Feedback
from ...core.messages import DataError, Message, ParameterLabel, label_rows
from ...core.stats.counts import validate_counts
from ...core.surfaces import intensity
from ...core.tables.numbers import Quantity
from ..framework.data.table import Table
from ..framework.storage.location import RasterSource
from .grid import SurfaceGrid
from .parameters import CELL_SIZE
from .projected_layer import ProjectedLayer
from .raster_input import measure_pixel_size, read_raster

_SIDE_COUNT, _MAX_CELL_COUNT = 100, 210**2


@dataclass(frozen=True, kw_only=True)
class GriddedCounts:
    grid: SurfaceGrid
    cases: Floats
    population: Floats
    """NaN in cells that are not fitted."""


def build_counts_from_raster(
    layer: ProjectedLayer, counts: Floats, raster: RasterSource, cell_size: float, feedback: Feedback
) -> GriddedCounts:
    is_usable, pixel_size = _select_rows(layer, counts), measure_pixel_size(raster, layer)
    grid = layer.build_grid(
        is_usable, cell_size, side_count=_SIDE_COUNT, max_cell_count=_MAX_CELL_COUNT, min_cell_size=pixel_size
    )
    lattice, x, y = grid.lattice, layer.x[is_usable], layer.y[is_usable]
    if lattice.cell_size < 0.7 * pixel_size:
        raise DataError(
            "{parameter} is {value:amount}, but the population raster has cells of {pixel_size:,.0f} m. Smaller cells "
            "would take its villages for hot spots. Choose larger ones.",
            parameter=ParameterLabel(CELL_SIZE.name),
            value=lattice.cell_size,
            pixel_size=pixel_size,
        )
    fine_population = np.nan_to_num(read_raster(raster, layer, lattice.subdivide(), "sum"))
    if (fine_population < 0).any():
        raise DataError(
            "'{layer}' has negative values. Mark them as no data, or choose another raster.", layer=raster.name
        )
    if layer.boundary_rings:
        is_fitted = intensity.find_contained_cells(fine_population, layer.boundary_rings, lattice)
    else:
        feedback.log_warning(
            Message("With no study region, the surface covers the cases' own outline. Give one if you can.")
        )
        is_fitted = intensity.find_convex_hull_cells(lattice.sum_by_cell(x, y, np.ones(x.size)))
        grid = replace(grid, mask=is_fitted)
    cases = lattice.sum_by_cell(x, y, counts[is_usable])
    if excluded_count := round(cases[~is_fitted].sum()):
        feedback.log_warning(
            Message(
                "Cases left out, because the study region cuts through their cell: {count:,}.", count=excluded_count
            )
        )
    population = np.where(is_fitted, lattice.aggregate_subcells(fine_population), np.nan)
    return GriddedCounts(grid=grid, cases=cases, population=population)


def build_counts_from_areas(
    layer: ProjectedLayer,
    counts: Floats,
    areas: Table,
    population_field: str,
    cell_size: float,
    feedback: Feedback,
    *,
    is_uniform: bool,
) -> GriddedCounts:
    is_usable = _select_rows(layer, counts)
    grid = layer.build_grid(is_usable, cell_size, side_count=_SIDE_COUNT, max_cell_count=_MAX_CELL_COUNT)
    counts, rings = np.where(is_usable, counts, 0), layer.area_rings
    with label_rows(areas.label_rows):
        population = validate_counts(areas.read_numbers(population_field, Quantity.POPULATION), "population")
    if layer.region_rings:
        is_contained = intensity.find_contained_areas(rings, population.size, layer.region_rings, grid.lattice)
        population = np.where(is_contained, population, np.nan)
    cases, population = intensity.rasterise_areas(
        layer.x, layer.y, counts, rings, population, grid.lattice, is_uniform=is_uniform
    )
    if not cases.any():
        raise DataError(
            "No case lies in an area of '{layer}' that has a population and is wholly in the study region. Check both "
            "layers.",
            layer=areas.name,
        )
    if excluded_count := round(counts.sum() - cases.sum()):
        feedback.log_warning(
            Message(
                "Cases left out, because they lie in no area, or in one that has no population or that the study "
                "region cuts: {count:,}.",
                count=excluded_count,
            )
        )
    return GriddedCounts(grid=grid, cases=cases, population=population)


def _select_rows(layer: ProjectedLayer, counts: Floats) -> Mask:
    return layer.select_rows({Message("Cases unknown"): np.isnan(counts)})
