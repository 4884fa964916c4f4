"""The posterior probability that relative risk exceeds a threshold."""

import numpy as np

from ....core.arrays import Floats
from ....core.smoothing.posterior import ExceedanceResult, compute_exceedance
from ....core.smoothing.quantiles import interpolate_exceedance
from ...framework.data.area_data import AreaData
from ...framework.definitions import columns
from ...framework.definitions.columns import Column


def add_exceedance_columns(areas: AreaData, threshold: float, quantiles: Floats | None = None) -> AreaData:
    """Interpolate BYM2's posterior `quantiles`, or else use RR, RR_SD and, under the binomial model, RR_MAX."""
    if quantiles is None:
        result = compute_exceedance(areas[columns.RR], areas[columns.RR_SD], threshold, areas.get(columns.RR_MAX))
    else:
        result = ExceedanceResult.from_probabilities(interpolate_exceedance(quantiles, threshold))
    return areas.add_columns(build_exceedance_columns(result.probability, threshold), result.exclusions)


def build_exceedance_columns(probabilities: Floats, threshold: float) -> dict[Column, Floats]:
    return {columns.EXCEED: probabilities, columns.EXCEED_AT: np.full(probabilities.size, threshold)}
