"""Compute the gradients of a band of rows, copied into padded planes that fit the CPU cache.

The padding makes a difference across the image border 0, so a band is one flat range and the
loops vectorize. Unsigned indices avoid Numba's negative-index check, which prevents vectorization.
"""

import numpy as np
from numpy import float32, int16, uint16, uint64

from panocli.kernels import kernel
from panocli.kernels.simd import broadcast, cast, extract_strided, load, store, where

# Relative to a magnitude; well above the rounding error of float32.
TIE_TOLERANCE = 1e-5
# Pixels per SIMD vector. Buffers must extend this far past their last pixel.
VECTOR_LENGTH = 16
_UINT16_MAX = 0xFFFF
# Pixels per vector copy, and the values that they hold in an RGB image.
_COPY_LENGTH = 32
_RGB_COPY_LENGTH = 3 * _COPY_LENGTH


@kernel
def load_band(
    pixels: np.ndarray, top: int, row_count: int, back_offset: int, planes: np.ndarray
) -> None:
    """Copy `row_count` rows from `top` into (channels, flat) `planes`, padded by one pixel."""
    height, width, channel_count = pixels.shape
    flat = planes.reshape(planes.size)
    plane_size = planes.shape[1]
    is_vectorized = channel_count in (1, 3) and width >= _COPY_LENGTH
    vector_count = (width + _COPY_LENGTH - 1) // _COPY_LENGTH if is_vectorized else 0
    for row in range(row_count + 2):
        y = top + row - 1
        y = min(1, height - 1) if y < 0 else max(height - 1 - back_offset, 0) if y == height else y
        row_start = row * (width + 2) + 1
        for vector_index in range(vector_count):
            # The last vector overlaps the previous one.
            x = min(vector_index * _COPY_LENGTH, width - _COPY_LENGTH)
            if channel_count == 1:
                store(flat, row_start + x, load(pixels, y * width + x, _COPY_LENGTH))
            else:
                rgb = load(pixels, 3 * (y * width + x), _RGB_COPY_LENGTH)
                store(flat, row_start + x, extract_strided(rgb, 0, 3))
                store(flat, row_start + plane_size + x, extract_strided(rgb, 1, 3))
                store(flat, row_start + 2 * plane_size + x, extract_strided(rgb, 2, 3))
        for channel in range(channel_count):
            start = channel * plane_size + row_start
            for x in range(0 if vector_count else width):
                flat[start + x] = pixels[y, x, channel]
            flat[uint64(start - 1)] = pixels[y, min(1, width - 1), channel]
            flat[uint64(start + width)] = pixels[y, max(width - 1 - back_offset, 0), channel]


