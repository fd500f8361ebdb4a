"""Compute the HOG descriptor of every window at every scale."""

from typing import Any, NamedTuple

import numpy as np

from panocli.hog.defaults import DEFAULTS
from panocli.hog.kinds import Kind
from panocli.hog.options import Options
from panocli.hog.pipeline import compute_descriptors
from panocli.hog.pixels import to_pixel_array
from panocli.hog.window_plan import get_window_plan


class WindowDescriptors(NamedTuple):
    """Descriptors and their windows, ordered by scale (smallest first), row and column."""

    descriptors: np.ndarray  # (windows, length) float32
    boxes: np.ndarray  # (windows, 4) int32: x, y, width and height in pixels


def multiscale_hog(
    image: np.ndarray,
    kind: str | Kind = DEFAULTS.kind,
    *,
    factor: float = DEFAULTS.factor,
    max_bytes: int | None = None,
    out: np.ndarray | None = None,
    **options: Any,
) -> WindowDescriptors:
    """Describe every window at every scale that fits, in one pass over `image`.

    Scale k has a unit of `round(unit * factor ** k)` pixels; a unit equal to the previous one
    is skipped. The image is never resized. The other arguments and the errors are those of
    `dense_hog`.

    Returns:
        `descriptors`, (windows, length) float32, and `boxes`, (windows, 4) int32.
    """
    pixels = to_pixel_array(image)
    plan = get_window_plan(pixels.shape[:2], *Options(kind, factor=factor, **options))
    out = plan.prepare_output(plan.shape, max_bytes, out)
    return WindowDescriptors(compute_descriptors(pixels, plan, out), plan.compute_boxes())
