"""Compare average-pooled ResNet features by cosine similarity.

The network whitens them, so that rare content which two images share has the most weight.
"""

from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np

from panocli.cues.content import INPUT_IMAGE_SIZE, INPUT_SHAPE, LAYER_CHANNEL_COUNTS
from panocli.cues.pyramid import ImagePyramid
from panocli.cues.settings import MODEL_DIRECTORY
from panocli.images.imagenet import IMAGENET_MEAN, IMAGENET_STD
from panocli.networks.graph import Network

type ContentDescriptor = list[np.ndarray]  # a unit vector for each of LAYER_CHANNEL_COUNTS


def create_network_input(rgb: np.ndarray) -> np.ndarray:
    """Convert a uint8 image of any size to (1, *INPUT_SHAPE), standardized as for ImageNet."""
    resized = cv2.resize(rgb, (INPUT_IMAGE_SIZE, INPUT_IMAGE_SIZE), interpolation=cv2.INTER_AREA)
    blocks = resized.reshape(INPUT_IMAGE_SIZE // 2, 2, -1, 2, 3).transpose(4, 1, 3, 0, 2)
    standardized = (blocks.reshape(3, -1) - IMAGENET_MEAN[:, None]) / IMAGENET_STD[:, None]
    return standardized.reshape(1, *INPUT_SHAPE)


def describe_batch(images: Sequence[ImagePyramid], settings: object) -> list[ContentDescriptor]:
    """Run the network on `images`, and L2-normalize the features of each stage."""
    inputs = [
        create_network_input(cv2.cvtColor(image.half, cv2.COLOR_YCrCb2RGB)) for image in images
    ]
    return [
        [
            features / (np.linalg.norm(features) + 1e-6)
            for features in np.split(output, LAYER_CHANNEL_COUNTS[:1])
        ]
        for output in _load_network()(np.concatenate(inputs))
    ]


def describe_image(image: ImagePyramid, settings: object) -> ContentDescriptor:
    return describe_batch([image], settings)[0]


def compare_pair(
    first: ContentDescriptor, second: ContentDescriptor, settings: object
) -> tuple[float, ...]:
    """Return half the cosine distance at the third stage, and the similarity at the second."""
    texture_similarity = float(first[0] @ second[0])
    object_similarity = float(first[1] @ second[1])
    return max(1 - object_similarity, 0) / 2, texture_similarity


@cache
def _load_network() -> Network:
    return Network((MODEL_DIRECTORY / "content.onnx").read_bytes())
