"""A studentised parametric bootstrap of independent, unequal risks, for tests of clustering.

Statistics are computed from weighted residuals, which are the score of the overdispersed model: the weight of a large
area saturates, because its own risk varies. Every map, observed or simulated, is rescaled by its
own moment estimate of the dispersion, which allows for the error in that estimate.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from ..arrays import Floats, Mask
from ..geometry.lattice import MAX_HOUSEHOLD_SIZE
from ..glm.overdispersed_null import OverdispersedNull, fit_overdispersed_null

_OUTLIER_LEVEL = 0.001


@dataclass(frozen=True)
class UnequalRisks:
    """Arrays of counts have a row for each site and a column for each map."""

    null: OverdispersedNull
    observed: Floats

    @cached_property
    def weights(self) -> Floats:
        return self.null.weights

    @cached_property
    def weighted_mean(self) -> Floats:
        return self.weights * self.null.mean

    @cached_property
    def observed_residuals(self) -> Floats:
        """The observed studentised residuals, in one column. Gross outliers are excluded from the dispersion."""
        residuals, site_count = self._compute_residuals(self.observed[:, None]), self.observed.size
        scores = compute_root_deviance(residuals[:, 0], self.weighted_mean)
        is_typical = np.abs(scores) < -special.stdtrit(max(site_count - 2, 1), _OUTLIER_LEVEL / site_count)
        return self._studentise(residuals, self._estimate_ratios(residuals, is_typical).clip(1))

    def _compute_residuals(self, counts: Floats) -> Floats:
        """Weighted residuals. Each column sums to 0, so a map's overall rate does not matter."""
        overall_risks = self.weights @ counts / self.weighted_mean.sum()
        return self.weights[:, None] * counts - np.outer(self.weighted_mean, overall_risks)

    def sample_residuals(self, map_count: int, rng: np.random.Generator) -> Floats:
        """Weighted residuals of simulated maps, each studentised by its own estimate of the dispersion."""
        residuals = self._compute_residuals(self.null.sample_counts(map_count, rng).T)
        return self._studentise(residuals, self._estimate_ratios(residuals).clip(0))

    def _estimate_ratios(self, residuals: Floats, is_used: Mask | bool = True) -> Floats:
        """Each map's dispersion as a multiple of the fitted one, by one scoring step from 1."""
        excess = (1 / self.weights - 1) * is_used
        variances = np.maximum(self.null.mean * self._control_proportions, 1e-300)
        # Centring removes each site's leverage from its squared residual.
        retained = 1 - self.weighted_mean / self.weighted_mean.sum()
        score = (excess / variances) @ np.square(residuals) - (excess * self.weights) @ retained
        return 1 + score / max(np.square(excess * self.weights) @ retained, 1e-300)

    def _studentise(self, residuals: Floats, ratios: Floats) -> Floats:
        """A site's variance is 1 + ratio * (1 / weight - 1) times that under equal risk. Rescale it to a ratio of 1."""
        return residuals / np.sqrt(self.weights[:, None] + np.outer(1 - self.weights, ratios))

    def restore_counts(self, residuals: Floats) -> Floats:
        """The unweighted counts that have these residuals. They are fractional, and can be slightly negative."""
        return self.null.mean[:, None] + residuals / self.weights[:, None]

    def compute_max_site_scores(self, residuals: Floats) -> Floats:
        """For each map, the score of its highest-scoring site."""
        return compute_root_deviance(residuals, self.weighted_mean[:, None]).max(axis=0)

    @property
    def _control_proportions(self) -> Floats | float:
        return 1.0 if self.null.trials is None else 1 - self.null.mean / self.null.trials


def fit_unequal_risks(observed: Floats, expected: Floats) -> UnequalRisks | None:
    """None if the counts vary no more than equal risk explains, so that the equal-risk test applies."""
    null = fit_overdispersed_null(observed, expected)
    return UnequalRisks(null, observed) if null.is_overdispersed else None


def fit_unequal_proportions(cases: Floats, trials: Floats) -> UnequalRisks | None:
    """The binomial form of `fit_unequal_risks`. Every site has `trials` > 0."""
    null = fit_overdispersed_null(cases, trials * (cases.sum() / trials.sum()), trials)
    return UnequalRisks(null, cases) if null.is_overdispersed else None


def has_grouped_counts(row_populations: Floats, site_populations: Floats) -> bool:
    """False for one row per person, unless most are at sites larger than a household, such as ward centres."""
    large_site_population = site_populations[site_populations > MAX_HOUSEHOLD_SIZE].sum()
    return bool(row_populations.max() > 1 or large_site_population > site_populations.sum() / 2)


def compute_root_deviance(residuals: Floats, means: Floats) -> Floats:
    """The signed root of the Poisson deviance of `means + residuals`. It is less skewed than a z-score."""
    counts = np.maximum(means + residuals, 0)
    return np.copysign(np.sqrt(2 * special.kl_div(counts, means).clip(0)), residuals)


def normalise_maps(residuals: Floats) -> Floats:
    """Scale each column to unit norm, so that sums over pairs of sites measure correlation, whatever the variance."""
    return residuals / np.maximum(np.linalg.norm(residuals, axis=0), np.finfo(residuals.dtype).tiny)
