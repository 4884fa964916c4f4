"""The tool Space-Time Scan."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from ...core.feedback import Feedback
from ...core.messages import DataError, Message, ParameterLabel
from ..framework.data.result import ToolResult
from ..framework.definitions import columns, groups
from ..framework.definitions.parameters import BooleanParameter, DateParameter, EnumParameter, NumberParameter
from ..framework.runner.arguments import Arguments
from ..framework.runner.tool import Tool
from ..framework.text import tr
from ..shared.parameters import common
from ..shared.reports.region_alarm import REGION_ALARM
from . import scan_parameters

if TYPE_CHECKING:
    from .dated_cases import DatedCases

_RETROSPECTIVE, _PROSPECTIVE = range(2)
_AUTOMATIC, _POISSON, _PERMUTATION = range(3)


class SpaceTimeScanTool(Tool["DatedCases"]):
    """Finds where and when cases were more than expected, as SaTScan does.

    Give it a row for each case with its date, or a row for each area and period with its cases. The rows need either
    shapes of their own, or an area code and your boundaries.

    With expected cases or a population, it compares with those. With cases alone, it finds places whose cases bunch in
    time more than everywhere else's do. A new housing estate can then look like an outbreak, so keep the study short.

    Each place is compared with the others in the same period, so a season that all share is no cluster. A rise across
    the whole region, beyond its trend and season, is reported as a finding of its own.

    Retrospective looks at the whole study. Prospective looks only for clusters that last until its end, for daily or
    weekly surveillance. Judge those by the recurrence interval: how long you would run it to see one as strong by
    chance.

    Grey clusters may well be chance. Those marked 'uneven' are no stronger than unrelated differences in risk would
    give. Use QGIS's temporal controller to play the clusters over time.
    """

    tool_id, title, toolbox_group = "spacetimescan", "Space-Time Scan", groups.CLUSTERS
    keywords = "SaTScan, Kulldorff, outbreak detection, surveillance, prospective, permutation, temporal, recurrence"

    fields = scan_parameters.DATED_CASE_FIELDS
    analysis = EnumParameter(
        "ANALYSIS",
        "Analysis",
        "A prospective cluster ends on the last date.",
        ("Retrospective: clusters at any time", "Prospective: clusters going on now"),
    )
    unit = EnumParameter(
        "UNIT",
        "Unit of time",
        "Automatic keeps a table's own periods, and groups days into up to 60, or 400 if prospective. Weeks end on "
        "the last date.",
        ("Automatic", "Day", "Week", "Month", "Year"),
    )
    max_periods = NumberParameter(
        "MAX_PERIODS", "Longest cluster, in those units", "If not set, half the study.", 0, 0, 4000, optional=True
    )
    search = scan_parameters.SEARCH
    first_date = DateParameter("FIRST_DATE", "First date", "If not set, the earliest in the data.", advanced=True)
    last_date = DateParameter(
        "LAST_DATE",
        "Last date",
        "If not set, the latest in the data. For surveillance, the last day reported.",
        advanced=True,
    )
    model = EnumParameter(
        "MODEL",
        "Model",
        "Automatic is Poisson where there are expected cases or a population.",
        ("Automatic", "Poisson", "Space-time permutation (cases only)"),
        advanced=True,
    )
    adjust_trend = BooleanParameter(
        "ADJUST_TREND",
        "Allow for the whole map's ups and downs",
        "For the Poisson model. Each place is compared with the others in the same period. Unticked, a season that "
        "all places share passes for a cluster.",
        default=True,
    )
    date_order = common.DATE_ORDER
    output = scan_parameters.OUTPUT
    clusters = replace(
        scan_parameters.CLUSTERS,
        columns=(*scan_parameters.CLUSTERS.columns, columns.START_DATE, columns.END_DATE, columns.RECURRENCE),
    )
    report = scan_parameters.REPORT
    cluster_count = scan_parameters.N_CLUSTERS
    p_value = scan_parameters.P_VALUE
    p_overdispersed = scan_parameters.P_OVERDISP
    region_alarm = REGION_ALARM

    def read_inputs(self, arguments: Arguments, feedback: Feedback) -> DatedCases:
        from .dated_cases import PeriodSettings, read_dated_cases

        period_settings = PeriodSettings(
            date_order=arguments[self.date_order],
            first_date=arguments[self.first_date],
            last_date=arguments[self.last_date],
            unit=arguments[self.unit],
            max_automatic_count=400 if arguments[self.analysis] == _PROSPECTIVE else 60,
        )
        model = arguments[self.model]
        data = read_dated_cases(arguments[self.fields], period_settings, feedback, reads_baseline=model != _PERMUTATION)
        if model == _POISSON and data.baseline is None:
            raise DataError(
                "The Poisson model needs expected cases or a population. Choose a field, or change {parameter}.",
                parameter=ParameterLabel(self.model.name),
            )
        return data

    def compute_result(self, data: DatedCases, arguments: Arguments, feedback: Feedback) -> ToolResult:
        from ...core.scan.scans import has_trend, run_space_time_scan
        from ..shared.reports.totals import describe_totals
        from .region_trend import describe_trend, detect_region_rise
        from .scan_layers import ScanLayerBuilder
        from .scan_outputs import build_scan_result

        fields, search, baseline = arguments[self.fields], arguments[self.search], data.baseline
        is_prospective, adjusts_trend = arguments[self.analysis] == _PROSPECTIVE, arguments[self.adjust_trend]
        max_duration = self._get_max_duration(len(data.periods), arguments)
        result = run_space_time_scan(
            data.cases,
            baseline,
            data.coordinates,
            search.to_scan_settings(),
            max_duration=max_duration,
            prospective=is_prospective,
            by_period=adjusts_trend,
            feedback=feedback.create_subtask(0, 0.95),
        )
        rise_findings = detect_region_rise(
            data, result, search.alpha, max_duration, is_prospective, feedback.create_subtask(0.95, 1)
        )
        region_findings, caveats = list(rise_findings), []
        if baseline is not None and has_trend(data.cases, baseline):
            if not adjusts_trend:
                caveats.append(
                    tr(
                        "The rate of the whole map changes over time, so a cluster may be a time when risk was high "
                        "everywhere. To find places that differ from the rest, tick {parameter}.",
                        parameter=ParameterLabel(self.adjust_trend.name),
                    )
                )
            elif not rise_findings:
                region_findings += describe_trend(data, baseline)
        if baseline is not None and fields.expected_field and not fields.boundary_population_field:
            region_findings += describe_totals(data.cases.sum(axis=0), baseline.sum(axis=0))

        layers = ScanLayerBuilder(
            data.map_result_to_rows(result),
            data.areas.add_run_metadata({"model": "space-time permutation" if baseline is None else "Poisson"}),
            data.geography,
            search,
            rows_are_people=data.period_of_row is not None and not fields.cases_field,
            periods=data.periods,
            is_prospective=is_prospective,
            period_of_row=data.period_of_row,
        )
        tool_result = build_scan_result(
            layers,
            feedback,
            method=Message("Prospective space-time scan (Kulldorff 2001)")
            if is_prospective
            else Message("Retrospective space-time scan (Kulldorff 2001)"),
            model=Message("space-time permutation") if baseline is None else Message("Poisson"),
            region_findings=region_findings,
            caveats=caveats,
            needs_report=arguments.is_requested(self.report),
        )
        return replace(tool_result, outputs={**tool_result.outputs, self.region_alarm: bool(rise_findings)})

    def _get_max_duration(self, period_count: int, arguments: Arguments) -> int:
        max_duration = int(arguments[self.max_periods]) or period_count // 2
        if max_duration >= period_count:
            raise DataError(
                "{parameter} is {value:,}, but must be less than the study's {period_count:,} periods. Reduce it.",
                parameter=ParameterLabel(self.max_periods.name),
                value=max_duration,
                period_count=period_count,
            )
        return max_duration
