"""Find the exact nearest neighbours between two sets of descriptors, in both directions."""

from typing import NamedTuple

import numpy as np
from numpy import int32

from panocli.kernels import kernel


class NearestNeighbours(NamedTuple):
    """The neighbours between n source and m target descriptors. Ties go to the lowest index."""

    target_indices: np.ndarray  # (n,) the nearest target of each source
    similarities: np.ndarray  # (n,) to that target
    second_similarities: np.ndarray  # (n,) to the second nearest, for the ratio test
    source_indices: np.ndarray  # (m,) the nearest source of each target
    reverse_similarities: np.ndarray  # (m,) to that source


def find_nearest_neighbours(
    sources: np.ndarray, targets: np.ndarray, block_size: int
) -> NearestNeighbours:
    """Search (n, d) `sources` and (m, d) `targets`: non-negative float32 rows of unit length.

    The nearest unit vector has the largest dot product, so one matrix product serves both
    directions. Only `block_size` rows of it are in memory at a time.
    """
    neighbours = NearestNeighbours(
        target_indices=np.empty(len(sources), np.int32),
        similarities=np.empty(len(sources), np.float32),
        second_similarities=np.empty(len(sources), np.float32),
        source_indices=np.zeros(len(targets), np.int32),
        reverse_similarities=np.zeros(len(targets), np.float32),
    )
    # Non-negative floats sort like their bit patterns, and integer maxima vectorize.
    integer_views = [array.view(np.int32) for array in neighbours]
    for start in range(0, len(sources), block_size):
        block = sources[start : start + block_size] @ targets.T
        _update_maxima(block.view(np.int32), start, *integer_views)
    return neighbours


@kernel
def _update_maxima(
    block: np.ndarray,
    first_row: int,
    row_argmax: np.ndarray,
    row_max: np.ndarray,
    row_second_max: np.ndarray,
    column_argmax: np.ndarray,
    column_max: np.ndarray,
) -> None:
    """Update the maxima of a non-negative int32 matrix with `block`, its rows from `first_row`.

    benchmarks/mutual_matching.py times this against NumPy and OpenCV.
    """
    column_count = np.uint64(block.shape[1])
    for i in range(len(block)):
        row = int32(first_row + i)
        maximum = int32(0)
        for j in range(column_count):
            value = block[i, j]
            maximum = max(maximum, value)
            column_argmax[j] = max(column_argmax[j], row if value > column_max[j] else int32(0))
            column_max[j] = max(column_max[j], value)
        second_maximum = int32(0)
        tie_count = int32(0)
        argmax = int32(column_count)
        for j in range(column_count):
            is_maximum = block[i, j] == maximum
            second_maximum = max(second_maximum, int32(0) if is_maximum else block[i, j])
            tie_count = int32(tie_count + is_maximum)
            argmax = min(argmax, int32(j) if is_maximum else int32(column_count))
        row_argmax[row] = argmax
        row_max[row] = maximum
        row_second_max[row] = maximum if tie_count > 1 else second_maximum
