"""The results of a global regression, which has one set of coefficients for all areas."""

import math
from dataclasses import dataclass

from scipy import special

from ...arrays import Floats
from ...messages import Message
from ...stats.inference import SIGNIFICANCE_LEVEL


@dataclass(frozen=True)
class ParameterEstimate:
    """An estimate with a Wald test and interval: Student's t, or normal if `degrees_of_freedom` is infinite."""

    value: float
    standard_error: float
    degrees_of_freedom: float = math.inf

    @property
    def p_value(self) -> float:
        if not self.standard_error:
            return 1.0
        statistic = -abs(self.value) / self.standard_error
        if math.isinf(self.degrees_of_freedom):
            return float(2 * special.ndtr(statistic))
        return float(2 * special.stdtr(self.degrees_of_freedom, statistic))

    @property
    def limits(self) -> tuple[float, float]:
        probability = 1 - SIGNIFICANCE_LEVEL / 2
        if math.isinf(self.degrees_of_freedom):
            margin = self.standard_error * special.ndtri(probability)
        else:
            margin = self.standard_error * special.stdtrit(self.degrees_of_freedom, probability)
        return float(self.value - margin), float(self.value + margin)


@dataclass(frozen=True, kw_only=True)
class CovariateImpacts:
    """The mean change in an area's outcome per unit of a covariate: in that area, in all other areas, and in both."""

    direct: ParameterEstimate
    indirect: ParameterEstimate
    total: ParameterEstimate


@dataclass(frozen=True, kw_only=True)
class GlobalRegressionResult:
    coefficients: dict[str, ParameterEstimate]
    fitted: Floats
    """X b, plus rho W y in a lag model."""
    innovations: Floats | None
    """The residuals that the model assumes to be independent. None for CAR errors."""
    log_likelihood: float
    dependence: ParameterEstimate | None = None
    impacts: dict[str, CovariateImpacts] | None = None
    warnings: tuple[Message, ...] = ()

    @property
    def aic(self) -> float:
        return 2 * (len(self.coefficients) + 1 + (self.dependence is not None) - self.log_likelihood)


def build_estimates(
    terms: tuple[str, ...], values: Floats, variances: Floats, degrees_of_freedom: float
) -> dict[str, ParameterEstimate]:
    return {
        term: ParameterEstimate(float(value), math.sqrt(variance), degrees_of_freedom)
        for term, value, variance in zip(terms, values, variances)
    }
