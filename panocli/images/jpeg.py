"""Decode a JPEG, and reject one whose missing data the decoder would fill in."""

import io
import re
import struct
from collections.abc import Iterator
from itertools import product

import numpy as np
import simplejpeg
lazy from PIL import Image, JpegImagePlugin

from panocli.images.decoded import (
    DecodedImage,
    DecodeError,
    check_size,
    read_orientation,
    translate_errors,
)

START_MARKER = b"\xff\xd8"
_END_MARKER = b"\xff\xd9"
# The second byte of a segment's marker (ITU-T T.81, table B.1).
_SCAN = 0xDA
_APP0 = 0xE0
_EXIF = 0xE1
_ICC = 0xE2
_ADOBE = 0xEE
_FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_SEQUENTIAL = {0xC0, 0xC1, 0xC9}
_PROGRESSIVE = {0xC2, 0xCA}

_FULL_SPECTRUM = bytes([0, 63, 0])  # the required end of a sequential scan's header
_MARKER_PATTERN = re.compile(rb"\xff[\xc0-\xcf\xd9-\xfe]")
_EXTRANEOUS_BYTES_WARNING = re.compile(r"(\d+) extraneous bytes before marker 0xd([0-79])")
_CORRUPTION_WARNING = re.compile(r"corrupt|premature|progression", re.IGNORECASE)
_READ_AHEAD_BYTES = 16  # bytes that libjpeg may consume without using them
_CORRUPT_MESSAGE = "truncated or corrupt JPEG"


def decode_jpeg(data: bytes, min_side: int | None) -> DecodedImage:
    """Decode `data` to uint8, at 1/2, 1/4 or 1/8 size if both sides remain `min_side` long."""
    frame_type, frame, exif, icc_profile = _parse_header(data)
    height, width, component_count = struct.unpack_from(">xHHB", frame)
    check_size(height, width)
    max_factor = min(height, width) // min_side if min_side else 1
    factor = next(factor for factor in (8, 4, 2, 1) if factor <= max(max_factor, 1))
    mode = "CMYK" if component_count == 4 and icc_profile else "RGB"
    options = mode, -(-height // factor), -(-width // factor)
    pixels = None
    if frame_type not in _PROGRESSIVE:  # whose scans `_strip_metadata` must count first
        pixels, _ = _decode_strict(data, *options)
    if pixels is None:
        # The decoder stops at its first warning, and a harmless one may hide corruption.
        data = _strip_metadata(data, frame_type, frame)
        pixels, warning = _decode_strict(data, *options)
        if pixels is None:
            if _indicates_corruption(warning, data):
                raise DecodeError(_CORRUPT_MESSAGE)
            pixels = _decode_lenient(data, frame_type, mode, factor)
    orientation = read_orientation(lambda: _parse_exif(exif)) if exif else None
    return DecodedImage(pixels, icc_profile, orientation, mode == "CMYK")


def _iterate_segments(data: bytes) -> Iterator[tuple[int, bytes, int, int]]:
    """Yield (marker, body, start, end) up to the first end marker, which a preview may follow."""
    end = len(START_MARKER)
    while (match := _MARKER_PATTERN.search(data, end)) and match[0] != _END_MARKER:
        start = match.start()
        end = start + 2 + max(int.from_bytes(data[start + 2 : start + 4]), 2)
        yield match[0][1], data[start + 4 : end], start, end


def _parse_header(data: bytes) -> tuple[int, bytes, bytes, bytes]:
    """Return the frame's marker and body, the EXIF data and the ICC profile."""
    frame = None
    exif = b""
    icc_chunks: dict[bytes, bytes] = {}
    for marker, body, _, _ in _iterate_segments(data):
        if marker == _SCAN and frame:
            return *frame, exif, b"".join(icc_chunks[index] for index in sorted(icc_chunks))
        if marker in _FRAMES and len(body) > 6:
            frame = marker, body
        elif marker == _EXIF and body.startswith(b"Exif"):
            exif = exif or body
        elif marker == _ICC and body.startswith(b"ICC_PROFILE\0"):
            icc_chunks[body[12:13]] = body[14:]
    raise DecodeError(_CORRUPT_MESSAGE)


def _parse_exif(data: bytes) -> Image.Exif:
    tags = Image.Exif()
    tags.load(data)
    return tags


def _strip_metadata(data: bytes, frame_type: int, frame: bytes) -> bytes:
    """Remove metadata and bytes between segments from `data`, and repair its scan headers.

    Raise `DecodeError` if a scan is missing, for which libjpeg gives no warning.
    """
    parts = [START_MARKER]
    missing_coefficients = set(product(frame[6::3], range(64)))  # (component ID, zigzag index)
    for marker, body, start, end in _iterate_segments(data):
        if marker == _SCAN:
            next_marker = _MARKER_PATTERN.search(data, end)
            tail = _FULL_SPECTRUM if frame_type in _SEQUENTIAL else body[-3:]
            parts += [data[start : end - 3], tail, data[end : next_marker and next_marker.start()]]
            band = tail if frame_type in _PROGRESSIVE else _FULL_SPECTRUM
            if len(band) == 3 and not band[2] & 15:  # the scan has the least significant bit
                missing_coefficients -= set(product(body[1:-3:2], range(band[0], band[1] + 1)))
        elif marker < _APP0 or marker == _ADOBE:  # the Adobe segment gives the colour space
            parts.append(data[start:end])
    if missing_coefficients:
        raise DecodeError(_CORRUPT_MESSAGE)
    return b"".join([*parts, _END_MARKER])


def _decode_strict(
    data: bytes, mode: str, height: int, width: int
) -> tuple[np.ndarray | None, str]:
    """Return the pixels, or None and the decoder's first warning."""
    try:
        pixels = simplejpeg.decode_jpeg(data, mode, min_height=height, min_width=width)
    except ValueError as error:
        return None, f"{error}"
    return ~pixels if mode == "CMYK" else pixels, ""  # JPEG stores inverted CMYK


def _indicates_corruption(warning: str, data: bytes) -> bool:
    """Classify `warning`. Extraneous bytes are harmless only if they are padding."""
    if not (match := _EXTRANEOUS_BYTES_WARNING.search(warning)):
        return bool(_CORRUPTION_WARNING.search(warning))
    scan = data[: -len(_END_MARKER)].rstrip(b"\xff")
    precedes_end_marker = match[2] == "9"
    padding = len(scan) - len(scan.rstrip(scan[-1:])) if precedes_end_marker else 0
    return abs(int(match[1]) - padding) > _READ_AHEAD_BYTES


def _decode_lenient(data: bytes, frame_type: int, mode: str, factor: int) -> np.ndarray:
    """Decode `data` that has padding, or a chroma subsampling that simplejpeg lacks."""
    scan_count = sum(marker == _SCAN for marker, *_ in _iterate_segments(data))
    if frame_type in _SEQUENTIAL and scan_count == 1:
        # Without an end marker, a truncated scan runs out of bytes and raises.
        data = data[: -len(_END_MARKER)].rstrip(b"\xff") + bytes(_READ_AHEAD_BYTES)
    with translate_errors(_CORRUPT_MESSAGE):
        image = JpegImagePlugin.JpegImageFile(io.BytesIO(data))
        image.draft(mode, (max(image.width // factor, 1), max(image.height // factor, 1)))
        return np.array(image.convert(mode))
