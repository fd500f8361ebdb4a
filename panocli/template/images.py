"""The picture that is searched, with its reduced copies."""

import math
from functools import cached_property

import cv2
import numpy as np

from panocli.errors import InputError

GREY = -1  # the plane that is no colour channel
_SAMPLED_ROWS = 300
_LONG_RUN, _SHORT_RUN = 47, 15  # pixels
_FLAT_SHARE, _SHARP_SHARE, _SHARP_STEP = 0.15, 0.08, 30


def as_channels(array: np.ndarray, name: str) -> np.ndarray:
    """A grey, RGB or RGBA array as (rows, columns, channels)."""
    array = np.asarray(array)
    shaped = array[..., None] if array.ndim == 2 else array
    if array.dtype != np.uint8 or shaped.ndim != 3 or shaped.shape[2] not in (1, 3, 4):
        raise InputError(
            f"the {name} must be a grey, RGB or RGBA array of uint8, "
            f"not {array.dtype} of shape {array.shape}"
        )
    if not array.size:
        raise InputError(f"the {name} is empty")
    return np.ascontiguousarray(shaped)


def without_colour(pixels: np.ndarray) -> np.ndarray:
    return pixels if pixels.shape[2] == 1 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)[..., None]


def plane_of(pixels: np.ndarray, index: int) -> np.ndarray:
    if index == GREY or pixels.shape[2] == 1:
        return without_colour(pixels)
    return pixels[..., index : index + 1].copy()


def has_colour(pixels: np.ndarray) -> bool:
    return any((pixels[..., k] != pixels[..., 0]).any() for k in range(1, pixels.shape[2]))


def resized(pixels: np.ndarray, size: np.ndarray, enlarge: int = cv2.INTER_CUBIC) -> np.ndarray:
    """At the whole size nearest to (width, height), and at least 1x1."""
    width, height = (max(1, round(side)) for side in size)
    how = cv2.INTER_AREA if width * height < math.prod(pixels.shape[:2]) else enlarge
    result = cv2.resize(pixels, (width, height), interpolation=how)
    return result.reshape(height, width, *pixels.shape[2:])


def smoothed(pixels: np.ndarray, width: float) -> np.ndarray:
    blurred = cv2.GaussianBlur(pixels, (0, 0), width, borderType=cv2.BORDER_REPLICATE)
    return blurred.reshape(pixels.shape)


def half_octave(zoom: float) -> float:
    """The nearest zoom of the pyramid, whose few levels all templates share."""
    return 2 ** (round(2 * math.log2(zoom)) / 2)


class Pyramid:
    """A uint8 picture of 1 or 3 channels, and the resized copies made of it so far."""

    def __init__(self, pixels: np.ndarray, shows_colour: bool = False) -> None:
        """`shows_colour` says that it would have colours if the scene had any."""
        self.pixels, self.shows_colour = pixels, shows_colour
        self._planes: dict[int, Pyramid] = {}
        self.size = np.array(pixels.shape[1::-1], float)
        self._levels = {1.0: pixels}

    @classmethod
    def from_array(cls, array: np.ndarray) -> Pyramid:
        pixels = as_channels(array, "picture")
        if pixels.shape[2] == 4:  # seen on white paper
            alpha = cv2.merge([pixels[..., 3]] * 3)
            pixels = 255 - cv2.multiply(255 - pixels[..., :3], alpha, scale=1 / 255)
        return cls(pixels if has_colour(pixels) else without_colour(pixels), pixels.shape[2] > 1)

    def plane(self, index: int = GREY) -> Pyramid:
        if self.pixels.shape[2] == 1:
            return self
        if index not in self._planes:
            self._planes[index] = Pyramid(plane_of(self.pixels, index))
        return self._planes[index]

    @cached_property
    def sample(self) -> np.ndarray:
        """Some of its rows, in grey."""
        return self.plane().pixels[:: max(1, int(self.size[1] // _SAMPLED_ROWS)), :, 0].copy()

    @cached_property
    def is_flat(self) -> bool:
        """Much of it is free of noise and texture, as in screenshots, drawings and some skies."""
        return bool((self._steps(_LONG_RUN) == 0).mean() >= _FLAT_SHARE)

    @cached_property
    def is_rendered(self) -> bool:
        """Its flat parts end at sharp edges, which no lens leaves."""
        flat, sharp = self._steps(_SHORT_RUN) == 0, self._steps(5) > _SHARP_STEP
        reach = _SHORT_RUN // 2 + 1
        ends = (flat[:, :-1] & ~flat[:, 1:])[:, : 1 - reach]
        return self.is_flat and bool(sharp[:, reach:][ends].sum() >= _SHARP_SHARE * ends.sum())

    def _steps(self, run: int) -> np.ndarray:
        """The range of levels in each run of this many pixels."""
        return cv2.morphologyEx(self.sample, cv2.MORPH_GRADIENT, np.ones((1, run), np.uint8))

    def level(self, zoom: float) -> tuple[np.ndarray, np.ndarray]:
        """The picture at about this zoom, and the exact zooms along x and y."""
        if zoom not in self._levels:
            self._levels[zoom] = resized(self.pixels, self.size * zoom)
        pixels = self._levels[zoom]
        return pixels, np.array(pixels.shape[1::-1]) / self.size
