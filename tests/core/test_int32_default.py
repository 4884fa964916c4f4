"""Products of two row indices pass 2**31 above 46,341 areas."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from int32_emulation import call_narrowed, import_with_int32

COLUMN_COUNT, ROW_COUNT = 300, 240
AREA_COUNT = COLUMN_COUNT * ROW_COUNT
Y, X = np.divmod(np.arange(AREA_COUNT, dtype=np.intp), COLUMN_COUNT)


@pytest.fixture(scope="module")
def rings():
    x = (X[:, None] + [0.0, 1, 1, 0, 0]).ravel()
    y = (Y[:, None] + [0.0, 0, 1, 1, 0]).ravel()
    indices = np.arange(AREA_COUNT, dtype=np.intp)
    # Shrunk squares share no vertex, so every link comes from the search for nearby edges, which keys on pairs.
    x = x + 1e-4 * np.tile([1, -1, -1, 1, 1], AREA_COUNT)
    return import_with_int32("core.geometry.wkb").Rings(x, y, np.full(AREA_COUNT, 5, np.intp), indices, indices)


def test_emulation_overflows():
    assert (call_narrowed(np.arange, AREA_COUNT) ** 2).min() < 0


def test_mutual_links():
    sources = np.arange(AREA_COUNT - 1)
    directed = import_with_int32("core.neighbours.graph").Graph.from_links(AREA_COUNT, sources, sources + 1)
    assert not directed.is_mutual.any()
    assert directed.symmetrise().is_mutual.all()


@pytest.mark.slow
def test_contiguity(rings):
    graph = import_with_int32("core.neighbours.contiguity").build_contiguity_graph(rings, AREA_COUNT, rook=True)
    assert_array_equal(graph.neighbour_counts, 4 - np.isin(X, (0, COLUMN_COUNT - 1)) - np.isin(Y, (0, ROW_COUNT - 1)))
    assert graph.is_mutual.all()


def test_point_in_polygon(rings):
    result = import_with_int32("core.geometry.point_in_polygon").locate_points(X + 0.5, Y + 0.5, rings)
    assert_array_equal(result.shape_indices, np.arange(AREA_COUNT))


def test_nearest_neighbours():
    coordinates = import_with_int32("core.geometry.coordinates").Coordinates.from_planar(
        X.astype(float), 10.0 * Y + X // 2 % 2 * 3
    )
    graph = import_with_int32("core.neighbours.proximity").build_knn_graph(coordinates, 1)
    assert_array_equal(graph.links[1], np.arange(AREA_COUNT) ^ 1)
    assert graph.is_mutual.all()


def test_pairs_of_labels():
    labels = import_with_int32("core.tables.labels")
    column = labels.Labels.from_texts([str(row) for row in range(AREA_COUNT)])
    assert labels.crossed([column, column], AREA_COUNT).at([AREA_COUNT - 1]) == [f"{AREA_COUNT - 1}, {AREA_COUNT - 1}"]
