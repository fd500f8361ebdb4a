import cv2
import numpy as np
import pytest
from scipy.spatial.distance import cdist

from panocli.cues.keypoints import KeypointSettings, matching
from panocli.cues.keypoints.filters import (
    filter_by_rotation,
    filter_by_slope,
    filter_isolated_clumps,
)
from panocli.cues.keypoints.nearest_neighbours import find_nearest_neighbours
from panocli.cues.keypoints.ransac import find_inliers, fit_homography
from panocli.cues.pyramid import ImagePyramid
from tests.helpers import load_sample_series

HOMOGRAPHY = np.array([[1.05, 0.04, -70], [-0.03, 1.02, 12], [2e-4, 0, 1]])
FOREST_IMAGE = load_sample_series(5)[2]


def generate_matches(homography, count, seed=0):
    source_points = np.random.default_rng(seed).uniform(0, 300, (count, 2))
    target_points = cv2.perspectiveTransform(source_points[None], homography)[0]
    return np.column_stack([source_points, target_points, np.zeros(count)]).astype(np.float32)


def apply_filter(filter_matches, matches, *arguments):
    """Return the indices that `filter_matches` retains."""
    indices = np.arange(len(matches))
    retained_count = filter_matches(np.array(matches, np.float32), indices, *arguments)
    return indices[:retained_count].tolist()


def find_image_inliers(source, target, **overrides):
    settings = KeypointSettings(points=800, **overrides)
    keypoints = [matching.describe_image(ImagePyramid(rgb), settings) for rgb in (source, target)]
    return matching.match_keypoints(*keypoints, settings)[1]


@pytest.mark.parametrize("match_count", [4, 30])
def test_fit_homography_agrees_with_opencv(match_count):
    matches = generate_matches(HOMOGRAPHY, match_count)
    homography = np.empty(9)
    assert fit_homography(matches, np.arange(match_count), np.empty((8, 9)), homography)
    expected_homography = cv2.findHomography(matches[:, :2], matches[:, 2:4])[0]
    assert np.allclose(homography.reshape(3, 3), expected_homography, rtol=1e-2, atol=1e-5)


@pytest.mark.parametrize("diagonal", [(-1, 1, 1), (1, 5e-5, 1)], ids=["reflection", "singular"])
def test_fit_homography_rejects_invalid_transforms(diagonal):
    matches = generate_matches(np.diag(diagonal).astype(float), 20)
    assert not fit_homography(matches, np.arange(20), np.empty((8, 9)), np.empty(9))


@pytest.mark.parametrize("seed", range(3))
def test_find_inliers_recovers_the_true_matches(seed):
    outliers = np.random.default_rng(seed + 9).uniform(0, [300] * 4 + [180], (200, 5))
    matches = np.vstack([generate_matches(HOMOGRAPHY, 110, seed), outliers], dtype=np.float32)
    assert find_inliers(matches, 10_000, 100).tolist() == list(range(110))


def test_filter_by_rotation_retains_five_degrees_around_the_mode():
    matches = [[0, 0, 0, 0, degrees] for degrees in (20.2, 90, 20.7, 24, 27)]
    assert apply_filter(filter_by_rotation, matches) == [0, 2, 3]


def test_filter_isolated_clumps_reduces_only_an_isolated_clump():
    clump = [[100 + index, 100, 50 * index, 0, 0] for index in range(3)]
    assert apply_filter(filter_isolated_clumps, [*clump, [250, 20, 0, 0, 0]], 0) == [0, 3]
    assert apply_filter(filter_isolated_clumps, [*clump, [120, 100, 0, 0, 0]], 0) == [0, 1, 2, 3]
    assert apply_filter(filter_isolated_clumps, clump, 2) == [0, 1, 2]


def test_filter_by_slope_drops_outliers_only_if_slopes_vary():
    horizontal_matches = [[x, 100, x, 100, 0] for x in range(5)]
    assert apply_filter(filter_by_slope, [*horizontal_matches, [0, 0, 0, 95, 0]]) == [0, 1, 2, 3, 4]
    assert len(apply_filter(filter_by_slope, [*horizontal_matches, [0, 0, 0, 20, 0]])) == 6


@pytest.mark.parametrize("block_size", [7, 100])
def test_find_nearest_neighbours_agrees_with_numpy_despite_ties(block_size):
    rng = np.random.default_rng(0)
    # Four entries of 0.5 give unit vectors whose products are exact, and often equal.
    sources, targets = (
        rng.permuted(np.tile(np.float32([0.5] * 4 + [0] * 8), (count, 1)), axis=1)
        for count in (60, 75)
    )
    similarities = sources @ targets.T
    neighbours = find_nearest_neighbours(sources, targets, block_size)
    assert np.array_equal(neighbours.target_indices, similarities.argmax(1))
    assert np.array_equal(neighbours.similarities, similarities.max(1))
    assert np.array_equal(neighbours.second_similarities, np.sort(similarities)[:, -2])
    assert np.array_equal(neighbours.source_indices, similarities.argmax(0))
    assert np.array_equal(neighbours.reverse_similarities, similarities.max(0))


@pytest.mark.parametrize("search", ["exact", "flann"])
@pytest.mark.parametrize(("norm", "metric"), [("l2", "euclidean"), ("l1", "cityblock")])
def test_search_descriptors_agrees_with_scipy(search, norm, metric):
    sources, targets = (
        np.random.default_rng(count).random((count, 64), np.float32) for count in (300, 280)
    )
    for descriptors in (sources, targets):
        descriptors /= np.linalg.norm(descriptors, axis=1, keepdims=True)
    settings = KeypointSettings(search=search, norm=norm, checks=2000)
    forward, backward = matching.search_descriptors(sources, targets, settings)
    distance_matrix = cdist(sources, targets, metric)
    assert (forward == distance_matrix.argmin(1)).mean() > 0.99
    assert (backward == distance_matrix.argmin(0)).mean() > 0.99


@pytest.mark.parametrize("search", ["exact", "flann"])
def test_match_keypoints_follows_a_homography_reproducibly(search):
    warped_image = cv2.warpPerspective(FOREST_IMAGE, HOMOGRAPHY, (300, 300))
    inliers = find_image_inliers(FOREST_IMAGE, warped_image, search=search)
    errors = cv2.perspectiveTransform(inliers[None, :, :2], HOMOGRAPHY)[0] - inliers[:, 2:4]
    assert len(inliers) > 50
    assert abs(errors).max() < 8
    assert np.array_equal(inliers, find_image_inliers(FOREST_IMAGE, warped_image, search=search))


def test_match_keypoints_is_rotation_invariant():
    inliers = find_image_inliers(FOREST_IMAGE, np.rot90(FOREST_IMAGE), row_gap=300)
    assert len(inliers) > 50
    assert abs(np.median(inliers[:, 4]) - 90) < 2


def test_match_keypoints_drops_matches_beyond_the_row_gap():
    shifted_image = np.roll(FOREST_IMAGE, 150, axis=0)
    assert len(find_image_inliers(FOREST_IMAGE, shifted_image)) < 12
    assert len(find_image_inliers(FOREST_IMAGE, shifted_image, row_gap=160)) > 12
