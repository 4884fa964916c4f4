"""The HTML reports of global EB and BYM2 smoothing."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...core.smoothing.global_eb import GlobalEbResult
from ...core.smoothing.posterior import compute_density_curve
from ...core.smoothing.result import Bym2Result
from ..framework.data.charts import BLUE, ORANGE, Axis, Chart, Line, Mark, Ribbon, Rule
from ..framework.data.report import Figure, Report, ReportTable
from ..framework.definitions import columns
from ..framework.text import format_number, tr
from ..shared.analyses.smoothers import AreaSmoothingResult
from ..shared.reports.effects import build_effects_table, describe_ecological_bias, describe_effects_table
from ..shared.reports.plots import build_shrinkage_plot
from ..shared.reports.smoothing import get_effect_measure


def build_smoothing_report(result: AreaSmoothingResult, findings: Sequence[str], notes: Sequence[str]) -> Report:
    areas, risk = result.areas, result.risk
    plot = build_shrinkage_plot(risk.smr, risk.rr, areas[columns.EXPECTED], areas.source.label_rows)
    report = Report(
        title=tr("What smoothing did"), layer_name=areas.source.name, findings=findings, figures=[plot], notes=notes
    )
    if isinstance(risk, Bym2Result):
        return _add_bym2_sections(report, result, risk)
    return _add_global_eb_sections(report, result, risk) if isinstance(risk, GlobalEbResult) else report


def _add_bym2_sections(report: Report, result: AreaSmoothingResult, risk: Bym2Result) -> Report:
    confidence_level = result.model.confidence_level
    method = tr(
        "{model} BYM2 (Riebler et al. 2016), by expectation propagation. Neighbours: {rule}. The area effects have a "
        "standard deviation of {sd:.2f}. Intervals are {level:percent}.",
        model=tr("Poisson") if risk.max_rr is None else tr("Binomial"),
        rule=result.model.graph_description,
        sd=risk.area_sd,
        level=confidence_level,
    )
    if not risk.effects.names:
        return replace(report, notes=[method, *report.notes])
    table = build_effects_table(risk.effects, confidence_level, get_effect_measure(risk))
    return replace(
        report, tables=[table], notes=[describe_effects_table(), describe_ecological_bias(), method, *report.notes]
    )


def _add_global_eb_sections(report: Report, result: AreaSmoothingResult, risk: GlobalEbResult) -> Report:
    model = result.model
    method = tr(
        "{model} on {area_count:,} {area_count:area|areas}, fitted by maximum likelihood; prior shape {shape}.",
        model=tr("Poisson-gamma empirical Bayes (Clayton & Kaldor 1987)")
        if risk.max_rr is None
        else tr("Beta-binomial empirical Bayes"),
        area_count=np.count_nonzero(~np.isnan(risk.rr)),
        shape=format_number(risk.prior_shape, ".4g") if math.isfinite(risk.prior_shape) else tr("infinite"),
    )
    if model.is_calibrated:
        intervals = tr(
            "The {level:percent} intervals are calibrated for the uncertainty of the prior.",
            level=model.confidence_level,
        )
    else:
        intervals = tr(
            "The {level:percent} intervals are classic: they take the prior as known, and are too narrow where cases "
            "are few.",
            level=model.confidence_level,
        )
    return replace(
        report,
        figures=[*report.figures, _build_density_plot(result)] if np.nanmin(risk.sd) > 0 else report.figures,
        tables=[_build_coefficient_table(risk, list(model.covariates))] if model.covariates else [],
        notes=[f"{method} {intervals}", *report.notes],
    )


def _build_density_plot(result: AreaSmoothingResult) -> Figure:
    """The posterior densities of the areas with the highest and the lowest expected count."""
    risk, expected = result.risk, result.areas[columns.EXPECTED]
    fitted_rows = np.flatnonzero(~np.isnan(risk.rr))
    rows = fitted_rows[np.argsort(-expected[fitted_rows], kind="stable")][[0, -1]].tolist()
    marks: list[Mark] = []
    for row, name, colour in zip(rows, result.areas.source.label_rows(rows), (BLUE, ORANGE)):
        max_rr = None if risk.max_rr is None else risk.max_rr[row]
        rr, density = compute_density_curve(risk.rr[row], risk.sd[row], max_rr=max_rr)
        label = tr("{area}: {expected:amount} cases expected", area=name, expected=expected[row])
        marks.append(Ribbon(rr, 0, density, colour=colour, opacity=0.35))
        marks.append(Line(rr, density, name=label, colour=colour, has_tooltips=False))
    marks.append(Rule(x=1, dash="dotted"))
    return Figure(
        tr("How sure are we of the largest and the smallest area?"),
        tr(
            "Each curve shows where the area's true risk may lie (its posterior density). The narrower the curve, "
            "the surer the estimate. The dotted line is the reference rate."
        ),
        Chart(Axis(tr("True relative risk")), Axis(tr("How plausible"), minimum=0, has_ticks=False), marks),
    )


def _build_coefficient_table(risk: GlobalEbResult, covariate_names: Sequence[str]) -> ReportTable:
    rows = [(name, format_number(slope, ".4g")) for name, slope in zip(covariate_names, risk.coefficients[1:])]
    heading = (
        tr("Change in log risk for one unit more")
        if risk.max_rr is None
        else tr("Change in log odds for one unit more")
    )
    return ReportTable(tr("Covariates"), (tr("Field"), heading), rows)
