"""A 3x3 convolution with ReLU by Winograd's F(4x4, 3x3): a quarter of the multiplications.

Each 6x6 tile is taken to a basis where convolving is one matrix product a coefficient.
"""

import numpy as np

from panocli.kernels import kernel

TILES_AT_ONCE = 192  # enough to keep BLAS busy, few enough to stay in the cache

TO_BASIS = np.array(
    [
        [4, 0, -5, 0, 1, 0],
        [0, -4, -4, 1, 1, 0],
        [0, 4, -4, -1, 1, 0],
        [0, -2, -1, 2, 1, 0],
        [0, 2, -1, -2, 1, 0],
        [0, 4, 0, -5, 0, 1],
    ],
    np.float32,
)
FILTER_TO_BASIS = (
    np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]], np.float32)
    / 24
)
FROM_BASIS = np.array(
    [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]], np.float32
)


def transform_filters(weight: np.ndarray) -> np.ndarray:
    """(outputs, inputs, 3, 3) filters as the (36, inputs, outputs) that `convolve` takes."""
    outputs, inputs = weight.shape[:2]
    taps = weight.astype(np.float32).transpose(2, 3, 1, 0).reshape(9, -1)
    return (np.kron(FILTER_TO_BASIS, FILTER_TO_BASIS) @ taps).reshape(36, inputs, outputs)


def convolve(maps: np.ndarray, filters: np.ndarray, bias: np.ndarray) -> np.ndarray:
    """ReLU of the zero-padded convolution of float32 (count, rows, columns, inputs) maps."""
    count, rows, columns, inputs = maps.shape
    outputs = len(bias)
    corners = np.mgrid[:count, :rows:4, :columns:4].reshape(3, -1).T.copy()
    result = np.empty((count, rows, columns, outputs), np.float32)
    for chunk in np.array_split(corners, len(corners) // TILES_AT_ONCE + 1):
        tiles = np.empty((len(chunk), 36, inputs), np.float32)
        products = np.empty((len(chunk), 36, outputs), np.float32)
        _gather(maps, chunk, tiles)
        np.matmul(tiles.swapaxes(0, 1), filters, out=products.swapaxes(0, 1))
        _scatter(products, chunk, bias, result)
    return result


@kernel
def _change_basis(matrix: np.ndarray, tile: np.ndarray, half: np.ndarray, out: np.ndarray) -> None:
    """out = matrix @ tile @ matrix.T for each channel of a (36, channels) tile."""
    size, channels = len(matrix), tile.shape[1]
    rows = tile.reshape(6, 6 * channels)
    for i in range(size):
        a, b, c, d, e, f = matrix[i]
        for k in range(6 * channels):
            first = a * rows[0, k] + b * rows[1, k] + c * rows[2, k]
            half[k] = first + d * rows[3, k] + e * rows[4, k] + f * rows[5, k]
        cells = half.reshape(6, channels)
        for j in range(size):
            a, b, c, d, e, f = matrix[j]
            for k in range(channels):
                first = a * cells[0, k] + b * cells[1, k] + c * cells[2, k]
                out[i * size + j, k] = first + d * cells[3, k] + e * cells[4, k] + f * cells[5, k]


@kernel
def _gather(maps: np.ndarray, corners: np.ndarray, tiles: np.ndarray) -> None:
    _, rows, columns, channels = maps.shape
    tile, half = np.empty((36, channels), np.float32), np.empty(6 * channels, np.float32)
    for index in range(len(corners)):
        number, top, left = corners[index]
        for cell in range(36):
            y, x = top + cell // 6 - 1, left + cell % 6 - 1
            if 0 <= y < rows and 0 <= x < columns:
                for k in range(channels):
                    tile[cell, k] = maps[number, y, x, k]
            else:
                tile[cell] = 0
        _change_basis(TO_BASIS, tile, half, tiles[index])


@kernel
def _scatter(products: np.ndarray, corners: np.ndarray, bias: np.ndarray, maps: np.ndarray) -> None:
    _, rows, columns, channels = maps.shape
    tile, half = np.empty((16, channels), np.float32), np.empty(6 * channels, np.float32)
    for index in range(len(corners)):
        number, top, left = corners[index]
        _change_basis(FROM_BASIS, products[index], half, tile)
        for cell in range(16):
            y, x = top + cell // 4, left + cell % 4
            if y < rows and x < columns:
                for k in range(channels):
                    maps[number, y, x, k] = max(tile[cell, k] + bias[k], np.float32(0))
