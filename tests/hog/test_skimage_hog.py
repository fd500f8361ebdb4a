"""Compare `skimage_hog` with `skimage.feature.hog`."""

import inspect

import numpy as np
import pytest
from skimage import color, data, filters
from skimage.feature import hog

from panocli import skimage_hog

SOURCE_IMAGES = data.astronaut(), data.coffee(), data.logo()[..., :3]
CONVERSIONS = {
    "uint8": lambda image: image,
    "uint16": lambda image: image.astype("u2") * 257,
    "int64": lambda image: image.astype(int) + 10**6,
    "bool": lambda image: image > 100,
    "float16": lambda image: (image / 255).astype("f2"),
    "float32": lambda image: (image / 255).astype("f4"),
    "float64": lambda image: image / 255,
    "smooth": lambda image: filters.gaussian(image // 64 * 64, 2, preserve_range=True),
    "faint": lambda image: image * 1e-7,
}


def sample_case(rng, conversion):
    """Return a random image, converted by `CONVERSIONS[conversion]`, and random options."""
    cell = rng.integers(2, 13, 2)
    block = rng.integers(1, 4, 2)
    size = cell * block + rng.integers(0, 50, 2)
    source_image = SOURCE_IMAGES[rng.integers(3)]
    top, left = rng.integers(300, size=2)
    rgb = source_image[top:, left:][: size[0], : size[1]]
    if rng.random() < 0.2:
        rgb = rng.integers(0, rng.choice([3, 256]), rgb.shape, np.uint8)
    axis = rng.choice([None, None, -1, 0, 1])
    channels = rng.integers(3, size=rng.choice([1, 2, 4])) if rng.random() < 0.2 else [0, 1, 2]
    image = CONVERSIONS[conversion](
        rgb[..., 1] if axis is None else np.moveaxis(rgb[..., channels], 2, axis)
    )
    return image, {
        "orientations": int(rng.choice([1, 2, 4, 6, 7, 8, 9, 9, 12, 18, 36])),
        "pixels_per_cell": tuple(cell),
        "cells_per_block": block.tolist(),
        "block_norm": rng.choice(["L1", "L1-sqrt", "L2", "L2-Hys"]),
        "transform_sqrt": rng.random() < 0.3,
        "feature_vector": rng.random() < 0.5,
        "channel_axis": axis,
    }


def list_parameters(function):
    parameters = inspect.signature(function).parameters.values()
    return [(parameter.name, parameter.kind, parameter.default) for parameter in parameters]


@pytest.mark.parametrize("conversion", CONVERSIONS)
def test_skimage_hog_matches_scikit_image_shape_dtype_and_values(conversion):
    rng = np.random.default_rng(list(CONVERSIONS).index(conversion))
    agreement_fractions = []
    for _ in range(60):
        image, options = sample_case(rng, conversion)
        actual = skimage_hog(image, **options)
        expected = hog(image, **options)
        assert actual.shape == expected.shape
        assert actual.dtype == expected.dtype
        agreement_fractions.append((abs(actual - expected) <= 1e-4).mean())
    assert np.mean(agreement_fractions) >= 0.9999
    assert min(agreement_fractions) >= 0.999


@pytest.mark.parametrize("seed", range(12))
def test_skimage_hog_matches_scikit_image_visualization(seed):
    image, options = sample_case(np.random.default_rng(seed), ["uint8", "float32"][seed % 2])
    _, actual = skimage_hog(image, visualize=True, **options)
    _, expected = hog(image, visualize=True, **options)
    np.testing.assert_allclose(actual, expected, atol=1e-5, rtol=1e-4, strict=True)


def test_skimage_hog_matches_scikit_image_signature():
    assert list_parameters(skimage_hog) == list_parameters(hog)


def test_skimage_hog_matches_scikit_image_on_read_only_strided_view():
    grey = color.rgb2gray(data.chelsea())[::-2, ::2]
    grey.flags.writeable = False
    np.testing.assert_allclose(skimage_hog(grey), hog(grey), atol=1e-5)


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((23, 40), {}),
        ((40, 40, 3), {}),
        ((40, 40), {"channel_axis": -1}),
        ((40,), {}),
        ((40, 40), {"block_norm": "l2"}),
    ],
)
def test_skimage_hog_raises_value_error_where_scikit_image_does(shape, options):
    for function in (skimage_hog, hog):
        with pytest.raises(ValueError):
            function(np.zeros(shape), **options)


@pytest.mark.parametrize("non_finite_value", [np.nan, np.inf])
def test_skimage_hog_confines_non_finite_pixel_to_its_blocks(non_finite_value):
    image = data.camera()[:80, :80] / 255
    expected = skimage_hog(image, 8, feature_vector=False)
    image[3, 3] = non_finite_value
    np.testing.assert_array_equal(skimage_hog(image, 8, feature_vector=False)[1:], expected[1:])
