"""What may be said of a scan's clusters. Never their counts, nor even a range: it would open a new subtraction."""

import numpy as np

from ..arrays import Floats, Mask
from .suppression import FEWEST_FITTING, SuppressionRule


def may_be_shown(observed: Floats, members: Floats, most_in_one: Floats, rule: SuppressionRule) -> Mask:
    """Not a cluster with a small count, nor one that is significant only if all its small counts are at one extreme."""
    room_above, room_below = members * rule.highest - observed, observed - members * rule.lowest
    pinned = [(room >= 0) & (room < FEWEST_FITTING) & (observed > 0) for room in (room_above, room_below)]
    return ~(
        rule.covers(observed) | ((pinned[0] | pinned[1]) & ~(most_in_one >= rule.highest + 1)) | np.isnan(observed)
    )
