"""The two phases of Count Cases in Areas: reads the cases and the population, then counts by area and stratum."""

from dataclasses import dataclass, replace

import numpy as np

from ...core.cases.gaps import mark_incomplete_areas
from ...core.cases.strata import Groups, labels_of
from ...core.cases.tally import tally
from ...core.feedback import Feedback
from ...core.messages import Message, create_row_labeller, label_rows
from ...core.tables.area_counts import StratifiedCounts
from ...core.tables.choices import Meaning
from ...core.tables.importer import Imported
from ...core.tables.ledger import Ledger, merge_ledgers
from ...core.tables.subject import Subject, find_sex, format_years
from ...core.tables.words import SEX, sex_of
from ..framework.readers.input_source import ReadContext
from .case_dates import CasePeriod, read_case_period
from .case_list import CaseList, read_case_list
from .case_locations import locate_cases
from .case_parameters import CaseListSettings
from .case_population import CasePopulation, read_population
from .case_strata import assign_strata

# With fewer cases, a sex may have none by chance.
_MIN_CASES_FOR_SEX_WARNING = 20


@dataclass(frozen=True)
class CountCasesInputs:
    cases: CaseList
    period: CasePeriod
    population: CasePopulation
    strata: dict[str, Groups]
    """Each case's group, by axis."""


def read_cases_and_strata(settings: CaseListSettings, context: ReadContext) -> CountCasesInputs:
    cases, feedback = read_case_list(settings, context), context.feedback
    period = read_case_period(cases, settings, feedback)
    population = read_population(cases, period.bands, settings, feedback)
    counts, strata, period = assign_strata(cases, population.counts, period, settings, feedback)
    return CountCasesInputs(cases, period, replace(population, counts=counts), strata)


def aggregate_cases(inputs: CountCasesInputs, settings: CaseListSettings, feedback: Feedback) -> Imported:
    cases, period, population = inputs.cases, inputs.period, inputs.population
    with label_rows(create_row_labeller(population.counts.areas)):
        locations = locate_cases(cases, population, settings, feedback)
        counts = tally(population.counts, locations, inputs.strata, period.losses)
        _warn_of_population_mismatch(counts, feedback)
        if settings.absent_meaning == Meaning.AUTOMATIC:
            counts = mark_incomplete_areas(counts, locations, period.days, period.whole_years, feedback)
    selection = Ledger(counts.ledger.read + cases.unselected_count)
    selection = selection.less("Not among the rows to keep", [cases.unselected_count])
    counts = replace(counts, ledger=merge_ledgers(selection, counts.ledger))
    # A public title must not disclose that all cases are of one sex.
    sex = cases.selected_sex or find_sex(labels_of(counts, SEX) if SEX in counts.fields else [])
    return Imported(counts, population.time, Subject(cases.topic, sex, format_years(period.bands)))


def _warn_of_population_mismatch(counts: StratifiedCounts, feedback: Feedback) -> None:
    if (rows := np.flatnonzero(((counts.cases > 0) & (counts.population == 0)).any(axis=1))).size:
        feedback.log_warning(Message("Some cases are of a sex or age that has no people in {areas}.", rows))
    if SEX in counts.fields and np.nansum(counts.cases) >= _MIN_CASES_FOR_SEX_WARNING:
        sexes = np.array(counts.labels_in([SEX])).ravel()
        for sex in filter(sex_of, labels_of(counts, SEX)):
            if not np.nansum(counts.cases[:, sexes == sex]):
                feedback.log_warning(
                    Message("No case is '{sex}'. If they are not at risk, filter them from the population.", sex=sex)
                )
