"""Local Moran's I (Anselin 1995) and Gi* (Ord & Getis 1995)."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Mask, expand_to_all_rows
from ..feedback import NULL_FEEDBACK, Feedback
from ..messages import Message
from ..rates.smr import compute_binomial_tails, compute_poisson_tails
from ..stats.inference import compute_fdr_p_values
from .conditional_permutation import compute_conditional_p_values
from .variable import SpatialVariable


@dataclass(frozen=True, kw_only=True)
class LocalAutocorrelationResult:
    """Values are NaN for an area with no value or no neighbour."""

    z: Floats
    lag: Floats
    """The weighted mean of the neighbours' `z`."""
    gi_star: Floats
    p_value: Floats
    """Two-sided, and shared by both statistics: given the area's own value, each is monotonic in `lag`."""
    p_fdr: Floats
    is_upper_tail: Mask
    exclusions: tuple[Message, ...]

    @property
    def lisa(self) -> Floats:
        return self.z * self.lag

    def classify_quadrants(self, is_significant: Mask) -> list[Mask]:
        """Return the masks high-high, low-low, low-high and high-low, where the second term is the neighbours'."""
        high, low = is_significant & self.is_upper_tail, is_significant & ~self.is_upper_tail
        return [high & (self.z > 0), low & (self.z <= 0), high & (self.z <= 0), low & (self.z > 0)]

    def classify_hot_spots(self, is_significant: Mask) -> list[Mask]:
        """Return the masks of hot and cold spots. An area whose Gi* and tail disagree in sign is in neither."""
        high, low = is_significant & self.is_upper_tail, is_significant & ~self.is_upper_tail
        return [high & (self.gi_star > 0), low & (self.gi_star < 0)]


def compute_local_autocorrelation(
    variable: SpatialVariable, simulation_count: int, seed: int, feedback: Feedback = NULL_FEEDBACK
) -> LocalAutocorrelationResult:
    z, graph = variable.z, variable.graph
    has_neighbours = graph.neighbour_counts > 0
    is_tested = variable.is_known.copy()
    is_tested[variable.is_known] = has_neighbours
    tails = compute_conditional_p_values(z, graph, simulation_count, seed, feedback)
    p_high, p_low = (tail[has_neighbours] for tail in tails)
    p_value = np.minimum(1, 2 * np.minimum(p_high, p_low))
    conservative_p_value = np.maximum(p_value, _compute_count_p_values(variable, has_neighbours, p_high < p_low))
    exclusions, islands = variable.exclusions, np.flatnonzero(variable.is_known & ~is_tested)
    if islands.size:
        exclusions += (Message("No neighbour with a value", islands),)
    return LocalAutocorrelationResult(
        z=expand_to_all_rows(z[has_neighbours], is_tested),
        lag=expand_to_all_rows(variable.lag[has_neighbours], is_tested),
        gi_star=expand_to_all_rows(_compute_gi_star(variable, has_neighbours), is_tested),
        p_value=expand_to_all_rows(p_value, is_tested),
        p_fdr=expand_to_all_rows(compute_fdr_p_values(conservative_p_value), is_tested),
        is_upper_tail=expand_to_all_rows(p_low - p_high, is_tested) > 0,
        exclusions=exclusions,
    )


def _compute_gi_star(variable: SpatialVariable, has_neighbours: Mask) -> Floats:
    """Gi* = Σ w z / sqrt((n Σ w² - (Σ w)²) / (n - 1)). The area's own weight is the maximum of its neighbours'."""
    z, matrix = variable.z, variable.graph.weights
    weights, starts = matrix.data, matrix.indptr[:-1][has_neighbours]
    self_weights = np.maximum.reduceat(weights, starts)
    weight_sums = np.add.reduceat(weights, starts) + self_weights
    variance = (z.size * (np.add.reduceat(weights**2, starts) + self_weights**2) - weight_sums**2) / (z.size - 1)
    sums = (matrix @ z)[has_neighbours] + self_weights * z[has_neighbours]
    return sums / np.sqrt(np.where(variance > 1e-9 * self_weights**2, variance, np.inf))


def _compute_count_p_values(variable: SpatialVariable, has_neighbours: Mask, is_upper_tail: Mask) -> Floats | float:
    """Return the two-sided Poisson or binomial p-value of the neighbours' total cases, or 0 without counts.

    Permutation assumes that areas are exchangeable. Adjacent areas with small populations are not, and a few zeros or
    two single cases among them would be significant.
    """
    if variable.counts is None:
        return 0.0
    counts, adjacency = variable.counts, variable.graph.to_unweighted().weights[has_neighbours]
    observed = adjacency @ counts.observed
    expected = adjacency @ counts.expected * (counts.observed.sum() / counts.expected.sum())
    if counts.trials is None:
        p_high, p_low = compute_poisson_tails(observed, expected)
    else:
        trials = adjacency @ counts.trials
        p_high, p_low = compute_binomial_tails(observed, np.minimum(expected, trials * (1 - 1e-9)), trials)
    return np.minimum(1, 2 * np.where(is_upper_tail, p_high, p_low))
