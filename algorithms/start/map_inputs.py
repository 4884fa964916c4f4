"""Reads the counts, covariates and neighbours for Make a Disease Map."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from ...core.feedback import Feedback
from ...core.messages import DataError, ParameterLabel, label_rows
from ...core.stats.model_choice import BINOMIAL
from ..framework.data.area_data import AreaData
from ..framework.data.table import Table
from ..framework.definitions import columns
from ..framework.definitions.columns import Column
from ..framework.runner.errors import convert_errors
from ..framework.runner.validation import build_same_field_error
from ..framework.text import extend_formatter, get_formatter
from ..shared.analyses.count_table import CountTable
from ..shared.analyses.smoothers import SMOOTHERS, Smoother, SmoothingModel
from ..shared.inputs.count_table import read_counts_and_reference
from ..shared.inputs.counts import read_area_counts_with_model
from ..shared.inputs.smoothing import read_smoothing_model
from ..shared.parameters.common import CountFields, CountModelSettings
from ..shared.parameters.count_table import BOUNDARIES, POPULATION, CountTableSettings, ReferenceSettings
from ..shared.parameters.neighbours import NeighbourSettings
from ..shared.parameters.outlines import CRITERION
from ..shared.parameters.smoothing import COVARIATES

_COUNT_COLUMNS = (columns.OBSERVED, columns.EXPECTED, columns.AT_RISK, columns.CRUDE_RATE)
_STEP_COLUMNS = (columns.OBSERVED, columns.EXPECTED, columns.AT_RISK, columns.RR, columns.RR_SD, columns.RR_MAX)


@dataclass(frozen=True, kw_only=True)
class MapInputSettings:
    counts: CountTableSettings
    reference: ReferenceSettings
    expected_field: str
    count_model: int
    """An index into the options of MODEL."""
    smoother_index: int
    covariate_fields: list[str]
    neighbours: NeighbourSettings

    @property
    def smoother(self) -> Smoother:
        return list(SMOOTHERS.values())[self.smoother_index]


@dataclass(frozen=True, kw_only=True)
class MapInputs:
    counts: CountTable | AreaData
    """`AreaData` if the layer has expected counts already."""
    model: SmoothingModel
    settings: MapInputSettings

    @property
    def source(self) -> Table:
        return self.counts.source


def read_map_inputs(settings: MapInputSettings, feedback: Feedback) -> MapInputs:
    polygons = settings.counts.boundaries or settings.counts.table
    if not polygons.has_polygons:
        raise DataError(
            "'{layer}' has no polygons to map. Choose your areas under {parameter}.",
            layer=polygons.name,
            parameter=ParameterLabel(BOUNDARIES.name),
        )
    smoother = settings.smoother
    if settings.covariate_fields and not smoother.accepts_covariates:
        raise DataError(
            "Smoothing by {method} takes no covariates. Clear {parameter}, or choose another smoothing.",
            method=smoother.method_name,
            parameter=ParameterLabel(COVARIATES.name),
        )
    read_counts = _read_expected_counts if settings.expected_field else _read_count_table
    counts = read_counts(settings, feedback.create_subtask(0, 0.5))
    with label_step_messages(counts.source):
        model = read_smoothing_model(
            counts.source,
            SmoothingModel(smoother=smoother, allows_fallback=True),
            feedback.create_subtask(0.5, 1),
            covariate_fields=[_find_covariate(counts, field) for field in settings.covariate_fields],
            neighbour_settings=settings.neighbours,
        )
    return MapInputs(counts=counts, model=model, settings=settings)


@contextmanager
def label_step_messages(source: Table, **field_names: str) -> Iterator[None]:
    """In this context, messages label the rows of `source` and the standard columns, which have no parameters."""
    standard_names = {column.name: column.name for column in _STEP_COLUMNS}
    all_names = {**standard_names, **get_formatter().field_names, **field_names}
    # The outlines step can refer to this parameter of Dissolve Significant Areas.
    labels = {CRITERION.name: CRITERION.label, **get_formatter().parameter_labels}
    with (
        extend_formatter(field_names=all_names, parameter_labels=labels),
        convert_errors(),
        label_rows(source.label_rows),
    ):
        yield


def _read_count_table(settings: MapInputSettings, feedback: Feedback) -> CountTable:
    if not settings.counts.population_field:
        raise DataError("Choose a field for {parameter}.", parameter=ParameterLabel(POPULATION.name))
    counts = read_counts_and_reference(settings.counts, settings.reference, feedback)
    # The report credits every input.
    tables = filter(None, (settings.counts.table, settings.counts.boundaries, settings.reference.table))
    all_credits = tuple(dict.fromkeys(credit for table in tables for credit in table.provenance.credits))
    return replace(counts, provenance=replace(counts.provenance, credits=all_credits))


def _read_expected_counts(settings: MapInputSettings, feedback: Feedback) -> AreaData:
    counts, table = settings.counts, settings.counts.table
    if counts.boundaries or counts.strata_fields or settings.reference.table:
        raise DataError(
            "With {parameter}, no boundaries, strata or reference rates are used. Clear one or the other.",
            parameter=ParameterLabel("EXPECTED"),
        )
    if counts.cases_field == settings.expected_field:
        raise build_same_field_error(counts.cases_field, "CASES", "EXPECTED")
    fields = CountFields(table=table, observed_field=counts.cases_field, expected_field=settings.expected_field)
    model = CountModelSettings(model=settings.count_model, at_risk_field=table.find_field(columns.AT_RISK.name) or "")
    if model.model == BINOMIAL and not model.at_risk_field:
        raise DataError(
            "The binomial model needs the population at risk. Clear {expected} and choose {parameter}, or choose the "
            "Poisson model.",
            expected=ParameterLabel("EXPECTED"),
            parameter=ParameterLabel(POPULATION.name),
        )
    with label_step_messages(table, observed=counts.cases_field):
        return read_area_counts_with_model(fields, model, feedback, repeats=counts.repeats)


def _find_covariate(counts: CountTable | AreaData, name: str) -> str:
    """The dialog offers the table's fields, but the values come from the mapped layer."""
    # An earlier result would carry the hidden counts into the public estimates, and the output would not hold it.
    if columns.BY_NAME.get(name.casefold()) in _find_overwritten_columns(counts):
        raise DataError(
            "{parameter} has '{field}', which is a result that this run replaces or drops. Remove it from the list.",
            parameter=ParameterLabel(COVARIATES.name),
            field=name,
        )
    if field := counts.source.find_field(name):
        return field
    raise DataError(
        "{parameter} has '{field}', but the mapped areas have no such field. Join it to the boundaries first.",
        parameter=ParameterLabel(COVARIATES.name),
        field=name,
    )


def _find_overwritten_columns(counts: CountTable | AreaData) -> set[Column]:
    """Return the columns whose values in the source, if it has them, do not reach the output."""
    written = _COUNT_COLUMNS if isinstance(counts, CountTable) else counts.computed_columns
    replaced = {columns.SMR, columns.RR, *(column for column in written if counts.source.find_field(column.name))}
    return replaced | columns.find_dependent_columns(replaced)
