"""Repeats a layer's own smoothing on imputed counts."""

import functools
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from ....core.arrays import Floats, divide_or_nan
from ....core.feedback import Feedback
from ....core.latent.errors import ModelFitError
from ....core.messages import DataError
from ....core.neighbours.graph import Graph
from ....core.rates.smr import compute_smr
from ....core.smoothing.result import SmoothingResult
from ...framework.definitions import columns
from ...framework.definitions.columns import Column
from ...framework.readers.geography import Geography
from ..analyses.smoothers import (
    BYM2,
    GLOBAL_EB,
    LOCAL_EB,
    Smoother,
    SmoothingModel,
    build_risk_columns,
    find_last_smoothing,
)
from ..inputs.covariates import read_covariates
from ..inputs.neighbours import build_neighbours, restore_neighbour_settings
from ..inputs.result_columns import FloatColumns, has_columns
from ..parameters.neighbours import LINK_ISLANDS
from .data import InternalAreaData, mask_predictions

_MAX_BYM2_IMPUTATION_AREA_COUNT = 1000


class Refitter:
    """Fits `model` to other observed counts, with the expected counts and trials of `data`."""

    def __init__(self, data: InternalAreaData, model: SmoothingModel, feedback: Feedback) -> None:
        self._data, self.model, self._feedback = data, model, feedback
        # The imputation often converges, and then asks for the same slow fit again.
        self._bym2_cache: dict[bytes, SmoothingResult] = {}

    def fit(self, counts: Floats) -> SmoothingResult:
        if self.model.smoother is not BYM2:
            return self._fit_model(self.model, counts)
        # Imputed counts can total fewer cases than BYM2 needs, although the true counts do not.
        with suppress(ModelFitError):
            if (key := counts.tobytes()) not in self._bym2_cache:
                self._bym2_cache[key] = self._fit_model(self.model, counts)
            return self._bym2_cache[key]
        return self._fit_model(replace(self.model, smoother=GLOBAL_EB, is_calibrated=True), counts)

    def fit_approximately(self, counts: Floats) -> SmoothingResult:
        """A cheaper fit, for the iterations of the imputation."""
        if self.model.smoother is not BYM2:
            return self._fit_classic(self.model.smoother, counts)
        is_large = counts.size > _MAX_BYM2_IMPUTATION_AREA_COUNT
        return self._fit_classic(GLOBAL_EB, counts) if is_large else self.fit(counts)

    def compute_columns(self, counts: Floats) -> tuple[FloatColumns, SmoothingResult | None]:
        """Return the columns of the disclosure class ALL_COUNTS, and the fit if the layer is smoothed."""
        original, refitted = self._data.values, {}
        if columns.P_FDR in original:
            refitted[columns.P_FDR] = compute_smr(counts, original[columns.EXPECTED], trials=self._data.trials).p_fdr
        if columns.RR not in original:
            return refitted, None
        fit = self.fit(counts)
        refitted |= build_risk_columns(fit, has_covariates=bool(self.model.covariates))
        if columns.RR_RATE in original:
            refitted[columns.RR_RATE] = fit.rr * divide_or_nan(original[columns.RR_RATE], original[columns.RR])
        if columns.EXCEED in original:
            threshold = float(np.nanmax(original.get(columns.EXCEED_AT, np.ones(1))))
            refitted[columns.EXCEED] = fit.compute_exceedance(threshold)
        return {column: mask_predictions(values, original) for column, values in refitted.items()}, fit

    def _fit_classic(self, smoother: Smoother, counts: Floats) -> SmoothingResult:
        return self._fit_model(replace(self.model, smoother=smoother, is_calibrated=False), counts)

    def _fit_model(self, model: SmoothingModel, counts: Floats) -> SmoothingResult:
        return model.fit(counts, self._data.values[columns.EXPECTED], self._data.trials, self._feedback)


def restore_smoothing_model(data: InternalAreaData, gal_path: Path | None, feedback: Feedback) -> SmoothingModel:
    """Return the model that reproduces the layer's smoothed risks from its counts, or global EB if it has none."""
    source, values = data.source, data.values
    if columns.RR not in values:
        return SmoothingModel(smoother=GLOBAL_EB)
    recorded_smoother, settings = find_last_smoothing(data.provenance)
    covariate_fields = list(filter(None, map(source.find_field, settings.get("COVARIATES", ()))))
    covariates = read_covariates(source, covariate_fields, feedback)
    geography = Geography(source, feedback)

    @functools.cache
    def build_graph(link_islands: bool) -> Graph:
        neighbour_settings = restore_neighbour_settings(settings | {LINK_ISLANDS.name: link_islands}, gal_path)
        return build_neighbours(geography, neighbour_settings, feedback).graph

    def matches_column(estimates: Floats, column: Column) -> bool:
        return bool(np.allclose(mask_predictions(estimates, values), values[column], 1e-4, 1e-9, equal_nan=True))

    candidates = [(recorded_smoother, settings.get(LINK_ISLANDS.name, False))] if settings else _list_candidates(data)
    for smoother, link_islands in candidates:
        model = SmoothingModel(
            smoother=smoother,
            covariates=covariates if smoother.accepts_covariates else {},
            graph=build_graph(link_islands) if smoother.needs_graph else None,
            confidence_level=settings.get("CONFIDENCE", 0.95),
            is_calibrated=False,
        )
        fit = Refitter(data, model, feedback).fit(values[columns.OBSERVED])
        if matches_column(fit.rr, columns.RR):
            is_classic = columns.RR_SD in values and matches_column(fit.sd, columns.RR_SD)
            return replace(model, is_calibrated=not is_classic)
    raise DataError(
        "The smoothed risks in '{layer}' do not come from its own rows and counts, so they cannot be worked "
        "out again without the hidden ones. Run Global EB Smoothing, or the smoothing that you used, on this "
        "layer as the last step before this one.",
        layer=source.name,
        field=columns.RR.name,
    )


def _list_candidates(data: InternalAreaData) -> list[tuple[Smoother, bool]]:
    """For a layer whose history a native tool dropped: the (smoother, LINK_ISLANDS) pairs to try, likeliest first."""
    if not data.source.has_geometry:
        return [(GLOBAL_EB, False)]
    bayesian = [(BYM2, True), (BYM2, False)]
    if has_columns(data.areas, columns.RR_QUANTILES):
        return bayesian
    return [(GLOBAL_EB, False), (LOCAL_EB, True), *bayesian, (LOCAL_EB, False)]
