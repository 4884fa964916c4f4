"""Covariate effects as sentences, as a report table and as a coefficient layer."""

from collections.abc import Collection, Iterator
from enum import Enum
from typing import Any

import numpy as np

from ....core.glm.categories import is_category
from ....core.glm.effects import CovariateEffects
from ....core.messages import Message
from ...framework.data.report import ReportTable
from ...framework.data.result import RowLayer
from ...framework.text import format_number, tr
from ..parameters.coefficients import COEFFICIENTS


class EffectMeasure(Enum):
    RISK, ODDS, HAZARD = range(3)


RISK, ODDS, HAZARD = EffectMeasure


def format_ratio_label(measure: EffectMeasure) -> str:
    return {RISK: tr("Relative risk"), ODDS: tr("Odds ratio"), HAZARD: tr("Hazard ratio")}[measure]


def build_coefficient_layer(effects: CovariateEffects, confidence_level: float) -> RowLayer:
    terms, ratios = ["(Intercept)", *effects.names], effects.compute_ratios(confidence_level)
    values = (terms, effects.estimates, effects.standard_errors, *ratios, effects.p_values)
    return RowLayer(dict(zip(COEFFICIENTS.columns, values)))


def describe_effects(
    effects: CovariateEffects, confidence_level: float, measure: EffectMeasure, skipped_names: Collection[str] = ()
) -> list[str]:
    sentences = []
    for name, increment, (ratio, low, high) in _iterate_ratios(effects, confidence_level):
        if name not in skipped_names:
            values: dict[str, Any] = {"name": name, "measure": measure, "ratio": ratio, "low": low, "high": high}
            interval = Message("{increment}: {ratio:.3g} times, {low:.3g} to {high:.3g}", increment=increment, **values)
            sentences.append(_describe_effect(interval=interval, **values))
    return sentences


def build_effects_table(effects: CovariateEffects, confidence_level: float, measure: EffectMeasure) -> ReportTable:
    interval_label = tr("{level:percent} interval", level=confidence_level)
    rows = [
        (name, increment, format_number(ratio, ".3g"), " – ".join(format_number(limit, ".3g") for limit in limits))
        for name, increment, (ratio, *limits) in _iterate_ratios(effects, confidence_level)
    ]
    header = (tr("Covariate"), tr("For"), format_ratio_label(measure), interval_label)
    return ReportTable(tr("Covariates"), header, rows)


def describe_effects_table() -> str:
    return tr(
        "Each row compares areas that differ in that covariate and are alike in the others. 1 means no link, and 1.2 a "
        "fifth higher. If the interval includes 1, the data leave open whether there is a link."
    )


def describe_ecological_bias() -> str:
    return tr(
        "These are links between areas, not between people: the cases in an exposed area need not be the exposed "
        "people. Nor does a link show a cause, since areas differ in many other ways."
    )


def _iterate_ratios(effects: CovariateEffects, confidence_level: float) -> Iterator[tuple[str, str, list[float]]]:
    """Yield each covariate's name, its increment as text, and the ratio and limits for that increment."""
    ratios = effects.compute_ratios(confidence_level, np.append(1, effects.increments)).T.tolist()[1:]
    for name, increment, values in zip(effects.names, effects.increments, ratios):
        label = tr("against the commonest value") if is_category(name) else tr("{step:amount} more", step=increment)
        yield name, label, values


def _describe_effect(**values: Any) -> str:
    is_higher, is_lower = values["low"] > 1, values["high"] < 1
    if values["measure"] is ODDS:
        if is_higher:
            return tr("'{name}' goes with higher odds ({interval}).", **values)
        if is_lower:
            return tr("'{name}' goes with lower odds ({interval}).", **values)
        return tr("'{name}' has no clear link with the odds ({interval}).", **values)
    if is_higher:
        return tr("'{name}' goes with higher risk ({interval}).", **values)
    if is_lower:
        return tr("'{name}' goes with lower risk ({interval}).", **values)
    return tr("'{name}' has no clear link with the risk ({interval}).", **values)
