"""Define the four descriptor kinds. Cell sizes and spacings are in units."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from panocli.errors import InputError
from panocli.hog.defaults import DEFAULTS
from panocli.hog.layout import L1, NORM_NAMES, Layout
from panocli.hog.validation import HeightWidth, Size, check_choice, to_height_width


@dataclass(frozen=True, kw_only=True)
class _CellKind:
    """The base of the kinds that are built directly from cells."""

    cell: Size = DEFAULTS.cell
    norm: str = DEFAULTS.norm

    def __post_init__(self) -> None:
        check_choice("norm", self.norm, NORM_NAMES)
        # Store sizes as tuples, so that a kind constructed with lists is hashable.
        for name, size in vars(self).items():
            if name != "norm" and size is not None:
                object.__setattr__(self, name, to_height_width(name, size))

    def _tile_window(
        self, window: HeightWidth, spacing: Size | None
    ) -> tuple[HeightWidth, HeightWidth, HeightWidth]:
        """Return the grid shape, size and spacing of the cells that span `window` exactly."""
        cell = to_height_width("cell", self.cell)
        stride = to_height_width("spacing", spacing or self.cell)
        last_row = window[0] - cell[0]
        last_column = window[1] - cell[1]
        if min(last_row, last_column) < 0 or last_row % stride[0] or last_column % stride[1]:
            raise InputError(
                f"cell={cell} with spacing={stride} does not tile window={window}; "
                "window minus cell must be a non-negative multiple of spacing"
            )
        return (last_row // stride[0] + 1, last_column // stride[1] + 1), cell, stride


@dataclass(frozen=True, kw_only=True)
class Shog(_CellKind):
    """One grid of cells, `spacing` apart (by default adjacent), normalized together."""

    spacing: Size | None = None

    def extend_layout(self, layout: Layout) -> None:
        start = layout.length
        layout.add_grid(*self._tile_window(layout.window, self.spacing))
        layout.add_span(start, NORM_NAMES.index(self.norm))


@dataclass(frozen=True, kw_only=True)
class Phog(_CellKind):
    """A pyramid of 1x1, 2x2, 4x4 ... cells, weighted 1, 2, 4 ... and normalized together.

    The window is halved while the halves are integer multiples of `cell`.
    """

    def extend_layout(self, layout: Layout) -> None:
        start = layout.length
        (row_count, column_count), _, _ = self._tile_window(layout.window, None)
        divisions = 1
        while row_count % divisions == 0 and column_count % divisions == 0:
            cell = layout.window[0] // divisions, layout.window[1] // divisions
            layout.add_grid((divisions, divisions), cell, cell, weight=divisions)
            divisions *= 2
        layout.add_span(start, NORM_NAMES.index(self.norm))


@dataclass(frozen=True, kw_only=True)
class Ohog(_CellKind):
    """Overlapping blocks of `block` cells, one cell apart, each normalized separately.

    This is the block layout of Dalal and Triggs (CVPR 2005).
    """

    spacing: Size | None = None
    block: Size = 2

    def extend_layout(self, layout: Layout) -> None:
        cell_counts, cell, spacing = self._tile_window(layout.window, self.spacing)
        block = to_height_width("block", self.block)
        shape = cell_counts[0] - block[0] + 1, cell_counts[1] - block[1] + 1
        if min(shape) < 1:
            raise InputError(
                f"block={block} does not fit a window of {cell_counts} cells; "
                "use a smaller block or a larger window"
            )
        layout.add_grid(shape, cell, spacing, block=block, block_norm=NORM_NAMES.index(self.norm))


@dataclass(frozen=True)
class Ghog:
    """A concatenation of m descriptors, each L1-normalized and divided by m."""

    parts: Sequence[str | Kind] = ("phog", "ohog")

    def __post_init__(self) -> None:
        if isinstance(self.parts, str) or not self.parts:
            raise InputError(f"parts must be a list of one kind or more, not {self.parts!r}")
        object.__setattr__(self, "parts", tuple(map(resolve_kind, self.parts)))

    def extend_layout(self, layout: Layout) -> None:
        for part in self.parts:
            start = layout.length
            resolve_kind(part).extend_layout(layout)
            layout.add_span(start, L1, divisor=len(self.parts))


Kind = Shog | Phog | Ohog | Ghog
CELL_KINDS_BY_NAME = {"shog": Shog, "phog": Phog, "ohog": Ohog}


def resolve_kind(kind: str | Kind, *, cell: Size | None = None, norm: str | None = None) -> Kind:
    """Return the object for `kind`; names joined by "+" give a `Ghog` of those parts."""
    overrides: dict[str, Any] = {"cell": cell, "norm": norm}
    overrides = {name: value for name, value in overrides.items() if value is not None}
    if isinstance(kind, Kind):
        if overrides:
            raise InputError(
                f"pass {' and '.join(overrides)} to the kind object's constructor, "
                f"not alongside kind={kind!r}"
            )
        return kind
    if isinstance(kind, str) and (kind == "ghog" or "+" in kind):
        part_names = Ghog.parts if kind == "ghog" else kind.split("+")
        return Ghog([resolve_kind(name, **overrides) for name in part_names])
    check_choice("kind", kind, [*CELL_KINDS_BY_NAME, "ghog"])
    return CELL_KINDS_BY_NAME[kind](**overrides)
