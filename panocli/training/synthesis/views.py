"""Sample and render pinhole views of equirectangular panoramas. Angles are in degrees."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

_GRID_STEP = 8  # pixels between exactly projected points; the others are interpolated


@dataclass(frozen=True)
class Panorama:
    """A 360-degree equirectangular RGB image, from elevation `top` down to `bottom`."""

    pixels: np.ndarray
    top: float = 90
    bottom: float = -90
    source: str = ""
    location: str = ""
    weight: float = 1  # of its source in sampling, relative to other sources of the same size

    @property
    def elevation_span(self) -> float:
        return self.top - self.bottom

    @property
    def centre_elevation(self) -> float:
        return (self.top + self.bottom) / 2


@dataclass(frozen=True)
class View:
    """A camera's orientation and field of view. A negative field of view flips that axis."""

    yaw: float
    pitch: float
    roll: float
    horizontal_fov: float
    vertical_fov: float


@dataclass(frozen=True)
class Rig:
    """The lens of a series, and the variation between its views. A jitter is a maximum offset."""

    fov: float  # horizontal
    aspect_ratio: float  # width over height
    step_range: tuple[float, float]  # between neighbours, in units of `fov`; above 1, no overlap
    scale_jitter: float = 0  # a fraction of `fov`
    pitch_jitter: float = 0
    roll_jitter: float = 0
    exposure_jitter: float = 0  # a fraction of the gain
    white_balance_std: float = 0  # of each channel's gain


def sample_rig(rng: np.random.Generator, fov_range: tuple[float, float] | None = None) -> Rig:
    """Sample a rig from a mixture of capture styles, with `fov` in `fov_range` if that is given."""
    fov = rng.uniform(*(fov_range or ((45, 65) if rng.random() < 0.7 else (35, 120))))
    aspect_ratio = float(rng.choice([1, 4 / 3, 3 / 4, 16 / 9], p=[0.7, 0.15, 0.1, 0.05]))
    selector = rng.random()
    if selector < 0.08:  # abutting views
        return Rig(fov if fov_range else rng.uniform(60, 100), aspect_ratio, (1, 1))
    if selector < 0.18:  # a fixed mount
        return Rig(fov, aspect_ratio, (0.5, 1.3), exposure_jitter=0.03)
    if selector < 0.25:  # several rows, with a lens narrow enough for any panorama to hold them
        fov = fov if fov_range else rng.uniform(28, 38)
        return Rig(fov, aspect_ratio, (0, 0.8), 0.1, 20, 5, 0.3, 0.05)
    if selector < 0.87:  # loose crops of a street panorama
        return Rig(fov, aspect_ratio, (0.35, 1.3), 0.14, 5.5, 0.5, 0.09)
    return Rig(fov, aspect_ratio, (0.15, 0.95), 0.1, 8, 5, 0.25, 0.04)  # hand-held


def sample_sweep(
    panorama: Panorama, rig: Rig, view_count: int, rng: np.random.Generator
) -> list[View]:
    """Sample `view_count` neighbouring views, from left to right."""
    span = panorama.elevation_span
    vertical_fov = np.degrees(2 * np.arctan(np.tan(np.radians(rig.fov / 2)) / rig.aspect_ratio))
    # A view that is taller than the panorama is stretched instead of padded with empty rows.
    vertical_fov = min(vertical_fov, span - 4)
    yaws = rng.uniform(0, 360) + np.cumsum(rng.uniform(*rig.step_range, view_count)) * rig.fov
    views = []
    for yaw in yaws:
        scale = min(1 + rng.uniform(-rig.scale_jitter, rig.scale_jitter), (span - 1) / vertical_fov)
        pitch_jitter = min(rig.pitch_jitter, (span - vertical_fov * scale) / 2)
        pitch = panorama.centre_elevation + rng.uniform(-pitch_jitter, pitch_jitter)
        roll = rng.uniform(-rig.roll_jitter, rig.roll_jitter)
        views.append(View(yaw, pitch, roll, rig.fov * scale, vertical_fov * scale))
    return views


def mirror_randomly(views: list[View], rng: np.random.Generator) -> list[View]:
    """Mirror the sweep `views` with probability 0.5, keeping it ordered from left to right."""
    if rng.random() < 0.5:
        return [replace(view, horizontal_fov=-view.horizontal_fov) for view in reversed(views)]
    return views


def render_view(panorama: Panorama, view: View, width: int, height: int) -> np.ndarray:
    """Project `panorama` onto the image plane of `view`, as (height, width, 3) uint8 RGB."""
    x = _compute_grid_coordinates(width, view.horizontal_fov)[None]
    y = -_compute_grid_coordinates(height, view.vertical_fov)[:, None]
    roll = np.radians(view.roll)
    pitch = np.radians(view.pitch)
    # Rotate the rays (x, y, 1), with y up and z forward.
    x, y = x * np.cos(roll) - y * np.sin(roll), x * np.sin(roll) + y * np.cos(roll)
    y, z = y * np.cos(pitch) + np.sin(pitch), np.cos(pitch) - y * np.sin(pitch)

    panorama_height, panorama_width = panorama.pixels.shape[:2]
    columns = (np.degrees(np.arctan2(x, z)) + view.yaw % 360) / 360 * panorama_width
    elevations = np.degrees(np.arctan2(y, np.hypot(x, z)))
    rows = (panorama.top - elevations) / panorama.elevation_span * panorama_height
    map_x = _upsample_grid(columns, width, height)
    map_y = _upsample_grid(rows.clip(0, panorama_height - 1.01), width, height)
    return cv2.remap(panorama.pixels, map_x, map_y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)


def _compute_grid_coordinates(pixel_count: int, fov: float) -> np.ndarray:
    """Return the image-plane coordinates of the grid cells' centres, padded by a cell each side."""
    centres = (np.arange(-1, pixel_count // _GRID_STEP + 2) + 0.5) * _GRID_STEP
    return (2 * centres / pixel_count - 1) * np.tan(np.radians(fov / 2))


def _upsample_grid(grid: np.ndarray, width: int, height: int) -> np.ndarray:
    """Interpolate the padded `grid` bilinearly to a (height, width) float32 map."""
    upsampled = cv2.resize(grid.astype(np.float32), None, fx=_GRID_STEP, fy=_GRID_STEP)
    return upsampled[_GRID_STEP : _GRID_STEP + height, _GRID_STEP : _GRID_STEP + width]
