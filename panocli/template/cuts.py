"""What lies under a candidate: the picture's pixels, and the ground behind a clear template."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from panocli.template.candidates import Candidate
from panocli.template.images import Pyramid, half_octave, resized, smoothed
from panocli.template.pattern import Template, pure

_PLAIN = 8  # grey levels of roughness, over which a ground is taken to have a texture
_GROUND_REACH = 1.5  # pixels, over which such a ground is carried on under the template's edge


def cut_under(picture: Pyramid, template: Template, one: Candidate, size: np.ndarray) -> np.ndarray:
    """The picture under a candidate, turned to lie like the template, as float32 of this size."""
    _, centre, pose = one
    cell = pose.scale * float((template.size / size).max())
    zoom = min(1.0, half_octave(3 / cell))
    level, zooms = picture.level(zoom)
    fine = (size * math.ceil(cell * zoom - 0.15)).astype(int)  # then averaged, as a camera would
    turn = zooms[:, None] * pose.to_matrix() * template.size / fine
    matrix = np.column_stack([turn, centre * zooms - 0.5 - turn @ (fine - 1) / 2])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    cut = cv2.warpAffine(level, matrix, fine, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return resized(np.atleast_3d(cut).astype(np.float32), size)


class Ground(NamedTuple):
    colour: np.ndarray
    roughness: int  # grey levels, within which most of it keeps to that colour

    @property
    def is_plain(self) -> bool:
        return self.roughness <= _PLAIN


class Overlay:
    """A transparent template at one size, to be laid over the ground that a cut shows."""

    def __init__(self, template: Template, size: np.ndarray) -> None:
        self.clearness = 1 - resized(template.opacity, size).clip(0, 1)[..., None]
        self._own = resized(template.pixels, size) - self.clearness * template.surround
        self._showing = pure(self.clearness)
        self._clearest = self._showing[..., 0] >= self._showing.max() / 2

    def _behind(self, cut: np.ndarray) -> np.ndarray:
        return ((cut - self._own) / np.maximum(self.clearness, 0.05)).clip(0, 255)

    def ground(self, cut: np.ndarray) -> Ground:
        samples = self._behind(cut)[self._clearest]
        colour = np.sort(samples, 0)[len(samples) // 2].round()
        return Ground(colour, int(np.sort(abs(samples - colour).max(1))[len(samples) * 2 // 3]))

    def over(self, cut: np.ndarray, ground: Ground) -> np.ndarray:
        behind = ground.colour
        if not ground.is_plain:
            shown = self._behind(cut) * self._showing
            near = smoothed(shown, _GROUND_REACH) + 1e-3 * ground.colour
            near /= smoothed(self._showing, _GROUND_REACH) + 1e-3
            behind = shown + (1 - self._showing) * near
        return self._own + self.clearness * behind
