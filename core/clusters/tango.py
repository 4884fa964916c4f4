"""Tango's (1995) clustering index, and the test that maximises it over several scales (Tango 2000).

The index is (r - p)' A (r - p), for observed proportions r, expected proportions p and A = decay(distance / scale).
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special
from scipy.spatial import cKDTree

from ..arrays import Floats
from ..stats.permutation import compute_column_p_value
from .site_counts import SiteCounts

type DecayFunction = Callable[[Floats], Floats]
MAX_EXACT_MOMENT_SITE_COUNT = 1000
_MAX_SCALE_COUNT = 7


def compute_gaussian_decay(scaled_distance: Floats) -> Floats:
    return compute_exponential_decay(4 * scaled_distance**2)


def compute_exponential_decay(scaled_distance: Floats) -> Floats:
    # Weights under 1e-16 do not affect the sums, and subnormal ones would slow the matrix products.
    return np.exp(-scaled_distance, out=np.zeros_like(scaled_distance), where=scaled_distance < 37)


def select_scales(counts: SiteCounts) -> Floats:
    """Return geometrically spaced scales, from the median nearest-neighbour distance to the RMS distance of pairs.

    They do not depend on the observed counts.
    """
    coordinates, proportions = counts.sites.coordinates, counts.expected / counts.expected.sum()
    points = coordinates.points
    min_scale = np.median(cKDTree(points).query(points, 2)[0][:, 1])
    rms_distance = np.sqrt(2 * proportions @ np.square(points - proportions @ points).sum(axis=1))
    scale_count = int(np.clip(np.log2(rms_distance / min_scale) + 2, 3, _MAX_SCALE_COUNT))
    chords = np.geomspace(min_scale, max(rms_distance, 2 * min_scale), scale_count)
    return np.array([float(f"{scale:.2g}") for scale in coordinates.from_chord(chords)])


@dataclass(frozen=True, kw_only=True)
class TangoIndex:
    """The index at one scale. Element 0 of each array is observed, and the rest are simulated."""

    scale: float
    values: Floats
    negative_log_p: Floats
    """From the chi-square approximation."""

    @property
    def p_value(self) -> float:
        # Scaling to a mean of 1 makes the tolerance for ties relative.
        return compute_column_p_value(self.values / abs(self.values.mean() or 1.0))

    @property
    def p_approximate(self) -> float:
        return float(np.exp(-self.negative_log_p[0]))


def build_tango_index(scale: float, values: Floats, counts: SiteCounts, decay: DecayFunction) -> TangoIndex:
    """Approximate the null distribution by a chi-square with the same mean, variance and skewness."""
    is_exact = counts.expected.size <= MAX_EXACT_MOMENT_SITE_COUNT
    mean, variance, third_moment = _compute_moments(scale, counts, decay) if is_exact else _estimate_moments(values)
    if variance <= 0:
        return TangoIndex(scale=scale, values=values, negative_log_p=np.zeros_like(values))
    df = 8 / max(third_moment**2 / variance**3, 1e-6)
    chi_square = np.maximum(df + (values - mean) * np.sqrt(2 * df / variance), 0)
    # Where the tail probability underflows, Chernoff's bound still ranks the scales.
    excess = np.maximum(chi_square / df - 1, 0)
    bound = df / 2 * (excess - np.log1p(excess))
    negative_log_p = np.maximum(-np.log(np.maximum(special.chdtrc(df, chi_square), 1e-300)), bound)
    return TangoIndex(scale=scale, values=values, negative_log_p=negative_log_p)


def _compute_moments(scale: float, counts: SiteCounts, decay: DecayFunction) -> tuple[float, float, float]:
    """Return the index's null mean, variance and third central moment, in time cubic in the site count."""
    total, sites = counts.expected.sum(), np.arange(counts.expected.size)
    proportions, weights = (
        counts.expected / total,
        decay(counts.sites.coordinates.compute_distances(sites[:, None], sites) / scale),
    )
    product = (weights - (weights @ proportions)[:, None]) * proportions / total
    return np.trace(product), 2 * np.sum(product * product.T), 8 * np.sum((product @ product) * product.T)


def _estimate_moments(values: Floats) -> tuple[float, float, float]:
    """Return the sample moments without the two extremes. They are symmetric in the maps, so the test stays exact."""
    trimmed = np.sort(values)[1:-1]
    return float(trimmed.mean()), float(trimmed.var()), float(np.mean((trimmed - trimmed.mean()) ** 3))


def compute_maximised_p_value(indices: list[TangoIndex]) -> float:
    """Return the Monte Carlo p-value of the minimum approximate p-value over the scales."""
    return compute_column_p_value(np.array([index.negative_log_p for index in indices], float).max(axis=0))
