"""The bundled standard populations, for ages 0, 1-4, 5-9 and so on."""

import math

from ..tables.bands import Band


def _assign_age_bands(*populations: int) -> dict[Band, float]:
    starts = [0, 1, *range(5, 5 * (len(populations) - 1), 5)]
    return dict(zip(map(Band, starts, [*starts[1:], math.inf]), populations))


# US Census Bureau P25-1130, as tabulated by NCI SEER.
US_2000 = _assign_age_bands(
    3794901, 15191619, 19919840, 20056779, 19819518, 18257225, 17722067, 19511370, 22179956, 22479229, 19805793,
    17224359, 13307234, 10654272, 9409940, 8725574, 7414559, 4900234, 2678567, 1580606,
)  # fmt: skip
# WHO Discussion Paper 31 (2000-2025), scaled to a million by NCI SEER.
WHO_WORLD = _assign_age_bands(
    17917, 70652, 86870, 85970, 84670, 82171, 79272, 76073, 71475, 65877, 60379, 53681, 45484, 37187, 29590,
    22092, 15195, 9097, 4398, 1500, 400, 50,
)  # fmt: skip
# Eurostat's 2013 revision.
EUROPEAN_2013 = _assign_age_bands(
    1000, 4000, 5500, 5500, 5500, 6000, 6000, 6500, 7000, 7000, 7000, 7000, 6500, 6000, 5500, 5000, 4000, 2500,
    1500, 800, 200,
)  # fmt: skip
# Segi (1960), as tabulated by NCI SEER.
SEGI_WORLD = _assign_age_bands(
    2400, 9600, 10000, 9000, 9000, 8000, 8000, 6000, 6000, 6000, 6000, 5000, 4000, 4000, 3000, 2000, 1000, 500,
    500,
)  # fmt: skip

STANDARD_POPULATIONS = (US_2000, WHO_WORLD, EUROPEAN_2013, SEGI_WORLD)
