"""Tests of a circle around every site: of k cases (Besag & Newell 1991), or of fixed size (Turnbull et al. 1990).

Each circle's score is compared with the maximum score of each simulated map, which adjusts for multiple testing.
`paths` has a row of site indices for each centre, sorted by distance. Rows are padded with the site count, so arrays
that are indexed by site have a final row of zeros.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from ..arrays import Floats, Integers, Mask
from ..feedback import NULL_FEEDBACK, Feedback
from ..geometry.circles import Circles
from ..messages import DataError, ParameterLabel
from ..parallel import map_in_parallel
from ..stats.inference import compute_monte_carlo_p_values, validate_simulation_count
from .site_counts import SiteCounts
from .unequal_risks import UnequalRisks, compute_root_deviance

_MAX_MEMBER_COUNT = 40_000_000
_MAX_OPERATION_COUNT = 1000 * _MAX_MEMBER_COUNT
_TOLERANCE_FACTOR = 1 - 1e-9


class CircleCounts(NamedTuple):
    """The contents of the circle at each centre. Without a circle, `site_counts` is 0 and the others are NaN."""

    site_counts: Integers
    observed: Floats
    expected: Floats


@dataclass(frozen=True)
class BesagNewellMethod:
    """Each circle grows until it has k = `size` cases. It is discarded if its expected count exceeds k first."""

    size: float

    def build_circles(self, counts: SiteCounts) -> Circles:
        return Circles(counts.sites.coordinates, counts.expected, self.size)

    def count_cases(self, paths: Integers, expected: Floats, observed: Floats) -> CircleCounts:
        last_steps = self._grow_circles(paths, observed[:, None])[0]
        return CircleCounts(
            site_counts=np.where(last_steps < paths.shape[1], last_steps + 1, 0)[:, 0],
            observed=_sum_prefixes(observed[paths], last_steps, np.nan)[:, 0],
            expected=_sum_prefixes(expected[paths], last_steps, np.nan)[:, 0],
        )

    def compute_max_scores(self, paths: Integers, expected: Floats, maps: NDArray[Any]) -> Floats:
        last_steps, cases = self._grow_circles(paths, maps)
        return self.compute_scores(cases.astype(float), _sum_prefixes(expected[paths], last_steps, np.inf)).max(axis=0)

    def sum_residuals(
        self, paths: Integers, expected: Floats, counts: NDArray[Any], residuals: NDArray[Any], means: Floats
    ) -> tuple[Floats, Floats]:
        """For each centre and map, sum `residuals` and `means` over the circle in which `counts` reach k."""
        cases, sums = np.zeros((2, len(paths), counts.shape[1]), counts.dtype)
        last_steps, is_growing = np.zeros(cases.shape, np.min_scalar_type(paths.shape[1])), np.ones(cases.shape, bool)
        for sites in paths.T:
            cases += counts[sites]
            sums += residuals[sites] * is_growing
            is_growing &= cases < self.size * _TOLERANCE_FACTOR
            last_steps += is_growing
        return sums * ~is_growing, _sum_prefixes(means[paths], last_steps.astype(np.intp), 1)

    def compute_scores(self, observed: Floats, expected: Floats) -> Floats:
        # Ties among areas of equal size would make the test conservative, so the cases in excess of k break them.
        return self.size / expected * (1 + 1e-8 * np.minimum(observed - self.size, 100))

    def get_tested_cases(self, observed: Floats) -> Floats:
        return np.full_like(observed, self.size)

    def _grow_circles(self, paths: Integers, maps: NDArray[Any]) -> tuple[Integers, NDArray[Any]]:
        """For each centre and map, return the index of the step that reaches k cases, and the cases up to it."""
        cases = np.zeros((len(paths), maps.shape[1]), maps.dtype)
        last_steps, is_growing = np.zeros(cases.shape, np.min_scalar_type(paths.shape[1])), np.ones(cases.shape, bool)
        threshold = self.size * _TOLERANCE_FACTOR if maps.dtype.kind == "f" else int(self.size)
        for sites in paths.T:
            cases += maps[sites] * is_growing
            last_steps += np.less(cases, threshold, out=is_growing)
        return last_steps.astype(np.intp), cases


def _sum_prefixes(values: Floats, last_indices: Integers, fill_value: float) -> Floats:
    """Sum each row of `values` up to `last_indices` inclusive. An index past the end gives `fill_value`."""
    sums = np.column_stack([np.cumsum(values, axis=1), np.full(len(values), fill_value)])
    return np.take_along_axis(sums, last_indices, axis=1)


@dataclass(frozen=True)
class TurnbullMethod:
    """Each circle has an expected count of exactly `size`, because it includes only a fraction of its last site."""

    size: float

    def build_circles(self, counts: SiteCounts) -> Circles:
        # Raising the limit by the largest capped size guarantees that the path includes that last site.
        sizes = np.minimum(counts.expected, self.size)
        return Circles(counts.sites.coordinates, sizes, self.size + sizes.max())

    def count_cases(self, paths: Integers, expected: Floats, observed: Floats) -> CircleCounts:
        fractions = self._compute_fractions(paths, expected)
        return CircleCounts(
            site_counts=np.count_nonzero(fractions, axis=1),
            observed=(fractions * observed[paths]).sum(axis=1),
            expected=np.full(len(paths), self.size),
        )

    def compute_max_scores(self, paths: Integers, expected: Floats, maps: NDArray[Any]) -> Floats:
        return self._sum_circles(paths, expected, maps).max(axis=0) / self.size

    def sum_residuals(
        self, paths: Integers, expected: Floats, counts: NDArray[Any], residuals: NDArray[Any], means: Floats
    ) -> tuple[Floats, Floats]:
        """As `BesagNewellMethod.sum_residuals`. The circles do not depend on `counts`."""
        return self._sum_circles(paths, expected, residuals), self._sum_circles(paths, expected, means[:, None])

    def compute_scores(self, observed: Floats, expected: Floats) -> Floats:
        return observed / expected

    def get_tested_cases(self, observed: Floats) -> Floats:
        return observed

    def _compute_fractions(self, paths: Integers, expected: Floats) -> Floats:
        """Return the fraction of each site in `paths` that is inside the circle."""
        sizes = expected[paths]
        remaining = self.size - (np.cumsum(sizes, axis=1) - sizes)
        is_inside = remaining > self.size * (1 - _TOLERANCE_FACTOR)
        return np.where(is_inside, remaining / np.maximum(sizes, remaining.clip(1e-300)), 0)

    def _sum_circles(self, paths: Integers, expected: Floats, maps: NDArray[Any]) -> Floats:
        fractions = self._compute_fractions(paths, expected)
        centres, steps = np.nonzero(fractions)
        sites, columns = np.unique(paths[centres, steps], return_inverse=True)
        weights = np.zeros((len(paths), sites.size))
        weights[centres, columns] = fractions[centres, steps]
        return weights @ maps[sites].astype(float)


type CircleMethod = BesagNewellMethod | TurnbullMethod


def _compute_default_size(counts: SiteCounts) -> float:
    """Return the expected count of 5 average sites: at least 5, but at most a tenth of all cases."""
    return min(max(5 * float(counts.expected.mean()), 5), counts.case_count / 10)


def build_besag_newell(counts: SiteCounts, k: int = 0) -> BesagNewellMethod:
    """If `k` is 0, use the case count of a circle of the default size at a relative risk of 2."""
    if k and not 2 <= k <= max(2, counts.case_count // 2):
        raise DataError(
            "{parameter} is {value:,}, but must be between 2 and half of the {case_count:,} cases. Change it, or leave "
            "it unset.",
            parameter=ParameterLabel("K"),
            value=k,
            case_count=counts.case_count,
        )
    return BesagNewellMethod(k or max(2, math.ceil(2 * _compute_default_size(counts) * _TOLERANCE_FACTOR)))


def build_turnbull(counts: SiteCounts, size: float = 0) -> TurnbullMethod:
    """If `size` is 0, use the default size, rounded to 2 significant figures."""
    if size > counts.case_count / 2:
        raise DataError(
            "{parameter} is {value:amount}, which is over half of the {case_count:,} cases. Give cases, not people, or "
            "leave it unset.",
            parameter=ParameterLabel("SIZE"),
            value=size,
            case_count=counts.case_count,
        )
    return TurnbullMethod(size or float(f"{_compute_default_size(counts):.2g}"))


@dataclass(frozen=True, kw_only=True)
class CircleTestResult:
    """Arrays are indexed by the site at the circle's centre."""

    circles: CircleCounts
    p_unadjusted: Floats
    p_adjusted: Floats
    p_overdispersed: Floats
    """The final p-value: at least `p_adjusted`, and equal to it if `SiteCounts.unequal_risks` is None."""
    p_covering: Floats
    """The minimum `p_overdispersed` of the circles that contain the site."""

    def is_significant_centre(self, alpha: float) -> Mask:
        return self.p_overdispersed <= alpha

    def is_significant_member(self, alpha: float) -> Mask:
        return self.p_covering <= alpha


