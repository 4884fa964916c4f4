"""Dissolves each connected group of significant areas into one outline."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from qgis.core import Qgis, QgsGeometry

from ....core.arrays import Integers, Mask, group_rows_by_label
from ....core.clusters.significance import flag_by_tails
from ....core.feedback import Feedback
from ....core.geometry.wkb import read_rings
from ....core.messages import DataError, Message, ParameterLabel, label_rows
from ....core.neighbours.contiguity import build_contiguity_graph
from ...framework.data.area_data import AreaData
from ...framework.data.provenance import Provenance
from ...framework.data.result import Geometries, RowLayer
from ...framework.data.table import Table
from ...framework.definitions import columns
from ...framework.geometry import merge_geometries, repair_geometry
from ...framework.text import tr
from ..disclosure.data import PublicAreaData
from ..inputs.result_columns import FloatColumns, has_columns, prefetch_columns, read_float_columns
from ..inputs.significance import SignificanceResult, compute_default_significance, read_significance
from ..parameters.outlines import BOTH, CRITERION, HIGH, LOCAL_CLUSTERS, UNADJUSTED_P, OutlineSettings
from ..styles import styles

_SUMMED_COLUMNS = (columns.OBSERVED, columns.EXPECTED)


@dataclass(frozen=True)
class _Tail:
    """The areas flagged in one direction."""

    direction: str
    """The untranslated value of the column `direction`."""
    label: str
    is_flagged: Mask
    is_upper: bool


def dissolve_significant_areas(
    areas: AreaData, settings: OutlineSettings, feedback: Feedback
) -> tuple[RowLayer, list[Message]]:
    """Return the analyst's outlines, which can disclose small counts, and a summary."""
    prefetch_columns(areas, (columns.EXCEED, columns.EXCEED_AT, columns.P_FDR, columns.SMR, columns.HOTSPOT))
    values = read_float_columns(areas, (*_SUMMED_COLUMNS, columns.P_HIGH, columns.P_LOW))
    significance = read_significance(areas, settings)
    tails = _select_tails(significance, settings.direction)
    layer = _build_layer(areas.source, areas.provenance, tails, values, feedback)

    is_clusters = significance.criterion == LOCAL_CLUSTERS
    if not is_clusters and has_columns(areas, columns.HOTSPOT):
        feedback.log_warning(
            Message(
                "These are not the layer's local clusters. To outline those, choose them under {parameter}.",
                parameter=ParameterLabel(CRITERION.name),
            )
        )
    summary = []
    if significance.criterion == UNADJUSTED_P or (
        is_clusters and areas.provenance.get_settings("hotspots").get("CORRECTION")
    ):
        feedback.log_warning(
            Message(
                "Unadjusted p-values flag areas even where risk is equal. Do not publish these outlines.",
                criterion=significance.criterion,
            )
        )
    elif columns.P_HIGH in values and columns.P_LOW in values:
        flags = flag_by_tails(values[columns.P_HIGH], values[columns.P_LOW], settings.level)
        summary.append(
            Message(
                "Unadjusted one-sided p-values, which chance often passes, would flag {unadjusted_count:,}.",
                unadjusted_count=(flags.is_high, flags.is_low, flags.is_high | flags.is_low)[settings.direction].sum(),
            )
        )
    with label_rows(areas.source.label_rows):
        summary += [
            Message("{label}: {areas}.", np.flatnonzero(tail.is_flagged), label=tail.label)
            if tail.is_flagged.any()
            else Message("{label}: no area meets the rule, so none is outlined.", label=tail.label)
            for tail in tails
        ]
    return layer, summary


def build_public_outlines(public: PublicAreaData, feedback: Feedback) -> RowLayer:
    """Outline the visible areas of high risk, by the default criterion."""
    significance = compute_default_significance(public.values)
    if significance is None or not public.source.has_polygons:
        raise DataError(
            "{parameter} needs polygons with exceedance probabilities or p-values, which '{layer}' does not have. "
            "Skip that output, or choose another layer.",
            parameter=ParameterLabel("OUTLINES"),
            layer=public.source.name,
        )
    return _build_layer(public.source, public.provenance, _select_tails(significance, HIGH), public.values, feedback)


def _select_tails(significance: SignificanceResult, direction: int) -> list[_Tail]:
    rule, threshold, names = significance.description, significance.threshold, ("high", "low")
    if significance.criterion == LOCAL_CLUSTERS:
        labels = tr("Cluster of high values"), tr("Cluster of low values")
    elif threshold == 1:
        labels = tr("High risk: above 1 ({rule})", rule=rule), tr("Low risk: below 1 ({rule})", rule=rule)
    else:
        names = f"above {threshold:g}", f"below {threshold:g}"
        labels = (
            tr("Risk above {threshold:g} ({rule})", threshold=threshold, rule=rule),
            tr("Risk below {threshold:g} ({rule})", threshold=threshold, rule=rule),
        )
    tails = list(map(_Tail, names, labels, (significance.flags.is_high, significance.flags.is_low), (True, False)))
    return tails if direction == BOTH else [tails[direction]]


def _build_layer(
    source: Table, provenance: Provenance, tails: Sequence[_Tail], values: FloatColumns, feedback: Feedback
) -> RowLayer:
    regions = [
        (tail.direction, *region) for tail in tails for region in _dissolve_areas(source, tail.is_flagged, feedback)
    ]
    cells = {
        columns.REGION: range(1, len(regions) + 1),
        columns.DIRECTION: [direction for direction, _, _ in regions],
        columns.N_AREAS: [rows.size for _, rows, _ in regions],
        **{
            column: [float(values[column][rows].sum()) for _, rows, _ in regions]
            for column in _SUMMED_COLUMNS
            if column in values
        },
    }
    upper_direction = next((tail.direction for tail in tails if tail.is_upper), "")
    return RowLayer(
        cells,
        styles.build_outline_style({tail.direction: tail.label for tail in tails}, upper_direction),
        geometries=Geometries([outline for _, _, outline in regions], Qgis.WkbType.MultiPolygon, source.crs),
        provenance=provenance,
        name="" if regions else tr("Significant areas: none"),
    )


def _dissolve_areas(source: Table, is_flagged: Mask, feedback: Feedback) -> list[tuple[Integers, QgsGeometry]]:
    """Return the rows and the union of each connected component of the flagged areas."""
    rows, polygons, regions = np.flatnonzero(is_flagged), [], []
    for geometry in source.read_geometries(rows):
        feedback.check_cancelled()
        polygons.append(repair_geometry(geometry))
    if empty_rows := [row for row, polygon in zip(rows, polygons) if polygon.isEmpty()]:
        with label_rows(source.label_rows):
            feedback.log_warning(
                Message("No shape to outline for {areas}. They are in the output's table only.", empty_rows)
            )
    rings = read_rings(polygon.asWkb().data() for polygon in polygons)
    for members in group_rows_by_label(build_contiguity_graph(rings, rows.size, feedback=feedback).component_labels):
        feedback.check_cancelled()
        regions.append((rows[members], merge_geometries([polygons[member] for member in members])))
    return regions
