"""Cases and population for each area and stratum, with totals and unplaced cases accounted for."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..arrays import Floats, Mask
from ..feedback import NULL_FEEDBACK, Feedback
from ..messages import DataError, Message, create_row_labeller, format_list
from .cube import Cube
from .ledger import Ledger
from .words import AREA, TOTAL, UNKNOWN, is_unknown

NO_AREA = "No area given"
TOTAL_UNKNOWN = "In an area whose total is unknown"


@dataclass(frozen=True)
class StratifiedCounts:
    """`cases`, `population` and `suppressed` have a row for each area and a column for each stratum."""

    areas: list[str]
    fields: tuple[str, ...]
    strata: list[tuple[str, ...]]
    cases: Floats
    population: Floats
    suppressed: Mask
    observed: Floats
    """Each area's cases. A published total makes this known even where cells are not."""
    all_areas: tuple[Floats, Floats] | None
    """The table's own cases and population for all areas together, where hidden cells make them useful."""
    ledger: Ledger

    def labels_in(self, fields: Sequence[str]) -> list[tuple[str, ...]]:
        """Each stratum's labels in some of the fields."""
        return [tuple(stratum[self.fields.index(field)] for field in fields) for stratum in self.strata]

    @property
    def strata_split_areas(self) -> bool:
        """Whether some field, such as a region, has one label in each area and so groups areas, not people."""
        lived_in = self.population > 0
        for labels in map(np.array, zip(*self.strata)):
            kinds = sum(lived_in[:, labels == label].any(axis=1).astype(int) for label in set(labels))
            if len(set(labels)) > 1 and np.mean(kinds <= 1) > 0.5:
                return True
        return False

    @property
    def known_cases(self) -> Floats:
        unknown = np.isnan(self.observed)
        known = self.observed.copy()
        known[unknown] = np.nansum(self.cases[unknown], axis=1)
        return known


def one_row_each(cases: Floats, population: Floats, suppressed: Mask) -> StratifiedCounts:
    ledger = Ledger(float(np.nansum(cases)))
    return StratifiedCounts([], (), [()], cases[:, None], population[:, None], suppressed[:, None], cases, None, ledger)


