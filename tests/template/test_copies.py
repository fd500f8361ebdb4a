"""Test the default method on screenshots, machine parts and print, which need no VGG."""

import math

import cv2
import numpy as np
import pytest
from skimage import data

from panocli import match_template, match_templates
from panocli.images.drawing import BOX_COLOUR, draw_matches
from tests.template.scenes import (
    apply_pose,
    draw_schematic,
    draw_symbol,
    generate_texture,
    get_box,
    paste_patch,
)

pytestmark = pytest.mark.usefixtures("no_weights")


def draw_label(text, size=(36, 30), background=(255,) * 3, foreground=(0,) * 3):
    tile = np.full((*size, 3), background, np.uint8)
    return cv2.putText(
        tile, text, (6, 26), cv2.FONT_HERSHEY_SIMPLEX, 0.8, foreground, 2, cv2.LINE_AA
    )


def arrange_tiles(tiles, background=255, columns=5):
    """Arrange `tiles` in a grid, and return the image and the box of each tile."""
    cell_height, cell_width = np.add(tiles[0].shape[:2], 12)
    image = np.full(
        (cell_height * math.ceil(len(tiles) / columns) + 40, cell_width * columns + 40, 3),
        background,
        np.uint8,
    )
    return image, [
        paste_patch(
            image, tile, 20 + cell_width * (index % columns), 20 + cell_height * (index // columns)
        )
        for index, tile in enumerate(tiles)
    ]


def add_blur_and_noise(image, seed=0):
    blurred = cv2.GaussianBlur(0.85 * image, (0, 0), 0.7)
    return (
        (blurred + np.random.default_rng(seed).normal(0, 4, image.shape)).clip(0).astype(np.uint8)
    )


def get_sorted_boxes(matches):
    return sorted(map(get_box, matches))


@pytest.mark.parametrize("degrade", [np.asarray, add_blur_and_noise])
@pytest.mark.parametrize("target", "0368OE")
def test_match_template_rejects_other_glyphs_with_or_without_the_target(target, degrade):
    for text in ("0123456789BCDEFGOQ" * 2, "0123456789BCDEFGOQ".replace(target, "")):
        image, boxes = arrange_tiles([draw_label(glyph) for glyph in text])
        matches = match_template(degrade(image), draw_label(target))
        expected = sorted(box for box, glyph in zip(boxes, text, strict=True) if glyph == target)
        assert get_sorted_boxes(matches) == expected


def draw_ellipse(width):
    """Draw a glyph like the 0 or the O of a sans-serif font, which differ only in width."""
    supersampled = np.full((36 * 8, 30 * 8, 3), 255, np.uint8)
    cv2.ellipse(supersampled, (120, 144), (4 * width, 72), 0, 0, 360, (0, 0, 0), 26)
    return cv2.resize(supersampled, (30, 36), interpolation=cv2.INTER_AREA)


@pytest.mark.parametrize("degrade", [np.asarray, add_blur_and_noise])
@pytest.mark.parametrize("quarter_turns", [0, 1])
@pytest.mark.parametrize(("target", "distractor"), [(12, 14), (14, 12), (16, 18)])
def test_match_template_rejects_another_aspect_ratio(target, distractor, quarter_turns, degrade):
    template, distractor_tile = (
        np.rot90(draw_ellipse(width), quarter_turns).copy() for width in (target, distractor)
    )
    image, boxes = arrange_tiles([distractor_tile, template, distractor_tile])
    assert get_sorted_boxes(match_template(degrade(image), template)) == [boxes[1]]
    assert match_template(degrade(arrange_tiles([distractor_tile] * 3)[0]), template) == []


def test_match_template_selects_one_label_among_many_near_copies():
    labels = [draw_label(f"Item {number}", (36, 130)) for number in range(100, 220)]
    image, boxes = arrange_tiles(labels)
    assert get_sorted_boxes(match_template(image, labels[68], scales=(0.8, 1.25))) == [boxes[68]]


def draw_button(fill_colour, foreground=(255,) * 3):
    tile = np.full((48, 72, 3), 240, np.uint8)
    tile[6:-6, 6:-6] = draw_label("OK", (36, 60), fill_colour, foreground)
    return tile


@pytest.mark.parametrize("target", range(4))
def test_match_template_distinguishes_colours_unless_colour_is_ignored(target):
    fill_colours = [(200, 30, 30), (20, 130, 20), (85, 85, 85)]
    buttons = [*map(draw_button, fill_colours), draw_button((175, 175, 175), (245, 245, 245))]
    image, boxes = arrange_tiles(buttons, 240)
    assert get_sorted_boxes(match_template(image, buttons[target])) == [boxes[target]]
    assert get_sorted_boxes(match_template(image, buttons[target], ignore_colour=True)) == boxes
    image_without_target, _ = arrange_tiles(buttons[:target] + buttons[target + 1 :], 240)
    assert match_template(image_without_target, buttons[target]) == []


def test_match_template_tolerates_an_unrelated_row_in_the_crop():
    tile = cv2.rectangle(draw_label("Go", (36, 50)), (2, 2), (47, 33), (90, 90, 90))
    image, boxes = arrange_tiles([tile, tile])
    image[20, 20:70] = 90
    for x, y, w, h in boxes:
        assert get_sorted_boxes(match_template(image, image[y : y + h, x : x + w])) == boxes


def test_match_template_finds_inverted_copies_only_with_either_polarity():
    image = np.repeat(draw_schematic()[..., None], 3, 2)
    normal_box = paste_patch(image, draw_symbol()[..., None], 20, 20)
    image[:100, 200:] = background = np.array([20, 50, 130])
    alpha = 1 - draw_symbol()[..., None] / 255
    inverted_box = paste_patch(image, background + alpha * (255 - background), 300, 30)
    assert get_sorted_boxes(match_template(image, draw_symbol())) == [normal_box]
    assert get_sorted_boxes(match_template(image, draw_symbol(), either_polarity=True)) == [
        normal_box,
        inverted_box,
    ]


def test_match_template_finds_a_transparent_icon_on_any_background():
    colours = cv2.resize(data.astronaut()[30:200, 140:310], (96, 96), interpolation=cv2.INTER_AREA)
    alpha = cv2.circle(np.zeros((96, 96)), (48, 48), 40, 1, -1)[..., None]
    layers = np.dstack([colours * alpha, alpha])
    small, large = (
        cv2.resize(layers, (side, side), interpolation=cv2.INTER_AREA) for side in (32, 48)
    )
    image = np.hstack(
        [np.full((150, 200, 3), level, np.uint8) for level in (245, 30)] + [generate_texture(3)]
    )
    boxes = [
        paste_patch(image, large[..., :3] + (1 - large[..., 3:]) * image[50:98, x : x + 48], x, 50)
        for x in (70, 270, 470)
    ]
    icon = np.dstack([small[..., :3] / small[..., 3:].clip(1e-3), 255 * small[..., 3]]).astype(
        np.uint8
    )
    np.testing.assert_allclose(
        get_sorted_boxes(match_template(image, icon, scales=(1, 2))), boxes, atol=1
    )


def overlay_part(image, part, centre, angle, scale=1.0):
    """Draw `part` into `image`, by OpenCV's convention that pixel centres are integers."""
    part_centre = (np.array(part.shape[1::-1]) - 1) / 2
    matrix = cv2.getRotationMatrix2D(part_centre, angle, scale)
    matrix[:, 2] += np.subtract(centre, 0.5) - part_centre
    warped = cv2.warpAffine(part, matrix, image.shape[::-1], flags=cv2.INTER_CUBIC, borderValue=255)
    np.minimum(image, warped, out=image)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("method", ["auto", "pixels"])
def test_match_template_refines_angle_scale_and_centre(seed, method):
    rng = np.random.default_rng(seed)
    image = np.full((260, 300), 255, np.uint8)
    part = np.pad(apply_pose(draw_symbol(), 2), 4, constant_values=255)
    centre = rng.uniform(100, 160, 2)
    angle = rng.uniform(0, 360)
    scale = rng.uniform(0.8, 1.3)
    overlay_part(image, part, centre, angle, scale)
    options = {"angles": range(0, 360, 10), "scales": (0.7, 1.4), "method": method}
    [match] = match_template(add_blur_and_noise(image, seed), part, **options)
    assert (match.centre_x, match.centre_y) == pytest.approx(centre, abs=0.15)
    assert match.angle == pytest.approx(angle, abs=0.2)
    assert match.scale == pytest.approx(scale, abs=0.01)


@pytest.mark.parametrize(
    ("angles", "expected"),
    [((-20, 0, 20), [-13, 7]), ((0, 30), [7]), ((0, 90), []), (range(360), [7, 60, 347])],
)
def test_match_template_reports_only_the_requested_angles(angles, expected):
    image = np.full((160, 480), 255, np.uint8)
    part = apply_pose(draw_symbol(), 2)
    for x, angle in ((80, -13), (240, 7), (400, 60)):
        overlay_part(image, part, (x, 80), angle)
    matches = match_template(image, part, angles=angles)
    assert sorted(round(match.angle) for match in matches) == expected


def draw_screw():
    part = np.full((24, 130), 255, np.uint8)
    part[8:16, 5:125] = 90  # shaft
    part[4:20, 5:16] = 40  # head
    part[8:16, 60:120:6] = 180  # thread
    return part


@pytest.mark.parametrize("is_template_rotated", [False, True])
def test_match_template_separates_adjacent_diagonal_parts(is_template_rotated):
    image = np.full((300, 300), 255, np.uint8)
    template = draw_screw()
    centres = [(90 + 15 * index, 90 + 15 * index) for index in range(8)]
    for centre in centres:
        overlay_part(image, draw_screw(), centre, 45)
    if is_template_rotated:
        overlay_part(template := np.full((110, 110), 255, np.uint8), draw_screw(), (55, 55), 45)
    matches = match_template(image, template, angles=range(0, 360, 10))
    np.testing.assert_allclose(
        sorted((match.centre_x, match.centre_y) for match in matches), centres, atol=0.3
    )


def test_draw_matches_draws_rotated_boxes():
    image = np.full((200, 200), 255, np.uint8)
    overlay_part(image, draw_screw(), (100, 100), 45)
    matches = match_template(image, draw_screw(), angles=(45,))
    is_outline = (draw_matches(image, matches, np.array([130, 24])) == BOX_COLOUR).all(2)
    assert is_outline[107:110, 107:110].any()
    assert not is_outline[140:, 140:].any()


def test_match_templates_exclusive_keeps_the_best_overlapping_match():
    image = draw_schematic()
    symbol = draw_symbol()
    part = symbol[:25]
    boxes = [paste_patch(image, symbol, x, 20) for x in (20, 100)]
    part_box = paste_patch(image, part, 200, 20)
    assert [len(result.matches) for result in match_templates(image, [part, symbol])] == [3, 2]
    results = match_templates(image, [part, symbol], exclusive=True)
    assert [get_sorted_boxes(result.matches) for result in results] == [[part_box], boxes]


def test_match_template_reports_only_the_exact_copy_in_a_photograph():
    image = data.coffee()
    assert get_sorted_boxes(match_template(image, image[90:150, 230:300])) == [(230, 90, 70, 60)]
