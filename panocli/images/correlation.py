"""Compute the sliding-window correlation of pixels and of feature maps."""

import cv2
import numpy as np

from panocli.kernels import kernel

MIN_VARIANCE = 0.05  # the floor of a window's variance, so that a uniform window scores 0


class NormalizedTemplate:
    """(height, width, channels) `pixels` with zero mean and unit variance under `mask`.

    `mask` holds (height, width) weights in [0, 1].
    """

    def __init__(self, pixels: np.ndarray, mask: np.ndarray) -> None:
        self.is_opaque = bool(mask.min() > 0.999)
        self.weights = mask / max(mask.sum(), 1e-6)
        weights = self.weights[..., None]
        centred = pixels - (pixels * weights).sum((0, 1))
        self.coefficients = centred * weights / np.sqrt((centred**2 * weights).sum() + 1e-6)


class CorrelationImage:
    """(height, width, channels) `pixels` with the integral images that all templates share."""

    def __init__(self, pixels: np.ndarray) -> None:
        self.pixels = pixels.astype(np.float32)
        self.pixels -= round(pixels[::4].mean())  # keeps float32 sums accurate
        integrals = cv2.integral2(self.pixels, sdepth=cv2.CV_64F, sqdepth=cv2.CV_64F)
        self._integral, self._square_integral = map(np.atleast_3d, integrals)

    def correlate(self, template: NormalizedTemplate) -> np.ndarray:
        """Return the zero-mean normalized cross-correlation with `template`, in [-1, 1].

        The (H - h + 1, W - w + 1) result has a score for each window inside the image.
        """
        scores = cv2.matchTemplate(self.pixels, template.coefficients, cv2.TM_CCORR)
        if template.is_opaque:
            height, width = template.weights.shape
            _normalize_scores(scores, self._integral, self._square_integral, height, width)
            return scores
        variance = cv2.matchTemplate((self.pixels**2).sum(2), template.weights, cv2.TM_CCORR)
        for channel in cv2.split(self.pixels):
            variance -= cv2.matchTemplate(channel, template.weights, cv2.TM_CCORR) ** 2
        return (scores / np.sqrt(variance.clip(MIN_VARIANCE))).clip(-1, 1)


@kernel
def _normalize_scores(
    scores: np.ndarray, integral: np.ndarray, square_integral: np.ndarray, height: int, width: int
) -> None:
    """Divide `scores` in place by the standard deviation of each (`height`, `width`) window.

    The window sums come from integral images (Lewis, "Fast Normalized Cross-Correlation", 1995):
    a - b - c + d for the values at the four corners, and a2 - b2 - c2 + d2 for their squares.
    """
    channel_count = integral.shape[2]
    inverse_area = 1 / (height * width)
    sums = integral.reshape(len(integral), -1)
    squares = square_integral.reshape(len(integral), -1)
    right = width * channel_count
    channel_variances = np.empty(scores.shape[1] * channel_count, np.float32)
    for y in range(len(scores)):
        a, b = sums[y], sums[y, right:]
        c, d = sums[y + height], sums[y + height, right:]
        a2, b2 = squares[y], squares[y, right:]
        c2, d2 = squares[y + height], squares[y + height, right:]
        for x in range(len(channel_variances)):
            mean = (a[x] - b[x] - c[x] + d[x]) * inverse_area
            channel_variances[x] = (a2[x] - b2[x] - c2[x] + d2[x]) * inverse_area - mean * mean
        variances = (
            channel_variances
            if channel_count == 1
            else channel_variances.reshape(-1, channel_count).sum(1)
        )
        for x in range(scores.shape[1]):
            score = scores[y, x] / np.sqrt(max(variances[x], np.float32(MIN_VARIANCE)))
            scores[y, x] = min(max(score, np.float32(-1)), np.float32(1))


def correlate_feature_maps(
    features: np.ndarray, cells: np.ndarray, *, overhang: int = 0, deformation_weight: float = 0.0
) -> np.ndarray:
    """Return the inner product of (h, w, C) `cells` with each window of (H, W, C) `features`.

    Windows may extend `overhang` cells past the border. The fraction `deformation_weight` of each
    cell's product is taken from its 3 x 3 maximum, which tolerates small deformations.
    """
    row_count, column_count, channel_count = features.shape
    height, width = cells.shape[:2]
    output_height = row_count - height + 1 + 2 * overhang
    output_width = column_count - width + 1 + 2 * overhang
    scores = np.zeros((output_height, output_width), np.float32)
    for row, cell_row in enumerate(cells):
        products = cell_row @ features.reshape(-1, channel_count).T
        for column, product in enumerate(products.reshape(width, row_count, column_count)):
            if deformation_weight:
                product += deformation_weight * (cv2.dilate(product, None) - product)
            top, left = row - overhang, column - overhang
            source = product[max(top, 0) : max(top + output_height, 0)]
            source = source[:, max(left, 0) : max(left + output_width, 0)]
            target = scores[max(-top, 0) :, max(-left, 0) :]
            target[: source.shape[0], : source.shape[1]] += source
    return scores
