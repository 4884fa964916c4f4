"""Finds the areas whose cases a list lacks, for some years or altogether: their counts are unknown, not low."""

from dataclasses import replace

import numpy as np

from ..arrays import Floats, Integers, Mask
from ..feedback import Feedback
from ..messages import Message, create_row_labeller
from ..tables.area_counts import StratifiedCounts
from ..tables.dates import YEAR
from ..tables.reporting_gaps import MIN_EVIDENCE, find_changed_codes, find_improbable_gaps
from .tally import UNMATCHED_CODE, CaseLocations

_MIN_AREAS_FOR_VARIANCE = 10
_MIN_RISK_VARIANCE = 0.1


def mark_incomplete_areas(
    counts: StratifiedCounts, places: CaseLocations, days: Integers | None, years: range, feedback: Feedback
) -> StratifiedCounts:
    """Make an area's counts unknown if it has no case in some of `years`, or none at all, against all expectation.

    `days` holds each case's date as YYYYMMDD. Cases outside `years` are not considered.
    """
    is_known = ~np.isnan(counts.cases + counts.population)
    cases, population = (np.where(is_known, cells, 0) for cells in (counts.cases, counts.population))
    expected = population @ (cases.sum(axis=0) / np.maximum(population.sum(axis=0), 1e-300))
    unmatched = next((loss for loss in places.losses if loss.reason == UNMATCHED_CODE), None)
    is_unmatched = unmatched.cases if unmatched else np.zeros(places.area.size, bool)
    codes = unmatched.areas.codes if unmatched and unmatched.areas else np.zeros(places.area.size, np.intp)

    largest_unmatched = int(np.bincount(codes[is_unmatched]).max(initial=0))
    is_incomplete = _find_improbable_zeros(cases.sum(axis=1), expected, largest_unmatched)
    if days is not None and len(years) > 1:
        year_index = days // YEAR - years.start
        in_years = (year_index >= 0) & (year_index < len(years))

        def count_by_year(index: Integers, is_counted: Mask, row_count: int) -> Floats:
            cells = index[is_counted & in_years].astype(np.int64) * len(years) + year_index[is_counted & in_years]
            return np.bincount(cells, minlength=row_count * len(years)).reshape(row_count, -1).astype(float)

        by_year = count_by_year(places.area, places.area >= 0, expected.size)
        sizes = np.broadcast_to(expected[:, None], by_year.shape)
        is_absent = (by_year == 0) & by_year.any(axis=1, keepdims=True)
        unmatched_by_year = count_by_year(codes, is_unmatched, int(codes.max()) + 1)
        is_incomplete |= find_improbable_gaps(by_year, is_absent, sizes).any(axis=1)
        is_incomplete |= find_changed_codes(by_year, is_absent, sizes, unmatched_by_year).any(axis=1)
    if not is_incomplete.any():
        return counts
    feedback.log_warning(
        Message(
            "The list has no cases for some or all years, where many were expected, in {areas}. Their counts are "
            "unknown. Check for a gap in reporting or a changed area code. 'An area or year with no case means' "
            "overrules this.",
            np.flatnonzero(is_incomplete),
        )
    )
    excluded = counts.known_cases * is_incomplete
    return replace(
        counts,
        cases=np.where(is_incomplete[:, None], np.nan, counts.cases),
        observed=np.where(is_incomplete, np.nan, counts.observed),
        ledger=counts.ledger.less(
            "In an area with years missing from the list", excluded, create_row_labeller(counts.areas)
        ),
    )


def _find_improbable_zeros(observed: Floats, expected: Floats, largest_unmatched: int) -> Mask:
    """Areas without a case, where a code that matches no area has as many as they should, or risks vary too little.

    The count is negative binomial with the variance of the other areas' risks, so the zeros around an outbreak stay.
    """
    has_cases = observed > 0
    is_improbable = (expected >= MIN_EVIDENCE) & (largest_unmatched >= expected / 3)
    is_informative = has_cases & (expected > 0)
    if np.count_nonzero(is_informative) >= _MIN_AREAS_FOR_VARIANCE:
        counts, means = observed[is_informative], expected[is_informative]
        estimate = np.average(((counts - means) ** 2 - means) / means**2, weights=means**2 / (1 + means))
        variance = max(float(estimate), _MIN_RISK_VARIANCE)
        is_improbable |= np.log1p(expected * variance) / variance >= MIN_EVIDENCE
    return is_improbable & ~has_cases
