"""Cache the records, descriptors and pair features of `group` in the work directory."""

import json
from collections.abc import Iterable, Sequence

import numpy as np

from panocli.grouping.image_records import ImageRecord
from panocli.images.exif import CaptureMetadata
from panocli.io.fingerprints import compute_file_fingerprints
from panocli.io.key_value_store import Entry, KeyValueStore
from panocli.status import parse_status

# Existing work directories hold these prefixes of the entry names.
_RECORD = "shot"
_DESCRIPTOR = "description"
_PAIRS = "pairs"


class GroupingCache:
    """The entries of the images `paths`, by index, that match `descriptor_key` and their file."""

    def __init__(self, paths: Sequence[str], store: KeyValueStore, descriptor_key: str) -> None:
        self._paths = paths
        self._store = store
        self._descriptor_key = descriptor_key
        self._fingerprints = [compute_file_fingerprints([path], [path]) for path in paths]

    def load_record(self, index: int) -> ImageRecord | None:
        if not (value := self._load_values(_RECORD, index).get(self._descriptor_key)):
            return None
        header, _, retrieval_vector = value.partition(b"\n")
        status, checksum, aspect_ratio, metadata = json.loads(header)
        return ImageRecord(
            parse_status(status),
            checksum,
            aspect_ratio,
            CaptureMetadata(*metadata),
            retrieval_vector,
        )

    def load_descriptor(self, index: int) -> bytes | None:
        return self._load_values(_DESCRIPTOR, index).get(self._descriptor_key)

    def load_pair_features(
        self, source_index: int, target_checksums: Iterable[int], use_all_keypoints: bool
    ) -> list[np.ndarray | None]:
        """Return the features of the source image with each target, or None if uncached."""
        values = self._load_values(_PAIRS, source_index)
        keys = (self._get_pair_key(checksum, use_all_keypoints) for checksum in target_checksums)
        return [np.frombuffer(values[key], "<f4") if key in values else None for key in keys]

    def save_images(self, images: Iterable[tuple[int, ImageRecord, bytes]]) -> None:
        """Replace all entries of each (index, record, serialized descriptor) of `images`."""
        key = self._descriptor_key
        entries = []
        outdated_names = []
        for index, record, descriptor in images:
            outdated_names += [
                self._get_name(prefix, index) for prefix in (_RECORD, _DESCRIPTOR, _PAIRS)
            ]
            header = [record.status, record.checksum, record.aspect_ratio, record.metadata]
            value = json.dumps(header).encode() + b"\n" + record.retrieval_vector
            entries.append(self._create_entry(_RECORD, index, key, value))
            if descriptor:
                entries.append(self._create_entry(_DESCRIPTOR, index, key, descriptor))
        self._store.put(entries, outdated_names)

    def save_pair_features(
        self, pairs: Iterable[tuple[int, int, np.ndarray]], use_all_keypoints: bool
    ) -> None:
        """Store each (source index, target checksum, features) of `pairs`."""
        entries = []
        for source_index, target_checksum, features in pairs:
            key = self._get_pair_key(target_checksum, use_all_keypoints)
            value = features.astype("<f4").tobytes()
            entries.append(self._create_entry(_PAIRS, source_index, key, value))
        self._store.put(entries)

    def _get_name(self, prefix: str, index: int) -> str:
        return f"{prefix} {self._paths[index]}"

    def _get_pair_key(self, target_checksum: int, use_all_keypoints: bool) -> str:
        return f"{self._descriptor_key} {target_checksum} {use_all_keypoints}"

    def _load_values(self, prefix: str, index: int) -> dict[str, bytes]:
        entries = self._store.get(self._get_name(prefix, index))
        fingerprint = self._fingerprints[index]
        return {
            key: entry.value for key, entry in entries.items() if entry.fingerprints == fingerprint
        }

    def _create_entry(
        self, prefix: str, index: int, key: str, value: bytes
    ) -> tuple[str, str, Entry]:
        return self._get_name(prefix, index), key, Entry(self._fingerprints[index], value)
