"""Builds the neighbour graph that the settings describe, and logs its connectivity."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ....core.feedback import Feedback
from ....core.messages import DataError, Message, ParameterLabel
from ....core.neighbours import proximity
from ....core.neighbours.contiguity import build_contiguity_graph
from ....core.neighbours.graph import Graph
from ...framework.readers.geography import Geography
from ...framework.text import tr
from ..parameters.neighbours import BAND, FILE, INVERSE, LINK_ISLANDS, NEAREST, NEIGHBOURS, ROOK, NeighbourSettings

MAX_AREA_COUNT = 1_000_000


@dataclass(frozen=True, kw_only=True)
class Neighbours:
    graph: Graph
    description: str
    """The rule in words, for reports and for the run metadata `neighbours`."""


def read_neighbours(geography: Geography, settings: NeighbourSettings, feedback: Feedback) -> Neighbours:
    neighbours = build_neighbours(geography, settings, feedback)
    graph = neighbours.graph
    feedback.log_info(
        Message(
            "Neighbours: {rule}. An area has {minimum:,} to {maximum:,}, and {mean:.1f} on average.",
            rule=neighbours.description,
            minimum=graph.neighbour_counts.min(),
            maximum=graph.neighbour_counts.max(),
            mean=graph.neighbour_counts.mean(),
        )
    )
    remedy = Message(
        "To link them, tick {parameter} under the advanced parameters.", parameter=ParameterLabel(LINK_ISLANDS.name)
    )
    if graph.is_island.any():
        feedback.log_warning(
            Message("Islands, with no neighbour: {areas}. {remedy}", np.flatnonzero(graph.is_island), remedy=remedy)
        )
    if (disconnected := np.flatnonzero(~graph.is_island & (graph.component_ranks > 0))).size:
        feedback.log_warning(
            Message(
                "The map falls into {groups:,} separate groups of neighbours. Outside the largest are {areas}. "
                "{remedy}",
                disconnected,
                groups=graph.component_ranks[disconnected].max() + 1,
                remedy=remedy,
            )
        )
    return neighbours


def restore_neighbour_settings(recorded: Mapping[str, Any], gal_path: Path | None) -> NeighbourSettings:
    """Rebuild the settings of an earlier run from its history entry, which holds only the name of a GAL file."""
    if (file_name := recorded.get(FILE.name)) and not gal_path:
        raise DataError(
            "The smoothing took its neighbours from '{file}'. Choose that file for {parameter}.",
            file=file_name,
            parameter=ParameterLabel(FILE.name),
        )
    values: dict[str, Any] = {
        keyword: recorded.get(parameter.name, getattr(parameter, "default", None))
        for keyword, parameter in NEIGHBOURS.parameters.items()
    }
    values["gal_path"] = gal_path if file_name else None
    return NeighbourSettings(**values)


def build_neighbours(geography: Geography, settings: NeighbourSettings, feedback: Feedback) -> Neighbours:
    """`read_neighbours` without its log."""
    if geography.table.row_count > MAX_AREA_COUNT:
        raise DataError(
            "Neighbours can be found for up to {maximum:,} features. Work on one region.", maximum=MAX_AREA_COUNT
        )
    graph, rule = _apply_rule(geography, settings, feedback.create_subtask(0, 0.8))
    if settings.link_islands:
        graph = proximity.connect_components(graph, geography.coordinates, feedback.create_subtask(0.8, 1))
        rule = tr("{rule}, with islands linked", rule=rule)
    if settings.rule == INVERSE and not settings.gal_path:
        graph = proximity.weight_by_inverse_distance(graph, geography.coordinates, settings.power)
        rule = tr("{rule}, weighted by inverse distance", rule=rule)
    return Neighbours(graph=graph, description=rule)


def _apply_rule(geography: Geography, settings: NeighbourSettings, feedback: Feedback) -> tuple[Graph, str]:
    if settings.gal_path:
        # It imports pandas.
        from ...framework.readers.gal_file import read_gal_graph

        return read_gal_graph(settings.gal_path, geography), tr("as listed in a file")
    if settings.rule in (BAND, INVERSE):
        distance = settings.distance or proximity.compute_min_threshold_distance(geography.coordinates)
        graph = proximity.build_distance_band_graph(geography.coordinates, distance)
        return graph, tr("within {distance}", distance=geography.format_distance(distance))
    if settings.rule == NEAREST or not geography.table.has_polygons:
        return proximity.build_knn_graph(geography.coordinates, int(settings.k)), tr(
            "the nearest {k:,}", k=int(settings.k)
        )
    is_rook = settings.rule == ROOK
    graph = build_contiguity_graph(
        geography.rings,
        geography.table.row_count,
        rook=is_rook,
        relative_tolerance=settings.gap_percent / 100,
        feedback=feedback,
    )
    return graph, tr("areas that share a border") if is_rook else tr("areas that share a border or a corner")
