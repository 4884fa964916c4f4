"""The tool Kernel Relative Risk."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from qgis.core import Qgis

from ...core.feedback import Feedback
from ...core.messages import Message
from ..framework.data.result import OutputValue, RowLayer, ToolResult
from ..framework.definitions import columns, groups
from ..framework.definitions.outputs import LayerOutput, NumberOutput, RasterOutput
from ..framework.definitions.parameters import Declaration, EnumParameter, NumberParameter
from ..framework.runner.arguments import Arguments
from ..framework.runner.tool import Tool
from ..framework.text import tr
from ..shared.parameters import common
from ..shared.reports.unequal_risks import describe_allowance, describe_uneven_risk
from ..shared.styles import styles
from . import parameters

if TYPE_CHECKING:
    from ...core.arrays import Floats, Mask
    from ...core.surfaces.case_control_points import CaseControlPoints
    from ...core.surfaces.kernel_significance import KernelSignificanceResult, SignificantPatch
    from ..framework.readers.geography import Geography
    from .grid import SurfaceGrid

_AUTOMATIC, _NON_CASES, _POPULATION = range(3)


@dataclass(frozen=True, kw_only=True)
class KernelRiskInputs:
    geography: Geography
    points: CaseControlPoints
    grid: SurfaceGrid
    is_covered: Mask | None
    """For polygons, an image of the cells in populated areas."""


class KernelRiskTool(Tool[KernelRiskInputs]):
    """Maps relative risk as a smooth surface, from the homes of cases and controls, or from areas' cases and
    populations. A value of 2 means twice the risk of the map as a whole.

    Colours alone can be chance. Go by the outlines, which allow for testing the whole surface, and for areas that
    merely differ in risk: without clustering, about one map in twenty has any. An outline can reach a bandwidth or two
    beyond the place that causes it.

    So that no home stands out, the smoothing widens wherever it would take in fewer than 5 cases or 5 controls. The
    surface is blank where almost nobody lives.

    Controls must come from the same population as the cases, and must not be matched to them by address. Remove
    repeated records first. Age is not allowed for. With controls for a common disease, read the values as odds ratios.

    Band 1, relative_risk, is the map. Band 2, p_value, is what the outlines are drawn from. It takes up to a million
    cells.
    """

    tool_id, title, toolbox_group = "kernelrisk", "Kernel Relative Risk", groups.SURFACES
    keywords = "kernel density ratio, heat map, case-control, sparr, tolerance contours, adaptive bandwidth, raster"

    fields = parameters.CASE_CONTROL_FIELDS.override(
        controls_field=replace(
            parameters.CONTROLS,
            help="The number of controls at a point, or the population of an area. Left empty, each row with no case "
            "is one control.",
        )
    )
    control_type = EnumParameter(
        "CONTROLS_ARE",
        "The controls are",
        "Whether that field counts the cases too. It matters only for a common disease. The log says which was taken.",
        (
            "Automatic: the population for areas, people without the disease for points",
            "People without the disease",
            "The whole population, cases included",
        ),
        advanced=True,
    )
    region = parameters.REGION
    bandwidth = NumberParameter(
        "BANDWIDTH",
        "Bandwidth, in metres",
        "How far each person is spread: the kernel's standard deviation. If not set, it suits the whole map, and is "
        "on the smooth side. Set it to look for smaller features, or if the map holds towns far apart.",
        0.0,
        0,
        2e7,
        optional=True,
    )
    smoothing = EnumParameter(
        "SMOOTHING",
        "Smoothing",
        "Adaptive runs from a quarter of the bandwidth, where people are dense, to four times it, where they are few.",
        ("Fixed", "Adaptive: finer in towns, broader in the country"),
    )
    cell_size = parameters.CELL_SIZE
    overdispersion = common.OVERDISPERSION
    alpha = common.ALPHA
    simulations = common.SIMULATIONS
    seed = common.SEED
    output = RasterOutput("OUTPUT", "Kernel relative risk", "A GeoTIFF of the relative risk and its p-value.")
    contours = LayerOutput(
        "CONTOURS",
        "Significance contours",
        "An outline around each patch whose risk is high, or low, beyond chance. Empty if there is none. Its "
        "p_value is against equal risk.",
        (columns.REGION, columns.DIRECTION, columns.P_VALUE, columns.P_OVERDISP),
        Qgis.ProcessingSourceType.VectorPolygon,
        optional=True,
    )
    used_bandwidth = NumberOutput("BANDWIDTH_USED", "Bandwidth used", "In metres, before any widening.")
    p_value = NumberOutput("P_VALUE", "p-value", "For the whole surface: the least value of band 2.")

    def read_inputs(self, arguments: Arguments, feedback: Feedback) -> KernelRiskInputs:
        from ...core.surfaces.case_control_points import CaseControlPoints
        from ..shared.inputs.case_control import read_case_control
        from .projected_layer import ProjectedLayer

        common.check_simulation_count(arguments[self.simulations], arguments[self.alpha])
        fields = arguments[self.fields]
        counts = read_case_control(fields.table, fields.cases_field, fields.controls_field, feedback)
        layer = ProjectedLayer(fields.table, arguments.get_optional_table(self.region), feedback)
        is_usable, are_areas = layer.select_rows(counts.exclusion_masks), fields.table.has_polygons
        is_population = bool(fields.controls_field) and _are_controls_population(
            counts.cases * is_usable, counts.controls, arguments[self.control_type], feedback, are_areas=are_areas
        )
        points = CaseControlPoints.from_rows(
            *(values[is_usable] for values in (layer.x, layer.y, counts.cases, counts.controls)),
            is_population=is_population,
            are_areas=are_areas,
        )
        grid = layer.build_grid(is_usable, arguments[self.cell_size], side_count=300, max_cell_count=1_100_000)
        is_populated = is_usable & (counts.cases + counts.controls > 0)
        is_covered = layer.find_covered_cells(is_populated, grid.lattice) if are_areas else None
        return KernelRiskInputs(geography=layer.geography, points=points, grid=grid, is_covered=is_covered)

    def compute_result(self, inputs: KernelRiskInputs, arguments: Arguments, feedback: Feedback) -> ToolResult:
        import numpy as np

        from ...core.surfaces.kernel_risk import estimate_kernel_risk
        from ...core.surfaces.kernel_significance import compute_kernel_significance

        grid, overdispersion, alpha = inputs.grid, arguments[self.overdispersion], arguments[self.alpha]
        surface = estimate_kernel_risk(
            inputs.points,
            grid.lattice,
            grid.mask,
            bandwidth=arguments[self.bandwidth],
            adaptive=bool(arguments[self.smoothing]),
            has_edge=arguments.get_optional_table(self.region) is not None and inputs.is_covered is None,
            covered=inputs.is_covered,
            feedback=feedback.create_subtask(0, 0.2),
        )
        significance = compute_kernel_significance(
            inputs.points,
            surface,
            int(arguments[self.simulations]),
            np.random.default_rng(int(arguments[self.seed])),
            feedback.create_subtask(0.2, 1),
            overdispersion=overdispersion,
        )
        bands = {"relative_risk": surface.risk, "p_value": significance.p_values}
        patches = significance.find_patches(alpha)
        outputs: dict[Declaration, OutputValue] = {
            self.output: grid.build_raster(
                bands, surface.is_shown, styles.build_risk_style(columns.RR), "relative_risk"
            ),
            self.contours: _build_contour_layer(patches, grid, overdispersion=overdispersion),
            self.used_bandwidth: surface.bandwidth,
            self.p_value: significance.p_value,
        }

        if arguments[self.bandwidth] < surface.bandwidth <= grid.lattice.cell_size:
            feedback.log_warning(
                Message(
                    "The bandwidth was raised to the size of a cell. Lower that, or look for stray points.",
                    raised_bandwidth=surface.bandwidth,
                )
            )
        summary = [tr("The bandwidth is {length}.", length=inputs.geography.format_distance(surface.bandwidth))]
        if (share := surface.is_widened.sum() / surface.is_shown.sum()) >= 0.005:
            summary.append(
                tr("It was widened over {share:.0%} of the surface, where cases or controls are few.", share=share)
            )
        summary += _describe_significance(significance, patches, alpha)
        return ToolResult(
            outputs, summary=summary, run_metadata=grid.run_metadata | {"bandwidth used": surface.bandwidth}
        )


def _are_controls_population(
    cases: Floats, controls: Floats, control_type: int, feedback: Feedback, *, are_areas: bool
) -> bool:
    """Return whether `controls` includes the cases, and log the decision."""
    from ...core.surfaces.kernel_risk import require_within_population

    if control_type == _POPULATION or (control_type == _AUTOMATIC and are_areas and not (cases > controls).any()):
        require_within_population(cases, controls)
        feedback.log_info(Message("{controls} is taken as the whole population, cases included.", is_population=True))
        return True
    feedback.log_info(Message("{controls} is taken as the people without the disease.", is_population=False))
    return False


def _build_contour_layer(patches: list[SignificantPatch], grid: SurfaceGrid, *, overdispersion: bool) -> RowLayer:
    values = {
        columns.REGION: range(1, len(patches) + 1),
        columns.DIRECTION: [styles.HIGH if patch.is_high else styles.LOW for patch in patches],
        columns.P_VALUE: [patch.p_equal_risk for patch in patches],
        columns.P_OVERDISP: [patch.p_value if overdispersion else math.nan for patch in patches],
    }
    labels = {styles.HIGH: tr("High risk, beyond chance"), styles.LOW: tr("Low risk, beyond chance")}
    return RowLayer(
        values,
        styles.build_outline_style(labels, styles.HIGH),
        geometries=grid.polygonise_masks(patch.cells for patch in patches),
        name="" if patches else tr("Significance contours: none"),
    )


def _describe_significance(
    significance: KernelSignificanceResult, patches: list[SignificantPatch], alpha: float
) -> Iterator[str]:
    p_value, high_count = significance.p_value, sum(patch.is_high for patch in patches)
    if patches:
        yield tr("Risk varies beyond chance ({p:p_value}).", p=p_value)
        yield tr("Patches of high risk: {high}. Of low risk: {low}.", high=high_count, low=len(patches) - high_count)
    else:
        yield tr(
            "No part of the surface is beyond chance ({p:p_value}). Its colours may be noise.", p=p_value, patch_count=0
        )
    yield from describe_uneven_risk(significance.p_equal_risk.min(), p_value, alpha)
    yield from describe_allowance(significance.unequal_risks)
