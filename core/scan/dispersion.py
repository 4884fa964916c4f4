"""The null models of unequal risks that the spatial and the space-time scan fit, and their effective counts."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import optimize

from ..arrays import Floats, Integers
from ..glm.overdispersed_null import MIN_SHAPE, AreaSample, OverdispersedNull
from ..stats.rising_factorial import compute_log_rising
from .engine import ScanWindow
from .likelihood import MIN_CASE_COUNT
from .models import ScanData, SpaceTimeTable, build_bernoulli_data, build_poisson_data

_SCALING_ITERATIONS = 8
_TINY = 1e-300
# Few areas cannot separate one extreme area from high dispersion, so the limit on the CV grows with their number.
_MIN_CV_LIMIT, _CV_LIMIT_PER_AREA = 0.3, 0.05


def _fit_sites(cases: Floats, expected: Floats, trials: Floats | None, min_shape: float) -> AreaSample:
    sample = AreaSample(observed=cases, expected=expected, trials=trials, is_fitted=expected > 0, min_shape=min_shape)
    return sample.exclude_outliers()


@dataclass(frozen=True)
class SpatialDispersion:
    """Implements `overdispersion.DispersionModel`, with an independent risk at each site."""

    null: OverdispersedNull
    sample: AreaSample
    groups: Integers
    """Sites with the same value share a mean risk. Group 0 is outside all clusters."""

    @classmethod
    def fit(cls, cases: Floats, expected: Floats, trials: Floats | None) -> SpatialDispersion:
        max_cv = max(_MIN_CV_LIMIT, _CV_LIMIT_PER_AREA * int(np.count_nonzero(expected)))
        sample = _fit_sites(cases, expected, trials, max(MIN_SHAPE, max_cv**-2))
        return cls(sample.build_null(), sample, np.zeros(cases.size, np.intp))

    @property
    def coefficients_of_variation(self) -> tuple[float, float]:
        return self.null.coefficient_of_variation, 0.0

    @property
    def min_weight(self) -> float:
        return float(self.null.weights.min())

    @property
    def sample_size(self) -> int:
        return max(1, int(self.sample.is_fitted.sum() - self.groups.max()))

    def build_scan_data(self, side: int) -> ScanData:
        """Sites outside group 0 get their expected count, so that the others are compared only with each other."""
        null, sample = self.null, self.sample
        expected = null.weights * null.mean
        counts = np.where(self.groups == 0, null.compute_effective_counts(sample.observed, side), expected)
        trials = None if null.trials is None else null.weights * null.trials
        if counts.sum() < MIN_CASE_COUNT or (trials is not None and (trials - counts).sum() < MIN_CASE_COUNT):
            counts, expected, trials = sample.observed, sample.expected, sample.trials
        if trials is None:
            return build_poisson_data(counts[None], expected[None])
        return build_bernoulli_data(counts, trials)

    def refit(self, window: ScanWindow) -> tuple[SpatialDispersion, float]:
        groups, sample, null = self.groups.copy(), self.sample, self.null
        groups[window.sites] = groups.max() + 1
        observed, mean = (
            np.bincount(groups, null.weights * sample.is_fitted * values) for values in (sample.observed, null.mean)
        )
        risks = observed / mean.clip(_TINY)
        expected = null.mean * risks[groups]
        is_fitted = sample.is_fitted & (expected > 0)
        if null.trials is not None:
            is_fitted &= expected < null.trials * (1 - 1e-9)
        grouped = replace(sample, expected=expected, is_fitted=is_fitted)
        concentration = grouped.build_null().concentration if is_fitted.any() else math.inf
        refitted = replace(null, mean=null.mean * (risks[0] or 1), concentration=concentration)
        return SpatialDispersion(refitted, sample, groups), grouped.compute_gain(null)


@dataclass(frozen=True)
class SpaceTimeDispersion:
    """Implements `overdispersion.DispersionModel`, with a risk that is a site effect times a cell effect.

    The site effect is constant in time, and the permutation model conditions on it. The cell effects are independent
    gamma variables, so given its site's total, a cell is approximately beta-binomial with first parameter `cell_shape`.
    """

    table: SpaceTimeTable
    expected: Floats
    site_null: OverdispersedNull | None
    cell_shape: float
    windows: tuple[ScanWindow, ...] = ()
    """The windows that have a separate mean."""

    @classmethod
    def fit(cls, table: SpaceTimeTable) -> SpaceTimeDispersion:
        expected, site_null = replace(table, first_period=0).build_scan_data().expected, None
        if table.baseline is not None:
            site_null = _fit_sites(table.cases.sum(axis=0), expected.sum(axis=0), None, MIN_SHAPE).build_null()
        return cls(table, expected, site_null, math.inf)._fit_cells()[0]

    @property
    def coefficients_of_variation(self) -> tuple[float, float]:
        return self.site_null.coefficient_of_variation if self.site_null else 0.0, self._corrected_shape**-0.5

    @property
    def min_weight(self) -> float:
        return float(self._site_weights.min())

    @property
    def sample_size(self) -> int:
        site_count, period_count = np.count_nonzero(self._totals), np.count_nonzero(self.expected.any(axis=1))
        return max(1, int((site_count - 1) * (period_count - 1)) - len(self.windows))

    @cached_property
    def _totals(self) -> Floats:
        return self.table.cases.sum(axis=0)

    @cached_property
    def _corrected_shape(self) -> float:
        """Fitting each period's total uses the degrees of freedom of one site."""
        return self.cell_shape * (1 - 1 / max(2, int(np.count_nonzero(self._totals))))

    @cached_property
    def _site_weights(self) -> Floats:
        return 1 / (1 + np.maximum(self._totals - 1, 0) / (self._corrected_shape * len(self.expected) + 1))

    def build_scan_data(self, side: int) -> ScanData:
        """Each site's effective total, apportioned among its periods, plus each cell's standardised residual."""
        proportions, weights = _normalise_columns(self.expected), self._site_weights
        residuals = np.array([self._compute_residuals(*row, side) for row in zip(self.table.cases, proportions)])
        residuals = np.sqrt(weights) * (residuals - proportions * residuals.sum(axis=0))
        totals, baseline = weights * self._totals, None
        if self.site_null:
            null = self.site_null
            excess = null.compute_effective_counts(self._totals, side) - null.weights * null.mean
            effective_totals = (weights * null.mean + np.sqrt(weights / null.weights) * excess).clip(0)
            # A site with a high site effect has more cases, and so larger residuals, than its baseline implies.
            residuals *= np.sqrt(np.minimum(effective_totals, totals) / totals.clip(_TINY))
            totals, baseline = effective_totals, weights * self.expected
        cases = _normalise_columns((proportions * totals + residuals).clip(0)) * totals
        table = replace(self.table, cases=cases, baseline=baseline)
        return (table if cases.sum() >= MIN_CASE_COUNT else self.table).build_scan_data()

    def refit(self, window: ScanWindow) -> tuple[SpaceTimeDispersion, float]:
        window = window.shift_periods(self.table.first_period)
        refitted, gain = replace(self, windows=(*self.windows, window))._fit_cells()
        # The scan's LLR ignores that the margins are fixed, and is this fraction of the conditional LLR.
        site_expected = max(self.expected[:, window.sites].sum(), _TINY)
        time_fraction, site_fraction = (
            window.sum_cells(self.expected) / site_expected,
            site_expected / self.expected.sum(),
        )
        return refitted, gain * (1 - time_fraction) * (1 - site_fraction) / max(
            1 - time_fraction * site_fraction, _TINY
        )

    def _average_over_sites(self, proportions: Floats) -> Floats:
        """Average over the sites, which are the last axis, weighted by their totals."""
        return proportions @ self._totals / self._totals.sum()

    def _compute_residuals(self, counts: Floats, proportions: Floats, side: int) -> Floats:
        """One period's residuals, scaled to the variance that they would have without overdispersion."""
        concentration = self._corrected_shape / max(float(self._average_over_sites(proportions)), 1e-9)
        null = OverdispersedNull(mean=self._totals * proportions, concentration=concentration, trials=self._totals)
        residuals = null.compute_effective_counts(counts, side) - null.weights * null.mean
        return np.where(proportions > 0, residuals / np.sqrt(null.weights), 0)

    def _fit_cells(self) -> tuple[SpaceTimeDispersion, float]:
        """Maximise the cells' composite likelihood. Return the fit, and its gain over the current `cell_shape`."""
        compute_log_likelihood = self._build_cell_likelihood()
        max_shape = 1e3 * max(1.0, float(self.table.cases.max()))
        optimum = optimize.minimize_scalar(
            lambda log_shape: -compute_log_likelihood(math.exp(log_shape)),
            bounds=(math.log(MIN_SHAPE), math.log(max_shape)),
            method="bounded",
            options={"xatol": 0.02},
        )
        shape, log_likelihood = (math.exp(optimum.x), -optimum.fun) if -optimum.fun > 1e-6 else (math.inf, 0.0)
        # A site's cells add up to its total, so one of them is redundant.
        gain = (log_likelihood - compute_log_likelihood(self.cell_shape)) * (1 - 1 / len(self.expected))
        return replace(self, cell_shape=shape), max(0.0, gain)

    def _build_cell_likelihood(self) -> Callable[[float], float]:
        """The log likelihood ratio of a shape against the binomial. A site with one case has no information."""
        proportions = self._fit_proportions()
        is_used = (proportions > 1e-12) & (proportions < 1 - 1e-12) & (self._totals > 1)
        periods, sites = np.nonzero(is_used)
        counts, trials = self.table.cases[is_used], self._totals[sites]
        proportions, mean_proportions = proportions[is_used], self._average_over_sites(proportions)[periods]

        def compute_log_likelihood(shape: float) -> float:
            if math.isinf(shape):
                return 0.0
            total = shape / mean_proportions
            terms = compute_log_rising(total * proportions, counts)
            terms += compute_log_rising(total * (1 - proportions), trials - counts)
            return float((terms - compute_log_rising(total, trials)).sum())

        return compute_log_likelihood

    def _fit_proportions(self) -> Floats:
        """Each period's proportion of each site's cases, by iterative proportional fitting to the windows' counts."""
        cases, mean = self.table.cases, _normalise_columns(self.expected) * self._totals
        for _ in range(_SCALING_ITERATIONS if self.windows else 0):
            for window in self.windows:
                mean[window.periods, window.sites] *= window.sum_cells(cases) / max(window.sum_cells(mean), _TINY)
            if self.table.by_period or self.table.baseline is None:
                mean = _normalise_columns(mean.T).T * cases.sum(axis=1, keepdims=True)
            mean = _normalise_columns(mean) * self._totals
        return _normalise_columns(mean)


def _normalise_columns(values: Floats) -> Floats:
    return values / values.sum(axis=0).clip(_TINY)