def area_counts(
    cases: Cube, population: Cube, strata: Sequence[str], feedback: Feedback = NULL_FEEDBACK
) -> StratifiedCounts:
    """From standardised cubes with the same axes. Axes that are not `strata` are added up."""
    population = _nobody_is_of_unknown_age(population)
    pooled = [axis for axis in cases.other_axes if axis not in strata or not cases.parts(axis)]
    fields = tuple(axis for axis in strata if axis not in pooled)
    known = cases.known_by_area()
    cases, population = (cube.collapse(*pooled).arranged([AREA, *fields]) for cube in (cases, population))
    (case_cells, totals), (people, _) = _cells(cases), _cells(population)
    combinations = list(itertools.product(*map(cases.parts, fields)))

    names = cases.areas
    is_total = np.array([name == TOTAL for name in names], bool)
    no_people = ~(people.values > 0).any(axis=1)
    nameless = np.array(
        [not name or (empty and is_unknown(name)) for name, empty in zip(names, no_people.tolist())], bool
    )
    unlisted = ~people.present.any(axis=1) & ~nameless & ~is_total
    real = ~(is_total | nameless | unlisted)
    if not real.any():
        raise DataError("The table has no rows for areas, only totals or rows without an area code.")
    peopled = ((people.values > 0) & real[:, None]).any(axis=0) | (not fields)
    if not peopled.any():
        raise DataError("No row of the table has a population above zero. Check the field for the population.")

    unplaced = np.nan_to_num(case_cells.values[:, ~peopled]) * real[:, None]
    cells = case_cells.values[:, peopled] if not peopled.all() else case_cells.values
    observed = cells.sum(axis=1)
    observed = np.where(np.isnan(observed), totals - unplaced.sum(axis=1), observed)
    # Known years or groups of an area whose sum is unknown are lost in adding up.
    excluded_cases = np.where(np.isnan(observed) & real, known - np.nansum(case_cells.values, axis=1), 0)
    in_totals_only = np.where(real & ~np.isnan(observed), known - observed - unplaced.sum(axis=1), 0)
    named, empty_strata = create_row_labeller(names), [", ".join(c) for c in itertools.compress(combinations, ~peopled)]
    ledger = (
        Ledger(float(known[~is_total].sum()))
        .less(NO_AREA, known * nameless, named)
        .less("No population for their area code", known * unlisted, named)
        .less("No population in their stratum", unplaced.sum(axis=0), create_row_labeller(empty_strata))
        .less(TOTAL_UNKNOWN, excluded_cases, named)
        .less("In a total, but in none of its groups", in_totals_only, named)
    )

    def kept(table: Any) -> Any:
        table = table if real.all() else table[real]
        return table if peopled.all() else table[:, peopled]

    counts = StratifiedCounts(
        list(itertools.compress(names, real)),
        fields,
        list(itertools.compress(combinations, peopled)),
        kept(case_cells.values),
        kept(people.values),
        kept(case_cells.suppressed),
        observed[real],
        None,
        ledger,
    )
    if lacking := list(itertools.compress(counts.areas, ~kept(people.present).all(axis=1))):
        feedback.log_info(
            Message("Some strata have no row, and count as no people, in: {names}.", names=format_list(lacking))
        )
    if _totals_are_repeated(counts):
        feedback.log_info(
            Message("Each area has the same cases in every stratum, so they are taken as its total, and counted once.")
        )
        ledger = ledger.less("An area's total, repeated in each stratum", [counts.cases[:, 1:].sum()])
        return replace(counts, cases=np.full_like(counts.cases, np.nan), observed=counts.cases[:, 0], ledger=ledger)
    if is_total.any() and len(counts.strata) > 1 and np.isnan(counts.cases).any():
        row = names.index(TOTAL)
        everyone = people.values[row] if people.present[row].any() else people.values[real].sum(axis=0)
        every_case = case_cells.values[row] - np.nansum(case_cells.values[nameless | unlisted], axis=0)
        if case_cells.present[row].any() and not np.isnan((every_case + everyone)[peopled]).any():
            return replace(counts, all_areas=(every_case[peopled], everyone[peopled]))
    return counts


def _totals_are_repeated(counts: StratifiedCounts) -> bool:
    """As when totals by area are joined to a population by age."""
    first = counts.cases[:, :1]
    beyond_chance = np.count_nonzero(first > 5) * (len(counts.strata) - 1) >= 6 and np.unique(first).size > 2
    return bool(beyond_chance and (counts.cases == first).all())


def _nobody_is_of_unknown_age(population: Cube) -> Cube:
    """'Not applicable' in such a row is no gap in the population."""
    for axis in population.other_axes:
        if UNKNOWN in population.axes[axis]:
            unknown = population.along(axis, UNKNOWN.__eq__) & np.isnan(population.values)
            population = replace(population, values=np.where(unknown, 0, population.values))
    return population


def _cells(cube: Cube) -> tuple[Cube, Floats]:
    """A column for each stratum, and the areas' totals. Where a total needs more, absent rows were hidden."""
    totals = cube.area_totals()
    for axis in cube.other_axes:
        cube = cube.only(axis, cube.parts(axis))
    flat = cube.reshaped((len(cube.areas), -1))
    listed = flat.present.any(axis=1)
    short = (totals.values > flat.values.sum(axis=1) + 1e-9) | (np.isnan(totals.values) & ~listed)
    if short.any():
        flat = flat.unknown_where(~flat.present & (short & (listed | totals.suppressed))[:, None], suppressed=True)
        flat = flat.unknown_where(~flat.present & short[:, None])
    return flat, totals.values
