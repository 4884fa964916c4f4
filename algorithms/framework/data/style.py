"""A map style as data. The vector renderer, the raster ramp and the HTML legend all derive from it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ....core.arrays import Floats, Integers

SUPPRESSED_COLOUR, NO_DATA_COLOUR = "#b3b3b3", "#e3e3e3"


@dataclass(frozen=True)
class StyleClass:
    label: str
    colour: str
    expression: str = ""
    """Selects the features of this class. Empty for all features, and in a raster's style."""
    _: KW_ONLY
    is_dashed: bool = False
    is_dotted: bool = False
    """Marks a suppressed area, whose colour is only a broad class."""
    is_faint: bool = False


@dataclass(frozen=True)
class Style:
    classes: tuple[StyleClass, ...]
    _: KW_ONLY
    breaks: Sequence[float] = ()
    """Descending. Class i holds the values from `breaks[i]` up to `breaks[i - 1]`. Empty for categories."""
    is_outline: bool = False
    """Drawn as borders only, and placed above the other layers."""
    has_suppressed: bool = False
    """Adds a legend entry for suppressed areas. The writer sets it."""
    label_expression: str = ""
    is_temporal: bool = False
    """Shown by the temporal controller from `start_date` to `end_date`."""

    def classify(self, values: Floats) -> Integers:
        """Return each value's class index, or -1 for NaN."""
        import numpy as np

        return np.where(np.isnan(values), -1, np.digitize(values, self.breaks))


def build_range_expressions(field: str, breaks: Sequence[float]) -> list[str]:
    """Return the expressions that classify `field` as `Style.classify` does."""
    lower_bounds = [f'"{field}" >= {value:.6g}' for value in breaks]
    upper_bounds = [f'"{field}" < {value:.6g}' for value in breaks]
    return [lower_bounds[0], *map("{} AND {}".format, lower_bounds[1:], upper_bounds), upper_bounds[-1]]


def build_graduated_style(labels: Sequence[str], colours: Sequence[str], field: str, breaks: Sequence[float]) -> Style:
    """`field` is a column's or a raster band's name."""
    return Style(tuple(map(StyleClass, labels, colours, build_range_expressions(field, breaks))), breaks=breaks)


def build_categorised_style(labels: Sequence[str], colours: Sequence[str], expressions: Sequence[str]) -> Style:
    return Style(tuple(map(StyleClass, labels, colours, expressions)))
