"""Encode the images that panocli creates."""

import io

import numpy as np
from PIL import Image, PngImagePlugin

from panocli.io.file_types import DRAWING_PNG_TEXT


def encode_image(rgb: np.ndarray, image_format: str = "PNG", **options: int) -> bytes:
    """Encode (height, width, 3) `rgb` with Pillow's `options`; tag a PNG so discovery skips it."""
    png_info = PngImagePlugin.PngInfo()
    png_info.add_text(*DRAWING_PNG_TEXT)
    buffer = io.BytesIO()
    Image.fromarray(rgb).save(buffer, image_format, pnginfo=png_info, **options)
    return buffer.getvalue()


def encode_thumbnail(rgb: np.ndarray, max_bytes: int) -> bytes:
    """Encode `rgb` as a JPEG, lowering the quality to fit in `max_bytes`."""
    for quality in (65, 45, 25, 10):
        if len(data := encode_image(rgb, "JPEG", quality=quality, optimize=True)) <= max_bytes:
            break
    return data
