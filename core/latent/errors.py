"""The error on which a caller may fall back to a simpler model."""

from ..messages import DataError


class ModelFitError(DataError):
    """The input is valid, but has too few cases for a latent Gaussian model, is too large, or does not converge."""
