"""Find the images that show the same view: exposure brackets and repeated captures."""

import numpy as np

_SATURATION_LEVEL = 240  # grey level from which a highlight holds no detail
_NOISE_LEVEL = 0.03  # of log-luma gradients
_MIN_CORRELATION = 0.7  # of duplicates; no outlier reached even 0.6 in 6000 training series
_MIN_PRODUCT_PER_PIXEL = 0.0375  # of duplicates' gradients: more than a shared watermark gives


def find_view_representatives(lumas: np.ndarray) -> list[int]:
    """Return, for each image, the index of the image of median brightness among its duplicates.

    `lumas` holds (image_count, height, width) uint8 thumbnails.
    """
    image_count = len(lumas)
    is_duplicate = _detect_duplicate_pairs(lumas)
    if np.count_nonzero(is_duplicate) == np.count_nonzero(is_duplicate.diagonal()):
        return list(range(image_count))
    view_labels = np.arange(image_count)
    for first, second in zip(*np.triu(is_duplicate, 1).nonzero(), strict=True):
        view_labels[view_labels == view_labels[second]] = view_labels[first]
    # Ties are broken by the pixels, so that renaming the files changes nothing.
    by_brightness = sorted(
        range(image_count), key=lambda index: (lumas[index].mean(), lumas[index].tobytes())
    )
    representatives = {}
    for label in set(view_labels):
        duplicates = [index for index in by_brightness if view_labels[index] == label]
        representatives[label] = duplicates[(len(duplicates) - 1) // 2]
    return [representatives[label] for label in view_labels]


def _detect_duplicate_pairs(lumas: np.ndarray) -> np.ndarray:
    """Return an (image_count, image_count) mask of the pairs whose gradients correlate.

    Exposure only adds a constant to log luma, so the gradients of log luma are compared, at the
    pixels where neither image is saturated.
    """
    image_count = len(lumas)
    log_lumas = np.log(lumas + np.float32(8))
    # Horizontal gradients only: the horizon lies on the same row of every image.
    gradients = log_lumas[:, :, 2:] - log_lumas[:, :, :-2]
    is_valid = np.maximum(lumas[:, :, 2:], lumas[:, :, :-2]) < _SATURATION_LEVEL
    is_valid = is_valid.reshape(image_count, -1)
    gradients = (gradients / (abs(gradients) + _NOISE_LEVEL)).reshape(image_count, -1) * is_valid
    energies = gradients**2 @ is_valid.T.astype(np.float32)  # [i, j]: of i, where j is valid too
    return gradients @ gradients.T > np.maximum(
        _MIN_CORRELATION * np.sqrt(energies * energies.T),
        _MIN_PRODUCT_PER_PIXEL * is_valid.shape[1],
    )
