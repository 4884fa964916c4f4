"""The output and the wording of a region-wide rise."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...framework.definitions.outputs import BooleanOutput
from ...framework.text import tr

if TYPE_CHECKING:
    import numpy as np

    from ....core.scan.region_rise import RegionRiseResult

REGION_ALARM = BooleanOutput(
    "REGION_ALARM", "Region-wide rise", "True if the whole region has more cases than are usual for the time."
)


def describe_region_rise(rise: RegionRiseResult, edges: np.ndarray) -> str:
    """`edges` are those passed to find_region_rise."""
    from ....core.scan.periods import ONE_DAY

    return tr(
        "Cases rose across the whole region: {observed:amount} from {start} to {end}, where {expected:amount} "
        "are usual ({p:p_value}).",
        observed=rise.observed,
        start=edges[rise.periods.start].item(),
        end=(edges[rise.periods.stop] - ONE_DAY).item(),
        expected=round(rise.expected, 1) or rise.expected,
        p=rise.p_value,
    )
