"""Read the capture time, camera and lens of an image."""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

lazy from PIL.ExifTags import IFD, Base

lazy from panocli.images.decoded import DecodeError, translate_errors
lazy from panocli.images.formats import open_image


class CaptureMetadata(NamedTuple):
    """The EXIF fields that tell whether two images were captured together."""

    capture_time: float | None = None  # seconds since the epoch, by the camera's clock
    camera: str = ""  # model and serial number
    lens: str = ""  # model and focal length


def read_capture_metadata(path: Path) -> CaptureMetadata:
    """Read the EXIF data of `path`. Missing or malformed fields have their default values."""
    metadata = CaptureMetadata()
    with suppress(DecodeError, OSError), path.open("rb") as file, translate_errors():
        exif = open_image(file).getexif()
        tags = {**exif, **exif.get_ifd(IFD.Exif)}

        def join_tags(*tag_ids: int) -> str:
            return " ".join(f"{tags.get(tag_id) or ''}".strip("\0 ") for tag_id in tag_ids).strip()

        metadata = CaptureMetadata(
            camera=join_tags(Base.Model, Base.BodySerialNumber),
            lens=join_tags(Base.LensModel, Base.FocalLength, Base.FocalLengthIn35mmFilm),
        )
        # A malformed time raises here, which retains the camera and lens.
        capture_time = datetime.strptime(join_tags(Base.DateTimeOriginal), "%Y:%m:%d %H:%M:%S")
        metadata = metadata._replace(capture_time=capture_time.replace(tzinfo=UTC).timestamp())
    return metadata
