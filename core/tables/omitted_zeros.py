"""Restores, or marks as unknown, the population that one table loses by omitting its rows with zero cases."""

import itertools
import math
from dataclasses import replace

import numpy as np

from ..arrays import Floats, Mask
from ..feedback import Feedback
from ..messages import Message, format_list
from .choices import Meaning
from .cube import Cube
from .reporting_gaps import count_listed_zeros, find_improbable_gaps, has_excess_absences, has_published_total
from .strata import kind_of
from .words import AGE, AREA, SEX, TOTAL, YEAR, is_unknown
from .years import find_subannual_axis, get_periods

# A table in which some counts are zero by chance also has counts this small, unless they are suppressed.
_MAX_SMALLEST_COUNT = 2
_MAX_YEARLY_POPULATION_CHANGE = 0.05
_MAX_OMITTED_CASE_SHARE = 0.1
# In one or two areas, such as a campus, a stratum may truly have no people.
_MIN_INCOMPLETE_AREA_COUNT = 3


def resolve_omitted_zeros(
    cases: Cube, population: Cube, meaning: Meaning, feedback: Feedback, year_axis: str = YEAR
) -> tuple[Cube, Cube]:
    """For the two cubes of one table. `meaning` is what the user says that an absent row means."""
    if population.present.all() or (meaning == Meaning.AUTOMATIC and not _may_omit_zeros(cases)):
        return cases, population
    cubes = _restore_zero_years(cases, population, meaning, feedback, year_axis)
    return _mark_omitted_strata(*cubes, feedback, year_axis) if meaning == Meaning.AUTOMATIC else cubes


def _restore_zero_years(
    cases: Cube, population: Cube, meaning: Meaning, feedback: Feedback, year_axis: str
) -> tuple[Cube, Cube]:
    """Give an area's or a stratum's absent years zero cases and the population of its nearest year.

    Where zero is not credible, the years stay absent, so that the rate is for the remaining years.
    """
    years = population.groups(year_axis)
    if len(years) < 2 or cases.groups(year_axis) != years:
        return cases, population
    if len({math.ceil(band.end - band.start) for band in get_periods(population, year_axis)}) > 1:
        # The population of several years may be their sum, which does not apply to a period of another length.
        return cases, population
    is_area = population.along(AREA, lambda name: name != TOTAL and not is_unknown(name))
    is_area &= ~has_published_total(population, [year_axis]).reshape(is_area.shape)
    # A group that no area has in a year may not have been in use then.
    filled = _copy_nearest_years(population, is_area & population.present.any(axis=0), year_axis)
    is_restored = filled.present & ~population.present
    if meaning == Meaning.AUTOMATIC:
        matrix, sizes = cases.to_matrix([year_axis]), filled.to_matrix([year_axis]).values
        sizes = np.nan_to_num(sizes) * is_area.reshape(-1, 1)
        counts, is_absent = np.nan_to_num(matrix.values), ~matrix.present & (sizes > 0)
        if has_excess_absences(counts, is_absent, sizes) or _are_codes_replaced(is_absent, sizes):
            return cases, population
        is_gap = np.zeros((len(population.areas), len(population.axes[year_axis])), bool)
        is_gap[:, np.isin(population.axes[year_axis], years)] = find_improbable_gaps(counts, is_absent, sizes)
        shape = [len(labels) if axis in (AREA, year_axis) else 1 for axis, labels in population.axes.items()]
        is_restored &= ~is_gap.reshape(shape)
    if not is_restored.any():
        return cases, population
    areas = list(itertools.compress(population.areas, is_restored.reshape(len(population.areas), -1).any(axis=1)))
    feedback.log_warning(
        Message(
            "The table has no rows with zero cases, so absent years get zero cases and the nearest year's population. "
            "Areas ({count:,}): {areas}. 'An absent row means' in Import Health Table overrules this.",
            count=len(areas),
            areas=format_list(areas),
        )
    )
    if cases.axes == population.axes:
        cases = replace(cases, present=cases.present | is_restored)
    values = np.where(is_restored, filled.values, population.values)
    return cases, replace(population, values=values, present=population.present | is_restored)


