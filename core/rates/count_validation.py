"""Detects a field that was chosen as cases but holds a rate, the population or the expected cases.

Non-integer values are not sufficient evidence, because cases can be apportioned between areas. The checks use the
field's name, and the relation between its values and the sizes of the areas.
"""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from ..messages import DataError, Message
from ..tables import words

_RATE_NAME = words.any_of(
    # Only a power of ten is a multiplier: "per 2020" and "per 5 years" name a period.
    r"rates?, taxas?, tasas?, taux, per ?(?:100+|10 (?:0+|k)|1 (?:0+|[km]|e \d)),"
    r"per ?(?:cent|capita|thousand|million), percent\w*, pct, proportion, ratio,"
    r"smr, sir, rr, dsr, asr, aar, aamr, asmr"
)
_NUMERATOR_NAME = words.any_of("numerator, counts?, number")
# Evidence against a rate only: a population can be named "n" or "aantal" too.
_NON_RATE_NAME = words.any_of(
    r"n, nb, num, freq, aantal, antal, anzahl, fallzahl, numero, nombre, liczba, obs, n?pos, infected, infections,"
    r"patients, incidents, accidents, casi, morti, decessi, mortes, muertes, fallecidos, gevallen, overledenen,"
    r"\w+falle, tilf(?:ae|æ)lde, zgony, przypadki, случа\w+, \w*病例\w*"
)
_EXPECTED_NAME = words.any_of("expected, exp, esperados?, attendus?, erwartet")
_CONTROLS_NAME = words.any_of("controls?, controles?, temoins?, kontrollen?, non ?cases?")

# Descending, because a rate per 1,000 is also a rate per 100 of ten times the counts.
_RATE_MULTIPLIERS = (1_000_000, 100_000, 10_000, 1000, 100, 1)
_MAX_DECIMALS = 6
_MAX_SAMPLE_SIZE = 2000
_MAX_LOG10_P_VALUE = -9
_MIN_AREAS = 12
_MIN_SIZE_RATIO = 5
_MAX_RELATIVE_RISK = 20


@dataclass(frozen=True)
class FieldValues:
    """A field's name and its values: one for each area, or a row for each area and a column for each stratum."""

    name: str
    values: Floats

    def is_named(self, vocabulary: words.Vocabulary) -> bool:
        return bool(vocabulary.search(words.heading_words(self.name.replace("%", " percent "))))

    @property
    def has_count_name(self) -> bool:
        return self.is_named(words.CASES_HEADING) or self.is_named(_NUMERATOR_NAME)

    @property
    def has_population_name(self) -> bool:
        return self.is_named(words.POPULATION_HEADING) and not self.is_named(words.CASES_HEADING)

    @property
    def non_integer_fraction(self) -> float:
        """The fraction of the positive values that are not integers."""
        positive = self.values[self.values > 0]
        return np.count_nonzero(np.abs(positive - positive.round()) > 1e-9) / max(positive.size, 1)


@dataclass(frozen=True)
class _Elasticity:
    """The slope of log cases on log size: near 1 for counts, and near 0 for rates."""

    estimate: float = np.nan
    margin: float = np.nan
    """About three standard errors."""
    size_ratio: float = np.nan
    """The mean size of the largest third of the areas over that of the smallest third."""


