"""Correct what affects a whole series: haze, underexposure, or a rotated camera."""

import zlib
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from panocli.images.restoration.duplicates import find_view_representatives
from panocli.images.restoration.levels import estimate_tone_curve
from panocli.images.restoration.upright import THUMBNAIL_SIZE, estimate_quarter_turns


class Restoration(NamedTuple):
    """The corrections that all images of a series share, and its duplicate views."""

    tone_curve: np.ndarray | None  # (256,) uint8 lookup table
    quarter_turns: int  # anticlockwise
    view_representatives: list[int]  # for each image, the index of the one that represents its view

    @property
    def checksum(self) -> int:
        """The CRC-32 of the corrections; 0 if they change no pixel."""
        curve_bytes = b"" if self.tone_curve is None else self.tone_curve.tobytes()
        return zlib.crc32(curve_bytes, self.quarter_turns)

    def apply(self, rgb: np.ndarray) -> np.ndarray:
        """Rotate the uint8 image `rgb`, and map it through the tone curve."""
        for _ in range(self.quarter_turns):
            rgb = cv2.rotate(rgb, cv2.ROTATE_90_COUNTERCLOCKWISE)
        return rgb if self.tone_curve is None else cv2.LUT(rgb, self.tone_curve)


def estimate_restoration(images: Sequence[np.ndarray]) -> Restoration:
    """Estimate the restoration of a series from one or more uint8 YCrCb `images`.

    They must be square and of one size, which is a multiple of `THUMBNAIL_SIZE`.
    """
    stack_size = (THUMBNAIL_SIZE, THUMBNAIL_SIZE * len(images))
    stack = cv2.resize(np.concatenate(images), stack_size, interpolation=cv2.INTER_AREA)
    tone_curve = estimate_tone_curve(cv2.extractChannel(stack, 0))
    if tone_curve is not None:
        rgb = cv2.LUT(cv2.cvtColor(stack, cv2.COLOR_YCrCb2RGB), tone_curve)
        stack = cv2.cvtColor(rgb, cv2.COLOR_RGB2YCrCb)
    thumbnails = stack.reshape(-1, THUMBNAIL_SIZE, THUMBNAIL_SIZE, 3)
    quarter_turns = estimate_quarter_turns(thumbnails)
    lumas = thumbnails[..., 0]
    if quarter_turns:
        lumas = np.rot90(lumas, quarter_turns, (1, 2))
    return Restoration(tone_curve, quarter_turns, find_view_representatives(lumas))
