"""Hold the per-image data that stays in memory during a run."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from panocli.grouping.feature_layout import GLOBAL_DESCRIPTOR_DIM, THUMBNAIL_SIZE
from panocli.images.exif import CaptureMetadata
from panocli.status import OK, Status


class ImageRecord(NamedTuple):
    """One image's data. Unless `status` is OK, the other fields have their defaults."""

    status: Status = OK
    checksum: int = 0  # of its pixels
    aspect_ratio: str = ""
    metadata: CaptureMetadata = CaptureMetadata()
    retrieval_vector: bytes = b""  # float16: the global descriptor, then the thumbnail


class ImageTable(NamedTuple):
    """The records of n images as arrays, in the order of the images' names."""

    global_descriptors: np.ndarray  # (n, GLOBAL_DESCRIPTOR_DIM)
    thumbnails: np.ndarray  # (n, THUMBNAIL_SIZE**2)
    checksums: np.ndarray  # (n,)
    capture_times: np.ndarray  # (n,) seconds; NaN if unknown
    equipment_ids: np.ndarray  # (n, 3) for the aspect ratio, camera and lens; -1 if unknown


def stack_records(records: Sequence[ImageRecord]) -> ImageTable:
    """Convert `records`, whose status must be OK, to arrays."""
    values = np.frombuffer(b"".join(record.retrieval_vector for record in records), "<f2")
    vectors = values.reshape(-1, GLOBAL_DESCRIPTOR_DIM + THUMBNAIL_SIZE**2)
    ids_by_value = {"": -1}
    equipment_ids = [
        ids_by_value.setdefault(value, len(ids_by_value))
        for record in records
        for value in (record.aspect_ratio, record.metadata.camera, record.metadata.lens)
    ]
    return ImageTable(
        vectors[:, :GLOBAL_DESCRIPTOR_DIM].astype(np.float32),
        vectors[:, GLOBAL_DESCRIPTOR_DIM:].astype(np.float32),
        np.array([record.checksum for record in records], np.int64),
        np.array([record.metadata.capture_time for record in records], float),
        np.array(equipment_ids, int).reshape(-1, 3),
    )
