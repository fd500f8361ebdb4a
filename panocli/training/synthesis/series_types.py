"""Define the view layout and the lighting of each series type (`make-series --kind`)."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import cv2
import numpy as np

from panocli.training.synthesis.views import Panorama, Rig, View, render_view, sample_sweep

# Maps a float RGB image, and whether it is an outlier, to one or more output images.
Condition = Callable[[np.ndarray, bool], list[np.ndarray]]

_DISPLAY_GAMMA = 2.2


def adapt_rig(series_type: str, rig: Rig, keep_fov: bool, rng: np.random.Generator) -> Rig:
    """Adapt `rig` to `series_type`. With `keep_fov`, its field of view is unchanged."""
    match series_type:
        case "abutting":
            return Rig(rig.fov if keep_fov else rng.uniform(70, 92), rig.aspect_ratio, (1, 1))
        case "rows" | "column":
            # A narrow field of view, so that a band about the horizon holds several rows.
            fov = rig.fov if keep_fov else rng.uniform(20, 30)
            return replace(rig, fov=fov, step_range=(0.4, 0.75), scale_jitter=0.12, pitch_jitter=4)
        case "tiles":
            return replace(rig, exposure_jitter=0.03, white_balance_std=0)
        case _:
            return rig


def render_views(
    series_type: str,
    panorama: Panorama,
    rig: Rig,
    view_count: int,
    size: tuple[int, int],
    rng: np.random.Generator,
) -> Iterator[np.ndarray]:
    """Render `view_count` neighbouring views as uint8 RGB images of `size`, (width, height)."""
    if series_type not in ("rows", "column", "tiles"):
        views = sample_sweep(panorama, rig, view_count, rng)
        return (render_view(panorama, view, *size) for view in views)
    used_row_count = view_count if series_type == "column" else min(round(view_count**0.5), 3)
    # The grid has at least 3 rows, so that a single outlier may come from any row.
    row_count = max(used_row_count, 3)
    first_row = int(rng.integers(row_count - used_row_count + 1))
    cells = [
        (index // used_row_count, first_row + index % used_row_count) for index in range(view_count)
    ]
    render_cells = _render_tiles if series_type == "tiles" else _render_grid
    return render_cells(panorama, rig, cells, row_count, size, rng)


def _render_grid(
    panorama: Panorama,
    rig: Rig,
    cells: list[tuple[int, int]],
    row_count: int,
    size: tuple[int, int],
    rng: np.random.Generator,
) -> Iterator[np.ndarray]:
    """Render a pinhole view for each (column, row) of `cells`."""
    first_yaw = rng.uniform(0, 360)
    step = rng.uniform(*rig.step_range)
    vertical_fov = rig.fov / rig.aspect_ratio
    pitch_range = (
        panorama.elevation_span - vertical_fov * (1 + rig.scale_jitter) - 2 * rig.pitch_jitter
    )
    pitch_step = min(step * vertical_fov, max(pitch_range, 0) / (row_count - 1))
    jitter = (rig.scale_jitter, rig.pitch_jitter, rig.roll_jitter)
    for column, row in cells:
        scale_offset, pitch_offset, roll = rng.uniform(-1, 1, 3) * jitter
        yaw = first_yaw + column * step * rig.fov
        pitch = panorama.centre_elevation + (row - (row_count - 1) / 2) * pitch_step + pitch_offset
        scale = 1 + scale_offset
        view = View(yaw, pitch, roll, rig.fov * scale, vertical_fov * scale)
        yield render_view(panorama, view, *size)


def _render_tiles(
    panorama: Panorama,
    rig: Rig,
    cells: list[tuple[int, int]],
    row_count: int,
    size: tuple[int, int],
    rng: np.random.Generator,
) -> Iterator[np.ndarray]:
    """Crop a tile for each (column, row) of `cells`.

    As in a scan or a microscope slide, there is no perspective, and the tiles may be upside down.
    """
    height, width = panorama.pixels.shape[:2]
    step = rng.uniform(0.4, 0.8)
    tile_height = height / (1 + step * (row_count - 1))
    tile_width = tile_height * rig.aspect_ratio
    left = rng.uniform(0, width)
    quarter_turns = 2 * int(rng.integers(2))
    for column, row in cells:
        tile_to_panorama = [
            [tile_width / size[0], 0, left + column * step * tile_width],
            [0, tile_height / size[1], row * step * tile_height],
        ]
        tile = cv2.warpAffine(
            panorama.pixels,
            np.array(tile_to_panorama),
            size,
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_WRAP,
        )
        yield np.rot90(tile, quarter_turns)


def sample_condition(series_type: str, rng: np.random.Generator) -> Condition:
    """Sample the transform that is applied to every image of a series, outliers included."""
    match series_type:
        case "haze":
            transmission = rng.uniform(0.2, 0.6)
            airlight = rng.uniform(160, 230)
            return lambda rgb, _: [transmission * rgb + (1 - transmission) * airlight]
        case "dark":
            is_night = rng.random() < 0.4  # lights stay bright, unlike in an underexposed image
            gain = 1 if is_night else rng.uniform(0.25, 0.6)
            gamma = rng.uniform(2, 3) if is_night else 1
            return lambda rgb, _: [255 * gain * (rgb.clip(0) / 255) ** gamma]
        case "sideways":
            quarter_turns = rng.choice([1, 3])
            return lambda rgb, _: [np.rot90(rgb, quarter_turns)]
        case "brackets":
            gains = 2 ** (np.array([-1, 0, 1]) * rng.uniform(1, 2.5) / _DISPLAY_GAMMA)
            return lambda rgb, is_outlier: [
                rgb * gain for gain in (rng.choice(gains, 1) if is_outlier else gains)
            ]
        case _:
            return lambda rgb, _: [rgb]
