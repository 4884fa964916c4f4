"""The warnings and findings of a smoothing run, for the log and the report."""

import math

import numpy as np

from ....core.clusters.significance import flag_by_exceedance
from ....core.feedback import Feedback
from ....core.messages import Message
from ....core.smoothing.global_eb import GlobalEbResult
from ....core.smoothing.result import Bym2Result, SmoothingResult
from ...framework.data.area_data import AreaData
from ...framework.definitions import columns
from ...framework.text import format_message, tr
from ..analyses.smoothers import AreaSmoothingResult
from .effects import ODDS, RISK, EffectMeasure, describe_effects
from .exclusions import log_exclusions


def log_smoothing_warnings(result: AreaSmoothingResult, feedback: Feedback) -> list[str]:
    """Log any fallback, exclusions, model warnings and remarks. Return all but the remarks, as a report's notes."""
    notes = []
    if reason := result.model.fallback_reason:
        notes.append(
            tr(
                "BYM2 could not be fitted, so global empirical Bayes was used. BYM2 reported: “{bym2_error}”",
                bym2_error=reason,
            )
        )
        feedback.log_warning(notes[0])
    notes += log_exclusions(result.risk.exclusions, feedback)
    for warning in result.risk.warnings if isinstance(result.risk, Bym2Result) else ():
        feedback.log_warning(warning)
        notes.append(format_message(warning))
    for remark in result.remarks:
        feedback.log_warning(Message("{reason}: {areas}.", remark.rows, reason=remark))
    return notes


def describe_smoothing(result: AreaSmoothingResult) -> list[str]:
    match result.risk:
        case GlobalEbResult() as risk:
            return _describe_global_eb(risk, has_covariates=bool(result.model.covariates))
        case Bym2Result() as risk:
            effects = describe_effects(risk.effects, result.model.confidence_level, get_effect_measure(risk))
            spatial_fraction = tr(
                "About {fraction:.0%} of the variation left is shared between neighbours.",
                fraction=risk.spatial_fraction,
            )
            return [*_describe_shrinkage(risk), *effects, spatial_fraction]
        case risk:
            return _describe_shrinkage(risk)


def describe_exceedance(areas: AreaData, threshold: float) -> Message:
    """Count the areas that are very likely above or below `threshold`. Predicted areas do not count."""
    probabilities = areas[columns.EXCEED]
    if columns.PREDICTED in areas:
        probabilities = np.where(areas[columns.PREDICTED] == 1, np.nan, probabilities)
    flags = flag_by_exceedance(probabilities, 0.95)
    return Message(
        "Areas over 95% likely to lie above a relative risk of {threshold:g}: {high:,}. Below it: {low:,}.",
        threshold=threshold,
        high=flags.is_high.sum(),
        low=flags.is_low.sum(),
    )


def get_effect_measure(risk: SmoothingResult) -> EffectMeasure:
    return RISK if risk.max_rr is None else ODDS


def _describe_shrinkage(risk: SmoothingResult) -> list[str]:
    rr = risk.rr[~np.isnan(risk.smr)]
    return [
        tr(
            "Smoothed risk runs from {low:.2f} to {high:.2f}; the raw SMR ran from {smr_low:.2f} to {smr_high:.2f}.",
            low=rr.min(),
            high=rr.max(),
            smr_low=np.nanmin(risk.smr),
            smr_high=np.nanmax(risk.smr),
        ),
        tr(
            "In a typical area, its own cases carry {weight:.0%} of the weight and the other areas the rest.",
            weight=1 - np.nanmedian(risk.shrinkage),
        ),
    ]


def _describe_global_eb(risk: GlobalEbResult, *, has_covariates: bool) -> list[str]:
    if math.isfinite(risk.prior_shape):
        sentences = _describe_shrinkage(risk)
    elif has_covariates:
        sentences = [tr("There is no extra variation beyond the covariates: each area gets the risk they predict.")]
    elif np.nanmax(risk.rr) - np.nanmin(risk.rr) > 1e-6:
        sentences = [
            tr(
                "There is no extra variation: the areas differ no more than chance would give, so each gets the "
                "overall odds ratio of {odds_ratio:.2f}. As a relative risk, that differs with the expected "
                "proportion.",
                odds_ratio=math.exp(risk.coefficients[0]),
            )
        ]
    else:
        sentences = [
            tr(
                "There is no extra variation: the areas differ no more than chance would give, so each gets the "
                "overall risk of {overall_risk:.2f}.",
                overall_risk=np.nanmax(risk.rr),
            )
        ]
    if has_covariates:
        sentences.append(tr("The map includes the covariates' effect. The risk left after them is in rr_resid."))
    return sentences
