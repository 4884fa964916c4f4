"""The tool Make a Disease Map."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from qgis.core import Qgis

from ...core.feedback import Feedback
from ...core.messages import DataError, ParameterLabel
from ..framework.data.map_project import LayerGroup, MapProject
from ..framework.data.result import AreaLayer, OutputValue, ToolResult
from ..framework.definitions import columns, groups
from ..framework.definitions.outputs import FileOutput, LayerOutput
from ..framework.definitions.parameters import EnumParameter, FieldParameter
from ..framework.runner.arguments import Arguments
from ..framework.runner.tool import Tool
from ..framework.text import tr
from ..shared.parameters import common, count_table, disclosure, smoothing
from ..shared.parameters.neighbours import ADVANCED_NEIGHBOURS, LINK_ISLANDS
from ..shared.parameters.outlines import OutlineSettings
from ..shared.styles import styles
from .step_history import StepHistory

if TYPE_CHECKING:
    from .map_analysis import MapAnalysisResult
    from .map_inputs import MapInputs

_POLYGONS = Qgis.ProcessingSourceType.VectorPolygon
_BOUNDARIES = replace(count_table.BOUNDARIES, source_type=_POLYGONS)


class MakeMapTool(Tool["MapInputs"]):
    """Goes from cases and population to a risk map, a report and a printable page in one run.

    Choose the layer, the cases and the population. For a table by age and sex, such as Import Health Table gives, also
    choose your boundaries.

    You get a group of layers for your own use, which hold everything: outlines around the areas that are very likely
    high, the smoothed risk, how sure that is, and the raw risk. Read the smoothed map first. It is
    smoothed by the Bayesian model (BYM2), so each area borrows from its neighbours and from the whole map.

    The report, the print layout, the PDF and the layers for publication are made to be passed on, so they hide small
    counts. Check that the rule is your agency's.

    It runs the other tools in turn. Run them yourself to see or change a step.
    """

    tool_id, title, toolbox_group = "makemap", "Make a Disease Map", groups.START
    keywords = "one click, wizard, risk map, atlas, report, publish, start"

    counts = count_table.COUNT_TABLE.override(
        population_field=replace(
            count_table.POPULATION,
            help="Needed unless the layer has expected cases (see the advanced parameters).",
            optional=True,
        ),
        area_field=replace(count_table.AREA_ID, advanced=True),
        strata_fields=replace(count_table.STRATA, advanced=True),
        boundaries=_BOUNDARIES,
        boundary_field=replace(count_table.BOUNDARY_ID, source=_BOUNDARIES, advanced=True),
        years=replace(count_table.YEARS, advanced=True),
    )
    reference_rates = count_table.REFERENCE_RATES
    expected = FieldParameter(
        "EXPECTED",
        "Or expected cases",
        "In place of the population, if the layer has expected cases already.",
        count_table.TABLE,
        optional=True,
        advanced=True,
    )
    page_title = disclosure.TITLE
    rule = disclosure.RULE
    smoother = EnumParameter(
        "SMOOTHING",
        "Smoothing",
        "Global pulls each area towards the whole map, and local towards its neighbours. Bayesian does both, as far "
        "as the data support each. Where it cannot be fitted, as with under 10 cases, global is used and the log "
        "says so.",
        ("Global empirical Bayes", "Local empirical Bayes", "Bayesian (BYM2)"),
        default=2,
        advanced=True,
    )
    neighbours = ADVANCED_NEIGHBOURS.override(link_islands=replace(LINK_ISLANDS, default=True))
    covariates = replace(smoothing.COVARIATES, source=count_table.TABLE, advanced=True)
    count_model = common.MODEL
    threshold = replace(smoothing.THRESHOLD, advanced=True)
    highest_hidden = disclosure.HIGHEST_HIDDEN
    hide_zero = disclosure.HIDE_ZERO
    strict = disclosure.STRICT
    internal = disclosure.INTERNAL
    output = LayerOutput(
        "OUTPUT", "Smoothed risk", "Your own layer, with every result. Not for publication.", source_type=_POLYGONS
    )
    outlines = LayerOutput(
        "OUTLINES", "Significant areas", "Your own outlines. Not for publication.", source_type=_POLYGONS, optional=True
    )
    public = LayerOutput(
        "PUBLIC", "Map for publication", "The areas, with small counts hidden.", source_type=_POLYGONS, optional=True
    )
    public_outlines = LayerOutput(
        "PUBLIC_OUTLINES",
        "Outlines for publication",
        "The outlines that go with it.",
        source_type=_POLYGONS,
        optional=True,
    )
    report = FileOutput("REPORT", "Disease map report", "The finding, maps, plots and method, as one page.")
    pdf = FileOutput("PDF", "Map as PDF", "The print layout, ready to print.", "pdf", create_by_default=False)

    def read_inputs(self, arguments: Arguments, feedback: Feedback) -> MapInputs:
        from .map_inputs import MapInputSettings, read_map_inputs

        for output in self._get_layout_outputs(arguments) if self._needs_layout(arguments) else ():
            if (destination := arguments.destinations[output.name]).is_non_spatial:
                raise DataError(
                    "The page needs a map, but {parameter} is a '{suffix}' file, which cannot hold one. Choose a "
                    "GeoPackage.",
                    parameter=ParameterLabel(output.name),
                    suffix=destination.suffix,
                )
        settings = MapInputSettings(
            counts=arguments[self.counts],
            reference=arguments[self.reference_rates],
            expected_field=arguments[self.expected],
            count_model=arguments[self.count_model],
            smoother_index=arguments[self.smoother],
            covariate_fields=arguments[self.covariates],
            neighbours=arguments[self.neighbours],
        )
        return read_map_inputs(settings, feedback)

    def compute_result(self, inputs: MapInputs, arguments: Arguments, feedback: Feedback) -> ToolResult:
        from ..shared.reports.title import build_default_title
        from .map_analysis import analyse_areas
        from .map_inputs import label_step_messages
        from .map_layout import build_map_layout

        history, counts = StepHistory(arguments.serialise()), arguments[self.counts]
        field_names = {"observed": counts.cases_field} if arguments[self.expected] else {}
        with label_step_messages(inputs.source, **field_names):
            analysis = analyse_areas(inputs, arguments[self.threshold], history, feedback.create_subtask(0, 0.4))
            areas = analysis.areas
            title = arguments[self.page_title] or build_default_title(
                areas.provenance, counts.table, counts.cases_field
            )
            styled_areas = replace(areas, provenance=history.add_styling(areas.provenance))
            layer = AreaLayer(styled_areas, styles.build_risk_style(columns.RR), style_name=tr("Styled map"))
            outputs: dict[Any, OutputValue] = {self.output: layer}
            outputs |= self._build_outlines(analysis, history, arguments, feedback.create_subtask(0.4, 0.5))
            outputs |= self._build_publications(analysis, title, history, arguments, feedback.create_subtask(0.5, 1))

        rule = None if arguments[self.internal] else arguments[disclosure.DISCLOSURE].rule
        layout = build_map_layout(*self._get_layout_outputs(arguments), title, areas.provenance, rule)
        outputs[self.pdf] = layout
        if not arguments.is_loaded(self.output):
            return ToolResult(outputs)
        layer_groups = self._build_layer_groups(
            title, arguments[self.threshold], has_public_layers=self.public in outputs
        )
        return ToolResult(outputs, map_project=MapProject(main_output=self.output, groups=layer_groups, layout=layout))

    def _needs_layout(self, arguments: Arguments) -> bool:
        return arguments.is_loaded(self.output) or arguments.is_requested(self.pdf)

    def _get_layout_outputs(self, arguments: Arguments) -> tuple[LayerOutput, LayerOutput]:
        return (self.output, self.outlines) if arguments[self.internal] else (self.public, self.public_outlines)

    def _is_needed(self, output: LayerOutput, arguments: Arguments) -> bool:
        is_on_layout = self._needs_layout(arguments) and output in self._get_layout_outputs(arguments)
        return is_on_layout or arguments.is_requested(output)

    def _build_outlines(
        self, analysis: MapAnalysisResult, history: StepHistory, arguments: Arguments, feedback: Feedback
    ) -> dict[Any, OutputValue]:
        from ..shared.reports.outlines import dissolve_significant_areas

        if not (arguments.is_loaded(self.output) or self._is_needed(self.outlines, arguments)):
            return {}
        layer, summary = dissolve_significant_areas(analysis.areas, OutlineSettings(), feedback)
        for line in summary:
            feedback.log_info(line)
        return {self.outlines: replace(layer, provenance=history.add_dissolving(analysis.areas.provenance))}

    def _build_publications(
        self, analysis: MapAnalysisResult, title: str, history: StepHistory, arguments: Arguments, feedback: Feedback
    ) -> dict[Any, OutputValue]:
        """Protect the counts once, for both the public layers and the report."""
        from ..shared.disclosure.data import build_internal_data
        from ..shared.disclosure.protection import protect_counts
        from ..shared.disclosure.public_layer import build_public_layer
        from ..shared.reports.map_report.page import build_map_report
        from ..shared.reports.outlines import build_public_outlines

        outputs: dict[Any, OutputValue] = {}
        needs_layers = self._is_needed(self.public, arguments) or self._is_needed(self.public_outlines, arguments)
        needs_report, is_internal = arguments.is_requested(self.report), arguments[self.internal]
        if not (needs_layers or needs_report):
            return outputs
        internal_data, public_data = build_internal_data(analysis.areas), None
        if needs_layers or not is_internal:
            settings = arguments[disclosure.DISCLOSURE]
            public_data = protect_counts(internal_data, settings, feedback.create_subtask(0, 0.6), analysis.model)
        if needs_layers and public_data:
            provenance = history.add_protection(public_data.provenance)
            layer = build_public_layer(public_data, feedback, include_names=True)
            outputs[self.public] = replace(layer, areas=replace(layer.areas, provenance=provenance))
            outlines = build_public_outlines(public_data, feedback.create_subtask(0.6, 0.7))
            outputs[self.public_outlines] = replace(outlines, provenance=provenance)
            feedback.log_info(" ".join(public_data.describe_suppression()))
        if needs_report:
            report_data = public_data if public_data and not is_internal else internal_data
            page, summary = build_map_report(
                report_data, title, feedback.create_subtask(0.7, 1), ledger=analysis.ledger
            )
            outputs[self.report] = page
            feedback.log_info(summary)
        return outputs

    def _build_layer_groups(self, title: str, threshold: float, *, has_public_layers: bool) -> list[LayerGroup]:
        views = {
            tr("Raw risk (SMR)"): styles.build_risk_style(columns.SMR),
            tr("How sure it is"): styles.build_exceedance_style(threshold),
        }
        internal_group = LayerGroup(name=title, layers=(self.output, self.outlines), views=views)
        if not has_public_layers:
            return [internal_group]
        name = tr("{title}: for publication", title=title)
        return [LayerGroup(name=name, layers=(self.public, self.public_outlines), is_visible=False), internal_group]
