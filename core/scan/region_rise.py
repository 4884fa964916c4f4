"""Tests a region's total counts for a run of periods above their baseline."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from ..arrays import Floats, Integers, Mask
from ..feedback import NULL_FEEDBACK, Feedback
from .time_series import SeriesFit, SeriesModel

_MIN_PERIOD_COUNT = 3
_MIN_CASE_COUNT = 2


@dataclass(frozen=True, kw_only=True)
class RegionRiseResult:
    periods: slice
    observed: float
    expected: float
    """The baseline in those periods, as the other periods predict it."""
    p_value: float
    """Adjusted for the number of windows that were searched."""


def find_region_rise(
    counts: Floats,
    edges: np.ndarray,
    exposure: Floats | None = None,
    *,
    max_duration: int,
    prospective: bool,
    feedback: Feedback = NULL_FEEDBACK,
) -> RegionRiseResult | None:
    """Return the most significant window of up to `max_duration` periods, or None if none is above the baseline.

    `edges` holds each period's first day and then the day after the last, as datetime64[D]. `exposure` is proportional
    to each period's person-time, by default its length; 0 marks a period that was not reported. With `prospective`,
    windows end with the last period.
    """
    exposure = np.diff(edges).astype(float) if exposure is None else exposure
    counts = np.where(exposure > 0, counts, 0.0)
    if np.count_nonzero(exposure) < _MIN_PERIOD_COUNT or counts.sum() < _MIN_CASE_COUNT:
        return None
    model = SeriesModel(counts, edges, exposure)
    null_fits = model.fit_grid(None, feedback.create_subtask(0, 0.4))
    starts, stops = _list_windows(counts.size, min(max_duration, counts.size - 1), prospective)
    # Autocorrelation can absorb a long rise, so the best fit without it proposes a window too.
    best_scores, independent_scores = (
        _WindowScores(model, max(fits, key=lambda fit: fit.log_evidence), starts, stops)
        for fits in (null_fits, [fit for fit in null_fits if not fit.is_autocorrelated])
    )
    results = [
        _test_window(model, null_fits, slice(*window), best_scores, feedback.create_subtask(0.4, 1))
        for window in sorted({best_scores.find_best_window(), independent_scores.find_best_window()})
    ]
    results = [result for result in results if result.observed > result.expected and result.observed >= _MIN_CASE_COUNT]
    return min(results, key=lambda result: result.p_value, default=None)


def _list_windows(period_count: int, max_duration: int, prospective: bool) -> tuple[Integers, Integers]:
    stops = np.arange(period_count if prospective else 1, period_count + 1, dtype=np.intp)
    starts = stops[:, None] - np.arange(1, max_duration + 1)
    return starts[starts >= 0], np.broadcast_to(stops[:, None], starts.shape)[starts >= 0]


class _WindowScores:
    """The score test of each window, under one fit of the baseline."""

    def __init__(self, model: SeriesModel, fit: SeriesFit, starts: Integers, stops: Integers) -> None:
        self._first_period = int(starts.min())
        self._starts, self._stops = starts - self._first_period, stops - self._first_period
        scores, covariance = model.compute_scores(fit, self._first_period)
        self._score_sums, self._period_variances = np.append(0, scores.cumsum()), covariance.diagonal().copy()
        self._covariance_sums = np.pad(covariance.cumsum(axis=0).cumsum(axis=1), (1, 0))

    def _compute_variances(self, starts: Integers, stops: Integers) -> Floats:
        sums = self._covariance_sums
        return (sums[stops, stops] - 2 * sums[starts, stops] + sums[starts, starts]).clip(1e-9)

    def find_best_window(self) -> tuple[int, int]:
        """Return its start and stop. Each score is corrected for skewness, as a Poisson count."""
        excess = self._score_sums[self._stops] - self._score_sums[self._starts]
        variances = self._compute_variances(self._starts, self._stops)
        index = special.kl_div(variances + excess.clip(0), variances).argmax()
        return int(self._starts[index]) + self._first_period, int(self._stops[index]) + self._first_period

    def count_independent_tests(self, p_value: float) -> float:
        """Bonferroni's factor, improved as by Worsley (1982) at each end of a window that can move.

        A window is weighted by the probability that, if it reaches `p_value`, the window one period shorter does not.
        """
        p_value = min(max(p_value, 1e-100), 0.5)
        starts, stops = self._starts, self._stops
        variances, fractions = self._compute_variances(starts, stops), np.ones(starts.size)
        neighbours = [(starts + 1, stops, starts), (starts, stops - 1, stops - 1)]
        for shorter_starts, shorter_stops, dropped in neighbours[: 2 if np.ptp(stops) else 1]:
            shorter = self._compute_variances(shorter_starts, shorter_stops)
            correlations = (variances + shorter - self._period_variances[dropped]) / (2 * np.sqrt(variances * shorter))
            slopes = np.tan(np.arccos(correlations.clip(0, 1)) / 2)
            fractions *= np.where(stops - starts > 1, 2 * special.owens_t(special.ndtri(p_value), slopes) / p_value, 1)
        return max(1.0, float(fractions.sum()))


def _test_window(
    model: SeriesModel, null_fits: list[SeriesFit], periods: slice, scores: _WindowScores, feedback: Feedback
) -> RegionRiseResult:
    """Average the signed root likelihood ratio's p-value over the posterior of the variance parameters.

    For normal data this is the t test, so a short history gives a conservative result.
    """
    is_inside: Mask = np.zeros(model.counts.size, bool)
    is_inside[periods] = True
    fits = model.fit_grid(is_inside, feedback)
    weights = special.softmax([fit.log_evidence for fit in fits])
    effects = np.array([fit.window_effect for fit in fits])
    gains = np.array([fit.log_posterior - null.log_posterior for fit, null in zip(fits, null_fits)]).clip(0)
    p_value = weights @ special.ndtr(-np.sign(effects) * np.sqrt(2 * gains))
    expected = weights @ (np.array([fit.mean[periods].sum() for fit in fits]) * np.exp(-effects))
    p_value = min(1.0, float(p_value) * scores.count_independent_tests(float(p_value)))
    observed = float(model.counts[periods].sum())
    return RegionRiseResult(periods=periods, observed=observed, expected=float(expected), p_value=p_value)
