"""Summarises a spatial regression with one coefficient for each term."""

from collections.abc import Iterator

import numpy as np

from ...core.arrays import Floats
from ...core.regression.spatial.least_squares import DiagnosticsResult, has_residual_autocorrelation
from ...core.regression.spatial.models import ISLAND_TERM
from ...core.regression.spatial.regression_data import RegressionData
from ...core.regression.spatial.results import GlobalRegressionResult, ParameterEstimate
from ...core.stats.inference import SIGNIFICANCE_LEVEL
from ..framework.data.report import ReportTable
from ..framework.text import format_message, tr
from .spatial_report import SpatialRegressionSummary, format_estimate, format_p_value_cell


def summarise_global_model(
    data: RegressionData,
    fit: GlobalRegressionResult,
    diagnostics: DiagnosticsResult,
    *,
    outcome_name: str,
    model_name: str,
    is_automatic: bool,
) -> SpatialRegressionSummary:
    estimates = dict(fit.coefficients)
    if fit.dependence:
        estimates[tr("Dependence between neighbours")] = fit.dependence
    for term, impacts in (fit.impacts or {}).items():
        estimates[tr("{term}: direct impact", term=term)] = impacts.direct
        estimates[tr("{term}: indirect impact", term=term)] = impacts.indirect
        estimates[tr("{term}: total impact", term=term)] = impacts.total

    warnings = list(map(format_message, fit.warnings))
    if fit.dependence is None:
        is_misspecified = diagnostics.moran.p_value <= SIGNIFICANCE_LEVEL
    else:
        is_misspecified = not is_automatic and has_residual_autocorrelation(fit.innovations, data.graph)
    if is_misspecified:
        warnings.append(
            tr(
                "Neighbours' residuals are related in a way that this model ignores, so its intervals and p-values may "
                "mislead. Choose the automatic model.",
                misspecified_model=model_name,
            )
        )
    return SpatialRegressionSummary(
        data=data,
        outcome_name=outcome_name,
        fitted=fit.fitted,
        estimates=estimates,
        term_descriptions=[_describe_term(fit, term, values, outcome_name) for term, values in data.covariates.items()],
        table=_build_estimate_table(estimates),
        table_notes=list(_iterate_table_notes(fit, model_name, is_automatic=is_automatic)),
        warnings=warnings,
    )


def _describe_term(fit: GlobalRegressionResult, term: str, covariate: Floats, outcome_name: str) -> str:
    effect = fit.impacts[term].total if fit.impacts else fit.coefficients[term]
    # A significant effect is given as a magnitude and a direction, so its limits have no sign.
    is_significant = effect.p_value <= SIGNIFICANCE_LEVEL
    low, high = map(format_estimate, sorted(map(abs, effect.limits)) if is_significant else effect.limits)
    interval = tr("95% interval {low} to {high}, {p:p_value}", low=low, high=high, p=effect.p_value)
    values = {"term": term, "outcome": outcome_name, "size": format_estimate(abs(effect.value)), "interval": interval}
    if not is_significant:
        if fit.impacts and fit.impacts[term].direct.p_value <= SIGNIFICANCE_LEVEL:
            return tr("'{term}' has a direct impact, but its total impact may be chance ({interval}).", **values)
        return tr("There is no clear link between '{term}' and {outcome} ({interval}).", **values)
    is_positive = effect.value > 0
    if fit.impacts and is_positive:
        return tr(
            "Where '{term}' is 1 higher in an area and all around it, {outcome} is {size} higher ({interval}).",
            **values,
        )
    if fit.impacts:
        return tr(
            "Where '{term}' is 1 higher in an area and all around it, {outcome} is {size} lower ({interval}).", **values
        )
    if np.isin(covariate, (0, 1)).all():
        if is_positive:
            return tr("In areas with '{term}', {outcome} is {size} higher than in the baseline ({interval}).", **values)
        return tr("In areas with '{term}', {outcome} is {size} lower than in the baseline ({interval}).", **values)
    if is_positive:
        return tr("Where '{term}' is 1 higher, {outcome} is {size} higher ({interval}).", **values)
    return tr("Where '{term}' is 1 higher, {outcome} is {size} lower ({interval}).", **values)


def _build_estimate_table(estimates: dict[str, ParameterEstimate]) -> ReportTable:
    rows = [
        (
            term,
            format_estimate(estimate.value),
            format_estimate(estimate.standard_error),
            tr("{low} to {high}", low=format_estimate(estimate.limits[0]), high=format_estimate(estimate.limits[1])),
            format_p_value_cell(estimate.p_value),
        )
        for term, estimate in estimates.items()
    ]
    header = (tr("Term"), tr("Estimate"), tr("Standard error"), tr("95% interval"), tr("p-value"))
    return ReportTable(tr("Coefficients"), header, rows)


def _iterate_table_notes(fit: GlobalRegressionResult, model_name: str, *, is_automatic: bool) -> Iterator[str]:
    yield tr(
        "An estimate is the difference in the outcome between areas that differ by 1 in that term, and are alike in "
        "the others. If its interval includes 0, the link may be chance. The intercept is only the starting level."
    )
    if fit.dependence:
        yield tr("The dependence (rho or lambda) is above 0 where neighbours are alike, beyond covariates.")
    if fit.impacts:
        yield tr(
            "In this model, read the impacts and not the coefficients. The direct impact goes with 1 more in the area "
            "itself, and the indirect with 1 more in the other areas. The total is their sum."
        )
    if ISLAND_TERM in fit.coefficients:
        yield tr("Islands have a term of their own, so that their missing neighbours do not count as 0.")
    if is_automatic:
        yield tr(
            "This is the error model with cautious intervals. Each standard error is the larger of the model's own, "
            "and one from leaving out each eighth of the map in turn."
        )
    yield tr("Model: {model}. Its AIC is {aic:,.1f}.", model=model_name, aic=fit.aic)
