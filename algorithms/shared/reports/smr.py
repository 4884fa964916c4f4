"""The findings of the SMR analysis."""

from ....core.clusters.significance import flag_by_p_value
from ....core.messages import Message
from ....core.stats.inference import SIGNIFICANCE_LEVEL
from ...framework.data.area_data import AreaData
from ...framework.definitions import columns
from .totals import describe_area_totals


def describe_smr(areas: AreaData) -> list[Message | str]:
    flags = flag_by_p_value(areas[columns.P_FDR], areas[columns.SMR], 1 - SIGNIFICANCE_LEVEL)
    finding = Message(
        "Areas beyond chance, after allowing for the number tested: {high:,} high and {low:,} low.",
        high=flags.is_high.sum(),
        low=flags.is_low.sum(),
    )
    return [*describe_area_totals(areas), finding]
