"""Construction and properties of neighbour graphs."""

import numpy as np
import pytest

from diseasemap.core.geometry.centroids import compute_centroids
from diseasemap.core.geometry.coordinates import Coordinates
from diseasemap.core.geometry.wkb import Rings
from diseasemap.core.neighbours import proximity
from diseasemap.core.neighbours.contiguity import build_contiguity_graph
from diseasemap.core.neighbours.gal import format_gal, parse_gal
from diseasemap.core.neighbours.graph import Graph
from diseasemap.core.neighbours.merging import merge_small_areas
from message_assertions import raises_message
from synthetic_maps import (
    build_path_graph,
    build_rings,
    generate_voronoi_graph,
    generate_voronoi_polygons,
    get_edge_set,
)


def create_box(left, bottom, right, top):
    return np.array([(left, bottom), (right, bottom), (right, top), (left, top)], float)


def find_adjacent_pairs(polygons, **settings):
    return {
        pair
        for pair in get_edge_set(build_contiguity_graph(build_rings(polygons), len(polygons), **settings))
        if pair[0] < pair[1]
    }


@pytest.mark.parametrize(
    ("other", "queen", "rook"),
    [
        (create_box(1, 0, 2, 1), True, True),
        (create_box(1, 1, 2, 2), True, False),
        (create_box(1, 0.3, 2, 1.3), True, True),
        (create_box(1.0005, 0.3, 2, 1.3), True, True),
        (create_box(0.98, 0.3, 2, 1.3), True, True),
        (create_box(1.0005, 1.0005, 2, 2), True, False),
        (create_box(0.9995, 0.9995, 2, 2), True, False),
        (np.array([(1, 0.5), (2, 0), (2, 1)]), True, False),
        (create_box(0.4, 0.4, 0.6, 0.6), True, True),
        (create_box(0, 0, 1, 1), True, True),
        (create_box(1.005, 0, 2, 1), False, False),
    ],
    ids=[
        "edge",
        "corner",
        "offset",
        "gap",
        "overlap",
        "corner gap",
        "corner overlap",
        "vertex on edge",
        "enclave",
        "duplicate",
        "wide gap",
    ],
)
def test_two_areas(other, queen, rook):
    assert [bool(find_adjacent_pairs([create_box(0, 0, 1, 1), other], rook=kind)) for kind in (False, True)] == [
        queen,
        rook,
    ]


def test_area_in_a_hole_has_no_neighbours():
    rings = build_rings([create_box(0, 0, 3, 3), create_box(1, 1, 2, 2), create_box(1.4, 1.4, 1.6, 1.6)])
    with_hole = Rings(rings.x, rings.y, rings.vertex_counts, np.array([0, 0, 1]), np.array([0, 1]))
    assert build_contiguity_graph(with_hole, 2).is_island.all()


def resample_outline(polygon, segment_count, rng):
    """The same outline, with random extra vertices and a small translation."""
    fractions = np.sort(rng.random((len(polygon), segment_count, 1)), axis=1) * (np.arange(segment_count) > 0)[:, None]
    steps = np.roll(polygon, -1, axis=0) - polygon
    return (polygon[:, None] + fractions * steps[:, None]).reshape(-1, 2) + rng.uniform(-2e-4, 2e-4, 2)


@pytest.mark.parametrize("segment_count", [1, 7, 400])
@pytest.mark.slow
def test_perturbed_boundaries_preserve_the_neighbours(segment_count):
    rng = np.random.default_rng(segment_count)
    polygons = generate_voronoi_polygons(150, segment_count)[0]
    expected, perturbed = (
        find_adjacent_pairs(polygons),
        [resample_outline(polygon, segment_count, rng) for polygon in polygons],
    )
    assert expected <= find_adjacent_pairs(perturbed)
    for first, second in find_adjacent_pairs(perturbed) - expected:
        assert np.linalg.norm(polygons[first][:, None] - polygons[second], axis=2).min() < 0.003
    assert len(find_adjacent_pairs(perturbed, rook=True) ^ expected) <= 0.02 * len(expected)


def test_centroids_with_holes_and_across_the_antimeridian():
    rings = build_rings(
        [create_box(0, 0, 4, 2), create_box(2, 0, 4, 1), create_box(178, 50, 180, 51), create_box(-180, 50, -176, 51)]
    )
    shapes = Rings(rings.x, rings.y, rings.vertex_counts, np.array([0, 0, 1, 2]), np.array([0, 2, 2]))
    x, y = compute_centroids(shapes, 3, is_geographic=True)
    np.testing.assert_allclose([x, y], [[5 / 3, np.nan, 181], [7 / 6, np.nan, 50.5]])


def test_great_circle_distances():
    coordinates = Coordinates.from_geographic(np.array([10, 10.01, 11]), np.full(3, 50.0))
    assert get_edge_set(proximity.build_distance_band_graph(coordinates, 5000)) == {(0, 1), (1, 0)}
    assert coordinates.compute_distances(0, 1) == pytest.approx(714.3, abs=0.1)


@pytest.mark.parametrize("k", [1, 3, 8])
def test_knn_keeps_ties_and_duplicate_points(k):
    points = np.random.default_rng(k).integers(0, 7, (40, 2)).astype(float)
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    np.fill_diagonal(distances, np.inf)
    expected = distances <= np.sort(distances, axis=1)[:, [k - 1]]
    assert (proximity.build_knn_graph(Coordinates(points), k).weights.toarray() == expected).all()


