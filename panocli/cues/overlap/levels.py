"""Search for each image's edges in the other image, at three levels: wide, thin and stacked.

If two images overlap, an edge of one lies inside the other. The edge is split into patches, each
is correlated separately, and their scores are summed along every line that a change of scale, tilt
and roll allows. A patch displaced by parallax loses only its own term of the sum.
"""

from itertools import chain
from typing import NamedTuple

import cv2
import numpy as np

from panocli.cues.overlap.search import PATCH_WIDTH, match_edge, pad_and_compute_inverse_norms
from panocli.cues.pyramid import ImagePyramid

# The bundled fusion was fitted with these values; changing one requires a new cue version.
_WIDE_SIZE = (56, 56)  # of the image for the wide and stacked levels
_MIN_DISPLACEMENT = 3  # pixels of that image; a nearer match is a watermark or a car's bonnet
_WIDE_SEARCH_WIDTH = _WIDE_SIZE[0] - PATCH_WIDTH - _MIN_DISPLACEMENT
_THIN_SIZE = (150, 96)  # width and height
_THIN_SEARCH_WIDTH = 20
# The band-pass filter: a Gaussian blur, minus a fraction of a box blur.
_BLUR_SIGMA = 0.6
_SHADING_KERNEL_SIZE = (7, 7)
_SHADING_FRACTION = 0.8
_DISTANCE_DECAY = 3  # distance = exp(-_DISTANCE_DECAY * score)


class SearchLevel(NamedTuple):
    """An image prepared for `match_edge` at one resolution and orientation."""

    luma: np.ndarray  # (width, padded height), band-pass filtered
    inverse_norms: np.ndarray  # of the patch that starts at each pixel of `luma`
    ycrcb: np.ndarray  # (height, width, 3)
    search_width: int  # columns, from the facing side, in which an edge is searched for


class _EdgeMatch(NamedTuple):
    """The result of `match_edge`."""

    score: float
    prominence: float
    depth: float
    shift: float
    chroma_difference: float


def describe_image(image: ImagePyramid, settings: object) -> list[SearchLevel]:
    """Return the wide, thin and stacked levels of `image`."""
    wide = cv2.resize(image.quarter, _WIDE_SIZE)
    return [
        _create_level(wide, _WIDE_SEARCH_WIDTH),
        _create_level(cv2.resize(image.half, _THIN_SIZE), _THIN_SEARCH_WIDTH),
        _create_level(cv2.transpose(wide), _WIDE_SEARCH_WIDTH),
    ]


def compare_pair(
    first: list[SearchLevel], second: list[SearchLevel], settings: object
) -> tuple[float, ...]:
    """Return the distance at the best level, then the six features of each level."""
    level_features = [_compare_level(*levels) for levels in zip(first, second, strict=True)]
    best_score = max(0, *map(_sum_edge_scores, level_features))
    return float(np.exp(-_DISTANCE_DECAY * best_score)), *chain(*level_features)


def _create_level(ycrcb: np.ndarray, search_width: int) -> SearchLevel:
    luma = cv2.transpose(cv2.extractChannel(ycrcb, 0)).astype(np.float32)
    luma = cv2.GaussianBlur(luma, (3, 3), _BLUR_SIGMA)
    # Low-frequency shading would match anywhere.
    luma -= cv2.blur(luma, _SHADING_KERNEL_SIZE) * _SHADING_FRACTION
    padded_luma, inverse_norms = pad_and_compute_inverse_norms(luma)
    return SearchLevel(padded_luma, inverse_norms, ycrcb, search_width)


def _compare_level(first: SearchLevel, second: SearchLevel) -> tuple[float, ...]:
    """Return the features of the left-right order with the higher score."""
    return max(_match_order(first, second), _match_order(second, first), key=_sum_edge_scores)


def _match_order(left: SearchLevel, right: SearchLevel) -> tuple[float, ...]:
    """Match each of the two facing edges in the other image, and return the level's features."""
    right_edge = _EdgeMatch(*match_edge(*left[:3], *right, True))
    left_edge = _EdgeMatch(*match_edge(*right[:3], *left, False))
    weaker, stronger = sorted([right_edge, left_edge])
    # In a true overlap, the two matches have equal depths and opposite shifts.
    disagreement = np.log1p(abs(stronger.depth - weaker.depth) + abs(stronger.shift + weaker.shift))
    return (
        stronger.score,
        weaker.score,
        stronger.prominence + weaker.prominence,
        disagreement,
        stronger.depth / left.search_width,
        stronger.chroma_difference,
    )


def _sum_edge_scores(level_features: tuple[float, ...]) -> float:
    return level_features[0] + level_features[1]
