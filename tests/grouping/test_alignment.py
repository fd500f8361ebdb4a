import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from panocli.grouping.alignment import Alignment, align_images, match_keypoints
from panocli.grouping.descriptors import deserialize_descriptor
from panocli.grouping.feature_layout import PAIR_FEATURE_NAMES
from panocli.grouping.keypoints import Keypoints
from panocli.grouping.worker import describe_image
from panocli.images.exif import CaptureMetadata
from tests.grouping.scenes import change_exposure, cut_grid_views, load_photograph


def compute_local_features(rgb):
    return deserialize_descriptor(describe_image(rgb, CaptureMetadata())[1]).local_features


def align_views(source, target):
    return align_images(compute_local_features(source), compute_local_features(target))


def create_keypoints(descriptors):
    """Return keypoints whose coordinates equal their indices."""
    coordinates = np.arange(len(descriptors)).repeat(3).reshape(-1, 3)
    return Keypoints(coordinates, np.array(descriptors, np.float32))


def test_alignment_fields_are_the_first_pair_features():
    assert PAIR_FEATURE_NAMES[: len(Alignment._fields)] == Alignment._fields


def test_match_keypoints_returns_unambiguous_mutual_matches_by_ascending_ratio():
    source = create_keypoints([[0.8, 0.6, 0], [0, 1, 0], [0, 0, 1], [0.6, 0.8, 0]])
    target = create_keypoints([[0, 1, 0], [1, 0, 0], [0, 0, 1], [0, 0, 1]])
    source_points, target_points, ratios = match_keypoints(source, target)
    assert source_points[:, 0].tolist() == [1, 0]
    assert target_points[:, 0].tolist() == [0, 1]
    assert ratios == pytest.approx([0.01, 0.5**0.5], abs=1e-3)


@settings(max_examples=15)
@given(st.integers(-220, 220), st.integers(-120, 120), st.integers(-180, 180), st.floats(0.8, 1.2))
def test_align_images_recovers_a_similarity_transform(dx, dy, degrees, scale):
    photograph = load_photograph("astronaut")
    centre = np.array([450.0, 337.0])
    matrix = cv2.getRotationMatrix2D(np.add(centre, (dx, dy)), degrees, scale)
    matrix[:, 2] += (200, 150) - centre - (dx, dy)
    target = cv2.warpAffine(photograph, matrix, (400, 300))
    alignment = align_views(photograph[187:487, 250:650], target)
    assert alignment.inlier_count >= 12
    assert alignment.correlation > 0.5
    assert (alignment.dx, alignment.dy) == pytest.approx((dx / 400, dy / 300), abs=0.06)
    assert np.cos(alignment.rotation - np.radians(degrees)) > 0.99
    assert alignment.log_scale == pytest.approx(abs(np.log(scale)), abs=0.05)


def test_align_images_finds_no_offset_within_a_bracket():
    [rgb] = cut_grid_views("coffee", 1, 1)
    alignment = align_views(change_exposure(rgb, -3), change_exposure(rgb, 1))
    assert alignment.is_conclusive
    assert alignment.overlap > 0.9
    assert abs(alignment.dx) < 0.01


def test_align_images_rejects_a_reflection():
    [rgb] = cut_grid_views("coffee", 1, 1)
    assert not align_views(rgb, rgb[:, ::-1].copy()).is_conclusive


def test_align_images_is_not_misled_by_a_shared_overlay():
    left, right = cut_grid_views("coffee", 1, 2)
    unrelated = cut_grid_views("chelsea")[1]
    for rgb in (left, right, unrelated):
        rgb[200:290, 230:390] = load_photograph("astronaut")[100:190, 320:480]
    assert align_views(left, unrelated).correlation < 0.35
    assert align_views(left, right).dx == pytest.approx(0.6, abs=0.02)
