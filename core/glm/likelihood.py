"""Maximum likelihood for overdispersed counts: the optimiser of the negative binomial and beta-binomial families.

The parameters are the coefficients b and a shape, where 1 / shape is the variance of the relative risk. An infinite
shape gives the baseline model: Poisson or binomial.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from ..messages import DataError
from .design import DesignMatrix

_MAX_ITERATIONS = 100
# A smaller increase in log-likelihood is rounding error, not overdispersion.
_MIN_IMPROVEMENT = 1e-7


@dataclass(frozen=True, kw_only=True)
class GlmResult:
    coefficients: Floats
    shape: float
    mean: Floats
    log_likelihood: float
    """Excludes constant terms, so it is comparable only between fits to the same counts."""


class GlmLikelihood(ABC):
    """The likelihood of one set of counts. A subclass supplies the formulas, and this class maximises them."""

    max_risk: Floats | None = None
    """The relative risk at which every trial is a case, or None if the family is unbounded."""
    _min_shape = 0.0

    def __init__(self, observed: Floats, expected: Floats, design: DesignMatrix) -> None:
        self.observed = observed
        self.expected = expected
        self.design = design
        self._sufficient_statistics = design.matrix @ observed

    @abstractmethod
    def evaluate(self, coefficients: Floats, shape: float) -> GlmResult: ...

    @abstractmethod
    def fit_baseline(self) -> GlmResult:
        """Maximise the likelihood with no overdispersion."""

    @abstractmethod
    def compute_risk(self, coefficients: Floats) -> Floats:
        """Return the prior mean of the relative risk."""

    @abstractmethod
    def compute_prior_cases(self, fit: GlmResult) -> float:
        """Return the prior's equivalent number of cases, in an average area."""

    @abstractmethod
    def compute_shrinkage(self, fit: GlmResult) -> Floats:
        """Return the prior's weight in each posterior mean."""

    @abstractmethod
    def compute_posterior_moments(self, predictor: Floats, shape: float) -> tuple[Floats, Floats]:
        """Return the mean and variance of each area's relative risk, given `predictor` = x'b and `shape`."""

    @abstractmethod
    def compute_variance_inflation(self, fit: GlmResult) -> Floats:
        """Return c such that each count's variance is about 1 + c / shape times that of the baseline model."""

    @abstractmethod
    def compute_score_and_information(self, fit: GlmResult) -> tuple[Floats, Floats]:
        """Return the gradient and minus the Hessian in the coefficients, at a fixed shape."""

    @abstractmethod
    def _compute_shape_derivatives(self, fit: GlmResult) -> tuple[float, float, Floats]:
        """Return the score and information of log shape, and its cross information with the coefficients."""

    @abstractmethod
    def _estimate_initial_variances(self, baseline: GlmResult) -> list[float]:
        """Return two moment estimates of 1 / shape. The second gives more weight to large areas."""

    def compute_linear_predictor(self, coefficients: Floats) -> Floats:
        """Return x'b. With no covariates it has one element, which broadcasts."""
        return coefficients @ self.design.matrix if self.design.names else coefficients

    def fit_coefficients(self, start: Floats, shape: float, tolerance: float = 1e-9) -> GlmResult:
        """Maximise the likelihood at a fixed `shape` by Newton's method."""
        fit = self.evaluate(start, shape)
        for _ in range(_MAX_ITERATIONS):
            score, information = self.compute_score_and_information(fit)
            if np.linalg.cond(information) > 1e14:
                break
            step = np.linalg.solve(information, score)
            if np.abs(step).max() < tolerance:
                return fit
            fit = self._run_line_search(fit, step, 0.0)
        raise self._build_convergence_error()

    def fit_overdispersed(self, baseline: GlmResult) -> GlmResult:
        """Maximise the likelihood over all shapes. Returns `baseline` itself if there is no overdispersion."""
        # There can be a local maximum near each initial value: one very large area that matches its expected count
        # masks the overdispersion of the others.
        best = baseline
        fitted_shapes: list[float] = []
        for variance in [value for value in self._estimate_initial_variances(baseline) if value > 0] or [0.25]:
            if all(abs(math.log(variance * shape)) > 1 for shape in fitted_shapes):
                fit = self._fit_shape(baseline, 1 / variance)
                fitted_shapes.append(fit.shape)
                if fit.log_likelihood > best.log_likelihood + _MIN_IMPROVEMENT:
                    best = fit
        return best

    def _fit_shape(self, baseline: GlmResult, initial_shape: float) -> GlmResult:
        """Apply Newton's method to the coefficients and log shape jointly."""
        # Above this shape, the model is numerically indistinguishable from the baseline.
        max_shape = 1e6 * max(baseline.mean.max(), 1.0)
        fit = self.evaluate(baseline.coefficients, min(max(initial_shape, 0.01), max_shape / 10))
        for _ in range(_MAX_ITERATIONS):
            score, information = self.compute_score_and_information(fit)
            shape_score, shape_information, cross_information = self._compute_shape_derivatives(fit)
            step, coupling = np.linalg.solve(information, np.column_stack([score, cross_information])).T
            profile_score = shape_score - cross_information @ step
            profile_information = shape_information - cross_information @ coupling
            # Where the profile likelihood is nearly flat or is convex, the step in log shape is 1.
            shape_step = profile_score / max(profile_information, abs(profile_score), 1e-300)
            step = step - coupling * shape_step
            has_shape_converged = abs(shape_step) < 1e-9 or abs(profile_score * shape_step) < 1e-15
            if has_shape_converged and np.abs(step).max() < 1e-9:
                return fit
            previous, fit = fit, self._run_line_search(fit, step, shape_step)
            if fit.shape > max_shape:
                return baseline
            if fit.shape < self._min_shape:
                return self.fit_coefficients(fit.coefficients, self._min_shape)
            # At a very large shape, rounding error dominates the derivatives, and the steps do not shrink.
            is_stalled = np.abs(step).max() < 1e-6 or fit.shape > max_shape / 1e4
            if fit.log_likelihood <= previous.log_likelihood and is_stalled:
                return fit
        raise self._build_convergence_error()

    def _run_line_search(self, fit: GlmResult, step: Floats, shape_step: float) -> GlmResult:
        """Halve the step until the log-likelihood does not decrease by more than rounding error."""
        tolerance = 1e-12 * (abs(fit.log_likelihood) + self._sufficient_statistics[0])
        step_size = min(1.0, 3 / max(np.abs(step).max(), 1e-300))
        for _ in range(30):
            with np.errstate(over="ignore", invalid="ignore"):
                trial = self.evaluate(fit.coefficients + step_size * step, fit.shape * math.exp(step_size * shape_step))
            if trial.log_likelihood >= fit.log_likelihood - tolerance:
                return trial
            step_size /= 2
        return fit

    def _build_convergence_error(self) -> DataError:
        if self.design.names:
            return DataError(
                "The effect of the covariates ({names}) cannot be estimated, usually because all the cases "
                "lie at one end of a covariate's range. Use fewer covariates.",
                names=", ".join(self.design.names),
            )
        return DataError("The model did not converge. Check {observed} and {expected} for extreme values.")
