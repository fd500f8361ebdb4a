"""Estimate the logit that two images belong to one panorama, from their pair features."""

import json
from functools import cache
from typing import NamedTuple

import numpy as np

from panocli.cues.settings import MODEL_DIRECTORY
from panocli.grouping.feature_layout import (
    FIT_FEATURE_NAMES,
    MATCH_FEATURE_NAMES,
    PAIR_FEATURE_NAMES,
)
from panocli.grouping.image_records import ImageTable
from panocli.networks.perceptron import Linear

# The bundled grouping model was fitted with these values.
VERIFIED_STRENGTH = 0.7  # the alignment strength above which an alignment counts as verified
_DUPLICATE_LOGIT = 30.0  # of two images with equal pixels
_ALIGNMENT_SCORE_RANGE = (0.3, 1.8)  # of log(1 + inlier_count) * correlation, for strengths 0 to 1
_TEXTURE_ENERGY_RANGE = (0.1, 0.4)  # for low-texture scores from 1 to 0
_MAX_EQUIPMENT_SURPRISAL = 3  # nats
_APPEARANCE_FEATURE_NAMES = (
    *("scene_place", "scene_join", "scene_weaker_edge", "scene_seam"),
    *("gap_place", "gap_odds", "gap_join", "gap_seam"),
    *("content_distance", "content_texture"),
)


class GroupingModel(NamedTuple):
    """The two logistic regressions that benchmarks/fit_grouping.py fits."""

    pair_classifier: Linear
    merge_classifier: Linear


@cache
def load_bundled_model() -> GroupingModel:
    parameters = json.loads((MODEL_DIRECTORY / "grouping.json").read_bytes())
    return GroupingModel(*(Linear(np.array(weights), bias) for weights, bias in parameters))


class ComparedPairs(NamedTuple):
    """Image pairs and their features. The methods return new instances."""

    pairs: np.ndarray  # (m, 2) image indices
    features: np.ndarray  # (m, len(PAIR_FEATURE_NAMES))

    def concatenate(self, pairs: np.ndarray, features: np.ndarray) -> ComparedPairs:
        """Append `pairs`, except the failed ones, whose `features` are NaN."""
        is_valid = ~np.isnan(features).any(1)
        return ComparedPairs(
            np.concatenate([self.pairs, pairs[is_valid]]),
            np.concatenate([self.features, features[is_valid]]),
        )

    def replace_weaker_alignments(self, rows: np.ndarray, features: np.ndarray) -> ComparedPairs:
        """Take the new `features` of `rows` wherever their alignment is stronger."""
        previous_strengths = compute_alignment_strength(self.features[rows])
        is_stronger = compute_alignment_strength(features) > previous_strengths
        updated_features = self.features.copy()
        updated_features[rows[is_stronger]] = features[is_stronger]
        return ComparedPairs(self.pairs, updated_features)

    def reindex(self, indices: np.ndarray) -> ComparedPairs:
        """Renumber each image i as `indices[i]`."""
        return ComparedPairs(indices[self.pairs], self.features)


def get_feature_column(pair_features: np.ndarray, name: str) -> np.ndarray:
    return pair_features[:, PAIR_FEATURE_NAMES.index(name)]


def compute_pair_logits(
    classifier: Linear, images: ImageTable, compared_pairs: ComparedPairs
) -> np.ndarray:
    """Return the (m,) logits that the two images of each pair belong to one panorama."""
    first_checksums, second_checksums = images.checksums[compared_pairs.pairs].T
    logits = classifier.compute_logits(create_classifier_inputs(images, compared_pairs))
    return np.where(first_checksums == second_checksums, _DUPLICATE_LOGIT, logits)


def create_classifier_inputs(images: ImageTable, compared_pairs: ComparedPairs) -> np.ndarray:
    """Return the (m, input_count) design matrix of the pair classifier."""
    pairs, features = compared_pairs
    log_inlier_counts = np.log1p(get_feature_column(features, "inlier_count"))
    alignment_columns = [
        log_inlier_counts > 0,
        log_inlier_counts,
        log_inlier_counts * get_feature_column(features, "correlation"),
        *(get_feature_column(features, name) for name in FIT_FEATURE_NAMES[1:]),
    ]
    appearance_columns = [
        *(get_feature_column(features, name) for name in _APPEARANCE_FEATURE_NAMES),
        compute_low_texture_score(features),
        *(np.log1p(get_feature_column(features, name)) for name in MATCH_FEATURE_NAMES),
        *_compare_equipment(images.equipment_ids, pairs),
    ]
    # Where an alignment is verified, appearance hardly matters.
    weights = 1 - compute_alignment_strength(features)[:, None]
    return np.column_stack(
        [*alignment_columns, weights, weights * np.column_stack(appearance_columns)]
    )


def _compare_equipment(equipment_ids: np.ndarray, pairs: np.ndarray) -> list[np.ndarray]:
    """Return two columns for each attribute: whether it differs, and its surprisal if equal.

    Among images that are all from one camera, an equal camera carries no information.
    """
    columns = []
    for ids in equipment_ids.T:
        first_ids, second_ids = ids[pairs].T
        is_known = (first_ids >= 0) & (second_ids >= 0)
        is_equal = first_ids == second_ids
        surprisal = np.log(len(ids) / np.bincount(ids + 1)[first_ids + 1])
        columns.append(is_known & ~is_equal)
        columns.append((is_known & is_equal) * np.minimum(surprisal, _MAX_EQUIPMENT_SURPRISAL))
    return columns


def compute_alignment_strength(pair_features: np.ndarray) -> np.ndarray:
    """Return how far, from 0 to 1, each pair's alignment exceeds those of unrelated images."""
    log_inlier_counts = np.log1p(get_feature_column(pair_features, "inlier_count"))
    scores = log_inlier_counts * get_feature_column(pair_features, "correlation")
    return np.interp(scores, _ALIGNMENT_SCORE_RANGE, (0, 1))


def compute_low_texture_score(pair_features: np.ndarray) -> np.ndarray:
    """Return a score from 0 to 1, where 1 means too little texture to align even a true overlap."""
    energies = get_feature_column(pair_features, "texture_energy")
    return np.interp(energies, _TEXTURE_ENERGY_RANGE, (1, 0))
