"""Flags areas as significantly high or low, from the probabilities or classes that a layer has."""

from dataclasses import dataclass

import numpy as np

from ....core.arrays import Floats, divide_or_nan
from ....core.clusters.significance import (
    RiskFlags,
    flag_by_exceedance,
    flag_by_p_value,
    flag_by_tails,
    get_common_threshold,
    validate_probabilities,
)
from ....core.messages import DataError, Message, ParameterLabel
from ...framework.data.area_data import AreaData
from ...framework.definitions import columns
from ...framework.definitions.columns import Column
from ..parameters.outlines import (
    AUTOMATIC,
    BOTH,
    CRITERION,
    DEFAULT_LEVEL,
    EXCEEDANCE,
    FDR,
    LOCAL_CLUSTERS,
    UNADJUSTED_P,
    OutlineSettings,
)
from ..styles import styles
from .result_columns import FloatColumns, has_columns, read_float_columns, read_floats, read_labels

_CRITERION_BY_FIELD = {
    columns.EXCEED.name: EXCEEDANCE,
    columns.P_FDR.name: FDR,
    columns.P_HIGH.name: UNADJUSTED_P,
    columns.P_LOW.name: UNADJUSTED_P,
    columns.HOTSPOT.name: LOCAL_CLUSTERS,
}


@dataclass(frozen=True, kw_only=True)
class SignificanceResult:
    criterion: int
    flags: RiskFlags
    description: Message | None = None
    """The criterion and its level, for a legend."""
    threshold: float = 1.0
    """The relative risk that the flags refer to."""


def compute_default_significance(values: FloatColumns) -> SignificanceResult | None:
    """Flag by exceedance, or else by FDR, at the default level. Return None if `values` has neither."""
    if columns.EXCEED in values:
        return _apply_exceedance(values, DEFAULT_LEVEL)
    if columns.P_FDR in values and columns.SMR in values:
        return _apply_fdr(values[columns.P_FDR], values[columns.SMR], DEFAULT_LEVEL)
    return None


def read_significance(areas: AreaData, settings: OutlineSettings) -> SignificanceResult:
    criterion, field, level = _resolve_criterion(areas, settings), settings.field, settings.level
    if criterion == EXCEEDANCE:
        exceedance = _read_probabilities(areas, columns.EXCEED, field)
        values = read_float_columns(areas, (columns.PREDICTED, columns.EXCEED_AT))
        values[columns.EXCEED] = np.where(values.get(columns.PREDICTED, 0) == 1, np.nan, exceedance)
        return _apply_exceedance(values, level)
    if criterion == FDR:
        return _apply_fdr(_read_probabilities(areas, columns.P_FDR, field), _read_smr(areas), level)
    if criterion == LOCAL_CLUSTERS:
        classes = (
            areas.source.read_labels(field) if field else read_labels(areas, _require_column(areas, columns.HOTSPOT))
        )
        is_high, is_low = (
            classes.among([name.casefold() for name in names]) for names in (styles.HIGH_CLUSTERS, styles.LOW_CLUSTERS)
        )
        return SignificanceResult(criterion=criterion, flags=RiskFlags(is_high=is_high, is_low=is_low))
    description = Message("unadjusted p under {alpha:g}; may be chance", alpha=1 - level)
    return SignificanceResult(
        criterion=criterion, flags=_flag_by_unadjusted_p(areas, settings), description=description
    )


def _apply_exceedance(values: FloatColumns, level: float) -> SignificanceResult:
    return SignificanceResult(
        criterion=EXCEEDANCE,
        flags=flag_by_exceedance(values[columns.EXCEED], level),
        description=Message("over {level:percent} likely", level=level),
        threshold=get_common_threshold(values.get(columns.EXCEED_AT, np.ones(1))),
    )


def _apply_fdr(p_fdr: Floats, smr: Floats, level: float) -> SignificanceResult:
    description = Message("FDR under {alpha:g}", alpha=1 - level)
    return SignificanceResult(criterion=FDR, flags=flag_by_p_value(p_fdr, smr, level), description=description)


def _flag_by_unadjusted_p(areas: AreaData, settings: OutlineSettings) -> RiskFlags:
    field, tails = settings.field, (columns.P_HIGH, columns.P_LOW)
    if not field or (field.casefold() in _CRITERION_BY_FIELD and has_columns(areas, *tails)):
        p_high, p_low = (_read_probabilities(areas, column) for column in tails)
        return flag_by_tails(p_high, p_low, settings.level)
    p_values = _read_probabilities(areas, columns.P_HIGH, field)
    if settings.direction != BOTH and not _has_smr(areas):
        # Taken as one-sided, in the requested direction.
        return flag_by_tails(p_values, p_values, settings.level)
    return flag_by_p_value(p_values, _read_smr(areas), settings.level)


def _resolve_criterion(areas: AreaData, settings: OutlineSettings) -> int:
    if settings.field:
        implied = _CRITERION_BY_FIELD.get(settings.field.casefold())
        candidates = {implied, settings.criterion} - {None, AUTOMATIC}
        if len(candidates) != 1:
            raise DataError(
                "Under {parameter}, choose what {field} holds. An exceedance probability is strong evidence when it "
                "is large, and a p-value when it is small.",
                parameter=ParameterLabel(CRITERION.name),
            )
        return implied or settings.criterion
    if settings.criterion != AUTOMATIC:
        return settings.criterion
    for column in (columns.EXCEED, columns.P_FDR, columns.HOTSPOT):
        if has_columns(areas, column):
            return _CRITERION_BY_FIELD[column.name]
    raise DataError(
        "'{layer}' has neither the field 'exceed' nor 'p_fdr' nor 'hotspot'. "
        "Run Exceedance Probability, SMR + Probability Map or Local Clusters first.",
        layer=areas.source.name,
    )


def _require_column(areas: AreaData, column: Column) -> Column:
    if has_columns(areas, column):
        return column
    tools = {columns.EXCEED: Message("Exceedance Probability"), columns.HOTSPOT: Message("Local Clusters")}
    raise DataError(
        "'{layer}' has no field '{name}'. Run {tool} first.",
        layer=areas.source.name,
        name=column.name,
        tool=tools.get(column, Message("SMR + Probability Map")),
    )


def _read_probabilities(areas: AreaData, column: Column, field: str = "") -> Floats:
    """Read the user's `field` if it is set, and otherwise `column`."""
    values = areas.source.read_numbers(field) if field else read_floats(areas, _require_column(areas, column))
    return validate_probabilities(values, field or column.name)


def _has_smr(areas: AreaData) -> bool:
    return has_columns(areas, columns.SMR) or has_columns(areas, columns.OBSERVED, columns.EXPECTED)


def _read_smr(areas: AreaData) -> Floats:
    if not _has_smr(areas):
        raise DataError(
            "A p-value does not tell high from low, and '{layer}' has neither the field 'smr' nor 'observed' and "
            "'expected'. Run SMR + Probability Map first.",
            layer=areas.source.name,
        )
    if has_columns(areas, columns.SMR):
        return read_floats(areas, columns.SMR)
    return divide_or_nan(read_floats(areas, columns.OBSERVED), read_floats(areas, columns.EXPECTED))
