"""Expected counts by indirect standardisation."""

from ....core.feedback import Feedback
from ....core.messages import Message, label_rows
from ....core.rates.expected import compute_expected_counts
from ...framework.definitions import columns
from .count_table import CountTable, CountTableResult, join_area_results


def compute_expected_columns(table: CountTable, feedback: Feedback) -> CountTableResult:
    counts = table.counts
    with label_rows(table.area_labeller):
        result = compute_expected_counts(
            counts.cases,
            counts.population,
            case_totals=counts.observed,
            reference_counts=counts.all_areas,
            reference_rates=table.reference_rates,
        )
        for warning in result.warnings:
            feedback.log_warning(warning)
    if counts.all_areas and table.reference_rates is None:
        feedback.log_info(
            Message("Some cells are hidden, so the reference rates come from the table's rows for all areas.")
        )
    if result.excluded_population_fraction > 1e-9:
        feedback.log_warning(
            Message(
                "The reference rates leave out the areas with unknown values, which hold {fraction:.1%} of the "
                "population.",
                fraction=result.excluded_population_fraction,
            )
        )
    values = {
        columns.OBSERVED: result.observed,
        columns.AT_RISK: result.at_risk,
        columns.EXPECTED: result.expected,
        columns.CRUDE_RATE: result.crude_rate * table.per,
    }
    rate = result.overall_rate * table.per
    summary = [Message("The overall rate is {rate:amount} per {per:amount}.", rate=rate, per=table.per)]
    return join_area_results(
        table, values, result.exclusions, has_result=result.expected > 0, overall_rate=rate, summary=summary
    )
