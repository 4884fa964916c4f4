"""Vectorised quantiles of the gamma distribution."""

from collections.abc import Sequence

import numpy as np
from numpy.polynomial import Chebyshev
from scipy import special

from ..arrays import Floats

_MAX_EXACT_SHAPE_COUNT = 400
_CHEBYSHEV_DEGREE = 12


def compute_gamma_quantiles(shapes: Floats, probabilities: Sequence[float]) -> list[Floats]:
    """For each of `probabilities`, the quantile of each Gamma(shape, 1). Shape 0 gives 0.

    `special.gammaincinv` would dominate the run time of a map, so it is evaluated once for each unique shape. With
    many unique shapes, a Chebyshev polynomial interpolates it within each octave, to 1e-11.
    """
    unique_shapes, inverse = np.unique(shapes, return_inverse=True)
    quantiles = np.zeros((len(probabilities), unique_shapes.size))
    octaves = 2.0 ** np.arange(64 if unique_shapes.size > _MAX_EXACT_SHAPE_COUNT else 0)
    edges = np.unique([*np.searchsorted(unique_shapes, [0], "right"), *np.searchsorted(unique_shapes, octaves)])
    for start, end in zip(edges, [*edges[1:], unique_shapes.size]):
        octave_shapes = unique_shapes[start:end]
        is_interpolated = (
            unique_shapes.size > _MAX_EXACT_SHAPE_COUNT
            and octave_shapes.size > 10 * _CHEBYSHEV_DEGREE
            and octave_shapes[0] >= 1
        )
        for row, probability in enumerate(probabilities):
            quantiles[row, start:end] = (_interpolate_quantiles if is_interpolated else special.gammaincinv)(
                octave_shapes, probability
            )
    return [row[inverse] for row in quantiles]


def _interpolate_quantiles(shapes: Floats, probability: float) -> Floats:
    def compute_log_ratio(log_shape: Floats) -> Floats:
        return np.log(special.gammaincinv(np.exp(log_shape), probability)) - log_shape

    log_shapes = np.log(shapes)
    polynomial = Chebyshev.interpolate(
        compute_log_ratio, _CHEBYSHEV_DEGREE, domain=[log_shapes[0] - 1e-6, log_shapes[-1] + 1e-6]
    )
    return shapes * np.exp(polynomial(log_shapes))
