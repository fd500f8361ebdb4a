import io
import os
import re
import struct
import sys
import zlib
from contextlib import suppress

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from panocli.errors import ImageError
from panocli.images.reading import read_pixels, read_rgb
from tests.helpers import SAMPLE_DIRECTORY

JPEG_PATH = SAMPLE_DIRECTORY / "3_3.jpg"
JPEG = JPEG_PATH.read_bytes()
RGB = np.asarray(Image.open(JPEG_PATH))


def write_and_read(tmp_path, data, name="a.jpg", **options):
    (tmp_path / name).write_bytes(data)
    return read_rgb(tmp_path / name, **options)


def test_read_rgb_matches_opencv_for_jpeg():
    assert np.array_equal(read_rgb(JPEG_PATH), cv2.imread(str(JPEG_PATH))[..., ::-1])


@pytest.mark.parametrize("name", ["a.png", "a.tiff", "a.bmp", "a.webp", "a.ppm"])
def test_read_rgb_decodes_lossless_formats_exactly(tmp_path, name):
    Image.fromarray(RGB).save(tmp_path / name, lossless=True)
    assert np.array_equal(read_rgb(tmp_path / name), RGB)


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
@pytest.mark.parametrize("pixels", [RGB, RGB[..., [1, 1, 1]], RGB[..., 1]])
def test_read_rgb_narrows_widened_16_bit_pixels(tmp_path, name, pixels):
    widened = pixels.astype(np.uint16) * 257
    cv2.imwrite(str(tmp_path / name), widened[..., ::-1] if widened.ndim == 3 else widened)
    assert (read_rgb(tmp_path / name) == np.atleast_3d(pixels)).all()


@pytest.mark.parametrize(("mode", "options"), [("CMYK", {}), ("RGB", {"progressive": True})])
def test_read_rgb_decodes_cmyk_and_progressive_jpeg(tmp_path, mode, options):
    Image.fromarray(RGB).convert(mode).save(tmp_path / "a.jpg", quality=98, **options)
    assert abs(read_rgb(tmp_path / "a.jpg") - RGB.astype(int)).mean() < 1.5


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp", "a.tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_read_rgb_applies_orientation_like_pillow(tmp_path, name, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(RGB[:200]).save(tmp_path / name, exif=exif)
    expected = ImageOps.exif_transpose(Image.open(io.BytesIO((tmp_path / name).read_bytes())))
    assert np.array_equal(read_rgb(tmp_path / name), np.asarray(expected))


def test_read_rgb_composites_alpha_and_read_pixels_retains_it(tmp_path):
    lines = np.zeros((20, 20, 4), np.uint8)
    lines[5, :, 3] = 255
    Image.fromarray(lines).save(tmp_path / "a.png")
    assert np.array_equal(read_rgb(tmp_path / "a.png")[..., 0], 255 - lines[..., 3])
    assert np.array_equal(read_pixels(tmp_path / "a.png"), lines)


@pytest.mark.parametrize(
    "data",
    [
        JPEG[:-2] + bytes(300) + JPEG[-2:],
        JPEG[:-2] + b"\x12\x34\x56\x78\x9a\xbc\xde\x12\x34\x56" + JPEG[-2:],
        JPEG + b"a trailer",
        JPEG[:20] + b"junk" + JPEG[20:],
    ],
    ids=["zeros", "a few bytes", "trailer", "in the header"],
)
def test_read_rgb_accepts_jpeg_padding(tmp_path, data):
    assert np.array_equal(write_and_read(tmp_path, data), RGB)


def test_read_rgb_detects_format_by_content(tmp_path):
    assert np.array_equal(write_and_read(tmp_path, JPEG, os.fsdecode(b"\xff\xe0.png")), RGB)


@pytest.mark.parametrize(
    ("data", "expected_message"),
    [
        (b"", "empty"),
        (JPEG[:9000], "truncated"),
        (JPEG[:100], "truncated"),
        (JPEG[:9000] + JPEG[-2:], "corrupt"),
        (JPEG[:5000] + bytes(2000) + JPEG[7000:], "corrupt"),
        (JPEG[:5000] + bytes(len(JPEG) - 5002) + JPEG[-2:], "corrupt"),
        (JPEG[:20] + b"junk" + JPEG[20:9000], "truncated"),
        (cv2.imencode(".png", RGB)[1].tobytes()[:9000], "truncated"),
        (b"\0\0\0\x18ftypheic" + bytes(100), "corrupt HEIC"),
    ],
    ids=[
        "empty",
        "truncated",
        "header",
        "truncated and closed",
        "zeroed",
        "zeroed tail",
        "junk and truncated",
        "png",
        "heic",
    ],
)
def test_read_rgb_reports_cause_of_corruption(tmp_path, data, expected_message):
    with pytest.raises(ImageError, match=rf"a\.jpg: .*{expected_message}"):
        write_and_read(tmp_path, data)


@pytest.mark.parametrize("side", [15_000, 30_000])
def test_read_rgb_checks_size_limit_from_header(tmp_path, side):
    png = bytearray(cv2.imencode(".png", RGB)[1])
    png[16:24] = struct.pack(">II", side, side)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    jpeg = bytearray(JPEG)
    offset = jpeg.index(b"\xff\xc0") + 5
    jpeg[offset : offset + 4] = struct.pack(">HH", side, side)
    for data in (png, jpeg):
        with pytest.raises(ImageError, match="200 megapixels"):
            write_and_read(tmp_path, data)


def test_read_rgb_reduces_large_jpeg(tmp_path):
    Image.fromarray(RGB).resize((4001, 3001)).save(tmp_path / "a.jpg")
    assert read_rgb(tmp_path / "a.jpg", min_side=300).shape == (376, 501, 3)


def test_read_rgb_does_not_write_or_redirect_stderr(tmp_path, capfd, monkeypatch):
    monkeypatch.delattr(os, "dup2")
    write_and_read(tmp_path, JPEG[:20] + b"junk" + JPEG[20:])
    monkeypatch.undo()
    assert capfd.readouterr().err == ""


def test_read_rgb_neither_changes_nor_uses_pillow_size_limit(tmp_path, monkeypatch):
    Image.fromarray(RGB).save(tmp_path / "a.png")
    Image.fromarray(RGB).save(tmp_path / "a.tif", compression="tiff_lzw")
    read_rgb(tmp_path / "a.png")
    assert Image.MAX_IMAGE_PIXELS == 2**30 // 4 // 3  # its own default
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1000)
    for name in ("a.png", "a.tif"):
        assert np.array_equal(read_rgb(tmp_path / name), RGB)


