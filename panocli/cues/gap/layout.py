"""Define the inputs and outputs of the gap encoder and its head, for training and inference.

The encoder's output has the scene network's layout, followed by the features of the two edges.
"""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from panocli.cues.scene.layout import (
    COLUMN_COUNT,
    COLUMN_DIM,
    INPUT_IMAGE_SIZE,
    LOCATION_DIM,
    ROW_COUNT,
)

# The networks were trained with these values; changing one requires retraining them.
INPUT_SHAPE = (4, INPUT_IMAGE_SIZE, INPUT_IMAGE_SIZE)
EDGE_CHANNEL_COUNT = 48
SCENE_OUTPUT_SIZE = LOCATION_DIM + (2 + COLUMN_COUNT) * COLUMN_DIM
HEAD_SHAPES = {
    "edges": (3 * EDGE_CHANNEL_COUNT, ROW_COUNT, 1),
    "summary": (LOCATION_DIM + 2 * COLUMN_COUNT,),
}
ARCHIVE_MEMBERS = ("network.onnx", "head.onnx")  # of the zip file
SCORE_OFFSET = 20  # logit = location score + join score - SCORE_OFFSET + the head's correction
# These two scale the head's inputs to about 1.
LOCATION_GAIN = 4
EDGE_MATCH_GAIN = 0.25
_CHANNEL_SCALES = np.array([1 / 64, 1 / 12, 1 / 12, 1 / 74], np.float32)
_ROW_COORDINATES = np.linspace(54, 202, INPUT_IMAGE_SIZE).round().astype(np.uint8)  # 128 +- 74
_ROW_CHANNEL = _ROW_COORDINATES[:, None].repeat(INPUT_IMAGE_SIZE, 1)


def create_network_inputs(images: Sequence[np.ndarray]) -> np.ndarray:
    """Convert (128, 128, 3) uint8 YCrCb `images` to a float32 (image_count, *INPUT_SHAPE) batch.

    The channels are luma, amplified Cr and Cb, and the row coordinate; they are last in memory.
    """
    batch = np.stack([cv2.merge([*cv2.split(ycrcb), _ROW_CHANNEL]) for ycrcb in images])
    rows = batch.reshape(len(batch), INPUT_IMAGE_SIZE, -1).astype(np.float32)
    rows -= 128
    rows *= np.tile(_CHANNEL_SCALES, INPUT_IMAGE_SIZE)
    return rows.reshape(batch.shape).transpose(0, 3, 1, 2)


def get_edge_features(output: Any) -> Any:
    """Return the (n, 2, EDGE_CHANNEL_COUNT, ROW_COUNT, 1) features of the left and right edges.

    `output` is the encoder's (n, output_size) NumPy array or tensor.
    """
    return output[:, SCENE_OUTPUT_SIZE:].reshape(-1, 2, EDGE_CHANNEL_COUNT, ROW_COUNT, 1)
