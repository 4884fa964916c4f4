"""The expected cases for surveillance: the temporal and spatial baselines, estimated from the earlier days."""

import numpy as np
from scipy import ndimage

from ..arrays import Floats, Mask
from ..geometry.lattice import Lattice
from ..glm.design import build_design
from ..glm.negative_binomial import NegativeBinomialLikelihood

MIN_HISTORY_DAYS = 28
_DAYS_PER_YEAR = 365.25
_BANDWIDTHS_IN_CELLS = (0, 0.5, 0.7, 1, 1.5, 2, 3, 5, 10)
_UNIFORM_FRACTION = 0.02
_MAX_HOLIDAY_DAYS = 6
_MAX_DIP_DAYS = 43
_MIN_MISSING_CASE_COUNT = 12


def find_reported_days(daily_counts: Floats) -> Mask:
    """Return False for reporting gaps, which would bias the baseline downwards.

    A gap is a long run of zero or very low counts between normal weeks, with any run of under 7 days between gaps.
    """
    is_reported = np.ones(daily_counts.size, bool)
    for (run,) in ndimage.find_objects(ndimage.label(daily_counts == 0)[0]):
        adjacent_weeks = daily_counts[: run.start][-7:], daily_counts[run.stop :][:7]
        daily_mean = min((week.mean() for week in adjacent_weeks if week.size), default=0)
        day_count = run.stop - run.start
        is_reported[run] = day_count <= _MAX_HOLIDAY_DAYS or day_count * daily_mean < _MIN_MISSING_CASE_COUNT
    if daily_counts.size >= 7:
        weekly = np.convolve(daily_counts, np.ones(7), "valid")
        baseline = np.minimum(ndimage.grey_closing(weekly, _MAX_DIP_DAYS), np.median(weekly))
        is_dip = (weekly < baseline / 3) & (baseline - weekly > 4 * np.sqrt(baseline))
        is_reported &= np.convolve(is_dip, np.ones(7)) == 0
    return ndimage.binary_opening(is_reported, np.ones(7))


def predict_daily_totals(daily_counts: Floats, is_reported: Mask, day_count: int) -> Floats:
    """Extrapolate `day_count` days, with weekday effects, a trend and, given a year of history, two harmonics."""
    counts, reported_days = daily_counts[is_reported], np.flatnonzero(is_reported)
    days, history = np.append(reported_days, daily_counts.size + np.arange(day_count)), slice(counts.size)
    weekdays = reported_days % 7
    weekday_means = ((np.bincount(weekdays, counts, 7) + 0.5) / np.bincount(weekdays, minlength=7).clip(1))[days % 7]
    covariates = {"trend": days.astype(float)}
    if np.ptp(reported_days) + 1 >= _DAYS_PER_YEAR and counts.size >= 0.75 * _DAYS_PER_YEAR:
        for harmonic in (1, 2):
            angles = 2 * np.pi * harmonic * days / _DAYS_PER_YEAR
            covariates |= {f"sin {harmonic}": np.sin(angles), f"cos {harmonic}": np.cos(angles)}
    design = build_design(counts.size, {name: values[history] for name, values in covariates.items()})
    likelihood = NegativeBinomialLikelihood(counts, weekday_means[history], design)
    coefficients = likelihood.fit_overdispersed(likelihood.fit_baseline()).coefficients
    predicted = weekday_means * np.exp(design.build_rows(covariates, days.size) @ coefficients)
    fitted, observed = predicted[history][-14:].sum(), counts[-14:].sum()
    if fitted > max(1.25 * observed, observed + 3 * np.sqrt(fitted)):
        # The trend has fitted a step change, such as more clinics reporting, so use the latest level instead.
        predicted = weekday_means * counts[-MIN_HISTORY_DAYS:].sum() / weekday_means[history][-MIN_HISTORY_DAYS:].sum()
    return predicted[counts.size :]


def estimate_cell_fractions(history: Floats, lattice: Lattice, is_covered: Mask) -> Floats:
    """Return each cell's fraction of the cases in `history`, which has an image for each day.

    The smoothing bandwidth is chosen by two-fold cross-validation between alternate weeks.
    """

    def smooth_fractions(image: Floats, bandwidth_in_cells: float) -> Floats:
        bandwidth = bandwidth_in_cells * lattice.cell_size
        kernel_mass = lattice.blur(is_covered.astype(float), bandwidth).clip(1e-9)
        density = is_covered * lattice.blur(image, bandwidth) / kernel_mass
        uniform = _UNIFORM_FRACTION * is_covered / is_covered.sum()
        return (1 - _UNIFORM_FRACTION) * density / max(density.sum(), 1e-9) + uniform

    folds = [history[np.arange(len(history)) // 7 % 2 == parity].sum(axis=0) for parity in (0, 1)]

    def compute_validation_score(bandwidth_in_cells: float) -> float:
        return sum(
            validation[is_covered] @ np.log(smooth_fractions(training, bandwidth_in_cells)[is_covered])
            for training, validation in (folds, folds[::-1])
        )

    return smooth_fractions(folds[0] + folds[1], max(_BANDWIDTHS_IN_CELLS, key=compute_validation_score))
