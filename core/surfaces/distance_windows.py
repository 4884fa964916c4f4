"""The windows of distance-based mapping (Jeffery, Ozonoff & Pagano 2014), and their scores."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from ..arrays import Floats, Integers
from ..feedback import NULL_FEEDBACK, Feedback

_RELATIVE_TOLERANCE = 1e-10


@dataclass(frozen=True, kw_only=True)
class DistanceWindows:
    """For each cell and each point on a circle around the map, the sites at a similar distance from that point."""

    orders: list[Integers]
    """For each circle point, the site indices sorted by distance."""
    spans: list[tuple[Integers, Integers]]
    """For each circle point, the start and stop of each distinct window in that order."""
    averaging_matrix: sparse.csr_matrix
    """Maps the values of the windows to their mean for each cell."""

    @classmethod
    def from_points(
        cls,
        points: tuple[Floats, Floats],
        reference: Floats,
        cell_centres: tuple[Floats, Floats],
        circle_point_count: int,
        window_fraction: float,
        feedback: Feedback = NULL_FEEDBACK,
    ) -> Self:
        """Each window is the narrowest interval around its cell's distance with `window_fraction` of `reference`."""
        sites, cells = (x + 1j * y for x, y in (points, cell_centres))
        centre = complex(*((values.min() + values.max()) / 2 for values in cell_centres))
        directions = np.exp(2j * np.pi * np.arange(circle_point_count) / circle_point_count)
        orders, spans, window_count = [], [], 0
        window_indices = np.empty((cells.size, circle_point_count), np.int32)
        for index, circle_point in enumerate(centre + np.abs(cells - centre).max() * directions):
            feedback.set_progress(index / circle_point_count)
            distances = np.abs(sites - circle_point)
            order = np.argsort(distances)
            start, stop = _find_spans(distances[order], reference[order], window_fraction, np.abs(cells - circle_point))
            span_keys, span_indices = np.unique(start * (sites.size + 1) + stop, return_inverse=True)
            window_indices[:, index] = window_count + span_indices
            window_count += span_keys.size
            orders.append(order)
            spans.append(np.divmod(span_keys, sites.size + 1))
        weights = np.full(window_indices.size, 1 / circle_point_count, np.float32)
        row_starts = circle_point_count * np.arange(cells.size + 1)
        matrix = sparse.csr_matrix((weights, window_indices.ravel(), row_starts), (cells.size, window_count))
        return cls(orders=orders, spans=spans, averaging_matrix=matrix)

    def compute_scores(self, cases: Floats | Integers, reference: Floats | Integers) -> Floats:
        """Return, for each cell, the mean fraction of `cases` in its windows minus that of `reference`.

        The inputs have a row for each site, and may have a column for each map.
        """
        excess = cases / cases.sum(axis=0) - reference / reference.sum(axis=0)
        cumulative, window_sums = np.zeros((len(excess) + 1, *excess.shape[1:])), []
        for order, (start, stop) in zip(self.orders, self.spans):
            np.cumsum(excess[order], axis=0, out=cumulative[1:])
            window_sums.append((cumulative[stop] - cumulative[start]).astype(np.float32))
        return self.averaging_matrix @ np.concatenate(window_sums)


def _find_spans(distances: Floats, weights: Floats, fraction: float, centres: Floats) -> tuple[Integers, Integers]:
    """Return the start and stop, in the sorted `distances`, of the window around each of `centres`.

    Of the minimal runs that hold `fraction` of `weights`, the optimal one has its midpoint adjacent to the centre.
    """
    cumulative = np.cumsum(weights)
    run_ends = np.searchsorted(cumulative, cumulative - weights + fraction * cumulative[-1] * (1 - _RELATIVE_TOLERANCE))
    upper = distances[run_ends[run_ends < distances.size]]
    lower = distances[: upper.size]
    next_runs = np.searchsorted((lower + upper) / 2, centres)
    candidates = (np.maximum(next_runs - 1, 0), np.minimum(next_runs, upper.size - 1))
    half_widths = np.minimum(*(np.maximum(centres - lower[runs], upper[runs] - centres) for runs in candidates))
    half_widths += _RELATIVE_TOLERANCE * distances[-1]
    return np.searchsorted(distances, centres - half_widths), np.searchsorted(distances, centres + half_widths, "right")
