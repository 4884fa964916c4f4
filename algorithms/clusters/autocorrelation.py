"""The base class of Global Autocorrelation and Local Clusters: their common parameters and inputs."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from qgis.core import Qgis

from ...core.feedback import Feedback
from ...core.messages import DataError, Message, ParameterLabel
from ..framework.data.area_data import AreaData
from ..framework.definitions import columns
from ..framework.definitions.parameters import FieldParameter, SourceParameter
from ..framework.runner.arguments import Arguments
from ..framework.runner.tool import Tool
from ..shared.parameters import common
from ..shared.parameters.neighbours import NEIGHBOURS

if TYPE_CHECKING:
    from ...core.arrays import Floats
    from ...core.clusters.variable import SpatialVariable
    from ..shared.inputs.neighbours import Neighbours

_AREAS = SourceParameter(
    "INPUT",
    "Areas or points",
    "Usually the output of Expected Counts. For another kind of value, any layer with shapes.",
    Qgis.ProcessingSourceType.VectorAnyGeometry,
)
_SIZE_DEPENDENT_COLUMNS = (columns.SMR, columns.CRUDE_RATE, columns.DSR, columns.OBSERVED, columns.CASES)


@dataclass(frozen=True)
class AutocorrelationInputs:
    areas: AreaData
    neighbours: Neighbours
    field_values: Floats | None
    """None if the counts in `areas` are tested."""

    def standardise_variable(self, feedback: Feedback) -> SpatialVariable:
        from ...core.clusters.variable import standardise_risks, standardise_values
        from ..shared.analyses.count_model import get_trials
        from ..shared.reports.totals import describe_area_totals

        areas, graph = self.areas, self.neighbours.graph
        if self.field_values is not None:
            return standardise_values(self.field_values, graph)
        for sentence in describe_area_totals(areas):
            feedback.log_info(sentence)
        variable = standardise_risks(areas[columns.OBSERVED], areas[columns.EXPECTED], graph, get_trials(areas))
        for note in variable.notes:
            feedback.log_info(note)
        return variable


class AutocorrelationTool(Tool[AutocorrelationInputs]):
    count_fields = common.COUNT_FIELDS.override(
        table=_AREAS,
        observed_field=replace(common.OBSERVED, source=_AREAS, optional=True),
        expected_field=replace(common.EXPECTED, source=_AREAS, optional=True),
    )
    field = FieldParameter(
        "FIELD",
        "Or a field to test as it is",
        "Such as income. For a disease, leave it empty: rates and counts are misled by unequal populations.",
        _AREAS,
        optional=True,
    )
    neighbours = NEIGHBOURS
    count_model = common.COUNT_MODEL.override(at_risk_field=replace(common.AT_RISK, source=_AREAS))

    def read_inputs(self, arguments: Arguments, feedback: Feedback) -> AutocorrelationInputs:
        from ..framework.readers.geography import Geography
        from ..shared.inputs.counts import read_area_counts_with_model
        from ..shared.inputs.neighbours import read_neighbours

        fields, field, values = arguments[self.count_fields], arguments[self.field], None
        if field:
            _warn_of_unsuitable_field(field, feedback)
            areas, values = AreaData.from_table(fields.table), fields.table.read_numbers(field)
        elif fields.observed_field and fields.expected_field and fields.observed_field != fields.expected_field:
            areas = read_area_counts_with_model(fields, arguments[self.count_model], feedback)
        else:
            raise DataError(
                "Choose two different fields for {observed} and {expected}, or else one for {field}.",
                observed=ParameterLabel(common.OBSERVED.name),
                expected=ParameterLabel(common.EXPECTED.name),
                field=ParameterLabel(self.field.name),
            )
        neighbours = read_neighbours(Geography(fields.table, feedback), arguments[self.neighbours], feedback)
        return AutocorrelationInputs(areas.add_run_metadata({"neighbours": neighbours.description}), neighbours, values)


def _warn_of_unsuitable_field(field: str, feedback: Feedback) -> None:
    column = columns.BY_NAME.get(field.casefold())
    remedy = Message("Clear the field, so that the observed and expected cases are tested.")
    if column in (columns.RR, *columns.find_dependent_columns([columns.RR])):
        feedback.log_warning(
            Message("{field} is smoothed, and smoothing can itself make a pattern. {remedy}", remedy=remedy)
        )
    elif column in _SIZE_DEPENDENT_COLUMNS:
        feedback.log_warning(
            Message("{field} depends on each area's size, which can mislead this test. {remedy}", remedy=remedy)
        )
