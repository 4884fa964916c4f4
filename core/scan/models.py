"""The scan's Poisson, Bernoulli and space-time permutation models. Count arrays are by period and site."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Integers
from ..messages import DataError, ParameterLabel
from ..rounding import round_cumulatively
from ..stats.sampling import count_by_cell, sample_hypergeometric, sample_multinomial
from .likelihood import MIN_CASE_COUNT, ScanLikelihood

_MAX_CASE_COUNT = 500_000_000
_MAX_PERMUTED_CASE_COUNT = 5_000_000


@dataclass(frozen=True, kw_only=True)
class ScanNullModel:
    """Simulated maps have integer totals, so with fractional cases `expected` differs from `ScanData.expected`."""

    expected: Floats
    likelihood: ScanLikelihood
    sample_maps: Callable[[int, np.random.Generator], Integers]
    """Takes a map count, and returns counts by map, period and site."""
    variates_per_map: int
    """An approximate count, for estimating the run time."""


@dataclass(frozen=True, kw_only=True)
class ScanData:
    """`cases` and `expected` cover only the scanned periods. `likelihood` and `sizes` include the earlier ones."""

    cases: Floats
    expected: Floats
    likelihood: ScanLikelihood
    null_model: ScanNullModel
    sizes: Floats
    """Each site's expected count."""


@dataclass(frozen=True, kw_only=True)
class SpaceTimeTable:
    """The input of a space-time scan, over all periods. Without a `baseline`, the permutation model applies."""

    cases: Floats
    baseline: Floats | None
    first_period: int
    """The index of the earliest period that a window may contain."""
    by_period: bool

    def build_scan_data(self) -> ScanData:
        if self.baseline is None:
            return build_permutation_data(self.cases, first_period=self.first_period)
        return build_poisson_data(self.cases, self.baseline, first_period=self.first_period, by_period=self.by_period)


def _count_cases(cases: Floats) -> int:
    """Return the rounded total. Raise DataError if it is out of range."""
    total = round(cases.sum())
    if total < MIN_CASE_COUNT:
        raise DataError("A scan needs at least two cases, and there are {total}. Check the fields.", total=total)
    if total > _MAX_CASE_COUNT:
        raise DataError(
            "A scan takes up to {max_count:,} cases, and there are {total:,}. Check the fields.",
            max_count=_MAX_CASE_COUNT,
            total=total,
        )
    return total


def build_poisson_data(cases: Floats, baseline: Floats, *, first_period: int = 0, by_period: bool = False) -> ScanData:
    """The null is multinomial, in proportion to `baseline`. `by_period` conditions on each period's total."""
    total = _count_cases(cases)
    if by_period:
        baseline = baseline * (cases.sum(axis=1) / baseline.sum(axis=1).clip(1e-300))[:, None]
    proportions = baseline / baseline.sum()
    scanned, period_totals = proportions[first_period:], round_cumulatively(cases.sum(axis=1))[first_period:]

    def sample_maps(map_count: int, rng: np.random.Generator) -> Integers:
        if by_period:
            periods = [
                sample_multinomial(row + 1e-300, count, map_count, rng) for row, count in zip(scanned, period_totals)
            ]
            return np.stack(periods, axis=1)
        # One extra category stands for all the periods that are not scanned.
        maps = sample_multinomial(np.append(scanned, proportions[:first_period].sum()), total, map_count, rng)
        return maps[:, :-1].reshape(map_count, *scanned.shape)

    scale = (period_totals / scanned.sum(axis=1).clip(1e-300))[:, None] if by_period else total
    return ScanData(
        cases=cases[first_period:],
        expected=scanned * cases.sum(),
        likelihood=ScanLikelihood(cases.sum()),
        null_model=ScanNullModel(
            expected=scanned * scale,
            likelihood=ScanLikelihood(total),
            sample_maps=sample_maps,
            variates_per_map=scanned.size,
        ),
        sizes=proportions.sum(axis=0) * cases.sum(),
    )


def build_bernoulli_data(cases: Floats, trials: Floats) -> ScanData:
    """The null is random labelling of the `trials`. Both arrays are by site, for a single period."""
    total, integer_trials = _count_cases(cases), round_cumulatively(trials)
    total_trials = integer_trials.sum()
    if not total < total_trials <= _MAX_CASE_COUNT:
        raise DataError(
            "The Bernoulli model needs some people who are not cases, and at most {max_count:,} in all, but there are "
            "{total:,} cases among {population:,} people. Check the fields, or choose Poisson in {parameter}.",
            max_count=_MAX_CASE_COUNT,
            total=total,
            population=total_trials,
            parameter=ParameterLabel("MODEL"),
        )
    expected = trials * (cases.sum() / trials.sum())
    return ScanData(
        cases=cases[None],
        expected=expected[None],
        likelihood=ScanLikelihood(cases.sum(), trials.sum()),
        null_model=ScanNullModel(
            expected=integer_trials[None] * (total / total_trials),
            likelihood=ScanLikelihood(total, int(total_trials)),
            sample_maps=lambda map_count, rng: sample_hypergeometric(integer_trials, total, map_count, rng)[:, None],
            variates_per_map=2 * trials.size,
        ),
        sizes=expected,
    )


def build_permutation_data(cases: Floats, *, first_period: int = 0) -> ScanData:
    """The null permutes the cases' dates, which fixes the site and period totals (Kulldorff et al. 2005)."""
    total, scanned = _count_cases(cases), cases[first_period:]
    if total > _MAX_PERMUTED_CASE_COUNT:
        raise DataError(
            "The permutation model takes up to {max_count:,} cases, and there are {total:,}. Give a population.",
            max_count=_MAX_PERMUTED_CASE_COUNT,
            total=total,
        )
    site_totals = round_cumulatively(cases.sum(axis=0))
    period_totals = round_cumulatively(cases.sum(axis=1))[first_period:]
    case_sites = np.repeat(np.arange(site_totals.size), site_totals)
    period_offsets = np.repeat(np.arange(period_totals.size), period_totals) * site_totals.size

    def sample_maps(map_count: int, rng: np.random.Generator) -> Integers:
        sites = np.array([rng.choice(case_sites, period_offsets.size, replace=False) for _ in range(map_count)])
        return count_by_cell(sites + period_offsets, scanned.size).reshape(map_count, *scanned.shape)

    return ScanData(
        cases=scanned,
        expected=np.outer(scanned.sum(axis=1), cases.sum(axis=0)) / cases.sum(),
        likelihood=ScanLikelihood(cases.sum()),
        null_model=ScanNullModel(
            expected=np.outer(period_totals, site_totals) / total,
            likelihood=ScanLikelihood(total),
            sample_maps=sample_maps,
            variates_per_map=scanned.size + period_offsets.size,
        ),
        sizes=cases.sum(axis=0),
    )
