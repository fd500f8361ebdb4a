"""Test that Python API arguments that take a sequence also accept a single value."""

import numpy as np
import pytest

from panocli import (
    InputError,
    fit_detector,
    load_config,
    match_template,
    match_templates,
    skimage_hog,
)
from tests.helpers import load_sample_series

IMAGE = load_sample_series(1)[0]
TEMPLATE = IMAGE[150:198, 100:148]


@pytest.mark.parametrize("angles", [90, np.float32(90), np.array(90), np.array([90]), {90}])
def test_match_template_accepts_scalar_angle_and_scale(angles):
    template = np.rot90(TEMPLATE, -1).copy()
    [match] = match_template(IMAGE, template, method="pixels", top=1, angles=angles, scales=1)
    assert (match.x, match.y, match.angle) == (100, 150, 90)


@pytest.mark.parametrize("options", [{"angles": "0,90"}, {"angles": None}, {"scales": (1, 2, 3)}])
def test_match_template_rejects_invalid_angles_and_scales(options):
    with pytest.raises(InputError, match=next(iter(options))):
        match_template(IMAGE, TEMPLATE, **options)


@pytest.mark.parametrize(
    ("templates", "expected_count"),
    [(TEMPLATE, 1), (TEMPLATE[..., 0], 1), (np.stack([TEMPLATE[..., 0]] * 2), 2)],
)
def test_match_templates_accepts_one_array(templates, expected_count):
    assert len(match_templates(IMAGE, templates, method="pixels", top=1)) == expected_count


def test_skimage_hog_accepts_scalar_sizes():
    image = TEMPLATE[..., 0]
    np.testing.assert_array_equal(
        skimage_hog(image, 9, 8, 2), skimage_hog(image, 9, (8, 8), (2, 2))
    )


def test_load_config_accepts_one_override():
    assert load_config(None, "restore=false").restore is False


def test_fit_detector_accepts_single_images():
    expected = fit_detector([TEMPLATE], [IMAGE[:96, :96]])
    actual = fit_detector(TEMPLATE, IMAGE[:96, :96])
    np.testing.assert_array_equal(actual.weights, expected.weights)
