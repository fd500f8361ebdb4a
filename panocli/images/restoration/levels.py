"""Estimate one tone curve for a hazy or dark series, so that its images stay comparable."""

import cv2
import numpy as np

# These five are in grey levels. Nine daylight series in ten exceed _MIN_RANGE, and get no stretch.
_MIN_RANGE = 160
_TARGET_BLACK = 15  # about the black point of a daylight series
_TARGET_WHITE = 240  # about its white point
_MIN_MEDIAN = 45  # a darker series gets a gamma correction
_TARGET_MEDIAN = 100
# Beyond these two, a corrected image is mostly noise.
_MAX_GAIN = 5
_MIN_GAMMA = 0.35
_QUANTILES = np.array([0.005, 0.5, 0.995])  # the black point, the median and the white point


def estimate_tone_curve(luma: np.ndarray) -> np.ndarray | None:
    """Return a (256,) uint8 lookup table: a linear contrast stretch, then a gamma correction.

    `luma` is a uint8 sample of the series' pixels. Return None if it needs neither step.
    """
    histogram = cv2.calcHist([luma.reshape(1, -1)], [0], None, [256], [0, 256]).ravel()
    black, median, white = np.searchsorted(histogram.cumsum(), _QUANTILES * luma.size).tolist()
    if white - black >= _MIN_RANGE and median >= _MIN_MEDIAN:
        return None
    curve = np.arange(256.0)
    if white - black < _MIN_RANGE:
        gain = min((_TARGET_WHITE - _TARGET_BLACK) / max(white - black, 1), _MAX_GAIN)
        curve = (curve - (black + white) / 2) * gain + (_TARGET_BLACK + _TARGET_WHITE) / 2
    curve = curve.clip(0, 255) / 255
    if 255 * curve[median] < _MIN_MEDIAN:  # a night scene, whose lights keep its range wide
        gamma = np.log(_TARGET_MEDIAN / 255) / np.log(max(curve[median], 1 / 255))
        curve **= max(gamma, _MIN_GAMMA)
    return (255 * curve).round().astype(np.uint8)
