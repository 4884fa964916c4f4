"""Intervals of longitude, which can cross the antimeridian."""

import numpy as np

from ..arrays import Floats

# Another cut is used only if its gap is this many degrees wider, so that a world map stays centred on 0°.
_MIN_GAP_GAIN = 60


def find_longitude_range(wests: Floats, easts: Floats) -> tuple[float, float]:
    """The (west, east) of a short arc that covers every interval. `east` is over 180 if the arc crosses 180°."""
    order = np.argsort(wests)
    starts, ends = wests[order], np.maximum.accumulate(easts[order])
    # An interval that runs past the antimeridian also covers the start of the circle.
    covered_to = np.maximum(ends[:-1], ends[-1] - 360)
    gaps, outer_gap = starts[1:] - covered_to, starts[0] + 360 - ends[-1]
    if not gaps.size or gaps.max() < max(outer_gap, 0) + _MIN_GAP_GAIN:
        return float(starts[0]), float(min(ends[-1], starts[0] + 360))
    index = int(gaps.argmax())
    return float(starts[index + 1]), float(covered_to[index] + 360)


def unwrap_interval(longitudes: Floats) -> tuple[float, float]:
    """The (west, east) of a ring whose `longitudes` may jump by 360 where it crosses 180°."""
    unwrapped = longitudes % 360
    if 0 < np.ptp(unwrapped) < 180:
        return float(unwrapped.min()), float(unwrapped.max())
    return float(longitudes.min()), float(longitudes.max())
