"""Compute oriented 64-dimensional gradient descriptors, in place of the patented SURF."""

import cv2
import numpy as np

from panocli.kernels import kernel
from panocli.kernels.simd import broadcast, extract_strided, load

# The bundled models were fitted with these values; changing one needs a new version of the cue.
# Lengths are in pixels.
_GRADIENT_SIGMA = 0.9  # of the blur before differentiation
_ORIENTATION_SIGMA = 3.0  # of the window whose mean gradient is a keypoint's orientation
_WEIGHT_SIGMA = 7.0  # of the samples' weights around a keypoint
_CELLS_PER_SIDE = 4  # as in SURF
_SAMPLES_PER_CELL_SIDE = 3
_SAMPLE_SPACING = 1.2

_SAMPLES_PER_SIDE = _CELLS_PER_SIDE * _SAMPLES_PER_CELL_SIDE
_SAMPLE_OFFSETS = (
    (np.arange(_SAMPLES_PER_SIDE) - (_SAMPLES_PER_SIDE - 1) / 2) * _SAMPLE_SPACING
).astype(np.float32)
_SAMPLE_WEIGHTS = np.exp(-(_SAMPLE_OFFSETS**2) / (2 * _WEIGHT_SIGMA**2)).astype(np.float32)
_PATCH_RADIUS = int(_SAMPLE_OFFSETS[-1] * 2**0.5) + 2  # at any rotation

_WINDOW_RADIUS = int(4 * _ORIENTATION_SIGMA)
_WINDOW = cv2.getGaussianKernel(2 * _WINDOW_RADIUS + 1, _ORIENTATION_SIGMA, cv2.CV_32F).ravel()
_VECTOR_SIZE = 64  # one SIMD vector holds a window row of interleaved dx and dy
_INTERLEAVED_WINDOW = np.pad(_WINDOW.repeat(2), (0, _VECTOR_SIZE - 2 * len(_WINDOW)))


def compute_descriptors(grey: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Describe the image `grey` at the (n, 2) integer x, y `points`.

    Return (n,) orientations in degrees, and non-negative (n, 64) descriptors of unit length.
    """
    blurred = cv2.GaussianBlur(grey.astype(np.float32), (0, 0), _GRADIENT_SIGMA)
    gradients = cv2.merge(
        [cv2.Sobel(blurred, cv2.CV_32F, *order, ksize=1) for order in ((1, 0), (0, 1))]
    )
    borders = (_WINDOW_RADIUS, _WINDOW_RADIUS, _WINDOW_RADIUS, _VECTOR_SIZE // 2 - _WINDOW_RADIUS)
    angles = _compute_orientations(
        cv2.copyMakeBorder(gradients, *borders, cv2.BORDER_REFLECT_101), points
    )
    padded = cv2.copyMakeBorder(gradients, *[_PATCH_RADIUS] * 4, cv2.BORDER_CONSTANT, value=0)
    descriptors = _pool_gradients(padded, points + _PATCH_RADIUS, np.cos(angles), np.sin(angles))
    return np.degrees(angles), descriptors


@kernel
def _compute_orientations(padded_gradients: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return the angle of the Gaussian-weighted mean gradient at each point, in radians.

    Evaluating the window at the points alone takes a fraction of the time of a full blur.
    """
    angles = np.empty(len(points), np.float32)
    row_stride = padded_gradients[0].size
    for index, (x, y) in enumerate(points):
        sums = broadcast(np.float32(0), _VECTOR_SIZE)
        for dy in range(len(_WINDOW)):
            offset = (y + dy) * row_stride + 2 * x
            sums += _WINDOW[dy] * load(padded_gradients, offset, _VECTOR_SIZE)
        sums *= load(_INTERLEAVED_WINDOW, 0, _VECTOR_SIZE)
        angles[index] = np.arctan2(
            np.sum(extract_strided(sums, 1, 2)), np.sum(extract_strided(sums, 0, 2))
        )
    return angles


@kernel
def _pool_gradients(
    gradients: np.ndarray, points: np.ndarray, cosines: np.ndarray, sines: np.ndarray
) -> np.ndarray:
    """Sum each cell's gradients along the four half-axes of the keypoint's rotated frame.

    The sums are L1-normalized and square-rooted, as in RootSIFT.
    """
    descriptors = np.zeros((len(points), 4 * _CELLS_PER_SIDE * _CELLS_PER_SIDE), np.float32)
    zero = np.float32(0)
    for index in range(len(points)):
        descriptor = descriptors[index]
        cos, sin = cosines[index], sines[index]
        x, y = np.float32(points[index, 0] + 0.5), np.float32(points[index, 1] + 0.5)
        for row in range(len(_SAMPLE_OFFSETS)):
            for column in range(len(_SAMPLE_OFFSETS)):
                u, v = _SAMPLE_OFFSETS[column], _SAMPLE_OFFSETS[row]
                sample_x = np.uint32(x + cos * u - sin * v)
                sample_y = np.uint32(y + sin * u + cos * v)
                weight = _SAMPLE_WEIGHTS[row] * _SAMPLE_WEIGHTS[column]
                dx = gradients[sample_y, sample_x, 0] * weight
                dy = gradients[sample_y, sample_x, 1] * weight
                du, dv = cos * dx + sin * dy, cos * dy - sin * dx
                cell_row = row // _SAMPLES_PER_CELL_SIDE
                offset = 4 * (cell_row * _CELLS_PER_SIDE + column // _SAMPLES_PER_CELL_SIDE)
                descriptor[offset] += max(du, zero)
                descriptor[offset + 1] += max(-du, zero)
                descriptor[offset + 2] += max(dv, zero)
                descriptor[offset + 3] += max(-dv, zero)
        l1_norm = np.float32(1e-6)
        for value in descriptor:
            l1_norm += value
        for i in range(len(descriptor)):
            descriptor[i] = np.sqrt(descriptor[i] / l1_norm)
    return descriptors
