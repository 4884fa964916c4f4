"""What it means that a file of cases has no row for an area or a stratum: no cases, or a count withheld."""

import itertools
import re

import numpy as np

from ..arrays import Mask
from ..feedback import Feedback
from ..messages import Message, format_list
from .align import unmatched_areas
from .choices import Meaning
from .cube import Cube
from .reporting_gaps import MIN_EVIDENCE, mark_reporting_gaps
from .words import TOTAL, YEAR
from .years import find_subannual_axis

_SAYS_ROWS_ARE_HIDDEN = re.compile(
    r"show suppressed\W+(false|disabled|no)\b|(rows|areas|counties|districts)\b[^\n]{0,60}(suppress|fewer than|"
    r"less than|under \d|< ?\d)"
    r"[^\n]{0,60}(omitted|not (shown|listed|included)|hidden|removed|excluded)|suppressed (rows|areas|"
    r"counties)[^\n]{0,30}(omitted|not shown|hidden|removed)",
    re.IGNORECASE,
)
_FEW_EXPECTED = 5


def says_rows_are_hidden(notes: str) -> str:
    found = _SAYS_ROWS_ARE_HIDDEN.search(notes)
    return found[0] if found else ""


def hides_rows(cases: Cube, notes: str, meaning: Meaning) -> Message | None:
    """Why absent rows must be taken as withheld, if they must."""
    if meaning != Meaning.AUTOMATIC:
        return Message("you chose so") if meaning == Meaning.UNKNOWN else None
    if note := says_rows_are_hidden(notes):
        return Message("the file says '{note}', so they may be suppressed", note=note)
    listed = cases.values[cases.present & (cases.values > 0)]
    # With this many counts close above a floor and none below it, the floor is a rule.
    if listed.size >= 30 and listed.min() >= 5 and np.count_nonzero(listed < 2 * listed.min()) >= 10:
        return Message("no count in the file is under {least:g}, so smaller ones seem suppressed", least=listed.min())
    return None


def hide_absent_cells(cube: Cube) -> Cube:
    """Before strata are merged, which would make a gap invisible."""
    absent = ~cube.present & cube.find_group_cells()
    if axis := find_subannual_axis(cube):
        # The months after the file's last date are not hidden.
        other_axes = tuple(cube.number(name) for name in cube.axes if name not in (YEAR, axis))
        absent &= cube.present.any(other_axes, keepdims=True)
    return cube.unknown_where(absent, suppressed=True)


def settle_absent_areas(
    cases: Cube, population: Cube, why_hidden: Message | None, meaning: Meaning, feedback: Feedback
) -> Cube:
    """For aligned cubes. An area without a row has zero cases only where the file bears that out."""
    totals, people = cases.area_totals(), population.known_by_area()
    is_area = np.array([name != TOTAL for name in cases.areas])
    absent = ~totals.present & is_area
    if not absent.any():
        return cases
    listed = totals.present & is_area
    rate = np.nansum(totals.values[listed]) / max(people[listed].sum(), 1)
    grand = totals.values[~is_area & totals.present]
    doubt = why_hidden
    if meaning == Meaning.ZERO:
        doubt = None
    elif meaning == Meaning.AUTOMATIC and (strays := unmatched_areas(cases, population)):
        doubt = doubt or Message(
            "their cases may be under a code that has no population ({codes})", codes=format_list(strays)
        )
    elif meaning == Meaning.AUTOMATIC and not doubt:
        if grand.size and grand[0] > totals.values[listed].sum():
            doubt = Message("the file's total is more than its rows add up to")
        elif (totals.values[listed] == 0).any():
            doubt = Message("the file lists other areas that have no cases")
        else:
            expected = rate * people / (4 if grand.size else 1)
            is_large = absent & (expected > (0 if np.median(expected[absent]) > _FEW_EXPECTED else MIN_EVIDENCE))
            if is_large.any():
                reason = Message("areas of their size would rarely have none")
                cases, absent = _mark_areas_unknown(cases, is_large, reason, False, feedback), absent & ~is_large
    if doubt:
        return _mark_areas_unknown(cases, absent, doubt, why_hidden is not None, feedback)
    if absent.any():
        feedback.log_info(
            Message(
                "Areas with no row of cases are given zero ({count:,}): {names}. 'An absent row means' overrules this.",
                count=absent.sum(),
                names=format_list(list(itertools.compress(cases.areas, absent))),
            )
        )
    return cases


def _mark_areas_unknown(cases: Cube, areas: Mask, reason: Message, suppressed: bool, feedback: Feedback) -> Cube:
    feedback.log_info(
        Message(
            "Areas with no row of cases are unknown, not zero, because {doubt} ({count:,}): {names}. 'An absent row "
            "means' overrules this.",
            doubt=reason,
            count=areas.sum(),
            names=format_list(list(itertools.compress(cases.areas, areas))),
        )
    )
    return cases.unknown_where(areas.reshape(-1, *[1] * len(cases.other_axes)) & ~cases.present, suppressed)


def settle_absent_periods(cases: Cube, population: Cube, feedback: Feedback, year_axis: str = YEAR) -> Cube:
    """For cubes with the same areas. An area's absent years or months are zero only where that is credible."""
    if cases.present.all():
        return cases
    year_axes = [year_axis] if cases.groups(year_axis) else []
    sizes = population.known_by_area()[:, None]
    if year_axes and set(cases.groups(year_axis)) <= set(population.groups(year_axis)):
        # A year that the population lacks too adds no person-time.
        sizes = sizes * population.only(year_axis, cases.groups(year_axis)).to_matrix(year_axes).present
    if year_axes:
        cases = mark_reporting_gaps(cases, year_axes, sizes, True, feedback)
    if (axis := find_subannual_axis(cases, year_axis)) and (label_count := len(cases.groups(axis))):
        sizes = np.repeat(sizes, label_count, axis=1) if sizes.shape[1] > 1 else sizes
        cases = mark_reporting_gaps(cases, [*year_axes, axis], sizes, False, feedback)
    return cases


def settle_absent_strata(cases: Cube, population: Cube, feedback: Feedback) -> Cube:
    """For aligned cubes. An area's absent sexes or ages are zero only where that is credible."""
    axes = [axis for axis in cases.other_axes if cases.groups(axis)]
    if not axes or cases.present.all():
        return cases
    return mark_reporting_gaps(cases, axes, population.to_matrix(axes).values, False, feedback)
