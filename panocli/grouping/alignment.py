"""Align two images by their keypoints, and verify the alignment photometrically.

Keypoints alone are misled by a logo, a date stamp or the same poster in two locations. Those
correlate in one patch, whereas a true overlap correlates throughout.
"""

from typing import NamedTuple

import cv2
import numpy as np

from panocli.cues.keypoints.nearest_neighbours import find_nearest_neighbours
from panocli.grouping.keypoints import MAX_KEYPOINTS, Keypoints

# The bundled grouping model was fitted with these values.
TEXTURE_SIZE = 75  # pixels per side of the texture map, on which an alignment is verified
_CONTRAST_WINDOW = (7, 7)
_NOISE_LEVEL = 0.02  # of log luma
_MAX_RATIO = 0.88  # Lowe's ratio of the nearest to the second nearest distance
_MAX_DISTINCTIVE_RATIO = 0.75
_MAX_SIMILARITY = 1.0001  # of equal descriptors, with a margin for rounding
_MIN_MATCHES = 5  # for an alignment
_PSEUDOCOUNT = 5  # added to denominators, so that a small overlap scores low
_HOMOGRAPHY_THRESHOLD = 4  # pixels of reprojection error
_SIMILARITY_THRESHOLD = 10
_MAX_RANSAC_ITERATIONS = 200
_MIN_INLIER_COSINE = 0.8  # of a match's rotation relative to the inliers' mean
_MIN_UPRIGHT_COSINE = 0.95  # of a match's rotation; most true matches hardly rotate
_MIN_DISPLACEMENT = 1.5  # pixels; below it, a match is an overlay or the view is repeated
_MAX_SCALE = 4
_CONCLUSIVE_INLIER_COUNT = 20
_CONCLUSIVE_CORRELATION = 0.6
_GRID_SIZE = 10  # cells per side, over which the inliers' coverage is counted


class LocalFeatures(NamedTuple):
    """The part of an image's descriptor that alignment uses."""

    keypoints: Keypoints
    size: np.ndarray  # width and height, in the pixels of `keypoints`
    texture: np.ndarray  # (TEXTURE_SIZE, TEXTURE_SIZE), from `compute_texture_map`


class Alignment(NamedTuple):
    """The pair features of a source and a target image. The defaults mean no alignment."""

    inlier_count: float = 0
    inlier_fraction: float = 0  # of the matches within the overlap
    overlap: float = 0  # the fraction of the source that the target covers
    inlier_coverage: float = 0  # the fraction of the overlap's grid cells that hold an inlier
    correlation: float = 0  # of the texture maps in the overlap
    log_scale: float = 0  # unsigned
    dx: float = 0  # of the target's centre, in widths of the source
    dy: float = 0  # in heights of the source
    rotation: float = 0  # clockwise radians by which the target must rotate to fit the source
    # These do not depend on the transform, since parallax breaks a homography but not the matches.
    upright_match_count: float = 0  # displaced, but not rotated
    distinctive_match_count: float = 0  # those of them that pass the stricter ratio test

    @property
    def is_conclusive(self) -> bool:
        """Test whether the alignment is so good that no further transform need be fitted."""
        return (
            self.inlier_count >= _CONCLUSIVE_INLIER_COUNT
            and self.correlation >= _CONCLUSIVE_CORRELATION
        )


def compute_texture_map(luma: np.ndarray) -> np.ndarray:
    """Band-pass the log of `luma`, which cancels the exposure, and normalize its local contrast."""
    log_luma = np.log(luma + np.float32(8))
    band = cv2.GaussianBlur(log_luma, (3, 3), 0.8) - cv2.blur(log_luma, _CONTRAST_WINDOW)
    return band / np.sqrt(cv2.blur(band * band, _CONTRAST_WINDOW) + _NOISE_LEVEL**2)


def align_images(source: LocalFeatures, target: LocalFeatures) -> Alignment:
    """Return the best alignment by the identity, a homography or a similarity transform."""
    if min(len(source.keypoints.coordinates), len(target.keypoints.coordinates)) < _MIN_MATCHES:
        return Alignment()
    source_points, target_points, ratios = match_keypoints(source.keypoints, target.keypoints)
    is_static = abs(source_points - target_points)[:, :2].max(1) < _MIN_DISPLACEMENT
    cosines = np.cos(source_points[:, 2] - target_points[:, 2])
    is_upright = ~is_static & (cosines > _MIN_UPRIGHT_COSINE)
    is_distinctive = is_upright & (ratios < _MAX_DISTINCTIVE_RATIO)

    hypotheses = [Alignment()]
    if is_static.sum() >= _MIN_MATCHES:
        hypotheses.append(
            _verify_transform(np.eye(3), source_points, target_points, is_static, source, target)
        )
    source_points, target_points = source_points[~is_static], target_points[~is_static]
    # A few matches cannot constrain a homography's eight parameters, but can a similarity's four.
    for fit_transform in (_fit_homography, _fit_similarity):
        if len(source_points) < _MIN_MATCHES or hypotheses[-1].is_conclusive:
            break
        transform, mask = fit_transform(source_points[:, :2].copy(), target_points[:, :2].copy())
        if transform is not None:
            is_inlier = mask.ravel() > 0
            hypotheses.append(
                _verify_transform(
                    transform, source_points, target_points, is_inlier, source, target
                )
            )
    return max(hypotheses, key=_score_hypothesis)._replace(
        upright_match_count=is_upright.sum(), distinctive_match_count=is_distinctive.sum()
    )


