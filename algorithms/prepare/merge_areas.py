"""The tool Merge Small Areas."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from qgis.core import Qgis, QgsField
from qgis.PyQt.QtCore import QMetaType

from ...core.feedback import Feedback
from ...core.messages import DataError, Message, ParameterLabel, format_list
from ..framework.data.area_data import AreaData
from ..framework.data.result import Geometries, OutputValue, RowLayer, ToolResult
from ..framework.definitions import columns, groups
from ..framework.definitions.outputs import LayerOutput, NumberOutput
from ..framework.definitions.parameters import (
    EnumParameter,
    FieldListParameter,
    FieldParameter,
    NumberParameter,
    SourceParameter,
)
from ..framework.geometry import merge_geometries, repair_geometry
from ..framework.runner.arguments import Arguments
from ..framework.runner.tool import Tool
from ..framework.text import translate
from ..shared.parameters import common
from ..shared.parameters.neighbours import ADVANCED_NEIGHBOURS
from ..shared.styles import styles

if TYPE_CHECKING:
    from ...core.arrays import Floats, Integers
    from ...core.geometry.coordinates import Coordinates
    from ...core.neighbours.merging import MergeResult
    from ..shared.inputs.neighbours import Neighbours

_POLYGONS = Qgis.ProcessingSourceType.VectorPolygon
# By option of MEASURE.
_MEASURES = (columns.EXPECTED, columns.OBSERVED, columns.AT_RISK)


@dataclass(frozen=True, kw_only=True)
class MergeInputs:
    areas: AreaData
    neighbours: Neighbours
    coordinates: Coordinates
    group_labels: Integers | None
    summed_fields: dict[str, Floats]


class MergeAreasTool(Tool[MergeInputs]):
    """Joins small areas to their neighbours until every region is large enough for a steady rate.

    Run Expected Counts first, and then any tool on the regions. The smallest area goes first, to the neighbour that
    keeps the region most compact. The lookup says which region each area went to.

    Merge by expected cases or by population if you can. Borders drawn from the observed cases follow their chance ups
    and downs, which biases the rates and hints at the small counts inside.

    An area with unknown cases stays alone. So does an island, unless you link islands under the advanced parameters.
    """

    tool_id, title, toolbox_group = "mergeareas", "Merge Small Areas", groups.PREPARE
    keywords = "aggregate, combine, regionalise, regionalize, zone design, minimum population, dissolve, small numbers"

    table = SourceParameter("INPUT", "Areas", "A row for each area, usually the output of Expected Counts.", _POLYGONS)
    observed = replace(common.OBSERVED, source=table, optional=True)
    expected = replace(common.EXPECTED, source=table, optional=True)
    at_risk = replace(common.AT_RISK, source=table, help="The people that the cases come from.", advanced=False)
    measure = EnumParameter(
        "MEASURE",
        "Each region needs enough",
        "What the minimum refers to.",
        ("Expected cases", "Observed cases", "Population"),
    )
    minimum = NumberParameter(
        "MINIMUM", "Minimum", "With 20 cases, chance moves a rate by about a fifth.", 20.0, 1, 1e12
    )
    group_field = FieldParameter(
        "WITHIN",
        "Stay inside",
        "A field of larger units, such as states, that no region may cross.",
        table,
        optional=True,
    )
    summed_fields = FieldListParameter(
        "SUMS", "Other fields to add up", "Counts, not rates or shares.", table, optional=True, advanced=True
    )
    neighbours = ADVANCED_NEIGHBOURS
    output = LayerOutput(
        "OUTPUT",
        "Merged regions",
        "The regions, with their cases and population added up.",
        (columns.MERGED_ID, columns.AREA, columns.N_MERGED, columns.TOO_SMALL, *_MEASURES),
        _POLYGONS,
    )
    lookup = LayerOutput(
        "LOOKUP",
        "Area to region lookup",
        "The input's rows, as a table, each with its region.",
        (columns.MERGED_ID,),
        Qgis.ProcessingSourceType.Vector,
        optional=True,
    )
    region_count = NumberOutput("N_REGIONS", "Regions", "How many there are after merging.")

    def read_inputs(self, arguments: Arguments, feedback: Feedback) -> MergeInputs:
        from ..framework.readers.geography import Geography
        from ..shared.inputs.neighbours import read_neighbours

        table, group_field = arguments[self.table], arguments[self.group_field]
        areas = AreaData.from_table(table, self._read_counts(arguments, feedback))
        if not table.has_polygons:
            raise DataError("'{layer}' has no polygons to merge. Choose a layer of areas.", layer=table.name)
        if _MEASURES[arguments[self.measure]] not in areas:
            raise DataError(
                "Choose a field for {parameter}, or something else under {measure}.",
                parameter=ParameterLabel((self.expected, self.observed, self.at_risk)[arguments[self.measure]].name),
                measure=ParameterLabel(self.measure.name),
            )
        geography = Geography(table, feedback)
        return MergeInputs(
            areas=areas,
            neighbours=read_neighbours(geography, arguments[self.neighbours], feedback),
            coordinates=geography.coordinates,
            group_labels=table.read_labels(group_field).tidied().codes if group_field else None,
            summed_fields={field: table.read_counts(field) for field in arguments[self.summed_fields]},
        )

    def compute_result(self, inputs: MergeInputs, arguments: Arguments, feedback: Feedback) -> ToolResult:
        from ...core.neighbours.merging import merge_small_areas

        areas, measure, minimum = inputs.areas, _MEASURES[arguments[self.measure]], arguments[self.minimum]
        regions = merge_small_areas(
            areas[measure],
            minimum,
            inputs.neighbours.graph,
            inputs.coordinates,
            group_labels=inputs.group_labels,
            required_values=[areas[column] for column in (columns.EXPECTED, columns.OBSERVED) if column in areas],
            feedback=feedback,
        )
        if (rows := regions.is_unknown[regions.region_of_area].nonzero()[0]).size:
            feedback.log_warning(Message("Left alone, because a count is unknown: {areas}.", rows))
        if (rows := regions.is_below_minimum[regions.region_of_area].nonzero()[0]).size:
            feedback.log_warning(Message("Still under the minimum, with no neighbour left to join: {areas}.", rows))
        table, region_count = areas.source, regions.is_unknown.size
        outputs: dict[object, OutputValue] = {
            self.output: _build_region_layer(inputs, regions, arguments[self.group_field]),
            self.region_count: region_count,
        }
        if arguments.is_requested(self.lookup):
            table.prefetch(*table.fields.names())
            fields = [table.read_carried_field(name, range(table.row_count)) for name in table.fields.names()]
            outputs[self.lookup] = RowLayer({columns.MERGED_ID: regions.region_of_area + 1}, carried_fields=fields)
        summary = Message(
            "{area_count:,} {area_count:area makes|areas make} {region_count:,} {region_count:region|regions}, with "
            "a minimum of {minimum:amount} ({measure}).",
            area_count=table.row_count,
            region_count=region_count,
            minimum=minimum,
            measure=translate(measure.alias).lower(),
        )
        return ToolResult(outputs, summary=[summary], run_metadata={"neighbours": inputs.neighbours.description})

    def _read_counts(self, arguments: Arguments, feedback: Feedback) -> dict[columns.Column, Floats]:
        from ...core.rates.count_validation import FieldValues, validate_cases, validate_observed_and_expected
        from ...core.stats.counts import validate_counts
        from ...core.tables.numbers import Quantity
        from ..shared.inputs.counts import check_split_areas, read_cases_and_population

        table = arguments[self.table]
        sources = (
            (columns.OBSERVED, arguments[self.observed], Quantity.CASES),
            (columns.EXPECTED, arguments[self.expected], Quantity.MEASURE),
            (columns.AT_RISK, arguments[self.at_risk], Quantity.POPULATION),
            (columns.PERSON_YEARS, table.find_field(columns.PERSON_YEARS.name), Quantity.POPULATION),
        )
        counts = {
            column: validate_counts(table.read_numbers(field, quantity), column.name)
            for column, field, quantity in sources
            if field
        }
        if columns.OBSERVED not in counts:
            return counts
        if len(counts) > 1:
            check_split_areas(table, *list(counts.values())[:2])
        observed = FieldValues(arguments[self.observed], counts[columns.OBSERVED])
        validate_cases(observed)
        if columns.EXPECTED in counts:
            validate_observed_and_expected(observed, FieldValues(arguments[self.expected], counts[columns.EXPECTED]))
        if columns.AT_RISK in counts:
            read_cases_and_population(table, arguments[self.observed], arguments[self.at_risk], feedback)
        return counts


def _build_region_layer(inputs: MergeInputs, regions: MergeResult, group_field: str) -> RowLayer:
    import numpy as np

    from ...core.arrays import group_rows_by_label
    from ..framework.readers.area_names import build_area_names
    from ..shared.analyses.count_model import create_repeats_column
    from ..shared.inputs.counts import has_repeated_events

    table, members = inputs.areas.source, group_rows_by_label(regions.region_of_area)
    values: dict[columns.Column, Any] = {columns.MERGED_ID: range(1, len(members) + 1)}
    if name_fields := table.find_label_fields(allow_any_text=False):
        names = build_area_names(table, name_fields).format_short(table, range(table.row_count))
        values[columns.AREA] = [format_list([names[row] for row in rows[:4]], max_count=3) for rows in members]
    values[columns.N_MERGED] = np.bincount(regions.region_of_area)
    values[columns.TOO_SMALL] = np.where(regions.is_unknown, np.nan, regions.is_below_minimum)
    values |= {column: regions.sum_by_region(counts) for column, counts in inputs.areas.input_columns.items()}
    if has_repeated_events(table):
        values |= create_repeats_column(len(members))
    fields = [table.read_carried_field(group_field, [rows[0] for rows in members])] if group_field else []
    fields += [
        (QgsField(name, QMetaType.Type.Double), regions.sum_by_region(counts).tolist())
        for name, counts in inputs.summed_fields.items()
    ]
    polygons = table.read_geometries(range(table.row_count))
    unions = (merge_geometries([repair_geometry(polygons[row]) for row in rows]) for rows in members)
    geometries = Geometries(unions, Qgis.WkbType.MultiPolygon, table.crs)
    return RowLayer(values, styles.build_merged_area_style(), geometries=geometries, carried_fields=fields)
