"""Compute dense HOG descriptors from integral histograms, in one pass over the image.

1. Gradients: finite differences, from the channel with the largest magnitude.
2. Orientation votes: each pixel adds its magnitude to one bin, without interpolation.
3. Integral histograms: cumulative sums of the votes, sampled once per unit at every scale.
4. Cells and blocks: four look-ups per cell; each block is computed once for all windows.
5. Normalization: of each block, and of the ranges of the descriptor that the kind defines.

Steps 1 to 3 run on a few rows at a time, and steps 4 and 5 on a strip of windows, so that the
intermediate arrays stay small. `pixels` is always a result of `to_pixel_array`.
"""

from bisect import bisect
from collections.abc import Iterator

import numpy as np
from numpy import float32

from panocli.hog.assembly import compute_blocks, copy_blocks_to_windows
from panocli.hog.gradients import (
    VECTOR_LENGTH,
    allocate_gradient_buffers,
    compute_gradients,
    load_band,
)
from panocli.hog.integrals import IntegralHistograms, write_integral_rows
from panocli.hog.normalization import normalize_vectors
from panocli.hog.options import DescriptorSpec
from panocli.hog.pixels import compute_fixed_point_gain
from panocli.hog.votes import accumulate_votes, assign_orientation_bins
from panocli.hog.window_plan import WindowPlan
from panocli.kernels import kernel

# The minimum number of image rows that are copied into the padded planes at once.
_MIN_BAND_ROWS = 12


def compute_descriptors(pixels: np.ndarray, plan: WindowPlan, out: np.ndarray) -> np.ndarray:
    """Fill contiguous float32 `out` with the descriptors of all windows of `plan`; return it."""
    integrals = compute_integral_histograms(pixels, plan)
    descriptors = out.reshape(plan.shape)
    for strip in plan.strips:
        table = integrals.get_table(strip.table_region)
        strip_descriptors = descriptors[strip.window_slice].reshape(strip.shape)
        assemble_descriptors(table, integrals.gain, plan.spec, strip_descriptors)
    return out


def compute_integral_histograms(pixels: np.ndarray, plan: WindowPlan) -> IntegralHistograms:
    """Run steps 1 to 3 for all scales of `plan`."""
    gain = compute_fixed_point_gain(pixels)
    layout = plan.integral_layout
    binning = plan.uint8_binning if pixels.itemsize == 1 else plan.binning
    tables = np.empty(layout.length, np.int64)
    _integrate_votes(
        pixels,
        gain,
        plan.spec.back_offset,
        plan.spec.bin_count,
        *binning,
        layout.batch_offsets,
        layout.column_offsets,
        layout.scale_rows,
        tables,
    )
    return IntegralHistograms(tables, gain)


@kernel
def _integrate_votes(
    pixels: np.ndarray,
    gain: float,
    back_offset: int,
    bin_count: int,
    slopes: np.ndarray,
    fold_offset: int,
    sector_shift: int,
    batch_offsets: np.ndarray,
    column_offsets: np.ndarray,
    scale_rows: np.ndarray,
    tables: np.ndarray,
) -> None:
    """Fill flat `tables`; `OrientationBinning` and `IntegralLayout` describe the arguments."""
    height, width, channel_count = pixels.shape
    stride = width + 2
    batch_length = len(batch_offsets) - VECTOR_LENGTH
    band_height = max(_MIN_BAND_ROWS, 4 * batch_length // stride)
    planes = np.zeros((channel_count, (band_height + 2) * stride + VECTOR_LENGTH), pixels.dtype)
    gx, gy = allocate_gradient_buffers(pixels, batch_length + VECTOR_LENGTH)
    vote_indices = np.empty_like(batch_offsets)
    magnitudes = np.empty(batch_length + VECTOR_LENGTH, np.int32)
    histograms = np.zeros(column_offsets[width] + bin_count, np.int64)
    prefix_sums = np.zeros(column_offsets[width] + bin_count, np.int64)
    y = band_top = band_bottom = np.int64(0)
    while True:
        next_boundary = write_integral_rows(
            histograms, prefix_sums, y, bin_count, column_offsets, scale_rows, tables
        )
        if next_boundary > height:
            return
        while y < next_boundary:
            if y == band_bottom:
                band_top, band_bottom = y, min(y + band_height, height)
                load_band(pixels, band_top, band_bottom - band_top, back_offset, planes)
            row_count = min(batch_length // stride, next_boundary - y, band_bottom - y)
            start = (y - band_top + 1) * stride + 1
            count = row_count * stride - 2
            compute_gradients(
                planes, start, count, width, back_offset, float32(gain), gx, gy, magnitudes, None
            )
            assign_orientation_bins(
                count, gx, gy, slopes, fold_offset, sector_shift, batch_offsets, vote_indices
            )
            accumulate_votes(count, vote_indices, magnitudes, histograms)
            y += row_count


def assemble_descriptors(
    table: np.ndarray, gain: float, spec: DescriptorSpec, out: np.ndarray
) -> None:
    """Run steps 4 and 5: fill (rows, columns, length) `out` with the windows of `table`."""
    _assemble_and_normalize(table, gain, spec.grids, spec.spans, *spec.step, out)


@kernel
def _assemble_and_normalize(
    table: np.ndarray,
    gain: float,
    grids: np.ndarray,
    spans: np.ndarray,
    row_step: int,
    column_step: int,
    out: np.ndarray,
) -> None:
    is_final_write = len(grids) == 1 and not len(spans)
    for grid in grids:
        blocks = compute_blocks(table, gain, grid)
        copy_blocks_to_windows(blocks, grid, row_step, column_step, is_final_write, out)
    for i in range(len(spans)):
        normalize_vectors(out, spans[i, 0], spans[i, 1], spans[i, 2], spans[i, 3])


def iter_descriptor_strips(pixels: np.ndarray, plan: WindowPlan) -> Iterator[np.ndarray]:
    """Yield the result of `compute_descriptors` as (rows, columns, length) strips."""
    integrals = compute_integral_histograms(pixels, plan)
    for strip in plan.strips:
        table = integrals.get_table(strip.table_region)
        descriptors = np.empty(strip.shape, np.float32)
        assemble_descriptors(table, integrals.gain, plan.spec, descriptors)
        yield descriptors


def compute_selected_descriptors(
    pixels: np.ndarray, plan: WindowPlan, window_indices: np.ndarray
) -> np.ndarray:
    """Return the (len(window_indices), length) descriptors of only these windows of `plan`."""
    integrals = compute_integral_histograms(pixels, plan)
    window_height, window_width = plan.spec.window
    strip_starts = [strip.window_slice.start for strip in plan.strips]
    descriptors = np.empty((len(window_indices), 1, 1, plan.spec.length), np.float32)
    for descriptor, window_index in zip(descriptors, window_indices, strict=True):
        strip = plan.strips[bisect(strip_starts, window_index) - 1]
        row_and_column = divmod(window_index - strip.window_slice.start, strip.shape[1])
        top, left = np.multiply(row_and_column, plan.spec.step)
        strip_table = integrals.get_table(strip.table_region)
        table = strip_table[top : top + window_height + 1, left : left + window_width + 1].copy()
        assemble_descriptors(table, integrals.gain, plan.spec, descriptor)
    return descriptors[:, 0, 0]
