"""Describe an image in a form that can be cached, and compare two such descriptors."""

from typing import NamedTuple

import cv2
import numpy as np

from panocli.cues.content import LAYER_CHANNEL_COUNTS, pooled
from panocli.cues.gap import GapSettings, head
from panocli.cues.gap.layout import EDGE_CHANNEL_COUNT, SCENE_OUTPUT_SIZE
from panocli.cues.pyramid import ImagePyramid
from panocli.cues.scene import SceneSettings, joins
from panocli.cues.scene.layout import LOCATION_DIM, ROW_COUNT
from panocli.grouping.alignment import (
    TEXTURE_SIZE,
    LocalFeatures,
    align_images,
    compute_texture_map,
)
from panocli.grouping.feature_layout import THUMBNAIL_SIZE
from panocli.grouping.keypoints import (
    DEFAULT_KEYPOINT_COUNT,
    WORKING_PIXEL_COUNT,
    Keypoints,
    detect_keypoints,
)
from panocli.images.restoration.levels import estimate_tone_curve

_SCENE_SETTINGS = SceneSettings()
_GAP_SETTINGS = GapSettings()
# A serialized descriptor is one header, followed by the keypoints.
_HEADER_DTYPE = np.dtype(
    [
        ("size", "<f4", 2),
        ("content", "<f2", sum(LAYER_CHANNEL_COUNTS)),
        ("scene", "<f2", (1, SCENE_OUTPUT_SIZE)),
        ("gap", "<f2", (1, SCENE_OUTPUT_SIZE + 2 * EDGE_CHANNEL_COUNT * ROW_COUNT)),
        ("luma", "u1", (TEXTURE_SIZE, TEXTURE_SIZE)),
    ]
)
_KEYPOINT_DTYPE = np.dtype([("coordinates", "<f2", 3), ("descriptor", "u1", 64)])
_QUANTIZATION_SCALE = 400  # no descriptor value exceeds 0.64, except on an untextured edge


class ImageDescriptor(NamedTuple):
    """Everything about an image that the pair features are computed from."""

    local_features: LocalFeatures
    scene: joins.SceneDescriptor
    gap: head.GapDescriptor
    content: list[np.ndarray]


def compute_working_size(height: int, width: int) -> tuple[int, int]:
    """Return the width and height at which an image is described."""
    scale = (WORKING_PIXEL_COUNT / (height * width)) ** 0.5
    return max(round(width * scale), 1), max(round(height * scale), 1)


def compute_descriptors(rgb: np.ndarray) -> tuple[np.ndarray, bytes]:
    """Describe the uint8 image `rgb`, which has the working size.

    Return its retrieval vector (the global descriptor, then the thumbnail) and its serialized
    `ImageDescriptor`.
    """
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    if (tone_curve := estimate_tone_curve(grey[::4, ::4].copy())) is not None:
        rgb = cv2.LUT(rgb, tone_curve)
        grey = cv2.LUT(grey, tone_curve)
    pyramid = ImagePyramid(rgb)
    keypoints = detect_keypoints(grey)
    [scene] = joins.run_encoder([pyramid], _SCENE_SETTINGS)
    content = pooled.describe_image(pyramid, None)
    [gap] = head.run_encoder([pyramid], _GAP_SETTINGS)

    header = np.array(
        (grey.shape[::-1], np.concatenate(content), scene, gap, pyramid.quarter[..., 0]),
        _HEADER_DTYPE,
    )
    packed_keypoints = np.empty(len(keypoints.coordinates), _KEYPOINT_DTYPE)
    packed_keypoints["coordinates"] = keypoints.coordinates
    packed_keypoints["descriptor"] = np.minimum(
        keypoints.descriptors * _QUANTIZATION_SCALE + 0.5, 255
    )
    location = scene[0, :LOCATION_DIM]
    global_descriptor = np.concatenate([*content, location / np.linalg.norm(location)])
    retrieval_vector = np.append(global_descriptor, _compute_thumbnail(header["luma"]))
    return retrieval_vector, header.tobytes() + packed_keypoints.tobytes()


def _compute_thumbnail(luma: np.ndarray) -> np.ndarray:
    """Downscale the log of `luma`, and normalize it to zero mean and unit length.

    The result is similar for all exposures of a bracket, whose global descriptors differ widely.
    """
    log_luma = np.log(luma + np.float32(8))
    thumbnail = cv2.resize(log_luma, (THUMBNAIL_SIZE, THUMBNAIL_SIZE), interpolation=cv2.INTER_AREA)
    return (thumbnail - thumbnail.mean()) / (thumbnail.std() * THUMBNAIL_SIZE + 1e-6)


def deserialize_descriptor(data: bytes, use_all_keypoints: bool = False) -> ImageDescriptor:
    """Decode `data`; by default, only its first `DEFAULT_KEYPOINT_COUNT` keypoints."""
    [header] = np.frombuffer(data, _HEADER_DTYPE, 1)
    packed_keypoints = np.frombuffer(data, _KEYPOINT_DTYPE, offset=_HEADER_DTYPE.itemsize)
    if not use_all_keypoints:
        packed_keypoints = packed_keypoints[:DEFAULT_KEYPOINT_COUNT]
    descriptors = packed_keypoints["descriptor"].astype(np.float32)
    descriptors /= np.sqrt(np.einsum("ij,ij->i", descriptors, descriptors))[:, None] + 1e-6
    keypoints = Keypoints(packed_keypoints["coordinates"].astype(np.float32), descriptors)
    return ImageDescriptor(
        LocalFeatures(keypoints, header["size"].astype(float), compute_texture_map(header["luma"])),
        joins.create_descriptor(header["scene"].astype(np.float32)),
        head.create_descriptor(header["gap"].astype(np.float32)),
        np.split(header["content"].astype(np.float32), LAYER_CHANNEL_COUNTS[:1]),
    )


def compute_pair_features(source: ImageDescriptor, target: ImageDescriptor) -> np.ndarray:
    """Return the float32 values of `PAIR_FEATURE_NAMES`."""
    features = (
        align_images(source.local_features, target.local_features),
        [min(np.square(image.local_features.texture).mean() for image in (source, target))],
        joins.compare_pair(source.scene, target.scene, _SCENE_SETTINGS),
        head.compare_pair(source.gap, target.gap, _GAP_SETTINGS),
        pooled.compare_pair(source.content, target.content, None),
    )
    return np.concatenate(features, dtype=np.float32)
