"""The tool Space-Time Surveillance."""

from __future__ import annotations

import datetime
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from qgis.core import Qgis

from ...core.feedback import Feedback
from ...core.messages import DataError, Message
from ..framework.data.result import OutputValue, RowLayer, ToolResult
from ..framework.definitions import columns, groups
from ..framework.definitions.outputs import LayerOutput, NumberOutput, RasterOutput
from ..framework.definitions.parameters import (
    DateParameter,
    Declaration,
    FieldParameter,
    NumberParameter,
    SourceParameter,
)
from ..framework.runner.arguments import Arguments
from ..framework.runner.tool import Tool
from ..framework.text import tr
from ..shared.parameters import common
from ..shared.reports.region_alarm import REGION_ALARM, describe_region_rise
from ..shared.styles import styles
from . import parameters

if TYPE_CHECKING:
    import numpy as np

    from ...core.arrays import Floats, Integers
    from ...core.scan.region_rise import RegionRiseResult
    from ...core.surfaces.surveillance import AnomalyResult, SurveillanceAlert
    from .grid import SurfaceGrid

_THRESHOLDS = (2, 4, 8)
_ALERT_COLUMNS = (
    columns.ALERT,
    columns.START_DATE,
    columns.END_DATE,
    columns.OBSERVED,
    columns.EXPECTED,
    columns.CERTAINTY,
    columns.ALERT_KIND,
)


@dataclass(frozen=True, kw_only=True)
class SurveillanceInputs:
    x: Floats
    y: Floats
    days_ago: Integers
    counts: Floats
    days: np.ndarray
    """Every day of the study period."""
    grid: SurfaceGrid


class SurveillanceTool(Tool[SurveillanceInputs]):
    """Shows where, on one day, cases are running above what is usual for the place, the season and the weekday.

    Give it every case so far, with its place and date: at least a month's, and a year's for it to learn the season. No
    population is needed. Run it each day, from a model or with qgis_process; it maps the last date unless you choose
    one.

    The map shows how likely it is that cases are at least double the usual. Further bands hold 4 and 8 times. An alert
    marks a patch that is almost surely above the usual, and probably by half or more. Six or more cases at
    one address, such as a care home, raise one too; a household's do not. A rise across the whole region is an alert of
    its own. An alert is a reason to look, not proof.

    Any other outbreak smaller than a tenth of the map's width is easier to find with the Space-Time Scan.
    """

    tool_id, title, toolbox_group = "surveillance", "Space-Time Surveillance", groups.SURFACES
    keywords = "AEGISS, outbreak detection, early warning, syndromic, anomaly, daily, log-Gaussian Cox process, alerts"

    points = SourceParameter("INPUT", "Dated cases", "A point for each.", Qgis.ProcessingSourceType.VectorPoint)
    date = FieldParameter("DATE", "Date", "The day of each case.", points, "date")
    cases = parameters.declare_case_count_field(points)
    last_date = DateParameter(
        "LAST_DATE", "Last date", "The day to map. Later cases play no part. If not set, the latest in the data."
    )
    region = parameters.REGION
    cell_size = parameters.CELL_SIZE
    alert_level = NumberParameter(
        "LEVEL",
        "Certainty for an alert",
        "Lower finds more outbreaks, and more false ones.",
        0.99,
        0.5,
        0.9999,
        advanced=True,
    )
    first_date = DateParameter(
        "FIRST_DATE", "First date", "Earlier cases play no part. At most three years are used.", advanced=True
    )
    date_order = common.DATE_ORDER
    confidence = common.CONFIDENCE
    output = RasterOutput(
        "OUTPUT",
        "Anomaly",
        "Bands: exceed_2, exceed_4 and exceed_8; then anomaly, anomaly_low and anomaly_high, as times the usual.",
    )
    alerts = LayerOutput(
        "ALERTS",
        "Alerts",
        "An outline for each, with its cases in the last five days. A rise across the whole region has its own dates.",
        _ALERT_COLUMNS,
        Qgis.ProcessingSourceType.VectorPolygon,
        optional=True,
    )
    alert_count = NumberOutput(
        "N_ALERTS", "Alerts", "0 if there is none. A rise across the whole region counts as one."
    )
    region_alarm = REGION_ALARM

    def read_inputs(self, arguments: Arguments, feedback: Feedback) -> SurveillanceInputs:
        import numpy as np

        from ...core.scan.periods import ONE_DAY, RowIntervals, TimeUnit
        from ..shared.inputs.case_control import read_cases_per_row
        from ..shared.inputs.dates import read_date_field
        from .projected_layer import ProjectedLayer

        table = arguments[self.points]
        counts = read_cases_per_row(table, arguments[self.cases])
        parsed_dates = read_date_field(table, arguments[self.date], arguments[self.date_order], feedback)
        intervals = RowIntervals.from_dates(parsed_dates.on_calendar, parsed_dates.is_vague)
        if intervals.unit != TimeUnit.DAY:
            raise DataError("The dates in {date} are whole weeks, months or years. For those, use the Space-Time Scan.")
        dates, days = (
            intervals.starts,
            intervals.build_edges(arguments[self.first_date], arguments[self.last_date])[:-1],
        )
        layer = ProjectedLayer(table, arguments.get_optional_table(self.region), feedback)
        is_usable = layer.select_rows({Message("No date"): np.isnat(dates), Message("Cases unknown"): np.isnan(counts)})
        is_usable &= (dates >= days[0]) & (dates <= days[-1])
        return SurveillanceInputs(
            x=layer.x[is_usable],
            y=layer.y[is_usable],
            days_ago=((days[-1] - dates[is_usable]) / ONE_DAY).astype(np.intp),
            counts=counts[is_usable],
            days=days,
            grid=layer.build_grid(is_usable, arguments[self.cell_size], side_count=24, max_cell_count=50**2),
        )

    def compute_result(self, inputs: SurveillanceInputs, arguments: Arguments, feedback: Feedback) -> ToolResult:
        import numpy as np

        from ...core.scan.periods import ONE_DAY
        from ...core.surfaces.surveillance import fit_anomaly_surface

        grid, days, alert_level = inputs.grid, inputs.days, arguments[self.alert_level]
        cases = (inputs.x, inputs.y, inputs.days_ago, inputs.counts)
        anomaly = fit_anomaly_surface(*cases, days.size, grid.lattice, grid.mask, feedback.create_subtask(0, 0.8))
        edges = np.append(days[-anomaly.is_reported.size :], days[-1] + ONE_DAY)
        rise = anomaly.find_region_alarm(edges, alert_level, feedback.create_subtask(0.8, 1))
        alerts, last_day = anomaly.find_alerts(alert_level), days[-1].item()
        alert_count = len(alerts) + (rise is not None)

        predictor = anomaly.predictor
        bands = {f"exceed_{ratio}": predictor.compute_exceedance(np.log(ratio)) for ratio in _THRESHOLDS}
        bands["anomaly"] = predictor.compute_mean(np.exp)
        bands["anomaly_low"], bands["anomaly_high"] = np.exp(predictor.compute_limits(arguments[self.confidence]))
        outputs: dict[Declaration, OutputValue] = {
            self.output: grid.build_raster(bands, anomaly.is_supported, styles.build_doubling_style(), "exceed_2"),
            self.alerts: _build_alert_layer(alerts, rise, last_day, grid),
            self.alert_count: alert_count,
            self.region_alarm: rise is not None,
        }
        _warn_of_incomplete_reporting(anomaly, feedback)
        sentences = [
            tr("Alerts on {day}: {count:,}.", day=last_day, count=alert_count),
            describe_region_rise(rise, edges) if rise else _describe_recent_cases(anomaly),
            *_describe_address_alerts(alerts),
        ]
        return ToolResult(outputs, summary=[" ".join(sentences)], run_metadata=grid.run_metadata)


