"""Cases and controls at planar locations: the input of kernel risk surfaces and distance-based maps."""

import math
from dataclasses import KW_ONLY, dataclass, replace
from typing import Self

import numpy as np

from ..arrays import Floats, Integers
from ..clusters.unequal_risks import has_grouped_counts
from ..geometry.circles import Sites
from ..geometry.coordinates import Coordinates
from ..geometry.lattice import MIN_LOCAL_POPULATION, cap_households
from ..messages import DataError

_MIN_HOUSEHOLD_COUNT = 2 * MIN_LOCAL_POPULATION
_MIN_SITE_COUNT = 3
# More groups would slow the simulations without changing a map as smooth as the distance-based one.
_MAX_GROUP_COUNT = 2500
# Terrell's (1990) constant for a Gaussian kernel in two dimensions.
_OVERSMOOTHING_FACTOR = (625 / 384) ** (1 / 6)


@dataclass(frozen=True)
class CaseControlPoints:
    """No value is NaN."""

    x: Floats
    y: Floats
    cases: Floats
    controls: Floats
    """The non-cases."""
    _: KW_ONLY
    uses_total_denominator: bool = False
    """Whether risk is relative to `totals` instead of `controls`."""
    are_areas: bool = False
    """Whether the points are centroids, so that none is a household."""
    source_row_totals: Floats | None = None
    """The total of each input row, if rows were merged by site."""

    @classmethod
    def from_rows(
        cls, x: Floats, y: Floats, cases: Floats, controls: Floats, *, is_population: bool, are_areas: bool = False
    ) -> Self:
        """Merge the rows at each site, and check that a kernel surface of them would not disclose addresses.

        If `is_population`, `controls` includes the cases.
        """
        sites = Sites.from_coordinates(Coordinates.from_planar(x, y))
        site_cases = sites.sum_by_site(cases)
        site_controls = sites.sum_by_site(controls - cases if is_population else controls)
        is_occupied = site_cases + site_controls > 0
        site_x, site_y = sites.coordinates.points[is_occupied].T
        points = cls(
            x=site_x,
            y=site_y,
            cases=site_cases[is_occupied],
            controls=site_controls[is_occupied],
            uses_total_denominator=is_population,
            are_areas=are_areas,
            source_row_totals=controls if is_population else cases + controls,
        )
        case_count, control_count = (points.cap_households(side).sum() for side in (points.cases, points.denominators))
        if min(case_count, control_count) < _MIN_HOUSEHOLD_COUNT:
            raise DataError(
                "A surface needs at least {min_count} cases and {min_count} controls, counting each address once, but "
                "there are {case_count:amount} and {control_count:amount}. With so few, it would disclose their "
                "addresses. Check {cases}, the controls and the study region, or combine more years.",
                min_count=_MIN_HOUSEHOLD_COUNT,
                case_count=case_count,
                control_count=control_count,
            )
        if not points.controls.sum() >= 1 or site_x.size < _MIN_SITE_COUNT:
            raise DataError(
                "A surface needs at least {min_site_count} locations and 1 person who is not a case, but there are "
                "{site_count:,} and {control_count:amount}. Check the fields.",
                min_site_count=_MIN_SITE_COUNT,
                site_count=site_x.size,
                control_count=points.controls.sum(),
            )
        return points

    @property
    def totals(self) -> Floats:
        return self.cases + self.controls

    @property
    def denominators(self) -> Floats:
        return self.totals if self.uses_total_denominator else self.controls

    @property
    def is_grouped(self) -> bool:
        """Whether the input has aggregate counts, whose risks can differ, instead of a row for each person."""
        row_totals = self.totals if self.source_row_totals is None else self.source_row_totals
        return has_grouped_counts(row_totals, self._find_sites().sum_by_site(self.totals))

    @property
    def default_bandwidth(self) -> float:
        """The oversmoothing bandwidth. After `from_rows`, it does not depend on repeated locations."""
        coordinates = np.array([self.x, self.y])
        sd = coordinates.std(axis=1, ddof=1).mean()
        robust_sd = np.ptp(np.quantile(coordinates, [0.25, 0.75], axis=1), axis=0).mean() / 1.34
        sample_size = math.sqrt(np.count_nonzero(self.cases) * np.count_nonzero(self.denominators))
        return float(_OVERSMOOTHING_FACTOR * min(sd, robust_sd or sd) * sample_size ** (-1 / 6))

    def cap_households(self, counts: Floats) -> Floats:
        """Return `counts` with each household counted at most once. The points must be distinct sites."""
        return counts if self.are_areas else cap_households(counts, self.totals)

    def pool(self, min_group_size: float) -> Self:
        """Merge nearby points into groups at their weighted centroids. The grouping depends only on `totals`."""
        sites, totals = self._find_sites(), self.totals
        min_group_size = max(min_group_size, totals.sum() / _MAX_GROUP_COUNT)
        site_groups = _bisect_into_groups(sites.coordinates.points, sites.sum_by_site(totals), min_group_size)
        groups = site_groups[sites.site_of_row]
        x, y = (np.bincount(groups, totals * values) / np.bincount(groups, totals) for values in (self.x, self.y))
        cases, controls = (np.bincount(groups, counts).astype(float) for counts in (self.cases, self.controls))
        return replace(self, x=x, y=y, cases=cases, controls=controls, source_row_totals=None)

    def _find_sites(self) -> Sites:
        return Sites.from_coordinates(Coordinates.from_planar(self.x, self.y))


def _bisect_into_groups(points: Floats, populations: Floats, min_group_size: float) -> Integers:
    """Return each point's group. A group is split across its longer side while both parts reach `min_group_size`."""
    groups, group_count, stack = np.zeros(populations.size, np.intp), 0, [np.arange(populations.size)]
    while stack:
        rows = stack.pop()
        rows = rows[np.argsort(points[rows, np.ptp(points[rows], axis=0).argmax()], kind="stable")]
        cumulative = np.cumsum(populations[rows])
        smaller_part = np.minimum(cumulative, cumulative[-1] - cumulative)
        if smaller_part.max() >= min_group_size:
            stack += np.split(rows, [smaller_part.argmax() + 1])
        else:
            groups[rows] = group_count
            group_count += 1
    return groups
