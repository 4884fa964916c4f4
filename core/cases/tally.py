"""Counts cases by area and stratum. Each is kept, or left out under the first reason that applies to it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Integers, Mask
from ..messages import DataError, Message, create_row_labeller
from ..tables.area_counts import StratifiedCounts
from ..tables.codes import UNMATCHED, match_areas
from ..tables.dates import NO_DATE
from ..tables.labels import Labels
from ..tables.ledger import Ledger
from ..tables.words import AGE, SEX, is_unknown
from .strata import NOT_AT_RISK, UNKNOWN, Groups

NO_POPULATION = "In an area without population"
UNMATCHED_CODE = "Area code not matched"
_GROUP_REASONS = {
    AGE: ("Unknown age", "Age outside the population's bands"),
    SEX: ("Unknown sex", "Sex not in the population"),
}


@dataclass(frozen=True)
class Loss:
    reason: str
    cases: Mask
    areas: Labels | None = None
    """Each case's area, for the ledger to name. Nothing else about a case goes there."""


@dataclass(frozen=True)
class CaseLocations:
    area: Integers
    """For each case, its position among the population's areas. One that has none is under one of the `losses`."""
    losses: tuple[Loss, ...]
    reachable: Mask
    """The areas that a case could have been placed in. The count of any other is unknown, not zero."""


def date_losses(days: Integers, first: int, last: int) -> list[Loss]:
    return [
        Loss("No date, or one that cannot be read", days == NO_DATE),
        Loss("Outside the chosen dates", (days < first) | (days > (last or np.inf))),
    ]


def places_by_code(codes: Labels, areas: Sequence[str]) -> tuple[CaseLocations, Message | None]:
    """Also gives an example of any codes that are spelt differently."""
    codes = codes.tidied()
    match = match_areas(codes.names, areas)
    area = match.target[codes.codes]
    unmatched, is_blank = area == UNMATCHED, codes.where(is_unknown)
    losses = (
        Loss("No location", unmatched & is_blank),
        Loss(UNMATCHED_CODE, unmatched & ~is_blank, codes),
    )
    return CaseLocations(area, losses, np.ones(len(areas), bool)), match.example


def tally(
    population: StratifiedCounts, places: CaseLocations, groups: Mapping[str, Groups], earlier: Sequence[Loss]
) -> StratifiedCounts:
    """The population with its cases and their ledger. There are `groups` for each of its fields."""
    is_empty = (population.population == 0).all(axis=1)
    losses = [
        *earlier,
        *places.losses,
        Loss(NO_POPULATION, is_empty[places.area], Labels(places.area, population.areas)),
    ]
    for field, (unknown, not_at_risk) in _GROUP_REASONS.items():
        if field in groups:
            codes = groups[field].codes
            losses += [Loss(unknown, codes == UNKNOWN), Loss(not_at_risk, codes == NOT_AT_RISK)]
    stratum = _strata(population, groups, places.area.size)
    losses.append(Loss("No population in their stratum", stratum < 0))

    ledger, kept = Ledger(float(stratum.size)), np.ones(stratum.size, bool)
    for loss in losses:
        lost, kept = kept & loss.cases, kept & ~loss.cases
        if loss.areas is None:
            ledger = ledger.less(loss.reason, [float(lost.sum())])
        else:
            by_area = np.bincount(loss.areas.codes[lost]).astype(float)
            ledger = ledger.less(loss.reason, by_area, create_row_labeller(loss.areas.names))
    if not kept.any():
        reason = Message(max(ledger.left_out, key=lambda entry: entry.cases).reason)
        raise DataError("Not one case can be counted. The commonest reason: {reason}.", reason=reason)

    shape = population.population.shape
    cells = places.area[kept] * shape[1] + stratum[kept]
    cases = np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape).astype(float)
    cases[~places.reachable] = np.nan
    hidden = np.zeros(shape, bool)
    return replace(
        population, cases=cases, suppressed=hidden, observed=cases.sum(axis=1), all_areas=None, ledger=ledger
    )


def _strata(population: StratifiedCounts, groups: Mapping[str, Groups], cases: int) -> Integers:
    """Each case's stratum, or -1 where the population lacks that pair of sex and age."""
    if not population.fields:
        return np.zeros(cases, np.intp)
    axes = [groups[field] for field in population.fields]
    lookup = np.full([len(axis.labels) for axis in axes], -1)
    for place, stratum in enumerate(population.strata):
        lookup[tuple(axis.labels.index(label) for axis, label in zip(axes, stratum))] = place
    return lookup[tuple(axis.codes.clip(0) for axis in axes)]
