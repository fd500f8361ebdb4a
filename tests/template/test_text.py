"""Test the default method on lines of text, which are long, detailed and rendered at each size."""

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from panocli import match_template

SUPERSAMPLING = 8


pytestmark = pytest.mark.usefixtures("no_weights")


def render_line(text, size=14):
    """Render `text` at `SUPERSAMPLING` times its final resolution."""
    font = ImageFont.load_default(size * SUPERSAMPLING)
    width = (int(font.getlength(text)) // SUPERSAMPLING + 6) * SUPERSAMPLING
    image = Image.new("L", (width, (size + 6) * SUPERSAMPLING), 255)
    ImageDraw.Draw(image).text((3 * SUPERSAMPLING, SUPERSAMPLING), text, 0, font)
    return np.array(image)


def downsample(line, scale=1.0):
    return cv2.resize(
        line, None, fx=scale / SUPERSAMPLING, fy=scale / SUPERSAMPLING, interpolation=cv2.INTER_AREA
    )


def render_page(line, scale=1.0, angle=0.0, shift=0):
    """Return a page with `line` at its centre, offset by `shift` supersampled pixels."""
    page = np.pad(
        line,
        [(60 * SUPERSAMPLING,) * 2, (40 * SUPERSAMPLING + shift, 40 * SUPERSAMPLING - shift)],
        "edge",
    )
    rotation = cv2.getRotationMatrix2D(np.divide(page.shape[::-1], 2), angle, 1)
    return downsample(cv2.warpAffine(page, rotation, page.shape[::-1], borderValue=255), scale)


@pytest.mark.parametrize("scale", np.linspace(1.02, 1.9, 12).round(2))
def test_match_template_finds_a_phrase_between_the_sampled_scales(scale):
    line = render_line("Download the quarterly sales report")
    [match] = match_template(render_page(line, scale), downsample(line), scales=(1, 2))
    assert match.scale == pytest.approx(scale, abs=0.01)


@pytest.mark.parametrize("angle", [-5, -4, 3, 5])
def test_match_template_finds_a_phrase_on_a_skewed_scan(angle):
    line = render_line("Download the quarterly sales report and its appendix", 11)
    [match] = match_template(render_page(line, 1, angle), downsample(line), angles=(-10, 0, 10))
    assert match.angle == pytest.approx(angle, abs=0.2)


def draw_word_with_descender(depth):
    """Draw "pooooo", with the serif of the p `depth` pixels below its bowl."""
    line = np.full((24 * SUPERSAMPLING, 80 * SUPERSAMPLING), 255, np.uint8)
    serif_y = (13 + depth) * SUPERSAMPLING
    for centre in range(8 * SUPERSAMPLING, 72 * SUPERSAMPLING, 12 * SUPERSAMPLING):
        cv2.circle(line, (centre, 9 * SUPERSAMPLING), 4 * SUPERSAMPLING, 0, SUPERSAMPLING)
    line[4 * SUPERSAMPLING : serif_y, 4 * SUPERSAMPLING : 5 * SUPERSAMPLING] = 0
    line[serif_y : serif_y + SUPERSAMPLING, 2 * SUPERSAMPLING : 8 * SUPERSAMPLING] = 0
    return line


def test_match_template_tolerates_font_hinting_at_another_scale():
    [match] = match_template(
        render_page(draw_word_with_descender(4), 1.5),
        downsample(draw_word_with_descender(5)),
        scales=(1, 2),
    )
    assert match.scale == pytest.approx(1.5, abs=0.02)


@pytest.mark.parametrize("shift", [0, 2, 4])
@pytest.mark.parametrize("size", [13, 16])
def test_match_template_rejects_a_line_with_one_different_digit(size, shift):
    target, distractor = (render_line(f"Purchase order number 103{digit}", size) for digit in "86")
    assert len(match_template(render_page(target, shift=shift), downsample(target))) == 1
    assert match_template(render_page(distractor, shift=shift), downsample(target)) == []
