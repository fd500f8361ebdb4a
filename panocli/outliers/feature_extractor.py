"""Compute the pair features of one series on demand, decoding and measuring at most once."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from panocli.cues.pairs import get_pair_indices, select_pairs_among
from panocli.cues.protocol import compare_pairs, describe_images
from panocli.cues.registry import load_cue
from panocli.outliers.config.schema import Config
from panocli.outliers.series import DecodeResult, Series
lazy from panocli.cues.pyramid import IMAGE_SIZE, ImagePyramid
lazy from panocli.images.reading import read_pixels
lazy from panocli.outliers.preprocessing import PreprocessedSeries

type ImageLoader = Callable[[int], np.ndarray]  # image index -> (height, width, channels) pixels


class SeriesFeatures(NamedTuple):
    """Everything that has been computed from the images of a series."""

    decode_result: DecodeResult
    # By cue name: float32 (pair_count, feature_count), with NaN rows for unmeasured pairs.
    pair_features: dict[str, np.ndarray]


class FeatureExtractor:
    """The `FeatureSource` that works on pixels. It extends `cached_features` in place."""

    def __init__(
        self, load_image: ImageLoader, cached_features: SeriesFeatures, config: Config
    ) -> None:
        self._load_image = load_image
        self._cached_features = cached_features
        self._config = config
        self._image_count = len(cached_features.decode_result.statuses)
        self.seconds_by_stage = defaultdict[str, float](float)
        self.measured_pair_counts = Counter[str]()
        self.has_changed_pixels = False  # whether decoding contradicted `cached_features`

    @classmethod
    def create_uncached(
        cls, load_image: ImageLoader, image_count: int, config: Config
    ) -> FeatureExtractor:
        """Return an extractor for a series of which nothing is cached."""
        return cls(load_image, SeriesFeatures(DecodeResult.from_status(image_count), {}), config)

    @cached_property
    def features(self) -> SeriesFeatures:
        """The features so far. First use decodes the images, unless all are cached as readable."""
        if self._cached_features.decode_result.is_fully_readable:
            return self._cached_features
        decode_result = self._preprocessed.create_decode_result()
        self._invalidate_changed_pairs(decode_result)
        return self._cached_features._replace(decode_result=decode_result)

    @property
    def quarter_turns(self) -> int:
        """The anticlockwise rotation by which restoration sets the images upright."""
        return self._preprocessed.quarter_turns if self._config.restore else 0

    def decode_images(self) -> DecodeResult:
        """Decode and restore the images, unless that is already done or cached."""
        return self.features.decode_result

    def get_image(self, index: int, restored: bool) -> ImagePyramid:
        """Return a readable image, with or without restoration."""
        preprocessed = self._preprocessed
        if error := preprocessed.errors.get(index):
            raise error  # the file has changed since its status was cached
        return (preprocessed.restored_images if restored else preprocessed.images)[index]

    def compute_pair_features(self, cue_name: str, pair_mask: np.ndarray) -> np.ndarray:
        """Compute the features of `cue_name` for the uncached pairs in `pair_mask`.

        Return a float32 (pair_count, feature_count) array. Rows never computed are NaN.
        """
        features_by_cue = self.features.pair_features
        if cue_name not in features_by_cue:
            shape = (len(pair_mask), len(load_cue(cue_name).feature_names))
            features_by_cue[cue_name] = np.full(shape, np.nan, np.float32)
        features = features_by_cue[cue_name]
        uncached_pairs = np.flatnonzero(pair_mask & np.isnan(features[:, 0]))
        if len(uncached_pairs):
            self._measure_pairs(cue_name, uncached_pairs, features)
        return features

    @cached_property
    def _preprocessed(self) -> PreprocessedSeries:
        start_time = time.perf_counter()
        preprocessed = PreprocessedSeries(self._load_image, self._image_count)
        self.seconds_by_stage["decode"] += time.perf_counter() - start_time
        return preprocessed

    def _invalidate_changed_pairs(self, decode_result: DecodeResult) -> None:
        """Discard the cached features of each image whose pixels differ in `decode_result`."""
        cached_result, features_by_cue = self._cached_features
        if not any(cached_result.checksums):  # nothing is cached, which is the common case
            features_by_cue.clear()
            return
        is_changed = np.not_equal(cached_result.checksums, decode_result.checksums)
        is_changed |= cached_result.restoration_checksum != decode_result.restoration_checksum
        self.has_changed_pixels = bool(np.compress(is_changed, cached_result.checksums).any())
        first, second = get_pair_indices(self._image_count)
        for features in features_by_cue.values():
            features[is_changed[first] | is_changed[second]] = np.nan

    def _measure_pairs(self, cue_name: str, pair_indices: np.ndarray, features: np.ndarray) -> None:
        """Write the cue's features of the pairs at `pair_indices` into their rows of `features`."""
        cue = load_cue(cue_name)
        settings = self._config.get_cue_settings(cue_name)
        restored = self._config.uses_restored_images(cue_name)
        checksums = self.features.decode_result.checksums
        first, second = (
            indices[pair_indices].tolist() for indices in get_pair_indices(self._image_count)
        )
        image_indices = sorted({*first, *second})
        images = [self.get_image(index, restored) for index in image_indices]
        algorithm = cue.load_algorithm()

        start_time = time.perf_counter()
        descriptors = dict(
            zip(image_indices, describe_images(algorithm, images, settings), strict=True)
        )
        # Each pair is ordered by pixel checksum, so that renaming a file changes nothing.
        is_swapped = [checksums[i] > checksums[j] for i, j in zip(first, second, strict=True)]
        descriptor_pairs = [
            (descriptors[j], descriptors[i]) if swap else (descriptors[i], descriptors[j])
            for i, j, swap in zip(first, second, is_swapped, strict=True)
        ]
        features[pair_indices] = compare_pairs(algorithm, descriptor_pairs, settings)
        for feature_name in cue.antisymmetric_features:
            features[pair_indices[is_swapped], cue.feature_names.index(feature_name)] *= -1
        self.seconds_by_stage[cue_name] += time.perf_counter() - start_time
        self.measured_pair_counts[cue_name] += len(pair_indices)


def create_file_loader(series: Series) -> ImageLoader:
    """Return a loader that reads `series.paths`, at reduced size where the format allows it."""
    return lambda index: read_pixels(Path(series.paths[index]), min_side=IMAGE_SIZE)


def select_readable_pairs(decode_result: DecodeResult) -> np.ndarray:
    """Return a (pair_count,) mask of the pairs of two readable images."""
    return select_pairs_among(np.array([status.is_readable for status in decode_result.statuses]))
