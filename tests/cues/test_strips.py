"""Test the strips cue on synthetic textures."""

from itertools import product

import numpy as np
import pytest

from panocli.cues.strips import CUE
from tests.cues.helpers import compute_features
from tests.template.scenes import generate_texture


@pytest.mark.parametrize("dx", [40, 160, 260])
def test_strips_distance_separates_overlapping_view_from_outlier(dx):
    scene = generate_texture(0, 320, 600)
    left = scene[:300, :300]
    right = scene[12:312, dx : dx + 300]
    assert compute_features("strips", left, right)["distance"] < 0.2
    assert compute_features("strips", left, generate_texture(1, 300, 300))["distance"] > 0.55


def test_strips_features_are_symmetric_and_finite_even_if_blank():
    images = [
        generate_texture(2, 300, 300),
        generate_texture(3, 300, 300),
        np.zeros((300, 300, 3), np.uint8),
    ]
    for first, second in product(images, repeat=2):
        features = compute_features("strips", first, second)
        assert features == compute_features("strips", second, first)
        assert len(features) == len(CUE.feature_names)
        assert np.isfinite(list(features.values())).all()
        assert 0 <= features["distance"] <= 1
