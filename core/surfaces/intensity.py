"""A log-Gaussian Cox process with a population offset (Møller, Syversveen & Waagepetersen 1998), on a lattice."""

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull

from ..arrays import Floats, Mask
from ..feedback import NULL_FEEDBACK, Feedback
from ..geometry.centroids import compute_centroids, compute_polygon_areas
from ..geometry.lattice import Lattice
from ..geometry.point_in_polygon import OUTSIDE, locate_points
from ..geometry.wkb import Rings
from ..latent.area_model import check_case_count
from ..latent.conditional import LinearPredictor
from ..latent.expectation_propagation import LatentModel
from ..latent.integration import fit_latent_model
from ..latent.matern import MaternField
from ..latent.mixture import GaussianMixture
from ..latent.observation_models import PoissonModel
from ..latent.priors import COEFFICIENT_PRECISION, LatentPrior, transform_to_exponential
from ..messages import DataError, Message
from .surface import SurfaceResult

_MAX_UNPOPULATED_CASE_FRACTION = 0.2
_MAX_OUTSIDE_FRACTION = 0.15


def fit_intensity_surface(
    cases: Floats, population: Floats, lattice: Lattice, feedback: Feedback = NULL_FEEDBACK
) -> SurfaceResult:
    """Estimate log risk, relative to the overall risk, from two images. Cells with NaN `population` are unsupported."""
    cases, population, is_known, warnings = _exclude_unpopulated_cells(cases, population)
    warnings += check_case_count(cases.sum())
    expected, cells = population * (cases.sum() / population.sum()), np.flatnonzero(population)
    matern, intercept = MaternField(*lattice.shape), np.ones((lattice.size, 1))

    def build_prior(hyperparameters: Floats) -> LatentPrior:
        sd, range_in_cells = transform_to_exponential(hyperparameters[0], 2), matern.compute_range(hyperparameters[1])
        return LatentPrior(np.full(1, COEFFICIENT_PRECISION), matern.build_precision(sd, range_in_cells))

    model = LatentModel(
        PoissonModel(cases.take(cells), expected.take(cells), np.zeros(cells.size)),
        LinearPredictor(intercept[cells], matern.field, cells, feedback.create_subtask(0, 0.1)),
        build_prior,
        np.array([0, 1.0]),
    )
    posterior = fit_latent_model(model, feedback.create_subtask(0.1, 0.9), coarse=True)
    mixture = GaussianMixture.from_posterior(
        posterior, lambda _, conditional: conditional.predict(intercept, slice(None)), feedback.create_subtask(0.9, 1)
    )
    correlation_range = lattice.cell_size * matern.compute_range(posterior.mode[1])
    is_near_population = ndimage.binary_dilation(population > 0, iterations=2)
    return SurfaceResult(
        predictor=mixture,
        is_supported=lattice.find_cells_in_range(expected, correlation_range) & is_near_population & is_known,
        correlation_range=correlation_range,
        warnings=warnings,
    )


def _exclude_unpopulated_cells(cases: Floats, population: Floats) -> tuple[Floats, Floats, Mask, tuple[Message, ...]]:
    """Exclude the cases in cells with no population, and any cell next to many of them: its population is incomplete.

    Returns the remaining cases and population, the cells whose risk can be estimated, and any warning.
    """
    is_known, population = ~np.isnan(population), np.nan_to_num(population)
    cases, is_empty = cases * is_known, population == 0
    if is_empty.all():
        raise DataError("The population is 0 wherever the cases are. Check the population, and the CRS of both layers.")
    unpopulated_cases = cases * is_empty
    if unpopulated_cases.sum() > _MAX_UNPOPULATED_CASE_FRACTION * cases.sum():
        raise DataError(
            "{share:.0%} of the cases are in cells with no population. Check that the population covers them, and "
            "the CRS of both layers. Larger cells may help.",
            share=unpopulated_cases.sum() / cases.sum(),
        )
    # An isolated empty cell, such as a park or a hospital, is no evidence that its neighbours are incomplete.
    is_gap = ndimage.binary_opening(is_empty, np.ones((2, 2)), border_value=1)
    adjacent_cases = ndimage.convolve(unpopulated_cases * is_gap, np.ones((3, 3)), mode="constant")
    is_valid = (population > 0) & (adjacent_cases <= np.maximum(1, population * cases.sum() / population.sum() / 2))
    excluded_count = cases[~is_valid].sum()
    warning = Message(
        "Cases excluded, because the population is missing in or next to their cell: {count:,.0f}.",
        count=excluded_count,
    )
    is_known &= is_valid | is_empty & (cases * is_gap == 0)
    return cases * is_valid, population * is_valid, is_known, (warning,) if excluded_count else ()


