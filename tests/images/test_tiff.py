import io

import numpy as np
import pytest
import tifffile
from PIL import Image

from panocli.errors import ImageError
from panocli.images.reading import read_pixels, read_rgb
from tests.helpers import SAMPLE_DIRECTORY

RGB = np.asarray(Image.open(SAMPLE_DIRECTORY / "3_3.jpg"))[130:194, 40:121]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.tif"


@pytest.mark.parametrize(
    ("mode", "compression"),
    [
        *((mode, "tiff_lzw") for mode in ("1", "L", "LA", "P", "RGBA", "CMYK", "YCbCr", "LAB")),
        *((mode, "jpeg") for mode in ("L", "RGB", "YCbCr")),
        ("1", "group4"),
    ],
)
def test_read_rgb_matches_pillow_for_8_bit_tiff(path, mode, compression):
    Image.fromarray(RGB).convert(mode).save(path, compression=compression)
    with Image.open(path) as image:
        expected = np.array(image.convert("RGB"), int)
    assert abs(read_rgb(path) - expected).max() <= 1


@pytest.mark.parametrize("compression", ["webp", "jpegxl"])
def test_read_rgb_decodes_recent_tiff_codecs(path, compression):
    tifffile.imwrite(path, RGB, compression=compression, compressionargs={"lossless": True})
    assert np.array_equal(read_rgb(path), RGB)


@pytest.mark.parametrize("subifds", [None, 1])
@pytest.mark.parametrize("compression", [None, "jpeg"])
def test_read_rgb_skips_thumbnail_page(path, subifds, compression):
    with tifffile.TiffWriter(path) as writer:
        writer.write(RGB[::4, ::4], subfiletype=1, subifds=subifds, metadata=None)
        writer.write(RGB, compression=compression, metadata=None)
    assert abs(read_rgb(path) - RGB.astype(int)).mean() < 3


def test_read_rgb_rejects_raw_data_behind_thumbnail(path):
    with tifffile.TiffWriter(path) as writer:
        writer.write(RGB[::4, ::4], subfiletype=1, subifds=1)
        writer.write(RGB[..., 1].astype("u2"), photometric="cfa")
    with pytest.raises(ImageError, match=r"a\.tif: RAW"):
        read_rgb(path)


@pytest.mark.parametrize("dtype", ["u1", "u2"])
@pytest.mark.parametrize("layout", [{"rowsperstrip": 16}, {"tile": (32, 32)}])
def test_read_rgb_rejects_truncated_tiff(path, dtype, layout):
    buffer = io.BytesIO()
    with tifffile.TiffWriter(buffer) as writer:
        writer.write(RGB[::4, ::4], subfiletype=1)
        writer.write(RGB.astype(dtype), compression="lzw", **layout)
    data = buffer.getvalue()
    page = tifffile.TiffFile(io.BytesIO(data)).pages[1]
    for length in (page.offset, *page.dataoffsets, len(data) - 10):
        path.write_bytes(data[:length])
        with pytest.raises(ImageError, match="truncated"):
            read_rgb(path)


@pytest.mark.parametrize(("dtype", "nodata"), [("f4", -9999), ("i2", -32768), ("u2", 65535)])
def test_read_pixels_replaces_gdal_nodata_with_minimum(path, dtype, nodata):
    grey = RGB[..., 1].astype(dtype)
    tag = (42113, "s", 0, f"{nodata}", True)
    tifffile.imwrite(path, np.pad(grey, 20, constant_values=nodata), extratags=[tag])
    assert np.array_equal(read_pixels(path)[..., 0], np.pad(grey, 20, constant_values=grey.min()))


@pytest.mark.parametrize(("dtype", "white"), [("u1", 255), ("u2", 65535), ("f4", 1)])
@pytest.mark.parametrize("max_opacity", [0.6, 1])
def test_read_pixels_unpremultiplies_alpha(path, dtype, white, max_opacity):
    opacity = np.linspace(0.5, max_opacity, RGB[..., 0].size).reshape(*RGB.shape[:2], 1)
    pixels = (np.dstack([RGB / 255 * opacity, opacity]) * white).astype(dtype)
    tifffile.imwrite(path, pixels, photometric="rgb", extrasamples=["assocalpha"])
    assert abs(read_pixels(path)[..., :3] / white * 255 - RGB).max() <= 2.5


@pytest.mark.parametrize("dtype", ["u2", "i4", "f8"])
def test_read_pixels_applies_orientation_to_any_dtype(path, dtype):
    tifffile.imwrite(path, RGB.astype(dtype), photometric="rgb", extratags=[(274, "H", 1, 6)])
    assert np.array_equal(read_pixels(path), np.rot90(RGB, -1))
