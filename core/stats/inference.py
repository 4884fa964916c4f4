"""Monte Carlo p-values and false discovery rate adjustment."""

import numpy as np

from ..arrays import Floats
from ..messages import DataError, ParameterLabel

SIGNIFICANCE_LEVEL = 0.05


def compute_monte_carlo_p_value(statistic: float, simulated: Floats) -> float:
    """(k + 1) / (R + 1), where k of the R `simulated` values are at least `statistic` (Hope 1968)."""
    tolerance = 1e-9 * max(1.0, abs(statistic))
    return (int(np.count_nonzero(simulated >= statistic - tolerance)) + 1) / (simulated.size + 1)


def compute_monte_carlo_p_values(statistics: Floats, simulated: Floats, tolerance: float = 1e-9) -> Floats:
    """`compute_monte_carlo_p_value` for each of `statistics`. Values within the relative `tolerance` are ties."""
    thresholds = statistics - tolerance * np.maximum(1, np.abs(statistics))
    return (simulated.size + 1 - np.searchsorted(np.sort(simulated), thresholds)) / (simulated.size + 1)


def compute_fdr_p_values(p_values: Floats) -> Floats:
    """The adjusted p-value of rank i, which is the minimum of n p(j) / j over j >= i (Benjamini & Hochberg 1995)."""
    # Importing scipy.stats for `false_discovery_control` would double the time of a first SMR run.
    descending_order = np.argsort(p_values)[::-1]
    ranks = np.arange(p_values.size, 0, -1)
    adjusted = np.empty_like(p_values)
    adjusted[descending_order] = np.minimum.accumulate(p_values[descending_order] * (p_values.size / ranks))
    return adjusted


def validate_simulation_count(simulation_count: int, max_simulation_count: float) -> None:
    if simulation_count > max_simulation_count:
        raise DataError(
            "{parameter} is {value:,}, but the maximum for this input is {maximum:,}. Reduce it, or analyse fewer "
            "features at once.",
            parameter=ParameterLabel("SIMULATIONS"),
            value=simulation_count,
            maximum=int(max_simulation_count),
        )
