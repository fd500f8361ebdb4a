"""Estimate a series' orientation without EXIF, by a perceptron on coarse colour and gradients."""

import json
from functools import cache
from pathlib import Path

import numpy as np

from panocli.networks.perceptron import Perceptron

THUMBNAIL_SIZE = 30  # pixels a side
_MODEL_PATH = Path(__file__).parents[2] / "models" / "upright.json"
_MAX_LOGIT = 5.0  # bounds one image's vote, since the errors of neighbouring images are correlated
_ROTATION_MARGIN = 1.5  # mean logit by which a rotation must beat the present orientation

# The model was fitted with these values; changing one requires fitting it again.
_GRID_SIZE = 5  # cells a side
_CHANNEL_COUNT = 5  # Y, Cr, Cb, |dx|, |dy|
_CHANNEL_OFFSETS = np.array([128, 128, 128, 0, 0], np.float32)
_CHANNEL_SCALES = np.array([1 / 64, 1 / 10, 1 / 10, 1 / 12, 1 / 12], np.float32)

# (_GRID_SIZE, THUMBNAIL_SIZE): averages the pixels of each cell along one axis.
_POOLING_MATRIX = np.eye(_GRID_SIZE, dtype=np.float32).repeat(THUMBNAIL_SIZE // _GRID_SIZE, 1) * (
    _GRID_SIZE / THUMBNAIL_SIZE
)
_FEATURE_INDICES = np.arange(_GRID_SIZE**2 * _CHANNEL_COUNT).reshape(_GRID_SIZE, _GRID_SIZE, -1)
# Row k permutes the features as k quarter turns do. An odd k swaps |dx| and |dy|.
_ROTATION_PERMUTATIONS = np.array(
    [np.rot90(_FEATURE_INDICES[..., [0, 1, 2, 3 + k % 2, 4 - k % 2]], k).ravel() for k in range(4)]
)


def estimate_quarter_turns(thumbnails: np.ndarray) -> int:
    """Return the number of anticlockwise quarter turns that make the series upright.

    `thumbnails` is (image_count, THUMBNAIL_SIZE, THUMBNAIL_SIZE, 3) YCrCb.
    """
    logits = _load_model().compute_logits(compute_rotation_features(thumbnails))
    scores = logits.clip(-_MAX_LOGIT, _MAX_LOGIT).mean(1)
    scores[0] += _ROTATION_MARGIN
    return int(scores.argmax())


def compute_rotation_features(thumbnails: np.ndarray) -> np.ndarray:
    """Return (4, image_count, feature_count) features, for 0 to 3 anticlockwise quarter turns."""
    image_count = len(thumbnails)
    luma = thumbnails[..., 0].astype(np.float32)
    channels = np.zeros((image_count, THUMBNAIL_SIZE, THUMBNAIL_SIZE, _CHANNEL_COUNT), np.float32)
    channels[..., :3] = thumbnails
    channels[:, :, 1:-1, 3] = abs(luma[:, :, 2:] - luma[:, :, :-2])
    channels[:, 1:-1, :, 4] = abs(luma[:, 2:] - luma[:, :-2])
    bands = _POOLING_MATRIX @ channels.reshape(image_count, THUMBNAIL_SIZE, -1)
    cells = _POOLING_MATRIX @ bands.reshape(image_count, _GRID_SIZE, THUMBNAIL_SIZE, _CHANNEL_COUNT)
    features = ((cells - _CHANNEL_OFFSETS) * _CHANNEL_SCALES).reshape(image_count, -1)
    return features.take(_ROTATION_PERMUTATIONS, 1).swapaxes(0, 1)


@cache
def _load_model() -> Perceptron:
    hidden_weights, hidden_biases, weights, bias = (
        np.array(parameter, np.float32) for parameter in json.loads(_MODEL_PATH.read_bytes())
    )
    return Perceptron(hidden_weights, hidden_biases, weights.ravel(), bias.item())
