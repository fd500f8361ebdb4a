"""Reimplement `skimage.feature.hog`, with the same arguments and results."""

from functools import lru_cache
from math import prod
from typing import NamedTuple

import numpy as np
from numpy import uint64

from panocli.errors import InputError
from panocli.hog.assembly import gather_grid
from panocli.hog.layout import NORM_NAMES
from panocli.hog.normalization import normalize_vectors
from panocli.hog.scikit_cells import (
    compute_batch_offsets,
    compute_boundary_cotangents,
    compute_scikit_cells,
)
from panocli.hog.validation import HeightWidth, check_choice, to_height_width, to_positive_int
from panocli.kernels import kernel

_SCIKIT_NORM_NAMES = ("L1", "L1-sqrt", "L2", "L2-Hys")
# Bounds the values in a strip of blocks, so that it stays in the CPU cache.
_MAX_STRIP_VALUES = 4096


class _Plan(NamedTuple):
    """What `skimage_hog` derives from its options and the image's shape and dtype."""

    output_dtype: type  # in which scikit-image computes
    pixel_dtype: type  # that the kernels read
    output_shape: tuple[int, ...]
    output_length: int
    cell_arguments: tuple  # of `compute_scikit_cells`, after `pixels`
    block_arguments: tuple[int, int, int]  # height, width and norm


def skimage_hog(
    image: np.ndarray,
    orientations: int = 9,
    pixels_per_cell: int | tuple[int, int] = (8, 8),
    cells_per_block: int | tuple[int, int] = (3, 3),
    block_norm: str = "L2-Hys",
    visualize: bool = False,
    transform_sqrt: bool = False,
    feature_vector: bool = True,
    *,
    channel_axis: int | None = None,
) -> np.ndarray | tuple[np.ndarray, np.ndarray]:
    """Compute HOG features as `skimage.feature.hog` does; its documentation applies.

    Return the normalized blocks, as (block rows, block columns, cell rows, cell columns,
    orientations) or flattened; with `visualize`, also a drawing of the size of `image`.
    """
    image = np.asarray(image)
    options = channel_axis, orientations, block_norm, transform_sqrt
    if isinstance(pixels_per_cell, int | np.integer):
        pixels_per_cell = pixels_per_cell, pixels_per_cell
    if isinstance(cells_per_block, int | np.integer):
        cells_per_block = cells_per_block, cells_per_block
    plan = _get_plan(image.shape, image.dtype, *options, *pixels_per_cell, *cells_per_block)
    if channel_axis is None:
        image = image[:, :, None]
    elif channel_axis not in (-1, 2):
        image = np.moveaxis(image, channel_axis, 2)
    if transform_sqrt:
        pixels = np.sqrt(image, dtype=plan.output_dtype, order="C")
    else:
        pixels = np.ascontiguousarray(image, plan.pixel_dtype)
    blocks: np.ndarray = np.empty(plan.output_length, plan.output_dtype)
    _compute_normalized_blocks(pixels, *plan.cell_arguments, *plan.block_arguments, blocks)
    if not feature_vector:
        blocks = blocks.reshape(plan.output_shape)
    if visualize:
        cells = compute_scikit_cells(pixels, *plan.cell_arguments)[:, :-1]
        drawing = _draw_cells(cells, plan.cell_arguments[:2], pixels.shape[:2], plan.output_dtype)
        return blocks, drawing
    return blocks


