"""The convolutional part of a VGG. Convolution and pooling layers are counted together, from 1."""

from collections.abc import Collection, Mapping
from functools import cached_property
from itertools import accumulate

import numpy as np

from panocli.errors import InputError
from panocli.images.imagenet import IMAGENET_MEAN, IMAGENET_STD
from panocli.template.tiles import tiles
from panocli.template.winograd import convolve, transform_filters

CONVOLUTIONS_A_BLOCK = {
    11: (1, 1, 2, 2, 2),
    13: (2, 2, 2, 2, 2),
    16: (2, 2, 3, 3, 3),
    19: (2, 2, 4, 4, 4),
}
MOST_PIXELS_AT_ONCE = 1_500_000  # the first two layers take 512 bytes a pixel


class Convolution:
    def __init__(self, weight: np.ndarray, bias: np.ndarray) -> None:
        self.weight, self.bias = weight, bias.astype(np.float32)

    @cached_property
    def filters(self) -> np.ndarray:
        return transform_filters(self.weight)

    def __call__(self, maps: np.ndarray) -> np.ndarray:
        return convolve(maps, self.filters, self.bias)


def pool(maps: np.ndarray) -> np.ndarray:
    """The largest of each 2x2 cells; an odd last row or column is dropped."""
    rows = np.maximum(maps[:, :-1:2], maps[:, 1::2])
    return np.maximum(rows[:, :, :-1:2], rows[:, :, 1::2])


class Backbone:
    """VGG 11, 13, 16 or 19, from tensors named `features.N.weight` and `features.N.bias`."""

    def __init__(self, tensors: Mapping[str, np.ndarray]) -> None:
        plan = _plan(tensors)
        self.layers = [
            Convolution(tensors[f"{name}.weight"], tensors[f"{name}.bias"]) if name else pool
            for name in plan
        ]
        self.pools = [layer for layer, name in enumerate(plan, 1) if not name]
        # Both are indexed by layer, with the pixels as layer 0.
        self.strides = [2 ** sum(p <= layer for p in self.pools) for layer in range(len(plan) + 1)]
        growth = [(2 if name else 1) * self.strides[index] for index, name in enumerate(plan)]
        self.receptive_fields = list(accumulate(growth, initial=1))

    def run(self, pictures: np.ndarray, layers: Collection[int]) -> list[np.ndarray]:
        """The (count, rows, columns, channels) maps of `layers`, for RGB pictures in 0..255."""
        if pictures[..., 0].size <= MOST_PIXELS_AT_ONCE:
            return self._at_once(pictures, layers)
        each = [self._in_tiles(pixels, layers) for pixels in pictures]
        return [np.stack(maps) for maps in zip(*each, strict=True)]

    def describe(self, pixels: np.ndarray, layers: Collection[int]) -> list[np.ndarray]:
        """`run` for one picture."""
        return [maps[0] for maps in self.run(pixels[None], layers)]

    def _at_once(self, pictures: np.ndarray, layers: Collection[int]) -> list[np.ndarray]:
        maps = np.ascontiguousarray((pictures - IMAGENET_MEAN) / IMAGENET_STD, np.float32)
        kept = {}
        for layer, apply in enumerate(self.layers[: max(layers)], 1):
            maps = apply(maps)
            if layer in layers:
                kept[layer] = maps
        return [kept[layer] for layer in layers]

    def _in_tiles(self, pixels: np.ndarray, layers: Collection[int]) -> list[np.ndarray]:
        wholes: dict[int, np.ndarray] = {}
        size = np.array(pixels.shape[1::-1])
        for tile in tiles(pixels, self.receptive_fields[max(layers)] / 2):
            for layer, maps in zip(layers, self._at_once(tile.pixels[None], layers), strict=True):
                stride = self.strides[layer]
                if layer not in wholes:
                    wholes[layer] = np.empty((*size[::-1] // stride, maps.shape[3]), np.float32)
                core = np.clip([tile.core_start, tile.core_end], 0, size).astype(int) // stride
                (left, top), (right, bottom) = core
                (x0, y0), (x1, y1) = core - tile.corner // stride
                wholes[layer][top:bottom, left:right] = maps[0, y0:y1, x0:x1]
        return list(wholes.values())


def layer_names(depth: int) -> list[str]:
    """Each layer's name in a torchvision or timm file; a pooling layer has the empty name."""
    names, index = [], 0
    for convolutions in CONVOLUTIONS_A_BLOCK[depth]:
        names += [f"features.{index + 2 * step}" for step in range(convolutions)] + [""]
        index += 2 * convolutions + 1
    return names


def _plan(tensors: Mapping[str, np.ndarray]) -> list[str]:
    for plan in map(layer_names, CONVOLUTIONS_A_BLOCK):
        names = [name for name in plan if name]
        if set(tensors) == {f"{name}.{part}" for name in names for part in ("weight", "bias")}:
            break
    else:
        raise InputError("not the weights of a VGG 11, 13, 16 or 19 without batch normalisation")
    inputs = 3
    for name in names:
        weight, bias = tensors[f"{name}.weight"], tensors[f"{name}.bias"]
        if bias.ndim != 1 or weight.shape != (len(bias), inputs, 3, 3):
            raise InputError(f"{name} has the shape {weight.shape}, which does not fit a VGG")
        if not (np.isfinite(weight).all() and np.isfinite(bias).all()):
            raise InputError(f"{name} holds numbers that are not finite")
        inputs = len(bias)
    return plan
