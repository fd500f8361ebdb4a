"""Test that high-bit-depth images give the same results as their 8-bit versions."""

import cv2
import numpy as np
import pytest
import tifffile

from panocli import dense_hog, run_all
from panocli.commands.hog import write_hog_descriptors
from panocli.hog.options import Options
from panocli.images.bit_depth import convert_series_to_uint8, convert_template_to_uint8, to_uint8
from panocli.images.reading import read_pixels, read_rgb
from panocli.matching import match_files
from panocli.template.match_tables import Pair
from panocli.template.search import Search
from tests.helpers import SAMPLE_OUTLIERS, load_sample_series

RGB = load_sample_series(3)[2]
CONVERSIONS = {
    "12 bits": lambda rgb: rgb.astype("u2") * 16 + 7,
    "counts": lambda rgb: (5000 + rgb * (800 / 255)).astype("u2"),
    "floats": lambda rgb: rgb * np.float32(1000 / 255),
    "signed": lambda rgb: rgb.astype("i2") * 9 - 1000,
}
parametrize_conversion = pytest.mark.parametrize("convert", CONVERSIONS.values(), ids=CONVERSIONS)


def write_tiff(path, pixels, **options):
    tifffile.imwrite(path, pixels, photometric="rgb" if pixels.ndim == 3 else None, **options)
    return path


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.ppm", "a.jp2"])
def test_read_pixels_retains_all_bits(tmp_path, name):
    pixels = CONVERSIONS["12 bits"](RGB)
    lossless_options = [cv2.IMWRITE_JPEG2000_COMPRESSION_X1000, 1000] if name == "a.jp2" else []
    cv2.imwrite(str(tmp_path / name), pixels[..., ::-1], lossless_options)
    assert np.array_equal(read_pixels(tmp_path / name), pixels)


def test_read_rgb_decodes_16_bit_tiff_layouts(tmp_path):
    pixels = RGB.astype("u2") * 257
    path = tmp_path / "a.tif"
    write_tiff(
        path, pixels.transpose(2, 0, 1), planarconfig="separate", compression="lzw", byteorder=">"
    )
    assert np.array_equal(read_rgb(path), RGB)
    tifffile.imwrite(path, ~pixels[..., 1], photometric="miniswhite")
    assert np.array_equal(read_rgb(path), RGB[..., [1, 1, 1]])
    write_tiff(path, pixels[:200], extratags=[(274, "H", 1, 6)])
    assert np.array_equal(read_rgb(path), np.rot90(RGB[:200], -1))
    tifffile.imwrite(path, np.dstack([~pixels, 0 * pixels[..., 0]]), photometric="separated")
    assert np.array_equal(read_rgb(path), RGB)


def test_read_rgb_excludes_invalid_and_hot_pixels_from_range(tmp_path):
    pixels = CONVERSIONS["floats"](RGB)
    pixels[0, :4, 0] = np.nan, np.inf, -3.4e38, 1e6
    difference = read_rgb(write_tiff(tmp_path / "a.tif", pixels)).astype(int) - RGB
    assert abs(difference[1:]).max() <= 7


