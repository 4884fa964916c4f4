"""Puts each case in one of the population's sexes and age bands, and makes the population fit the list."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Integers
from ..feedback import Feedback
from ..messages import Message, format_list
from ..tables.area_counts import StratifiedCounts
from ..tables.bands import Band, age_band, common_bands, covers
from ..tables.labels import Labels, normalise_text
from ..tables.parse_errors import raise_if_unparsed
from ..tables.words import AGE, SEX, is_unknown, sex_of
from .ages import Ages

UNKNOWN, NOT_AT_RISK = -1, -2


@dataclass(frozen=True)
class Groups:
    """For each case, its position among the `labels`, or UNKNOWN, or NOT_AT_RISK if the population lacks its group."""

    codes: Integers
    labels: list[str]


def labels_of(population: StratifiedCounts, field: str) -> list[str]:
    return list(dict.fromkeys(label for (label,) in population.labels_in([field])))


def regrouped(population: StratifiedCounts, field: str, new_labels: dict[str, str] | None) -> StratifiedCounts:
    """With a field's groups merged under new labels or, without any, added up."""
    place = population.fields.index(field)
    merged = Labels.from_texts(
        [(*s[:place], *([new_labels[s[place]]] if new_labels else []), *s[place + 1 :]) for s in population.strata]
    )
    people = np.column_stack(
        [population.population[:, merged.codes == code].sum(axis=1) for code in range(len(merged.names))]
    )
    fields = tuple(name for name in population.fields if new_labels or name != field)
    return replace(population, fields=fields, strata=[tuple(name) for name in merged.names], population=people)


def select_sex(population: StratifiedCounts, sex: str) -> StratifiedCounts:
    """The strata of one sex, or all strata if no label names that sex."""
    is_kept = [sex_of(label) == sex for (label,) in population.labels_in([SEX])]
    if not any(is_kept):
        return population
    strata = list(itertools.compress(population.strata, is_kept))
    return replace(population, strata=strata, population=population.population[:, is_kept])


def by_label(column: Labels, population: StratifiedCounts, axis: str, field: str) -> Groups:
    """For sexes, and for ages whose groups are not bands of years."""

    def key(label: str) -> str:
        return (sex_of(label) if axis == SEX else None) or normalise_text(label)

    labels = labels_of(population, axis)
    position = {key(label): place for place, label in enumerate(labels) if not is_unknown(label)}
    has_words = axis == SEX and any(map(sex_of, labels))
    found = np.array(
        [position.get(key(name), NOT_AT_RISK if has_words and sex_of(name) else UNKNOWN) for name in column.names]
    )
    raise_if_unparsed(
        column,
        found != UNKNOWN,
        "Many values of '{name}', such as {values}, match none of the population's groups. Write both alike, in words "
        "such as Male or 0-4.",
        field,
    )
    return Groups(found[column.codes], labels)


def has_bands(population: StratifiedCounts) -> bool:
    return all(age_band(label) or is_unknown(label) for label in labels_of(population, AGE))


def widened_for(ages: Ages, population: StratifiedCounts, feedback: Feedback) -> StratifiedCounts:
    """Where the list's own bands are wider than the population's or cross them, the population's are merged."""
    theirs = {label: age_band(label) for label in labels_of(population, AGE)}
    bands, mine = list(filter(None, theirs.values())), set(filter(None, ages.bands))
    # A stray '18-64' among exact ages is an unknown age, and no reason to blur everyone else's.
    wide = [b for b in mine if covers(bands, b) and not any(other != b and b.holds(other) for other in mine)]
    common = common_bands(wide, bands)
    if len(common) == len(bands):
        return population
    feedback.log_warning(
        Message(
            "The list's age bands do not fit into the population's, so these are merged, which adjusts less well for "
            "age: {bands}.",
            bands=format_list([band.label for band in common], max_count=25),
        )
    )
    merged = {label: next(b.label for b in common if b.holds(own)) if own else label for label, own in theirs.items()}
    return regrouped(population, AGE, merged)


def by_band(ages: Ages, population: StratifiedCounts) -> Groups:
    labels = labels_of(population, AGE)
    bands = [age_band(label) for label in labels]
    return Groups(np.array([_band_of(age, bands) for age in ages.bands], np.intp)[ages.codes], labels)


def _band_of(age: Band | None, bands: Sequence[Band | None]) -> int:
    if age is None:
        return UNKNOWN
    for place, band in enumerate(bands):
        if band and band.overlaps(age):
            return place if band.holds(age) else UNKNOWN
    return NOT_AT_RISK
