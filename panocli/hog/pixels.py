"""Convert input images to the array format that the HOG kernels read."""

import math

import numpy as np

from panocli.errors import InputError

# Above this pixel value, the sum of squares of a large cell would overflow float32.
MAX_ABSOLUTE_VALUE = 1e10
# Bounds the fixed-point gain of an image whose values are all near zero.
MIN_PEAK = 1e-12
# A gradient magnitude is at most 2.83 times the peak value, and must fit an int32.
PEAK_BITS = 29


def to_pixel_array(image: object) -> np.ndarray:
    """Return `image` as a contiguous (height, width, 1 or 3) uint8, float32 or float64 array."""
    pixels = np.asarray(image)
    if pixels.ndim == 2:
        pixels = pixels[:, :, None]
    if pixels.ndim != 3 or pixels.shape[2] not in (1, 3):
        raise InputError(
            f"image must have shape (height, width) or (height, width, 3), not {pixels.shape}"
        )
    if pixels.dtype.char == "B":
        return np.ascontiguousarray(pixels)
    if pixels.dtype.kind not in "buif":
        raise InputError(f"image must hold real numbers, not {pixels.dtype}")
    return np.ascontiguousarray(pixels, np.float32 if np.can_cast(pixels.dtype, "f") else float)


def compute_fixed_point_gain(pixels: np.ndarray) -> float:
    """Return the power of two that scales the gradient magnitudes of `pixels` to int32."""
    if pixels.dtype.char == "B":
        return 2.0 ** (PEAK_BITS - 8)
    peak = float(max(pixels.max(), -pixels.min()))
    if not peak <= MAX_ABSOLUTE_VALUE:
        raise InputError(
            f"image values must be finite and within +-{MAX_ABSOLUTE_VALUE:g}, "
            f"but the largest absolute value is {peak:g}"
        )
    return 2.0 ** (PEAK_BITS - math.frexp(max(peak, MIN_PEAK))[1])
