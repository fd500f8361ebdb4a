"""Compute cell histograms that reproduce scikit-image's values.

Where a gradient lies on a bin boundary, or two channels have equal magnitudes, scikit-image's
rounding decides the bin, and in float images that is common. The fast loops therefore flag such
ambiguous pixels, which are then binned again with scikit-image's arithmetic.
"""

import math

import numba
import numpy as np
from numpy import float32, uint32, uint64

from panocli.hog.gradients import (
    TIE_TOLERANCE,
    VECTOR_LENGTH,
    allocate_gradient_buffers,
    compute_gradients,
    load_band,
)
from panocli.hog.validation import HeightWidth
from panocli.hog.votes import accumulate_votes
from panocli.kernels import kernel
from panocli.kernels.simd import (
    broadcast,
    cast,
    count_trailing_zeros,
    load,
    store,
    to_bitmask,
    where,
)

# Boundaries that stay in registers: all those that 9 bins have up to 90 degrees.
_UNROLLED_BOUNDARY_COUNT = 4
# In radians: an orientation this close to 180 degrees may round to it.
_WRAP_TOLERANCE = 1e-14
# Bounds the pixels that vote in one batch; a narrow image fits several rows.
_MAX_BATCH_PIXELS = 1200
# Pixels per SIMD vector of 32-bit values.
_BINNING_VECTOR_LENGTH = 8
# Unlike `kernel`, this sets no fast-math flags.
_strict_kernel = numba.njit(nogil=True)


def compute_boundary_cotangents(bin_count: int) -> np.ndarray:
    """Return the cotangents of the bin boundaries in (0, 90] degrees.

    The result is padded with -1, a boundary that no gradient passes.
    """
    boundary_count = bin_count // 2
    cotangents = np.full(max(boundary_count, _UNROLLED_BOUNDARY_COUNT), -1, float32)
    cotangents[:boundary_count] = 1 / np.tan(np.pi * np.arange(1, boundary_count + 1) / bin_count)
    return cotangents


