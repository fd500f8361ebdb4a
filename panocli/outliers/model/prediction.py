"""Define the result for one series, as it passes from the model to the writer."""

from typing import NamedTuple

import numpy as np

from panocli.confidence import round_confidences
from panocli.status import SeriesComposition

_NO_DISTANCES = np.empty((0, 0))


class SeriesPrediction(NamedTuple):
    """The labels of the n readable images of a series."""

    is_outlier: np.ndarray  # (n,) bool
    confidence: np.ndarray  # (n,) in each image's label
    distances: np.ndarray = _NO_DISTANCES  # (n, n) fused distances; empty after `to_compact`
    is_final: bool = True  # False if `max_depth` stopped the cascade before a cue that it needed
    composition: SeriesComposition = SeriesComposition.ONE_PANORAMA

    @classmethod
    def create_uninformed(cls, image_count: int) -> SeriesPrediction:
        """Label every image as a member with confidence 0.5, for a series with no pair."""
        return cls(
            is_outlier=np.zeros(image_count, bool),
            confidence=np.full(image_count, 0.5),
            distances=np.zeros((image_count, image_count)),
        )

    def round_confidence(self) -> SeriesPrediction:
        """Return a copy with `confidence` at the precision of the output."""
        return self._replace(confidence=np.array(round_confidences(self.confidence)))

    def to_compact(self) -> SeriesPrediction:
        """Return a copy without `distances`, which takes O(n) memory.

        The arrays are rebuilt, since an unpickled one keeps its own buffer and dtype objects alive.
        """
        return self._replace(
            is_outlier=self.is_outlier.astype(bool),
            confidence=self.confidence.astype(float),
            distances=_NO_DISTANCES,
        )


EMPTY_PREDICTION = SeriesPrediction.create_uninformed(0)
