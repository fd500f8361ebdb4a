"""Fit a homography by the 2011 winners' RANSAC, which filters the inliers in every iteration.

`matches` is a float32 (n, 5) array, with rows of x, y, x', y' and the rotation in degrees.
"""

import numpy as np

from panocli.cues.keypoints.filters import (
    filter_by_rotation,
    filter_by_slope,
    filter_isolated_clumps,
)
from panocli.cues.pyramid import IMAGE_SIZE
from panocli.kernels import kernel

# As the 2011 winners published them.
_REPROJECTION_THRESHOLDS = (3.0, 6.0, 4.0)  # pixels, for the successive fits of one iteration
_MIN_SINGULAR_VALUE = 1e-4
# The inlier counts for which the clump and slope filters apply.
_MIN_FILTERED_COUNT = 5
_MAX_FILTERED_COUNT = 99


@kernel
def find_inliers(matches: np.ndarray, max_iterations: int, stop_inlier_count: int) -> np.ndarray:
    """Return the indices of the largest inlier set, or the first of `stop_inlier_count` or more."""
    match_count = len(matches)
    match_columns = np.ascontiguousarray(matches.T)
    best_indices = np.empty(0, np.int64)
    indices = np.empty(match_count, np.int64)
    is_inlier = np.empty(match_count, np.bool_)
    homography = np.empty(9)
    equations = np.empty((8, 9))
    random_state = 1  # of a local MINSTD generator, so that a pair's result is reproducible
    for _ in range(max_iterations if match_count >= 4 else 0):
        for i in range(4):
            random_state = random_state * 48271 % 2147483647
            indices[i] = random_state * match_count >> 31
        count = 4 if _preserves_orientation(matches, indices) else 0
        for threshold in _REPROJECTION_THRESHOLDS:
            if count < 4 or not fit_homography(matches, indices[:count], equations, homography):
                count = 0
                break
            count = _select_inliers(match_columns, homography, threshold, is_inlier, indices)
            count = filter_by_rotation(matches, indices[:count])
            if _MIN_FILTERED_COUNT <= count <= _MAX_FILTERED_COUNT:
                count = filter_isolated_clumps(matches, indices[:count], 0)
                count = filter_isolated_clumps(matches, indices[:count], 2)
                count = filter_by_slope(matches, indices[:count])
        if count > len(best_indices):
            best_indices = indices[:count].copy()
            if count >= stop_inlier_count:
                break
    return best_indices


@kernel
def _preserves_orientation(matches: np.ndarray, sample: np.ndarray) -> bool:
    """Test whether each triangle of the four matches `sample` winds the same way in both images.

    Most samples imply a reflection or repeat a point, and this rejects them before any fit.
    """
    for i in range(4):
        a, b, c = sample[i], sample[(i + 1) % 4], sample[(i + 2) % 4]
        area_product = 1.0
        for x in (0, 2):
            ab_x, ab_y = matches[b, x] - matches[a, x], matches[b, x + 1] - matches[a, x + 1]
            ac_x, ac_y = matches[c, x] - matches[a, x], matches[c, x + 1] - matches[a, x + 1]
            area_product *= ab_x * ac_y - ac_x * ab_y
        if area_product <= 0:
            return False
    return True


@kernel
def fit_homography(
    matches: np.ndarray, indices: np.ndarray, equations: np.ndarray, homography: np.ndarray
) -> bool:
    """Fit the (9,) `homography` to `matches[indices]` by least squares, with its last entry 1.

    `equations` is an (8, 9) buffer for the normal equations. Return False if the fit is a
    reflection or nearly singular.
    """
    equations[:] = 0
    for index in indices:
        x, y = matches[index, 0] / IMAGE_SIZE, matches[index, 1] / IMAGE_SIZE
        for axis in range(2):
            target = matches[index, 2 + axis] / IMAGE_SIZE
            terms = (x, y, 1.0, -x * target, -y * target, target)
            columns = (3 * axis, 3 * axis + 1, 3 * axis + 2, 6, 7, 8)
            for i in range(5):
                for j in range(i, 6):
                    equations[columns[i], columns[j]] += terms[i] * terms[j]
    # The system is symmetric, so Gaussian elimination needs only its upper triangle.
    for pivot in range(8):
        if equations[pivot, pivot] < 1e-13:
            return False
        for row in range(pivot + 1, 8):
            factor = equations[pivot, row] / equations[pivot, pivot]
            for column in range(row, 9):
                equations[row, column] -= factor * equations[pivot, column]
    for row in range(7, -1, -1):
        residual = equations[row, 8]
        for column in range(row + 1, 8):
            residual -= equations[row, column] * homography[column]
        homography[row] = residual / equations[row, row]
    # Convert from normalized coordinates to pixels.
    homography[2] *= IMAGE_SIZE
    homography[5] *= IMAGE_SIZE
    homography[6] /= IMAGE_SIZE
    homography[7] /= IMAGE_SIZE
    homography[8] = 1.0
    return _is_valid_homography(homography)


@kernel
def _is_valid_homography(h: np.ndarray) -> bool:
    """Test that det(h) > 0, and that det(h) / |adj(h)| is at least `_MIN_SINGULAR_VALUE`.

    With the spectral norm, that ratio is the smallest singular value. The Frobenius norm serves,
    since the two are almost equal wherever `h` is nearly singular.
    """
    determinant = 0.0
    squared_norm = 0.0
    for row in range(3):
        for column in range(3):
            i1, i2 = 3 * ((row + 1) % 3), 3 * ((row + 2) % 3)
            j1, j2 = (column + 1) % 3, (column + 2) % 3
            cofactor = h[i1 + j1] * h[i2 + j2] - h[i1 + j2] * h[i2 + j1]
            squared_norm += cofactor * cofactor
            determinant += cofactor * h[column] * (row == 0)
    return determinant >= _MIN_SINGULAR_VALUE * np.sqrt(squared_norm) and determinant > 0


@kernel
def _select_inliers(
    match_columns: np.ndarray,
    homography: np.ndarray,
    threshold: float,
    is_inlier: np.ndarray,
    indices: np.ndarray,
) -> int:
    """Write the matches within `threshold` pixels to `indices`, and return their count.

    `match_columns` is the transpose of `matches`, and `is_inlier` an (n,) buffer.
    """
    h = homography.astype(np.float32)
    for i in range(len(is_inlier)):
        x, y = match_columns[0, i], match_columns[1, i]
        w = h[6] * x + h[7] * y + h[8]
        dx = h[0] * x + h[1] * y + h[2] - match_columns[2, i] * w
        dy = h[3] * x + h[4] * y + h[5] - match_columns[3, i] * w
        is_inlier[i] = dx * dx + dy * dy <= np.float32(threshold * threshold) * w * w
    inlier_count = 0
    for i in range(len(is_inlier)):
        indices[inlier_count] = i
        inlier_count += is_inlier[i]
    return inlier_count
