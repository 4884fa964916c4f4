"""Converts the posterior of a model-based surface to rasters and a summary."""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from ...core.feedback import Feedback
from ...core.messages import Message
from ...core.surfaces.surface import SurfaceResult
from ..framework.data.result import Raster
from ..framework.definitions import columns
from ..shared.styles import styles
from .grid import SurfaceGrid


def build_posterior_rasters(
    surface: SurfaceResult,
    grid: SurfaceGrid,
    threshold: float,
    confidence_level: float,
    feedback: Feedback,
    *,
    is_prevalence: bool = False,
) -> tuple[Raster, Raster, list[Message]]:
    """Return the same bands styled by the posterior mean and by the exceedance probability, and a summary."""
    if is_prevalence:
        link, inverse_link, name, style = logit, expit, columns.PREVALENCE.name, styles.build_prevalence_style()
    else:
        link, inverse_link, name, style = np.log, np.exp, columns.RR.name, styles.build_risk_style(columns.RR)
    predictor, is_shown = surface.predictor, grid.mask & surface.is_supported
    mean, exceedance = predictor.compute_mean(inverse_link), predictor.compute_exceedance(link(threshold))
    low, high = inverse_link(predictor.compute_limits(confidence_level))
    bands = {name: mean, f"{name}_low": low, f"{name}_high": high, "exceed": exceedance}
    raster = grid.build_raster(bands, is_shown, style, name)

    for warning in surface.warnings:
        feedback.log_warning(warning)
    summary = []
    if blank_share := 1 - is_shown.sum() / grid.mask.sum():
        summary.append(Message("Blank, because too few people are near: {share:.0%} of the map.", share=blank_share))
    summary.append(
        Message(
            "Of the surface, {share:.0%} is over 95% likely to lie above {threshold:g}. Places over about "
            "{range_km:amount} km apart have little in common.",
            share=(exceedance[is_shown.ravel()] > 0.95).mean(),
            threshold=threshold,
            range_km=float(f"{surface.correlation_range / 1000:.2g}"),
        )
    )
    return raster, replace(raster, style=styles.build_exceedance_style(threshold), styled_band="exceed"), summary
