"""Relative risk as the ratio of the kernel densities of cases and controls (Kelsall & Diggle 1995)."""

import math
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Mask, raise_for_rows
from ..feedback import NULL_FEEDBACK, Feedback
from ..geometry.lattice import MIN_LOCAL_POPULATION, Lattice
from ..messages import DataError, ParameterLabel
from .case_control_points import CaseControlPoints
from .kernels import LEVEL_RATIO, compute_kernel_sums, compute_widened_sums

MAX_SIDE_CELL_COUNT = 2048
_MAX_ADAPTATION_FACTOR = 4


def require_within_population(cases: Floats, population: Floats) -> None:
    raise_for_rows(
        cases > population,
        "{cases} exceeds the population, {controls}, in {areas}. Check the fields, or set {parameter} to people "
        "without the disease.",
        parameter=ParameterLabel("CONTROLS_ARE"),
    )


@dataclass(frozen=True, kw_only=True)
class KernelRiskResult:
    lattice: Lattice
    risk: Floats
    """NaN in masked cells."""
    bandwidth: float
    bandwidth_levels: Floats
    """Each cell's bandwidth before widening is `bandwidth * LEVEL_RATIO**level`. It ignores the case labels."""
    is_widened: Mask
    """Where the kernel was widened to include MIN_LOCAL_POPULATION cases and controls."""

    @property
    def is_shown(self) -> Mask:
        return np.isfinite(self.risk)


def estimate_kernel_risk(
    points: CaseControlPoints,
    lattice: Lattice,
    inside: Mask,
    *,
    bandwidth: float = 0,
    adaptive: bool = False,
    has_edge: bool = True,
    covered: Mask | None = None,
    feedback: Feedback = NULL_FEEDBACK,
) -> KernelRiskResult:
    """Estimate risk in the cells of `inside` that are `covered` by areas or, by default, near enough of `points`.

    A `bandwidth` of 0 selects `points.default_bandwidth`. `has_edge` applies edge correction at the border of `inside`.
    """
    if max(lattice.shape) > MAX_SIDE_CELL_COUNT:
        raise DataError(
            "The surface has {cell_count:,} cells along a side, but the maximum is {max_cell_count:,}. Increase "
            "{parameter}.",
            cell_count=max(lattice.shape),
            max_cell_count=MAX_SIDE_CELL_COUNT,
            parameter=ParameterLabel("CELL_SIZE"),
        )

    def rasterise_counts(*counts: Floats) -> Floats:
        return np.array([lattice.sum_by_cell(points.x, points.y, values) for values in counts])

    default_bandwidth = max(points.default_bandwidth, lattice.cell_size)
    bandwidth = min(max(bandwidth or default_bandwidth, lattice.cell_size), 10 * lattice.diagonal)
    bandwidth_in_cells = bandwidth / lattice.cell_size
    (households,) = rasterise_counts(points.cap_households(points.totals))
    if covered is None:
        # The mask uses the default bandwidth, because a small one would leave a disc around each group of addresses.
        covered = compute_kernel_sums(households, default_bandwidth / lattice.cell_size) >= MIN_LOCAL_POPULATION
    is_shown = inside & covered
    if not is_shown.any():
        raise DataError(
            "No cell has {min_count} or more people nearby, so no part of the surface can be shown. Use more data.",
            min_count=MIN_LOCAL_POPULATION,
        )
    feedback.set_progress(0)
    kernel_mass, levels = np.ones(lattice.shape), np.zeros(lattice.shape)
    if has_edge or adaptive:
        kernel_mass = np.maximum(compute_kernel_sums(inside.astype(float), bandwidth_in_cells), 1)
    if adaptive:
        pilot_density = compute_kernel_sums(households, bandwidth_in_cells) / kernel_mass
        levels = _compute_adaptive_levels(pilot_density, households, bandwidth_in_cells)
    fractions = rasterise_counts(points.cases / points.cases.sum(), points.denominators / points.denominators.sum())
    guard_images = rasterise_counts(points.cap_households(points.cases), points.cap_households(points.denominators))
    (case_density, control_density), is_widened = compute_widened_sums(
        fractions, guard_images, bandwidth_in_cells, levels, is_shown, feedback
    )
    # The edge correction cancels in the ratio, except in the constants that make each density integrate to 1.
    scale = 1
    if has_edge:
        integrals = (fractions * compute_kernel_sums(inside / kernel_mass, bandwidth_in_cells)).sum(axis=(1, 2))
        scale = integrals[1] / integrals[0] if integrals.min() > 0 else 1
    return KernelRiskResult(
        lattice=lattice,
        risk=scale * case_density / control_density,
        bandwidth=bandwidth,
        bandwidth_levels=levels,
        is_widened=is_widened,
    )


def _compute_adaptive_levels(pilot_density: Floats, households: Floats, bandwidth_in_cells: float) -> Floats:
    """Apply Abramson's (1982) rule: the bandwidth is proportional to 1 / sqrt(`pilot_density`), and at least 1 cell."""
    log_density = np.log(np.maximum(pilot_density, 1e-30, dtype=float))
    factors = np.exp((np.average(log_density, weights=households) - log_density) / 2)
    min_factor = max(1 / _MAX_ADAPTATION_FACTOR, 1 / bandwidth_in_cells)
    return np.log(factors.clip(min_factor, _MAX_ADAPTATION_FACTOR)) / math.log(LEVEL_RATIO)