def validate_cases(cases: FieldValues, sizes: FieldValues | None = None) -> None:
    """Raise DataError if `cases` holds rates. `sizes` is the population, the expected cases or the controls."""
    is_fractional = cases.non_integer_fraction > 0.5
    elasticity = _Elasticity() if sizes is None else _estimate_elasticity(*_sum_by_area(cases, sizes))
    is_numerator = cases.is_named(_NUMERATOR_NAME) or elasticity.estimate - elasticity.margin > 0.5
    if cases.is_named(_RATE_NAME) and (is_fractional or not is_numerator):
        raise DataError(
            "'{name}' is named as a rate or ratio, but the tool needs numbers of cases. Choose the field that counts "
            "the cases. If this field does, rename it 'cases'.",
            name=cases.name,
        )
    if sizes is None:
        return
    if multiplier := _find_rate_multiplier(cases.values.ravel(), sizes.values.ravel()):
        raise DataError(
            "'{name}' holds rates per {multiplier:,} of '{size_name}', not numbers of cases. Choose the field that "
            "counts the cases.",
            name=cases.name,
            multiplier=multiplier,
            size_name=sizes.name,
        )
    upper_limit, has_wide_range = elasticity.estimate + elasticity.margin, elasticity.size_ratio >= _MIN_SIZE_RATIO
    if is_fractional:
        is_rate = elasticity.estimate < 0.4 and upper_limit < 0.8 and (has_wide_range or not cases.has_count_name)
    else:
        # True counts of a rural disease do not grow with the population either, so integers need more evidence.
        has_count_name = cases.has_count_name or cases.is_named(_NON_RATE_NAME)
        is_rate = elasticity.estimate < 0.2 and upper_limit < 0.5 and has_wide_range and not has_count_name
    if is_rate:
        raise DataError(
            "'{name}' seems to hold rates, not numbers of cases: its values do not grow with '{size_name}'. Choose "
            "the field that counts the cases. If this field does, round it to integers and name it 'cases'.",
            name=cases.name,
            size_name=sizes.name,
        )


def validate_cases_and_population(
    cases: FieldValues, population: FieldValues, allows_repeated_events: bool = False
) -> Message | None:
    """Raise DataError for swapped fields or rates. Return a warning if `cases` exceeds `population` in a few areas.

    `population` must not have been multiplied by a number of years. `allows_repeated_events` skips the comparison.
    """
    _raise_if_names_swapped(cases, population, cases.has_population_name)
    validate_cases(cases, population)
    if allows_repeated_events:
        return None
    case_totals, population_totals = _sum_by_area(cases, population)
    exceeds = case_totals > population_totals
    # Swapped, an area without cases has a population of zero.
    has_majority = np.count_nonzero(exceeds) > np.count_nonzero(case_totals + population_totals > 0) / 2
    if has_majority and population_totals.any():
        raise DataError(
            "'{name}' exceeds '{population_name}' in most areas, so the two fields are probably swapped. Swap them "
            "back. For counts such as visits, tick 'People can have many cases each' in the advanced parameters of "
            "Expected Counts, Direct Rates or Make a Disease Map.",
            name=cases.name,
            population_name=population.name,
        )
    rows = np.flatnonzero(exceeds & (population_totals > 0))
    if not rows.size:
        return None
    return Message(
        "'{name}' exceeds '{population_name}' in {areas}. Check these values.",
        rows,
        name=cases.name,
        population_name=population.name,
    )


def validate_observed_and_expected(observed: FieldValues, expected: FieldValues) -> None:
    """Raise DataError if the fields are swapped, or if `observed` holds rates or the population."""
    observed_totals, expected_totals = _sum_by_area(observed, expected)
    observed_sum, expected_sum = observed_totals.sum(), expected_totals.sum()
    has_enough_areas = np.count_nonzero(expected_totals) >= _MIN_AREAS
    _raise_if_names_swapped(
        observed, expected, observed.is_named(_EXPECTED_NAME) and not expected.is_named(_EXPECTED_NAME)
    )
    validate_cases(observed, expected)
    if observed.has_count_name:
        return
    is_far_above = np.count_nonzero(observed_totals > _MAX_RELATIVE_RISK * expected_totals) > observed_totals.size / 2
    if (has_enough_areas and is_far_above) or (observed.has_population_name and observed_sum > 2 * expected_sum > 0):
        raise DataError(
            "'{name}' adds up to {ratio:,.0f} times '{expected_name}', so it looks like a population or a rate. "
            "Choose the field that counts the cases. If this field does, rename it 'cases'.",
            name=observed.name,
            ratio=observed_sum / expected_sum,
            expected_name=expected.name,
        )
    are_types_swapped = observed.non_integer_fraction > 0.8 and not expected.non_integer_fraction
    has_equal_totals = np.isclose(observed_sum, expected_sum, rtol=0.5)
    if has_enough_areas and are_types_swapped and has_equal_totals and not expected.is_named(_EXPECTED_NAME):
        raise DataError(
            "'{name}' holds fractions and '{expected_name}' holds integers, so the observed and expected cases are "
            "probably swapped. Swap them back. If they are right, rename the first field 'observed'.",
            name=observed.name,
            expected_name=expected.name,
        )


