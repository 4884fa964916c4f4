"""The tool Intensity Surface."""

from __future__ import annotations

from typing import TYPE_CHECKING

from qgis.core import Qgis

from ...core.feedback import Feedback
from ...core.messages import DataError, ParameterLabel
from ..framework.data.result import ToolResult
from ..framework.definitions import columns, groups
from ..framework.definitions.parameters import BooleanParameter, FieldParameter, RasterParameter, SourceParameter
from ..framework.runner.arguments import Arguments
from ..framework.runner.tool import Tool
from ..shared.parameters import common
from . import parameters

if TYPE_CHECKING:
    from .population_grid import GriddedCounts


class IntensitySurfaceTool(Tool["GriddedCounts"]):
    """Maps relative risk from the cases' locations and the population, with how sure each part is.

    The data decide how much to smooth, so a map of equal risk comes out flat. 1 is the rate of the whole map.

    A population raster is best, because it shows where in an area people live. With areas alone, a town would look like
    a hot spot in its county, so each area's cases are spread over it as its people are.

    The population must cover only where cases were collected: give a study region if it reaches further. To adjust for
    age, give expected cases in its place.
    """

    tool_id, title, toolbox_group = "intensitysurface", "Intensity Surface", groups.SURFACES
    keywords = "log-Gaussian Cox process, LGCP, point pattern, addresses, relative risk, exceedance, heat map"

    points = SourceParameter("INPUT", "Cases", "A point for each.", Qgis.ProcessingSourceType.VectorPoint)
    cases = parameters.declare_case_count_field(points)
    raster = RasterParameter("POPULATION_RASTER", "Population raster", "People in each cell, in any CRS.")
    areas = SourceParameter(
        "AREAS",
        "Or areas with a population",
        "Such as census tracts.",
        Qgis.ProcessingSourceType.VectorPolygon,
        optional=True,
    )
    population = FieldParameter(
        "POPULATION", "Their population", "Or their expected cases.", areas, columns.POPULATION.name, optional=True
    )
    region = parameters.REGION
    cell_size = parameters.CELL_SIZE
    is_uniform = BooleanParameter(
        "EVEN",
        "People are spread evenly within each area",
        "Then the cases' places within an area count too. Wrongly ticked, it turns every village into a hot spot.",
    )
    threshold = parameters.THRESHOLD
    confidence = common.CONFIDENCE
    output = parameters.RISK
    exceedance = parameters.EXCEEDANCE

    def read_inputs(self, arguments: Arguments, feedback: Feedback) -> GriddedCounts:
        from ..shared.inputs.case_control import read_cases_per_row
        from .population_grid import build_counts_from_areas, build_counts_from_raster
        from .projected_layer import ProjectedLayer

        table, rasters, population_field = arguments[self.points], arguments[self.raster], arguments[self.population]
        if bool(rasters) == bool(population_field):
            raise DataError(
                "Choose exactly one source of population: {raster}, or areas with a field for {population}.",
                raster=ParameterLabel(self.raster.name),
                population=ParameterLabel(self.population.name),
            )
        counts, cell_size = read_cases_per_row(table, arguments[self.cases]), arguments[self.cell_size]
        areas = None if rasters else arguments[self.areas]
        layer = ProjectedLayer(table, arguments.get_optional_table(self.region), feedback, areas)
        if areas is None:
            return build_counts_from_raster(layer, counts, rasters[0], cell_size, feedback)
        return build_counts_from_areas(
            layer, counts, areas, population_field, cell_size, feedback, is_uniform=arguments[self.is_uniform]
        )

    def compute_result(self, counts: GriddedCounts, arguments: Arguments, feedback: Feedback) -> ToolResult:
        from ...core.surfaces.intensity import fit_intensity_surface
        from .posterior_rasters import build_posterior_rasters

        surface = fit_intensity_surface(counts.cases, counts.population, counts.grid.lattice, feedback)
        risk, exceedance, summary = build_posterior_rasters(
            surface, counts.grid, arguments[self.threshold], arguments[self.confidence], feedback
        )
        return ToolResult(
            {self.output: risk, self.exceedance: exceedance}, summary=summary, run_metadata=counts.grid.run_metadata
        )
