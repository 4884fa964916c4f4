"""Disclosure control for a scan's two layers: its clusters, and the areas marked with them."""

from typing import Any

import numpy as np

from ....core.arrays import Mask
from ....core.disclosure.clusters import may_be_shown
from ....core.disclosure.suppression import SuppressionRule
from ....core.feedback import Feedback
from ....core.messages import DataError, Message
from ...framework.data.area_data import AreaData
from ...framework.data.result import Geometries, RowLayer
from ...framework.definitions import columns
from ...framework.definitions.columns import Column
from ...framework.text import tr
from ..inputs.result_columns import has_columns, read_floats, read_labels
from ..styles import styles
from .data import PublicAreaData


def is_cluster_layer(rows: AreaData) -> bool:
    required = (columns.CLUSTER, columns.CLUSTER_KIND, columns.MAX_CASES, columns.OBSERVED, columns.EXPECTED)
    return has_columns(rows, *required)


def build_cluster_columns(public: PublicAreaData, feedback: Feedback) -> dict[Column, Any]:
    """Return each area's publishable cluster, or no columns unless a scan has marked the layer."""
    areas, required = public.unprotected.areas, (columns.CLUSTER, columns.CLUSTER_KIND, columns.CLUSTER_CASES)
    if not (has_columns(areas, *required) and areas.source.has_polygons):
        return {}
    cluster_numbers = np.nan_to_num(read_floats(areas, columns.CLUSTER))
    _, indices, member_counts = np.unique(cluster_numbers, return_inverse=True, return_counts=True)
    max_cases = np.zeros(member_counts.size)
    np.fmax.at(max_cases, indices, public.unprotected.values[columns.OBSERVED])
    cases = read_floats(areas, columns.CLUSTER_CASES)
    is_safe = may_be_shown(cases, member_counts[indices].astype(float), max_cases[indices], public.requested_rule)
    return _select_clusters(areas, is_safe, feedback)[1]


def build_public_cluster_layer(clusters: AreaData, rule: SuppressionRule, feedback: Feedback) -> RowLayer:
    """Return the significant clusters that disclose no small count, without their counts, risks and p-values."""
    source = clusters.source
    if not has_columns(clusters, columns.N_AREAS):
        raise DataError(
            "The clusters in '{layer}' are drawn around points or single people, so they can show where people live. "
            "Count the cases in areas, and scan those.",
            layer=source.name,
        )
    observed, member_counts, max_cases = (
        read_floats(clusters, column) for column in (columns.OBSERVED, columns.N_AREAS, columns.MAX_CASES)
    )
    is_published, values = _select_clusters(clusters, may_be_shown(observed, member_counts, max_cases, rule), feedback)
    rows = np.flatnonzero(is_published).tolist()
    date_fields = list(
        filter(None, (source.find_field(column.name) for column in (columns.START_DATE, columns.END_DATE)))
    )
    return RowLayer(
        {column: cells[rows] for column, cells in (values | {columns.N_AREAS: member_counts}).items()},
        styles.build_scan_cluster_style(is_temporal=len(date_fields) == 2, is_public=True),
        geometries=Geometries(source.read_geometries(rows), source.wkb_type, source.crs),
        carried_fields=[source.read_carried_field(field, rows) for field in date_fields],
        name=tr("Clusters for publication"),
    )


def _select_clusters(rows: AreaData, is_safe: Mask, feedback: Feedback) -> tuple[Mask, dict[Column, Any]]:
    """Return the rows that keep their cluster, and all rows' columns, renumbered so that no gap reveals an omission."""
    labels, numbers = read_labels(rows, columns.CLUSTER_KIND), read_floats(rows, columns.CLUSTER)
    kinds, is_significant = np.array(labels.names, object)[labels.codes], labels.among([styles.HIGH, styles.LOW])
    is_published = is_significant & is_safe
    if count := np.unique(numbers[is_significant & ~is_safe]).size:
        feedback.log_warning(
            Message(
                "Significant clusters left out, because they would reveal a small count: {withheld_count:,}.",
                withheld_count=count,
            )
        )
    return is_published, {
        columns.CLUSTER: np.where(is_published, np.searchsorted(np.unique(numbers[is_published]), numbers) + 1, np.nan),
        columns.CLUSTER_KIND: np.where(is_published | (kinds == ""), kinds, styles.OUTSIDE),
    }
