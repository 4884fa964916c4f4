"""The table of smoothers, and the analysis that adds smoothed relative risk to areas."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ....core.arrays import Floats
from ....core.feedback import Feedback
from ....core.latent.errors import ModelFitError
from ....core.messages import Message
from ....core.smoothing.global_eb import fit_global_eb
from ....core.smoothing.quantiles import format_quantiles
from ....core.smoothing.result import Bym2Result, LocalEbResult, SmoothingResult
from ...framework.data.area_data import AreaData
from ...framework.data.provenance import Provenance
from ...framework.definitions import columns
from ...framework.definitions.columns import Column
from .count_model import get_trials
from .exceedance import build_exceedance_columns

if TYPE_CHECKING:
    from ....core.neighbours.graph import Graph


# These two import scipy's sparse and interpolation modules, which would double the time of a first run of global EB.
def _fit_local_eb(observed: Floats, expected: Floats, **options: Any) -> SmoothingResult:
    from ....core.smoothing.local_eb import fit_local_eb

    return fit_local_eb(observed, expected, **options)


def _fit_bym2(observed: Floats, expected: Floats, **options: Any) -> SmoothingResult:
    from ....core.smoothing.bym2 import fit_bym2

    return fit_bym2(observed, expected, **options)


@dataclass(frozen=True, kw_only=True)
class Smoother:
    tool_id: str
    title: str
    """The tool's English title, for history entries."""
    method_name: Message
    fit: Callable[..., SmoothingResult]
    needs_graph: bool
    accepts_covariates: bool


GLOBAL_EB = Smoother(
    tool_id="globaleb",
    title="Global EB Smoothing",
    method_name=Message("global empirical Bayes"),
    fit=fit_global_eb,
    needs_graph=False,
    accepts_covariates=True,
)
LOCAL_EB = Smoother(
    tool_id="localeb",
    title="Local EB Smoothing",
    method_name=Message("local empirical Bayes"),
    fit=_fit_local_eb,
    needs_graph=True,
    accepts_covariates=False,
)
BYM2 = Smoother(
    tool_id="bym",
    title="Bayesian Smoothing (BYM2)",
    method_name=Message("the Bayesian BYM2 model"),
    fit=_fit_bym2,
    needs_graph=True,
    accepts_covariates=True,
)
SMOOTHERS = {smoother.tool_id: smoother for smoother in (GLOBAL_EB, LOCAL_EB, BYM2)}
"""In the order of the options of Make a Disease Map's SMOOTHING."""


@dataclass(frozen=True, kw_only=True)
class SmoothingModel:
    """A smoother with all of its inputs except the counts, so that it can be refitted to other counts."""

    smoother: Smoother
    covariates: Mapping[str, Floats] = field(default_factory=dict)
    graph: Graph | None = None
    graph_description: str = ""
    confidence_level: float = 0.95
    is_calibrated: bool = True
    """Applies to global EB only."""
    allows_fallback: bool = False
    fallback_reason: Message | None = None
    """Set if global EB has replaced BYM2."""

    def fit(self, observed: Floats, expected: Floats, trials: Floats | None, feedback: Feedback) -> SmoothingResult:
        options: dict[str, Any] = {"trials": trials, "confidence_level": self.confidence_level, "feedback": feedback}
        if self.smoother.needs_graph:
            options["graph"] = self.graph
        if self.smoother.accepts_covariates:
            options["covariates"] = self.covariates
        if self.smoother is GLOBAL_EB:
            options["calibrated"] = self.is_calibrated
        return self.smoother.fit(observed, expected, **options)

    def create_fallback(self, error: ModelFitError) -> Self:
        """Return the global EB model with the same covariates, or raise `error` unless `allows_fallback` is set."""
        if not self.allows_fallback:
            raise error
        return replace(self, smoother=GLOBAL_EB, allows_fallback=False, fallback_reason=error.message)


@dataclass(frozen=True, kw_only=True)
class AreaSmoothingResult:
    areas: AreaData
    model: SmoothingModel
    """The model that was fitted, after any fallback."""
    risk: SmoothingResult
    remarks: tuple[Message, ...]
    """Notes on areas whose result comes from a fallback or a prediction. They are also in `areas.exclusions`."""


def smooth_areas(
    areas: AreaData, model: SmoothingModel, feedback: Feedback, *, rate_per: float, threshold: float | None = None
) -> AreaSmoothingResult:
    """Add the smoothed risk columns, and with a `threshold` also the exceedance columns."""
    counts = areas[columns.OBSERVED], areas[columns.EXPECTED], get_trials(areas)
    try:
        risk = model.fit(*counts, feedback)
    except ModelFitError as error:
        model = model.create_fallback(error)
        risk = model.fit(*counts, feedback)
    if model.graph_description:
        areas = areas.add_run_metadata({"neighbours": model.graph_description})
    if model.fallback_reason:
        areas = areas.add_run_metadata({"smoother": model.smoother.tool_id})

    values: dict[Column, Any] = build_risk_columns(risk, has_covariates=bool(model.covariates))
    remarks = tuple(risk.fallbacks) if isinstance(risk, LocalEbResult) else ()
    if isinstance(risk, Bym2Result):
        values |= {columns.RR_QUANTILES: format_quantiles(risk.quantiles), columns.PREDICTED: risk.is_predicted}
        if risk.is_predicted.any():
            remarks = (Message("Predicted, with no count of its own", np.flatnonzero(risk.is_predicted)),)
    if threshold is not None:
        values |= build_exceedance_columns(risk.compute_exceedance(threshold), threshold)
    if columns.AT_RISK in areas:
        values[columns.RR_RATE] = risk.compute_rate(areas[columns.EXPECTED], areas[columns.AT_RISK]) * rate_per
    areas = areas.add_columns(values, [*risk.exclusions, *remarks])
    return AreaSmoothingResult(areas=areas, model=model, risk=risk, remarks=remarks)


def build_risk_columns(risk: SmoothingResult, *, has_covariates: bool) -> dict[Column, Floats]:
    values = {
        columns.RR: risk.rr,
        columns.RR_SD: risk.sd,
        columns.RR_MEDIAN: risk.median,
        columns.RR_LOW: risk.low,
        columns.RR_HIGH: risk.high,
        columns.SHRINKAGE: risk.shrinkage,
    }
    if has_covariates:
        values[columns.RR_RESID] = risk.residual_rr
    if risk.max_rr is not None:
        values[columns.RR_MAX] = risk.max_rr
    return values


def find_last_smoothing(provenance: Provenance) -> tuple[Smoother, dict[str, Any]]:
    """Return the smoother that ran last, after any fallback, and its run's settings. The default is global EB."""
    tool_id, settings = provenance.find_last_run(list(SMOOTHERS))
    return SMOOTHERS.get(str(settings.get("smoother")), SMOOTHERS[tool_id]), settings
