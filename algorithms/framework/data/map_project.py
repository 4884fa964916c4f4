"""The layer groups and the print layout that a tool adds to the QGIS project. All text is already translated."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from .style import Style

if TYPE_CHECKING:
    from ..definitions.outputs import LayerOutput


@dataclass(frozen=True, kw_only=True)
class MapLayout:
    """A page that shows two layer outputs of the same run. As the value of a file output, it is written as a PDF."""

    areas: LayerOutput
    outlines: LayerOutput
    title: str
    subtitle: str
    footnote: str
    """The writer appends the data credits and the plugin's version."""
    warning: str = ""


@dataclass(frozen=True, kw_only=True)
class LayerGroup:
    name: str
    layers: Sequence[LayerOutput]
    """Bottom first. Each is loaded even if the user did not request it."""
    views: Mapping[str, Style] = field(default_factory=dict)
    """Hidden copies of the first layer in other styles, by name and bottom first. They go below `layers`."""
    is_visible: bool = True


@dataclass(frozen=True, kw_only=True)
class MapProject:
    """Applies only if QGIS loads `main_output` after the run."""

    main_output: LayerOutput
    groups: Sequence[LayerGroup]
    """Bottom first."""
    layout: MapLayout
