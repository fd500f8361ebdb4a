"""Define the interface that the fitted method and the contest-2011 method share."""

from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

import numpy as np

from panocli.outliers.model.prediction import SeriesPrediction

# By cue name: (pair_count, feature_count) arrays, with NaN rows for unmeasured pairs.
type PairFeatures = Mapping[str, np.ndarray]
# Takes a cue name and a pair mask; returns that cue's array, with at least those pairs measured.
type FeatureProvider = Callable[[str, np.ndarray], np.ndarray]


class Method(Protocol):
    """A way to fuse pair features into distances, and to label images from those distances."""

    link_threshold: float  # the fused distance below which a pair is linked

    def compute_cue_term(self, cue_name: str, pair_features: np.ndarray) -> np.ndarray:
        """Return one cue's input to `fuse_cue_terms`, which is reused when a cue is added."""

    def fuse_cue_terms(self, cue_terms: Sequence[np.ndarray]) -> np.ndarray:
        """Return the (pair_count,) fused distances, in [0, 1]."""

    def label_images(self, distances: np.ndarray, min_panorama_size: int) -> SeriesPrediction:
        """Label each image as a member or an outlier, given the (n, n) fused `distances`."""

    def select_uncertain_pairs(self, prediction: SeriesPrediction) -> np.ndarray:
        """Return a (pair_count,) mask of the pairs on which a further cue may change a label."""


def fuse_cues(method: Method, pair_features: PairFeatures) -> np.ndarray:
    """Return the (pair_count,) fused distances from all cues of `pair_features`."""
    return method.fuse_cue_terms(
        [method.compute_cue_term(name, features) for name, features in pair_features.items()]
    )
