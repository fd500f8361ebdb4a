"""Estimate the black and white levels of high-bit-depth images from their content.

A file does not state how much of its dtype's range it uses: 12-bit cameras, thermal cameras and
scanners all write uint16. Images are (height, width, channels), and a fourth channel is alpha.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_RANGE_TOLERANCE = 0.1  # as a fraction of the span
_HOT_PIXEL_PERCENT = 0.1  # at each end: hot and dead pixels
_HIGHLIGHT_PERCENT = 5  # at each end: lamps and reflections
_MAX_HIGHLIGHT_RATIO = 8  # the factor by which highlights may widen the range
_MIN_AUTOCORRELATION = 0.5  # of adjacent pixels, below which an image is noise
_MAX_BRIGHTNESS_RATIO = 1.6  # between the exposures of a typical series
_MIN_CONTRAST_RATIO = 0.25  # of an image's span to that of its 8-bit references
_MIN_SAMPLE_SIDE = 512  # pixels; larger images are subsampled


class ValueRange(NamedTuple):
    """The pixel values that map to 0 and to 255."""

    black: float
    white: float

    @property
    def span(self) -> float:
        return self.white - self.black

    def contains(self, other: ValueRange, gain: float = 1) -> bool:
        """Test whether `gain` times `other` is inside this range, within the tolerance."""
        excess = max(self.black - gain * other.black, gain * other.white - self.white)
        return excess <= _RANGE_TOLERANCE * self.span


_STANDARD_RANGES = [ValueRange(0, 2**bit_depth - 1) for bit_depth in (1, 8, 10, 12, 14, 16)]


def find_standard_ranges(extent: ValueRange) -> list[ValueRange]:
    """Return the ranges of the common bit depths that contain `extent`, narrowest first."""
    return [standard for standard in _STANDARD_RANGES if standard.contains(extent)]


def estimate_range(
    images: Sequence[np.ndarray], references: Sequence[np.ndarray] = ()
) -> ValueRange:
    """Return a standard range that `images` fill, or else their extent.

    A standard range is also selected if it makes them resemble the uint8 `references`.
    """
    extent = measure_extent(images)
    for standard in find_standard_ranges(extent):
        if extent.contains(standard):
            return standard
        if references:
            gain = 255 / standard.white
            means = gain * _sample_values(images).mean(), _sample_values(references).mean()
            min_span = _MIN_CONTRAST_RATIO * measure_extent(references).span
            if max(means) < _MAX_BRIGHTNESS_RATIO * min(means) and gain * extent.span > min_span:
                return standard
    return extent if extent.span else ValueRange(extent.black, extent.black + 1)


def measure_extent(images: Sequence[np.ndarray]) -> ValueRange:
    """Return the range of `images` without hot pixels, or highlights that would flatten them."""
    values = _sample_values(images)
    extent = _measure_inlier_range(values, _HOT_PIXEL_PERCENT)
    if not extent.span:  # sparse marks on a uniform background
        black = min(pixels[..., :3].min() for pixels in images)
        white = max(pixels[..., :3].max() for pixels in images)
        return ValueRange(float(black), float(white))
    without_highlights = _measure_inlier_range(values, _HIGHLIGHT_PERCENT)
    if 0 < without_highlights.span < extent.span / _MAX_HIGHLIGHT_RATIO:
        # If the rest is only noise, as around stars or text, the highlights are the content.
        clipped = values.clip(*without_highlights)
        if np.diff(clipped).var() < 2 * (1 - _MIN_AUTOCORRELATION) * clipped.var():
            return without_highlights
    return extent


def measure_extent_with_highlights(image: np.ndarray) -> ValueRange:
    """Return the range of `image` without hot pixels."""
    return _measure_inlier_range(_sample_values([image]), _HOT_PIXEL_PERCENT)


def normalize_alpha(alpha: np.ndarray) -> np.ndarray:
    """Scale `alpha` to float32 in [0, 1] by the narrowest standard range that contains it."""
    extent = ValueRange(0, float(alpha.max()))
    opaque_level = (find_standard_ranges(extent) or [extent])[0].white
    return (alpha.astype(np.float32) / opaque_level).clip(0, 1)


def _sample_values(images: Sequence[np.ndarray]) -> np.ndarray:
    """Return a 1-D sample of the visible colour values of `images`, row by row in each channel."""
    values = []
    for pixels in images:
        step = max(min(pixels.shape[:2]) // _MIN_SAMPLE_SIDE, 1)
        planes = pixels[::step, ::step].transpose(2, 0, 1)
        visible = planes[3] > 0 if len(planes) == 4 and planes[3].any() else slice(None)
        values.append(planes[:3, visible].ravel())
    return np.concatenate(values, dtype=float)


def _measure_inlier_range(values: np.ndarray, percent: float) -> ValueRange:
    """Return the range of `values`, less those far beyond the `percent` percentile at each end."""
    low, high = np.percentile(values, (percent, 100 - percent)).tolist()
    inliers = values[abs(values - (low + high) / 2) <= high - low]
    return ValueRange(float(inliers.min()), float(inliers.max()))
