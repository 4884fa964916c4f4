"""From counts and covariates to a design matrix and a likelihood."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats
from ..messages import DataError
from ..stats.counts import Counts
from .beta_binomial import BetaBinomialLikelihood
from .categories import is_category
from .design import DesignMatrix, build_design
from .likelihood import GlmLikelihood
from .negative_binomial import NegativeBinomialLikelihood


def build_complete_case_design(counts: Counts, covariates: Mapping[str, ArrayLike]) -> tuple[Counts, DesignMatrix]:
    """Exclude the areas with a missing covariate, and return the remaining counts and their design."""
    columns: dict[str, Floats] = {name: np.asarray(values, dtype=float) for name, values in covariates.items()}
    for name, values in columns.items():
        if np.isnan(values).all():
            raise DataError("The covariate '{name}' has no values. Remove it.", name=name)
        counts = counts.exclude_areas(~np.isfinite(values), "Covariate '{name}' unknown", name=name)
    counts.require_comparable(parameter_count=1 + len(columns))
    columns = {name: values[counts.is_usable] for name, values in columns.items()}
    for name in filter(is_category, columns):
        if not counts.observed @ columns[name]:
            raise DataError(
                "The category '{name}' has no known cases, so its effect cannot be estimated. Merge it with another.",
                name=name,
            )
    return counts, build_design(counts.observed.size, columns)


def build_likelihood(counts: Counts, design: DesignMatrix) -> GlmLikelihood:
    if counts.trials is None:
        return NegativeBinomialLikelihood(counts.observed, counts.expected, design)
    return BetaBinomialLikelihood(counts.observed, counts.expected, counts.trials, design)
