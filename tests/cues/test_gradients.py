"""Test the gradients cue on scikit-image's sample images."""

from itertools import product

import numpy as np
import pytest
from skimage import data

from tests.cues.helpers import compute_features


def test_gradients_scores_overlapping_view_above_outlier():
    scene = data.coffee()
    left = scene[:300, :300]
    neighbour_features = compute_features("gradients", left, scene[:300, 120:420])
    outlier_features = compute_features("gradients", left, data.rocket())
    assert neighbour_features["distance"] < outlier_features["distance"]
    assert neighbour_features["overlap"] > 0.8
    assert outlier_features["overlap"] < 0.4


def test_gradients_compares_only_corresponding_bands():
    image = np.zeros((300, 300, 3), np.uint8)
    image[:100] = data.astronaut()[:100, :300]
    assert compute_features("gradients", image, image)["distance"] < 0.01
    assert compute_features("gradients", image, np.roll(image, 150, axis=0))["distance"] > 0.99


def test_gradients_features_are_symmetric_and_finite_even_if_blank():
    images = [data.coffee(), data.rocket(), np.zeros((300, 300, 3), np.uint8)]
    for first, second in product(images, repeat=2):
        features = compute_features("gradients", first, second)
        assert features == pytest.approx(compute_features("gradients", second, first), abs=1e-6)
        assert np.isfinite(list(features.values())).all()
        assert 0 <= features["distance"] <= 1
