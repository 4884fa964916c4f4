"""Standardised ratios, with exact limits and p-values."""

from ....core.rates.smr import compute_smr
from ...framework.data.area_data import AreaData
from ...framework.definitions import columns
from .count_model import get_trials


def add_smr_columns(areas: AreaData, confidence_level: float) -> AreaData:
    ratios = compute_smr(areas[columns.OBSERVED], areas[columns.EXPECTED], confidence_level, trials=get_trials(areas))
    values = {
        columns.SMR: ratios.smr,
        columns.SMR_LOW: ratios.low,
        columns.SMR_HIGH: ratios.high,
        columns.P_HIGH: ratios.p_high,
        columns.P_LOW: ratios.p_low,
        columns.P_FDR: ratios.p_fdr,
    }
    return areas.add_columns(values, ratios.exclusions)
