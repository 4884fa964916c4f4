"""The profile likelihood of rho for each spatial model, with the coefficients and the variance profiled out."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from ...arrays import Floats
from .regression_data import RegressionData
from .rho_search import find_first_maximum, find_maximum
from .spatial_filter import SpatialFilter


class SpatialDependence(ABC):
    determinant_power: float = 1
    """The exponent of det(I - rho W) in the likelihood."""

    def __init__(self, data: RegressionData, spatial_filter: SpatialFilter) -> None:
        self.data, self.spatial_filter, self.root_weights = data, spatial_filter, data.root_weights[:, None]

    @abstractmethod
    def compute_cross_products(self, rho: float) -> tuple[Floats, Floats]:
        """Return the cross-products of the whitened `data.columns`, and their derivatives in `rho`."""

    def filter_columns(self, rho: float) -> Floats | None:
        """Return the whitened `data.columns`, or None if the model has no innovations."""
        return None

    def compute_lag(self, columns: Floats) -> Floats:
        return self.root_weights * (self.spatial_filter.weights @ (columns / self.root_weights))

    def compute_score(self, rho: float) -> float:
        """Return the derivative of the profile log-likelihood, excluding the log determinant."""
        products, derivatives = self.compute_cross_products(rho)
        weights = compute_residual_weights(products)
        return float(-len(self.root_weights) / 2 * (weights @ derivatives @ weights) / (weights @ products @ weights))

    def estimate_rho(self) -> tuple[float, float]:
        """Return the maximum likelihood estimate, and the limit of rho that has the same sign."""
        limit = self.spatial_filter.compute_rho_limit(upper=self.compute_score(0) >= 0)
        return self._maximise_likelihood(limit), limit

    def _maximise_likelihood(self, limit: float) -> float:
        return find_maximum(lambda rho: self.compute_score(rho) / self.determinant_power, self.spatial_filter, limit)


def compute_residual_weights(products: Floats) -> Floats:
    """Return (-coefficients, 1): the linear combination of the columns that gives the least squares residuals."""
    return np.append(-np.linalg.solve(products[:-1, :-1], products[:-1, -1]), 1)


class AutoregressiveErrors(SpatialDependence):
    """y = X b + u, where u = rho W u + e."""

    @cached_property
    def lagged(self) -> Floats:
        return self.compute_lag(self.data.columns)

    @cached_property
    def _triangular_factors(self) -> list[Floats]:
        """Small matrices with the same cross-products as the columns and their lags."""
        return np.hsplit(np.linalg.qr(np.hstack([self.data.columns, self.lagged]), mode="r"), 2)

    def compute_cross_products(self, rho: float) -> tuple[Floats, Floats]:
        unlagged, lagged = self._triangular_factors
        filtered = unlagged - rho * lagged
        return filtered.T @ filtered, -2 * filtered.T @ lagged

    def filter_columns(self, rho: float) -> Floats:
        return self.data.columns - rho * self.lagged


class LaggedOutcome(AutoregressiveErrors):
    """y = rho W y + X b + e."""

    @cached_property
    def lagged(self) -> Floats:
        columns = self.data.columns
        return np.hstack([np.zeros_like(columns[:, :-1]), self.compute_lag(columns[:, -1:])])


class ConditionalErrors(SpatialDependence):
    """CAR errors, with precision I - rho W. The case weights scale both sides, so that it stays symmetric."""

    determinant_power = 0.5

    @cached_property
    def _product_terms(self) -> tuple[Floats, Floats]:
        columns = self.data.columns
        return columns.T @ columns, columns.T @ (self.spatial_filter.weights @ columns)

    def compute_cross_products(self, rho: float) -> tuple[Floats, Floats]:
        unlagged, lagged = self._product_terms
        return unlagged - rho * lagged, -lagged


class MovingAverageErrors(SpatialDependence):
    """y = X b + (I - rho W) e. The conventional parameter is minus rho."""

    determinant_power = -1

    def compute_cross_products(self, rho: float) -> tuple[Floats, Floats]:
        inverse, scales = self.spatial_filter.factorise(rho), self.root_weights
        filtered = scales * inverse(self.data.columns / scales)
        return filtered.T @ filtered, 2 * filtered.T @ (scales * inverse(self.compute_lag(filtered) / scales))

    def filter_columns(self, rho: float) -> Floats:
        return self.root_weights * self.spatial_filter.factorise(rho)(self.data.columns / self.root_weights)

    def _maximise_likelihood(self, limit: float) -> float:
        return find_first_maximum(lambda rho: self.compute_score(rho) + self.spatial_filter.compute_trace(rho), limit)
