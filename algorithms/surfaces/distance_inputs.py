"""Reads the cases, controls and cells of a distance-based map."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...core.arrays import Floats, expand_to_all_rows
from ...core.feedback import Feedback
from ...core.geometry.centroids import compute_centroids
from ...core.geometry.point_in_polygon import OUTSIDE, locate_points
from ...core.messages import DataError, Message, ParameterLabel
from ...core.surfaces.case_control_points import CaseControlPoints
from ...core.surfaces.distance_map import DistanceMapSettings, find_populated_cells, pool_for_privacy
from ..framework.data.result import Raster
from ..framework.data.style import Style
from ..framework.data.table import Table
from ..framework.readers.geography import Geography
from ..framework.text import tr
from ..shared.inputs.case_control import read_case_control
from .grid import SurfaceGrid
from .parameters import CELL_SIZE, CONTROLS, REGION, CaseControlFields
from .projected_layer import ProjectedLayer

_MIN_CELL_COUNT = 4


@dataclass(frozen=True, kw_only=True)
class DistanceMapInputs:
    geography: Geography
    points: CaseControlPoints
    pooled_points: CaseControlPoints
    zone_centroids: tuple[Floats, Floats] | None
    """For each of `points`, if the user gave zones."""
    grid: SurfaceGrid
    settings: DistanceMapSettings

    @property
    def cell_centres(self) -> tuple[Floats, Floats]:
        """The centres of the cells in the grid's mask."""
        x, y = self.grid.lattice.centres
        return x[self.grid.mask.ravel()], y[self.grid.mask.ravel()]

    def describe_counts(self) -> str:
        return tr(
            "{cases:,.0f} cases are compared with {controls:,.0f} controls, pooled into {count:,} "
            "{count:group|groups}.",
            cases=self.points.cases.sum(),
            controls=self.points.controls.sum(),
            count=self.pooled_points.x.size,
        )

    def build_raster(
        self, bands: Mapping[str, Floats], style: Style, breaks: Sequence[float], styled_band: str
    ) -> Raster:
        """Each band has a value for each of `cell_centres`."""
        images = {name: expand_to_all_rows(values, self.grid.mask) for name, values in bands.items()}
        return self.grid.build_raster(images, self.grid.mask, replace(style, breaks=breaks), styled_band)


def read_distance_map_inputs(
    fields: CaseControlFields,
    settings: DistanceMapSettings,
    feedback: Feedback,
    *,
    region: Table | None,
    cell_size: float,
    side_count: int,
    zones: Table | None = None,
) -> DistanceMapInputs:
    """An automatic grid has about `side_count` cells on a side. `cell_size` may make it three times as fine."""
    table, layer = fields.table, ProjectedLayer(fields.table, region, feedback)
    centroids = _locate_zone_centroids(layer, zones, feedback) if zones else None
    if table.has_polygons and not fields.controls_field:
        raise DataError(
            "For areas, choose the field that holds their population as {parameter}.",
            parameter=ParameterLabel(CONTROLS.name),
        )
    counts = read_case_control(table, fields.cases_field, fields.controls_field, feedback)
    exclusion_masks = dict(counts.exclusion_masks)
    if centroids:
        exclusion_masks[Message("Outside your own areas")] = np.isnan(centroids[0])
    is_usable = layer.select_rows(exclusion_masks) & (counts.cases + counts.controls > 0)
    x, y, cases, controls = (values[is_usable] for values in (layer.x, layer.y, counts.cases, counts.controls))
    points = CaseControlPoints(x, y, cases, controls)
    pooled_points = pool_for_privacy(points)
    grid = layer.build_grid(is_usable, cell_size, side_count=side_count, max_cell_count=(3 * side_count) ** 2)
    if table.has_polygons:
        mask = grid.mask & layer.find_covered_cells(is_usable, grid.lattice)
    else:
        mask = grid.mask & find_populated_cells(points, grid.lattice)
    if mask.sum() < _MIN_CELL_COUNT:
        raise DataError(
            "Only {count:,} {count:cell has|cells have} people nearby, and a map needs {minimum}. Use more data, or "
            "change {cell_size} or {region}.",
            count=mask.sum(),
            minimum=_MIN_CELL_COUNT,
            cell_size=ParameterLabel(CELL_SIZE.name),
            region=ParameterLabel(REGION.name),
        )
    inputs = DistanceMapInputs(
        geography=layer.geography,
        points=points,
        pooled_points=pooled_points,
        zone_centroids=(centroids[0][is_usable], centroids[1][is_usable]) if centroids else None,
        grid=replace(grid, mask=mask),
        settings=replace(settings, overdispersion=settings.overdispersion and points.is_grouped),
    )
    feedback.log_info(inputs.describe_counts())
    return inputs


def _locate_zone_centroids(layer: ProjectedLayer, zones: Table, feedback: Feedback) -> tuple[Floats, Floats]:
    """Return the centroid of each row's zone, or NaN if it lies in none."""
    rings = layer.project_rings(Geography(zones, feedback))
    indices = locate_points(layer.x, layer.y, rings, feedback=feedback).shape_indices
    if (zone_count := np.unique(indices[indices != OUTSIDE]).size) < 2:
        raise DataError(
            "The people lie in {zone_count} {zone_count:area|areas} of '{layer}', but at least 2 are needed. Check the "
            "CRS of both layers. To clip the map, choose it as {parameter} instead.",
            zone_count=zone_count,
            layer=zones.name,
            parameter=ParameterLabel(REGION.name),
        )
    x, y = compute_centroids(rings, zones.row_count, is_geographic=False)
    return np.where(indices == OUTSIDE, np.nan, x[indices]), np.where(indices == OUTSIDE, np.nan, y[indices])
