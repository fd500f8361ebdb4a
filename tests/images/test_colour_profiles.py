import io
import struct

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image, ImageCms

from panocli.images.reading import read_pixels, read_rgb
from tests.helpers import SAMPLE_DIRECTORY

RGB = np.asarray(Image.open(SAMPLE_DIRECTORY / "3_3.jpg"))[130:194, 40:120]
LINEAR_PROFILE = imagecodecs.cms_profile("linearrgb")
LINEAR_GREY_PROFILE = imagecodecs.cms_profile("gray", gamma=1.0)


def encode_srgb(linear):
    """Apply the transfer function of IEC 61966-2-1 to `linear` values in [0, 1]."""
    return np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)


def write_and_read(path, image, icc_profile):
    encoder = pillow_heif.from_pillow(image) if path.suffix == ".heic" else image
    encoder.save(path, icc_profile=icc_profile)
    return read_pixels(path)


def create_cmyk_profile():
    """Return an ICC profile whose lookup table maps total ink to a neutral lightness."""
    ramp = bytes(range(256))
    table = b"".join(bytes([255 - 60 * corner.bit_count(), 128, 128]) for corner in range(16))
    matrix = (np.eye(3) * 65536).astype(">i4").tobytes()
    lut = b"mft1" + bytes([0, 0, 0, 0, 4, 3, 2, 0]) + matrix + 4 * ramp + table + 3 * ramp
    header = struct.pack(">I4xI12s12x4s88x", 144 + len(lut), 2 << 24, b"prtrCMYKLab ", b"acsp")
    return header + struct.pack(">I4sII", 1, b"A2B0", 144, len(lut)) + lut


@pytest.mark.parametrize(
    ("suffix", "mode", "icc_profile"),
    [
        *(
            (suffix, "RGB", LINEAR_PROFILE)
            for suffix in ("jpg", "png", "tif", "webp", "avif", "heic")
        ),
        *((suffix, "L", LINEAR_GREY_PROFILE) for suffix in ("jpg", "png", "tif")),
        ("png", "P", LINEAR_PROFILE),
        ("jpg", "RGB", LINEAR_PROFILE + bytes(150_000)),  # three APP2 segments
    ],
    ids=lambda value: value if isinstance(value, str) else len(value),
)
def test_read_pixels_converts_linear_profile(tmp_path, suffix, mode, icc_profile):
    path = tmp_path / f"a.{suffix}"
    image = Image.fromarray(RGB).convert(mode)
    expected = 255 * encode_srgb(write_and_read(path, image, None) / 255)
    assert abs(write_and_read(path, image, icc_profile) - expected).max() <= 1.5


def test_read_pixels_converts_jpeg_2000_profile(tmp_path):
    path = tmp_path / "a.jp2"
    Image.fromarray(RGB).save(path)
    data = path.read_bytes()
    header_offset = data.index(b"jp2h")
    colour_offset = data.index(b"colr") - 4
    box = struct.pack(">I4sB2x", 11 + len(LINEAR_PROFILE), b"colr", 2) + LINEAR_PROFILE
    boxes = data[header_offset:colour_offset] + box
    path.write_bytes(
        data[: header_offset - 4]
        + (len(boxes) + 4).to_bytes(4)
        + boxes
        + data[colour_offset + 15 :]
    )
    assert abs(read_pixels(path) - 255 * encode_srgb(RGB / 255)).max() <= 1.5


def test_read_pixels_converts_display_p3_and_retains_alpha(tmp_path):
    # CSS Color 4 gives sRGB red as color(display-p3 0.9175 0.2003 0.1386).
    image = Image.new("RGBA", (8, 8), (234, 51, 35, 100))
    pixels = write_and_read(tmp_path / "a.png", image, imagecodecs.cms_profile("displayp3"))
    assert pixels[0, 0].tolist() == pytest.approx([255, 0, 0, 100], abs=1)


@pytest.mark.parametrize(("dtype", "white"), [("u2", 65535), ("f4", 1)])
@pytest.mark.parametrize("channel_count", [1, 3])
def test_read_pixels_converts_at_full_bit_depth(tmp_path, dtype, white, channel_count):
    pixels = (RGB[..., :channel_count] / 256 * white).astype(dtype)
    icc_profile = LINEAR_PROFILE if channel_count == 3 else LINEAR_GREY_PROFILE
    photometric = "rgb" if channel_count == 3 else None
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, pixels.squeeze(), photometric=photometric, iccprofile=icc_profile)
    assert abs(read_pixels(path) / white - encode_srgb(pixels / white)).max() < 1e-3


@pytest.mark.parametrize("suffix", ["jpg", "tif"])
def test_read_rgb_converts_cmyk_profile_like_pillow(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    icc_profile = create_cmyk_profile()
    Image.fromarray(RGB).convert("CMYK").save(path, icc_profile=icc_profile)
    with Image.open(path) as image:
        expected = ImageCms.profileToProfile(
            image, io.BytesIO(icc_profile), ImageCms.createProfile("sRGB"), outputMode="RGB"
        )
    assert abs(read_rgb(path) - np.array(expected, int)).max() <= 2


@pytest.mark.parametrize(
    "icc_profile",
    [LINEAR_PROFILE[:200], LINEAR_GREY_PROFILE, create_cmyk_profile()],
    ids=["truncated", "grey", "cmyk"],
)
def test_read_pixels_ignores_inapplicable_profile(tmp_path, icc_profile):
    pixels = write_and_read(tmp_path / "a.png", Image.fromarray(RGB), icc_profile)
    assert np.array_equal(pixels, RGB)


def test_read_pixels_does_not_transform_srgb_image(tmp_path, monkeypatch):
    icc_profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    write_and_read(tmp_path / "a.png", Image.fromarray(RGB), icc_profile)  # caches the profile
    monkeypatch.setattr(imagecodecs, "cms_transform", None)
    assert np.array_equal(read_pixels(tmp_path / "a.png"), RGB)


def test_read_rgb_applies_a_png_profile_with_an_invalid_rendering_intent(tmp_path):
    """Editors write this header field in the wrong byte order, and libpng drops such profiles."""
    profile = bytearray(imagecodecs.cms_profile("linearrgb"))
    profile[64:68] = (1).to_bytes(4, "little")
    Image.new("RGB", (8, 8), (55, 55, 55)).save(tmp_path / "a.png", icc_profile=bytes(profile))
    expected_level = 255 * (1.055 * (55 / 255) ** (1 / 2.4) - 0.055)  # the sRGB transfer function
    np.testing.assert_allclose(read_rgb(tmp_path / "a.png"), expected_level, atol=1)
