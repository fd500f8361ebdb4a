"""Define the inputs and outputs of the scene network, for training and inference."""

from typing import Any

import cv2
import numpy as np

# The network was trained with these values; changing one requires retraining it.
INPUT_IMAGE_SIZE = 128
INPUT_SHAPE = (5, 64, 64)
LOCATION_DIM = 96
# The output grid. A column's descriptor is the concatenation of its rows' channels.
ROW_COUNT = 16
COLUMN_COUNT = 8
CHANNEL_COUNT = 16
COLUMN_DIM = ROW_COUNT * CHANNEL_COUNT

# (scale, shift in rows): the vertical transforms under which an edge is matched with a column.
_WARP_PARAMETERS = [(1, shift) for shift in (-3, -1.5, 0, 1.5, 3)] + [
    (scale, shift) for scale in (0.86, 1.16) for shift in (-1.5, 0, 1.5)
]
_CENTRED_ROWS = np.arange(ROW_COUNT) - (ROW_COUNT - 1) / 2
# (warp_count * ROW_COUNT, ROW_COUNT): a linear interpolation matrix for each transform.
WARPS = np.concatenate(
    [
        (1 - abs((_CENTRED_ROWS * scale + shift)[:, None] - _CENTRED_ROWS)).clip(0)
        for scale, shift in _WARP_PARAMETERS
    ],
    dtype=np.float32,
)
_ROW_CHANNEL = np.indices(INPUT_SHAPE[1:], np.uint8)[0]
# (1, 256, 5): maps the uint8 levels of each channel to the network's input values.
_INPUT_LOOKUP_TABLE = np.dstack(
    [
        *np.array([[1 / 64], [1 / 12], [1 / 12]], "f4") * np.arange(-128, 128, dtype="f4"),
        np.log1p(np.arange(256)) - 1.5,
        np.resize(np.linspace(-1, 1, INPUT_SHAPE[1]), 256),
    ]
).astype(np.float32)


def create_network_input(ycrcb: np.ndarray) -> np.ndarray:
    """Convert a (128, 128, 3) uint8 image to a float32 array of `INPUT_SHAPE`.

    The channels are luma, amplified Cr and Cb, the high-frequency magnitude that downsampling
    removes, and the row coordinate; they are last in memory.
    """
    luma = cv2.extractChannel(ycrcb, 0)
    high_pass = cv2.absdiff(luma, cv2.blur(luma, (3, 3)))
    downsampled = [
        cv2.resize(channels, INPUT_SHAPE[1:], interpolation=cv2.INTER_AREA)
        for channels in (ycrcb, high_pass)
    ]
    return cv2.LUT(cv2.merge([*downsampled, _ROW_CHANNEL]), _INPUT_LOOKUP_TABLE).transpose(2, 0, 1)


def split_outputs(output: Any, warps: Any = WARPS) -> tuple[Any, Any, Any]:
    """Split the network's (n, output_size) `output`. It and `warps` are arrays, or both tensors.

    Return the location embeddings, (n, LOCATION_DIM); the columns predicted at the left and right
    edge under every warp, (n, 2 * warp_count, COLUMN_DIM); and the image's own columns,
    (n, COLUMN_COUNT, COLUMN_DIM).
    """
    batch_size = len(output)
    grid = output[:, LOCATION_DIM:].reshape(batch_size, 2 + COLUMN_COUNT, ROW_COUNT, CHANNEL_COUNT)
    edges = (warps @ grid[:, :2]).reshape(batch_size, -1, COLUMN_DIM)
    columns = grid[:, 2:].reshape(batch_size, COLUMN_COUNT, COLUMN_DIM)
    return output[:, :LOCATION_DIM], edges, columns
