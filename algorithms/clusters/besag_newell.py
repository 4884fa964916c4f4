"""The tool Besag-Newell Clusters."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from ...core.feedback import Feedback
from ...core.messages import Message, ParameterLabel
from ..framework.data.area_data import AreaData, ColumnValues
from ..framework.data.result import AreaLayer, OutputValue, ToolResult
from ..framework.definitions import columns, groups
from ..framework.definitions.outputs import LayerOutput, NumberOutput
from ..framework.definitions.parameters import Declaration, EnumParameter, NumberParameter
from ..framework.runner.arguments import Arguments
from ..framework.runner.tool import Tool
from ..shared.parameters import common
from ..shared.reports.exclusions import log_exclusions
from ..shared.reports.unequal_risks import describe_allowance, describe_uneven_risk
from ..shared.styles import styles

if TYPE_CHECKING:
    from ...core.arrays import Mask
    from ...core.clusters.fixed_circles import CircleMethod, CircleTestResult
    from ...core.clusters.site_counts import SiteCounts
    from ...core.geometry.coordinates import Coordinates

_BESAG_NEWELL, _TURNBULL = range(2)
_STATISTICS = (columns.CIRCLE_OBSERVED, columns.CIRCLE_EXPECTED, columns.CIRCLE_P, columns.CIRCLE_ADJUSTED)


@dataclass(frozen=True)
class BesagNewellInputs:
    areas: AreaData
    coordinates: Coordinates


class BesagNewellTool(Tool[BesagNewellInputs]):
    """Looks for clusters of one chosen size, by drawing a circle around every area.

    Besag and Newell's circle grows until it holds a set number of cases, and stands out if few were expected there.
    Turnbull's holds a set population, counted in expected cases, and stands out if it has many cases.

    Some circles always look unusual by chance, so one is marked only if it beats the best circle on 95% of random
    maps, whose areas differ in risk as much as yours do. Finding none is a result. A circle is significant as a
    whole: its red areas have more cases than expected, and its pale ones do not.

    Choose the size before you look at the results: trying sizes until one works finds false clusters. If you have no
    size in mind, Spatial Scan tries them all and allows for it. Run Expected Counts first.
    """

    tool_id, title, toolbox_group = "besagnewell", "Besag-Newell Clusters", groups.CLUSTERS
    keywords = "Turnbull, CEPP, cluster evaluation permutation procedure, circles, cluster detection, rare disease"

    count_fields = common.COUNT_FIELDS
    method = EnumParameter(
        "METHOD",
        "Method",
        "What all circles have in common.",
        ("Besag-Newell: the same number of cases", "Turnbull (CEPP): the same population"),
    )
    circle_cases = NumberParameter(
        "K",
        "Cases in a circle (Besag-Newell)",
        "Unset, it is twice what five average areas expect: at least 10, but no more than a fifth of all cases.",
        default=0,
        minimum=0,
        maximum=1_000_000_000,
        optional=True,
    )
    circle_expected = NumberParameter(
        "SIZE",
        "Expected cases in a circle (Turnbull)",
        "The circle's population times the overall rate. Unset, it is what five average areas expect: at least 5, but "
        "no more than a tenth of all cases.",
        default=0.0,
        minimum=0,
        maximum=1e9,
        optional=True,
    )
    overdispersion = common.OVERDISPERSION
    alpha = common.ALPHA
    simulation_count = common.SIMULATIONS
    seed = common.SEED
    output = LayerOutput(
        "OUTPUT",
        "Clusters of one size",
        "The areas, marked if in a significant circle.",
        (*_STATISTICS, columns.IN_CIRCLE, columns.P_OVERDISP),
    )
    p_value = NumberOutput(
        "P_VALUE", "p-value of the best circle", "The verdict's. It allows for testing every circle."
    )
    circle_count = NumberOutput("N_CIRCLES", "Significant circles", "They often overlap.")
    flagged_count = NumberOutput("N_FLAGGED", "Areas marked", "In at least one significant circle.")
    circle_size = NumberOutput("SIZE_USED", "Size of the circles", "In cases, or for Turnbull's method expected cases.")

    def read_inputs(self, arguments: Arguments, feedback: Feedback) -> BesagNewellInputs:
        from ..framework.readers.geography import Geography
        from ..shared.inputs.counts import read_area_counts

        common.check_simulation_count(arguments[self.simulation_count], arguments[self.alpha])
        areas = read_area_counts(arguments[self.count_fields])
        return BesagNewellInputs(areas, Geography(areas.source, feedback).coordinates)

    def compute_result(self, inputs: BesagNewellInputs, arguments: Arguments, feedback: Feedback) -> ToolResult:
        import numpy as np

        from ...core.clusters.fixed_circles import run_circle_tests
        from ...core.clusters.site_counts import aggregate_by_site
        from ..shared.reports.totals import describe_totals

        areas, alpha, overdispersion = inputs.areas, arguments[self.alpha], arguments[self.overdispersion]
        counts = aggregate_by_site(
            areas[columns.OBSERVED], areas[columns.EXPECTED], inputs.coordinates, overdispersion=overdispersion
        )
        for sentence in describe_totals(counts.areas.observed, counts.areas.expected):
            feedback.log_info(sentence)
        method = self._build_method(counts, arguments, feedback)
        simulation_count, seed = int(arguments[self.simulation_count]), int(arguments[self.seed])
        result = run_circle_tests(counts, method, simulation_count, seed, feedback)

        is_member = counts.expand_to_areas(result.is_significant_member(alpha)) == 1
        areas = areas.add_columns(_build_columns(result, counts, is_member, overdispersion), counts.areas.exclusions)
        log_exclusions(areas.exclusions, feedback)
        p_value = result.p_overdispersed.min()
        summary = [
            Message(
                "Circles that would pass if tested alone, as many do by chance: {count:,}.",
                count=np.count_nonzero(result.p_unadjusted <= alpha),
            ),
            Message(
                "Cases cluster beyond chance (best circle: {p:p_value}). Significant circles cover {areas}.",
                np.flatnonzero(is_member),
                p=p_value,
            )
            if is_member.any()
            else Message(
                "No circle of this size stands out from the rest of the map (best circle: {p:p_value}).", p=p_value
            ),
        ]
        outputs: dict[Declaration, OutputValue] = {
            self.output: AreaLayer(areas, styles.build_circle_style()),
            self.p_value: p_value,
            self.circle_count: result.is_significant_centre(alpha).sum(),
            self.flagged_count: is_member.sum(),
            self.circle_size: method.size,
        }
        caveats = describe_uneven_risk(result.p_adjusted.min(), p_value, alpha)
        caveats += describe_allowance(counts.unequal_risks)
        return ToolResult(outputs, summary=[*summary, *caveats], run_metadata={"circle size": method.size})

    def _build_method(self, counts: SiteCounts, arguments: Arguments, feedback: Feedback) -> CircleMethod:
        from ...core.clusters.fixed_circles import build_besag_newell, build_turnbull

        is_turnbull = arguments[self.method] == _TURNBULL
        unused = self.circle_cases if is_turnbull else self.circle_expected
        if arguments[unused]:
            feedback.log_warning(
                Message("{parameter} is for the other method, and was not used.", parameter=ParameterLabel(unused.name))
            )
        if is_turnbull:
            turnbull = build_turnbull(counts, arguments[self.circle_expected])
            feedback.log_info(Message("Each circle expects {size:amount} {size:case|cases}.", size=turnbull.size))
            return turnbull
        method = build_besag_newell(counts, int(arguments[self.circle_cases]))
        feedback.log_info(Message("Each circle grows until it holds {size:,} {size:case|cases}.", size=method.size))
        if (large_rows := (counts.expand_to_areas(counts.expected) >= method.size).nonzero()[0]).size:
            feedback.log_warning(
                Message(
                    "At least that many are expected in {areas}. An excess there needs larger circles, or Spatial "
                    "Scan.",
                    large_rows,
                )
            )
        return method


def _build_columns(result: CircleTestResult, counts: SiteCounts, is_member: Mask, overdispersion: bool) -> ColumnValues:
    import numpy as np

    has_excess = counts.expand_to_areas(counts.observed - counts.expected) > 0
    classes = np.full(is_member.size, None, object)
    classes[counts.areas.is_usable] = styles.NOT_SIGNIFICANT
    classes[is_member], classes[is_member & has_excess] = styles.CIRCLE_NO_EXCESS, styles.CIRCLE_EXCESS
    statistics = (result.circles.observed, result.circles.expected, result.p_unadjusted, result.p_adjusted)
    return {
        **dict(zip(_STATISTICS, map(counts.expand_to_areas, statistics))),
        columns.IN_CIRCLE: classes,
        columns.P_OVERDISP: counts.expand_to_areas(np.where(overdispersion, result.p_overdispersed, np.nan)),
    }
