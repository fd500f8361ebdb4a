"""Represent labelled series for fitting, and count a method's errors on them."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from panocli.outliers.model.cascade import run_cascade
from panocli.outliers.model.constraints import SeriesConstraints
from panocli.outliers.model.prediction import SeriesPrediction
from panocli.outliers.model.protocol import Method, PairFeatures


class Cascade(NamedTuple):
    """The cues that are computed for every pair, and the stages that refine uncertain pairs."""

    cue_names: Sequence[str]
    stage_names: Sequence[str] = ()


class Example(NamedTuple):
    """A labelled series, with the features of all its pairs."""

    constraints: SeriesConstraints
    pair_features: PairFeatures
    labels: np.ndarray  # (image_count,): 1 for an outlier, 0 for a member, NaN if unlabelled
    matrix_values: Mapping[str, np.ndarray] = MappingProxyType({})  # by user matrix, a row a pair

    @property
    def has_outliers(self) -> bool:
        return bool(np.nansum(self.labels))

    @property
    def is_fully_labelled(self) -> bool:
        return not np.isnan(self.labels).any()

    def predict(self, method: Method, cascade: Cascade) -> SeriesPrediction:
        """Run `cascade` on the precomputed pair features."""
        return run_cascade(
            method, self.constraints, lambda cue_name, _: self.pair_features[cue_name], *cascade
        )


def count_errors(examples: Sequence[Example], method: Method, cascade: Cascade) -> np.ndarray:
    """Return the number of misclassified labelled images in each of `examples`."""
    error_counts = [
        (example.predict(method, cascade).is_outlier == 1 - example.labels).sum()
        for example in examples
    ]
    return np.array(error_counts, int)
