"""Chooses between the Poisson and the binomial model of counts."""

import numpy as np

from ....core.arrays import Floats
from ....core.feedback import Feedback
from ....core.stats.model_choice import select_count_model
from ...framework.data.area_data import AreaData, ColumnValues
from ...framework.definitions import columns


def choose_count_model(areas: AreaData, model: int, feedback: Feedback) -> AreaData:
    """Record the choice in the run metadata, for `get_trials`. `model` is an index into the options of MODEL."""
    choice = select_count_model(
        model,
        areas[columns.OBSERVED],
        areas[columns.EXPECTED],
        areas.get(columns.AT_RISK),
        is_person_years=columns.PERSON_YEARS in areas,
        allows_repeated_events=columns.REPEATS in areas,
    )
    if choice.reason:
        feedback.log_info(choice.reason)
    if choice.warning:
        feedback.log_warning(choice.warning)
    return areas.add_run_metadata({"model": "Poisson" if choice.trials is None else "binomial"})


def get_trials(areas: AreaData) -> Floats | None:
    """Return the population at risk under the binomial model, and None under the Poisson model."""
    return areas[columns.AT_RISK] if areas.provenance.run_metadata.get("model") == "binomial" else None


def create_repeats_column(area_count: int) -> ColumnValues:
    """Return the marker of repeated events, which unlike a layer's history survives QGIS's own tools."""
    return {columns.REPEATS: np.ones(area_count)}
