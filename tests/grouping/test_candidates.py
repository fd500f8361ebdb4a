import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from panocli.grouping.candidates import (
    find_nearest_in_other_clusters,
    select_consecutive_pairs,
    select_new_pairs,
)


def list_expected_pairs(distance_matrix, labels, neighbour_count):
    return [
        [query, neighbour]
        for query, order in enumerate(distance_matrix.argsort(kind="stable"))
        for neighbour in order[labels[order] != labels[query]][:neighbour_count]
    ]


@given(st.integers(0, 10_000), st.integers(1, 90), st.integers(1, 6))
def test_find_nearest_in_other_clusters_agrees_with_scipy(seed, image_count, neighbour_count):
    rng = np.random.default_rng(seed)
    descriptors = rng.normal(size=(image_count, 8)).astype(np.float32)
    descriptors /= np.linalg.norm(descriptors, axis=1, keepdims=True)
    labels = rng.integers(4, size=image_count)
    pairs, _ = find_nearest_in_other_clusters(
        descriptors, labels, np.arange(image_count), neighbour_count
    )
    distance_matrix = cdist(descriptors, descriptors)
    assert pairs.tolist() == list_expected_pairs(distance_matrix, labels, neighbour_count)


def test_find_nearest_in_other_clusters_breaks_ties_by_index():
    descriptors = np.random.default_rng(0).integers(3, size=(300, 4)).astype(np.float32)
    labels = np.arange(300) // 2
    pairs, _ = find_nearest_in_other_clusters(descriptors, labels, np.arange(300), 5)
    assert pairs.tolist() == list_expected_pairs(-descriptors @ descriptors.T, labels, 5)


def test_select_consecutive_pairs_follows_names_then_capture_times():
    pairs = select_consecutive_pairs(np.array([30, np.nan, 10, 20]))
    assert pairs.tolist() == [[0, 1], [1, 2], [2, 3], [2, 3], [3, 0]]


def test_select_new_pairs_drops_repeats_and_orders_each_pair_by_checksum():
    candidates = np.array([[0, 1], [1, 0], [1, 2], [0, 2]])
    pairs = select_new_pairs(candidates, np.array([[1, 2]]), checksums=np.array([30, 10, 20]))
    assert pairs.tolist() == [[1, 0], [2, 0]]
