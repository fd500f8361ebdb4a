"""Visualize HOG histograms as star-shaped glyphs, and detector scores as a score map."""

import math
from typing import Any

import cv2
import numpy as np

from panocli.hog.integrals import compute_cell_histograms
from panocli.hog.options import Options
from panocli.hog.pipeline import compute_integral_histograms
from panocli.hog.pixels import to_pixel_array
from panocli.hog.validation import HeightWidth
from panocli.hog.window_plan import WindowPlan
from panocli.images.drawing import create_score_map

# Smaller glyphs are illegible, so the drawing is enlarged to this many pixels per unit,
# as far as `_MAX_DRAWING_PIXELS` allows.
_MIN_GLYPH_SIZE = 16
_MAX_DRAWING_PIXELS = 16_000_000
# The percentile of the non-zero bins that is drawn white.
_WHITE_PERCENTILE = 99.5
# Below 1, so that weak edges are visible.
_GAMMA = 0.7
_SUBPIXEL_BITS = 4


def draw_hog(image: np.ndarray, **options: Any) -> np.ndarray:
    """Return a (height, width) uint8 drawing of each unit's histogram; `options` as `dense_hog`.

    Each bin is a line along the edge orientation, whose brightness grows with the bin's value.
    """
    pixels = to_pixel_array(image)
    height, width = pixels.shape[:2]
    plan = WindowPlan((height, width), Options(**options))
    spec = plan.spec
    integrals = compute_integral_histograms(pixels, plan)
    table = integrals.get_table(plan.integral_layout.locate_rows(0, 0, height // spec.unit[0]))
    cells = compute_cell_histograms(table, 1, 1, 1 / integrals.gain)
    nonzero_bins = cells[cells > 0]
    cells /= np.percentile(nonzero_bins, _WHITE_PERCENTILE) if nonzero_bins.size else 1
    intensities = np.minimum(cells, 1) ** _GAMMA

    max_scale = int((_MAX_DRAWING_PIXELS / (height * width)) ** 0.5)
    scale = max(min(math.ceil(_MIN_GLYPH_SIZE / min(spec.unit)), max_scale), 1)
    glyph_height, glyph_width = spec.unit[0] * scale, spec.unit[1] * scale
    row_count, column_count, _ = cells.shape
    canvas = np.zeros((row_count, glyph_height, column_count, glyph_width), np.uint8)
    for bin_index in range(spec.bin_count):
        orientation = (bin_index + 0.5) / spec.bin_count * (2 if spec.signed else 1) * np.pi
        line = _draw_edge_line((glyph_height, glyph_width), orientation)
        lines = intensities[:, None, :, None, bin_index] * line[:, None]
        np.maximum(canvas, lines.astype(np.uint8), out=canvas)
    return canvas.reshape(row_count * glyph_height, column_count * glyph_width)


def _draw_edge_line(size: HeightWidth, orientation: float) -> np.ndarray:
    """Draw a line through the centre of a tile, perpendicular to the gradient `orientation`."""
    centre = (np.array(size[::-1]) - 1) / 2
    offset = np.array([-np.sin(orientation), np.cos(orientation)]) * centre.min()
    endpoints = np.rint(np.array([centre - offset, centre + offset]) * 2**_SUBPIXEL_BITS).astype(
        int
    )
    tile = np.zeros(size, np.uint8)
    return cv2.line(tile, *endpoints.tolist(), 255, 1, cv2.LINE_AA, _SUBPIXEL_BITS)


def rasterize_window_scores(
    scores: np.ndarray, boxes: np.ndarray, image_size: np.ndarray
) -> np.ndarray:
    """Return a map of the maximum score by window centre, with [-2, 2] mapped to [0, 1].

    `scores` is (windows,), `boxes` is (windows, 4), and `image_size` is (width, height).
    """
    score_map = create_score_map(image_size)
    map_scale = score_map.shape[1] / image_size[0]
    for window_width in np.unique(boxes[:, 2]):
        mask = boxes[:, 2] == window_width
        layer = np.zeros_like(score_map)
        x, y = ((boxes[mask, :2] + boxes[mask, 2:] / 2) * map_scale).astype(int).T
        np.maximum.at(layer, (y.clip(max=len(score_map) - 1), x), (scores[mask] + 2) / 4)
        # Dilation fills the gaps between the window centres.
        step = int(np.diff(np.unique(x)).max(initial=1))
        np.maximum(score_map, cv2.dilate(layer, np.ones((step, step), np.uint8)), out=score_map)
    return score_map
