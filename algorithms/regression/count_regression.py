"""The tool Count Regression."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ...core.feedback import Feedback
from ...core.messages import DataError, Message, ParameterLabel
from ..framework.data.area_data import AreaData
from ..framework.data.result import AreaLayer, OutputValue, ToolResult
from ..framework.definitions import columns, groups
from ..framework.definitions.outputs import FileOutput, LayerOutput, NumberOutput
from ..framework.definitions.parameters import (
    BooleanParameter,
    Declaration,
    EnumParameter,
    FieldListParameter,
    FieldParameter,
)
from ..framework.runner.arguments import Arguments
from ..framework.runner.tool import Tool
from ..shared.parameters import common
from ..shared.parameters.coefficients import COEFFICIENTS
from ..shared.parameters.neighbours import ADVANCED_NEIGHBOURS
from ..shared.styles import styles
from .model_types import CountFamily

if TYPE_CHECKING:
    from ...core.arrays import Floats
    from ...core.neighbours.graph import Graph

_COLUMNS = (columns.FITTED, columns.FITTED_RR, columns.RESIDUAL)


@dataclass(frozen=True, kw_only=True)
class CountRegressionInputs:
    areas: AreaData
    trials: Floats | None
    covariates: dict[str, Floats]
    graph: Graph | None


class CountRegressionTool(Tool[CountRegressionInputs]):
    """Answers "is this exposure linked with risk?", allowing for other covariates.

    Run Expected Counts first, with age and sex as strata. The report gives each covariate's relative risk with its
    interval, in plain words.

    The defaults allow for areas varying more than chance, and for neighbours being alike. Without that, intervals are
    too narrow and false links are common. To compare with R's glm or glm.nb, untick the area effects.

    A covariate can have a curve in place of a straight line. To choose between models of the same cases, take the one
    with the lower criterion; a difference under 4 means little.

    A link between areas is not a link between people, and does not show a cause.
    """

    tool_id, title, toolbox_group = "countregression", "Count Regression", groups.REGRESSION
    keywords = "Poisson, negative binomial, logistic, GLM, GAM, STAR, P-spline, ecological regression, exposure, BYM"

    areas = common.AREAS_WITH_COUNTS
    observed = common.OBSERVED
    expected = replace(common.EXPECTED, optional=True)
    covariates = FieldListParameter(
        "COVARIATES", "Covariates", "Numbers, or categories written as words.", areas, optional=True
    )
    categories = FieldListParameter(
        "CATEGORIES",
        "Covariates whose numbers are categories",
        "Such as region codes.",
        areas,
        optional=True,
        advanced=True,
    )
    splines = FieldListParameter(
        "SMOOTH", "Covariates with a curve", "Where risk need not rise evenly.", areas, optional=True
    )
    family = EnumParameter(
        "FAMILY",
        "Kind of count",
        "The binomial needs the population, and gives odds ratios.",
        ("Negative binomial (recommended)", "Poisson", "Binomial (common outcomes, one case a person)"),
    )
    population = FieldParameter(
        "POPULATION",
        "Population",
        "For the binomial model, or in place of the expected cases.",
        areas,
        columns.AT_RISK.name,
        optional=True,
    )
    area_effects = BooleanParameter(
        "SPATIAL",
        "Allow for neighbours being alike (area effects)",
        "Adds a smooth and an independent effect for each area, as Bayesian Smoothing does.",
        advanced=False,
        default=True,
    )
    neighbours = ADVANCED_NEIGHBOURS
    confidence = common.CONFIDENCE
    output = LayerOutput("OUTPUT", "Fitted risk", "The areas, by the risk that the model gives them.", _COLUMNS)
    residuals = LayerOutput(
        "RESIDUALS",
        "Residuals",
        "The same layer, by how far each area lies from what the covariates give.",
        optional=True,
    )
    coefficients = COEFFICIENTS
    report = FileOutput("REPORT", "Regression report", "The links in plain words, each curve, and the checks.")
    criterion = NumberOutput(
        "CRITERION", "Criterion", "The AIC, or with area effects or curves its leave-one-out form."
    )
    residual_p_value = NumberOutput(
        "RESIDUAL_P", "Residual autocorrelation", "The p-value of Moran's I, where there is a map."
    )

    def read_inputs(self, arguments: Arguments, feedback: Feedback) -> CountRegressionInputs:
        from ..framework.readers.geography import Geography
        from ..shared.inputs.covariates import read_covariates
        from ..shared.inputs.neighbours import read_neighbours

        table, (areas, trials) = arguments[self.areas], self._read_counts(arguments, feedback)
        for parameter in (self.covariates, self.categories, self.splines):
            if count_fields := {arguments[self.observed], arguments[self.expected]} & {*arguments[parameter]}:
                raise DataError(
                    "'{field}' cannot be a covariate of itself. Remove it from {parameter}.",
                    field=min(count_fields),
                    parameter=ParameterLabel(parameter.name),
                )
        covariates = read_covariates(table, arguments[self.covariates], feedback, arguments[self.categories])
        covariates |= {field: table.read_numbers(field) for field in arguments[self.splines]}
        graph = None
        if table.has_geometry:
            neighbours = read_neighbours(Geography(table, feedback), arguments[self.neighbours], feedback)
            graph, areas = neighbours.graph, areas.add_run_metadata({"neighbours": neighbours.description})
        elif arguments[self.area_effects]:
            feedback.log_warning(
                Message("The table has no shapes, so the model cannot allow for neighbours being alike.")
            )
        return CountRegressionInputs(areas=areas, trials=trials, covariates=covariates, graph=graph)

    def compute_result(self, inputs: CountRegressionInputs, arguments: Arguments, feedback: Feedback) -> ToolResult:
        from ...core.arrays import divide_or_nan
        from ...core.clusters.moran import run_moran_test
        from ...core.clusters.variable import standardise_values
        from ...core.regression.count_regression import fit_count_regression
        from ..shared.reports.effects import build_coefficient_layer
        from ..shared.reports.exclusions import log_exclusions
        from .count_report import CountRegressionSummary

        family, expected = CountFamily(arguments[self.family]), inputs.areas[columns.EXPECTED]
        has_area_effects = arguments[self.area_effects] and inputs.graph is not None
        fit = fit_count_regression(
            inputs.areas[columns.OBSERVED],
            expected,
            inputs.covariates,
            spline_names=arguments[self.splines],
            graph=inputs.graph if has_area_effects else None,
            negative_binomial=family == CountFamily.NEGATIVE_BINOMIAL,
            trials=inputs.trials,
            feedback=feedback.create_subtask(0, 0.9),
        )
        moran = None
        if inputs.graph is not None:
            # The test is undefined if every area is an island, or if the fit is perfect.
            with suppress(DataError):
                residuals = standardise_values(fit.residuals, inputs.graph)
                moran = run_moran_test(
                    residuals, simulation_count=999, seed=1, feedback=feedback.create_subtask(0.9, 1)
                )
        summary = CountRegressionSummary(
            fit=fit,
            family=family,
            has_area_effects=has_area_effects,
            confidence_level=arguments[self.confidence],
            moran=moran,
        )
        values = dict(zip(_COLUMNS, (fit.fitted, divide_or_nan(fit.fitted, expected), fit.residuals)))
        areas = inputs.areas.add_columns(values, fit.exclusions)
        outputs: dict[Declaration, OutputValue] = {
            self.output: AreaLayer(areas, styles.build_risk_style(columns.FITTED_RR)),
            self.residuals: AreaLayer(areas, styles.build_residual_style()),
            self.coefficients: build_coefficient_layer(fit.effects, summary.confidence_level),
            self.report: summary.build_report(areas.source.name, log_exclusions(fit.exclusions, feedback)),
            self.criterion: fit.information_criterion,
        }
        if moran:
            outputs[self.residual_p_value] = moran.p_value
        for warning in summary.list_warnings():
            feedback.log_warning(warning)
        return ToolResult(outputs, summary=[" ".join(summary.list_findings())])

    def _read_counts(self, arguments: Arguments, feedback: Feedback) -> tuple[AreaData, Floats | None]:
        """Return areas with OBSERVED and EXPECTED, and the trials of a binomial model."""
        from ...core.rates.expected import compute_expected_counts
        from ...core.tables.numbers import Quantity
        from ..shared.inputs.counts import has_repeated_events, read_area_counts, read_cases_and_population

        table, population_field = arguments[self.areas], arguments[self.population]
        observed_field, expected_field = arguments[self.observed], arguments[self.expected]
        is_binomial = arguments[self.family] == CountFamily.BINOMIAL
        if not population_field and (is_binomial or not expected_field):
            raise DataError(
                "Choose a field for {parameter}, which the binomial model needs, or run Expected Counts.",
                parameter=ParameterLabel(self.population.name),
            )
        if is_binomial and has_repeated_events(table):
            raise DataError(
                "The binomial model allows one case a person, but 'People can have many cases each' was ticked for "
                "these counts. For {parameter}, choose the negative binomial or the Poisson model.",
                parameter=ParameterLabel(self.family.name),
            )
        population = table.read_numbers(population_field, Quantity.POPULATION) if population_field else None
        if expected_field:
            fields = common.CountFields(table=table, observed_field=observed_field, expected_field=expected_field)
            areas = read_area_counts(fields)
        else:
            observed, population = read_cases_and_population(table, observed_field, population_field, feedback)
            expected = compute_expected_counts(observed, population).expected
            areas = AreaData.from_table(table).add_columns({columns.OBSERVED: observed, columns.EXPECTED: expected})
        return areas, population if is_binomial else None
