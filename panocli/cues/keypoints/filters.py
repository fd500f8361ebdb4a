"""Filter a homography's inliers by rotation, by clumping and by slope.

Each filter takes (n, 5) `matches`, whose rows are x, y, x', y' and the unsigned rotation in
degrees, and `indices` into them. It moves those it retains to the front, and returns their count.
"""

import numpy as np

from panocli.cues.pyramid import IMAGE_SIZE
from panocli.kernels import kernel

# As the 2011 winners published them.
_ANGLE_TOLERANCE = 5  # degrees
_CLUMP_RADIUS = 11  # pixels
_NEIGHBOURHOOD_RADIUS = 33  # pixels
_MAX_NEIGHBOURHOOD_RATIO = 1.25  # of its points to the clump's, for the clump to be isolated


@kernel
def filter_by_rotation(matches: np.ndarray, indices: np.ndarray) -> int:
    """Retain the matches within `_ANGLE_TOLERANCE` of the modal rotation."""
    histogram = np.zeros(181, np.int32)
    mode = 0
    for index in indices:
        degrees = int(matches[index, 4])
        histogram[degrees] += 1
        if histogram[degrees] > histogram[mode]:
            mode = degrees
    retained_count = 0
    for index in indices:
        if abs(matches[index, 4] - (mode + 0.5)) <= _ANGLE_TOLERANCE:
            indices[retained_count] = index
            retained_count += 1
    return retained_count


@kernel
def filter_isolated_clumps(matches: np.ndarray, indices: np.ndarray, x_column: int) -> int:
    """Reduce each isolated clump of points to one. `x_column`, 0 or 2, selects the image."""
    is_dropped = np.zeros(len(indices), np.bool_)
    squared_distances = np.empty(len(indices), np.float32)
    for i in range(len(indices)):
        if is_dropped[i]:
            continue
        clump_size = 0
        neighbourhood_size = 0
        for j in range(len(indices)):
            dx = matches[indices[j], x_column] - matches[indices[i], x_column]
            dy = matches[indices[j], x_column + 1] - matches[indices[i], x_column + 1]
            squared_distances[j] = dx * dx + dy * dy
            clump_size += squared_distances[j] <= _CLUMP_RADIUS**2
            neighbourhood_size += squared_distances[j] <= _NEIGHBOURHOOD_RADIUS**2
        if clump_size > 2 and neighbourhood_size <= _MAX_NEIGHBOURHOOD_RATIO * clump_size:
            for j in range(len(indices)):
                is_dropped[j] |= j != i and squared_distances[j] <= _CLUMP_RADIUS**2
    retained_count = 0
    for i in range(len(indices)):
        if not is_dropped[i]:
            indices[retained_count] = indices[i]
            retained_count += 1
    return retained_count


@kernel
def filter_by_slope(matches: np.ndarray, indices: np.ndarray) -> int:
    """Retain the matches whose slope is within one standard deviation of the mean.

    The slope is that of the match's line when the images lie side by side. All matches are
    retained if the standard deviation is below `_ANGLE_TOLERANCE`.
    """
    slopes = np.empty(len(indices))
    mean = 0.0
    mean_square = 0.0
    for i, index in enumerate(indices):
        dy = matches[index, 3] - matches[index, 1]
        slopes[i] = np.degrees(np.arctan2(dy, IMAGE_SIZE + matches[index, 2] - matches[index, 0]))
        mean += slopes[i] / len(indices)
        mean_square += slopes[i] ** 2 / len(indices)
    standard_deviation = np.sqrt(max(mean_square - mean * mean, 0.0))
    retained_count = 0
    for i in range(len(indices)):
        if standard_deviation < _ANGLE_TOLERANCE or abs(slopes[i] - mean) <= standard_deviation:
            indices[retained_count] = indices[i]
            retained_count += 1
    return retained_count
