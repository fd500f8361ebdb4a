"""Define the interface of a cue: one way to measure whether two images belong together."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from itertools import batched
from typing import Any, Protocol

import numpy as np

from panocli.cues.settings import Settings
lazy from panocli.cues.pyramid import ImagePyramid

# Larger batches would not fit the CPU cache.
_IMAGE_BATCH_SIZE = 6
_PAIR_BATCH_SIZE = 32


class Algorithm(Protocol):
    """The part of a cue that reads pixels; usually a module with these two functions.

    Where batches are faster, it may also have `describe_batch` and `compare_batch`.
    """

    def describe_image(self, image: ImagePyramid, settings: Any) -> Any:
        """Return the descriptor of `image`. This is called once for each image."""

    def compare_pair(self, first: Any, second: Any, settings: Any) -> Sequence[float] | np.ndarray:
        """Return the features of a pair of descriptors, in the order of `Cue.feature_names`."""


class Cue(Protocol):
    """The declaration of a cue, which can be imported without OpenCV or Numba."""

    version: int
    """Part of the cache key: increment it whenever the feature values change."""
    feature_names: tuple[str, ...]
    """The features of a pair, as stored in files. The first is a distance in [0, 1]."""
    antisymmetric_features: tuple[str, ...] = ()
    """The features that change sign when the two images are swapped."""
    settings_class: type[Settings] = Settings
    """The cue's section of the config, if it has fields."""
    precision_settings: tuple[str, ...] = ()
    """The settings that may differ from those with which the fusion was fitted."""
    only_confirms_links: bool = False
    """Whether it can show that an image is a member, but seldom that it is an outlier."""
    uses_competing_matches: bool = False
    """Whether a pair's fusion features depend on the other pairs of its two images."""
    skips_restoration: bool = False
    """Whether it reads unrestored images, as its published method does."""

    @abstractmethod
    def load_algorithm(self) -> Algorithm:
        """Return the algorithm. Import it lazily, so that only workers load OpenCV and Numba."""

    @abstractmethod
    def explain_pair(self, features: Mapping[str, float]) -> str:
        """Summarize a pair's `features` as a clause, such as "their edges meet"."""

    def compute_fusion_features(self, pair_features: np.ndarray) -> np.ndarray:
        """Return the fusion's input for a series' (pair_count, feature_count) `pair_features`."""
        return pair_features


def describe_images(
    algorithm: Algorithm, images: Sequence[ImagePyramid], settings: Any
) -> list[Any]:
    """Return the descriptor of each image, in batches if `algorithm` supports them."""
    if not hasattr(algorithm, "describe_batch"):
        return [algorithm.describe_image(image, settings) for image in images]
    return [
        descriptor
        for batch in batched(images, _IMAGE_BATCH_SIZE, strict=False)
        for descriptor in algorithm.describe_batch(batch, settings)
    ]


def compare_pairs(
    algorithm: Algorithm, pairs: Sequence[tuple[Any, Any]], settings: Any
) -> list[Any]:
    """Return the features of each pair of descriptors, in batches if `algorithm` supports them."""
    if not hasattr(algorithm, "compare_batch"):
        return [algorithm.compare_pair(first, second, settings) for first, second in pairs]
    return [
        features
        for batch in batched(pairs, _PAIR_BATCH_SIZE, strict=False)
        for features in algorithm.compare_batch(batch, settings)
    ]