def _build_alert_layer(
    alerts: list[SurveillanceAlert], rise: RegionRiseResult | None, last_day: datetime.date, grid: SurfaceGrid
) -> RowLayer:
    from ...core.surfaces.surveillance import RECENT_DAYS

    first_day = last_day - datetime.timedelta(RECENT_DAYS - 1)
    rows = [
        (number, first_day, last_day, alert.observed, alert.expected, alert.probability, styles.LOCAL_ALERT)
        for number, alert in enumerate(alerts, 1)
    ]
    masks = [alert.cells for alert in alerts]
    if rise:
        first_day = last_day - datetime.timedelta(rise.periods.stop - rise.periods.start - 1)
        rows.append(
            (len(rows) + 1, first_day, last_day, rise.observed, rise.expected, 1 - rise.p_value, styles.REGION_ALERT)
        )
        masks.append(grid.mask)
    values = {column: [row[index] for row in rows] for index, column in enumerate(_ALERT_COLUMNS)}
    name = "" if rows else tr("Alerts: none")
    return RowLayer(values, styles.build_alert_style(), geometries=grid.polygonise_masks(masks), name=name)


def _warn_of_incomplete_reporting(anomaly: AnomalyResult, feedback: Feedback) -> None:
    if anomaly.unreported_day_count:
        feedback.log_warning(
            Message(
                "Days left out of what is usual, because reporting seems to have stopped: {day_count:,}.",
                day_count=anomaly.unreported_day_count,
            )
        )
    if (observed := anomaly.observed.sum()) < anomaly.expected.sum() / 2:
        feedback.log_warning(
            Message(
                "The last days have under half the usual cases. If reports are still coming in, map an earlier day.",
                reported_count=observed,
            )
        )


def _describe_recent_cases(anomaly: AnomalyResult) -> str:
    return tr(
        "In the last five days there {observed:was|were} {observed:amount} {observed:case|cases}, where "
        "{expected:amount} are usual.",
        observed=anomaly.observed.sum(),
        expected=round(anomaly.expected.sum(), 1),
    )


def _describe_address_alerts(alerts: list[SurveillanceAlert]) -> Iterator[str]:
    from ...core.surfaces.surveillance import ADDRESS_WINDOW_DAYS

    for number, alert in enumerate(alerts, 1):
        if alert.address_cases:
            yield tr(
                "Alert {number} has {address_cases:amount} cases at one address in the last {day_count} days.",
                number=number,
                address_cases=alert.address_cases,
                day_count=ADDRESS_WINDOW_DAYS,
            )
