"""Resize a decoded image to the resolutions that the cues share."""

from functools import cached_property

import cv2
import numpy as np

IMAGE_SIZE = 300  # pixels a side, as in the 2011 contest; its published constants assume this size
MIN_CONTRAST = 2.0  # standard deviation, in grey levels, below which an image is blank


class ImagePyramid:
    """A uint8 RGB image resized to 300x300, with lazily computed reductions."""

    def __init__(self, rgb: np.ndarray) -> None:
        if rgb.shape[:2] != (IMAGE_SIZE, IMAGE_SIZE):
            rgb = _resize_to_square(rgb, IMAGE_SIZE)
        self.rgb = np.ascontiguousarray(rgb)

    @cached_property
    def grey(self) -> np.ndarray:
        """(300, 300) uint8 luma."""
        return cv2.cvtColor(self.rgb, cv2.COLOR_RGB2GRAY)

    @cached_property
    def half(self) -> np.ndarray:
        """(150, 150, 3) uint8 YCrCb."""
        return cv2.cvtColor(_resize_to_square(self.rgb, IMAGE_SIZE // 2), cv2.COLOR_RGB2YCrCb)

    @cached_property
    def quarter(self) -> np.ndarray:
        """(75, 75, 3) uint8 YCrCb."""
        return _resize_to_square(self.half, IMAGE_SIZE // 4)

    @property
    def contrast(self) -> float:
        """The largest standard deviation of a YCrCb channel."""
        return float(cv2.meanStdDev(self.quarter)[1].max())


def _resize_to_square(image: np.ndarray, size: int) -> np.ndarray:
    return cv2.resize(image, (size, size), interpolation=cv2.INTER_AREA)
