"""Test the contest-2011 method and its single linkage against SciPy and the published knots."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster.hierarchy import cophenet, fcluster, linkage

from panocli.cues.pairs import get_pair_indices, to_square_matrix
from panocli.outliers.model.cascade import run_cascade
from panocli.outliers.model.constraints import SeriesConstraints
from panocli.outliers.model.contest import ContestMethod, ContestSettings
from panocli.outliers.model.linkage import compute_cophenetic_distances
from panocli.outliers.model.protocol import fuse_cues

METHOD = ContestMethod(ContestSettings())
SEEDS = st.integers(0, 10**6)
IMAGE_COUNTS = st.integers(3, 9)


def generate_pair_distances(seed, image_count):
    return np.random.default_rng(seed).random(image_count * (image_count - 1) // 2) ** 0.6


@given(SEEDS, IMAGE_COUNTS)
def test_compute_cophenetic_distances_equals_scipy(seed, image_count):
    distances = generate_pair_distances(seed, image_count)
    expected = cophenet(linkage(distances, "single"))
    heights = compute_cophenetic_distances(to_square_matrix(distances, image_count))
    assert np.array_equal(heights[get_pair_indices(image_count)], expected)


@given(SEEDS, IMAGE_COUNTS)
def test_label_images_equals_merging_link_by_link(seed, image_count):
    distances = generate_pair_distances(seed, image_count)
    min_panorama_size = image_count // 2 + 1
    tree = linkage(distances, "single")
    for height in [0.3, *tree[tree[:, 2] > 0.3, 2]]:
        cluster_ids = fcluster(tree, height, "distance")
        if np.bincount(cluster_ids).max() >= min_panorama_size:
            break
    expected = cluster_ids != np.bincount(cluster_ids).argmax()
    prediction = METHOD.label_images(to_square_matrix(distances, image_count), min_panorama_size)
    assert np.array_equal(prediction.is_outlier, expected)


@pytest.mark.parametrize(
    ("unmatched_pixel_count", "inlier_count", "expected"),
    [(40_000, 0, 0), (59_300, 0, 0.33), (90_000, 0, 0.66), (90_000, 12, 0.5), (90_000, 30, 0)],
)
def test_fuse_cues_follows_published_knots(unmatched_pixel_count, inlier_count, expected):
    pair_features = {
        "colour": np.array([[unmatched_pixel_count / 90_000]]),
        "keypoints": np.array([[0, inlier_count, 0]]),
    }
    assert fuse_cues(METHOD, pair_features) == pytest.approx([expected])


@given(SEEDS, IMAGE_COUNTS)
def test_cascade_gives_same_labels_as_measuring_every_pair(seed, image_count):
    inlier_counts = np.floor(40 * generate_pair_distances(seed + 1, image_count) ** 4)
    pair_features = {
        "colour": 0.5 + 0.5 * generate_pair_distances(seed, image_count)[:, None],
        "keypoints": np.column_stack([inlier_counts] * 3),
    }
    constraints = SeriesConstraints(
        np.zeros(image_count, bool), np.arange(image_count), image_count // 2 + 1
    )

    def get_features(cue_name, pair_mask):
        return pair_features[cue_name]

    cascaded = run_cascade(METHOD, constraints, get_features, ["colour"], ["keypoints"])
    exhaustive = run_cascade(METHOD, constraints, get_features, ["colour", "keypoints"], [])
    assert np.array_equal(cascaded.is_outlier, exhaustive.is_outlier)
