"""A posterior of any shape, represented by fixed quantiles and stored in a text field."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from ..arrays import Floats, expand_to_all_rows, interpolate_columns, raise_for_rows

NORMAL_SCORES = np.linspace(-3, 3, 13)
"""The quantiles are at the probabilities of these normal scores. They are part of the stored layer format."""


def format_quantiles(quantiles: Floats) -> list[str | None]:
    template = " ".join(["%.6g"] * NORMAL_SCORES.size)
    return [None if np.isnan(row[0]) else template % tuple(row) for row in quantiles.T.tolist()]


def parse_quantiles(texts: Sequence[str]) -> Floats:
    """Return an array of shape (quantiles, areas), with NaN for an empty text."""
    tokens = [text.split() for text in texts]
    lengths = np.array(list(map(len, tokens)))
    template = "The column 'rr_quant' is truncated or invalid in {areas}. Run the smoothing again."
    raise_for_rows((lengths != 0) & (lengths != NORMAL_SCORES.size), template)
    quantiles = np.full((len(tokens), NORMAL_SCORES.size), np.nan)
    try:
        quantiles[lengths > 0] = np.array([row for row in tokens if row], float).reshape(-1, NORMAL_SCORES.size)
    except ValueError:
        raise_for_rows(lengths > 0, template)
    raise_for_rows((quantiles[:, 0] <= 0) | (np.diff(quantiles) < 0).any(axis=1), template)
    return quantiles.T


def interpolate_exceedance(quantiles: Floats, threshold: float) -> Floats:
    """P(risk > `threshold`), with the normal score interpolated linearly in log risk between `quantiles`."""
    is_known = ~np.isnan(quantiles[0])
    log_quantiles = np.log(quantiles[:, is_known])
    return expand_to_all_rows(
        special.ndtr(
            -interpolate_columns(
                np.log(threshold), log_quantiles, np.broadcast_to(NORMAL_SCORES[:, None], log_quantiles.shape)
            )
        ),
        is_known,
    )


def interpolate_quantile(quantiles: Floats, probability: float) -> Floats:
    """The inverse of `interpolate_exceedance`: the risk that is exceeded with the probability 1 - `probability`."""
    scores = np.broadcast_to(NORMAL_SCORES[:, None], quantiles.shape)
    return np.exp(interpolate_columns(special.ndtri(probability), scores, np.log(quantiles)))
