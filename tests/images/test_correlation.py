import numpy as np
import pytest
from skimage.feature import match_template

from panocli.images.correlation import CorrelationImage, NormalizedTemplate, correlate_feature_maps
from tests.template.scenes import generate_texture


def test_correlate_matches_scikit_image_for_grey_image():
    image = generate_texture(1)[..., :1]
    template = generate_texture(2)[:21, :14, :1]
    scores = CorrelationImage(image).correlate(
        NormalizedTemplate(template, np.ones((21, 14), np.float32))
    )
    np.testing.assert_allclose(scores, match_template(image[..., 0], template[..., 0]), atol=1e-3)


@pytest.mark.parametrize("masked_fraction", [0, 0.4])
def test_correlate_uses_only_pixels_under_mask(masked_fraction):
    image = generate_texture(1, 20, 25)
    template = generate_texture(2, 9, 7)
    mask = np.random.default_rng(0).random((9, 7)) >= masked_fraction
    scores = CorrelationImage(image).correlate(
        NormalizedTemplate(template, mask.astype(np.float32))
    )
    for y, x in np.ndindex(scores.shape):
        window = image[y : y + 9, x : x + 7]
        centred = [(pixels[mask] - pixels[mask].mean(0)).ravel() for pixels in (template, window)]
        assert scores[y, x] == pytest.approx(np.corrcoef(centred)[0, 1], abs=1e-3)


@pytest.mark.parametrize("overhang", [0, 2])
def test_correlate_feature_maps_sums_inner_products(overhang):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(6, 9, 4))
    cells = rng.normal(size=(3, 2, 4))
    padded = np.pad(features, [(overhang, overhang)] * 2 + [(0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, cells.shape)[:, :, 0]
    scores = correlate_feature_maps(features, cells, overhang=overhang)
    np.testing.assert_allclose(scores, (windows * cells).sum((2, 3, 4)), atol=1e-5)
