"""Test that degraded, rotated and bracketed series get the labels of a clean series."""

import numpy as np
import pytest
from PIL import Image

from panocli import cluster, find_extras, load_config, measure, run_all
from panocli.cues.pyramid import ImagePyramid
from panocli.images.restoration.series import estimate_restoration
from tests.helpers import SAMPLE_OUTLIERS, load_sample_series

SERIES_IDS = range(1, 13)
BRACKET_STOPS = (-2, 0, 2)
DEGRADATIONS = {
    "haze": lambda rgb: 0.3 * rgb + 140,
    "dark": lambda rgb: 0.35 * rgb,
    "night": lambda rgb: 255 * (rgb / 255) ** 3,
    "left": lambda rgb: np.rot90(rgb),
    "right": lambda rgb: np.rot90(rgb, -1),
}


def get_outlier_mask(series_id):
    return np.array([f"{series_id}_{index}.jpg" in SAMPLE_OUTLIERS for index in range(1, 6)])


def adjust_exposure(rgb, stops):
    return (rgb * 2 ** (stops / 2.2)).clip(0, 255).astype(np.uint8)


def estimate_from_rgb(images):
    return estimate_restoration([ImagePyramid(rgb).half for rgb in images])


def create_bracketed_series(series_id):
    """Return a sample series with three exposures of each member, and its outlier mask."""
    outlier_mask = get_outlier_mask(series_id)
    brackets = [(0,) if is_outlier else BRACKET_STOPS for is_outlier in outlier_mask]
    images = [
        adjust_exposure(rgb, stops)
        for rgb, bracket in zip(load_sample_series(series_id), brackets, strict=True)
        for stops in bracket
    ]
    return images, np.repeat(outlier_mask, [len(bracket) for bracket in brackets])


@pytest.mark.parametrize("degrade", DEGRADATIONS.values(), ids=DEGRADATIONS)
def test_find_extras_labels_degraded_sample(degrade):
    error_count = 0
    for series_id in SERIES_IDS:
        images = [degrade(rgb).astype(np.uint8) for rgb in load_sample_series(series_id)]
        error_count += np.sum(find_extras(images).extra != get_outlier_mask(series_id))
    assert error_count <= 2


def test_restoration_leaves_clean_series_unchanged():
    restoration = estimate_from_rgb(load_sample_series(3))
    assert restoration.checksum == 0
    assert restoration.view_representatives == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("quarter_turns", [1, 3])
def test_restoration_undoes_rotation(quarter_turns):
    images = load_sample_series(3)
    rotated = [np.ascontiguousarray(np.rot90(rgb, quarter_turns)) for rgb in images]
    assert np.array_equal(estimate_from_rgb(rotated).apply(rotated[0]), images[0])


def test_restoration_removes_haze_with_one_curve_for_all_images():
    clear_images = load_sample_series(3)
    hazy_images = [DEGRADATIONS["haze"](rgb).astype(np.uint8) for rgb in clear_images]
    restoration = estimate_from_rgb(hazy_images)
    contrast_ratios = [
        restoration.apply(hazy).std() / clear.std()
        for hazy, clear in zip(hazy_images, clear_images, strict=True)
    ]
    assert min(contrast_ratios) > 0.8
    assert max(contrast_ratios) < 1.05 * min(contrast_ratios)


def test_restoration_merges_each_bracket_into_one_view_in_any_order():
    for series_id in SERIES_IDS:
        images, outlier_mask = create_bracketed_series(series_id)
        order = np.random.default_rng(series_id).permutation(len(images))
        shuffled = [images[index] for index in order]
        restoration = estimate_from_rgb(shuffled)
        representatives = {shuffled[index].tobytes() for index in restoration.view_representatives}
        originals = {rgb.tobytes() for rgb in load_sample_series(series_id)}
        # An exposure that is almost wholly saturated may remain a separate view.
        assert len(representatives & originals) >= 4
        assert len(representatives) <= 6
        assert np.array_equal(find_extras(shuffled).extra, outlier_mask[order])


def test_find_extras_keeps_one_bracket_against_two_outliers():
    bracket = [adjust_exposure(load_sample_series(3)[2], stops) for stops in BRACKET_STOPS]
    outliers = [load_sample_series(series_id)[2] for series_id in (5, 7)]
    assert find_extras(bracket + outliers).extra.tolist() == [False] * 3 + [True] * 2


def test_find_extras_keeps_nine_tiles_against_one_outlier():
    failure_count = 0
    for series_id in SERIES_IDS:
        image = load_sample_series(series_id)[2]
        tiles = [image[y : y + 150, x : x + 150] for y in (0, 75, 150) for x in (0, 75, 150)]
        outlier = load_sample_series(series_id % 12 + 1)[2][75:225, 75:225]
        failure_count += find_extras([*tiles, outlier]).extra[:9].any()
    assert failure_count <= 1


def test_matrices_and_cache_preserve_restoration(tmp_path):
    data_directory = tmp_path / "data"
    data_directory.mkdir()
    work_directory = tmp_path / "work"
    images, outlier_mask = create_bracketed_series(1)
    for index, rgb in enumerate(images, 1):
        Image.fromarray(np.rot90(rgb // 3)).save(data_directory / f"1_{index}.png")

    predictions = run_all(data_directory, work=work_directory).verdicts
    assert [prediction.extra for prediction in predictions] == outlier_mask.tolist()
    assert cluster(list(work_directory.glob("*.npy"))).verdicts == predictions

    measure("scene", data_directory, tmp_path / "scene.npy", jobs=1)
    scene_predictions = run_all(data_directory, config="fast", jobs=1).verdicts
    assert cluster([tmp_path / "scene.npy"]).verdicts == scene_predictions

    full_cascade = load_config(None, ["fitted.sure=1"])
    resumed_predictions = run_all(data_directory, config=full_cascade, work=work_directory).verdicts
    assert resumed_predictions == run_all(data_directory, config=full_cascade).verdicts
