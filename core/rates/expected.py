"""Expected counts by indirect standardisation (Breslow & Day 1987, chapter 2)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .. import exclusion_reasons
from ..arrays import Floats, Mask, divide_or_nan
from ..messages import DataError, Message, ParameterLabel
from ..stats.counts import validate_counts

_MIN_REFERENCE_FRACTION = 0.5
_WARNING_RATIO, _ERROR_RATIO = 1.8, 20


@dataclass(frozen=True, kw_only=True)
class ExpectedCountResult:
    observed: Floats
    at_risk: Floats
    expected: Floats
    overall_rate: float
    excluded_population_fraction: float
    """The fraction of the population that is in areas omitted from the pooled reference rates."""
    exclusions: tuple[Message, ...]
    warnings: tuple[Message, ...]

    @property
    def crude_rate(self) -> Floats:
        return divide_or_nan(self.observed, self.at_risk)


def compute_expected_counts(
    cases: ArrayLike,
    population: ArrayLike,
    *,
    case_totals: Floats | None = None,
    reference_counts: tuple[Floats, Floats] | None = None,
    reference_rates: Floats | None = None,
) -> ExpectedCountResult:
    """E = the sum over strata of the population times the stratum's reference rate.

    `cases` and `population` have the shape (areas,) or (areas, strata). The rates are `reference_rates` if given, else
    the quotient of `reference_counts`, which is (cases, population) by stratum, else pooled from the areas.
    `case_totals` replaces the row sums of `cases`, for areas whose total is known although some strata are not.
    """
    cases, population = validate_counts(cases, "cases"), validate_counts(population, "population")
    cases, population = cases.reshape(len(cases), -1), population.reshape(len(population), -1)
    ones = np.ones(cases.shape[1])
    case_sums, at_risk = cases @ ones, population @ ones
    observed = case_sums if case_totals is None else case_totals
    if not (~np.isnan(observed) & (at_risk > 0)).any():
        raise DataError(
            "No area has both a known count in {cases} and a value above zero in {population}, so there is no "
            "reference rate. Check the fields."
        )
    warnings: tuple[Message, ...] = ()

    reference_fraction = 1.0
    has_external_rates = reference_rates is not None
    if reference_rates is None:
        reference_cases, reference_population = reference_counts or _pool_reference_counts(
            cases, population, ~np.isnan(case_sums) & (at_risk > 0)
        )
        reference_fraction = 1.0 if reference_counts else reference_population.sum() / np.nansum(at_risk)
        _validate_reference_counts(reference_cases, reference_fraction)
        reference_rates = divide_or_nan(reference_cases, reference_population)
        overall_rate = reference_cases.sum() / reference_population.sum()
    lacks_rate = (population[:, np.isnan(reference_rates)] > 0).any(axis=1)
    expected = np.where(lacks_rate, np.nan, population @ np.nan_to_num(reference_rates))
    if has_external_rates:
        overall_rate = np.nansum(expected) / at_risk[~np.isnan(expected)].sum()
        warnings = _validate_rate_scale(observed, expected)
    exclusions = list_rate_exclusions(observed, at_risk, ("No reference rate for one of its strata", lacks_rate))
    return ExpectedCountResult(
        observed=observed,
        at_risk=at_risk,
        expected=expected,
        overall_rate=float(overall_rate),
        excluded_population_fraction=max(0.0, 1 - reference_fraction),
        exclusions=exclusions,
        warnings=warnings,
    )


def list_rate_exclusions(observed: Floats, at_risk: Floats, *extra_reasons: tuple[str, Mask]) -> tuple[Message, ...]:
    """Return a message for each reason why some areas have no rate, with their rows."""
    reasons = (
        (exclusion_reasons.CASES_UNKNOWN, np.isnan(observed)),
        (exclusion_reasons.POPULATION_UNKNOWN, np.isnan(at_risk)),
        ("Cases but nobody at risk", (at_risk == 0) & (observed > 0)),
        ("Nobody at risk", (at_risk == 0) & (observed == 0)),
        *extra_reasons,
    )
    return tuple(Message(reason, np.flatnonzero(is_excluded)) for reason, is_excluded in reasons if is_excluded.any())


def _pool_reference_counts(cases: Floats, population: Floats, is_complete: Mask) -> tuple[Floats, Floats]:
    """Sum the cases and the population over the same areas: those with no NaN and a positive population."""
    return _sum_columns(cases, is_complete), _sum_columns(population, is_complete)


def _validate_reference_counts(cases: Floats, population_fraction: float) -> None:
    if cases.size > 1 and population_fraction < _MIN_REFERENCE_FRACTION:
        raise DataError(
            "So many counts are unknown that the rates by stratum would use only {fraction:.0%} of the population. "
            "Give outside reference rates, use fewer strata, or tick {parameter}.",
            fraction=population_fraction,
            parameter=ParameterLabel("CRUDE"),
        )
    if not cases.any():
        raise DataError("{cases} has no cases, so there is no reference rate. Check the field, or add up more years.")


def _validate_rate_scale(observed: Floats, expected: Floats) -> tuple[Message, ...]:
    """Warn or raise if the totals differ so much that the reference rates probably have the wrong unit or period."""
    is_known = ~np.isnan(observed + expected)
    smaller, larger = sorted(totals := (observed[is_known].sum(), expected[is_known].sum()))
    if larger < 30 or larger < _WARNING_RATIO * smaller:
        return ()
    error = DataError(
        "There are {total:,.0f} cases in all, and {predicted:,.1f} at the outside rates. Check {unit} and {years}.",
        total=totals[0],
        predicted=totals[1],
        unit=ParameterLabel("REFERENCE_PER"),
        years=ParameterLabel("YEARS"),
    )
    if larger > _ERROR_RATIO * smaller:
        raise error
    return (error.message,)


def _sum_columns(values: Floats, is_selected: Mask) -> Floats:
    selected = values if is_selected.all() else values[is_selected]
    return np.ones(len(selected)) @ selected
