"""Validation of observed and expected counts, and selection of the areas that can be analysed."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from .. import exclusion_reasons
from ..arrays import Floats, Mask, raise_for_rows
from ..messages import DataError, Message

MAX_COUNT = 1e12
_MAX_EXPECTED_TO_OBSERVED = 20
_TOLERANCE = 1e-9


@dataclass(frozen=True)
class Counts:
    """`observed` and `expected` cover only the areas where `is_usable` is true. `exclusions` lists the others."""

    observed: Floats
    expected: Floats
    is_usable: Mask
    exclusions: tuple[Message, ...]
    trials: Floats | None = None
    """The population at risk in the usable areas, under the binomial model only."""

    def exclude_areas(self, is_excluded: Mask, reason: str, **values: str) -> Counts:
        is_newly_excluded = is_excluded & self.is_usable
        if not is_newly_excluded.any():
            return self
        is_kept = ~is_excluded[self.is_usable]
        exclusion = Message(reason, np.flatnonzero(is_newly_excluded), **values)
        trials = None if self.trials is None else self.trials[is_kept]
        return Counts(
            observed=self.observed[is_kept],
            expected=self.expected[is_kept],
            is_usable=self.is_usable & ~is_excluded,
            exclusions=(*self.exclusions, exclusion),
            trials=trials,
        )

    @property
    def minority_outcome_count(self) -> float:
        """The total cases; under the binomial model, the smaller of the total cases and the total non-cases."""
        cases = float(self.observed.sum())
        return cases if self.trials is None else min(cases, float(self.trials.sum()) - cases)

    def require_comparable(self, parameter_count: int = 1) -> None:
        """Raise DataError unless there are more areas than `parameter_count`, some cases, and some non-cases."""
        if self.observed.size <= parameter_count:
            raise DataError(
                "The analysis needs at least {min_count} areas with known values, but the input has {count}. Check "
                "that the right layer, fields and selection are chosen.",
                min_count=parameter_count + 1,
                count=self.observed.size,
            )
        if self.observed.sum() < _TOLERANCE:
            raise DataError(
                "{observed} has no cases, so areas cannot be compared. Check the field, or add up more years."
            )
        if self.trials is not None and (self.observed == self.trials).all():
            raise DataError("{observed} equals {at_risk} in every area, so areas cannot be compared. Check the fields.")


def validate_counts(values: ArrayLike, role: str) -> Floats:
    """Convert `values` to floats, and raise DataError for any outside 0 to MAX_COUNT. NaN and fractions are valid.

    `role` is the lower-case name of the field parameter that the error names.
    """
    counts = np.asarray(values, dtype=float)
    raise_for_rows(
        counts < 0,
        "{field} is negative in {areas}. Correct the values, or empty the cells if they mean 'unknown'.",
        field=Message("{" + role + "}"),
    )
    raise_for_rows(
        counts > MAX_COUNT,
        "{field} exceeds the maximum count of {maximum:,.0f} in {areas}. Correct the values, or choose another field.",
        field=Message("{" + role + "}"),
        maximum=MAX_COUNT,
    )
    return counts


def exceeds_population(observed: Floats, expected: Floats, at_risk: Floats) -> Mask:
    """True where `expected` > 0 and the observed or the expected cases exceed `at_risk`."""
    return (expected > 0) & (np.maximum(observed, expected) > at_risk * (1 + _TOLERANCE))


def select_usable_counts(observed: ArrayLike, expected: ArrayLike, trials: ArrayLike | None = None) -> Counts:
    """Validate the counts and exclude unusable areas. `trials`, the population at risk, selects the binomial model."""
    cases, expected_cases = validate_counts(observed, "observed"), validate_counts(expected, "expected")
    counts = (
        Counts(observed=cases, expected=expected_cases, is_usable=np.ones(cases.shape, bool), exclusions=())
        .exclude_areas(np.isnan(cases), exclusion_reasons.CASES_UNKNOWN)
        .exclude_areas(np.isnan(expected_cases), "Expected cases unknown")
        .exclude_areas(expected_cases == 0, "No cases expected")
    )
    if not counts.is_usable.any():
        raise DataError(
            "No area has both a known count in {observed} and a value above zero in {expected}. "
            "Check the fields, or run Expected Counts first."
        )
    raise_for_rows(
        counts.is_usable & (cases > MAX_COUNT * expected_cases),
        "{expected} is too close to zero for the cases in {areas}. Correct the values, or empty the cells.",
    )
    total = counts.observed.sum()
    if counts.observed.size >= 10 and total >= 10 and counts.expected.sum() > _MAX_EXPECTED_TO_OBSERVED * total:
        raise DataError(
            "{expected} adds up to {ratio:,.0f} times the cases in {observed}, so it looks like a population. "
            "Run Expected Counts first, and choose its field 'expected'.",
            ratio=counts.expected.sum() / total,
        )
    return counts if trials is None else _add_trials(counts, cases, expected_cases, validate_counts(trials, "at_risk"))


def _add_trials(counts: Counts, cases: Floats, expected: Floats, population: Floats) -> Counts:
    raise_for_rows(
        exceeds_population(cases, expected, population),
        "The binomial model allows one case a person, but observed or expected cases exceed {at_risk} in {areas}. "
        "Correct the values, or choose the Poisson model.",
    )
    trials = population[counts.is_usable]
    counts = (
        replace(counts, observed=np.minimum(counts.observed, trials), trials=trials)
        .exclude_areas(np.isnan(population), "Population unknown")
        .exclude_areas(expected >= population * (1 - _TOLERANCE), "Everybody is expected to be a case")
    )
    if not counts.is_usable.any():
        raise DataError(
            "No area has fewer cases in {expected} than people in {at_risk}. "
            "Run Expected Counts first, and choose its fields 'expected' and 'at_risk'."
        )
    return counts
