"""The penalised, non-linear part of a P-spline (Eilers & Marx 1996). The linear part is a fixed effect."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.interpolate import BSpline

from ..arrays import Floats

_BASIS_SIZE, _DEGREE = 20, 3
PENALISED_TERM_COUNT = _BASIS_SIZE - 2


@dataclass(frozen=True)
class PenalisedSpline:
    basis: BSpline
    """Reparameterised so that independent coefficients of precision p give the second-difference penalty p."""
    linear_trend: Floats
    """The intercept and slope of each basis function over the data, which `evaluate_basis` subtracts."""
    scale: float = 1.0
    """The root mean square of the curve over the data, for coefficients of variance 1."""

    @classmethod
    def from_values(cls, values: Floats) -> Self:
        knots = values.min() + np.ptp(values) / (_BASIS_SIZE - _DEGREE) * np.arange(-_DEGREE, _BASIS_SIZE + 1)
        basis = BSpline(knots, np.linalg.pinv(np.diff(np.eye(_BASIS_SIZE), 2, axis=0)), _DEGREE)
        spline = cls(basis, np.polynomial.polynomial.polyfit(values - knots[0], basis(values), 1))
        return replace(spline, scale=float(np.sqrt(np.square(spline.evaluate_basis(values)).sum(axis=1).mean())))

    def evaluate_basis(self, values: Floats) -> Floats:
        intercepts, slopes = self.linear_trend
        return self.basis(values) - intercepts - np.outer(values - self.basis.t[0], slopes)
