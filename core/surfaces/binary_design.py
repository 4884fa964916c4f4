"""The validated design matrix of the prevalence and cohort models, whose outcomes are binary."""

from collections.abc import Mapping

import numpy as np

from ..arrays import Floats
from ..glm.design import DesignMatrix
from ..glm.model_setup import build_complete_case_design, build_likelihood
from ..latent.area_model import check_case_count
from ..messages import Message
from ..stats.counts import Counts


def build_binary_design(
    positive: Floats, tested: Floats, covariates: Mapping[str, Floats]
) -> tuple[DesignMatrix, tuple[Message, ...]]:
    """Return the design, and any warning that there are few cases."""
    counts = Counts(
        observed=positive, expected=tested / 2, is_usable=np.ones(tested.size, bool), exclusions=(), trials=tested
    )
    warnings = check_case_count(counts.minority_outcome_count)
    design = build_complete_case_design(counts, covariates)[1]
    # The logistic fit raises if a covariate completely separates the positives from the negatives.
    build_likelihood(counts, design).fit_baseline()
    return design, warnings
