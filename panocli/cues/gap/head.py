"""Run the gap encoder on each image, and the pair head on the facing edges of each pair.

A variant is an image or, if `settings.mirror` is set, its horizontal flip.
"""

import zipfile
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from panocli.cues.gap import GapSettings, layout
from panocli.cues.pyramid import ImagePyramid
from panocli.cues.scene import joins
from panocli.cues.scene.layout import COLUMN_COUNT, INPUT_IMAGE_SIZE
from panocli.errors import InputError
from panocli.networks.graph import INVALID_NETWORK_ERRORS, Network

_LOGIT_SCALE = 2  # of the sigmoid that maps a logit to a distance; the fusion also gets the logit


class GapDescriptor(NamedTuple):
    """The encoder's outputs for the variants of one image."""

    scene: joins.SceneDescriptor
    edge_features: np.ndarray  # (variant_count, 2, EDGE_CHANNEL_COUNT, ROW_COUNT, 1): left, right


type _DescriptorPairs = Sequence[tuple[GapDescriptor, GapDescriptor]]


def run_encoder(images: Sequence[ImagePyramid], settings: GapSettings) -> np.ndarray:
    """Return the encoder's (image_count, variant_count, output_size) outputs."""
    encoder, _ = _load_networks(*settings.weights_fingerprint)
    resized = [cv2.resize(image.half, (INPUT_IMAGE_SIZE, INPUT_IMAGE_SIZE)) for image in images]
    return joins.run_on_variants(encoder, layout.create_network_inputs(resized), settings.mirror)


def create_descriptor(output: np.ndarray) -> GapDescriptor:
    """Split the encoder's (variant_count, output_size) `output` for one image."""
    return GapDescriptor(
        joins.create_descriptor(output[:, : layout.SCENE_OUTPUT_SIZE]),
        layout.get_edge_features(output),
    )


def describe_batch(images: Sequence[ImagePyramid], settings: GapSettings) -> list[GapDescriptor]:
    return [create_descriptor(output) for output in run_encoder(images, settings)]


def describe_image(image: ImagePyramid, settings: GapSettings) -> GapDescriptor:
    return describe_batch([image], settings)[0]


def compare_batch(pairs: _DescriptorPairs, settings: GapSettings) -> np.ndarray:
    """Return the (pair_count, 6) features of each pair's better left-right order.

    The columns are the distance, the four scores of `_score_orders`, and the logit with the first
    image on the left minus that with it on the right.
    """
    _, head = _load_networks(*settings.weights_fingerprint)
    scores = _score_orders(pairs, head)
    # A horizontal flip swaps the two orders.
    scores = (scores[..., 0] + scores[..., ::-1, 1]) / 2 if settings.mirror else scores[..., 0]
    margins = scores[1, :, 0] - scores[1, :, 1]
    best_scores = np.where(margins < 0, scores[..., 1], scores[..., 0]).astype(float)
    distances = 1 / (1 + np.exp(best_scores[1] / _LOGIT_SCALE))
    return np.array([distances, *best_scores, margins]).T


def compare_pair(first: GapDescriptor, second: GapDescriptor, settings: GapSettings) -> np.ndarray:
    return compare_batch([(first, second)], settings)[0]


def _score_orders(pairs: _DescriptorPairs, head: Network) -> np.ndarray:
    """Return (4, pair_count, 2, variant_count) scores: the first image on the left, then right.

    The four are the location similarity, the logit, the join score, and the seam score: the log
    odds that each facing edge matches the other image's nearest column.
    """
    # Each array below has a row for each pair, order and variant.
    edge_odds = joins.compute_edge_match_odds(
        [(first.scene, second.scene) for first, second in pairs]
    )
    # The left image's right edge, then the right image's left edge.
    facing_odds = np.stack([edge_odds[..., 1, :], edge_odds[:, ::-1, :, 0]], 3)
    facing_odds = facing_odds.reshape(-1, 2, COLUMN_COUNT)
    facing_logits = np.log(facing_odds).reshape(-1, 2 * COLUMN_COUNT)
    left = np.concatenate([image.edge_features[:, 1] for pair in pairs for image in pair])
    right = np.concatenate([image.edge_features[:, 0] for pair in pairs for image in pair[::-1]])
    location_products = np.concatenate(
        [first.scene.location * second.scene.location for first, second in pairs for _ in range(2)]
    )

    edges = np.concatenate([left, right, left * right], 1)
    summary = np.hstack(
        [location_products * layout.LOCATION_GAIN, facing_logits * layout.EDGE_MATCH_GAIN]
    )
    location_scores = location_products.sum(1)
    join_scores = np.log(facing_odds.sum(2)).sum(1)
    logits = location_scores + join_scores - layout.SCORE_OFFSET + head(edges, summary)[:, 0]
    seam_scores = facing_logits[:, 0] + facing_logits[:, -1]
    scores = np.array([location_scores, logits, join_scores, seam_scores])
    return scores.reshape(4, len(pairs), 2, -1)


@lru_cache(maxsize=2)
def _load_networks(path: Path, mtime_ns: int | None) -> tuple[Network, Network]:
    """Load and validate the encoder and the head. `mtime_ns` only invalidates the cache."""
    try:
        with zipfile.ZipFile(path) as archive:
            encoder, head = (Network(archive.read(name)) for name in layout.ARCHIVE_MEMBERS)
        create_descriptor(encoder(np.zeros((1, *layout.INPUT_SHAPE), np.float32)))
        head(*(np.zeros((1, *shape), np.float32) for shape in layout.HEAD_SHAPES.values()))
    except (*INVALID_NETWORK_ERRORS, zipfile.BadZipFile):
        raise InputError(
            f"{path}: is not a network for the gap cue; "
            "set gap.weights to a file written by `panocli train --cue gap`"
        ) from None
    return encoder, head