def run_circle_tests(
    counts: SiteCounts, method: CircleMethod, simulation_count: int, seed: int, feedback: Feedback = NULL_FEEDBACK
) -> CircleTestResult:
    circles, subtask = method.build_circles(counts), feedback.create_subtask
    _check_size(circles, simulation_count)
    groups, observed, expected = circles.centre_batches, np.append(counts.observed, 0), np.append(counts.expected, 0)
    group_paths = list(
        map_in_parallel(lambda group: circles.compute_paths(group).astype(np.int32), groups, subtask(0, 0.3))
    )
    site_order = np.argsort(np.concatenate(groups))
    count_cases = partial(method.count_cases, expected=expected, observed=observed)
    fields = zip(*map_in_parallel(count_cases, group_paths, subtask(0.3, 0.35)))
    circle_counts = CircleCounts(*(np.concatenate(field)[site_order] for field in fields))

    batch_maxima, progress_split = [], 0.6 if counts.unequal_risks else 0.95
    for maps, batch_feedback in counts.sample_null_maps(simulation_count, seed, subtask(0.35, progress_split)):
        compute_maxima = partial(method.compute_max_scores, expected=expected, maps=np.pad(maps, ((0, 1), (0, 0))))
        batch_maxima.append(reduce(np.maximum, map_in_parallel(compute_maxima, group_paths, batch_feedback)))
    ratios = np.nan_to_num(method.compute_scores(circle_counts.observed, circle_counts.expected))
    p_adjusted = p_overdispersed = np.where(
        ratios > 1, compute_monte_carlo_p_values(ratios, np.concatenate(batch_maxima)), 1
    )
    if risks := counts.unequal_risks:
        scores, maxima = _score_residuals(
            counts, risks, method, group_paths, simulation_count, seed, subtask(progress_split, 0.95)
        )
        p_overdispersed = np.maximum(p_adjusted, compute_monte_carlo_p_values(scores[site_order], maxima))

    p_covering, is_candidate = np.ones(ratios.size + 1), p_overdispersed < 1
    for index, (group, paths) in enumerate(zip(groups, group_paths)):
        feedback.set_progress(0.95 + 0.05 * index / len(groups))
        for centre, path in zip(group[is_candidate[group]], paths[is_candidate[group]]):
            members = path[: circle_counts.site_counts[centre]]
            p_covering[members] = np.minimum(p_covering[members], p_overdispersed[centre])
    return CircleTestResult(
        circles=circle_counts,
        p_unadjusted=special.gammainc(method.get_tested_cases(circle_counts.observed), circle_counts.expected),
        p_adjusted=p_adjusted,
        p_overdispersed=p_overdispersed,
        p_covering=p_covering[:-1],
    )


