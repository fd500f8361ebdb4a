"""Describe an image by the HOG of its horizontal bands and of its vertical strips."""

from typing import Any, NamedTuple

import numpy as np

from panocli.cues.hellinger import to_hellinger_distance
from panocli.cues.pyramid import IMAGE_SIZE, ImagePyramid
from panocli.hog.dense import dense_hog

_HALF_SIZE = IMAGE_SIZE // 2
# The bundled fusion was fitted with these values; changing one requires a new cue version.
_PROFILE_BAND_COUNT = 15
_TEXTURE_BAND_COUNT = 5
_STRIP_UNIT = (6, 5)  # height and width, in pixels of the half-size image
_STRIP_COUNT = _HALF_SIZE // _STRIP_UNIT[1] - 1

# Each diagonal of the strip-by-strip similarity matrix is one horizontal shift.
_SHIFT_INDICES = (
    np.arange(_STRIP_COUNT)[:, None] - np.arange(_STRIP_COUNT) + _STRIP_COUNT - 1
).ravel()
# Each shift counts one more strip, of similarity 0, since narrow overlaps match by chance.
_OVERLAP_WIDTHS = np.bincount(_SHIFT_INDICES) + 1


class GradientDescriptor(NamedTuple):
    """Vectors of at most unit length, so that a dot product is a similarity."""

    profile: np.ndarray  # the distribution of gradient magnitude over bands and orientations
    texture: np.ndarray  # each band's orientations at full resolution, normalized for contrast
    strips: np.ndarray  # (_STRIP_COUNT, dimension): each vertical strip's centred HOG


def describe_image(image: ImagePyramid, settings: object) -> GradientDescriptor:
    luma = np.ascontiguousarray(image.half[:, :, 0])
    profile = _compute_root_hog(
        luma, unit=(_HALF_SIZE // _PROFILE_BAND_COUNT, _HALF_SIZE), window=(_PROFILE_BAND_COUNT, 1)
    )
    texture = _compute_root_hog(
        image.grey,
        unit=(IMAGE_SIZE // _TEXTURE_BAND_COUNT, IMAGE_SIZE),
        window=1,
        gradient="forward",
    )
    cells = _compute_root_hog(luma, unit=_STRIP_UNIT, window=2, cell=(1, 2))
    cells -= cells.mean(axis=2, keepdims=True)
    cells -= cells.mean(axis=1, keepdims=True) / 2  # the horizon is common to all strips
    strips = cells.transpose(1, 0, 2).reshape(_STRIP_COUNT, -1)
    strips /= np.linalg.norm(strips, axis=1, keepdims=True) + 1e-6
    return GradientDescriptor(profile.ravel(), texture.ravel() / _TEXTURE_BAND_COUNT**0.5, strips)


def compare_pair(
    first: GradientDescriptor, second: GradientDescriptor, settings: object
) -> tuple[float, ...]:
    """Return the Hellinger distances of the profiles and of the textures, then two similarities.

    These are the strips' mean similarity at the best horizontal shift, and over all strip pairs.
    """
    similarities = (first.strips @ second.strips.T).ravel()
    best_shift_similarity = (np.bincount(_SHIFT_INDICES, similarities) / _OVERLAP_WIDTHS).max()
    return (
        to_hellinger_distance(float(first.profile @ second.profile)),
        to_hellinger_distance(float(first.texture @ second.texture)),
        float(best_shift_similarity),
        float(similarities.sum()) / len(similarities),
    )


def _compute_root_hog(grey: np.ndarray, **options: Any) -> np.ndarray:
    return dense_hog(grey, "shog", norm="l1-sqrt", **options)
