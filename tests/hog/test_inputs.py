"""Test the HOG functions on edge cases and invalid arguments."""

import inspect

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from panocli.errors import InputError
from panocli.hog.dense import dense_hog
from panocli.hog.kinds import Ghog, Ohog, Shog
from panocli.hog.multiscale import multiscale_hog
from panocli.hog.options import Options
from panocli.hog.transformer import HogTransformer

IMAGE = np.random.default_rng(0).integers(256, size=(60, 70, 3), dtype=np.uint8)


@pytest.mark.parametrize("kind", ["shog", "phog", "ohog", "ghog"])
@pytest.mark.parametrize("norm", ["l2", "l1", "l1-sqrt", "l2-hys"])
@pytest.mark.parametrize("pixel_value", [np.uint8(200), 0.0, 0.3])
def test_dense_hog_returns_zeros_for_constant_image(kind, norm, pixel_value):
    assert_array_equal(dense_hog(np.full((50, 50), pixel_value), kind, norm=norm), 0)


def test_dense_hog_accepts_strided_views_and_does_not_modify_input():
    original = IMAGE.copy()
    view = IMAGE[::-1, 3:, ::-1]
    assert_array_equal(dense_hog(view), dense_hog(view.copy()))
    dense_hog(IMAGE)
    assert_array_equal(IMAGE, original)


def test_dense_hog_does_not_overflow_at_maximum_pixel_value():
    image = np.sign(IMAGE[:, :, 0] - 127.5)
    np.testing.assert_allclose(dense_hog(image * 1e10, "phog"), dense_hog(image, "phog"), 1e-5)


@pytest.mark.parametrize("hog_function", [dense_hog, multiscale_hog])
@pytest.mark.parametrize(
    ("image", "options", "message"),
    [
        (IMAGE, {"window": (4, 8)}, "is 70x60 px.*at least 80x40"),
        (IMAGE[:0], {}, "at least 40x40"),
        (IMAGE, {"max_bytes": 1000}, r"descriptors would take [\d.]+ kB, over the limit of 1.0 kB"),
        (np.zeros((1500, 1500), np.uint8), {"unit": 1, "window": 700}, r"would take [\d.]+ TB"),
        (np.zeros((50, 50, 4)), {}, r"not \(50, 50, 4\)"),
        (np.zeros(50), {}, "must have shape"),
        (np.zeros((50, 50), complex), {}, "real numbers"),
        (np.where(IMAGE == 9, np.nan, 1), {}, "finite"),
        (np.where(IMAGE == 9, -np.inf, 1), {}, "finite"),
        (IMAGE, {"kind": "sift"}, "kind must be one of shog, phog, ohog, ghog"),
        (IMAGE, {"kind": "shog+"}, "kind must be one of"),
        (IMAGE, {"kind": Shog(), "norm": "l1"}, "pass norm to the kind"),
        (IMAGE, {"unit": 0}, "unit must be an integer"),
        (IMAGE, {"unit": 10.0}, "unit must be an integer"),
        (IMAGE, {"step": (1, 2, 3)}, "step must be one integer or"),
        (IMAGE, {"bins": -1}, "bins must be"),
        (IMAGE, {"norm": "l3"}, "norm must be one of"),
        (IMAGE, {"gradient": "sobel"}, "gradient must be one of"),
        (IMAGE, {"cell": 3}, "does not tile"),
        (IMAGE, {"kind": Ohog(block=5)}, "does not fit"),
    ],
)
def test_hog_functions_reject_invalid_arguments(hog_function, image, options, message):
    with pytest.raises(InputError, match=message):
        hog_function(image, **options)


@pytest.mark.parametrize("factor", [1, 0.5, float("nan"), float("inf")])
def test_multiscale_hog_rejects_factor_out_of_range(factor):
    with pytest.raises(InputError, match="factor must be"):
        multiscale_hog(IMAGE, factor=factor)


def test_ghog_rejects_empty_parts():
    with pytest.raises(InputError, match="one kind or more"):
        Ghog([])


@pytest.mark.parametrize("interface", [dense_hog, HogTransformer])
def test_signature_defaults_equal_options_defaults(interface):
    parameters = inspect.signature(interface).parameters
    for name in set(Options._fields) - {"factor"}:
        assert parameters[name].default == Options._field_defaults[name]


def test_dense_hog_fills_valid_out_and_rejects_invalid_out():
    image = np.random.default_rng(0).integers(256, size=(60, 70), dtype=np.uint8)
    expected = dense_hog(image)
    out = np.empty_like(expected)
    assert dense_hog(image, out=out) is out
    assert np.array_equal(out, expected)
    for invalid_out in (out[1:], out.astype(float), np.asfortranarray(out), []):
        with pytest.raises(InputError, match=r"out must be .* \(3, 4, 288\)"):
            dense_hog(image, out=invalid_out)
