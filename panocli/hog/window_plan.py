"""Plan the scales, windows and buffers for images of one size."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from panocli.errors import InputError
from panocli.hog.integrals import IntegralLayout, TableRegion
from panocli.hog.options import DescriptorSpec, Options
from panocli.hog.validation import HeightWidth, check_memory_limit
from panocli.hog.votes import create_orientation_binning

# The approximate size of a strip's descriptors, which bounds the intermediate memory.
STRIP_BYTES = 8 << 20


class Scale(NamedTuple):
    """A unit in pixels, and the rows and columns of windows that fit at that unit."""

    unit: HeightWidth
    row_count: int
    column_count: int


class Strip(NamedTuple):
    """Consecutive rows of windows at one scale."""

    scale_index: int
    first_row: int
    shape: tuple[int, int, int]  # rows, columns, descriptor length
    table_region: TableRegion  # the integral histograms that it reads
    window_slice: slice  # its range among the windows of all scales


class WindowPlan:
    """The windows that `options` define on an image, ordered by scale, row and column.

    Attributes:
        shape: (window count, descriptor length).
        byte_count: the size of all descriptors as float32.
    """

    def __init__(self, image_size: HeightWidth, options: Options) -> None:
        self.spec = spec = DescriptorSpec(options)
        self.scales = _list_scales(image_size, spec)
        units = [scale.unit for scale in self.scales]
        self.integral_layout = IntegralLayout(image_size, units, spec.bin_count)
        self.strips = list(_iter_strips(self.scales, spec, self.integral_layout))
        self.shape = self.strips[-1].window_slice.stop, spec.length
        self.byte_count = 4 * self.shape[0] * spec.length

        self.binning = self.uint8_binning = create_orientation_binning(spec.bin_count, spec.signed)
        slopes = self.binning.slopes
        # Integer slopes keep uint8 gradients in 16 bits, which doubles the SIMD throughput.
        if (slopes == slopes.round()).all():
            self.uint8_binning = self.binning._replace(slopes=slopes.astype(np.int16))

    def prepare_output(
        self, shape: tuple[int, ...], max_bytes: int | None = None, out: np.ndarray | None = None
    ) -> np.ndarray:
        """Validate `out`, or allocate at most `max_bytes`, to hold all descriptors in `shape`."""
        if out is None:
            remedy = "use a larger step, or stream them to disk with `panocli hog --descriptors`"
            check_memory_limit("the descriptors", self.byte_count, max_bytes, remedy)
            return np.empty(shape, np.float32)
        if not (
            isinstance(out, np.ndarray)
            and (out.shape, out.dtype) == (shape, np.float32)
            and out.flags.carray
        ):
            raise InputError(f"out must be a writable, contiguous float32 array of shape {shape}")
        return out

    def iter_boxes(self) -> Iterator[np.ndarray]:
        """Yield each strip's (windows, 4) int32 boxes: x, y, width and height in pixels."""
        window = self.spec.window
        step = self.spec.step
        for strip in self.strips:
            unit = self.scales[strip.scale_index].unit
            row_count, column_count, _ = strip.shape
            rows = np.arange(strip.first_row, strip.first_row + row_count)
            boxes = np.empty((row_count, column_count, 4), np.int32)
            boxes[:, :, 0] = np.arange(column_count) * (step[1] * unit[1])
            boxes[:, :, 1] = rows[:, None] * (step[0] * unit[0])
            boxes[:, :, 2] = window[1] * unit[1]
            boxes[:, :, 3] = window[0] * unit[0]
            yield boxes.reshape(-1, 4)

    def compute_boxes(self) -> np.ndarray:
        """Return the (windows, 4) int32 boxes of all strips."""
        return np.concatenate(list(self.iter_boxes()))


def get_window_plan(image_size: HeightWidth, *option_values: Any) -> WindowPlan:
    """Return the plan for `Options(*option_values)`.

    Plans are cached, because creating one takes longer than describing a small image.
    """
    try:
        return _get_cached_plan(image_size, *option_values)
    except TypeError:  # an unhashable option; any other TypeError is raised again below
        return WindowPlan(image_size, Options(*option_values))


@lru_cache(maxsize=64, typed=True)
def _get_cached_plan(image_size: HeightWidth, *option_values: Any) -> WindowPlan:
    return WindowPlan(image_size, Options(*option_values))


def _list_scales(image_size: HeightWidth, spec: DescriptorSpec) -> list[Scale]:
    """List the scales at which at least one window fits; raise `InputError` if there is none."""
    scales = []
    for unit in spec.iter_units():
        row_count, column_count = (
            (image_size[axis] // unit[axis] - spec.window[axis]) // spec.step[axis] + 1
            for axis in (0, 1)
        )
        if min(row_count, column_count) < 1:
            break
        scales.append(Scale(unit, row_count, column_count))
    if not scales:
        raise InputError(
            f"the image is {image_size[1]}x{image_size[0]} px, and one window needs at least "
            f"{spec.window[1] * spec.unit[1]}x{spec.window[0] * spec.unit[0]} (width x height); "
            "use a smaller unit or window"
        )
    return scales


def _iter_strips(
    scales: list[Scale], spec: DescriptorSpec, integral_layout: IntegralLayout
) -> Iterator[Strip]:
    """Split the windows of `scales` into strips of about `STRIP_BYTES`."""
    row_step, column_step = spec.step
    # Cells are computed at every unit, including the units that a large step skips.
    bytes_per_window = 4 * max(spec.length, row_step * column_step * spec.bin_count)
    window_start = 0
    for scale_index, scale in enumerate(scales):
        max_row_count = max(STRIP_BYTES // (scale.column_count * bytes_per_window), 1)
        for first_row in range(0, scale.row_count, max_row_count):
            row_count = min(max_row_count, scale.row_count - first_row)
            table_region = integral_layout.locate_rows(
                scale_index, first_row * row_step, (row_count - 1) * row_step + spec.window[0]
            )
            shape = row_count, scale.column_count, spec.length
            window_slice = slice(window_start, window_start + row_count * scale.column_count)
            yield Strip(scale_index, first_row, shape, table_region, window_slice)
            window_start = window_slice.stop
