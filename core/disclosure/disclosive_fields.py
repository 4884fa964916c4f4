"""Finds the user's own fields from which a hidden count could be worked out."""

import itertools
import re
from collections.abc import Mapping, Sequence

import numpy as np

from ..arrays import Floats, Mask, divide_or_nan
from ..messages import Message
from ..tables import words
from ..tables.labels import Labels
from .suppression import SuppressionRule

_NUMBER = re.compile(r"\d+(?:[.,]\d+)?(?:[eE][-+]?\d+)?")
_SO_MANY_CASES = re.compile(rf"\b(\d+|one|two|three|four|five|single) {words.CASES_HEADING.pattern}")
_NEARLY_ALL = 0.97
_FEWEST_TO_CORRELATE = 12
_MOST_NUMBERS_IN_A_TEXT = 4


def numbers_in(texts: Labels, observed: Floats) -> list[Floats]:
    """What a text field says in numbers: those written in it and, for a few repeated labels, their mean count."""
    found = [[float(n.replace(",", ".")) for n in _NUMBER.findall(name)] for name in texts.names]
    places = range(min(max(map(len, found)), _MOST_NUMBERS_IN_A_TEXT))
    columns = [
        np.array([each[place] if place < len(each) else np.nan for each in found])[texts.codes] for place in places
    ]
    if len(texts.names) <= len(texts) / 3:
        known = ~np.isnan(observed)
        sums, sizes = (np.bincount(texts.codes, w, len(texts.names)) for w in (np.nan_to_num(observed), known))
        columns.append(divide_or_nan(sums.astype(float), sizes.astype(float))[texts.codes])
    return columns


def find_disclosure_reason(
    fields: Mapping[str, Sequence[Floats]],
    observed: Floats,
    public: Sequence[Floats],
    sensitive_values: Sequence[Floats],
    hidden: Mask,
    rule: SuppressionRule,
) -> Message | None:
    """Why some field must not be published, if one must not.

    `public` holds what the reader knows, such as populations; `sensitive_values` the results derived from counts.
    """
    if not hidden.any():
        return None
    rates = [divide_or_nan(observed, sizes) for sizes in public]
    for name, versions in fields.items():
        for values in versions:
            if _follows(values, [observed, *rates, *sensitive_values], public, hidden):
                return Message("'{name}' follows the number of cases so closely that it gives it away", name=name)
            if _is_small_count(name, values, observed, rule):
                return Message("'{name}' looks like a number of cases, and has small values of its own", name=name)
    together = [values for versions in fields.values() for values in versions]
    products = ([first * second] for first, second in itertools.combinations(together, 2))
    if len(fields) > 1 and any(_determine(terms, observed, public) for terms in (together, *products)):
        return Message("together, {names} give the number of cases", names=", ".join(f"'{n}'" for n in fields))
    return None


def find_disclosive_covariate(
    covariates: Mapping[str, Floats], observed: Floats, public: Sequence[Floats], hidden: Mask
) -> str | None:
    """Return a covariate that tracks the counts or their rates, and so carries them into the public estimates."""
    sensitive_values = [observed, *(divide_or_nan(observed, sizes) for sizes in public)]
    return next(
        (name for name, values in covariates.items() if _follows(values, sensitive_values, public, hidden)), None
    )


def _follows(values: Floats, sensitive_values: Sequence[Floats], public: Sequence[Floats], hidden: Mask) -> bool:
    if np.isnan(values[hidden]).all() or np.nanmin(values) == np.nanmax(values):
        return False
    if _determine([values], sensitive_values[0], public) or _sorts_the_hidden(
        values[hidden], sensitive_values[0][hidden]
    ):
        return True
    # A rate over some other population is still zero just where the count is.
    if np.count_nonzero(sensitive_values[0] == 0) >= 3 and np.array_equal(values == 0, sensitive_values[0] == 0):
        return True
    if any(_is_multiple(values, known) for known in public):
        return False
    if any(_is_multiple(values, secret) for secret in sensitive_values):
        return True
    for rows in (np.ones(hidden.size, bool), hidden):
        # Where counts follow the population closely, so does any field that grows with it.
        excused = max([_NEARLY_ALL, *(_rank_agreement(values[rows], known[rows]) for known in public)])
        if any(_rank_agreement(values[rows], secret[rows]) > excused for secret in sensitive_values):
            return True
    return False


