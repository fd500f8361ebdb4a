import numpy as np
import pillow_heif
import pytest
from PIL import ExifTags, Image

from panocli.images.exif import read_capture_metadata


def encode_exif(capture_time):
    exif = Image.Exif()
    exif[ExifTags.Base.Model] = "Box 2\0"
    exif[ExifTags.IFD.Exif] = {
        ExifTags.Base.DateTimeOriginal: capture_time,
        ExifTags.Base.FocalLengthIn35mmFilm: 28,
    }
    return exif.tobytes()


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif", "heic"])
def test_read_capture_metadata_returns_time_camera_and_lens(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    image = Image.fromarray(np.zeros((64, 64, 3), "u1"))
    encoder = pillow_heif.from_pillow(image) if suffix == "heic" else image
    encoder.save(path, exif=encode_exif("1970:01:02 00:00:05"))
    assert read_capture_metadata(path) == (86_405, "Box 2", "28")


@pytest.mark.parametrize(
    ("exif", "expected"),
    [
        (encode_exif("0000:00:00 00:00:00"), (None, "Box 2", "28")),
        (b"", (None, "", "")),
        (b"Exif\0\0nonsense", (None, "", "")),
    ],
)
def test_read_capture_metadata_ignores_missing_or_malformed_fields(tmp_path, exif, expected):
    Image.new("RGB", (8, 8)).save(tmp_path / "a.jpg", exif=exif)
    assert read_capture_metadata(tmp_path / "a.jpg") == expected
