"""Assemble cells into blocks, and blocks into window descriptors."""

import numpy as np
from numpy import float32, uint64

from panocli.hog.integrals import compute_cell_histograms
from panocli.hog.layout import NO_NORM
from panocli.hog.normalization import normalize_vectors
from panocli.kernels import kernel
from panocli.kernels.simd import fence_stores, load, store_non_temporal

# Up to this size, an output is better left in the CPU cache.
_NON_TEMPORAL_THRESHOLD_BYTES = 2 << 20
# float32 values per non-temporal store; NumPy aligns its arrays for this many.
_STORE_LENGTH = 4


@kernel
def compute_blocks(table: np.ndarray, gain: float, grid: np.ndarray) -> np.ndarray:
    """Return the (rows, columns, length) block of `grid`, a `Grid` row, at every unit of `table`.

    Each block is computed and normalized once, however many windows share it. A grid without a
    block norm has blocks of a single cell.
    """
    # Typed constants, because Numba compiles a callee again for each literal argument.
    zero, one = np.int64(0), np.int64(1)
    _, _, _, cell_height, cell_width, dy, dx, block_height, block_width, norm, weight = grid
    cells = compute_cell_histograms(table, cell_height, cell_width, weight / gain)
    if norm == NO_NORM:
        return cells
    row_count, column_count, bin_count = cells.shape
    length = block_height * block_width * bin_count
    shape = row_count - (block_height - 1) * dy, column_count - (block_width - 1) * dx, length
    blocks = np.empty(shape, float32)
    gather_grid(cells, block_height, block_width, dy, dx, one, one, blocks, zero)
    normalize_vectors(blocks, zero, length, norm, one)
    return blocks


@kernel
def copy_blocks_to_windows(
    blocks: np.ndarray,
    grid: np.ndarray,
    row_step: int,
    column_step: int,
    is_final_write: bool,
    out: np.ndarray,
) -> None:
    """Copy each window's `grid` of `blocks` into its descriptor in (rows, columns, length) `out`.

    `is_final_write` says that this is the only pass over `out`, which may then bypass the cache.
    """
    start, row_count, column_count, _, _, row_spacing, column_spacing = grid[:7]
    if (
        is_final_write
        and out.nbytes > _NON_TEMPORAL_THRESHOLD_BYTES
        and column_spacing == 1
        and not (blocks.shape[2] % _STORE_LENGTH or out.ctypes.data % 16)
    ):
        _gather_grid_non_temporal(
            blocks, row_count, column_count, row_spacing, row_step, column_step, out
        )
    else:
        gather_grid(
            blocks,
            row_count,
            column_count,
            row_spacing,
            column_spacing,
            row_step,
            column_step,
            out,
            start,
        )


@kernel
def gather_grid(
    source: np.ndarray,
    row_count: int,
    column_count: int,
    row_spacing: int,
    column_spacing: int,
    row_step: int,
    column_step: int,
    out: np.ndarray,
    start: int,
) -> None:
    """Concatenate a sliding grid of the vectors of 3-D `source` into `out[:, :, start:]`.

    Grid element (r, c) of `out[y, x]` is
    `source[y * row_step + r * row_spacing, x * column_step + c * column_spacing]`.
    """
    _, width, length = source.shape
    # Adjacent vectors are copied as one run.
    run_count, run_length = (
        (1, column_count * length) if column_spacing == 1 else (column_count, length)
    )
    flat_source = source.reshape(source.size)
    flat_out = out.reshape(out.size)
    for y in range(out.shape[0]):
        for row in range(row_count):
            for run in range(run_count):
                source_row = y * row_step + row * row_spacing
                read_index = (source_row * width + run * column_spacing) * length
                write_index = (
                    y * out.shape[1] * out.shape[2] + start + (row * run_count + run) * run_length
                )
                for _ in range(out.shape[1]):
                    for i in range(uint64(run_length)):
                        flat_out[uint64(write_index) + i] = flat_source[uint64(read_index) + i]
                    read_index += column_step * length
                    write_index += out.shape[2]


@kernel
def _gather_grid_non_temporal(
    source: np.ndarray,
    row_count: int,
    column_count: int,
    row_spacing: int,
    row_step: int,
    column_step: int,
    out: np.ndarray,
) -> None:
    """Run `gather_grid` in memory order, for a grid of adjacent vectors that fills `out`."""
    _, width, length = source.shape
    run_length = column_count * length
    write_index = 0
    for y, x, row in np.ndindex(out.shape[0], out.shape[1], row_count):
        read_index = ((y * row_step + row * row_spacing) * width + x * column_step) * length
        for i in range(0, run_length, _STORE_LENGTH):
            store_non_temporal(out, write_index + i, load(source, read_index + i, _STORE_LENGTH))
        write_index += run_length
    fence_stores()
