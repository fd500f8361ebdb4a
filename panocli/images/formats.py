"""Decode the formats other than JPEG and TIFF."""

import io
import re
import struct
import zlib
from contextlib import suppress
from importlib import import_module
from typing import BinaryIO

import cv2
import imagecodecs
import numpy as np
from PIL import Image

from panocli.images.decoded import (
    DecodedImage,
    DecodeError,
    check_size,
    fill_invalid_pixels,
    read_orientation,
    translate_errors,
)

_PILLOW_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM", "AVIF", "JPEG2000")
_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_PNG_COMPRESSED_METADATA = (b"iCCP", b"iTXt", b"zTXt")
_MAX_PROFILE_BYTES = 1 << 24
_HEIF_SIGNATURE = re.compile(rb"(?!.*avif)....ftyp(hei[cxms]|hev[cx]|mif1|msf1)", re.DOTALL)
_PPM_MAX_VALUE = re.compile(rb"P[2356](?:(?:\s|#.*\n)+(\d+)){3}")


def open_image(file: BinaryIO) -> Image.Image:
    """Parse the header of `file`. `Image.open` would apply Pillow's process-wide size limit."""
    signature = file.read(32)
    file.seek(0)
    if _HEIF_SIGNATURE.match(signature):
        with translate_errors('HEIC needs the heic extra: pip install ".[heic]"'):
            pillow_heif = import_module("pillow_heif")
        with translate_errors("truncated or corrupt HEIC"):
            return pillow_heif.HeifImageFile(file)
    Image.init()
    for format_name in _PILLOW_FORMATS:
        factory, accept_signature = Image.OPEN[format_name]
        if accept_signature and accept_signature(signature) is True:
            with translate_errors(f"corrupt or unsupported {format_name} header"):
                return factory(file, "")
    raise DecodeError("not a picture in a supported format")


def decode_with_pillow(data: bytes) -> DecodedImage:
    """Decode the file `data`. Pillow truncates colours to 8 bits, so others read deeper pixels."""
    is_png = data.startswith(_PNG_SIGNATURE)
    data, png_profile = _extract_png_profile(data) if is_png else (data, None)
    image = open_image(io.BytesIO(data))
    check_size(*image.size)
    header = {}
    with translate_errors(f"truncated or corrupt {image.format}"):
        if is_png or image.format == "JPEG2000":
            header = imagecodecs.png_info(data) if is_png else imagecodecs.jpeg2k_info(data)
        if header and header["dtype"].itemsize > 1:
            pixels = imagecodecs.png_decode(data) if is_png else imagecodecs.jpeg2k_decode(data)
        elif (match := _PPM_MAX_VALUE.match(data)) and int(match[1]) > 255:
            bgr = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
            pixels = bgr.reshape(image.height, image.width, -1)[..., ::-1]  # raises if it is None
        elif image.mode == "I;16":  # monochrome HEIC; libheif reduces only colour to 8 bits
            pixels = (np.array(image) >> 8).astype(np.uint8)
        else:
            mode = "RGBA" if image.has_transparency_data else "RGB"
            pixels = np.array(image if image.mode in (mode, "F", "CMYK") else image.convert(mode))
    return DecodedImage(
        fill_invalid_pixels(np.atleast_3d(pixels)),
        png_profile or header.get("iccprofile") or image.info.get("icc_profile"),
        read_orientation(image.getexif),  # Pillow removes the tag where it rotates the pixels
        image.mode == "CMYK",
    )


def _extract_png_profile(data: bytes) -> tuple[bytes, bytes | None]:
    """Return the PNG `data` without its compressed metadata, and its ICC profile.

    Pillow rejects a file with large metadata, and libpng drops a profile over harmless errors.
    """
    chunks = [_PNG_SIGNATURE]
    icc_profile = None
    offset = len(_PNG_SIGNATURE)
    while offset + 8 <= len(data):
        length, chunk_type = struct.unpack_from(">I4s", data, offset)
        end = offset + length + 12  # with the length, type and CRC fields
        if chunk_type == b"iCCP":
            stream = data[offset + 8 : end].partition(b"\0\0")[2]  # after the name and the method
            with suppress(zlib.error):
                icc_profile = zlib.decompressobj().decompress(stream, _MAX_PROFILE_BYTES)
        if chunk_type not in _PNG_COMPRESSED_METADATA:
            chunks.append(data[offset:end])
        offset = end
    return b"".join(chunks), icc_profile