def test_read_rgb_ignores_embedded_jpeg_thumbnail(tmp_path):
    thumbnail = cv2.imencode(".jpg", RGB[:8, :16])[1].tobytes()
    data = JPEG[:2] + b"\xff\xff\xe1" + struct.pack(">H", len(thumbnail) + 2) + thumbnail + JPEG[2:]
    assert np.array_equal(write_and_read(tmp_path, data), RGB)


def zero_scan_header_tail(jpeg):
    """Zero the last three bytes of the scan header of `jpeg`, as some phones do."""
    end = jpeg.index(b"\xff\xda") + 14
    return jpeg[: end - 3] + bytes(3) + jpeg[end:]


def test_read_rgb_detects_truncation_despite_invalid_scan_header(tmp_path):
    preview = cv2.imencode(".jpg", RGB[:64, :64])[1].tobytes()
    for data in (JPEG, zero_scan_header_tail(JPEG)):
        for complete in (data, data[:-2] + bytes(4000) + data[-2:] + preview):
            assert np.array_equal(write_and_read(tmp_path, complete), RGB)
        for truncated in (data[:9000], data[:9000] + data[-2:], data[:9000] + data[-2:] + preview):
            with pytest.raises(ImageError, match="truncated"):
                write_and_read(tmp_path, truncated)


def test_read_rgb_requires_all_progressive_scans(tmp_path):
    complete = cv2.imencode(".jpg", RGB, [cv2.IMWRITE_JPEG_PROGRESSIVE, 1])[1]
    expected = cv2.imdecode(complete, cv2.IMREAD_COLOR_RGB)
    complete = complete.tobytes()
    assert np.array_equal(write_and_read(tmp_path, complete), expected)
    for scan in re.finditer(b"\xff\xda", complete):
        with pytest.raises(ImageError, match="truncated"):
            write_and_read(tmp_path, complete[: scan.start()] + complete[-2:])


