"""The standardised morbidity ratio, with exact limits and Poisson or binomial tail probabilities."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ..arrays import Floats, expand_to_all_rows
from ..messages import Message
from ..stats.beta import compute_beta_cdf, compute_beta_quantiles
from ..stats.counts import select_usable_counts
from ..stats.gamma import compute_gamma_quantiles
from ..stats.inference import compute_fdr_p_values


@dataclass(frozen=True, kw_only=True)
class SmrResult:
    smr: Floats
    low: Floats
    high: Floats
    p_high: Floats
    p_low: Floats
    p_fdr: Floats
    exclusions: tuple[Message, ...]


def compute_poisson_tails(observed: Floats, expected: Floats) -> tuple[Floats, Floats]:
    """P(X >= O) and P(X <= O) for X ~ Poisson(E), as incomplete gamma functions, which accept fractional O."""
    is_above = observed > expected
    is_below = ~is_above
    near_tail = np.empty_like(expected)
    near_tail[is_above] = special.gammainc(observed[is_above], expected[is_above])
    near_tail[is_below] = special.gammaincc(observed[is_below] + 1, expected[is_below])
    # The two tails overlap in P(X = O), so far_tail = 1 + P(X = O) - near_tail.
    point_mass = np.exp(observed * np.log(expected) - expected - special.gammaln(observed + 1))
    far_tail = np.minimum(1 + (point_mass - near_tail), 1)
    far_tail[observed == 0] = 1
    return np.where(is_above, near_tail, far_tail), np.where(is_above, far_tail, near_tail)


def compute_binomial_tails(observed: Floats, expected: Floats, trials: Floats) -> tuple[Floats, Floats]:
    """P(X >= O) and P(X <= O) for X ~ Binomial(n, E / n), as incomplete beta functions, which accept fractional O."""
    controls, p, q = trials - observed, expected / trials, (trials - expected) / trials
    is_above = observed > expected
    tail_counts, other_counts = np.where(is_above, observed, controls), np.where(is_above, controls, observed)
    near_tail = compute_beta_cdf(tail_counts, other_counts + 1, np.where(is_above, p, q))
    log_point_mass = observed * np.log(p) + controls * np.log1p(-p) - special.betaln(observed + 1, controls + 1)
    far_tail = np.minimum(1 + (np.exp(log_point_mass) / (trials + 1) - near_tail), 1)
    far_tail[other_counts == 0] = 1
    return np.where(is_above, near_tail, far_tail), np.where(is_above, far_tail, near_tail)


def compute_smr(
    observed: ArrayLike, expected: ArrayLike, confidence_level: float = 0.95, *, trials: ArrayLike | None = None
) -> SmrResult:
    """O / E, with limits that are the gamma quantiles of shape O and O + 1, divided by E (Garwood 1936).

    With `trials`, the population at risk n, the model is binomial, and the limits are n / E times the quantiles of
    Beta(O, n - O + 1) and Beta(O + 1, n - O) (Clopper & Pearson 1934).
    """
    counts = select_usable_counts(observed, expected, trials)
    cases, expected_cases, population = counts.observed, counts.expected, counts.trials
    tail = (1 - confidence_level) / 2
    if population is None:
        (low,), (high,) = compute_gamma_quantiles(cases, [tail]), compute_gamma_quantiles(cases + 1, [1 - tail])
        p_high, p_low = compute_poisson_tails(cases, expected_cases)
    else:
        low = population * compute_beta_quantiles(cases, population - cases + 1, tail)
        high = population * compute_beta_quantiles(cases + 1, population - cases, 1 - tail)
        p_high, p_low = compute_binomial_tails(cases, expected_cases, population)
    p_fdr = compute_fdr_p_values(np.minimum(1, 2 * np.minimum(p_high, p_low)))
    smr, low, high, p_high, p_low, p_fdr = (
        expand_to_all_rows(values, counts.is_usable)
        for values in (cases / expected_cases, low / expected_cases, high / expected_cases, p_high, p_low, p_fdr)
    )
    return SmrResult(smr=smr, low=low, high=high, p_high=p_high, p_low=p_low, p_fdr=p_fdr, exclusions=counts.exclusions)


def compute_funnel_limits(
    expected: Floats, confidence_level: float, case_proportion: float = 0.0
) -> tuple[Floats, Floats]:
    """The control limits of the SMR, from the continuous form of the Poisson distribution (Spiegelhalter 2005).

    For the binomial model, their distances from 1 are multiplied by sqrt(1 - `case_proportion`).
    """
    tail = (1 - confidence_level) / 2
    low, high = ((special.pdtrik(p, expected) + 0.5) / expected for p in (tail, 1 - tail))
    sd_ratio = np.sqrt(1 - case_proportion)
    return np.where(np.exp(-expected) < tail, 1 - (1 - low) * sd_ratio, 0), 1 + (high - 1) * sd_ratio
