"""The smoothers' result types, which can be imported without the slow imports of the spatial smoothers."""

from dataclasses import dataclass
from typing import Any

from ..arrays import Floats, Mask, divide_or_nan, expand_to_all_rows
from ..glm.effects import CovariateEffects
from ..messages import Message
from ..stats.counts import Counts, validate_counts
from .posterior import compute_exceedance
from .quantiles import interpolate_exceedance


@dataclass(frozen=True, kw_only=True)
class SmoothingResult:
    """Posterior summaries of each area's relative risk, with NaN for the areas in `exclusions`."""

    smr: Floats
    rr: Floats
    sd: Floats
    median: Floats
    low: Floats
    high: Floats
    shrinkage: Floats
    prior_mean: Floats
    max_rr: Floats | None
    """Under the binomial model only: the relative risk at which the proportion is 1."""
    exclusions: tuple[Message, ...]

    @property
    def residual_rr(self) -> Floats:
        return self.rr / self.prior_mean

    def compute_exceedance(self, threshold: float) -> Floats:
        return compute_exceedance(self.rr, self.sd, threshold, self.max_rr).probability

    def compute_rr_at_counts(self, rows: Mask, counts: Floats, expected: Floats) -> Floats:
        """For each of `rows`, the smoothed relative risk that each of `counts` would give under the same prior."""
        own_weight = (1 - self.shrinkage[rows])[:, None]
        return self.rr[rows, None] + own_weight * (counts / expected[rows, None] - self.smr[rows, None])

    def compute_rate(self, expected: Floats, at_risk: Floats) -> Floats:
        """`rr` * `expected` / `at_risk`. Like the crude rate, it is not adjusted for strata."""
        return divide_or_nan(self.rr * expected, validate_counts(at_risk, "at_risk"))


def build_result_fields(counts: Counts, max_rr: Floats | None, **summaries: Floats) -> dict[str, Any]:
    """Return the fields of a SmoothingResult, from arrays that cover only the usable areas of `counts`."""
    summaries["smr"] = counts.observed / counts.expected
    return {
        **{name: expand_to_all_rows(values, counts.is_usable) for name, values in summaries.items()},
        "max_rr": None if max_rr is None else expand_to_all_rows(max_rr, counts.is_usable),
        "exclusions": counts.exclusions,
    }


@dataclass(frozen=True, kw_only=True)
class Bym2Result(SmoothingResult):
    quantiles: Floats
    is_predicted: Mask
    """True for an area that has a result but no count."""
    covariate_adjusted_rr: Floats
    effects: CovariateEffects
    area_sd: float
    spatial_fraction: float
    warnings: tuple[Message, ...]

    @property
    def residual_rr(self) -> Floats:
        return self.covariate_adjusted_rr

    def compute_exceedance(self, threshold: float) -> Floats:
        return interpolate_exceedance(self.quantiles, threshold)


@dataclass(frozen=True, kw_only=True)
class LocalEbResult(SmoothingResult):
    fallbacks: tuple[Message, ...]
    """The areas that have the global EB estimate instead, by reason."""
