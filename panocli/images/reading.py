"""Read image files as complete, upright sRGB arrays."""

from pathlib import Path

import cv2
import numpy as np

from panocli.errors import ImageError
from panocli.images import jpeg
from panocli.images.bit_depth import composite_on_white, to_uint8
from panocli.images.colour_profiles import convert_to_srgb
from panocli.images.decoded import MAX_PIXELS, TOO_LARGE_MESSAGE, DecodedImage, DecodeError
lazy from panocli.images.formats import decode_with_pillow
lazy from panocli.images.tiff import decode_tiff

_MAX_FILE_BYTES = 8 * MAX_PIXELS  # uncompressed 16-bit RGBA
_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
# By EXIF orientation: whether to transpose, then the code of `cv2.flip`.
_ORIENTATION_TRANSFORMS = {
    2: (False, 1),
    3: (False, -1),
    4: (False, 0),
    5: (True, None),
    6: (True, 1),
    7: (True, -1),
    8: (True, 0),
}


def read_pixels(path: Path, *, min_side: int | None = None) -> np.ndarray:
    """Return (height, width, channels) grey, RGB or RGBA pixels in the dtype of the file `path`.

    A JPEG is decoded at 1/2, 1/4 or 1/8 size if both sides remain at least `min_side` long.
    """
    try:
        file_size = path.stat().st_size
        if not 0 < file_size <= _MAX_FILE_BYTES:
            raise ImageError(path, TOO_LARGE_MESSAGE if file_size else "empty file")
        data = path.read_bytes()
    except OSError as error:
        raise ImageError(path, error.strerror or f"{error}") from None
    try:
        pixels, icc_profile, orientation, is_cmyk = _decode_image(data, min_side)
    except DecodeError as error:
        raise ImageError(path, f"{error}") from error.__cause__
    if pixels.shape[2] == 2:
        pixels = pixels[..., [0, 0, 0, 1]]
    elif pixels.shape[2] == 1 and pixels.dtype == np.uint8:
        pixels = pixels.repeat(3, axis=2)
    pixels = convert_to_srgb(_narrow_losslessly(pixels), icc_profile, is_cmyk)
    return _apply_orientation(pixels, orientation)


def read_rgb(path: Path, *, min_side: int | None = None) -> np.ndarray:
    """Return `read_pixels` as (height, width, 3) uint8 RGB, composited on white."""
    return composite_on_white(to_uint8(read_pixels(path, min_side=min_side)))


def _decode_image(data: bytes, min_side: int | None) -> DecodedImage:
    """Select the decoder by the signature of `data`, since the file name may be wrong."""
    if data.startswith(jpeg.START_MARKER):
        return jpeg.decode_jpeg(data, min_side)
    if data.startswith(_TIFF_SIGNATURES):
        return decode_tiff(data)
    return decode_with_pillow(data)


def _narrow_losslessly(pixels: np.ndarray) -> np.ndarray:
    """Return uint16 `pixels` as uint8 if they were widened from it. Every 16th row is a pretest."""
    if pixels.dtype == np.uint16 and not (pixels[::16] % 257).any() and not (pixels % 257).any():
        return (pixels // 257).astype(np.uint8)
    return pixels


def _apply_orientation(pixels: np.ndarray, orientation: object) -> np.ndarray:
    """Make `pixels` upright according to the EXIF `orientation`, if that is valid."""
    if not isinstance(orientation, int) or orientation not in _ORIENTATION_TRANSFORMS:
        return pixels
    transpose, flip_code = _ORIENTATION_TRANSFORMS[orientation]
    pixel_bytes = np.ascontiguousarray(pixels).view(np.uint8)  # OpenCV lacks some dtypes
    pixel_bytes = cv2.transpose(pixel_bytes) if transpose else pixel_bytes
    pixel_bytes = pixel_bytes if flip_code is None else cv2.flip(pixel_bytes, flip_code)
    return np.atleast_3d(pixel_bytes).view(pixels.dtype)
