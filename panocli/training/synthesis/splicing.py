"""Splice panoramas into new locations, so that a network cannot memorize its few real ones."""

from dataclasses import replace

import cv2
import numpy as np

from panocli.training.synthesis.views import Panorama

_FEATHER_DEGREES = 6  # the height of the band in which two panoramas are blended
# The sign of the region's elevation, the probability of replacing it, and the range of its
# boundary in degrees from the horizon.
_GROUND = (-1, 0.5, (2, 16))
_SKY = (1, 0.25, (6, 22))


def splice_panorama(
    panorama: Panorama, donors: list[Panorama], rng: np.random.Generator
) -> Panorama:
    """Return a copy of `panorama` whose ground and sky may each come from one of `donors`."""
    pixels = panorama.pixels.copy()
    height, width = pixels.shape[:2]
    elevations = np.linspace(panorama.top, panorama.bottom, height, dtype=np.float32)
    for sign, probability, boundary_range in (_GROUND, _SKY):
        if rng.random() >= probability:
            continue
        donor = donors[rng.integers(len(donors))].pixels
        donor = np.roll(cv2.resize(donor, (width, height)), rng.integers(width), axis=1)
        alpha = ((sign * elevations - rng.uniform(*boundary_range)) / _FEATHER_DEGREES).clip(0, 1)
        pixels[alpha == 1] = donor[alpha == 1]
        if (is_blended := (alpha > 0) & (alpha < 1)).any():
            weights = np.repeat(alpha[is_blended, None], width, axis=1)
            pixels[is_blended] = cv2.blendLinear(
                donor[is_blended], pixels[is_blended], weights, 1 - weights
            )
    return replace(panorama, pixels=pixels)
