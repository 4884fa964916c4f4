"""Builds the layer of areas for publication."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ....core.exclusion_reasons import SUPPRESSED
from ....core.feedback import Feedback
from ....core.messages import DataError, Message, ParameterLabel
from ...framework.data.area_data import AreaData
from ...framework.data.result import AreaLayer
from ...framework.data.style import Style, StyleClass
from ...framework.definitions import columns
from ...framework.definitions.columns import Column, Disclosure
from ...framework.text import tr
from ..styles import styles
from .data import PublicAreaData
from .public_clusters import build_cluster_columns
from .source_fields import build_public_names, check_fields


def build_public_layer(
    public: PublicAreaData, feedback: Feedback, *, requested_fields: Sequence[str] = (), include_names: bool = False
) -> AreaLayer:
    """Of the source fields, write only `requested_fields` and, with `include_names`, a safe name and code."""
    cluster_columns = build_cluster_columns(public, feedback)
    # The plugin's own columns are written in their protected form, whether requested or not.
    protected_columns = (*public.values, *cluster_columns, columns.NOTE, columns.CODE)
    protected_fields = {public.source.find_field(column.name) for column in protected_columns}
    fields = [field for field in requested_fields if field not in protected_fields]
    if reason := check_fields(public, fields):
        raise DataError(
            "Nothing was written, because {reason}. Remove it from {parameter}. If it is harmless, join it to the "
            "output afterwards.",
            reason=reason,
            parameter=ParameterLabel("KEEP"),
        )
    if include_names:
        fields = list(dict.fromkeys(fields + build_public_names(public).fields))

    values: dict[Column, Any] = dict(public.values)
    if columns.RR in values:
        values[columns.RR_CLASS] = np.array([*styles.BROAD_CLASSES, None])[public.broad_classes]
    # The writer fills in the note columns. They are listed here to precede the cluster columns.
    values |= {columns.SUPPRESSED: public.is_hidden.astype(int), columns.NOTE: (), columns.CODE: ()}
    areas = AreaData(
        source=public.source,
        provenance=public.provenance,
        computed_columns=values | cluster_columns,
        exclusions=_build_exclusions(public),
    )
    style = styles.build_scan_area_style(is_public=True) if cluster_columns else _select_style(public)
    return AreaLayer(areas, style, source_fields=fields)


def _build_exclusions(public: PublicAreaData) -> list[Message]:
    """Only two reasons are published, because the analysis's own reasons can depend on a hidden count."""
    last_column = next(column for column in reversed(public.values) if column.disclosure is not Disclosure.PUBLIC)
    return [
        Message(SUPPRESSED, np.flatnonzero(public.is_suppressed)),
        Message("No result", np.flatnonzero(np.isnan(public.values[last_column]))),
    ]


def _select_style(public: PublicAreaData) -> Style:
    """Return the style for the first of RR, DSR, SMR and EXPECTED in `public`."""
    values = public.values
    if columns.RR in values:
        return styles.build_protected_risk_style()
    if columns.DSR in values:
        return styles.build_rate_style(public.overall_rate)
    if columns.SMR in values:
        return styles.build_risk_style(columns.SMR)
    if columns.EXPECTED in values:
        return styles.build_expected_cases_style()
    return Style((StyleClass(tr("Count shown"), styles.NEUTRAL_COLOUR, '"observed" >= 0'),))
