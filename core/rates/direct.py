"""Directly standardised rates and their confidence limits."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from ..arrays import Floats, divide_or_nan, expand_to_all_rows
from ..messages import DataError, Message, format_list
from ..stats.gamma import compute_gamma_quantiles
from ..tables.bands import Band, age_band, common_bands, covers, crossing
from .expected import list_rate_exclusions

_MIN_RELIABLE_CASES = 10
_MAX_EMPTY_STRATA_WEIGHT = 0.05
_MAX_RELATIVE_INTERVAL_WIDTH = 1.6
_NCHS_CONFIDENCE_LEVEL = 0.95


class IntervalMethod(IntEnum):
    FAY_FEUER = 0
    TIWARI = 1
    DOBSON = 2


@dataclass(frozen=True, kw_only=True)
class DirectRateResult:
    """Rates are per person."""

    rate: Floats
    low: Floats
    high: Floats
    unreliable_flags: Floats
    overall_rate: float
    exclusions: tuple[Message, ...]
    warnings: tuple[Message, ...]


def compute_direct_rates(
    cases: Floats,
    population: Floats,
    standard: Floats,
    interval_method: IntervalMethod = IntervalMethod.FAY_FEUER,
    confidence_level: float = 0.95,
) -> DirectRateResult:
    """The sum over strata of `cases` / `population`, weighted by the proportions of `standard`.

    Limits are gamma quantiles (Fay & Feuer 1997; Tiwari, Clegg & Zou 2006), or rescaled exact Poisson limits (Dobson
    et al. 1991). A stratum with zero population contributes 0. A rate is flagged as unreliable by the NCHS rule, which
    uses 95% limits at any `confidence_level`, or if empty strata have over 5% of the standard's weight.
    """
    observed, at_risk = cases.sum(axis=1), population.sum(axis=1)
    has_cases_without_population = ((cases > 0) & (population == 0)).any(axis=1) & (at_risk > 0)
    is_known = ~np.isnan(observed) & (at_risk > 0) & ~has_cases_without_population
    if not is_known.any():
        raise DataError(
            "Direct rates need the cases and the population of every stratum, but no area has them all. Use Expected "
            "Counts, which accepts area totals."
        )
    exclusions = list_rate_exclusions(
        observed, at_risk, ("Cases in a stratum with nobody at risk", has_cases_without_population)
    )
    cases, population, observed, standard_weights = (
        cases[is_known],
        population[is_known],
        observed[is_known],
        standard / standard.sum(),
    )
    weights = np.nan_to_num(divide_or_nan(standard_weights, population))
    rate, variance = (weights * cases).sum(axis=1), (weights**2 * cases).sum(axis=1)

    @functools.cache
    def compute_limits(level: float) -> tuple[Floats, Floats]:
        tail = (1 - level) / 2
        if interval_method == IntervalMethod.DOBSON:
            # With no cases the mean weight is undefined, and the maximum weight is conservative.
            scale = np.where(observed > 0, np.sqrt(divide_or_nan(variance, observed)), weights.max(axis=1))
            lower = np.maximum(rate + scale * (compute_gamma_quantiles(observed, [tail])[0] - observed), 0)
            return lower, rate + scale * (compute_gamma_quantiles(observed + 1, [1 - tail])[0] - observed)
        # The upper limit adds one case of the maximum weight (Fay-Feuer) or the mean weight (Tiwari).
        stratum_counts = np.count_nonzero(population, axis=1)
        extra_weight = (
            weights.max(axis=1) if interval_method == IntervalMethod.FAY_FEUER else weights.sum(axis=1) / stratum_counts
        )
        extra_variance = (
            extra_weight**2
            if interval_method == IntervalMethod.FAY_FEUER
            else (weights**2).sum(axis=1) / stratum_counts
        )
        return _compute_gamma_quantile(rate, variance, tail), _compute_gamma_quantile(
            rate + extra_weight, variance + extra_variance, 1 - tail
        )

    low, high = compute_limits(confidence_level)
    nchs_low, nchs_high = compute_limits(_NCHS_CONFIDENCE_LEVEL)
    is_unreliable = (observed < _MIN_RELIABLE_CASES) | (nchs_high - nchs_low > _MAX_RELATIVE_INTERVAL_WIDTH * rate)
    overall_rate = float(standard_weights @ np.nan_to_num(divide_or_nan(cases.sum(axis=0), population.sum(axis=0))))
    has_empty_strata = (population == 0) @ standard_weights > _MAX_EMPTY_STRATA_WEIGHT
    is_unreliable |= has_empty_strata
    warnings: tuple[Message, ...] = ()
    if has_empty_strata.any():
        warning = Message(
            "Over 5% of the standard falls in strata with no population, so the rate is unreliable for {areas}.",
            np.flatnonzero(is_known)[has_empty_strata],
        )
        warnings = (warning,)
    rate, low, high, flags = (
        expand_to_all_rows(values, is_known) for values in (rate, low, high, is_unreliable.astype(float))
    )
    return DirectRateResult(
        rate=rate,
        low=low,
        high=high,
        unreliable_flags=flags,
        overall_rate=overall_rate,
        exclusions=exclusions,
        warnings=warnings,
    )


def _compute_gamma_quantile(mean: Floats, variance: Floats, probability: float) -> Floats:
    scale = np.nan_to_num(divide_or_nan(variance, mean))
    return compute_gamma_quantiles(np.nan_to_num(divide_or_nan(mean, scale)), [probability])[0] * scale


def match_age_bands(labels: Sequence[str], standard: Iterable[Band]) -> dict[str, Band]:
    """Map each age label to the narrowest band that is a union of both the data's and the `standard` bands."""
    band_by_label = {label: band for label in labels if (band := age_band(label))}
    if invalid_labels := [label for label in labels if label not in band_by_label]:
        raise DataError(
            "These are not age bands: {labels}. Choose another field for the age.", labels=format_list(invalid_labels)
        )
    data_bands, standard_bands = sorted(set(band_by_label.values())), sorted(standard)
    if (
        all(band.end == band.start + 1 for band in data_bands)
        and data_bands[0].start == 1
        and data_bands[-1].start < 22
    ):
        raise DataError(
            "The ages {labels} look like numbered groups. Write them as bands, such as 0-4.", labels=format_list(labels)
        )
    bands = [band for band in common_bands(data_bands, standard_bands) if any(map(band.holds, data_bands))]
    # Single years of age end at the oldest person, so from age 90 they are taken to cover the open band.
    extended_bands = [*data_bands, Band(data_bands[-1].end, np.inf)] if data_bands[-1].end >= 90 else data_bands
    incompatible_bands = [data_band for data_band, _ in crossing(data_bands, standard_bands)]
    incompatible_bands += [
        data_band
        for data_band in data_bands
        for band in bands
        if band.holds(data_band) and not (covers(standard_bands, band) and covers(extended_bands, band))
    ]
    if incompatible_bands:
        raise DataError(
            "The age bands {bands} cross the standard's ({standard}). Use bands that the standard's add up to, or "
            "the study population as the standard.",
            bands=format_list([band.label for band in dict.fromkeys(incompatible_bands)]),
            standard=format_list([band.label for band in standard_bands], max_count=25),
        )
    return {label: next(band for band in bands if band.holds(data_band)) for label, data_band in band_by_label.items()}


