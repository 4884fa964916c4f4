"""Tells a gap in reporting from a true zero, where an area has cases in some periods or strata and no row in others."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from ..arrays import Floats, Mask
from ..feedback import Feedback
from ..messages import Message, format_list
from .cube import Cube
from .words import AREA, TOTAL, UNKNOWN, is_unknown

# Each is minus the logarithm of the probability of no case.
MIN_EVIDENCE = 7
_MIN_EVIDENCE_FROM_OWN_CASES = 4
_MIN_EVIDENCE_WITH_CHANGED_CODE = 2
_BASELINE_COLUMN_COUNT = 5
_MAX_ABSENCE_RATIO = 1.5


def find_improbable_gaps(cases: Floats, is_absent: Mask, sizes: Floats) -> Mask:
    """The absent cells of the areas in which a run of them cannot be zero by chance. Each row is an area.

    The run must be improbable both for the area's size and given its own cases. The first condition spares an area
    with one outbreak, and the second an area of low risk. `sizes` is proportional to the population.
    """
    expected = _compute_expected(cases, sizes)
    cumulative = np.cumsum(expected * is_absent, axis=1)
    in_run = (cumulative - np.maximum.accumulate(np.where(is_absent, 0, cumulative), axis=1)).max(axis=1)
    share = in_run / np.maximum(expected.sum(axis=1), 1e-300)
    own_evidence = -cases.sum(axis=1) * np.log(np.maximum(1 - share, 1e-300))
    # More columns give quadratically more runs to test.
    penalty = 2 * math.log(max(cases.shape[1] / _BASELINE_COLUMN_COUNT, 1))
    is_improbable = (in_run >= MIN_EVIDENCE + penalty) & (own_evidence >= _MIN_EVIDENCE_FROM_OWN_CASES + penalty)
    return is_absent & is_improbable[:, None]


def has_excess_absences(cases: Floats, is_absent: Mask, sizes: Floats) -> bool:
    """Whether far more cells are absent than would be zero by chance, as when areas are surveyed in different years."""
    expected = _compute_expected(cases, sizes)
    shares = expected / np.maximum(expected.sum(axis=1, keepdims=True), 1e-300)
    zero_count = ((1 - shares) ** cases.sum(axis=1, keepdims=True))[sizes > 0].sum()
    return bool(np.count_nonzero(is_absent) > _MAX_ABSENCE_RATIO * zero_count + MIN_EVIDENCE)


def find_changed_codes(cases: Floats, is_absent: Mask, sizes: Floats, unmatched_cases: Floats) -> Mask:
    """The absent years that an unmatched code complements: it has cases only before, or only after, the area's.

    `unmatched_cases` has a row for each code that has no population, and the same columns as `cases`.
    """
    is_changed = np.zeros_like(is_absent)
    expected = _compute_expected(cases, sizes)
    totals = unmatched_cases.sum(axis=1)
    for step in (1, -1):
        run = np.logical_and.accumulate(is_absent[:, ::step], axis=1)
        in_run = (expected[:, ::step] * run).sum(axis=1)
        # For each length of run, the most cases of a code that lies within it.
        within = np.where(np.cumsum(unmatched_cases[:, ::step], axis=1) >= totals[:, None] - 1e-9, totals[:, None], 0)
        largest = np.append(0, within.max(axis=0, initial=0))[run.sum(axis=1)]
        is_match = (in_run >= _MIN_EVIDENCE_WITH_CHANGED_CODE) & (largest >= np.maximum(in_run / 3, 2))
        is_changed |= (run & is_match[:, None])[:, ::step]
    return is_changed


def _compute_expected(cases: Floats, sizes: Floats) -> Floats:
    """Absent cells count as zeros in the rates, which errs towards too few expected cases."""
    return sizes * (cases * (sizes > 0)).sum(axis=0) / np.maximum(sizes.sum(axis=0), 1e-300)


def mark_reporting_gaps(cases: Cube, axes: Sequence[str], sizes: Floats, is_yearly: bool, feedback: Feedback) -> Cube:
    """Make the cells unknown where an area has no row for some groups of `axes`, and zero is not credible.

    `sizes` broadcasts to `cases.to_matrix(axes)`, and is 0 where the population has no row either.
    """
    matrix = cases.to_matrix(axes)
    counts = np.nan_to_num(matrix.values)
    is_area = np.array([name != TOTAL and not is_unknown(name) for name in cases.areas])[:, None]
    is_absent = ~matrix.present & matrix.present.any(axis=1, keepdims=True) & (matrix.present & is_area).any(axis=0)
    sizes = np.broadcast_to(np.nan_to_num(sizes) * is_area, counts.shape)
    is_absent &= (sizes > 0) & ~has_published_total(cases, axes)[:, None]
    if not is_absent.any():
        return cases
    # Among many months or strata, a few listed zeros do not show that all zeros are listed.
    if count_listed_zeros(cases) > (0 if is_yearly else np.count_nonzero(is_absent)):
        return _mark_unknown(cases, axes, is_absent, Message("the file lists other counts of zero"), feedback)
    is_gap = find_improbable_gaps(counts, is_absent, sizes)
    if is_yearly:
        unmatched_cases = counts[is_area.ravel() & ~sizes.any(axis=1)]
        is_changed = find_changed_codes(counts, is_absent, sizes, unmatched_cases)
        cases = _mark_unknown(cases, axes, is_changed, Message("the area's code seems to have changed"), feedback)
        is_gap &= ~is_changed
    return _mark_unknown(cases, axes, is_gap, Message("many cases were expected"), feedback)


def count_listed_zeros(cases: Cube) -> int:
    return int(np.count_nonzero(cases.present & (cases.values == 0) & cases.find_group_cells()))


def has_published_total(cases: Cube, axes: Sequence[str]) -> Mask:
    is_total = np.zeros_like(cases.present)
    for axis in axes:
        is_total |= cases.along(axis, TOTAL.__eq__)
    return (cases.present & is_total).reshape(len(cases.areas), -1).any(axis=1)


def _mark_unknown(cases: Cube, axes: Sequence[str], is_gap: Mask, reason: Message, feedback: Feedback) -> Cube:
    if not is_gap.any():
        return cases
    groups = [cases.groups(axis) for axis in axes]
    labels = [" ".join(combination) for combination in itertools.product(*groups)]
    areas = np.flatnonzero(is_gap.any(axis=1)).tolist()
    examples = [f"{cases.areas[a]} ({format_list(list(itertools.compress(labels, is_gap[a])), 5)})" for a in areas[:11]]
    feedback.log_warning(
        Message(
            "Absent rows are unknown, not zero, because {reason}. Areas ({count:,}): {areas}. Add the rows, or "
            "overrule this with 'An absent row means' in Import Health Table.",
            reason=reason,
            count=len(areas),
            areas=format_list(examples),
        )
    )
    is_gap = is_gap.reshape(len(cases.areas), *map(len, groups))
    gaps = Cube({AREA: cases.areas, **dict(zip(axes, groups))}, is_gap.astype(float), is_gap, is_gap)
    for axis in cases.other_axes:
        gaps = gaps.only(axis, cases.axes[axis]) if axis in axes else gaps.with_axis(axis, UNKNOWN)
    return cases.unknown_where(gaps.arranged(list(cases.axes)).present)
