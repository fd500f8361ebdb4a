"""Match one image's edge strips in another image by normalized cross-correlation."""

from typing import NamedTuple

import cv2
import numpy as np

from panocli.cues.pyramid import ImagePyramid
from panocli.images.correlation import CorrelationImage, NormalizedTemplate

# The bundled fusion was fitted with these values; changing one requires a new cue version.
# Lengths are in pixels of the 75x75 image.
_STRIP_WIDTH = 5
_STRIP_ROWS = slice(12, 63)  # which leaves a margin for a change of tilt
_VERTICAL_SCALES = (1.0, 0.92, 0.84, 1.09)
_MIN_DISPLACEMENT = 3  # a watermark or a frame matches at zero displacement
_PEAK_RADIUS = 3  # columns around the best match that are excluded from the second best
_BAND_PASS_SIGMAS = (0.6, 2)
_CONTRAST_SIGMA = 3
_NOISE_VARIANCE = 4  # grey levels squared
_LEFT, _RIGHT = range(2)


class StripDescriptor(NamedTuple):
    """An image as a search target, and its strips. Lists are indexed by `_LEFT` and `_RIGHT`."""

    ycrcb: np.ndarray  # (75, 75, 3)
    search_regions: list[CorrelationImage]  # where another image's strip of that side may lie
    templates: list[list[NormalizedTemplate]]  # the strip at each of _VERTICAL_SCALES
    colour_profiles: list[np.ndarray]  # the strip's colours from top to bottom


class _StripMatch(NamedTuple):
    score: float
    prominence: float  # the score minus the best score outside _PEAK_RADIUS
    chroma_difference: float  # log1p of the mean absolute difference


def describe_image(image: ImagePyramid, settings: object) -> StripDescriptor:
    ycrcb = image.quarter.astype(np.float32)
    filtered = _normalize_local_contrast(ycrcb[..., 0])
    strips = np.s_[_STRIP_ROWS, :_STRIP_WIDTH], np.s_[_STRIP_ROWS, -_STRIP_WIDTH:]
    return StripDescriptor(
        ycrcb,
        search_regions=[
            CorrelationImage(filtered[:, _MIN_DISPLACEMENT:, None]),
            CorrelationImage(filtered[:, :-_MIN_DISPLACEMENT, None]),
        ],
        templates=[
            [_create_template(filtered[strip], scale) for scale in _VERTICAL_SCALES]
            for strip in strips
        ],
        colour_profiles=[_compute_colour_profile(ycrcb[strip]) for strip in strips],
    )


def compare_pair(
    first: StripDescriptor, second: StripDescriptor, settings: object
) -> tuple[float, ...]:
    """Match the two facing strips in each left-right order, and return the better's features.

    They are 1 - the mean score, the lower score, the mean prominence and the chroma difference.
    """
    orders = [
        (_match_strip(left, _RIGHT, right), _match_strip(right, _LEFT, left))
        for left, right in ((first, second), (second, first))
    ]
    # Ties are broken by the matches themselves, so that the result is symmetric.
    matches = max(orders, key=lambda order: (order[0].score + order[1].score, sorted(order)))
    score, prominence, chroma_difference = np.mean(matches, axis=0).tolist()
    distance = min(max(1 - score, 0.0), 1.0)
    return distance, min(match.score for match in matches), prominence, chroma_difference


def _normalize_local_contrast(luma: np.ndarray) -> np.ndarray:
    """Divide a difference of Gaussians by its local RMS: sky above road would match anywhere."""
    fine, coarse = (cv2.GaussianBlur(luma, (0, 0), sigma) for sigma in _BAND_PASS_SIGMAS)
    band_pass = fine - coarse
    variance = cv2.GaussianBlur(band_pass**2, (0, 0), _CONTRAST_SIGMA)
    return 32 * band_pass / np.sqrt(variance + _NOISE_VARIANCE)


def _create_template(strip: np.ndarray, vertical_scale: float) -> NormalizedTemplate:
    strip = cv2.resize(strip, (_STRIP_WIDTH, round(len(strip) * vertical_scale)))
    return NormalizedTemplate(strip[..., None], np.ones_like(strip))


def _compute_colour_profile(strip: np.ndarray) -> np.ndarray:
    return cv2.resize(strip, (1, 8), interpolation=cv2.INTER_AREA)


def _match_strip(source: StripDescriptor, side: int, target: StripDescriptor) -> _StripMatch:
    """Find the strip on `side` of `source` in `target`, at the best vertical scale."""
    region = target.search_regions[side]
    candidates = [(region.correlate(template), template) for template in source.templates[side]]
    score_map, template = max(candidates, key=lambda candidate: candidate[0].max())
    _, score, _, (x, y) = cv2.minMaxLoc(score_map)
    peak_columns = np.s_[max(x - _PEAK_RADIUS, 0) : x + _PEAK_RADIUS + 1]
    second_best_score = np.delete(score_map.max(axis=0), peak_columns).max()
    if side == _LEFT:
        x += _MIN_DISPLACEMENT
    matched_pixels = target.ycrcb[y : y + len(template.weights), x : x + _STRIP_WIDTH]
    differences = abs(_compute_colour_profile(matched_pixels) - source.colour_profiles[side])
    chroma_difference = np.log1p(differences[..., 1:].mean())
    return _StripMatch(score, score - float(second_best_score), float(chroma_difference))
