"""Overlapping tiles, so that memory does not grow with the picture."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

ALIGNMENT = 32  # every tile sees the same pooling grid as the whole picture
TILE_SIDE = 896  # with its margins, about what the backbone takes at once

# Of a level of over `LARGE` pixels, the network sees windows of `WINDOW_PIXELS` in all.
LARGE, WINDOW_PIXELS = 2_100_000, 800_000
WINDOW_PLAY, WINDOW_CONTEXT = 12, 12  # pixels by which a match may lie aside, and beyond it


class Tile(NamedTuple):
    """Corners are (x, y) in the whole picture. Each point lies in the core of exactly one tile."""

    pixels: np.ndarray
    corner: np.ndarray
    core_start: np.ndarray
    core_end: np.ndarray


def tiles(pixels: np.ndarray, margin: float) -> Iterator[Tile]:
    """Tiles that reach at least `margin` beyond their cores, but for the picture's borders."""
    reach = ALIGNMENT * int(np.ceil(margin / ALIGNMENT))
    side = max(TILE_SIDE, reach)
    size = np.array(pixels.shape[1::-1])
    for start in product(*(range(0, max(length - 2 * reach, 1), side) for length in size)):
        corner = np.array(start)
        end = corner + side + 2 * reach
        yield Tile(
            pixels[corner[1] : end[1], corner[0] : end[0]],
            corner,
            np.where(corner > 0, corner + reach, -np.inf),
            np.where(end < size, end - reach, np.inf),
        )


def is_large(pixel_count: float) -> bool:
    return pixel_count > LARGE


def windows(pixels: np.ndarray, centres: np.ndarray, extent: float) -> Iterator[Tile]:
    """Tiles for a template of this extent at about each of the first centres."""
    size = np.array(pixels.shape[1::-1])
    side = np.minimum(8 * int(np.ceil(extent / 8)) + 2 * (WINDOW_PLAY + WINDOW_CONTEXT), size)
    taken = np.empty((0, 2))
    for centre in centres:
        if len(taken) * side.prod() < WINDOW_PIXELS and not (
            (abs(taken - centre) < WINDOW_PLAY).all(1).any()
        ):
            taken = np.vstack([taken, centre])
            x, y = corner = (centre - side / 2).clip(0, size - side).astype(int)
            yield Tile(pixels[y : y + side[1], x : x + side[0]], corner, corner, corner + side)
