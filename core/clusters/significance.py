"""Rules that flag an area's risk as significantly high or low."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Mask, raise_for_rows
from ..messages import DataError


@dataclass(frozen=True)
class RiskFlags:
    is_high: Mask
    is_low: Mask


def validate_probabilities(values: Floats, field_name: str) -> Floats:
    raise_for_rows(
        (values < 0) | (values > 1),
        "'{name}' is not a probability: it lies outside 0 to 1 in {areas}. Choose another field.",
        name=field_name,
    )
    return values


def flag_by_exceedance(exceedance: Floats, confidence_level: float) -> RiskFlags:
    return RiskFlags(is_high=exceedance > confidence_level, is_low=1 - exceedance > confidence_level)


def flag_by_tails(p_high: Floats, p_low: Floats, confidence_level: float) -> RiskFlags:
    """Each side needs its own one-sided p-value: for discrete counts, a large `p_low` is no evidence of high risk."""
    return RiskFlags(is_high=p_high < 1 - confidence_level, is_low=p_low < 1 - confidence_level)


def flag_by_p_value(p_value: Floats, smr: Floats, confidence_level: float) -> RiskFlags:
    """`p_value` is two-sided, and `smr` gives the direction."""
    is_significant = p_value < 1 - confidence_level
    return RiskFlags(is_high=is_significant & (smr > 1), is_low=is_significant & (smr < 1))


def get_common_threshold(thresholds: Floats) -> float:
    """Return the threshold that all exceedance probabilities share, or 1 if all `thresholds` are NaN."""
    distinct = np.unique(thresholds[~np.isnan(thresholds)])
    if distinct.size > 1:
        raise DataError(
            "The exceedance probabilities refer to different thresholds, from {minimum:g} to {maximum:g}. Run "
            "Exceedance Probability on the whole layer.",
            minimum=distinct[0],
            maximum=distinct[-1],
        )
    return float(distinct[0]) if distinct.size else 1.0
