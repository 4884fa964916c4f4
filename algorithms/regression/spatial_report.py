"""The parts of Spatial Regression's results that every model has."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ...core.arrays import Floats, expand_to_all_rows
from ...core.clusters.variable import SpatialVariable
from ...core.messages import Message
from ...core.regression.spatial.least_squares import DiagnosticsResult, fit_least_squares
from ...core.regression.spatial.regression_data import RegressionData
from ...core.regression.spatial.results import ParameterEstimate
from ..framework.data.area_data import AreaData, ColumnValues
from ..framework.data.report import Report, ReportTable
from ..framework.data.result import AreaLayer, RowLayer
from ..framework.data.style import Style
from ..framework.definitions import columns
from ..framework.text import format_message, format_number, tr
from ..shared.reports.plots import build_moran_plot
from ..shared.styles import styles

ECOLOGICAL_BIAS_NOTE = Message("An association between areas is not one between people, and does not show a cause.")


@dataclass(frozen=True, kw_only=True)
class SpatialRegressionSummary:
    """Arrays have a value for each included area."""

    data: RegressionData
    outcome_name: str
    fitted: Floats
    estimates: Mapping[str, ParameterEstimate]
    term_descriptions: Sequence[str]
    table: ReportTable
    table_notes: Sequence[str]
    warnings: Sequence[str] = ()
    local_columns: ColumnValues = field(default_factory=dict)
    local_styles: Mapping[str, Style] = field(default_factory=dict)

    @property
    def residuals(self) -> Floats:
        return self.data.outcome - self.fitted

    def list_findings(self) -> list[str]:
        return [*self.term_descriptions, format_message(ECOLOGICAL_BIAS_NOTE)]

    def build_area_layer(self, areas: AreaData) -> AreaLayer:
        included = {columns.FITTED: self.fitted, columns.RESIDUAL: self.residuals, **self.local_columns}
        expanded = {column: expand_to_all_rows(values, self.data.is_included) for column, values in included.items()}
        return AreaLayer(
            areas.add_columns(expanded, self.data.exclusions),
            styles.build_residual_style(float(self.residuals.std())),
            name=next(iter(self.local_styles), ""),
            named_styles=self.local_styles,
        )

    def build_coefficient_layer(self) -> RowLayer:
        rows = [(term.value, term.standard_error, *term.limits, term.p_value) for term in self.estimates.values()]
        numeric = (columns.ESTIMATE, columns.STD_ERROR, columns.ESTIMATE_LOW, columns.ESTIMATE_HIGH, columns.P_VALUE)
        return RowLayer({columns.TERM: list(self.estimates), **dict(zip(numeric, np.transpose(rows)))})

    def build_report(
        self, areas: AreaData, diagnostics: DiagnosticsResult, warnings: Sequence[str], notes: Sequence[str]
    ) -> Report:
        z = (self.residuals - self.residuals.mean()) / self.residuals.std()
        variable = SpatialVariable(z=z, graph=self.data.graph, is_known=self.data.is_included, exclusions=())
        baseline_note = tr(
            "Least squares explains {r_squared:.0%} of the variation, with an AIC of {aic:,.1f}. A lower AIC is "
            "better, and a gap under 2 means little. A residual is the outcome less what the model predicts.",
            r_squared=diagnostics.r_squared,
            aic=fit_least_squares(self.data).aic,
        )
        return Report(
            title=tr("What is linked with {outcome}?", outcome=self.outcome_name),
            layer_name=areas.source.name,
            findings=[*self.list_findings(), *warnings],
            figures=[build_moran_plot(variable, areas.source.label_rows, tr("Residual"))],
            tables=[self.table, _build_diagnostics_table(diagnostics)],
            notes=[*self.table_notes, baseline_note, *notes],
        )


def format_estimate(value: float) -> str:
    return "–" if math.isnan(value) else format_number(value, ".3g" if abs(value) < 100 else ",.0f")


def format_p_value_cell(p_value: float) -> str:
    if math.isnan(p_value):
        return "–"
    return f"< {format_number(0.001, '.3f')}" if p_value < 0.001 else format_number(p_value, ".3f")


def _build_diagnostics_table(diagnostics: DiagnosticsResult) -> ReportTable:
    multiplier_tests = (
        (tr("Error"), diagnostics.error, tr("The error model fits better.")),
        (tr("Lag"), diagnostics.lag, tr("The lag model fits better.")),
        (tr("Robust error"), diagnostics.robust_error, tr("The error model adds something, even given a lag.")),
        (tr("Robust lag"), diagnostics.robust_lag, tr("The lag model adds something, even given shared errors.")),
        (tr("Lag and error"), diagnostics.joint, tr("One or both are needed.")),
    )
    moran = diagnostics.moran
    tests = [(tr("Moran's I"), moran.i, moran.p_value, tr("Neighbours' residuals are not independent."))]
    tests += [(name, test.statistic, test.p_value, meaning) for name, test, meaning in multiplier_tests]
    rows = [(name, format_estimate(value), format_p_value_cell(p), meaning) for name, value, p, meaning in tests]
    header = (tr("Test"), tr("Statistic"), tr("p-value"), tr("A p-value under 0.05 means"))
    return ReportTable(tr("Would least squares do? Moran and Lagrange multiplier tests"), header, rows)
