"""Implement the default method: a logit for each link, then a posterior for each image."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from panocli.cues.pairs import get_pair_indices
from panocli.cues.settings import ExistingFile, Fraction, Settings
from panocli.outliers.model.cascade import select_nearest_neighbours
from panocli.outliers.model.fusion import FusionModel, create_cue_inputs
from panocli.outliers.model.hubness import correct_hubness
from panocli.outliers.model.posterior import (
    compute_membership_logits,
    compute_sigmoid,
    to_link_distances,
    to_link_logits,
)
from panocli.outliers.model.prediction import SeriesPrediction


class FittedSettings(Settings):
    model: ExistingFile | None = None
    """Coefficients made by `panocli calibrate`; null for the shipped ones."""
    sure: Fraction = 0.985
    """The `refine` cues measure the images whose confidence is below this threshold."""


class FittedMethod:
    """A perceptron that scores links, followed by the posterior over candidate panoramas."""

    link_threshold = 0.5

    def __init__(self, model: FusionModel, confidence_threshold: float) -> None:
        self._model = model
        self._confidence_threshold = confidence_threshold

    def compute_cue_term(self, cue_name: str, pair_features: np.ndarray) -> np.ndarray:
        """Project the cue's features onto the hidden layer: (pair_count, hidden_size)."""
        inputs = create_cue_inputs(cue_name, self._model.scalings[cue_name], pair_features)
        return inputs @ self._model.weights_by_cue[cue_name]

    def fuse_cue_terms(self, cue_terms: Sequence[np.ndarray]) -> np.ndarray:
        """Return each pair's probability of not being a link."""
        projection = reduce(np.add, cue_terms)
        link_logits = self._model.link_classifier.compute_logits_from_projection(projection)
        return to_link_distances(correct_hubness(link_logits))

    def label_images(self, distances: np.ndarray, min_panorama_size: int) -> SeriesPrediction:
        """Label as outliers the images with a posterior below 0.5, keeping `min_panorama_size`."""
        logits = compute_membership_logits(to_link_logits(distances), min_panorama_size)
        logits = logits.round(6)  # so that symmetric images tie exactly; tied images are all kept
        is_outlier = logits < min(np.sort(logits)[-min_panorama_size], 0)
        confidence = compute_sigmoid(np.where(is_outlier, -logits, logits))
        return SeriesPrediction(is_outlier, confidence, distances)

    def select_uncertain_pairs(self, prediction: SeriesPrediction) -> np.ndarray:
        """Pair each low-confidence image with its nearest neighbours, except for certain links."""
        distances = prediction.distances
        is_uncertain = prediction.confidence < self._confidence_threshold
        is_selected = is_uncertain[:, None] & select_nearest_neighbours(distances)
        is_open = distances > (1 - self._confidence_threshold) / 4
        return ((is_selected | is_selected.T) & is_open)[get_pair_indices(len(distances))]
