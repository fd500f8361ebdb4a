"""Validate the HOG options, and derive what does not depend on the image."""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from panocli.errors import InputError
from panocli.hog.defaults import DEFAULTS
from panocli.hog.kinds import Kind, resolve_kind
from panocli.hog.layout import Layout, Span
from panocli.hog.validation import (
    HeightWidth,
    Size,
    check_choice,
    to_height_width,
    to_positive_int,
)

# The finite difference at x is image[x + 1] - image[x - back_offset].
BACK_OFFSETS = {"central": 1, "forward": 0}
MIN_SCALE_FACTOR = 1.01
MAX_SCALE_FACTOR = 100


class Options(NamedTuple):
    """The options of `dense_hog`, and the `factor` between scales (None for a single scale)."""

    kind: str | Kind = DEFAULTS.kind
    unit: Size = DEFAULTS.unit
    window: Size = DEFAULTS.window
    step: Size = DEFAULTS.step
    bins: int = DEFAULTS.bins
    cell: Size | None = None
    norm: str | None = None
    signed: bool = DEFAULTS.signed
    gradient: str = DEFAULTS.gradient
    factor: float | None = None


class DescriptorSpec:
    """Validated `options`, with the descriptor's layout. Invalid options raise `InputError`.

    Attributes:
        length: the number of values in a descriptor.
        grids: int64, with one `Grid` per row.
        spans: int64, with one `Span` per row.
    """

    def __init__(self, options: Options) -> None:
        self.unit = to_height_width("unit", options.unit)
        self.window = to_height_width("window", options.window)
        self.step = to_height_width("step", options.step)
        self.bin_count = to_positive_int("bins", options.bins)
        self.signed = options.signed
        check_choice("gradient", options.gradient, BACK_OFFSETS)
        self.back_offset = BACK_OFFSETS[options.gradient]
        self.scale_factor = factor = options.factor
        if factor is not None and not MIN_SCALE_FACTOR <= factor <= MAX_SCALE_FACTOR:
            raise InputError(
                f"factor must be between {MIN_SCALE_FACTOR} and {MAX_SCALE_FACTOR}, not {factor}"
            )
        layout = Layout(self.window, self.bin_count)
        resolve_kind(options.kind, cell=options.cell, norm=options.norm).extend_layout(layout)
        self.length = layout.length
        self.grids = np.array(layout.grids, np.int64)
        self.spans = np.array(layout.spans, np.int64).reshape(-1, len(Span._fields))

    def iter_units(self) -> Iterator[HeightWidth]:
        """Yield each scale's unit in pixels; the sequence is infinite if there is a factor."""
        previous_unit = self.unit
        yield previous_unit
        if self.scale_factor is None:
            return
        for exponent in count(1):
            scale = self.scale_factor**exponent
            unit = round(self.unit[0] * scale), round(self.unit[1] * scale)
            if unit != previous_unit:
                yield unit
            previous_unit = unit