@pytest.mark.parametrize("fraction", [0.1, 0.3, 0.5, 0.7, 0.9])
def test_read_rgb_detects_corrupt_progressive_scan(tmp_path, fraction):
    complete = cv2.imencode(".jpg", RGB, [cv2.IMWRITE_JPEG_PROGRESSIVE, 1])[1].tobytes()
    offset = int(fraction * len(complete))
    for data in (
        complete[:offset] + complete[-2:],
        complete[:offset] + bytes(1500) + complete[offset + 1500 :],
    ):
        with pytest.raises(ImageError, match="corrupt"):
            write_and_read(tmp_path, data)


@pytest.mark.parametrize("sampling", [0x411111, 0x121111, 0x211111])
def test_read_rgb_decodes_rare_subsampling_with_padded_restarts(tmp_path, sampling):
    options = [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, sampling, cv2.IMWRITE_JPEG_RST_INTERVAL, 7]
    complete = cv2.imencode(".jpg", RGB, options)[1]
    padded = complete.tobytes().replace(b"\xff\xd3", b"\0\0\0\xff\xd3")
    assert np.array_equal(
        write_and_read(tmp_path, padded), cv2.imdecode(complete, cv2.IMREAD_COLOR_RGB)
    )


@pytest.mark.parametrize("name", ["a.png", "a.webp", "a.jpg"])
@pytest.mark.parametrize("exif", [b"Exif\0\0junk", b"Exif\0\0II*\0\xff\xff", b"Exif\0\0MM"])
def test_read_rgb_ignores_malformed_metadata(tmp_path, name, exif):
    Image.fromarray(RGB).save(tmp_path / name, lossless=True)
    expected = read_rgb(tmp_path / name)
    Image.fromarray(RGB).save(tmp_path / name, lossless=True, exif=exif, icc_profile=bytes(3 << 20))
    assert np.array_equal(read_rgb(tmp_path / name), expected)


def test_read_rgb_applies_heic_orientation(tmp_path):
    pillow_heif = pytest.importorskip("pillow_heif")
    exif = Image.Exif()
    exif[0x0112] = 6
    pillow_heif.encode(
        "RGB", (300, 200), RGB[:200].tobytes(), tmp_path / "a.heic", quality=95, exif=exif.tobytes()
    )
    assert abs(read_rgb(tmp_path / "a.heic") - np.rot90(RGB[:200], -1).astype(int)).mean() < 3


def test_read_rgb_names_missing_heic_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(ImageError, match=r"pip install .*heic"):
        write_and_read(tmp_path, b"\0\0\0\x18ftypheic" + bytes(100))


def test_read_rgb_decodes_10_bit_monochrome_heic(tmp_path):
    pillow_heif = pytest.importorskip("pillow_heif")
    grey = RGB[:64, :64, 1] // 2
    heif = pillow_heif.from_bytes("I;16", (64, 64), (grey.astype("<u2") * 257).tobytes())
    heif.save(tmp_path / "a.heic", quality=95)
    assert abs(read_rgb(tmp_path / "a.heic")[..., 0] - grey.astype(int)).mean() < 2


def test_read_rgb_propagates_internal_errors(monkeypatch):
    monkeypatch.setattr("panocli.images.jpeg.check_size", lambda *_: int("fault"))
    with pytest.raises(ValueError, match="invalid literal") as error_info:
        read_rgb(JPEG_PATH)
    assert not isinstance(error_info.value, ImageError)


@given(
    st.sampled_from(["jpg", "png", "webp", "tif", "bmp", "ppm", "jp2"]), st.booleans(), st.data()
)
def test_read_rgb_returns_pixels_or_image_error_for_fuzzed_file(
    tmp_path_factory, suffix, high_bit_depth, data
):
    high_bit_depth &= suffix in ("png", "tif", "ppm", "jp2")
    pixels = RGB[:40, :40] * np.uint16(16) if high_bit_depth else RGB[:40, :40]
    content = bytearray(cv2.imencode(f".{suffix}", pixels)[1])
    for offset in data.draw(st.lists(st.integers(-200, 200), min_size=1, max_size=3)):
        content[offset] = data.draw(st.integers(0, 255))
    with suppress(ImageError):
        assert write_and_read(tmp_path_factory.mktemp("fuzz"), content).shape[2] == 3
