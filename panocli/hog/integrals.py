"""Store and query integral histograms (Porikli, CVPR 2005), sampled once per unit.

Votes are summed as 64-bit fixed-point integers. The four look-ups of a cell therefore cancel
exactly at any image size: a constant cell in the far corner is 0, not rounding noise.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy import float32, uint64

from panocli.hog.gradients import VECTOR_LENGTH
from panocli.hog.validation import HeightWidth, check_memory_limit
from panocli.hog.votes import select_index_dtype
from panocli.kernels import kernel

# Bounds the pixels that vote in one batch; a narrow image fits several rows.
MAX_BATCH_PIXELS = 1024


class TableRegion(NamedTuple):
    """Consecutive rows of one scale's table, in the flat array of all tables."""

    flat_slice: slice
    shape: tuple[int, int, int]  # rows, columns, bins


class IntegralHistograms(NamedTuple):
    """The integral histograms of one image: a table per scale, concatenated.

    Element [r, c, b] of a table is `gain` times the sum of bin b over the first r x c units.
    """

    tables: np.ndarray  # flat int64
    gain: float

    def get_table(self, region: TableRegion) -> np.ndarray:
        """Return a (rows, columns, bins) view of `region`."""
        return self.tables[region.flat_slice].reshape(region.shape)


class IntegralLayout:
    """The memory layout of the integral histograms of an image, at each of `units`.

    Adjacent image columns with no unit boundary between them vote into the same histogram.

    Attributes:
        length: the total number of elements in the tables.
        scale_rows: (scales, 3): the unit's height and width, and the table's start index.
        column_offsets: (width + 1,): the start index of each column's histogram.
        batch_offsets: the same for each pixel in a batch of padded rows.
    """

    def __init__(
        self, image_size: HeightWidth, units: Sequence[HeightWidth], bin_count: int
    ) -> None:
        height, width = image_size
        self._shapes = [
            (height // unit_height + 1, width // unit_width + 1, bin_count)
            for unit_height, unit_width in units
        ]
        *self._starts, self.length = np.cumsum([0, *map(math.prod, self._shapes)]).tolist()
        check_memory_limit(
            "the integral histograms", 8 * self.length, None, "use a larger unit or fewer bins"
        )
        self.scale_rows = np.column_stack([units, self._starts])

        is_unit_boundary = np.zeros(width + 1, bool)
        for _, unit_width in units:
            is_unit_boundary[::unit_width] = True
        offsets = np.cumsum(is_unit_boundary) * bin_count
        self.column_offsets = offsets.astype(select_index_dtype(offsets[-1] + bin_count))
        # The padding between two rows votes into the last histogram, which no unit includes.
        padded_row = np.append(self.column_offsets[:-1], [self.column_offsets[-1]] * 2)
        batch = np.tile(padded_row, max(MAX_BATCH_PIXELS // width, 1))
        self.batch_offsets = np.pad(batch, (0, VECTOR_LENGTH))

    def locate_rows(self, scale_index: int, top: int, row_count: int) -> TableRegion:
        """Return the table region that covers `row_count` rows of units from row `top`."""
        _, column_count, bin_count = self._shapes[scale_index]
        start = self._starts[scale_index] + top * column_count * bin_count
        shape = row_count + 1, column_count, bin_count
        return TableRegion(slice(start, start + math.prod(shape)), shape)


@kernel
def write_integral_rows(
    histograms: np.ndarray,
    prefix_sums: np.ndarray,
    y: int,
    bin_count: int,
    column_offsets: np.ndarray,
    scale_rows: np.ndarray,
    tables: np.ndarray,
) -> int:
    """Write a row of each table that has a unit boundary at `y`; return the next such boundary.

    `histograms` holds the votes of all image rows above `y`. `prefix_sums` is scratch space.
    """
    stride = uint64(bin_count)
    for i in range(uint64(len(histograms) - bin_count)):
        prefix_sums[i + stride] = prefix_sums[i] + histograms[i]
    next_boundary = y + scale_rows[0, 0]
    for scale_index in range(len(scale_rows)):
        unit_height, unit_width = scale_rows[scale_index, 0], scale_rows[scale_index, 1]
        next_boundary = min(next_boundary, (y // unit_height + 1) * unit_height)
        if y % unit_height == 0:
            column_count = (len(column_offsets) - 1) // unit_width + 1
            start = scale_rows[scale_index, 2] + y // unit_height * column_count * bin_count
            for column in range(column_count):
                source = uint64(column_offsets[column * unit_width])
                target = uint64(start + column * bin_count)
                for bin_index in range(stride):
                    tables[target + bin_index] = prefix_sums[source + bin_index]
    return next_boundary


@kernel
def compute_cell_histograms(
    table: np.ndarray, cell_height: int, cell_width: int, multiplier: float
) -> np.ndarray:
    """Return the (rows, columns, bins) float32 histograms of a cell at every unit of `table`."""
    row_count, column_count, bin_count = table.shape
    cells = np.empty((row_count - cell_height, column_count - cell_width, bin_count), float32)
    table_rows = table.reshape(row_count, -1)
    cell_rows = cells.reshape(row_count - cell_height, -1)
    right = uint64(cell_width * bin_count)
    for top in range(row_count - cell_height):
        bottom = top + cell_height
        for x in range(uint64(cell_rows.shape[1])):
            total = (
                table_rows[bottom, x + right] - table_rows[bottom, x] - table_rows[top, x + right]
            )
            cell_rows[top, x] = float32(total + table_rows[top, x]) * float32(multiplier)
    return cells
