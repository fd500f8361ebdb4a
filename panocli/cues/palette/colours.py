"""Compute and compare YCrCb histograms, edge profiles, and statistics of tone and texture."""

from typing import NamedTuple

import cv2
import numpy as np

from panocli.cues.hellinger import to_hellinger_distance
from panocli.cues.palette import BAND_COUNT, CUE
from panocli.cues.palette.edges import compare_edge_profiles
from panocli.cues.pyramid import ImagePyramid
from panocli.kernels import kernel

# The bundled fusion was fitted with these values; changing one requires a new cue version.
# The bins are few enough that a band of 150x37 pixels fills them.
_LUMA_BINS = 6
_CHROMA_BINS = 24
_SIDE_STRIP_WIDTH = 20  # pixels of the 150x150 image
_EDGE_WEIGHT = 0.2  # of the edge profiles against the side strips, in choosing the left image
_BLACK_WHITE_RANKS = (110, 22_390)  # among 150x150 pixels: 0.5% from each end
_NOISE_RANK = 70  # among 29x25 patches: the 10th percentile of gradient magnitude
# Maps a Cr or Cb level to its bin. Bins are finer near grey, the colour of most of a street.
_CHROMA_LOOKUP_TABLE = (
    (_CHROMA_BINS / 2 + 3.9 * np.arcsinh((np.arange(256) - 127.5) / 5))
    .clip(0, _CHROMA_BINS - 1)
    .astype(np.uint16)
)
_FIRST_SIDE_FEATURE = CUE.feature_names.index("side_above")
_FIRST_STATISTIC_FEATURE = CUE.feature_names.index("black")


class PaletteDescriptor(NamedTuple):
    """Histograms are L1-sqrt normalized, so that a dot product is a Bhattacharyya coefficient."""

    joint_histograms: np.ndarray  # (BAND_COUNT + 1, bin_count): each band, then the whole image
    chroma_histograms: np.ndarray  # (2, bin_count): upper half, lower half
    side_histograms: np.ndarray  # (2, 2, bin_count): left, right; upper half, lower half
    edge_profiles: np.ndarray  # (2, 3, row_count): left, right; Y, Cr, Cb
    statistics: np.ndarray  # (4,): logarithms of black point, white point, sharpness and noise


def describe_image(image: ImagePyramid, settings: object) -> PaletteDescriptor:
    joint, chroma, sides, luma_histogram = _compute_histograms(image.half, _CHROMA_LOOKUP_TABLE)
    edge_profiles = image.quarter[:, (0, -1)].transpose(1, 2, 0).astype(np.float32, order="C")
    black, white = np.searchsorted(luma_histogram.cumsum(), _BLACK_WHITE_RANKS)
    statistics = np.array(
        [np.log(black + 8), np.log(white + 8), *_measure_texture(image.rgb)], np.float32
    )
    return PaletteDescriptor(joint, chroma, sides, edge_profiles, statistics)


def compare_pair(
    first: PaletteDescriptor, second: PaletteDescriptor, settings: object
) -> np.ndarray:
    """Return the pair's features, in the order of `CUE.feature_names`."""
    features = np.empty(len(CUE.feature_names), np.float32)
    _compare_bands(
        first.joint_histograms,
        second.joint_histograms,
        first.chroma_histograms,
        second.chroma_histograms,
        features,
    )
    _compare_sides(
        first.side_histograms,
        second.side_histograms,
        first.edge_profiles,
        second.edge_profiles,
        features[_FIRST_SIDE_FEATURE:],
    )
    features[_FIRST_STATISTIC_FEATURE:] = abs(first.statistics - second.statistics)
    return features


def _measure_texture(rgb: np.ndarray) -> tuple[float, float]:
    """Return the log sharpness and the log noise level of a 300x300 image.

    Sharpness is the ratio of the mean differences between pixels 1 and 3 columns apart. Noise is
    the former difference in the flattest patches.
    """
    rows = cv2.cvtColor(rgb[::4], cv2.COLOR_RGB2GRAY)
    fine, coarse = (cv2.absdiff(rows[:, dx:], rows[:, :-dx]) for dx in (1, 3))
    patches = cv2.resize(fine[:, :290].astype(np.float32), (29, 25), interpolation=cv2.INTER_AREA)
    noise = np.partition(patches.ravel(), _NOISE_RANK)[_NOISE_RANK]
    sharpness = (cv2.mean(fine)[0] + 0.1) / (cv2.mean(coarse)[0] + 0.1)
    return np.log(sharpness), np.log(noise + 0.3)


