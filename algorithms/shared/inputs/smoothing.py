"""Reads the covariates and the neighbour graph that a smoother needs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ....core.feedback import Feedback
from ....core.latent.errors import ModelFitError
from ...framework.data.area_data import AreaData
from ...framework.data.table import Table
from ...framework.readers.geography import Geography
from ..analyses.smoothers import BYM2, SmoothingModel
from ..parameters.neighbours import NeighbourSettings
from .covariates import read_covariates


@dataclass(frozen=True)
class SmoothingInputs:
    areas: AreaData
    model: SmoothingModel


def read_smoothing_model(
    table: Table,
    model: SmoothingModel,
    feedback: Feedback,
    *,
    covariate_fields: Sequence[str] = (),
    neighbour_settings: NeighbourSettings | None = None,
) -> SmoothingModel:
    """Return `model` with its covariates and graph. Only BYM2 accepts categories."""
    if model.smoother is BYM2:
        # This and `neighbours` import scipy.sparse, which global EB does not need.
        from ....core.latent.icar import check_field_size

        model = replace(model, covariates=read_covariates(table, list(covariate_fields), feedback))
        try:
            # Before the graph is built, which is slow on a map of this size.
            check_field_size(table.row_count)
        except ModelFitError as error:
            model = model.create_fallback(error)
    else:
        model = replace(model, covariates={field: table.read_numbers(field) for field in covariate_fields})
    if model.smoother.needs_graph and neighbour_settings:
        from .neighbours import read_neighbours

        neighbours = read_neighbours(Geography(table, feedback), neighbour_settings, feedback)
        model = replace(model, graph=neighbours.graph, graph_description=neighbours.description)
    return model
