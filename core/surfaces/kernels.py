"""Separable Gaussian kernels with peak 1, so that a kernel sum is a weighted count. Bandwidths are in cells."""

import itertools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, Integers, Mask
from ..feedback import NULL_FEEDBACK, Feedback
from ..geometry.lattice import MIN_LOCAL_POPULATION

LEVEL_RATIO = math.sqrt(2)
"""The ratio of the bandwidths at consecutive levels. A fractional level interpolates between their kernels."""
_TRUNCATION_SDS = 6


def build_kernel_matrix(cell_count: int, bandwidth: float) -> NDArray[np.float32]:
    """Return the weights between all pairs of cells along one axis."""
    offsets = np.arange(cell_count)
    weights = np.where(offsets <= _TRUNCATION_SDS * bandwidth, np.exp(-0.5 * (offsets / bandwidth) ** 2), 0)
    return weights.astype(np.float32)[np.abs(offsets[:, None] - offsets)]


def compute_kernel_sums(images: Floats, bandwidth: float) -> NDArray[Any]:
    """Return the kernel sum at every cell of an image, or of a stack of images."""
    vertical, horizontal = (build_kernel_matrix(cell_count, bandwidth) for cell_count in images.shape[-2:])
    return vertical @ images.astype(np.float32) @ horizontal


def _compute_sums_at_cells(images: NDArray[np.float32], bandwidth: float, cells: Integers) -> NDArray[Any]:
    """As `compute_kernel_sums`, but only for the flat indices `cells`."""
    vertical, horizontal = (build_kernel_matrix(cell_count, bandwidth) for cell_count in images.shape[-2:])
    rows, columns = np.divmod(cells, len(horizontal))
    row_span, column_span = slice(rows.min(), rows.max() + 1), slice(columns.min(), columns.max() + 1)
    sums = vertical[row_span] @ images @ horizontal[:, column_span]
    return sums[:, rows - row_span.start, columns - column_span.start]


def compute_widened_sums(
    images: Floats,
    guard_images: Floats,
    bandwidth: float,
    levels: Floats,
    is_requested: Mask,
    feedback: Feedback = NULL_FEEDBACK,
) -> tuple[Floats, Mask]:
    """Return the kernel sums of `images`, and the cells whose kernel was widened.

    Each cell's kernel starts at its value in `levels`, and is widened until each of `guard_images` sums to
    MIN_LOCAL_POPULATION. The total of each guard image must be well above that, or the loop does not end.
    """
    stack, guard_count = np.concatenate([guard_images, images]).astype(np.float32), len(guard_images)
    sums, is_widened = np.full((len(images), is_requested.size), np.nan), np.zeros(is_requested.size, bool)
    cells, levels = np.flatnonzero(is_requested), levels.ravel()
    min_level = math.floor(levels[cells].min())
    lower = _compute_sums_at_cells(stack, bandwidth * LEVEL_RATIO**min_level, cells)
    for level in itertools.count(min_level):
        feedback.set_progress(1 - cells.size / is_requested.sum())
        upper = _compute_sums_at_cells(stack, bandwidth * LEVEL_RATIO ** (level + 1), cells)
        deficits, increases = MIN_LOCAL_POPULATION - lower[:guard_count], (upper - lower)[:guard_count]
        required_fractions = (deficits / np.maximum(increases, 1e-9)).max(axis=0)
        fractions = np.maximum(required_fractions, levels[cells] - level).clip(0)
        is_done = fractions <= 1
        sums[:, cells[is_done]] = (lower + fractions * (upper - lower))[guard_count:, is_done]
        is_widened[cells[is_done]] = (level + fractions > levels[cells] + 1e-6)[is_done]
        cells, lower = cells[~is_done], upper[:, ~is_done]
        if not cells.size:
            break
    return sums.reshape(images.shape), is_widened.reshape(is_requested.shape)


class AdaptiveKernel:
    """A kernel whose bandwidth at each cell is `bandwidth * LEVEL_RATIO**levels`, and at least `min_bandwidth`."""

    def __init__(self, bandwidth: float, levels: Floats, min_bandwidth: float) -> None:
        self._components = []
        for level in range(math.floor(levels.min()), math.ceil(levels.max()) + 1):
            level_bandwidth = max(bandwidth * LEVEL_RATIO**level, min_bandwidth)
            vertical, horizontal = (build_kernel_matrix(cell_count, level_bandwidth) for cell_count in levels.shape)
            self._components.append(((1 - np.abs(levels - level)).clip(0).astype(np.float32), vertical, horizontal))

    def __len__(self) -> int:
        return len(self._components)

    def compute_sums(self, images: Floats, power: int = 1) -> Floats:
        """Return the kernel sums of `images`, with each component's kernel raised to `power`."""
        images = images.astype(np.float32)
        return np.add.reduce(
            [
                weight * (vertical**power @ images @ horizontal**power)
                for weight, vertical, horizontal in self._components
            ]
        )
