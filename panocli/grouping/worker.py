"""Describe one image, or compare one with several others, in a worker process."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from panocli.cues.pyramid import IMAGE_SIZE, MIN_CONTRAST
from panocli.errors import ImageError
from panocli.grouping.descriptors import (
    compute_descriptors,
    compute_pair_features,
    compute_working_size,
    deserialize_descriptor,
)
from panocli.grouping.image_records import ImageRecord
from panocli.images.bit_depth import composite_on_white, resize_image, to_uint8
from panocli.images.exif import CaptureMetadata, read_capture_metadata
from panocli.images.reading import read_pixels
from panocli.status import BLANK, OK, State, Status


def describe_file(path: str) -> tuple[ImageRecord, bytes]:
    """Decode and describe the image `path`. A decoding error becomes the record's status."""
    try:
        pixels = read_pixels(Path(path), min_side=IMAGE_SIZE)
    except ImageError as error:
        return ImageRecord(Status(State.UNREADABLE, error.error_message)), b""
    return describe_image(pixels, read_capture_metadata(Path(path)))


def describe_image(pixels: np.ndarray, metadata: CaptureMetadata) -> tuple[ImageRecord, bytes]:
    """Return the record and the serialized descriptor, which is empty for a blank image."""
    height, width = pixels.shape[:2]
    rgb = to_uint8(resize_image(composite_on_white(pixels), *compute_working_size(height, width)))
    rgb = np.ascontiguousarray(rgb)
    if cv2.meanStdDev(rgb)[1].max() < MIN_CONTRAST:
        return ImageRecord(BLANK), b""
    retrieval_vector, descriptor = compute_descriptors(rgb)
    record = ImageRecord(
        status=OK,
        checksum=int.from_bytes(hashlib.blake2b(rgb.data, digest_size=7).digest()),
        aspect_ratio=f"{width / height:.2f}",
        metadata=metadata,
        retrieval_vector=retrieval_vector.astype("<f2").tobytes(),
    )
    return record, descriptor


def compare_descriptors(
    source: bytes, targets: Sequence[bytes], use_all_keypoints: bool
) -> np.ndarray:
    """Return the (len(targets), feature_count) pair features of serialized descriptors."""
    source_descriptor = deserialize_descriptor(source, use_all_keypoints)
    target_descriptors = (deserialize_descriptor(data, use_all_keypoints) for data in targets)
    return np.array(
        [compute_pair_features(source_descriptor, target) for target in target_descriptors]
    )
