"""Compute the features from which the merge classifier scores two clusters."""

from typing import NamedTuple

import numpy as np

from panocli.grouping.graphs import label_components
from panocli.grouping.image_records import ImageTable
from panocli.grouping.pair_model import (
    VERIFIED_STRENGTH,
    ComparedPairs,
    compute_alignment_strength,
    compute_low_texture_score,
    compute_pair_logits,
)
from panocli.networks.perceptron import Linear

# The bundled grouping model was fitted with these values.
_LOG_TIME_GAP_KNOTS = np.log([1, 10, 100, 1000])  # seconds; the logit is linear between them
_MAX_LOG_INTERVAL_RATIO = np.log(3)  # of a time gap to the capture interval, to favour a merge
_MAX_CAPTURE_INTERVAL = 20  # seconds; a longer gap within a cluster is an interruption
_PAIR_LOGIT_RANGE = (-6, 3)  # to which pairs are clipped before their odds are summed
_PRIOR_IMAGE_COUNT = 4  # the prior is that one in so many images overlaps no other
_MISORDERED_FRACTION = 0.02  # of the images, even where the name order is reliable


class MergeCandidates(NamedTuple):
    """The m pairs of clusters between which at least one image pair has been compared."""

    links: np.ndarray  # (m, 2) labels, the smaller cluster's first
    best_pair_rows: np.ndarray  # (m,) the row of each link's image pair with the highest logit
    features: np.ndarray  # (m, feature_count)


def estimate_name_order_reliability(labels: np.ndarray) -> float:
    """Return how far beyond chance, from 0 to 1, the images of a cluster are consecutive."""
    sizes = np.bincount(labels)
    chance_count = (sizes * (sizes - 1)).sum() / len(labels)
    max_count = len(labels) - np.count_nonzero(sizes)
    observed_count = (np.diff(labels) == 0).sum()
    reliability = (observed_count - chance_count + 0.5) / (max_count - chance_count + 1)
    return float(np.clip(reliability, 0, 1))


class PairGraph:
    """The compared pairs with their logits. A mosaic is a component of its verified alignments."""

    def __init__(
        self, pair_classifier: Linear, images: ImageTable, compared_pairs: ComparedPairs
    ) -> None:
        self.pairs = compared_pairs.pairs
        self.logits = compute_pair_logits(pair_classifier, images, compared_pairs)
        self._alignment_strengths = compute_alignment_strength(compared_pairs.features)
        self._low_texture_scores = compute_low_texture_score(compared_pairs.features)
        self._capture_times = images.capture_times
        self._time_gaps = abs(np.diff(images.capture_times[self.pairs])[:, 0])

        image_count = len(images.checksums)
        is_verified = (self._alignment_strengths > VERIFIED_STRENGTH) & (self.logits > 0)
        mosaic_labels = label_components(image_count, self.pairs[is_verified])
        self._name_order_reliability = estimate_name_order_reliability(mosaic_labels)
        self._mosaic_sizes = np.bincount(mosaic_labels)[mosaic_labels]
        # Where nearly all images overlap another, the photographer leaves few gaps.
        unaligned_count = (self._mosaic_sizes == 1).sum()
        self._unaligned_fraction = (unaligned_count + 1) / (image_count + _PRIOR_IMAGE_COUNT)

    def find_merge_candidates(self, labels: np.ndarray) -> MergeCandidates:
        """Return the links between the clusters `labels`, with their features."""
        sizes = np.bincount(labels)
        pair_links = np.sort(labels[self.pairs])
        is_reversed = sizes[pair_links[:, 0]] > sizes[pair_links[:, 1]]
        pair_links[is_reversed] = pair_links[is_reversed, ::-1]
        # `rows` lists the pairs by link, then by descending logit; `starts` delimits the links.
        rows = np.flatnonzero(pair_links[:, 0] != pair_links[:, 1])
        rows = rows[np.lexsort((-self.logits[rows], *pair_links[rows].T))]
        starts = np.flatnonzero(np.diff(pair_links[rows], axis=0, prepend=-1).any(1))
        best_rows = rows[starts]
        links = pair_links[best_rows]

        odds = np.exp(self.logits.clip(*_PAIR_LOGIT_RANGE))
        total_odds = np.bincount(links.ravel(), odds[best_rows].repeat(2))
        competing_odds = total_odds[links[:, 0]] - odds[best_rows]
        # A photographer who has overlapped many images has seldom left a gap.
        log_mosaic_sizes = np.zeros(len(sizes))
        np.maximum.at(log_mosaic_sizes, labels, np.log(self._mosaic_sizes))
        unverified_weights = 1 - self._alignment_strengths[best_rows, None]
        features = [
            self.logits[best_rows],
            np.log(np.add.reduceat(odds[rows], starts)),
            np.log(np.diff(starts, append=len(rows))),
            np.log(sizes[links]),
            unverified_weights,
            unverified_weights * log_mosaic_sizes[links],
            unverified_weights * np.log1p(competing_odds)[:, None],
            unverified_weights * np.log(self._unaligned_fraction),
            unverified_weights * self._low_texture_scores[best_rows, None],
            self._compute_name_features(rows, starts, len(labels)),
            self._compute_time_features(rows, starts, self._compute_intervals(labels)[links]),
        ]
        return MergeCandidates(links, best_rows, np.column_stack(features))

    def _compute_name_features(
        self, rows: np.ndarray, starts: np.ndarray, image_count: int
    ) -> np.ndarray:
        """Return each link's prior: a cluster continues with the next name, or with any image."""
        is_consecutive = abs(np.diff(self.pairs[rows])[:, 0]) == 1
        consecutive_counts = np.add.reduceat(is_consecutive, starts, dtype=int)
        name_priors = self._name_order_reliability * np.minimum(consecutive_counts, 2) / 2
        uniform_prior = (1 + _MISORDERED_FRACTION - self._name_order_reliability) / image_count
        log_image_counts = np.full(len(starts), np.log(image_count))
        return np.column_stack([np.log(name_priors + uniform_prior), name_priors, log_image_counts])

    def _compute_intervals(self, labels: np.ndarray) -> np.ndarray:
        """Return each cluster's longest capture interval; NaN unless two images have a time."""
        order = np.lexsort((self._capture_times, labels))
        is_same_cluster = np.diff(labels[order]) == 0
        time_gaps = np.diff(self._capture_times[order])
        intervals = np.full(labels.max() + 1, np.nan)
        np.fmax.at(intervals, labels[order[1:]][is_same_cluster], time_gaps[is_same_cluster])
        return intervals

    def _compute_time_features(
        self, rows: np.ndarray, starts: np.ndarray, capture_intervals: np.ndarray
    ) -> np.ndarray:
        """Encode each link's shortest time gap, alone and relative to its (m, 2) intervals."""
        time_gaps = np.maximum(np.fmin.reduceat(self._time_gaps[rows], starts), 1)
        log_gaps = np.log(time_gaps).clip(max=_LOG_TIME_GAP_KNOTS[-1])[:, None]
        knot_weights = 1 - abs(log_gaps - _LOG_TIME_GAP_KNOTS) / np.log(10)
        intervals = np.fmax(*capture_intervals.T).clip(1, _MAX_CAPTURE_INTERVAL)
        log_ratios = np.log(time_gaps / intervals)[:, None]
        regularity = (1 - log_ratios / _MAX_LOG_INTERVAL_RATIO).clip(0, 1)
        return np.nan_to_num(np.hstack([knot_weights, regularity])).clip(0)
