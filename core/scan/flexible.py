"""Tango and Takahashi's (2005) flexible windows: the connected subsets of a centre's nearest sites that contain it.

A subset is a bitmask with a bit for each of those sites. Bit 0 is the centre.
"""

import copy
import heapq
from collections.abc import Iterator
from typing import Self

import numpy as np
from scipy.spatial import cKDTree

from ..arrays import Floats, Integers, Mask
from ..feedback import Feedback
from ..geometry.circles import Circles
from ..messages import Message, ParameterLabel
from ..neighbours.graph import Graph
from ..parallel import map_in_parallel
from ..rates.smr import compute_binomial_tails, compute_poisson_tails
from .engine import ScanWindow
from .likelihood import ScanLikelihood
from .maxima import RunningMaxima
from .models import ScanData

_SUM_CHUNK_SIZE = 300_000
# A residual meets an integer threshold if its ceiling does, which needs a margin of 1. The rest covers float32 error.
_THRESHOLD_MARGIN = 1.05
_EXCLUDED_RESIDUAL = -1e30


def _enumerate_unions(masks: list[int]) -> np.ndarray:
    """Element i is the union of the `masks` that the bits of i select."""
    unions = [0]
    for mask in masks:
        unions += [union | mask for union in unions]
    return np.array(unions, np.int32)


class _Neighbourhood:
    """A centre's nearest sites, and the windows among them."""

    def __init__(self, sites: Integers, adjacency_masks: list[int], expected: Floats, circles: Circles) -> None:
        """`adjacency_masks` has the bitmask of each site and its neighbours."""
        self.sites, self.expected = sites, expected
        self._sizes, self._max_size = circles.sizes[sites], circles.max_size * (1 + 1e-9)
        self.bits, half = 1 << np.arange(sites.size, dtype=np.int32), sites.size // 2
        lower, upper = _enumerate_unions(adjacency_masks[:half]), _enumerate_unions(adjacency_masks[half:])
        self._dilations = (upper[:, None] | lower).ravel()

    def find_centre_components(self, masks: np.ndarray) -> np.ndarray:
        """Return the connected component of each subset that contains the centre."""
        components = masks & 1
        while not np.array_equal(components, dilated := self._dilations.take(components) & masks):
            components = dilated
        return components

    def unpack_masks(self, masks: np.ndarray) -> Mask:
        octets = masks.astype("<i4").view(np.uint8).reshape(-1, 4)
        return np.unpackbits(octets, 1, self.sites.size, "little").view(bool)

    def list_windows(self, is_allowed: Mask) -> tuple[Mask, Floats]:
        """Return the membership matrix and the expected counts of the windows of the centre and allowed sites."""
        bits = self.bits[1:][is_allowed[1:]].tolist()
        half = len(bits) // 2
        masks = (_enumerate_unions(bits[half:])[:, None] | _enumerate_unions(bits[:half]) | 1).ravel()
        members = self.unpack_masks(masks[self.find_centre_components(masks) == masks])
        if self._sizes.sum() > self._max_size:
            members = members[members @ self._sizes <= self._max_size]
        return members, members @ self.expected

    def compute_llr_bounds(self, counts: Floats, is_allowed: Mask, likelihood: ScanLikelihood, side: int) -> Floats:
        """Return each map's maximum LLR without the connectivity constraint.

        It is attained by the centre and a prefix of the other sites, sorted by observed / expected.
        """
        counts, expected = counts * is_allowed, self.expected * is_allowed
        priorities = side * counts / np.maximum(expected, 1e-100)
        priorities[:, 0] = np.inf
        order = np.argsort(-priorities, axis=1) + self.sites.size * np.arange(len(counts))[:, None]
        observed, expected = (np.cumsum(values.take(order), axis=1) for values in (counts, expected))
        return (likelihood.compute_two_sided_llr(observed, expected) * (side * (observed - expected) > 0)).max(axis=1)


