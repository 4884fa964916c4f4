"""The tool Directly Standardised Rates."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from ...core.feedback import Feedback
from ...core.messages import DataError, Message, ParameterLabel, label_rows
from ..framework.data.result import AreaLayer, OutputValue, RowLayer, ToolResult
from ..framework.definitions import columns, groups
from ..framework.definitions.outputs import LayerOutput, NumberOutput
from ..framework.definitions.parameters import FieldParameter, SourceParameter
from ..framework.runner.arguments import Arguments
from ..framework.runner.tool import Tool
from ..framework.text import tr, translate
from ..shared.parameters import common
from ..shared.parameters.count_table import AREA_ID, COUNT_TABLE, LEDGER, TABLE
from ..shared.parameters.direct_rates import LIMITS, STANDARD
from ..shared.styles import styles

if TYPE_CHECKING:
    from ...core.arrays import Floats
    from ...core.tables.area_counts import StratifiedCounts
    from ..shared.analyses.count_table import CountTable

_COLUMNS = (
    columns.OBSERVED,
    columns.AT_RISK,
    columns.CRUDE_RATE,
    columns.DSR,
    columns.DSR_LOW,
    columns.DSR_HIGH,
    columns.UNRELIABLE,
)
_STUDY_POPULATION, _CUSTOM_STANDARD = 0, 5


@dataclass(frozen=True)
class DirectRatesInputs:
    table: CountTable
    standard: int
    """An index into the options of STANDARD."""
    aligned_counts: tuple[Floats, Floats, Floats]
    """Cases, population and the standard population, in the same strata."""


class DirectRatesTool(Tool[DirectRatesInputs]):
    """Gives the age-standardised rates that health agencies publish: each area's rate if it had the age structure
    of a standard population.

    It needs cases and population for every area and age band, such as Import Health Table gives. Rates can be
    compared only with others on the same standard.

    With few cases these rates swing widely, and the map then shows the area as unreliable, without a colour. For
    small areas or a rare disease, use Expected Counts and smoothing instead.

    The colours compare each area with the rate of all areas together. Two areas whose intervals overlap widely may
    not really differ.
    """

    tool_id, title, toolbox_group = "directrates", "Directly Standardised Rates", groups.RATES
    keywords = "age-adjusted, age-standardised, age-standardized, DSR, ASR, standard population, Fay-Feuer"

    count_table = COUNT_TABLE
    age = FieldParameter("AGE", "Age band", "Which field holds the age bands.", TABLE, "age", optional=True)
    standard = STANDARD
    standard_table = SourceParameter(
        "STANDARD_TABLE",
        "My own standard",
        "A table with a row for each age band, or each stratum.",
        optional=True,
        advanced=True,
    )
    standard_population = FieldParameter(
        "STANDARD_POPULATION",
        "Field with the standard's people",
        "Numbers of people, or weights.",
        standard_table,
        optional=True,
        advanced=True,
    )
    interval_method = LIMITS
    confidence = common.CONFIDENCE
    output = LayerOutput(
        "OUTPUT",
        "Standardised rates",
        "A row for each area, coloured by rate.",
        (*_COLUMNS, columns.PERSON_YEARS, columns.REPEATS),
    )
    ledger = LEDGER
    overall_rate = NumberOutput("OVERALL", "Overall standardised rate", "Of all the areas that have a rate, together.")

    def read_inputs(self, arguments: Arguments, feedback: Feedback) -> DirectRatesInputs:
        from ..shared.inputs.count_table import read_count_table

        settings, standard, age_field = arguments[self.count_table], arguments[self.standard], arguments[self.age]
        if bool(arguments.get_optional_table(self.standard_table)) != (standard == _CUSTOM_STANDARD):
            if standard != _STUDY_POPULATION:
                raise DataError(
                    "For your own standard, choose both 'My own table' and a table for {parameter}. Otherwise choose "
                    "neither.",
                    parameter=ParameterLabel(self.standard_table.name),
                )
            # A table overrides the default option.
            standard = _CUSTOM_STANDARD
        age_label = ParameterLabel(self.age.name)
        if not age_field and (standard != _STUDY_POPULATION or not settings.strata_fields):
            raise DataError("Choose the field with the age bands under {parameter}.", parameter=age_label)

        def select_strata(strata: list[str]) -> list[str]:
            is_bundled = standard not in (_STUDY_POPULATION, _CUSTOM_STANDARD)
            return [age_field] if is_bundled else list(dict.fromkeys(filter(None, [*strata, age_field])))

        table = read_count_table(settings, select_strata, feedback)
        if not table.counts.fields:
            raise DataError(
                "The table has no strata to standardise for. Choose its {first} and {second}.",
                first=ParameterLabel(AREA_ID.name),
                second=age_label,
            )
        return DirectRatesInputs(table, standard, self._align_counts(table.counts, standard, arguments, feedback))

    def compute_result(self, inputs: DirectRatesInputs, arguments: Arguments, feedback: Feedback) -> ToolResult:
        from ...core.arrays import divide_or_nan
        from ...core.rates.direct import IntervalMethod, compute_direct_rates
        from ..shared.analyses.count_table import join_area_results
        from ..shared.reports.ledger import build_ledger_columns, log_count_table_result

        table, per = inputs.table, inputs.table.per
        with label_rows(table.area_labeller):
            method = IntervalMethod(arguments[self.interval_method])
            direct = compute_direct_rates(*inputs.aligned_counts, method, arguments[self.confidence])
            for warning in direct.warnings:
                feedback.log_warning(warning)
        observed, at_risk = table.counts.observed, table.counts.population.sum(axis=1)
        rates = (rate * per for rate in (divide_or_nan(observed, at_risk), direct.rate, direct.low, direct.high))
        values = dict(zip(_COLUMNS, (observed, at_risk, *rates, direct.unreliable_flags)))
        overall_rate = direct.overall_rate * per
        finding = Message(
            "The overall rate is {rate:amount} per {per:amount} (standard: {standard}). Areas whose rate is "
            "unreliable: {count:,}.",
            rate=overall_rate,
            per=per,
            standard=translate(self.standard.options[inputs.standard]),
            count=(direct.unreliable_flags == 1).sum(),
        )
        result = join_area_results(
            table, values, direct.exclusions, has_result=direct.rate >= 0, overall_rate=overall_rate, summary=[finding]
        )
        log_count_table_result(result, feedback)
        name = tr("Standardised rate per {per:amount}", per=per)
        outputs: dict[object, OutputValue] = {
            self.output: AreaLayer(result.areas, styles.build_rate_style(overall_rate), name=name),
            self.ledger: RowLayer(build_ledger_columns(result.ledger)),
            self.overall_rate: overall_rate,
        }
        return ToolResult(outputs, summary=result.summary)

    def _align_counts(
        self, counts: StratifiedCounts, standard: int, arguments: Arguments, feedback: Feedback
    ) -> tuple[Floats, Floats, Floats]:
        import numpy as np

        from ...core.rates.direct import aggregate_strata, align_with_standard
        from ...core.rates.standard_populations import STANDARD_POPULATIONS
        from ..shared.inputs.reference_tables import read_standard_population

        if standard == _STUDY_POPULATION:
            return counts.cases, counts.population, np.nansum(counts.population, axis=0)
        age_field = arguments[self.age]
        if standard == _CUSTOM_STANDARD:
            table = arguments[self.standard_table]
            fields, population = read_standard_population(table, arguments[self.standard_population], counts)
            if age_field not in fields:
                raise DataError(
                    "The standard '{layer}' has no field with age bands. Add one called {age}.", layer=table.name
                )
        else:
            fields = [age_field]
            population = {(band.label,): count for band, count in STANDARD_POPULATIONS[standard - 1].items()}
        membership, weights = align_with_standard(counts.labels_in(fields), fields.index(age_field), population)
        if (coverage := weights.sum() / sum(population.values())) < 0.9999:
            feedback.log_warning(
                Message(
                    "The data cover only some of the standard's ages, so the rates are for those ages alone.",
                    coverage=coverage,
                )
            )
        return aggregate_strata(counts.cases, membership), aggregate_strata(counts.population, membership), weights
