"""Test the colour cue against OpenCV's histograms."""

import cv2
import numpy as np
import pytest

from panocli import distances, load_config
from tests.helpers import load_sample_series

PIXEL_COUNT = 300 * 300


def compute_opencv_histogram(rgb, luma_bins, chroma_bins, band_count):
    bin_counts = [luma_bins, chroma_bins, chroma_bins]
    bands = np.split(cv2.cvtColor(rgb, cv2.COLOR_RGB2YCrCb), band_count)
    return np.concatenate(
        [cv2.calcHist([band], [0, 1, 2], None, bin_counts, [0, 256] * 3).ravel() for band in bands]
    )


@pytest.mark.parametrize("bin_counts", [(12, 256, 4), (5, 48, 3)])
def test_colour_distance_matches_opencv_intersection(bin_counts):
    noise = np.random.default_rng(0).integers(0, 256, (300, 300, 3), np.uint8)
    images = [*load_sample_series(1), noise, np.full_like(noise, 255)]
    keys = ["colour.luma_bins", "colour.chroma_bins", "colour.bands"]
    config = load_config(None, dict(zip(keys, bin_counts, strict=True)))
    matrix = distances(images, "colour", config=config)

    histograms = [compute_opencv_histogram(image, *bin_counts) for image in images]
    intersections = [
        [cv2.compareHist(first, second, cv2.HISTCMP_INTERSECT) for first in histograms]
        for second in histograms
    ]
    expected_counts = PIXEL_COUNT - np.array(intersections)
    assert np.array_equal(np.rint(matrix.astype(float) * PIXEL_COUNT), expected_counts)
