"""Detect determinant-of-Hessian keypoints, both blobs and saddles, at five scales."""

from typing import NamedTuple

import cv2
import numpy as np

from panocli.cues.keypoints.descriptors import compute_descriptors

# The bundled grouping model was fitted with these values. They link as many images as SIFT does,
# in a sixth of its time.
WORKING_PIXEL_COUNT = 132_000  # of the finest level, at any aspect ratio
DEFAULT_KEYPOINT_COUNT = 700
MAX_KEYPOINTS = 2000  # those beyond the default count serve only for rematching
_LEVEL_COUNT = 5
_SCALE_STEP = 2**0.5
_LEVEL_WEIGHTS = _SCALE_STEP ** (-1.3 * np.arange(_LEVEL_COUNT))  # relative keypoint counts
_BLUR_SIGMA = 1.6  # pixels
_MIN_RESPONSE = 0.08  # grey levels per square pixel; JPEG noise in a sky stays below it
_SUPPRESSION_WINDOW = np.ones((5, 5), np.uint8)
_BORDER_WIDTH = 3
# Responses are divided by (local mean + offset) ** exponent, so that one highly textured region
# does not take every keypoint.
_NORMALIZATION_WINDOW = (41, 41)
_NORMALIZATION_OFFSET = 0.15
_NORMALIZATION_EXPONENT = 0.7


class Keypoints(NamedTuple):
    """The keypoints of one image."""

    coordinates: np.ndarray  # (n, 3): x and y in pixels from the centre, and radians of orientation
    descriptors: np.ndarray  # (n, 64), of unit length


def detect_keypoints(grey: np.ndarray) -> Keypoints:
    """Detect and describe keypoints in a uint8 image of about `WORKING_PIXEL_COUNT` pixels.

    The levels are interleaved, so that any prefix holds the strongest keypoints of each.
    """
    image_size = np.array(grey.shape[::-1])
    level_image = grey
    coordinates = []
    descriptors = []
    ranks = []
    for level, fraction in enumerate(_LEVEL_WEIGHTS / _LEVEL_WEIGHTS.sum()):
        level_size = np.maximum(image_size / _SCALE_STEP**level, 1).round().astype(int)
        if level:
            level_image = cv2.resize(level_image, level_size)
        points = _find_hessian_maxima(level_image, int(MAX_KEYPOINTS * fraction))
        angles, level_descriptors = compute_descriptors(level_image, points)
        centred_points = ((points + 0.5) / level_size - 0.5) * image_size
        coordinates.append(np.column_stack([centred_points, np.radians(angles)]))
        descriptors.append(level_descriptors)
        ranks.append(np.arange(len(points)) / fraction)
    order = np.argsort(np.concatenate(ranks), kind="stable")
    return Keypoints(
        np.concatenate(coordinates, dtype=np.float32)[order], np.concatenate(descriptors)[order]
    )


def _find_hessian_maxima(grey: np.ndarray, max_count: int) -> np.ndarray:
    """Return the (n, 2) x, y of the strongest local maxima of |det(Hessian)|, strongest first."""
    blurred = cv2.GaussianBlur(grey.astype(np.float32), (0, 0), _BLUR_SIGMA)
    dxx, dyy, dxy = (cv2.Sobel(blurred, -1, *order, ksize=1) for order in ((2, 0), (0, 2), (1, 1)))
    response = np.sqrt(abs(dxx * dyy - dxy * dxy / 16))
    is_maximum = (response >= cv2.dilate(response, _SUPPRESSION_WINDOW)) & (
        response > _MIN_RESPONSE
    )
    is_maximum[:_BORDER_WIDTH] = is_maximum[-_BORDER_WIDTH:] = False
    is_maximum[:, :_BORDER_WIDTH] = is_maximum[:, -_BORDER_WIDTH:] = False
    y, x = np.divmod(np.flatnonzero(is_maximum), is_maximum.shape[1])
    local_means = cv2.blur(response, _NORMALIZATION_WINDOW)[y, x]
    scores = response[y, x] / (local_means + _NORMALIZATION_OFFSET) ** _NORMALIZATION_EXPONENT
    order = np.argsort(-scores, kind="stable")[:max_count]
    return np.column_stack([x[order], y[order]]).astype(np.int32)