@kernel
def _compute_histograms(ycrcb: np.ndarray, chroma_table: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return a square image's joint, chroma and side histograms, and its 256 luma counts."""
    size = len(ycrcb)
    chroma_bin_count = _CHROMA_BINS * _CHROMA_BINS
    joint = np.zeros((BAND_COUNT + 1, _LUMA_BINS * chroma_bin_count), np.float32)
    chroma = np.zeros((2, chroma_bin_count), np.float32)
    sides = np.zeros((4, _LUMA_BINS * chroma_bin_count), np.float32)
    luma_histogram = np.zeros(256, np.int32)
    row_bins = np.empty(size, np.uint32)
    for y in range(size):
        row = ycrcb[y]
        band = y * BAND_COUNT // size
        half = y * 2 // size
        for x in range(size):
            chroma_bin = chroma_table[row[x, 1]] * _CHROMA_BINS + chroma_table[row[x, 2]]
            row_bins[x] = (row[x, 0] * _LUMA_BINS >> 8) * chroma_bin_count + chroma_bin
            joint[band, row_bins[x]] += 1
            luma_histogram[row[x, 0]] += 1
        for x in range(_SIDE_STRIP_WIDTH):
            sides[half, row_bins[x]] += 1
            sides[2 + half, row_bins[size - 1 - x]] += 1
    for band in range(BAND_COUNT):
        for i in range(_LUMA_BINS * chroma_bin_count):
            joint[BAND_COUNT, i] += joint[band, i]
        for luma_bin in range(_LUMA_BINS):
            chroma_counts = joint[band, luma_bin * chroma_bin_count :]
            for chroma_bin in range(chroma_bin_count):
                chroma[band * 2 // BAND_COUNT, chroma_bin] += chroma_counts[chroma_bin]
    for histograms in (joint, chroma, sides):
        for histogram in histograms:
            total = np.float32(0)
            for i in range(len(histogram)):
                total += histogram[i]
            for i in range(len(histogram)):
                histogram[i] = np.sqrt(histogram[i] / total)
    return joint, chroma, sides.reshape(2, 2, -1), luma_histogram


@kernel
def _compute_histogram_distance(first: np.ndarray, second: np.ndarray) -> float:
    coefficient = np.float32(0)
    for i in range(len(first)):
        coefficient += first[i] * second[i]
    return to_hellinger_distance(float(coefficient))


@kernel
def _compare_bands(
    first_joint: np.ndarray,
    second_joint: np.ndarray,
    first_chroma: np.ndarray,
    second_chroma: np.ndarray,
    features: np.ndarray,
) -> None:
    """Write to `features` the distances of the whole images, each band, and each half's chroma."""
    features[0] = _compute_histogram_distance(first_joint[BAND_COUNT], second_joint[BAND_COUNT])
    for band in range(BAND_COUNT):
        features[1 + band] = _compute_histogram_distance(first_joint[band], second_joint[band])
    for half in range(2):
        features[1 + BAND_COUNT + half] = _compute_histogram_distance(
            first_chroma[half], second_chroma[half]
        )


@kernel
def _compare_sides(
    first_sides: np.ndarray,
    second_sides: np.ndarray,
    first_edges: np.ndarray,
    second_edges: np.ndarray,
    features: np.ndarray,
) -> None:
    """Write to `features` the seven side and edge features of the better left-right order."""
    min_cost = np.inf
    for side in range(2):
        upper = _compute_histogram_distance(first_sides[side, 0], second_sides[1 - side, 0])
        lower = _compute_histogram_distance(first_sides[side, 1], second_sides[1 - side, 1])
        luma, chroma, top, bottom, correlation = compare_edge_profiles(
            first_edges[side], second_edges[1 - side]
        )
        cost = upper + lower + _EDGE_WEIGHT * (luma + chroma)
        if cost < min_cost:
            min_cost = cost
            features[0] = upper
            features[1] = lower
            features[2] = luma
            features[3] = chroma
            features[4] = top
            features[5] = bottom
            features[6] = correlation
