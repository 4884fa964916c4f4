"""A lattice of square cells on a plane, in metres. An image is a 2-D array of cells, with the northern row first."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import ndimage

from ..arrays import Floats, Integers, Mask
from ..messages import DataError, ParameterLabel
from .circles import Sites
from .coordinates import Coordinates
from .point_in_polygon import OUTSIDE, locate_points
from .wkb import Rings

MIN_LOCAL_POPULATION = 5
"""A surface is masked where the kernel-weighted population is smaller, because it would disclose addresses."""
MAX_HOUSEHOLD_SIZE = 20
"""A site with a larger population is treated as a village or a ward."""
_MIN_SIDE_COUNT = 4


def cap_households(counts: Floats, site_populations: Floats) -> Floats:
    """Return `counts` with each household counted at most once, because it is as identifiable as one person."""
    return np.where(site_populations <= MAX_HOUSEHOLD_SIZE, np.minimum(counts, 1), counts)


@dataclass(frozen=True)
class Lattice:
    left: float
    top: float
    cell_size: float
    row_count: int
    column_count: int

    @classmethod
    def from_points(
        cls,
        x: Floats,
        y: Floats,
        cell_size: float,
        *,
        default_side_count: int,
        max_cell_count: int,
        are_addresses: bool,
    ) -> Self:
        """Cover the points. If `cell_size` is 0, the longer side has about `default_side_count` cells."""
        extent = max(np.ptp(x), np.ptp(y)) if x.size else 0
        if not extent > 0:
            raise DataError(
                "A surface needs points at different locations. Check the layer, its selection and the study region."
            )
        bounds = np.array([[x.min(), x.max()], [y.min(), y.max()]])
        if are_addresses:
            # Round outwards in coarse steps, so that the edges do not disclose the outermost addresses.
            step = 2.0 ** math.floor(math.log2(extent / 12))
            bounds = step * np.column_stack([np.floor(bounds[:, 0] / step - 0.25), np.ceil(bounds[:, 1] / step + 0.25)])
        default_cell_size = round_up_length(np.ptp(bounds, axis=1).max() / (default_side_count - 1))
        cell_size = cell_size or default_cell_size
        (west, east), (south, north) = (
            (math.floor(low / cell_size), math.floor(high / cell_size) + 1) for low, high in bounds
        )
        lattice = cls(west * cell_size, north * cell_size, cell_size, north - south, east - west)
        if lattice.size > max_cell_count or max(lattice.shape) < _MIN_SIDE_COUNT:
            raise DataError(
                "A cell size of {cell_size:,g} m gives {cell_count:,} {cell_count:cell|cells}, but this tool needs "
                "{min_side_count} along a side and takes up to {maximum:,}. Clear {parameter}, or set it to "
                "{default_cell_size:,g}. If the extent is much larger than expected, check for misplaced points.",
                cell_size=cell_size,
                cell_count=lattice.size,
                min_side_count=_MIN_SIDE_COUNT,
                maximum=max_cell_count,
                parameter=ParameterLabel("CELL_SIZE"),
                default_cell_size=default_cell_size,
            )
        return lattice

    @property
    def shape(self) -> tuple[int, int]:
        return self.row_count, self.column_count

    @property
    def size(self) -> int:
        return self.row_count * self.column_count

    @property
    def diagonal(self) -> float:
        return self.cell_size * math.hypot(self.row_count, self.column_count)

    @property
    def centres(self) -> tuple[Floats, Floats]:
        """The x and y of each cell's centre, in row-major order."""
        rows, columns = np.divmod(np.arange(self.size), self.column_count)
        return self.left + self.cell_size * (columns + 0.5), self.top - self.cell_size * (rows + 0.5)

    def locate_cells(self, x: Floats, y: Floats) -> Integers:
        """Return each point's row-major cell index, or OUTSIDE if it is off the lattice or NaN."""
        columns = np.floor((x - self.left) / self.cell_size)
        rows = self.row_count - 1 - np.floor((y - self.top) / self.cell_size + self.row_count)
        is_inside = (columns >= 0) & (columns < self.column_count) & (rows >= 0) & (rows < self.row_count)
        return np.where(is_inside, rows * self.column_count + columns, OUTSIDE).astype(np.intp)

    def sum_by_cell(self, x: Floats, y: Floats, weights: Floats) -> Floats:
        """Return an image of the sum of `weights` in each cell."""
        sums = np.bincount(self.locate_cells(x, y) - OUTSIDE, weights, self.size + 1)
        return sums[1:].reshape(self.shape).astype(float)

    def count_households(self, x: Floats, y: Floats, population: Floats) -> Floats:
        """Return an image of `population`, after `cap_households`."""
        sites = Sites.from_coordinates(Coordinates.from_planar(x, y))
        site_populations, (x, y) = sites.sum_by_site(population), sites.coordinates.points.T
        return self.sum_by_cell(x, y, cap_households(site_populations, site_populations))

    def subdivide(self) -> Self:
        """Split each cell into equal subcells, for measuring the fraction of it that a polygon covers."""
        factor = max(3, min(16, math.isqrt(250_000 // self.size)))
        return type(self)(
            self.left, self.top, self.cell_size / factor, self.row_count * factor, self.column_count * factor
        )

    def aggregate_subcells(self, fine_image: Floats) -> Floats:
        """Sum an image of `subdivide()` within each cell."""
        factor = fine_image.shape[1] // self.column_count
        return fine_image.reshape(self.row_count, -1, self.column_count, factor).sum(axis=(1, 3))

    def rasterise_polygons(self, rings: Rings) -> Integers:
        """Return an image of the index of the polygon that contains each cell's centre, or OUTSIDE."""
        return locate_points(*self.centres, rings).shape_indices.reshape(self.shape)

    def blur(self, image: Floats, bandwidth: float) -> Floats:
        """Apply a Gaussian filter with sd `bandwidth`, in metres, and zero padding."""
        return ndimage.gaussian_filter(image, bandwidth / self.cell_size, mode="constant", truncate=5)

    def find_populated_cells(self, population: Floats, bandwidth: float) -> Mask:
        """Return where a Gaussian kernel with peak 1 sums to at least MIN_LOCAL_POPULATION.

        Unlike that of a disc, the boundary of this mask does not form an arc around a single address.
        """
        radius = math.ceil(5 * bandwidth / self.cell_size)
        kernel_sum = np.exp(-0.5 * (np.arange(-radius, radius + 1) * self.cell_size / bandwidth) ** 2).sum() ** 2
        return self.blur(population, bandwidth) * kernel_sum >= MIN_LOCAL_POPULATION

    def find_cells_in_range(self, population: Floats, correlation_range: float) -> Mask:
        """Return where enough of `population` is near to inform a field with this `correlation_range`."""
        bandwidth = float(np.clip(correlation_range / 2.3, 2 * self.cell_size, self.diagonal / 4))
        return self.find_populated_cells(population, bandwidth)


def round_up_length(length: float) -> float:
    """Round up to two significant digits."""
    step = 10.0 ** (math.floor(math.log10(length)) - 1)
    return math.ceil(length / step) * step
