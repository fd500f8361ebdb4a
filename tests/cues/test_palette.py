"""Test the palette cue against OpenCV's histogram comparison."""

import cv2
import numpy as np
import pytest

from panocli.cues.palette.colours import _CHROMA_LOOKUP_TABLE
from panocli.cues.pyramid import ImagePyramid
from tests.cues.helpers import FOREST, STREET, compute_features


def compute_joint_histogram(rgb):
    ycrcb = ImagePyramid(rgb).half
    bins = np.dstack([ycrcb[..., 0].astype(int) * 6 >> 8, _CHROMA_LOOKUP_TABLE[ycrcb[..., 1:]]])
    counts, _ = np.histogramdd(bins.reshape(-1, 3), (6, 24, 24), [(0, 6), (0, 24), (0, 24)])
    return counts.ravel().astype(np.float32)


def test_palette_distance_matches_opencv_bhattacharyya():
    expected = cv2.compareHist(
        compute_joint_histogram(FOREST), compute_joint_histogram(STREET), cv2.HISTCMP_BHATTACHARYYA
    )
    distance = compute_features("palette", FOREST, STREET)["distance"]
    assert distance == pytest.approx(expected, abs=1e-4)
