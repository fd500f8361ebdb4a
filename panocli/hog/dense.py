"""Compute the HOG descriptor at every position of a sliding window."""

import numpy as np

from panocli.hog.defaults import DEFAULTS
from panocli.hog.kinds import Kind
from panocli.hog.pipeline import compute_descriptors
from panocli.hog.pixels import to_pixel_array
from panocli.hog.validation import Size
from panocli.hog.window_plan import get_window_plan


def dense_hog(
    image: np.ndarray,
    kind: str | Kind = DEFAULTS.kind,
    *,
    unit: Size = DEFAULTS.unit,
    window: Size = DEFAULTS.window,
    step: Size = DEFAULTS.step,
    bins: int = DEFAULTS.bins,
    cell: Size | None = None,
    norm: str | None = None,
    signed: bool = DEFAULTS.signed,
    gradient: str = DEFAULTS.gradient,
    max_bytes: int | None = None,
    out: np.ndarray | None = None,
) -> np.ndarray:
    """Describe every window of `image` by histograms of oriented gradients.

    Each size is one integer or a (height, width) pair.

    Args:
        image: (height, width) grey or (height, width, 3) colour, of any real dtype. In
            colour, each pixel votes with the channel whose gradient is largest.
        kind: "shog", "phog", "ohog", "ghog", names joined by "+" (a GHOG of those
            parts), or an object from `panocli.hog.kinds`.
        unit: the length in pixels of which all the others are multiples.
        window: the window size in units.
        step: the stride between windows, in units.
        bins: the number of orientation bins, which run from the +x axis towards +y (down).
        cell: the cell size in units, for a named kind; 1 by default.
        norm: "l2" (the default), "l2-hys", "l1" or "l1-sqrt", for a named kind.
        signed: whether the bins cover 360 degrees, or 180.
        gradient: "central" for [-1, 0, 1], or "forward" for [-1, 1].
        max_bytes: the largest result allowed; by default half of the machine's memory.
        out: a contiguous float32 array of the result's shape, to fill and return.

    Returns:
        (rows, columns, length) float32. The top left pixel of window [r, c] is in row
        `r * step * unit` and column `c * step * unit`.

    Raises:
        InputError: for an invalid option or array, an image smaller than one window, or a
            result over `max_bytes`.
    """
    pixels = to_pixel_array(image)
    plan = get_window_plan(
        pixels.shape[:2], kind, unit, window, step, bins, cell, norm, signed, gradient
    )
    _, row_count, column_count = plan.scales[0]
    out = plan.prepare_output((row_count, column_count, plan.spec.length), max_bytes, out)
    return compute_descriptors(pixels, plan, out)
