"""Define the result, errors and checks that all decoders share."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import NamedTuple

import numpy as np

MAX_PIXELS = 200_000_000
TOO_LARGE_MESSAGE = f"larger than the limit of {MAX_PIXELS // 10**6} megapixels"
ORIENTATION_TAG = 0x0112
_MAX_VALID_FLOAT = 1e30  # rasters mark missing data with the largest float


class DecodedImage(NamedTuple):
    """Pixels as the file stores them, before colour conversion and rotation."""

    pixels: np.ndarray  # (height, width, channels): grey, RGB or CMYK, then any straight alpha
    icc_profile: bytes | None
    orientation: object  # the unvalidated value of the EXIF tag
    is_cmyk: bool


class DecodeError(Exception):
    """The bytes are not a complete image. The message becomes part of the image's status."""


@contextmanager
def translate_errors(message: str = "") -> Iterator[None]:
    """Raise `DecodeError(message)` for any exception. Wrap only library calls, to expose bugs."""
    try:
        yield
    except MemoryError, DecodeError:
        raise
    except Exception as error:
        raise DecodeError(message or " ".join(f"{error}".split()) or "corrupt file") from error


def check_size(height: int, width: int) -> None:
    """Raise `DecodeError` if the image exceeds `MAX_PIXELS`."""
    if height * width > MAX_PIXELS:
        raise DecodeError(TOO_LARGE_MESSAGE)


def read_orientation(load_exif: Callable[[], Mapping[int, object]]) -> object:
    """Return the orientation tag of `load_exif()`, or None if the EXIF data is malformed."""
    with suppress(DecodeError), translate_errors():
        return load_exif().get(ORIENTATION_TAG)
    return None


def fill_invalid_pixels(pixels: np.ndarray, nodata: float | None = None) -> np.ndarray:
    """Replace non-finite and `nodata` values in high-bit-depth `pixels` with the minimum."""
    if pixels.dtype.kind != "f" and (nodata is None or pixels.dtype == np.uint8):
        return pixels
    pixels = pixels.astype(np.float32) if pixels.dtype == np.float16 else pixels
    is_valid = (abs(pixels) < _MAX_VALID_FLOAT) & (nodata is None or pixels != nodata)
    return np.where(is_valid, pixels, pixels[is_valid].min() if is_valid.any() else 0)
