"""The complete cases of a spatial regression, validated and standardised."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...arrays import Floats, Mask, raise_for_rows
from ...clusters.variable import standardise_values
from ...geometry.coordinates import Coordinates
from ...glm.design import DesignMatrix, build_design
from ...messages import DataError, Message, ParameterLabel
from ...neighbours.graph import Graph

INTERCEPT_TERM = "(Intercept)"
_MIN_EXTRA_AREA_COUNT = 10


@dataclass(frozen=True, kw_only=True)
class RegressionData:
    """`is_included` covers all input rows. The other arrays and `graph` hold only the included areas."""

    outcome: Floats
    covariates: Mapping[str, Floats]
    case_weights: Floats
    """Normalised to mean 1."""
    graph: Graph
    is_included: Mask
    exclusions: tuple[Message, ...]

    def __post_init__(self) -> None:
        if self.outcome.size < (min_area_count := len(self.covariates) + _MIN_EXTRA_AREA_COUNT):
            raise DataError(
                "This model needs at least {min_area_count} areas with every value known, but has {area_count}. Check "
                "the fields, or use fewer covariates.",
                min_area_count=min_area_count,
                area_count=self.outcome.size,
            )
        if np.ptp(self.outcome) <= 1e-12 * np.abs(self.outcome).max():
            raise DataError(
                "{field} has the same value, {value:g}, in every area. Choose another field for {parameter}.",
                value=self.outcome[0],
                parameter=ParameterLabel("FIELD"),
            )
        if np.linalg.qr(self.columns, mode="r")[-1, -1] ** 2 < 1e-10 * self.outcome.size:
            raise DataError(
                "The covariates predict {field} exactly. Remove from {parameter} any that it was calculated from.",
                parameter=ParameterLabel("COVARIATES"),
            )

    @cached_property
    def design(self) -> DesignMatrix:
        return build_design(self.outcome.size, self.covariates)

    @property
    def terms(self) -> tuple[str, ...]:
        return (INTERCEPT_TERM, *self.covariates)

    @cached_property
    def root_weights(self) -> Floats:
        return np.sqrt(self.case_weights)

    @cached_property
    def scale(self) -> float:
        return float(self.outcome.std())

    @cached_property
    def columns(self) -> Floats:
        """The design, then `outcome / scale`, with the rows multiplied by `root_weights` for equal variances."""
        return np.column_stack([self.design.matrix.T, self.outcome / self.scale]) * self.root_weights[:, None]

    @cached_property
    def to_original_units(self) -> Floats:
        """The matrix that maps coefficients of `columns` to the units of the outcome and the covariates."""
        return self.scale * self.design.to_original_units

    def compute_log_likelihood(self, sum_of_squares: float) -> float:
        """Return the log-likelihood of independent normal errors. `sum_of_squares` is on the scale of `columns`."""
        area_count = self.outcome.size
        variance = self.scale**2 * sum_of_squares / area_count
        return float(np.log(self.root_weights).sum() - area_count / 2 * (np.log(2 * np.pi * variance) + 1))


def build_regression_data(
    outcome: Floats,
    covariates: Mapping[str, Floats],
    graph: Graph,
    case_weights: Floats | None = None,
    coordinates: Coordinates | None = None,
    *,
    standardise: bool = True,
) -> RegressionData:
    """Exclude the areas with a missing value. With `standardise`, the remaining weights are row-standardised."""
    if not covariates:
        raise DataError("{parameter} is empty. Choose at least one covariate.", parameter=ParameterLabel("COVARIATES"))
    weights = np.ones(outcome.size) if case_weights is None else case_weights
    raise_for_rows(weights < 0, "{case_weights} is negative in {areas}. Choose a field such as the population.")
    missing_by_reason = [
        (Message("Outcome unknown"), ~np.isfinite(outcome)),
        *((Message("'{name}' unknown", name=name), ~np.isfinite(values)) for name, values in covariates.items()),
        (Message("Case weight unknown or zero"), ~np.isfinite(weights) | (weights == 0)),
    ]
    if coordinates is not None:
        missing_by_reason.append((Message("No shape"), ~coordinates.is_known))
    is_included, exclusions = np.ones(outcome.size, bool), []
    for reason, is_missing in missing_by_reason:
        if (rows := np.flatnonzero(is_included & is_missing)).size:
            exclusions.append(Message(reason.template, rows, **reason.values))
        is_included &= ~is_missing
    graph, weights = graph.select_subgraph(is_included), weights[is_included]
    data = RegressionData(
        outcome=outcome[is_included],
        covariates={name: values[is_included] for name, values in covariates.items()},
        case_weights=weights * weights.size / weights.sum(),
        graph=graph.standardise_rows() if standardise else graph,
        is_included=is_included,
        exclusions=tuple(exclusions),
    )
    # Called for its validation: it raises if `graph` has too few or too many links.
    standardise_values(data.outcome, graph)
    return data


def is_count_valued(outcome: Floats) -> bool:
    """Whether every finite value is a non-negative integer."""
    values = outcome[np.isfinite(outcome)]
    return bool((values >= 0).all() and (values == np.round(values)).all())
