"""The design matrix: an intercept and standardised covariates, checked for collinearity."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats
from ..messages import DataError

_MIN_RESIDUAL_SD = 1e-6


@dataclass(frozen=True, kw_only=True)
class DesignMatrix:
    matrix: Floats
    """A row for each term and a column for each area. Covariates have mean 0 and sd 1."""
    names: tuple[str, ...]
    centres: Floats
    scales: Floats

    @property
    def to_original_units(self) -> Floats:
        """The matrix that maps coefficients to those of the unstandardised covariates."""
        transform = np.diag(np.append(1, 1 / self.scales))
        transform[0, 1:] = -self.centres / self.scales
        return transform

    @property
    def increments(self) -> Floats:
        """For each covariate, the increase for which its effect is reported.

        It is the power of 10 nearest the sd, but at least the smallest gap between values. For a covariate with two
        values, it is their difference.
        """
        gaps = [np.diff(np.unique(values)) for values in self.matrix[1:] * self.scales[:, None]]
        powers = 10.0 ** np.floor(np.log10(self.scales) + 0.5)
        increments = (max(gap.min(), power) if gap.size > 1 else gap.min() for gap, power in zip(gaps, powers))
        return np.array([float(f"{increment:.6g}") for increment in increments])

    def convert_to_original_units(self, coefficients: Floats) -> Floats:
        return self.to_original_units @ coefficients

    def build_rows(self, covariates: Mapping[str, ArrayLike], row_count: int) -> Floats:
        """Return the standardised terms for new values of the covariates, with a column for each term."""
        values = np.array([covariates[name] for name in self.names], float).reshape(-1, row_count).T
        return np.column_stack([np.ones(row_count), (values - self.centres) / self.scales])


def build_design(area_count: int, covariates: Mapping[str, Floats] | None = None) -> DesignMatrix:
    covariates = covariates or {}
    names = tuple(covariates)
    values = np.array(list(covariates.values()), dtype=float).reshape(len(names), area_count)
    centres, scales = values.mean(axis=1), values.std(axis=1)
    for name, centre, scale in zip(names, centres, scales):
        if scale <= 1e-12 * abs(centre):
            raise DataError(
                "The covariate '{name}' has the same value, {value:g}, in every area, so its effect cannot be "
                "estimated. Remove it.",
                name=name,
                value=centre,
            )
    standardised = (values - centres[:, None]) / scales[:, None]
    if len(names) > 1:
        _check_collinearity(standardised, names)
    matrix = np.vstack([np.ones(area_count), standardised])
    return DesignMatrix(matrix=matrix, names=names, centres=centres, scales=scales)


def _check_collinearity(standardised: Floats, names: tuple[str, ...]) -> None:
    residual_sds = np.abs(np.diag(np.linalg.qr(standardised.T, mode="r"))) / np.sqrt(standardised.shape[1])
    if (collinear := np.flatnonzero(residual_sds < _MIN_RESIDUAL_SD)).size:
        raise DataError(
            "The covariate '{name}' is collinear: it can be calculated from {other_names}. Remove one of them.",
            name=names[collinear[0]],
            other_names=", ".join(f"'{name}'" for name in names[: collinear[0]]),
        )