def find_contained_cells(fine_population: Floats, region: Rings, lattice: Lattice) -> Mask:
    """Return the cells with nearly all their population in `region`. `fine_population` is on `lattice.subdivide()`."""
    is_outside = lattice.subdivide().rasterise_polygons(region) == OUTSIDE
    outside_population = lattice.aggregate_subcells(fine_population * is_outside)
    return outside_population <= _MAX_OUTSIDE_FRACTION * lattice.aggregate_subcells(fine_population)


def find_contained_areas(areas: Rings, area_count: int, region: Rings, lattice: Lattice) -> Mask:
    """Return the areas that lie almost entirely in `region`."""
    fine = lattice.subdivide()
    bins, is_inside = fine.rasterise_polygons(areas).ravel() - OUTSIDE, fine.rasterise_polygons(region) != OUTSIDE
    cell_counts, inside_counts = (
        np.bincount(bins, weights, area_count + 1)[1:] for weights in (None, is_inside.ravel())
    )
    vertex_areas = np.repeat(areas.shape_of_ring, areas.vertex_counts)
    crosses_edge = np.bincount(vertex_areas, fine.locate_cells(areas.x, areas.y) == OUTSIDE, area_count) > 0
    # The square root allows for rasterisation error, so an area that only touches the lattice's edge has no remainder.
    remainders = compute_polygon_areas(areas, area_count) / fine.cell_size**2 - cell_counts - np.sqrt(cell_counts)
    total_counts = cell_counts + remainders.clip(0) * crosses_edge
    is_centroid_inside = locate_points(*compute_centroids(areas, area_count), region).shape_indices != OUTSIDE
    return (inside_counts >= (1 - _MAX_OUTSIDE_FRACTION) * total_counts) & ((cell_counts > 0) | is_centroid_inside)


def find_convex_hull_cells(cases: Floats) -> Mask:
    """Return the cells whose centres are in the convex hull of the non-zero cells of the image `cases`."""
    corners = (np.argwhere(cases)[:, None] + 0.5 * np.array([(-1, -1), (-1, 1), (1, -1), (1, 1)])).reshape(-1, 2)
    facets = ConvexHull(corners).equations
    return (np.moveaxis(np.indices(cases.shape), 0, 2) @ facets[:, :2].T + facets[:, 2] <= 0).all(axis=2)


def rasterise_areas(
    x: Floats, y: Floats, cases: Floats, areas: Rings, population: Floats, lattice: Lattice, *, is_uniform: bool
) -> tuple[Floats, Floats]:
    """Return images of the cases and of the population, which is distributed uniformly over each area.

    Cases keep their locations if the true population `is_uniform`. Otherwise they are distributed in the same way.
    """
    area_of_case, area_of_cell = locate_points(x, y, areas).shape_indices, lattice.rasterise_polygons(areas)
    cases = cases * np.append(population > 0, False)[area_of_case]
    centroid_cells = lattice.locate_cells(*compute_centroids(areas, population.size))
    cell_counts = np.bincount(area_of_cell[area_of_cell != OUTSIDE], minlength=population.size)
    # An area that contains no cell centre is added to the cell of its centroid.
    is_small = (cell_counts == 0) & (centroid_cells != OUTSIDE)

    def distribute_totals(totals: Floats) -> Floats:
        image = np.append(totals / np.maximum(cell_counts, 1), 0)[area_of_cell]
        return image + np.bincount(centroid_cells[is_small], totals[is_small], lattice.size).reshape(lattice.shape)

    is_unknown = np.append(np.isnan(population), False)[area_of_cell]
    population_image = np.where(is_unknown, np.nan, distribute_totals(np.nan_to_num(population)))
    if is_uniform:
        return lattice.sum_by_cell(x, y, cases), population_image
    area_cases = np.bincount(area_of_case - OUTSIDE, cases, population.size + 1)[1:].astype(float)
    return distribute_totals(area_cases), population_image
