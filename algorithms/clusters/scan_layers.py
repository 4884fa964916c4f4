"""Builds a scan's two layers: the areas marked with their cluster, and the clusters' outlines."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from qgis.core import Qgis, QgsGeometry, QgsLineString

from ...core.arrays import Integers
from ...core.feedback import Feedback
from ...core.messages import format_list
from ...core.scan.engine import ScanCluster
from ...core.scan.periods import ScanPeriods
from ...core.scan.scans import ScanResult
from ..framework.data.area_data import AreaData, ColumnValues
from ..framework.data.result import AreaLayer, Geometries, RowLayer
from ..framework.definitions import columns
from ..framework.geometry import merge_geometries, repair_geometry
from ..framework.readers.area_names import build_area_names
from ..framework.readers.geography import Geography
from ..shared.styles import styles
from .scan_parameters import OUTPUT, SearchSettings

_MAX_NAME_COUNT = 200


@dataclass(frozen=True)
class ScanLayerBuilder:
    result: ScanResult
    areas: AreaData
    geography: Geography
    search: SearchSettings
    rows_are_people: bool
    """Whether each row is one person, whatever its geometry type."""
    periods: ScanPeriods | None = None
    is_prospective: bool = False
    period_of_row: Integers | None = None
    """Set if each row of `areas` has a date of its own."""

    @cached_property
    def member_names(self) -> list[list[str]]:
        table = self.areas.source
        fields = table.find_label_fields(allow_any_text=False)[:1]
        if not fields:
            return [[] for _ in self._member_rows]
        if self.period_of_row is not None:
            # Every name repeats in a layer that has a row for each date.
            return [table.read_labels(fields[0]).at(rows) for rows in self._member_rows]
        names = build_area_names(table, fields)
        return [names.format_short(table, rows.tolist()) for rows in self._member_rows]

    @cached_property
    def cluster_columns(self) -> ColumnValues:
        clusters, has_areas = self.result.clusters, self.areas.source.has_polygons and not self.rows_are_people
        values: dict[columns.Column, Any] = {
            columns.CLUSTER: range(1, len(clusters) + 1),
            columns.CLUSTER_KIND: [_classify_cluster(cluster, self.search.alpha) for cluster in clusters],
            columns.N_AREAS if has_areas else columns.N_POINTS: [rows.size for rows in self._member_rows],
            columns.MEMBERS: [format_list(names, _MAX_NAME_COUNT) for names in self.member_names],
            columns.RADIUS: self.result.radii,
            columns.OBSERVED: [cluster.observed for cluster in clusters],
            columns.MAX_CASES: self.result.max_site_cases,
            columns.EXPECTED: [cluster.expected for cluster in clusters],
            columns.RELATIVE_RISK: [cluster.relative_risk for cluster in clusters],
            columns.LLR: [cluster.llr for cluster in clusters],
            columns.P_VALUE: [cluster.p_value for cluster in clusters],
            columns.P_GUMBEL: [cluster.p_gumbel for cluster in clusters],
            columns.P_OVERDISP: [cluster.p_overdispersed for cluster in clusters],
        }
        if (periods := self.periods) is not None:
            spans = [cluster.window.periods for cluster in clusters]
            values[columns.START_DATE] = [periods.edges[span.start].item() for span in spans]
            values[columns.END_DATE] = [periods.last_days[span.stop - 1].item() for span in spans]
            if self.is_prospective:
                day_count = float(np.median(periods.day_counts))
                values[columns.RECURRENCE] = [round(day_count / cluster.final_p_value) for cluster in clusters]
        return values

    def build_area_layer(self) -> AreaLayer:
        """An area that is in several clusters, at different times, gets the most likely."""
        result, periods = self.result, self.period_of_row
        cluster_indices = np.full(result.is_usable.size, -1)
        for index in reversed(range(len(result.clusters))):
            rows, span = result.member_indices[index], result.clusters[index].window.periods
            is_in_span = slice(None) if periods is None else (periods[rows] >= span.start) & (periods[rows] < span.stop)
            cluster_indices[rows[is_in_span]] = index
        sources = (columns.CLUSTER, columns.CLUSTER_KIND, columns.P_VALUE, columns.OBSERVED)
        values = {
            column: np.array([*self.cluster_columns[source], None], object)[cluster_indices]
            for column, source in zip(OUTPUT.columns, sources)
        }
        values[columns.CLUSTER_KIND][result.is_usable & (cluster_indices < 0)] = styles.OUTSIDE
        return AreaLayer(self.areas.add_columns(values, result.exclusions), styles.build_scan_area_style())

    def build_cluster_layer(self, feedback: Feedback) -> RowLayer:
        """The outlines are built lazily, so they cost nothing unless the layer is written."""
        outlines = (self._build_outline(rows, feedback) for rows in self._member_rows)
        return RowLayer(
            self.cluster_columns,
            styles.build_scan_cluster_style(is_temporal=self.periods is not None),
            geometries=Geometries(outlines, Qgis.WkbType.MultiPolygon, self.geography.crs),
        )

    @cached_property
    def _member_rows(self) -> list[Integers]:
        """For each cluster, one row for each location, even if the layer repeats it for every date."""
        if self.period_of_row is None:
            return self.result.member_indices
        points = self.geography.coordinates.points
        return [rows[np.unique(points[rows], axis=0, return_index=True)[1]] for rows in self.result.member_indices]

    def _build_outline(self, rows: Integers, feedback: Feedback) -> QgsGeometry:
        feedback.check_cancelled()
        if self.areas.source.has_polygons:
            return merge_geometries([repair_geometry(polygon) for polygon in self.areas.source.read_geometries(rows)])
        x, y = self.geography.centres
        if self.geography.crs.isGeographic():
            # Points across the antimeridian are moved to the side of the cluster's centre.
            x = x - 360 * ((x - x[rows[0]]) / 360).round()
        margin = 0.01 * float(np.hypot(np.nanmax(x) - np.nanmin(x), np.nanmax(y) - np.nanmin(y)))
        hull = QgsGeometry(QgsLineString(x[rows].tolist() * 2, y[rows].tolist() * 2)).convexHull()
        return merge_geometries([hull.buffer(margin, 8)])


def _classify_cluster(cluster: ScanCluster, alpha: float) -> str:
    if cluster.final_p_value <= alpha:
        return styles.HIGH if cluster.is_high else styles.LOW
    return styles.UNEVEN if cluster.p_value <= alpha else styles.CHANCE