@kernel
def allocate_gradient_buffers(pixels: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
    """Return zeroed buffers for gx and gy: int16 for uint8 `pixels`, otherwise float32."""
    if isinstance(pixels[0, 0, 0], np.uint8):
        return np.zeros(length, int16), np.zeros(length, int16)
    return np.zeros(length, float32), np.zeros(length, float32)


@kernel
def compute_gradients(
    planes: np.ndarray,
    start: int,
    pixel_count: int,
    width: int,
    back_offset: int,
    gain: np.float32,
    gx: np.ndarray,
    gy: np.ndarray,
    magnitudes: np.ndarray,
    near_ties: np.ndarray | None,
) -> None:
    """Fill `gx`, `gy` and `magnitudes` for `pixel_count` pixels of `planes` from `start`.

    Each pixel takes the first channel with the largest gradient, and its magnitude is multiplied
    by `gain`. `near_ties` flags the pixels where a channel with another orientation is within
    `TIE_TOLERANCE` of that magnitude.
    """
    if isinstance(planes[0, 0], np.uint8):  # noqa: SIM102 (Numba prunes this branch for floats)
        if len(planes) == 3 and _try_rgb8_gradients(
            planes, start, pixel_count, width, back_offset, gain, gx, gy, magnitudes
        ):
            return
    flat = planes.reshape(planes.size)
    plane_size = uint64(planes.shape[1])
    base = uint64(start)
    # Offsets to the four neighbours.
    right = uint64(1)
    below = uint64(width + 2)
    left = uint64(back_offset)
    above = uint64(back_offset) * below
    for i in range(uint64(pixel_count)):
        gx[i] = _subtract_pixels(flat[base + i + right], flat[base + i - left])
        gy[i] = _subtract_pixels(flat[base + i + below], flat[base + i - above])
    tolerance = float32(TIE_TOLERANCE * (planes.itemsize > 1))  # uint8 ties are exact
    for channel in range(1, len(planes)):
        for i in range(uint64(pixel_count)):
            index = base + i + uint64(channel) * plane_size
            best_dx, best_dy = float32(gx[i]), float32(gy[i])
            dx = float32(_subtract_pixels(flat[index + right], flat[index - left]))
            dy = float32(_subtract_pixels(flat[index + below], flat[index - above]))
            energy = dx * dx + dy * dy
            best_energy = best_dx * best_dx + best_dy * best_dy
            if near_ties is not None:
                margin = tolerance * best_energy
                cross_product = dx * best_dy - dy * best_dx
                near_ties[i] |= (abs(energy - best_energy) < margin) & (abs(cross_product) > margin)
            gx[i], gy[i] = (
                dx if energy > best_energy else best_dx,
                dy if energy > best_energy else best_dy,
            )
    for offset in range(0, pixel_count, VECTOR_LENGTH):
        x = cast(load(gx, offset, VECTOR_LENGTH), float32)
        y = cast(load(gy, offset, VECTOR_LENGTH), float32)
        store(magnitudes, offset, np.sqrt(x * x + y * y) * gain)


@kernel
def _try_rgb8_gradients(
    planes: np.ndarray,
    start: int,
    pixel_count: int,
    width: int,
    back_offset: int,
    gain: np.float32,
    gx: np.ndarray,
    gy: np.ndarray,
    magnitudes: np.ndarray,
) -> bool:
    """Run `compute_gradients` on three uint8 planes in 16 bits; return False on saturation."""
    plane_size = planes.shape[1]
    stride = width + 2
    max_energy = broadcast(uint16(0), VECTOR_LENGTH)
    for i in range(0, pixel_count, VECTOR_LENGTH):
        best_dx, best_dy, best_energy = _compute_uint8_gradient(
            planes, start + i, stride, back_offset
        )
        for channel in (1, 2):
            dx, dy, energy = _compute_uint8_gradient(
                planes, start + i + channel * plane_size, stride, back_offset
            )
            best_dx = where(energy > best_energy, dx, best_dx)
            best_dy = where(energy > best_energy, dy, best_dy)
            best_energy = where(energy > best_energy, energy, best_energy)
        store(gx, i, best_dx)
        store(gy, i, best_dy)
        store(magnitudes, i, np.sqrt(cast(best_energy, float32)) * gain)
        max_energy = where(best_energy > max_energy, best_energy, max_energy)
    return not np.any(max_energy == _UINT16_MAX)


@kernel
def _compute_uint8_gradient(planes: np.ndarray, index: int, stride: int, back_offset: int) -> tuple:
    """Return SIMD vectors of dx, dy and the squared magnitude, which saturates at 16 bits."""
    right = cast(load(planes, index + 1, VECTOR_LENGTH), int16)
    left = cast(load(planes, index - back_offset, VECTOR_LENGTH), int16)
    dx = right - left
    below = cast(load(planes, index + stride, VECTOR_LENGTH), int16)
    above = cast(load(planes, index - back_offset * stride, VECTOR_LENGTH), int16)
    dy = below - above
    dx_squared = cast(dx * dx, uint16)
    energy = dx_squared + cast(dy * dy, uint16)
    return dx, dy, where(energy < dx_squared, _UINT16_MAX, energy)


@kernel
def _subtract_pixels(minuend: float, subtrahend: float) -> float:
    """Subtract uint8 values as int16, and floats before they are narrowed to float32."""
    if isinstance(minuend, np.uint8):
        return int16(int16(minuend) - int16(subtrahend))
    return minuend - subtrahend
