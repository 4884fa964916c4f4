"""Counts aggregated by distinct location, and their simulation under the null hypothesis."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..arrays import Floats, expand_to_all_rows
from ..feedback import Feedback
from ..geometry.circles import Sites
from ..geometry.coordinates import Coordinates
from ..messages import DataError, ParameterLabel
from ..parallel import simulate_in_parallel
from ..stats.counts import Counts, select_usable_counts
from ..stats.sampling import sample_multinomial
from .unequal_risks import UnequalRisks, fit_unequal_risks

_BATCH_CELL_COUNT, _TASK_CELL_COUNT = 25_000_000, 500_000
_MAX_BATCH_SIZE = 1000

type MapBatches = Iterator[tuple[NDArray[Any], Feedback]]
"""Arrays with a row for each site and a column for each map, each with the subtask for processing it."""


@dataclass(frozen=True, kw_only=True)
class SiteCounts:
    """Areas with the same centre are summed, and `expected` is scaled to the observed total."""

    areas: Counts
    sites: Sites
    observed: Floats
    expected: Floats
    unequal_risks: UnequalRisks | None = None
    """None unless the allowance for overdispersion is requested and the counts are overdispersed."""

    @property
    def case_count(self) -> int:
        return round(float(self.observed.sum()))

    def expand_to_areas(self, values: NDArray[Any]) -> Floats:
        """Return each area's site's value, or NaN for an excluded area."""
        return expand_to_all_rows(values[self.sites.site_of_row], self.areas.is_usable)

    def sample_null_maps(self, simulation_count: int, seed: int, feedback: Feedback) -> MapBatches:
        """Sample multinomial counts with `case_count` trials and probabilities proportional to `expected`."""
        case_count = self.case_count

        def sample_maps(map_count: int, stream: np.random.Generator) -> NDArray[Any]:
            maps = sample_multinomial(self.expected, case_count, map_count, stream)
            return maps.T.astype(np.min_scalar_type(case_count), order="C")

        return self._sample_batches(sample_maps, simulation_count, np.random.default_rng(seed), feedback)

    def sample_residual_maps(
        self, risks: UnequalRisks, simulation_count: int, seed: int, feedback: Feedback
    ) -> MapBatches:
        """Sample the weighted residuals of maps with unequal risks, as float32."""

        def sample_maps(map_count: int, stream: np.random.Generator) -> NDArray[Any]:
            return risks.sample_residuals(map_count, stream).astype(np.float32, order="C")

        return self._sample_batches(sample_maps, simulation_count, np.random.default_rng([seed, 1]), feedback)

    def _sample_batches(
        self,
        sample_maps: Callable[[int, np.random.Generator], NDArray[Any]],
        simulation_count: int,
        rng: np.random.Generator,
        feedback: Feedback,
    ) -> MapBatches:
        batch_size = min(_MAX_BATCH_SIZE, 1 + _BATCH_CELL_COUNT // self.expected.size)
        task_size = 1 + _TASK_CELL_COUNT // self.expected.size
        for start in range(0, simulation_count, batch_size):
            stop = min(start + batch_size, simulation_count)
            subtask = feedback.create_subtask(start / simulation_count, stop / simulation_count)
            task_sizes = [min(task_size, stop - offset) for offset in range(start, stop, task_size)]
            tasks = simulate_in_parallel(sample_maps, task_sizes, rng, subtask.create_subtask(0, 0.2))
            yield np.hstack(list(tasks)), subtask.create_subtask(0.2, 1)


def aggregate_by_site(
    observed: ArrayLike, expected: ArrayLike, coordinates: Coordinates, *, overdispersion: bool = False
) -> SiteCounts:
    areas = select_usable_counts(observed, expected).exclude_areas(~coordinates.is_known, "No shape")
    areas.require_comparable(2)
    sites, total = Sites.from_coordinates(coordinates.select_rows(areas.is_usable)), areas.observed.sum()
    if len(sites.coordinates) < 3:
        raise DataError(
            "These tests need areas at 3 or more different places, but {parameter} has {site_count}. Check the layer's "
            "shapes.",
            parameter=ParameterLabel("INPUT"),
            site_count=len(sites.coordinates),
        )
    if round(total) < 2:
        raise DataError(
            "{observed} adds up to {total:amount}, and fewer than 2 cases cannot cluster. Check the field, or add up "
            "years.",
            total=total,
        )
    site_observed = sites.sum_by_site(areas.observed)
    site_expected = sites.sum_by_site(areas.expected * (total / areas.expected.sum()))
    risks = fit_unequal_risks(site_observed, site_expected) if overdispersion else None
    return SiteCounts(areas=areas, sites=sites, observed=site_observed, expected=site_expected, unequal_risks=risks)