def validate_cases_and_controls(cases: FieldValues, controls: FieldValues | None) -> None:
    """Raise DataError if `cases` holds rates, or is named as the controls. Either group can be the larger."""
    has_controls_name = cases.is_named(_CONTROLS_NAME) and not cases.is_named(words.any_of("(?<!non )cases?"))
    if controls is not None:
        _raise_if_names_swapped(cases, controls, has_controls_name or cases.has_population_name)
    elif has_controls_name:
        raise DataError(
            "'{name}' is named as the controls, but is chosen as the cases. Choose a field with 1 for a case. "
            "If this field has that, rename it 'cases'.",
            name=cases.name,
        )
    validate_cases(cases, controls)


def _raise_if_names_swapped(cases: FieldValues, other: FieldValues, is_named_as_other: bool) -> None:
    if is_named_as_other and other.is_named(words.CASES_HEADING) and not other.is_named(words.POPULATION_HEADING):
        raise DataError(
            "'{name}' is chosen as the cases, and '{other_name}' as their baseline. By their names, the two fields "
            "are swapped. Swap them back, or rename them.",
            name=cases.name,
            other_name=other.name,
        )


def _sum_by_area(cases: FieldValues, sizes: FieldValues) -> tuple[Floats, Floats]:
    """Sum both fields over the strata in which both are known."""
    is_known = ~np.isnan(cases.values + sizes.values)
    case_totals, size_totals = (
        np.where(is_known, field.values, 0).sum(axis=tuple(range(1, is_known.ndim))) for field in (cases, sizes)
    )
    return case_totals, size_totals


def _estimate_elasticity(cases: Floats, sizes: Floats) -> _Elasticity:
    """Compare the smallest and the largest third of the areas (Bartlett 1949), which tolerates zero counts."""
    rows = np.flatnonzero(sizes > 0)
    if rows.size < _MIN_AREAS:
        return _Elasticity()
    rows, group_size = rows[np.argsort(sizes[rows], kind="stable")], rows.size // 3
    groups = np.array([rows[:group_size], rows[-group_size:]])
    mean_cases, mean_sizes = cases[groups].mean(axis=1), sizes[groups].mean(axis=1)
    size_ratio = mean_sizes[1] / mean_sizes[0]
    if mean_cases.min() <= 0 or size_ratio < 1.2:
        return _Elasticity()
    standard_error = np.sqrt((cases[groups].var(axis=1, ddof=1) / mean_cases**2).sum() / group_size)
    # Close to Student's t at the one-sided level of three standard errors.
    critical_value, log_ratio = 3 + 6 / group_size, np.log(size_ratio)
    estimate = np.log(mean_cases[1] / mean_cases[0]) / log_ratio
    return _Elasticity(estimate, critical_value * standard_error / log_ratio, size_ratio)


def _find_rate_multiplier(values: Floats, population: Floats) -> int | None:
    """Return the multiplier under which `values` are crude rates of integer counts, if chance cannot explain it."""
    # Round populations, and repeats of a population or a value, would match for arithmetical reasons.
    rows = np.flatnonzero((values > 0) & (population > 0))[: 10 * _MAX_SAMPLE_SIZE]
    rows = rows[(population[rows] % 10 != 0) & (population[rows] % 1 == 0)][:_MAX_SAMPLE_SIZE]
    for field in (population, values):
        rows = rows[np.unique(field[rows], return_index=True)[1]]
    values, population = values[rows], population[rows]
    decimals = next(
        (count for count in range(_MAX_DECIMALS) if np.allclose(values, values.round(count), rtol=1e-7, atol=0)),
        _MAX_DECIMALS,
    )
    for multiplier in _RATE_MULTIPLIERS:
        counts = values * population / multiplier
        # The rounding of a value, and single precision, move its count by up to this much.
        tolerance = 0.5 * 10.0**-decimals * population / multiplier + 1e-7 * counts
        is_match = (np.abs(counts - counts.round()) <= tolerance) & (counts > 0.5)
        if is_match.all() and np.log10(np.minimum(2 * tolerance, 1)).sum() < _MAX_LOG10_P_VALUE:
            return multiplier
    return None