def _sorts_the_hidden(values: Floats, counts: Floats) -> bool:
    """A flag or a band, such as 'under 5', that marks off some small counts from all the others."""
    kinds = np.unique(np.nan_to_num(values, nan=-1))
    if counts.size < _FEWEST_TO_CORRELATE or not 1 < kinds.size <= 5:
        return False
    for kind in kinds:
        marked = np.nan_to_num(values, nan=-1) == kind
        others = counts[~marked]
        if 3 <= marked.sum() <= counts.size - 3 and (
            counts[marked].max() < others.min() or counts[marked].min() > others.max()
        ):
            return True
    return False


def tells_of_cases(texts: Labels) -> bool:
    """A comment such as '3 deaths'."""
    return any(_SO_MANY_CASES.search(words.letters(text)) for text in texts.names)


def _is_multiple(values: Floats, of: Floats) -> bool:
    both = np.isfinite(values + of)
    factor = values[both].sum() / (of[both].sum() or np.nan)
    return bool(both.sum() > 1 and np.allclose(values[both], factor * of[both], rtol=0.01, atol=0) and factor)


def _rank_agreement(first: Floats, second: Floats) -> float:
    """The size of Spearman's correlation; 0 where there is too little to tell."""
    both = np.flatnonzero(np.isfinite(first + second))
    if both.size < _FEWEST_TO_CORRELATE:
        return 0.0
    # Importing scipy.stats for `spearmanr` would add 0.3 s to a first run of Make a Disease Map.
    ranks = [
        (np.searchsorted(s := np.sort(v), v) + np.searchsorted(s, v, "right")) / 2 for v in (first[both], second[both])
    ]
    return float(abs(np.corrcoef(ranks[0], ranks[1])[0, 1])) if all(np.ptp(r) for r in ranks) else 0.0


def _determine(fields: Sequence[Floats], observed: Floats, public: Sequence[Floats]) -> bool:
    """Whether a sum of the fields, as counts or as rates, and of the populations gives the counts to within a case."""
    for terms in (fields, *([values * sizes for values in fields] for sizes in public[:1])):
        matrix = np.column_stack([np.ones(observed.size), *public, *terms])
        rows = np.isfinite(matrix.sum(axis=1) + observed)
        if rows.sum() < matrix.shape[1] + 3:
            continue
        matrix = matrix[rows] / np.maximum(np.abs(matrix[rows]).max(axis=0), 1e-300)
        without, left = (_unexplained(part, observed[rows]) for part in (matrix[:, : 1 + len(public)], matrix))
        if left < 0.05 * without and without > 1e-6:
            return True
    return False


def _unexplained(matrix: Floats, counts: Floats) -> float:
    return float(np.linalg.norm(counts - matrix @ np.linalg.lstsq(matrix, counts, rcond=None)[0]))


def _is_small_count(name: str, values: Floats, observed: Floats, rule: SuppressionRule) -> bool:
    """A part of the cases, or another year's."""
    both = np.isfinite(values + observed)
    values, observed = values[both], observed[both]
    if not ((values % 1 == 0) & (values >= 0)).all() or not (rule.covers(values) & (values > 0)).any():
        return False
    kinds = np.unique(values).size
    is_part = (values <= observed).all() and kinds > 2 and values.size >= 8
    of_like_size = 0.05 < values.sum() / max(observed.sum(), 1) < 20 and values.max() > rule.highest
    is_alike = of_like_size and kinds < 0.9 * values.size and _rank_agreement(values, observed) > 0.6
    return bool(is_part or is_alike or words.CASES_HEADING.search(words.heading_words(name)))
