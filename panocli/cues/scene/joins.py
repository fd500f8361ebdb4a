"""Run the scene network, and match each image's edge descriptors with another image's columns.

A variant is an image or, if `settings.mirror` is set, its horizontal flip.
"""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from panocli.cues.pyramid import ImagePyramid
from panocli.cues.scene import SceneSettings
from panocli.cues.scene.layout import (
    COLUMN_COUNT,
    INPUT_IMAGE_SIZE,
    INPUT_SHAPE,
    create_network_input,
    split_outputs,
)
from panocli.errors import InputError
from panocli.networks.graph import INVALID_NETWORK_ERRORS, Network

# Of the sigmoid that maps a pair's total score to a distance; the fusion also gets the scores.
_SCORE_MIDPOINT = 22
_SCORE_SCALE = 3


class SceneDescriptor(NamedTuple):
    """The network's outputs for the variants of one image."""

    location: np.ndarray  # (variant_count, LOCATION_DIM)
    edges: np.ndarray  # (variant_count, 2 * warp_count, COLUMN_DIM): left, then right
    columns: np.ndarray  # (variant_count, COLUMN_DIM, COLUMN_COUNT)


type _DescriptorPairs = Sequence[tuple[SceneDescriptor, SceneDescriptor]]


def run_on_variants(network: Network, inputs: np.ndarray, mirror: bool) -> np.ndarray:
    """Return (image_count, variant_count, output_size) outputs for the NCHW batch `inputs`."""
    variants = (inputs, inputs[..., ::-1]) if mirror else (inputs,)
    return np.stack([network(variant) for variant in variants], 1)


def run_encoder(images: Sequence[ImagePyramid], settings: SceneSettings) -> np.ndarray:
    """Return the scene network's (image_count, variant_count, output_size) outputs."""
    inputs = [
        create_network_input(cv2.resize(image.half, (INPUT_IMAGE_SIZE, INPUT_IMAGE_SIZE)))
        for image in images
    ]
    network = _load_network(*settings.weights_fingerprint)
    return run_on_variants(network, np.stack(inputs), settings.mirror)


def create_descriptor(output: np.ndarray) -> SceneDescriptor:
    """Split the network's (variant_count, output_size) `output` for one image."""
    location, edges, columns = split_outputs(output)
    return SceneDescriptor(location, edges, columns.transpose(0, 2, 1))


def describe_batch(
    images: Sequence[ImagePyramid], settings: SceneSettings
) -> list[SceneDescriptor]:
    return [create_descriptor(output) for output in run_encoder(images, settings)]


def describe_image(image: ImagePyramid, settings: SceneSettings) -> SceneDescriptor:
    return describe_batch([image], settings)[0]


def compute_edge_match_odds(pairs: _DescriptorPairs) -> np.ndarray:
    """Return the odds that an edge of one image matches each column of the other, over all warps.

    The shape is (pair_count, 2, variant_count, 2, COLUMN_COUNT). Axis 1 selects the image whose
    edge is matched, and axis 3 its left or right edge.
    """
    logits = np.array(
        [[first.edges @ second.columns, second.edges @ first.columns] for first, second in pairs]
    )
    return np.exp(logits).reshape(*logits.shape[:3], 2, -1, COLUMN_COUNT).sum(4)


def compare_batch(pairs: _DescriptorPairs, settings: SceneSettings) -> np.ndarray:
    """Return the (pair_count, 6) features of each pair's better left-right order.

    The columns are the distance; the location similarity; the join score, which is the sum of the
    two facing edges' log odds; the lower of those two; the seam score, for which each edge must
    match the other image's nearest column; and the join score with the first image on the left
    minus that with it on the right.
    """
    location_scores = np.array(
        [np.vdot(first.location, second.location) / len(first.location) for first, second in pairs],
        float,
    )
    odds = compute_edge_match_odds(pairs)
    # A horizontal flip swaps the edges and reverses the columns.
    odds = np.sqrt(odds[:, :, 0] * odds[:, :, 1, ::-1, ::-1]) if settings.mirror else odds[:, :, 0]
    # For each order: the left image's right edge, and the right image's left edge.
    right_odds = odds[:, :, 1].astype(float)
    left_odds = odds[:, ::-1, 0].astype(float)
    scores = np.log([right_odds.sum(2), left_odds.sum(2), right_odds[..., 0] * left_odds[..., -1]])
    join_scores = scores[0] + scores[1]
    margins = join_scores[:, 0] - join_scores[:, 1]
    right, left, seam = np.where(margins < 0, scores[..., 1], scores[..., 0])
    distances = 1 / (1 + np.exp((location_scores + right + left - _SCORE_MIDPOINT) / _SCORE_SCALE))
    return np.array(
        [distances, location_scores, right + left, np.minimum(right, left), seam, margins]
    ).T


def compare_pair(
    first: SceneDescriptor, second: SceneDescriptor, settings: SceneSettings
) -> np.ndarray:
    return compare_batch([(first, second)], settings)[0]


@lru_cache(maxsize=2)
def _load_network(path: Path, mtime_ns: int | None) -> Network:
    """Load and validate the network at `path`. `mtime_ns` only invalidates the cache."""
    try:
        network = Network(path.read_bytes())
        split_outputs(network(np.zeros((1, *INPUT_SHAPE), np.float32)))
    except INVALID_NETWORK_ERRORS:
        raise InputError(
            f"{path}: is not a network for the scene cue; "
            "set scene.weights to a file written by `panocli train`"
        ) from None
    return network