class FlexibleWindows:
    """Implements `engine.WindowFamily`, for one period."""

    def __init__(self, circles: Circles, graph: Graph, max_site_count: int, restriction: float | None) -> None:
        """With a `restriction`, a window contains only sites whose own mid-p-value is under it (Tango 2008)."""
        self._circles, self._restriction = circles, restriction
        self._adjacency_lists = graph.symmetrise().weights.tolil().rows
        self._max_site_count, self._tree = min(max_site_count, len(graph)), cKDTree(circles.coordinates.points)
        self.max_expected_fraction = float(circles.max_size / circles.sizes.sum()) * (1 + 1e-9)
        self.remedy = Message(
            "Reduce {max_areas} or {simulations}, or choose the restricted scan in {shape}.",
            max_areas=ParameterLabel("MAX_AREAS"),
            simulations=ParameterLabel("SIMULATIONS"),
            shape=ParameterLabel("SHAPE"),
        )

    def reweight(self, fractions: Floats) -> Self:
        windows = copy.copy(self)
        windows.max_expected_fraction = float(np.sort(fractions)[-self._max_site_count :].sum())
        return windows

    def estimate_seconds(self, map_count: int) -> float:
        searched_count, size = map_count / (5 if self._restriction else 1), self._max_site_count
        centre_seconds = 1e-3 + 1e-7 * size * searched_count + 2**size * (5e-8 + 3e-11 * searched_count)
        return len(self._adjacency_lists) * centre_seconds

    def update_maxima(self, counts: np.ndarray, expected: Floats, maxima: RunningMaxima, feedback: Feedback) -> None:
        allowed = {side: self._find_allowed(counts[0], expected[0], maxima.likelihood, side) for side in maxima.sides}

        def scan_centre(centre: int) -> None:
            neighbourhood = self._build_neighbourhood(centre, expected[0])
            sites = neighbourhood.sites
            for side in maxima.sides:
                _scan_neighbourhood(neighbourhood, counts[0, sites].T, allowed[side][sites].T, maxima, side)

        list(map_in_parallel(scan_centre, range(len(self._adjacency_lists)), feedback))

    def find_disjoint_windows(
        self, data: ScanData, sides: tuple[int, ...], min_llr: float, feedback: Feedback
    ) -> Iterator[ScanWindow]:
        """As in FleXScan, each window is the best of all that are disjoint from the earlier ones."""
        cases, expected, likelihood = data.cases[0], data.expected[0], data.likelihood
        available = {side: self._find_allowed(cases[:, None], expected, likelihood, side)[:, 0] for side in sides}
        # Entries are (-LLR, centre, side, sites). Until a centre is searched, it has an upper bound and no sites.
        heap: list[tuple[float, int, int, list[int]]] = []
        for centre in range(cases.size):
            feedback.set_progress(0.5 * centre / cases.size)
            for side in (side for side in sides if available[side][centre]):
                neighbourhood = self._build_neighbourhood(centre, expected)
                row = neighbourhood.sites[None]
                bound = neighbourhood.compute_llr_bounds(cases[row], available[side][row], likelihood, side)[0]
                heapq.heappush(heap, (-bound - 1e-9, centre, side, []))
        while heap and -heap[0][0] > min_llr:
            feedback.set_progress(1 - 0.5 * len(heap) / cases.size / len(sides))
            _, centre, side, sites = heapq.heappop(heap)
            if sites and available[side][sites].all():
                yield ScanWindow(np.array(sites), slice(0, 1))
                for is_available in available.values():
                    is_available[sites] = False
            elif available[side][centre]:
                neighbourhood = self._build_neighbourhood(centre, expected)
                members, window_expected = neighbourhood.list_windows(available[side][neighbourhood.sites])
                llrs = likelihood.compute_llr(members @ cases[neighbourhood.sites], window_expected, side)
                if llrs.any():
                    sites = neighbourhood.sites[members[llrs.argmax()]].tolist()
                    heapq.heappush(heap, (-llrs.max(), centre, side, sites))

    def _build_neighbourhood(self, centre: int, expected: Floats) -> _Neighbourhood:
        circles, point = self._circles, self._circles.coordinates.points[centre]
        radius = min(
            self._tree.query(point, [self._max_site_count])[0][0], circles.coordinates.to_chord(circles.max_radius)
        )
        candidates = np.array(self._tree.query_ball_point(point, radius * (1 + 1e-9)))
        sites = candidates[
            np.argsort(circles.compute_sort_keys(np.array([centre]), candidates)[0])[: self._max_site_count]
        ]
        bits = {site: 1 << index for index, site in enumerate(sites.tolist())}
        masks = [bit + sum(bits.get(other, 0) for other in self._adjacency_lists[site]) for site, bit in bits.items()]
        return _Neighbourhood(sites, masks, expected[sites], circles)

    def _find_allowed(self, counts: np.ndarray, expected: Floats, likelihood: ScanLikelihood, side: int) -> Mask:
        """Return whether each of `counts`, by site and map, satisfies the restriction."""
        if self._restriction is None:
            return np.ones(counts.shape, bool)
        is_allowed = np.zeros(counts.shape, bool)
        for site in np.flatnonzero(expected > 0):
            values, inverse = np.unique(counts[site].astype(float).clip(0), return_inverse=True)
            mean = np.full(values.size, expected[site])
            if likelihood.total_trials is None:
                p_high, p_low = compute_poisson_tails(values, mean)
            else:
                trials = np.maximum(mean * likelihood.total_trials / likelihood.total_cases, values)
                p_high, p_low = compute_binomial_tails(values, mean, trials)
            is_allowed[site] = ((1 + side * (p_high - p_low)) / 2 < self._restriction)[inverse]
        return is_allowed


def _scan_neighbourhood(
    neighbourhood: _Neighbourhood, counts: np.ndarray, is_allowed: Mask, maxima: RunningMaxima, side: int
) -> None:
    """Update `maxima` with the windows of one centre. `counts` and `is_allowed` are by map and site."""
    maps = np.flatnonzero(is_allowed[:, 0])
    counts = counts[maps].astype(float)
    components = neighbourhood.find_centre_components(is_allowed[maps] @ neighbourhood.bits)
    is_reachable = neighbourhood.unpack_masks(components)
    bounds = neighbourhood.compute_llr_bounds(counts, is_reachable, maxima.likelihood, side)
    can_improve = bounds > maxima.llrs[maps] + 1e-12
    if not can_improve.any():
        return
    maps, counts, is_reachable = maps[can_improve], counts[can_improve], is_reachable[can_improve]
    members, expected = neighbourhood.list_windows(is_reachable.any(axis=0))
    weights, levels = members.astype(np.float32), maxima.find_size_levels(expected)
    residuals = np.where(is_reachable, side * (counts - neighbourhood.expected), _EXCLUDED_RESIDUAL)
    residuals[:, 0] += _THRESHOLD_MARGIN + 1e-5 * np.abs(counts - neighbourhood.expected).sum(axis=1)
    chunk_count = min(maps.size, 1 + maps.size * expected.size // _SUM_CHUNK_SIZE)
    for chunk in np.array_split(np.arange(maps.size), chunk_count):
        sums = weights @ residuals[chunk].T.astype(np.float32)
        cells = np.flatnonzero(sums > maxima.thresholds[side][:, maps[chunk]].take(levels, 0))
        windows, columns = np.divmod(cells, chunk.size)
        observed = np.einsum("ij,ij->i", members[windows], counts[chunk[columns]])
        maxima.update(maps[chunk[columns]], observed[:, None], expected[windows, None], side)
