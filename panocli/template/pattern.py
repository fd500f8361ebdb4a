"""The template: its pixels, which of them count, and where its figure lies on its ground."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from panocli.errors import InputError
from panocli.images.boxes import Pose
from panocli.template.images import GREY, as_channels, has_colour, plane_of, resized

FLAT_SPREAD = 0.25  # grey levels: less than rounding leaves
INK_SPREAD = 8  # grey levels; a transparent template with less has only its outline to go by
PALE_INK = 170  # two thirds of white: paler ink is first taken to lie on a dark ground
TRANSLUCENT = 0.9  # a watermark takes its colours from what lies under it
MARGIN = 3  # pixels of ground that count around a figure
PLAIN_RIM = 0.55  # the share of a template's rim that must be of one colour, to be a ground
LEAST_GREY = 0.3  # of a colour channel's contrast; with less, that channel is searched instead


def _blend(pixels: np.ndarray, mask: np.ndarray, background: np.ndarray | float) -> np.ndarray:
    return (background + mask[..., None] * (pixels - background)).astype(np.float32)


def pure(mask: np.ndarray) -> np.ndarray:
    """Weights that leave out the edge of a mask, where an unknown ground is mixed in."""
    return (mask / max(mask.max(), 1e-6)) ** 8


def _spreads(pixels: np.ndarray, mask: np.ndarray) -> np.ndarray:
    return pixels[mask >= mask.max() / 2].std(axis=0)


@dataclass(eq=False)
class Template:
    pixels: np.ndarray  # float32 in 0..255, of 1 or 3 channels
    mask: np.ndarray  # in 0..1, of the pixels that count
    opacity: np.ndarray
    surround: np.ndarray  # the colour that stands in for the unknown ground, where it is clear
    shows_colour: bool = False  # it would have colours if the thing had any
    any_colour: bool = False  # a match may have other colours, and another contrast

    def __post_init__(self) -> None:
        self.size = np.array(self.mask.shape[::-1], float)
        self.side = math.sqrt(self.mask.size)

    @classmethod
    def from_array(cls, array: np.ndarray) -> Template:
        array = as_channels(array, "template")
        pixels = array[..., :3].astype(np.float32)
        opacity = np.ones(array.shape[:2], np.float32)
        if array.shape[2] == 4:
            opacity *= array[..., 3] / 255
        if not opacity.any():
            raise InputError("the template is wholly transparent")
        kind = array.shape[2] > 1, bool(opacity.max() < TRANSLUCENT)
        opacity /= opacity.max()
        if not has_colour(pixels[opacity > 0][None]):
            pixels = pixels[..., :1]
        inside = cv2.erode(opacity, None, borderType=cv2.BORDER_CONSTANT, borderValue=0)
        rim = np.average(pixels, (0, 1), opacity - inside).astype(np.float32)
        template = cls(_blend(pixels, opacity, rim), opacity, opacity, rim, *kind)
        if template.is_ink:
            template = template.on_ground(255 if rim.mean() < PALE_INK else 0)
        if template.is_flat:
            raise InputError("the template is flat: one colour holds nothing to look for")
        return template

    @cached_property
    def is_transparent(self) -> bool:
        return bool(self.opacity.min() < 0.5)

    @cached_property
    def is_ink(self) -> bool:
        """Of nearly one colour on a clear ground, so that only its outline tells it."""
        return self.is_transparent and _spreads(self.pixels, pure(self.opacity)).max() < INK_SPREAD

    @cached_property
    def is_flat(self) -> bool:
        return bool(_spreads(self.pixels, self.mask).max() < FLAT_SPREAD)

    @cached_property
    def clearest_plane(self) -> int:
        """Grey, unless its colours differ in little but hue."""
        spreads = _spreads(self.pixels, self.mask)
        grey = _spreads(plane_of(self.pixels, GREY), self.mask)[0]
        return GREY if grey >= LEAST_GREY * spreads.max() else int(spreads.argmax())

    def plane(self, index: int = GREY, mask: np.ndarray | None = None) -> Template:
        pixels, surround = (plane_of(v, index) for v in (self.pixels, self.surround[None, None]))
        mask = self.mask if mask is None else mask
        return replace(self, pixels=pixels, mask=mask, surround=surround[0, 0])

    def on_ground(self, level: float, margin: int = MARGIN) -> Template:
        """As it looks on a ground of this grey, of which `margin` pixels around it count."""
        pixels = self.pixels + (1 - self.opacity[..., None]) * (np.float32(level) - self.surround)
        mask = cv2.dilate((self.opacity > 0.1).astype(np.float32), None, iterations=margin)
        return replace(self, pixels=pixels, mask=mask, surround=np.full_like(self.surround, level))

    def inverted(self) -> Template:
        """Dark for light."""
        pixels, surround = 255 - self.pixels, 255 - self.surround
        return replace(self, pixels=pixels, surround=surround, any_colour=True)

    @cached_property
    def ground(self) -> tuple[np.ndarray, float] | None:
        """The colour of a plain ground around the figure, and how far noise moves it."""
        if self.is_transparent or self.size.min() < 3 * MARGIN:
            return None
        rim = np.concatenate([*self.pixels[[0, -1]], *self.pixels[:, [0, -1]].swapaxes(0, 1)])
        colour = np.median(rim, 0)
        apart = abs(rim - colour).max(1)
        tolerance = 4 + 4 * float(np.percentile(apart, 100 * PLAIN_RIM))
        contrast = np.percentile(abs(self.pixels - colour).max(2), 99.5)
        return (colour, tolerance) if tolerance < contrast / 2 else None

    @property
    def is_artwork(self) -> bool:
        """It shows one thing on a plain or a clear ground."""
        return self.is_transparent or self.ground is not None

    @property
    def is_drawn(self) -> bool:
        """It is artwork, or it fills its frame but for corners of one exact colour."""
        corners = self.pixels[[0, 0, -1, -1], [0, -1, 0, -1]]
        return self.is_artwork or len(np.unique(corners, axis=0)) <= 2

    @cached_property
    def outline(self) -> np.ndarray:
        """(n, 2) from its centre: a convex polygon round all but a plain or a clear ground."""
        marked = self.opacity > 0.1
        if self.ground:
            smooth = np.atleast_3d(cv2.blur(self.pixels, (3, 3)))
            apart = abs(smooth - self.ground[0]).max(2) > 0.7 * self.ground[1]
            marked = apart if apart.any() else marked
        centres = cv2.convexHull(cv2.findNonZero(marked.astype(np.uint8)))
        corners = (centres + np.array([[0, 0], [0, 1], [1, 0], [1, 1]])).astype(np.float32)
        return cv2.convexHull(corners.reshape(-1, 2))[:, 0] - self.size / 2

    @cached_property
    def figure(self) -> np.ndarray:
        """The mask, without the ground away from the figure, where neighbours may lie."""
        if not self.ground:
            return self.mask
        filled = np.zeros(self.mask.shape, np.uint8)
        cv2.fillConvexPoly(filled, (self.outline + self.size / 2 - 0.5).round().astype(int), 1)
        return self.mask * cv2.dilate(filled, None, iterations=MARGIN - 2)

    def scaled(self, scale: float) -> tuple[np.ndarray, np.ndarray]:
        """The pixels and the mask."""
        size = self.size * scale
        return resized(self.pixels, size), resized(self.mask, size).clip(0, 1)

    def render(self, pose: Pose, canvas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The pixels and the mask in this pose, centred on a canvas of (width, height)."""
        pixels, mask = self.scaled(pose.scale)
        width, height = map(int, canvas)
        turn = pose._replace(scale=1).to_matrix()
        shift = (canvas - 1) / 2 - turn @ (np.array(mask.shape[::-1]) - 1) / 2
        matrix = np.column_stack([turn, shift])
        ground = self.surround.tolist()
        pixels = cv2.warpAffine(pixels, matrix, (width, height), borderValue=ground)
        return pixels.reshape(height, width, -1), cv2.warpAffine(mask, matrix, (width, height))
