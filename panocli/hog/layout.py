"""Represent a descriptor as two tables: the grids that fill it and the spans to normalize.

Every descriptor kind reduces to these tables, so one kernel assembles all kinds.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from panocli.hog.validation import HeightWidth

# The kernels identify a norm by its index in NORM_NAMES.
NORM_NAMES = ("l2", "l1", "l1-sqrt", "l2-hys")
L2, L1, L1_SQRT, L2_HYS = range(4)
NO_NORM = -1


class Grid(NamedTuple):
    """A regular grid of blocks in the window, written from descriptor index `start`.

    Cell sizes and spacings are in units, and block sizes in cells.
    """

    start: int
    row_count: int
    column_count: int
    cell_height: int
    cell_width: int
    row_spacing: int
    column_spacing: int
    block_height: int
    block_width: int
    block_norm: int
    weight: int


class Span(NamedTuple):
    """A range of descriptor values that are normalized together, then divided by `divisor`."""

    start: int
    stop: int
    norm: int
    divisor: int


@dataclass
class Layout:
    """The grids and spans of a descriptor, in the order of its values."""

    window: HeightWidth
    bin_count: int
    length: int = 0
    grids: list[Grid] = field(default_factory=list)
    spans: list[Span] = field(default_factory=list)

    def add_grid(
        self,
        shape: HeightWidth,
        cell: HeightWidth,
        spacing: HeightWidth,
        *,
        block: HeightWidth = (1, 1),
        block_norm: int = NO_NORM,
        weight: int = 1,
    ) -> None:
        """Append a grid of `shape` blocks to the descriptor."""
        self.grids.append(Grid(self.length, *shape, *cell, *spacing, *block, block_norm, weight))
        self.length += shape[0] * shape[1] * block[0] * block[1] * self.bin_count

    def add_span(self, start: int, norm: int, *, divisor: int = 1) -> None:
        """Normalize the values from `start` to the current end of the descriptor."""
        # An L1 or L2 norm of the same values only rescales them, which `norm` would undo.
        redundant_spans = [Span(start, self.length, linear_norm, 1) for linear_norm in (L2, L1)]
        if self.spans and self.spans[-1] in redundant_spans:
            self.spans.pop()
        self.spans.append(Span(start, self.length, norm, divisor))