def compute_batch_offsets(image_size: HeightWidth, cell: HeightWidth, bin_count: int) -> np.ndarray:
    """Return the start index of each pixel's cell histogram, for a batch of padded rows.

    The padding and the pixels beyond the last cell share a dummy cell at the end of each row.
    """
    height, width = image_size
    cell_height, cell_width = cell
    row_count = max(_MAX_BATCH_PIXELS // width, 1)
    if row_count > cell_height:
        row_count -= row_count % cell_height
    cell_columns = np.minimum(np.arange(width + 2) // cell_width, width // cell_width)
    row_starts = np.arange(min(row_count, height)) // cell_height * (width // cell_width + 1)
    offsets = (row_starts[:, None] + cell_columns) * bin_count
    return np.pad(offsets.astype(uint32).ravel(), (0, VECTOR_LENGTH))


@kernel
def compute_scikit_cells(
    pixels: np.ndarray,
    cell_height: int,
    cell_width: int,
    bin_count: int,
    cotangents: np.ndarray,
    batch_offsets: np.ndarray,
    check_boundaries: bool,
) -> np.ndarray:
    """Return the (rows, columns + 1, bins) float32 mean votes; the last column is a dummy."""
    height, width, channel_count = pixels.shape
    stride = width + 2
    batch_length = len(batch_offsets) - VECTOR_LENGTH
    back_offset = np.int64(1)
    cells = np.zeros((height // cell_height, width // cell_width + 1, bin_count), float32)
    band_height = max(batch_length // stride, cell_height)
    bottom = height - height % cell_height
    planes = np.zeros((channel_count, (band_height + 2) * stride + 2 + VECTOR_LENGTH), pixels.dtype)
    gx, gy = allocate_gradient_buffers(pixels, len(batch_offsets))
    vote_indices = np.empty_like(batch_offsets)
    magnitudes = np.empty(len(batch_offsets), float32)
    ambiguous = np.zeros(len(batch_offsets), np.int32)
    histograms = cells.reshape(cells.size)
    for top in range(0, bottom, band_height):
        row_count = min(band_height, bottom - top)
        band_histograms = histograms[top // cell_height * cells.shape[1] * bin_count :]
        load_band(pixels, top, row_count, back_offset, planes)
        for batch_start in range(0, row_count * stride, batch_length):
            start = batch_start + stride + 1
            count = min(batch_length, row_count * stride - batch_start)
            compute_gradients(
                planes, start, count, width, back_offset, float32(1), gx, gy, magnitudes, ambiguous
            )
            _assign_unsigned_bins(
                count, gx, gy, cotangents, bin_count, batch_offsets, vote_indices, ambiguous
            )
            if check_boundaries:
                _flag_boundary_orientations(count, gx, gy, cotangents, ambiguous)
            for offset in range(0, count, VECTOR_LENGTH):
                bitmask = to_bitmask(load(ambiguous, offset, VECTOR_LENGTH) != 0)
                while bitmask:
                    i = offset + count_trailing_zeros(bitmask)
                    bitmask = bitmask & (bitmask - uint64(1))
                    bin_index = _compute_exact_bin(planes, start + i, stride, bin_count)
                    vote_indices[i] = batch_offsets[i] + max(bin_index, 0)
                    ambiguous[i] = 0
                    magnitudes[i] *= bin_index >= 0
            accumulate_votes(count, vote_indices, magnitudes, band_histograms)
    for j in range(uint64(len(histograms))):
        histograms[j] *= float32(1 / (cell_height * cell_width))
    return cells


@kernel
def _assign_unsigned_bins(
    pixel_count: int,
    gx: np.ndarray,
    gy: np.ndarray,
    cotangents: np.ndarray,
    bin_count: int,
    batch_offsets: np.ndarray,
    vote_indices: np.ndarray,
    ambiguous: np.ndarray,
) -> None:
    """Fill `vote_indices`, and flag in `ambiguous` the orientations near 180 degrees.

    Boundaries are counted up from 0 degrees, or down from 180 for an obtuse orientation.
    """
    cot_0, cot_1, cot_2, cot_3 = cotangents[0], cotangents[1], cotangents[2], cotangents[3]
    ones = broadcast(np.int32(1), _BINNING_VECTOR_LENGTH)
    for i in range(0, pixel_count, _BINNING_VECTOR_LENGTH):
        dx = cast(load(gx, i, _BINNING_VECTOR_LENGTH), float32)
        dy = cast(load(gy, i, _BINNING_VECTOR_LENGTH), float32)
        abs_dx, abs_dy = abs(dx), abs(dy)
        is_obtuse = dx * dy < 0
        passed_count = ones * 0
        for cotangent in (cot_0, cot_1, cot_2, cot_3):
            passed_count += where(abs_dx < cotangent * abs_dy, ones, 0)
        for j in range(uint64(_UNROLLED_BOUNDARY_COUNT), uint64(len(cotangents))):
            passed_count += where(abs_dx < cotangents[j] * abs_dy, ones, 0)
        offsets = load(batch_offsets, i, _BINNING_VECTOR_LENGTH)
        bin_indices = where(is_obtuse, bin_count - 1 - passed_count, passed_count)
        store(vote_indices, i, offsets + bin_indices)
        if not isinstance(gx[0], np.int16):
            may_wrap = where(is_obtuse, abs_dy, abs_dx) < abs_dx * _WRAP_TOLERANCE
            store(ambiguous, i, where(may_wrap, ones, load(ambiguous, i, _BINNING_VECTOR_LENGTH)))


@kernel
def _flag_boundary_orientations(
    pixel_count: int, gx: np.ndarray, gy: np.ndarray, cotangents: np.ndarray, ambiguous: np.ndarray
) -> None:
    """Flag in `ambiguous` the orientations within `TIE_TOLERANCE` of a bin boundary."""
    for cotangent in cotangents:
        for i in range(uint64(pixel_count)):
            abs_dx, abs_dy = abs(float32(gx[i])), abs(float32(gy[i]))
            distance = abs(abs_dx - cotangent * abs_dy)
            ambiguous[i] |= distance < float32(TIE_TOLERANCE) * (abs_dx + abs_dy)


@_strict_kernel
def _compute_exact_bin(planes: np.ndarray, index: int, stride: int, bin_count: int) -> int:
    """Return scikit-image's bin for a pixel, or -1 if it drops the vote as 180 degrees."""
    best_dx, best_dy = 0.0, 0.0
    best_magnitude = -1.0
    for channel in range(len(planes)):
        dx = float32(1) * planes[channel, index + 1] - planes[channel, index - 1]
        dy = float32(1) * planes[channel, index + stride] - planes[channel, index - stride]
        magnitude = np.hypot(dx, dy) if len(planes) > 1 else 0
        if magnitude > best_magnitude:
            best_dx, best_dy = dx, dy
            best_magnitude = magnitude
    if best_dx == 0 or abs(best_dx) == abs(best_dy):
        degrees = 90.0 if best_dx == 0 else 45.0 if best_dx == best_dy else 135.0
    else:
        degrees = math.atan2(best_dy, best_dx) * (180 / math.pi) % 180
    bin_width = 180 / bin_count
    if not degrees < bin_width * bin_count:
        return -1
    estimate = int(degrees / bin_width)
    bin_index = (
        estimate + (degrees >= bin_width * (estimate + 1)) - (degrees < bin_width * estimate)
    )
    return min(bin_index, bin_count - 1)
