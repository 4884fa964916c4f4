"""The analysis of Make a Disease Map: expected counts, SMR, smoothing and exceedance, each with a history entry."""

from dataclasses import dataclass, replace

from ...core.feedback import Feedback
from ...core.rates.count_validation import FieldValues, validate_cases, validate_observed_and_expected
from ..framework.data.area_data import AreaData, ColumnValues
from ..framework.definitions import columns
from ..shared.analyses.count_model import choose_count_model
from ..shared.analyses.count_table import CountTable
from ..shared.analyses.exceedance import add_exceedance_columns
from ..shared.analyses.expected_counts import compute_expected_columns
from ..shared.analyses.smoothers import BYM2, SmoothingModel, smooth_areas
from ..shared.analyses.smr import add_smr_columns
from ..shared.inputs.counts import check_split_areas
from ..shared.parameters.common import CONFIDENCE
from ..shared.reports.exclusions import log_exclusions
from ..shared.reports.ledger import build_ledger_columns, log_count_table_result
from ..shared.reports.smoothing import describe_exceedance, describe_smoothing, log_smoothing_warnings
from ..shared.reports.smr import describe_smr
from .map_inputs import MapInputs
from .step_history import StepHistory


@dataclass(frozen=True, kw_only=True)
class MapAnalysisResult:
    areas: AreaData
    model: SmoothingModel
    """The model that was fitted, after any fallback."""
    ledger: ColumnValues | None


def analyse_areas(inputs: MapInputs, threshold: float, history: StepHistory, feedback: Feedback) -> MapAnalysisResult:
    """Each step logs its findings as it ends."""
    if isinstance(inputs.counts, CountTable):
        areas, ledger = _compute_expected_counts(inputs.counts, history, feedback)
        areas = choose_count_model(areas, inputs.settings.count_model, feedback)
    else:
        areas, ledger = inputs.counts, None

    # A history entry consumes the pending run metadata, but the smoother needs the count model too.
    count_model_metadata, logged_count = areas.provenance.run_metadata, len(areas.exclusions)
    areas = add_smr_columns(areas, CONFIDENCE.default)
    log_exclusions(areas.exclusions[logged_count:], feedback)
    for line in describe_smr(areas):
        feedback.log_info(line)
    areas = history.record_smr(areas).add_run_metadata(count_model_metadata)

    # As in the separate tools, only BYM2 computes the exceedance probabilities in the smoothing step.
    smoother = inputs.settings.smoother
    is_bym2 = smoother is BYM2
    rate_per = inputs.settings.counts.per
    smoothing = smooth_areas(areas, inputs.model, feedback, rate_per=rate_per, threshold=threshold if is_bym2 else None)
    log_smoothing_warnings(smoothing, feedback)
    for line in describe_smoothing(smoothing):
        feedback.log_info(line)
    areas = history.record_smoothing(smoothing.areas, smoother)
    if not is_bym2:
        # A later step keeps only the notes that explain a missing value.
        exclusions = [exclusion for exclusion in areas.exclusions if exclusion not in smoothing.remarks]
        areas = add_exceedance_columns(replace(areas, exclusions=exclusions), threshold)
        log_exclusions(areas.exclusions[len(exclusions) :], feedback)
        areas = history.record_exceedance(areas)
    feedback.log_info(describe_exceedance(areas, threshold))
    return MapAnalysisResult(areas=areas, model=smoothing.model, ledger=ledger)


def _compute_expected_counts(
    table: CountTable, history: StepHistory, feedback: Feedback
) -> tuple[AreaData, ColumnValues]:
    """Return the areas and the ledger. The areas pass the same checks as a layer that is read with expected counts."""
    result = compute_expected_columns(table, feedback)
    log_count_table_result(result, feedback)
    for line in result.summary:
        feedback.log_info(line)
    areas = result.areas
    observed, expected, at_risk = (
        FieldValues(column.name, areas[column]) for column in (columns.OBSERVED, columns.EXPECTED, columns.AT_RISK)
    )
    check_split_areas(areas.source, observed.values, expected.values)
    validate_observed_and_expected(observed, expected)
    validate_cases(observed, at_risk)
    return history.record_expected_counts(areas), build_ledger_columns(result.ledger)
