"""Test the search for deformed objects, with the pretrained VGG."""

import os

import cv2
import numpy as np
import pytest
from skimage import data

from panocli import match_template
from panocli.template import tiles

pytestmark = pytest.mark.skipif(
    not os.environ.get("PANOCLI_TEST_WEIGHTS"), reason="downloads the weights"
)
FACE = np.s_[60:180, 165:280]


def deform_image(rgb):
    """Apply a shear about the face, and a sinusoidal warp."""
    y, x = np.mgrid[: len(rgb), : rgb.shape[1]].astype(np.float32)
    maps = x + 0.2 * (y - 120) + 3 * np.sin(y / 9), y + 3 * np.sin(x / 11)
    return cv2.remap(rgb, *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)


@pytest.mark.parametrize("is_large", [False, True])
def test_match_template_finds_a_deformed_view_with_a_lower_score(monkeypatch, is_large):
    if is_large:  # so that only windows are searched
        monkeypatch.setattr(tiles, "LARGE", 100)
    [match] = match_template(deform_image(data.astronaut()), data.astronaut()[FACE])
    assert (match.centre_x, match.centre_y) == pytest.approx((222, 120), abs=10)
    assert 0.5 <= match.score < 0.95


def test_match_template_rejects_a_recoloured_view_unless_colour_is_ignored():
    image = deform_image(data.astronaut())[..., [2, 0, 1]]
    face = data.astronaut()[FACE]
    assert match_template(image, face) == []
    assert len(match_template(image, face, ignore_colour=True)) == 1


def test_match_template_has_no_false_positives_with_many_poses():
    unrelated_images = [
        cv2.resize(getattr(data, name)(), (450, 300)) for name in ("coffee", "chelsea", "rocket")
    ]
    options = {"angles": range(0, 360, 30), "mirror": True}
    assert match_template(np.hstack(unrelated_images), data.astronaut()[FACE], **options) == []
