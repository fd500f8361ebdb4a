"""Describe and compare images for `group`, on a pool of workers and through the cache."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import batched
from typing import Any, NamedTuple

import numpy as np

from panocli.cues.settings import MODEL_DIRECTORY
from panocli.errors import InputError
from panocli.grouping.cache import GroupingCache
from panocli.grouping.clustering import Clustering
from panocli.grouping.feature_layout import PAIR_FEATURE_NAMES
from panocli.grouping.groups_csv import GroupAssignment
from panocli.grouping.image_records import ImageRecord
from panocli.grouping.pipeline import cluster_images
from panocli.images.decoder_key import compute_decoder_key
from panocli.io.fingerprints import hash_files
from panocli.io.key_value_store import KeyValueStore
from panocli.parallel.chunks import Pool, TaskFailure, run_chunks
from panocli.parallel.pools import open_pool
from panocli.progress import track_progress
from panocli.status import NOT_DECODED, create_not_judged_status
lazy from panocli.grouping.worker import compare_descriptors, describe_file

# Increment when the output of `grouping.worker` changes, or caches keep the previous values.
DESCRIPTOR_VERSION = 1
_DESCRIPTOR_MODELS = "scene.onnx", "gap.zip", "content.onnx"
_IMAGES_PER_WORKER = 60  # for fewer, a further worker takes longer to start than it saves
_TARGETS_PER_TASK = 16
_TASK_TIMEOUT = 60  # seconds, after which a worker counts as hung


class _DescribeTask(NamedTuple):
    image_index: int
    path: str


class _CompareTask(NamedTuple):
    source_index: int
    target_indices: Sequence[int]
    # The source's, then the targets'. A path stands for a descriptor whose cache entry is damaged.
    descriptors: list[bytes | str]


class GroupingRunner:
    """The images `paths`, by index. Records are in memory, and descriptors stay in the cache."""

    def __init__(self, paths: Sequence[str], store: KeyValueStore) -> None:
        self._paths = paths
        self._descriptor_key = compute_descriptor_key()
        self._cache = GroupingCache(paths, store, self._descriptor_key)
        self._comparison_errors: dict[int, str] = {}  # by source index
        self.records = [
            self._cache.load_record(index) or ImageRecord(NOT_DECODED)
            for index in range(len(paths))
        ]
        self.pending_indices = [
            index for index, record in enumerate(self.records) if record.status == NOT_DECODED
        ]
        self.computed_pair_count = 0

    def open_pool(self, jobs: int | None, scheduler: str | None = None) -> Pool:
        """Open a pool of local workers, or of those of the Dask `scheduler`."""
        image_count = len(self._paths)
        max_workers = min(image_count, jobs or 1 + image_count // _IMAGES_PER_WORKER)
        check_worker = partial(_check_descriptor_key, self._descriptor_key)
        return open_pool(jobs, max_workers, scheduler, check_worker, self._paths[0])

    def describe_images(self, indices: Sequence[int], pool: Pool) -> list[ImageRecord]:
        """Describe and cache the images `indices`, and return the records of all images."""
        tasks = (_DescribeTask(index, self._paths[index]) for index in indices)
        with track_progress(len(indices), "images") as advance:
            for results in self._run_tasks(_run_describe_task, tasks, pool):
                readable_images = []
                for task, result in results:
                    if isinstance(result, TaskFailure):
                        result = ImageRecord(create_not_judged_status(result.error_message)), b""
                    record, descriptor = result
                    self.records[task.image_index] = record
                    # An unreadable file is retried in each run, since the disk may have failed.
                    if record.status.is_readable:
                        readable_images.append((task.image_index, record, descriptor))
                self._cache.save_images(readable_images)
                advance(len(results))
        return self.records

    def compare_pairs(self, pool: Pool, pairs: np.ndarray, use_all_keypoints: bool) -> np.ndarray:
        """Return the (m, feature_count) features of (m, 2) `pairs`; NaN where a worker failed."""
        features, uncached_rows = self._load_pair_features(pairs, use_all_keypoints)
        tasks = self._create_compare_tasks(uncached_rows)
        run_task = partial(_run_compare_task, use_all_keypoints)
        with track_progress(sum(map(len, uncached_rows.values())), "pairs") as advance:
            for results in self._run_tasks(run_task, tasks, pool):
                computed_pairs = []
                for (source, targets, _), result in results:
                    if isinstance(result, TaskFailure):
                        self._comparison_errors[source] = result.error_message
                        continue
                    for target, values in zip(targets, result, strict=True):
                        features[uncached_rows[source][target]] = values
                        computed_pairs.append((source, self.records[target].checksum, values))
                self._cache.save_pair_features(computed_pairs, use_all_keypoints)
                self.computed_pair_count += len(computed_pairs)
                advance(sum(len(task.target_indices) for task, _ in results))
        return features

    def cluster_images(self, indices: np.ndarray, pool: Pool) -> Clustering:
        """Cluster the described images `indices`, without naming or ordering the panoramas."""
        return cluster_images(self.records, indices, partial(self.compare_pairs, pool))

    def list_problems(self, assignments: Sequence[GroupAssignment]) -> list[str]:
        """Return a message for each image that could not be described or fully compared."""
        problems = [f"{row.image}: {row.status}" for row in assignments if row.status.is_problem]
        return problems + [
            f"{self._paths[index]}: lacks some pairs: {error_message}"
            for index, error_message in self._comparison_errors.items()
        ]

    def _load_pair_features(
        self, pairs: np.ndarray, use_all_keypoints: bool
    ) -> tuple[np.ndarray, dict[int, dict[int, int]]]:
        """Return the features, NaN if uncached, and the uncached rows by source and target."""
        features = np.full((len(pairs), len(PAIR_FEATURE_NAMES)), np.nan, np.float32)
        uncached_rows = defaultdict[int, dict[int, int]](dict)
        for row, (source, target) in enumerate(pairs.tolist()):
            uncached_rows[source][target] = row
        for source, rows_by_target in uncached_rows.items():
            checksums = [self.records[target].checksum for target in rows_by_target]
            cached_features = self._cache.load_pair_features(source, checksums, use_all_keypoints)
            for target, values in zip(list(rows_by_target), cached_features, strict=True):
                if values is not None:
                    features[rows_by_target.pop(target)] = values
        return features, uncached_rows

    def _create_compare_tasks(
        self, targets_by_source: Mapping[int, Iterable[int]]
    ) -> Iterator[_CompareTask]:
        for source, all_targets in targets_by_source.items():
            for targets in batched(all_targets, _TARGETS_PER_TASK, strict=False):
                descriptors = [
                    self._cache.load_descriptor(index) or self._paths[index]
                    for index in (source, *targets)
                ]
                yield _CompareTask(source, targets, descriptors)

    def _run_tasks(
        self, run_task: Callable[[Any], Any], tasks: Iterable[Any], pool: Pool
    ) -> Iterator[list[tuple[Any, Any]]]:
        run_checked_task = partial(_run_checked_task, self._descriptor_key, run_task)
        return run_chunks(run_checked_task, tasks, pool, lambda _: _TASK_TIMEOUT)


@cache
def compute_descriptor_key() -> str:
    """Return the cache key of image descriptors and of the pair features computed from them."""
    model_digest = hash_files(*(MODEL_DIRECTORY / name for name in _DESCRIPTOR_MODELS))
    return f"{DESCRIPTOR_VERSION}-{model_digest}-{compute_decoder_key()}"


def _check_descriptor_key(expected_key: str) -> None:
    if compute_descriptor_key() != expected_key:
        raise InputError("a worker has another version of panocli, or another model")


def _run_checked_task(expected_key: str, run_task: Callable[[Any], Any], task: Any) -> Any:
    _check_descriptor_key(expected_key)
    return run_task(task)


# The parent process pickles these two by name, so only the workers import OpenCV and Numba.
def _run_describe_task(task: _DescribeTask) -> tuple[ImageRecord, bytes]:
    return describe_file(task.path)


def _run_compare_task(use_all_keypoints: bool, task: _CompareTask) -> np.ndarray:
    source, *targets = (
        describe_file(descriptor)[1] if isinstance(descriptor, str) else descriptor
        for descriptor in task.descriptors
    )
    return compare_descriptors(source, targets, use_all_keypoints)
