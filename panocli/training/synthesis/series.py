"""Generate labelled series from panoramas."""

from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from panocli.training.synthesis.augmentation import (
    NEUTRAL_STYLE,
    apply_camera_style,
    sample_camera_style,
)
from panocli.training.synthesis.locations import LocationSampler
from panocli.training.synthesis.series_types import adapt_rig, render_views, sample_condition
from panocli.training.synthesis.views import Rig, sample_rig

_NOISE_STD = 1.5  # grey levels
_OUTLIER_PAIR_PROBABILITY = 0.35  # that the next two outliers are neighbours of each other
_DEFAULT_JPEG_QUALITY = 85


class SeriesOptions(NamedTuple):
    """The options of `make-series`. A value of None is sampled for each series."""

    series_lengths: tuple[int, ...] = (5,)
    outlier_fraction: float | None = None
    fov_range: tuple[float, float] | None = None  # degrees
    aspect_ratio: float | None = None
    short_side: int = 300  # pixels
    vary_camera: bool = False
    seed: int = 0
    series_types: tuple[str, ...] = ("sweep",)


class SyntheticSeries(NamedTuple):
    """Shuffled uint8 RGB images with their labels."""

    images: list[np.ndarray]
    is_outlier: list[bool]
    jpeg_quality: int


def generate_series(
    sampler: LocationSampler, options: SeriesOptions, series_number: int
) -> SyntheticSeries:
    """Render a majority of members from one location, and outliers from others.

    The random draws depend only on `options.seed` and `series_number`, so a small data set is a
    prefix of a larger one.
    """
    rng = np.random.default_rng([options.seed, series_number])
    series_type = options.series_types[series_number % len(options.series_types)]
    view_count = int(rng.choice(options.series_lengths))
    outlier_count = _sample_outlier_count(view_count, options.outlier_fraction, rng)
    rig = _sample_series_rig(series_type, options, rng)
    style = sample_camera_style(rng) if options.vary_camera else NEUTRAL_STYLE
    width = round(options.short_side * max(rig.aspect_ratio, 1))
    height = round(options.short_side * max(1 / rig.aspect_ratio, 1))
    group_sizes = [view_count - outlier_count, *_sample_outlier_group_sizes(outlier_count, rng)]
    member_panorama, *other_panoramas = sampler.sample(len(group_sizes), rng)
    apply_condition = sample_condition(series_type, rng)

    images = []
    labels = []
    for group_index, group_size in enumerate(group_sizes):
        is_outlier = group_index > 0
        panorama = member_panorama
        if is_outlier:
            panorama = other_panoramas[(group_index - 1) % len(other_panoramas)]
        for rgb in render_views(series_type, panorama, rig, group_size, (width, height), rng):
            rgb = apply_camera_style(rgb, style, rig, rng)
            # The 0.5 makes the truncation to uint8 round to the nearest level.
            noise = rng.standard_normal((height, width, 1), dtype=np.float32) * _NOISE_STD + 0.5
            for image in apply_condition(rgb + cv2.merge([noise] * 3), is_outlier):
                images.append(image.clip(0, 255).astype(np.uint8))
                labels.append(is_outlier)

    order = rng.permutation(len(images)).tolist()
    jpeg_quality = int(rng.integers(60, 96)) if options.vary_camera else _DEFAULT_JPEG_QUALITY
    return SyntheticSeries(
        [images[index] for index in order], [labels[index] for index in order], jpeg_quality
    )


def _sample_outlier_count(
    view_count: int, outlier_fraction: float | None, rng: np.random.Generator
) -> int:
    max_count = (view_count - 1) // 2  # the members are a strict majority
    if outlier_fraction is None:
        return int(rng.integers(max_count + 1))
    return min(round(outlier_fraction * view_count), max_count)


def _sample_outlier_group_sizes(outlier_count: int, rng: np.random.Generator) -> list[int]:
    """Partition `outlier_count` outliers into single views and pairs of neighbours."""
    sizes: list[int] = []
    while remaining_count := outlier_count - sum(sizes):
        sizes.append(2 if remaining_count > 1 and rng.random() < _OUTLIER_PAIR_PROBABILITY else 1)
    return sizes


def _sample_series_rig(series_type: str, options: SeriesOptions, rng: np.random.Generator) -> Rig:
    fov_range = options.fov_range
    rig = sample_rig(rng, (min(fov_range), max(fov_range)) if fov_range else None)
    rig = replace(rig, aspect_ratio=options.aspect_ratio or rig.aspect_ratio)
    return adapt_rig(series_type, rig, bool(fov_range), rng)
