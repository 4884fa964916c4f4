"""Geographically weighted regression with an adaptive bisquare kernel (Fotheringham, Brunsdon & Charlton 2002)."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.spatial.distance import cdist

from ...arrays import Floats, Integers
from ...feedback import NULL_FEEDBACK, Feedback
from ...geometry.coordinates import Coordinates
from ...messages import DataError, ParameterLabel
from ...parallel import map_in_parallel
from .regression_data import RegressionData

MAX_AREA_COUNT, MAX_TERM_COUNT = 10_000, 20
_MIN_BANDWIDTH = 20
_WEIGHTS_PER_BLOCK = 400_000
# As in mgwr, the farthest of the `bandwidth` areas lies just inside the kernel.
_RADIUS_FACTOR = 1.0000001


@dataclass(frozen=True, kw_only=True)
class GwrResult:
    """`estimates` and `standard_errors` have a row for each area and a column for each term.

    As in mgwr, `standard_errors` assumes independent errors. For p-values, use `compute_gwr_significance`.
    """

    bandwidth: int
    estimates: Floats
    standard_errors: Floats
    fitted: Floats
    residuals: Floats
    """On the scale of `RegressionData.columns`."""
    effective_parameter_count: float
    """The trace of the hat matrix."""
    log_likelihood: float

    @property
    def aicc(self) -> float:
        return compute_aicc(self.log_likelihood, self.effective_parameter_count, self.fitted.size)


def compute_aicc(log_likelihood: float, parameter_count: float, area_count: int) -> float:
    return 2 * (area_count * (parameter_count + 1) / (area_count - parameter_count - 2) - log_likelihood)


def fit_gwr(
    data: RegressionData, coordinates: Coordinates, bandwidth: int = 0, feedback: Feedback = NULL_FEEDBACK
) -> GwrResult:
    """`bandwidth` is the number of areas in each kernel. If it is 0, it is chosen to minimise the AICc."""
    area_count, term_count, coordinates = data.outcome.size, len(data.terms), coordinates.select_rows(data.is_included)
    if area_count > MAX_AREA_COUNT or term_count > MAX_TERM_COUNT:
        raise DataError(
            "Geographically weighted regression takes up to {max_area_count:,} areas and {max_term_count} terms, but "
            "there are {area_count:,} and {term_count}. Change {parameter}, or use one region or fewer covariates.",
            max_area_count=MAX_AREA_COUNT,
            max_term_count=MAX_TERM_COUNT,
            area_count=area_count,
            term_count=term_count,
            parameter=ParameterLabel("MODEL"),
        )
    if bandwidth > area_count:
        raise DataError(
            "{parameter} is {bandwidth:,}, but only {area_count:,} areas are used. Reduce or clear it.",
            parameter=ParameterLabel("BANDWIDTH"),
            bandwidth=bandwidth,
            area_count=area_count,
        )
    fit_counter = itertools.count()

    @cache
    def evaluate_bandwidth(candidate: int) -> float:
        fit_count = next(fit_counter)
        subtask = feedback.create_subtask(fit_count / (fit_count + 15), (fit_count + 1) / (fit_count + 16))
        fit = _fit_bandwidth(data, coordinates, candidate, subtask)
        return fit.aicc if fit else math.inf

    min_bandwidth = min(max(_MIN_BANDWIDTH, 3 * term_count), area_count)
    bandwidth = bandwidth or _minimise_over_integers(evaluate_bandwidth, min_bandwidth, area_count)
    if fit := _fit_bandwidth(data, coordinates, bandwidth, feedback.create_subtask(1, 1)):
        return fit
    raise DataError(
        "With a bandwidth of {bandwidth:,} areas, some local regressions have too few areas, or a covariate that does "
        "not vary. Increase {parameter}, remove rare categories, or choose another model.",
        bandwidth=bandwidth,
        parameter=ParameterLabel("BANDWIDTH"),
    )


def _minimise_over_integers(objective: Callable[[int], float], low: int, high: int) -> int:
    """Search successively finer grids, because `objective` can have several local minima. Ties go to the larger."""
    grid_size = 12
    while high - low > grid_size:
        grid = np.unique(np.geomspace(low, high, grid_size).round().astype(int)).tolist()
        best_index = grid.index(min(grid[::-1], key=objective))
        low, high, grid_size = grid[max(best_index - 1, 0)], grid[min(best_index + 1, len(grid) - 1)], 5
    return min(range(high, low - 1, -1), key=objective)


def compute_kernel_weights(coordinates: Coordinates, rows: slice | Integers, bandwidth: int) -> Floats:
    """Return the weight of every area in the local regression of each of `rows`."""
    distances = coordinates.from_chord(cdist(coordinates.points[rows], coordinates.points))
    radius = np.partition(distances, bandwidth - 1)[:, bandwidth - 1, None] * _RADIUS_FACTOR
    return np.maximum(1 - (distances / np.maximum(radius, 1e-30)) ** 2, 0) ** 2


def _fit_bandwidth(
    data: RegressionData, coordinates: Coordinates, bandwidth: int, feedback: Feedback
) -> GwrResult | None:
    """Return None if any local regression is singular, or the fit is saturated."""
    columns, transform = data.columns, data.to_original_units
    design, outcome, (area_count, column_count) = columns[:, :-1], columns[:, -1], columns.shape
    outer_products = (columns[:, :, None] * columns[:, None, :]).reshape(area_count, -1)

    def compute_local_products(rows: slice) -> Floats:
        kernel = compute_kernel_weights(coordinates, rows, bandwidth)
        return np.stack([kernel @ outer_products, kernel**2 @ outer_products])

    block_size = _WEIGHTS_PER_BLOCK // area_count
    blocks = [slice(start, start + block_size) for start in range(0, area_count, block_size)]
    stacked = np.hstack(list(map_in_parallel(compute_local_products, blocks, feedback)))
    products, squared_kernel_products = stacked.reshape(2, area_count, column_count, column_count)
    eigenvalues = np.linalg.eigvalsh(products[:, :-1, :-1])
    if (eigenvalues[:, 0] < 1e-10 * eigenvalues[:, -1]).any():
        return None
    inverses = np.linalg.inv(products[:, :-1, :-1])
    coefficients = np.einsum("aij,aj->ai", inverses, products[:, :-1, -1])
    residuals = outcome - (design * coefficients).sum(axis=1)
    sum_of_squares, hat_trace = residuals @ residuals, float(np.einsum("ai,aij,aj->", design, inverses, design))
    if hat_trace >= area_count - 3 or sum_of_squares < 1e-12 * area_count:
        return None
    scaled_inverses = transform @ inverses
    unit_variances = ((scaled_inverses @ squared_kernel_products[:, :-1, :-1]) * scaled_inverses).sum(axis=2)
    variances = unit_variances * sum_of_squares / (area_count - hat_trace)
    if (variances <= 0).any():
        return None
    return GwrResult(
        bandwidth=bandwidth,
        estimates=coefficients @ transform.T,
        standard_errors=np.sqrt(variances),
        fitted=data.outcome - data.scale * residuals / data.root_weights,
        residuals=residuals,
        effective_parameter_count=hat_trace,
        log_likelihood=data.compute_log_likelihood(sum_of_squares),
    )
