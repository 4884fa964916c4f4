"""Coefficients on a log scale, with Wald tests and limits for their risk or odds ratios."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from ..arrays import Floats


@dataclass(frozen=True, kw_only=True)
class CovariateEffects:
    names: tuple[str, ...]
    estimates: Floats
    """The intercept, then a coefficient for each of `names`, in the covariate's original units."""
    standard_errors: Floats
    increments: Floats
    """See `DesignMatrix.increments`."""

    @property
    def p_values(self) -> Floats:
        return 2 * special.ndtr(-np.abs(self.estimates / self.standard_errors))

    def compute_ratios(self, confidence_level: float, increments: Floats | float = 1.0) -> Floats:
        """Return three rows: exp(estimates * `increments`), its lower limit and its upper limit."""
        margins = special.ndtri((1 + confidence_level) / 2) * np.outer([0, -1, 1], self.standard_errors)
        return np.exp(np.minimum((self.estimates + margins) * increments, 700))
