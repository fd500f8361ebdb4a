"""Test the overlap cue on crops of the sample images."""

import cv2
import pytest

from tests.cues.helpers import FOREST, STREET, compute_features


@pytest.mark.parametrize(
    ("right", "feature_name"),
    [
        (FOREST[20:280, 146:], "thin_stronger"),
        (FOREST[50:270, 100:240], "wide_stronger"),
        (FOREST[:260, 80:240] // 2, "wide_stronger"),
    ],
    ids=["thin", "zoomed", "tilted and darker"],
)
def test_overlap_detects_horizontal_neighbour(right, feature_name):
    left = FOREST[20:280, :154]
    neighbour_score = compute_features("overlap", left, right)[feature_name]
    outlier_score = compute_features("overlap", left, STREET)[feature_name]
    assert neighbour_score > 2 * outlier_score


def test_overlap_detects_vertical_neighbour():
    neighbour_score = compute_features("overlap", FOREST[:180], FOREST[110:290])["stacked_stronger"]
    outlier_score = compute_features("overlap", FOREST[:180], STREET)["stacked_stronger"]
    assert neighbour_score > 2 * outlier_score


def test_overlap_ignores_shared_watermark_and_bonnet():
    marked_images = [FOREST.copy(), STREET.copy()]
    for rgb in marked_images:
        cv2.ellipse(rgb, (150, 320), (220, 70), 0, 0, 360, (230, 230, 230), -1)
        cv2.putText(rgb, "(c) Street Pictures 2011", (0, 30), 0, 0.8, (255, 255, 255), 2)
    clean_distance = compute_features("overlap", FOREST, STREET)["distance"]
    assert compute_features("overlap", *marked_images)["distance"] > 0.8 * clean_distance
