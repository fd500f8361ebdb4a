"""A convolution that skips its zero inputs: over half of them, after a ReLU and at the borders."""

import numpy as np

from panocli.kernels import kernel
from panocli.kernels.simd import (
    allocate_aligned,
    count_trailing_zeros,
    load,
    store,
    to_bitmask,
    where,
)
from panocli.networks.windows import OUTSIDE, Window, as_maps, pixels_of, sources

_STEP = 8  # channels that are tested at once
_MASK = 64  # channels in a bit mask; their weights for one tap fit the first cache
_SHORT_ROW = 64  # values in a window's row: fewer are a picture's own planes, which hold no zeros
# Outputs that are summed in registers: _LEAD and one of the others, each a power of two.
_LEAD, _WIDE, _NARROW = 32, 32, 16


class SparseConvolution:
    """Set `floor` to 0 for a ReLU."""

    def __init__(self, weights: np.ndarray, bias: np.ndarray, window: Window) -> None:
        (outputs, self._channels), self._window = weights.shape[:2], window
        self._bias, self.floor = bias.copy(), np.float32(-np.inf)
        self._weights = weights.transpose(2, 3, 1, 0).reshape(-1, outputs).copy()
        self._dense = _STEP <= self._channels * window.size[1] < _SHORT_ROW and not any(window.pads)
        # The kernels check no bounds.
        if weights.shape[2:] != window.size or bias.shape != (outputs,):
            raise ValueError("the weights do not fit their window or their bias")
        if outputs % _STEP or (self._channels % _STEP and not self._dense):
            raise ValueError(f"channels must come in multiples of {_STEP}")
        if not self._dense:
            self._weights = _in_blocks(self._weights)

    def __call__(self, maps: np.ndarray) -> np.ndarray:
        if maps.shape[1] != self._channels:
            raise ValueError(f"{maps.shape[1]} channels where {self._channels} are expected")
        pixels, read = pixels_of(maps), sources(maps.shape, self._window)
        taps = read.reshape(len(read), -1)
        result = np.empty((*read.shape[1:], len(self._bias)), np.float32)
        if self._dense:
            patches = _patches(pixels, taps, self._window.size[1])
            # A product for each picture, so that its sums do not depend on the rest of the batch.
            np.matmul(
                patches.reshape(len(maps), -1, len(self._weights)),
                self._weights,
                result.reshape(len(maps), -1, len(self._bias)),
            )
            _finish(result.reshape(len(patches), -1), self._bias, 0, self.floor, result)
        else:
            _convolve(pixels, taps, self._weights, self._bias, self.floor, result)
        return as_maps(result)


def _in_blocks(weights: np.ndarray) -> np.ndarray:
    """(inputs, outputs) as (blocks, inputs, the outputs that are summed at once)."""
    width = _LEAD + (_NARROW if weights.shape[1] % (_LEAD + _WIDE) else _WIDE)
    padded = np.pad(weights, ((0, 0), (0, -weights.shape[1] % width)))
    blocks = allocate_aligned((padded.shape[1] // width, len(weights), width))
    blocks[:] = padded.reshape(len(weights), -1, width).swapaxes(0, 1)
    return blocks


@kernel
def _patches(pixels: np.ndarray, taps: np.ndarray, width: int) -> np.ndarray:
    """(places, all that a window reads), for windows `width` wide that never leave the picture."""
    channels, places = pixels.shape[1], taps.shape[1]
    patches, run = np.empty((places, len(taps) * channels), np.float32), width * channels
    for place in range(places):
        for tap in range(0, len(taps), width):
            source, target = taps[tap, place] * channels, (place * len(taps) + tap) * channels
            for at in range(0, run, _STEP):
                start = min(at, run - _STEP)
                store(patches, target + start, load(pixels, source + start, _STEP))
    return patches


@kernel
def _convolve(
    pixels: np.ndarray,
    taps: np.ndarray,
    weights: np.ndarray,
    bias: np.ndarray,
    floor: np.float32,
    result: np.ndarray,
) -> None:
    channels, width = pixels.shape[1], weights.shape[2]
    parts = -(-channels // _MASK)
    span = -(-channels // (parts * _STEP)) * _STEP
    masks, sums = _nonzero(pixels, parts, span), np.empty((taps.shape[1], width), np.float32)
    for block in range(len(weights)):
        sums[:] = 0
        for tap in range(len(taps)):
            for part in range(parts):
                own = weights[block, tap * channels + part * span :]
                if width == _LEAD + _WIDE:
                    _add_tap(pixels, part * span, masks[part], taps[tap], own, sums, _WIDE)
                else:
                    _add_tap(pixels, part * span, masks[part], taps[tap], own, sums, _NARROW)
        _finish(sums, bias, block * width, floor, result)


@kernel
def _nonzero(pixels: np.ndarray, parts: int, span: int) -> np.ndarray:
    """(parts, pixels): a bit for each of `span` channels."""
    channels, masks = pixels.shape[1], np.empty((parts, len(pixels)), np.uint64)
    for part in range(parts):
        for pixel in range(len(pixels)):
            first, mask = pixel * channels + part * span, np.uint64(0)
            for at in range(0, min(span, channels - part * span), _STEP):
                mask |= to_bitmask(load(pixels, first + at, _STEP) != 0) << np.uint64(at)
            masks[part, pixel] = mask
    return masks


@kernel
def _add_tap(
    pixels: np.ndarray,
    first: int,
    masks: np.ndarray,
    read: np.ndarray,
    weights: np.ndarray,
    sums: np.ndarray,
    rest: int,
) -> None:
    """`rest` must be a constant."""
    width = _LEAD + rest
    for place in range(len(read)):
        if read[place] == OUTSIDE:
            continue
        pixel, at = np.uintp(read[place]), place * width
        mask, lead, tail = masks[pixel], load(sums, at, _LEAD), load(sums, at + _LEAD, rest)
        while mask:
            channel = count_trailing_zeros(mask)
            mask &= mask - np.uint64(1)
            value = pixels[pixel, np.uintp(first + channel)]
            lead += load(weights, channel * width, _LEAD) * value
            tail += load(weights, channel * width + _LEAD, rest) * value
        store(sums, at, lead)
        store(sums, at + _LEAD, tail)


@kernel
def _finish(
    sums: np.ndarray, bias: np.ndarray, first: int, floor: np.float32, result: np.ndarray
) -> None:
    """Write the sums with their bias, as the result's channels from `first`."""
    width, outputs = sums.shape[1], len(bias)
    for place in range(len(sums)):
        for at in range(0, min(width, outputs - first), _STEP):
            total = load(sums, place * width + at, _STEP) + load(bias, first + at, _STEP)
            store(result, place * outputs + first + at, where(total < floor, floor, total))
