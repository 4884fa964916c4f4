"""The standardised values that an autocorrelation test uses, with their neighbour graph."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats, Mask, divide_or_nan
from ..messages import DataError, Message
from ..neighbours.graph import Graph
from ..stats.counts import Counts, select_usable_counts

_MIN_AREA_COUNT = 4


@dataclass(frozen=True, kw_only=True)
class SpatialVariable:
    """`z` and `graph` contain only the areas in `is_known`. `z` has mean 0 and variance 1."""

    z: Floats
    graph: Graph
    is_known: Mask
    exclusions: tuple[Message, ...]
    notes: tuple[Message, ...] = ()
    counts: Counts | None = None
    """Set if `z` is derived from observed and expected counts."""

    @property
    def lag(self) -> Floats:
        """The weighted mean of each area's neighbours, or NaN if it has none."""
        return divide_or_nan(self.graph.weights @ self.z, self.graph.weights @ np.ones(self.z.size))


def standardise_values(values: ArrayLike, graph: Graph) -> SpatialVariable:
    floats = np.asarray(values, dtype=float)
    is_known = np.isfinite(floats)
    exclusions = () if is_known.all() else (Message("Value unknown", np.flatnonzero(~is_known)),)
    return _build_variable(floats[is_known], graph, is_known, exclusions)


def standardise_risks(
    observed: ArrayLike, expected: ArrayLike, graph: Graph, trials: ArrayLike | None = None
) -> SpatialVariable:
    """z = (SMR - overall SMR) / sqrt(between-area variance + sampling variance) (Assunção & Reis 1999)."""
    counts = select_usable_counts(observed, expected, trials)
    counts.require_comparable()
    sizes, overall_smr = counts.expected, counts.observed.sum() / counts.expected.sum()
    residuals = counts.observed / sizes - overall_smr
    unit_variances = np.full(sizes.size, overall_smr)
    if counts.trials is not None:
        unit_variances *= (1 - overall_smr * sizes / counts.trials).clip(1e-3)
    between_variance = np.average(residuals**2, weights=sizes) - unit_variances.mean() / sizes.mean()
    # Standardisation would amplify rounding errors into a pattern.
    residuals *= np.abs(residuals) > 1e-12 * overall_smr
    z = residuals / np.sqrt(max(between_variance, 0) + unit_variances / sizes)
    variable = _build_variable(z, graph, counts.is_usable, counts.exclusions)
    note = Message(
        "Areas differ no more than chance would give, so the Poisson variance, or the binomial, is used alone."
    )
    return replace(variable, notes=(note,) if between_variance <= 0 else (), counts=counts)


def _build_variable(values: Floats, graph: Graph, is_known: Mask, exclusions: tuple[Message, ...]) -> SpatialVariable:
    graph = graph.select_subgraph(is_known)
    if (linked_count := np.count_nonzero(graph.neighbour_counts)) < _MIN_AREA_COUNT:
        raise DataError(
            "This needs at least {min_count} areas that have a value and a neighbour with one, and there are {count}. "
            "Check the fields. If the areas do not touch, choose nearest neighbours or a longer distance.",
            min_count=_MIN_AREA_COUNT,
            count=linked_count,
        )
    if graph.neighbour_counts.min() == len(graph) - 1 and not graph.is_weighted:
        raise DataError(
            "Each of the {area_count:,} areas is a neighbour of every other, so near and far cannot be compared. "
            "Choose a shorter distance or fewer nearest neighbours.",
            area_count=len(graph),
        )
    scaled = values / (np.abs(values).max() or 1)
    if np.ptp(scaled) < 1e-12:
        raise DataError(
            "All {area_count:,} areas have the same value or risk, so there is no pattern to test. Check the fields.",
            area_count=values.size,
        )
    z = (scaled - scaled.mean()) / scaled.std()
    return SpatialVariable(z=z, graph=graph, is_known=is_known, exclusions=exclusions)
