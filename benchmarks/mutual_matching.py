"""Time the nearest-neighbour kernel against NumPy and OpenCV, on one thread.

Usage: mutual_matching.py [KEYPOINT_COUNT ...]

Each method finds the mutual nearest neighbours and the second nearest distance for the ratio test.
"""

import sys
import timeit
from functools import partial

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from panocli.cues.keypoints.nearest_neighbours import find_nearest_neighbours

# `group`, its rematching, and the keypoints cue by default and as published.
KEYPOINT_COUNTS = (700, 2000, 3000, 10_000)
BLOCK_SIZE = 256
REPEAT_COUNT = 7

type Matches = tuple[np.ndarray, np.ndarray]  # (n,) mutual mask and (n,) second similarities


def match_with_kernel(sources: np.ndarray, targets: np.ndarray) -> Matches:
    neighbours = find_nearest_neighbours(sources, targets, BLOCK_SIZE)
    is_mutual = neighbours.source_indices[neighbours.target_indices] == np.arange(len(sources))
    return is_mutual, neighbours.second_similarities


def match_with_numpy(sources: np.ndarray, targets: np.ndarray) -> Matches:
    """Test mutuality by value, which avoids the slow `argmax` along columns."""
    target_indices = np.empty(len(sources), int)
    row_max = np.empty(len(sources), np.float32)
    row_second_max = np.empty(len(sources), np.float32)
    column_max = np.zeros(len(targets), np.float32)
    for start in range(0, len(sources), BLOCK_SIZE):
        rows = slice(start, start + BLOCK_SIZE)
        block = sources[rows] @ targets.T
        np.maximum(column_max, block.max(0), out=column_max)
        target_indices[rows] = block.argmax(1)
        maximum_cells = np.arange(len(block)), target_indices[rows]
        row_max[rows] = block[maximum_cells]
        block[maximum_cells] = 0
        row_second_max[rows] = block.max(1)
    return row_max == column_max[target_indices], row_second_max


def match_with_opencv(sources: np.ndarray, targets: np.ndarray) -> Matches:
    """Use `batchDistance`, which is `BFMatcher` without a Python object for each match."""
    search = partial(cv2.batchDistance, dtype=cv2.CV_32F, normType=cv2.NORM_L2SQR)
    squared_distances, forward = search(sources, targets, K=2)
    _, backward = search(targets, sources, K=1)
    return backward[forward[:, 0], 0] == np.arange(len(sources)), 1 - squared_distances[:, 1] / 2


def main(keypoint_counts: list[int]) -> None:
    rng = np.random.default_rng(0)
    for keypoint_count in keypoint_counts:
        descriptors = rng.random((2, keypoint_count, 64), np.float32)
        descriptors /= np.linalg.norm(descriptors, axis=2, keepdims=True)
        expected_mask, expected_similarities = match_with_kernel(*descriptors)
        cells = []
        for match in (match_with_kernel, match_with_numpy, match_with_opencv):
            is_mutual, second_similarities = match(*descriptors)
            assert np.mean(is_mutual == expected_mask) > 0.99
            assert np.allclose(second_similarities, expected_similarities, atol=1e-5)
            seconds = min(
                timeit.repeat(partial(match, *descriptors), repeat=REPEAT_COUNT, number=1)
            )
            cells.append(f"{match.__name__.removeprefix('match_with_')} {1000 * seconds:.2f} ms")
        print(f"{keypoint_count:6} keypoints: {' | '.join(cells)}", flush=True)


if __name__ == "__main__":
    cv2.setNumThreads(1)
    with threadpool_limits(1):
        main([int(argument) for argument in sys.argv[1:] or KEYPOINT_COUNTS])
