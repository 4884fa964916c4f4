"""The result of a model-based surface."""

from dataclasses import dataclass

from ..arrays import Mask
from ..latent.mixture import GaussianMixture
from ..messages import Message


@dataclass(frozen=True, kw_only=True)
class SurfaceResult:
    predictor: GaussianMixture
    """The log risk, or the log odds of a prevalence, for each cell in row-major order."""
    is_supported: Mask
    """An image of the cells with enough data nearby to be shown."""
    correlation_range: float
    """The distance in metres at which the correlation is about 0.1."""
    warnings: tuple[Message, ...] = ()
