"""Reads the posterior distribution of relative risk from the fields that a smoothing tool wrote."""

from dataclasses import dataclass

import numpy as np

from ...core.arrays import Floats
from ...core.feedback import Feedback
from ...core.messages import DataError, Message, ParameterLabel
from ...core.smoothing.quantiles import parse_quantiles
from ...core.stats.model_choice import BINOMIAL, POISSON
from ..framework.data.area_data import AreaData
from ..framework.data.table import Table
from ..framework.definitions import columns


@dataclass(frozen=True)
class PosteriorInputs:
    areas: AreaData
    quantiles: Floats | None
    """BYM2's stored quantiles. If None, `areas` has RR, RR_SD and, under the binomial model, RR_MAX."""


def read_posterior(
    table: Table, feedback: Feedback, *, rr_field: str, sd_field: str, max_rr_field: str, model: int
) -> PosteriorInputs:
    """`model` is an index into the options of MODEL."""
    values, quantiles = {}, None
    quantile_field = table.find_field(columns.RR_QUANTILES.name)
    if quantile_field and rr_field == table.find_field(columns.RR.name):
        quantiles = parse_quantiles(table.read_labels(quantile_field).at(range(table.row_count)))
    else:
        values[columns.RR] = table.read_numbers(rr_field)
        values[columns.RR_SD] = table.read_numbers(sd_field)
        if (max_rr := _read_max_rr(table, max_rr_field, rr_field, model, feedback)) is not None:
            values[columns.RR_MAX] = max_rr
    if predicted_field := table.find_field(columns.PREDICTED.name):
        values[columns.PREDICTED] = table.read_numbers(predicted_field)
    return PosteriorInputs(AreaData.from_table(table, values), quantiles)


def _read_max_rr(table: Table, field: str, rr_field: str, model: int, feedback: Feedback) -> Floats | None:
    """Return the upper bound of relative risk under the binomial model, and None under the Poisson model."""
    if not field or np.isnan(max_rr := table.read_numbers(field)).all():
        if model == BINOMIAL:
            raise DataError(
                "{parameter} is binomial, which needs the field '{field}'. Run the smoothing tool with the binomial "
                "model first.",
                parameter=ParameterLabel("MODEL"),
                field=columns.RR_MAX.name,
            )
        return None
    if model == POISSON:
        feedback.log_warning(Message("The Poisson model is used as chosen, though {rr_max} shows binomial smoothing."))
        return None
    is_default_field = field == table.find_field(columns.RR_MAX.name)
    is_stale = is_default_field and table.find_field(columns.RR.name) not in (None, rr_field)
    if is_stale and model != BINOMIAL:
        feedback.log_warning(
            Message(
                "The Poisson model is used, because {rr_max} belongs to another smoothed risk than {rr}. If it holds "
                "for both, choose the binomial model under the advanced parameters."
            )
        )
        return None
    feedback.log_info(Message("Using the binomial model, as the smoothing did.", is_binomial=True))
    return max_rr
