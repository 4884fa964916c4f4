"""Limits, density and exceedance probability of a posterior relative risk with a given mean and standard deviation.

The posterior is a gamma. Under the binomial model it is a beta, scaled to `max_rr`, at which the proportion is 1.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ..arrays import Floats, Mask, expand_to_all_rows, raise_for_rows
from ..messages import DataError, Message
from ..stats.beta import compute_beta_cdf, compute_beta_quantiles
from ..stats.gamma import compute_gamma_quantiles


@dataclass(frozen=True, kw_only=True)
class ExceedanceResult:
    probability: Floats
    exclusions: tuple[Message, ...]

    @classmethod
    def from_probabilities(cls, probability: Floats, has_zero_sd: Mask | bool = False) -> ExceedanceResult:
        exclusions = (
            Message("Smoothed risk unknown", np.flatnonzero(np.isnan(probability) & np.logical_not(has_zero_sd))),
            Message("No probability: the smoothed risk has no spread", np.flatnonzero(has_zero_sd)),
        )
        return cls(
            probability=probability, exclusions=tuple(exclusion for exclusion in exclusions if len(exclusion.rows))
        )


def compute_gamma_limits(mean: Floats, shape: Floats, confidence_level: float) -> list[Floats]:
    """Return [lower limit, median, upper limit]."""
    tail = (1 - confidence_level) / 2
    scale = mean / shape
    return [quantile * scale for quantile in compute_gamma_quantiles(shape, [tail, 0.5, 1 - tail])]


def compute_posterior_limits(mean: Floats, sd: Floats, max_rr: Floats | None, confidence_level: float) -> list[Floats]:
    """Return [lower limit, median, upper limit]."""
    if max_rr is None:
        return compute_gamma_limits(mean, (mean / sd) ** 2, confidence_level)
    tail = (1 - confidence_level) / 2
    a, b = _compute_beta_parameters(mean, sd, max_rr)
    return [max_rr * compute_beta_quantiles(a, b, probability) for probability in (tail, 0.5, 1 - tail)]


def _compute_beta_parameters(mean: Any, sd: Any, max_rr: Any) -> tuple[Any, Any]:
    """The (a, b) of the beta on (0, `max_rr`) with these moments. Accepts scalars or arrays."""
    margin = max_rr - mean
    weight = (mean * margin / (sd * sd) - 1) / max_rr
    return mean * weight, margin * weight


def compute_density_curve(
    mean: float, sd: float, point_count: int = 200, max_rr: float | None = None
) -> tuple[Floats, Floats]:
    """Return `point_count` risks across the central 99.9% of one posterior, and the density at each."""
    if max_rr is not None:
        proportions, density = _compute_beta_density_curve(*_compute_beta_parameters(mean, sd, max_rr), point_count)
        return proportions * max_rr, density / max_rr
    shape, scale = (mean / sd) ** 2, sd**2 / mean
    low, high = special.gammaincinv(shape, [0.0005, 0.9995])
    # With shape < 1 the density is infinite at 0, so the curve starts above it.
    x = np.linspace(max(low, high / point_count) if shape < 1 else low, high, point_count)
    return x * scale, np.exp((shape - 1) * np.log(x) - x - special.gammaln(shape)) / scale


def _compute_beta_density_curve(a: float, b: float, point_count: int) -> tuple[Floats, Floats]:
    # With a < 1 or b < 1 the density is infinite at that end, so the curve stops short of it.
    low, high = special.betaincinv(a, b, [0.0005, 0.9995])
    margin = max((high - low) / point_count, 1e-9)
    x = np.linspace(low + margin * (a < 1), high - margin * (b < 1), point_count).clip(1e-12, 1 - 1e-12)
    return x, np.exp((a - 1) * np.log(x) + (b - 1) * np.log1p(-x) - special.betaln(a, b))


def compute_exceedance(
    rr: ArrayLike, rr_sd: ArrayLike, threshold: float = 1.0, max_rr: ArrayLike | None = None
) -> ExceedanceResult:
    """P(risk > `threshold`) (Richardson et al. 2004): from the beta where `max_rr` is finite, else from the gamma."""
    mean, sd = np.asarray(rr, dtype=float), np.asarray(rr_sd, dtype=float)
    raise_for_rows(
        (mean <= 0) | np.isinf(mean),
        "{rr} is not a smoothed relative risk: it is zero or negative in {areas}. "
        "Choose the field that a smoothing tool wrote.",
    )
    raise_for_rows(
        (sd < 0) | np.isinf(sd),
        "{rr_sd} is not a standard deviation: it is negative in {areas}. Choose the field that a smoothing tool wrote.",
    )
    is_unknown = np.isnan(mean + sd)
    if is_unknown.all():
        raise DataError("No area has values in both {rr} and {rr_sd}. Run a smoothing tool first.")
    has_zero_sd = ~is_unknown & (sd == 0)
    is_known = ~(is_unknown | has_zero_sd)
    upper_bound = np.full(mean.shape, np.nan) if max_rr is None else np.asarray(max_rr, dtype=float)
    is_beta = is_known & np.isfinite(upper_bound)
    raise_for_rows(
        is_beta & (sd * sd >= mean * (upper_bound - mean)),
        "{rr} and {rr_sd} are inconsistent with the maximum relative risk, {rr_max}, in {areas}. Choose three fields "
        "that one run of a smoothing tool wrote.",
    )
    is_gamma = is_known & ~is_beta
    rate = mean[is_gamma] / sd[is_gamma] ** 2
    probability = expand_to_all_rows(special.gammaincc(mean[is_gamma] * rate, threshold * rate), is_gamma)
    a, b = _compute_beta_parameters(mean[is_beta], sd[is_beta], upper_bound[is_beta])
    probability[is_beta] = compute_beta_cdf(b, a, np.maximum(1 - threshold / upper_bound[is_beta], 0))
    return ExceedanceResult.from_probabilities(probability, has_zero_sd)
