"""Indicator coding of a categorical covariate."""

import numpy as np

from ..arrays import Floats, Mask
from ..messages import DataError
from ..tables.labels import Labels

_MAX_CATEGORY_COUNT = 60


def is_category(term: str) -> bool:
    """Whether `term` is a name that `build_indicators` returns."""
    return ": " in term


def build_indicators(field: str, labels: Labels, is_known: Mask) -> tuple[dict[str, Floats], str]:
    """Return a 0/1 column for each category except the most frequent, and the name of that reference category."""
    frequencies = np.bincount(labels.codes[is_known], minlength=len(labels.names))
    codes = sorted(np.flatnonzero(frequencies).tolist(), key=labels.names.__getitem__)
    max_count = min(_MAX_CATEGORY_COUNT, max(3, int(is_known.sum()) // 2))
    if not 2 <= len(codes) <= max_count:
        raise DataError(
            "'{name}' has {count:,} different {count:value|values}, but a categorical covariate needs 2 to {max_count} "
            "here. If they are numbers, remove any units. Otherwise choose another field, or group its values.",
            name=field,
            count=len(codes),
            max_count=max_count,
        )
    reference = max(codes, key=frequencies.__getitem__)
    indicators = {
        f"{field}: {labels.names[code]}": np.where(is_known, labels.codes == code, np.nan)
        for code in codes
        if code != reference
    }
    return indicators, labels.names[reference]