def _mark_omitted_strata(cases: Cube, population: Cube, feedback: Feedback, year_axis: str) -> tuple[Cube, Cube]:
    """Make the population unknown in the areas that lack, in every year, sexes or ages with many of the region's cases.

    Counting those strata as no people would raise the area's rate.
    """
    axes = [axis for axis in population.other_axes if axis != year_axis and population.groups(axis)]
    axes = [axis for axis in axes if kind_of(axis, population.groups(axis)) in (SEX, AGE)]
    if not axes or cases.axes != population.axes:
        return cases, population
    is_area = np.array([name != TOTAL and not is_unknown(name) for name in cases.areas])
    matrix = cases.to_matrix(axes)
    totals = np.nansum(matrix.values[is_area], axis=0)
    is_incomplete = is_area & matrix.present.any(axis=1) & ~has_published_total(population, axes)
    is_incomplete &= ~matrix.present @ totals > _MAX_OMITTED_CASE_SHARE * totals.sum()
    if np.count_nonzero(is_incomplete) < _MIN_INCOMPLETE_AREA_COUNT:
        return cases, population
    feedback.log_warning(
        Message(
            "The table has no rows with zero cases, so it lacks the population of whole strata. Give the population "
            "in a file of its own, or ask for the rows with zero cases. It is unknown in ({count:,}): {areas}.",
            count=np.count_nonzero(is_incomplete),
            areas=format_list(list(itertools.compress(cases.areas, is_incomplete))),
        )
    )
    is_unknown_cell = is_incomplete.reshape(-1, *[1] * len(cases.other_axes)) & ~population.present
    is_unknown_cell &= population.find_group_cells() & population.present.any(axis=0)
    return replace(cases, present=cases.present | is_unknown_cell), population.unknown_where(is_unknown_cell)


def _may_omit_zeros(cases: Cube) -> bool:
    return not count_listed_zeros(cases) and bool((cases.values[cases.present] <= _MAX_SMALLEST_COUNT).any())


def _are_codes_replaced(is_absent: Mask, sizes: Floats) -> bool:
    """Whether the areas with absent years have the same number and population in every year, as renamed ones do."""
    is_listed = is_absent.any(axis=1, keepdims=True) & ~is_absent & (sizes > 0)
    area_counts, totals = is_listed.sum(axis=0), (sizes * is_listed).sum(axis=0)
    is_steady = np.abs(np.diff(totals)) < _MAX_YEARLY_POPULATION_CHANGE * totals[1:]
    return bool((area_counts == area_counts[0]).all() and is_steady.all())


def _copy_nearest_years(population: Cube, is_eligible: Mask, year_axis: str) -> Cube:
    """Fill the absent years of the cells in `is_eligible` from the nearest year that has a row."""
    has_rows = population.present
    if subannual_axis := find_subannual_axis(population, year_axis):
        # One month gives the year's population, so only whole years are absent.
        has_rows = has_rows.any(population.number(subannual_axis), keepdims=True)
    filled = replace(population, values=population.values.copy(), present=population.present.copy())
    is_absent, is_source, values, present = (
        np.moveaxis(array, population.number(year_axis), 0)
        for array in (is_eligible & ~has_rows, has_rows, filled.values, filled.present)
    )
    indices = map(population.axes[year_axis].index, population.groups(year_axis))
    periods = dict(zip(indices, get_periods(population, year_axis)))
    for target, band in periods.items():
        for _, source in sorted((abs(other.start - band.start), index) for index, other in periods.items()):
            if is_absent[target].any():
                is_copied = is_absent[target] & is_source[source]
                np.copyto(values[target], values[source], where=is_copied)
                np.copyto(present[target], present[source], where=is_copied)
                is_absent[target] &= ~is_copied
    return filled