def _score_residuals(
    counts: SiteCounts,
    risks: UnequalRisks,
    method: CircleMethod,
    group_paths: list[NDArray[Any]],
    simulation_count: int,
    seed: int,
    feedback: Feedback,
) -> tuple[Floats, Floats]:
    """Return each circle's score, in the order of `group_paths`, and the maximum of each map of unequal risks."""
    expected, means = np.append(counts.expected, 0), np.append(risks.weighted_mean, 0)

    def build_scorer(cases: NDArray[Any], residuals: NDArray[Any]) -> Callable[[Integers], Floats]:
        cases, residuals = (np.pad(values.astype(residuals.dtype), ((0, 1), (0, 0))) for values in (cases, residuals))
        return lambda paths: compute_root_deviance(*method.sum_residuals(paths, expected, cases, residuals, means))

    def compute_maxima(residuals: NDArray[Any], batch_feedback: Feedback) -> Floats:
        scorer = build_scorer(risks.restore_counts(residuals).round(), residuals)
        return reduce(np.maximum, map_in_parallel(lambda paths: scorer(paths).max(axis=0), group_paths, batch_feedback))

    observed_scorer = build_scorer(counts.observed[:, None], risks.observed_residuals)
    scores = np.concatenate(list(map_in_parallel(observed_scorer, group_paths, feedback.create_subtask(0, 0.1))))[:, 0]
    batches = counts.sample_residual_maps(risks, simulation_count, seed, feedback.create_subtask(0.1, 1))
    return scores, np.concatenate([compute_maxima(*batch) for batch in batches])


def _check_size(circles: Circles, simulation_count: int) -> None:
    member_count = circles.mean_path_length * len(circles.coordinates)
    if member_count > _MAX_MEMBER_COUNT:
        raise DataError(
            "Circles would contain about {length:,.0f} areas, but the maximum for this map is {max_length:,}. Set "
            "fewer cases in a circle, or run Merge Small Areas first.",
            length=circles.mean_path_length,
            max_length=_MAX_MEMBER_COUNT // len(circles.coordinates),
        )
    validate_simulation_count(simulation_count, _MAX_OPERATION_COUNT / max(member_count, 1))
