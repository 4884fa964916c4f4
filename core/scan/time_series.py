"""The baseline of a series of counts: negative binomial, with a trend, a season, weekdays and an AR(1) term.

The coefficients and the AR(1) term have normal priors and are integrated out by Laplace's approximation. A season that
the series is too short to estimate therefore widens the prediction, instead of being assumed absent.
"""

import itertools
import math
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from ..arrays import Floats, Mask
from ..feedback import Feedback
from ..stats.rising_factorial import compute_log_rising

_DAYS_PER_YEAR = 365.25
_HARMONICS = np.arange(1, 7)
_VAGUE_SD, _TREND_SD, _WEEKDAY_SD = 10.0, 2.0, 1.0
_MIN_CORRELATION_DAYS, _MIN_CORRELATION_PERIODS = 21, 3
# The grid of variance parameters, which all have the same prior probability.
_SEASON_SDS = (0.03 * 0.3 ** (_HARMONICS - 1), 0.3 * 0.3 ** (_HARMONICS - 1), 0.5 * 0.65 ** (_HARMONICS - 1))
_AUTOREGRESSIVE_SDS = (0.001, 0.03, 0.08, 0.2, 0.5)
_NOISE_CVS = tuple(np.geomspace(0.01, 1.5, 11))
_MAX_ITERATIONS, _TOLERANCE, _MAX_STEP = 50, 0.3, 2.0


@dataclass(frozen=True)
class _Prior:
    shape: float
    """Of the negative binomial."""
    coefficient_sds: Floats
    autoregressive_sd: float


@dataclass(frozen=True, kw_only=True)
class SeriesFit:
    prior: _Prior
    coefficients: Floats
    autoregressive_term: Floats
    mean: Floats
    log_posterior: float
    """At its mode, up to a constant that depends on `prior`."""
    log_evidence: float

    @property
    def window_effect(self) -> float:
        return float(self.coefficients[-1])

    @property
    def is_autocorrelated(self) -> bool:
        return self.prior.autoregressive_sd > _AUTOREGRESSIVE_SDS[0]