def align_with_standard(
    strata: Sequence[tuple[str, ...]], age_index: int, standard: Mapping[tuple[str, ...], float]
) -> tuple[Floats, Floats]:
    """Return a 0/1 matrix from `strata` to the strata shared with `standard`, and their standard population.

    A stratum is a tuple of labels, with the age at `age_index`.
    """
    standard_bands = {key: age_band(key[age_index]) for key in standard}
    if not all(standard_bands.values()):
        raise DataError(
            "The standard's ages are not all bands: {labels}.", labels=format_list([key[age_index] for key in standard])
        )
    bands = match_age_bands([stratum[age_index] for stratum in strata], set(filter(None, standard_bands.values())))

    def get_other_labels(key: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(label.casefold() for index, label in enumerate(key) if index != age_index)

    stratum_keys = [(bands[stratum[age_index]], get_other_labels(stratum)) for stratum in strata]
    groups = list(dict.fromkeys(stratum_keys))
    standard_population = np.array(
        [
            sum(
                standard[key]
                for key, age in standard_bands.items()
                if age and band.holds(age) and get_other_labels(key) == other_labels
            )
            for band, other_labels in groups
        ]
    )
    if not (standard_population > 0).all():
        missing = [
            ", ".join((band.label, *other_labels))
            for (band, other_labels), count in zip(groups, standard_population)
            if not count > 0
        ]
        raise DataError(
            "The standard has no population for: {strata}. Add those rows to it.", strata=format_list(missing)
        )
    return np.array([[key == group for group in groups] for key in stratum_keys], float), standard_population


def aggregate_strata(values: Floats, membership: Floats) -> Floats:
    """`values @ membership`, except that a NaN propagates only to its own group."""
    return np.column_stack([values[:, members > 0].sum(axis=1) for members in membership.T])


def compute_mean_rate(rates: Floats, population: Floats | None) -> float:
    """Return the mean of the known `rates`, weighted by `population` if it is given, or 1 if none is known."""
    weights = np.ones(rates.size) if population is None else population
    is_known = np.isfinite(rates + weights)
    return float(np.average(rates[is_known], weights=weights[is_known])) if is_known.any() else 1.0
