"""Pairs of nearby sites, by distance band and by nearest-neighbour rank. A site may hold many people."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from scipy.spatial import cKDTree

from ..arrays import Floats, Integers
from ..geometry.coordinates import Coordinates
from ..messages import DataError, ParameterLabel
from ..neighbours.proximity import build_knn_graph

MAX_PAIR_COUNT = 10_000_000
TIE_FACTOR = 1 + 1e-9
_SAMPLE_SIZE = 400_000


def sample_distances(coordinates: Coordinates) -> Floats:
    """Return the distances of all pairs of rows or, if there are too many, of a sample with a fixed seed."""
    rng, row_count = np.random.default_rng(0), len(coordinates)
    if math.comb(row_count, 2) <= _SAMPLE_SIZE:
        return coordinates.compute_distances(*np.triu_indices(row_count, 1))
    first = rng.integers(row_count, size=_SAMPLE_SIZE)
    return coordinates.compute_distances(first, (first + rng.integers(1, row_count, _SAMPLE_SIZE)) % row_count)


def estimate_distance_quantile(coordinates: Coordinates, probability: float) -> float:
    """Return a quantile of the non-zero pairwise distances, rounded up to 2 significant figures."""
    distances = sample_distances(coordinates)
    positive = distances[distances > 0] if distances.any() else np.ptp(coordinates.points, axis=0).max(keepdims=True)
    quantile = float(np.quantile(positive, probability, method="lower"))
    unit = 10.0 ** (math.floor(math.log10(quantile)) - 1)
    return math.ceil(quantile / unit / TIE_FACTOR) * unit


def build_distance_bands(sites: Coordinates, upper_limits: Floats) -> list[sparse.csr_matrix]:
    """Return an upper triangular matrix for each band, of the pairs above the previous limit and within its own."""
    site_count, max_distance = len(sites), upper_limits[-1]
    if np.mean(sample_distances(sites) <= max_distance) * math.comb(site_count, 2) > MAX_PAIR_COUNT:
        raise DataError(
            "Over {max_count:,} pairs of locations are within {distance:amount} metres of each other. Choose a shorter "
            "distance in {parameter}, or leave it empty.",
            max_count=MAX_PAIR_COUNT,
            distance=max_distance,
            parameter=ParameterLabel("DISTANCE"),
        )
    radius = sites.to_chord(max_distance) * TIE_FACTOR
    pairs = cKDTree(sites.points).query_pairs(radius, output_type="ndarray").astype(np.int32)
    band_indices = np.searchsorted(upper_limits[:-1] * TIE_FACTOR, sites.compute_distances(*pairs.T))
    bands = (pairs[band_indices == index] for index in range(upper_limits.size))
    return [sparse.csr_matrix((np.ones(len(band)), tuple(band.T)), (site_count, site_count)) for band in bands]


@dataclass(frozen=True, kw_only=True)
class NeighbourRanks:
    """The k nearest neighbours of people at sites, averaged over every way to break ties in distance.

    Entries are pairs of sites, sorted by `first` and then by `second`. Each site is also paired with itself.
    """

    first: Integers
    second: Integers
    nearer_counts: Integers
    """The number of other people who are nearer to a person at `first` than those at `second` are."""
    tie_counts: Integers
    """The number of other people at exactly that distance."""

    @classmethod
    def from_sites(cls, sites: Coordinates, population: Integers, neighbour_count: int) -> Self:
        indices = np.arange(len(sites))
        graph = build_knn_graph(sites, min(neighbour_count, indices.size - 1))
        first, second = (np.append(indices, endpoints) for endpoints in graph.links)
        distances = sites.compute_distances(first, second)
        order = np.lexsort((distances, first))
        first, second, distances = first[order], second[order], distances[order]
        is_tie_start = np.append(True, (np.diff(first) > 0) | (distances[1:] > distances[:-1] * TIE_FACTOR))
        tie_groups, other_counts = np.cumsum(is_tie_start) - 1, population[second] - (first == second)
        offsets = np.cumsum(other_counts) - other_counts
        nearer_counts = offsets[is_tie_start][tie_groups] - offsets[first == second][first]
        tie_counts = np.bincount(tie_groups, other_counts).astype(np.intp)[tie_groups].clip(1)
        kept = np.flatnonzero(nearer_counts < neighbour_count)
        kept = kept[np.lexsort((second[kept], first[kept]))]
        return cls(
            first=first[kept], second=second[kept], nearer_counts=nearer_counts[kept], tie_counts=tie_counts[kept]
        )

    def compute_weights(self, k: int | Integers, entries: Integers | slice = slice(None)) -> Floats:
        """Return the probability that a person at `second` is among the `k` nearest to one at `first`."""
        return ((k - self.nearer_counts[entries]) / self.tie_counts[entries]).clip(0, 1)

    def build_matrix(self, k: int) -> sparse.csr_matrix:
        matrix = sparse.csr_matrix((self.compute_weights(k), (self.first, self.second)))
        matrix.eliminate_zeros()
        return matrix
