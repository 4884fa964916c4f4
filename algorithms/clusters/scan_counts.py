"""Reads the cases and the baseline of a spatial scan, and selects the Poisson or the Bernoulli model."""

from collections.abc import Sequence
from dataclasses import dataclass

from ...core.arrays import Floats
from ...core.feedback import Feedback
from ...core.messages import DataError, Message, ParameterLabel
from ...core.stats.model_choice import BINOMIAL, POISSON, is_unadjusted, select_count_model
from ..framework.data.area_data import AreaData
from ..framework.definitions import columns
from ..shared.analyses.count_model import get_trials
from ..shared.inputs.case_control import read_case_control, read_cases
from ..shared.inputs.counts import has_repeated_events, read_area_counts_with_model, read_cases_and_population
from ..shared.parameters.common import CountFields, CountModelSettings
from ..shared.reports.totals import describe_area_totals


@dataclass(frozen=True, kw_only=True)
class ScanCounts:
    areas: AreaData
    cases: Floats
    baseline: Floats
    """People under the Bernoulli model. Otherwise expected cases or a population, on any scale."""
    is_bernoulli: bool
    total_findings: Sequence[str] = ()


def read_scan_counts(
    fields: CountFields, controls_field: str, settings: CountModelSettings, feedback: Feedback
) -> ScanCounts:
    table, cases_field = fields.table, fields.observed_field
    if controls_field or not (fields.expected_field or settings.at_risk_field):
        if not controls_field and (table.has_polygons or (read_cases(table, cases_field) > 1).any()):
            raise DataError(
                "Choose a field for {parameter}, which Expected Counts gives, or for {alternative}.",
                parameter=ParameterLabel("EXPECTED"),
                alternative=ParameterLabel("CONTROLS"),
            )
        counts = read_case_control(table, cases_field, controls_field, feedback)
        return ScanCounts(
            areas=AreaData.from_table(table),
            cases=counts.cases,
            baseline=counts.cases + counts.controls,
            is_bernoulli=settings.model != POISSON,
        )
    if fields.expected_field:
        return _read_expected_counts(fields, settings, feedback)
    cases, population = read_cases_and_population(table, cases_field, settings.at_risk_field, feedback)
    choice = select_count_model(
        settings.model, cases, population, population, allows_repeated_events=has_repeated_events(table)
    )
    areas = AreaData.from_table(table).add_columns({columns.OBSERVED: cases})
    return ScanCounts(areas=areas, cases=cases, baseline=population, is_bernoulli=choice.trials is not None)


def _read_expected_counts(fields: CountFields, settings: CountModelSettings, feedback: Feedback) -> ScanCounts:
    areas = read_area_counts_with_model(fields, settings, feedback)
    trials = get_trials(areas)
    if trials is not None and not is_unadjusted(areas[columns.EXPECTED], trials):
        if settings.model == BINOMIAL:
            raise DataError("The Bernoulli model would lose the adjustment in {expected}. Choose the Poisson model.")
        feedback.log_info(
            Message("The scan itself uses the Poisson model, which keeps the adjustment and errs towards caution.")
        )
        trials = None
    return ScanCounts(
        areas=areas,
        cases=areas[columns.OBSERVED],
        baseline=areas[columns.EXPECTED] if trials is None else trials,
        is_bernoulli=trials is not None,
        total_findings=describe_area_totals(areas),
    )
