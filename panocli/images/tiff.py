"""Decode the first full-resolution image of a TIFF file."""

import io
import math
import struct
from typing import Any

import numpy as np
import tifffile
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from panocli.images.decoded import (
    ORIENTATION_TAG,
    DecodedImage,
    DecodeError,
    check_size,
    fill_invalid_pixels,
    translate_errors,
)
from panocli.images.formats import decode_with_pillow
from panocli.images.value_range import normalize_alpha

_CORRUPT_MESSAGE = "truncated or corrupt TIFF"
_CHANNEL_COUNTS = {
    PHOTOMETRIC.MINISWHITE: 1,
    PHOTOMETRIC.MINISBLACK: 1,
    PHOTOMETRIC.RGB: 3,
    PHOTOMETRIC.SEPARATED: 4,
}


def decode_tiff(data: bytes) -> DecodedImage:
    """Decode the file `data` at its full bit depth."""
    with translate_errors(_CORRUPT_MESSAGE):
        tiff = tifffile.TiffFile(io.BytesIO(data))
        page = _find_main_page(tiff)
        _check_page(page, len(data))
        if page.photometric not in _CHANNEL_COUNTS:
            # tifffile does not convert palettes, YCbCr or Lab. Pillow reads the first page, whose
            # offset is the header's second field of `field_size` bytes.
            field_size = tiff.tiff.offsetsize
            page_offset = struct.pack(tiff.tiff.offsetformat, page.offset)
            return decode_with_pillow(data[:field_size] + page_offset + data[2 * field_size :])
        planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]  # (planes, height, width, samples)
        if planes.dtype.kind == "c" or page.samplesperpixel < _CHANNEL_COUNTS[page.photometric]:
            raise DecodeError("TIFF samples must be real gray, RGB or CMYK values")
        max_value = 2**page.bitspersample - 1
    samples = np.moveaxis(planes, 0, -1).reshape(*planes.shape[1:3], -1)
    return DecodedImage(
        _convert_samples(samples, max_value, page),
        page.iccprofile if isinstance(page.iccprofile, bytes) else None,
        page.tags.valueof(ORIENTATION_TAG),
        page.photometric == PHOTOMETRIC.SEPARATED,
    )


def _find_main_page(tiff: Any) -> Any:
    """Return the first page or SubIFD of `tiff` that is neither a thumbnail nor a mask."""
    for parent in tiff.pages:
        for page in (parent.pages or ()) if parent.is_reduced else [parent]:
            if not (page.is_reduced or page.is_mask):
                return page
    raise DecodeError("TIFF is truncated, or contains only thumbnails")


def _check_page(page: Any, file_size: int) -> None:
    """Raise `DecodeError` if `page` is too large, is RAW data, or is incomplete."""
    check_size(page.imagelength * page.imagedepth, page.imagewidth)
    if page.photometric in (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW):
        raise DecodeError("RAW sensor data is not supported")
    # tifffile fills missing strips and tiles with zeros.
    segment_ends = np.add(page.dataoffsets, page.databytecounts)
    if len(segment_ends) < math.prod(page.chunked) or segment_ends.max() > file_size:
        raise DecodeError(_CORRUPT_MESSAGE)


def _convert_samples(samples: np.ndarray, max_value: int, page: Any) -> np.ndarray:
    """Convert the (height, width, samples) of `page` to colours and any straight alpha."""
    if max_value < 255:
        samples = samples.view(np.uint8) * np.uint8(255 // max_value)
        max_value = 255
    channel_count = _CHANNEL_COUNTS[page.photometric]
    nodata = page.nodata if "GDAL_NODATA" in page.tags else None
    colours = fill_invalid_pixels(samples[..., :channel_count], nodata)
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        colours = {"u": max_value, "f": 1}.get(colours.dtype.kind, -1) - colours
    if samples.shape[2] <= channel_count or page.extrasamples[:1] == (EXTRASAMPLE.UNSPECIFIED,):
        return colours
    pixels = np.dstack([colours, samples[..., channel_count]])
    is_premultiplied = page.extrasamples[:1] == (EXTRASAMPLE.ASSOCALPHA,)
    return _unpremultiply_alpha(pixels) if is_premultiplied else pixels


def _unpremultiply_alpha(pixels: np.ndarray) -> np.ndarray:
    """Divide the colours of `pixels` by the last channel, retaining the dtype."""
    opacity = normalize_alpha(pixels[..., -1:])
    colours = pixels[..., :-1] / np.where(opacity > 0, opacity, 1)
    if pixels.dtype.kind != "f":
        colours = np.minimum(colours.round(), np.iinfo(pixels.dtype).max)
    return np.dstack([colours.astype(pixels.dtype), pixels[..., -1]])
