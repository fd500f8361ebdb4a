"""Detect and describe FAST corners, and match them between two images."""

from typing import NamedTuple

import cv2
import numpy as np

from panocli.cues.keypoints import KeypointSettings
from panocli.cues.keypoints.descriptors import compute_descriptors
from panocli.cues.keypoints.nearest_neighbours import find_nearest_neighbours
from panocli.cues.keypoints.ransac import find_inliers
from panocli.cues.pyramid import ImagePyramid

_HALF_DISTANCE_INLIERS = 12  # the published inlier count for a distance of 0.5
_RESPONSE_WINDOW = (21, 21)  # pixels; a corner's response is divided by the mean in this window
_BLOCK_SIZE = 256  # rows of the similarity matrix in memory: 10 MB for 10,000 keypoints
_FLANN_KD_TREES = {"algorithm": 1, "trees": 4}
_FLANN_NORMS = {"l2": 1, "l1": 2}


class Keypoints(NamedTuple):
    """The keypoints of one image."""

    coordinates: np.ndarray  # (n, 3): x, y and the orientation in degrees
    descriptors: np.ndarray  # (n, 64), of unit length


def describe_image(image: ImagePyramid, settings: KeypointSettings) -> Keypoints:
    """Describe up to `settings.points` corners, the same fraction of each pyramid level's."""
    detector = cv2.FastFeatureDetector_create(settings.fast_threshold, nonmaxSuppression=False)
    levels = [image.grey]
    while len(levels) < settings.levels:
        levels.append(cv2.pyrDown(levels[-1]))
    corners_by_level = [
        np.reshape(cv2.KeyPoint_convert(detector.detect(grey)), (-1, 2)) for grey in levels
    ]
    fraction = min(settings.points / max(sum(map(len, corners_by_level)), 1), 1)
    coordinates = []
    descriptors = []
    for level, (grey, corners) in enumerate(zip(levels, corners_by_level, strict=True)):
        points = _select_corners(grey, corners.astype(np.int32), int(len(corners) * fraction))
        angles, level_descriptors = compute_descriptors(grey, points)
        coordinates.append(np.column_stack([points * 2**level, angles]))
        descriptors.append(level_descriptors)
    return Keypoints(np.concatenate(coordinates, dtype=np.float32), np.concatenate(descriptors))


def _select_corners(grey: np.ndarray, corners: np.ndarray, count: int) -> np.ndarray:
    """Return the `count` corners with the highest locally normalized Shi-Tomasi response.

    The normalization prevents one high-contrast region from taking every keypoint.
    """
    response = cv2.cornerMinEigenVal(grey, 3)
    response /= cv2.blur(response, _RESPONSE_WINDOW) + 1e-5
    return corners[np.argsort(-response[corners[:, 1], corners[:, 0]], kind="stable")[:count]]


def compare_pair(
    source: Keypoints, target: Keypoints, settings: KeypointSettings
) -> tuple[float, ...]:
    """Return the distance, the inlier count and the match count."""
    matches, inliers = match_keypoints(source, target, settings)
    distance = _HALF_DISTANCE_INLIERS / (_HALF_DISTANCE_INLIERS + len(inliers))
    return distance, len(inliers), len(matches)


def match_keypoints(
    source: Keypoints, target: Keypoints, settings: KeypointSettings
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mutual nearest neighbours, and the RANSAC inliers among them.

    Both have rows of x, y, x', y' and the unsigned rotation in degrees.
    """
    if not (len(source.coordinates) and len(target.coordinates)):
        return np.empty((0, 5), np.float32), np.empty((0, 5), np.float32)
    forward, backward = search_descriptors(source.descriptors, target.descriptors, settings)
    is_mutual = backward[forward] == np.arange(len(forward))
    source_points = source.coordinates[is_mutual]
    target_points = target.coordinates[forward[is_mutual]]
    rotations = abs((target_points[:, 2] - source_points[:, 2] + 180) % 360 - 180)
    matches = np.column_stack([source_points[:, :2], target_points[:, :2], rotations])
    matches = matches[abs(source_points[:, 1] - target_points[:, 1]) <= settings.row_gap]
    return matches, matches[find_inliers(matches, settings.draws, settings.enough_inliers)]


def search_descriptors(
    sources: np.ndarray, targets: np.ndarray, settings: KeypointSettings
) -> tuple[np.ndarray, np.ndarray]:
    """Return the index of each source's nearest target, and of each target's nearest source."""
    if settings.search == "flann":
        return _search_flann(sources, targets, settings), _search_flann(targets, sources, settings)
    if settings.norm == "l1":
        return _search_l1(sources, targets), _search_l1(targets, sources)
    neighbours = find_nearest_neighbours(sources, targets, _BLOCK_SIZE)
    return neighbours.target_indices, neighbours.source_indices


def _search_l1(queries: np.ndarray, database: np.ndarray) -> np.ndarray:
    return cv2.batchDistance(queries, database, cv2.CV_32F, normType=cv2.NORM_L1, K=1)[1].ravel()


def _search_flann(
    queries: np.ndarray, database: np.ndarray, settings: KeypointSettings
) -> np.ndarray:
    cv2.setRNGSeed(0)  # or the randomized k-d trees differ from run to run
    index = cv2.flann_Index(database, _FLANN_KD_TREES, _FLANN_NORMS[settings.norm])
    return index.knnSearch(queries, 1, params={"checks": settings.checks})[0].ravel()