def test_inverse_distance_is_finite_at_a_repeated_location():
    coordinates = Coordinates.from_planar(np.array([0, 0, 2, 6]), np.zeros(4))
    weights = proximity.weight_by_inverse_distance(
        proximity.build_distance_band_graph(coordinates, 6), coordinates, 2
    ).weights.toarray()
    np.testing.assert_allclose(weights[0], [0, 1, 1, 1 / 9])


def test_linking_islands_adds_the_shortest_links():
    coordinates = Coordinates.from_planar(np.array([0, 1, 2, 10, 11, 14, -5, np.nan]), np.zeros(8))
    graph = proximity.build_distance_band_graph(coordinates, 1)
    assert {
        pair
        for pair in get_edge_set(proximity.connect_components(graph, coordinates)) - get_edge_set(graph)
        if pair[0] < pair[1]
    } == {
        (2, 3),
        (4, 5),
        (0, 6),
    }


def test_link_limit_raises_before_allocation():
    coordinates = Coordinates(np.random.default_rng(1).random((85_000, 2)))
    for build in (
        lambda: proximity.build_distance_band_graph(coordinates, 5),
        lambda: proximity.build_knn_graph(Coordinates(np.zeros((85_000, 2))), 6),
    ):
        with raises_message(maximum=5_000_000):
            build()


GAL = "0 4 counties code\n01 1\n02\n02 2\n01 03\n03 1\n02\n04 0\n\n"


@pytest.mark.parametrize(
    "text",
    [
        GAL,
        GAL.replace("\n", "\r\n"),
        GAL.replace("\n", " \n\n").replace(" ", "\t"),
        GAL.strip(),
        "\ufeff" + GAL.replace("counties", '"my counties"'),
        GAL.replace("01 03", "01\n03"),
    ],
)
def test_gal_whitespace_and_quoting_variants(text):
    gal = parse_gal("a.gal", text)
    assert gal.id_field == "code"
    assert get_edge_set(gal.align_by_code(["3", "2", "4"])) == {(0, 1), (1, 0)}
    assert format_gal(gal.graph, "counties", "code", gal.codes) == GAL


@pytest.mark.parametrize(
    ("text", "expected_values"),
    [
        ("", {}),
        ("code,name\n1,a\n", {}),
        (GAL.replace("02 2", "02 3"), {"code": "02"}),
        (GAL.replace("04 0", "01 0"), {"code": "01"}),
        (GAL.replace("01 03", "01 09"), {"codes": "09"}),
        (GAL.replace("04 0", ""), {"count": "4", "entry_count": 3}),
    ],
)
def test_malformed_gal_raises(text, expected_values):
    with raises_message(file="a.gal", **expected_values):
        parse_gal("a.gal", text)


@pytest.fixture(scope="module")
def voronoi_map():
    graph, coordinates = generate_voronoi_graph(2000)
    return graph, coordinates, np.random.default_rng(1).lognormal(1, 1, 2000)


def test_merged_regions_are_large_enough_connected_and_compact(voronoi_map):
    graph, coordinates, sizes = voronoi_map
    regions = merge_small_areas(sizes, 40, graph, coordinates)
    totals = regions.sum_by_region(sizes)
    assert totals.min() >= 40
    assert np.median(totals) < 60
    sources, targets = graph.links
    is_internal = regions.region_of_area[sources] == regions.region_of_area[targets]
    assert (
        Graph.from_links(2000, sources[is_internal], targets[is_internal]).component_labels == regions.region_of_area
    ).all()
    # A disc of n areas of size 1 has a mean squared radius of n / 2 pi, and a strip three times as long as wide 1.75
    # times that.
    area_counts = np.bincount(regions.region_of_area)
    sum_of_squares = sum(
        regions.sum_by_region(axis**2) - regions.sum_by_region(axis) ** 2 / area_counts for axis in coordinates.points.T
    )
    assert sum_of_squares.sum() < 1.5 * (area_counts**2 / 2 / np.pi).sum()


def test_merging_respects_groups_and_ignores_row_order(voronoi_map):
    graph, coordinates, sizes = voronoi_map
    states = (coordinates.points[:, 0] // 15).astype(int)
    regions = merge_small_areas(sizes, 40, graph, coordinates, group_labels=states).region_of_area
    assert len(set(zip(regions, states))) == regions.max() + 1
    order = np.random.default_rng(2).permutation(2000)
    permuted_regions = merge_small_areas(
        sizes[order], 40, graph.select_subgraph(order), coordinates.select_rows(order), group_labels=states[order]
    ).region_of_area
    assert len(set(zip(regions[order], permuted_regions))) == regions.max() + 1 == permuted_regions.max() + 1


def test_area_with_a_missing_value_is_not_merged():
    coordinates = Coordinates.from_planar(np.arange(5), np.zeros(5))
    cases = np.array([1, np.nan, 1, 1, 1])
    regions = merge_small_areas(
        np.array([2.0, 2, 0, 3, 2]), 5, build_path_graph(5), coordinates, required_values=[cases]
    )
    assert regions.region_of_area.tolist() == [0, 1, 2, 2, 2]
    assert (regions.is_below_minimum.tolist(), regions.is_unknown.tolist()) == (
        [True, False, False],
        [False, True, False],
    )
