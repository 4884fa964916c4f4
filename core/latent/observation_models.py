"""The likelihood of each count, given its linear predictor.

A missing count is encoded as cases = 0 and size = 0, so its log-likelihood is 0.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import special

from ..arrays import Floats
from ..stats.rising_factorial import compute_log_rising


@dataclass(frozen=True)
class ObservationModel(ABC):
    """`predictor` may have a leading axis. Only the negative binomial uses `shape`."""

    cases: Floats
    size: Floats
    """The expected cases, or the number of trials."""
    offset: Floats

    def take(self, rows: slice) -> Self:
        return replace(self, cases=self.cases[rows], size=self.size[rows], offset=self.offset[rows])

    @abstractmethod
    def compute_log_density(self, predictor: Floats, shape: float) -> Floats:
        """Return the log-likelihood, excluding `log_constant`."""

    @abstractmethod
    def compute_derivatives(self, predictor: Floats, shape: float) -> tuple[Floats, Floats]:
        """Return the first derivative of the log-likelihood in `predictor`, and minus the second."""

    @abstractmethod
    def compute_risk(self, predictor: Floats) -> Floats:
        """Return the mean count per unit of `size`."""

    @property
    def log_constant(self) -> Floats:
        return special.xlogy(self.cases, self.size) - special.gammaln(self.cases + 1)

    @property
    def initial_predictor(self) -> Floats:
        """The link function of each crude risk, shrunk towards the overall risk so that it is finite."""
        overall_risk = (self.cases.sum() or 0.5) / (self.size @ np.exp(self.offset))
        return np.log((self.cases + 1) / (self.size * np.exp(self.offset) + 1 / overall_risk))


class PoissonModel(ObservationModel):
    def compute_log_density(self, predictor: Floats, shape: float) -> Floats:
        return self.cases * (predictor + self.offset) - self.size * self.compute_risk(predictor)

    def compute_derivatives(self, predictor: Floats, shape: float) -> tuple[Floats, Floats]:
        mean = self.size * self.compute_risk(predictor)
        return self.cases - mean, mean

    def compute_risk(self, predictor: Floats) -> Floats:
        return np.exp(np.minimum(predictor + self.offset, 200))


class NegativeBinomialModel(PoissonModel):
    def compute_log_density(self, predictor: Floats, shape: float) -> Floats:
        mean_term = (self.cases + shape) * np.log1p(self.size * self.compute_risk(predictor) / shape)
        return compute_log_rising(np.array([shape]), self.cases) + self.cases * (predictor + self.offset) - mean_term

    def compute_derivatives(self, predictor: Floats, shape: float) -> tuple[Floats, Floats]:
        mean = self.size * self.compute_risk(predictor)
        shrinkage = 1 / (1 + mean / shape)
        return (self.cases - mean) * shrinkage, mean * (1 + self.cases / shape) * shrinkage**2


class BinomialModel(ObservationModel):
    """The binomial likelihood with the logit link."""

    def compute_log_density(self, predictor: Floats, shape: float) -> Floats:
        logit = predictor + self.offset
        return self.cases * logit - self.size * np.logaddexp(0, logit)

    def compute_derivatives(self, predictor: Floats, shape: float) -> tuple[Floats, Floats]:
        risk = self.compute_risk(predictor)
        return self.cases - self.size * risk, self.size * risk * (1 - risk)

    def compute_risk(self, predictor: Floats) -> Floats:
        return special.expit(predictor + self.offset)

    @property
    def log_constant(self) -> Floats:
        return -np.log1p(self.size) - special.betaln(self.cases + 1, self.size - self.cases + 1)

    @property
    def initial_predictor(self) -> Floats:
        overall_risk = self.cases.sum() / self.size.sum()
        prior_trials = 1 / (overall_risk * (1 - overall_risk))
        return special.logit((self.cases + prior_trials * overall_risk) / (self.size + prior_trials)) - self.offset


class CloglogModel(ObservationModel):
    """Whether a Poisson process had any event: the complementary log-log link, with log duration as `offset`."""

    def _compute_hazard(self, predictor: Floats) -> Floats:
        """Return the cumulative hazard."""
        return np.exp((predictor + self.offset).clip(-200, 6))

    def compute_log_density(self, predictor: Floats, shape: float) -> Floats:
        non_cases = self.size - self.cases
        return self.cases * np.log(self.compute_risk(predictor)) - non_cases * self._compute_hazard(predictor)

    def compute_derivatives(self, predictor: Floats, shape: float) -> tuple[Floats, Floats]:
        hazard = self._compute_hazard(predictor)
        case_score, non_case_hazard = hazard / np.expm1(hazard), (self.size - self.cases) * hazard
        return (
            self.cases * case_score - non_case_hazard,
            self.cases * case_score * np.maximum(hazard + case_score - 1, 0) + non_case_hazard,
        )

    def compute_risk(self, predictor: Floats) -> Floats:
        return -np.expm1(-self._compute_hazard(predictor))

    @property
    def log_constant(self) -> Floats:
        return np.zeros(self.cases.size)
