"""Predict from the cheap cues, and measure costly cues only where the prediction is uncertain."""

from collections.abc import Sequence

import numpy as np

from panocli.cues.pairs import get_pair_indices, to_square_matrix
from panocli.cues.registry import load_cue
from panocli.outliers.model.constraints import SeriesConstraints
from panocli.outliers.model.partitions import marginalize_over_majority
from panocli.outliers.model.prediction import SeriesPrediction
from panocli.outliers.model.protocol import FeatureProvider, Method

_MAX_NEIGHBOURS = 12  # per uncertain image, so that refinement is linear in the series length
# A fused distance is the probability that a pair is not a link.
_MAX_LIKELY_LINK_DISTANCE = 0.5
_MAX_POSSIBLE_LINK_DISTANCE = 0.97
# A cue that can only add links rarely changes a label, so it needs this much more uncertainty.
_LINKING_CUE_UNCERTAINTY_FACTOR = 5


class Cascade:
    """The cues measured so far on one series.

    Features beyond the requested pairs are ignored, so the prediction is the same whether they
    are measured on demand or beforehand.
    """

    def __init__(
        self, method: Method, constraints: SeriesConstraints, get_features: FeatureProvider
    ) -> None:
        self._method = method
        self._constraints = constraints
        self._get_features = get_features
        self._cue_terms: list[np.ndarray] = []

    def measure_all_pairs(self, cue_names: Sequence[str]) -> None:
        """Add each of `cue_names`, measured on every pair that the constraints leave open."""
        for cue_name in dict.fromkeys(cue_names):
            self._measure_pairs(cue_name, self._constraints.needs_features)

    def compute_fused_distances(self) -> np.ndarray:
        """Return the (n, n) distances from all cues measured so far."""
        return self._constraints.to_distance_matrix(self._method.fuse_cue_terms(self._cue_terms))

    def label_images(self, distances: np.ndarray) -> SeriesPrediction:
        """Label the images from their (n, n) `distances`, under the constraints."""
        min_panorama_size = self._constraints.min_panorama_size
        prediction = self._method.label_images(distances, min_panorama_size)
        if self._constraints.assume_majority:
            return prediction
        return marginalize_over_majority(prediction, min_panorama_size)

    def refine_while_uncertain(
        self, prediction: SeriesPrediction, cue_names: Sequence[str], max_depth: int | None = None
    ) -> SeriesPrediction:
        """Add each of `cue_names` in turn on the uncertain pairs, and label the images again.

        Only the first `max_depth` cues may be measured; if the next is needed, the result is
        not final.
        """
        for depth, cue_name in enumerate(cue_names):
            pair_mask = self._method.select_uncertain_pairs(prediction)
            pair_mask = pair_mask & self._constraints.needs_features
            if not pair_mask.any():
                break
            pair_mask = self._adapt_pairs_to_cue(cue_name, pair_mask, prediction)
            if not pair_mask.any():
                continue
            if depth == max_depth:
                return prediction._replace(is_final=False)
            self._measure_pairs(cue_name, pair_mask)
            prediction = self.label_images(self.compute_fused_distances())
        return prediction

    def _measure_pairs(self, cue_name: str, pair_mask: np.ndarray) -> None:
        features = np.where(pair_mask[:, None], self._get_features(cue_name, pair_mask), np.nan)
        self._cue_terms.append(self._method.compute_cue_term(cue_name, features))

    def _adapt_pairs_to_cue(
        self, cue_name: str, pair_mask: np.ndarray, prediction: SeriesPrediction
    ) -> np.ndarray:
        """Return the pairs that `cue_name` should measure, given the uncertain `pair_mask`."""
        cue = load_cue(cue_name)
        if cue.only_confirms_links:
            pair_mask = pair_mask & _select_outlier_member_pairs(self._method, prediction)
        if cue.uses_competing_matches:
            pair_mask = _select_possible_and_competing_links(pair_mask, prediction.distances)
            pair_mask &= self._constraints.needs_features
        return pair_mask


def run_cascade(
    method: Method,
    constraints: SeriesConstraints,
    get_features: FeatureProvider,
    cue_names: Sequence[str],
    refinement_cue_names: Sequence[str],
) -> SeriesPrediction:
    """Run every step of a `Cascade` on images that are already selected, as in training."""
    cascade = Cascade(method, constraints, get_features)
    cascade.measure_all_pairs(cue_names)
    prediction = cascade.label_images(cascade.compute_fused_distances())
    return cascade.refine_while_uncertain(prediction, refinement_cue_names)


def select_nearest_neighbours(distances: np.ndarray) -> np.ndarray:
    """Return an (n, n) mask of each row's `_MAX_NEIGHBOURS` nearest images, with ties."""
    return distances <= np.sort(distances)[:, min(_MAX_NEIGHBOURS, len(distances) - 1), None]


def _select_possible_and_competing_links(
    pair_mask: np.ndarray, distances: np.ndarray
) -> np.ndarray:
    """Return the pairs of `pair_mask` that may be links, and the likely links of their images."""
    image_count = len(distances)
    pair_indices = get_pair_indices(image_count)
    is_possible = pair_mask & (distances[pair_indices] < _MAX_POSSIBLE_LINK_DISTANCE)
    has_possible_link = to_square_matrix(is_possible, image_count, False).any(1, keepdims=True)
    is_competing = has_possible_link & select_nearest_neighbours(distances)
    is_competing &= distances < _MAX_LIKELY_LINK_DISTANCE
    return is_possible | (is_competing | is_competing.T)[pair_indices]


def _select_outlier_member_pairs(method: Method, prediction: SeriesPrediction) -> np.ndarray:
    """Return a pair mask of each very uncertain outlier with its nearest members."""
    is_outlier = prediction.is_outlier
    image_count = len(is_outlier)
    uncertainty = is_outlier * (1 - prediction.confidence) / _LINKING_CUE_UNCERTAINTY_FACTOR
    member_distances = np.where(is_outlier, np.inf, prediction.distances)
    max_distances = np.sort(member_distances)[:, image_count // 3 - 1, None]
    is_near = is_outlier[:, None] & (member_distances <= max_distances)
    is_uncertain = method.select_uncertain_pairs(prediction._replace(confidence=1 - uncertainty))
    return is_uncertain & (is_near | is_near.T)[get_pair_indices(image_count)]
