"""The findings, warnings and report of Count Regression."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...core.clusters.moran import MoranResult
from ...core.regression.count_regression import CountRegressionResult, CovariateCurve
from ..framework.data.charts import Axis, Chart, Line, Ribbon, Rule
from ..framework.data.report import Figure, Report, ReportTable
from ..framework.text import format_message, format_number, tr
from ..shared.reports import effects
from .model_types import CountFamily

_MAX_DISPERSION = 1.3


@dataclass(frozen=True, kw_only=True)
class CountRegressionSummary:
    fit: CountRegressionResult
    family: CountFamily
    has_area_effects: bool
    confidence_level: float
    moran: MoranResult | None
    """The test of the residuals."""

    @property
    def _measure(self) -> effects.EffectMeasure:
        return effects.ODDS if self.family == CountFamily.BINOMIAL else effects.RISK

    def list_warnings(self) -> list[str]:
        fit, warnings = self.fit, list(map(format_message, self.fit.warnings))
        if self.moran and self.moran.is_clustered and not self.has_area_effects:
            warnings.append(
                tr(
                    "Neighbours' residuals are alike, so these intervals are too narrow. Tick the area effects.",
                    residual_p=self.moran.p_value,
                )
            )
        if fit.area_model is None and self.family != CountFamily.NEGATIVE_BINOMIAL and fit.dispersion > _MAX_DISPERSION:
            warnings.append(
                tr(
                    "The counts vary {dispersion:.1f} times as much as this model allows, so these intervals are too "
                    "narrow. Choose the negative binomial, or tick the area effects.",
                    dispersion=fit.dispersion,
                )
            )
        return warnings

    def list_findings(self) -> list[str]:
        spline_names = [curve.name for curve in self.fit.curves]
        lines = effects.describe_effects(self.fit.effects, self.confidence_level, self._measure, spline_names)
        lines += [tr("'{name}' has a curve, which the report draws.", name=name) for name in spline_names]
        lines = lines or [tr("The model has no covariates. Its criterion is the one for others to beat.")]
        return [*lines, effects.describe_ecological_bias()]

    def build_report(self, layer_name: str, exclusion_notes: Sequence[str]) -> Report:
        tables, notes = [self._build_diagnostics_table()], [effects.describe_effects_table()]
        if self.fit.effects.names:
            tables.insert(0, effects.build_effects_table(self.fit.effects, self.confidence_level, self._measure))
        if self.fit.curves:
            notes.append(tr("For a curve, the row gives its overall slope."))
        return Report(
            title=tr("What goes with risk?"),
            layer_name=layer_name,
            findings=[*self.list_warnings(), *self.list_findings()],
            figures=list(map(self._build_curve_figure, self.fit.curves)),
            tables=tables,
            notes=[*notes, self._describe_method(), *exclusion_notes],
        )

    def _build_diagnostics_table(self) -> ReportTable:
        rows = [
            (tr("Criterion (lower is better)"), format_number(self.fit.information_criterion, ".1f")),
            (tr("Variation beyond the covariates (1 is chance)"), format_number(self.fit.dispersion, ".2f")),
        ]
        if self.moran:
            statistic = f"{format_number(self.moran.index.i, '.3f')} ({format_number(self.moran.p_value, 'p_value')})"
            rows.append((tr("Moran's I of what the covariates leave"), statistic))
        if self.fit.area_model and self.has_area_effects:
            share = format_number(self.fit.area_model.spatial_fraction, ".0%")
            rows.append((tr("Share of the area effects that neighbours have in common"), share))
        return ReportTable(tr("Checks"), (tr("Measure"), tr("Value")), rows)

    def _describe_method(self) -> str:
        family = (tr("Negative binomial"), tr("Poisson"), tr("Binomial"))[self.family]
        values = {"family": family, "count": np.count_nonzero(~np.isnan(self.fit.fitted))}
        if self.fit.area_model is None:
            return tr("{family} regression on {count:,} areas, by maximum likelihood.", **values)
        if self.has_area_effects:
            return tr(
                "{family} regression on {count:,} areas, Bayesian, with smooth and independent area effects.", **values
            )
        return tr("{family} regression on {count:,} areas, Bayesian, with independent area effects.", **values)

    def _build_curve_figure(self, curve: CovariateCurve) -> Figure:
        estimate, low, high = curve.compute_ratios(self.confidence_level)
        marks = [
            Ribbon(curve.values, low, high, colour="#abd9e9", opacity=0.8),
            Rule(y=1, dash="dotted"),
            Line(curve.values, estimate, colour="#313695"),
        ]
        caption = tr(
            "Compared with the average area, with the other covariates held the same. The band is the {level:percent} "
            "interval; it widens where few areas lie.",
            level=self.confidence_level,
        )
        chart = Chart(Axis(curve.name), Axis(effects.format_ratio_label(self._measure)), marks)
        return Figure(tr("Risk against '{name}'", name=curve.name), caption, chart)
