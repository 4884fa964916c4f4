"""The null distribution of Pearson's statistic for binomial and beta-binomial counts, by simulation."""

import math

import numpy as np
from numpy.polynomial import Chebyshev
from scipy import special

from ..arrays import Floats
from ..feedback import NULL_FEEDBACK, Feedback
from ..stats.sampling import sample_beta_binomial, simulate_block_sums


def simulate_binomial_pearson(
    proportions: Floats,
    trials: Floats,
    concentration: float,
    simulation_count: int,
    rng: np.random.Generator,
    feedback: Feedback = NULL_FEEDBACK,
) -> Floats:
    """Simulate sum((O - n p)^2 / (n p q)), with the odds p / q rescaled to each simulated map's total.

    With F = n - O and the odds w, it equals sum((O^2 / w + F^2 w - 2 O F) / n), so running sums are sufficient.
    Fractional `trials` are rounded, because the sampler needs integers.
    """
    integer_trials, odds = np.maximum(trials.round(), 1), proportions / (1 - proportions)

    def simulate_block(block: slice, block_rng: np.random.Generator) -> Floats:
        n, w = integer_trials[block], odds[block]
        cases = sample_beta_binomial(proportions[block], n, concentration, simulation_count, block_rng)
        controls = n[:, None] - cases
        return np.array([cases.sum(axis=0), 1 / (n * w) @ cases**2, w / n @ controls**2, 2 / n @ (cases * controls)])

    totals, case_sums, control_sums, product_sums = simulate_block_sums(
        simulate_block, proportions.size, simulation_count, rng, feedback
    )
    has_both_outcomes = (totals > 0) & (totals < integer_trials.sum())
    statistics = np.zeros(simulation_count)
    if has_both_outcomes.any():
        factor = _solve_odds_factors(np.log(odds), integer_trials, totals[has_both_outcomes])
        statistics[has_both_outcomes] = (
            case_sums[has_both_outcomes] / factor
            + control_sums[has_both_outcomes] * factor
            - product_sums[has_both_outcomes]
        )
    return np.maximum(statistics, 0)


def _solve_odds_factors(log_odds: Floats, trials: Floats, totals: Floats) -> Floats:
    """For each of `totals`, solve sum(trials * expit(log_odds + log(factor))) = total for the factor."""

    def compute_overall_log_odds(shifts: Floats) -> Floats:
        return np.log(
            [
                (trials @ special.expit(log_odds + shift)) / (trials @ special.expit(-log_odds - shift))
                for shift in shifts
            ]
        )

    # The relation is smooth and nearly linear, so one Chebyshev interpolant serves all totals.
    target_log_odds = np.log(totals / (trials.sum() - totals))
    domain = [target_log_odds.min() - log_odds.max() - 0.01, target_log_odds.max() - log_odds.min() + 0.01]
    polynomial = Chebyshev.interpolate(
        compute_overall_log_odds, 16 + math.ceil(4 * (domain[1] - domain[0])), domain=domain
    )
    grid = np.linspace(domain[0], domain[1], 1000)
    shifts = np.interp(target_log_odds, polynomial(grid), grid)
    return np.exp(shifts - (polynomial(shifts) - target_log_odds) / polynomial.deriv()(shifts))


def estimate_beta_concentration(statistic: float, variances: Floats, trials: Floats) -> float:
    """The moment estimate of the beta's a + b, at which Pearson's statistic has mean `statistic` (Williams 1982)."""
    slope = np.maximum(trials - 1, 0) @ (1 - variances / variances.sum())
    excess = statistic - (trials.size - 1)
    return max(float(slope / excess) - 1, 0.01) if excess > 0 and slope > 0 else math.inf
