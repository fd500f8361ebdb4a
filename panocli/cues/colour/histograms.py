"""Compute and intersect sparse joint histograms of horizontal band, Y, Cr and Cb."""

from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from panocli.cues.colour import ColourSettings
from panocli.cues.pyramid import IMAGE_SIZE, ImagePyramid
from panocli.kernels import kernel


class SparseHistogram(NamedTuple):
    """The non-empty bins of a histogram: typically a few thousand of three million."""

    bin_indices: np.ndarray
    counts: np.ndarray


def describe_image(image: ImagePyramid, settings: ColourSettings) -> SparseHistogram:
    """Count the pixels of `image` by band and YCrCb colour."""
    ycrcb = cv2.cvtColor(image.rgb, cv2.COLOR_RGB2YCrCb)
    # With a fourth channel, a pixel is read in one 32-bit load.
    padded = cv2.cvtColor(ycrcb, cv2.COLOR_RGB2RGBA)
    packed_pixels = padded.view("<u4").reshape(IMAGE_SIZE, IMAGE_SIZE)
    bin_counts = settings.bands, settings.luma_bins, settings.chroma_bins
    return SparseHistogram(*_count_pixels(packed_pixels, _get_scratch(settings), *bin_counts))


def compare_pair(
    first: SparseHistogram, second: SparseHistogram, settings: ColourSettings
) -> tuple[float, ...]:
    """Return the fraction of pixels that lie outside the intersection of the histograms."""
    return (1 - _intersect_histograms(*first, *second, _get_scratch(settings)) / IMAGE_SIZE**2,)


@lru_cache(maxsize=1)
def _get_scratch(settings: ColourSettings) -> np.ndarray:
    """Return a shared dense histogram of zeros, which each kernel resets before it returns."""
    return np.zeros(settings.bands * settings.luma_bins << 16, np.int32)


@kernel
def _quantize_low_byte(word: int, bin_count: int) -> np.uint32:
    return np.uint32(np.uint32(word & 255) * np.uint32(bin_count)) >> np.uint32(8)


@kernel
def _count_pixels(
    packed_pixels: np.ndarray,
    scratch: np.ndarray,
    band_count: int,
    luma_bins: int,
    chroma_bins: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices and the counts of the non-empty bins."""
    bin_indices = np.empty(IMAGE_SIZE * IMAGE_SIZE, np.uint32)
    row_bins = np.empty(IMAGE_SIZE, np.uint32)
    nonzero_count = 0
    for y in range(IMAGE_SIZE):
        row = packed_pixels[y]
        band_offset = y * band_count // IMAGE_SIZE * luma_bins
        for x in range(IMAGE_SIZE):
            luma_bin = band_offset + _quantize_low_byte(row[x], luma_bins)
            cr_bin = _quantize_low_byte(row[x] >> 8, chroma_bins)
            cb_bin = _quantize_low_byte(row[x] >> 16, chroma_bins)
            row_bins[x] = luma_bin << 16 | cr_bin << 8 | cb_bin
        for bin_index in row_bins:
            count = scratch[bin_index]
            if count == 0:
                bin_indices[nonzero_count] = bin_index
                nonzero_count += 1
            scratch[bin_index] = count + 1
    counts = np.empty(nonzero_count, np.int32)
    for i in range(nonzero_count):
        counts[i] = scratch[bin_indices[i]]
        scratch[bin_indices[i]] = 0
    return bin_indices[:nonzero_count].copy(), counts


@kernel
def _intersect_histograms(
    first_bins: np.ndarray,
    first_counts: np.ndarray,
    second_bins: np.ndarray,
    second_counts: np.ndarray,
    scratch: np.ndarray,
) -> int:
    """Return the sum, over all bins, of the smaller of the two counts."""
    for i in range(len(first_bins)):
        scratch[first_bins[i]] = first_counts[i]
    intersection = 0
    for i in range(len(second_bins)):
        intersection += min(scratch[second_bins[i]], second_counts[i])
    for bin_index in first_bins:
        scratch[bin_index] = 0
    return intersection
