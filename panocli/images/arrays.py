"""Normalize the image arguments of the Python API."""

from collections.abc import Iterable, Sequence

import numpy as np


def to_image_sequence(images: np.ndarray | Iterable[np.ndarray]) -> Sequence[np.ndarray]:
    """Wrap a single image in a list; iterating over it would yield its rows as images.

    A 3-D array is one image if its last axis has at most 4 channels, and otherwise a stack.
    A sequence is not copied, since it may decode its images on access.
    """
    if isinstance(images, np.ndarray) and (
        images.ndim == 2 or (images.ndim == 3 and images.shape[2] <= 4)
    ):
        return [images]
    return images if isinstance(images, Sequence) else list(images)
