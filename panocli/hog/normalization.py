"""Apply the four block norms of Dalal and Triggs (CVPR 2005): L1, L1-sqrt, L2 and L2-Hys."""

import numpy as np
from numpy import float32, uint64

from panocli.hog.layout import L1_SQRT, L2, L2_HYS
from panocli.kernels import kernel

# Regularizes every norm, as in scikit-image, so that a constant region gives zeros.
EPSILON = 1e-5
L2_HYS_CLIP = 0.2
# Vectors per batch, so that their square roots and divisions overlap in the CPU pipeline.
_BATCH_SIZE = 16


@kernel
def normalize_vectors(vectors: np.ndarray, start: int, stop: int, norm: int, divisor: int) -> None:
    """Normalize `vectors[:, :, start:stop]` in place along the last axis; divide by `divisor`."""
    flat = vectors.reshape(vectors.size)
    stride = uint64(vectors.shape[2])
    length = uint64(stop - start)
    factors = np.empty(_BATCH_SIZE, float32)
    is_l2 = (norm == L2) | (norm == L2_HYS)
    vector_count = vectors.shape[0] * vectors.shape[1]
    for batch_start in range(0, vector_count, _BATCH_SIZE):
        batch_size = uint64(min(_BATCH_SIZE, vector_count - batch_start))
        base = uint64(batch_start * vectors.shape[2] + start)
        for i in range(batch_size):
            offset = base + i * stride
            total = float32(0)
            for j in range(length):
                total += flat[offset + j] * flat[offset + j] if is_l2 else flat[offset + j]
            factors[i] = total
        _invert_norms(factors, batch_size, is_l2, divisor)
        if norm == L2_HYS:
            for i in range(batch_size):
                offset = base + i * stride
                factor = factors[i]
                total = float32(0)
                for j in range(length):
                    value = flat[offset + j] * factor
                    value = float32(L2_HYS_CLIP) if value > float32(L2_HYS_CLIP) else value
                    flat[offset + j] = value
                    total += value * value
                factors[i] = total
            _invert_norms(factors, batch_size, is_l2, divisor)
        for i in range(batch_size):
            offset = base + i * stride
            factor = factors[i]
            for j in range(length):
                value = flat[offset + j] * factor
                flat[offset + j] = np.sqrt(value) if norm == L1_SQRT else value


@kernel
def _invert_norms(totals: np.ndarray, count: int, is_l2: bool, divisor: int) -> None:
    """Replace `count` sums (of squares, if `is_l2`) by 1 / (regularized norm * `divisor`)."""
    for i in range(count):
        total = totals[i] + float32(EPSILON**2 if is_l2 else EPSILON)
        totals[i] = float32(1) / ((np.sqrt(total) if is_l2 else total) * float32(divisor))