class SeriesModel:
    def __init__(self, counts: Floats, edges: np.ndarray, exposure: Floats) -> None:
        self.counts, self._offset = counts, exposure * (counts.sum() / exposure.sum())
        days = edges.astype(np.int64)
        durations, midpoints = np.diff(days), (days[1:] + days[:-1]) / 2
        angles = np.outer(midpoints, _HARMONICS) * (2 * np.pi / _DAYS_PER_YEAR)
        # The mean of a harmonic over a period, which is 0 for a whole year.
        attenuation = np.sinc(np.outer(durations, _HARMONICS) / _DAYS_PER_YEAR)
        weekdays = np.eye(7)[days[:-1] % 7] if durations.max() == 1 else np.zeros((counts.size, 0))
        trend = (midpoints - midpoints.mean()) / (days[-1] - days[0])
        self._design = np.column_stack(
            [attenuation * np.sin(angles), attenuation * np.cos(angles), weekdays, trend, np.ones(counts.size)]
        )
        self._fixed_sds = [_WEEKDAY_SD] * weekdays.shape[1] + [_TREND_SD, _VAGUE_SD, _VAGUE_SD]
        correlation = math.exp(-1 / max(_MIN_CORRELATION_DAYS / np.median(durations), _MIN_CORRELATION_PERIODS))
        # The precision of an AR(1) process of unit variance, in LAPACK's lower band storage.
        self._bands = np.array([[1 + correlation**2], [-correlation]]).repeat(counts.size, 1)
        self._bands[0, [0, -1]] = 1
        self._bands /= 1 - correlation**2

    def fit_grid(self, is_inside: Mask | None, feedback: Feedback) -> list[SeriesFit]:
        """Fit every point of the grid of variance parameters. Periods in `is_inside` share one more coefficient."""
        design = self._add_window(is_inside)
        coefficients, term, fits = np.zeros(design.shape[1]), np.zeros(self.counts.size), []
        structures = list(itertools.product(_SEASON_SDS, _AUTOREGRESSIVE_SDS))
        for index, (season_sds, autoregressive_sd) in enumerate(structures):
            feedback.set_progress(index / len(structures))
            # Alternating the direction keeps each starting value close to the next mode.
            for noise_cv in _NOISE_CVS[:: 1 if index % 2 else -1]:
                sds = np.concatenate([season_sds, season_sds, self._fixed_sds])
                fits.append(self._fit(design, _Prior(noise_cv**-2, sds, autoregressive_sd), coefficients, term))
                coefficients, term = fits[-1].coefficients, fits[-1].autoregressive_term
        return fits

    def compute_scores(self, fit: SeriesFit, first_period: int) -> tuple[Floats, Floats]:
        """Return the score for a rise in each period from `first_period` on, and the scores' covariance matrix."""
        design = self._add_window(None)
        weights = fit.mean / (1 + fit.mean / fit.prior.shape)
        factor, residual_design, schur = self._factorise(design, fit.prior, weights)
        columns = np.eye(weights.size, weights.size - first_period, -first_period) * weights[:, None]
        covariance = (columns - weights[:, None] * linalg.cho_solve_banded((factor, True), columns))[first_period:]
        covariance -= residual_design[first_period:] @ np.linalg.solve(schur, residual_design[first_period:].T)
        return ((self.counts - fit.mean) / (1 + fit.mean / fit.prior.shape))[first_period:], covariance

    def _add_window(self, is_inside: Mask | None) -> Floats:
        return np.column_stack([self._design, np.zeros(self.counts.size) if is_inside is None else is_inside])

    def _factorise(self, design: Floats, prior: _Prior, weights: Floats) -> tuple[Floats, Floats, Floats]:
        """Eliminate the AR(1) term: its Cholesky factor, the weighted design less its fit, and the Schur complement."""
        bands = self._bands / prior.autoregressive_sd**2
        bands[0] += weights
        factor = linalg.cholesky_banded(bands, lower=True, check_finite=False)
        weighted = design * weights[:, None]
        residual = weighted - weights[:, None] * linalg.cho_solve_banded((factor, True), weighted, check_finite=False)
        return factor, residual, design.T @ residual + np.diag(prior.coefficient_sds**-2)

    def _evaluate(
        self, design: Floats, prior: _Prior, coefficients: Floats, term: Floats
    ) -> tuple[float, Floats, Floats]:
        """Return the log posterior, the mean, and the AR(1) precision times `term`."""
        linear = design @ coefficients + term
        mean = self._offset * np.exp(linear)
        product = self._bands[0] * term + self._bands[1] * np.convolve(term, [1, 0, 1], "same")
        product /= prior.autoregressive_sd**2
        penalty = term @ product + np.square(coefficients / prior.coefficient_sds).sum()
        log_likelihood = self.counts @ linear - (self.counts + prior.shape) @ np.log1p(mean / prior.shape)
        return float(log_likelihood - penalty / 2), mean, product

    def _fit(self, design: Floats, prior: _Prior, coefficients: Floats, term: Floats) -> SeriesFit:
        """Newton's method with step halving. The log posterior is concave."""
        value, mean, product = self._evaluate(design, prior, coefficients, term)
        for _ in range(_MAX_ITERATIONS):
            damping = 1 / (1 + mean / prior.shape)
            scores, weights = (self.counts - mean) * damping, mean * (1 + self.counts / prior.shape) * damping**2
            factor, _, schur = self._factorise(design, prior, weights)
            term_gradient, gradient = scores - product, design.T @ scores - coefficients / prior.coefficient_sds**2
            partial_step = linalg.cho_solve_banded((factor, True), term_gradient, check_finite=False)
            step = np.linalg.solve(schur, gradient - design.T @ (weights * partial_step))
            term_step = linalg.cho_solve_banded(
                (factor, True), term_gradient - weights * (design @ step), check_finite=False
            )
            decrement = gradient @ step + term_gradient @ term_step
            length = min(1.0, _MAX_STEP / max(np.abs(design @ step + term_step).max(), 1e-300))
            for _ in range(_MAX_ITERATIONS):
                trial = self._evaluate(design, prior, coefficients + length * step, term + length * term_step)
                if trial[0] >= value - 1e-12 * abs(value) - 1e-6:
                    break
                length /= 2
            (value, mean, product), coefficients, term = trial, coefficients + length * step, term + length * term_step
            if decrement < _TOLERANCE:
                break
        log_determinant = np.log(factor[0] * prior.autoregressive_sd).sum() + np.linalg.slogdet(schur)[1] / 2
        constant = compute_log_rising(np.array([prior.shape]), self.counts).sum() - np.log(prior.coefficient_sds).sum()
        return SeriesFit(
            prior=prior,
            coefficients=coefficients,
            autoregressive_term=term,
            mean=mean,
            log_posterior=value,
            log_evidence=value + constant - log_determinant,
        )