def match_keypoints(
    source: Keypoints, target: Keypoints
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Find the mutual nearest neighbours that pass the ratio test.

    Return their (n, 3) source and target coordinates and their (n,) ratios, by ascending ratio,
    which is the order that PROSAC needs.
    """
    neighbours = find_nearest_neighbours(source.descriptors, target.descriptors, MAX_KEYPOINTS)
    ratios = np.sqrt(
        (_MAX_SIMILARITY - neighbours.similarities.astype(float))
        / (_MAX_SIMILARITY - neighbours.second_similarities.astype(float))
    )
    # Sources that tie for a target all match it.
    is_mutual = (
        neighbours.similarities == neighbours.reverse_similarities[neighbours.target_indices]
    )
    indices = np.flatnonzero(is_mutual & (ratios < _MAX_RATIO))
    indices = indices[np.argsort(ratios[indices], kind="stable")]
    target_indices = neighbours.target_indices[indices]
    return source.coordinates[indices], target.coordinates[target_indices], ratios[indices]


def _score_hypothesis(alignment: Alignment) -> float:
    return np.log1p(alignment.inlier_count) * (max(alignment.correlation, 0) + 0.05)


def _fit_homography(
    source_points: np.ndarray, target_points: np.ndarray
) -> tuple[np.ndarray | None, np.ndarray]:
    return cv2.findHomography(
        source_points,
        target_points,
        cv2.USAC_PROSAC,
        _HOMOGRAPHY_THRESHOLD,
        maxIters=_MAX_RANSAC_ITERATIONS,
    )


def _fit_similarity(
    source_points: np.ndarray, target_points: np.ndarray
) -> tuple[np.ndarray | None, np.ndarray]:
    matrix, mask = cv2.estimateAffinePartial2D(
        source_points,
        target_points,
        ransacReprojThreshold=_SIMILARITY_THRESHOLD,
        maxIters=_MAX_RANSAC_ITERATIONS // 2,
        refineIters=3,
    )
    return (None if matrix is None else np.vstack([matrix, (0, 0, 1)])), mask


def _verify_transform(
    transform: np.ndarray,
    source_points: np.ndarray,
    target_points: np.ndarray,
    is_inlier: np.ndarray,
    source: LocalFeatures,
    target: LocalFeatures,
) -> Alignment:
    """Measure the (3, 3) `transform` from `source` to `target`, or reject it as implausible."""
    phasors = np.exp(1j * (source_points[:, 2] - target_points[:, 2]))
    rotation = np.angle(phasors[is_inlier].sum())
    is_inlier = is_inlier & ((phasors * np.exp(-1j * rotation)).real > _MIN_INLIER_COSINE)
    inlier_count = is_inlier.sum()
    if inlier_count < _MIN_MATCHES:
        return Alignment()

    source_centroid = source_points[is_inlier, :2].mean(0)
    target_centroid = target_points[is_inlier, :2].mean(0)
    # The determinant of the Jacobian at the centroid; it is negative for a reflection.
    area_scale = float(np.linalg.det(transform) / (transform[2] @ (*source_centroid, 1)) ** 3)
    if not _MAX_SCALE**-2 < area_scale < _MAX_SCALE**2:
        return Alignment()

    warped_texture, overlap_mask = _warp_texture(transform, source, target)
    if not overlap_mask.any():
        return Alignment()
    overlap = overlap_mask.mean()
    texture_points = (source_points[:, :2] / source.size + 0.5) * TEXTURE_SIZE
    x, y = texture_points.astype(int).clip(0, TEXTURE_SIZE - 1).T
    cells = y * _GRID_SIZE // TEXTURE_SIZE * _GRID_SIZE + x * _GRID_SIZE // TEXTURE_SIZE
    inlier_cell_count = len(np.unique(cells[is_inlier]))
    offset = (
        complex(*source_centroid)
        - complex(*target_centroid) * np.exp(1j * rotation) / area_scale**0.5
    )
    return Alignment(
        inlier_count=inlier_count,
        inlier_fraction=inlier_count / ((overlap_mask[y, x] | is_inlier).sum() + _PSEUDOCOUNT),
        overlap=overlap,
        inlier_coverage=min(inlier_cell_count / float(_GRID_SIZE**2 * overlap + _PSEUDOCOUNT), 1),
        correlation=_compute_correlation(
            source.texture[overlap_mask], warped_texture[overlap_mask]
        ),
        log_scale=abs(np.log(area_scale)) / 2,
        dx=offset.real / source.size[0],
        dy=offset.imag / source.size[1],
        rotation=rotation,
    )


def _warp_texture(
    transform: np.ndarray, source: LocalFeatures, target: LocalFeatures
) -> tuple[np.ndarray, np.ndarray]:
    """Return the texture map of `target` in the frame of `source`, and the mask of the overlap."""
    warped = cv2.warpPerspective(
        cv2.merge([target.texture, np.ones_like(target.texture)]),
        _create_texture_transform(target.size)
        @ transform
        @ np.linalg.inv(_create_texture_transform(source.size)),
        dsize=source.texture.shape,
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
    )
    return warped[..., 0], warped[..., 1] > 0.99


def _create_texture_transform(image_size: np.ndarray) -> np.ndarray:
    """Return the (3, 3) transform from keypoint coordinates to those of the texture map."""
    scale_x, scale_y = TEXTURE_SIZE / image_size
    centre = (TEXTURE_SIZE - 1) / 2
    return np.array([[scale_x, 0, centre], [0, scale_y, centre], [0, 0, 1]])


def _compute_correlation(first: np.ndarray, second: np.ndarray) -> float:
    return first @ second / (np.sqrt((first @ first) * (second @ second)) + _PSEUDOCOUNT)
