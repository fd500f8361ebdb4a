import numpy as np
import pytest

from panocli.training.synthesis.views import Panorama, View, render_view


@pytest.fixture(scope="module")
def coordinate_panorama():
    """A panorama whose two channels hold each pixel's longitude and latitude."""
    longitudes, latitudes = np.meshgrid(np.arange(3600) / 10, 90 - np.arange(1800) / 10)
    return Panorama(np.dstack([longitudes, latitudes]).astype(np.float32))


def test_render_view_follows_the_pinhole_model(coordinate_panorama):
    image = render_view(coordinate_panorama, View(200, 0, 0, 90, 60), 201, 101)
    x, y = np.meshgrid(np.arange(-100, 101) / 100.5, np.arange(50, -51, -1) / 50.5 / 3**0.5)
    assert abs(image[..., 0] - 200 - np.degrees(np.arctan(x))).max() < 0.1
    assert abs(image[..., 1] - np.degrees(np.arctan(y / np.hypot(x, 1)))).max() < 0.1


def test_render_view_is_centred_on_yaw_and_pitch(coordinate_panorama):
    image = render_view(coordinate_panorama, View(90, 20, 5, 50, 50), 101, 101)
    assert image[50, 50] == pytest.approx([90, 20], abs=0.1)
