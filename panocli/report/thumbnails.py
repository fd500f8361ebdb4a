"""Resize and encode the review page's thumbnails within a total byte budget."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from panocli.images.bit_depth import composite_on_white, convert_series_to_uint8, resize_image
from panocli.images.writing import encode_thumbnail

_TOTAL_BYTES = 7_500_000  # 10 MB in base64, so that the page fits in an email attachment
_JPEG_HEADER_BYTES = 350
_JPEG_BYTES_PER_PIXEL = 0.2
_SIDE_RANGE = 48, 640  # pixels, of a square with the thumbnail's area


class ThumbnailBudget(NamedTuple):
    """The limits of one thumbnail."""

    max_bytes: int
    max_pixels: int

    @classmethod
    def from_image_count(cls, image_count: int) -> ThumbnailBudget:
        """Divide the page's byte budget equally among `image_count` thumbnails."""
        max_bytes = _TOTAL_BYTES // max(image_count, 1)
        pixel_count = (max_bytes - _JPEG_HEADER_BYTES) / _JPEG_BYTES_PER_PIXEL
        return cls(max_bytes, int(np.clip(pixel_count, *np.square(_SIDE_RANGE))))

    def downscale_image(self, image: np.ndarray) -> np.ndarray:
        """Composite the (height, width, ...) `image` on white, and shrink it to `max_pixels`."""
        height, width = image.shape[:2]
        scale = min((self.max_pixels / (height * width)) ** 0.5, 1)
        return resize_image(
            composite_on_white(image), max(round(width * scale), 1), max(round(height * scale), 1)
        )

    def encode_images(self, images: Sequence[np.ndarray]) -> list[bytes]:
        """Convert downscaled `images` to 8 bits jointly, and encode each as a JPEG."""
        return [encode_thumbnail(rgb, self.max_bytes) for rgb in convert_series_to_uint8(images)]
