"""Summarises a geographically weighted regression, with a map for each covariate."""

import math
import re

import numpy as np

from ...core.arrays import Floats
from ...core.regression.spatial.gwr import GwrResult, compute_aicc
from ...core.regression.spatial.gwr_significance import GwrSignificanceResult
from ...core.regression.spatial.least_squares import fit_least_squares
from ...core.regression.spatial.regression_data import RegressionData
from ...core.regression.spatial.results import ParameterEstimate
from ...core.stats.inference import SIGNIFICANCE_LEVEL
from ..framework.data.report import ReportTable
from ..framework.definitions.columns import Column
from ..framework.text import format_number, tr
from ..shared.styles import styles
from .spatial_report import SpatialRegressionSummary, format_estimate, format_p_value_cell

_MAX_SHAPEFILE_FIELD_LENGTH = 10


def summarise_gwr(
    data: RegressionData, fit: GwrResult, significance: GwrSignificanceResult, outcome_name: str
) -> SpatialRegressionSummary:
    local_columns: dict[Column, Floats] = {}
    local_styles, medians, descriptions, rows = {}, {}, [], []
    for index, term in enumerate(data.terms):
        estimate_column, error_column, p_column = (_declare_column(prefix, index, term) for prefix in ("b", "se", "p"))
        estimates, p_values = fit.estimates[:, index], significance.p_values[:, index]
        significant, variation_p = estimates[p_values <= SIGNIFICANCE_LEVEL], significance.variation_p_values[index]
        local_columns |= {estimate_column: estimates, error_column: fit.standard_errors[:, index], p_column: p_values}
        medians[term] = ParameterEstimate(value=float(np.median(estimates)), standard_error=math.nan)
        quantiles = map(format_estimate, np.quantile(estimates, (0, 0.5, 1)))
        significant_count = format_number(significant.size, ",")
        rows.append((term, estimate_column.name, *quantiles, significant_count, format_p_value_cell(variation_p)))
        # Term 0 is the intercept.
        if index:
            magnitude = float(np.median(np.abs(significant if significant.size else estimates)))
            style = styles.build_local_coefficient_style(estimate_column, p_column, magnitude)
            local_styles[tr("Local coefficient of {term}", term=term)] = style
            effect = _describe_local_effect(significant, term=term, outcome=outcome_name, count=estimates.size)
            descriptions.append(f"{effect} {_describe_variation(variation_p)}")
    header = (
        tr("Term"),
        tr("Column"),
        tr("Lowest"),
        tr("Median"),
        tr("Highest"),
        tr("Areas beyond chance"),
        tr("p-value for varying"),
    )
    return SpatialRegressionSummary(
        data=data,
        outcome_name=outcome_name,
        fitted=fit.fitted,
        estimates=medians,
        term_descriptions=descriptions,
        table=ReportTable(tr("Local coefficients"), header, rows),
        table_notes=_list_table_notes(data, fit),
        local_columns=local_columns,
        local_styles=local_styles,
    )


def _declare_column(prefix: str, index: int, term: str) -> Column:
    return Column(f"{prefix}{index}_{re.sub('[^a-z0-9]', '', term.lower())}"[:_MAX_SHAPEFILE_FIELD_LENGTH], term, "")


def _describe_local_effect(significant_estimates: Floats, **values: object) -> str:
    values |= {"positive": (significant_estimates > 0).sum(), "negative": (significant_estimates < 0).sum()}
    if values["positive"] and values["negative"]:
        return tr(
            "Beyond chance, more '{term}' goes with higher {outcome} around {positive:,} of {count:,} areas, and with "
            "lower around {negative:,}.",
            **values,
        )
    if values["positive"]:
        return tr(
            "Beyond chance, more '{term}' goes with higher {outcome} around {positive:,} of {count:,} areas.", **values
        )
    if values["negative"]:
        return tr(
            "Beyond chance, more '{term}' goes with lower {outcome} around {negative:,} of {count:,} areas.", **values
        )
    return tr("No area shows a link between '{term}' and {outcome} beyond chance.", **values)


def _describe_variation(p_value: float) -> str:
    if p_value <= SIGNIFICANCE_LEVEL:
        return tr("The coefficient varies over the map ({p:p_value}).", p=p_value)
    return tr(
        "There is no clear sign that the coefficient varies over the map ({p:p_value}): the automatic model is the "
        "stronger test of one link for the whole map.",
        p=p_value,
    )


def _list_table_notes(data: RegressionData, fit: GwrResult) -> list[str]:
    return [
        tr(
            "Each area has its own regression on the nearest {bandwidth:,} areas, in which nearer ones count more (an "
            "adaptive bisquare kernel). A coefficient is the difference in the outcome that goes with 1 more of that "
            "term, around that area.",
            bandwidth=fit.bandwidth,
        ),
        tr(
            "The p-values come from simulated maps whose neighbours are as alike as yours, and allow for testing many "
            "areas. A coloured area means a link somewhere among those nearest areas. A grey one does not show that "
            "there is none."
        ),
        tr(
            "The AICc is {aicc:,.1f}, with {parameter_count:.1f} effective parameters, against {baseline_aicc:,.1f} "
            "for least squares. Alike neighbours lower it even where no coefficient varies.",
            aicc=fit.aicc,
            parameter_count=fit.effective_parameter_count,
            baseline_aicc=compute_aicc(fit_least_squares(data).log_likelihood, len(data.terms), data.outcome.size),
        ),
    ]
