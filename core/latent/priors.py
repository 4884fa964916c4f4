"""The Gaussian prior of a latent model, and the priors of its hyperparameters.

Each hyperparameter is a transform of a standard normal score, so one optimiser and one quadrature serve all models.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from ..arrays import Floats, Integers

COEFFICIENT_PRECISION = 0.01
"""The prior precision of an intercept, or of the coefficient of a standardised covariate."""


def transform_to_exponential(normal_score: float, bound: float, tail_probability: float = 0.01) -> float:
    """Return an exponential variate x with P(x > `bound`) = `tail_probability`.

    For a standard deviation, this is the penalised complexity prior (Simpson et al. 2017).
    """
    return bound * float(special.log_ndtr(-normal_score)) / math.log(tail_probability)


def transform_to_uniform(normal_score: float) -> float:
    return float(special.ndtr(normal_score))


@dataclass(frozen=True)
class FieldStructure:
    """The sparsity pattern and the linear constraints of a Gaussian Markov random field."""

    node_count: int
    first: Integers
    second: Integers
    """`first` and `second` list each pair of nodes with a non-zero precision once."""
    group_indices: Integers
    """Each node's constraint group, or -1 if it is unconstrained. No pair spans two groups."""
    constraint_weights: Floats
    """Each group's weighted sum is constrained to zero."""

    @classmethod
    def build_unconstrained(cls, node_count: int, first: Integers, second: Integers) -> Self:
        return cls(node_count, first, second, np.full(node_count, -1), np.zeros(node_count))


@dataclass(frozen=True)
class SparsePrecision:
    """The values of a precision matrix on a `FieldStructure`."""

    diagonal: Floats
    off_diagonal: Floats
    log_determinant: float
    """On the constrained subspace, up to a constant."""


@dataclass(frozen=True)
class LatentPrior:
    """The prior at one value of the hyperparameters."""

    coefficient_precisions: Floats
    """The coefficients are independent."""
    field_precision: SparsePrecision
    noise_variance: float = 0.0
    """The variance of an independent effect for each observation."""
    shape: float = math.inf
    """The shape of the negative binomial."""

    @property
    def log_determinant(self) -> float:
        """The log determinant of the joint precision of the field and the coefficients."""
        return self.field_precision.log_determinant + np.log(self.coefficient_precisions).sum()
