"""Fuse and cluster as Lysenkov, Baksheev and Dimashova did to win the 2011 contest."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import model_validator

from panocli.cues.pairs import get_pair_indices
from panocli.cues.settings import Fraction, Settings
from panocli.outliers.model.linkage import compute_cophenetic_distances
from panocli.outliers.model.prediction import SeriesPrediction

CONTEST_PIXEL_COUNT = 90_000  # of a 300x300 image; the unit of `colour_knots`
FUSED_CUES = ("colour", "keypoints")


class ContestSettings(Settings):
    colour_knots: tuple[float, float, float] = (51_000, 59_300, 90_000)
    """Pixels outside the intersection, of 90000, that give the distances 0, 0.5 and 1."""
    keypoint_knots: tuple[float, float, float] = (21, 12, 0)
    """Inliers that give the distances 0, 0.5 and 1."""
    colour_weight: Fraction = 0.66
    """The fused distance is min(colour_weight * colour, keypoints)."""
    threshold: Fraction = 0.3
    """Every link up to this distance is merged."""

    @model_validator(mode="after")
    def _check_knot_order(self) -> Self:
        colour, keypoints = self.colour_knots, self.keypoint_knots
        if not (colour[0] < colour[1] < colour[2] and keypoints[0] > keypoints[1] > keypoints[2]):
            raise ValueError("colour_knots must rise, and keypoint_knots must fall")
        return self


class ContestMethod:
    """Piecewise-linear cue distances, fused by their minimum and clustered by single linkage."""

    def __init__(self, settings: ContestSettings) -> None:
        self._settings = settings
        self.link_threshold = settings.threshold

    def compute_cue_term(self, cue_name: str, pair_features: np.ndarray) -> np.ndarray:
        """Map the cue's (pair_count, feature_count) features to distances through its knots."""
        settings = self._settings
        if cue_name == "keypoints":
            inlier_counts = pair_features[:, 1]
            return np.interp(inlier_counts, settings.keypoint_knots[::-1], (1, 0.5, 0))
        unmatched_pixel_counts = np.rint(pair_features[:, 0].astype(float) * CONTEST_PIXEL_COUNT)
        distances = np.interp(unmatched_pixel_counts, settings.colour_knots, (0, 0.5, 1))
        return settings.colour_weight * distances

    def fuse_cue_terms(self, cue_terms: Sequence[np.ndarray]) -> np.ndarray:
        """Return each pair's minimum distance over the cues that measured it."""
        return np.fmin.reduce(cue_terms)

    def label_images(self, distances: np.ndarray, min_panorama_size: int) -> SeriesPrediction:
        """Cut the dendrogram at `link_threshold`, or higher until a cluster is large enough.

        The confidence is a margin from the threshold, scaled to [0.5, 1], and not a probability.
        """
        merge_heights = compute_cophenetic_distances(distances)
        min_panorama_height = np.sort(merge_heights)[:, min_panorama_size - 1].min()
        cut_height = max(min_panorama_height, self.link_threshold)
        cluster_sizes = (merge_heights <= cut_height).sum(1)
        is_outlier = cluster_sizes < cluster_sizes.max()
        is_excluded = is_outlier | np.eye(len(is_outlier), dtype=bool)
        member_distances = np.where(is_excluded, np.inf, distances).min(1)
        margins = np.where(
            is_outlier, member_distances - cut_height, self.link_threshold - member_distances
        )
        confidence = 0.5 + (margins / max(self.link_threshold, 1e-9)).clip(0, 1) / 2
        return SeriesPrediction(is_outlier, confidence, distances)

    def select_uncertain_pairs(self, prediction: SeriesPrediction) -> np.ndarray:
        """Select the pairs that span two clusters, since a cue can only shorten a distance."""
        merge_heights = compute_cophenetic_distances(prediction.distances)
        return merge_heights[get_pair_indices(len(merge_heights))] > self.link_threshold
