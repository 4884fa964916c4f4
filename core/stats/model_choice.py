"""Selection between the Poisson and the binomial model."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats
from ..messages import DataError, Message, ParameterLabel
from .counts import exceeds_population, validate_counts

AUTOMATIC, POISSON, BINOMIAL = range(3)
_MAX_POPULATION_PER_CASE = 10


@dataclass(frozen=True, kw_only=True)
class ModelChoice:
    trials: Floats | None = None
    """The population at risk under the binomial model; None under the Poisson model."""
    reason: Message | None = None
    warning: Message | None = None


def select_count_model(
    requested: int,
    observed: Floats,
    expected: Floats,
    at_risk: ArrayLike | None,
    *,
    is_person_years: bool = False,
    allows_repeated_events: bool = False,
) -> ModelChoice:
    """Resolve `requested`, which is AUTOMATIC, POISSON or BINOMIAL.

    AUTOMATIC is binomial if the cases exceed 10% of `at_risk` and a person can be a case only once.
    """
    if requested == POISSON:
        return ModelChoice()
    population = np.full(observed.shape, np.nan) if at_risk is None else validate_counts(at_risk, "at_risk")
    is_known = ~np.isnan(observed + population) & (expected > 0)
    if requested == BINOMIAL and allows_repeated_events:
        raise DataError(
            "The binomial model allows one case a person, but 'People can have many cases each' was ticked for these "
            "counts. Set {parameter} to Automatic or Poisson, or untick it and run again.",
            parameter=ParameterLabel("MODEL"),
            has_repeated_events=True,
        )
    if requested == BINOMIAL:
        _validate_binomial_population(population, is_person_years)
        return ModelChoice(
            trials=population, reason=Message("Using the binomial model, with the people at risk in {at_risk}.")
        )
    total_cases, total_population = observed[is_known].sum(), population[is_known].sum()
    if not _MAX_POPULATION_PER_CASE * total_cases > total_population > 0:
        return ModelChoice()
    if allows_repeated_events:
        return ModelChoice(
            reason=Message(
                "Using the Poisson model, because people can have many cases each.", has_repeated_events=True
            )
        )
    if is_person_years:
        return ModelChoice(
            reason=Message("Using the Poisson model, because {at_risk} holds person-years.", is_person_years=True)
        )
    if (is_exceeded := exceeds_population(observed, expected, population)).any():
        warning = Message(
            "Cases are common, but the Poisson model is used, because observed or expected cases exceed {at_risk} "
            "in {areas}. That is right if people can have several cases each. If not, correct these values.",
            np.flatnonzero(is_exceeded),
        )
        return ModelChoice(warning=warning)
    reason = Message(
        "Using the binomial model, because cases are common: {share:.1%} of the people in {at_risk}. If one person "
        "can be counted several times, choose the Poisson model instead.",
        share=total_cases / total_population,
    )
    return ModelChoice(trials=population, reason=reason)


def _validate_binomial_population(population: Floats, is_person_years: bool) -> None:
    if np.isnan(population).all():
        raise DataError(
            "The binomial model needs the population at risk. Choose {parameter} under the advanced parameters, or "
            "run Expected Counts first.",
            parameter=ParameterLabel("AT_RISK"),
        )
    if is_person_years:
        raise DataError(
            "The binomial model needs people, but {at_risk} holds person-years. Choose the Poisson model, "
            "or use a single year.",
            is_person_years=True,
        )


def is_unadjusted(expected: Floats, at_risk: Floats) -> bool:
    """Whether `expected` is proportional to `at_risk`, within 0.1%."""
    is_known = (expected > 0) & (at_risk > 0)
    overall_rate = expected[is_known].sum() / (at_risk[is_known].sum() or 1)
    return bool(np.allclose(expected[is_known] / at_risk[is_known], overall_rate, 1e-3, 0))
