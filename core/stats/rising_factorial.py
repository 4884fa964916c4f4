"""The log of the rising factorial gamma(x + k) / gamma(x), and its derivatives in x.

A difference of `gammaln` values is slow, and loses all precision at the very large x of nearly Poisson counts. Here the
leading terms of Stirling's series cancel analytically, and only the remainders are subtracted.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy import special

from ..arrays import Floats

# From this argument up, the series are accurate to rounding error.
_MIN_SERIES_ARGUMENT = 16
_LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2


def compute_log_rising(x: Floats, k: Floats) -> Floats:
    """Return gammaln(x + k) - gammaln(x) - k log x, which tends to 0 as x increases."""
    end = x + k
    return (end - 0.5) * np.log1p(k / x) - k + _compute_gammaln_remainder(end) - _compute_gammaln_remainder(x)


def compute_rising_derivatives(x: Floats, k: Floats) -> tuple[Floats, Floats]:
    """Return the first derivative of gammaln(x + k) - gammaln(x), and minus the second."""
    end = x + k
    first_derivative = np.log1p(k / x) + _compute_digamma_remainder(end) - _compute_digamma_remainder(x)
    return first_derivative, _compute_trigamma(x) - _compute_trigamma(end)


def _compute_gammaln_remainder(x: Floats) -> Floats:
    series = _evaluate_polynomial(1 / (x * x), 1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188) / x
    return _replace_small_arguments(
        series, x, lambda x: special.gammaln(x) - (x - 0.5) * np.log(x) + x - _LOG_ROOT_TWO_PI
    )


def _compute_digamma_remainder(x: Floats) -> Floats:
    series = _evaluate_polynomial(1 / (x * x), 0, -1 / 12, 1 / 120, -1 / 252, 1 / 240, -1 / 132) - 0.5 / x
    return _replace_small_arguments(series, x, lambda x: special.digamma(x) - np.log(x))


def _compute_trigamma(x: Floats) -> Floats:
    def evaluate_series(x: Floats) -> Floats:
        inverse_square = 1 / (x * x)
        return _evaluate_polynomial(inverse_square, 1, 1 / 6, -1 / 30, 1 / 42, -1 / 30) / x + inverse_square / 2

    def apply_recurrence(x: Floats) -> Floats:
        terms = (1 / np.square(x + step) for step in range(_MIN_SERIES_ARGUMENT))
        return sum(terms, evaluate_series(x + _MIN_SERIES_ARGUMENT))

    return _replace_small_arguments(evaluate_series(x), x, apply_recurrence)


def _evaluate_polynomial(x: Floats, *coefficients: float) -> Floats:
    """Horner's rule without temporary arrays. The constant term is first."""
    total = coefficients[-1] * x
    for coefficient in coefficients[-2:0:-1]:
        total += coefficient
        total *= x
    total += coefficients[0]
    return total


def _replace_small_arguments(series: Floats, x: Floats, compute_exact: Callable[[Floats], Floats]) -> Floats:
    """Overwrite `series` where `x` is too small for it to be accurate."""
    indices = np.flatnonzero(x < _MIN_SERIES_ARGUMENT)
    if indices.size:
        series[indices] = compute_exact(x[indices])
    return series
