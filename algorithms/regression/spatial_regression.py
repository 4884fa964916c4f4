"""The tool Spatial Regression."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from qgis.core import Qgis

from ...core.feedback import Feedback
from ...core.messages import Message
from ..framework.data.area_data import AreaData
from ..framework.data.result import OutputValue, ToolResult
from ..framework.definitions import columns, groups
from ..framework.definitions.outputs import FileOutput, LayerOutput, NumberOutput
from ..framework.definitions.parameters import (
    Declaration,
    EnumParameter,
    FieldListParameter,
    FieldParameter,
    NumberParameter,
    SourceParameter,
)
from ..framework.runner.arguments import Arguments
from ..framework.runner.tool import Tool
from ..framework.text import tr, translate
from ..shared.parameters import common
from ..shared.parameters.neighbours import NEIGHBOURS
from .model_types import SpatialModel

if TYPE_CHECKING:
    from ...core.arrays import Floats
    from ...core.geometry.coordinates import Coordinates
    from ...core.regression.spatial.regression_data import RegressionData
    from ...core.regression.spatial.results import GlobalRegressionResult

_RATE_FIELD_PATTERN = re.compile(
    r"rate(?![a-z])|(?<![a-z])(smr|sir|dsr|incidence|mortality|per_?10+k?)(?![a-z])", re.IGNORECASE
)


@dataclass(frozen=True, kw_only=True)
class SpatialRegressionInputs:
    areas: AreaData
    data: RegressionData
    coordinates: Coordinates | None
    """Read only for the automatic model and GWR."""
    description: str


class SpatialRegressionTool(Tool[SpatialRegressionInputs]):
    """Tests whether a measurement, such as life expectancy, is linked with covariates, such as income.

    It allows for neighbours being alike, which makes ordinary regression too sure of itself. For cases of a disease, or
    rates made from them, use Count Regression.

    On the map, pink areas are well above what the model gives, green ones below. Geographically weighted regression
    gives a map of each covariate's local coefficient instead, in grey where it may be chance: tick the layer that you
    want to see. It takes up to 10,000 areas.

    An association between areas is not one between people, and does not show a cause.
    """

    tool_id, title, toolbox_group = "spatialregression", "Spatial Regression", groups.REGRESSION
    keywords = "OLS, spatial lag, spatial error, Durbin, SAR, CAR, GWR, geographically weighted, Lagrange multiplier"

    areas = SourceParameter(
        "INPUT", "Areas or points", "With the outcome and the covariates.", Qgis.ProcessingSourceType.VectorAnyGeometry
    )
    outcome = FieldParameter(
        "FIELD", "Outcome", "A measurement, not a count of cases. Areas with no value are left out.", areas
    )
    covariates = FieldListParameter(
        "COVARIATES", "Covariates", "What may explain it. A field of words is a category.", areas
    )
    model = EnumParameter(
        "MODEL",
        "Model",
        "Automatic is the error model with cautious intervals. Choose a lag or Durbin model only if one area can "
        "affect the outcome in the next.",
        (
            "Automatic (recommended)",
            "Least squares: ignores neighbours",
            "Lag: the outcome spreads to neighbours",
            "Error: neighbours share unmeasured causes",
            "Durbin: lag, with the neighbours' covariates",
            "Durbin error: error, with the neighbours' covariates",
            "CAR errors (conditional autoregressive)",
            "Moving average errors",
            "Geographically weighted: coefficients vary over the map",
        ),
    )
    neighbours = NEIGHBOURS
    categories = FieldListParameter(
        "CATEGORIES",
        "Covariates whose numbers are categories",
        "Such as a region's code.",
        areas,
        optional=True,
        advanced=True,
    )
    case_weights = FieldParameter(
        "CASE_WEIGHTS",
        "Case weights",
        "Such as the population, where the outcome is measured more precisely in large areas.",
        areas,
        optional=True,
        advanced=True,
    )
    weights = EnumParameter(
        "WEIGHTS",
        "Neighbours' weights",
        "Row-standardised weights take the mean of the neighbours. CAR errors always use the weights as they are.",
        ("Row-standardised", "As they are (binary, or inverse distance)"),
        advanced=True,
    )
    bandwidth = NumberParameter(
        "BANDWIDTH",
        "If geographically weighted: areas in each local regression",
        "The bandwidth. If not set, the one that fits best by AICc.",
        default=0,
        minimum=0,
        maximum=10_000,
        advanced=True,
        optional=True,
    )
    simulations = replace(common.SIMULATIONS, label="If geographically weighted: simulations")
    seed = common.SEED
    output = LayerOutput(
        "OUTPUT",
        "Regression residuals",
        "The areas, by residual. If geographically weighted, the first covariate's coefficient and p-value are in "
        "columns that start b1_ and p1_, and so on. The p-value allows for alike neighbours and for testing many "
        "areas; the standard error, se1_, does not. A GeoPackage holds each covariate's map as a style. Any other "
        "file gets one beside it, ending .maps.qlr, that opens them all.",
        (columns.FITTED, columns.RESIDUAL),
    )
    coefficients = LayerOutput(
        "COEFFICIENTS",
        "Coefficients",
        "A row for each term and each impact. If geographically weighted, the median of the local coefficients.",
        (
            columns.TERM,
            columns.ESTIMATE,
            columns.STD_ERROR,
            columns.ESTIMATE_LOW,
            columns.ESTIMATE_HIGH,
            columns.P_VALUE,
        ),
        Qgis.ProcessingSourceType.Vector,
        optional=True,
    )
    report = FileOutput("REPORT", "Regression report", "The findings, the tables in plain words, and diagnostics.")
    aic = NumberOutput(
        "AIC",
        "Akaike information criterion",
        "Lower is better, for the same outcome and areas. If geographically weighted, AICc.",
    )
    log_likelihood = NumberOutput("LOG_LIKELIHOOD", "Log likelihood", "Of the chosen model.")
    dependence = NumberOutput("DEPENDENCE", "Dependence between neighbours", "Rho or lambda, if the model has one.")
    used_bandwidth = NumberOutput("BANDWIDTH_USED", "Bandwidth", "In areas, if geographically weighted.")
    moran_i = NumberOutput("MORAN_I", "Moran's I of the residuals", "From least squares, whatever the model.")
    moran_p_value = NumberOutput("MORAN_P", "p-value of Moran's I", "Two-sided.")

    def read_inputs(self, arguments: Arguments, feedback: Feedback) -> SpatialRegressionInputs:
        from ...core.regression.spatial.regression_data import build_regression_data
        from ..framework.readers.geography import Geography
        from ..shared.inputs.covariates import read_covariates
        from ..shared.inputs.neighbours import read_neighbours

        table, model, weight_field = arguments[self.areas], arguments[self.model], arguments[self.case_weights]
        outcome, geography = table.read_numbers(arguments[self.outcome]), Geography(table, feedback)
        coordinates = geography.coordinates if model in (SpatialModel.AUTOMATIC, SpatialModel.GWR) else None
        covariates = read_covariates(table, arguments[self.covariates], feedback, arguments[self.categories])
        neighbours = read_neighbours(geography, arguments[self.neighbours], feedback)
        case_weights = table.read_numbers(weight_field) if weight_field else None
        standardise = arguments[self.weights] == 0 and model != SpatialModel.CAR
        data = build_regression_data(
            outcome, covariates, neighbours.graph, case_weights, coordinates, standardise=standardise
        )
        description = tr(
            "{count:,} areas. Neighbours: {rule}. Their weights: {weights}. Case weights: {case_weights}.",
            count=data.outcome.size,
            rule=neighbours.description,
            weights=tr("row-standardised") if standardise else tr("as they are (binary, or inverse distance)"),
            case_weights=weight_field or tr("all equal"),
        )
        areas = AreaData.from_table(table).add_run_metadata(
            {"neighbours": neighbours.description, "model": self.model.options[model]}
        )
        return SpatialRegressionInputs(areas=areas, data=data, coordinates=coordinates, description=description)

    def compute_result(self, inputs: SpatialRegressionInputs, arguments: Arguments, feedback: Feedback) -> ToolResult:
        import numpy as np

        from ...core.regression.spatial.gwr import fit_gwr
        from ...core.regression.spatial.gwr_significance import compute_gwr_significance
        from ...core.regression.spatial.least_squares import compute_diagnostics
        from ..shared.reports.exclusions import log_exclusions
        from .global_summary import summarise_global_model
        from .gwr_summary import summarise_gwr

        areas, data, coordinates = inputs.areas, inputs.data, inputs.coordinates
        model, outcome_name = SpatialModel(arguments[self.model]), arguments[self.outcome]
        diagnostics = compute_diagnostics(data)
        outputs: dict[Declaration, OutputValue] = {
            self.moran_i: diagnostics.moran.i,
            self.moran_p_value: diagnostics.moran.p_value,
        }
        if model == SpatialModel.GWR and coordinates is not None:
            gwr = fit_gwr(data, coordinates, int(arguments[self.bandwidth]), feedback.create_subtask(0, 0.6))
            rng, simulation_count = np.random.default_rng(int(arguments[self.seed])), int(arguments[self.simulations])
            significance = compute_gwr_significance(
                data, coordinates, gwr, simulation_count, rng, feedback.create_subtask(0.6, 1)
            )
            summary = summarise_gwr(data, gwr, significance, outcome_name)
            areas = areas.add_run_metadata({"bandwidth": gwr.bandwidth})
            outputs |= {self.aic: gwr.aicc, self.log_likelihood: gwr.log_likelihood, self.used_bandwidth: gwr.bandwidth}
        else:
            fit = _fit_global_model(model, data, coordinates, feedback)
            summary = summarise_global_model(
                data,
                fit,
                diagnostics,
                outcome_name=outcome_name,
                model_name=translate(self.model.options[model]),
                is_automatic=model == SpatialModel.AUTOMATIC,
            )
            outputs |= {self.aic: fit.aic, self.log_likelihood: fit.log_likelihood}
            if fit.dependence:
                outputs[self.dependence] = fit.dependence.value

        notes = [inputs.description, *log_exclusions(data.exclusions, feedback)]
        warnings = [*_list_outcome_warnings(outcome_name, data.outcome), *summary.warnings]
        for warning in warnings:
            feedback.log_warning(warning)
        outputs |= {self.output: summary.build_area_layer(areas), self.coefficients: summary.build_coefficient_layer()}
        if arguments.is_requested(self.report):
            outputs[self.report] = summary.build_report(areas, diagnostics, warnings, notes)
        return ToolResult(outputs, summary=[" ".join(summary.list_findings())])


def _fit_global_model(
    model: SpatialModel, data: RegressionData, coordinates: Coordinates | None, feedback: Feedback
) -> GlobalRegressionResult:
    from ...core.regression.spatial import jackknife, least_squares, models

    match model:
        case SpatialModel.AUTOMATIC if coordinates is not None:
            return jackknife.fit_jackknife_error_model(data, coordinates, feedback)
        case SpatialModel.LAG | SpatialModel.DURBIN:
            return models.fit_lag_model(data, feedback, durbin=model == SpatialModel.DURBIN)
        case SpatialModel.ERROR | SpatialModel.DURBIN_ERROR:
            return models.fit_error_model(data, feedback, durbin=model == SpatialModel.DURBIN_ERROR)
        case SpatialModel.CAR:
            return models.fit_car_model(data, feedback)
        case SpatialModel.MOVING_AVERAGE:
            return models.fit_moving_average_model(data, feedback)
        case _:
            return least_squares.fit_least_squares(data)


def _list_outcome_warnings(field: str, outcome: Floats) -> list[str]:
    """Return a warning if the outcome seems to be derived from case counts."""
    from ...core.regression.spatial.regression_data import is_count_valued

    remedy = Message("If it comes from cases of a disease, use Count Regression, which allows for each area's size.")
    if columns.BY_NAME.get(field.casefold()) in (columns.RR, *columns.find_dependent_columns([columns.RR])):
        return [
            tr(
                "'{smoothed_field}' is smoothed, which makes any link look surer than it is. {remedy}",
                smoothed_field=field,
                remedy=remedy,
            )
        ]
    if is_count_valued(outcome):
        return [tr("'{count_field}' looks like a count. {remedy}", count_field=field, remedy=remedy)]
    if _RATE_FIELD_PATTERN.search(field):
        return [tr("'{rate_field}' looks like a raw rate. {remedy}", rate_field=field, remedy=remedy)]
    return []
