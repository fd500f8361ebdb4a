"""Which pixels a sliding window reads.

Maps are (pictures, channels, rows, columns), as in ONNX, and lie in memory with channels last.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

OUTSIDE = -1


class Window(NamedTuple):
    size: tuple[int, ...]
    strides: tuple[int, ...]
    pads: tuple[int, ...]  # top, left, bottom, right


@lru_cache(maxsize=256)
def sources(shape: tuple[int, ...], window: Window) -> np.ndarray:
    """(taps, pictures, rows, columns): which of `pixels_of` each tap of each place reads."""
    count, _, rows, columns = shape
    pixels = np.arange(count * rows * columns, dtype=np.int32).reshape(count, rows, columns)
    padded = np.pad(pixels, ((0, 0), window.pads[::2], window.pads[1::2]), constant_values=OUTSIDE)
    every = sliding_window_view(padded, (1, *window.size))
    read = every[:, :: window.strides[0], :: window.strides[1]]
    return np.moveaxis(read.reshape(*read.shape[:3], -1), 3, 0).copy()


def pixels_of(maps: np.ndarray) -> np.ndarray:
    """Contiguous float32 (pixels, channels)."""
    return np.ascontiguousarray(maps.transpose(0, 2, 3, 1), np.float32).reshape(-1, maps.shape[1])


def as_maps(channels_last: np.ndarray) -> np.ndarray:
    return channels_last.transpose(0, 3, 1, 2)
