"""Add each pixel's gradient magnitude to the histogram bin of its orientation."""

from typing import NamedTuple

import numpy as np
from numpy import float32, uint64

from panocli.hog.gradients import VECTOR_LENGTH
from panocli.kernels import kernel
from panocli.kernels.simd import broadcast, cast, load, store, where

# Boundaries that stay in registers: all those of 8 signed bins.
_UNROLLED_BOUNDARY_COUNT = 3
# Neighbouring pixels often vote for the same bin, and those additions would serialize. Votes are
# therefore interleaved from this many runs of this many pixels.
_INTERLEAVED_RUN_COUNT = 8
_INTERLEAVED_RUN_LENGTH = 12


class OrientationBinning(NamedTuple):
    """The map from an orientation, folded into [0, 180) degrees, to its bin."""

    slopes: np.ndarray  # minus the cotangent of each boundary between sectors
    fold_offset: int  # added to the sector of an orientation that was folded
    sector_shift: int  # the right shift from a sector to its bin


def create_orientation_binning(bin_count: int, signed: bool) -> OrientationBinning:
    """Divide 360 degrees if `signed`, otherwise 180, into `bin_count` equal bins."""
    # An odd number of signed bins has no boundary at 180 degrees, so each becomes two sectors.
    is_split = signed and bin_count % 2 == 1
    sector_count = bin_count // 2 if signed and not is_split else bin_count
    # The padding is NaN, with which every comparison is false.
    slopes = np.full(max(sector_count - 1, _UNROLLED_BOUNDARY_COUNT), np.nan, float32)
    angles = np.pi * np.arange(1, sector_count) / sector_count
    # Rounded so that the axes and diagonals, where many integer gradients lie, are exact.
    slopes[: sector_count - 1] = np.round(-1 / np.tan(angles), 12)
    return OrientationBinning(slopes, sector_count if signed else 0, int(is_split))


def select_index_dtype(length: int) -> type:
    """Return the dtype for indices into `length` values; uint16 doubles the SIMD throughput."""
    return np.uint16 if length < 1 << 15 else np.uint32


@kernel
def assign_orientation_bins(
    pixel_count: int,
    gx: np.ndarray,
    gy: np.ndarray,
    slopes: np.ndarray,
    fold_offset: int,
    sector_shift: int,
    histogram_offsets: np.ndarray,
    vote_indices: np.ndarray,
) -> None:
    """Fill `vote_indices` with each pixel's histogram offset plus its orientation bin.

    Count the boundaries that each gradient has passed, in the dtype of `slopes`. That is exact on
    a boundary, and far cheaper than an arctangent.
    """
    dtype = slopes.dtype
    slope_0, slope_1, slope_2 = slopes[0], slopes[1], slopes[2]
    ones = cast(broadcast(1, VECTOR_LENGTH), dtype)
    for i in range(0, pixel_count, VECTOR_LENGTH):
        dx = cast(load(gx, i, VECTOR_LENGTH), dtype)
        dy = cast(load(gy, i, VECTOR_LENGTH), dtype)
        is_folded = where(dy == 0, dx, dy) < 0  # exactly 180 degrees is folded too
        minus_folded_dx = where(is_folded, dx, -dx)
        folded_dy = abs(dy)
        sector = where(is_folded, ones * fold_offset, 0)
        for slope in (slope_0, slope_1, slope_2):
            sector += where(minus_folded_dx >= slope * folded_dy, ones, 0)
        for j in range(_UNROLLED_BOUNDARY_COUNT, len(slopes)):
            sector += where(minus_folded_dx >= slopes[j] * folded_dy, ones, 0)
        bin_indices = cast(sector, histogram_offsets.dtype) >> sector_shift
        store(vote_indices, i, bin_indices + load(histogram_offsets, i, VECTOR_LENGTH))


@kernel
def accumulate_votes(
    pixel_count: int, vote_indices: np.ndarray, magnitudes: np.ndarray, histograms: np.ndarray
) -> None:
    """Add the first `pixel_count` `magnitudes` to flat `histograms` at `vote_indices`."""
    tail_start = pixel_count - pixel_count % (_INTERLEAVED_RUN_COUNT * _INTERLEAVED_RUN_LENGTH)
    for start in range(0, tail_start, _INTERLEAVED_RUN_COUNT * _INTERLEAVED_RUN_LENGTH):
        for base in range(uint64(start), uint64(start + _INTERLEAVED_RUN_LENGTH)):
            for run in range(_INTERLEAVED_RUN_COUNT):
                pixel_index = base + uint64(run * _INTERLEAVED_RUN_LENGTH)
                histograms[vote_indices[pixel_index]] += magnitudes[pixel_index]
    for i in range(uint64(tail_start), uint64(pixel_count)):
        histograms[vote_indices[i]] += magnitudes[i]
