from functools import partial

import cv2
import numpy as np
import pytest

from panocli.errors import InputError
from panocli.template import array_api, tiles
from panocli.template.backbone import Backbone
from tests.template.scenes import (
    apply_pose,
    draw_schematic,
    draw_symbol,
    generate_texture,
    get_box,
    paste_patch,
)

WIDE_SEARCH = {"scales": (0.5, 2), "angles": (0, 90, 180, 270), "mirror": True}
EXACT_METHODS = pytest.mark.parametrize("method", ["auto", "pixels"])
ALL_METHODS = pytest.mark.parametrize("method", ["auto", "pixels", "paper"])


@pytest.fixture
def match_template(weights):
    return partial(array_api.match_template, weights=weights)


@EXACT_METHODS
@pytest.mark.parametrize("seed", range(12))
def test_match_template_locates_a_crop_exactly(match_template, method, seed):
    rng = np.random.default_rng(seed)
    image = generate_texture(seed)
    w, h = rng.integers(3, (200, 150) if seed % 2 else (20, 20))
    x, y = (
        rng.choice([0, max_offset, rng.integers(max_offset)]) for max_offset in (200 - w, 150 - h)
    )
    best = match_template(image, image[y : y + h, x : x + w], method=method)[0]
    assert get_box(best) == (x, y, w, h)
    assert best.score > 0.99


@EXACT_METHODS
def test_match_template_locates_a_large_crop_in_a_wide_search(match_template, method):
    image = generate_texture(0, 500, 600)
    [best] = match_template(image, image[101:402, 57:390], method=method, top=1, **WIDE_SEARCH)
    assert get_box(best) == (57, 101, 333, 301)
    assert best.angle == 0
    assert not best.mirrored


@ALL_METHODS
def test_match_template_matches_an_image_with_itself(match_template, method):
    [best] = match_template(generate_texture(0, 45, 61), generate_texture(0, 45, 61), method=method)
    assert get_box(best) == (0, 0, 61, 45)
    assert best.score == pytest.approx(1, abs=1e-3)


@EXACT_METHODS
@pytest.mark.parametrize("image_type", ["drawing", "texture"])
def test_match_template_reports_each_copy_once_with_its_pose(match_template, method, image_type):
    image = draw_schematic()
    template = draw_symbol()
    if image_type == "texture":
        image = generate_texture(1, 300, 420)
        template = generate_texture(2, 44, 32)
    poses = [(1, 0, False), (0.7, 90, False), (1.6, 180, True), (1.25, 270, True)]
    corners = [(0, 0), (100, 40), (200, 170), (340, 30)]
    expected_boxes = [
        paste_patch(image, apply_pose(template, *pose), *corner)
        for pose, corner in zip(poses, corners, strict=True)
    ]
    matches = sorted(
        match_template(image, template, method=method, threshold=0.75, **WIDE_SEARCH), key=get_box
    )
    np.testing.assert_allclose([get_box(match) for match in matches], expected_boxes, atol=1)
    np.testing.assert_allclose(
        [(match.scale, match.angle, match.mirrored) for match in matches], poses, atol=0.04
    )


@EXACT_METHODS
def test_match_template_measures_angles_anticlockwise(match_template, method):
    image = generate_texture(4, 200, 200)
    rotated = cv2.warpAffine(image, cv2.getRotationMatrix2D((99.5, 99.5), 30, 1), (200, 200))
    [best] = match_template(
        rotated, image[80:120, 70:130], method=method, angles=(-30, 0, 30), top=1
    )
    assert best.angle == pytest.approx(30, abs=0.1)
    np.testing.assert_allclose(get_box(best), (64, 68, 72, 65), atol=1)


@EXACT_METHODS
def test_match_template_returns_no_matches_for_an_absent_template_unless_top_is_set(
    match_template, method
):
    assert match_template(draw_schematic(), draw_symbol(), method=method, **WIDE_SEARCH) == []
    scores = [
        match.score
        for match in match_template(draw_schematic(), draw_symbol(), method=method, top=7)
    ]
    assert len(scores) == 7
    assert scores == sorted(scores, reverse=True)


@ALL_METHODS
@pytest.mark.parametrize("level", [0, 255])
def test_match_template_scores_a_blank_image_within_range(match_template, method, level):
    blank = np.full((60, 60), level, np.uint8)
    [best] = match_template(blank, draw_symbol(), method=method, top=1)
    assert 0 <= best.score <= (1 if method == "paper" else 0.4)


@EXACT_METHODS
def test_match_template_ignores_transparent_pixels(match_template, method):
    image = generate_texture(5)
    alpha = cv2.circle(np.zeros((40, 40), np.uint8), (20, 20), 14, 255, -1)
    colours = np.where(alpha[..., None], image[60:100, 90:130], generate_texture(6, 40, 40))
    best = match_template(image, np.dstack([colours, alpha]), method=method)[0]
    assert get_box(best) == (90, 60, 40, 40)
    assert best.score == pytest.approx(1, abs=0.01)


