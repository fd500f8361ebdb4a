"""Index the unordered image pairs of a series, in the order of SciPy's condensed matrices."""

from functools import lru_cache
from math import isqrt

import numpy as np


@lru_cache(maxsize=128)
def get_pair_indices(image_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the first and the second image index of each pair: 0-1, 0-2, ..., 1-2, ..."""
    first, second = np.triu_indices(image_count, 1)
    return first, second


def select_pairs_among(image_mask: np.ndarray) -> np.ndarray:
    """Return a (pair_count,) mask of the pairs whose images are both in `image_mask`."""
    first, second = get_pair_indices(len(image_mask))
    return image_mask[first] & image_mask[second]


def get_image_count(pair_count: int) -> int:
    """Return the n for which n * (n - 1) / 2 equals `pair_count`."""
    return (1 + isqrt(1 + 8 * pair_count)) // 2


def to_square_matrix(pair_values: np.ndarray, image_count: int, diagonal: float = 0) -> np.ndarray:
    """Expand (pair_count,) `pair_values` to a symmetric (image_count, image_count) matrix."""
    first, second = get_pair_indices(image_count)
    matrix = np.full((image_count, image_count), diagonal, pair_values.dtype)
    matrix[first, second] = matrix[second, first] = pair_values
    return matrix
