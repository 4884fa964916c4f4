"""The tidy table: a row for each area and stratum, and totals only where they add something."""

from dataclasses import dataclass

import numpy as np

from .. import exclusion_reasons
from ..arrays import Floats
from ..messages import Message
from .area_counts import StratifiedCounts
from .words import AREA, TOTAL


@dataclass(frozen=True)
class Tidy:
    keys: dict[str, list[str]]
    cases: Floats
    population: Floats
    exclusions: tuple[Message, ...]


def tidy_rows(counts: StratifiedCounts) -> Tidy:
    areas, strata = list(counts.areas), [*counts.strata, (TOTAL,) * len(counts.fields)]
    fills_in = np.isnan(counts.cases).any(axis=1) & ~np.isnan(counts.observed)
    cases = np.column_stack([counts.cases, counts.observed])
    population = np.column_stack([counts.population, counts.population.sum(axis=1)])
    suppressed = np.column_stack([counts.suppressed, np.zeros_like(fills_in)])
    written = np.column_stack([np.ones(counts.cases.shape, bool), fills_in])
    if counts.all_areas:
        areas.append(TOTAL)
        cases, population = (np.vstack([cells, [*row, 0]]) for cells, row in zip((cases, population), counts.all_areas))
        suppressed = np.vstack([suppressed, [False] * len(strata)])
        written = np.vstack([written, [True] * len(counts.strata) + [False]])

    area, stratum = np.nonzero(written)
    keys = {AREA: np.array(areas, object)[area].tolist()}
    for place, field in enumerate(counts.fields):
        keys[field] = np.array([labels[place] for labels in strata], object)[stratum].tolist()
    cases, population, suppressed = cases[written], population[written], suppressed[written]
    causes = (
        (exclusion_reasons.SUPPRESSED, suppressed & np.isnan(cases)),
        (exclusion_reasons.CASES_UNKNOWN, np.isnan(cases)),
        (exclusion_reasons.POPULATION_UNKNOWN, np.isnan(population)),
    )
    return Tidy(keys, cases, population, tuple(Message(reason, np.flatnonzero(rows)) for reason, rows in causes))