@EXACT_METHODS
def test_match_template_finds_black_lines_on_a_transparent_background(match_template, method):
    image = draw_schematic()
    expected_box = paste_patch(image, draw_symbol(), 50, 60)
    lines = np.dstack([np.zeros((44, 32, 3), np.uint8), 255 - draw_symbol()])
    assert get_box(match_template(image, lines, method=method)[0]) == expected_box


@ALL_METHODS
def test_match_template_matches_between_grey_and_colour(match_template, method):
    colour = generate_texture(7)
    grey = cv2.cvtColor(colour, cv2.COLOR_RGB2GRAY)
    crop = np.s_[40:88, 64:112]
    for image, template in ((colour, grey[crop]), (grey, colour[crop])):
        [best] = match_template(image, template, method=method, top=1)
        np.testing.assert_allclose(get_box(best), (64, 40, 48, 48), atol=2 * (method == "paper"))


@ALL_METHODS
@pytest.mark.parametrize("shape", [(1, 2), (2, 1), (1, 90), (70, 2), (3, 3)])
def test_match_template_accepts_thin_templates_in_any_pose(match_template, method, shape):
    image = generate_texture(8, 80, 100)
    template = image[5 : 5 + shape[0], 5 : 5 + shape[1]]
    matches = match_template(image, template, method=method, scales=(0.5, 1), angles=(0, 45), top=2)
    assert len(matches) == 2
    for match in matches:
        assert 0 <= match.score <= 1
        assert match.x + match.w <= 100
        assert match.y + match.h <= 80


@ALL_METHODS
@pytest.mark.parametrize("image_type", ["drawing", "texture"])
def test_match_template_gives_the_same_matches_when_tiled(
    match_template, method, image_type, monkeypatch
):
    image = draw_schematic(520, 560) if image_type == "drawing" else generate_texture(9, 520, 560)
    template = apply_pose(
        draw_symbol() if image_type == "drawing" else generate_texture(10, 44, 32), 0.75
    )
    for step in range(12):
        paste_patch(image, apply_pose(template, 1 + step / 100), 10 + 43 * step, 480 - 41 * step)
    untiled = match_template(image, template, method=method, top=12)
    monkeypatch.setattr(tiles, "TILE_SIDE", 96)
    tiled = match_template(image, template, method=method, top=12)
    assert list(map(get_box, tiled)) == list(map(get_box, untiled))
    np.testing.assert_allclose(
        [match.score for match in tiled], [match.score for match in untiled], atol=2e-4
    )


def test_match_template_finds_hundreds_of_copies(match_template):
    image = np.full((900, 1100), 255, np.uint8)
    expected_boxes = {
        paste_patch(image, draw_symbol(), x, y)
        for x in range(5, 1050, 52)
        for y in range(3, 850, 57)
    }
    assert set(map(get_box, match_template(image, draw_symbol()))) == expected_boxes


@pytest.mark.parametrize("method", ["auto", "paper"])
def test_match_templates_computes_image_features_once(weights, method, monkeypatch):
    image = generate_texture(11, 152, 200)
    input_shapes = []
    run_backbone = Backbone.run

    def record_input_shape(backbone, batch, *arguments):
        input_shapes.append(batch.shape)
        return run_backbone(backbone, batch, *arguments)

    monkeypatch.setattr(Backbone, "run", record_input_shape)
    templates = [generate_texture(seed, 28, 28) for seed in range(3)]
    options = {"method": method, "top": 1, "weights": weights}
    batch_results = array_api.match_templates(image, templates, **options)
    assert input_shapes.count((1, *image.shape)) == 1
    separate_matches = [
        array_api.match_template(image, template, **options) for template in templates
    ]
    assert [result.matches for result in batch_results] == separate_matches


@ALL_METHODS
def test_match_templates_score_map_peaks_at_the_match_centre(weights, method):
    image = np.full((120, 1600, 3), 128, np.uint8)
    image[:, 1100:1300] = generate_texture(12, 120, 200)
    [result] = array_api.match_templates(
        image, [image[40:80, 1200:1248]], method=method, weights=weights, score_maps=True
    )
    assert result.score_map.shape == (60, 800)
    peak = np.argwhere(result.score_map == result.score_map.max()).mean(axis=0)
    np.testing.assert_allclose(peak, (30, 612), atol=2.5)


@pytest.mark.parametrize(
    ("template", "expected_message"),
    [
        (np.full((9, 9, 3), (9, 99, 199), np.uint8), "flat"),
        (np.zeros((9, 9, 4), np.uint8), "wholly transparent"),
        (
            generate_texture(0, 400, 20),
            r"\(20x400\) is larger than the image \(200x150\) at every scale",
        ),
        (np.zeros((0, 5), np.uint8), "empty"),
        (np.zeros((5, 5)), "uint8, not float64"),
    ],
)
def test_match_template_rejects_invalid_templates(template, expected_message):
    with pytest.raises(InputError, match=expected_message):
        array_api.match_template(generate_texture(0), template, method="pixels", scales=(0.5, 1))