@lru_cache(maxsize=64)
def _get_plan(
    shape: tuple[int, ...],
    dtype: np.dtype,
    channel_axis: int | None,
    orientations: int,
    block_norm: str,
    transform_sqrt: bool,
    *cell_and_block_sizes: int,
) -> _Plan:
    """Validate the arguments. Cached, because that takes longer than describing a small image."""
    has_channels = channel_axis is not None
    if len(shape) != (3 if has_channels else 2) or dtype.kind not in "buif" or 0 in shape:
        raise InputError(
            "image must hold real numbers in two dimensions, or in three with channel_axis, "
            f"not {dtype} of shape {shape}"
        )
    check_choice("block_norm", block_norm, _SCIKIT_NORM_NAMES)
    cell = to_height_width("pixels_per_cell", cell_and_block_sizes[:2])
    bin_count = to_positive_int("orientations", orientations)
    block = to_height_width("cells_per_block", cell_and_block_sizes[2:])
    spatial_shape = shape if channel_axis is None else np.delete(shape, channel_axis).tolist()
    image_size = to_height_width("shape", spatial_shape)
    block_counts = [image_size[axis] // cell[axis] - block[axis] + 1 for axis in (0, 1)]
    if min(block_counts) < 1:
        raise InputError(
            f"image of shape {shape} is too small for pixels_per_cell={cell} and "
            f"cells_per_block={block}: it needs at least {block[0] * cell[0]} rows and "
            f"{block[1] * cell[1]} columns"
        )
    is_uint8 = dtype.char == "B"
    output_dtype = np.float32 if dtype.char in "ef" else np.float64
    output_shape = (*block_counts, *block, bin_count)
    # Otherwise a gradient lies on a boundary only by chance, and channel ties are exact.
    check_boundaries = bool(bin_count % 2 == 0 or transform_sqrt or (has_channels and not is_uint8))
    cotangents = compute_boundary_cotangents(bin_count)
    batch_offsets = compute_batch_offsets(image_size, cell, bin_count)
    return _Plan(
        output_dtype=output_dtype,
        pixel_dtype=np.uint8 if is_uint8 else output_dtype,
        output_shape=output_shape,
        output_length=prod(output_shape),
        cell_arguments=(*cell, bin_count, cotangents, batch_offsets, check_boundaries),
        block_arguments=(*block, NORM_NAMES.index(block_norm.lower())),
    )


@kernel
def _compute_normalized_blocks(
    pixels: np.ndarray,
    cell_height: int,
    cell_width: int,
    bin_count: int,
    cotangents: np.ndarray,
    batch_offsets: np.ndarray,
    check_boundaries: bool,
    block_height: int,
    block_width: int,
    norm: int,
    out: np.ndarray,
) -> None:
    """Fill flat `out` with the normalized blocks, one strip at a time."""
    cells = compute_scikit_cells(
        pixels, cell_height, cell_width, bin_count, cotangents, batch_offsets, check_boundaries
    )
    row_count = len(cells) - block_height + 1
    column_count = cells.shape[1] - block_width  # the last column of cells is a dummy
    length = block_height * block_width * bin_count
    strip_height = max(_MAX_STRIP_VALUES // (column_count * length), 1)
    # Typed constants, because Numba compiles a callee again for each literal argument.
    zero, one = np.int64(0), np.int64(1)
    strip = np.empty((strip_height, column_count, length), np.float32)
    flat_strip = strip.reshape(strip.size)
    for row in range(0, row_count, strip_height):
        blocks = strip[: row_count - row]
        gather_grid(cells[row:], block_height, block_width, one, one, one, one, blocks, zero)
        normalize_vectors(blocks, zero, length, norm, one)
        start = uint64(row * column_count * length)
        for i in range(uint64(blocks.size)):
            out[start + i] = flat_strip[i]


def _draw_cells(
    cells: np.ndarray, cell_size: HeightWidth, image_size: tuple[int, ...], dtype: type
) -> np.ndarray:
    """Draw a line per bin through each of `cells`, on the same pixels as scikit-image."""
    drawing: np.ndarray = np.zeros(image_size, dtype)
    bin_count = cells.shape[2]
    centre_ys, centre_xs = (
        np.arange(cells.shape[axis]) * cell_size[axis] + cell_size[axis] // 2 for axis in (0, 1)
    )
    radius = min(cell_size) // 2 - 1
    for bin_index, angle in enumerate(np.pi * (np.arange(bin_count) + 0.5) / bin_count):
        dy, dx = radius * np.cos(angle), radius * np.sin(angle)
        endpoints = centre_ys - dy, centre_ys + dy, centre_xs + dx, centre_xs - dx
        intensities = cells[..., bin_index].copy()
        _add_lines(drawing, intensities, *(coordinates.astype(int) for coordinates in endpoints))
    return drawing


@kernel
def _add_lines(
    drawing: np.ndarray,
    intensities: np.ndarray,
    start_ys: np.ndarray,
    end_ys: np.ndarray,
    start_xs: np.ndarray,
    end_xs: np.ndarray,
) -> None:
    """Add each of (rows, columns) `intensities` to `drawing` along its cell's Bresenham line."""
    for row, column in np.ndindex(*intensities.shape):
        y, x = start_ys[row], start_xs[column]
        line_dy, line_dx = end_ys[row] - y, end_xs[column] - x
        step_count = max(abs(line_dy), abs(line_dx))
        denominator = max(2 * step_count, 1)
        for step in range(step_count + 1):
            dy = np.sign(line_dy) * ((2 * abs(line_dy) * step + step_count) // denominator)
            dx = np.sign(line_dx) * ((2 * abs(line_dx) * step + step_count) // denominator)
            if y + dy < drawing.shape[0] and x + dx < drawing.shape[1]:
                drawing[y + dy, x + dx] += intensities[row, column]
