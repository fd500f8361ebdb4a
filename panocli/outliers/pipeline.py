"""Find the outliers of one series, by the method of docs/methods.md."""

from typing import Protocol

import numpy as np

from panocli.outliers.config.schema import Config
from panocli.outliers.image_selection import select_model_images
from panocli.outliers.model.cascade import Cascade
from panocli.outliers.model.prediction import SeriesPrediction
from panocli.outliers.model.protocol import Method
from panocli.outliers.series import DecodeResult, Series


class FeatureSource(Protocol):
    """The data of one series: its pixels for `run-all`, or its stored matrices for `cluster`."""

    def decode_images(self) -> DecodeResult:
        """Decode and restore the images, or return the stored result of doing so."""

    def compute_pair_features(self, cue_name: str, pair_mask: np.ndarray) -> np.ndarray:
        """Return (pair_count, feature_count) features, measured at least for `pair_mask`."""


def predict_series(
    series: Series,
    source: FeatureSource,
    config: Config,
    method: Method,
    max_depth: int | None = None,
) -> SeriesPrediction:
    """Label each readable image of `series` as a member of its panorama or an outlier.

    `max_depth` limits how many of the config's refinement cues may be measured.
    """
    # 1. Decode the images; undo haze, darkness and rotation; find repeated views.
    decode_result = source.decode_images()

    # 2. Select the readable images, or one image per view of a bracketed series.
    selection = select_model_images(series, decode_result, config)
    if selection.constraints.image_count < 2:
        return SeriesPrediction.create_uninformed(selection.constraints.image_count)

    # 3. Measure the cheap cues on every pair.
    get_features = selection.restrict_provider(source.compute_pair_features)
    cascade = Cascade(method, selection.constraints, get_features)
    cascade.measure_all_pairs(config.cues)

    # 4. Fuse them into one distance per pair: the probability that it is not a link.
    distances = cascade.compute_fused_distances()

    # 5. Label each image by its posterior probability of being in the panorama.
    prediction = cascade.label_images(distances)

    # 6. While a label is uncertain, measure the next costly cue on its pairs and repeat 4 and 5.
    prediction = cascade.refine_while_uncertain(prediction, config.stages, max_depth)

    return selection.expand_prediction(prediction).round_confidence()