@parametrize_conversion
def test_convert_series_to_uint8_preserves_relative_brightness(convert):
    bright, dark = convert_series_to_uint8([convert(RGB), convert(RGB // 4)])
    assert dark.mean() / bright.mean() == pytest.approx(0.25, abs=0.03)


def test_convert_series_to_uint8_matches_8_bit_references():
    _, converted = convert_series_to_uint8([RGB // 2, CONVERSIONS["12 bits"](RGB // 2)])
    assert abs(converted.astype(int) - RGB // 2).max() <= 1


@parametrize_conversion
def test_run_all_finds_outliers_in_high_bit_depth_series(tmp_path, convert):
    for number in (1, 3, 5):
        for index, rgb in enumerate(load_sample_series(number), 1):
            write_tiff(tmp_path / f"{number}_{index}.tif", convert(rgb))
    run = run_all(tmp_path, jobs=1)
    for prediction in run.verdicts:
        assert prediction.extra == (prediction.image.replace("tif", "jpg") in SAMPLE_OUTLIERS)
    assert not run.problems


def test_run_all_invalidates_cache_when_shared_range_changes(tmp_path):
    (data := tmp_path / "data").mkdir()
    for index, rgb in enumerate(load_sample_series(1)[:4], 1):
        write_tiff(data / f"1_{index}.tif", CONVERSIONS["counts"](rgb))
    options = {"work": tmp_path / "work", "jobs": 1}
    for change_series in (
        lambda: None,
        lambda: write_tiff(data / "1_5.tif", CONVERSIONS["12 bits"](RGB)),
        (data / "1_5.tif").unlink,
    ):
        change_series()
        for config in ("fast", "contest-2011"):
            uncached = run_all(data, config=config, jobs=1)
            assert run_all(data, config=config, **options).verdicts == uncached.verdicts


@parametrize_conversion
@pytest.mark.parametrize("converted_input", ["both", "image", "template"])
def test_match_files_finds_template_across_bit_depths(tmp_path, convert, converted_input, weights):
    crop = RGB[150:210, 40:120]
    pair = Pair(
        write_tiff(tmp_path / "a.tif", RGB if converted_input == "template" else convert(RGB)),
        write_tiff(tmp_path / "t.tif", crop if converted_input == "image" else convert(crop)),
    )
    best_match = match_files([pair], tmp_path / "m.csv", Search(), weights=weights).matches[pair][0]
    assert (best_match.x, best_match.y) == (40, 150)
    assert best_match.score > 0.95


def test_write_hog_descriptors_uses_full_bit_depth(tmp_path):
    pixels = np.random.default_rng(0).integers(30_000, 30_020, (60, 60), "u2")
    pixels[:, :10] = 0
    assert not write_hog_descriptors(
        [write_tiff(tmp_path / "a.tif", pixels)], tmp_path / "out", Options()
    )
    descriptors = np.load(tmp_path / "out" / "a.tif.descriptors.npy")
    assert np.array_equal(descriptors, np.concatenate(dense_hog(pixels)))
    assert descriptors[-1].any()


@pytest.mark.parametrize("dtype", ["f4", "u2"])
def test_convert_series_to_uint8_excludes_highlight_from_range(dtype):
    images = [(RGB + 100.0).astype(dtype) for _ in range(2)]
    images[0][20:70, 120:170] = 60_000
    assert abs(convert_series_to_uint8(images)[1] - RGB.astype(int)).max() <= 7


def test_convert_template_to_uint8_clips_highlight_like_image():
    image = RGB / np.float32(255)
    image[20:70, 120:170] = 500
    box = np.s_[10:90, 100:180]
    assert np.array_equal(convert_template_to_uint8(image[box], image), to_uint8(image)[box])


def test_to_uint8_retains_sparse_content_on_noisy_background():
    pixels = np.random.default_rng(0).normal(100, 2, (300, 300, 1))
    pixels[20:70, 120:170] += RGB[:50, :50, :1] * 20.0
    expected = pixels[..., 0].clip(0, 4095) * 255 / 4095  # the content fills 12 bits
    assert abs(to_uint8(pixels)[..., 0] - expected).max() <= 1


@pytest.mark.parametrize("gain", [np.uint16(16), np.uint16(256), np.float32(1 / 255)])
@pytest.mark.parametrize("converted_input", ["image", "template"])
def test_convert_template_to_uint8_matches_low_contrast_image(gain, converted_input):
    rgb = cv2.normalize(RGB, None, 140, 200, cv2.NORM_MINMAX)
    box = np.s_[150:210, 40:120]
    image = rgb * gain if converted_input == "image" else rgb
    template = rgb[box] * gain if converted_input == "template" else rgb[box]
    difference = convert_template_to_uint8(template, image).astype(int) - to_uint8(image)[box]
    assert abs(difference).max() <= 4
