"""The description of a chart, which resources/reports/charts.js draws as SVG. All text is plain, never markup."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, fields, is_dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

BLUE, RED, ORANGE, GREY, LIGHT_GREY = "#4575b4", "#d73027", "#f46d43", "#555", "#d9d9d9"
Dash = Literal["solid", "dashed", "dotted"]


@dataclass(frozen=True)
class Axis:
    """An unset limit follows the data."""

    title: str
    _: KW_ONLY
    minimum: float | None = None
    maximum: float | None = None
    is_log: bool = False
    is_integer: bool = False
    has_ticks: bool = True
    categories: Sequence[str] = ()
    """The labels of the positions 0, 1, 2 and so on."""


@dataclass(frozen=True, kw_only=True)
class Mark:
    """A value that is NaN, or not positive on a log axis, is not drawn."""

    name: str = ""
    """The legend entry, if the mark needs one."""
    colour: str = GREY


@dataclass(frozen=True)
class Line(Mark):
    x: ArrayLike
    y: ArrayLike
    _: KW_ONLY
    dash: Dash = "solid"
    width: float = 2
    is_stepped: bool = False
    has_markers: bool = False
    has_tooltips: bool = True


@dataclass(frozen=True)
class Rule(Mark):
    """A straight line across the whole chart, at `x` or at `y`."""

    _: KW_ONLY
    x: float | None = None
    y: float | None = None
    dash: Dash = "solid"
    width: float = 1.2


@dataclass(frozen=True)
class Ribbon(Mark):
    x: ArrayLike
    low: ArrayLike
    high: ArrayLike
    _: KW_ONLY
    opacity: float = 0.5


@dataclass(frozen=True)
class Points(Mark):
    """`low` and `high` give each point a vertical interval."""

    x: ArrayLike
    y: ArrayLike
    _: KW_ONLY
    low: ArrayLike | None = None
    high: ArrayLike | None = None
    radius: ArrayLike = 3.5
    opacity: float = 0.7
    tooltips: Sequence[str] = ()


@dataclass(frozen=True)
class Rectangles(Mark):
    """The bars of a histogram, or the cells of a heat map with their `labels`."""

    left: ArrayLike
    right: ArrayLike
    bottom: ArrayLike
    top: ArrayLike
    _: KW_ONLY
    labels: Sequence[str] = ()
    tooltips: Sequence[str] = ()


@dataclass(frozen=True)
class Chart:
    x_axis: Axis
    y_axis: Axis
    marks: Sequence[Mark]
    """In drawing order, bottom first."""


def to_json_value(value: Any) -> Any:
    """Dataclasses become objects with their class name in `type`; NaN and infinity become null."""
    if is_dataclass(value):
        members = {field.name: to_json_value(getattr(value, field.name)) for field in fields(value)}
        return {"type": type(value).__name__, **members}
    if isinstance(value, np.ndarray | np.generic):
        return to_json_value(value.tolist())
    if isinstance(value, list | tuple | range):
        return [to_json_value(item) for item in value]
    if isinstance(value, float):
        # Further digits only enlarge the page.
        return float(f"{value:.7g}") if math.isfinite(value) else None
    return value
